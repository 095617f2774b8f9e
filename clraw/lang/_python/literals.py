"""Floats that are f32 only because they come from literals, and get their bits back beside an f64.

In Python, `0.1 if c else 0.2` is still a Python float. So a constant remembers its literal, and a
variable that started as one has a `wish`, which asks the next try for another type.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from clraw._types.dtypes import DType, f32, f64
from clraw.lang._ir.expressions import Call, Const, Load, Op, Select, Table, Var
from clraw.lang._ir.functions import Function
from clraw.lang._ir.node import Expr
from clraw.lang._ir.statements import Return

Wish = Callable[[DType, list[Var]], None]  # takes the type, and all variables of the expression


def remember(constant: Const, literal: float) -> None:
    vars(constant)["_literal"] = literal


def set_wish(var: Var, wish: Wish | None) -> None:
    vars(var)["_wish"] = wish


def ask_for(dtype: DType, variables: list[Var]) -> None:
    for var in variables:
        if wish := vars(var).get("_wish"):
            wish(dtype, variables)


def sources(value: Expr) -> list[Var] | None:
    """The variables in an f32 that is made of literals alone, and None for any other value."""
    found, stack = [], [value] if value.type is f32 else None
    while stack:
        it: Any = stack.pop()
        it = it.array if type(it) is Load else it
        if type(it) is Var and vars(it).get("_wish"):
            found.append(it)
        elif type(it) is Select:
            stack += it.children[1:]
        elif type(it) is Op:
            stack += it.args
        elif type(it) is Table:
            stack += it.values
        elif type(it) is Call and "_wide" in vars(it.function):
            continue
        elif "_literal" not in vars(it):
            return None
    return None if stack is None else found


def widened(value: Expr) -> Expr:
    """An f32 as the f64 that its literals give, if it has nothing else."""
    variables = sources(value)
    if variables:
        ask_for(f64, variables)
    return _wide(value) if variables == [] else value


def note_returns_literals(function: Function) -> None:
    vars(function)["_wide"] = None


def _wide(value: Any) -> Any:
    if type(value) is Const:
        return Const(f64, vars(value)["_literal"])
    if type(value) is Select:
        return Select(value.condition, _wide(value.then), _wide(value.otherwise))
    if type(value) is Load:
        table: Any = value.array
        return value._with(array=Table(table.name, tuple(map(_wide, table.values)), table.shape))
    if type(value) is Call:
        old, known = value.function, vars(value.function)
        if not known["_wide"]:
            known["_wide"] = Function(old.name, old.params, tuple(map(_returning, old.body)), f64)
        return Call(known["_wide"], value.args)
    return value._map(_wide)


def _returning(node: Any) -> Any:
    if isinstance(node, Expr):
        return node
    return node._map(_wide if isinstance(node, Return) else _returning)
