"""What a Python expression stands for while it is compiled, and NumPy's rules for its type.

A value is an expression of the IR, a literal (a Python number, which has no type yet), a tuple of
values, one of the classes here, or any Python object that is known at compile time.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clraw._base.messages import describe
from clraw._types import dtypes
from clraw._types.dtypes import (
    DType,
    Scalar,
    Vector,
    boolean,
    f32,
    f64,
    i32,
    i64,
    scalar_of,
    u32,
    u64,
)
from clraw._types.structs import Struct
from clraw.lang._ir.expressions import (
    Broadcast,
    Cast,
    Const,
    Construct,
    Extent,
    Load,
    Op,
    Table,
    Var,
    fits,
    parts_of,
)
from clraw.lang._ir.making import converted, number_as
from clraw.lang._ir.node import Expr
from clraw.lang._ir.types import (
    Array,
    Image,
    lanes_of,
    like,
    same,
    scalar_in,
    value_type,
    with_lanes,
)
from clraw.lang._python import literals


@dataclass(frozen=True)
class Row:
    """An array with some of its indices, as `a[i]` is in `a[i][j]`."""

    array: Expr
    indices: tuple[Any, ...]


@dataclass(frozen=True)
class Results:
    """A helper's tuple, packed in a struct. `types` are those of its items."""

    call: Expr
    types: tuple[Any, ...]


@dataclass(frozen=True)
class Range:
    """A `range` with a bound that only the device knows."""

    start: Any
    stop: Any
    step: Any
    is_reversed: bool = False


@dataclass(frozen=True)
class Fresh:
    """An array that is yet to be given a name. With no values, a private one holds zeros."""

    type: Array
    values: tuple[Any, ...] = ()
    is_typed: bool = False  # a store casts. A list, though, takes the type that its items need


@dataclass(frozen=True)
class Method:
    """A method of a value on the device, before its call."""

    name: str
    owner: Expr | Row


def is_literal(value: object) -> bool:
    return type(value) in (int, float, bool)


def is_number(value: object) -> bool:
    return is_literal(value) or (isinstance(value, Expr) and isinstance(value.type, Scalar))


def is_memory(value: object) -> bool:
    return isinstance(value, Expr) and isinstance(value.type, Array | Image)


def is_value(value: object) -> bool:
    """Whether this is one number, vector or struct."""
    return is_literal(value) or (isinstance(value, Expr) and not is_memory(value))


def is_static(value: object) -> bool:
    """Whether this is known at compile time, and Python can work with it."""
    if isinstance(value, tuple):
        return all(map(is_static, value))
    return not isinstance(value, Expr | Row | Results | Range | Fresh | Method)


def captured(value: Any, name: str) -> Any:
    """A Python object from outside the kernel, as a value. NumPy's numbers keep their type."""
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.generic | numpy.ndarray):
        dtype = value_type(value.dtype)
        if not value.shape:
            return Const(dtype, value.item())
        return Table(name, tuple(Const(dtype, it) for it in value.ravel().tolist()), value.shape)
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return tuple(captured(item, name) for item in value)
    if isinstance(value, int | float) and not is_literal(value):  # such as an IntEnum's member
        return int(value) if isinstance(value, int) else float(value)
    return value


def account(value: object) -> str:
    """What a value is, for a message."""
    if isinstance(value, Expr):
        return "a call that returns nothing" if value.type is dtypes.void else str(value.type)
    if isinstance(value, Row):
        return f"a row of {value.array.type}"
    if isinstance(value, Fresh):
        return f"a list of {value.type.shape[0]}" if value.values else "a new array"
    if isinstance(value, tuple):
        array = value[0].array if len(value) == 1 and isinstance(value[0], Extent) else None
        if array and getattr(array.type, "is_flat", False):
            return f"the shape of a flat {array.type} (for two axes, write Array[T, 2])"
        return f"a tuple of {len(value)}"
    if isinstance(value, DType):
        return f"the type {value}"
    if isinstance(value, Method):
        return f"the method {value.name}"
    if callable(value) and hasattr(value, "__name__"):
        return f"the function {value.__name__}"
    return describe(value) if is_static(value) else f"a {type(value).__name__.lower()}"


def _cure(value: Any) -> str:
    """What to write where a number is needed, and this is none."""
    if isinstance(value, Row):
        return f", which needs {value.array.type.ndim} indices"
    if is_memory(value):
        return ": a work-item takes one element at a time, as in a[i]"
    if isinstance(value, Fresh | tuple):
        return ": take one item, or make a vector, as in vec(f32, 3)(x, y, z)"
    if isinstance(value, complex):
        return ": for a complex number, use a vec(f32, 2)"
    if value is None:
        return ", which is also what a helper with no `return` gives"
    if hasattr(value, "context") and hasattr(value, "nbytes"):
        return " from outside the kernel: pass it as an argument"
    return ": call it" if callable(value) or isinstance(value, Method) else ""


def type_alone(value: Any) -> DType:
    if is_literal(value):
        return value_type(type(value))
    if not (isinstance(value, Expr) and isinstance(value.type, DType)) or value.type is dtypes.void:
        got = account(value) + _cure(value)
        raise TypeError(f"this needs a number, vector or struct, and got {got}")
    return value.type


def typed(value: Any) -> Expr:
    """A value with a type of its own. A literal alone is a bool, an i32 or an f32."""
    return promoted(value, type_alone(value))


def promoted(value: Any, dtype: DType) -> Expr:
    """An operand as the type of its operation, which a literal must fit."""
    if type(value) is int and (scalar := scalar_in(dtype)).kind in "iu" and not fits(value, scalar):
        wider = next((it for it in (i32, u32, i64, u64) if fits(value, it)), f64)
        raise OverflowError(
            f"{value} does not fit {scalar}: cast to a type that holds it, such as {_short(wider)}"
        )
    result = cast(value, dtype)
    if dtype is f32 and isinstance(result, Const) and is_literal(value):
        literals.remember(result, value)
    return result


def at_least(value: Any, python_type: type) -> Any:
    """A number that is annotated as `int` or `float`, which Python would never narrow."""
    if is_literal(value):
        return value if type(value) is float else python_type(value)
    given = type_alone(value)
    kinds = "f" if python_type is float else "iuf"
    is_wide = isinstance(given, Scalar) and given.kind in kinds and given.itemsize >= 4
    return value if is_wide else promoted(value, value_type(python_type))


def cast(value: Any, dtype: Any) -> Expr:
    """`astype`. A number fills a vector, and a tuple gives lanes, members or elements."""
    if isinstance(value, Fresh) and value.values:
        value = value.values
    if isinstance(value, tuple) and not isinstance(dtype, Scalar):
        return _constructed(value, dtype)
    if isinstance(dtype, Array) and is_memory(value):
        if value.type.shape != dtype.shape:
            raise TypeError(f"copy this {value.type} to a {dtype} element by element")
        return _constructed([Load(value, (Const(i32, at),)) for at in range(dtype.size)], dtype)
    given = type_alone(value)
    if isinstance(dtype, Struct) and not same(given, dtype):
        raise TypeError(f"this needs a {dtype}, and got {given}: name a member, or call {dtype}")
    if isinstance(dtype, Vector) and isinstance(given, Scalar):
        return Broadcast(cast(value, dtype.element), dtype.count)
    if is_literal(value):
        return number_as(value, scalar_in(dtype))
    return converted(literals.widened(value) if dtype is f64 else value, dtype)


def astype(value: Any, dtype: Any) -> Expr:
    """A cast that keeps a vector's lanes."""
    result = cast(value, like(type_alone(value), scalar_in(value_type(dtype))))
    # An f32 that was asked for stays one beside an f64.
    return Cast(f32, result) if literals.sources(result) is not None else result


def _constructed(values: Sequence[Any], dtype: Any) -> Expr:
    if isinstance(dtype, Vector):
        parts = [with_lanes(dtype.element, lanes_of(type_alone(it))) for it in values]
        wanted, given = dtype.count, sum(map(lanes_of, parts))
    else:
        parts = parts_of(dtype)
        wanted, given = len(parts), len(values)
    if wanted != given:
        raise TypeError(f"{dtype} needs {wanted} values, and got {given}")
    return Construct(dtype, tuple(map(cast, values, parts)))


def truth(value: Any) -> Any:
    """A condition: Python's bool if it is known now."""
    if is_static(value) or isinstance(value, tuple):
        return bool(value)
    value = typed(value)
    if isinstance(value.type, Vector):
        raise TypeError("a vector is neither true nor false: write any(...) or all(...)")
    return value if value.type is boolean else Op("!=", value, 0)


def whole_number(value: Any, what: str) -> int:
    number = value.value if isinstance(value, Const) else value
    if type(number) is not int:
        is_late = isinstance(value, Expr) and not isinstance(value, Const)
        cure = " that only the device knows: use a name from outside the kernel" if is_late else ""
        raise TypeError(f"{what} must be a constant integer, and got {account(value)}{cure}")
    return number


def common_type(values: Sequence[Any]) -> DType:
    """NumPy 2's result type, except that only an f64 operand brings in 64-bit floats."""
    types = [type_alone(value) for value in values if not is_literal(value)]
    found = types[0] if types else boolean
    try:
        for other in types[1:]:
            found = promotion(found, other)
    except TypeError:
        _ask_for_unsigned(values, types)
        raise
    for value in values:
        if is_literal(value):
            scalar, alone = scalar_in(found), scalar_in(type_alone(value))
            if _RANKS[alone.kind] > _RANKS[scalar.kind]:
                found = with_lanes(alone, lanes_of(found))
    return found


def _ask_for_unsigned(values: Sequence[Any], types: list[DType]) -> None:
    """A variable may be an i32 only because it started as a literal."""
    signed = [it for it in values if isinstance(it, Expr) and it.type is i32]
    for dtype in types:
        if isinstance(dtype, Scalar) and dtype.kind == "u" and dtype.itemsize >= 4:
            literals.ask_for(dtype, [it for one in signed for it in one.walk() if type(it) is Var])


_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2}


def promotion(one: DType, other: DType) -> DType:
    if same(one, other):
        return one
    lanes = {lanes_of(one), lanes_of(other)} - {1}
    if len(lanes) > 1 or not all(isinstance(it, Scalar | Vector) for it in (one, other)):
        raise TypeError(f"{one} and {other} cannot be mixed")
    pair = sorted(map(scalar_in, (one, other)), key=lambda it: (_RANKS[it.kind], it.itemsize))
    return with_lanes(_scalar_promotion(*pair), max(lanes, default=1))


def _scalar_promotion(lower: Scalar, higher: Scalar) -> Scalar:
    if lower is boolean or lower.kind == higher.kind:
        return higher
    if higher.kind == "f":
        return f32 if higher.itemsize == 2 and lower.itemsize > 1 else higher
    signed, unsigned = (lower, higher) if lower.kind == "i" else (higher, lower)
    if signed.itemsize > unsigned.itemsize:
        return signed
    if unsigned.itemsize == 8 or signed is i32:
        casts = f"{_short(signed)}(...) or {_short(unsigned)}(...)"
        raise TypeError(f"mixing {signed} and {unsigned} needs a cast: write {casts}")
    return scalar_of("i", 2 * unsigned.itemsize)


def _short(scalar: Scalar) -> str:
    return repr(scalar).removeprefix("clraw.")


def table_of(values: tuple[Any, ...], name: str) -> Table:
    """Nested tuples of constants as an array, for an index that only the device knows."""
    shape, items = [len(values)], list(values)
    while items and all(isinstance(it, tuple) for it in items):
        shape.append(len(items[0]))
        items = [item for row in items for item in row]
    if len(items) != math.prod(shape) or not all(
        is_literal(it) or type(it) is Const for it in items
    ):
        raise TypeError(
            "only a tuple of constants, in rows of one length, takes an index that varies: "
            "use a list or clraw.local_array"
        )
    dtype = common_type(items)
    constants: Any = tuple(promoted(item, dtype) for item in items)
    return Table(name, constants, tuple(shape))
