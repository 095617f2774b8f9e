"""An instance is one object under all its names, as in Python, or else the kernel is refused."""

import textwrap

import numpy as np
import pytest

import clraw
from clraw import BuildError

CLASSES = """
@struct
class C:
    x: f32

    def bump(self):
        self.x += 1
        return self.x

    def add_twice(self, other):
        self.x += other.x
        self.x += other.x

    def __rmul__(self, by) -> Self:
        return type(self)(self.x * (by.x if isinstance(by, C) else by))

    def __bool__(self):
        return self.x > 0

    def __iadd__(self, by):
        self.x += by
        return self

@struct
class W:
    c: C
    d: C

    def both(self, c):
        self.c.x += 1
        return c.x

    def replace(self, c):
        self.c = C(7)
        return c.x

    def hold(self, c):
        self.c = c

@struct
class Path:
    rng: Random

    def __init__(self, rng):
        self.rng = rng

@struct
class Body:
    v: vec(f32, 2)

def twice(f): return f() * 10 + f()
def step(c, f):
    c.bump()
    return f()
def part(cs, c):
    cs[0].bump()
    return c.x
def deeper(cs, c): return part(cs, c)
def put(cs, c):
    cs[0] = C(9)
    return c.x
def same(c): return c
def draw(rng): return rng.uniform(), rng
def trace(rng):
    path = Path(rng)
    return path.rng.uniform()
"""


def kernel_of(body, tmp_path):
    lines = textwrap.indent(body.replace(" | ", "\n"), "    ")
    text = "from typing import Self\nfrom clraw import *\n" + CLASSES.replace(
        "\ndef ", "\n@function\ndef "
    )
    text += f"@kernel\ndef f(out: Array[f32], cs: Array[C]):\n    j = int(out[1])\n{lines}\n"
    (path := tmp_path / "program.py").write_text(text)
    exec(compile(text, str(path), "exec"), names := {"__name__": "program"})
    return names["f"]


def result_of(launch):
    launch(out := np.zeros(2, np.float32), np.ones(2, [("x", "f4")]))
    return out[0]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("c = C(0); out[0] = step(c, lambda: c.x)", 1),
        ("c = C(0); out[0] = twice(lambda: c.bump()) + c.x * 100", 212),
        ("c = C(0); f = lambda: c.x; out[0] = step(c, lambda: f() + c.bump())", 3),
        ("r = Random(1, 0); s = r.copy(); twice(lambda: r.bits()); out[0] = r.left + s.left", 2),
        ("c = C(0); out[0] = twice(c.bump) + twice(cs[j].bump) * 100 + c.x", 2314),
        ("out[0] = (cs[0].x * 2 * C(3)).x if cs[0] else 0", 6),
        ("out[1] = 3; out[0] = out[j:].mean()", 1.5),
        ("a = local_array(2, f32); a += (1, 2); out[0] = a[1]", 2),
        ("c = C(1); c.add_twice(c); out[0] = c.x", 4),
        ("a = local_array(2, C); a[0].x = 1; a[0].add_twice(a[j]); out[0] = a[0].x", 4),
        ("cs[0].add_twice(cs[j]); out[0] = cs[0].x", 4),
        ("w = W(C(0)); out[0] = w.both(w.c)", 1),
        ("w = W(C(3)); out[0] = w.replace(w.c) + w.c.x * 10", 73),
        ("a = local_array(2, C); out[0] = part(a, a[j])", 1),
        ("out[0] = deeper(cs, cs[j])", 2),
        ("out[0] = put(cs, cs[j])", 1),
        ("c = same(cs[0]); cs[0] = C(5); out[0] = c.x", 1),
        ("a = C(0); b = C(0); t = (a, b); a.bump(); out[0] = t[0].x", 1),
        ("c = C(0); d = c; e = d; c.bump(); out[0] = e.x", 1),
        ("c = C(0); d = c; c += 2; out[0] = d.x", 2),
        ("c = C(0); d = c | for i in range(3): out[0] += d.x; c.x += 1", 3),
        ("c = C(0); d = c; c = C(5); c.bump(); out[0] = d.x", 0),
        ("w = W(); d = w.c; w.c.bump(); out[0] = d.x", 1),
        ("w = W(); d = w.c; w.c.bump(); w.c = C(5); out[0] = d.x + w.c.x * 10", 51),
        ("w = W(C(1), C(2)); t = w.c; w.c = w.d; w.d = t; w.c.bump(); out[0] = w.d.x", 1),
        ("b = Body((1, 1)); v = b.v; b.v = (5, 5); v *= 2; out[0] = b.v.x * 10 + v.x", 52),
        ("best = C(0) | for i in range(3): |   c = C(i); c.bump() |   if c.x < 3: best = c"
         " | out[0] = best.x", 2),
        ("c = C(0); w = W(c); w.c.bump(); out[0] = w.c.x", 1),
        ("c = C(0); w = W(c); w.c.bump(); c = w.c; out[0] = c.x", 1),
        ("c = C(2) | if j: w = W(c); w.c.bump() | else: out[0] = c.x", 2),
    ],
)  # fmt: skip
def test_pythons_answer(ctx, tmp_path, body, expected):
    kernel = kernel_of(body, tmp_path)
    assert result_of(kernel.over(1, on=ctx)) == result_of(kernel.simulate(1)) == expected


@pytest.mark.parametrize(
    ("body", "with_a_copy"),
    [
        ("c = C(0); w = W(c{}); w.c.bump(); out[0] = c.x", 0),
        ("c = C(0); w = W(c{}); c.bump(); out[0] = w.c.x", 0),
        ("c = C(0); w = W(); w.c = c{}; c.x = 4; out[0] = w.c.x", 0),
        ("c = C(0); w = W(); w.hold(c{}); c.x = 4; out[0] = w.c.x", 0),
        ("c = C(0); w = W(c{}, c); w.c.bump(); out[0] = w.d.x", 0),
        ("w = W(cs[0]{}); w.c.bump(); out[0] = cs[j].x", 1),
        ("c = C(0) | for i in range(2): w = W(c{}); out[0] += w.c.bump()", 2),
        ("r = Random(1, 0); p = Path(r{}); out[0] = p.rng.bits() == r.bits()", 1),
        ("r = Random(1, 0); out[0] = trace(r{}) == r.uniform()", 1),
        ("r = Random(1, 0); u, s = draw(r{}); s.bits(); out[0] = r.left", 0),
        ("c = C(0); d = C(1) | if j == 0: d = c{} | c.x = 5; out[0] = d.x", 0),
        ("c = C(0) | if j == 0: d = c{} | else: d = C(1) | c.x = 5; out[0] = d.x", 0),
        ("c = C(0); a = [c{}, C(1)]; c.x = 5; out[0] = a[j].x", 0),
        ("c = C(1); d = C(1); c.add_twice((d if j else c){}); out[0] = c.x", 3),
    ],
)
def test_a_copy_that_would_show_is_refused(cl_ctx, tmp_path, body, with_a_copy):
    with pytest.raises(BuildError, match=r"\.copy\(\)"):
        kernel_of(body.format(""), tmp_path).source("opencl")
    kernel = kernel_of(body.format(".copy()"), tmp_path)
    assert result_of(kernel.over(1, on=cl_ctx)) == result_of(kernel.simulate(1)) == with_a_copy


def test_a_simulation_refuses_a_shared_member_too(tmp_path):
    kernel = kernel_of("r = Random(1, 0); p = Path(r); p.rng.bits(); r.bits()", tmp_path)
    with pytest.raises(BuildError, match="Python would share"):
        kernel.simulate(1)


@pytest.mark.parametrize(
    "line",
    [
        "a[0:2] = (a[1].copy(), a[0].copy())",
        "a[:, :] -= a[0:1, :]",
        "a[:, :] += a[:, 0:1]",
        "a[1:] *= a[1:2]",
        "store(a[0], a[0][::-1])",
        "store(a[1:], a[:-1])",
    ],
)
def test_overlapping_stores_in_a_local_array(ctx, line):
    kernel = clraw.kernel(f"""
        def store(target, source):
            target[:] = source

        def f(out: Array[i32, 2]):
            a = local_array((3, 5), i32)
            a[:] = out
            {line}
            out[:] = a
    """)
    out = np.arange(2, 17, dtype=np.int32).reshape(3, 5)
    exec(line, {"a": (expected := out.copy()), "store": np.copyto})
    kernel.over(1, on=ctx)(out)
    assert out.tolist() == expected.tolist()


def test_a_generator_from_outside_is_refused_in_a_simulation_too():
    rng = clraw.Random(1, 2)

    @clraw.kernel
    def draw(out: clraw.Array[clraw.f32]):
        out[0] = rng.uniform()

    with pytest.raises(BuildError, match="a constant from outside"):
        draw.simulate(1)


@pytest.mark.parametrize("bounds", ["5.0", "0, high=x"])
def test_a_float_bound_is_reported_at_its_line(bounds):
    text = f"def f(a: Array[i32], x: f32): a[0] = Random(1, 0).integers({bounds})"
    with pytest.raises(BuildError, match=r"^<kernel>:1:.*a bound of integers is an int"):
        clraw.kernel(text).source("glsl")


def test_rows_of_the_target_need_a_copy():
    with pytest.raises(BuildError, match=r"\.copy\(\)"):
        clraw.kernel("def f(a: Array[i32, 2]): a[0:2] = (a[1], a[0])").source("opencl")


def test_a_range_whose_ends_are_far_apart(ctx):
    kernel = clraw.kernel("""
        def f(out: Array[i32, 2], start: int, stop: int, step: int):
            for at, x in enumerate(range(start, stop, step)):
                out[0, at] = x
            for at, x in enumerate(reversed(range(start, stop, step))):
                out[1, at] = x
    """)
    far, most = 2 * 10**9, 2**31 - 1
    cases = (-far, far, 10**9), (far, -far, -(10**9)), (far, -far, 1), (most, ~most, ~most)
    for bounds in *cases, (3, 9, 2), (3, 3, -1):
        kernel.over(1, on=ctx)(out := np.zeros((2, 4), np.int32), *bounds)
        items = list(range(*bounds))
        assert out.tolist() == [(each + [0] * 4)[:4] for each in (items, items[::-1])]
    with pytest.raises(clraw.KernelError, match="too many items"):
        kernel.over(1, on=ctx)(out, -far, far, 1)
