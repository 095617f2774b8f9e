"""Keeps a GLSL compiler from regrouping float arithmetic, which would undo a compensated sum.

Only what goes into a `precise` variable is safe from it, so other results pass through one. That
also forbids fusing `a * b + c`, which is therefore done here, wherever a C compiler may do it.
"""

from __future__ import annotations

from typing import Any

from clraw.lang._ir import node
from clraw.lang._ir.expressions import Broadcast, Call, Const, Op, Var
from clraw.lang._ir.functions import Function, Routine
from clraw.lang._ir.node import Expr, Statement
from clraw.lang._ir.places import root_of, space_of
from clraw.lang._ir.statements import Let, Return, Store
from clraw.lang._ir.types import kind_of
from clraw.lang._lower.rewriter import Rewriter
from clraw.lang._lower.target import Target

_COMPARISONS = {
    "<": "is_less",
    "<=": "is_at_most",
    ">": "is_greater",
    ">=": "is_at_least",
    "==": "is_equal",
    "!=": "differs",
}
_ROUNDINGS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "_fma": "multiply_add"}


class Precision(Rewriter):
    wanted = node.ROUNDS

    def __init__(self, target: Target, fuse: bool) -> None:
        super().__init__()
        self._fuse, self._is_strict = fuse, target.is_device or not fuse
        self._functions: dict[object, Function] = {}
        self._params: set[Var] = set()
        self.precise: set[Expr] = set()

    def rewrite(self, routine: Routine) -> Any:
        self._params.update(routine.params)
        # glslang never ends if it follows a precise number round a cycle through a call's struct.
        for it in routine._nodes if routine._traits & node.ROUNDS else ():
            if isinstance(it, Let | Store) and it._traits & node.CALLS:
                root = it.var if isinstance(it, Let) else root_of(it.place)
                if kind_of(it.value.type) == "-" and not space_of(root):
                    self.precise.add(root)
        return super().rewrite(routine)

    def _fused(self, value: Expr) -> Expr:
        if not value._traits & node.ROUNDS:
            return value
        if isinstance(value, Call):
            return Call(self.routine(value.function), tuple(map(self._fused, value.args)))
        value = value._map(self._fused)
        if self._is_guarded(value):
            # Else Mesa makes `max(a, b) < 1` of `a < 1 && b < 1`, which then holds for a NaN.
            return self.as_call(value)
        if not (self._fuse and _is(value, "+", "-") and _rounds(value)):
            return value
        left, right = value.children
        sign = (lambda it: it) if _is(value, "+") else lambda it: Op("neg", it)
        if _is(right, "*"):
            return Op("_fma", sign(right.args[0]), right.args[1], left)
        return Op("_fma", *left.args, sign(right)) if _is(left, "*") else value

    def _held(self, value: Expr, before: list[Statement]) -> Expr:
        before.append(self._Let(Let(var := Var("value", value.type), value)))
        return var

    def _Let(self, let: Let) -> Statement:
        if _operations(let.value):
            self.precise.add(let.var)
        return Let(let.var, self._fused(let.value))

    def _Store(self, store: Store) -> Any:
        root = root_of(store.place)
        if space_of(root) or root in self._params:
            return self._result(store)
        if _operations(store.value):
            self.precise.add(root)
        return Store(self.visit(store.place), self._fused(store.value))

    def _result(self, statement: Any) -> list[Statement]:
        before: list[Statement] = []
        if self._is_at_risk(statement.value):
            statement = statement._with(value=self._held(statement.value, before))
        return [*before, statement._map(self.visit)]

    _Return = _result

    def _is_at_risk(self, value: Expr) -> bool:
        """Text for a reader leaves one operation on variables as it is, and a fused pair."""
        operations = _operations(value)
        if operations and self._is_strict:  # even `a - a` is not 0
            return True
        if any(isinstance(arg, Const | Broadcast) for it in operations for arg in it.args):
            return True
        is_pair = sorted(it.name for it in operations) in (["*", "+"], ["*", "-"])
        return len(operations) > 1 and not (self._fuse and is_pair and _is(value, "+", "-"))

    def _Op(self, op: Op) -> Expr:
        return self._fused(op) if self._is_guarded(op) else op._map(self.visit)

    def _is_guarded(self, value: Any) -> bool:
        is_comparison = _is(value, *_COMPARISONS) and kind_of(value.args[0].type) == "f"
        return is_comparison and self._is_strict

    def as_call(self, op: Any) -> Call:
        """A call of a function that does this one operation into a precise variable."""
        key = op.name, op.args[0].type
        if key not in self._functions:
            params = tuple(Var(name, arg.type) for name, arg in zip("abc", op.args, strict=False))
            self.precise.add(result := Var("result", op.type))
            body = Let(result, Op(op.name, *params)), Return(result)
            name = (_COMPARISONS | _ROUNDINGS)[op.name]
            self._functions[key] = Function(name, params, body, op.type)
        return Call(self._functions[key], op.args)


class Shield(Rewriter):
    """Puts each rounding in a function of its own, in text that only a driver reads.

    On Mesa and NVIDIA, `precise` does not reach into a call's arguments or the arms of `?:`.
    """

    def __init__(self, precision: Precision) -> None:
        super().__init__()
        self._precision = precision

    def _Op(self, op: Op) -> Expr:
        op = op._map(self.visit)
        return self._precision.as_call(op) if _rounds(op) or op.name == "_fma" else op


def _is(value: Any, *names: str) -> bool:
    return isinstance(value, Op) and value.name in names


def _rounds(value: Any) -> bool:
    return _is(value, "+", "-", "*", "/") and kind_of(value.type) == "f"


def _operations(value: Expr) -> list[Op]:
    return list(filter(_rounds, value.walk())) if value._traits & node.ROUNDS else []
