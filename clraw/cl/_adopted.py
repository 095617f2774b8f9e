"""Another library's contexts, queues and buffers. Each is retained, so either side may go first."""

import sys
from collections.abc import Callable
from typing import Any

from clraw._base.errors import StateError
from clraw._base.lifetime import Handle, process
from clraw._runtime.devices import choose_device
from clraw._runtime.foreign import check_fit, handle_of
from clraw._runtime.memory.pool import SizeClass
from clraw._runtime.signature import Param
from clraw.api import opencl as c
from clraw.cl._backend.allocation import Allocation
from clraw.cl._backend.buffers import Buffers
from clraw.cl._backend.commands import ContextHandle, own_queue
from clraw.cl._device import Device, Platform
from clraw.cl._driver import call
from clraw.cl._info import QUERIES
from clraw.cl._memory import Buffer

_LOWEST_ADDRESS = 4096
_NO_HOST_READS = c.CL_MEM_HOST_NO_ACCESS | c.CL_MEM_HOST_WRITE_ONLY
_NO_HOST_WRITES = c.CL_MEM_HOST_NO_ACCESS | c.CL_MEM_HOST_READ_ONLY


def adopt_context(
    given: Any, device: Any, queue: Any
) -> tuple[ContextHandle, Device, Handle | None]:
    """The context, the device to work on, and the queue if one was given."""
    process.start_driver()
    value = _address(given, "Context")
    members = [_device(member) for member in _ask("Context", value, "devices")]
    chosen = None if device is None else _member(members, device)
    if queue is not None:
        queue = _address(queue, "Queue")
        chosen = _device_of(queue, value, chosen)
    if chosen is None and len(members) > 1:
        raise ValueError(f"this context has several devices, {members}: pass device= or queue=")
    call(c.api.clRetainContext, value)
    context = ContextHandle(value)
    if queue is not None:
        call(c.api.clRetainCommandQueue, queue)
        queue = own_queue(queue, context)
    return context, chosen or members[0], queue


def _member(members: list[Device], wanted: Any) -> Device:
    value = wanted.handle if isinstance(wanted, Device) else getattr(wanted, "int_ptr", wanted)
    if found := next((member for member in members if member.handle == value), None):
        return found
    if value is not wanted:
        raise ValueError(f"{wanted!r} is not one of this context's devices, {members}")
    return choose_device(members, wanted, "CLRAW_CL_DEVICE")


def _device_of(queue: int, context: int, chosen: Device | None) -> Device:
    if _ask("CommandQueue", queue, "context") != context:
        raise StateError("this queue belongs to another context")
    if _ask("CommandQueue", queue, "properties") & c.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE:
        raise ValueError("a context's own queue must be in order, and this one is out of order")
    device = _device(_ask("CommandQueue", queue, "device"))
    if chosen not in (None, device):
        raise ValueError(f"this queue works on {device!r}, which is not the one in device=")
    return device


def _device(value: int) -> Device:
    device = Device(Handle(value), Platform(Handle(_ask("Device", value, "platform"))))
    if device._has("parent_device"):
        call(c.api.clRetainDevice, value)
        device._handle = Handle(value, c.api.clReleaseDevice)
    return device


class AdoptedBuffer(Buffer):
    """Another library's buffer, whose flags may forbid some uses."""

    # Both are kept on the base.
    _flags = 0
    _kept: object = None

    def _refuse(self, flags: int, use: str) -> None:
        base: Any = self._root
        if base._flags & flags:
            raise ValueError(f"{self!r} was made with flags that forbid {use}")

    @property
    def _is_read_only(self) -> bool:
        base: Any = self._root
        return bool(base._flags & c.CL_MEM_READ_ONLY)

    def _bind(self, param: Param, lead: int = 0) -> tuple[Any, Handle] | None:
        if param.writable and self._is_read_only:
            return None  # so that every launch takes the general route, and runs on a copy
        if not param.writable:
            self._refuse(c.CL_MEM_WRITE_ONLY, f"kernels to read it: pass {param.name!r} a copy")
        return super()._bind(param, lead)

    def _upload(self, packed: memoryview) -> None:
        self._refuse(_NO_HOST_WRITES, "the host to write it: use .copy_from another buffer")
        super()._upload(packed)

    def _download(self, packed: memoryview) -> None:
        self._refuse(_NO_HOST_READS, "the host to read it: copy it to another buffer first")
        super()._download(packed)

    def _map(self) -> tuple[memoryview, Callable[[], object]]:
        self._refuse(_NO_HOST_READS | _NO_HOST_WRITES, "the host to map it")
        return super()._map()

    def close(self) -> None:
        super().close()
        self._kept = None


def adopt_buffer(context: Any, given: Any, size: SizeClass) -> AdoptedBuffer:
    value = _address(given, "Buffer")
    if _ask("MemObject", value, "context") != context.handle:
        raise StateError(f"this buffer belongs to another context, and not to {context!r}")
    if _ask("MemObject", value, "type") != c.CL_MEM_OBJECT_BUFFER:
        raise TypeError("this handle is that of an image or a pipe, and not of a buffer")
    nbytes, offset, parent, flags = (
        _ask("MemObject", value, name)
        for name in ("size", "offset", "associated_memobject", "flags")
    )
    check_fit(size, nbytes)
    # A sub-buffer cannot be sliced again, so it becomes a view of its parent.
    whole = _allocation(context._runtime.buffers, parent or value)
    buffer = AdoptedBuffer(whole, context, size.dtype, size.shape)
    theirs = whole.sub_buffers().of(whole, offset, nbytes, value) if parent else None
    # The object too: it may own the host memory behind the buffer, or belong to a pool.
    buffer._offset, buffer._flags, buffer._kept = offset, flags, (given, theirs)
    buffer._exported = theirs if size.nbytes == nbytes else None
    return buffer


def _allocation(buffers: Buffers, value: int) -> Allocation:
    whole: Any = buffers.pool.shared.get(value)
    if whole is None:
        nbytes = _ask("MemObject", value, "size")
        call(c.api.clRetainMemObject, value)
        whole = buffers.pool.shared.setdefault(value, buffers.queue.heap().own(value, nbytes))
    return whole  # type: ignore[no-any-return]


def _address(given: Any, noun: str) -> int:
    value = handle_of(given, noun, "int_ptr")
    if not _LOWEST_ADDRESS <= value <= 2 * sys.maxsize:
        raise ValueError(f"{value} is not the handle of an OpenCL {noun.lower()}")
    return value


def _ask(kind: str, value: int, name: str) -> Any:
    return QUERIES[f"clGet{kind}Info"][name].ask(value)
