"""How a kernel's failure reaches the next wait."""

import gc

import pytest
from conformance.helpers import refused
from runtime.fake import Buffers, Plan
from runtime.helpers import adder, asserting, names

import clraw
from clraw import i32


def test_ten_kernels_cost_one_status_read_and_none_costs_none(routed):
    data, kernels = routed.zeros(1, i32), [asserting(routed, number) for number in range(10)]
    for _ in range(3):
        for kernel in kernels:
            kernel.over(1)(data, 1)
        routed.finish()
        assert names(routed, "read") == ["read"]
    adder(routed).over(1)(data, 1)
    routed.finish()
    assert names(routed, "read") == []


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
def test_each_wait_raises_the_earliest_failure_that_is_left(routed, order):
    data, kernels = routed.zeros(1, i32), [asserting(routed, number) for number in range(3)]
    for kernel in kernels:
        kernel.over(1)(data, 1)
    routed.device.is_held = True
    for number in order:
        kernels[number].over(1)(data, 0)
    for number in order:
        with pytest.raises(clraw.KernelError) as caught:
            routed.finish()
        assert (caught.value.kernel, caught.value.line) == (f"positive{number}", 2)
    kernels[order[0]].over(1)(data, 1)
    routed.finish()


@pytest.mark.parametrize("wait", ["finish", "read", "event", "replay"])
def test_every_kind_of_wait_raises_it(routed, wait):
    data, launch = routed.zeros(1, i32), asserting(routed, 0).over(1)
    with routed.record() as steps:
        launch(data, 0)
    routed.finish()
    event = steps.run() if wait == "replay" else launch.enqueue(data, 0)
    with refused(clraw.KernelError, "positive0", "assert n > y[0]"):
        event.wait() if wait == "event" else data.read() if wait == "read" else routed.finish()


@pytest.mark.parametrize("when", ["before", "after"])
def test_ctrl_c_while_the_status_is_read_loses_nothing(fake, monkeypatch, when):
    data, launch, real = fake.zeros(1, i32), asserting(fake, 0).over(1), Buffers.read

    def interrupted(*args, **options):
        if when == "after":
            real(*args, **options)
        raise KeyboardInterrupt

    launch(data, 0)
    with monkeypatch.context() as patch:
        patch.setattr(Buffers, "read", interrupted)
        with pytest.raises(KeyboardInterrupt):
            fake.finish()
    with refused(clraw.KernelError, "positive0"):
        fake.finish()
    launch(data, 1)
    fake.finish()


def test_the_failure_of_a_dropped_kernel_is_still_raised(routed):
    data = routed.zeros(1, i32)
    asserting(routed, 0).over(1)(data, 0)
    for number in range(1, 300):  # more than the cache of builds holds
        clraw.kernel(clraw.lang.Kernel(f"k{number}", [], [])).over(1, on=routed)()
    gc.collect()
    with refused(clraw.KernelError, "positive0"):
        routed.finish()


def test_more_kernels_than_one_status_buffer_holds_all_report(fake):
    data, kernels = fake.zeros(1, i32), [asserting(fake, number) for number in range(140)]
    for number, kernel in enumerate(kernels):
        kernel.over(1)(data, number not in (3, 139))
    for number in (3, 139):
        with refused(clraw.KernelError, f"'positive{number}'"):
            fake.finish()
    fake.finish()


def test_a_failure_stays_in_its_own_context(fake, routed):
    asserting(routed, 0).over(1)(routed.zeros(1, i32), 1)
    asserting(fake, 0).over(1)(fake.zeros(1, i32), 0)
    routed.finish()
    with refused(clraw.KernelError, "positive0"):
        fake.finish()


@pytest.mark.parametrize("count", [3, 300])
def test_slots_that_are_kept_over_waits_are_not_lost_and_still_report(fake, count):
    launch, tracker = asserting(fake, 0).over(1), fake._runtime.tracker
    buffers = [fake.zeros(1, i32) for _ in range(count)]
    launch(buffers[0], 1)
    first = tracker._status
    for _ in range(10):
        for data in buffers:
            launch(data, 1)
        fake.finish()
    assert tracker._status is first
    for data in buffers:
        launch(data, int(data is not buffers[1]))
    with refused(clraw.KernelError, "positive0"):
        fake.finish()
    launch(buffers[1], 1)
    fake.finish()


@pytest.mark.parametrize("waits", [1, 3])
def test_waits_in_the_middle_of_a_kept_launch_lose_no_failure(routed, monkeypatch, waits):
    data, launch, start = routed.zeros(1, i32), asserting(routed, 0).over(1), Plan.start
    for _ in range(4):
        launch(data, 1)
        routed.finish()

    def start_late(*args):
        for _ in range(waits):  # as another thread or a signal handler may
            routed.finish()
        return start(*args)

    for _ in range(3):
        with monkeypatch.context() as patch:
            patch.setattr(Plan, "start", start_late)
            launch(data, 0)
        with refused(clraw.KernelError, "positive0"):
            routed.finish()
        launch(data, 1)
        routed.finish()
