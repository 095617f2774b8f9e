"""Leaves each array one i32 index, and each gather the loads of its lanes."""

from __future__ import annotations

from typing import Any

from clraw._types.dtypes import Vector, i32, u32
from clraw.lang._ir import node
from clraw.lang._ir.expressions import Const, Construct, Extent, Load, Op, Ramp, Table, Var
from clraw.lang._ir.making import converted, is_repeatable, lane, number_in, once
from clraw.lang._ir.node import Expr, Statement
from clraw.lang._ir.places import space_of
from clraw.lang._ir.statements import Let, Store
from clraw.lang._ir.types import Array, Image, is_narrow, kind_of, lanes_of
from clraw.lang._lower.rewriter import Rewriter
from clraw.lang._lower.target import Target


def length(array: Expr, axis: int) -> Expr:
    known = array.type.shape[axis]
    return Const(i32, known) if known else Extent(array, axis)


class Gathers(Rewriter):
    """Splits a load or store at a vector of indices, unless OpenCL's vload or vstore does it."""

    wanted = node.READS

    def __init__(self, target: Target, atomic: set[Var]) -> None:
        super().__init__()
        self._has_wide_loads = target.is_opencl and not target.checks_bounds
        self._atomic = atomic

    def _is_split(self, load: Any) -> bool:
        if not (isinstance(load, Load) and isinstance(load.indices[-1].type, Vector)):
            return False
        last, array = load.indices[-1], load.array
        is_dense = isinstance(last, Ramp) and number_in(last.stride) == 1
        is_plain = type(array) is Var and not is_narrow(array.type) and kind_of(load.type) != "b"
        return not (self._has_wide_loads and is_dense and is_plain and array not in self._atomic)

    def _Load(self, load: Load) -> Expr:
        load = load._map(self.visit)
        if not self._is_split(load):
            return load

        def gather(known: tuple[Expr, ...], rest: tuple[Expr, ...]) -> Expr:
            if rest:
                return once(rest[0], lambda it: gather((*known, it), rest[1:]))
            return Construct(load.type, _elements(load, known))

        return gather((), _operands(load))

    def _Store(self, store: Store) -> Any:
        place: Any = store.place
        if not self._is_split(place):
            return store._map(self.visit)
        before: list[Statement] = []

        def held(value: Expr) -> Expr:
            if is_repeatable(value):
                return value
            before.append(Let(var := Var("value", value.type), self.visit(value)))
            return var

        value, *known = map(held, (store.value, *_operands(place)))
        places = enumerate(_elements(place, tuple(known)))
        return [*before, *(Store(element, lane(value, at)) for at, element in places)]


def _operands(load: Load) -> tuple[Expr, ...]:
    *first, last = load.indices
    return (*first, last.base, last.stride) if isinstance(last, Ramp) else load.indices


def _elements(load: Load, operands: tuple[Expr, ...]) -> tuple[Load, ...]:
    first, lanes = operands[: len(load.indices) - 1], range(lanes_of(load.type))
    if isinstance(load.indices[-1], Ramp):
        lasts = [ramp_lane(operands[-2], operands[-1], at) for at in lanes]
    else:
        lasts = [lane(operands[-1], at) for at in lanes]
    return tuple(Load(load.array, (*first, last), load.where) for last in lasts)


def ramp_lane(base: Expr, stride: Expr, at: int) -> Expr:
    if not at:
        return base
    return Op("+", base, at if number_in(stride) == 1 else Op("*", stride, at))


class Flatten(Rewriter):
    """Arrays with several axes become flat ones. Their lengths are still asked of the originals."""

    def __init__(self, target: Target, starts: dict[Expr, Var]) -> None:
        super().__init__()
        self._keeps_64 = target.is_opencl
        self._starts = {} if target.is_opencl else starts  # OpenCL C advances the pointer instead
        self._flat: dict[Expr, Expr] = {}

    def _Var(self, array: Any) -> Expr:
        dtype = array.type
        if type(dtype) is not Array or dtype.ndim == 1:
            return array  # type: ignore[no-any-return]
        if array not in self._flat:
            shape = (dtype.size or None,)
            self._flat[array] = (
                Table(array.name, array.values, (dtype.size,))
                if isinstance(array, Table)
                else Var(array.name, Array(dtype.element, shape, dtype.space))
            )
        return self._flat[array]

    _Table = _Var

    def _Extent(self, extent: Extent) -> Expr:
        return length(extent.array, extent.axis)

    def _Load(self, load: Load) -> Expr:
        array, indices = self.visit(load.array), list(map(self.visit, load.indices))
        if _is_identity(load):
            return converted(indices[0], i32)
        ramp = indices[-1] if isinstance(indices[-1], Ramp) else None
        indices[-1] = ramp.base if ramp else indices[-1]
        is_alone = len(indices) == 1 and type(array.type) is Array
        if not (is_alone and (indices[0].type is u32 or self._takes(array, indices[0]))):
            indices = [converted(index, i32) for index in indices]
        if isinstance(array.type, Image):
            return Load(array, tuple(indices))
        flat = indices[0]
        for axis, index in enumerate(indices[1:], 1):
            row = Op("*", flat, length(load.array, axis))
            flat = index if number_in(flat) == 0 else Op("+", row, index)
        if start := self._starts.get(load.array):
            flat = start if number_in(flat) == 0 else Op("+", converted(start, flat.type), flat)
        if ramp:
            flat = Ramp(flat, Const(flat.type, 1), ramp.lanes)
        return load if array is load.array and flat is load.indices[0] else Load(array, (flat,))

    def _takes(self, array: Expr, index: Expr) -> bool:
        """Whether a 64-bit index stays one, to reach the far end of a vast buffer."""
        return self._keeps_64 and index.type.itemsize == 8 and space_of(array) == "global"


def _is_identity(load: Load) -> bool:
    """A lane's index is looked up in 0, 1, 2..., only to have its bounds checked."""
    if not (isinstance(load.array, Table) and load.type is i32 and len(load.indices) == 1):
        return False
    return all(it.value == at for at, it in enumerate(load.array.values))
