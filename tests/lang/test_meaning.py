"""Where a compiler could easily differ from Python: effects, views, literals and late changes."""

import math
import textwrap

import numpy as np
import pytest
from lang.helpers import DTYPES, IN_NUMPY, require

import clraw
from clraw import Array, BuildError, KernelError, f32, vec

HELPERS = """
WEIGHTS = np.int32([3, 5, 7, 9])

def draw(o):
    o[0] += 1
    return o[0]

def bump(o):
    o[0] *= 2

def both(o):
    return draw(o), o[1]

def digits(a, b):
    return a * 100 + b

def split(x):
    return x, x + 1

def joined(pair):
    return digits(*pair)

def add_to(items, x):
    items[1] += x

def doubled(x):
    return 2 * x

def tenth(x):
    if x > 0:
        return 0.1
    return 0.3

def whole(x: int) -> int:
    y: int = x + 1
    return y

def real(x: float) -> float:
    return x / 4

def positive(x):
    if x > 0:
        return x
    assert False, "not positive"

def poke(v):
    v[0] = 7

def poked(v):
    v = v.copy()
    v[0] = 7
    return v
"""
# By the type of `o`: a number, or a vector of four. Statements are parted by " | ".
BODIES = {
    "i32": [
        "o[1] = sum(x * x for x in (draw(o), draw(o)))",
        "t = [draw(o)] * 3 | o[1] = t[2]",
        "draw(o), bump(o), draw(o) | [draw(o) for _ in range(3)] | [bump(o) for _ in range(2)]",
        "o[1] = (draw(o), draw(o))[1] + len((draw(o), 0))",
        "o[1] = digits(b=draw(o), a=draw(o)) | o[2] = digits(b=o[0], a=draw(o))",
        "o[1] = np.where(o[1] < 0, draw(o), 5)",
        "o[1] = o[0] * 2 + o[0] + draw(o) + o[0]",
        "o[draw(o)] = o[0] | o[o[0]] += draw(o) | o[draw(o)] += draw(o)",
        "o[0] += draw(o)",
        "o[1] = any(draw(o) > 2 for _ in range(5)) | o[2] = all([draw(o) < 0 for _ in range(2)])",
        "o[1] = draw(o) if o[1] < 0 else both(o)[0] | o[2] = o[2] < 0 and sum(both(o))",
        "while sum(both(o)) < 9: o[2] += 1",
        "for j, x in enumerate((draw(o), draw(o))): y = x; o[j + 1] = y + x",
        "for x in (draw(o),): y = x; o[1] = y + x",
        "o[1], o[2] = divmod(draw(o) + 20, draw(o))",
        "t = [1, 2] | o[1] = sum([draw(t) + x for x in t]) | o[2] = digits(t[0], draw(t))",
        "o[0] = digits(*split(o[1])) + joined(split(o[2]))",
        "o[0] = positive(o[1])",
        "t = [o[j] * j for j in range(4)] | t[1] = -9 | o[0] = sum(t) + np.sum(t)",
        "o[0] = max(i16(o[0] - 17), max(-i16(o[7]), i16(o[1] < o[2]))) + 5",
        "o[0] = min(o[1], min(-o[2], o[3])) | a = -32 * o[4] | o[4] = max(max(-a, a), o[5])",
        "o[0] = max(max(o[0] - 1, i32(o[1] < o[2])), o[3] - 9) + 5",
        "o[7] = min(min(0 - o[7], o[5]), o[6])",
        "x = 0 - o[7] | m = x if x < o[5] else o[5] | o[0] = m if m < o[6] else o[6]",
        "x = o[7] * -1 | m = x if x < o[5] else o[5] | o[0] = m if m < o[6] else o[6]",
        "for q in (1, 2): pass | for j in range(3): |  o[j] = q |  for q in (5, 6): pass",
        "for q in (1, 2): pass | for j in range(3): |  o[j] = q |  for q in range(7): pass",
        "for q in (1, 2): pass | if o[0]: q = 8 | o[0] = q",
        "t = [1, 2, 3] | for j, x in enumerate(t, 1): |  if j < 3: t[j] += x | o[0] = t[2]",
        "t = [1, 2, 3] | for x, j in zip(t, (1, 2)): t[j] += x | o[0] = t[2]",
        "t = [1, 2, 3] | for x in reversed(t): t[0] += x | o[0] = t[0]",
        "i = o[1] | o[0] = sum(o[i - 1 : i + 2]) + sum(o[i : 2 + i])",
        "w = o[0:4] | w[1] = 50 | w[o[0] + 1] += 7 | w += 1",
        "o[0:4] = o[0:4] * (1, 2, 3, 4) + WEIGHTS",
    ],
    "u8": [
        "o[0:4] = 200 | o[4] = o[0:4].sum() // 8 | o[5] = np.sum(o[0:4]) // 8",
        "c = o[0] - 1 | o[1] = u8(o[2] == o[3]) if o[5] <= o[4] != o[6] else (c or ~c)",
        "o[0:4] = 200 | o[4] = sum(o[0:4]) // 8 | o[0:4] = (o[0:4] + (100, 0, 0, 0)) // 2",
    ],
    "u32": [
        "mask = 0xFFFFFFFF | o[0] = ~o[0] & mask",
        "s = 0 | for j in range(4): s = s * 31 + ~o[j] | o[0] = s",
        "s = 0 | for j in range(4): s = max(s, ~o[j]) | o[0] = s",
        "t = [0] * 2 | for j in range(2): t[j] += ~o[j] | o[0] = t[1] // 2",
        "a = o[6] | o[0] = max(a, -a) | o[1] = a // max(u32(o[2] < o[3]), max(a, -a))",
        "for j in reversed(range(o[3])): o[0] = o[0] * 10 + j",
        "for j in reversed(range(o[1], o[4])): o[1] = 0; o[0] = o[0] * 10 + j",
    ],
    "f32": [
        "t = [0] * 2 | for j in range(4): t[j % 2] += 0.25 * o[j] | o[0], o[1] = t",
        "t = [0, 0] | add_to(t, o[0] / 4) | o[0] = t[1]",
    ],
    "i64": [
        "o[0] = int(~u32(o[0])) | o[1] = int(u32(o[1])) - 5",
        "o[0] = whole(o[0] << 40)",
        "o[0] = (o[0] << 31) + o[1] | o[2] = o[3] - (o[2] << 32) | o[4] = (o[4] << 33) * 3",
        "o[0] = o[0] * 2**40 + 1 | o[1] = o[1] * 2**31 + o[2] | o[3] = (o[3] << 20 << 20) + 1",
        "for j in range(4): o[j] = (o[j] << 12 * j) + 1",
        "o[0] = (o[0] << 40 >> 35) + 1 | o[1] = (o[1] << 40 ^ 3) // 2**33",
        "t = [o[j] * (2**60 + 1) for j in range(4)] | t[o[0]] += 2**50 | o[0] = t[o[1]] - t[o[0]]",
        "t = np.zeros(4, f64) | for j in range(4): t[j] = (o[j] * (2**59 + 1)).view(f64) | "
        "o[0] = t[o[1]].view(i64)",
        "for j in range(4): o[j + 4] = ~o[j] | o[0] = o[1]",
        "t = [i64(2**41 + 1), i64(2**51 + 3)] | for j in range(2): o[j] *= t[j]",
    ],
    "u64": [
        "o[0] = (o[0] << 40) + 1 | o[1] = (o[1] << 31) + o[2]",
        "a = o[6] | o[0] = max(a, -a) | o[1] = min(-a, a)",
        "t = np.zeros(4, u64) | for j in range(4): t[o[j] - 1] = ~o[j] | o[0] = t[o[1]]",
    ],
    "f64": [
        "dt = 0.1 | tiny = 1e-60 | o[0] *= dt | o[1] *= tiny",
        "o[0] *= 0.1 if o[0] > 0 else 0.2 | o[1] *= doubled(math.pi) | o[2] *= tenth(o[2])",
        "x = o[0] | x = 0.1 | o[0] *= x",
        "t = 0.0 | for j in range(3): t += 0.1 | half = t / 2 | o[0] *= half",
        "a, b = 0.1, 0.7 | for j in range(3): a, b = b, a | o[0] *= a",
        "w, t = (0.1, 0.2), [0.3, 0.7] | for j in range(2): o[j] *= w[j]; o[j + 2] *= t[j]",
        "w, t = (0.1, 0.2, 0.6), [0.3, 0.7, 0.9] | for j in range(3): o[j] *= w[int(o[j]) - 1]; "
        "o[j + 3] *= t[int(o[j + 3]) - 4]",
        "o[0] *= 0.1 | o[1] *= 0.2 | o[2] *= 0.3 | o[3] *= 0.7",
        "t = np.zeros(3) | for j in range(3): t[j] = f64(j + 1) / 7 | "
        "for j in range(3): o[j] *= t[j]",
        "t = np.zeros(3) | for j in range(3): t[j] = f64(j + 1) / 7 | o[0] *= t[int(o[1])]",
        "for j in range(4): o[j] = f64(j + 1) / 7",
        "o[0:4] *= (0.1, 0.2, 0.3, 0.7) | o[4:6] = o[4:6] + (0.1, 0.2)",
        "t = np.zeros(2) | t[0] = o[0] + 0.1 | o[0] = t[0]",
        "s = 0.1 | for j in range(2): s += f32(o[j]) | o[0] = s",
        "x = 0.1 if o[0] else 0.2 | o[0] = f32(x) | o[1] *= x",
        "o[0] = real(o[0] + 0.1)",
    ],
    "vec(i32, 4)": [
        "p = o[0] | p[1] = 50 | q = o[1] | q += p",
        "for p in o: p[2] += 1",
        "for j, p in enumerate(o): p *= j",
        "for p in (o[0], o[1]): p[3] = 0",
        "i = o[0][0] | p = o[i] | i = 0 | q = p | q[0] = 70 | o[i] = p",
        "p, q = o[0], o[1] | p[0] = q[0]",
        "p = o[0].copy() | p[1] = 50 | o[1] = p",
        "p = o[0] | p = p * 2 | p[1] = 50 | o[1] = p",
        "o[1] = poked(o[0])",
        "p = o[0][2:] | p[1] = 50",
    ],
    "i32, 2": ["add_to(o[1], 5) | for row in o: o[0, 3] += joined((draw(row), len(row)))"],
}


def text_of(element, body):
    lines = textwrap.indent(body.replace(" | ", "\n"), "    ")
    return f"{HELPERS}\ndef body(o: Array[{element}]):\n{lines}\n"


@pytest.mark.parametrize(("element", "body"), [(key, it) for key in BODIES for it in BODIES[key]])
def test_python_agrees(ctx, element, body):
    require(ctx, element, *["f64"] * (element == "i64" and "f64" in body))
    text, start = text_of(element, body), np.arange(1, 9, dtype=DTYPES.get(element, np.int32))
    start = start if element in DTYPES else start.reshape(2, 4)
    got, wanted = start.copy(), start.copy()
    clraw.kernel(text, fuse=False).over(1, on=ctx)(got)

    scope = {**IN_NUMPY, "Array": Array, "vec": vec, "math": math}
    exec(text, scope)
    with np.errstate(over="ignore"):
        scope["body"](wanted)
    assert (wanted != start).any()
    np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize(
    ("element", "body", "words"),
    [
        ("vec(i32, 4)", "poke(o[0])", "v = v.copy()"),
        ("vec(i32, 4)", "p = o[0] | poke(p)", "an array and an index"),
        ("vec(i32, 4)", "p = o[0] if len(o) else o[1] | p[0] = 1", "choose the index"),
        ("vec(i32, 4)", "p = o[0] | if len(o): p = o[1] | p[0] = 1", "choose the index"),
        ("vec(i32, 4)", "p = o[0] * 2 | for q in o: p[0] = 1; p = q", "choose the index"),
        ("vec(i32, 4)", "o[0] += (1, 2)", "needs 4 values"),
        ("i32", "later = (draw(o) for _ in range(2))", "square brackets"),
        ("i32", "o[0] and bump(o)", "`if` statement"),
        ("i32", "t = [o[0], o[1]] | t[0] = 0.5", "cast this value or its first one"),
        ("i32", "x = 16777217 | for j in range(2): x *= 0.5", "cannot hold 16777217"),
        ("u32", "d = i32(o[0]) - 9 | o[0] = d < o[1]", "needs a cast"),
        ("clraw.Struct('S', a=(i32, 2))", "draw(o[0].a)", "pass the struct"),
    ],
)
def test_what_would_differ_is_refused(element, body, words):
    with pytest.raises(BuildError) as caught:
        clraw.kernel(text_of(element, body)).source("opencl")
    assert words in caught.value.diagnostics[0].message


def test_structs_are_changed_through_a_name_and_swapped_as_values(ctx):
    particle = clraw.Struct("Particle", position=vec(f32, 2), mass=f32)

    @clraw.kernel
    def change(particles: Array[particle]):
        for p in particles:
            p.mass += 1
        position = particles[0].position
        position.y = 9
        particles[0], particles[1] = particles[1], particles[0]

    start = np.array([((1, 2), 3), ((4, 5), 6)], [("position", "f4", 2), ("mass", "f4")])
    particles = ctx.buffer(start, particle)
    change.over(1)(particles)
    assert particles.numpy()["position"].tolist() == [[4, 5], [1, 9]]
    assert particles.numpy()["mass"].tolist() == [7, 4]


def test_int_of_an_f64_is_wide(ctx):
    require(ctx, "f64", "i64")
    out = np.zeros(1, np.int64)
    clraw.kernel("def f(o: Array[i64], x: f64): o[0] = int(x)").over(1, on=ctx)(out, 1e12)
    assert out[0] == 10**12


def test_a_helper_that_ends_in_assert_false_fails_there(ctx):
    with pytest.raises(KernelError, match="not positive"):
        clraw.kernel(text_of("i32", "o[0] = positive(o[0])")).over(1, on=ctx)(np.int32([0]))


@pytest.mark.parametrize("line", ["o[0] = v[j]", "v[j] = 4"])
def test_the_index_of_a_lane_is_checked(ctx, line):
    kernel = clraw.kernel(f"def f(o: Array[f32], v: vec(f32, 3), j: i32): {line}")
    launch, out = kernel.over(1, on=ctx), np.zeros(1, f32)
    launch(out, (1, 2, 3), 2)
    for j in (3, -4):
        with pytest.raises(KernelError, match=f"index {j} is outside v, of length 3"):
            launch(out, (1, 2, 3), j)
