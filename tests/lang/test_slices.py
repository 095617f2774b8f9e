"""Python kernels take a slice where it lies, at any offset."""

import contextlib

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, refused
from hypothesis import example, given, settings
from hypothesis import strategies as st

import clraw
from clraw import Array, f16, f32, global_id, i32, u8, vec

LENGTH = 600  # past every driver's alignment, even in bytes
Triple = clraw.Struct("Triple", a=i32, b=f32, c=i32)
starts, counts = st.integers(0, LENGTH - 70), st.integers(0, 70)
quickly = settings(max_examples=15)


def reversing(element):
    @clraw.kernel
    def reverse(y: Array[element], x: Array[element]):
        i = global_id(0)
        if i < len(y):
            y[i] = x[len(x) - 1 - i]

    return reverse.over(128)


ELEMENTS = {"u8": u8, "f16": f16, "i32": i32, "f32": f32, "triple": Triple}
ELEMENTS |= {"u8x2": vec(u8, 2), "f32x3": vec(f32, 3)}
REVERSE = {name: reversing(element) for name, element in ELEMENTS.items()}


@clraw.kernel
def bump(y: Array[i32], n: i32):
    y[global_id(0)] += n + len(y)


def numbered(ctx, element, first):
    """A buffer whose neighbouring elements all differ, and its contents."""
    host = ctx.empty(LENGTH, element).numpy()
    for part in [host[name] for name in host.dtype.names or ()] or [host]:
        part[...] = (counting(part.shape) + first) % 251
    return ctx.buffer(host, element), host


@contextlib.contextmanager
def without_copies():
    with clraw.trace() as trace:
        yield
    assert {record.kind for record in trace.records} <= {"launch"}


@pytest.mark.parametrize("name", ELEMENTS)
@quickly
@given(to=starts, start=starts, count=counts)
@example(to=1, start=3, count=1)
@example(to=257, start=LENGTH, count=0)
@example(to=LENGTH - 3, start=0, count=3)
def test_a_slice_is_used_in_place_and_its_neighbours_are_spared(ctx, name, to, start, count):
    (y, wanted), (x, source) = (numbered(ctx, ELEMENTS[name], first) for first in (0, 100))
    before, wanted[to : to + count] = wanted.copy(), source[start : start + count][::-1]
    with without_copies():
        REVERSE[name](y[to : to + count], x[start : start + count])
    assert_holds(y, wanted)
    y.write(before)  # and again with no trace, which lets it take the fast route
    REVERSE[name](y[to : to + count], x[start : start + count])
    assert_holds(y, wanted)


@clraw.kernel
def number_rows(y: Array[u8, 2]):
    row, column = global_id(0), global_id(1)
    if row < y.shape[0] and column < y.shape[1]:
        y[row, column] = u8(10 * row + column)


@quickly
@given(skipped=st.integers(0, 300), columns=st.integers(1, 7), rows=st.slices(9))
def test_rows_of_a_reshaped_slice(ctx, skipped, columns, rows):
    data, wanted = numbered(ctx, u8, 0)
    whole, rows = slice(skipped, skipped + 9 * columns), slice(rows.start, rows.stop)
    with without_copies():
        number_rows.over((9, 7))(data[whole].reshape(9, columns)[rows])
    part = wanted[whole].reshape(9, columns)[rows]
    part[:] = 10 * np.arange(len(part))[:, None] + np.arange(columns)
    assert_holds(data, wanted)


@clraw.kernel
def tally(bins: Array[i32], peak: Array[f32], keys: Array[u8]):
    if global_id(0) < len(keys):
        clraw.atomic_add(bins, i32(keys[global_id(0)]) % len(bins), 1)
        clraw.atomic_max(peak, 0, f32(keys[global_id(0)]))


@quickly
@given(to=starts, start=starts, count=counts)
def test_atomics(ctx, to, start, count):
    bins, peak, (keys, host) = ctx.zeros(LENGTH, i32), ctx.zeros(LENGTH, f32), numbered(ctx, u8, 0)
    with without_copies():
        tally.over(128)(bins[to : to + 5], peak[to:], keys[start : start + count])
    used, wanted = host[start : start + count].astype(int), np.zeros(LENGTH, "float32")
    wanted[to] = used.max(initial=0)
    assert_holds(peak, wanted)
    assert bins.tolist() == np.bincount(to + used % 5, minlength=LENGTH).tolist()


@clraw.kernel
def in_turn(a: Array[u8], b: Array[u8]):
    for i in range(len(a)):
        a[i] += b[i]
        b[i] += u8(1)


@quickly
@given(start=st.integers(9, 500), shift=st.integers(-9, 9))
def test_two_written_slices_may_overlap(ctx, start, shift):
    data, wanted = numbered(ctx, u8, 0)
    one, other = slice(start, start + 8), slice(start + shift, start + shift + 8)
    with without_copies():
        in_turn.over(1)(data[one], data[other])
    for i in range(8):
        wanted[one][i : i + 1] += wanted[other][i]
        wanted[other][i : i + 1] += 1
    assert_holds(data, wanted)


@pytest.mark.parametrize("origin", ["pooled", "adopted", "bytes"])
def test_slices_of_any_buffer(ctx, origin):
    for start in (1, 3, 67, 1, 3):
        made = data = ctx.zeros(100, i32)  # from the second on, in the memory of an earlier one
        if origin == "adopted":
            data = ctx.buffer_from_handle(made.handle, 90, i32)
        view = data.view(u8)[4 * start :][:12].view(i32) if origin == "bytes" else data[start:][:3]
        with without_copies():
            bump.over(3)(view, 1)
        assert made.tolist() == [0] * start + [4] * 3 + [0] * (97 - start)


def test_a_kept_launch_alternates_between_whole_buffers_and_odd_slices(ctx):
    data, wanted, launch = ctx.zeros(200, i32), np.zeros(200, "int32"), bump.over(3)
    places = [slice(None), slice(1, 4), slice(None), slice(64, 70), slice(65, 70), slice(0, 3)]
    views = [data if place == slice(None) else data[place] for place in places]
    for turn in range(4):
        for place, view in zip(places, views, strict=True):
            launch(view, turn)
            wanted[place][:3] += turn + len(view)
        assert_holds(data, wanted)


def test_a_recording_keeps_each_start(ctx):
    data = ctx.zeros(8, i32)
    with ctx.record() as steps:
        for start in (1, 2, 5, 1):
            bump.over(2)(data[start : start + 2], 8)
    steps.run(2)
    with without_copies():
        steps.run()
    assert data.tolist() == [0, 60, 90, 30, 0, 30, 30, 0]


@pytest.mark.parametrize("out_of_order", [False, True])
def test_on_another_queue(cl_ctx, out_of_order):
    data, event = cl_ctx.zeros(6, i32), ()
    with cl_ctx.new_queue(out_of_order=out_of_order) as queue, without_copies():
        for start in (1, 2, 3):
            event = bump.over(2, queue=queue, after=event).enqueue(data[start : start + 2], 8)
    assert data.tolist() == [0, 10, 20, 20, 10, 0]


def test_checks_hold_a_kernel_to_its_slice(ctx, monkeypatch):
    monkeypatch.setenv("CLRAW_CHECK", "1")
    data, checked = ctx.zeros(8, i32), clraw.kernel(bump.ir)
    with without_copies():
        checked.over(3)(data[1:4], 1)
    ctx.finish()
    checked.over(3)(data[5:7], 1)
    with refused(clraw.KernelError, "bump", "work-item 2"):
        ctx.finish()
    assert data.tolist() == [0, 4, 4, 4, 0, 3, 3, 0]


@pytest.mark.parametrize("skipped", [1, 2, 259])
def test_a_slice_that_starts_within_an_element_is_copied(ctx, skipped):
    data, wanted = numbered(ctx, u8, 0)
    for _ in range(2):
        with clraw.trace() as trace:
            bump.over(3)(data[skipped : skipped + 12].view(i32), 1)
        wanted[skipped : skipped + 12].view("int32")[:] += 4
        assert sorted(record.kind for record in trace.records) == ["copy", "copy", "launch"]
        assert_holds(data, wanted)


@clraw.kernel
def shapes(out: Array[i32], a: Array[i32, 2], b: Array[i32, 2]):
    out[0] = 10 * a.shape[0] + a.shape[1]
    out[1] = 10 * b.shape[0] + b.shape[1]
    b[1, 0] += 10 * a[1, 0]


def test_host_arguments_with_the_same_bytes_keep_their_own_shapes(ctx):
    out, host = ctx.zeros(2, i32), counting(6, "int32")
    shapes.over(1)(out, host.reshape(2, 3), host.reshape(3, 2))
    assert (out.tolist(), host.tolist()) == ([23, 32], [0, 1, 32, 3, 4, 5])


@clraw.kernel
def shift(y: Array[i32], x: Array[i32]):
    y[global_id(0)] = x[global_id(0)]


@pytest.mark.parametrize(("to", "start"), [(1, 0), (0, 1), (3, 2)])
def test_a_slice_that_is_read_does_not_see_what_an_overlapping_one_gets(ctx, to, start):
    wanted = np.arange(3000, dtype="int32")
    data, launch = ctx.buffer(wanted), shift.over(2000)
    y, x, apart = data[to : to + 2000], data[start : start + 2000], ctx.zeros(2001, i32)[1:]
    for _ in range(3):
        for other in y, x, y:  # after which the fast route knows both
            launch(apart, other)
            launch(other, apart)
            ctx.finish()
        launch(y, x)
        wanted[to : to + 2000] = wanted[start : start + 2000].copy()
    assert_holds(data, wanted)


def test_an_argument_given_twice_names_the_kernel(ctx):
    with refused(TypeError, "bump", "'y'"):
        bump.over(1)(data := ctx.zeros(1, i32), y=data)
