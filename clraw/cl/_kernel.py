"""Kernels, and the two ways from a launch's checked values to the driver."""

from __future__ import annotations

import ctypes
import math
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from clraw._base.errors import DriverError, StateError
from clraw._base.lifetime import Handle
from clraw._base.messages import describe
from clraw._runtime.launch import kernel
from clraw._runtime.launch.generator import Launcher, Shortcut
from clraw._runtime.launch.kernel import Launch, Step
from clraw._runtime.signature import Param, Signature
from clraw._types.dtypes import void
from clraw._types.grid import Grid, Limits
from clraw.api import opencl as c
from clraw.cl._backend.allocation import Allocation
from clraw.cl._backend.commands import Watch, enqueue, marker, open_user_events
from clraw.cl._backend.guard import Guard
from clraw.cl._device import Device
from clraw.cl._driver import create, failure, sizes
from clraw.cl._event import Event, wait_list
from clraw.cl._info import QUERIES, Queried
from clraw.cl._queue import Queue

if TYPE_CHECKING:
    from clraw.cl._buffer import Buffer
    from clraw.cl._context import Context

_as_pointer: Any = ctypes.c_void_p.from_param
_as_size: Any = ctypes.c_size_t.from_param


class Kernel(kernel.Kernel, Queried, queries=("clGetKernelInfo", "clGetKernelWorkGroupInfo")):
    """A kernel of an OpenCL program."""

    context: Context
    _guard_type = Guard

    def __init__(self, handle: Handle, context: Context, signature: Signature) -> None:
        self._enqueue = _bare_enqueue(context.device)
        self._launcher = _launcher(signature, context, self._enqueue)
        self._lock = threading.Lock()  # arguments are state of the driver's kernel object
        self._idle: list[list[Any]] = []
        super().__init__(handle, context, signature, _limits(handle, context))

    def over(
        self,
        size: Any = None,
        group: int | Sequence[int] | None = None,
        *,
        groups: int | Sequence[int] | None = None,
        offset: int | Sequence[int] | None = None,
        pad: bool = False,
        queue: Queue | None = None,
        after: Event | Iterable[Event] | None = None,
    ) -> Launch:
        """A launch of `size` work-items, or of `groups` groups, to call with the arguments.

        `size` is an int, up to three, or an image. `pad=True` rounds it up to whole groups.
        It runs on `queue`, or else the context's own, once the events in `after` have ended.
        """
        if queue is None and after is None:
            if type(size) is int and group is None and groups is None and offset is None:
                return self._launches.get(size) or self._over(size, None, None, None, pad)
            return self._over(size, group, groups, offset, pad)
        kept: Any = self._over(size, group, groups, offset, pad)
        if not isinstance(queue, Queue | None):
            raise TypeError(f"queue= takes a cl.Queue, got {describe(queue)}")
        if queue and queue.context is not self.context:
            raise StateError(f"{queue!r} belongs to another context, {queue.context!r}")
        events = wait_list(after or (), self.context)
        return self._launch(_Plan(self._launcher, kept._plan.grid, queue, events))

    def _make_plan(self, grid: Grid) -> _Plan:
        return _Plan(self._launcher, grid)

    def _step(self, plan: _Plan, values: Sequence[Any]) -> Step:
        if plan.queue or plan.after:
            raise StateError(
                f"kernel {self.name!r} cannot be recorded with queue= or after=, since a recording "
                "runs in order on the context's own queue. To hold one back, use ctx.queue.barrier"
            )
        # With a twin to itself, a step never sets an argument again.
        *_, twin, queue, owner = _twin(self, self._live(), self.context._queue())
        _set_arguments(self, owner, values)
        call = queue, twin, *plan.geometry, 0, None, None
        return _enqueue_each, self._enqueue, call, self, plan, values, owner

    def _copy_slice(self, plan: _Plan, target: Any, source: Any, event: Any = None) -> None:
        if not (plan.queue or plan.after):
            return super()._copy_slice(plan, target, source, event)
        self.context._transfer(_copy_in_line, self, plan, target, source, event)

    def _subject(self, function: str) -> tuple[object, ...]:
        if function == "clGetKernelInfo":
            return (self._live(),)
        return self._live(), self.context._device_handle

    def close(self) -> None:
        super().close()
        self._idle = []  # a new list, since a launch under way gives its twin back to the old


class _Plan:
    __slots__ = ("after", "after_wait", "direct", "geometry", "grid", "launcher", "queue")

    def __init__(
        self,
        launcher: Launcher,
        grid: Grid,
        queue: Queue | None = None,
        after: Sequence[Event] = (),
    ) -> None:
        self.launcher, self.grid, self.queue, self.after = launcher, grid, queue, after
        extents = (extent and sizes(extent) for extent in (grid.offset, grid.size, grid.group))
        self.geometry = len(grid.size), *(extent and ctypes.byref(extent) for extent in extents)
        self.direct: tuple[Any, ...] | None = None  # the geometry, once the direct way is open
        self.after_wait: Callable[[], object] | None = None

    def open_direct(self) -> None:
        self.direct = self.geometry


def submit(kernel: Any, plan: _Plan, values: Sequence[Any], with_event: bool) -> Event | None:
    """Launch with an event. Only that would tell if the driver accepts a kernel and then fails."""
    idle, handle, context = kernel._idle, kernel._live(), kernel.context
    default_queue = context._queue()
    queue = plan.queue._live() if plan.queue else default_queue
    after = [event._live() for event in plan.after]
    if plan.grid.is_empty:
        return Event(marker(queue, after), context) if with_event else None
    memory = values[len(kernel.params) : -1] if queue is not default_queue else ()
    allocations = [it if isinstance(it, Allocation) else it.parent for it in memory]
    after += (event for allocation in allocations for event in allocation.under_way())
    with kernel._lock:
        _set_arguments(kernel, handle, values)
        try:
            event = enqueue(
                queue, c.api.clEnqueueNDRangeKernel, handle, *plan.geometry, after=after
            )
        except DriverError as error:
            raise _grid_refusal(kernel, plan.grid, error) from None
    for allocation in allocations:
        allocation.elsewhere.add(event)
    is_plain = queue is default_queue and not plan.after and not with_event
    on_success = plan.open_direct if is_plain else None
    context._watched.add(
        event, Watch("clEnqueueNDRangeKernel", kernel.name, allocations, on_success)
    )
    if is_plain and not idle:
        idle.append(_twin(kernel, handle, queue))
    return Event(event, context) if with_event else None


def _set_arguments(kernel: Kernel, handle: Handle, values: Sequence[Any]) -> None:
    for index, (param, value) in enumerate(zip(kernel.params, values, strict=False)):
        if code := c.api.clSetKernelArg(handle, index, *_sized(param, value)):
            raise _argument_refusal(kernel, param, code)


def _enqueue_each(steps: Iterable[Step]) -> None:
    """Play recorded launches, on the terms of the direct way below."""
    for _, bare_enqueue, call, recorded, plan, values, _ in steps:
        if not plan.direct or open_user_events or bare_enqueue(*call):
            submit(recorded, plan, values, False)


def _copy_in_line(
    kernel: Kernel, plan: _Plan, target: Buffer, source: Buffer, launched: Event | None
) -> None:
    """Copy on a launch's own queue, after what it comes after, and so hold up nothing else."""
    queue = plan.queue._live() if plan.queue else kernel.context._queue()
    both = source._allocation(), target._allocation()
    after = [event._live() for event in (*plan.after, *filter(None, [launched]))]
    is_back = target._base is not None  # a stand-in is no view
    stand_in, whole = both if is_back else both[::-1]
    # The queue may be out of order.
    after += [*whole.under_way(), *stand_in.elsewhere.sweep()]
    after += filter(None, [stand_in.last_transfer])
    place = source._offset, target._offset, target.nbytes
    event = enqueue(queue, c.api.clEnqueueCopyBuffer, *both, *place, after=after)
    stand_in.last_transfer = event
    whole.elsewhere.add(event)
    kernel.context._watched.add(event, Watch("clEnqueueCopyBuffer", kernel.name, both))
    if launched:
        launched._extend_to(event)


# The direct way opens once a launch over the grid has succeeded, and has no event and no lock. It
# borrows a twin of the driver's kernel object, and sets only the arguments that differ from its
# last. A twin that does not come back, after an error or Ctrl-C, is simply dropped. On a failure
# `submit` tries again, and reports it.
_DIRECT = """\
if plan.direct and context._submit is submit and not (with_event or open_user_events):
    try:
        {steps}
        idle = kernel._idle
        twin = idle.pop()
        {sets}
    except Exception:
        pass
    else:
        ndim, offset, size, group = plan.direct
        if not enqueue(twin[{queue}], twin[{kernel}], ndim, offset, size, group, 0, None, None):
            return idle.append(twin)"""
_SET = "if set_argument(twin[{kernel}], #, {sized}): raise ValueError"
_IF_CHANGED = f"if a# {{differs}} twin[#]:\n    twin[#] = a#\n    {_SET}"
# The same number as last time needs no packing. An array might have changed in place.
_IF_OTHER_NUMBER = f"""\
if given# is not twin[#]:
    if type(given#) in plain#: twin[#] = given#; a# = pack#(given#)
    else: twin[#] = unset; a# = check#(given#)
    {_SET}"""
_UNSET = object()


def _bare_enqueue(device: Device) -> Callable[..., int]:
    # Calls with no argtypes take half as long. An enqueue can block, and so must free the GIL,
    # except on a PoCL with worker threads, whose queue has no end.
    never_blocks = device._is_pocl and device.kind == "cpu" and device.max_compute_units > 1
    return c.api.bare("clEnqueueNDRangeKernel", keep_gil=never_blocks)


def _launcher(signature: Signature, context: Context, bare_enqueue: object) -> Launcher:
    shortcut, count = Shortcut(signature, context), len(signature.params)
    shortcut.names |= {
        "submit": submit,
        "open_user_events": open_user_events,
        "set_argument": c.api.bare("clSetKernelArg", keep_gil=True),
        "enqueue": bare_enqueue,
        "sized": _sized,
        "unset": _UNSET,
    }
    steps, sets = list(shortcut.steps), []
    for index, param in enumerate(signature.params):
        if param.kind == "local" or (param.kind == "value" and param.dtype is void):
            shortcut.names[f"param{index}"], sized = param, "*sized(param#, a#)"
        else:
            nbytes, _ = _sized(param, bytes(param.dtype.itemsize))
            shortcut.names[f"size{index}"], sized = _as_size(nbytes.value), "size#, a#"
        lines, differs = _IF_CHANGED, "!=" if param.kind in ("value", "local") else "is not"
        if f"plain{index}" in shortcut.names:
            lines, steps[index] = _IF_OTHER_NUMBER, ""
        lines = lines.format(kernel=count, sized=sized, differs=differs)
        sets += lines.replace("#", str(index)).splitlines()
    indented = "\n        ".join
    direct = _DIRECT.format(
        steps=indented(steps), sets=indented(sets), kernel=count, queue=count + 1
    )
    return shortcut.launcher(direct)


def _twin(kernel: Kernel, handle: Handle, queue: Handle) -> list[Any]:
    """Each parameter's last argument, the kernel object, its queue, and what keeps both alive."""
    program = handle.parent
    value = create(c.api.clCreateKernel, program, kernel.function_name.encode())
    owner = Handle(value, c.api.clReleaseKernel, (program, queue))
    return [*[_UNSET] * len(kernel.params), _as_pointer(value), _as_pointer(queue.value), owner]


def _sized(param: Param, value: Any) -> tuple[Any, Any]:
    """The last two arguments of clSetKernelArg."""
    if param.kind == "local":
        return ctypes.c_size_t(value or 1), None
    nbytes = len(value) if param.kind == "value" else ctypes.sizeof(ctypes.c_void_p)
    return ctypes.c_size_t(nbytes), value


def _argument_refusal(kernel: Kernel, param: Param, code: int) -> Exception:
    subject = f"kernel {kernel.name!r}: parameter {param.name!r}"
    if code == c.CL_INVALID_ARG_SIZE:
        return TypeError(f"{subject} has another size than its argument\n  {kernel._signature}")
    return failure("clSetKernelArg", code, f"for {subject}")


def _grid_refusal(kernel: Kernel, grid: Grid, error: DriverError) -> Exception:
    is_too_large = error.code == c.CL_INVALID_WORK_GROUP_SIZE or (
        error.code == c.CL_OUT_OF_RESOURCES and math.prod(grid.group or ()) > kernel.work_group_size
    )
    if is_too_large and grid.group and error.function == "clEnqueueNDRangeKernel":
        return ValueError(
            f"kernel {kernel.name!r} cannot run in groups of {grid.group} ({error.name}). "
            f"The driver promises {kernel.work_group_size} work-items in a group"
        )
    return failure(error.function, error.code, f"for kernel {kernel.name!r} over {grid}")


def _limits(handle: Handle, context: Context) -> Limits:
    queries, limits = QUERIES["clGetKernelWorkGroupInfo"], context._limits
    group_items, required_group, local_nbytes = (
        queries[name].ask(handle, context._device_handle)
        for name in ("work_group_size", "compile_work_group_size", "local_mem_size")
    )
    return limits._replace(
        # NVIDIA says 256 for every kernel, and runs up to the device's limit if registers allow.
        group_items=limits.group_items if "NVIDIA" in context.device.vendor else group_items,
        local_nbytes=limits.local_nbytes - local_nbytes,
        required_group=required_group if any(required_group) else None,
    )
