"""Python's ints have every digit. These functions keep those that 32 bits or a float would lose.

An expression is first translated in its cheapest type. A conversion that would show the loss
computes it again, and asks the same of the variables in it.
"""

from typing import Any

from clraw._types.dtypes import Scalar, f32, f64, i32, i64, u64
from clraw._types.values import integer_range
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import converted, is_repeatable
from clraw.lang._ir.types import is_narrow
from clraw.lang._python.values import has_kind
from clraw.lang._python.weak import (
    Mark,
    integer_sources,
    is_weak,
    is_whole,
    marked,
    once,
    translator,
    with_weakness,
)

ARITHMETIC = "+", "-", "*", "**", "neg", "abs", "min", "max"  # which floats and ints share
_PRODUCTS = "*", "**", "<<"
_MOST_FORMULAS = 3  # variables in a row that are computed again, since each may double the work
SMALL_STEP = 2**8  # which overflows only what is nearly too large already


def exact_limit(dtype: Scalar) -> int:
    """The magnitude below which a float type holds every integer."""
    return 2**53 if dtype is f64 else 2**24


def _is_short(value: Any) -> bool:
    """Whether this has 32 bits here, and more in Python."""
    is_word = has_kind(value, "iu") and type(value.type) is Scalar and value.type.itemsize == 4
    return is_word and is_weak(value) in (True, Mark.LONG)


def _is_unlimited(value: Any) -> bool:
    """The same, for 32 bits or 64."""
    return _is_short(value) or (has_kind(value, "i") and is_weak(value) is True)


def _operands(value: Any) -> tuple[Any, ...]:
    """What a number is computed from, or chosen among."""
    if type(value) is ir.Select:
        return value.then, value.otherwise
    if type(value) is ir.Group:
        return (value.value,)
    return value.args if type(value) is ir.Op else (value.body,) if type(value) is ir.LetIn else ()


def short_parts(value: Any) -> list[Any]:
    """The operations and variables of a 32-bit integer that has more bits in Python."""
    found = [_unchecked(value)] if _is_short(value) else []
    for part in found:
        found += map(_unchecked, filter(_is_short, _operands(part)))
    return found


def _unchecked(value: Any) -> Any:
    """The expression that a check has put in a temporary, or else the value itself."""
    return integer_sources().get(value, value)


def _exceeds(value: Any) -> bool:
    (low, high), (least, most) = translator().unwrapped(value), integer_range(value.type)
    return low < least or high > most


def may_wrap(value: Any) -> bool:
    """Whether one operation may overflow. Counting, as in `i + 1`, is taken not to."""
    if type(value) is ir.Group:
        return value.name in ("sum", "scan")
    steps = (arg.value for arg in _operands(value) if type(arg) is ir.Const)
    if ir.is_op(value, "+", "-") and any(abs(step) <= SMALL_STEP for step in steps):
        return False
    return ir.is_op(value, "+", "-", *_PRODUCTS) and _exceeds(value)


def in_64_bits(value: Any) -> Any:
    """An integer that is about to get 64 bits, with its arithmetic done in them."""
    parts = short_parts(value)
    for part in parts:
        translator().want_digits(part, _long_type(part))
    return lengthened(value) if any(map(may_wrap, parts)) else value


def _long_type(value: ir.Expr) -> Scalar:
    return u64 if value.type.kind == "u" else i64


def lengthened(value: ir.Expr) -> ir.Expr:
    def compute(part: Any) -> ir.Expr:
        part = _unchecked(part)
        if not (_is_short(part) and _operands(part) and part.type is value.type):
            return converted(part, _long_type(value))
        return marked(_rebuilt(part, list(map(compute, _operands(part)))), is_weak(value) is True)

    result: ir.Expr = with_weakness(compute(value), is_weak(value) is True)
    return result


def _rebuilt(value: Any, operands: list[ir.Expr]) -> ir.Expr:
    if type(value) is ir.Select:
        return ir.Select(value.condition, *operands)
    if type(value) is ir.LetIn:
        return ir.LetIn(value.var, value.value, *operands)
    if type(value) is ir.Group:
        return value._with(value=operands[0])
    return ir.Op(value.name, *operands)


def as_float(value: ir.Expr, dtype: Scalar) -> ir.Expr:
    """An integer as a float. A product that is too large for its type is computed in floats."""
    if type(value) is ir.LetIn and _is_short(value):
        return _rebuilt(value, [as_float(value.body, dtype)])
    for part in short_parts(value) if dtype is f64 else ():  # such a device has 64-bit ints too
        translator().want_digits(part, _long_type(part))
    if is_narrow(dtype) or not _may_be_vast(value):
        return converted(value, dtype)
    names: list[tuple[ir.Var, ir.Expr]] = []

    def both(part: Any, formulas_left: int) -> tuple[ir.Expr, ir.Expr]:
        formula = translator().formula(part)
        if formula is not part and _may_be_vast(part, formulas_left):
            return part, both(formula, formulas_left - 1)[1]
        if _is_unlimited(part) and ir.is_op(part, *ARITHMETIC, "<<"):
            ints, floats = zip(*(both(arg, formulas_left) for arg in part.args), strict=True)
            return ir.Op(part.name, *ints), _in_floats(part.name, ints, floats)
        if not is_repeatable(part):
            names.append((ir.Var("operand", part.type), part))
            part = names[-1][0]
        return part, converted(part, dtype)

    exact, estimate = both(value, _MOST_FORMULAS)
    limit = 0.999 * integer_range(value.type)[1]

    def pick(near: ir.Expr) -> ir.Expr:
        return ir.Select(ir.Op("<", ir.Op("abs", near), limit), converted(exact, dtype), near)

    result: ir.Expr = once(estimate, pick)
    for var, part in reversed(names):
        result = ir.LetIn(var, part, result)
    return result


def _may_be_vast(value: Any, formulas_left: int = _MOST_FORMULAS) -> bool:
    if not _is_unlimited(value):
        return False
    if formulas_left and (formula := translator().formula(value)) is not value:
        return _may_be_vast(formula, formulas_left - 1)
    if not ir.is_op(value, *ARITHMETIC, "<<"):
        return False
    if is_weak(value) is Mark.LONG:
        return _exceeds(value)
    is_vast = value.name in _PRODUCTS and _exceeds(value)
    return is_vast or any(_may_be_vast(arg, formulas_left) for arg in value.args)


def _in_floats(name: str, ints: tuple[Any, ...], floats: tuple[Any, ...]) -> ir.Expr:
    if name == "<<":
        return ir.Op("*", floats[0], _power_of_two(ints[1], floats[0].type))
    if name == "**" and type(ints[0]) is ir.Const and ints[0].value == 2:
        return _power_of_two(ints[1], floats[0].type)
    return ir.Op(name, *floats)


def _power_of_two(exponent: ir.Expr, dtype: Scalar) -> ir.Expr:
    if dtype is not f32:
        return ir.Op("exp2", converted(exponent, dtype))
    power = converted(ir.Op("min", exponent, 128), i32)
    return ir.Reinterpret(f32, ir.Op("<<", ir.Op("+", power, 127), 23))


def as_integer(value: Any, wanted: Scalar = i32) -> Any:
    """A Python int that a float holds, as an integer for `wanted`. All else is left as it is."""
    if not is_whole(value):
        return value
    if is_weak(value) is Mark.ROUNDED and wanted.kind == "u" and wanted.itemsize >= 4:
        return truncated(value, wanted)
    sources = [integer_sources().get(part) for part in value.walk()]
    types = [wanted, *(source.type for source in sources if isinstance(source, ir.Expr))]
    is_long = value.type is f64 or any(dtype.itemsize == 8 for dtype in types)
    return with_weakness(_in_integers(value, i64 if is_long else i32), True)


def _in_integers(value: Any, dtype: Scalar) -> ir.Expr:
    source, mark = integer_sources().get(value), is_weak(value)
    if isinstance(source, ir.Expr):
        return converted(in_64_bits(source) if dtype is i64 else source, dtype)
    if source is not None:
        return ir.Const(dtype, source)
    if mark is Mark.ROUNDED:
        return truncated(value, dtype)
    if mark is Mark.COMPUTED and _operands(value):
        lazily = translator().lazily
        if type(value) is ir.Op:
            operands = [_in_integers(operand, dtype) for operand in value.args]
        else:
            operands = [lazily(_in_integers, operand, dtype) for operand in _operands(value)]
        return marked(_rebuilt(value, operands), True)
    if mark is Mark.COMPUTED:
        translator().want_digits(value, dtype)
    message = _too_many_digits(value.type, "this is infinite, or too large to be exact")
    limit = min(exact_limit(value.type), integer_range(dtype)[1])
    held = translator().checked(value, lambda x: ir.Op("<", ir.Op("abs", x), limit), message)
    return converted(held, dtype)


def truncated(value: ir.Expr, dtype: Scalar) -> ir.Expr:
    """A float as an integer type, which it must fit."""
    least, most = integer_range(dtype)

    def fits(x: ir.Expr) -> ir.Expr:
        return ir.Op("and", ir.Op(">=", x, float(least)), ir.Op("<", x, float(most + 1)))

    message = f"this makes an int of NaN, or of a float that does not fit {dtype}"
    return converted(translator().checked(value, fits, message), dtype)


def compared(name: str, one: ir.Expr, other: ir.Expr) -> ir.Expr:
    """A comparison of ints that floats hold. It fails if their rounding might decide it."""

    def is_clear(x: ir.Expr) -> ir.Expr:
        size = ir.Op("abs", x)
        is_small = ir.Op("<", size, exact_limit(x.type))
        is_far = ir.Op(
            ">", ir.Op("abs", ir.Op("-", x, other)), ir.Op("/", size, exact_limit(x.type) // 4)
        )
        return ir.Op("or", is_small, ir.Op("or", is_far, ir.Op("isinf", x)))

    other = other if is_repeatable(other) else translator().evaluated(other)
    message = _too_many_digits(one.type, "these are too large and too close to compare")
    return ir.Op(name, translator().checked(one, is_clear, message), other)


def _too_many_digits(dtype: Scalar, problem: str) -> str:
    return (
        f"{problem} as a {dtype}: use a large integer in place of math.inf, "
        "and write int(...) around each rounding"
    )
