"""The cache that lets equal Python kernels share a build."""

import gc

from runtime.fake import Executable
from runtime.helpers import names

import clraw


def run_new(context, name):
    (kernel := clraw.kernel(clraw.lang.Kernel(name, [], []))).over(1, on=context)()
    return kernel


def test_it_is_bounded_and_keeps_what_is_in_use(fake):
    kept = run_new(fake, "kept")
    for number in range(400):
        run_new(fake, f"once{number}")
        run_new(fake, "often")
    kept.over(2, on=fake)()
    assert len(names(fake, "build")) == 402
    gc.collect()
    built = [found for found in gc.get_objects() if type(found) is Executable]
    assert 2 <= sum(found.buffers.device is fake.device for found in built) <= 300


def test_each_context_has_its_own_build(fake, routed):
    for context in (fake, routed, fake, routed):
        run_new(context, "shared")
    assert names(fake) == names(routed) == ["build", "launch", "launch"]
