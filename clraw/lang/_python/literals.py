"""Weak floats: values made only of literals, which are f32 unless they meet an f64.

In Python, `0.1 if c else 0.2` still has 64 bits. So a constant remembers its literal, and a
variable that started as one has a `retype` callback, which requests another type for it.
"""

from collections.abc import Callable
from typing import Any

from clraw._types.dtypes import DType, f32, f64
from clraw.lang import _ir as ir

Retype = Callable[[DType, list[ir.Var]], None]  # takes the type, and the expression's variables


def remember(constant: ir.Const, literal: float) -> None:
    vars(constant)["_literal"] = literal


def set_retype(var: ir.Var, retype: Retype | None) -> None:
    vars(var)["_retype"] = retype


def request_type(dtype: DType, variables: list[ir.Var]) -> None:
    for var in variables:
        if retype := vars(var).get("_retype"):
            retype(dtype, variables)


def sources(value: ir.Expr) -> list[ir.Var] | None:
    """The variables in an f32 that is made of literals alone, and None for any other value."""
    found, stack = [], [value] if value.type is f32 else None
    while stack:
        node: Any = stack.pop()
        node = node.array if type(node) is ir.Load else node
        if type(node) is ir.Var and vars(node).get("_retype"):
            found.append(node)
        elif type(node) is ir.Select:
            stack += node.children[1:]
        elif type(node) is ir.Op:
            stack += node.args
        elif type(node) is ir.Table:
            stack += node.values
        elif type(node) is ir.Call and "_wide" in vars(node.function):
            continue
        elif "_literal" not in vars(node):
            return None
    return None if stack is None else found


def widened(value: ir.Expr) -> ir.Expr:
    """An f32 as the f64 that its literals give, if it has nothing else."""
    variables = sources(value)
    if variables:
        request_type(f64, variables)
    return _wide(value) if variables == [] else value


def note_returns_literals(function: ir.Function) -> None:
    vars(function)["_wide"] = None


def _wide(value: Any) -> Any:
    if type(value) is ir.Const:
        return ir.Const(f64, vars(value)["_literal"])
    if type(value) is ir.Select:
        return ir.Select(value.condition, _wide(value.then), _wide(value.otherwise))
    if type(value) is ir.Load:
        table: Any = value.array
        return value._with(array=ir.Table(table.name, tuple(map(_wide, table.values)), table.shape))
    if type(value) is ir.Call:
        old, known = value.function, vars(value.function)
        if not known["_wide"]:
            body = tuple(map(_returning, old.body))
            known["_wide"] = ir.Function(old.name, old.params, body, f64)
        return ir.Call(known["_wide"], value.args)
    return value._map(_wide)


def _returning(node: Any) -> Any:
    if isinstance(node, ir.Expr):
        return node
    return node._map(_wide if isinstance(node, ir.Return) else _returning)
