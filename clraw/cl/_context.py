"""The OpenCL context: where every other object is made."""

import contextlib
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, Self, cast

from clraw._base.errors import StateError, Unsupported
from clraw._base.lifetime import process
from clraw._base.messages import describe
from clraw._runtime import context
from clraw._runtime.backend import Backend
from clraw._runtime.devices import choose_device
from clraw._runtime.memory.operations import with_room
from clraw._runtime.memory.sides import has_results
from clraw._source.options import Options, checked_options
from clraw._source.reading import Defines, Folders, from_text, prepared
from clraw._source.request import BuildRequest
from clraw._types.dtypes import DTypeLike
from clraw.api import opencl as c
from clraw.cl._backend.buffers import Buffers
from clraw.cl._backend.building import build_binary
from clraw.cl._backend.commands import open_queue
from clraw.cl._backend.compiler import CompiledPart, Compiler
from clraw.cl._backend.opening import open_backend, open_context
from clraw.cl._device import Device, devices
from clraw.cl._event import UserEvent
from clraw.cl._info import Queried
from clraw.cl._memory import Buffer, Image, SharedBuffer
from clraw.cl._program import Compiled, Program
from clraw.cl._queue import Queue


class Context(context.Context[Buffer, Image, Program], Queried, queries=("clGetContextInfo",)):
    """An OpenCL device, ready for work.

    `device` is a Device, an index into `devices()`, "gpu", "cpu", or part of a device's or its
    platform's name, vendor or version. None reads CLRAW_CL_DEVICE, or else takes the best one.
    Raises Unavailable if there is no such device.
    """

    device: Device
    """The device that it works on."""

    _buffer_type, _image_type, _program_type = Buffer, Image, Program
    _default_queue: weakref.ref[Queue] | None = None

    def __init__(self, device: Device | int | str | None = None) -> None:
        if not isinstance(device, Device):
            device = choose_device(devices(), device, "CLRAW_CL_DEVICE")
        self._start(open_backend(open_context(device), device))

    @classmethod
    def from_handle(cls, handle: Any, *, device: Any = None, queue: Any = None) -> Self:
        """Return a Context that works in another library's: a `cl_context`, or PyOpenCL's Context.

        With its in-order `queue` too, the work of both is in order. A context with several devices
        needs that or `device`, which chooses among them as in `Context(device)`, or this raises
        ValueError.
        """
        from clraw.cl._adopted import adopt_context

        adopted = cls.__new__(cls)
        adopted._start(open_backend(*adopt_context(handle, device, queue)))
        return adopted

    def _start(self, backend: Backend) -> None:
        self._buffers = cast(Buffers, backend.buffers)
        self._compiler = cast(Compiler, backend.compiler)
        super().__init__(backend)

    def _driver(self) -> tuple[str, tuple[int, int]]:
        return self.device._driver()

    @property
    def queue(self) -> Queue:
        """The in-order queue that all work goes to unless it names another."""
        # Held weakly, since it holds this: a dropped context must not wait for the collector.
        queue = self._default_queue() if self._default_queue else None
        if queue is None or queue._handle is None:
            self._live()
            queue = Queue(self._buffers.queue.own(), self)
            self._default_queue = weakref.ref(queue)
        return queue

    def new_queue(self, *, out_of_order: bool = False, profiling: bool = False) -> Queue:
        """Return another queue, for `over(..., queue=)`. With `profiling`, its events have times.

        Raises Unsupported for `out_of_order` on a device that has no such queues.
        """
        flags, pool = {"out_of_order": out_of_order, "profiling": profiling}, self._buffers.pool
        queue = Queue(open_queue(self._live(), self.device, **flags), self)
        pool.other_queues.add(weakref.ref(queue, pool.other_queues.discard))
        pool.lend_only_idle(self._buffers.queue.own())
        return queue

    def user_event(self) -> UserEvent:
        """Return an event that holds back the launches `after=` it until you complete it."""
        event = UserEvent(self)
        self._buffers.pool.lend_only_idle(self._buffers.queue.own())
        return event

    def _close_mirrors(self) -> None:
        """First cancel what user events hold back, since a download would wait for that."""
        queue = self._buffers.queue
        if queue.may_stall() and not process.is_forked:
            for resource in self._dependents():
                if isinstance(resource, UserEvent):
                    with contextlib.suppress(StateError):  # it has ended already
                        resource.fail()
            if has_results(self._runtime):
                queue.finish()
                queue.cancelled.clear()  # or the downloads would raise for it
        super()._close_mirrors()

    def buffer_from_handle(
        self, handle: Any, shape: int | Sequence[int], dtype: DTypeLike
    ) -> Buffer:
        """Return a buffer of `shape` and `dtype` over a `cl_mem`, or PyOpenCL's Buffer: no copy.

        Raises ValueError if that is too small, and StateError if it is another context's.
        """
        from clraw.cl._adopted import adopt_buffer

        self._live()
        return adopt_buffer(self, handle, self._size_class(shape, dtype))

    def svm(self, shape: int | Sequence[int], dtype: DTypeLike) -> SharedBuffer:
        """Return an empty buffer in shared virtual memory, or raise Unsupported or OutOfMemory."""
        self._live()
        if not self.device._has("svm_capabilities", c.CL_DEVICE_SVM_COARSE_GRAIN_BUFFER):
            raise Unsupported("shared virtual memory", self.device.name)
        size, heap = self._size_class(shape, dtype), self._buffers.queue.heap()
        allocation = with_room(self._buffers, size.nbytes, heap.shared, size.nbytes)
        return SharedBuffer(allocation, self, size.dtype, size.shape)

    def build_binary(self, binary: bytes, *, options: Options = "") -> Program:
        """Return the program in a driver's own binary, or raise BuildError if it refuses that.

        Nothing can check such a binary, and a damaged one may crash the driver.
        """
        request = BuildRequest("<binary>", "opencl", options=checked_options(options))
        handle = build_binary(self._buffers.queue, bytes(memoryview(binary)), request.options)
        return self._program(self._compiler.without_source(request, handle))

    def compile(
        self,
        text: str,
        *,
        defines: Defines = None,
        include_dirs: Folders = (),
        options: Options = "",
    ) -> Compiled:
        """Compile one part of a program for `link`. It takes and raises what `build` does."""
        request = from_text("opencl", text, defines, include_dirs, options)
        (part,) = prepared(request, self._compiler.preprocessor).parts
        return Compiled(self, part._replace(options=request.options))

    def link(self, parts: Iterable[Compiled], *, options: Options = "") -> Program:
        """Link results of `compile` and return the program, or raise BuildError."""
        parts = list(parts)
        if not parts or not all(isinstance(part, Compiled) for part in parts):
            raise TypeError(f"link needs results of ctx.compile, got {describe(parts)}")
        if foreign := [part for part in parts if part.context is not self]:
            raise StateError(f"{foreign[0]!r} belongs to another context")
        compiled = [CompiledPart(part._live(), part._part) for part in parts]
        return self._program(self._compiler.link(compiled, checked_options(options)))
