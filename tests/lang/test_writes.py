"""A write that Python would make through another name is made, or refused."""

import textwrap

import numpy as np
import pytest

import clraw
from clraw import BuildError, f32, vec

vec2 = vec(f32, 2)
Body = clraw.Struct("Body", x=vec2, m=f32)
Pair = clraw.Struct("Pair", first=Body, both=(vec2, 2))

HEAD = """
def heavier(p):
    p.m += 1
    return p

def weighed(p):
    p.m += 1
    return p.m, p

def outer(p):
    return heavier(p)

def moved(p):
    x = p.x
    x += 1
    return p

def first(items):
    return items[0]

def place_of(items, at):
    p = items[at]
    assert at >= 0
    return p.x, at

def made_anew(items):
    v = items[0].x
    v = v + 1
    t = [v * 2, v * 3]
    return v, t[1]

def doubled(items):
    items[0] *= 2
"""


def function_of(name, body):
    """Statements are parted by " | "."""
    lines = "u, w, p = vec2(1), vec2(2), Body((3, 4), 5)\n" + body.replace(" | ", "\n")
    return f"\ndef {name}(o: Array[f32], ps: Array[Body]):\n{textwrap.indent(lines, '    ')}\n"


MADE = {
    "for v in (u, w): v *= 10 | o[0] = u.x + w.y": 30,
    "for v in [u, w]: v.x = 7 | o[0] = u.x + w.x": 14,
    "for j, v in enumerate((u, w)): v[j] += 5 | o[0] = u.x + w.y": 13,
    "for v, s in zip((u, w), (2, 3)): v *= s | o[0] = u.x + w.x": 8,
    "for v in (u, w): v += 1 | if len(o): |  for v in (u,): v *= 5 | o[0] = u.x": 10,
    "for j in range(2): |  for v in (u, p.x): v += 1 |  u = u * 2 | o[0] = u.x + p.x.x": 15,
    "for q in (p, ps[0]): q.m += 1 | o[0] = p.m + ps[0].m": 7,
    "t = u, w | t[0].x = 9 | o[0] = u.x": 9,
    "t = u, w | a, b = t | b *= 4 | o[0] = w.x": 8,
    "t = u, w | for v in t: v += 1 | o[0] = u.x + t[1].x": 5,
    "x = p.x | x[0] = 9 | o[0] = p.x[0]": 9,
    "x = p.x | y = x | y += 1 | o[0] = p.x[0]": 4,
    "x = p.x | x += 1 | p = Body((7, 7), 7) | x += 1 | o[0] = x.x * 10 + p.x.x": 57,
    "v = vec(f32, 4)(1) | s = v[2:] | s[0] = 6 | o[0] = v.z": 6,
    "r = Pair() | q = r.first | x = q.x | x += 2 | o[0] = r.first.x.y": 2,
    "r = Pair() | for v in r.both: v += 3 | o[0] = r.both[1].x": 3,
    "p = moved(p) | o[0] = p.x.x": 4,
    "ps[0] = outer(ps[0]) | o[0] = ps[0].m": 1,
    "_, p = weighed(p) | o[0] = p.m": 6,
    "t = [u.copy(), w.copy()] | doubled(t) | o[0] = t[0].x * 10 + u.x": 21,
    "q = first(ps) | q.m += 4 | ps[0] = q | o[0] = ps[0].m": 4,
    "q = ps[0] | for j in range(2): q = heavier(q) | ps[0] = q | o[0] = ps[0].m": 2,
    "q = heavier(ps[0]) | ps[0] = q | o[0] = ps[0].m": 1,
    # What is a copy in Python too
    "q = first(ps).copy() | q.m = 4 | o[0] = q.m + ps[0].m": 4,
    "a, b = made_anew(ps) | a += 1; b += 1 | o[0] = a.x + b.x": 6,
    "t = [Body((1, 1), 2)] | q = heavier(t[0]) | o[0] = q.m": 3,
    "v = first(ps).x * 2 | v += 1 | o[0] = v.x": 1,
    "v = +ps[0].x | v.x = 9 | o[0] = ps[0].x.x + 1": 1,
    "v = p.x.astype(f32) | v.x = 9 | o[0] = p.x.x": 3,
    "v = np.where(len(o), u, w) | v.x = 9 | o[0] = u.x": 1,
    "t = [1, 2, 3] | s = t[0:2] | s[0] = 9 | o[0] = t[0]": 1,
    # What the reference calls a copy
    "v = u | v.x = 9 | o[0] = u.x": 1,
    "x = p.x.copy() | x[0] = 9 | o[0] = p.x[0]": 3,
    "q = heavier(p) | o[0] = q.m * 10 + p.m": 65,
    # What nothing reads again
    "v = u if len(o) else w | v *= 3 | o[0] = v.x": 3,
    "x = p.x | for j in range(2): x = x * 2; x += 1 | o[0] = x.x": 15,
}


def test_the_writes_are_made(ctx):
    text = HEAD + "".join(function_of(f"body{at}", body) for at, body in enumerate(MADE))
    text += "def f(o: Array[f32, 2], ps: Array[Body, 2]):"
    text += "".join(f"\n    body{at}(o[{at}], ps[{at}])" for at in range(len(MADE)))
    out = np.zeros((len(MADE), 1), f32)
    clraw.kernel(text).over(1, on=ctx)(out, ctx.zeros(out.shape, Body))
    assert dict(zip(MADE, out[:, 0].tolist(), strict=True)) == MADE


def test_a_member_of_a_parameter_changes_the_work_items_own_copy(ctx):
    @clraw.kernel
    def move(out: clraw.Array[f32], given: Body):
        x = given.x
        x += 1
        out[clraw.global_id(0)] = given.x.y

    move.over(2, on=ctx)(out := np.zeros(2, f32), {"x": (1, 2), "m": 1})
    assert out.tolist() == [3, 3]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("heavier(ps[0])", "assign the p that it returns"),
        ("heavier(p) | o[0] = p.m", "assign the p"),
        ("for q in ps: heavier(q)", "assign the p"),
        ("outer(ps[0])", "assign the p"),
        ("moved(ps[0])", "assign the p"),
        ("_ = heavier(ps[0])", "assign the p"),
        ("o[0] = heavier(ps[0]).m", "assign the p"),
        ("o[0], _ = weighed(ps[0])", "assign the p"),
        ("o[0] = weighed(ps[0])[0]", "assign the p"),
        ("[heavier(q) for q in (ps[0], ps[1])]", "assign the p"),
        ("heavier(ps[0] if len(o) else ps[1])", "assign the p"),
        ("heavier(ps[0]) if len(o) else p", "assign the p"),
        ("ps[1] = heavier(ps[0])", "in the same element"),
        ("p = heavier(ps[0]) | o[0] = p.m", "in the same element"),
        ("q = ps[0] | ps[1] = heavier(q)", "in the same element"),
        ("for q in ps: q = heavier(q); o[0] = q.m", "in the same element"),
        ("q = first(ps) | q.m = 5", "would miss the array"),
        ("v = first(ps).x | v += 1 | o[0] = v.x", "would miss the array"),
        ("v, at = place_of(ps, len(o)) | v[0] = 1", "would miss the array"),
        ("q = first(ps) | v = q.x | v += 1", "would miss the array"),
        ("first(ps).m = 5", "would change nothing"),
        ("v = u if len(o) else w | v *= 3 | o[0] = u.x", "add .copy()"),
        ("bits = ps[0].x.view(i32) | bits[0] = 1", "add .copy()"),
        ("a = b = vec2(0) | a += 1 | o[0] = b.x", "assign each by itself"),
        ("t = [u, w] | t[0].x = 9 | o[0] = u.x", "a .copy() of each"),
        ("t = [u, w] | for v in t: v *= 2 | o[0] = u.x", "a .copy() of each"),
        ("t = [u, w] | doubled(t) | o[0] = u.x", "a .copy() of each"),
        ("t = [ps[0], ps[1]] | t[1].m += 1", "a .copy() of each"),
        ("t = [vec2(0)] * 2 | t[0] += 1 | o[0] = t[1].x", "a .copy() of each"),
        ("t = [u * 2] | t[0] = w | t[0] += 1 | o[0] = w.x", "a .copy() of each"),
        ("x = p.x | if len(o): p = ps[0] | x += 1 | o[0] = p.x.x", "assigns again"),
        ("x = p.x | for j in range(2): x += 1; p = ps[j] | o[0] = p.x.x", "assigns again"),
    ],
)
def test_the_write_is_refused(body, words):
    with pytest.raises(BuildError) as caught:
        clraw.kernel(HEAD + function_of("f", body)).source("opencl")
    assert words in caught.value.diagnostics[0].message
