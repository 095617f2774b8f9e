"""Atomics on whole vectors, and on floats where a device has them only for integers.

GLSL cannot view a float in memory as an integer. So the whole array is declared with unsigned
integers in place of those floats, which gives it the same layout.
"""

from collections.abc import Callable, Collection
from typing import Any

from clraw._types.dtypes import Scalar, boolean
from clraw._types.matrices import Mat
from clraw._types.structs import Struct
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import hoisted, lane
from clraw.lang._ir.types import (
    Array,
    Complex,
    Matrix,
    member_types,
    same,
    scalars_in,
    value_type,
    with_kind,
)


def as_bits(dtype: Any, floats: Collection[Scalar]) -> Any:
    """A type, or a struct's member, with unsigned integers in place of some types of float."""
    if isinstance(dtype, tuple):
        return as_bits(dtype[0], floats), dtype[1]
    if isinstance(dtype, Array):
        return Array(as_bits(dtype.element, floats), dtype.shape, dtype.space)
    dtype = value_type(dtype)
    if not any(scalar in floats for _, scalar in scalars_in(dtype)):
        return dtype
    if isinstance(dtype, Matrix):
        return value_type(Mat(as_bits(dtype.scalar, floats), *dtype.shape))
    if isinstance(dtype, Struct) and not isinstance(dtype, Complex):
        members = {name: as_bits(member, floats) for name, member in dtype.members.items()}
        return Struct(f"{dtype.name}_bits", **members)
    return with_kind(dtype.vector if isinstance(dtype, Complex) else dtype, "u")


def member_of(whole: ir.Expr, name: str) -> ir.Expr:
    """The bits of a complex number are a vector."""
    if isinstance(whole.type, Struct):
        return ir.Member(whole, name)
    return ir.Shuffle(whole, (int(name == "imag"),))


class Atomics:
    """Makes the functions that one kernel needs."""

    def __init__(self) -> None:
        self._functions: dict[object, ir.Function] = {}

    def viewed(self, value: ir.Expr, dtype: Any) -> ir.Expr:
        """A value as another type with the same bytes."""
        if same(value.type, dtype):
            return value
        if not (isinstance(dtype, Struct | Array) or isinstance(value.type, Struct)):
            return ir.Reinterpret(dtype, value)
        if isinstance(dtype, Array):
            items = (ir.Load(value, (ir.Const(int, at),)) for at in range(dtype.size))
            return ir.Construct(dtype, tuple(self.viewed(item, dtype.element) for item in items))
        if (key := (value.type, dtype)) not in self._functions:
            given = ir.Var("value", value.type)
            if isinstance(dtype, Struct):
                members = member_types(dtype)
            else:
                members = dict.fromkeys(value.type.members, dtype.element)
            parts = (self.viewed(member_of(given, name), part) for name, part in members.items())
            body = (ir.Return(ir.Construct(dtype, tuple(parts))),)
            self._functions[key] = ir.Function("viewed", (given,), body, dtype)
        return ir.Call(self._functions[key], (value,))

    def atomic(self, name: str, place: ir.Expr, values: tuple[ir.Expr, ...]) -> ir.Expr:
        """An operation on what lies in `place`, which may be the bits of floats."""
        dtype = values[0].type
        if type(dtype) is Scalar and place.type is dtype:
            return ir.Atomic(name, place, values)
        if type(dtype) is Scalar and name.endswith("exchange"):
            bits = tuple(ir.Reinterpret(place.type, value) for value in values)
            return ir.Reinterpret(dtype, ir.Atomic(name, place, bits))
        indices: dict[ir.Var, ir.Expr] = {}

        def as_param(index: ir.Expr) -> ir.Expr:
            indices[var := ir.Var("index", index.type)] = index
            return var

        inner = _with_indices(place, as_param)
        path = [(getattr(node, "name", 0), getattr(node, "lanes", 0)) for node in inner.walk()]
        key = name, ir.root_of(place), *path, *(index.type for index in indices)
        if key not in self._functions:
            value, is_float = ir.Var("value", dtype), type(dtype) is Scalar
            body = (_exchange_loop if is_float else self._each_lane)(name, inner, value)
            title = "atomic_float" if is_float else f"{name}_lanes"
            self._functions[key] = ir.Function(title, (*indices, value), body, dtype)
        return ir.Call(self._functions[key], (*indices.values(), *values))

    def _each_lane(self, name: str, place: ir.Expr, value: ir.Var) -> ir.Body:
        body: list[ir.Statement] = []
        olds = tuple(
            hoisted("old", self.atomic(name, lane(place, at), (lane(value, at),)), body)
            for at in range(value.type.count)
        )
        return *body, ir.Return(ir.Construct(value.type, olds))


def _with_indices(place: Any, change: Callable[[ir.Expr], ir.Expr]) -> Any:
    if isinstance(place, ir.Load):
        return ir.Load(_with_indices(place.array, change), tuple(map(change, place.indices)))
    return place._map(lambda whole: _with_indices(whole, change))


def _exchange_loop(name: str, place: ir.Expr, value: ir.Var) -> ir.Body:
    seen, expected = ir.Var("seen", place.type), ir.Var("expected", place.type)
    old, new = ir.Var("old", value.type), ir.Var("new", value.type)
    exchange = ir.Atomic("compare_exchange", place, (expected, ir.Reinterpret(place.type, new)))
    attempt = (
        ir.Let(old, ir.Reinterpret(value.type, seen)),
        ir.Let(new, ir.Op({"add": "+", "sub": "-"}.get(name, name), old, value)),
        ir.Let(expected, seen),
        ir.Store(seen, exchange),
        ir.If(ir.Op("==", seen, expected), (ir.Return(old),)),
    )
    return ir.Let(seen, place), ir.While(ir.Const(boolean, True), attempt)
