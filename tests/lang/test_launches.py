"""Grids of any size, where a kernel runs, and the checks on its arguments."""

import gc
import threading
import weakref

import numpy as np
import pytest
from support import open_context

import clraw
from clraw import Array, f32, global_id, i32, u8, vec


@clraw.kernel
def saxpy(y: Array[f32], x: Array[f32], a: f32):
    i = clraw.global_id(0)
    y[i] += a * x[i]


@clraw.kernel
def number(a: Array[i32, 2]):
    row, column = global_id(0), global_id(1)
    a[row, column] += row * a.shape[1] + column + 1


def visiting(size):
    """A kernel that counts the visits of each work-item, on as many axes as `size` has."""
    axes = tuple(range(np.size(size)))

    @clraw.kernel
    def visit(counts: Array[i32]):
        at = 0
        for axis in axes:
            at = at * clraw.global_size(axis) + global_id(axis)
        counts[at] += 1

    return visit


visit = visiting(1)


def test_every_kind_of_argument(ctx):
    x, y = np.arange(1000, dtype=f32), ctx.zeros((10, 100), f32)
    launch, mirror = saxpy.over(1000), ctx.mirror(x.copy())
    assert launch(y, ctx.buffer(x), 2) is None
    launch(a=np.float64(1), x=x.astype(">f4"), y=y)
    launch.enqueue(y, mirror, a=1).wait()
    launch(mirror, y, 1)
    np.testing.assert_array_equal(mirror.host(), 5 * x)
    with ctx.as_default():
        saxpy.over(500)(x[::2], np.ones(500, f32), 1)
    assert x[:4].tolist() == [1, 1, 3, 3]


@pytest.mark.parametrize(
    "size", [0, 1, 257, (0, 5), (3, 1000), (1000, 1), (7, 5, 3), (2, 70, 1)], ids=str
)
def test_each_item_runs_once_and_none_past_the_size(ctx, size):
    count = np.prod(size)
    counts = np.zeros(count + 5000, i32)
    visiting(size).over(size, on=ctx)(counts)
    np.testing.assert_array_equal(counts, np.arange(len(counts)) < count)


@pytest.mark.parametrize(
    ("size", "group"),
    [(140_001, 2), ((70_001, 3), (1, 2)), ((2, 70_001, 3), (1, 1, 2)), (2**24 + 3, None)],
    ids=str,
)
def test_a_grid_past_the_drivers_limit(ctx, size, group):
    count = np.prod(size)
    counts = ctx.zeros(count + 5000, i32)
    visiting(size).over(size, group)(counts)
    assert np.array_equal(counts.numpy(), np.arange(len(counts)) < count)


def test_whole_groups_past_the_drivers_limit(ctx):
    @clraw.kernel
    def swap(out: Array[i32, 2]):
        pair, me = clraw.shared(2, i32), clraw.local_id(0)
        pair[me] = clraw.group_id(0) * 2 + me
        clraw.barrier()
        out[global_id(0), 0] += pair[1 - me]

    out = np.zeros((140_010, 1), i32)
    swap.over(groups=(70_001, 1), group=(2, 1), on=ctx)(out)
    np.testing.assert_array_equal(out[:, 0], [*np.arange(140_002) ^ 1, *[0] * 8])


def test_neighbours_in_memory_are_neighbours_in_a_group(ctx):
    @clraw.kernel
    def groups(a: Array[i32, 2]):
        a[global_id(0), global_id(1)] = clraw.group_id(0) * 1000 + clraw.group_id(1)

    a = np.zeros((64, 64), i32)
    groups.over(a.shape, on=ctx)(a)
    assert len(set(a[0, :32])) == 1 < len(set(a[:32, 0]))
    assert "int row = int(gl_GlobalInvocationID.y)" in number.source("glsl")


def test_an_offset_moves_the_ids(ctx):
    a, wanted = np.zeros((2, 5, 6), i32)
    number.over((2, 3), offset=(1, 2), on=ctx)(a)
    wanted[1:3, 2:5] = np.arange(1, 31).reshape(5, 6)[1:3, 2:5]
    np.testing.assert_array_equal(a, wanted)


def test_a_kept_launch_sees_each_arguments_own_shape(ctx):
    launch, whole = number.over((2, 2)), ctx.zeros(24, i32)
    views = [whole.reshape(shape) for shape in ((2, 12), (6, 4))]
    for view in views * 3:
        launch(view)
    assert np.flatnonzero(whole.numpy()).tolist() == [0, 1, 4, 5, 12, 13]
    transposed = np.zeros((3, 2), i32).T
    number.over(transposed.shape, on=ctx)(transposed)
    assert transposed.tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize("sequence", [list, np.array])
def test_a_launch_keeps_the_size_that_it_was_given(ctx, sequence):
    size, counts = sequence([3]), ctx.zeros(5, i32)
    launch = visit.over(size)
    size[0] = 5
    launch(counts)
    visit.over(sequence([3]))(counts)
    assert counts.tolist() == [2, 2, 2, 0, 0]


def test_a_float_in_a_grid_even_after_the_equal_int(ctx):
    counts = ctx.zeros(4, i32)
    for right in (4,), (4, 2), ((4,),):
        visit.over(*right)(counts)
    for wrong in (4.0,), (4.0, 2), (4, 2.0), ((4.0,),):
        with pytest.raises(TypeError, match="kernel 'visit' needs an int"):
            visit.over(*wrong)(counts)
    assert counts.tolist() == [3] * 4


def test_lengths_count_the_kernels_own_elements(ctx):
    @clraw.kernel
    def lengths(out: Array[i32], flat: Array[f32], points: Array[vec(f32, 2)], raw: Array[u8]):
        out[0:4] = len(flat), points.shape[0], raw.size, len(out)

    out, data = np.zeros(4, i32), np.zeros((5, 2), f32)
    lengths.over(1, on=ctx)(out, data, data, b"abc")
    assert out.tolist() == [10, 5, 3, 4]
    lengths.over(1, on=ctx)(out, data[:0], ctx.zeros(3, vec(f32, 2)), b"")
    assert out.tolist() == [0, 3, 0, 4]


@pytest.mark.fault
def test_wrong_arguments_are_named_and_nothing_hidden_shows(ctx):
    x, launch = ctx.zeros(4, f32), saxpy.over(3, on=ctx)
    for _ in range(3):
        launch(x, x, 1)
    mistakes = [
        (TypeError, "is missing 'a'", lambda: launch(x, x)),
        (TypeError, "takes 3 arguments, got 4", lambda: launch(x, x, 1, 4)),
        (TypeError, "no parameter 'size_0'", lambda: launch(x, x, 1, size_0=4)),
        (TypeError, "'a'", lambda: launch(x, x, "one")),
        (TypeError, "'x'", lambda: launch(x, None, 1)),
        (TypeError, "'x'.*float32.*float64", lambda: launch(x, np.zeros(4), 1)),
        (ValueError, "'y'.*read-only", lambda: launch(bytes(16), x, 1)),
    ]
    for error, message, call in mistakes:
        with pytest.raises(error, match=message) as caught:
            call()
        assert str(caught.value).endswith("saxpy(y: Array[float32], x: Array[float32], a: float32)")
    with pytest.raises(TypeError, match=r"'a'.*2 axes.*\(4,\)"):
        number.over((2, 2))(ctx.zeros(4, i32))
    for size, error in ((-1, ValueError), (2.0, TypeError), (2**31, ValueError)):
        with pytest.raises(error, match="kernel 'saxpy'"):
            saxpy.over(size)(x, x, 1)


def test_one_launch_serves_several_contexts_and_keeps_none_alive(ctx, backend):
    launch, other = saxpy.over(4), open_context(backend)
    here, there = ctx.buffer([1] * 4, f32), other.buffer([1] * 4, f32)
    for buffer in (here, there) * 3:
        launch(buffer, buffer, 1)
    assert here.tolist() == there.tolist() == [8] * 4
    with pytest.raises(clraw.StateError, match="another context"):
        launch(here, there, 1)
    here.close()
    with pytest.raises(clraw.StateError, match="closed"):
        launch(here, here, 1)
    saxpy.over(4, on=other)(there, there, 1)
    other.finish()
    gone = weakref.ref(other)
    del other, there, buffer
    gc.collect()
    assert gone() is None


def test_threads_share_a_new_kernel_and_build_it_once(ctx, monkeypatch):
    builds, build = [], type(ctx)._build_generated
    monkeypatch.setattr(type(ctx), "_build_generated", lambda *it: builds.append(1) or build(*it))
    kernel = clraw.kernel("def f(a: Array[i32]): a[global_id(0)] += len(a)")
    buffers, start = [ctx.zeros(5 + extra, i32) for extra in range(4)], threading.Barrier(4)

    def work(buffer):
        start.wait()
        for _ in range(200):
            kernel.over(5)(buffer)

    threads = [threading.Thread(target=work, args=[buffer]) for buffer in buffers]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [it.tolist() for it in buffers] == [[200 * (5 + n)] * 5 + [0] * n for n in range(4)]
    assert len(builds) == 1


def test_a_launch_on_another_queue(cl_ctx):
    y, queue = cl_ctx.buffer([1] * 4, f32), cl_ctx.new_queue()
    first = saxpy.over(4, queue=queue).enqueue(y, y, 1)
    saxpy.over(4, after=first)(y, y, 2)
    assert y.tolist() == [6] * 4
