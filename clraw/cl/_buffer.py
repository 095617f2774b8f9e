"""Buffers: transfers, sub-buffers, mapping and shared virtual memory."""

from __future__ import annotations

import contextlib
import ctypes
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from clraw._base.errors import Unsupported
from clraw._base.lifetime import Handle
from clraw._runtime.memory import buffer
from clraw._runtime.memory.base import Binding
from clraw._runtime.memory.staging import SMALL_NBYTES, Pinned
from clraw._runtime.signature import Param
from clraw._types.box import Box
from clraw._types.grid import in_three_axes
from clraw._types.host import address_of
from clraw.api import opencl as c
from clraw.cl._backend.allocation import (
    CHUNK_NBYTES,
    Allocation,
    move_now,
    transfer,
    upload,
    wait_for,
)
from clraw.cl._backend.commands import enqueue, settle, status_of
from clraw.cl._driver import create, sizes
from clraw.cl._info import Queried

if TYPE_CHECKING:
    from clraw.cl._context import Context

_FILL_END = 1 << 31  # NVIDIA's fills write to wrong addresses beyond this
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
        if not self.nbytes or (self.nbytes == whole.nbytes and not self._offset):
            return whole
        if (part := self._part) or self._offset % self.context._alignment:
            return part
        self._part = part = whole.parts().of(whole, self._offset, self.nbytes)
        return part

    def _vet(self, key: object, value: Any) -> None:
        super()._vet(key, value)
        # A trail of sub-buffers goes once no slice holds one. Another library may be using them.
        whole: Any = (part := self._part) and part.parent
        if whole and whole.parts().should_let_go() and whole.value not in self.context._pool.shared:
            for view in self._family():
                view._part = None
                view._vetted.clear()

    @property
    def handle(self) -> int:
        """The `cl_mem`. A slice has one only if it starts at an offset that the device allows."""
        _whole = super().handle  # which keeps it out of the pool
        for event in (whole := self._allocation()).inherited():  # which no other library can see
            settle(event)
            whole.was_idle = True
        if memory := self._memory():
            return memory.value
        detail = f"it must start at a multiple of {self.context._alignment} bytes"
        raise Unsupported(f"a sub-buffer at byte {self._offset}", self.context.device.name, detail)

    def _subject(self, function: str) -> tuple[object, ...]:
        return (self._memory() or self._allocation(),)

    def _bind(self, param: Param) -> Binding | None:
        memory = self._memory()
        return (ctypes.byref(ctypes.c_void_p(memory.value)), memory) if memory else None

    def _upload(self, packed: memoryview) -> None:
        if self._carry(packed, is_upload=True):
            return
        for at in range(0, self.nbytes, CHUNK_NBYTES):
            chunk, write = packed[at : at + CHUNK_NBYTES], c.api.clEnqueueWriteBuffer
            upload(self._allocation(), chunk, write, self._offset + at, len(chunk))

    def _lost_upload(self, *, wait: bool = False) -> bool:
        whole = self._allocation()
        if (event := whole.last_upload) is None:
            return False
        if wait:
            settle(event)
        if (status := status_of(event)) == c.CL_COMPLETE:
            whole.last_upload = None
        return status < 0

    def _download(self, packed: memoryview) -> None:
        if self._read_small(packed) or self._carry(packed, is_upload=False):
            return
        for at in range(0, self.nbytes, CHUNK_NBYTES):
            chunk, read = packed[at : at + CHUNK_NBYTES], c.api.clEnqueueReadBuffer
            move_now(self._allocation(), chunk, read, self._offset + at, len(chunk))

    def _read_small(self, packed: memoryview) -> bool:
        """Read in one trip through the queue, and not two, or return False.

        The mailbox is ours, so the read can go behind earlier work, and may outlast Ctrl-C.
        """
        whole = self._allocation()
        if self.nbytes > SMALL_NBYTES or not (mailbox := self.context._take_mailbox()):
            return False
        try:
            for event in whole.elsewhere.sweep():
                settle(event)
            place = self._offset, self.nbytes, mailbox.value
            settle(read := enqueue(whole.queue, c.api.clEnqueueReadBuffer, whole, False, *place))
            if has_read := status_of(read) == c.CL_COMPLETE:
                ctypes.memmove(address_of(packed), mailbox.value, self.nbytes)
            return has_read
        finally:
            self.context._mailboxes.append(mailbox)

    def _wait_for_turn(self) -> None:
        wait_for(self._allocation())

    def _move_pinned(
        self, pinned: Pinned, pinned_at: int, at: int, nbytes: int, is_upload: bool
    ) -> None:
        function = c.api.clEnqueueWriteBuffer if is_upload else c.api.clEnqueueReadBuffer
        place = self._offset + at, nbytes, pinned.value + pinned_at
        self.context._heap().move_aside(function, self._allocation(), *place)

    def _store(self, packed: memoryview) -> None:
        """Give a buffer that no work is using its contents, whatever else is running."""
        ferry, heap = self.context._ferry, self.context._heap()
        if not (ferry.takes(packed) and ferry.carry(self, packed, is_upload=True)):
            for at in range(0, self.nbytes, CHUNK_NBYTES):
                place = at, min(CHUNK_NBYTES, self.nbytes - at), address_of(packed) + at
                heap.move_aside(c.api.clEnqueueWriteBuffer, self._allocation(), *place)

    def _fill(self, pattern: bytes) -> None:
        is_plain = len(pattern) in _PATTERN_NBYTES and not self._offset % len(pattern)
        if not is_plain or self._offset + self.nbytes >= _FILL_END:
            return self._fill_by_doubling(pattern)
        whole, place = self._allocation(), (self._offset, self.nbytes)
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
        return self.context.device._is_pocl and self.context.device.kind == "cpu"

    @contextlib.contextmanager
    def _mapped(self) -> Iterator[memoryview]:
        if not self.nbytes or not self._maps_in_place():
            with super()._mapped() as packed:
                yield packed
            return
        whole = self._allocation()
        self._bytes(0, 1).read()  # which waits and fails as any read does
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
