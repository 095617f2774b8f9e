"""Buffers: allocation, transfers, sub-buffers, mapping and shared virtual memory."""

from __future__ import annotations

import contextlib
import ctypes
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from clraw._core import buffer
from clraw._core.box import Box
from clraw._core.errors import OutOfMemory, Unsupported
from clraw._core.grid import in_three_axes
from clraw._core.host import address_of
from clraw._core.lifetime import Handle
from clraw._core.memory import Binding
from clraw._core.signature import Param
from clraw.api import opencl as c
from clraw.cl._commands import release_when_idle
from clraw.cl._driver import create, sizes
from clraw.cl._info import Queried
from clraw.cl._transfers import Allocation, download, transfer, upload, wait_for

if TYPE_CHECKING:
    from clraw.cl._context import Context

_CHUNK_NBYTES = 128 << 20  # a blocking call this large ends soon enough for Ctrl-C
_FILL_NBYTES = 1 << 30  # NVIDIA is reported to fail on fills of 2 GiB
_PATTERN_NBYTES = (1, 2, 4, 8, 16, 32, 64, 128)


class Buffer(buffer.Buffer, Queried, queries=("clGetMemObjectInfo",)):
    """An array of elements on an OpenCL device."""

    context: Context
    _part: Handle | None = None  # the sub-buffer, once a slice has needed it

    def _allocation(self) -> Allocation:
        allocation: Any = self._live()
        return allocation  # type: ignore[no-any-return]

    def _memory(self) -> Handle | None:
        """A memory object for exactly these bytes, if the driver can make one."""
        whole = self._allocation()
        if self.nbytes in (0, whole.nbytes):
            return whole
        if self._part is None and not self._offset % self.context._alignment:
            region = ctypes.byref(c.cl_buffer_region(self._offset, self.nbytes))
            value = create(
                c.api.clCreateSubBuffer, whole, 0, c.CL_BUFFER_CREATE_TYPE_REGION, region
            )
            self._part = Handle(value, c.api.clReleaseMemObject, whole)
        return self._part

    @property
    def handle(self) -> int:
        """The `cl_mem`. A slice has one only if it starts at an offset that the device allows."""
        if memory := self._memory():
            return memory.value
        detail = f"it must start at a multiple of {self.context._alignment} bytes"
        raise Unsupported(f"a sub-buffer at byte {self._offset}", self.context.device.name, detail)

    def _subject(self, function: str) -> tuple[object, ...]:
        return (self._memory() or self._allocation(),)

    def _bind(self, param: Param) -> Binding | None:
        memory = self._memory()
        return (ctypes.byref(ctypes.c_void_p(memory.value)), memory) if memory else None

    def _chunks(self, step: int) -> Iterator[tuple[int, int]]:
        return ((at, min(step, self.nbytes - at)) for at in range(0, self.nbytes, step))

    def _upload(self, packed: memoryview) -> None:
        for at, nbytes in self._chunks(_CHUNK_NBYTES):
            chunk, write = packed[at : at + nbytes], c.api.clEnqueueWriteBuffer
            upload(self._allocation(), chunk, write, self._offset + at, nbytes)

    def _download(self, packed: memoryview) -> None:
        for at, nbytes in self._chunks(_CHUNK_NBYTES):
            chunk, read = packed[at : at + nbytes], c.api.clEnqueueReadBuffer
            download(self._allocation(), chunk, read, self._offset + at, nbytes)

    def _fill(self, pattern: bytes) -> None:
        if len(pattern) not in _PATTERN_NBYTES or self._offset % len(pattern):
            return self._fill_by_doubling(pattern)
        whole = self._allocation()
        for at, nbytes in self._chunks(_FILL_NBYTES):
            place = self._offset + at, nbytes
            transfer([whole], c.api.clEnqueueFillBuffer, whole, pattern, len(pattern), *place)

    def _copy(self, source: Self) -> None:
        both = source._allocation(), self._allocation()
        transfer(both, c.api.clEnqueueCopyBuffer, *both, source._offset, self._offset, self.nbytes)

    def _copy_box(self, box: Box, source: Self, source_box: Box) -> None:
        both = source._allocation(), self._allocation()
        region = sizes(in_three_axes(box.shape[::-1][:3]))
        pitches = [math.prod(it.whole[-axes:]) for it in (source_box, box) for axes in (1, 2)]
        for source_at, at in zip(source_box.starts(3), box.starts(3), strict=True):
            origins = sizes((source._offset + source_at, 0, 0)), sizes((self._offset + at, 0, 0))
            transfer(both, c.api.clEnqueueCopyBufferRect, *both, *origins, region, *pitches)

    def _maps_in_place(self) -> bool:
        """Whether a mapping's address stays valid memory for as long as the allocation lives."""
        device = self.context.device
        return device.kind == "cpu" and device.platform.name == "Portable Computing Language"

    @contextlib.contextmanager
    def _mapped(self) -> Iterator[memoryview]:
        if not self.nbytes or not self._maps_in_place():
            with super()._mapped() as packed:
                yield packed
            return
        whole = self._allocation()
        wait_for(whole)
        self.context._waited()
        place = c.CL_MAP_READ | c.CL_MAP_WRITE, self._offset, self.nbytes
        address = create(c.api.clEnqueueMapBuffer, whole.queue, whole, True, *place, 0, None, None)
        try:
            memory = (ctypes.c_ubyte * self.nbytes).from_address(address)
            vars(memory)["allocation"] = whole  # for an array that outlives the block
            yield memoryview(memory).cast("B")
        finally:
            transfer([whole], c.api.clEnqueueUnmapMemObject, whole, address)

    def close(self) -> None:
        super().close()
        self._part = None


class SharedBuffer(Buffer):
    """A buffer in shared virtual memory: pointers into it mean the same on host and device."""

    @property
    def address(self) -> int:
        """Where the first element is. The host may use it only inside `map()`."""
        start: int = self._queries["host_ptr"].ask(self._allocation())
        return start + self._offset

    def _maps_in_place(self) -> bool:
        return True


def allocate(queue: Handle, nbytes: int, packed: memoryview | None = None) -> Allocation:
    """New memory, of at least a byte: drivers refuse an empty buffer."""
    flags, address = c.CL_MEM_READ_WRITE, None
    if packed:
        flags, address = flags | c.CL_MEM_COPY_HOST_PTR, address_of(packed)
    value = create(c.api.clCreateBuffer, queue.parent, flags, max(nbytes, 1), address)
    return Allocation(value, c.api.clReleaseMemObject, queue, nbytes)


def allocate_shared(queue: Handle, nbytes: int) -> Allocation:
    context: Any = queue.parent
    address = c.api.clSVMAlloc(context, c.CL_MEM_READ_WRITE, max(nbytes, 1), 0)
    if not address:
        raise OutOfMemory(f"clSVMAlloc found no room for {nbytes} bytes")
    storage = Handle(address, lambda address: c.api.clSVMFree(context, address))
    # A memory object over it lets every buffer operation work, and pass the same address.
    value = create(c.api.clCreateBuffer, context, c.CL_MEM_USE_HOST_PTR, max(nbytes, 1), address)
    memory = Handle(value, c.api.clReleaseMemObject, storage)
    # clSVMFree does not wait for the commands that use the memory.
    return Allocation(value, lambda _: release_when_idle(queue, memory), queue, nbytes)
