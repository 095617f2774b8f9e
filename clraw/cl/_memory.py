"""Buffers and images, with what OpenCL adds: queries, mapping and shared virtual memory."""

import ctypes
from collections.abc import Callable
from typing import Any

from clraw._base.errors import Unsupported
from clraw._base.lifetime import Handle
from clraw._runtime.memory import buffer, image
from clraw._types.dtypes import void
from clraw.api import opencl as c
from clraw.cl._backend.commands import holders, wait_for_event
from clraw.cl._driver import create
from clraw.cl._info import Queried


class Buffer(buffer.Buffer, Queried, queries=("clGetMemObjectInfo",)):
    """An array of elements on an OpenCL device."""

    _exported: Handle | None = None  # a slice's sub-buffer, which must last as long as the slice

    def _memory_object(self) -> Handle | None:
        region, buffers = self._region(), self.context._buffers
        self._exported = self._exported or buffers.memory_object(region)
        return self._exported

    @property
    def handle(self) -> int:
        """The `cl_mem`. For a slice that the device cannot address alone, raises Unsupported."""
        _whole = super().handle  # which keeps it out of the pool
        whole: Any = self._live()
        for event in whole.inherited():  # which no other library can see
            wait_for_event(event)
            whole.was_idle = True
        if memory := self._memory_object():
            return memory.value
        detail = f"it must start at a multiple of {self.context._buffers.alignment} bytes"
        raise Unsupported(f"a sub-buffer at byte {self._offset}", self.context.device.name, detail)

    def _subject(self, function: str) -> tuple[object, ...]:
        return (self._memory_object() or self._live(),)

    def _waits_for_user_event(self) -> bool:
        whole: Any = self._handle
        if not (whole and self._runtime.queue.may_stall()):
            return False
        return bool(holders(whole.queue, *whole.other_queue_events.sweep()))

    def _maps_in_place(self) -> bool:
        """Whether a mapping's address stays valid memory for as long as the allocation lives."""
        return bool(self.context.device._is_pocl and self.context.device.kind == "cpu")

    def _map(self) -> tuple[memoryview, Callable[[], object]]:
        if not self.nbytes or not self._maps_in_place():
            return super()._map()
        whole: Any = self._live()
        self._view(void, (1,)).read()  # which waits and fails as any read does
        self._runtime.after_wait(None, self)  # a failure may have reached only its other bytes
        place = c.CL_MAP_READ | c.CL_MAP_WRITE, self._offset, self.nbytes
        address = create(c.api.clEnqueueMapBuffer, whole.queue, whole, True, *place, 0, None, None)
        memory = (ctypes.c_ubyte * self.nbytes).from_address(address)
        vars(memory)["allocation"] = whole  # for an array that outlives the block
        transfer, unmap = self.context._buffers.queue.transfer, c.api.clEnqueueUnmapMemObject
        return memoryview(memory).cast("B"), lambda: transfer(unmap, [whole], address)

    def close(self) -> None:
        """Free the buffer and close its views. Work in flight still completes."""
        super().close()
        self._exported = None


class SharedBuffer(Buffer):
    """A buffer in shared virtual memory: pointers into it mean the same on host and device."""

    _is_movable = False

    @property
    def address(self) -> int:
        """Where the first element is. The host may use it only inside `map()`."""
        start: int = self._queries["host_ptr"].ask(self._live())
        return start + self._offset

    def _maps_in_place(self) -> bool:
        return True


class Image(
    image.Image,
    Queried,
    queries=("clGetMemObjectInfo", "clGetImageInfo"),
    hidden=("context", "format"),
):
    """Pixels on an OpenCL device."""
