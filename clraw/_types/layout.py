"""The same values under two layouts: packed as on the host, or spaced out as on a device."""

import math
import sys
from typing import Any

from clraw._base.lazy_numpy import np
from clraw._types.dtypes import DType, Field, Leaf, Padded, Record, Repeated, unwrap
from clraw._types.host import Host
from clraw._types.unknown import why_unknown
from clraw._types.values import pack_all, unpack_all, without_padding


def same_bytes(one: DType, other: DType) -> bool:
    """Whether elements of the two types can be copied as they are."""
    if one.itemsize != other.itemsize:
        return False
    leaves, other_leaves = set(one._leaves()), set(other._leaves())
    # Untyped bytes pass for anything, and an unknown type takes only those.
    return (
        leaves == other_leaves
        or not (leaves or why_unknown(one))
        or not (other_leaves or why_unknown(other))
    )


def same_values(one: DType, other: DType) -> bool:
    """Whether two types hold the same numbers under the same names, at whatever offsets."""

    def values(dtype: DType) -> set[tuple[object, ...]]:
        return {(leaf.path, leaf.scalar, leaf.shape) for leaf in dtype._leaves()}

    other = without_padding(other, one)
    return same_bytes(one, other) or bool(values(one) and values(one) == values(other))


def differs_in_padding(one: DType, other: DType) -> bool:
    """Whether two records have the same members in the same order, but not at the same offsets."""
    if not (isinstance(one, Record) and isinstance(other, Record)) or same_bytes(one, other):
        return False
    paths = [[leaf.path for leaf in dtype._leaves()] for dtype in (one, other)]
    return paths[0] == paths[1] and same_values(one, other)


def with_lanes(dtype: DType, lanes: tuple[int, ...]) -> DType:
    for count in reversed(lanes):
        dtype = Repeated(dtype, count, dtype.itemsize)
    return dtype


def compact(dtype: DType) -> DType:
    """The nearest layout that NumPy can express: one with no gaps inside its arrays."""
    if isinstance(dtype, Repeated | Padded):
        base, lanes = unwrap(dtype)
        return with_lanes(compact(base), lanes)
    if not isinstance(dtype, Record):
        return dtype
    fields = [field._replace(dtype=compact(field.dtype)) for field in dtype.fields]
    if same_bytes(kept := Record(dtype.name, dtype.itemsize, tuple(fields)), dtype):
        return kept
    end = 0
    for index, (name, member, _) in enumerate(fields):
        fields[index] = Field(name, member, end)
        end += member.itemsize
    return Record(dtype.name, end, tuple(fields))


def repack(packed: memoryview, source: DType, target: DType) -> memoryview:
    """The bytes of elements in another layout of the same values."""
    source, target = without_padding(source, target), without_padding(target, source)
    if same_bytes(source, target) or not packed.nbytes:
        return packed
    count = packed.nbytes // source.itemsize
    if "numpy" not in sys.modules:
        return memoryview(pack_all(target, unpack_all(source, (count,), packed.tobytes())))
    repacked = memoryview(bytearray(count * target.itemsize))
    sources = {leaf.path: leaf for leaf in source._leaves()}
    for leaf in target._leaves():
        leaf_array(repacked, target, leaf)[...] = leaf_array(packed, source, sources[leaf.path])
    return repacked


class Repacked(Host):
    """Host records, as elements with the same members in another layout."""

    is_packed = False

    def __init__(self, host: Host, dtype: DType) -> None:
        self._host, self.dtype, self.shape, self.strides = host, dtype, host.shape, host.strides
        self.readonly, self.is_copy = host.readonly, host.is_copy

    def gather(self) -> memoryview:
        return repack(self._host.gather(), self._host.dtype, self.dtype)

    def scatter(self, packed: memoryview) -> None:
        self._host.scatter(repack(packed, self.dtype, self._host.dtype))

    def address(self) -> int:
        return self._host.address()

    def overlaps(self, other: Host) -> bool:
        return self._host.overlaps(other._host if isinstance(other, Repacked) else other)

    def _bounds(self) -> tuple[int, int]:
        return self._host._bounds()


def leaf_array(packed: memoryview, dtype: DType, leaf: Leaf) -> Any:
    """A NumPy view of one leaf in every element."""
    shape = (packed.nbytes // dtype.itemsize, *leaf.shape)
    if not math.prod(shape):
        return np.empty(shape, leaf.scalar.dtype)
    strides = (dtype.itemsize, *leaf.strides)
    return np.ndarray(shape, leaf.scalar.dtype, packed, leaf.offset, strides)
