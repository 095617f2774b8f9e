"""An assignment between slices of two parameters is NumPy's, or the launch is refused."""

import numpy as np
import pytest

import clraw
from clraw import Array, i32


@clraw.kernel
def spread(a: Array[i32], b: Array[i32], n: int):
    a[: 2 * n : 2] = b[:n]


@clraw.function
def shift(a, b):
    a[:] = b


@clraw.kernel
def assign(a: Array[i32], b: Array[i32]):
    shift(a, b)


def test_other_steps_need_other_memory(ctx):
    a, b, launch = ctx.zeros(8, i32), ctx.buffer(np.arange(8, dtype=i32)), spread.over(1)
    for _ in range(3):  # which opens the fast route
        launch(a, b, 4)
        ctx.finish()
    assert a.tolist() == [0, 0, 1, 0, 2, 0, 3, 0]
    for same in b, np.arange(8, dtype=i32):
        with pytest.raises(ValueError, match=r"slice of 'b' to one of 'a'.*pass a copy for 'b'"):
            spread.over(1, on=ctx)(same, same, 4)
    with pytest.raises(ValueError, match="pass a copy"):
        launch(b, b, 4)
    launch(b, ctx.buffer(b.numpy()), 4)
    assert b.tolist() == [0, 1, 1, 3, 2, 5, 3, 7]


def test_equal_steps_need_the_same_memory_or_none_of_it(ctx):
    a, launch = ctx.buffer(np.arange(8, dtype=i32)), assign.over(1)
    for _ in range(3):
        launch(a, a)
        launch(a[4:], a[:4])
        ctx.finish()
    with pytest.raises(ValueError, match="pass a copy"):
        launch(a[1:], a[:-1])
    assert a.tolist() == [0, 1, 2, 3] * 2


def test_a_few_elements_are_read_first(cl_ctx):
    @clraw.function
    def mirror(a, b):
        a[::-1] = b

    @clraw.kernel
    def reverse(out: Array[i32]):
        own = np.zeros(5, i32)
        own[:] = out
        mirror(own, own)
        out[:] = own

    reverse.over(1, on=cl_ctx)(out := np.arange(5, dtype=i32))
    assert out.tolist() == [4, 3, 2, 1, 0]
