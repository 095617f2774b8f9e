"""How a kernel's failure on the device becomes an exception at the context's next wait."""

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from clraw._base.errors import KernelError
from clraw._runtime.backend import Buffers
from clraw._runtime.memory.operations import allocate
from clraw._runtime.region import Region

# The first word of a status buffer counts failures, and slots follow. A slot's first word is 0
# until its kernel fails, and its last word is then that count.
_SLOT_WORDS = 7
_SLOTS = 128  # in one buffer


class StatusSlot:
    """Where one kernel reports its first failure. `explain` makes the error from its words."""

    def __init__(
        self, status: Region, start: int, explain: Callable[[Sequence[int]], KernelError]
    ) -> None:
        self.status, self.start, self.explain = status, start, explain


class Failures:
    """One context's checks for failed launches.

    Whatever starts a launch that can fail then puts its check in `pending`: a function that raises,
    or the kernel's StatusSlot. Slots share a buffer, so that a wait reads them all at once.
    """

    def __init__(self, buffers: Buffers) -> None:
        self.pending: dict[Any, None] = {}  # an ordered set
        self._buffers = buffers
        self._statuses: list[Region] = []
        self._slots = weakref.WeakValueDictionary[int, StatusSlot]()
        self._errors: dict[StatusSlot, KernelError] = {}  # not raised yet, the earliest first

    def new_slot(self, explain: Callable[[Sequence[int]], KernelError]) -> StatusSlot:
        """A slot that is its caller's until it is dropped. Call this within a build."""
        number = next(number for number in itertools.count() if number not in self._slots)
        which, position = divmod(number, _SLOTS)
        if which == len(self._statuses):
            zeros = memoryview(bytes(4 * (1 + _SLOTS * _SLOT_WORDS)))
            self._statuses.append(allocate(self._buffers, len(zeros), zeros))
        slot = StatusSlot(self._statuses[which], 1 + position * _SLOT_WORDS, explain)
        return self._slots.setdefault(number, slot)

    def read_status(self) -> bool:
        """Read the slots that launches may have written. Return whether there were any."""
        slots = [check for check in tuple(self.pending) if type(check) is StatusSlot]
        slots = [slot for slot in slots if self._take(slot)]
        try:
            for status in dict.fromkeys(slot.status for slot in slots):
                self._read(status, [slot for slot in slots if slot.status is status])
        except BaseException:  # such as Ctrl-C, after which the next wait must look again
            self.pending.update(dict.fromkeys(slots))
            raise
        return bool(slots)

    def _read(self, status: Region, slots: list[StatusSlot]) -> None:
        self._buffers.read(status, packed := memoryview(bytearray(status.nbytes)))
        words, zeros = packed.cast("i"), memoryview(bytes(4 * _SLOT_WORDS))
        failed = [slot for slot in slots if words[slot.start]]
        for slot in sorted(failed, key=lambda slot: words[slot.start + _SLOT_WORDS - 1]):
            self._errors.setdefault(slot, slot.explain(words[slot.start :][: _SLOT_WORDS - 1]))
            self._buffers.write(status.part(4 * slot.start, len(zeros)), zeros)

    def _take(self, check: object) -> bool:
        """Remove a pending check, unless another thread's wait has taken it."""
        return self.pending.pop(check, False) is None

    def raise_first(self) -> None:
        """Raise the earliest failure that has not been raised. Call this after each wait."""
        if not (self.pending or self._errors):
            return
        self.read_status()
        for slot in tuple(self._errors):
            if error := self._errors.pop(slot, None):
                try:
                    raise error
                finally:
                    del error  # or it would hold this frame, and so itself
        for check in tuple(self.pending):
            if type(check) is not StatusSlot and self._take(check):
                check()

    def close(self) -> None:
        self._statuses, self._errors = [], {}
        self.pending.clear()
