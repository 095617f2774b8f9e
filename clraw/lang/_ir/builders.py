"""Helpers that build nodes, fold constants and leave out nodes that would do nothing."""

import math
from collections.abc import Callable
from typing import Any

from clraw._types.dtypes import Scalar, boolean
from clraw._types.values import integer_range
from clraw.lang import _ir as ir
from clraw.lang._ir.types import kind_of, lanes_of, same, scalar_in

_SMALL = 6  # nodes, up to which an expression reads better twice than under a name


def converted(value: ir.Expr, dtype: Any) -> ir.Expr:
    """A cast, worked out now if the value is a constant."""
    if value.type is dtype or same(value.type, dtype):
        return value
    if isinstance(value, ir.Broadcast):
        return ir.Broadcast(converted(value.value, scalar_in(dtype)), value.lanes)
    # Python would round a longer integer twice on its way to a float32.
    is_known = isinstance(value, ir.Const) and isinstance(dtype, Scalar)
    if is_known and (dtype.kind != "f" or value.type.kind == "f" or abs(number_in(value)) < 2**53):
        return number_as(number_in(value), dtype)
    return ir.Cast(dtype, value)


def number_as(number: float, dtype: Scalar) -> ir.Const:
    """A number cast to a type. An integer wraps."""
    if dtype.kind in "fb":
        return ir.Const(dtype, bool(number) if dtype is boolean else number)
    least, most = integer_range(dtype)
    whole = int(number) if isinstance(number, int) or math.isfinite(number) else 0
    return ir.Const(dtype, (whole - least) % (most - least + 1) + least)


def number_in(value: ir.Expr) -> Any:
    """The number that a constant has in every lane, or None."""
    value = value.value if isinstance(value, ir.Broadcast) else value
    return value.value if isinstance(value, ir.Const) else None


def zero(dtype: Any) -> ir.Expr:
    if kind_of(dtype) != "-":
        return ir.constant(dtype, 0)
    return ir.Construct(dtype, tuple(map(zero, ir.parts_of(dtype))))


def lane(value: ir.Expr, index: int) -> ir.Expr:
    """One lane of a vector. A number stands for all lanes."""
    if isinstance(value, ir.Broadcast):
        return value.value
    return ir.Shuffle(value, (index,)) if lanes_of(value.type) > 1 else value


def negation(condition: ir.Expr) -> ir.Expr:
    if ir.is_op(condition, "not"):
        return condition.args[0]
    return ir.Op("not", condition)


def name_for(value: ir.Expr) -> str:
    """A name for a temporary variable that holds a value."""
    if isinstance(value, ir.Var):
        return f"old_{value.name}"
    if isinstance(value, ir.Call):
        return f"{value.function.name}_result"
    return "before" if isinstance(value, ir.Atomic) else "value"


def hoisted(name: str, value: ir.Expr, out: list[ir.Statement]) -> ir.Var:
    """A new variable that holds `value`. Its declaration is added to `out`."""
    out.append(ir.Let(var := ir.Var(name, value.type), value))
    return var


def params_for(args: tuple[ir.Expr, ...]) -> tuple[ir.Var, ...]:
    return tuple(ir.Var(name, arg.type) for name, arg in zip("abc", args, strict=False))


def is_repeatable(value: ir.Expr) -> bool:
    """Whether an expression may be written twice in place of a variable."""
    if value._traits & (ir.EFFECTS | ir.LETS | ir.CALLS | ir.READS):
        return False
    nodes = [value]
    for node in nodes:
        nodes += node.children
        if len(nodes) > _SMALL:
            return False
    return True


def once(value: Any, use: Callable[[Any], ir.Expr]) -> ir.Expr:
    """`use(value)`, with the value evaluated only once even if `use` repeats it."""
    if not isinstance(value, ir.Expr) or is_repeatable(value):
        return use(value)
    var = ir.Var("operand", value.type)
    return ir.LetIn(var, value, use(var))
