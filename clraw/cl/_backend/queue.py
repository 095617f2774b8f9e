"""A context's own queue: its waits, and transfers that stay in order with every other queue."""

import contextlib
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from clraw._base.errors import Error
from clraw._base.lifetime import Handle, process
from clraw._base.waiting import wait_until
from clraw._runtime import backend
from clraw._runtime.memory.operations import RELEASE_TIMEOUT_SECONDS
from clraw._runtime.memory.staging import SMALL_NBYTES
from clraw._types.host import address_of
from clraw.cl._backend import commands
from clraw.cl._backend.commands import Watch, held, marker, status_of, wait_for_event
from clraw.cl._backend.heap import Heap
from clraw.cl._backend.pool import Pool
from clraw.cl._device import Device

_T = TypeVar("_T")


class CommandQueue(backend.CommandQueue):
    device: Device

    def __init__(self, context: commands.ContextHandle, device: Device, queue: Handle) -> None:
        super().__init__(context)
        self.device, self.device_handle = device, device._live()
        self.open_events, self.watched = context.open_events, commands.Watched()
        self.pool = Pool(device, context.open_events)
        self.open_heap: Heap | None = Heap(queue, device)
        self._lock = threading.RLock()
        _live_queues.add(self)

    def heap(self) -> Heap:
        heap = self.open_heap
        self._live()
        assert heap
        return heap

    def own(self) -> Handle:
        """The driver's queue."""
        return self.heap().queue

    def wait(self, event: Handle, timeout: float | None) -> bool:
        return wait_for_event(event, timeout)

    def raise_failure(self, event: Handle) -> None:
        detail = "the command, or one that it waited for, failed"
        commands.raise_failure(event, "clWaitForEvents", detail)

    def unfinished(self, *, is_idle: bool = False) -> list[Handle]:
        """Events for all work so far. With `is_idle`, the context's own queue has none."""
        others = (reference() for reference in tuple(self.pool.other_queues))
        queues = [other._handle for other in others if other is not None]
        if (heap := self.open_heap) and not is_idle:
            queues.append(heap.queue)
        return [*map(marker, filter(None, queues)), *self.watched.sweep()]

    def finish(self, *, is_idle: bool = False) -> None:
        for event in self.unfinished(is_idle=is_idle):
            wait_for_event(event)
        self.watched.sweep()
        self.heap().sweep()

    def release_finished(self, timeout: float | None) -> None:
        events = self.unfinished()
        timeout = RELEASE_TIMEOUT_SECONDS if self.open_events else timeout
        wait_until(lambda: all(status_of(event) <= 0 for event in events), timeout)
        self.watched.sweep()
        held.sweep()

    def after_wait(self) -> None:
        held.sweep()
        self.watched.raise_failure()
        (self.open_heap or self.heap()).sweep()

    def may_stall(self) -> bool:
        return bool(self.open_events)

    def exclusively(self, function: Callable[..., _T], *args: Any) -> _T:
        self._live()  # a fork may have left the lock held
        with self._lock:
            return function(*args)

    def transfer(self, function: Callable[..., int], used: Sequence[Any], *args: Any) -> Handle:
        """Start `function(queue, *used, *args, ...)` after other queues' work on that memory."""
        after = []
        for allocation in used:
            after += allocation.other_queue_events.sweep()
        event = commands.enqueue(used[0].queue, function, *used, *args, after=after)
        for allocation in used:
            allocation.last_transfer = event
        if self.open_events:
            self.watched.add(event, Watch(function.__name__))
        return event

    def wait_for(self, allocation: Any) -> None:
        """Wait, as Ctrl-C allows, until a blocking call would have nothing ahead of it."""
        for event in (*allocation.other_queue_events.sweep(), marker(allocation.queue)):
            wait_for_event(event)

    def move_now(
        self, allocation: Handle, packed: memoryview, function: Callable[..., int], *place: Any
    ) -> None:
        """Run `function(queue, memory, blocking, *place, address, ...)` on the user's bytes.

        It starts only when nothing is ahead of it, so nothing is left to write there after Ctrl-C.
        """
        self.wait_for(allocation)
        event = self.transfer(function, [allocation], True, *place, address_of(packed))
        commands.raise_failure(event, function.__name__)

    def write(
        self, allocation: Any, packed: memoryview, function: Callable[..., int], *place: Any
    ) -> None:
        """Like `move_now`, but a small write takes a private copy, and so need not wait."""
        if packed.nbytes > SMALL_NBYTES:
            return self.move_now(allocation, packed, function, *place)
        private = memoryview(bytearray(packed))
        try:
            event = self.transfer(function, [allocation], False, *place, address_of(private))
            held.add(event, private)
            allocation.last_upload = event
        except BaseException:  # the command may have started all the same
            held.add(marker(allocation.queue), private)
            raise

    def close(self) -> None:
        super().close()
        self.open_heap = None


_live_queues = weakref.WeakSet[CommandQueue]()


def _finish_at_exit(deadline: float) -> None:
    with contextlib.suppress(Error):  # a device that has failed has nothing to finish
        events = [event for queue in list(_live_queues) for event in queue.unfinished()]
        for event in [*events, *held.sweep()]:
            wait_for_event(event, deadline - time.monotonic())


process.on_exit.insert(0, _finish_at_exit)
