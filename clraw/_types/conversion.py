"""Converts host data to a new buffer's contents. Only void data is reinterpreted instead."""

import math
import numbers
import operator
import sys
from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple

from clraw._base.lazy_numpy import np
from clraw._base.messages import ARGUMENT_ERRORS, describe, with_subject
from clraw._types import dtypes, values
from clraw._types.dtypes import Block, DType, Record, Scalar, Vector, nbytes_of, unwrap, void
from clraw._types.host import Host, as_array, as_host
from clraw._types.instances import Instance
from clraw._types.layout import leaf_array, same_bytes, with_lanes
from clraw._types.masks import refuse_masked
from clraw._types.unions import complex_type, narrowed
from clraw._types.unknown import why_unknown
from clraw._types.values import by_name, out_of_range, pack, pack_all, unflatten, unpack_all


class Contents(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]
    packed: memoryview


def contents_of(data: Any, dtype: DType | None) -> Contents:
    """The contents of a buffer made from `data`. The caller adds a subject to errors' messages."""
    if isinstance(dtype, Block) and dtype.tail:
        return _with_tail(data, dtype)
    if isinstance(dtype, Record) and is_one_record(data):
        return Contents(dtype, (), memoryview(pack(dtype, by_name(dtype, data))))
    host = as_host(as_lanes(data, dtype))
    if host is None:
        if not isinstance(data, list | tuple | range):
            raise TypeError(f"needs an array, bytes or a list, got {describe(data)}")
        if dtype is None:
            raise TypeError("needs a dtype for a list, as in ctx.buffer([1, 2], clraw.f32)")
        return _from_lists(data, dtype)
    if dtype is None or dtype is host.dtype:
        return Contents(host.dtype, host.shape, host.gather())
    if dtype is void or host.dtype is void:
        return Contents(dtype, (whole_elements(host.nbytes, dtype),), host.gather())
    if isinstance(host.dtype, Scalar) and host.dtype.kind == "c" and (whole := complex_type(dtype)):
        return _convert(host, whole)._replace(dtype=dtype)
    return _convert(host, dtype)


def as_lanes(data: Any, dtype: DType | None) -> Any:
    """For a vector type, view PyOpenCL's records of s0, s1 and so on as rows of numbers."""
    numpy = sys.modules.get("numpy")
    if not (isinstance(dtype, Vector) and numpy and isinstance(data, numpy.ndarray | numpy.void)):
        return data
    if not (names := data.dtype.names):
        return data
    refuse_masked(data)
    lanes = tuple(f"s{lane}" for lane in range(dtype.count))
    if names not in (lanes, (*lanes, "padding0")):
        return data
    scalar = data.dtype[0]
    places = [(scalar, at) for at in range(0, data.dtype.itemsize, scalar.itemsize)]
    if [data.dtype.fields[name][:2] for name in names] != places:
        return data
    return data[..., None].view(scalar)[..., : dtype.count]


def is_one_record(data: object) -> bool:
    numpy_names = "void", "record"
    return isinstance(data, Mapping | Instance) or type(data).__name__ in numpy_names


def element_bytes(dtype: DType, value: Any) -> bytes:
    """Pack what a fill stores in each element."""
    base, lanes = unwrap(dtype)
    if isinstance(value, numbers.Real):
        if isinstance(base, Record) and operator.eq(value, 0):
            return bytes(dtype.itemsize)
        value = unflatten([value] * math.prod(lanes), lanes)
    return pack(dtype, value)


def is_one_value(data: Any, dtype: DType) -> bool:
    """Whether this is one element, or one number for all its lanes, and not an array of them."""
    if isinstance(data, numbers.Number | Mapping | Instance) or getattr(data, "shape", None) == ():
        return True
    base, lanes = unwrap(dtype)
    if isinstance(base, Record) or not isinstance(data, list | tuple):
        return isinstance(data, tuple)
    return lanes == (len(data),) and isinstance(data[0], numbers.Number)


def whole_elements(nbytes: int, dtype: DType) -> int:
    count, rest = divmod(nbytes, dtype.itemsize)
    if rest:
        raise ValueError(f"needs whole {dtype} of {dtype.itemsize} bytes, got {nbytes} bytes")
    return count


def _with_tail(data: Any, dtype: Block) -> Contents:
    if (host := as_host(data)) and host.dtype is void:
        rest = max(host.nbytes - dtype.itemsize, -1)
        return Contents(dtype.sized(whole_elements(rest, dtype.tail or void)), (), host.gather())
    if host and isinstance(host.dtype, Record) and math.prod(host.shape) == 1:
        data = np.frombuffer(host.gather(), host.dtype.dtype)[0]
    *header, tail = (value for _, value in values.members_of(dtype, data))
    try:
        _, shape, packed = contents_of(tail, dtype.tail)
    except ARGUMENT_ERRORS as error:
        raise with_subject(f"member {dtype.fields[-1].name!r}", error) from None
    whole = pack(dtype, (*header, ())) + packed
    return Contents(dtype.sized(math.prod(shape)), (), memoryview(whole))


def _convert(host: Host, dtype: DType) -> Contents:
    base, lanes = unwrap(dtype)
    shape = _outer_shape(host.shape, dtype)
    is_alike = isinstance(host.dtype, Record) == isinstance(base, Record)
    given = values.without_padding(host.dtype, base)
    if is_alike and same_bytes(with_lanes(given, lanes), dtype):
        return Contents(dtype, shape, host.gather())
    if why := why_unknown(dtype):
        raise TypeError(
            f"of {dtype} {why}, so it takes only untyped bytes, got {host.dtype}: pass the "
            "array's .tobytes()"
        )
    if as_array(host) is None:
        lists = unpack_all(host.dtype, (math.prod(shape), *lanes), host.gather().tobytes())
        return Contents(dtype, shape, memoryview(pack_all(dtype, lists)))
    chosen = narrowed(dtype, host.dtype)
    paths = {leaf.path for leaf in chosen._leaves()}
    if not paths or paths != {leaf.path for leaf in host.dtype._leaves()}:
        members = ", ".join(sorted(map(".".join, paths)))
        raise TypeError(f"needs {dtype}{members and f' with {members}'}, got {host.dtype}")
    packed = memoryview(bytearray(nbytes_of(dtype, shape)))
    array = as_array(host).reshape(math.prod(shape), *lanes)
    _store(packed, chosen, array, with_lanes(given, lanes))
    return Contents(dtype, shape, packed)


def _outer_shape(shape: tuple[int, ...], dtype: DType) -> tuple[int, ...]:
    """The shape without the last axes, which become the lanes of `dtype`."""
    _, lanes = unwrap(dtype)
    outer = shape[: len(shape) - len(lanes)]
    if (*outer, *lanes) == shape:
        return outer
    count = math.prod(lanes)
    if len(shape) == 1 and not (shape[0] and (shape[0] % count or dtypes.is_padded(dtype))):
        return (shape[0] // count,)
    raise ValueError(f"needs a shape that ends in {lanes} for {dtype}, got {shape}")


def _from_lists(data: Any, dtype: DType) -> Contents:
    base, lanes = unwrap(dtype)
    # For a record type, a tuple is one record and not an axis.
    axis = (list, range) if isinstance(base, Record) else (list, tuple, range)
    items, shape = list(data), [len(data)]
    if items and hasattr(items[0], "dtype"):
        items = [as_lanes(item, dtype) for item in items]
    while items and not isinstance(items[0], Instance):
        if not (isinstance(items[0], axis) or getattr(items[0], "shape", False)):
            break
        length = len(items[0])
        if any(not hasattr(item, "__len__") or len(item) != length for item in items):
            raise ValueError(f"needs rows of one length, and axis {len(shape)} is ragged")
        items = list(chain.from_iterable(items))
        shape.append(length)
    if (whole := complex_type(dtype)) and any(map(values.is_complex, items)):
        return Contents(dtype, tuple(shape), memoryview(pack_all(whole, items)))
    outer = _outer_shape(tuple(shape), dtype)
    if isinstance(base, Record):
        items = [by_name(base, item) for item in items]
    if lanes:
        items = unflatten(items, (math.prod(outer), *lanes))
    return Contents(dtype, outer, memoryview(pack_all(dtype, items)))


def _store(packed: memoryview, dtype: DType, array: Any, given: DType) -> None:
    """Convert a NumPy array of `given` into place, one member at a time."""
    shapes = {leaf.path: leaf.shape for leaf in given._leaves()}
    for leaf in dtype._leaves():
        member = array
        for name in leaf.path:
            member = member[name]
        try:
            if shapes[leaf.path] != leaf.shape:
                raise TypeError(f"needs the shape {leaf.shape}, got {member.shape[1:]}")
            # NumPy shows the gaps in an array as a longer last axis, or as one more.
            member = member[:, *map(slice, leaf.shape), *[0] * (member.ndim - 1 - len(leaf.shape))]
            _cast(leaf_array(packed, dtype, leaf), leaf.scalar, member)
        except ARGUMENT_ERRORS as error:
            raise (
                with_subject(f"member {'.'.join(leaf.path)!r}", error) if leaf.path else error
            ) from None


_CONVERTIBLE_KINDS = {"b": "biu", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}


def _cast(target: Any, dtype: Scalar, array: Any) -> None:
    if array.dtype.kind not in _CONVERTIBLE_KINDS[dtype.kind]:
        raise TypeError(
            f"cannot make {dtype} of {array.dtype} without loss: convert those values first, with "
            f"{'.real' if array.dtype.kind == 'c' else ''}.astype({dtype!r})"
        )
    if dtype.kind in "biu" and array.size:
        lowest, highest = values.integer_range(dtype)
        for extreme in (int(array.min()), int(array.max())):
            if not lowest <= extreme <= highest:
                raise out_of_range(dtype, extreme)
    try:
        with np.errstate(all="ignore", over="raise"):
            target[...] = array
    except FloatingPointError:
        raise out_of_range(dtype, max(array[np.isfinite(array)].tolist(), key=abs)) from None
