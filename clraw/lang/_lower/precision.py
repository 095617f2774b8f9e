"""Keeps a GLSL compiler from regrouping float arithmetic, which would undo a compensated sum.

Only what goes into a `precise` variable is safe from it, so other results pass through one. That
also forbids fusing `a * b + c`, which is therefore done here, wherever a C compiler may do it.
"""

from __future__ import annotations

from typing import Any

from clraw._core.dtypes import boolean
from clraw.lang._ir import node
from clraw.lang._ir.expressions import Broadcast, Call, Const, Op, Var, root_of, space_of
from clraw.lang._ir.functions import Routine
from clraw.lang._ir.making import negation
from clraw.lang._ir.node import Expr, Statement
from clraw.lang._ir.statements import Break, If, Let, Store, While
from clraw.lang._ir.types import kind_of
from clraw.lang._lower.rewriter import Rewriter


class Precision(Rewriter):
    wanted = node.ROUNDS

    def __init__(self, fuse: bool) -> None:
        super().__init__()
        self._fuse = fuse
        self._params: set[Var] = set()
        self.precise: set[Expr] = set()

    def rewrite(self, routine: Routine) -> Any:
        self._params.update(routine.params)
        return super().rewrite(routine)

    def _fused(self, value: Expr) -> Expr:
        if not value._traits & node.ROUNDS:
            return value
        if isinstance(value, Call):
            return Call(self.routine(value.function), tuple(map(self._fused, value.args)))
        value = value._map(self._fused)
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
        """One operation on variables can only be done one way, and so can a fused pair."""
        operations = _operations(value)
        if any(isinstance(arg, Const | Broadcast) for it in operations for arg in it.args):
            return True
        is_pair = sorted(it.name for it in operations) in (["*", "+"], ["*", "-"])
        return len(operations) > 1 and not (self._fuse and is_pair and _is(value, "+", "-"))

    def _If(self, branch: If) -> list[Statement]:
        before: list[Statement] = []
        if not self._fuse and self._is_at_risk(branch.condition):
            branch = branch._with(condition=self._held(branch.condition, before))
        return [*before, branch._map(self.visit)]

    def _While(self, loop: While) -> Statement:
        if not self._fuse and self._is_at_risk(loop.condition):
            test = If(negation(loop.condition), (Break(),))
            loop = While(Const(boolean, True), (test, *loop.body))
        return loop._map(self.visit)


def _is(value: Any, *names: str) -> bool:
    return isinstance(value, Op) and value.name in names


def _rounds(value: Any) -> bool:
    return _is(value, "+", "-", "*", "/") and kind_of(value.type) == "f"


def _operations(value: Expr) -> list[Op]:
    return list(filter(_rounds, value.walk())) if value._traits & node.ROUNDS else []
