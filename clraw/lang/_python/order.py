"""Python's order of evaluation: each effect happens once, and after the reads written before it.

An effect is emitted as a statement at once, so the values that the front end passes around can be
repeated, dropped and reordered. A read that must precede it gets a temporary in the next attempt.
"""

import ast
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from clraw._types.dtypes import boolean, void
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import name_for
from clraw.lang._python.casts import cast, own_type, typed
from clraw.lang._python.packing import unflattened
from clraw.lang._python.values import NewArray, Results, Row, is_memory, is_static
from clraw.lang._python.variables import Variables
from clraw.lang._python.views import Views, is_place
from clraw.lang._python.weak import marked


class Order:
    """Puts values in temporaries where the order matters, and emits effects in source order."""

    def __init__(self, variables: Variables) -> None:
        self.variables, self.flow, self.views = variables, variables.flow, Views(variables)
        self.reads: list[ast.AST] = []  # of this statement, which nothing has used yet
        self.effects = 0  # how many have been emitted
        self.temporaries = variables.temporaries
        self.counters: set[ir.Expr] = set()

    def sequenced(self, node: ast.AST, value: Any, mark: int) -> Any:
        """Emit a node's effects, and return its value. `reads[mark:]` are its operands' reads."""
        if isinstance(value, ir.Expr):
            if value._traits & ir.EFFECTS:
                return self._emit_effect(value, mark)
            if not value._traits & ir.READS:
                del self.reads[mark:]
                return value
            if is_place(value) or is_memory(value) or value.type is void:
                return value
        elif isinstance(value, ir.Statement):
            return self._emit_effect(value, mark)
        elif isinstance(value, Results):
            call, is_effect = value.call, value.call._traits & ir.EFFECTS
            packed = self._emit_effect(call, mark) if is_effect else self.evaluated(call)
            items = (
                marked(cast(ir.Member(packed, f"item{at}"), kind.dtype), kind.is_weak)
                for at, kind in enumerate(value.kinds)
            )
            return unflattened(value.layout, items)
        elif isinstance(value, NewArray) and value.is_typed and value.values:
            pass  # a copy, which has read its elements
        elif not isinstance(value, tuple) or is_static(value):
            return value
        del self.reads[mark:]
        if node in self.variables.inferred.before_effects:
            return self.evaluated(value)
        self.reads.append(node)
        return value

    def _emit_effect(self, effect: Any, mark: int) -> Any:
        inferred = self.variables.inferred
        inferred.note(inferred.before_effects, self.reads[:mark])
        del self.reads[mark:]
        self.effects += 1
        if isinstance(effect, ir.Expr) and effect.type is not void:
            return self.evaluated(effect)
        return self.variables.emit(ir.Evaluate(effect) if isinstance(effect, ir.Expr) else effect)

    def inlined(self, translate: Callable[..., Any], *args: Any) -> Any:
        """Translate a value that is used once, right away, so that an effect needs no temporary."""
        statements = self.variables.statements
        mark, value = len(statements), translate(*args)
        last = statements[-1] if len(statements) > mark else None
        if isinstance(last, ir.Let) and last.var is value and last.value._traits & ir.EFFECTS:
            statements.pop()
            return last.value
        return value

    def lazily(self, translate: Callable[..., Any], *args: Any) -> Any:
        """Translate an operand that may be skipped or repeated, with its effects kept inside it."""
        statements, reads = self.variables.statements, self.reads
        mark, self.reads = len(statements), []
        with self.flow.aside():
            value = self.inlined(translate, *args)
        self.reads = reads
        while len(statements) > mark:
            last = statements.pop()
            last = _as_let(last) if isinstance(last, ir.Assert) else last
            if not isinstance(last, ir.Let) or isinstance(value, tuple):
                raise TypeError("this call may be skipped: write it in an `if` statement")
            value = ir.LetIn(last.var, last.value, typed(value))
        return value

    def evaluated(self, value: Any, always: bool = False) -> Any:
        """A value that is evaluated now, into a temporary if need be, and can be used again."""
        if isinstance(value, tuple):
            return tuple(self.evaluated(item, always) for item in value)
        if isinstance(value, NewArray):
            return replace(value, values=self.evaluated(value.values, always))
        if isinstance(value, Row):
            return Row(self.fix_indices(value.array), self.evaluated(value.indices, always))
        if not isinstance(value, ir.Expr) or isinstance(value, ir.Const):
            return value
        if is_memory(value) or self.views.is_kept(value):
            return self.fix_indices(value)
        is_constant = value in self.temporaries or value in self.counters
        if isinstance(value, ir.Var) and (is_constant or not always):
            return value
        own_type(value)
        var = self.variables.temporary(name_for(value), value)
        self.views.note_copy(var, value)
        return var

    def fix_indices(self, place: Any) -> Any:
        """A place with its indices evaluated now, so that later assignments do not move it."""
        if isinstance(place, ir.Load):
            indices = tuple(map(self._index, place.indices))
            return ir.Load(self.fix_indices(place.array), indices, place.where)
        return place._map(self.fix_indices) if isinstance(place, ir.Member | ir.Shuffle) else place

    def _index(self, index: ir.Expr) -> Any:
        is_slice = type(index) is ir.Ramp
        return index._map(self._index) if is_slice else self.evaluated(index, always=True)

    def repeatable(self, place: Any) -> Any:
        """A place that can appear twice in one statement, since it declares no variable."""
        if isinstance(place, ir.Access | ir.Ramp):
            return place._map(self.repeatable)
        has_lets = isinstance(place, ir.Expr) and place._traits & ir.LETS
        return self.evaluated(place) if has_lets else place


def _as_let(check: ir.Assert) -> ir.Let:
    """An assert in a form that can be part of an expression."""
    holds = ir.Var("holds", boolean)
    body = check._with(condition=holds), ir.Return(holds)
    call = ir.Call(ir.Function("require", (holds,), body, boolean), (check.condition,))
    return ir.Let(ir.Var("checked", boolean), call)
