"""Packs Python values into an element's bytes, and back. A value that does not fit is an error."""

import math
import numbers
import struct
from collections.abc import Mapping, Sequence
from typing import Any

from clraw._base.messages import ARGUMENT_ERRORS, describe, with_subject
from clraw._types import dtypes
from clraw._types.dtypes import (
    DType,
    Field,
    Matrix,
    Padded,
    Record,
    Repeated,
    Scalar,
    Vector,
    u8,
    void,
)
from clraw._types.elements import members_text
from clraw._types.host import as_array, as_host
from clraw._types.instances import Instance
from clraw._types.masks import refuse_masked
from clraw._types.records import first_difference
from clraw._types.unions import chosen_fields, complex_type
from clraw._types.unknown import Unknown, why_unknown

# For each kind of scalar, the types that `struct` converts and range-checks just as `pack` would.
# NumPy's scalar types are added when they are first seen.
PLAIN_TYPES: dict[str, set[type]] = {
    "i": {int, bool},
    "u": {int, bool},
    "f": {int, bool, float},
    "b": {bool},
    "c": set(),
}


def pack(dtype: DType, value: Any) -> bytes:
    """The bytes of one element. The caller puts a subject before errors' messages: see `blame`."""
    if isinstance(value, bytes | bytearray):
        is_any_size = isinstance(dtype, Unknown) and not dtype.has_size
        if len(value) != dtype.itemsize and not (is_any_size and value):
            raise TypeError(f"needs {dtype.itemsize} bytes for {dtype}, got {len(value)} bytes")
        return bytes(value)
    if isinstance(dtype, Scalar):
        return _pack_scalar(dtype, value)
    if dtype is void:
        return _pack_scalar(u8, value)
    if why := why_unknown(dtype):
        raise TypeError(
            f"{why}, so it takes only bytes, got {describe(value)}: pass a NumPy value's "
            ".tobytes(), or the result of struct.pack"
        )
    if isinstance(dtype, Record) and _record_names(value):
        return _pack_record(dtype, value)
    if isinstance(dtype, Record) and not dtype.fields:
        raise TypeError(
            f"needs a NumPy record or {dtype.itemsize} bytes for {dtype}, whose members are "
            f"unknown, got {describe(value)}"
        )
    packed = bytearray(dtype.itemsize)
    _pack_into(packed, 0, dtype, value)
    return bytes(packed)


def is_complex(value: Any) -> bool:
    """Whether this is one complex number: Python's, NumPy's, or an array with no axes."""
    kind = getattr(getattr(value, "dtype", None), "kind", None)
    return isinstance(value, complex) or (kind == "c" and getattr(value, "shape", None) == ())


def _pack_into(packed: bytearray, offset: int, dtype: DType, value: Any) -> None:
    if type(dtype) is Scalar and type(value) in PLAIN_TYPES[dtype.kind]:
        packed[offset : offset + dtype.itemsize] = _pack_scalar(dtype, value)
    elif (
        type(value) not in (tuple, list, dict)
        and is_complex(value)
        and (whole := complex_type(dtype))
    ):
        packed[offset : offset + whole.itemsize] = _pack_scalar(whole, value)
    elif isinstance(dtype, Repeated):
        items = _rows(dtype, value) if isinstance(dtype, Matrix) else _items(dtype, value)
        for index, item in enumerate(items):
            _pack_into(packed, offset + index * dtype.stride, dtype.element, item)
    elif isinstance(dtype, Record) and dtype.fields:
        for field, item in members_of(dtype, value):
            try:
                _pack_into(packed, offset + field.offset, field.dtype, item)
            except ARGUMENT_ERRORS as error:
                raise with_subject(f"member {field.name!r}", error) from None
    elif isinstance(dtype, Padded):
        _pack_into(packed, offset, dtype.element, value)
    else:
        packed[offset : offset + dtype.itemsize] = pack(dtype, value)


def _items(dtype: Repeated, value: Any) -> Sequence[Any]:
    refuse_masked(value)
    items = value
    if names := getattr(getattr(value, "dtype", None), "names", None):
        if value.shape:
            items = list(value)  # records, whose names `tolist` would drop
        else:  # as PyOpenCL's vectors are
            items = [value[name] for name in names if name != "padding0" or dtype.count != 3]
    elif not isinstance(value, Sequence) or isinstance(value, memoryview):
        items = as_numbers(value)
    if not isinstance(items, Sequence) or isinstance(items, str) or len(items) != dtype.count:
        raise TypeError(f"needs a sequence of {dtype.count} for {dtype}, got {describe(value)}")
    return items


def as_numbers(value: Any) -> Any:
    """An array's values as nested lists, by logical index. Anything else comes back as it is."""
    if hasattr(value, "__array__") and hasattr(value, "tolist"):
        return value.tolist()
    if (host := as_host(value)) is None:
        return value
    return unpack_all(host.dtype, host.shape, host.gather().tobytes())


def _rows(dtype: Matrix, value: Any) -> list[Sequence[Any]]:
    try:
        return [_items(dtype.element, row) for row in _items(dtype, value)]
    except TypeError:
        _, (rows, columns) = dtypes.unwrap(dtype)
        shape = f"{rows} rows of {columns} numbers"
        raise TypeError(f"needs {shape} for a {dtype}, got {describe(value)}") from None


def members_of(dtype: Record, value: Any) -> list[tuple[Field, Any]]:
    """Each field with its value in a mapping, tuple or NumPy record. A union needs just one."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    given = value if isinstance(value, Mapping) else _record_names(value)
    fields = chosen_fields(dtype, given)
    if isinstance(value, tuple) and len(value) == len(fields):
        return list(zip(fields, value, strict=True))
    names = [field.name for field in fields]
    if set(given) != set(names):
        if isinstance(value, numbers.Real) and {"real", "imag"} <= {f.name for f in dtype.fields}:
            return members_of(dtype, {"real": value, "imag": 0})
        got = f"members {', '.join(map(str, given))}" if given else describe(value)
        needs = ", ".join(names) if len(fields) == len(dtype.fields) else members_text(dtype)
        raise TypeError(f"needs a mapping or NumPy record with {needs}, got {got}")
    return [(field, value[field.name]) for field in fields]


def _record_names(value: Any) -> tuple[str, ...]:
    refuse_masked(value)
    is_one = not isinstance(value, Instance) and getattr(value, "shape", None) == ()
    return (is_one and getattr(getattr(value, "dtype", None), "names", None)) or ()


def _pack_record(dtype: Record, record: Any) -> bytes:
    """Copy a NumPy record's bytes if its layout matches, or else pack its members by name."""
    given = dtypes.as_dtype(record.dtype)
    if given.itemsize != dtype.itemsize:
        problem = f"needs {dtype} of {dtype.itemsize} bytes, got {given} of {given.itemsize} bytes"
    elif not (problem := first_difference(dtype, given) or ""):
        return _native_bytes(record)
    wanted = {leaf.path: leaf.scalar for leaf in dtype._leaves()}
    scalars = ({wanted.get(leaf.path), leaf.scalar._real()} for leaf in given._leaves())
    is_typed_alike = all(len(pair) == 1 or {None, dtypes.boolean} & pair for pair in scalars)
    names = _record_names(record)
    if is_typed_alike and set(names) == {field.name for field in chosen_fields(dtype, names)}:
        return pack(dtype, by_name(dtype, record))
    if dtype.fields:
        problem = f"needs {dtype} ({members_text(dtype)}), got {given}. It {problem}"
        problem += ": pass a mapping of the members, whose numbers are converted"
    raise TypeError(problem)


def by_name(dtype: DType, value: Any) -> Any:
    """A NumPy record as a mapping, whose numbers convert to the members' types."""
    if not (isinstance(dtype, Record) and dtype.fields and _record_names(value)):
        return value
    if (given := dtypes.as_dtype(value.dtype)) == dtype:  # which may have all of a union's members
        return _native_bytes(value)
    return unpack(without_padding(given, dtype), _native_bytes(value))


def _native_bytes(record: Any) -> bytes:
    return bytes(record.astype(record.dtype.newbyteorder("=")).tobytes())


def without_padding(given: DType, wanted: DType) -> DType:
    """A NumPy record type without the lanes that only stand for gaps in the arrays of `wanted`."""
    if isinstance(given, Record) and isinstance(wanted, Record):
        members = {field.name: field.dtype for field in wanted.fields}
        fields = (
            field._replace(dtype=without_padding(field.dtype, members.get(field.name, void)))
            for field in given.fields
        )
        return Record(given.name, given.itemsize, tuple(fields))
    if type(given) is not Repeated or type(wanted) is not Repeated:
        return given
    row, element = given.element, wanted.element
    if type(row) is Repeated and isinstance(row.element, Scalar):
        lanes = element.count if isinstance(element, Vector) else 1
        slots = 4 if lanes == 3 else lanes
        is_spaced = row.count == slots > lanes or (row.itemsize == 16 and row.count > lanes)
        if is_spaced and isinstance(element, Scalar | Vector):
            row = Repeated(row.element, lanes, row.stride) if lanes > 1 else row.element
    return Repeated(without_padding(row, element), given.count, given.stride, given.itemsize)


def _pack_scalar(dtype: Scalar, value: Any) -> bytes:
    number = value if type(value) in PLAIN_TYPES[dtype.kind] else _as_number(dtype, value)
    try:
        if dtype.kind == "c":
            return struct.pack("=" + dtype._code, number.real, number.imag)
        return struct.pack("=" + dtype._code, number)
    except (struct.error, OverflowError):
        raise out_of_range(dtype, number) from None


def _as_number(dtype: Scalar, value: Any) -> Any:
    refuse_masked(value)
    if getattr(value, "shape", None) == () and not hasattr(value, "item"):  # as Dask's sums are
        value = value if (host := as_host(value)) is None else as_array(host)
    is_numpy_scalar = getattr(value, "shape", None) == () and hasattr(value, "item")
    number = value.item() if is_numpy_scalar else value
    wanted, noun = _ACCEPTED[dtype.kind]
    if not isinstance(number, wanted) or (is_numpy_scalar and _is_time(value)):
        raise TypeError(f"needs {noun} for {dtype}, got {describe(value)}")
    if dtype.kind == "b" and number not in (0, 1):
        raise out_of_range(dtype, number)
    if type(number) not in (int, bool, float, complex):
        # float() turns a long double that is too large into inf.
        if isinstance(number, numbers.Real) and math.isinf(number) and number != float(number):
            raise out_of_range(dtype, number)
    elif dtype.kind in "iuf" and is_numpy_scalar and isinstance(value, wanted):
        PLAIN_TYPES[dtype.kind].add(type(value))
    return number


def _is_time(value: Any) -> bool:
    # NumPy's timedelta64 passes for an integer.
    return getattr(value.dtype, "kind", None) in ("m", "M")


_ACCEPTED: dict[str, tuple[Any, str]] = {
    "i": (numbers.Integral, "an integer"),
    "u": (numbers.Integral, "an integer"),
    "f": (numbers.Real, "a real number"),
    "c": (numbers.Complex, "a number"),
    "b": (numbers.Integral, "True, False, 0 or 1"),
}


def integer_range(dtype: Scalar) -> tuple[int, int]:
    bits = 1 if dtype.kind == "b" else 8 * dtype.itemsize
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if dtype.kind == "i" else (0, (1 << bits) - 1)


def out_of_range(dtype: Scalar, number: object) -> OverflowError:
    bounds = "" if dtype.kind in "fc" else " ({} to {})".format(*integer_range(dtype))
    is_huge = isinstance(number, int) and number.bit_length() > 256
    got = "an integer of over 256 bits" if is_huge else number
    return OverflowError(f"needs a value that fits {dtype}{bounds}, got {got}")


def pack_all(dtype: DType, values: Sequence[Any]) -> bytes:
    """The bytes of many elements."""
    if isinstance(dtype, Scalar) and set(map(type, values)) <= PLAIN_TYPES[dtype.kind]:
        try:
            return struct.pack(f"={len(values)}{dtype._code[0]}", *values)
        except (struct.error, OverflowError):
            pass  # pack them one by one, so that the error names the value
    return b"".join([pack(dtype, value) for value in values])


def unpack(dtype: DType, packed: bytes | bytearray, offset: int = 0) -> Any:
    """One element as a Python value: a number, a list, a dict of members, or bytes."""
    if isinstance(dtype, Scalar):
        parts = struct.unpack_from("=" + dtype._code, packed, offset)
        return complex(*parts) if dtype.kind == "c" else parts[0]
    if isinstance(dtype, Padded):
        return unpack(dtype.element, packed, offset)
    if isinstance(dtype, Repeated):
        offsets = range(offset, offset + dtype.count * dtype.stride, dtype.stride)
        return [unpack(dtype.element, packed, at) for at in offsets]
    if isinstance(dtype, Record) and dtype.fields:
        return {name: unpack(member, packed, offset + at) for name, member, at in dtype.fields}
    return bytes(packed[offset : offset + dtype.itemsize])


def unpack_all(dtype: DType, shape: tuple[int, ...], packed: bytes | bytearray) -> Any:
    """An array's elements as nested lists."""
    dtype = u8 if dtype is void else dtype
    items: list[Any]
    if isinstance(dtype, Scalar) and dtype.kind != "c":
        items = list(struct.unpack(f"={math.prod(shape)}{dtype._code}", packed))
    else:
        items = [unpack(dtype, packed, at) for at in range(0, len(packed), dtype.itemsize)]
    return unflatten(items, shape)


def unflatten(items: list[Any], shape: tuple[int, ...]) -> Any:
    for axis in range(len(shape) - 1, 0, -1):
        length = shape[axis]
        items = [items[row * length : (row + 1) * length] for row in range(math.prod(shape[:axis]))]
    return items if shape else items[0]
