"""No integer loses digits on its way to a type that could show them, unless that is an error."""

import numpy as np
import pytest
from lang.helpers import require
from lang.test_python_numbers import compare, in_python, on_device, text_of

import clraw
from clraw import KernelError


def exactly(ctx, dtype, bodies):
    got, wanted = on_device(ctx, dtype, bodies).tolist(), in_python(dtype, bodies).tolist()
    assert dict(zip(bodies, got, strict=True)) == dict(zip(bodies, wanted, strict=True))


def test_pythons_ints_get_64_bits_beside_64_bit_data(ctx):
    require(ctx, "i64")
    bodies = [
        *("i * 1_000_000_007", "1 << 40 + i", "n ** (12 + i)", "-(i << 40)", "i64(n << 40) >> 3"),
        *("i64(k) + i * 2_000_000_000", "~u64(0) & 1 << 58 + i", "u64(u) + (1 << 40 + i) - 1"),
        *(
            "(n << 40) // 3 % (i << 35 ^ 1 << i)",
            "1 << 40 + i if i else n << 33",
            "int(k) * 99_999",
        ),
        *("i64(k) << 36 == i << 36", "u64(u) < n << 32", "max(i64(k), i << 40)"),
        *("i64(k) if i else n << 40", "np.where(i, i64(k), n << 40)", "int(u) * (n << 32)"),
        "r = u64(0) | for j in range(48): r = r ^ 1 << j",
        "m = 1 << 40 + i | r = ~u64(0) & m",
        "m = 1 << 40 + i | c = m | r = i64(k) + c",
        "bits = 0 | for j in range(40 + i): bits ^= 1 << j | r = i64(bits)",
        "m, r = 1, i64(0) | for j in range(50): r += m; m <<= 1",
        "t = 0 | for j in range(200): t += int(k) | r = i64(t)",
        "y: i64 = i << 40 | r = y",
        "h = i * 1_000_003 | r = i64(h) + k * h + ~u * h",
        "p, q = 0, 1 | for j in range(80): p, q = q, p + q | r = i64(p)",
        "t = [i << 40, 0] | t[1] = n << 40 | r = i64(t[i % 2])",
        *("times(n, 2**30)", "times(i64(k), i << 33)", "squared(i * 99_999)", "times(n << 40, i)"),
        *(
            "pair(n << 20, 1 << 20 + i)[0]",
            "n * 999_999_999 or 1",
            "i64(0) < n << 32 < i64(1) << 40",
        ),
        "r = i64(0) | for v in (n << 40, i << 35): r += v",
        "t = [i64(0), i64(0)] | t[0], t[1] = n << 40, i << 33 | r = t[0] + t[1]",
        "t = [i64(0), i64(0)] | t[0] = t[1] = n << 40 | r = t[0] + t[1]",
        "r = i64(0) | for j in range(n << 40, (n << 40) + 2): r += j",
        "r = 0 | for j in range(i << 40, i64(2) + (i << 40)): r = j",
    ]
    exactly(ctx, "i64", [as_stored(body) for body in bodies])


def as_stored(body):
    return body if "r = " in body else f"i64({body})"


def test_a_store_gives_pythons_ints_64_bits(ctx):
    require(ctx, "u64")
    text = "def f(a: Array[u64]):\n    i = global_id(0)\n    a[i] = 1 << i"
    clraw.kernel(text).over(64, on=ctx)(out := np.zeros(64, np.uint64))
    assert out.tolist() == [1 << i for i in range(64)]


def test_an_index_and_a_count_keep_32_bits():
    lines = "i = global_id(0) * n + 1", "j = i + 1", "a[i] = i", "a[0] = j"
    kernel = clraw.kernel("def f(a: Array[i64], n: int): " + "; ".join(lines)).ir
    assert {let.var.type for let in kernel._all(clraw.lang.Let)} == {clraw.i32}


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_a_product_that_goes_into_a_float_does_not_wrap(ctx, dtype):
    require(ctx, dtype)
    bodies = ["1.0 / (m * m)", "1 / (m * m + 1)", "1.0 / m**3", "1 / 2 ** (m % 90)", "m * m"]
    bodies += ["1 / (1 << m % 90)", "math.sqrt(m * m + n * n)", "-m * m * x", "m * m - m * (m - 1)"]
    bodies += ["float(int(k) * int(k))", "np.sum((k, k * 127, k * 100)) / 3"]
    bodies += ["255 * (m * 99) / (m + 1)", "math.sqrt(area)", "1 / (area + 1)"]
    bodies = [f"m = i * 50_001 + 1 | area = m * m + n * n | r = ({body}) * 1.0" for body in bodies]
    compare(ctx, dtype, bodies, tolerance=1e-6)


def test_roundings_give_exact_ints(ctx):
    bodies = [
        *("int(math.floor(x) * 1_000_001 + math.ceil(x))", "k + round(x)", "round(x) ^ i"),
        *(
            "(math.floor(x) * 1_000_001 + 1) % 7",
            "(math.trunc(float(x)) + 2**24 + 1) // 3",
            "~round(x)",
        ),
        *("int(round(x) * 73_856_093 & 255)", "int(min(math.floor(x) + 2**24 + 1, 2**25))"),
        *("int(round(x) * 1_000_001 if i else 1)", "int(abs(round(x) * 3) ** 2 + 2**24 + 1)"),
        *("(10, 20, 30)[math.floor(x) % 3]", "math.floor(x) + 1 < n", "angle(round(x), n) > 0"),
        *("byte(round(x) % 9)", "u + math.floor(abs(x) * 1e6)", "math.floor(round(x) + 0.5)"),
        *("int(times(round(x), 1_000_001))", "int(times(round(x) + 2**24 + 1, 3))"),
        *("int(pair(round(x), 1_000_001)[0])", "math.floor(x * 0 + 2**24) - (i + 2**24) == 0"),
        "p = round(x * 0) + 4096 | r = (p + 1) * (p + 1) - p * (p + 2) > 0",
        *(
            "k > 16777216.0",
            "16777216.5 <= k",
            "k == 16777216.0",
            "k != 0.5",
            "u >= 1.5",
            "k < 1e30",
        ),
        "(1103515245 * (i + n) + 12345) % 2**31",
        "t = [0, round(x)] | t[1] += 2**24 + 1 | r = int(t[1])",
        "t = 0 | for j in range(300): t += round(x * 100) + 1 | r = int(t)",
        "t = i | for j in range(300): t += round(x * 100) + 1 | r = t",
        "y = math.floor(x) | y = y * 1_000_001 + 1 | z = y + 2 | r = int(z)",
        "r = 0 | for j in range(math.ceil(x) % 5): r += j",
    ]
    exactly(ctx, "i32", bodies)


def test_roundings_give_64_bit_ints(ctx):
    require(ctx, "i64")
    bodies = ["i64(k) * 100_003 + round(x * 2**30)", "i64(round(x) * 2_000_000_001)"]
    exactly(ctx, "i64", [*bodies, "y = round(x) * 2_000_000_001 | r = i64(k) + y"])


def test_roundings_of_vast_floats_still_work_as_floats(ctx):
    bodies = ["y - math.floor(y)", "math.floor(y) + 1", "round(y) * 3 / 7", "math.floor(y) % 2"]
    bodies += ["math.floor(y) < n", "math.ceil(y) == y", "max(min(round(y), 9), 0)"]
    bodies += ["math.floor(y) != 2 * math.floor(y / 2)", "math.floor(y) + 1 > i"]
    compare(ctx, "f32", [f"y = x * 1e12 | r = {body}" for body in bodies], tolerance=1e-6)


def test_a_branch_may_make_a_fraction_of_a_rounded_int(ctx):
    bodies = ["r = math.floor(x) // 2 | if i: r = r / 4"]
    exactly(ctx, "f32", [*bodies, "r = round(x) + 1 | y = int(r) | if i: r = r / 4 + y"])


def test_numpys_sums_have_64_bits(ctx):
    require(ctx, "i64")
    bodies = [
        *("np.sum((k * 100, k * 100))", "np.sum((~u, ~u))", "np.sum((k * 100, k * 100)) // 2"),
        *("np.dot((k, k), (1000, 2000))", "np.dot((~u16(b), ~u16(b)), (40_000, 25_536)) >> 16"),
        "w = [40_000, 25_536] | r = i64(np.dot(w, (~u16(b), u16(b))) >> 16)",
        "t = np.sum((k * 100, k * 100)) | r = i64(t)",
        "t = 0 | for j in range(2): t += np.sum((k * 100, k)) | r = i64(t)",
    ]
    exactly(ctx, "i64", [as_stored(body) for body in bodies])


def test_narrow_results_may_wrap_where_only_their_low_bits_are_used(ctx):
    bodies = [
        "v = b + n * 30 | r = u8(v)",
        "v = b * n | v = v + 200 | w = v * 3 | r = w & 255",
        "v = b * n | for j in range(3): v += b | r = u8(v)",
        "p = 7 | r = b | for j in range(8): r = r << 1 ^ p if r & 128 else r << 1",
        "v = b + n * 30 | p, q = v, v | r = u8(p + q)",
        *("u8(times(b, n))", "(b + n * 30) % 64"),
        "r = u8(0) | for j in range(3): r += b + j",
        *("~(b & n)", "u8(b * n if i else b + n)", "u8(max(b, 16) * 20 if b > 16 else b)"),
        *("max(b, 1) + b", "min(b, 10) * 20", "max(b, 1) * 2", "(-1) ** (i - n) * 4"),
    ]
    exactly(ctx, "i32", bodies)


def test_an_infinity_may_start_a_search_among_ints(ctx):
    start = "best = math.inf | for j in range(2): "
    bodies = [f"{start}best = min(best, k % 1000 + j) | r = best + 1"]
    bodies += [f"{start} |  if k + j * 999 < best: best = k + j * 999; r = j"]
    exactly(ctx, "i32", [*bodies, "best = math.inf if i else k | r = best + k < 5"])


FAILING = {
    "v = b + n | r = v + b": "overflows uint8",
    "v = b ^ n | v = v << 4 | r = v >> 4": "u8\\(...\\) around the operation",
    "v = b * n | r = u8(v) + (v > 9)": "overflows uint8",
    "times(b + n, 2)": "overflows uint8",
    "max(b, 16) * 20": "overflows uint8",
    "limited(b, 235) * 4": "overflows uint8",
    "v = b if i else 255 | r = v * 2": "overflows uint8",
    "t = [b, 255] | r = t[i % 2] + 1": "overflows uint8",
    "math.floor(x * math.nan)": "NaN",
    "round(x * 1e9) // 2": "does not fit int32",
    "byte(i + 255)": "does not fit uint8",
    "r = math.inf | for j in range(2): r = min(r, k)": "too large to be exact",
    "r = math.inf | for j in range(2): |  if k - j < r: r = k - j": "too close to compare",
}


@pytest.mark.parametrize(("only", "words"), list(enumerate(FAILING.values())), ids=list(FAILING))
def test_what_would_lose_digits_fails(ctx, only, words):
    with pytest.raises(KernelError, match=words):
        on_device(ctx, "i32", FAILING, only)


@pytest.mark.parametrize("number", ["1e-50", "1e+40"])
def test_a_constant_that_a_float32_cannot_hold_is_refused(cl_ctx, number):
    with pytest.raises(clraw.BuildError, match=r"write f64\("):
        on_device(cl_ctx, "f32", [f"math.log((i + 1) * {number})"])
    require(cl_ctx, "f64")
    compare(cl_ctx, "f32", [f"math.log((i + 1) * f64({number}))"], tolerance=1e-6)


def test_a_small_product_is_converted_as_it_is():
    kernel = clraw.kernel(text_of("f32", ["(i + 1) / n + i % 9 * (n % 9) * x"]))
    assert "fabs" not in kernel.source("opencl")
