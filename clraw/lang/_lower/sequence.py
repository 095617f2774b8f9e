"""Gives each effect a statement of its own, since C does not say in which order operands go.

Afterwards there is no LetIn, and an atomic operation, or a call that does more than compute, is the
whole value of a Let, a Store to a Var, an Evaluate or a Return.
"""

from typing import Any

from clraw._types.dtypes import DType, boolean
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import hoisted, name_for, negation, zero
from clraw.lang._lower.rewriter import Rewriter

_TO_HOIST = ir.EFFECTS | ir.LETS


class Sequence(Rewriter):
    wanted = _TO_HOIST | ir.CALLS

    def _simple(self, statement: Any) -> Any:
        if not statement._traits & _TO_HOIST and type(statement) is not ir.Evaluate:
            return statement._map(self.visit)
        before: list[ir.Statement] = []
        is_whole = isinstance(statement, ir.Let | ir.Evaluate | ir.Return) or (
            isinstance(statement, ir.Store) and isinstance(statement.place, ir.Var)
        )
        if is_whole and statement.value:
            last = statement._with(value=self._value(statement.value, before, is_whole=True))
            if isinstance(last, ir.Evaluate) and not last.value._traits & ir.EFFECTS:
                return before
        else:
            last = self._operands(statement, before)
        return [*before, last]

    _Let = _Store = _Evaluate = _Return = _Assert = _If = _For = _simple
    _Print = _Element = _Keep = _simple

    def _While(self, loop: ir.While) -> ir.Statement:
        before: list[ir.Statement] = []
        condition, body = self._value(loop.condition, before), self.block(loop.body)
        if not before:
            return ir.While(condition, body)
        leave = ir.If(negation(condition), (ir.Break(),))
        return ir.While(ir.Const(boolean, True), (*before, leave, *body))

    def _value(self, value: ir.Expr, out: list[ir.Statement], is_whole: bool = False) -> ir.Expr:
        """An expression with no effects, once the statements that this adds to `out` have run."""
        if not value._traits & _TO_HOIST:
            return self.visit(value)  # type: ignore[no-any-return]
        if isinstance(value, ir.LetIn):
            out.append(ir.Let(value.var, self._value(value.value, out, is_whole=True)))
            return self._value(value.body, out, is_whole)
        is_lazy = isinstance(value, ir.Select) or ir.is_op(value, "and", "or")
        if is_lazy and value.children[0].type is boolean and _any_to_hoist(value.children[1:]):
            return self._branches(value, out)
        value = self._operands(value, out)
        if isinstance(value, ir.Call):
            value = ir.Call(self.routine(value.function), value.args)
        is_inner_effect = value._traits & ir.EFFECTS and not is_whole
        return hoisted(name_for(value), value, out) if is_inner_effect else value

    def _operands(self, parent: Any, out: list[ir.Statement]) -> Any:
        """A node with its operands' effects hoisted, and with them the reads that come earlier."""
        effects = (isinstance(arg, ir.Expr) and arg._traits & ir.EFFECTS for arg in parent.children)
        last_effect = max((at for at, has_effect in enumerate(effects) if has_effect), default=0)
        positions = iter(range(len(parent.children)))

        def operand(child: Any) -> Any:
            position = next(positions)
            if isinstance(child, ir.Statement):
                return self.visit(child)
            child = self._value(child, out)
            if position >= last_effect:
                return child
            is_place = isinstance(parent, ir.Atomic) and position == 0
            return hoist_indices(child, out) if is_place else hoist_value(child, out)

        return parent._map(operand)

    def _branches(self, value: Any, out: list[ir.Statement]) -> ir.Expr:
        condition = self._value(value.children[0], out)
        result = ir.Var("choice", value.type)

        def branch(operand: ir.Expr) -> tuple[ir.Statement, ...]:
            inner: list[ir.Statement] = []
            last = ir.Store(result, self._value(operand, inner, is_whole=True))
            return (*inner, last)

        if isinstance(value, ir.Select):
            out.append(ir.Let(result, zero(value.type)))
            out.append(ir.If(condition, branch(value.then), branch(value.otherwise)))
        else:
            out.append(ir.Let(result, condition))
            is_undecided = result if value.name == "and" else negation(result)
            out.append(ir.If(is_undecided, branch(value.args[1])))
        return result


def _any_to_hoist(values: tuple[ir.Expr, ...]) -> bool:
    return any(value._traits & _TO_HOIST for value in values)


def hoist_value(value: ir.Expr, out: list[ir.Statement]) -> Any:
    """A value that later effects cannot change: a temporary, if it reads memory or calls."""
    if not isinstance(value.type, DType):
        return hoist_indices(value, out)
    return hoisted(name_for(value), value, out) if value._traits & (ir.READS | ir.CALLS) else value


def hoist_indices(place: Any, out: list[ir.Statement]) -> Any:
    """A place whose indices later effects cannot change."""

    def hoist(child: ir.Expr) -> Any:
        is_place = child is place.children[0] and not isinstance(place, ir.Ramp)
        return (hoist_indices if is_place or type(child) is ir.Ramp else hoist_value)(child, out)

    return place._map(hoist) if isinstance(place, ir.Access | ir.Ramp) else place
