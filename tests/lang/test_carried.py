"""Names that a loop carries to its next iteration, and floats taken apart."""

import math

import numpy as np
import pytest
from lang.helpers import require

import clraw
from clraw import Array, BuildError, KernelError, f32, global_id, i32, vec


@clraw.function
def differences(out, a, first):
    for k in range(len(a)):
        if k > first:
            step = a[k] - last  # noqa: F821
            out[k] = step[0] + (older[1] if k > 1 else 0)  # noqa: F821
            older = last  # noqa: F821, F841
        last = a[k]  # noqa: F841
    count = 0
    while count == 0 or total < 50:  # noqa: F821
        total = count * count  # noqa: F841
        count += 1
    out[0] = count


def test_a_name_may_be_read_above_its_assignment(ctx):
    @clraw.kernel
    def run(out: Array[f32], a: Array[vec(f32, 2)], first: int):
        differences(out, a, first)

    a = np.arange(10, dtype=f32).reshape(5, 2) ** 2
    differences(expected := np.zeros(5, f32), a, 0)
    run.over(1, on=ctx)(out := np.zeros(5, f32), a, 0)
    np.testing.assert_array_equal(out, expected)
    with pytest.raises(KernelError, match="'last' is read before it has a value"):
        run.over(1, on=ctx)(out, a, -1)


def test_a_sum_with_no_start_is_refused():
    with pytest.raises(BuildError, match="'total' is read before"):
        clraw.kernel("def f(a: Array[f32]):\n    for x in a:\n        total += x").source("opencl")


@pytest.mark.parametrize("name", ["f16", "f32", "f64"])
def test_frexp_and_ldexp(ctx, name):
    require(ctx, name)
    dtype = getattr(clraw, name)

    @clraw.kernel
    def split(x: Array[vec(dtype, 2)], n: Array[vec(i32, 2)], scaled: Array[vec(dtype, 2)]):
        i = global_id()
        scaled[i] = np.ldexp(x[i], n[i])
        x[i], n[i] = np.frexp(x[i])
        fraction, exponent = math.frexp(i + 3)
        assert math.ldexp(fraction, exponent) == i + 3

    limits = np.finfo(dtype)
    x = np.array([0, -1.5, 7, np.inf, limits.max, limits.tiny, np.nan, 3], dtype).reshape(4, 2)
    n = np.array([9, 2**31 - 1, -(2**31), -9, -limits.maxexp - 3, limits.maxexp + 3, 1, 2], i32)
    with np.errstate(all="ignore"):
        expected = *np.frexp(x), np.ldexp(x, n := n.reshape(4, 2))
    split.over(4, on=ctx)(x, n, scaled := np.zeros_like(x))
    np.testing.assert_equal((x, n, scaled), expected)
