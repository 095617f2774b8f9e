"""When a dropped buffer's memory is safe for work that is not on the default queue.

A launch on another queue holds its buffers' Handles until it ends. A launch on the default queue
has no event, so only a marker behind it tells when its memory is free.
"""

import weakref
from functools import partial
from operator import attrgetter
from typing import Any

from clraw._base.lifetime import Handle, Resource
from clraw._base.locks import RLock
from clraw._runtime.memory import pool
from clraw._runtime.memory.pool import FreeList, Lease, Slab, take_from
from clraw.api import opencl as c
from clraw.cl._backend.allocation import Allocation
from clraw.cl._backend.commands import marker, status_of, wait_for_event
from clraw.cl._backend.heap import IDLE_SECONDS
from clraw.cl._device import Device

_LARGE_NBYTES = 1 << 20  # from here a short wait for a slab beats making another


class PooledAllocation(Lease, Allocation):
    """A slab as one buffer's allocation."""

    other_queue_events: Any = property(attrgetter("slab.memory.other_queue_events"))
    queue: Any = property(attrgetter("slab.memory.queue"))

    def inherited(self) -> list[Handle]:
        lender: Any = self.slab.pool()
        return [] if self.was_idle else [lender.old_work_marker(self.queue)]


class Pool(pool.Pool):
    """It lends busy slabs only while there is no other queue, and no user event is open."""

    lease_type = PooledAllocation

    def __init__(self, device: Device, open_events: set[int]) -> None:
        super().__init__(device.global_mem_size, device.kind == "cpu")
        self._open_events = open_events
        self.other_queues: set[weakref.ref[Resource]] = set()
        self._lock = RLock()  # for `lends_busy`
        self._old_work_marker: Handle | None = None  # from when that was last turned off
        # By capacity: slabs, and the marker that they are free after, until it has passed.
        self._waiting: dict[int, tuple[FreeList, Handle | None]] = {}

    def lend_only_idle(self, queue: Handle) -> None:
        """Call this between making another queue or a user event, and its first use."""
        with self._lock:
            if self.lends_busy:
                self.lends_busy, self._old_work_marker = False, None
            self._old_work_marker = self._old_work_marker or marker(queue)

    def lend_busy_if_safe(self) -> None:
        if not (self.other_queues or self._open_events):  # a first look spares most calls the lock
            with self._lock:
                self.lends_busy |= not (self.other_queues or self._open_events)

    def old_work_marker(self, queue: Handle) -> Handle:
        """A marker behind all work from while it last lent busy slabs, and behind no user event."""
        with self._lock:
            return (None if self.lends_busy else self._old_work_marker) or marker(queue)

    def take_idle(self, capacity: int, queue: Handle) -> Slab | None:
        """A slab that no work is using. One marker serves a whole free list."""
        batch, event = self._waiting.get(capacity, ([], None))
        if not batch:
            if not (batch := _take_all(self.free_lists.get(capacity, []))):
                return None
            self._waiting[capacity] = batch, (event := marker(queue))
            wait_for_event(event, IDLE_SECONDS if capacity >= _LARGE_NBYTES else 0)
        status = status_of(event) if event else c.CL_COMPLETE
        if status == c.CL_COMPLETE:
            self._waiting[capacity] = batch, None
            return take_from(batch)
        if status < 0:  # a marker that was cancelled says nothing about the work before it
            self.free_lists.get(capacity, []).extend(_take_all(batch))
        return None

    def clear(self) -> None:
        super().clear()
        self._waiting = {}

    def close(self) -> None:
        super().close()
        self._old_work_marker = None  # which holds the driver's context


def _take_all(free_list: FreeList) -> FreeList:
    """One at a time, since other threads may take some, or add more."""
    return [slab.ref for slab in iter(partial(take_from, free_list), None)]
