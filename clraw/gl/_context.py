"""The GL context: where every other object is made."""

from __future__ import annotations

import contextlib
import ctypes
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Self, TypeVar

from clraw._base.errors import DriverError, Unavailable, Unsupported
from clraw._base.lifetime import Handle, process
from clraw._runtime import context
from clraw._runtime.devices import choose_device
from clraw._runtime.foreign import handle_of
from clraw._runtime.memory.image import Pixels
from clraw._runtime.memory.pool import Kind, Pool
from clraw._runtime.memory.staging import SMALL_NBYTES, Ferry, Pinned
from clraw._runtime.signature import Resign
from clraw._source.request import Binary, BuildRequest
from clraw._types.arguments import Local, Null, Sampler
from clraw._types.dtypes import DTypeLike
from clraw._types.grid import Limits
from clraw.gl import _image
from clraw.gl._adopted import Name, adopt_buffer
from clraw.gl._buffer import CHUNK_NBYTES, Buffer, allocate, allocate_outbox, allocate_pinned
from clraw.gl._compute.words import word_program
from clraw.gl._device import Device, devices
from clraw.gl._event import Event
from clraw.gl._image import Image
from clraw.gl._kernel import Kernel, submit
from clraw.gl._program import Program
from clraw.gl._thread import egl as _egl
from clraw.gl._thread.current import Native, current_native
from clraw.gl._thread.driver import Lookup
from clraw.gl._thread.owner import Owner
from clraw.gl._thread.runner import Guest, Runner

_T = TypeVar("_T")

_LEAST_STAGED_NBYTES = 8 << 20  # at half of this, waking the threads costs what they save
_DEAR_NBYTES = 1 << 20  # from here a second slab costs more than a trip to our thread
_VIDEO_MEMORY_KIB = 0x9047  # GL_GPU_MEMORY_INFO_DEDICATED_VIDMEM_NVX, which the core headers lack


class Context(context.Context[Buffer, Image, Program]):
    """A headless GL or GLES context, which works from any thread.

    `device` is a Device, an index into `devices()`, "gpu", "cpu", or part of a device's name,
    vendor or version. None reads CLRAW_GL_DEVICE, or else takes the best one.

    `get_proc_address(name)` replaces EGL's lookup of functions. `create_context()` replaces its
    making of a context: it is called on a thread of ours, and must leave a context current there.
    """

    device: Device
    _language = "glsl"
    _layout_rule = "std430"
    _buffer_type = Buffer

    def __init__(
        self,
        device: Device | int | str | None = None,
        *,
        es: bool = False,
        get_proc_address: Lookup | None = None,
        create_context: Callable[[], object] | None = None,
    ) -> None:
        process.start_driver()
        if create_context:
            if device is not None:
                raise TypeError("create_context chooses the device, so leave out device=")
            opener = partial(_open_with, create_context, get_proc_address)
        else:
            if not isinstance(device, Device):
                device = choose_device(devices(), device, "CLRAW_GL_DEVICE")
            opener = partial(_open_with_egl, device, es or device.es)
        self._start(Owner(opener, get_proc_address), is_ours=not create_context)

    @classmethod
    def from_current(cls, get_proc_address: Lookup | None = None) -> Self:
        """Work in the context that a toolkit has made current. Its bindings are left as found."""
        process.start_driver()
        native = current_native()
        lookup = get_proc_address or (native and native.lookup())
        if not lookup or (not native and sys.platform == "linux"):
            raise Unavailable(
                "there is no GL context to adopt: have the toolkit make one current on this "
                "thread. Outside EGL and GLX, also pass the toolkit's get_proc_address"
            )
        adopted = cls.__new__(cls)
        adopted._start(Guest(native, lookup), is_ours=False)
        return adopted

    def _start(self, runner: Runner, *, is_ours: bool) -> None:
        self._is_ours = is_ours  # or another may destroy it
        self._runner, self._gl, self._bindings = runner, runner.driver.gl, runner.bindings
        self.device = device = runner.device
        handle = Handle(runner.value, lambda _: runner.stop())
        nbytes, is_host = runner.call(_largest_nbytes, runner), device.kind == "cpu"
        ferry = Ferry(_LEAST_STAGED_NBYTES, stages=not is_host)
        super().__init__(handle, submit, nbytes, Pool(nbytes, is_host), ferry)
        self._limits = Limits(
            group_items=device.max_compute_work_group_invocations,
            group=device.max_compute_work_group_size,
            groups=device.max_compute_work_group_count,
            total_groups=2**32 - 1 if device.kind == "cpu" else 2**63,  # as llvmpipe counts them
            last_id=2**32,
            local_nbytes=device.max_compute_shared_memory_size,
        )
        self._alignments = {
            "SHADER_STORAGE": device.shader_storage_buffer_offset_alignment,
            "UNIFORM": device.uniform_buffer_offset_alignment,
            "ATOMIC_COUNTER": 4,
        }
        self._filters_float32 = not device.es or "GL_OES_texture_float_linear" in device.extensions
        self._dispatch_compute = self._call(runner.driver.raw.bare, "glDispatchCompute")
        self._outbox: Handle | None = None
        self._mailbox: Pinned | None = None
        self._word_program = None if is_host else self._call(word_program, self)
        self._samplers: dict[Sampler, Handle] = {}
        self._helpers: dict[object, Kernel] = {}
        self._after_wait.append(runner.raise_failure)

    @contextlib.contextmanager
    def current(self) -> Iterator[Self]:
        """Make this current on the calling thread, for raw GL calls or a burst of launches.

        Other threads that need the context wait until the block ends.
        """
        _alive = self._live()
        with self._runner.current():
            yield self

    def _call(self, job: Callable[..., _T], *args: Any) -> _T:
        _alive = self._live()  # or the thread that would answer might have stopped
        return self._runner.call(job, *args)

    def _post(self, job: Callable[..., object], *args: Any) -> None:
        self._runner.post(job, *args)

    def _named(self, name: int, delete: Callable[..., object]) -> Handle:
        """A Handle for an object that `delete(count, names)` frees."""
        runner, names = self._runner, ctypes.byref(ctypes.c_uint32(name))
        return Name(name, lambda _: runner.defer(delete, 1, names), self._live())

    def fence(self) -> Event:
        """An event for the end of all work so far."""
        return Event(self)

    def _drain(self) -> None:
        if not self._call(self._runner.catch_up):
            fence = self.fence()
            fence._wait(fence._live(), None)

    def _let_go(self, timeout: float | None) -> None:
        if self._runner.can_be_awaited():
            fence = self.fence()
            fence._wait(fence._live(), timeout)

    # Memory

    def _new_buffer(self, kind: Kind, packed: memoryview | None) -> Buffer:
        if packed and not self._ferry.takes(packed):
            # A write to a slab that is still in use would wait, or make the driver keep a copy.
            whole = self._call(allocate, self, kind.nbytes, packed)
            return Buffer(whole, self, kind.dtype, kind.shape)
        slab = self._pool.take(kind.room)
        if not slab and self._pool.is_in_the_way(kind.room):
            self._pool.clear()  # not in the job, which the deletions would come after
        buffer = self._pool.lend(self, kind, slab) if slab else self._call(self._make, kind)
        if packed:
            buffer._upload(packed)
        return buffer

    def _make(self, kind: Kind) -> Buffer:
        """A job. Those before it may have held the last references to a slab."""
        slab = self._pool.take(kind.room) if kind.room >= _DEAR_NBYTES else None
        slab = slab or self._pool.make(kind.room, partial(allocate, self))
        return self._pool.lend(self, kind, slab)

    def buffer_from_handle(
        self, handle: Any, shape: int | Sequence[int], dtype: DTypeLike
    ) -> Buffer:
        """Adopt a buffer of this context: its name, or ModernGL's Buffer. It is never deleted."""
        return adopt_buffer(self, handle, self._kind(shape, dtype))

    def _pin(self, nbytes: int) -> Pinned | None:
        return self._call(allocate_pinned, self, nbytes)

    def _host_memory(self, nbytes: int) -> memoryview:
        # Pinned memory would vanish under its array if the context's maker destroyed it.
        return super()._host_memory(nbytes) if self._is_ours else memoryview(bytearray(nbytes))

    def _open_mailbox(self) -> Pinned | None:
        """What small reads pass through."""
        self._mailbox = mailbox = self._with_room(SMALL_NBYTES, self._pin, SMALL_NBYTES)
        return mailbox

    def _open_outbox(self) -> Handle:
        """What larger ones do."""
        self._outbox = outbox = self._with_room(
            CHUNK_NBYTES, lambda: self._call(allocate_outbox, self)
        )
        return outbox

    def _image_formats(self, ndim: int) -> list[str]:
        return _image.usable_formats(self.device, ndim)

    def _new_image(self, pixels: Pixels, packed: memoryview | None) -> Image:
        side = self.device.max_3d_texture_size if pixels.ndim == 3 else self.device.max_texture_size
        pixels.check_on(self, (side,) * pixels.ndim)
        image = Image(self._call(_image.allocate_image, self, pixels), self, pixels)
        if packed:
            image._upload_now(packed)
        return image

    def image_from_handle(self, handle: Any) -> Image:
        """Adopt a texture of this context. It stays its maker's, and clraw never deletes it."""
        name = handle_of(handle, "Texture", "glo")
        pixels = self._call(_image.inspect_texture, self, name)
        return Image(Handle(name, None, self._live()), self, pixels)

    def _pass(self, argument: Local | Sampler | Null) -> Any:
        if isinstance(argument, Null):
            raise TypeError("GLSL has no null pointers: pass an empty buffer")
        if isinstance(argument, Sampler) and argument not in self._samplers:
            self._samplers[argument] = self._call(_image.make_sampler, self, argument)
        return self._samplers[argument] if isinstance(argument, Sampler) else argument

    # Programs

    def _build(self, request: BuildRequest) -> Program:
        if request.options:
            raise Unsupported("options=", self.device.name, "GLSL has no flags: use defines=")
        return Program(self, request, [None] * len(request.parts))

    def _build_generated(self, request: BuildRequest, name: str, resign: Resign) -> Kernel:
        return Kernel(self, name, request.parts[0].source, resign=resign)

    def _restore(self, request: BuildRequest, binary: Binary) -> Program:
        return Program(self, request, zip(binary.blobs, binary.notes, strict=True))

    def _target(self) -> str:
        return "\n".join([self.device.name, self.device.vendor, self.device.version])

    def _alone(self, job: Callable[..., _T], *args: Any) -> _T:
        return self._call(job, *args)  # a lock could be held by one who waits for `current()`

    def _helper(self, text: str, **defines: object) -> Kernel:
        """One of clraw's own shaders."""
        key = text, *defines.items()
        if key not in self._helpers:
            self._helpers[key] = self.build(text, defines=defines).main
            self._helpers[key]._is_checked = False
        return self._helpers[key]

    def close(self) -> None:
        super().close()
        self._outbox = self._mailbox = self._word_program = None
        self._samplers.clear()
        self._helpers.clear()


def _open_with_egl(device: Device, es: bool) -> tuple[Native | None, Callable[[], object]]:
    try:
        native = _egl.create_current(device.handle, es)
    except DriverError as error:
        raise Unsupported("GLES" if es else "desktop GL", device.name, str(error)) from None
    return native, partial(_egl.destroy_current, native)


def _open_with(
    create_context: Callable[[], object], lookup: Lookup | None
) -> tuple[Native | None, Callable[[], object]]:
    made = create_context()  # kept, in case it owns the context
    native = current_native()
    if not native and (not lookup or sys.platform == "linux"):
        raise Unavailable(
            "create_context must leave a GL context current on the thread that calls it. "
            "Outside EGL and GLX, also pass get_proc_address"
        )
    return native, lambda: (made, native and native.unbind())


def _largest_nbytes(runner: Runner) -> int:
    """A job. GL has no such limit, and NVIDIA takes minutes over a buffer that does not fit."""
    device = runner.device
    if "Mesa" in device.version:  # which counts a buffer's bytes in 32 bits, with a sign in places
        return 2**31 - 16
    if "GL_NVX_gpu_memory_info" in device.extensions:
        return 1024 * runner.driver.integer(_VIDEO_MEMORY_KIB)
    return 2**34
