"""Lowers asserts and bounds checks to reports in a status buffer.

A work-item that fails returns. It cannot if its group waits for it at a barrier, or if it is in the
middle of an expression, as with bounds checks. Then it continues, with its stores masked off.
"""

from functools import cached_property
from typing import Any

from clraw._base.errors import BuildError
from clraw._types.dtypes import boolean, i32, i64, void
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import converted, negation, number_in, zero
from clraw.lang._ir.types import Array
from clraw.lang._ir.uniformity import check_barriers
from clraw.lang._lower.indices import length
from clraw.lang._lower.rewriter import Rewriter
from clraw.lang._lower.sequence import hoist_indices, hoist_value
from clraw.lang._lower.target import STATUS_WORDS, Extras, Site, Supplied, Target

_ZERO = ir.Const(i32, 0)


class Reporter:
    """Builds the calls that report a failure. The status buffer keeps only the first."""

    def __init__(self, extras: Extras, target: Target) -> None:
        self._extras, self._target = extras, target

    def number(self, site: Site) -> ir.Const:
        return ir.Const(i32, self._extras.site(site))

    def report(self, site: ir.Expr, index: ir.Expr = _ZERO, limit: ir.Expr = _ZERO) -> ir.Statement:
        return ir.Evaluate(ir.Call(self._function, (site, index, limit)))

    def override(self, site: Site) -> ir.Body:
        """Report a failure that may have caused others, and so replaces them."""
        return self.report(number := self.number(site)), ir.Store(self._word(0), number)

    def _word(self, at: int) -> ir.Load:
        """A word of this kernel's status. On a device, other kernels share the buffer."""
        index: ir.Expr = ir.Const(i32, at)
        if self._target.is_device:
            index = ir.Op("+", self._extras.param(Supplied("slot"), "slot", i32), index)
        return ir.Load(self._status, (index,))

    @property
    def _status(self) -> ir.Var:
        return self._extras.param(Supplied("status"), "status", Array(i32))

    @cached_property
    def _function(self) -> ir.Function:
        site, index, limit = (ir.Var(name, i32) for name in ("site", "index", "limit"))
        words = [self._word(at) for at in range(STATUS_WORDS)]
        ids = (ir.Id("global_id", axis) for axis in range(self._target.ndim))
        details: ir.Body = *map(ir.Store, words[1:], ids), *map(ir.Store, words[4:], (index, limit))
        if self._target.is_device:  # which tells the order in which kernels have failed
            count = ir.Atomic("add", ir.Load(self._status, (_ZERO,)), (ir.Const(i32, 1),))
            order = ir.Let(ir.Var("order", i32), count)
            details += order, ir.Store(self._word(STATUS_WORDS), order.var)
        exchange = ir.Atomic("compare_exchange", words[0], (_ZERO, site))
        claim = ir.Let(ir.Var("earlier", i32), exchange)
        body = claim, ir.If(ir.Op("==", claim.var, 0), details)
        # A new Function would refuse a hidden parameter as out of scope.
        return ir.Function("report", (site, index, limit), ())._with(body=body)


class Failures(Rewriter):
    wanted = ir.ASSERTS | ir.READS | ir.LOOPS

    def __init__(self, target: Target, reporter: Reporter) -> None:
        super().__init__()
        self._checks_bounds, self._reporter = target.checks_bounds, reporter
        self._failed = ir.Load(ir.Var("failed", Array(boolean, (1,), "item")), (_ZERO,))
        self._continues = self._uses_flag = False
        self._ends_loops = True  # since a failed work-item might never leave one
        self._results: list[Any] = []  # the type of each routine that is being rewritten
        self._checkers: dict[Any, ir.Function] = {}

    def kernel(self, kernel: ir.Kernel) -> ir.Kernel:
        if not (self._checks_bounds or kernel._traits & ir.ASSERTS):
            return kernel
        self._continues = self._checks_bounds or bool(kernel._traits & ir.WAITS)
        helpers = kernel._routines()[:-1]
        self._uses_flag = self._continues or any(helper._traits & ir.ASSERTS for helper in helpers)
        original, kernel = kernel, self.routine(kernel)
        try:
            check_barriers(kernel)
        except BuildError:  # a loop decides how many barriers run, so no work-item may leave it
            self._ends_loops, self._routines = False, {}
            kernel = self.routine(original)
        if not self._uses_flag:
            return kernel
        flag: Any = self._failed.array
        return kernel._with(body=(ir.Allocate(flag), self._set(False), *kernel.body))

    def rewrite(self, routine: ir.Routine) -> Any:
        self._results.append(getattr(routine, "result", void))
        rewritten = super().rewrite(routine)
        self._results.pop()
        return rewritten

    def _set(self, has_failed: bool) -> ir.Statement:
        return ir.Store(self._failed, ir.Const(boolean, has_failed))

    def _leave(self) -> ir.Return:
        return ir.Return(None if self._results[-1] is void else zero(self._results[-1]))

    def _Assert(self, check: ir.Assert) -> ir.Statement:
        condition = negation(self.visit(check.condition))
        body = [self._reporter.report(self._reporter.number(Site(check.message, check.where)))]
        body += [self._set(True)] if self._uses_flag else []
        body += [] if self._continues else [self._leave()]
        return ir.If(condition, tuple(body))

    def _While(self, loop: ir.While) -> ir.Statement:
        loop = loop._map(self.visit)
        if not (self._continues and self._ends_loops) or loop._traits & ir.WAITS:
            return loop
        stop = ir.If(self._failed, (ir.Break(),))
        return ir.While(loop.condition, (stop, *loop.body))

    def _simple(self, statement: Any) -> list[ir.Statement]:
        value, before = statement.value, list[ir.Statement]()
        may_fail = isinstance(value, ir.Call) and value._traits & ir.ASSERTS
        statement = statement._map(self.visit)
        if not self._continues:
            is_over = may_fail and not isinstance(statement, ir.Return)
            return [statement, ir.If(self._failed, (self._leave(),))] if is_over else [statement]
        if isinstance(value, ir.Atomic):
            atomic = statement.value
            place = hoist_indices(atomic.place, before)
            values = tuple(hoist_value(operand, before) for operand in atomic.values)
            atomic = ir.Atomic(atomic.name, place, values)
            if isinstance(statement, ir.Evaluate):
                return [*before, ir.If(negation(self._failed), (ir.Evaluate(atomic),))]
            masked = ir.Select(self._failed, zero(atomic.type), atomic)
            return [*before, statement._with(value=masked)]
        if isinstance(statement, ir.Store) and ir.space_of(statement.place):
            value, place = statement.value, statement.place
            if self._checks_bounds:
                value, place = hoist_value(value, before), hoist_indices(place, before)
            # Stores to shared memory go on, since they may decide how many barriers the group runs.
            if self._checks_bounds or ir.space_of(place) in ("global", "image"):
                return [*before, ir.If(negation(self._failed), (ir.Store(place, value),))]
        return [statement]

    _Let = _Store = _Evaluate = _Return = _simple

    def _Load(self, load: ir.Load) -> ir.Expr:
        load = load._map(self.visit)
        if not self._checks_bounds:
            return load
        indices = (self._checked(load, axis, index) for axis, index in enumerate(load.indices))
        return ir.Load(load.array, tuple(indices))

    def _checked(self, load: ir.Load, axis: int, index: ir.Expr) -> ir.Expr:
        limit = length(load.array, axis)
        if isinstance(index, ir.Const) and 0 <= index.value < (number_in(limit) or 0):
            return index
        name = getattr(ir.root_of(load), "name", "an array").replace("{", "{{").replace("}", "}}")
        part = f"axis {axis} of " if len(load.indices) > 1 else ""
        message = f"the index {{index}} is outside {part}{name}, of length {{length}}"
        site = self._reporter.number(Site(message, load.where, is_bounds_check=True))
        index = converted(index, i64 if index.type.itemsize == 8 else i32)
        return ir.Call(self._checker(index.type), (index, limit, site))

    def _checker(self, dtype: Any) -> ir.Function:
        if dtype not in self._checkers:
            index, limit, site = ir.Var("index", dtype), ir.Var("limit", i32), ir.Var("site", i32)
            tests = ir.Op(">=", index, 0), ir.Op("<", index, converted(limit, dtype))
            clamped = ir.Op("max", ir.Op("min", index, 2**31 - 1), -(2**31))
            shown = index if dtype is i32 else converted(clamped, i32)
            body = (
                ir.If(ir.Op("and", *tests), (ir.Return(converted(index, i32)),)),
                self._reporter.report(site, shown, limit),
                self._set(True),
                ir.Return(_ZERO),
            )
            self._checkers[dtype] = ir.Function("checked", (index, limit, site), body, i32)
        return self._checkers[dtype]
