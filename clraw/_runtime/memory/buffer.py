"""Typed, shaped device memory: views, fills, copies and mapping. A back end moves the bytes."""

from __future__ import annotations

import contextlib
import math
import numbers
import operator
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self

from clraw._base.errors import StateError
from clraw._base.lifetime import Handle
from clraw._base.messages import WRONG_ARGUMENT, blame, suggestion
from clraw._runtime.memory.base import Memory
from clraw._runtime.memory.pool import Lease
from clraw._types.box import Box, box_in, nested_boxes
from clraw._types.conversion import whole_elements
from clraw._types.dtypes import (
    Block,
    DType,
    DTypeLike,
    Matrix,
    Record,
    Repeated,
    Scalar,
    as_shape,
    is_padded,
    is_sequence,
    nbytes_of,
    spaced,
    unwrap,
    void,
)
from clraw._types.values import pack, unflatten

if TYPE_CHECKING:
    from clraw._runtime.context import AnyContext
    from clraw._runtime.memory.staging import Pinned


class Buffer(Memory):
    """An array of elements on a device. Its views share its memory, and close with it."""

    # `Pool.lend` makes most buffers, and leaves these as they are.
    _base: Buffer | None = None
    _offset = 0  # in bytes, from the start of the allocation
    _is_mapped = False  # kept on the base

    def __init__(
        self,
        handle: Handle,
        context: AnyContext,
        dtype: DType,
        shape: tuple[int, ...],
        base: Buffer | None = None,
        offset: int = 0,
    ) -> None:
        self._base, self._offset = base, offset
        super().__init__(handle, context, dtype, shape, base)

    @abstractmethod
    def _fill(self, pattern: bytes) -> None: ...

    @abstractmethod
    def _copy(self, source: Self) -> None:
        """Copy as many bytes from a buffer that this does not overlap."""

    @abstractmethod
    def _copy_box(self, box: Box, source: Self, source_box: Box) -> None:
        """Copy a box of bytes from another allocation."""

    @abstractmethod
    def _move_pinned(
        self, pinned: Pinned, pinned_at: int, at: int, nbytes: int, is_upload: bool
    ) -> None:
        """Move bytes that no work is using to or from pinned memory, and wait until they have."""

    @abstractmethod
    def _wait_for_turn(self) -> None:
        """Wait, in a way that Ctrl-C can end, for the work so far that uses this."""

    def _carry(self, packed: memoryview, *, is_upload: bool) -> bool:
        """Upload or download by a fast route, if there is one."""
        ferry = self.context._ferry
        if not ferry.takes(packed):
            return False
        self._wait_for_turn()
        return ferry.carry(self, packed, is_upload=is_upload)

    def _lost_upload(self, *, wait: bool = False) -> bool:
        """Whether the driver has accepted the last write from the host, and then cancelled it."""
        return False

    def _live(self) -> Handle:
        if (self._base or self)._is_mapped:
            raise StateError(f"{self!r} is mapped: leave its `with` block before using it")
        return super()._live()

    @property
    def handle(self) -> int:
        """The driver's own handle. Its memory is never reused, since others may hold on to it."""
        whole = self._live()
        if isinstance(whole, Lease):
            whole.slab.withdraw()
        self.context._pool.shared[whole.value] = whole
        return whole.value

    def _vet(self, key: object, value: Any) -> None:
        super()._vet(key, value)
        if self._base is None and isinstance(lease := self._handle, Lease):
            lease.bequeath(self._vetted)

    # Views

    def view(self, dtype: DTypeLike) -> Self:
        """The same bytes as another type. The last axis grows or shrinks to fit."""
        dtype = self.context._dtype(dtype)
        try:
            if isinstance(dtype, Block) and dtype.tail:
                tail_nbytes = max(self.nbytes - dtype.itemsize, -1)
                return self._view(dtype.sized(whole_elements(tail_nbytes, dtype.tail)), ())
            return self._view(dtype, self._shape_as(dtype))
        except ValueError as error:
            raise blame(f"a view of {self!r}", error) from None

    def _shape_as(self, dtype: DType) -> tuple[int, ...]:
        (base, lanes), (old_base, old_lanes) = unwrap(dtype), unwrap(self.dtype)
        if dtype.itemsize == self.dtype.itemsize:
            return self.shape
        if dtype is old_base and not is_padded(self.dtype):
            return self.shape + old_lanes
        row_nbytes = nbytes_of(self.dtype, self.shape[-1:])
        if row_nbytes % dtype.itemsize:
            return (whole_elements(self.nbytes, dtype),)
        if lanes and base is self.dtype and row_nbytes == dtype.itemsize and self.shape[:-1]:
            return self.shape[:-1]
        return (*self.shape[:-1], row_nbytes // dtype.itemsize)

    def reshape(self, shape: int | Sequence[int], *more: int) -> Self:
        """The same elements in another shape. One length may be -1."""
        lengths: list[Any] = (
            [*shape, *more] if isinstance(shape, Sequence) or is_sequence(shape) else [shape, *more]
        )
        if lengths.count(-1) == 1 and (others := -math.prod(lengths)) > 0:
            lengths[lengths.index(-1)] = self.size // others
        wanted = as_shape(lengths)
        if math.prod(wanted) != self.size:
            raise ValueError(f"{self!r} has {self.size} elements, which do not make {wanted}")
        return self._view(self.dtype, wanted)

    def __getitem__(self, key: slice | str) -> Self:
        """`buf[a:b]` is a view of some rows, and `buf["name"]` of a member of a single record."""
        if isinstance(key, str):
            return self._member(key)
        if not isinstance(key, slice):
            raise TypeError(f"a buffer takes a slice such as [a:b], not {key!r}: use .numpy()")
        start, stop, step = key.indices(len(self))
        if step != 1:
            raise ValueError(f"a slice of a buffer has no step, got {step}")
        shape = (max(stop - start, 0), *self.shape[1:])
        return self._view(self.dtype, shape, start * nbytes_of(self.dtype, shape[1:]))

    def __iter__(self) -> NoReturn:
        raise TypeError(f"{self!r} is on a device: loop over its .tolist() or .numpy()")

    def _member(self, name: str) -> Self:
        if not isinstance(self.dtype, Record) or self.size != 1:
            raise TypeError(f"{self!r} is not one record: use .numpy()[{name!r}]")
        fields = {field.name: field for field in self.dtype.fields}
        if name not in fields:
            raise KeyError(f"{self.dtype} has no member {name!r}{suggestion(name, fields)}")
        _, member, offset = fields[name]
        if isinstance(member, Repeated) and not isinstance(member, Matrix):
            return self._view(spaced(member.element, member.stride), (member.count,), offset)
        return self._view(member, (), offset)

    def _view(self, dtype: DType, shape: tuple[int, ...], start: int = 0) -> Self:
        offset = self._offset + start
        return type(self)(self._live(), self.context, dtype, shape, self._base or self, offset)

    def _family(self) -> list[Self]:
        """The base and all its views."""
        base: Any = self._base or self
        return [base, *base._dependents()]

    def _bytes(self, start: int, nbytes: int) -> Self:
        return self._view(void, (nbytes,), start)

    def _overlaps(self, other: Buffer) -> bool:
        return (
            self._handle is other._handle
            and self._offset < other._offset + other.nbytes
            and other._offset < self._offset + self.nbytes
        )

    # Fills and copies

    def fill(self, value: Any) -> None:
        """Set every element to `value`. One number fills all of a vector, and 0 a record."""
        self._live()
        try:
            pattern = element_bytes(self.dtype, value)
        except WRONG_ARGUMENT as error:
            raise blame(f"fill of {self!r}", error) from None
        # The shortest period, since drivers fill with few pattern sizes.
        self._transfer(self._fill, pattern[: (pattern * 2).find(pattern, 1)])

    def _fill_by_doubling(self, pattern: bytes) -> None:
        """Fill with a pattern that the driver cannot take."""
        done = min(self.nbytes, len(pattern) * max(1, 2**16 // len(pattern)))
        self._bytes(0, done)._upload(memoryview(pattern * (done // len(pattern))))
        while step := min(done, self.nbytes - done):
            self._bytes(done, step)._copy(self._bytes(0, step))
            done += step

    def copy_from(self, source: Memory, *, origin: Sequence[int] | None = None) -> None:
        """Copy a buffer or image of the same scalar type and count, in any shape.

        With `origin`, copy all of the smaller of the two, to or from that index of the larger.
        """
        try:
            source = self._check_source(source)
            if not isinstance(source, Buffer):
                return source._copy_to_buffer(self, origin)  # type: ignore[attr-defined,no-any-return]
            if origin is not None:
                return self._copy_rect(source, *nested_boxes(self.shape, source.shape, origin))
            self._check_nbytes(source.nbytes, self.nbytes)
        except WRONG_ARGUMENT as error:
            raise blame(f"copy to {self!r}", error) from None
        self._transfer(self._copy, source._duplicate() if self._overlaps(source) else source)

    def copy_rect(
        self,
        source: Self,
        shape: Sequence[int],
        *,
        origin: Sequence[int] | None = None,
        source_origin: Sequence[int] | None = None,
    ) -> None:
        """Copy a box of `shape` from `source_origin` in another buffer to `origin` in this one."""
        try:
            if not isinstance(self._check_source(source), Buffer):
                raise TypeError(f"needs a buffer, got {source!r}: use .copy_from")
            box = box_in(self.shape, origin, as_shape(shape))
            self._copy_rect(source, box, box_in(source.shape, source_origin, box.shape))
        except WRONG_ARGUMENT as error:
            raise blame(f"copy to {self!r}", error) from None

    def _copy_rect(self, source: Buffer, box: Box, source_box: Box) -> None:
        itemsize = self.dtype.itemsize
        if source.dtype.itemsize != itemsize:
            raise TypeError(f"needs elements the size of {self.dtype}, got {source.dtype}")
        if 0 not in box.shape:
            source = source._duplicate() if source._handle is self._handle else source
            boxes = box.in_bytes(itemsize), source, source_box.in_bytes(itemsize)
            self._transfer(self._copy_box, *boxes)

    def _duplicate(self) -> Self:
        duplicate: Self = self.context._allocate(self.dtype, self.shape)
        duplicate._transfer(duplicate._copy, self)
        return duplicate

    # Mapping

    @contextlib.contextmanager
    def map(self) -> Iterator[memoryview]:
        """Give the contents as a writable memoryview for a `with` block, and store them after it.

        Nothing else can use the buffer meanwhile. An array made from the view stays valid memory.
        """
        base = self._base or self
        with self._mapped() as packed:
            base._is_mapped = True
            for buffer in self._family():
                buffer._vetted.clear()
            try:
                yield _typed(packed, self.dtype, self.shape)
            finally:
                base._is_mapped = False

    @contextlib.contextmanager
    def _mapped(self) -> Iterator[memoryview]:
        # Through a copy: a driver's own mapping would vanish under an array that outlives it.
        packed = memoryview(self.read())
        try:
            yield packed
        finally:
            if self._handle:
                self._transfer(self._upload, packed)


def element_bytes(dtype: DType, value: Any) -> bytes:
    """Pack what a fill stores in each element."""
    base, lanes = unwrap(dtype)
    if isinstance(value, numbers.Real):
        if isinstance(base, Record) and operator.eq(value, 0):
            return bytes(dtype.itemsize)
        value = unflatten([value] * math.prod(lanes), lanes)
    return pack(dtype, value)


def _typed(packed: memoryview, dtype: DType, shape: tuple[int, ...]) -> memoryview:
    base, lanes = unwrap(dtype)
    if not packed.nbytes or not isinstance(base, Scalar):
        return packed[:]  # another view, which its user may release
    if lanes or is_padded(dtype):
        shape += (dtype.itemsize // base.itemsize,)
    if base.kind == "c" or base._code == "e":  # which memoryview cannot cast to
        import numpy as np

        return np.frombuffer(packed, base.dtype).reshape(shape).data
    code: Any = base._code
    return packed.cast(code, shape)
