"""Gives each effect a statement of its own, since C does not say in which order operands go.

Afterwards there is no LetIn, and an atomic operation, or a call that does more than compute, is the
whole value of a Let, a Store to a Var, an Evaluate or a Return.
"""

from __future__ import annotations

from typing import Any

from clraw._types.dtypes import DType, boolean
from clraw.lang._ir import node
from clraw.lang._ir.expressions import (
    Call,
    Const,
    LetIn,
    Load,
    Member,
    Op,
    Ramp,
    Select,
    Shuffle,
    Var,
)
from clraw.lang._ir.making import name_for, negation, zero
from clraw.lang._ir.node import Expr, Statement
from clraw.lang._ir.places import Atomic
from clraw.lang._ir.statements import Break, Evaluate, If, Let, Return, Store, While
from clraw.lang._lower.rewriter import Rewriter

_TO_HOIST = node.EFFECTS | node.LETS
_LAZY = ("and", "or")


class Sequence(Rewriter):
    wanted = _TO_HOIST | node.CALLS

    def _simple(self, statement: Any) -> list[Statement]:
        before: list[Statement] = []
        is_whole = isinstance(statement, Let | Evaluate | Return) or (
            isinstance(statement, Store) and isinstance(statement.place, Var)
        )
        if is_whole and statement.value:
            last = statement._with(value=self._value(statement.value, before, is_whole=True))
            if isinstance(last, Evaluate) and not last.value._traits & node.EFFECTS:
                return before
        else:
            last = self._operands(statement, before)
        return [*before, last]

    _Let = _Store = _Evaluate = _Return = _Assert = _If = _For = _simple

    def _While(self, loop: While) -> Statement:
        before: list[Statement] = []
        condition, body = self._value(loop.condition, before), self.block(loop.body)
        if not before:
            return While(condition, body)
        return While(Const(boolean, True), (*before, If(negation(condition), (Break(),)), *body))

    def _value(self, value: Expr, out: list[Statement], is_whole: bool = False) -> Expr:
        """An expression with no effects, once the statements that this adds to `out` have run."""
        if not value._traits & _TO_HOIST:
            return self.visit(value)  # type: ignore[no-any-return]
        if isinstance(value, LetIn):
            out.append(Let(value.var, self._value(value.value, out, is_whole=True)))
            return self._value(value.body, out, is_whole)
        is_lazy = isinstance(value, Select) or (isinstance(value, Op) and value.name in _LAZY)
        if is_lazy and value.children[0].type is boolean and _any_to_hoist(value.children[1:]):
            return self._branches(value, out)
        value = self._operands(value, out)
        if isinstance(value, Call):
            value = Call(self.routine(value.function), value.args)
        return value if is_whole or not value._traits & node.EFFECTS else _held(value, out)

    def _operands(self, parent: Any, out: list[Statement]) -> Any:
        """A node whose operands have no effects. Those before the last effect are held."""
        operands = ((at, it) for at, it in enumerate(parent.children) if isinstance(it, Expr))
        last_effect = max((at for at, it in operands if it._traits & node.EFFECTS), default=0)
        positions = iter(range(len(parent.children)))

        def operand(child: Any) -> Any:
            position = next(positions)
            if isinstance(child, Statement):
                return self.visit(child)
            child = self._value(child, out)
            if position >= last_effect:
                return child
            is_place = isinstance(parent, Atomic) and position == 0
            return pinned(child, out) if is_place else held_steady(child, out)

        return parent._map(operand)

    def _branches(self, value: Any, out: list[Statement]) -> Expr:
        condition = self._value(value.children[0], out)
        result = Var("choice", value.type)

        def branch(operand: Expr) -> tuple[Statement, ...]:
            inner: list[Statement] = []
            last = Store(result, self._value(operand, inner, is_whole=True))
            return (*inner, last)

        if isinstance(value, Select):
            out.append(Let(result, zero(value.type)))
            out.append(If(condition, branch(value.then), branch(value.otherwise)))
        else:
            out.append(Let(result, condition))
            is_undecided = result if value.name == "and" else negation(result)
            out.append(If(is_undecided, branch(value.args[1])))
        return result


def _any_to_hoist(values: tuple[Expr, ...]) -> bool:
    return any(value._traits & _TO_HOIST for value in values)


def _held(value: Expr, out: list[Statement]) -> Var:
    out.append(Let(var := Var(name_for(value), value.type), value))
    return var


def held_steady(value: Expr, out: list[Statement]) -> Any:
    """A value that later effects cannot change."""
    if not isinstance(value.type, DType):
        return pinned(value, out)
    return _held(value, out) if value._traits & (node.READS | node.CALLS) else value


def pinned(place: Any, out: list[Statement]) -> Any:
    """A place whose indices have been worked out."""

    def pin(child: Expr) -> Any:
        is_place = child is place.children[0] and not isinstance(place, Ramp)
        return (
            pinned(child, out) if is_place or isinstance(child, Ramp) else held_steady(child, out)
        )

    return place._map(pin) if isinstance(place, Load | Member | Shuffle | Ramp) else place
