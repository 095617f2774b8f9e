"""Operations on the ints that `math.floor` and its kin give. Floats hold them, as they may be vast.

Arithmetic stays in floats, and `exact.py` repeats it in integers if the result becomes one.
"""

from typing import Any

from clraw._types.dtypes import Scalar
from clraw.lang import _ir as ir
from clraw.lang._ir.operations import COMPARISONS, RULES
from clraw.lang._python import exact
from clraw.lang._python.casts import own_type, promoted
from clraw.lang._python.promotion import common_type, is_exact, whole_mark
from clraw.lang._python.values import has_kind, is_literal
from clraw.lang._python.weak import Mark, is_weak, is_whole, marked, of_result


def operation(name: str, values: tuple[Any, ...]) -> ir.Expr | None:
    """An operation that stays in floats and gives an int or a bool, or else None."""
    mark = whole_mark(values) if any(map(is_whole, values)) else None
    if not mark:
        return None
    if name in COMPARISONS:
        # No rounding carries a large number past a small one.
        is_small = any(is_exact(value) for value in values if not is_whole(value))
        if is_small or mark is Mark.ROUNDED or any(type(value) is float for value in values):
            return None
        return marked(exact.compared(name, *_as_floats(values)), of_result(values))
    if mark is Mark.ROUNDED and _keeps_digits(name, values):
        return marked(ir.Op(name, *_as_floats(values)), mark)
    is_fraction = name == "**" and not (type(values[1]) is int and values[1] >= 0)
    if name not in exact.ARITHMETIC or is_fraction:
        return None
    if mark is not Mark.UNBOUNDED and (not all(map(is_weak, values)) or _may_cancel(name, values)):
        return None
    return marked(ir.Op(name, *_as_floats(values)), Mark.COMPUTED if mark is Mark.ROUNDED else mark)


def _may_cancel(name: str, values: tuple[Any, ...]) -> bool:
    """Whether a sum may be much smaller than an operand that has lost digits."""
    has_step = any(is_literal(value) and abs(value) <= exact.SMALL_STEP for value in values)
    return name in ("+", "-") and not (has_step or all(map(is_exact, values)))


def _as_floats(values: tuple[Any, ...]) -> list[ir.Expr]:
    return [promoted(value, common_type(values)) for value in values]


def _keeps_digits(name: str, values: tuple[Any, ...]) -> bool:
    if name == "*":
        return any(is_literal(value) and abs(value).bit_count() == 1 for value in values)
    if name == "%":
        return is_literal(values[1]) and values[1] != 0
    return name in ("neg", "abs", "min", "max")


def operands(name: str, values: tuple[Any, ...]) -> tuple[Any, ...]:
    """The operands of any other operation: as integers, if they are all ints and it gives one."""
    mark = whole_mark(values) if any(map(is_whole, values)) else None
    gives_float = "i" not in RULES[name].kinds or name in COMPARISONS
    if not mark or gives_float or (name == "**" and all(map(is_weak, values))):
        return values
    if mark is Mark.UNBOUNDED and "f" in RULES[name].kinds:
        return values
    ints = [own_type(value) for value in values if has_kind(value, "iu")]
    wanted = [dtype for dtype in ints if isinstance(dtype, Scalar)]
    return tuple(exact.as_integer(value, *wanted) for value in values)
