"""Kernels, and the path of a launch from checked values to the driver."""

from __future__ import annotations

import ctypes
import functools
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from clraw._core import kernel
from clraw._core.dtypes import void
from clraw._core.errors import DriverError, StateError
from clraw._core.grid import Grid, Limits
from clraw._core.kernel import Launch
from clraw._core.lifetime import Handle
from clraw._core.signature import Param, Signature
from clraw._core.values import describe
from clraw.api import opencl as c
from clraw.cl._commands import enqueue, marker
from clraw.cl._driver import failure, sizes
from clraw.cl._event import Event, wait_list
from clraw.cl._info import QUERIES, Queried
from clraw.cl._queue import Queue
from clraw.cl._transfers import Allocation

if TYPE_CHECKING:
    from clraw.cl._context import Context

_POINTER_NBYTES = ctypes.sizeof(ctypes.c_void_p)
_as_pointer: Any = ctypes.c_void_p.from_param
_as_size: Any = ctypes.c_size_t.from_param


class Kernel(kernel.Kernel, Queried, queries=("clGetKernelInfo", "clGetKernelWorkGroupInfo")):
    """A kernel of an OpenCL program."""

    context: Context

    def __init__(self, handle: Handle, context: Context, signature: Signature) -> None:
        super().__init__(handle, context, signature, _limits(handle, context))
        self._lock = threading.Lock()  # arguments are state of the driver's kernel object
        self._setters = tuple(enumerate(_setters(handle, self.params, context)))
        self._current: list[Any] = [_UNSET] * len(self.params)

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
        plan = self._plan(size, group, groups, offset, pad)
        if queue is None and after is None:
            return Launch(self, plan)
        if not isinstance(queue, Queue | None):
            raise TypeError(f"queue= takes a cl.Queue, got {describe(queue)}")
        if queue and queue.context is not self.context:
            raise StateError(f"{queue!r} belongs to another context, {queue.context!r}")
        return Launch(self, _Plan(plan.grid, None, queue, wait_list(after or (), self.context)))

    def _make_plan(self, grid: Grid) -> _Plan:
        if grid.is_empty:
            return _Plan(grid, None)
        queue, handle = _as_pointer(self.context._queue().value), _as_pointer(self._live().value)
        arguments = queue, handle, *_geometry(grid), 0, None, None
        return _Plan(grid, functools.partial(self.context._enqueue_kernel, *arguments))

    @property
    def handle(self) -> int:
        """The `cl_kernel`. Raw calls may set its arguments, so launches now always set them all."""
        self._current = _Forgetful([_UNSET] * len(self.params))
        return self._live().value

    def _subject(self, function: str) -> tuple[object, ...]:
        if function == "clGetKernelInfo":
            return (self._live(),)
        return self._live(), self.context._device_handle


class _Plan:
    __slots__ = ("after", "grid", "queue", "quick", "unproven")

    def __init__(
        self,
        grid: Grid,
        quick: Callable[[], int] | None,
        queue: Queue | None = None,
        after: Sequence[Event] = (),
    ) -> None:
        self.grid, self.queue, self.after = grid, queue, after
        # A launch with no event. A driver may accept a kernel that it then fails to run, and say
        # so only in the event, so a grid's first launch has one.
        self.unproven = quick
        self.quick: Callable[[], int] | None = None


_UNSET = object()


class _Forgetful(list[Any]):
    def __setitem__(self, index: Any, value: Any) -> None:
        pass


def submit(launch: Any, values: Sequence[Any], with_event: bool) -> Event | None:
    """Set the arguments that have changed, and enqueue. Each launch pays for every line here."""
    kernel = launch.kernel
    _alive = kernel._handle or kernel._live()  # until the end, even if another thread closes it
    with kernel._lock:
        current = kernel._current
        for index, set_argument in kernel._setters:
            value = values[index]
            if value != current[index]:
                current[index] = _UNSET  # in case Ctrl-C comes between the next lines
                if code := set_argument(value):
                    raise _refusal(kernel, index, code)
                current[index] = value
        quick = launch._plan.quick
        if quick is None or with_event:
            return _submit_with_event(kernel, launch._plan, values)
        if code := quick():
            raise failure("clEnqueueNDRangeKernel", code, f"for kernel {kernel.name!r}")
    return None


def _submit_with_event(kernel: Kernel, plan: _Plan, values: Sequence[Any]) -> Event:
    context, memory = kernel.context, values[len(kernel.params) :]
    default_queue = context._queue()
    queue = plan.queue._live() if plan.queue else default_queue
    after = [event._live() for event in plan.after]
    allocations = [] if queue is default_queue else list(map(_allocation_of, memory))
    after += filter(None, (allocation.last_transfer for allocation in allocations))
    if plan.grid.is_empty:
        return Event(marker(queue, after), context)
    try:
        function = c.api.clEnqueueNDRangeKernel
        event = enqueue(queue, function, kernel._live(), *_geometry(plan.grid), after=after)
    except DriverError as error:
        raise _grid_refusal(kernel, plan.grid, error) from None
    for allocation in allocations:
        allocation.elsewhere.add(event)
    context._watched.add(event, (kernel.name, allocations))
    plan.quick = plan.unproven
    return Event(event, context)


def _allocation_of(memory: Any) -> Allocation:
    allocation: Allocation = memory if isinstance(memory, Allocation) else memory.parent
    return allocation


def _geometry(grid: Grid) -> tuple[Any, ...]:
    extents = (extent and sizes(extent) for extent in (grid.offset, grid.size, grid.group))
    return len(grid.size), *(extent and ctypes.byref(extent) for extent in extents)


def _setters(handle: Handle, params: Sequence[Param], context: Context) -> Iterable[Any]:
    """For each parameter, clSetKernelArg with all but the value converted beforehand."""
    for index, param in enumerate(params):
        start = functools.partial(context._set_argument, _as_pointer(handle.value), index)
        if param.kind == "local":  # a size, which may not be 0
            yield lambda nbytes, start=start: start(_as_size(nbytes or 1), None)
        elif param.kind != "value":
            yield functools.partial(start, _as_size(_POINTER_NBYTES))
        elif param.dtype is void:
            yield lambda packed, start=start: start(_as_size(len(packed)), packed)
        else:
            yield functools.partial(start, _as_size(param.dtype.itemsize))


def _refusal(kernel: Kernel, index: int, code: int) -> Exception:
    subject = f"kernel {kernel.name!r}: parameter {kernel.params[index].name!r}"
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
        group_items=group_items,
        local_nbytes=limits.local_nbytes - local_nbytes,
        required_group=required_group if any(required_group) else None,
    )
