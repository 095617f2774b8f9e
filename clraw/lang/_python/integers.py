"""Operations on integers. Where Python would raise an exception, they check their operands."""

import math
import operator
from typing import Any

from clraw._types.dtypes import DType, Scalar, i32, i64
from clraw._types.values import integer_range
from clraw.lang import _ir as ir
from clraw.lang._bounds.intervals import is_within
from clraw.lang._ir.operations import COMPARISONS
from clraw.lang._ir.types import is_narrow, kind_of, like, scalar_in
from clraw.lang._python.casts import cast, for_integer, promoted, short_name
from clraw.lang._python.flow import LiteralBounds, of_operation
from clraw.lang._python.promotion import common_type, python_bounds
from clraw.lang._python.values import has_kind
from clraw.lang._python.weak import (
    Mark,
    Mixed,
    is_weak,
    marked,
    of_result,
    once,
    translator,
    with_weakness,
)

_COMPARE = dict(zip(COMPARISONS, ("lt", "le", "gt", "ge", "eq", "ne"), strict=True))
_EXACT_IN_F32 = 2**24


def operation(name: str, values: tuple[Any, ...], dtype: DType) -> Any:
    """An operation for which NumPy's rules give the integer type `dtype`.

    Beside a wider Python int it is computed in that width, and fails where NumPy's would overflow.
    """
    values = tuple(for_integer(value, dtype) for value in values)
    if len(values) == 2:
        values = values[0], _right_operand(name, *values)
    narrow, mixed = scalar_in(dtype), _mixed_result(name, values)
    widest = _computed_in(name, values, narrow)
    for value in values if _is_mask(name, values[-1]) else ():
        translator().allow_wrapping(value, narrow.itemsize)
    if mixed is not None and widest is narrow and name not in COMPARISONS:
        if is_within(mixed.bounds, integer_range(narrow)):  # so only NumPy's own may wrap
            return marked(ir.Op(name, *(operand(value, dtype) for value in values)), mixed)
        widest = i32
    dtype, weakness = like(dtype, widest), of_result(values)
    if name in COMPARISONS:
        return with_weakness(_comparison(name, values, dtype), weakness is True)
    if widest is not narrow:
        message = (
            f"this overflows {narrow}, the type that NumPy gives to a {narrow} and a Python int: "
            f"cast the {narrow} to {short_name(widest)} to keep the whole result, or write "
            f"{short_name(narrow)}(...) around the operation to let it wrap"
        )
        result = ir.Op(name, *(promoted(value, dtype) for value in values))
        fitted = translator().fitting(result, narrow, message)
        return marked(fitted, Mark.CHECKED)
    result = ir.Op(name, *(operand(value, dtype) for value in values))
    if weakness:
        refuse_overflow_of_literals(marked(result, True))
    is_long = narrow.itemsize == 4 and Mark.LONG in map(is_weak, values)
    return marked(result, Mark.LONG) if is_long else result


def without_large_literal(name: str, a: Any, b: Any) -> tuple[str, tuple[Any, Any]]:
    """An operation in a form that is exact in 32 bits, where its literal would not be."""
    if name == "%" and type(b) is int and b == 2**31 and has_kind(a, "i") and is_weak(a):
        return "&", (a, b - 1)
    if name not in COMPARISONS:
        return name, (a, b)
    # NumPy compares integers with a float in 64 bits. The nearest int on the right side does too.
    rounds_up = name in ("<", ">=")
    if _is_data(a) and type(b) is float and math.isfinite(b):
        b = _whole_for(name, b, rounds_up)
    elif _is_data(b) and type(a) is float and math.isfinite(a):
        a = _whole_for(name, a, not rounds_up)
    return name, (a, b)


def _is_data(value: Any) -> bool:
    return has_kind(value, "iu") and is_weak(value) is False and scalar_in(value.type).itemsize == 4


def _whole_for(name: str, number: float, rounds_up: bool) -> int:
    if name in ("==", "!=") and not number.is_integer():
        return 2**32  # which equals no such integer either
    return math.ceil(number) if rounds_up else math.floor(number)


def _is_mask(name: str, right: Any) -> bool:
    return name == "&" or (name == "%" and type(right) is int and right.bit_count() == 1)


def _mixed_result(name: str, values: tuple[Any, ...]) -> Mixed | None:
    """The mark of a result whose operands, on some paths only, are all Python's."""
    if not any(isinstance(is_weak(value), Mixed) for value in values):
        return None
    each = [python_bounds(value) for value in values]
    return None if None in each else Mixed(of_operation(name, *each))


def _computed_in(name: str, values: tuple[Any, ...], narrow: Scalar) -> Scalar:
    """The type of an operation: NumPy's, or a wider one that a Python int brings."""
    ints = [value for value in values if has_kind(value, "i") and is_weak(value)]
    # A variable's other uses must not change what it gives beside 32-bit data.
    is_usual = name not in COMPARISONS and not is_narrow(narrow)
    types = [value.type for value in ints if not (is_usual and translator().is_lengthened(value))]
    checked = [scalar_in(value.type) for value in values if is_weak(value) is Mark.CHECKED]
    types += [i32 if is_narrow(own) else i64 for own in checked if name != "~"]
    return max([narrow, *types], key=lambda own: own.itemsize)


def refuse_overflow_of_literals(value: ir.Expr) -> None:
    """Only data may wrap: a choice between literals must be as exact as one literal is."""
    bounds = translator().bounds(value)
    for number in bounds if isinstance(bounds, LiteralBounds) else ():
        promoted(number, value.type)


def operand(value: Any, dtype: DType) -> ir.Expr:
    """An operand as the type of its operation, which a Python int must fit."""
    value = for_integer(value, dtype)
    if (
        has_kind(value, "i")
        and value.type is not dtype
        and kind_of(dtype) in "iu"
        and is_weak(value)
    ):
        message = f"this int does not fit {scalar_in(dtype)}, the type of the other operand"
        value = translator().within(value, *integer_range(scalar_in(dtype)), message)
    return promoted(value, dtype)


def gives_fraction(base: Any, exponent: Any) -> bool:
    """Whether a power of Python ints is to be a float, as it is for a negative exponent."""
    if not (is_weak(base) and is_weak(exponent)):
        return False
    least, most = translator().bounds(exponent)
    if least >= 0 or _is_sign(base):
        return False
    if most <= 0 or ir.is_op(exponent, "neg"):
        return True
    # With either sign, a float will do if it holds each whole result exactly.
    return most <= 24 and max(map(abs, translator().bounds(base))) ** most <= _EXACT_IN_F32


def _is_sign(base: Any) -> bool:
    return type(base) is int and abs(base) == 1


def _right_operand(name: str, left: Any, right: Any) -> Any:
    are_weak = is_weak(left) and is_weak(right)
    if name == "**" and are_weak and _is_sign(left):  # whose negative powers are whole too
        return marked(ir.Op("&", promoted(right, common_type([left, right])), 1), True)
    if name == "**":
        message = "an integer has no negative powers: write f32(...) for the base"
        if translator().bounds(right)[1] < 0:
            raise ValueError(message)
        return translator().within(right, 0, math.inf, message)
    if are_weak and name in ("<<", ">>"):
        return translator().within(right, 0, math.inf, "negative shift count")
    if are_weak and name in ("//", "%"):
        return translator().nonzero(right, "integer division or modulo by zero")
    return right


def _comparison(name: str, values: tuple[Any, ...], dtype: DType) -> Any:
    """A Python int is compared by its value, even if the other side's type cannot hold it."""
    scalar = scalar_in(dtype)

    def holds_for(at: int, number: int) -> bool:
        pair = (number, 0) if at == 0 else (0, number)
        return bool(getattr(operator, _COMPARE[name])(*pair))

    for at, (value, other) in enumerate((values, values[::-1])):
        if type(value) is int and not ir.fits(value, scalar):
            always = ">=" if holds_for(at, value) else "<"
            return ir.Op(always, cast(other, dtype), integer_range(scalar)[0])
        if scalar.kind == "u" and has_kind(value, "i") and translator().bounds(value)[0] < 0:
            return _signed_comparison(name, values, at, holds_for(at, -1))
    return ir.Op(name, *(promoted(value, dtype) for value in values))


def _signed_comparison(name: str, values: tuple[Any, ...], at: int, if_negative: bool) -> Any:
    """A comparison of unsigned integers with `values[at]`, a Python int that may be negative."""
    unsigned = values[1 - at]

    def compare(signed: ir.Expr) -> ir.Expr:
        pair = cast(signed, unsigned.type), unsigned
        plain = ir.Op(name, *(pair[::-1] if at else pair))
        sign = cast(ir.Op("<" if if_negative else ">=", signed, 0), plain.type)
        return ir.Op("|" if if_negative else "&", sign, plain)

    return once(values[at], compare)
