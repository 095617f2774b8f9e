"""Shorthands that make nodes, and leave out those that would do nothing."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import islice
from typing import Any

from clraw._types.dtypes import Scalar, boolean
from clraw._types.values import integer_range
from clraw.lang._ir import node
from clraw.lang._ir.expressions import (
    Broadcast,
    Call,
    Cast,
    Const,
    Construct,
    LetIn,
    Op,
    Shuffle,
    Var,
    constant,
    parts_of,
)
from clraw.lang._ir.node import Expr
from clraw.lang._ir.places import Atomic
from clraw.lang._ir.types import kind_of, lanes_of, same, scalar_in

_SMALL = 6  # nodes, up to which an expression reads better twice than under a name


def converted(value: Expr, dtype: Any) -> Expr:
    """A cast, worked out now if the value is a constant."""
    if same(value.type, dtype):
        return value
    if isinstance(value, Broadcast):
        return Broadcast(converted(value.value, scalar_in(dtype)), value.lanes)
    # Python would round a longer integer twice on its way to a float32.
    is_known = isinstance(value, Const) and isinstance(dtype, Scalar)
    if is_known and (dtype.kind != "f" or value.type.kind == "f" or abs(number_in(value)) < 2**53):
        return number_as(number_in(value), dtype)
    return Cast(dtype, value)


def number_as(number: float, dtype: Scalar) -> Const:
    """A number cast to a type. An integer wraps."""
    if dtype.kind in "fb":
        return Const(dtype, bool(number) if dtype is boolean else number)
    least, most = integer_range(dtype)
    whole = int(number) if isinstance(number, int) or math.isfinite(number) else 0
    return Const(dtype, (whole - least) % (most - least + 1) + least)


def number_in(value: Expr) -> Any:
    """The number that a constant has in every lane, or None."""
    value = value.value if isinstance(value, Broadcast) else value
    return value.value if isinstance(value, Const) else None


def zero(dtype: Any) -> Expr:
    if kind_of(dtype) != "-":
        return constant(dtype, 0)
    return Construct(dtype, tuple(map(zero, parts_of(dtype))))


def lane(value: Expr, index: int) -> Expr:
    """One lane of a vector. A number stands for all lanes."""
    if isinstance(value, Broadcast):
        return value.value
    return Shuffle(value, (index,)) if lanes_of(value.type) > 1 else value


def negation(condition: Expr) -> Expr:
    if isinstance(condition, Op) and condition.name == "not":
        return condition.args[0]
    return Op("not", condition)


def name_for(value: Expr) -> str:
    """For a variable that the compiler adds to hold a value."""
    if isinstance(value, Var):
        return f"old_{value.name}"
    if isinstance(value, Call):
        return f"{value.function.name}_result"
    return "before" if isinstance(value, Atomic) else "value"


def is_repeatable(value: Expr) -> bool:
    """Whether an expression may be written twice in place of a variable."""
    is_small = next(islice(value.walk(), _SMALL, None), None) is None
    return is_small and not value._traits & (node.EFFECTS | node.LETS | node.CALLS | node.READS)


def once(value: Any, use: Callable[[Any], Expr]) -> Expr:
    """`use(value)`, where `use` may repeat its argument."""
    if not isinstance(value, Expr) or is_repeatable(value):
        return use(value)
    var = Var("operand", value.type)
    return LetIn(var, value, use(var))
