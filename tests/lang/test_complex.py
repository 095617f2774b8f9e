"""Complex numbers, against NumPy."""

import cmath
import itertools

import numpy as np
import pytest
from lang.helpers import require

import clraw
from clraw import Array, BuildError, c64, c128, f32, i32

TWIDDLES = np.exp(-2j * np.pi * np.arange(4) / 8).astype(c64)
ARITHMETIC = """
    a + b; a - b; a * b; a / b; -a; 1 - a; -1 * a; a / 2; 2j * a; a.real * b; a ** 2; a ** 3
    a ** -2; a ** 0; abs(a); a.conjugate(); a == b; a != 1; complex(a.imag, b.real); np.conj(a)
    bool(a); np.angle(a); np.square(a); np.where(a.real > 0, a, 1j); sum([a, b, 1j])
    np.isclose(a, b); a or b; TWIDDLES[i % 4] * a; (1, 1j, -1)[i % 3]; np.isfinite(a)
    np.reciprocal(a); a.real.astype(c64)
"""
FUNCTIONS = "sqrt exp log log10 sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh"
FUNCTIONS += " arctanh log2 log1p expm1 exp2 sign"


def grid(sizes, dtype):
    parts = [*sizes, *np.negative(sizes)]
    return np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)


def check(ctx, expressions, a, b):
    """Where NumPy's result is finite, the device's is near it."""
    dtype = c64 if a.dtype == c64 else c128
    require(ctx, f"f{dtype.itemsize * 4}")
    lines = [f"out[{row}, i] = {text}" for row, text in enumerate(expressions)]
    heading = "def each(out: Array[dtype, 2], x: Array[dtype], y: Array[dtype]):"
    kernel = clraw.kernel("\n    ".join([heading, "i = global_id()", "a, b = x[i], y[i]", *lines]))
    kernel.over(len(a), on=ctx)(out := np.zeros((len(lines), len(a)), dtype), a, b)
    for text, found in zip(expressions, out, strict=True):
        code, names = compile(text, "", "eval"), enumerate(zip(a, b, strict=True))
        with np.errstate(all="ignore"):
            wanted = np.array(
                [eval(code, globals(), {"i": i, "a": x, "b": y}) for i, (x, y) in names]
            )
            is_right = (
                abs(found / 4 - wanted / 4) <= 30 * np.finfo(dtype).eps * abs(wanted / 4) + 1e-36
            )
        wrong = np.flatnonzero(np.isfinite(wanted.astype(dtype)) & ~is_right)
        assert not len(wrong), (text, a[wrong[0]], b[wrong[0]], found[wrong[0]], wanted[wrong[0]])


@pytest.mark.parametrize("dtype", [c64, c128])
def test_arithmetic(ctx, dtype):
    a = grid([0.0, 0.5, 1.0, 3.25], dtype)
    each = [text.strip() for text in ARITHMETIC.strip().replace("\n", ";").split(";")]
    check(ctx, each, a, np.random.default_rng(0).permutation(a))


@pytest.mark.parametrize("dtype", [c64, c128])
def test_functions_on_both_sides_of_their_cuts(ctx, dtype):
    a = grid([0.0, 1e-3, 0.5, 1.0, 2.5], dtype)
    each = [f"np.{name}(a)" for name in FUNCTIONS.split() if name != "log1p"]
    each += ["np.log1p(a * 300)", "np.sqrt(1 - a)", "np.sqrt(-1 * a)", "a ** b", "a ** 0.5"]
    check(ctx, each, a, np.roll(a, 37))


def test_no_needless_overflow(ctx):
    a = grid([1e-30, 1.0, 1e30, 2e38], c64)
    each = ["abs(a)", "np.sqrt(a)", "np.log(a)", "np.arcsin(a)", "np.tanh(a.real + 1j)"]
    check(ctx, [f"c64({text})" for text in each], a, a)
    kernel = clraw.kernel("def divide(a: Array[c64]): a[global_id()] /= 0.5j * a[global_id()]")
    kernel.over(len(a), on=ctx)(a)
    np.testing.assert_allclose(a, -2j, 1e-6)


def test_cmath(ctx):
    a = grid([0.5, 2.0], c64)
    each = ["cmath.sqrt(a.real)", "cmath.exp(1j * cmath.pi * a.real / 3)", "cmath.log(a, 3)"]
    each += ["cmath.rect(*cmath.polar(a))", "cmath.phase(a)", "cmath.isclose(a, b, rel_tol=0.9)"]
    check(ctx, [*each, "cmath.acos(a)", "cmath.isnan(a)", "cmath.sqrt(-4) * a"], a, a[::-1].copy())


@clraw.function
def escape(z: complex, c: complex):
    for count in range(20):
        z = z * z + c
        if abs(z) > 2:
            return count, z
    return 20, z


def test_variables_parts_and_arguments(ctx):
    @clraw.kernel
    def change(a: Array[c64], counts: Array[i32], shift: c64, scale: complex):
        total, product = 0, 1j
        for i in range(len(a)):
            counts[i], _ = escape(0j, a[i] + shift)
            copy = a[i]
            copy += 1
            total += copy
            product *= scale
        a[0].real = total.imag
        a[1].imag += total.real
        a.imag[2] = 5
        a[3] = product

    before = np.array([0, 1, 1j, -1 + 0.5j], c64)
    for launch in change.over(1, on=ctx), change.simulate(1):
        launch(a := before.copy(), counts := np.zeros(4, i32), 0.125, 1 + 1j)
        assert a.tolist() == [1.5, 1 + 4j, 5j, -4j]
        assert counts.tolist() == [escape(0j, complex(c) + 0.125)[0] for c in before]


@clraw.function
def second(table):
    return table[1]


def test_reductions_and_constant_arrays(ctx):
    @clraw.kernel
    def reduce(out: Array[c64], a: Array[c64], k: int):
        out[0], out[1], out[2] = a.sum(), a @ a, np.vdot(a, a)
        out[3] = (TWIDDLES + TWIDDLES)[k] + TWIDDLES.real[k] + TWIDDLES.shape[0]
        out[4] = second(TWIDDLES[:2]) + second(TWIDDLES[2:]) + cmath.exp(a[0])

    a = np.array([1 + 2j, 3j, -4], c64)
    reduce.over(1, on=ctx)(out := np.zeros(5, c64), a, 1)
    reduce.simulate(1)(expected := np.zeros(5, c64), a, 1)
    np.testing.assert_allclose(out, expected, 1e-6)
    assert out[:3].tolist() == [a.sum(), a @ a, np.vdot(a, a)]


def test_a_product_is_arithmetic_on_two_lanes():
    kernel = clraw.kernel("def square(a: Array[c64], w: c64):\n    z = a[0]\n    a[0] = z * w")
    assert "(float2)(z.x * w.x - z.y * w.y, z.x * w.y + z.y * w.x)" in kernel.source("opencl")


def test_real_data_is_not_taken_for_complex(ctx):
    kernel = clraw.kernel("def clear(a: Array[c64]): a[0] = 0")
    with pytest.raises(TypeError, match="needs complex64 data"):
        kernel.over(1, on=ctx)(np.zeros(4, f32))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("x[0] = a[0] < a[1]", "no order"),
        ("a[0] = max(a[0], 1)", "no order"),
        ("a[0] = a[0] // 2", "have no //"),
        ("x[0] = a[0]", r"take abs\(z\)"),
        ("x[0] = np.floor(a[0])", "takes real numbers"),
        ("z = a[0]; z.real = 1", "never changes"),
        ("y = x[0]; complex(y, y).real = 1", "cannot be changed"),
    ],
)
def test_refusals(line, words):
    with pytest.raises(BuildError, match=words):
        clraw.kernel(f"def refused(a: Array[c64], x: Array[f32]):\n    {line}").source("opencl")
