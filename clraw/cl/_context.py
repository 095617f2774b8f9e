"""The OpenCL context: where every other object is made."""

from __future__ import annotations

import contextlib
import ctypes
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, TypeVar

from clraw._base.errors import DriverError, Error, OutOfMemory, StateError, Unsupported
from clraw._base.lifetime import Handle, process
from clraw._base.messages import describe
from clraw._base.waiting import wait_until
from clraw._runtime import context
from clraw._runtime.context import live_contexts
from clraw._runtime.devices import choose_device
from clraw._runtime.memory.allocator import PATIENCE_SECONDS
from clraw._runtime.memory.image import Pixels
from clraw._runtime.memory.pool import Kind, Slab
from clraw._runtime.memory.staging import SMALL_NBYTES, Ferry, Pinned
from clraw._runtime.signature import Resign
from clraw._source.reading import Defines, Folders, from_text
from clraw._source.request import Binary, BuildRequest, checked_options
from clraw._types.arguments import Local, Null, Sampler
from clraw._types.dtypes import DTypeLike, as_shape, nbytes_of
from clraw._types.grid import Limits
from clraw.api import opencl as c
from clraw.cl import _adopted, _image, _program
from clraw.cl._backend import building as _building
from clraw.cl._backend.commands import (
    Watched,
    held,
    marker,
    open_user_events,
    settle,
    status_of,
    watched_on,
)
from clraw.cl._backend.heap import Heap
from clraw.cl._backend.pool import Pool
from clraw.cl._buffer import Buffer, SharedBuffer
from clraw.cl._device import Device, devices
from clraw.cl._driver import array, create
from clraw.cl._event import UserEvent
from clraw.cl._image import Image
from clraw.cl._info import Queried
from clraw.cl._kernel import Kernel, submit
from clraw.cl._program import Compiled, Program
from clraw.cl._queue import Queue, open_queue

_T = TypeVar("_T")

_LEAST_STAGED_NBYTES = 16 << 20  # at half of this, waking the threads costs what they save
_LEAST_REFILLED_NBYTES = 32 << 20  # on a CPU, malloc reuses less by itself, and sooner


class Context(context.Context[Buffer, Image, Program], Queried, queries=("clGetContextInfo",)):
    """An OpenCL device, ready for work.

    `device` is a Device, an index into `devices()`, "gpu", "cpu", or part of a device's or its
    platform's name, vendor or version. None reads CLRAW_CL_DEVICE, or else takes the best one.
    """

    device: Device
    _pool: Pool
    _language = _layout_rule = "opencl"
    _buffer_type = Buffer

    def __init__(self, device: Device | int | str | None = None) -> None:
        if not isinstance(device, Device):
            device = choose_device(devices(), device, "CLRAW_CL_DEVICE")
        self._start(_open_context(device), device)

    @classmethod
    def from_handle(cls, handle: Any, *, device: Any = None, queue: Any = None) -> Self:
        """Work in another library's context: a `cl_context` as an integer, or PyOpenCL's Context.

        With its in-order `queue` too, the work of both is in order. A context with several devices
        needs that or `device`, which chooses among them as in `Context(device)`.
        """
        adopted = cls.__new__(cls)
        adopted._start(*_adopted.adopt_context(handle, device, queue))
        return adopted

    def _start(self, handle: Handle, device: Device, queue: Handle | None = None) -> None:
        if device._opencl < (1, 2):
            raise Unsupported("OpenCL 1.2", device.name, f"it has {device.version}")
        self.device = device
        self._device_handle = device._live()
        queue = queue or open_queue(handle, device)
        self._open_heap: Heap | None = Heap(queue, device)
        self._watched = watched_on[queue.value] = Watched()
        self._default_queue: weakref.ref[Queue] | None = None
        is_apart = device.kind != "cpu" and not device.host_unified_memory
        ferry = Ferry(_LEAST_STAGED_NBYTES, stages=is_apart)
        super().__init__(handle, submit, device.max_mem_alloc_size, Pool(device), ferry)
        self._mailboxes: list[Pinned] = []  # for small reads, and not in use
        self._limits = _limits(device)
        self._alignment = device.mem_base_addr_align // 8
        self._samplers: dict[Sampler, tuple[Any, Handle]] = {}
        self._lock = threading.RLock()
        self._after_wait += [held.sweep, self._watched.raise_failure]

    def _driver(self) -> tuple[str, tuple[int, int]]:
        return self.device._driver()

    # Queues and events

    def _heap(self) -> Heap:
        heap = self._open_heap
        self._live()
        assert heap
        return heap

    def _queue(self) -> Handle:
        return self._heap().queue

    @property
    def queue(self) -> Queue:
        """The in-order queue that all work goes to unless it names another."""
        # Held weakly, since it holds this: a dropped context must not wait for the collector.
        queue = self._default_queue() if self._default_queue else None
        if queue is None or queue._handle is None:
            queue = Queue(self._queue(), self)
            self._default_queue = weakref.ref(queue)
        return queue

    def new_queue(self, *, out_of_order: bool = False, profiling: bool = False) -> Queue:
        """Another queue, for `over(..., queue=)`. With `profiling`, its events have times."""
        flags = {"out_of_order": out_of_order, "profiling": profiling}
        queue = Queue(open_queue(self._live(), self.device, **flags), self)
        self._pool.other_queues.add(weakref.ref(queue, self._pool.other_queues.discard))
        self._pool.lend_only_idle(self._queue())
        return queue

    def user_event(self) -> UserEvent:
        """An event that holds back the launches `after=` it until you complete it."""
        event = UserEvent(self)
        self._pool.lend_only_idle(self._queue())
        return event

    def _unfinished(self) -> list[Handle]:
        queues = {it._handle for it in self._dependents() if isinstance(it, Queue)}
        queues.add(self._open_heap.queue if self._open_heap else None)
        markers = map(marker, filter(None, queues))
        return [*markers, *self._watched.sweep()]

    def _drain(self) -> None:
        for event in self._unfinished():
            settle(event)
        self._watched.sweep()
        self._heap().sweep()

    def _let_go(self, timeout: float | None) -> None:
        events = self._unfinished()
        timeout = PATIENCE_SECONDS if open_user_events else timeout
        wait_until(lambda: all(status_of(event) <= 0 for event in events), timeout)
        self._watched.sweep()
        held.sweep()

    def _waited(self) -> None:
        super()._waited()
        self._heap().sweep()

    # Memory

    def _new_buffer(self, kind: Kind, packed: memoryview | None) -> Buffer:
        heap, pool = self._heap(), self._pool
        if packed and self.device.kind == "cpu" and kind.nbytes < _LEAST_REFILLED_NBYTES:
            return Buffer(heap.buffer(kind.nbytes, packed), self, kind.dtype, kind.shape)
        pool.lend_busy_if_safe()
        slab = pool.take_idle(kind.room, heap.queue) or self._new_slab(kind.room)
        buffer = pool.lend(self, kind, slab)
        buffer._allocation().was_idle = True
        if packed:
            buffer._store(packed)
        return buffer

    def _new_slab(self, room: int) -> Slab:
        heap = self._heap()
        if self._pool.is_in_the_way(heap.dropped_nbytes + room):
            self._pool.clear()
            heap.release_dropped()
        return self._pool.make(room, heap.buffer)

    def buffer_from_handle(
        self, handle: Any, shape: int | Sequence[int], dtype: DTypeLike
    ) -> Buffer:
        """Adopt a buffer of this context, with no copy: a `cl_mem`, or PyOpenCL's Buffer."""
        self._live()
        return _adopted.adopt_buffer(self, handle, self._kind(shape, dtype))

    def _stopover(self, packed: memoryview, *, is_upload: bool) -> Buffer | None:
        # A user event that fails would cancel the copy between the two.
        return None if open_user_events else super()._stopover(packed, is_upload=is_upload)

    def _pin(self, nbytes: int) -> Pinned:
        return self._heap().pin(nbytes)

    def _take_mailbox(self) -> Pinned | None:
        try:
            return self._mailboxes.pop()
        except IndexError:
            with contextlib.suppress(OutOfMemory, DriverError):
                return self._pin(SMALL_NBYTES)
        return None

    def _give_back(self) -> None:
        super()._give_back()
        if heap := self._open_heap:
            heap.release_dropped()

    def _zero(self, buffer: Buffer) -> None:
        # A user event that fails would cancel a fill that is behind it on the queue.
        if open_user_events and buffer._allocation().was_idle:
            self._heap().zero(buffer._allocation())
        else:
            buffer._fill(b"\0")

    def svm(self, shape: int | Sequence[int], dtype: DTypeLike) -> SharedBuffer:
        """An empty buffer in shared virtual memory, for data that holds pointers into itself."""
        if not self.device._has("svm_capabilities", c.CL_DEVICE_SVM_COARSE_GRAIN_BUFFER):
            raise Unsupported("shared virtual memory", self.device.name)
        dtype, shape = self._dtype(dtype), as_shape(shape)
        nbytes = nbytes_of(dtype, shape)
        allocation = self._with_room(nbytes, self._heap().shared, nbytes)
        return SharedBuffer(allocation, self, dtype, shape)

    def _image_formats(self, ndim: int) -> list[str]:
        return _image.usable_formats(self._live(), self.device, ndim)

    def _new_image(self, pixels: Pixels, packed: memoryview | None) -> Image:
        pixels.check_on(self, _image.largest_extent(self.device, pixels.ndim))
        between = self._stopover(packed, is_upload=True) if packed else None
        memory = _image.allocate_image(self, pixels, None if between else packed)
        image = Image(memory, self, pixels)
        if between:
            image._from_buffer(image._whole, between)
        return image

    def _pass(self, argument: Local | Sampler | Null) -> Any:
        if not isinstance(argument, Sampler):
            return argument.nbytes if isinstance(argument, Local) else None
        if argument not in self._samplers:
            sampler = _image.make_sampler(self._live(), self.device, argument)
            pointer = ctypes.byref(ctypes.c_void_p(sampler.value))
            self._samplers.setdefault(argument, (pointer, sampler))
        return self._samplers[argument][0]

    # Programs

    def _build(self, request: BuildRequest) -> Program:
        return _program.built(self, request)

    def _build_generated(self, request: BuildRequest, name: str, resign: Resign) -> Kernel:
        built = self._build(request)[name]
        return Kernel(built._live(), self, resign(built.params)[0])

    def _restore(self, request: BuildRequest, binary: Binary) -> Program:
        return _program.restored(self, request, binary)

    def _target(self) -> str:
        return "\n".join([*self.device._names(), self.device.driver_version])

    def _alone(self, job: Callable[..., _T], *args: Any) -> _T:
        self._live()  # a fork may have left the lock held
        with self._lock:
            return job(*args)

    def build_binary(self, binary: bytes, *, options: str = "") -> Program:
        """Load a driver's own binary. Nothing can check one, and a damaged one may crash it."""
        request = BuildRequest("<binary>", "opencl", options=checked_options(options))
        handle = _building.build_binary(self, bytes(memoryview(binary)), options)
        return _program.without_source(self, request, handle)

    def compile(
        self, text: str, *, defines: Defines = None, include_dirs: Folders = (), options: str = ""
    ) -> Compiled:
        """Compile one part of a program, for `link`."""
        (part,) = from_text("opencl", text, defines, include_dirs, options).parts
        return Compiled(self, part._replace(options=options))

    def link(self, parts: Iterable[Compiled], *, options: str = "") -> Program:
        """Link compiled parts into a program."""
        parts = list(parts)
        if not parts or not all(isinstance(part, Compiled) for part in parts):
            raise TypeError(f"link needs results of ctx.compile, got {describe(parts)}")
        if foreign := [part for part in parts if part.context is not self]:
            raise StateError(f"{foreign[0]!r} belongs to another context")
        return _program.linked(self, parts, checked_options(options))

    def close(self) -> None:
        super().close()
        self._mailboxes = []
        self._give_back()  # a pinned array may keep the heap for long
        self._open_heap = None
        self._samplers.clear()


def _open_context(device: Device) -> Handle:
    properties = array(ctypes.c_ssize_t, [c.CL_CONTEXT_PLATFORM, device.platform.handle, 0])
    handles = array(ctypes.c_void_p, [device.handle])
    value = create(c.api.clCreateContext, properties, 1, handles, None, None)
    return Handle(value, c.api.clReleaseContext, device._live())


def _limits(device: Device) -> Limits:
    return Limits(
        group_items=device.max_work_group_size,
        group=device.max_work_item_sizes[:3],
        # OpenCL sets no limit on groups, but drivers count them in 32 bits.
        groups=(2**31 - 1,) * 3,
        total_groups=2**32 - 1,
        last_id=2**device.address_bits - 1,
        local_nbytes=device.local_mem_size,
    )


def _finish_at_exit(deadline: float) -> None:
    with contextlib.suppress(Error):  # a device that has failed has nothing to finish
        contexts = [it for it in live_contexts if isinstance(it, Context)]
        for event in [*(event for it in contexts for event in it._unfinished()), *held.sweep()]:
            settle(event, deadline - time.monotonic())


process.on_exit.insert(0, _finish_at_exit)
