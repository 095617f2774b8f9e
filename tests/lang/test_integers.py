"""Integer arithmetic is NumPy's, for every sign, zero and the most negative number."""

import itertools

import numpy as np
import pytest
from lang.helpers import DTYPES, EFFORT, FLOATS, INTEGERS, check, edges, has, pairs, require

import clraw

OPERATIONS = [
    *(f"a {symbol} b" for symbol in "+ - * // % << >> & | ^ < <= > >= == !=".split()),  # noqa: SIM905
    *(f"{name}(a, b)" for name in ("min", "max", "div_euclid", "mod_euclid")),
    *("-a", "~a", "abs(a)", "a ** (b & 7)", "a ** 3", "np.where(a < b, a, b)", "np.sign(a)"),
    *("(a < b) & (a > 0)", "(a < b) | (a > 0)", "(a < b) ^ (a > 0)", "~(a < b)", "(a < b) * a"),
    # A C compiler folds these to a constant if it may take it that nothing overflows.
    *("a + 1 > a", "a * 2 // 2 == a", "abs(a) >= 0", "abs(a) % 3", "-a == a"),
]
VECTORS = [("i8", 4), ("u16", 3), ("i32", 4), ("u32", 2), ("i64", 3)]
ALL_VECTORS = list(itertools.product(INTEGERS, (2, 3, 4)))


@pytest.mark.parametrize("name", INTEGERS)
def test_every_operation(ctx, name):
    require(ctx, name)
    values = np.arange(256).astype(DTYPES[name]) if name.endswith("8") else edges(name)
    constants = [1, 2, 3, 64, np.iinfo(values.dtype).max]
    constants += [-1, -2, -7, np.iinfo(values.dtype).min] * (name[0] == "i")
    # What is known of an operand decides how an operation is lowered.
    known = [f"a {symbol} {it}" for symbol in ("//", "%") for it in (0, *constants)]
    known += [f"{name}_euclid(a, {it})" for name in ("div", "mod") for it in constants[2::4]]
    known += [f"a {symbol} {it}" for symbol in ("<<", ">>") for it in (0, 7, 31, 32, 64)]
    known += ["(a & 63) // (b & 7)", "a % ((b & 7) + 1)", "a // ((b & 7) + 1)", "a << (b & 7)"]
    check(ctx, OPERATIONS + known, pairs(values))


@pytest.mark.parametrize(("name", "lanes"), ALL_VECTORS if EFFORT > 1 else VECTORS)
def test_every_operation_on_vectors(ctx, name, lanes):
    require(ctx, name)
    check(ctx, [*OPERATIONS, "a // 3", "7 % a", "1 << a"], pairs(edges(name)), lanes)


@pytest.mark.parametrize("lanes", [1, 4])
def test_casts_from_integers(ctx, lanes):
    names = [name for name in INTEGERS + ["bool"] * (lanes == 1) if has(ctx, name)]
    columns = {f"of_{name}": np.resize(edges(name), 36) for name in names}
    targets = [name for name in names + FLOATS if has(ctx, name)]
    check(ctx, [f"{it}.astype({name})" for it in columns for name in targets], columns, lanes)


def test_a_widened_integer_keeps_its_sign(ctx):
    require(ctx, "i64")
    tests = ["i64(a) < 0", "i64(a) // 7", "abs(i64(a))", "u64(a) > 5", "i64(u32(a)) < 9"]
    tests += [f"{to}({it})" for to in ("f32", "f64", "u64") for it in ("a", "u32(a)", "-a")]
    tests += ["f64(-u64(a))", "f64(i64(a))", "f64(u64(a))", "i32(-i64(a))", "u64(-u32(a))"]
    check(ctx, [it for it in tests if "f64" not in it or has(ctx, "f64")], {"a": edges("i32")})


def test_bits_are_counted(ctx):
    @clraw.kernel
    def count(a: clraw.Array[clraw.u32], out: clraw.Array[clraw.i32, 2]):
        i = clraw.global_id(0)
        out[i, 0], out[i, 1] = a[i].bit_count(), a[i].bit_length()

    values = edges("u32")
    out = np.zeros((len(values), 2), np.int32)
    count.over(len(values), on=ctx)(values, out)
    assert out.tolist() == [[it.bit_count(), it.bit_length()] for it in values.tolist()]


def test_the_euclidean_pair_in_python_is_what_its_definition_says():
    for a, b in itertools.product(range(-9, 10), repeat=2):
        quotient, remainder = clraw.div_euclid(a, b), clraw.mod_euclid(a, b)
        assert (quotient * b + remainder, True) == (a, 0 <= remainder < abs(b)) or not b
        assert b or quotient == remainder == 0


def test_a_literal_that_does_not_fit_is_compared_by_its_value(ctx):
    tests = ["a < 300", "a == 256", "a > -1", "-1 == a", "a != 2**40", "b < 2**31", "b >= -(2**35)"]
    check(ctx, tests, {"a": np.resize(edges("u8"), 30), "b": np.resize(edges("i32"), 30)})


def type_of(expression, a="i32", b="i32"):
    kernel = clraw.kernel(f"def f(a: {a}, b: {b}):\n    c = {expression}")
    return kernel.ir.body[-1].var.type


@pytest.mark.parametrize(("a", "b"), list(itertools.combinations(DTYPES, 2)))
def test_types_mix_as_in_numpy_but_bring_in_no_64_bits(a, b):
    wanted = np.result_type(DTYPES[a], DTYPES[b])
    is_mixed = {a, b} == {"i32", "u32"} or (wanted.kind == "f" and not {a, b} & set(FLOATS))
    if is_mixed:
        with pytest.raises(clraw.BuildError, match="needs a cast"):
            type_of("a + b", a, b)
    else:
        assert type_of("a + b", a, b) == (
            "float32" if wanted == "f8" and "f64" not in a + b else wanted
        )


@pytest.mark.parametrize(
    ("expression", "a", "wanted"),
    [
        ("1 if a else 2", "i32", "i32"),
        ("1.0 if a else 2", "i32", "f32"),
        ("1.0 if a else 2", "f64", "f64"),
        ("a + global_id(0) % 2", "u32", "u32"),
        ("a * global_id(0)", "f16", "f32"),
        ("a + 1", "u8", "u8"),
        ("a * 0.5", "f16", "f16"),
        ("a * 0.1", "f64", "f64"),
        ("a * 0.5", "i64", "f32"),
        ("a / a", "u8", "f32"),
        ("math.sqrt(a)", "i64", "f32"),
        ("a + np.int64(1)", "i8", "i64"),
        ("a * np.float64(2)", "f32", "f64"),
        ("global_id(0) + group_size(0)", "i8", "i32"),
    ],
)
def test_the_type_of_an_expression(expression, a, wanted):
    assert type_of(expression, a) == DTYPES[wanted]
