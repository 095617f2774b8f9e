"""Kernels, and the two ways from a launch's checked values to the driver."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from clraw._core import kernel
from clraw._core.dtypes import void
from clraw._core.errors import DriverError, StateError
from clraw._core.grid import Grid, Limits
from clraw._core.kernel import Launch
from clraw._core.lifetime import Handle
from clraw._core.shortcut import make_call
from clraw._core.signature import Param, Signature
from clraw._core.values import describe
from clraw.api import opencl as c
from clraw.cl._commands import Watch, enqueue, marker, open_user_events
from clraw.cl._driver import create, failure, sizes
from clraw.cl._event import Event, wait_list
from clraw.cl._info import QUERIES, Queried
from clraw.cl._queue import Queue
from clraw.cl._transfers import Allocation

if TYPE_CHECKING:
    from clraw.cl._context import Context

_as_pointer: Any = ctypes.c_void_p.from_param
_as_size: Any = ctypes.c_size_t.from_param


class Kernel(kernel.Kernel, Queried, queries=("clGetKernelInfo", "clGetKernelWorkGroupInfo")):
    """A kernel of an OpenCL program."""

    context: Context

    def __init__(self, handle: Handle, context: Context, signature: Signature) -> None:
        call = make_call(signature, context, *_direct_way(signature.params))
        self._lock = threading.Lock()  # arguments are state of the driver's kernel object
        self._idle: list[tuple[Any, ...]] = []
        super().__init__(handle, context, signature, _limits(handle, context), call)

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
        is_bare = type(size) is int and group is groups is offset is None and not pad
        plan = (is_bare and self._plans.get(size)) or self._plan(size, group, groups, offset, pad)
        if queue is None and after is None:
            return Launch(self._call, self, plan, False)
        if not isinstance(queue, Queue | None):
            raise TypeError(f"queue= takes a cl.Queue, got {describe(queue)}")
        if queue and queue.context is not self.context:
            raise StateError(f"{queue!r} belongs to another context, {queue.context!r}")
        events = wait_list(after or (), self.context)
        return Launch(self._call, self, _Plan(plan.grid, queue, events), False)

    def _make_plan(self, grid: Grid) -> _Plan:
        return _Plan(grid)

    def _subject(self, function: str) -> tuple[object, ...]:
        if function == "clGetKernelInfo":
            return (self._live(),)
        return self._live(), self.context._device_handle

    def close(self) -> None:
        super().close()
        self._idle = []  # a new list, since a launch under way gives its twin back to the old


class _Plan:
    __slots__ = ("after", "direct", "geometry", "grid", "queue")

    def __init__(self, grid: Grid, queue: Queue | None = None, after: Sequence[Event] = ()) -> None:
        self.grid, self.queue, self.after = grid, queue, after
        extents = (extent and sizes(extent) for extent in (grid.offset, grid.size, grid.group))
        self.geometry = len(grid.size), *(extent and ctypes.byref(extent) for extent in extents)
        self.direct: tuple[Any, ...] | None = None  # the geometry, once the direct way is open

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
    memory = values[len(kernel.params) :] if queue is not default_queue else ()
    allocations = [it if isinstance(it, Allocation) else it.parent for it in memory]
    after += filter(None, (allocation.last_transfer for allocation in allocations))
    with kernel._lock:
        for index, (param, value) in enumerate(zip(kernel.params, values, strict=False)):
            if code := c.api.clSetKernelArg(handle, index, *_sized(param, value)):
                raise _argument_refusal(kernel, param, code)
        try:
            event = enqueue(
                queue, c.api.clEnqueueNDRangeKernel, handle, *plan.geometry, after=after
            )
        except DriverError as error:
            raise _grid_refusal(kernel, plan.grid, error) from None
    for allocation in allocations:
        allocation.elsewhere.add(event)
    is_plain = queue is default_queue and not plan.after and not with_event
    context._watched.add(
        event, Watch(kernel.name, allocations, plan.open_direct if is_plain else None)
    )
    if is_plain and not idle:
        idle.append(_twin(kernel, handle, queue))
    return Event(event, context) if with_event else None


# The direct way opens once a launch over the grid has succeeded, and has no event and no lock. It
# borrows a twin of the driver's kernel object, and sets only the arguments that differ from its
# last. A twin that does not come back, after an error or Ctrl-C, is simply dropped. On a failure
# `submit` tries again, and reports it.
_DIRECT = """\
if plan.direct and context._submit is submit and not (with_event or open_user_events):
    idle = kernel._idle
    try:
        twin, queue, owner, {last} = idle.pop()
    except IndexError:
        pass
    else:
        ndim, offset, size, group = plan.direct
        if {all_set} not enqueue(queue, twin, ndim, offset, size, group, 0, None, None):
            return idle.append((twin, queue, owner, {arguments}))"""


def _direct_way(params: Sequence[Param]) -> tuple[str, dict[str, Any]]:
    # Calls with no argtypes take half as long, and an enqueue, which can block, frees the GIL.
    names: dict[str, Any] = {
        "submit": submit,
        "open_user_events": open_user_events,
        "set_argument": c.api.bare("clSetKernelArg", keep_gil=True),
        "enqueue": c.api.bare("clEnqueueNDRangeKernel"),
        "sized": _sized,
    }
    conditions = []
    for index, param in enumerate(params):
        if param.kind == "local" or (param.kind == "value" and param.dtype is void):
            names[f"param{index}"], sized = param, "*sized(param#, a#)"
        else:
            nbytes, _ = _sized(param, bytes(param.dtype.itemsize))
            names[f"size{index}"], sized = _as_size(nbytes.value), "size#, a#"
        same = "==" if param.kind in ("value", "local") else "is"
        condition = f"(a# {same} last# or not set_argument(twin, #, {sized})) and"
        conditions.append(condition.replace("#", str(index)))
    last, arguments = ("".join(f"{it}{i}, " for i in range(len(params))) for it in ("last", "a"))
    return _DIRECT.format(last=last, all_set=" ".join(conditions), arguments=arguments), names


def _twin(kernel: Kernel, handle: Handle, queue: Handle) -> tuple[Any, ...]:
    program = handle.parent
    value = create(c.api.clCreateKernel, program, kernel.name.encode())
    owner = Handle(value, c.api.clReleaseKernel, (program, queue))
    return _as_pointer(value), _as_pointer(queue.value), owner, *(object() for _ in kernel.params)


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
    too_large = (c.CL_INVALID_WORK_GROUP_SIZE, c.CL_OUT_OF_RESOURCES)
    if error.code in too_large and grid.group:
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
