"""What a Python expression stands for while it is compiled.

A value is an expression of the IR, a literal (a Python number, which has no type yet), a tuple of
values, one of the classes here, or any Python object that is known at compile time.
"""

import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeGuard

from clraw._types.dtypes import Scalar, Vector, i32
from clraw._types.instances import Instance
from clraw._types.matrices import SIDES, Mat
from clraw.lang import _ir as ir
from clraw.lang._ir.types import (
    LANES,
    Array,
    Complex,
    Compound,
    Image,
    Matrix,
    is_narrow,
    kind_of,
    member_types,
    value_type,
)
from clraw.lang._python.outside import attribute_of

LITERALS = int, float, bool


@dataclass(frozen=True)
class Row:
    """A view of an array: `a[i]` in `a[i][j]`, or a slice.

    It has something for each of the first axes: an index, or a slice's `(start, step, count)`.
    """

    array: ir.Expr
    indices: tuple[Any, ...]


@dataclass(frozen=True)
class Field:
    """One member of each element of an array: `p["mass"]`, or `a.real`."""

    array: Any
    name: str


@dataclass(frozen=True)
class Path:
    """The way to a struct that is passed by reference, as a Row with this before its indices.

    A step is a member's name, or the number of indices of a Load and its position.
    """

    steps: tuple[str | tuple[int, ir.Where], ...]

    def follow(self, place: ir.Expr, indices: tuple[Any, ...]) -> ir.Expr:
        left = (ir.Const(i32, at) if type(at) is int else at for at in indices)
        for step in self.steps:
            if isinstance(step, str):
                place = ir.Member(place, step)
            else:
                place = ir.Load(place, tuple(itertools.islice(left, step[0])), step[1])
        return place


@dataclass(frozen=True)
class Accessors:
    """A target that is read and written by calls, as a property is."""

    get: Callable[[], Any]
    set: Callable[[Any], Any]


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


_ON_THE_DEVICE = ir.Expr, Row, Field, Results, Span, Range, NewArray, Method


def is_literal(value: object) -> bool:
    return type(value) in LITERALS


def is_number(value: object) -> bool:
    return type(value) in LITERALS or (isinstance(value, ir.Expr) and type(value.type) is Scalar)


def is_vector(value: object) -> TypeGuard[ir.Expr]:
    return isinstance(value, ir.Expr) and isinstance(value.type, Vector)


def is_matrix(value: object) -> TypeGuard[ir.Expr]:
    return isinstance(value, ir.Expr) and type(value.type) is Matrix


def is_complex(value: object) -> bool:
    return type(value) is complex or (isinstance(value, ir.Expr) and type(value.type) is Complex)


def is_instance(value: object) -> bool:
    """Whether this is a struct that has a class."""
    return isinstance(value, ir.Expr) and "_methods" in vars(value.type)


def is_overloaded(value: object) -> bool:
    """Whether `overloads` has its operations. A small array of numbers counts as a matrix."""
    if not isinstance(value, ir.Expr):
        return type(value) is complex
    if type(dtype := value.type) is not Array:
        return type(dtype) is not Scalar and (isinstance(dtype, Compound) or is_instance(value))
    return dtype.ndim == 2 and set(dtype.shape) <= set(SIDES) and type(dtype.element) is Scalar


def is_reference(value: object) -> TypeGuard[Row]:
    return type(value) is Row and bool(value.indices) and type(value.indices[0]) is Path


def is_outside(value: ir.Expr) -> bool:
    """Whether this is a vector, matrix or struct from outside the kernel."""
    return "_is_outside" in vars(value)


def root_of(place: ir.Expr) -> ir.Expr:
    """As in the IR, but a variable that is kept in an array of one still counts as a variable."""
    root = ir.root_of(place)
    variable: ir.Expr = vars(root).get("_variable", root)
    return variable


def is_part(place: Any, whole: Any) -> bool:
    """Whether a place is surely another, or lies within it."""
    is_inner = isinstance(place, ir.Access) and is_part(place.children[0], whole)
    return is_inner or _is_same_place(place, whole)


def _is_same_place(one: Any, other: Any) -> bool:
    if type(one) is not type(other) or type(one) not in (ir.Member, ir.Load):
        return one is other or (type(one) is type(other) is ir.Const and one.value == other.value)
    is_alike = type(one) is ir.Load or one.name == other.name
    return is_alike and all(map(_is_same_place, one.children, other.children))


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
            return _constant(value, dtype)
        if isinstance(dtype, Complex):  # which no Table holds, so it stays NumPy's until indexed
            return value
        if type(value).__name__ == "SmallArray" and (whole := _type_of_all(value.shape, dtype)):
            return _constant(value, whole)
        constants = tuple(ir.Const(dtype, number) for number in value.ravel().tolist())
        return ir.Table(name, constants, value.shape)
    if isinstance(value, Instance):
        return _constant(value, value._struct)
    if isinstance(value, (list, tuple)) and not hasattr(value, "_fields"):
        return tuple(captured(item, name) for item in value)
    if isinstance(value, (int, float)):  # such as an IntEnum's member
        return int(value) if isinstance(value, int) else float(value)
    return value


def _type_of_all(shape: tuple[int, ...], scalar: Any) -> Any:
    if len(shape) == 2 and set(shape) <= set(SIDES) and not is_narrow(scalar):
        return value_type(Mat(scalar, *shape))
    return Vector(scalar, *shape) if len(shape) == 1 and shape[0] in LANES else None


def _constant(value: Any, dtype: Any) -> ir.Expr:
    if type(dtype) is Scalar:
        return ir.Const(dtype, value.item() if hasattr(value, "item") else value)
    if isinstance(dtype, Complex):
        parts = [_constant(part, dtype.scalar) for part in (value.real, value.imag)]
    elif isinstance(dtype, Vector | Matrix | Array):
        element = dtype.scalar if isinstance(dtype, Matrix) else dtype.element
        parts = [_constant(item, element) for item in getattr(value, "flat", value)]
    else:
        members = member_types(dtype).items()
        parts = [_constant(attribute_of(value, name), member) for name, member in members]
    made = ir.Construct(dtype, tuple(parts))
    vars(made)["_is_outside"] = True
    return made
