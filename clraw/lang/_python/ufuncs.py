"""NumPy's functions of numbers that the IR lacks. On vectors they work lane by lane."""

import math
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from clraw._types.dtypes import Vector, boolean, f16, f32, f64, i32, u8, u32
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import lane
from clraw.lang._ir.types import is_narrow, kind_of, lanes_of, like, scalar_in, with_kind
from clraw.lang._library import arrays
from clraw.lang._library.floats import frexp, ldexp
from clraw.lang._python.casts import astype, cast, own_type, promoted
from clraw.lang._python.operators import as_vectors, elementwise, operate, rounded, where
from clraw.lang._python.promotion import common_type
from clraw.lang._python.weak import float_type, translator, with_weakness

Handler = Callable[..., Any]
_LARGEST = {f16: 65504.0, f32: 2.0**128 - 2.0**104, f64: 1.7976931348623157e308}


def _of_one_type(floats: bool = False) -> Callable[[Handler], Handler]:
    """A decorator that gives a function its operands in variables of one type, floats if asked."""

    def decorate(handler: Handler) -> Handler:
        @wraps(handler)
        def call(*given: Any) -> Any:
            values = as_vectors(*given) if len(given) == 2 else given
            dtype = common_type(values)
            if floats and kind_of(dtype) != "f":
                dtype = like(dtype, f32 if scalar_in(dtype).itemsize < 4 else float_type())
            operands = (with_weakness(promoted(value, dtype), False) for value in values)
            return handler(*map(translator().evaluated, operands))

        return call

    return decorate


def _is(name: str, x: Any) -> Any:
    """`isnan` or `isinf`, which no integer is."""
    return operate(name, x) if kind_of(x.type) == "f" else ir.constant(like(x.type, boolean), False)


def _each_lane(apply: Handler, *operands: Any) -> Any:
    dtype = operands[0].type
    each = tuple(apply(*(lane(x, at) for x in operands)) for at in range(lanes_of(dtype)))
    return cast(each, dtype) if isinstance(dtype, Vector) else each[0]


def _ignoring_nan(name: str) -> Handler:
    return _of_one_type()(
        lambda x1, x2: operate(
            name, where(_is("isnan", x1), x2, x1), where(_is("isnan", x2), x1, x2)
        )
    )


def _nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    dtype = own_type(x)
    if kind_of(dtype) != "f":
        return x
    x, largest = translator().evaluated(cast(x, dtype)), _LARGEST[scalar_in(dtype)]
    high = cast(largest if posinf is None else posinf, dtype)
    low = cast(-largest if neginf is None else neginf, dtype)
    finite = where(operate("isinf", x), where(operate(">", x, 0), high, low), x)
    return where(operate("isnan", x), cast(nan, dtype), finite)


@_of_one_type(floats=True)
def _signbit(x: Any) -> Any:
    return operate("<", ir.Reinterpret(with_kind(x.type, "i"), x), 0)


@_of_one_type(floats=True)
def _heaviside(x1: Any, x2: Any) -> Any:
    step = where(operate("==", x1, 0), x2, astype(operate(">", x1, 0), scalar_in(x1.type)))
    return where(operate("isnan", x1), x1, step)


def _log_of_sum(exponential: str, factor: float) -> Handler:
    @_of_one_type(floats=True)
    def log_of_sum(x1: Any, x2: Any) -> Any:
        gap = where(operate("==", x1, x2), 0, operate("abs", operate("-", x1, x2)))  # not inf - inf
        rest = operate("log1p", operate(exponential, operate("neg", gap)))
        return operate("+", operate("max", x1, x2), operate("*", rest, factor))

    return log_of_sum


@_of_one_type(floats=True)
def _modf(x: Any) -> Any:
    whole = operate("trunc", x)
    return operate("copysign", where(operate("isinf", x), 0, operate("-", x, whole)), x), whole


@_of_one_type(floats=True)
def _nextafter(x1: Any, x2: Any) -> Any:
    bits = ir.Reinterpret(with_kind(x1.type, "u"), x1)
    grows = operate("==", operate("<", x1, x2), operate(">", x1, 0))
    least = operate("|", operate("&", ir.Reinterpret(bits.type, x2), _sign_mask(x1)), 1)
    moved = where(grows, operate("+", bits, 1), operate("-", bits, 1))
    moved = ir.Reinterpret(x1.type, where(operate("==", x1, 0), least, moved))
    has_nan = operate("|", operate("isnan", x1), operate("isnan", x2))
    return where(has_nan, math.nan, where(operate("==", x1, x2), x2, moved))


def _widened(x: Any) -> Any:
    return translator().evaluated(astype(x, f32)) if scalar_in(x.type) is f16 else x


@_of_one_type(floats=True)
def _frexp(x: Any) -> Any:
    x, dtype, function = _widened(x), x.type, translator()
    each = (function.call_helper(frexp, [lane(x, at)], {}) for at in range(lanes_of(dtype)))
    pairs = (function.sequenced(None, pair, len(function.reads)) for pair in each)
    fractions, exponents = (part if part[1:] else part[0] for part in zip(*pairs, strict=True))
    return cast(fractions, dtype), cast(exponents, like(dtype, i32))


def _ldexp(x1: Any, x2: Any) -> Any:
    if kind_of(own_type(x2)) not in "iu":
        raise TypeError(f"the exponent is an integer, not {own_type(x2)}")
    x1 = _of_one_type(floats=True)(lambda x: x)(x1)
    dtype = like(own_type(x2), scalar_in(x1.type)) if lanes_of(x1.type) == 1 else x1.type
    x1 = _widened(x1)
    if not is_narrow(own_type(x2)):  # so that it fits an i32, and is still beyond any float's range
        x2 = operate("min", x2, 5000)
        x2 = operate("max", x2, -5000) if kind_of(own_type(x2)) == "i" else x2
    x1, x2 = translator().evaluated(
        (cast(x1, like(dtype, scalar_in(x1.type))), cast(x2, like(dtype, i32)))
    )
    return cast(
        _each_lane(lambda *pair: translator().call_helper(ldexp, [*pair], {}), x1, x2), dtype
    )


def _sign_mask(x: Any) -> int:
    return 1 << 8 * scalar_in(x.type).itemsize - 1


@_of_one_type(floats=True)
def _sinc(x: Any) -> Any:
    angle = translator().evaluated(operate("*", x, math.pi))
    return where(operate("==", x, 0), 1, operate("/", operate("sin", angle), angle))


@_of_one_type()
def _gcd(x1: Any, x2: Any) -> Any:
    if kind_of(x1.type) not in "iu":
        raise TypeError(f"this takes integers, not {x1.type}")
    return _each_lane(partial(translator().call_library, arrays.gcd), x1, x2)


@_of_one_type()
def _lcm(x1: Any, x2: Any) -> Any:
    return operate("*", operate("abs", operate("//", x1, _gcd(x1, x2))), operate("abs", x2))


@_of_one_type()
def _bitwise_count(x: Any) -> Any:
    size = operate("abs", x)
    words = [astype(astype(size, scalar_in(with_kind(x.type, "u"))), u32)]
    words += [astype(operate(">>", size, 32), u32)] if scalar_in(x.type).itemsize == 8 else []
    first, *second = (_each_lane(partial(operate, "bit_count"), word) for word in words)
    return astype(operate("+", first, *second) if second else first, u8)


def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = _of_one_type(floats=True)(lambda *pair: pair)(a, b)
    room = operate("+", atol, operate("*", rtol, operate("abs", b)))
    is_near = operate("<=", operate("abs", operate("-", a, b)), room)
    is_near = operate(
        "|", operate("&", is_near, operate("~", _is("isinf", b))), operate("==", a, b)
    )
    are_nan = operate("&", _is("isnan", a), _is("isnan", b))
    return operate("|", is_near, are_nan) if equal_nan else is_near


def _reciprocal(x: Any) -> Any:
    if kind_of(own_type(x)) != "f":
        raise TypeError("NumPy's reciprocal of an integer is 0 for most: write 1 / x")
    return operate("/", 1, x)


def _operator(name: str) -> Handler:
    """As the operator, except that Python's bools become NumPy's."""
    if name in ("neg", "~"):
        return lambda x: operate(name, _as_numpys(x))
    return lambda x1, x2: elementwise(name, _as_numpys(x1), _as_numpys(x2))


def _as_numpys(value: Any) -> Any:
    return ir.Const(boolean, value) if type(value) is bool else value


def _logical(name: str) -> Handler:
    return lambda x1, x2: operate(name, *(astype(x, boolean) for x in as_vectors(x1, x2)))


_OPERATORS = """add:+ subtract:- multiply:* divide:/ negative:neg invert:~ bitwise_and:&
    bitwise_or:| bitwise_xor:^ left_shift:<< right_shift:>> equal:== not_equal:!= less:<
    less_equal:<= greater:> greater_equal:>="""
UFUNCS: dict[str, Handler] = {
    **{pair.partition(":")[0]: _operator(pair.partition(":")[2]) for pair in _OPERATORS.split()},
    "logical_and": _logical("&"),
    "logical_or": _logical("|"),
    "logical_xor": _logical("^"),
    "logical_not": lambda x: operate("~", astype(x, boolean)),
    "positive": _of_one_type()(lambda x: x),
    "conjugate": _of_one_type()(lambda x: x),
    "fmin": _ignoring_nan("min"),
    "fmax": _ignoring_nan("max"),
    "nan_to_num": _nan_to_num,
    "isposinf": _of_one_type(floats=True)(lambda x: operate("==", x, math.inf)),
    "isneginf": _of_one_type(floats=True)(lambda x: operate("==", x, -math.inf)),
    "isclose": _isclose,
    "signbit": _signbit,
    "heaviside": _heaviside,
    "logaddexp": _log_of_sum("exp", 1.0),
    "logaddexp2": _log_of_sum("exp2", 1 / math.log(2)),
    "float_power": lambda x1, x2: operate("**", astype(x1, float), astype(x2, float)),
    "reciprocal": _reciprocal,
    "modf": _modf,
    "frexp": _frexp,
    "ldexp": _ldexp,
    "nextafter": _nextafter,
    "fix": partial(rounded, "trunc"),
    "sinc": _sinc,
    "gcd": _gcd,
    "lcm": _lcm,
    "bitwise_count": _bitwise_count,
}
