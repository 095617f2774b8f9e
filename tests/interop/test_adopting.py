"""Adopted buffers on every back end, with clraw as their maker."""

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting
from hypothesis import given
from hypothesis import strategies as st
from support import open_context

import clraw
from clraw import Array, f32, global_id, u8, u32, vec


@clraw.kernel
def add_to_both(a: Array[u8], b: Array[u8]):
    a[global_id(0)] += 1
    b[global_id(0)] += 2


def test_an_adopted_buffer_is_the_same_memory_in_its_own_shape(ctx, kernels):
    made = ctx.buffer(counting(12))
    adopted = ctx.buffer_from_handle(made.handle, (3, 4), "uint32")
    assert (adopted.shape, adopted.dtype, adopted.handle) == ((3, 4), u32, made.handle)
    kernels.add.over(12)(adopted, 5)
    assert_holds(made, counting(12) + 5)
    made.fill(7)
    assert clraw.algorithms.sum(adopted) == 84
    assert ctx.buffer_from_handle(np.uint64(made.handle), 3, vec(u32, 4)).tolist() == [[7] * 4] * 3


@pytest.mark.parametrize("count", [0, 1, 7, 8])
def test_less_than_all_of_a_buffer_can_be_adopted(ctx, count):
    made = ctx.zeros(32, u8)
    adopted = ctx.buffer_from_handle(made.handle, count, u8)
    add_to_both.over(count)(adopted, adopted)
    assert made.tolist() == [3] * count + [0] * (32 - count)


@given(st.integers(0, 3000), st.integers(0, 3000), st.integers(1, 3000), st.booleans())
def test_a_copy_between_two_adoptions_of_one_buffer_is_right(ctx, to, start, count, is_maker):
    wanted = counting(6000)
    made = ctx.buffer(wanted)
    one, other = (ctx.buffer_from_handle(made.handle, 6000, u32) for _ in range(2))
    one[to : to + count].copy_from((made if is_maker else other)[start : start + count])
    wanted[to : to + count] = wanted[start : start + count]
    assert_holds(made, wanted)


def test_one_unaligned_slice_of_two_adoptions_is_one_argument(ctx):
    made = ctx.zeros(4, u8)
    one, other = (ctx.buffer_from_handle(made.handle, 4, u8) for _ in range(2))
    add_to_both.over(3)(one[1:], other[1:])
    assert made.tolist() == [0, 3, 3, 3]


def test_closing_one_adoption_closes_its_views_and_nothing_else(ctx):
    made = ctx.buffer(counting(4))
    one, other = (ctx.buffer_from_handle(made.handle, 4, u32) for _ in range(2))
    view = one[1:]
    one.close()
    with pytest.raises(clraw.StateError):
        view.read()
    assert other.tolist() == made.tolist() == [0, 1, 2, 3]


def test_shared_memory_is_never_lent_again(ctx):
    made = ctx.zeros(1000, u32)
    adopted = ctx.buffer_from_handle(made.handle, 1000, u32)
    del made
    ctx.buffer_from_handle(adopted.handle, 1000, u32).close()
    for later in [ctx.empty(1000, u32) for _ in range(4)]:
        later.fill(9)
    assert not adopted.numpy().any()


def test_an_adopted_buffer_can_be_recorded_and_mapped(ctx, kernels):
    adopted = ctx.buffer_from_handle((made := ctx.zeros(3, u32)).handle, 3, u32)
    with ctx.record() as steps:
        adopted[:1].fill(10)
        kernels.add.over(3)(adopted, 1)
    steps.run(2)
    with adopted.map() as memory:
        memory[2] += 5
    assert made.tolist() == [11, 2, 7]


@pytest.mark.parametrize("handle", [None, 1.0, "1", True, np.arange(2), object()])
def test_what_is_no_integer_is_refused(ctx, handle):
    with pytest.raises(TypeError, match="a buffer's handle is an integer"):
        ctx.buffer_from_handle(handle, 1, f32)


@pytest.mark.parametrize("handle", [0, -1, 4000, 2**64])
def test_what_can_be_no_handle_is_refused(backend, handle):
    with open_context(backend) as fresh, pytest.raises(ValueError, match=f"{handle} is not"):
        fresh.buffer_from_handle(handle, 1, f32)


def test_a_buffer_that_is_too_small_is_refused(ctx):
    made = ctx.zeros(16, f32)
    with pytest.raises(ValueError, match="needs 68 bytes, and this buffer has 64 bytes"):
        ctx.buffer_from_handle(made.handle, 17, f32)


def test_adopted_buffers_close_with_the_context(backend):
    with open_context(backend) as fresh:
        handle = (made := fresh.zeros(1, f32)).handle
        adopted = fresh.buffer_from_handle(handle, made.shape, made.dtype)
    for use in (adopted.read, lambda: fresh.buffer_from_handle(handle, 1, f32)):
        with pytest.raises(clraw.StateError, match="closed"):
            use()
