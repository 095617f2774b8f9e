"""What `over` keeps: it stays bounded, and follows a reload or another default context."""

import numpy as np
import pytest
from conformance.helpers import assert_holds
from kernels import source_of

import clraw
from clraw import Array, global_id, i32, u32


@clraw.kernel
def add_number(y: Array[u32], n: u32):
    y[global_id(0)] += n


@clraw.kernel
def positive(n: i32):
    assert n > 0


@pytest.fixture(params=["hand-written", "module", "python"])
def kernel(request, ctx, backend, files):
    path = files.write("add" + files.suffix, source_of(backend, "add"))
    if request.param == "python":
        return clraw.kernel(add_number.ir)
    return (clraw.module if request.param == "module" else ctx.load)(path).add


def test_three_hundred_sizes_in_turn_are_right_and_all_kept(ctx, kernel):
    data, sizes = ctx.zeros(301, u32), range(1, 301)
    launches = [kernel.over(size) for size in sizes]
    for size in [*sizes, *sizes]:
        kernel.over(size)(data, 1)
    assert data.tolist() == list(range(600, -1, -2))
    assert all(kernel.over(size) is kept for size, kept in zip(sizes, launches, strict=True))


def test_five_thousand_sizes_are_right(ctx):
    data, first = ctx.zeros(5000, u32), add_number.over(1, 256)
    for size in range(1, 5001):
        add_number.over(size, 256)(data, 1)
    first(data, 1)  # which the cache may have dropped by now
    assert_holds(data, np.array([5001, *range(4999, 0, -1)], "uint32"))


@pytest.mark.parametrize("kept", ["with a traceback", "alone"])
def test_a_kept_launch_follows_a_reload(ctx, files, kept):
    module, y, errors = clraw.module(files.kernel("1")), ctx.zeros(1, i32), []
    launch = module.store.over(1)
    for number in (1, 2, 3):
        files.kernel(str(number))
        module.reload()
        for call in (launch, launch.enqueue) * 3:
            y.fill(0)
            call(y)
            assert y.tolist() == [number]
        if kept == "with a traceback":  # whose frames hold all that the old version launched with
            for call in (launch, launch.enqueue):
                with pytest.raises(TypeError) as caught:
                    call(y, "one too many")
                errors.append(caught.value)


def test_a_kernel_with_no_buffers_follows_the_default_context(ctx, other_ctx):
    launch = positive.over(1)
    for chosen, idle in [(ctx, other_ctx), (other_ctx, ctx), (ctx, other_ctx)]:
        with chosen.as_default():
            for _ in range(3):
                assert launch.enqueue(1).context is chosen
                launch(1)
                chosen.finish()
            launch(0)
        idle.finish()
        with pytest.raises(clraw.KernelError, match="positive"):
            chosen.finish()
