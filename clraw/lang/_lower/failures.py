"""Asserts and bounds checks, as reports to a status buffer.

A work-item that fails returns. If the kernel has a barrier it must stay with its group instead, and
with bounds checks it may be in mid-expression. There it runs on, and writes no more.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

from clraw._base.errors import BuildError
from clraw._types.dtypes import boolean, i32, i64, void
from clraw.lang._ir import node
from clraw.lang._ir.expressions import Call, Const, Id, Load, Op, Select, Var
from clraw.lang._ir.functions import Function, Kernel, Routine
from clraw.lang._ir.making import converted, negation, number_in, zero
from clraw.lang._ir.node import Expr, Statement
from clraw.lang._ir.places import Atomic, root_of, space_of
from clraw.lang._ir.statements import (
    Allocate,
    Assert,
    Body,
    Break,
    Evaluate,
    If,
    Let,
    Return,
    Store,
    While,
)
from clraw.lang._ir.types import Array
from clraw.lang._ir.uniformity import check_barriers
from clraw.lang._lower.indices import length
from clraw.lang._lower.rewriter import Rewriter
from clraw.lang._lower.sequence import held_steady, pinned
from clraw.lang._lower.target import STATUS_WORDS, Extras, Site, Supplied, Target

_ZERO = Const(i32, 0)


class Reporter:
    """Makes the calls that note a failure. Of many, the first is kept."""

    def __init__(self, extras: Extras, target: Target) -> None:
        self._extras, self._target = extras, target

    def number(self, site: Site) -> Const:
        return Const(i32, self._extras.site(site))

    def report(self, site: Expr, index: Expr = _ZERO, limit: Expr = _ZERO) -> Statement:
        return Evaluate(Call(self._function, (site, index, limit)))

    def overrule(self, site: Site) -> Body:
        """Report a failure that may have caused others of this kernel, and so replaces them."""
        number, word = self.number(site), Load(self._status, (_ZERO,))
        first, last = self._code(Const(i32, 1)), self._code(number)
        is_own = Op("and", Op(">=", word, first), Op("<=", word, last))
        return self.report(number), If(is_own, (Store(word, last),))

    def _code(self, number: Expr) -> Expr:
        """What the status buffer holds for a site. On a device, other kernels share the buffer."""
        if not self._target.is_device:
            return number
        return Op("+", self._extras.param(Supplied("first_site"), "first_site", i32), number)

    @property
    def _status(self) -> Var:
        return self._extras.param(Supplied("status"), "status", Array(i32))

    @cached_property
    def _function(self) -> Function:
        params = site, index, limit = tuple(Var(name, i32) for name in ("site", "index", "limit"))
        words = [Load(self._status, (Const(i32, at),)) for at in range(STATUS_WORDS)]
        ids = (Id("global_id", axis) for axis in range(self._target.ndim))
        details = [*map(Store, words[1:], ids), Store(words[4], index), Store(words[5], limit)]
        exchange = Atomic("compare_exchange", words[0], (_ZERO, self._code(site)))
        claim = Let(Var("earlier", i32), exchange)
        body = claim, If(Op("==", claim.var, 0), tuple(details))
        # A new Function would refuse a hidden parameter as out of scope.
        return Function("report", params, ())._with(body=body)


class Failures(Rewriter):
    wanted = node.ASSERTS | node.READS | node.LOOPS

    def __init__(self, target: Target, reporter: Reporter) -> None:
        super().__init__()
        self._checks_bounds, self._reporter = target.checks_bounds, reporter
        self._failed = Load(Var("failed", Array(boolean, (1,), "item")), (_ZERO,))
        self._runs_on = self._uses_flag = False
        self._ends_loops = True  # which a failed item might never leave
        self._results: list[Any] = []  # the type of each routine under way
        self._checkers: dict[Any, Function] = {}

    def kernel(self, kernel: Kernel) -> Kernel:
        if not (self._checks_bounds or kernel._traits & node.ASSERTS):
            return kernel
        self._runs_on = self._checks_bounds or bool(kernel._traits & node.WAITS)
        helpers = kernel._routines()[:-1]
        self._uses_flag = self._runs_on or any(it._traits & node.ASSERTS for it in helpers)
        original, kernel = kernel, self.routine(kernel)
        try:
            check_barriers(kernel)
        except BuildError:  # a loop decides how often the group meets, so all must finish it
            self._ends_loops, self._routines = False, {}
            kernel = self.routine(original)
        if not self._uses_flag:
            return kernel
        flag: Any = self._failed.array
        return kernel._with(body=(Allocate(flag), self._set(False), *kernel.body))

    def rewrite(self, routine: Routine) -> Any:
        self._results.append(getattr(routine, "result", void))
        rewritten = super().rewrite(routine)
        self._results.pop()
        return rewritten

    def _set(self, has_failed: bool) -> Statement:
        return Store(self._failed, Const(boolean, has_failed))

    def _leave(self) -> Return:
        return Return(None if self._results[-1] is void else zero(self._results[-1]))

    def _Assert(self, check: Assert) -> Statement:
        condition = negation(self.visit(check.condition))
        body = [self._reporter.report(self._reporter.number(Site(check.message, check.where)))]
        body += [self._set(True)] if self._uses_flag else []
        body += [] if self._runs_on else [self._leave()]
        return If(condition, tuple(body))

    def _While(self, loop: While) -> Statement:
        loop = loop._map(self.visit)
        if not (self._runs_on and self._ends_loops) or loop._traits & node.WAITS:
            return loop
        stop = If(self._failed, (Break(),))
        return While(loop.condition, (stop, *loop.body))

    def _simple(self, statement: Any) -> list[Statement]:
        value, before = statement.value, list[Statement]()
        may_fail = isinstance(value, Call) and value._traits & node.ASSERTS
        statement = statement._map(self.visit)
        if not self._runs_on:
            is_over = may_fail and not isinstance(statement, Return)
            return [statement, If(self._failed, (self._leave(),))] if is_over else [statement]
        if isinstance(value, Atomic):
            atomic = statement.value
            place = pinned(atomic.place, before)
            values = tuple(held_steady(it, before) for it in atomic.values)
            masked = Select(self._failed, zero(atomic.type), Atomic(atomic.name, place, values))
            if isinstance(statement, Evaluate):
                return [*before, If(negation(self._failed), (Evaluate(masked.otherwise),))]
            return [*before, statement._with(value=masked)]
        if isinstance(statement, Store) and space_of(statement.place):
            value = held_steady(statement.value, before) if self._checks_bounds else statement.value
            place = pinned(statement.place, before) if self._checks_bounds else statement.place
            # Its group may decide by shared memory how often to meet at a barrier.
            if self._checks_bounds or space_of(place) in ("global", "image"):
                return [*before, If(negation(self._failed), (Store(place, value),))]
        return [statement]

    _Let = _Store = _Evaluate = _Return = _simple

    def _Load(self, load: Load) -> Expr:
        load = load._map(self.visit)
        if not self._checks_bounds:
            return load
        indices = (self._checked(load, axis, index) for axis, index in enumerate(load.indices))
        return Load(load.array, tuple(indices))

    def _checked(self, load: Load, axis: int, index: Expr) -> Expr:
        limit = length(load.array, axis)
        if isinstance(index, Const) and 0 <= index.value < (number_in(limit) or 0):
            return index
        name = getattr(root_of(load), "name", "an array").replace("{", "{{").replace("}", "}}")
        part = f"axis {axis} of " if len(load.indices) > 1 else ""
        message = f"the index {{index}} is outside {part}{name}, of length {{length}}"
        site = self._reporter.number(Site(message, load.where, is_bounds_check=True))
        index = converted(index, i64 if index.type.itemsize == 8 else i32)
        return Call(self._checker(index.type), (index, limit, site))

    def _checker(self, dtype: Any) -> Function:
        if dtype not in self._checkers:
            params = index, limit, site = Var("index", dtype), Var("limit", i32), Var("site", i32)
            is_inside = Op("and", Op(">=", index, 0), Op("<", index, converted(limit, dtype)))
            narrow = index if dtype is i32 else Op("max", Op("min", index, 2**31 - 1), -(2**31))
            body = (
                If(is_inside, (Return(converted(index, i32)),)),
                self._reporter.report(site, converted(narrow, i32), limit),
                self._set(True),
                Return(_ZERO),
            )
            self._checkers[dtype] = Function("checked", params, body, i32)
        return self._checkers[dtype]
