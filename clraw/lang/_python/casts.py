"""NumPy's rules for the type of a value, casts, and the errors for a value that does not suit."""

import math
from collections.abc import Sequence
from typing import Any

from clraw._base.messages import describe
from clraw._types import dtypes
from clraw._types.dtypes import DType, Scalar, Vector, boolean, f32, f64, i32, i64, u32, u64
from clraw._types.structs import Struct
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import converted, number_as
from clraw.lang._ir.types import Array, lanes_of, like, same, scalar_in, value_type, with_lanes
from clraw.lang._python import literals
from clraw.lang._python.values import Method, NewArray, Row, is_literal, is_memory, is_static


def described(value: object) -> str:
    """What a value is, for a message."""
    if isinstance(value, ir.Expr):
        return "a call that returns nothing" if value.type is dtypes.void else str(value.type)
    if isinstance(value, Row):
        return f"a row of {value.array.type}"
    if isinstance(value, NewArray):
        return f"a list of {value.type.shape[0]}" if value.values else "a new array"
    if isinstance(value, tuple):
        array = value[0].array if len(value) == 1 and isinstance(value[0], ir.Extent) else None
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


def _hint(value: Any) -> str:
    """What to write where a number is needed, and this is none."""
    if isinstance(value, Row):
        return f", which needs {value.array.type.ndim} indices"
    if is_memory(value):
        return ": a work-item takes one element at a time, as in a[i]"
    if isinstance(value, NewArray | tuple):
        return ": take one item, or make a vector, as in vec(f32, 3)(x, y, z)"
    if isinstance(value, complex):
        return ": for a complex number, use a vec(f32, 2)"
    if value is None:
        return ", which is also what a helper with no `return` gives"
    if hasattr(value, "context") and hasattr(value, "nbytes"):
        return " from outside the kernel: pass it as an argument"
    return ": call it" if callable(value) or isinstance(value, Method) else ""


def own_type(value: Any) -> DType:
    if is_literal(value):
        return value_type(type(value))
    dtype = value.type if isinstance(value, ir.Expr) else None
    if not isinstance(dtype, DType) or dtype is dtypes.void:
        got = described(value) + _hint(value)
        raise TypeError(f"this needs a number, vector or struct, and got {got}")
    return dtype


def typed(value: Any) -> ir.Expr:
    """A value with a type of its own. A literal alone is a bool, an i32 or an f32."""
    return promoted(value, own_type(value))


def promoted(value: Any, dtype: DType) -> ir.Expr:
    """An operand as the type of its operation, which a literal must fit."""
    scalar = scalar_in(dtype) if type(value) is int else None
    if scalar and scalar.kind in "iu" and not ir.fits(value, scalar):
        wider = next((other for other in (i32, u32, i64, u64) if ir.fits(value, other)), f64)
        raise OverflowError(
            f"{value} does not fit {scalar}: cast to a type that holds it, such as {_short(wider)}"
        )
    result = cast(value, dtype)
    if dtype is f32 and isinstance(result, ir.Const) and is_literal(value):
        literals.remember(result, value)
    return result


def at_least(value: Any, python_type: type) -> Any:
    """A number that is annotated as `int` or `float`, which Python would never narrow."""
    if is_literal(value):
        return value if type(value) is float else python_type(value)
    given = own_type(value)
    kinds = "f" if python_type is float else "iuf"
    is_wide = isinstance(given, Scalar) and given.kind in kinds and given.itemsize >= 4
    return value if is_wide else promoted(value, value_type(python_type))


def cast(value: Any, dtype: Any) -> ir.Expr:
    """`astype`. A number fills a vector, and a tuple gives lanes, members or elements."""
    if isinstance(value, NewArray) and value.values:
        value = value.values
    if isinstance(value, tuple) and not isinstance(dtype, Scalar):
        return _constructed(value, dtype)
    if isinstance(dtype, Array) and is_memory(value):
        if value.type.shape != dtype.shape:
            raise TypeError(f"copy this {value.type} to a {dtype} element by element")
        elements = [ir.Load(value, (ir.Const(i32, at),)) for at in range(dtype.size)]
        return _constructed(elements, dtype)
    given = own_type(value)
    if isinstance(dtype, Struct) and not same(given, dtype):
        raise TypeError(f"this needs a {dtype}, and got {given}: name a member, or call {dtype}")
    if isinstance(dtype, Vector) and isinstance(given, Scalar):
        return ir.Broadcast(cast(value, dtype.element), dtype.count)
    if is_literal(value):
        return number_as(value, scalar_in(dtype))
    return converted(literals.widened(value) if dtype is f64 else value, dtype)


def astype(value: Any, dtype: Any) -> ir.Expr:
    """A cast that keeps a vector's lanes."""
    result = cast(value, like(own_type(value), scalar_in(value_type(dtype))))
    # An f32 that was asked for stays one beside an f64.
    return ir.Cast(f32, result) if literals.sources(result) is not None else result


def _constructed(values: Sequence[Any], dtype: Any) -> ir.Expr:
    if isinstance(dtype, Vector):
        parts = [with_lanes(dtype.element, lanes_of(own_type(value))) for value in values]
        wanted, given = dtype.count, sum(map(lanes_of, parts))
    else:
        parts = ir.parts_of(dtype)
        wanted, given = len(parts), len(values)
    if wanted != given:
        raise TypeError(f"{dtype} needs {wanted} values, and got {given}")
    return ir.Construct(dtype, tuple(map(cast, values, parts)))


def truth(value: Any) -> Any:
    """A condition: Python's bool if it is known now."""
    if is_static(value) or isinstance(value, tuple):
        return bool(value)
    value = typed(value)
    if isinstance(value.type, Vector):
        raise TypeError("a vector is neither true nor false: write any(...) or all(...)")
    return value if value.type is boolean else ir.Op("!=", value, 0)


def whole_number(value: Any, what: str) -> int:
    number = value.value if isinstance(value, ir.Const) else value
    if type(number) is not int:
        is_late = isinstance(value, ir.Expr) and not isinstance(value, ir.Const)
        hint = " that only the device knows: use a name from outside the kernel" if is_late else ""
        raise TypeError(f"{what} must be a constant integer, and got {described(value)}{hint}")
    return number


def common_type(values: Sequence[Any]) -> DType:
    """NumPy 2's result type, except that only an f64 operand brings in 64-bit floats."""
    types = [own_type(value) for value in values if not is_literal(value)]
    found = types[0] if types else boolean
    try:
        for other in types[1:]:
            found = promotion(found, other)
    except TypeError:
        _request_unsigned(values, types)
        raise
    for value in values:
        if is_literal(value):
            scalar, alone = scalar_in(found), scalar_in(own_type(value))
            if _RANKS[alone.kind] > _RANKS[scalar.kind]:
                found = with_lanes(alone, lanes_of(found))
    return found


def _request_unsigned(values: Sequence[Any], types: list[DType]) -> None:
    """Request an unsigned type for variables that are i32 only since they started as literals."""
    signed = [value for value in values if isinstance(value, ir.Expr) and value.type is i32]
    variables = [node for value in signed for node in value.walk() if type(node) is ir.Var]
    for dtype in types:
        if isinstance(dtype, Scalar) and dtype.kind == "u" and dtype.itemsize >= 4:
            literals.request_type(dtype, variables)


_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2}


def promotion(one: DType, other: DType) -> DType:
    if same(one, other):
        return one
    lanes = {lanes_of(one), lanes_of(other)} - {1}
    if len(lanes) > 1 or not all(isinstance(dtype, Scalar | Vector) for dtype in (one, other)):
        raise TypeError(f"{one} and {other} cannot be mixed")
    pair = sorted(map(scalar_in, (one, other)), key=lambda each: (_RANKS[each.kind], each.itemsize))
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
    return dtypes.scalar_of("i", 2 * unsigned.itemsize)


def _short(scalar: Scalar) -> str:
    return repr(scalar).removeprefix("clraw.")


def table_of(values: tuple[Any, ...], name: str) -> ir.Table:
    """Nested tuples of constants as an array, for an index that only the device knows."""
    shape, items = [len(values)], list(values)
    while items and all(isinstance(item, tuple) for item in items):
        shape.append(len(items[0]))
        items = [item for row in items for item in row]
    if len(items) != math.prod(shape) or not all(
        is_literal(item) or type(item) is ir.Const for item in items
    ):
        raise TypeError(
            "only a tuple of constants, in rows of one length, takes an index that varies: "
            "use a list or clraw.local_array"
        )
    dtype = common_type(items)
    constants: Any = tuple(promoted(item, dtype) for item in items)
    return ir.Table(name, constants, tuple(shape))
