"""Ids, lengths, counters and literals are Python's numbers, and give its answer or an error."""

import functools
import math
import textwrap

import numpy as np
import pytest
from lang.helpers import DTYPES, INTEGERS, require

import clraw
from clraw import Array, BuildError, KernelError

ITEMS = 5
HELPERS = """
WEIGHTS = (0.1, 0.2, 0.7)
SMALL = np.float32([0.1, 0.2])

def scaled(x):
    y = x * 0.1
    return y, x > 1

def angle(k: int, n: int):
    return 2 * math.pi * k / n

def squared(x):
    x *= x
    return x

def limited(x, most):
    if x > most:
        x = most
    return x

def added(x, y):
    for _ in range(3):
        x += y
    return x

def times(x, y): return x * y
def pair(x, y): return x * y, x
def size(): return 100_000, 200_000
def byte(x: u8): return x
def half(x: f16): return x
def flag(x: bool): return x
def pixel(x: vec(u8, 2)): return x[0]
def too_large() -> u8: return 300
def fraction(x) -> i32: return x / 2
"""
# Work-item `i` has the integer `k`, the byte `b`, the unsigned `u` and the f32 `x` from arrays.
INPUTS = {
    "k": np.int32([-7, 0, 3, 16777217, 40]),
    "b": np.uint8([0, 1, 9, 100, 200]),
    "u": np.uint32([0, 1, 2, 3, 4]),
    "x": np.float32([0.1, -2.5, 3.3, 0, 1e3]),
}


def text_of(dtype, bodies):
    """Each body leaves its value in `r`, or is one expression. Statements are parted by " | "."""
    text = HELPERS
    kernel = f"""
def f(out: Array[{dtype}, 2], only: int, n: int, dt: float,
      ks: Array[i32], bs: Array[u8], us: Array[u32], xs: Array[f32]):
    i = global_id(0)
    given = n, dt, ks[i], bs[i], us[i], xs[i]"""
    for at, body in enumerate(bodies):
        lines = (body if "r = " in body else f"r = {body}").replace(" | ", "\n")
        lines = textwrap.indent(f"i = global_id(0)\n{lines}\nreturn r", "    ")
        text += f"\ndef body{at}(n, dt, k, b, u, x):\n{lines}\n"
        kernel += f"\n    if only in (-1, {at}): out[{at}, i] = body{at}(*given)"
    return text + kernel


@functools.cache
def kernel_of(dtype, *bodies):
    return clraw.kernel(text_of(dtype, bodies), fuse=False)


def on_device(ctx, dtype, bodies, only=-1, n=7):
    out = np.zeros((len(bodies), ITEMS), DTYPES[dtype])
    kernel_of(dtype, *bodies).over(ITEMS, on=ctx)(out, only, n, 0.1, *INPUTS.values())
    return out


def in_python(dtype, bodies, only=-1, n=7, overflow="ignore"):
    out = np.zeros((len(bodies), ITEMS), DTYPES[dtype])
    names = {name: getattr(clraw, name) for name in [*INTEGERS, "f16", "f32", "f64", "vec"]}
    scope = {**names, "np": np, "math": math, "Array": Array}
    exec(text_of(dtype, bodies), scope)
    for item in range(ITEMS):
        scope["global_id"] = lambda axis, item=item: item
        with np.errstate(over=overflow):
            scope["f"](out, only, n, 0.1, *INPUTS.values())
    return out


def compare(ctx, dtype, bodies, tolerance=0):
    rows = zip(bodies, on_device(ctx, dtype, bodies), in_python(dtype, bodies), strict=True)
    for body, got, wanted in rows:
        np.testing.assert_allclose(got, wanted, rtol=tolerance, err_msg=body)


def test_floats_are_exact_in_a_kernel_with_an_f64(ctx):
    require(ctx, "f64")
    bodies = [
        *("2 * math.pi * i / n", "i * 0.1", "i / n", "math.sqrt(i)", "float(i) / 3", "dt * i"),
        *("k * 0.1", "k / 3", "b / 7", "k + x", "float(k)", "np.sqrt(i)", "np.sqrt(2.0) * x"),
        *("math.exp(x / 1024)", "float(x) * 0.1", "math.hypot(x, i)", "math.pow(i, 0.3)"),
        *("math.log(i + 2, 3)", "math.radians(i)", "math.floor(x) / 3", "round(x) * 0.1"),
        *("0.1 if i else 0.2", "0.1 if i else x", "max(x, 0.1)", "WEIGHTS[i % 3]", "(i > 1) / 3"),
        *("angle(i, n)", "scaled(i)[0]", "10**-i", "np.dot((x, x), WEIGHTS[:2])"),
        *("math.dist((x, 1), (0, x))", "np.linalg.norm((i, 1))", "sum(i * w for w in WEIGHTS)"),
        "r = 0.1",
        "r = 0 | for j in range(n): r += j * 0.1",
        "r = x | if i: r = math.sqrt(i)",
        "t = [0.1, 0.2] | t[i % 2] += i / 3 | r = t[0]",
        "t = np.zeros(2) | t[i % 2] = i / 3 | r = t[0] * x",
        "y: float = i | r = y / 3",
    ]
    compare(ctx, "f64", bodies, tolerance=1e-14)


def test_f32_data_stays_f32_beside_pythons_floats(ctx):
    require(ctx, "f64")
    bodies = ["x * 0.1", "x * dt", "x * (i * 0.1)", "x + i", "x * float(k)", "SMALL[i % 2] * 0.3"]
    bodies += ["f32(i) * 0.1", "np.where(i, x, 0.1)", "scaled(x)[0]", "x * b"]
    compare(ctx, "f64", [*bodies, "r = 0.1 | for j in range(3): r += x"])


@pytest.mark.parametrize(
    ("params", "line"),
    [
        ("a: Array[f64]", "pass"),
        ("v: vec(f64, 2)", "pass"),
        ("s: Array[Struct('S', inner=Struct('T', x=(f64, 2)))]", "pass"),
        ("", "out[1] = wide(out[0])"),
        ("", "out[1] = np.float64(0.1) * out[0]"),
    ],
)
def test_an_f64_anywhere_widens_pythons_floats(params, line):
    text = "def wide(x): return f32(f64(x) / 3)\ndef f(out: Array[f32], {}):\n    {}\n    {}"
    last = "y = global_id(0) * 0.1"
    assert clraw.kernel(text.format(params, line, last)).ir.body[-1].var.type is clraw.f64
    assert "double" not in clraw.kernel(text.format("", "pass", last)).source("opencl")


def test_ints_and_bools_follow_pythons_rules(ctx):
    bodies = [
        *("(i >= 0) + (i < 5)", "(i > 1) - (i > 2)", "-(i > 1)", "(not x) + (not k)", "+(i > 1)"),
        *("bool(k) + bool(x)", "(i in (1, 2)) + (k not in (3, 4))", "(0 < i < 3) + (i > 0)"),
        *("any((k, x)) + all((k, x))", "math.isfinite(x) + (i > 0)", "(i > 0) << 9"),
        *("(x > 0) + (k > 0)", "scaled(i)[1] + (i > 0)", "(i > 0 and n > 0) + (i > 1 or n < 0)"),
        *("2**-i", "2 ** (i % 4 - 2)", "(i + 1) ** -1 * (i + 1)", "2 ** (n - i)", "(-2) ** -i"),
        *("math.floor(k) - k", "np.floor(k) - k", "u + i", "u > i - 2", "i - 2 >= u", "u == i - 2"),
        *("b + i", "b < i * 100", "min(b, i * 100)", "b if i else -1", "u8(b * n)"),
        *("b * n & 15", "max(0.0, x * math.inf) > 0", "min(math.nan, x) < 0", "int(x * 3)"),
        "r = 0 | for j in range(u): r += j - 2",
        "r = 0 | for j in reversed(range(1, u)): r = r * 10 - j",
        "r = 0 | for j in range(u, -2, -1): r += j < 0",
        "r = 0 | for octave in range(3): r += 2**-octave",
        "two = 2 | r = u8(b * two + i) + (b // two + 1) / 2",
        "side = 100_000 | r = side * side // 100",
        "w, h = 100_000, 200_000 | w += 1 | r = w * h // 100",
        "side = 1 | if i: side = 100_000; r = side * side // 100 | else: r = side",
        "sides = [100_000, 200_000] | r = sides[0] * sides[1] // 100",
        "side: int = 100_000 | r = side * side // 100",
        "w, h = size() | r = w * h // 100",
        "sides = [100_000, 200_000] | w, h = sides | r = w * h // 100",
        "for y in (True, x): |  r = y |  for j in range(i): r = j",
        "most = 2147483647 | r = most + 1 > 0",
        "large = 16777216.0 | r = large + 1 - large",
        "r = 1 | for j in range(i): |  r += r |  if j: r = 9",
    ]
    with np.errstate(invalid="ignore"):
        compare(ctx, "f32", bodies, tolerance=1e-6)


def test_a_helpers_parameter_takes_the_type_that_a_branch_or_loop_needs(ctx):
    bodies = ["limited(i, k)", "limited(i * 0.5, x)", "added(i, k % 9)", "added(i * 0.5, x)"]
    compare(ctx, "f32", [*bodies, "added(i > 1, n)", "limited(i > 1, x > 0)"], tolerance=1e-6)


def test_inference_gives_up_in_the_end(monkeypatch):
    monkeypatch.setattr("clraw.lang._python.inference._MAX_ATTEMPTS", 1)
    with pytest.raises(BuildError, match="cannot be inferred"):
        clraw.kernel(text_of("i32", ["limited(i, k)"])).source("opencl")


def test_a_store_wraps_as_numpy_does(ctx):
    compare(ctx, "u8", ["u8(b * n + 3)"])
    data = np.uint8([250, 255, 255])
    clraw.kernel("def f(a: Array[u8]): a[global_id(0)] += global_id(0)").over(3, on=ctx)(data)
    assert data.tolist() == [250, 0, 1]


def test_narrow_data_beside_a_variable_loses_nothing(ctx):
    bodies = [
        "r = 0 | r += b | r += b",
        "r = 0 | for j in (1, 2): r += b",
        "r = 0 | for j in range(2): r += b",
        "low = 0 | r = max(b, low) * 2",
        "w = 1000.0 | r = f16(b) * w / 500",
        "f16(b) * (n * 1000) / 3500",
    ]
    for got in on_device(ctx, "f32", bodies):
        np.testing.assert_allclose(got, 2.0 * INPUTS["b"], rtol=1e-6)


def test_variables_that_every_path_taken_assigns_are_read(ctx):
    bodies = [
        "if i > 1: y = i | r = y if i > 2 else 0",
        "if i > 1: y, z = i, 2 | r = i > 1 and y + z",
        "for j in range(n): y = j | r = y + j",
        "y: i32 | if i: y = 5 | else: y = i32(6) | r = y",
        "while True: |  y = i |  break | r = y",
    ]
    compare(ctx, "i32", bodies)


@pytest.mark.parametrize(
    "body",
    [
        "if i: y = 1 | else: y = 2 | r = y",
        "if i: y = 1 | else: return 0 | r = y",
        "for j in range(3): y = j | r = y + j",
        "while True: |  y = i |  if y: break | r = y",
        "r = i // 3 + i % (i + 1) + 2**i + (1 << i) + (u + i) // (i + 1)",
    ],
)
def test_nothing_is_checked_that_cannot_fail(body):
    kernel = clraw.kernel(text_of("f32", [body])).ir
    assert not kernel._all(clraw.lang.Assert)


RAISING = {
    "if i: y = 1 | r = y": "'y' is read before it has a value",
    "for j in range(n): y = j | r = y": "'y' is read",
    "for j in range(n): pass | r = j": "'j' is read",
    "while n: y = 1; n -= 1 | r = 0 if i else y": "'y' is read",
    "for j in range(3): |  if n == 0: break |  y = j | r = y": "'y' is read",
    "for j in range(3): |  if n == 0: continue |  y = j | r = y": "'y' is read",
    "y: f32 | if i: y = x | r = y": "'y' is read",
    "if i: y = 1 | r = i and y | r += y": "'y' is read",
    "i // n": "by zero",
    "d = 1 + n | r = i % d | d -= 1 | r += i % d": "by zero",
    "1 << i - 1": "negative shift",
    "1 << 3 ** (n - i)": "negative powers",
    "k**k": "negative powers",
    "int(x * math.nan)": "NaN",
    "u + (n - 1)": "does not fit uint32",
    "b + i * 100": "overflows uint8",
    "(b + i) * 2": "overflows uint8",
    "w = 77 | r = b * w": "overflows uint8",
    "w = 1 | r = (b >> w) * 4": "overflows uint8",
    "w = 77 | r = times(b, w - 1)": "overflows uint8",
    "r = 0 | for j in range(0, 5, n): r += 1": "step of a range",
}


@pytest.mark.parametrize(("only", "words"), list(enumerate(RAISING.values())), ids=list(RAISING))
def test_where_python_raises_the_kernel_fails(ctx, only, words):
    with pytest.raises((NameError, ArithmeticError, ValueError, TypeError)):
        in_python("i32", RAISING, only, n=0, overflow="raise")
    with pytest.raises(KernelError, match=words):
        on_device(ctx, "i32", RAISING, only, n=0)


def test_an_int_that_32_bits_cannot_hold_is_an_error(ctx):
    bodies = ["int(x * 1e7)", "r = 0 | for j in range(~u - 1, ~u): r = j"]
    for only, words in enumerate(["does not fit int32", "write i64"]):
        with pytest.raises(KernelError, match=words):
            on_device(ctx, "f32", bodies, only)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("squared(100_000)", "does not fit int32"),
        ("side = 100_000 | r = side * side", "does not fit int32"),
        ("side = 100_000 if i else 1 | r = side * side", "10000000000 does not fit int32"),
        ("side = 1 | if i: side = 100_000 | r = (side + 1) * side", "does not fit int32"),
        ("sides = [1, 100_000] | for side in sides: r = side * side", "does not fit int32"),
        ("byte(300)", "300 does not fit uint8"),
        ("y = -1 | r = byte(y)", "-1 does not fit uint8"),
        ("byte(np.int64(300))", "300 does not fit uint8"),
        ("half(1e6)", "does not fit float16"),
        ("flag(2)", "does not fit bool"),
        ("pixel((1, 256))", "256 does not fit uint8"),
        ("pixel([1, 256])", "256 does not fit uint8"),
        ("too_large()", "300 does not fit uint8"),
        ("fraction(i)", "to round it"),
        ("y: u8 = 300 | r = y", "300 does not fit uint8"),
        ("y: i32 = i | y = y / 2 | r = y", "to round it"),
        ("y: i32 | r = y", "before it has a value"),
        ("~(i < 5)", "write `not`"),
        ("(i > 2 or x > 0) + (i > 3)", "write int(...)"),
        ("y = x > 0 | if i: y = True | r = y + y", "write int(...)"),
    ],
)
def test_what_would_give_another_number_is_refused(body, words):
    with pytest.raises(BuildError) as caught:
        clraw.kernel(text_of("i32", [body])).source("opencl")
    assert words in caught.value.diagnostics[0].message
