"""Whether one record's bytes can be read as another's, and if not, the first thing that differs."""

import functools
import operator
import re
from collections.abc import Iterator
from typing import NamedTuple

from clraw._types.dtypes import (
    DType,
    Leaf,
    Matrix,
    Padded,
    Record,
    Repeated,
    Scalar,
    Union,
    boolean,
    i8,
    u8,
    u32,
)
from clraw._types.structs import Layout
from clraw._types.unions import names_in
from clraw._types.unknown import Unknown, why_unknown

_FILLER = r"(?i)^_|pad|unused|reserved|dummy|spare|align"  # a member that only stands for a gap


def serves(given: Scalar, wanted: Scalar) -> bool:
    if boolean in (given, wanted):
        return {given, wanted} <= {boolean, i8, u8}
    return given._real() is wanted._real()


class _Place(NamedTuple):
    """Where something lies in a record, and how source code would reach it."""

    offset: int = 0
    path: tuple[str, ...] = ()
    indices: tuple[int, ...] = ()
    text: str = ""
    is_by_columns: bool = False

    def member(self, name: str, offset: int) -> "_Place":
        path, text = ((*self.path, name), f"{self.text}.{name}") if name else (self.path, self.text)
        return self._replace(offset=self.offset + offset, path=path, text=text.lstrip("."))

    def item(self, array: Repeated, index: int) -> "_Place":
        is_by_columns = self.is_by_columns or isinstance(array, Matrix)
        offset, text = self.offset + index * array.stride, f"{self.text}[{index}]"
        return _Place(offset, self.path, (*self.indices, index), text, is_by_columns)


@functools.lru_cache(256, typed=True)  # a Layout equals a Record, but may get another answer
def first_difference(wanted: DType, given: DType) -> str | None:
    """It reads "needs this, got that". The caller has compared the sizes.

    Each number must lie where the kernel reads it, with its type. Names may differ, but a name that
    both have must mean the same place.
    """
    leaves = {leaf.path: leaf for leaf in given._leaves()}
    if not isinstance(given, Unknown) and set(wanted._leaves()) <= set(leaves.values()):
        return None
    return _difference(wanted, _Place(), given, leaves)


def _difference(
    wanted: DType, place: _Place, given: DType, leaves: dict[tuple[str, ...], Leaf]
) -> str | None:
    if isinstance(wanted, Scalar):
        return _number_difference(wanted, place, given, leaves.get(place.path))
    if isinstance(wanted, Padded):
        return _difference(wanted.element, place, given, leaves)
    if isinstance(wanted, Repeated):
        items = (place.item(wanted, index) for index in range(wanted.count))
        found = (_difference(wanted.element, item, given, leaves) for item in items)
        return next(filter(None, found), None)
    assert isinstance(wanted, Record)
    parts = list(wanted.parts)
    if isinstance(wanted, Union):
        depth = len(place.path)
        names = {path[depth] for path in leaves if path[:depth] == place.path and path[depth:]}
        parts = [part for part in parts if not why_unknown(part.dtype)]
        parts = [part for part in parts if names.intersection(names_in(part))] or parts
    each = [_difference(dtype, place.member(name, at), given, leaves) for name, dtype, at in parts]
    if isinstance(wanted, Union) and not all(each):
        return None
    return next(filter(None, each), None)


def _number_difference(
    wanted: Scalar, place: _Place, given: DType, twin: Leaf | None
) -> str | None:
    needs = f"needs {place.text} as {wanted} at byte {place.offset}"
    if twin and (len(twin.shape) == len(place.indices) or not any(place.indices)):
        offset = twin.offset + sum(map(operator.mul, place.indices, twin.strides))
        if offset != place.offset:
            note = " (GLSL stores a matrix by columns)" if place.is_by_columns else ""
            return f"{needs}{note}, got {place.text} as {twin.scalar} at byte {offset}"
    there = list(_covering(given, _Place(), place.offset))
    for other, at in there:
        if not isinstance(other, Scalar):  # untyped bytes
            if not isinstance(other, Unknown):
                return None
        elif serves(other, wanted) and not (place.offset - at.offset) % wanted.itemsize:
            return None
        elif other is boolean and wanted is u32 and isinstance(given, Layout):
            return None  # which is how a Struct declares it in GLSL
    if there:
        other, at = there[0]
        return f"{needs}, got {at.text or 'a record'} as {other} at byte {at.offset}"
    is_filler = any(re.search(_FILLER, name) for name in place.path)
    return None if is_filler else f"{needs}, got a gap there"


def _covering(dtype: DType, place: _Place, offset: int) -> Iterator[tuple[DType, _Place]]:
    """Each number, or run of untyped bytes, that has the byte at an offset."""
    if not 0 <= (inside := offset - place.offset) < dtype.itemsize:
        return
    if isinstance(dtype, Padded):
        yield from _covering(dtype.element, place, offset)
    elif isinstance(dtype, Repeated):
        rows = range(dtype.count)
        index = inside // (dtype.stride or dtype.itemsize)
        for at in rows if isinstance(dtype, Matrix) else rows[index : index + 1]:
            yield from _covering(dtype.element, place.item(dtype, at), offset)
    elif isinstance(dtype, Record) and dtype.fields:
        for name, member, at in dtype.fields:
            yield from _covering(member, place.member(name, at), offset)
    else:
        yield dtype, place
