"""Command queues."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from clraw._base.errors import Unsupported
from clraw._base.lifetime import Handle, Resource
from clraw.api import opencl as c
from clraw.cl._backend.commands import enqueue, marker, release_when_idle, settle
from clraw.cl._device import Device
from clraw.cl._driver import call, create
from clraw.cl._event import Event, wait_list
from clraw.cl._info import Queried

if TYPE_CHECKING:
    from clraw.cl._context import Context


class Queue(
    Resource, Queried, queries=("clGetCommandQueueInfo",), hidden=("context", "device", "size")
):
    """A line of commands. Launches on different queues are ordered only by `after=`."""

    def __init__(self, handle: Handle, context: Context) -> None:
        self.context = context
        self.device = context.device
        super().__init__(handle, context)

    def _summary(self) -> str:
        return f"on {self.device.name}"

    def marker(self, after: Event | Iterable[Event] = ()) -> Event:
        """An event for the end of `after`, or else of all work on this queue so far."""
        return self._mark(c.api.clEnqueueMarkerWithWaitList, after)

    def barrier(self, after: Event | Iterable[Event] = ()) -> Event:
        """A marker that also holds back all later work on this queue."""
        return self._mark(c.api.clEnqueueBarrierWithWaitList, after)

    def _mark(self, function: Callable[..., int], after: Event | Iterable[Event]) -> Event:
        waits = [event._live() for event in wait_list(after, self.context)]
        return Event(enqueue(self._live(), function, after=waits), self.context)

    def flush(self) -> None:
        """Send the work so far to the device, without waiting for it."""
        call(c.api.clFlush, self._live())

    def finish(self) -> None:
        """Wait for all work on this queue so far."""
        settle(marker(self._live()))
        self.context._waited()


def open_queue(
    context: Handle, device: Device, *, out_of_order: bool = False, profiling: bool = False
) -> Handle:
    reordering = c.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
    if out_of_order and not device._has("queue_properties", reordering):
        raise Unsupported("out-of-order queues", device.name)
    flags = (reordering if out_of_order else 0) | (c.CL_QUEUE_PROFILING_ENABLE if profiling else 0)
    # Deprecated, but the one way that every version has.
    return own_queue(create(c.api.clCreateCommandQueue, context, device._live(), flags), context)


def own_queue(value: int, context: Handle) -> Handle:
    queue = Handle(value, c.api.clReleaseCommandQueue, context)
    # Releasing a busy queue blocks on some drivers, and an exit must still wait for its work.
    return Handle(value, lambda _: release_when_idle(queue, queue), context)
