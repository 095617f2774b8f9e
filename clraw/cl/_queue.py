"""Command queues."""

from collections.abc import Callable, Iterable
from typing import Any

from clraw._base.lifetime import Handle, Resource
from clraw.api import opencl as c
from clraw.cl._backend.commands import enqueue, marker, wait_for_event
from clraw.cl._driver import call
from clraw.cl._event import Event, wait_list
from clraw.cl._info import Queried


class Queue(
    Resource, Queried, queries=("clGetCommandQueueInfo",), hidden=("context", "device", "size")
):
    """A queue of commands. Launches on different queues are ordered only by `after=`."""

    def __init__(self, handle: Handle, context: Any) -> None:
        self.context = context
        self.device = context.device
        super().__init__(handle, context)

    def _summary(self) -> str:
        return f"on {self.device.name}"

    def marker(self, after: Event | Iterable[Event] = ()) -> Event:
        """Return an event for the end of `after`, or else of all work on this queue so far."""
        return self._mark(c.api.clEnqueueMarkerWithWaitList, after)

    def barrier(self, after: Event | Iterable[Event] = ()) -> Event:
        """Return an event as `marker` does, which also holds back all later work on this queue."""
        return self._mark(c.api.clEnqueueBarrierWithWaitList, after)

    def _mark(self, function: Callable[..., int], after: Event | Iterable[Event]) -> Event:
        waits = [event._live() for event in wait_list(after, self.context)]
        return Event(enqueue(self._live(), function, after=waits), self.context)

    def flush(self) -> None:
        """Send the work so far to the device, without waiting for it."""
        call(c.api.clFlush, self._live())

    def finish(self) -> None:
        """Wait for all work on this queue so far. Raises as `ctx.finish` does."""
        wait_for_event(marker(self._live()))
        self.context._buffers.queue.watched.sweep()
        self.context._runtime.after_queue_wait()
