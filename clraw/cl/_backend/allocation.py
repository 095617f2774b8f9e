"""Moving a buffer's or an image's bytes, in order with every queue that uses them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from clraw._base.lifetime import Handle
from clraw._runtime.memory.staging import SMALL_NBYTES
from clraw._types.host import address_of
from clraw.cl._backend.commands import (
    Pending,
    Watch,
    enqueue,
    held,
    marker,
    open_user_events,
    raise_failure,
    settle,
    status_of,
    watched_on,
)
from clraw.cl._backend.sub_buffers import Parts

CHUNK_NBYTES = 128 << 20  # a blocking call this large ends soon enough for Ctrl-C


class Allocation(Handle):
    """A memory object. Transfers run on the default queue, which is its `queue`."""

    last_transfer: Handle | None = None  # which launches on other queues wait for
    last_upload: Handle | None = None  # unless it is known to have succeeded
    was_idle = False  # whether its memory was known to be free of an earlier buffer's work

    def __init__(
        self, value: int, release: Callable[[int], object], queue: Handle, nbytes: int
    ) -> None:
        super().__init__(value, release, queue)
        self.queue = queue
        self.nbytes = nbytes
        self.elsewhere = Pending()  # launches on other queues, which a transfer waits for

    def parts(self) -> Parts:
        """Its sub-buffers. Most allocations never have any."""
        parts: Parts = vars(self).get("_parts") or vars(self).setdefault("_parts", Parts())
        return parts

    def inherited(self) -> list[Handle]:
        """What ends the work of an earlier buffer on this memory."""
        return []

    def under_way(self) -> list[Handle]:
        """What another queue must wait for. A transfer that was cancelled holds up nothing."""
        return [it for it in (self.last_transfer, *self.inherited()) if it and status_of(it) > 0]


def transfer(allocations: Sequence[Allocation], function: Callable[..., int], *args: Any) -> Handle:
    """Start a command that uses `allocations`, and return its event."""
    after = []
    for allocation in allocations:
        after += allocation.elsewhere.sweep()
    event = enqueue(allocations[0].queue, function, *args, after=after)
    for allocation in allocations:
        allocation.last_transfer = event
    if open_user_events and (watched := watched_on.get(allocations[0].queue.value)):
        watched.add(event, Watch(function.__name__))
    return event


def wait_for(allocation: Allocation) -> None:
    """Wait, in a way that Ctrl-C can end, until a blocking call would have nothing ahead of it."""
    for event in (*allocation.elsewhere.sweep(), marker(allocation.queue)):
        settle(event)


def upload(
    allocation: Allocation, packed: memoryview, function: Callable[..., int], *place: Any
) -> None:
    """Like `move_now`, but a small write takes a private copy, and so need not wait."""
    if packed.nbytes > SMALL_NBYTES:
        return move_now(allocation, packed, function, *place)
    private = memoryview(bytearray(packed))
    try:
        event = transfer([allocation], function, allocation, False, *place, address_of(private))
        held.add(event, private)
        allocation.last_upload = event
    except BaseException:  # the command may have started all the same
        held.add(marker(allocation.queue), private)
        raise


def move_now(
    allocation: Allocation, packed: memoryview, function: Callable[..., int], *place: Any
) -> None:
    """Run `function(queue, memory, blocking, *place, address, ...)` on the user's bytes.

    It starts only when nothing is ahead of it, so nothing is left to write there after Ctrl-C.
    """
    wait_for(allocation)
    event = transfer([allocation], function, allocation, True, *place, address_of(packed))
    raise_failure(event, function.__name__)
