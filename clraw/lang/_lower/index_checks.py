"""Counts negative indices from the end, and checks those that could not be proved in bounds."""

import functools
from typing import Any

from clraw._types.dtypes import Vector, i32, i64, u32, u64
from clraw.lang import _ir as ir
from clraw.lang._bounds.decisions import Index, IndexWork
from clraw.lang._ir.builders import converted, lane, negation, number_in, once
from clraw.lang._ir.types import kind_of, like
from clraw.lang._lower.indices import length
from clraw.lang._lower.loop_exits import LoopExits
from clraw.lang._lower.loop_tests import chosen_by_test, testable
from clraw.lang._lower.reports import Reporter
from clraw.lang._lower.rewriter import Rewriter
from clraw.lang._lower.target import Site


class IndexChecks(Rewriter):
    """A bad index is noted, and becomes 0. `Failures` then masks the work-item's stores."""

    wanted = ir.READS | ir.ASSERTS | ir.LOOPS | ir.WAITS

    def __init__(self, work: IndexWork, reporter: Reporter, exits: LoopExits | None) -> None:
        """`exits` is for a kernel whose work-items go on after a failure."""
        super().__init__()
        self._work, self._reporter, self._exits = work, reporter, exits
        self._tested: frozenset[Index] = frozenset()  # before the loop that is being rewritten
        self._checkers: dict[object, ir.Function] = {}
        self._sites: dict[Index, ir.Const] = {}

    def _Assert(self, check: ir.Assert) -> Any:
        rewritten = check._map(self.visit)
        if check in self._work.needless:
            return ir.Evaluate(rewritten.condition)
        more = self._exits.after_failing(check) if self._exits else ()
        if check.values:
            from clraw.lang._lower.messages import keeping_values

            return keeping_values(rewritten, more)
        if not more:
            return rewritten
        let = ir.Let(ir.Var("holds", rewritten.condition.type), rewritten.condition)
        return [let, ir.If(negation(let.var), more), rewritten._with(condition=let.var)]

    def _Load(self, load: ir.Load) -> ir.Expr:
        array, axes = self.visit(load.array), range(len(load.indices))
        indices = tuple(self._index(load, axis) for axis in axes)
        is_same = array is load.array and indices == load.indices
        return load if is_same else ir.Load(array, indices, load.where)

    def _index(self, load: ir.Load, axis: int) -> ir.Expr:
        index, key = self.visit(load.indices[axis]), (load, axis)
        if ir.is_slice(index) and index.base.type.itemsize < 4:  # or its later lanes would wrap
            index = ir.Ramp(_widened(index.base), ir.Const(i32, 1), index.lanes)
        if key in self._tested:  # its sums wrap, as they did in the test
            return _modular(index, 1)
        if key in self._work.check:
            change = functools.partial(self._checked, key)
        elif key in self._work.wrap or (number_in(index) or 0) < 0:
            change = functools.partial(_wrapped, length(load.array, axis))
        elif key in self._work.modular:
            change = functools.partial(_modular)
        else:
            return index  # type: ignore[no-any-return]
        if ir.is_slice(index):
            base = change(index.base, index.lanes)
            return ir.Ramp(base, ir.Const(base.type, 1), index.lanes)
        if not isinstance(index.type, Vector):
            return change(index, 1)

        def each_lane(whole: ir.Expr) -> ir.Expr:
            lanes = tuple(change(lane(whole, at), 1) for at in range(whole.type.count))
            return ir.Construct(like(whole.type, lanes[0].type), lanes)

        return once(index, each_lane)

    def _checked(self, key: Index, index: ir.Expr, lanes: int) -> ir.Expr:
        (load, axis), index = key, _widened(index)
        more = self._exits.after_failing(load) if self._exits else ()
        is_noted = bool(more) or key not in self._work.repeated
        if (kind := (index.type, lanes, bool(more), is_noted)) not in self._checkers:
            self._checkers[kind] = self._checker(index.type, lanes, more, is_noted)
        if not is_noted:  # a driver reuses what the earlier check computed
            return ir.Call(self._checkers[kind], (index, length(load.array, axis)))
        if key not in self._sites:
            name = getattr(ir.root_of(load), "name", "an array")
            name = load.array.name if isinstance(load.array, ir.Member) else name
            part = f"axis {axis} of " * (len(load.indices) > 1)
            site = Site(part + name, load.where, index.type, lanes)
            self._sites[key] = self._reporter.number(site)
        return ir.Call(self._checkers[kind], (index, length(load.array, axis), self._sites[key]))

    def _checker(self, dtype: Any, lanes: int, more: ir.Body, is_noted: bool) -> ir.Function:
        index, limit, site = ir.Var("index", dtype), ir.Var("length", i32), ir.Var("site", i32)
        at = ir.Var("at", unsigned := u64 if dtype.itemsize == 8 else u32)
        starts = limit if lanes == 1 else ir.Op("max", ir.Op("-", limit, lanes - 1), 0)
        is_inside: ir.Expr = ir.Op("<", at, converted(starts, unsigned))
        if lanes > 1 and dtype.kind == "i":  # a[-4:0] is empty, since its end does not wrap
            is_inside = ir.Op("and", is_inside, ir.Op("!=", index, -lanes))
        shown: ir.Expr = index
        if dtype.itemsize == 8:
            shown = ir.Op("min", index, 2**31 - 1)
            shown = (
                ir.Select(ir.Op("<", index, -(2**31)), ir.Const(i64, -(2**31)), shown)
                if dtype is i64
                else shown
            )
        inside = ir.Let(ir.Var("is_inside", is_inside.type), is_inside)
        note = self._reporter.note(site, converted(shown, i32), limit)
        first = ir.Let(at, converted(_wrapped(limit, index, 1), unsigned)), inside
        last = ir.Return(ir.Select(inside.var, converted(at, i32), ir.Const(i32, 0)))
        if not is_noted:
            return ir.Function("checked_again", (index, limit), (*first, last), i32)
        body = *first, ir.If(negation(inside.var), (note, *more)), last
        return ir.Function("checked", (index, limit, site), body, i32)

    def _Barrier(self, barrier: ir.Barrier) -> Any:
        return self._exits.barrier(barrier) if self._exits else barrier

    def _While(self, loop: ir.For | ir.While) -> Any:
        rewritten, checked = loop._map(self.visit), self._work.check
        checked = checked - self._tested if self._tested else checked
        return self._exits.add(loop, rewritten, checked) if self._exits else rewritten

    def _For(self, loop: ir.For) -> Any:
        checked = self._While(loop)
        if not (indices := testable(loop, self._work.check)):
            return checked
        self._tested = frozenset(indices)
        unchecked, self._tested = self._While(loop), frozenset()
        return chosen_by_test(indices, unchecked, checked)


def _modular(index: ir.Expr, lanes: int) -> ir.Expr:
    """C leaves a signed overflow undefined. Inside a cast, sums are lowered so that they wrap."""
    return ir.Cast(index.type, index)


def _widened(index: ir.Expr) -> ir.Expr:
    return index if index.type.itemsize >= 4 else converted(index, i32)


def _wrapped(limit: ir.Expr, index: ir.Expr, lanes: int) -> ir.Expr:
    if kind_of(index.type) == "u":
        return index
    limit = converted(limit, (index := _widened(index)).type)
    if (number := number_in(index)) is not None:
        return ir.Op("-", limit, -number) if -(2**31) < number < 0 else index
    return once(index, lambda at: ir.Select(ir.Op("<", at, 0), ir.Op("+", at, limit), at))
