"""Refuses a barrier that only some of a group's work-items may reach: it would hang a device."""

from __future__ import annotations

from typing import Any

from clraw.lang._ir import node
from clraw.lang._ir.expressions import Call, Id, LetIn, Var
from clraw.lang._ir.functions import Kernel, Routine
from clraw.lang._ir.node import Expr
from clraw.lang._ir.places import Atomic, root_of, space_of
from clraw.lang._ir.statements import (
    Barrier,
    Body,
    Break,
    Continue,
    For,
    If,
    Let,
    Return,
    Store,
    While,
)

_SKIPPED = (
    "every work-item of a group must reach this barrier, and whether one does depends on its "
    "global_id or local_id. Move it out of that `if` or loop, or decide by group_id"
)
_LEFT = (
    "only some work-items return here, and the rest would wait for them at the barrier on line "
    "{}. Put their work under an `if` instead, and keep the barrier outside it"
)


def check_barriers(kernel: Kernel) -> None:
    if kernel._traits & node.WAITS:
        _Flow({}, set(), is_split=False).block(kernel.body)


class _Flow:
    """Follows one routine, with the variables that may differ between a group's work-items."""

    def __init__(self, results: dict[Any, _Flow], varying: set[Any], is_split: bool) -> None:
        self._results = results  # for each function, by what varies when it is called
        self._varying = varying
        self._is_split = is_split  # whether only some work-items may be running
        self._has_jumped = False  # whether some may have left this turn of the loop
        self._left: Return | None = None  # the first that only some may have taken
        self._gives_varying = False

    def block(self, body: Body) -> None:
        for statement in body:
            self._statement(statement)

    def _statement(self, it: Any) -> None:
        is_partial = self._is_split or self._has_jumped
        if isinstance(it, If):
            self._branch(it)
        elif isinstance(it, For | While):
            self._loop(it)
        elif isinstance(it, Barrier):
            self._barrier(it)
        elif isinstance(it, Break | Continue):
            self._has_jumped = is_partial
        elif isinstance(it, Let):
            self._set(it.var, self._varies(it.value))
        elif isinstance(it, Store):
            varies = self._varies(it.value) or is_partial
            if isinstance(it.place, Var):
                self._set(it.place, varies)
            elif (self._varies(it.place) or varies) and space_of(it.place) in ("", "private"):
                self._varying.add(root_of(it.place))
        else:
            varies = any(list(map(self._varies, it.children)))
            if isinstance(it, Return):
                self._gives_varying |= varies or is_partial
                self._left = self._left or (it if is_partial else None)

    def _set(self, var: Var, varies: bool) -> None:
        (self._varying.add if varies else self._varying.discard)(var)

    def _barrier(self, barrier: Barrier) -> None:
        if self._left:
            raise self._left.where._error(_LEFT.format(barrier.where.line))
        if self._is_split or self._has_jumped:
            raise barrier.where._error(_SKIPPED)

    def _branch(self, it: If) -> None:
        was_split = self._is_split
        self._is_split |= self._varies(it.condition)
        before = set(self._varying)
        self.block(it.then)
        after_then, self._varying = self._varying, before
        self.block(it.otherwise)
        self._varying |= after_then
        self._is_split = was_split

    def _loop(self, loop: For | While) -> None:
        outside = self._is_split, self._has_jumped
        if isinstance(loop, For):
            self._set(loop.var, any(list(map(self._varies, loop.children[1:4]))))
        seen = None
        while seen != (state := (set(self._varying), self._has_jumped, self._left)):
            seen = state
            self._is_split |= self._varies(loop.children[0])
            self.block(loop.body)
            self._varying |= state[0]
        self._is_split, self._has_jumped = outside

    def _varies(self, value: Expr) -> bool:
        if isinstance(value, Var):
            return value in self._varying or space_of(value) == "item"
        if isinstance(value, Id):
            return value.name in ("global_id", "local_id")
        if isinstance(value, LetIn):
            self._set(value.var, self._varies(value.value))
            return self._varies(value.body)
        operands = list(map(self._varies, value.children))
        if isinstance(value, Call):
            return self._call(value, operands)
        return isinstance(value, Atomic) or any(operands)

    def _call(self, call: Call, operands: list[bool]) -> bool:
        function: Routine = call.function
        is_split = self._is_split or self._has_jumped
        if self._left and function._traits & node.WAITS:
            self._barrier(next(it for it in function._everything() if isinstance(it, Barrier)))
        key = function, is_split, *operands
        if key not in self._results:
            varying = {it for it, varies in zip(function.params, operands, strict=True) if varies}
            self._results[key] = _Flow(self._results, varying, is_split)
            self._results[key].block(function.body)
        flow = self._results[key]
        for param, arg in zip(function.params, call.args, strict=True):
            if space_of(param) == "private" and param in flow._varying:
                self._varying.add(root_of(arg))
        return flow._gives_varying
