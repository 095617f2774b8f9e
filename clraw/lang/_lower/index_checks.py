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
from clraw.lang._lower.rewriter import Rewriter
from clraw.lang._lower.target import Site

_SHORT_LOOP = 4096  # iterations, which a work-item that has failed may as well finish


class IndexChecks(Rewriter):
    """A bad index is noted, and becomes 0. `Failures` then masks the work-item's stores."""

    wanted = ir.READS | ir.ASSERTS

    def __init__(self, work: IndexWork, exits: LoopExits) -> None:
        super().__init__()
        self._work, self._reporter, self._exits = work, exits.reporter, exits
        self._tested: frozenset[Index] = frozenset()  # before the loop that is being rewritten
        self._checkers: dict[object, ir.Function] = {}
        self.sites: dict[Index, ir.Const] = {}

    def _Assert(self, check: ir.Assert) -> Any:
        rewritten = check._map(self.visit)
        return ir.Evaluate(rewritten.condition) if check in self._work.needless else rewritten

    def _Load(self, load: ir.Load) -> ir.Expr:
        array, axes = self.visit(load.array), range(len(load.indices))
        indices = tuple(self._index(load, axis) for axis in axes)
        is_same = array is load.array and indices == load.indices
        return load if is_same else ir.Load(array, indices, load.where)

    def _index(self, load: ir.Load, axis: int) -> ir.Expr:
        index, key = self.visit(load.indices[axis]), (load, axis)
        if key in self._tested:
            return index  # type: ignore[no-any-return]
        if key in self._work.check:
            change = functools.partial(self._checked, key)
        elif key in self._work.wrap or (number_in(index) or 0) < 0:
            change = functools.partial(_wrapped, length(load.array, axis))
        else:
            return index  # type: ignore[no-any-return]
        if _is_slice(index):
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
        if key not in self.sites:
            name = getattr(ir.root_of(load), "name", "an array")
            name = load.array.name if isinstance(load.array, ir.Member) else name
            part = f"axis {axis} of " * (len(load.indices) > 1)
            site = Site(part + name, load.where, index.type, lanes)
            self.sites[key] = self._reporter.number(site)
        if (kind := (index.type, lanes, key in self._exits.together)) not in self._checkers:
            self._checkers[kind] = self._checker(*kind)
        return ir.Call(self._checkers[kind], (index, length(load.array, axis), self.sites[key]))

    def _checker(self, dtype: Any, lanes: int, is_together: bool) -> ir.Function:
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
        notes = [self._reporter.note(site, converted(shown, i32), limit)]
        notes += [self._reporter.note_for_group()] * is_together
        body = (
            ir.Let(at, converted(_wrapped(limit, index, 1), unsigned)),
            inside,
            ir.If(negation(inside.var), tuple(notes)),
            ir.Return(ir.Select(inside.var, converted(at, i32), ir.Const(i32, 0))),
        )
        return ir.Function("checked", (index, limit, site), body, i32)

    def _For(self, loop: ir.For) -> Any:
        checked = self._loop(loop)
        if not (linear := self._linear_indices(loop)):
            return checked
        # One test of the first and the last iteration picks a loop with no checks of these.
        start, stop = (ir.Var(name, loop.var.type) for name in ("start", "stop"))
        bounds = [ir.Let(start, checked.start), ir.Let(stop, checked.stop)]
        ends = start, ir.Op("-", stop, 1)
        tests = [_stays_inside(load, axis, loop.var, ends) for load, axis in linear]
        self._tested = frozenset(linear)
        unchecked, self._tested = self._loop(loop), frozenset()
        both = [(version._with(start=start, stop=stop),) for version in (unchecked, checked)]
        return [*bounds, ir.If(functools.reduce(functools.partial(ir.Op, "and"), tests), *both)]

    def _loop(self, loop: ir.For) -> Any:
        """After a failure a loop must end, unless a constant or an array's length ends it soon."""
        rewritten = loop._map(self.visit)
        start, stop = number_in(loop.start), number_in(loop.stop)
        is_short = None not in (start, stop) and abs(stop - start) <= _SHORT_LOOP
        if is_short or not self._work.check:
            return rewritten
        needs_check = self._work.check - self._tested
        if any(
            key not in needs_check and _counts(_start_of(key), loop.var) for key in _indices(loop)
        ):
            return rewritten
        if not any(part._traits & ir.WRITES for part in rewritten.body):
            return rewritten
        return self._exits.with_exit(rewritten)

    def _linear_indices(self, loop: ir.For) -> list[Index]:
        """In an innermost loop, the checked indices that follow its counter or do not change."""
        is_innermost = not any(part._traits & (ir.LOOPS | ir.WAITS) for part in loop.body)
        if not (self._work.check and is_innermost and (number_in(loop.step) or 0) > 0):
            return []
        nodes = list(loop.walk())
        changing = {node.var for node in nodes if hasattr(node, "var")}
        changing |= {ir.root_of(node.place) for node in nodes if type(node) is ir.Store}

        def is_fixed(value: ir.Expr) -> bool:
            is_pure = not value._traits & (ir.READS | ir.CALLS | ir.EFFECTS)
            return is_pure and changing.isdisjoint(
                part for part in value.walk() if not ir.space_of(part)
            )

        def follows(value: Any) -> bool:
            if ir.is_op(value, "+", "-"):
                a, b = value.args
                return (follows(a) and is_fixed(b)) or (
                    value.name == "+" and is_fixed(a) and follows(b)
                )
            return value is loop.var

        found = [
            (load, axis)
            for load, axis in _indices(loop)
            if (load, axis) in self._work.check
            and (index := load.indices[axis]).type in (i32, u32, i64, u64)
            and (follows(index) or is_fixed(index))
        ]
        return found if any(follows(load.indices[axis]) for load, axis in found) else []


def _indices(loop: ir.For) -> list[Index]:
    loads = (node for part in loop.body for node in part.walk() if type(node) is ir.Load)
    return [(load, axis) for load in dict.fromkeys(loads) for axis in range(len(load.indices))]


def _start_of(key: Index) -> ir.Expr:
    index = key[0].indices[key[1]]
    return index.base if isinstance(index, ir.Ramp) else index


def _counts(index: Any, counter: ir.Var) -> bool:
    is_sum = ir.is_op(index, "+", "-")
    return any(_counts(arg, counter) for arg in index.args) if is_sum else index is counter


def _stays_inside(load: ir.Load, axis: int, counter: ir.Var, ends: tuple[ir.Expr, ...]) -> ir.Expr:
    """Whether an index stays in bounds from the counter's first value to its last."""

    def replaced(value: Any, end: ir.Expr) -> Any:
        return end if value is counter else value._map(lambda part: replaced(part, end))

    index = load.indices[axis]
    unsigned = u64 if index.type.itemsize == 8 else u32
    first, last = (converted(replaced(index, end), unsigned) for end in ends)
    is_below = ir.Op("<", last, converted(length(load.array, axis), unsigned))
    return ir.Op("and", ir.Op("<=", first, last), is_below)


def _is_slice(index: ir.Expr) -> bool:
    return isinstance(index, ir.Ramp) and number_in(index.stride) == 1


def _widened(index: ir.Expr) -> ir.Expr:
    return index if index.type.itemsize >= 4 else converted(index, i32)


def _wrapped(limit: ir.Expr, index: ir.Expr, lanes: int) -> ir.Expr:
    if kind_of(index.type) == "u":
        return index
    limit = converted(limit, (index := _widened(index)).type)
    if (number := number_in(index)) is not None:
        return ir.Op("-", limit, -number) if -(2**31) < number < 0 else index
    return once(index, lambda at: ir.Select(ir.Op("<", at, 0), ir.Op("+", at, limit), at))
