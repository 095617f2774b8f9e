"""`ctx.record()` checks work without running it, and `run` replays it."""

import gc

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, recorded, refused
from hypothesis import given, settings
from hypothesis import strategies as st

import clraw
from clraw import Array, KernelError, Local, StateError, f32, global_id, i32, u32, vec


def test_nothing_runs_until_a_replay_and_then_on_the_contents_of_that_time(ctx, add, data):
    with ctx.record() as steps:
        assert add(data, 1) is None
        add(data=data, amount=10)
        ctx.finish()
    assert data.tolist() == [0] * 4
    assert steps.run() is None
    assert data.tolist() == [11] * 4
    data.write(counting(4))
    steps.run(times=3)
    assert data.tolist() == [33, 34, 35, 36]


def test_arguments_are_checked_at_once_and_a_refused_launch_is_left_out(ctx, other_ctx, add, data):
    with ctx.record() as steps:
        with refused(OverflowError, "add", "amount"):
            add(data, -1)
        with refused(TypeError, "float32", "uint32"):
            add(data.view(f32), 1)
        with refused(StateError, "another context"):
            add(other_ctx.zeros(4, u32), 1)
        add(data, 2)
    steps.run()
    assert data.tolist() == [2] * 4


def test_values_are_kept_as_they_were(ctx, kernels):
    for value in (np.float32([1, 2, 3, 4]), bytearray(np.float32([1, 2, 3, 4]))):
        seen = ctx.zeros(1, vec(f32, 4))
        steps = recorded(ctx, kernels.echo(vec(f32, 4)).over(1), seen, value)
        value[3] = 0
        steps.run()
        assert seen.tolist() == [[1, 2, 3, 4]]


ACTIONS = st.lists(
    st.tuples(st.sampled_from(["stir", "copy", "fill", "add"]), st.booleans(), st.integers(0, 9)),
    max_size=6,
)


def act(actions, pair, stir, add):
    for name, is_swapped, number in actions:
        dst, src = pair[::-1] if is_swapped else pair
        if name == "stir":
            stir(dst, src, number)
        elif name == "add":
            add(dst[number : number + 4], number)
        elif name == "fill":
            dst[number:].fill(number)
        elif isinstance(dst, np.ndarray):
            dst[number:] = dst[: 64 - number].copy()
        else:
            dst[number:].copy_from(dst[: 64 - number])


@settings(max_examples=30)
@given(inside=ACTIONS, between=ACTIONS, times=st.integers(0, 3))
def test_replays_among_ordinary_work_do_what_numpy_does(ctx, kernels, inside, between, times):
    hosts = counting(64), counting(64) * 7
    device = [ctx.buffer(it) for it in hosts], kernels.stir.over(64), kernels.add.over(4)
    model = (
        hosts,
        lambda dst, src, salt: np.add(src[::-1] * 3, salt, out=dst),
        lambda data, amount: np.add(data, amount, out=data),
    )
    steps = recorded(ctx, act, inside, *device)
    for _ in range(2):
        steps.run(times)
        act(between, *device)
        act(inside * times + between, *model)
        for buffer, host in zip(device[0], hosts, strict=True):
            assert_holds(buffer, host)


def test_local_memory_and_an_empty_grid(ctx, kernels):
    data = ctx.buffer(counting(8))
    with ctx.record() as steps:
        kernels.reverse_groups.over(8, 4)(data, scratch=Local(4, u32))
        kernels.add.over(0)(data, 1)
        data[:0].fill(1)
    steps.run(3)
    assert data.tolist() == [3, 2, 1, 0, 7, 6, 5, 4]


def test_a_kernel_with_no_parameters(ctx, backend):
    text = "kernel void idle() {}"
    if backend != "cl":
        text = "layout(local_size_x = 1) in; void main() {}\n// end of kernel idle\n"
    steps = recorded(ctx, ctx.build(text).idle.over(1))
    steps.run(2)
    ctx.finish()
    assert repr(steps) == "<Recording of 1 step>"


def test_images_with_their_fills_and_copies(ctx, kernels):
    first, second, third = (ctx.empty_image((2, 3), "rgba32f") for _ in range(3))
    flat = ctx.zeros((2, 3, 4), f32)
    with ctx.record() as steps:
        first.fill(1)
        kernels.add_column.over(first)(second, first)
        third.copy_from(second)
        flat.copy_from(third)
        kernels.scale.over(24)(flat, 2)
        first.copy_from(flat)
    assert not flat.numpy().any()
    steps.run(2)
    assert (first.numpy() == np.float32([[2], [4], [6]])).all()


@pytest.mark.parametrize("value", [7, 0x01020304])
def test_a_large_fill_and_a_box(ctx, value):
    large, corner = ctx.zeros((300, 301), u32), ctx.zeros((2, 2), u32)
    with ctx.record() as steps:
        large.fill(value)
        large.copy_rect(corner, (2, 2), origin=(298, 299))
    assert not large.numpy().any()
    steps.run()
    wanted = np.full((300, 301), value, "uint32")
    wanted[298:, 299:] = 0
    assert_holds(large, wanted)


def test_of_buffers_made_inside_only_zeros_start_afresh(ctx, kernels, data):
    def work():
        zeros, made, spare = ctx.zeros(4, u32), ctx.buffer(counting(4)), ctx.empty(4, u32)
        kernels.bump_both.over(4)(zeros, made)
        kernels.copy.over(4)(spare, made)
        data[:2].copy_from(zeros[:2])
        data[2:].copy_from(spare[2:])

    steps = recorded(ctx, work)
    gc.collect()
    others = [ctx.buffer([99] * 4, u32) for _ in range(8)]  # which could take their place
    steps.run(3)
    assert data.tolist() == [1, 1, 32, 33]
    assert all(it.tolist() == [99] * 4 for it in others)


def test_a_python_kernel_and_a_module_that_are_first_built_inside(ctx, files):
    @clraw.kernel
    def lower(a: Array[i32], by: i32):
        i = global_id(0)
        assert a[i] >= by, "too low"
        a[i] -= by

    module, a = clraw.module(files.kernel("y[0] + 1")), ctx.buffer([5, 9], i32)
    with ctx.record() as steps:
        lower.over(2)(a, 2)
        module.store.over(1)(a)
    assert a.tolist() == [5, 9]
    steps.run(3)
    assert a.tolist() == [2, 3]
    for replay in (steps, steps, recorded(ctx, steps.run)):
        a.fill(0)
        replay.run()
        with refused(KernelError, "lower", "too low"):
            ctx.finish()
        ctx.finish()
    with ctx.record(), refused(TypeError, "lower", "'a'", "host array"):
        lower.over(2, on=ctx)(np.int32([5, 5]), 1)


def test_mirrors_sync_at_each_replay(ctx, kernels, add, data, transfers):
    written, read = ctx.mirror(counting(4)), ctx.mirror(counting(4))
    ctx.finish()
    transfers.clear()
    with ctx.record() as steps:
        add(written, 1)
        kernels.copy.over(4)(data, written)
        kernels.copy.over(4)(data, read)
    steps.run(0)
    assert transfers == []
    steps.run(2)
    assert (written.host().tolist(), read.host().tolist()) == ([2, 3, 4, 5], [0, 1, 2, 3])
    assert transfers == ["upload", "upload", "download"]
    written.host(write=True)[:] = 100
    read.host(write=True)[:] = 7
    steps.run()
    assert (written.host().tolist(), data.tolist()) == ([101] * 4, [7] * 4)
