"""Converting values as casts and stores do, and the NumPy arrays that hold them."""

import math
from collections.abc import Mapping
from typing import Any

from clraw._base.lazy_numpy import np
from clraw._base.messages import describe
from clraw._types.dtypes import DType, Record, Scalar, as_dtype, unwrap
from clraw._types.formats import Format
from clraw._types.instances import Instance
from clraw.lang._ir.types import public_type, value_type


def laid_over(memory: Any, dtype: DType, shape: tuple[int, ...]) -> Any:
    """Bytes as an array of elements. Lanes are more axes, which skip any padding."""
    base, lanes = unwrap(dtype)
    strides = [math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape))]
    strides += next(dtype._leaves()).strides[: len(lanes)] if lanes else ()
    return np.ndarray(shape + lanes, base.dtype, memory, 0, strides)


def zeros(dtype: DType, shape: tuple[int, ...] = ()) -> Any:
    return laid_over(np.zeros(math.prod(shape) * dtype.itemsize, "u1"), dtype, shape)


def member_of(records: Any, name: str, dtype: DType) -> Any:
    """A view of one member, without the lanes that stand for padding."""
    return records[name][(..., *map(slice, unwrap(dtype)[1]))]


def astype(value: Any, dtype: Any) -> Any:
    """Like NumPy's, but a Python int of any size wraps."""
    if type(value) is int and not -(2**63) <= value < 2**64:
        value = value % 2**64 if dtype.kind in "iu" else float(value)
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"this needs a number, and got {describe(value)}")
    if array.dtype.kind == "c" and dtype.kind not in "bc":
        raise TypeError(f"{dtype} cannot hold a complex number: take abs(z), z.real or z.imag")
    return array.astype(dtype)


def converted(value: Any, dtype: DType, shape: tuple[int, ...] = ()) -> Any:
    """A value as a new array of elements. A number fills it, and a tuple gives its parts."""
    base, shape = unwrap(dtype, shape)
    if not shape or not isinstance(value, tuple | list):
        array = _records(value, base) if isinstance(base, Record) else astype(value, base.dtype)
    elif isinstance(base, Scalar) and (len(shape) == 1 or all(map(np.isscalar, value))):
        array = np.concatenate([astype(part, base.dtype).reshape(-1) for part in value])
    else:
        array = np.array([converted(part, base, shape[1:]) for part in value])
    try:
        return array if array.shape == shape else np.broadcast_to(array, shape).copy()
    except ValueError:
        wanted = f"{base} of the shape {shape}" if shape else f"one {base}"
        raise ValueError(f"this needs {wanted}, and got the shape {array.shape}") from None


def _records(value: Any, dtype: Record) -> Any:
    names = [field.name for field in dtype.fields]
    value = value._asdict() if isinstance(value, Instance) else value
    if isinstance(value, tuple | list) and len(value) == len(names):
        value = dict(zip(names, value, strict=True))
    if not isinstance(value, Mapping):
        given = np.asarray(value)
        if list(given.dtype.names or ()) != names:
            raise TypeError(f"this needs a {dtype}, and got {describe(value)}")
        return given.astype(dtype.dtype)
    record = zeros(dtype)
    for name, member, _ in dtype.fields:
        if name in value:
            member_of(record, name, member)[...] = converted(value[name], member)
    return record


def decoded(pixels: Any, pixel_format: Format) -> Any:
    """Stored pixels as a kernel reads them."""
    values = pixels.astype(pixel_format.in_kernel.dtype)
    if pixel_format.is_normalized:
        values[...] = np.maximum(values / np.float32(np.iinfo(pixels.dtype).max), -1)
    return values


def encoded(values: Any, pixel_format: Format) -> Any:
    """The reverse, which rounds to the nearest value that the format has."""
    stored = pixel_format.scalar.dtype
    if stored.kind == "f":
        return values.astype(stored)
    least, most = np.iinfo(stored).min, np.iinfo(stored).max
    if pixel_format.is_normalized:
        values = np.rint(np.clip(np.nan_to_num(values), -1, 1) * np.float32(most))
    return np.clip(values, least, most).astype(stored)


def type_of(array: Any) -> DType:
    return as_dtype(array.dtype)


def scalar_named(spec: Any) -> DType:
    """The type of the numbers in a dtype, or in Python's int, float or bool."""
    return unwrap(public_type(value_type(spec)))[0]
