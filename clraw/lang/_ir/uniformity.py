"""Refuses a barrier that only some of a group's work-items may reach: it would hang a device."""

from __future__ import annotations

import itertools
from typing import Any

from clraw.lang import _ir as ir

_SKIPPED = (
    "every work-item of a group must reach this {}, and whether one does depends on its "
    "global_id or local_id. Move it out of that `if`, `and`, `or` or loop, or decide by group_id"
)
_LEFT = (
    "only some work-items return here, and the rest would wait for them at the {0} on line "
    "{1}. Put their work under an `if` instead, and keep the {0} outside it"
)


def check_barriers(kernel: ir.Kernel) -> None:
    if kernel._traits & ir.WAITS:
        _Flow({}, {}, set(), is_split=False).block(kernel.body)


def uniform_nodes(kernel: ir.Kernel) -> set[ir.Node]:
    """The loops, Loads and Asserts that all of a group's work-items always run alike."""
    found: dict[ir.Node, bool] = {}
    _Flow({}, found, set(), is_split=False).block(kernel.body)
    return {node for node, is_uniform in found.items() if is_uniform}


class _Flow:
    """Follows one routine, with the variables that may differ between a group's work-items."""

    def __init__(
        self,
        results: dict[Any, _Flow],
        uniform: dict[ir.Node, bool],
        varying: set[Any],
        is_split: bool,
    ) -> None:
        self._results = results  # for each function, by what varies when it is called
        self._uniform = uniform  # for loops, Loads and Asserts, whether they have been so far
        self._varying = varying
        self._is_split = is_split  # whether only some work-items may be running
        self._has_jumped = False  # whether some may have left this iteration
        self._left: ir.Return | None = None  # the first that only some may have taken
        self._gives_varying = False

    def block(self, body: ir.Body) -> None:
        for statement in body:
            self._statement(statement)

    def _statement(self, statement: Any) -> None:
        is_partial = self._is_split or self._has_jumped
        if isinstance(statement, ir.If):
            self._branch(statement)
        elif isinstance(statement, ir.For | ir.While):
            self._loop(statement)
        elif isinstance(statement, ir.Barrier):
            self._barrier(statement)
        elif isinstance(statement, ir.Break | ir.Continue):
            self._has_jumped = is_partial
        elif isinstance(statement, ir.Let):
            self._set(statement.var, self._varies(statement.value))
        elif isinstance(statement, ir.Store):
            place, varies = statement.place, self._varies(statement.value) or is_partial
            if isinstance(place, ir.Var):
                self._set(place, varies)
            elif (self._varies(place) or varies) and ir.space_of(place) in ("", "private"):
                self._varying.add(ir.root_of(place))
        else:
            varies = any(list(map(self._varies, statement.children)))
            if isinstance(statement, ir.Assert):
                self._note(statement, self._varies(statement.condition))
            if isinstance(statement, ir.Return):
                self._gives_varying |= varies or is_partial
                self._left = self._left or (statement if is_partial else None)

    def _set(self, var: ir.Var, varies: bool) -> None:
        (self._varying.add if varies else self._varying.discard)(var)

    def _barrier(self, barrier: ir.Barrier | ir.Group) -> None:
        name = f"group_{barrier.name}" if isinstance(barrier, ir.Group) else "barrier"
        if self._left:
            raise self._left.where._error(_LEFT.format(name, barrier.where.line))
        if self._is_split or self._has_jumped:
            raise barrier.where._error(_SKIPPED.format(name))

    def _branch(self, branch: ir.If) -> None:
        was_split = self._is_split
        self._is_split |= self._varies(branch.condition)
        before = set(self._varying)
        self.block(branch.then)
        after_then, self._varying = self._varying, before
        self.block(branch.otherwise)
        self._varying |= after_then
        self._is_split = was_split

    def _loop(self, loop: ir.For | ir.While) -> None:
        outside = self._is_split, self._has_jumped
        if isinstance(loop, ir.For):
            self._set(loop.var, any(list(map(self._varies, loop.children[1:4]))))
        seen = None
        while seen != (state := (set(self._varying), self._is_split, self._has_jumped, self._left)):
            seen = state
            self._is_split |= self._varies(loop.children[0])
            self.block(loop.body)
            self._varying |= state[0]
        self._note(loop, varies=False)
        self._is_split, self._has_jumped = outside

    def _note(self, node: ir.Node, varies: bool) -> None:
        differs = varies or self._is_split or self._has_jumped or self._left
        self._uniform[node] = self._uniform.get(node, True) and not differs

    def _varies(self, value: ir.Expr) -> bool:
        if isinstance(value, ir.Var):
            return value in self._varying or ir.space_of(value) == "item"
        if isinstance(value, ir.Id):
            return value.name in ("global_id", "local_id")
        if isinstance(value, ir.LetIn):
            self._set(value.var, self._varies(value.value))
            return self._varies(value.body)
        if isinstance(value, ir.Select) or ir.is_op(value, "and", "or"):
            return self._choice(*value.children)
        operands = list(map(self._varies, value.children))
        if isinstance(value, ir.Load):
            self._note(value, any(operands[1:]))
        if isinstance(value, ir.Call):
            return self._call(value, operands)
        if isinstance(value, ir.Group):
            self._barrier(value)
            return value.name == "scan" or any(operands[1:])
        if isinstance(value, ir.Subgroup):
            return value.name != "count"
        return isinstance(value, ir.Atomic) or any(operands)

    def _choice(self, condition: ir.Expr, *operands: ir.Expr) -> bool:
        """Follow operands that the condition may skip, as the branches of an `if` are followed."""
        was_split, is_divided = self._is_split, self._varies(condition)
        self._is_split |= is_divided
        varies = any(list(map(self._varies, operands)))
        self._is_split = was_split
        return is_divided or varies

    def _call(self, call: ir.Call, operands: list[bool]) -> bool:
        function: ir.Routine = call.function
        is_split = self._is_split or self._has_jumped or bool(self._left)
        if self._left and function._traits & ir.WAITS:
            self._barrier(function._all(ir.Barrier, ir.Group)[0])
        key = function, is_split, *operands
        if key not in self._results:
            varying = set(itertools.compress(function.params, operands))
            self._results[key] = _Flow(self._results, self._uniform, varying, is_split)
            self._results[key].block(function.body)
        flow = self._results[key]
        for param, arg in zip(function.params, call.args, strict=True):
            if ir.space_of(param) == "private" and param in flow._varying:
                self._varying.add(ir.root_of(arg))
        return flow._gives_varying
