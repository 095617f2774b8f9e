"""Status buffers: the device memory in which kernels report their failures.

Word 0 is a counter, and slots of seven words follow. The first work-item to fail changes word 0 of
its slot from 0 to the number of the check. It then stores five words of details, and last the
counter's value as it adds 1 to that, which tells the order of all failures. A wide slot
goes on with the values of an assert's message.
"""

import struct
from collections.abc import Callable

from clraw._base.lifetime import Handle
from clraw._runtime.backend import Buffers
from clraw._runtime.memory.operations import allocate, with_room
from clraw._runtime.region import Region

SLOT_WORDS = 7
SLOTS = 2048
VALUE_WORDS = 64
_WIDE_SLOTS = 128
_FIRST_WIDE = 1 + SLOTS * SLOT_WORDS
_WORDS = _FIRST_WIDE + _WIDE_SLOTS * (SLOT_WORDS + VALUE_WORDS)
_FIRST_COUNT = 1  # so that a slot's last word is 0 until the others have been stored


def details_in(words: list[int], slot: int) -> list[int]:
    """A slot's words, without the one that tells the order."""
    end = slot + SLOT_WORDS
    return words[slot : end - 1] + (words[end : end + VALUE_WORDS] if slot >= _FIRST_WIDE else [])


class StatusBuffer:
    """Slots for one context's launches. One that holds a failure is never used again."""

    def __init__(self, buffers: Buffers) -> None:
        self._buffers = buffers
        empty = memoryview(struct.pack("=i", _FIRST_COUNT).ljust(4 * _WORDS, b"\0"))
        # The host sees either all of the words as they are, or a copy of the counter.
        shared = with_room(buffers, len(empty), buffers.share_with_host, len(empty))
        self._is_shared, self._pinned = bool(shared), shared or buffers.pin(4)
        self._region = (
            Region(shared.parent, 0, len(empty)) if shared else allocate(buffers, len(empty), empty)
        )
        self._words = (self._pinned.view() if self._pinned else memoryview(bytearray(4))).cast("i")
        self._words[:] = empty.cast("i")[: len(self._words)]
        bound = buffers.bind(self._region, buffers.storage_param)
        assert bound, "a whole allocation is always aligned"
        self.value = bound[0]
        plain = range(1, _FIRST_WIDE, SLOT_WORDS)
        wide = range(_FIRST_WIDE, _WORDS, SLOT_WORDS + VALUE_WORDS)
        self.free = list(plain[::-1]), list(wide[::-1])
        self.failed: set[int] = set()  # the slots whose failures have been seen
        self.latest = 0  # a time at or before the last of those

    def request_count(self) -> bool:
        """Have the counter reach the host with the queue's next wait. Return whether it will."""
        if self._is_shared or not self._pinned:
            return self._is_shared
        return self._buffers.start_read(self._region.part(0, 4), self._pinned)

    def read_if_changed(self, *, has_count: bool) -> list[int] | None:
        """All the words, if there is a failure that has not been seen. This waits for no work."""
        words, seen = self._words, _FIRST_COUNT + len(self.failed)
        if not self._is_shared and not (has_count and words[0] == seen):
            words = self._read(1)
            words = words if words[0] == seen else self._read(_WORDS)
        return None if words[0] == seen else words.tolist()

    def run_on_copy(self, slot: int, other: Region, launch: Callable[[], object]) -> Handle:
        """Start a launch that reports in slot 1 of other memory. Return an event for its end."""
        parts = [(slot + SLOT_WORDS, 1 + SLOT_WORDS, VALUE_WORDS)] * (slot >= _FIRST_WIDE)
        # As in a kernel, the words that show a failure to the host are written last.
        parts += (slot, 1, SLOT_WORDS - 1), (slot + SLOT_WORDS - 1, SLOT_WORDS, 1), (0, 0, 1)
        pairs = [(self._region.part(4 * a, 4 * n), other.part(4 * b, 4 * n)) for a, b, n in parts]

        def run() -> Handle:
            for own, copy in pairs:
                self._buffers.copy(copy, own)
            launch()
            for own, copy in pairs:
                self._buffers.copy(own, copy)
            return self._buffers.queue.markers()[0]

        return self._buffers.queue.together(run)

    def _read(self, count: int) -> memoryview:
        packed = memoryview(bytearray(4 * count))
        self._buffers.read(self._region.part(0, len(packed)), packed, is_idle=True)
        return packed.cast("i")
