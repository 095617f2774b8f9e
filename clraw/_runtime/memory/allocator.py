"""The half of a context that makes buffers and images, and finds room for them."""

from __future__ import annotations

import contextlib
import gc
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from clraw._base.errors import Error, OutOfMemory
from clraw._base.lifetime import Handle, Resource
from clraw._base.messages import WRONG_ARGUMENT, blame, describe
from clraw._runtime.devices import Device
from clraw._runtime.interceptors.trace import Tracer
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.memory.image import Image, Pixels, host_pixels, pixels_of
from clraw._runtime.memory.mirror import Mirror
from clraw._runtime.memory.pool import Kind, Pool
from clraw._runtime.memory.staging import Ferry, Pinned, array_of
from clraw._types.conversion import contents_of
from clraw._types.dtypes import Block, DType, DTypeLike, as_dtype, as_shape, nbytes_of, unwrap, void
from clraw._types.formats import format_named
from clraw._types.host import as_host
from clraw._types.layout import compact

BufferT = TypeVar("BufferT", bound=Buffer)
ImageT = TypeVar("ImageT", bound=Image)
_T = TypeVar("_T")

_KEPT_KINDS = 1024
PATIENCE_SECONDS = 1.0  # for memory that is held by work which may never end


class Allocator(Resource, ABC, Generic[BufferT, ImageT]):
    """The base of Context, and of nothing else."""

    device: Device
    _layout_rule: ClassVar[str]
    _buffer_type: ClassVar[type[Buffer]]
    _tracer: Tracer | None = None

    def __init__(self, handle: Handle, max_nbytes: int, pool: Pool, ferry: Ferry) -> None:
        super().__init__(handle)
        self._max_nbytes = max_nbytes
        self._pool, self._ferry = pool, ferry
        self._kinds: dict[tuple[object, int], Kind] = {}
        _allocators.add(self)

    @abstractmethod
    def _new_buffer(self, kind: Kind, packed: memoryview | None) -> BufferT:
        """Make a buffer where `Pool.take` has no slab for it, or it has contents."""

    @abstractmethod
    def _pin(self, nbytes: int) -> Pinned | None:
        """Allocate pinned memory, if the driver has any."""

    @abstractmethod
    def _new_image(self, pixels: Pixels, packed: memoryview | None) -> ImageT: ...

    @abstractmethod
    def _image_formats(self, ndim: int) -> list[str]: ...

    @abstractmethod
    def _let_go(self, timeout: float | None) -> None:
        """Wait for the work so far, and drop the memory that only it was holding."""

    def buffer(self, host: Any, dtype: DTypeLike | None = None) -> BufferT:
        """A buffer with a copy of host data, its values converted to `dtype` if that is given."""
        wanted = None if dtype is None else self._dtype(dtype)
        try:
            contents = contents_of(host, wanted)
        except WRONG_ARGUMENT as error:
            raise blame("a buffer", error) from None
        return self._allocate(*contents)

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike) -> BufferT:
        """A buffer with any contents. For a block that ends in an array, `shape` is its length."""
        # The first line only spares the usual case a call.
        kind = self._kinds.get((shape, id(dtype))) if type(shape) is int else None
        kind = kind or self._kind(shape, dtype)
        if slab := self._pool.take(kind.room):
            return self._pool.lend(self, kind, slab)
        return self._with_room(kind.nbytes, self._new_buffer, kind, None)

    def zeros(self, shape: int | Sequence[int], dtype: DTypeLike) -> BufferT:
        """A buffer of zeros."""
        buffer = self.empty(shape, dtype)
        buffer._transfer(self._zero, buffer)
        return buffer

    def _zero(self, buffer: BufferT) -> None:
        buffer._fill(b"\0")

    def pinned(self, shape: int | Sequence[int], dtype: DTypeLike) -> Any:
        """A host array with any contents, which buffers are written from and read into fastest.

        It is a NumPy array like that of `ctx.empty(shape, dtype).numpy()`, or a memoryview where
        NumPy is not installed. It stays valid memory after the context is closed.
        """
        kind = self._kind(shape, dtype)
        base, shape = unwrap(compact(kind.dtype), kind.shape)
        nbytes = nbytes_of(base, shape)
        return array_of(self._with_room(nbytes, self._host_memory, nbytes), base, shape)

    def _host_memory(self, nbytes: int) -> memoryview:
        if pinned := self._pin(nbytes) if nbytes else None:
            self._ferry.arrays[pinned.value] = pinned
        return pinned.view() if pinned else memoryview(bytearray(nbytes))

    def image(self, host: Any, format: str | None = None, *, ndim: int | None = None) -> ImageT:  # noqa: A002
        """An image of host data shaped (h, w) or (h, w, channels). A volume needs `ndim=3`."""
        try:
            if (view := as_host(host)) is None:
                raise TypeError(f"needs an array in host memory, got {describe(host)}")
            pixels = host_pixels(view, format, ndim)
        except WRONG_ARGUMENT as error:
            raise blame("an image", error) from None
        return self._allocate_image(pixels, view.gather())

    def empty_image(
        self,
        shape: int | Sequence[int],
        format: str,  # noqa: A002
        *,
        ndim: int | None = None,
    ) -> ImageT:
        """An image with any contents. `shape` is in array order, with or without the channels."""
        try:
            pixels = pixels_of(as_shape(shape), format_named(format), ndim)
        except WRONG_ARGUMENT as error:
            raise blame("an image", error) from None
        return self._allocate_image(pixels)

    def image_formats(self, ndim: int = 2) -> list[str]:
        """The formats that this device's images can have."""
        if ndim not in (1, 2, 3):
            raise ValueError(f"an image has 1, 2 or 3 dimensions, not {ndim!r}")
        return self._image_formats(ndim)

    def mirror(self, host: Any) -> Mirror:
        """Pair a host array with a buffer. It is copied only when the other side has changed."""
        if (view := as_host(host)) is None:
            raise TypeError(f"a mirror needs an array in host memory, got {describe(host)}")
        return Mirror(host, view, self._allocate(view.dtype, view.shape))

    def _dtype(self, dtype: DTypeLike) -> DType:
        return as_dtype(dtype)._laid_out(self._layout_rule)

    def _kind(self, shape: int | Sequence[int], dtype: DTypeLike) -> Kind:
        # By id, since a DType's hash is Python code.
        key = shape if type(shape) is int else as_shape(shape), id(dtype)
        if kind := self._kinds.get(key):
            return kind
        laid_out, shape = self._dtype(dtype), as_shape(shape)
        if isinstance(laid_out, Block) and laid_out.tail:
            laid_out, shape = laid_out.sized(nbytes_of(void, shape)), ()
        if len(self._kinds) >= _KEPT_KINDS:
            self._kinds.clear()
        kind = self._kinds[key] = Kind(laid_out, shape, dtype, self._pool)
        return kind

    def _allocate(
        self, dtype: DType, shape: tuple[int, ...], packed: memoryview | None = None
    ) -> BufferT:
        if not packed:
            return self.empty(shape, dtype)
        kind = self._kinds.get((shape, id(dtype))) or self._kind(shape, dtype)
        return self._with_contents(kind.nbytes, self._new_buffer, kind, packed)

    def _stopover(self, packed: memoryview, *, is_upload: bool) -> BufferT | None:
        """A buffer for a large image's bytes to pass through, since only buffers are staged."""
        if len(packed) >= self._ferry.least_staged_nbytes:
            with contextlib.suppress(OutOfMemory):
                return self._allocate(void, (len(packed),), packed if is_upload else None)
        return None

    def _allocate_image(self, pixels: Pixels, packed: memoryview | None = None) -> ImageT:
        nbytes = nbytes_of(pixels.format.scalar, pixels.shape)
        allocate = self._with_contents if packed else self._with_room
        return allocate(nbytes, self._new_image, pixels, packed)

    def _with_contents(self, nbytes: int, allocate: Callable[..., _T], *args: Any) -> _T:
        # Not through `_transfer`: it happens at once, even while a recording takes the others.
        if tracer := self._tracer:
            return tracer.timed("upload", nbytes, lambda: self._with_room(nbytes, allocate, *args))
        return self._with_room(nbytes, allocate, *args)

    def _with_room(self, nbytes: int, allocate: Callable[..., _T], *args: Any) -> _T:
        self._live()
        if nbytes <= self._max_nbytes:
            for make_room in (give_back_memory, self._wait_for_memory, None):
                try:
                    return allocate(*args)
                except OutOfMemory:
                    if make_room:
                        make_room()
        reason = "is over the limit" if nbytes > self._max_nbytes else "is not free, within a limit"
        raise OutOfMemory(
            f"{nbytes} bytes {reason} of {self._max_nbytes} bytes for one allocation "
            f"on {self.device.name}",
            nbytes,
            self._max_nbytes,
        )

    def _wait_for_memory(self) -> None:
        """Dropped memory may be caught in a cycle, or in use by any context's work."""
        gc.collect()
        for _ in range(2):  # what the work lets go of joins a pool, and GL deletes it later still
            for context in list(_allocators):
                with contextlib.suppress(Error):  # one that is closed or lost has no work
                    context._let_go(None if context is self else PATIENCE_SECONDS)
            give_back_memory()

    def _give_back(self) -> None:
        """Free the memory that is only kept for later."""
        self._pool.clear()
        self._ferry.clear()

    def close(self) -> None:
        self._pool.close()
        self._ferry.close()
        super().close()


_allocators: weakref.WeakSet[Allocator[Any, Any]] = weakref.WeakSet()


def give_back_memory() -> None:
    """In every context, since they may share a device."""
    for context in list(_allocators):
        context._give_back()
