"""What a context does on every back end, and the seams that its work passes through."""

from __future__ import annotations

import contextlib
import gc
import operator
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, ClassVar, Generic, NoReturn, Self, TypeAlias, TypeVar

from clraw._core.arguments import Local, Null, Sampler
from clraw._core.buffer import Buffer
from clraw._core.conversion import contents_of
from clraw._core.devices import Device
from clraw._core.dtypes import Block, DType, DTypeLike, as_dtype, as_shape, nbytes_of, unwrap, void
from clraw._core.errors import BuildError, DriverError, Error, OutOfMemory, Unsupported
from clraw._core.event import Timer
from clraw._core.formats import format_named
from clraw._core.grid import Limits
from clraw._core.host import as_host
from clraw._core.image import Image, Pixels, host_pixels, pixels_of
from clraw._core.kernel import Kernel
from clraw._core.layout import compact
from clraw._core.lifetime import Handle, Resource, fork_error, process
from clraw._core.mirror import Mirror
from clraw._core.pinned import Ferry, Pinned, array_of
from clraw._core.pool import Kind, Pool
from clraw._core.program import Program
from clraw._core.recipe import (
    LANGUAGE_NAMES,
    Binary,
    Defines,
    Folders,
    Language,
    Location,
    Recipe,
    from_file,
    from_text,
)
from clraw._core.recording import Recording
from clraw._core.signature import Param, Resign
from clraw._core.source import refusal
from clraw._core.tracer import Tracer
from clraw._core.values import WRONG_ARGUMENT, blame, describe

BufferT = TypeVar("BufferT", bound=Buffer)
ImageT = TypeVar("ImageT", bound=Image)
ProgramT = TypeVar("ProgramT", bound=Program[Any])
_T = TypeVar("_T")

_KEPT_KINDS = 1024
PATIENCE_SECONDS = 1.0  # for memory that is held by work which may never end

Submit: TypeAlias = Callable[[Any, Any, Sequence[Any], bool], Any]


class Context(Resource, ABC, Generic[BufferT, ImageT, ProgramT]):
    """One device, with the memory and programs made for it. Closing it closes them."""

    device: Device
    _limits: Limits
    _language: ClassVar[Language]
    _layout_rule: ClassVar[str]
    _filters_float32 = True
    _buffer_type: ClassVar[type[Buffer]]
    _tracer: Tracer | None = None
    _send_instead = "send kernels and host arrays, and use clraw.default_context() in the worker"

    def __init__(
        self, handle: Handle, submit: Submit, max_nbytes: int, pool: Pool, ferry: Ferry
    ) -> None:
        super().__init__(handle)
        # Every launch passes through `_submit(kernel, plan, values, with_event)`, and every copy
        # through `_transfer(move, *args)`. Whatever swaps them pays nothing while it is off.
        self._submit = submit
        self._transfer: Callable[..., object] = operator.call
        self._after_wait: list[Callable[[], object]] = []
        self._after_next_wait: dict[Callable[[], object], None] = {}  # an ordered set
        self._max_nbytes = max_nbytes
        self._pool, self._ferry = pool, ferry
        self._kinds: dict[tuple[object, int], Kind] = {}
        self._needs: dict[Param, object] = {}
        self._made_for = weakref.WeakKeyDictionary[object, Any]()  # kernels tied to no context
        live_contexts.add(self)
        for callback in on_new_context:
            callback(self)

    @abstractmethod
    def _new_buffer(self, kind: Kind, packed: memoryview | None) -> BufferT:
        """Make a buffer where `Pool.take` has no slab for it, or it has contents."""

    @abstractmethod
    def _pin(self, nbytes: int) -> Pinned | None:
        """Allocate pinned memory, if the driver has any."""

    @abstractmethod
    def _new_image(self, pixels: Pixels, packed: memoryview | None) -> ImageT: ...

    @abstractmethod
    def _pass(self, argument: Local | Sampler | Null) -> Any:
        """The value that `_submit` takes for an argument that belongs to no context."""

    @abstractmethod
    def _drain(self) -> None:
        """Wait for all work so far, and let Ctrl-C through."""

    @abstractmethod
    def _let_go(self, timeout: float | None) -> None:
        """Wait for the work so far, and drop the memory that only it was holding."""

    @abstractmethod
    def _image_formats(self, ndim: int) -> list[str]: ...

    @abstractmethod
    def _build(self, recipe: Recipe) -> ProgramT:
        """Build from source."""

    @abstractmethod
    def _build_generated(self, recipe: Recipe, name: str, resign: Resign) -> Kernel:
        """Build one kernel that a compiler wrote, under the signature that its user wrote."""

    @abstractmethod
    def _restore(self, recipe: Recipe, binary: Binary) -> ProgramT:
        """Load a binary that this same driver made. It may still refuse."""

    @abstractmethod
    def _target(self) -> str:
        """The device and the driver, as far as a binary depends on them."""

    @abstractmethod
    def _alone(self, job: Callable[..., _T], *args: Any) -> _T:
        """Run a job while no other thread runs one."""

    def build(
        self, text: str, *, defines: Defines = None, include_dirs: Folders = (), options: str = ""
    ) -> ProgramT:
        """Build source text. `options` are an OpenCL compiler's flags, such as "-cl-std=CL2.0"."""
        return self._program(from_text(self._language, text, defines, include_dirs, options))

    def load(
        self,
        path: Location,
        *,
        defines: Defines = None,
        include_dirs: Folders = (),
        options: str = "",
    ) -> ProgramT:
        """Build a file: source, a saved program, or SPIR-V for OpenCL. Its content tells which."""
        return self._program(from_file(path, self._language, defines, include_dirs, options))

    def _program(self, recipe: Recipe) -> ProgramT:
        self._live()
        if recipe.language != self._language:
            feature = f"{LANGUAGE_NAMES[recipe.language]} in this context"
            backend = "cl" if recipe.language == "opencl" else "gl"
            raise Unsupported(feature, self.device.name, f"{recipe.name} needs a {backend}.Context")
        if recipe.binary and recipe.binary.target == self._target():
            with contextlib.suppress(BuildError, DriverError):
                return self._restore(recipe, recipe.binary)
        if not (recipe.parts or recipe.spirv):
            cause = "its binary is damaged, or for another device or driver"
            raise refusal(recipe.name, 0, f"the saved program has no source, and {cause}")
        return self._build(recipe)

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Self]:
        """Make this `clraw.default_context()` for a `with` block, in this thread or task alone."""
        self._live()
        token = chosen_context.set(self)
        try:
            yield self
        finally:
            chosen_context.reset(token)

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

    def finish(self) -> None:
        """Wait for all work so far."""
        self._live()
        self._drain()
        self._waited()

    def timer(self) -> Timer:
        """`with ctx.timer() as t:`, and then `t.seconds` for the block's completed device work."""
        return Timer(self)

    def record(self) -> Recording:
        """`with ctx.record() as steps:` checks launches and keeps them, for `steps.run()`."""
        return Recording(self)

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
        kind = self._kind(shape, dtype)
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
            for context in list(live_contexts):
                with contextlib.suppress(Error):  # one that is closed or lost has no work
                    context._let_go(None if context is self else PATIENCE_SECONDS)
            give_back_memory()

    def _give_back(self) -> None:
        """Free the memory that is only kept for later."""
        self._pool.clear()
        self._ferry.clear()

    def _need(self, param: Param) -> object:
        """A token for all this context's parameters that take the same memory."""
        return self._needs.setdefault(param._need(), object())

    def _waited(self) -> None:
        for callback in tuple(self._after_wait):
            callback()
        for callback in tuple(self._after_next_wait):
            if self._after_next_wait.pop(callback, False) is None:  # or another wait has run it
                callback()

    def close(self) -> None:
        self._pool.close()
        self._ferry.close()
        super().close()
        self._made_for.clear()

    def _summary(self) -> str:
        return self.device.name


AnyContext: TypeAlias = Context[Any, Any, Any]

live_contexts: weakref.WeakSet[AnyContext] = weakref.WeakSet()
on_new_context: list[Callable[[AnyContext], None]] = []
chosen_context: ContextVar[AnyContext | None] = ContextVar("clraw.default", default=None)


def give_back_memory() -> None:
    """In every context, since they may share a device."""
    for context in list(live_contexts):
        context._give_back()


def _refuse_launch(kernel: Kernel, *launch: object) -> NoReturn:
    raise fork_error(repr(kernel))


def _after_fork() -> None:
    for context in live_contexts:
        context._submit = _refuse_launch
        context._pool.stop()


process.on_fork.append(_after_fork)
