"""An index that is used again is reported once, and a vector's lanes are proved like numbers."""

import numpy as np
import pytest

import clraw
from clraw import KernelError, i32
from clraw.lang._bounds.decisions import Bounds


def of_lines(lines):
    head = "def f(a: Array[i32], b: Array[i32], grid: Array[i32, 2], n: i32): | i = global_id(0) | "
    return clraw.kernel((head + lines).replace(" | ", "\n    "))


def work_of(kernel):
    bounds = Bounds(kernel.ir, checks=True, trusts_package=True)
    return bounds.decide([True] * len(bounds.conditions))[0]


def run(ctx, kernel, n):
    whole, b, grid = ctx.buffer([9] * 192, i32), np.zeros(200, i32), np.zeros((2, 3), i32)
    try:
        kernel.over(2, on=ctx)(whole[64:68], b, grid, n)
    finally:
        assert whole.tolist()[:64] + whole.tolist()[68:] == [9] * 188


@pytest.mark.parametrize(
    ("lines", "repeated"),
    [
        ("b[i] = a[j] | a[j] = 1", 1),
        ("k = j + 1 | b[i] = a[k - 1] | if n: atomic_add(a, j, 1)", 1),
        ("if n == 0: b[i] = a[j] | a[j] = 1", 0),
        ("b[i] = a[j] if n == 0 else 1 | a[j] = 1", 0),
        ("b[i] = n == 0 and a[j] > 0 | a[j] = 1", 0),
        ("for _ in range(n - 4): b[i] = a[j] | a[j] = 1", 0),
        ("assert n, f'{a[j]}' | a[j] = 1", 0),
        ("b[i] = b[j] | a[j] = 1", 0),
        ("j -= 1 | b[i] = a[j] | j += 1 | a[j] = 1", 0),
        ("j -= 1 | b[i] = a[j] | for _ in range(2): a[j] = 1; j += 1", 0),
        ("j -= 1 | b[i] = a[j] | if n: j += 1 | a[j] = 1", 0),
    ],
)
def test_only_an_index_that_has_been_checked_goes_unreported(ctx, lines, repeated):
    kernel = of_lines(f"j = b[100] + n | {lines}")
    assert len(work_of(kernel).repeated) == repeated
    with pytest.raises(KernelError, match="index 4 is outside a, of length 4"):
        run(ctx, kernel, 4)


def test_a_repeated_index_still_counts_from_the_end(ctx):
    kernel = of_lines("j = b[i] | a[j] += 1 | a[j] += a[j]")
    kernel.over(2, on=ctx)(a := np.int32([1, 2, 3]), np.int32([-1, 0]), np.zeros((1, 1), i32), 0)
    assert a.tolist() == [4, 2, 8]


@pytest.mark.parametrize(
    ("lines", "is_proved"),
    [
        ("grid[at] = 1", True),
        ("grid[at * 2 - at] = 1", True),
        ("grid[at.yx.yx + (0, 0)] = 1", True),
        ("at.y = b[i] + n | grid[at] = 1", False),
        ("if b[i] == 0: at = at + 0 | grid[at] = 1", False),
    ],
)
def test_the_lanes_of_an_index_are_followed(ctx, lines, is_proved):
    kernel = of_lines(f"at = vec(i32, 2)(i, n) | {lines}")
    assert bool(work_of(kernel).check) != is_proved
    for inside in 2, -3:
        run(ctx, kernel, inside)
    for outside in 3, -4, 2**31 - 1:
        with pytest.raises(KernelError, match=f"index {outside} is outside axis 1 of grid"):
            run(ctx, kernel, outside)
