"""What a NumPy user writes without a second thought gives what it does in Python."""

import math
import textwrap

import numpy as np
import pytest
from lang.helpers import require

import clraw
from clraw import Array, f16, f32, i32, u8, vec

HELPERS = """
BLUR = np.float32([[1, 2, 1], [2, 4, 2], [1, 2, 1]])
NEIGHBOURS = [(0, 1), (1, 0), (2, 2)]

def first(row: Array[f32], at: int) -> f32:
    return row[at]

def halves(x: float) -> tuple[f32, i32]:
    return x / 2, int(x) // 2

def last(items):
    return items[-1]
"""
BODIES = [
    "o[0, 0] = np.linalg.norm([o[0, 2], o[0, 3]]) + np.linalg.norm(o[1, 0:3])",
    "o[0, 0] = math.dist((o[0, 1], 1), (o[1, 1], 4)) + math.dist(o[0, :2], o[1, :2])",
    "o[0, 0] = np.dot((o[0, 1], 2), [3, o[1, 1]]) + BLUR[1] @ o[1, :3] + BLUR[0].dot(BLUR[1])",
    "o[0, 0] = np.sum(BLUR) + BLUR.sum() + BLUR[1].max() + np.min(BLUR) + np.linalg.norm(BLUR)",
    "o[0, 0] = np.sum([o[0, :2], o[1, :2]]) + np.max((o[0, :2], o[1, :2])) + max(BLUR[0])",
    "t = [[o[0, 1], 2], [3, 4]] | t[1][0] = 9 | o[0, 0] = np.max(t) + np.sum(t) + len(t)",
    "t = 3 * [o[0, 1]] | t[1] = 5 | o[0, 0] = sum(t)",
    "t = np.zeros([2, 2], f32) | t[1, 0] = 5 | o[0, 0] = t.sum() + t[1].shape[0]",
    "o[0, 0] = np.clip(o[1, 1], a_min=2, a_max=4) + o[0, 1].clip(3, 9)",
    "for i in range(2): |   for j in range(4): o[i, j] = (i, j) in NEIGHBOURS",
    "for j in range(4): o[0, j], o[1, j] = j in range(1, len(o) + 1), j not in range(2, 10**6)",
    "for j in range(4): o[0, j] = j in range(0, 4, 2) or j / 2 in range(1, 9)",
    "o[0, 0], o[0, 1], o[0, 2] = 'wrap' in 'x, wrap', 'ab' not in 'ab', None in range(2)",
    "o[0, 0] = sum([x * y for x, y in NEIGHBOURS if x]) + 7",
    "o[0, 0] = first(o[1], 2) + last([o[0, 1], o[0, 2]]) | o[0, 1], o[0, 2] = halves(o[1, 2])",
    "o[0, 0] = 5 | o = o[1] | o[0] = 9",
]


@pytest.mark.parametrize("body", BODIES)
def test_python_agrees(ctx, body):
    lines = textwrap.indent(body.replace(" | ", "\n"), "    ")
    text = f"{HELPERS}\ndef body(o: Array[f32, 2]):\n{lines}\n"
    start = np.arange(1, 9, dtype=np.float32).reshape(2, 4)
    got, wanted = start.copy(), start.copy()
    clraw.kernel(text).over(1, on=ctx)(got)

    scope = {"np": np, "math": math, "Array": Array, "f32": f32, "i32": i32}
    exec(text, scope)
    scope["body"](wanted)
    assert (wanted != start).any()
    np.testing.assert_allclose(got, wanted, rtol=1e-6)


@pytest.mark.parametrize(
    "expression",
    [
        "np.dot((b[0], b[1], b[2]), (77, 150, 29))",
        "np.dot([b[0], n[0]], [b[0], b[1]])",
        "np.dot((n[1], 0.5), (n[1], 1))",
        "np.dot((True, True), (True, True))",
        "np.dot(h[0:4], h[0:4] > 0)",
        "np.sum((n[1], n[1], 0.5))",
        "np.sum((h[0], h[1], h[2], h[3]))",
        "np.max((b[0], 3)) + b[0] + np.min([b[0], -1])",
        "np.linalg.norm((h[0], f32(n[0])))",
        "np.linalg.norm((np.uint32(n[1]), n[0], -1))",
        "np.linalg.norm((True, True))",
        "math.dist(h[0:2], (0, 1))",
        "math.dist((np.float64(0), n[1] + 1), (0, 2**30))",
    ],
)
def test_a_reduction_works_in_the_type_that_numpy_does(ctx, expression):
    if "float64" in expression:
        require(ctx, "f64")
    b, n, h = (
        np.array([200, 100, 50], u8),
        np.array([2, 2**30], i32),
        np.array([2048, 1, 1, 2], f16),
    )
    params = "out: Array[f32], b: Array[u8], n: Array[i32], h: Array[f16]"
    kernel = clraw.kernel(f"def f({params}): out[0] = {expression}")
    kernel.over(1, on=ctx)(out := np.zeros(1, f32), b, n, h)
    wanted = eval(expression, {"np": np, "math": math, "f32": np.float32, "b": b, "n": n, "h": h})
    assert out[0] == pytest.approx(float(wanted), rel=1e-6)


def test_an_atomic_operation_takes_a_row(ctx):
    @clraw.kernel
    def count(table: Array[i32, 2]):
        clraw.atomic_add(table[1], clraw.global_id(0) % 2, 1)

    count.over(7, on=ctx)(table := np.zeros((2, 2), i32))
    assert table.tolist() == [[0, 0], [4, 3]]


def test_a_helper_returns_a_struct_or_vector_by_its_parts(ctx):
    body = clraw.Struct("Body", pos=vec(f32, 2), mass=f32)

    @clraw.function
    def swapped(x, y) -> vec(f32, 2):
        return y, x

    @clraw.function
    def made(byte: u8) -> body:
        return body(swapped(1, byte), mass=byte + 100)

    @clraw.kernel
    def store(out: Array[f32]):
        it = made(200)
        out[0], out[1], out[2] = it.pos.x, it.pos.y, it.mass

    store.over(1, on=ctx)(out := np.zeros(3, f32))
    assert out.tolist() == [200, 1, 44]
