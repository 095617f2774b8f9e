"""The type of a value, casts, and the errors for a value that does not suit."""

import math
from collections.abc import Sequence
from typing import Any

from clraw._base.messages import describe
from clraw._types import dtypes
from clraw._types.dtypes import DType, Scalar, Vector, boolean, f64, i32, i64, u32, u64
from clraw._types.structs import Struct
from clraw._types.values import integer_range
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import converted, number_as, number_in
from clraw.lang._ir.types import (
    Array,
    Complex,
    Compound,
    complex_of,
    is_narrow,
    kind_of,
    lanes_of,
    like,
    same,
    scalar_in,
    value_type,
    with_lanes,
)
from clraw.lang._python.exact import as_float, as_integer, in_64_bits
from clraw.lang._python.values import (
    LITERALS,
    Field,
    Method,
    NewArray,
    Row,
    has_kind,
    is_complex,
    is_literal,
    is_memory,
    is_overloaded,
    is_static,
    is_value,
)
from clraw.lang._python.weak import (
    Mark,
    float_type,
    integer_sources,
    is_weak,
    is_whole,
    marked,
    translator,
    with_weakness,
)


def described(value: object) -> str:
    """What a value is, for a message."""
    if isinstance(value, ir.Expr):
        return "a call that returns nothing" if value.type is dtypes.void else str(value.type)
    if isinstance(value, Row):
        return f"a {'slice' if tuple in map(type, value.indices) else 'row'} of {value.array.type}"
    if isinstance(value, NewArray):
        return f"a list of {value.type.shape[0]}" if value.values else "a new array"
    if isinstance(value, tuple):
        array = value[0].array if len(value) == 1 and isinstance(value[0], ir.Extent) else None
        if array and getattr(array.type, "is_flat", False):
            return f"the shape of a flat {array.type} (for two axes, write Array[T, 2])"
        return f"a tuple of {len(value)}"
    if isinstance(value, DType):
        return f"the type {value}"
    if isinstance(value, Field):
        return f"a whole array's {value.name} (for one, write a[i].{value.name})"
    if isinstance(value, Method):
        return f"the method {value.name}"
    if callable(value) and hasattr(value, "__name__"):
        return f"the function {value.__name__}"
    return describe(value) if is_static(value) else f"a {type(value).__name__.lower()}"


def _hint(value: Any) -> str:
    """What to write where a number is needed, and this is none."""
    if isinstance(value, Row) and tuple not in map(type, value.indices):
        return f", which needs {value.array.type.ndim} indices"
    if is_memory(value) or isinstance(value, Row):
        return ": a work-item takes one element at a time, as in a[i]"
    if isinstance(value, NewArray | tuple):
        return ": take one item, or make a vector, as in vec(f32, 3)(x, y, z)"
    if value is None:
        return ", which is also what a helper with no `return` gives"
    if hasattr(value, "context") and hasattr(value, "nbytes"):
        return " from outside the kernel: pass it as an argument"
    return ": call it" if callable(value) or isinstance(value, Method) else ""


def type_named(spec: Any) -> DType:
    if spec is complex:
        return complex_of(float_type())
    return float_type() if spec is float else value_type(spec)


def own_type(value: Any) -> DType:
    if isinstance(value, ir.Expr) and type(value.type) is Scalar:
        return value.type
    if type(value) in LITERALS:
        return i32 if type(value) is int else float_type() if type(value) is float else boolean
    if type(value) is complex:
        return type_named(complex)
    dtype = value.type if isinstance(value, ir.Expr) else None
    if not isinstance(dtype, DType) or dtype is dtypes.void:
        got = described(value) + _hint(value)
        raise TypeError(f"this needs a number, vector or struct, and got {got}")
    return dtype


def typed(value: Any) -> ir.Expr:
    """A value as an expression. A literal stays one of Python's numbers."""
    return marked(promoted(value, own_type(value)), not isinstance(value, ir.Expr))


def promoted(value: Any, dtype: DType) -> ir.Expr:
    """An operand as the type of its operation, which a literal must fit."""
    if type(dtype) is Scalar and dtype.itemsize == 4:  # most operands need no more than this
        if isinstance(value, ir.Expr) and value.type is dtype:
            return value
        if dtype.kind == "f" if type(value) is float else _is_small_int(value, dtype):
            return ir.Const(dtype, value)
    scalar = scalar_in(dtype) if type(value) is int and kind_of(dtype) != "-" else None
    if scalar and scalar.kind in "iu" and not ir.fits(value, scalar):
        wider = next((other for other in (i32, u32, i64, u64) if ir.fits(value, other)), f64)
        cure = f"cast to a type that holds it, such as {short_name(wider)}"
        raise OverflowError(f"{value} does not fit {scalar}: {cure}")
    return cast(value, dtype)


def _is_small_int(value: Any, dtype: Scalar) -> bool:
    return type(value) is int and dtype.kind != "f" and 0 <= value < 2**31


def at_least(value: Any, python_type: type) -> Any:
    """A number that is annotated with one of Python's types, which would never narrow it."""
    if python_type is complex:
        dtype = complex_of(f64) if own_type(value) is f64 else type_named(complex)
        if isinstance(value, ir.Expr) and is_complex(value):
            return value
        return with_weakness(cast(value, dtype), is_weak(value) is True)
    if is_literal(value):
        return value if type(value) is float else python_type(value)
    given = own_type(value)
    kinds = "f" if python_type is float else "iuf"
    if isinstance(given, Scalar) and given.kind in kinds and given.itemsize >= 4:
        return value
    return with_weakness(cast(value, type_named(python_type)), is_weak(value) is True)


def as_annotated(value: Any, dtype: DType) -> ir.Expr:
    """A value as the type of its annotation. Python ignores that, so a constant must fit."""
    items = value.values if isinstance(value, NewArray) else value
    if isinstance(items, tuple) and isinstance(dtype, Vector | Struct):
        parts = [dtype.element] * len(items) if type(dtype) is Vector else ir.parts_of(dtype)
        pairs = zip(items, parts, strict=False)
    else:
        pairs = zip([value], [dtype], strict=True)
    for item, part in pairs:
        if isinstance(part, Scalar | Vector) and is_value(item):
            _check_fit(item, scalar_in(part))
    if has_kind(value, "i") and is_weak(value) and kind_of(dtype) in "iu" and is_narrow(dtype):
        message = f"this int does not fit {scalar_in(dtype)}: annotate a type that holds it"
        value = translator().within(value, *integer_range(scalar_in(dtype)), message)
    return _as_numpy(value, dtype)


def _check_fit(value: Any, scalar: Scalar) -> None:
    if kind_of(own_type(value)) == "f" and scalar.kind != "f" and not is_whole(value):
        raise TypeError(
            f"the annotation says {scalar}, and this is {own_type(value)}: "
            f"to round it, write {short_name(scalar)}(...)"
        )
    for item in value.values if isinstance(value, ir.Construct) else (value,):
        number: Any = item if is_literal(item) else number_in(item)
        if number is None or not math.isfinite(number):
            continue
        if scalar.kind != "f" and ir.fits(number, scalar):
            continue
        if scalar.kind != "f" or math.isinf(ir.rounded_to(scalar, number)):
            raise OverflowError(f"{number} does not fit {scalar}: annotate a type that holds it")


def cast(value: Any, dtype: Any) -> ir.Expr:
    """`astype`. A number fills a vector, and a tuple gives lanes, members or elements."""
    if type(dtype) is Scalar and isinstance(value, ir.Expr) and value.type is dtype:
        return converted(for_integer(value, dtype), dtype)
    if isinstance(dtype, Compound):
        return translator().overloads.cast(value, dtype)  # type: ignore[no-any-return]
    if is_complex(value):
        raise TypeError(f"{dtype} cannot hold a complex number: take abs(z), z.real or z.imag")
    if (isinstance(value, NewArray) and value.values) or (
        type(value) is ir.Table and value.type.ndim == 1 and type(dtype) is Vector
    ):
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
    if not (isinstance(dtype, Scalar) and isinstance(given, Scalar)):
        return number_as(value, scalar_in(dtype)) if is_literal(value) else converted(value, dtype)
    if dtype.kind == "f" and given.kind != "f":
        result = number_as(value, dtype) if is_literal(value) else as_float(value, dtype)
        integer_sources()[result] = value
        return result
    if is_literal(value):
        return number_as(value, dtype)
    return converted(for_integer(value, dtype), dtype)


def for_integer(value: Any, dtype: DType) -> Any:
    """A number that is about to become `dtype`, with all the digits that such an integer shows."""
    if type(value) in LITERALS or kind_of(dtype) not in "iu":
        return value
    value = as_integer(value, scalar_in(dtype))
    return in_64_bits(value) if scalar_in(dtype).itemsize == 8 else value


def astype(value: Any, dtype: Any) -> ir.Expr:
    """A cast that keeps a vector's lanes."""
    if isinstance(named := type_named(dtype), Complex):
        return _as_numpy(value, named)
    wanted = like(own_type(value), scalar_in(named))
    if kind_of(wanted) in "iu":
        translator().allow_wrapping(value, scalar_in(wanted).itemsize)
        if is_weak(value) is Mark.ROUNDED:  # which a cast converts as it does any float
            return converted(value, wanted)
    return _as_numpy(value, wanted)


def _as_numpy(value: Any, wanted: DType) -> ir.Expr:
    result: ir.Expr = with_weakness(cast(value, wanted), False)
    return result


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
    if is_overloaded(value):
        return translator().overloads.truth(value)
    return value if value.type is boolean else ir.Op("!=", value, 0)


def whole_number(value: Any, what: str) -> int:
    number = value.value if isinstance(value, ir.Const) else value
    if type(number) is not int:
        is_late = isinstance(value, ir.Expr) and not isinstance(value, ir.Const)
        hint = " that only the device knows: use a name from outside the kernel" if is_late else ""
        raise TypeError(f"{what} must be a constant integer, and got {described(value)}{hint}")
    return number


def short_name(scalar: Scalar) -> str:
    return repr(scalar).removeprefix("clraw.")
