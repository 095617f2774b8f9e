"""NumPy's further functions of numbers give NumPy's answers, for numbers and for vectors."""

import numpy as np
import pytest
from lang.helpers import check, edges, in_numpy, on_device, pairs, require

OF_ANY = "add subtract multiply fmin fmax equal not_equal less less_equal greater greater_equal"
OF_ANY += " logical_and logical_or logical_xor"
OF_INTEGERS = "bitwise_and bitwise_or bitwise_xor left_shift right_shift"


def calls(names, arguments="a, b"):
    return [f"np.{name}({arguments})" for name in names.split()]


@pytest.mark.parametrize(("name", "lanes"), [("f32", 1), ("f32", 4), ("f64", 1)])
def test_exact_functions_of_floats(ctx, name, lanes):
    require(ctx, name, "u64" if name == "f64" else name)
    expressions = calls(f"{OF_ANY} heaviside") + calls("nextafter", "np.where(a == 0, 1, a), b")
    expressions += calls("negative positive logical_not nan_to_num isposinf isneginf signbit", "a")
    expressions += ["np.modf(a)[0]", "np.modf(a)[1]", "np.isclose(a, b)", "np.fmax(a, 1)"]
    expressions += ["np.nan_to_num(a, nan=3, posinf=9.5)", "np.isclose(a, b, 0.3, equal_nan=True)"]
    check(ctx, expressions, pairs(edges(name)), lanes)


@pytest.mark.parametrize(("name", "lanes"), [("i32", 1), ("u8", 2), ("i64", 1)])
def test_functions_of_integers(ctx, name, lanes):
    require(ctx, name)
    expressions = calls(f"{OF_ANY} {OF_INTEGERS}") + calls("gcd lcm", "a >> 1, b >> 1")
    expressions += [*calls("negative invert bitwise_count nan_to_num", "a"), "np.divmod(a, b)[1]"]
    check(ctx, expressions, pairs(edges(name)), lanes)


def test_rounded_functions(ctx):
    expressions = calls("logaddexp logaddexp2 divide") + calls("deg2rad rad2deg reciprocal", "a")
    expressions += ["np.sinc(a / 128)", "np.float_power(abs(a), np.clip(b, -3, 3))"]
    columns = pairs(edges("f32"))
    for text, got in on_device(ctx, dict.fromkeys(expressions, np.dtype("f4")), columns).items():
        np.testing.assert_allclose(got, in_numpy(text, columns), 2e-5, 1e-6, err_msg=text)
