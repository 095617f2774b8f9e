"""A memory object, and the commands that its next use must wait for."""

from collections.abc import Callable, Sequence

from clraw._base.lifetime import Handle
from clraw.cl._backend.commands import Pending, status_of
from clraw.cl._backend.sub_buffers import SubBuffers

CHUNK_NBYTES = 128 << 20  # a blocking call this large ends soon enough for Ctrl-C


class Backlog(Pending):
    """Launches on other queues that use one allocation. A transfer comes after them all.

    It need wait only for the transfer before it, and for the launches since that. So n launches and
    n transfers take time in proportion to n.
    """

    has_failed = False  # whether a sweep has dropped one that failed
    # Copies back to the allocation: for each set of user events, the last that it holds or held.
    held_copies: Sequence[Handle] = ()
    _summary: Handle | None = None  # a command that waits for all but the `_recent` ones
    _recent: Pending | None = None

    def add(self, event: Handle, kept: object = None) -> None:
        super().add(event, kept)
        if recent := self._recent:
            recent.add(event)

    def _ended(self, event: Handle, status: int, kept: object) -> None:
        self.has_failed |= status < 0

    def wait_list(self) -> list[Handle]:
        """Events that end only once these all have."""
        summary, recent = self._summary, self._recent
        if not (summary and recent) or (status := status_of(summary)) < 0:
            return self.sweep()
        return [summary, *recent.sweep()] if status else self._restart()

    def _restart(self) -> list[Handle]:
        self._summary = self._recent = None
        return self.sweep()

    def summarise(self, event: Handle) -> None:
        """Note a command that comes after the last `wait_list`, with no launch added in between."""
        self._summary, self._recent = event, Pending()


class Allocation(Handle):
    """A memory object. Transfers run on the default queue, which is its `queue`."""

    last_transfer: Handle | None = None  # which launches on other queues wait for
    last_upload: Handle | None = None  # unless it is known to have succeeded
    was_idle = False  # whether its memory was known to be free of an earlier buffer's work
    has_old_work = False  # whether other queues must wait for the pool's `old_work_marker`

    def __init__(
        self, value: int, release: Callable[[int], object], queue: Handle, nbytes: int
    ) -> None:
        super().__init__(value, release, queue)
        self.queue = queue
        self.nbytes = nbytes
        self.other_queue_events = Backlog()

    def sub_buffers(self) -> SubBuffers:
        """Its sub-buffers. Most allocations never have any."""
        made: SubBuffers = vars(self).get("_sub") or vars(self).setdefault("_sub", SubBuffers())
        return made

    def inherited(self) -> list[Handle]:
        """What ends the work of an earlier buffer on this memory."""
        return []
