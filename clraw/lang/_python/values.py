"""What a Python expression stands for while it is compiled.

A value is an expression of the IR, a literal (a Python number, which has no type yet), a tuple of
values, one of the classes here, or any Python object that is known at compile time.
"""

import sys
from dataclasses import dataclass
from typing import Any, TypeGuard

from clraw._types.dtypes import Scalar, Vector
from clraw.lang import _ir as ir
from clraw.lang._ir.types import Array, Image, kind_of, value_type

LITERALS = int, float, bool


@dataclass(frozen=True)
class Row:
    """A view of an array: `a[i]` in `a[i][j]`, or a slice.

    It has something for each of the first axes: an index, or a slice's `(start, step, count)`.
    """

    array: ir.Expr
    indices: tuple[Any, ...]


@dataclass(frozen=True)
class Results:
    """A helper's tuple, packed in a struct. `kinds` are those of its items."""

    call: ir.Expr
    kinds: tuple[Any, ...]
    layout: Any  # how they make up its result, as `packing` has it


@dataclass(frozen=True)
class Span:
    """A slice with a bound that only the device knows."""

    start: Any
    stop: Any
    step: Any = None


@dataclass(frozen=True)
class Range:
    """A `range` with a bound that only the device knows."""

    start: Any
    stop: Any
    step: Any


@dataclass(frozen=True)
class NewArray:
    """An array that is not allocated yet. A private one with no values holds zeros."""

    type: Array
    values: tuple[Any, ...] = ()
    is_typed: bool = False  # a store casts. A list, though, takes the type that its items need


@dataclass(frozen=True)
class Method:
    """A method of a value on the device, before its call."""

    name: str
    owner: ir.Expr | Row


_ON_THE_DEVICE = ir.Expr, Row, Results, Span, Range, NewArray, Method


def is_literal(value: object) -> bool:
    return type(value) in LITERALS


def is_number(value: object) -> bool:
    return type(value) in LITERALS or (isinstance(value, ir.Expr) and type(value.type) is Scalar)


def is_vector(value: object) -> TypeGuard[ir.Expr]:
    return isinstance(value, ir.Expr) and isinstance(value.type, Vector)


def has_kind(value: object, kinds: str) -> bool:
    """Whether this is a number or vector on the device, of one of NumPy's `kinds`."""
    return isinstance(value, ir.Expr) and kind_of(value.type) in kinds


def is_one_of(value: object, *others: object) -> bool:
    """`in` by identity, since a dtype equals its other spellings, such as `int`."""
    return any(value is other for other in others)


def is_memory(value: object) -> bool:
    return isinstance(value, ir.Expr) and type(value.type) in (Array, Image)


def is_array(value: object) -> bool:
    """Whether this is an array or image, or a view of one."""
    return type(value) is Row or is_memory(value)


def is_value(value: object) -> bool:
    """Whether this is one number, vector or struct."""
    return is_literal(value) or (isinstance(value, ir.Expr) and not is_memory(value))


def is_static(value: object) -> bool:
    """Whether this is known at compile time, and Python can work with it."""
    if isinstance(value, tuple):
        return all(map(is_static, value))
    return not isinstance(value, _ON_THE_DEVICE)


def captured(value: Any, name: str) -> Any:
    """A Python object from outside the kernel, as a value. NumPy's numbers keep their type."""
    if type(value) in LITERALS:
        return value
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, (numpy.generic, numpy.ndarray)):
        dtype = value_type(value.dtype)
        if not value.shape:
            return ir.Const(dtype, value.item())
        constants = tuple(ir.Const(dtype, number) for number in value.ravel().tolist())
        return ir.Table(name, constants, value.shape)
    if isinstance(value, (list, tuple)) and not hasattr(value, "_fields"):
        return tuple(captured(item, name) for item in value)
    if isinstance(value, (int, float)) and not is_literal(value):  # such as an IntEnum's member
        return int(value) if isinstance(value, int) else float(value)
    return value
