"""A tuple of run-time values at an index that varies, and `:=` in a test, beside Python."""

import numpy as np
import pytest

import clraw
from clraw import BuildError, KernelError, f32, vec

vec2 = vec(f32, 2)  # for the kernels' text


def of_lines(lines):
    head = "def f(out: Array[f32], a: Array[f32], v: Array[vec2]): | i = global_id(0) | "
    return clraw.kernel((head + lines).replace(" | ", "\n    "))


def run(launch):
    out, a, v = np.zeros(3, f32), np.float32([3, 5, 8]), np.float32([[1, 2], [3, 4], [5, 6]])
    launch(out, a, v)
    return out.tolist()


@pytest.mark.parametrize(
    ("lines", "wanted"),
    [
        ("out[i] = (a[0] * 2, i, 0.5)[i]", [6, 1, 0.5]),
        ("t = a[0], a[1], a[2] | out[i] = t[-i]", [3, 8, 5]),
        ("t = v[0] * 2, v[1], vec2(7, i) | out[i] = t[i].y", [4, 4, 2]),
        ("out[i] += (atomic_add(a, i, 1), atomic_add(a, i, 1))[i % 2] + a[i]", [8, 13, 18]),
        ("t = (a[i] + 1,) | out[i] = t[i // 3]", [4, 6, 9]),
        ("if (x := a[i] * 2) > 7: out[i] = x", [0, 10, 16]),
        ("if i == 0: x = 1.0 | elif not (x := a[i] - 5) and i: x = 9.0 | out[i] = x", [1, 9, 3]),
        ("x = a[i] | while (x := x - 2) + 1 > 1: out[i] += x | out[i] += 10 * x", [-9, -6, 12]),
        ("k = 0 | while (k := k + 1) < 4: |     if k == i: continue |     out[i] += k", [6, 5, 4]),
        ("if (w := v[i]) @ w > 0: w.x = 9 | out[i] = v[i].x", [9, 9, 9]),
    ],
)
def test_the_answer_is_pythons(ctx, lines, wanted):
    kernel = of_lines(lines)
    assert run(kernel.over(3, on=ctx)) == run(kernel.simulate(3)) == wanted


@pytest.mark.parametrize("lines", ["out[i] = (a[0], a[1])[i]", "out[i] = (a[0],)[i // 2 * 2]"])
def test_an_index_outside_the_tuple_fails(ctx, lines):
    with pytest.raises(KernelError, match="index 2 is outside"):
        run(of_lines(lines).over(3, on=ctx))


@pytest.mark.parametrize("change", ["(u, w)[i].x = 1", "t = (u, w)[i] | t.x = 1"])
def test_a_change_that_would_be_lost_is_refused(change):
    with pytest.raises(BuildError):
        of_lines(f"u, w = v[0] * 2, v[1] * 2 | {change} | out[i] = u.x + w.x").source("opencl")
