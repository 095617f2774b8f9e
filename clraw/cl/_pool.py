"""When a dropped buffer's memory is safe for work that is not on the default queue.

A launch on another queue holds its buffers' Handles until it ends. A launch on the default queue
has no event, so only a marker behind it tells when its memory is free.
"""

from __future__ import annotations

from clraw._core import pool
from clraw._core.lifetime import Handle
from clraw._core.pool import Lease, Slab
from clraw.cl._commands import Pending, marker, settle, status_of
from clraw.cl._device import Device
from clraw.cl._heap import IDLE_SECONDS
from clraw.cl._transfers import Allocation

_DEAR_NBYTES = 1 << 20  # from here a short wait for a slab beats making another


class Loan(Lease, Allocation):
    """A slab as one buffer's allocation."""

    pool: Pool
    parent: Allocation

    @property
    def elsewhere(self) -> Pending:  # type: ignore[override]
        return self.parent.elsewhere

    @property
    def queue(self) -> Handle:  # type: ignore[override]
        return self.parent.queue

    def under_way(self) -> list[Handle]:
        earlier = None if self.was_idle else self.pool.last_in_line
        return super().under_way() + ([earlier] if earlier and status_of(earlier) > 0 else [])


class Pool(pool.Pool):
    lease_type = Loan

    def __init__(self, device: Device) -> None:
        super().__init__(device.global_mem_size, device.kind == "cpu")
        self.last_in_line: Handle | None = None  # behind the old work on all that `take` has given
        # The slabs that came back before a time are free once its marker has passed.
        self._marker: tuple[int, Handle] | None = None
        self._free_before = 0

    def lend_only_idle(self, queue: Handle) -> None:
        """Call this before there is another queue, or a user event that could hold up this one."""
        self._ready = {}
        self.last_in_line = self.last_in_line or marker(queue)

    def take_idle(self, room: int, queue: Handle) -> Slab | None:
        """A slab that no work is using."""
        shelf = self.shelves[room]
        for oldest in shelf[:1]:
            self._catch_up_with(oldest, queue)
        try:
            slab = shelf.pop(0)
        except IndexError:
            return None
        if slab.returned_at >= self._free_before:
            self.shelves[room].insert(0, slab)
            return None
        self.spare_nbytes += slab.cost
        return slab

    def _catch_up_with(self, slab: Slab, queue: Handle) -> None:
        self._look()
        if slab.returned_at >= self._free_before and not self._marker:
            self.clock = time = self.clock + 1
            self._marker = time, (event := marker(queue))
            settle(event, IDLE_SECONDS if slab.room >= _DEAR_NBYTES else 0)
            self._look()

    def _look(self) -> None:
        if (newest := self._marker) and (status := status_of(newest[1])) <= 0:
            self._marker = None
            if not status:  # one that was cancelled says nothing about the work before it
                self._free_before = newest[0]
