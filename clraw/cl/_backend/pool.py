"""When a dropped buffer's memory is safe for work that is not on the default queue.

A launch on another queue holds its buffers' Handles until it ends. A launch on the default queue
has no event, so only a marker behind it tells when its memory is free.
"""

from __future__ import annotations

import threading
import weakref
from functools import partial
from operator import attrgetter
from typing import Any

from clraw._base.lifetime import Handle
from clraw._runtime.memory import pool
from clraw._runtime.memory.pool import Lease, Shelf, Slab, take_from
from clraw.api import opencl as c
from clraw.cl._backend.allocation import Allocation
from clraw.cl._backend.commands import marker, open_user_events, settle, status_of
from clraw.cl._backend.heap import IDLE_SECONDS
from clraw.cl._device import Device
from clraw.cl._queue import Queue

_DEAR_NBYTES = 1 << 20  # from here a short wait for a slab beats making another


class Loan(Lease, Allocation):
    """A slab as one buffer's allocation."""

    elsewhere: Any = property(attrgetter("parent.elsewhere"))
    queue: Any = property(attrgetter("parent.queue"))

    def inherited(self) -> list[Handle]:
        lender: Any = self.slab.pool()
        return [] if self.was_idle else [lender.behind_old_work(self.queue)]


class Pool(pool.Pool):
    """It lends busy slabs only while there is no other queue, and no user event is open."""

    lease_type = Loan

    def __init__(self, device: Device) -> None:
        super().__init__(device.global_mem_size, device.kind == "cpu")
        self.other_queues: set[weakref.ref[Queue]] = set()
        self._lock = threading.RLock()  # for `lends_busy`
        self._last_in_line: Handle | None = None  # from when that was last turned off
        # By room: slabs, and the marker that they are free after, until it has passed.
        self._cooling: dict[int, tuple[Shelf, Handle | None]] = {}

    def lend_only_idle(self, queue: Handle) -> None:
        """Call this between making another queue or a user event, and its first use."""
        with self._lock:
            if self.lends_busy:
                self.lends_busy, self._last_in_line = False, None
            self._last_in_line = self._last_in_line or marker(queue)

    def lend_busy_if_safe(self) -> None:
        if not (self.other_queues or open_user_events):  # a first look spares most calls the lock
            with self._lock:
                self.lends_busy |= not (self.other_queues or open_user_events)

    def behind_old_work(self, queue: Handle) -> Handle:
        """A marker behind the old work on all that `take` has given, and behind no user event."""
        with self._lock:
            return (None if self.lends_busy else self._last_in_line) or marker(queue)

    def take_idle(self, room: int, queue: Handle) -> Slab | None:
        """A slab that no work is using. A whole shelf cools behind one marker."""
        batch, event = self._cooling.get(room, ([], None))
        if not batch:
            if not (batch := _take_all(self.shelves.get(room, []))):
                return None
            self._cooling[room] = batch, (event := marker(queue))
            settle(event, IDLE_SECONDS if room >= _DEAR_NBYTES else 0)
        status = status_of(event) if event else c.CL_COMPLETE
        if status == c.CL_COMPLETE:
            self._cooling[room] = batch, None
            return take_from(batch)
        if status < 0:  # a marker that was cancelled says nothing about the work before it
            self.shelves.get(room, []).extend(_take_all(batch))
        return None

    def clear(self) -> None:
        super().clear()
        self._cooling = {}

    def close(self) -> None:
        super().close()
        self._last_in_line = None  # which holds the driver's context


def _take_all(shelf: Shelf) -> Shelf:
    """One at a time, since other threads may take some, or add more."""
    return [slab.ref for slab in iter(partial(take_from, shelf), None)]
