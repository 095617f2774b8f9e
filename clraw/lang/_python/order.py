"""Python's order of evaluation: each effect happens once, and after the reads written before it.

An effect becomes a statement as soon as it is met, so the values that the front end passes around
can be repeated, dropped and reordered. A read that it overtakes gets a name in the next try.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from clraw._types.dtypes import void
from clraw.lang._ir.expressions import Const, LetIn, Load, Member, Ramp, Shuffle, Var
from clraw.lang._ir.making import name_for
from clraw.lang._ir.node import EFFECTS, LETS, READS, Expr, Statement
from clraw.lang._ir.statements import Evaluate, Let
from clraw.lang._python.values import Results, Row, cast, is_memory, is_static, type_alone, typed
from clraw.lang._python.variables import Variables
from clraw.lang._python.views import Views, is_place, is_view


class Order:
    """Names values where they must be evaluated, and emits each effect in its turn."""

    def __init__(self, variables: Variables) -> None:
        self.variables, self.views = variables, Views(variables)
        self.reads: list[ast.AST] = []  # of this statement, which nothing has used yet
        self.effects = 0  # how many have been emitted
        self.temporaries: set[Expr] = set()
        self.counters: set[Expr] = set()

    def settled(self, node: ast.AST, value: Any, mark: int) -> Any:
        """A node's value with its effects done. Its operands made the reads from `mark` on."""
        if isinstance(value, Expr):
            if value._traits & EFFECTS:
                return self._done(value, mark)
            if not value._traits & READS:
                del self.reads[mark:]
                return value
            if is_place(value) or is_memory(value) or value.type is void:
                return value
        elif isinstance(value, Statement):
            return self._done(value, mark)
        elif isinstance(value, Results):
            is_effect = value.call._traits & EFFECTS
            packed = self._done(value.call, mark) if is_effect else self.held(value.call)
            return tuple(cast(Member(packed, f"item{at}"), it) for at, it in enumerate(value.types))
        elif not isinstance(value, tuple) or is_static(value):
            return value
        del self.reads[mark:]
        if node in self.variables.lessons.overtaken:
            return self.held(value)
        self.reads.append(node)
        return value

    def _done(self, effect: Any, mark: int) -> Any:
        lessons = self.variables.lessons
        lessons.learn(lessons.overtaken, self.reads[:mark])
        del self.reads[mark:]
        self.effects += 1
        if isinstance(effect, Expr) and effect.type is not void:
            return self.held(effect)
        return self.variables.emit(Evaluate(effect) if isinstance(effect, Expr) else effect)

    def directly(self, translate: Callable[..., Any], *args: Any) -> Any:
        """A value that is used at once, and only once. If it is an effect, it needs no name."""
        statements = self.variables.statements
        mark, value = len(statements), translate(*args)
        last = statements[-1] if len(statements) > mark else None
        if isinstance(last, Let) and last.var is value and last.value._traits & EFFECTS:
            statements.pop()
            return last.value
        return value

    def lazily(self, translate: Callable[..., Any], *args: Any) -> Any:
        """An operand that may be skipped or repeated, and so keeps its effects inside itself."""
        statements, reads = self.variables.statements, self.reads
        mark, self.reads = len(statements), []
        value = self.directly(translate, *args)
        self.reads = reads
        while len(statements) > mark:
            last = statements.pop()
            if not isinstance(last, Let) or isinstance(value, tuple):
                raise TypeError("this call may be skipped: write it in an `if` statement")
            value = LetIn(last.var, last.value, typed(value))
        return value

    def held(self, value: Any, always: bool = False) -> Any:
        """A value that is evaluated here and now, and can be used again."""
        if isinstance(value, tuple):
            return tuple(self.held(item, always) for item in value)
        if isinstance(value, Row):
            return Row(self.fixed(value.array), self.held(value.indices, always))
        if not isinstance(value, Expr) or isinstance(value, Const):
            return value
        if is_memory(value) or (self.views.are_kept and is_view(value)):
            return self.fixed(value)
        is_steady = value in self.temporaries or value in self.counters
        if isinstance(value, Var) and (is_steady or not always):
            return value
        type_alone(value)
        var = self.variables.temporary(name_for(value), value)
        self.temporaries.add(var)
        self.views.note_copy(var, value)
        return var

    def fixed(self, place: Any) -> Any:
        """A place that stays the same one, whatever happens to the variables in its indices."""
        if isinstance(place, Load):
            indices = (
                it._map(self._index) if type(it) is Ramp else self._index(it)
                for it in place.indices
            )
            return Load(self.fixed(place.array), tuple(indices), place.where)
        return place._map(self.fixed) if isinstance(place, Member | Shuffle) else place

    def _index(self, index: Expr) -> Any:
        return self.held(index, always=True)

    def pinned(self, place: Any) -> Any:
        """A place that can be written twice in one statement."""
        if isinstance(place, Load | Member | Shuffle | Ramp):
            return place._map(self.pinned)
        return self.held(place) if isinstance(place, Expr) and place._traits & LETS else place
