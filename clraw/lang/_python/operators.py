"""Operators and functions of numbers: worked out now on literals, or else typed as NumPy would."""

from __future__ import annotations

import contextlib
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from clraw._types.dtypes import Vector, boolean, f32, i8, i32
from clraw._types.values import integer_range
from clraw.lang._ir.expressions import Const, Op, Select, Table, fits
from clraw.lang._ir.making import lane, number_in, once
from clraw.lang._ir.node import Expr
from clraw.lang._ir.operations import COMPARISONS, FLOAT_FUNCTIONS, FLOAT_PAIRS, RULES
from clraw.lang._ir.types import Array, kind_of, lanes_of, like, scalar_in
from clraw.lang._python import intrinsics
from clraw.lang._python.values import (
    Fresh,
    cast,
    common_type,
    is_literal,
    is_memory,
    is_number,
    is_static,
    promoted,
    truth,
    type_alone,
    typed,
    whole_number,
)

_IN_PYTHON: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "neg": operator.neg,
    "~": lambda value: not value if isinstance(value, bool) else ~value,
    "abs": abs,
    "min": lambda a, b: math.nan if a != a or b != b else min(a, b),
    "max": lambda a, b: math.nan if a != a or b != b else max(a, b),
    "rint": round,
    "div_euclid": intrinsics.div_euclid,
    "mod_euclid": intrinsics.mod_euclid,
    **{
        name: getattr(math, name)
        for name in (*FLOAT_FUNCTIONS, *FLOAT_PAIRS, "floor", "ceil", "trunc", "isnan", "isinf")
    },
}
_ON_BOOLS = {"+": "|", "max": "|", "*": "&", "min": "&", "~": "not"}
_NOT_ON_FLOATS = {
    "^": "a power is written **",
    "&": "write `and`, or put each comparison in parentheses",
    "|": "write `or`, or put each comparison in parentheses",
}
_VAST = 4096  # an exponent or shift past which Python would take long, and no type would do


def operate(name: str, *values: Any) -> Any:
    if name == "*" and (repeated := _repeated(*values) or _repeated(*values[::-1])):
        return repeated
    if all(map(is_static, values)):
        if not all(map(is_literal, values)):
            return _IN_PYTHON[name](*values)
        # Where Python raises, as for 1 // 0, the device gives NumPy's answer.
        with contextlib.suppress(ArithmeticError, ValueError):
            if name not in ("**", "<<") or type(values[1]) is float or values[1] < _VAST:
                folded = _IN_PYTHON[name](*values)
                if is_literal(folded):
                    return folded
    if len(values) == 2:
        values = side_by_side(*values)
    dtype = common_type(values)
    kind, kinds = scalar_in(dtype).kind, RULES[name].kinds
    if name in COMPARISONS and kind in "iu" and (decided := _out_of_range(name, values, dtype)):
        return decided
    if kinds == "f" and kind != "f":
        dtype = like(dtype, f32)
    elif kind == "b" and "b" not in kinds:
        if name in ("-", "neg"):
            raise TypeError("bools cannot be negated or subtracted: write ^, not, or i32(...)")
        dtype = dtype if name in _ON_BOOLS else like(dtype, i32 if name in COMPARISONS else i8)
        name = _ON_BOOLS.get(name, name)
    elif kind == "f" and name in _NOT_ON_FLOATS:
        raise TypeError(f"{name} takes integers or bools, not {dtype}: {_NOT_ON_FLOATS[name]}")
    operands = [promoted(value, dtype) for value in values]
    if name == "**" and kind != "f" and (number_in(operands[1]) or 0) < 0:
        raise ValueError("an integer has no negative powers: write f32(...) for the base")
    return Op(name, *operands)


def _repeated(items: Any, count: Any) -> Fresh | None:
    """`[0.0] * 4`, if that is what this product is."""
    is_list = isinstance(items, Fresh) and items.values
    if not (is_list and is_number(count) and kind_of(type_alone(count)) in "iu"):
        return None
    if items.type.ndim > 1:  # whose rows, in Python, would all be the same list
        raise TypeError("this repeats one row: for a table, write local_array((rows, columns), T)")
    return listed(items.values * whole_number(count, "the length of a list"))


def side_by_side(one: Any, other: Any) -> tuple[Any, Any]:
    """Beside a vector, a tuple, list or constant array is one too."""
    return _beside(one, other), _beside(other, one)


def _beside(value: Any, other: Any) -> Any:
    if not (isinstance(value, tuple | Fresh | Table) and isinstance(other, Expr)):
        return value
    if not (isinstance(other.type, Vector) and (type(value) is tuple or value.type.ndim == 1)):  # type: ignore[union-attr]
        return value
    items = value if isinstance(value, tuple) else value.values
    if len(items) != other.type.count:
        raise TypeError(f"{other.type} needs {other.type.count} values, and got {len(items)}")
    # NumPy makes a wide array of them, so beside narrow integers they do not wrap.
    is_narrow = kind_of(other.type) != "f" and other.type.element.itemsize < 4
    dtype = common_type([other, *(map(typed, items) if is_narrow else items)])
    return cast(tuple(promoted(item, scalar_in(dtype)) for item in items), dtype)


def _out_of_range(name: str, values: tuple[Any, ...], dtype: Any) -> Expr | None:
    """A comparison with a literal that the other side's type cannot hold."""
    scalar = scalar_in(dtype)
    for literal, other in (values, values[::-1]):
        if type(literal) is int and not fits(literal, scalar):
            holds = _IN_PYTHON[name](*(it if it is literal else 0 for it in values))
            return Op(">=" if holds else "<", cast(other, dtype), integer_range(scalar)[0])
    return None


def listed(values: tuple[Any, ...]) -> Fresh:
    """A list as a private array."""
    if not values:
        raise ValueError("a list cannot be empty, and cannot grow: use clraw.local_array")
    if any(is_memory(it) or (isinstance(it, Fresh) and not it.values) for it in values):
        raise TypeError("a list cannot hold arrays: make one array, with one more axis")
    if all(isinstance(row, Fresh) and row.type.shape == values[0].type.shape for row in values):
        items = tuple(item for row in values for item in row.values)
        shape = (len(values), *values[0].type.shape)
        return Fresh(Array(common_type(items), shape, "private"), items)
    return Fresh(Array(common_type(values), (len(values),), "private"), values)


def choose(condition: Any, then: Any, otherwise: Any) -> Any:
    """`then if condition else otherwise`, lane by lane if the condition is a vector."""
    if isinstance(then, tuple) and isinstance(otherwise, tuple):
        raise TypeError("choose between tuples with an `if` statement")
    dtype = common_type([then, otherwise])
    if isinstance(condition, Expr) and isinstance(condition.type, Vector):
        condition = cast(condition, like(condition.type, boolean))
        dtype = dtype if isinstance(dtype, Vector) else like(condition.type, scalar_in(dtype))
    else:
        condition = cast(truth(condition), boolean)
    return Select(condition, promoted(then, dtype), promoted(otherwise, dtype))


def fold(name: str, values: Any) -> Any:
    """Combine the items of a tuple, or the lanes of a vector."""
    if isinstance(values, Expr) and isinstance(values.type, Vector):
        count = lanes_of(values.type)
        return once(values, lambda it: fold(name, tuple(lane(it, at) for at in range(count))))
    values = values.values if isinstance(values, Fresh) and values.type.ndim == 1 else values
    if not isinstance(values, tuple | range) or not values:
        raise TypeError("this takes a vector, or a tuple with items: for an array, write a loop")
    return functools.reduce(functools.partial(operate, name), values)


def counted(value: Any) -> Any:
    """A bool as the 0 or 1 that `sum` adds."""
    is_bool = isinstance(value, Expr) and kind_of(value.type) == "b"
    return cast(value, like(value.type, i32)) if is_bool else value


def rounded(value: Any) -> Any:
    """Python's `round`, which leaves an integer as it is."""
    return operate("rint", value) if kind_of(type_alone(value)) == "f" else value


def sign(value: Any) -> Any:
    if kind_of(type_alone(value)) == "u":
        return operate("min", value, 1)
    return once(
        value,
        lambda it: choose(operate(">", it, 0), 1, choose(operate("<", it, 0), -1, it)),
    )


def both(name: str, one: Any, other: Any) -> Any:
    """`and` or `or` of two conditions, of which the first is not known yet."""
    if isinstance(one.type, Vector):
        return operate("&" if name == "and" else "|", one, other)
    return Op(name, one, Const(boolean, other) if isinstance(other, bool) else other)
