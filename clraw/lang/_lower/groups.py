"""Turns group operations into functions with two barriers, for the size of group at hand.

Each function writes the shared arrays only where no work-item can still be reading them for the
call before, so all of one type use the same two. Floats are added in a fixed order.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

from clraw._source.features import INLINE_PTX, NVIDIA_COMPILER, SUBGROUPS
from clraw._types.dtypes import i32, u32
from clraw._types.values import integer_range
from clraw.lang import _ir as ir
from clraw.lang._bounds.decisions import Index, IndexWork
from clraw.lang._ir.builders import converted, hoisted, number_in
from clraw.lang._ir.types import Array, kind_of, like, scalar_in, with_kind
from clraw.lang._lower.rewriter import Library, Rewriter
from clraw.lang._lower.target import Target
from clraw.lang._lower.widen import wide

_WARP = 32  # work-items in a subgroup of NVIDIA's
# Of shared memory for a vector from each work-item. Past that, lanes take turns.
_MOST_NBYTES = 4096
_JOINS = {"sum": "+", "scan": "+", "min": "min", "max": "max"}
_ZERO = ir.Const(i32, 0)

Statements = list[ir.Statement]


class Groups(Rewriter):
    """Runs first, so that its barriers and asserts are treated as the user's are."""

    wanted = ir.GROUPS

    def __init__(self, target: Target, library: Library) -> None:
        super().__init__()
        assert target.group
        self._target, self._library = target, library
        self._shape, self._size = target.group, math.prod(target.group)
        self._position = self._flat([ir.Id("local_id", axis) for axis in range(target.ndim)])
        self._functions: dict[object, ir.Function] = {}
        self._arrays: dict[object, ir.Var] = {}
        self._rebuilt: dict[Any, Any] = {}

    def _Load(self, node: ir.Load | ir.Assert) -> Any:
        if node not in self._rebuilt:
            self._rebuilt[node] = node._map(self.visit)
        return self._rebuilt[node]

    _Assert = _Load

    def index_work(self) -> IndexWork:
        """The target's, for the nodes as they are now."""
        work, now = self._target.index_work, self._rebuilt.get

        def moved(indices: frozenset[Index]) -> frozenset[Index]:
            return frozenset((now(load, load), axis) for load, axis in indices)

        return work._replace(
            wrap=moved(work.wrap),
            check=moved(work.check),
            modular=moved(work.modular),
            repeated=moved(work.repeated),
            needless=frozenset(now(check, check) for check in work.needless),
        )

    def _Group(self, group: ir.Group) -> ir.Expr:
        group = group._map(self.visit)
        dtype = like(group.type, i32) if kind_of(group.type) == "b" else wide(group.type)
        args = converted(group.value, dtype), *([self._source(group)] if group.item else ())
        call = functools.partial(self._call, group.name)
        has_subgroups = self._has_subgroups(group.name, dtype)
        if has_subgroups or self._size * dtype.itemsize > _MOST_NBYTES:
            return converted(
                self._library.each_lane(f"group_{group.name}", call, *args), group.type
            )
        return converted(call(*args), group.type)

    def _has_subgroups(self, name: str, dtype: Any) -> bool:
        target = self._target
        if name == "broadcast" or (target.is_glsl and scalar_in(dtype).itemsize == 8):
            return False
        # Only NVIDIA is known to fill its subgroups in order, as a scan needs.
        is_in_order = NVIDIA_COMPILER in target.quirks
        return INLINE_PTX in target.features or (
            SUBGROUPS in target.features and (is_in_order or name != "scan")
        )

    def _flat(self, indices: Any) -> ir.Expr:
        flat: ir.Expr = indices[0]
        for index, length in zip(indices[1:], self._shape[1:], strict=False):
            flat = ir.Op("+", ir.Op("*", flat, length), index)
        return flat

    def _source(self, group: ir.Group) -> ir.Expr:
        """The position of the work-item that a broadcast reads. One that is outside fails."""
        lengths = self._shape if group.item[1:] else (self._size,)
        if len(lengths) != len(group.item):
            message = (
                f"this names a work-item by {len(group.item)} indices, in a group of {lengths}"
            )
            raise group.where._error(message)
        pairs = zip(group.item, lengths, strict=True)
        if all(number_in(index) in range(length) for index, length in pairs):
            return self._flat(group.item)
        item = tuple(ir.Var("item", i32) for _ in lengths)
        each = (ir.Op("<", converted(at, u32), end) for at, end in zip(item, lengths, strict=True))
        body: Statements = []
        is_inside = hoisted(
            "is_inside", functools.reduce(functools.partial(ir.Op, "and"), each), body
        )
        size = " by ".join(map(str, lengths))
        body.append(
            ir.Assert(is_inside, f"this work-item is outside a group of {size}", group.where)
        )
        body.append(ir.Return(ir.Select(is_inside, self._flat(item), _ZERO)))
        return ir.Call(ir.Function("in_group", item, tuple(body), i32), group.item)

    def _call(self, name: str, *args: ir.Expr) -> ir.Expr:
        if (key := (name, dtype := args[0].type)) not in self._functions:
            params = ir.Var("x", dtype), *(ir.Var("item", i32) for _ in args[1:])
            body: Statements = []
            position = hoisted("position", self._position, body)
            if name == "broadcast":
                result = self._broadcast(body, position, *params)
            elif not self._has_subgroups(name, dtype):
                result = self._in_shared_memory(body, position, name, params[0])
            elif dtype.kind == "f" and name in ("min", "max"):
                body, result = [], self._by_bits(name, params[0])
            else:
                result = self._in_subgroups(body, position, name, params[0])
            statements = *body, ir.Return(result)
            self._functions[key] = ir.Function(f"group_{name}", params, statements, dtype)
        return ir.Call(self._functions[key], args)

    def _shared(self, body: Statements, name: str, dtype: Any, length: int) -> Callable[..., Any]:
        """What gives the elements of a shared array."""
        new = ir.Var(name, Array(dtype, (length,), "shared"))
        body.append(ir.Allocate(array := self._arrays.setdefault((name, new.type), new)))
        return lambda index: ir.Load(array, (index,))

    def _broadcast(self, body: Statements, position: ir.Var, x: ir.Var, item: ir.Var) -> ir.Expr:
        value = self._shared(body, "group_values", x.type, self._size)
        body += ir.Store(value(position), x), ir.Barrier()
        result = hoisted("result", value(item), body)
        body.append(ir.Barrier())
        return result

    def _in_shared_memory(
        self, body: Statements, position: ir.Var, name: str, x: ir.Var
    ) -> ir.Expr:
        """A few work-items each combine one part of the values."""
        size, join = self._size, _JOINS[name]
        length = math.isqrt(size) | 1  # odd, so that neighbours read from different banks
        count = -(-size // length)
        value = self._shared(body, "group_values", x.type, size)
        part = self._shared(body, "group_parts", x.type, count)
        own: Statements = []
        first = hoisted("first", ir.Op("*", position, length), own)
        total, at = hoisted("total", value(first), own), ir.Var("at", i32)
        index = ir.Op("+", first, at)
        steps: Statements = [ir.Store(total, ir.Op(join, total, value(index)))]
        steps += [ir.Store(value(index), total)] * (name == "scan")
        own.append(_loop(at, 1, length, ir.If(ir.Op("<", index, size), tuple(steps))))
        own.append(ir.Store(part(position), total))
        body += ir.Store(value(position), x), ir.Barrier()
        body += ir.If(ir.Op("<", position, count), tuple(own)), ir.Barrier()
        if name != "scan":
            return _combined(body, join, part, count)
        return _after_parts(body, value(position), part, ir.Op("//", position, length), count)

    def _in_subgroups(self, body: Statements, position: ir.Var, name: str, x: ir.Var) -> ir.Expr:
        """Each subgroup combines its own values."""
        index: ir.Expr
        lane: ir.Expr
        count: Any
        if NVIDIA_COMPILER in self._target.quirks or INLINE_PTX in self._target.features:
            index, lane = ir.Op("//", position, _WARP), ir.Op("%", position, _WARP)
            count = room = -(-self._size // _WARP)
            is_last = ir.Op("==", lane, _WARP - 1)
            has_total = ir.Op("or", is_last, ir.Op("==", position, self._size - 1))
        else:
            index, count, lane = (ir.Subgroup(query, i32) for query in ("id", "count", "lane"))
            room, has_total = self._size, ir.Op("==", lane, 0)
        part = self._shared(body, "group_parts", x.type, room)
        body.append(ir.Barrier())  # first, since work-items may still be apart after a loop
        if INLINE_PTX in self._target.features:
            own = _scan_of_warp(body, _JOINS[name], x, lane)
        else:
            own = hoisted("own", ir.Subgroup(name, x.type, (x,)), body)
        body += ir.If(has_total, (ir.Store(part(index), own),)), ir.Barrier()
        if name != "scan":
            return _combined(body, _JOINS[name], part, count)
        return _after_parts(body, own, part, index, count)

    def _by_bits(self, name: str, x: ir.Var) -> ir.Expr:
        """A subgroup's min and max skip a NaN. So floats become integers, and a NaN the winner."""
        least, most = integer_range(dtype := scalar_in(with_kind(x.type, "i")))

        def ordered(bits: ir.Expr) -> ir.Expr:  # which is its own inverse
            return ir.Select(ir.Op("<", bits, 0), ir.Op("^", bits, most), bits)

        nan = ir.Const(dtype, least if name == "min" else most)
        key = ir.Select(ir.Op("isnan", x), nan, ordered(ir.Reinterpret(dtype, x)))
        best = ir.Var("best", dtype)
        return ir.LetIn(best, self._call(name, key), ir.Reinterpret(x.type, ordered(best)))


def _loop(counter: ir.Var, start: int, stop: Any, *body: ir.Statement) -> ir.For:
    end = stop if isinstance(stop, ir.Expr) else ir.Const(i32, stop)
    return ir.For(counter, ir.Const(i32, start), end, ir.Const(i32, 1), body)


def _scan_of_warp(body: Statements, join: str, x: ir.Var, lane: ir.Expr) -> ir.Var:
    own = hoisted("own", x, body)
    for distance in 1, 2, 4, 8, 16:
        lower = hoisted("lower", ir.Subgroup("up", x.type, (own, ir.Const(i32, distance))), body)
        body.append(ir.If(ir.Op(">=", lane, distance), (ir.Store(own, ir.Op(join, lower, own)),)))
    return own


def _combined(body: Statements, join: str, part: Callable[..., Any], count: Any) -> ir.Var:
    result, at = hoisted("result", part(_ZERO), body), ir.Var("at", i32)
    body.append(_loop(at, 1, count, ir.Store(result, ir.Op(join, result, part(at)))))
    return result


def _after_parts(
    body: Statements, own: ir.Expr, part: Callable[..., Any], index: ir.Expr, count: Any
) -> ir.Expr:
    """The sum of all parts before the one at `index`, and then of `own`."""
    before, at = hoisted("before", part(_ZERO), body), ir.Var("at", i32)
    add = ir.Store(before, ir.Op("+", before, part(at)))
    body.append(_loop(at, 1, count, ir.If(ir.Op("<", at, index), (add,))))
    return ir.Select(ir.Op("==", index, 0), own, ir.Op("+", before, own))
