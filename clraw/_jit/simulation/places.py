"""Where a value lies: in an array, in a variable, or in a copy that still knows its origin."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from clraw._base.messages import describe, suggestion
from clraw._jit.simulation import casts
from clraw._jit.simulation.races import ATOMIC, READ, WRITE, Access, Watched, now
from clraw._types.dtypes import DType, Record, Repeated, Scalar, unwrap
from clraw._types.formats import Format


@dataclass(slots=True)
class Origin:
    """The shared array that a value is from. Only the parts that are used count as read."""

    array: Watched | None
    taken: Access | None = None  # when a copy was made
    is_copy: bool = False
    is_linked: bool = True  # whether a change to the value reaches the array


@dataclass(slots=True)
class Place:
    """`ndim` axes of elements of `dtype`. The axes of a vector or matrix are its lanes."""

    name: str
    dtype: DType
    ndim: int
    data: Any
    is_array: bool = False
    homes: tuple[Any, ...] = ()  # what `data` is a copy of, and must be changed with it
    origin: Origin | None = None
    source: Any = None  # the same part of the origin's array
    pixel_format: Format | None = None
    is_argument: bool = False  # whether it lies in an element that is passed to a helper

    @property
    def shape(self) -> tuple[int, ...]:
        shape: tuple[int, ...] = self.data.shape[: self.ndim]
        return shape

    def opened(self) -> Place:
        """With no axes left, an element's own come next."""
        if not self.ndim and isinstance(self.dtype, Repeated):
            self.is_array = type(self.dtype) is Repeated  # a struct's array
            self.ndim = 1 if self.is_array else self.data.ndim
            self.dtype = self.dtype.element if self.is_array else unwrap(self.dtype)[0]
        elif not self.ndim:
            self.is_array = False
        return self

    def at(self, keys: tuple[Any, ...]) -> Place:
        """The part for indices, slices and members' names."""
        if not keys:
            return self
        if not self.ndim or (type(keys[0]) is str and self.has_member(keys[0])):
            return self._member(keys[0]).at(keys[1:])
        if any(key is Ellipsis for key in keys):
            at = next(at for at, key in enumerate(keys) if key is Ellipsis)
            keys = (*keys[:at], *[slice(None)] * (self.ndim - len(keys) + 1), *keys[at + 1 :])
        own = tuple(map(self._checked, keys, self.data.shape[: self.ndim]))
        ndim = self.ndim - sum(type(key) is int for key in own)
        index = operator.itemgetter((*own, ...))
        return self._part(self.name, self.dtype, ndim, index).at(keys[len(own) :])

    def _checked(self, key: Any, length: int) -> int | slice:
        if isinstance(key, slice):
            return key
        try:
            index = operator.index(key)
        except TypeError:
            raise TypeError(f"an index of {self.name} is an integer, not {describe(key)}") from None
        if not -length <= index < length:
            size = f"length {length}" if self.ndim == 1 else f"the shape {self.shape}"
            raise IndexError(f"the index {index} is outside {self.name}, of {size}")
        return index

    def has_member(self, name: str) -> bool:
        is_part = self.data.dtype.kind == "c" and name in ("real", "imag")
        return is_part or name in (self.data.dtype.names or ())

    def transposed(self) -> Place:
        return self._part(self.name, self.dtype, 2, lambda data: data.swapaxes(0, 1))

    def _member(self, key: Any) -> Place:
        if isinstance(self.dtype, Scalar) and isinstance(key, str) and self.has_member(key):
            return self._part(self.name, self.dtype._real(), self.ndim, operator.attrgetter(key))
        if not (isinstance(self.dtype, Record) and isinstance(key, str)):
            raise IndexError(f"too many indices for {self.name}: is it annotated as Array[T, 2]?")
        for name, dtype, _ in self.dtype.fields:
            if name == key:
                pick = functools.partial(casts.member_of, name=name, dtype=dtype)
                return self._part(name, dtype, self.ndim, pick)
        hint = suggestion(key, (field.name for field in self.dtype.fields))
        raise AttributeError(f"{self.dtype} has no member {key!r}{hint}")

    def _part(self, name: str, dtype: DType, ndim: int, pick: Callable[[Any], Any]) -> Place:
        data, homes = pick(self.data), tuple(map(pick, self.homes))
        source = data if self.source is self.data else self.origin and pick(self.source)
        rest = self.origin, source, self.pixel_format, self.is_argument
        return Place(name, dtype, ndim, data, self.is_array, homes, *rest).opened()

    def copy(self, *, is_linked: bool = False) -> Place:
        """A place that keeps its value. If it is linked, a change to it reaches this one too."""
        origin, dtype, data = self.origin, self.dtype, self.data.copy()
        if origin and (origin.is_linked or not is_linked):
            origin = Origin(
                origin.array, origin.taken if origin.is_copy else now(), True, is_linked
            )
        if self.pixel_format:
            dtype, data = self.pixel_format.in_kernel, casts.decoded(data, self.pixel_format)
        homes = (self.data, *self.homes) if is_linked else ()
        return Place(self.name, dtype, self.ndim, data, self.is_array, homes, origin, self.source)

    def read(self) -> Any:
        if (origin := self.origin) and origin.array:
            access, dtype = origin.taken if origin.is_copy else now(), self._stored_type
            origin.array.note(READ, self.source, dtype, access)
            origin.array.check_written(self.source, dtype, access)
        return self.peek()

    def peek(self) -> Any:
        """The value, which this does not count as read."""
        return casts.decoded(self.data, self.pixel_format) if self.pixel_format else self.data

    def write(self, value: Any, kind: int = WRITE) -> None:
        pixel_format = self.pixel_format
        if pixel_format:
            value = casts.converted(value, pixel_format.in_kernel, self.data.shape)
            value = casts.encoded(value, pixel_format)
        else:
            value = casts.converted(value, self.dtype, self.shape)
        for data in (*self.homes, self.data):
            data[...] = value
        if (origin := self.origin) and not origin.is_linked:
            origin.array = None  # no longer what was read there
        elif origin and origin.array:
            origin.array.note(kind, self.source, self._stored_type, now())

    def update(self, change: Callable[[Any], Any], *, needs_old: bool) -> Any:
        """Change a number atomically, and return what it was."""
        old = (self.homes[-1] if self.homes else self.data)[()]
        if needs_old and self.origin and self.origin.array:
            self.origin.array.check_written(self.source, self.dtype, now())
        self.write(change(old), ATOMIC)
        return old

    @property
    def _stored_type(self) -> DType:
        """Of the numbers or structs in `source`."""
        base = unwrap(self.dtype)[0]
        return base if self.source.itemsize == base.itemsize else casts.type_of(self.source)


def place_of(name: str, data: Any, dtype: DType, ndim: int, array: Watched | None = None) -> Place:
    """A whole array, or with no axes a whole variable."""
    origin = Origin(array) if array else None
    return Place(name, dtype, ndim, data, True, (), origin, array and data).opened()
