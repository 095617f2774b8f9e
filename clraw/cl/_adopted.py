"""Another library's contexts, queues and buffers. Each is retained, so either side may go first."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from clraw._base.errors import StateError
from clraw._base.lifetime import Handle, process
from clraw._runtime.devices import choose_device
from clraw._runtime.foreign import check_fit, handle_of
from clraw._runtime.memory.base import Binding
from clraw._runtime.memory.pool import Kind
from clraw._runtime.signature import Param
from clraw.api import opencl as c
from clraw.cl._backend.allocation import Allocation
from clraw.cl._buffer import Buffer
from clraw.cl._device import Device, Platform
from clraw.cl._driver import call
from clraw.cl._info import QUERIES
from clraw.cl._queue import own_queue

if TYPE_CHECKING:
    from clraw.cl._context import Context

_LOWEST_ADDRESS = 4096
_NO_HOST_READS = c.CL_MEM_HOST_NO_ACCESS | c.CL_MEM_HOST_WRITE_ONLY
_NO_HOST_WRITES = c.CL_MEM_HOST_NO_ACCESS | c.CL_MEM_HOST_READ_ONLY


def adopt_context(given: Any, device: Any, queue: Any) -> tuple[Handle, Device, Handle | None]:
    """The context, the device to work on, and the queue if one was given."""
    process.start_driver()
    value = _address(given, "Context")
    members = [_device(it) for it in _ask("Context", value, "devices")]
    chosen = None if device is None else _member(members, device)
    if queue is not None:
        queue = _address(queue, "Queue")
        chosen = _device_of(queue, value, chosen)
    if chosen is None and len(members) > 1:
        raise ValueError(f"this context has several devices, {members}: pass device= or queue=")
    context = _retained(value, c.api.clRetainContext, c.api.clReleaseContext)
    if queue is not None:
        call(c.api.clRetainCommandQueue, queue)
        queue = own_queue(queue, context)
    return context, chosen or members[0], queue


def _member(members: list[Device], wanted: Any) -> Device:
    value = wanted.handle if isinstance(wanted, Device) else getattr(wanted, "int_ptr", wanted)
    if found := next((it for it in members if it.handle == value), None):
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
        device._handle = _retained(value, c.api.clRetainDevice, c.api.clReleaseDevice)
    return device


class AdoptedBuffer(Buffer):
    """Another library's buffer, whose flags may forbid some uses."""

    # Both are kept on the base.
    _flags = 0
    _kept: object = None

    def _refuse(self, flags: int, use: str) -> None:
        base: Any = self._base or self
        if base._flags & flags:
            raise ValueError(f"{self!r} was made with flags that forbid {use}")

    def _bind(self, param: Param) -> Binding | None:
        if param.writable:
            use = f"kernels to write it: declare {param.name!r} const, or pass a copy"
            self._refuse(c.CL_MEM_READ_ONLY, use)
        else:
            self._refuse(c.CL_MEM_WRITE_ONLY, f"kernels to read it: pass {param.name!r} a copy")
        return super()._bind(param)

    def _upload(self, packed: memoryview) -> None:
        self._refuse(_NO_HOST_WRITES, "the host to write it: use .copy_from another buffer")
        super()._upload(packed)

    def _download(self, packed: memoryview) -> None:
        self._refuse(_NO_HOST_READS, "the host to read it: copy it to another buffer first")
        super()._download(packed)

    def _mapped(self) -> contextlib.AbstractContextManager[memoryview]:  # type: ignore[override]
        self._refuse(_NO_HOST_READS | _NO_HOST_WRITES, "the host to map it")
        return super()._mapped()

    def close(self) -> None:
        super().close()
        self._kept = None


def adopt_buffer(context: Context, given: Any, kind: Kind) -> AdoptedBuffer:
    value = _address(given, "Buffer")
    if _ask("MemObject", value, "context") != context.handle:
        raise StateError(f"this buffer belongs to another context, and not to {context!r}")
    if _ask("MemObject", value, "type") != c.CL_MEM_OBJECT_BUFFER:
        raise TypeError("this handle is that of an image or a pipe, and not of a buffer")
    nbytes, offset, parent, flags = (
        _ask("MemObject", value, name)
        for name in ("size", "offset", "associated_memobject", "flags")
    )
    check_fit(kind, nbytes)
    # A sub-buffer cannot be sliced again, so it becomes a view of its parent.
    whole = _allocation(context, parent or value)
    buffer = AdoptedBuffer(whole, context, kind.dtype, kind.shape, offset=offset)
    part = whole.parts().of(whole, offset, nbytes, value) if parent else None
    # The object too: it may own the host memory behind the buffer, or belong to a pool.
    buffer._flags, buffer._kept = flags, (given, part)
    buffer._part = part if kind.nbytes == nbytes else None
    return buffer


def _allocation(context: Context, value: int) -> Allocation:
    whole: Any = context._pool.shared.get(value)
    if whole is None:
        nbytes = _ask("MemObject", value, "size")
        call(c.api.clRetainMemObject, value)
        whole = context._pool.shared.setdefault(value, context._heap().own(value, nbytes))
    return whole  # type: ignore[no-any-return]


def _address(given: Any, noun: str) -> int:
    value = handle_of(given, noun, "int_ptr")
    if not _LOWEST_ADDRESS <= value <= 2 * sys.maxsize:
        raise ValueError(f"{value} is not the handle of an OpenCL {noun.lower()}")
    return value


def _ask(kind: str, value: int, name: str) -> Any:
    return QUERIES[f"clGet{kind}Info"][name].ask(value)


def _retained(value: int, retain: Callable[..., int], release: Callable[..., int]) -> Handle:
    call(retain, value)
    return Handle(value, release)
