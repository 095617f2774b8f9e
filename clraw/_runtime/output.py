"""What kernels print, from the buffer that each launch fills to `sys.stdout`.

The buffer is in words. A header is followed by an area for each range of work-items, so that later
ones cannot take the room of the first. A record has a site's number, a work-item and the values.
"""

import contextlib
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from clraw._base.lifetime import Handle
from clraw._base.locks import RLock
from clraw._runtime.backend import Buffers
from clraw._runtime.failures.status import SLOT_WORDS, VALUE_WORDS
from clraw._runtime.memory.operations import allocate, with_room
from clraw._runtime.region import Region

FIRST_ITEMS = 0, 1, 256, 65536  # of each area
# The header has the words in an area, a 64-bit count of lines and the first work-item that has
# dropped a record. Then, for each area, the words used, and where its records end if it is full.
# Before all that is room for a status, for a shader that has no storage block to spare for one.
ROOM = 1 + SLOT_WORDS + VALUE_WORDS
LINES, FIRST_DROPPED, USED, END, HEADER_WORDS = (ROOM + at for at in (1, 3, 4, 8, 12))

_AREA_WORDS = 1 << 18
_FEW_LINES = 100
_MOST_UNREAD = 8  # launches. One more waits for the oldest
_MOST_HELD = 64  # the same, if they may be waiting for the program. More get no room for lines
_MOST_CHARACTERS = 1 << 24  # between two waits
_LAUNCH_CHARACTERS = 64  # what keeping one launch's text costs

# Gives the lines in an area's records, in order, up to those of some work-item.
Decode: TypeAlias = Callable[[Sequence[int], int], list[str]]


class _Contents(NamedTuple):
    line_count: int
    areas: list[memoryview]  # those before the first that is full
    full_area: memoryview | None
    first_dropped: int


class OutputBuffer:
    def __init__(self, buffers: Buffers, areas: int, room: int) -> None:
        self._buffers, self.size = buffers, (areas, room)
        nbytes = 4 * (HEADER_WORDS + areas * room)
        self._header = struct.pack(f"={4 * ROOM}x4i32x", room, 0, 0, 2**31 - 1)
        self._shared = shared = with_room(buffers, nbytes, buffers.share_with_host, nbytes)
        self._pinned = shared or buffers.pin(len(self._header))
        # With contents it is no pooled memory, which earlier work may still be using.
        self.region = (
            Region(shared.parent, 0, nbytes)
            if shared
            else allocate(buffers, nbytes, memoryview(bytes(nbytes)))
        )
        bound = buffers.bind(self.region, buffers.storage_param)
        assert bound, "a whole allocation is always aligned"
        self.value = bound[0]

    def clear(self) -> None:
        """Where it can, this uses no queue, since the launch may go to any."""
        header = self.region.part(0, len(self._header))
        if not self._pinned:
            return self._buffers.write(header, memoryview(self._header))
        self._pinned.view()[: header.nbytes] = self._header
        if not self._shared:
            self._buffers.move_pinned(header, self._pinned, 0, True)

    def read(self, *, only_count: bool) -> _Contents:
        header, (count, room) = self._words(0, HEADER_WORDS), self.size
        line_count, areas = header[LINES] | header[LINES + 1] << 32, list[memoryview]()
        for area in range(0 if only_count else count):
            used, start = header[USED + area], HEADER_WORDS + area * room
            if used > room:
                full = self._words(start, min(header[END + area], room))
                return _Contents(line_count, areas, full, header[FIRST_DROPPED])
            areas.append(self._words(start, used))
        return _Contents(line_count, areas, None, 0)

    def _words(self, start: int, count: int) -> memoryview:
        packed = memoryview(bytearray(4 * count))
        if self._shared:
            packed[:] = self._shared.view()[4 * start : 4 * (start + count)]
        elif count:
            self._buffers.read(self.region.part(4 * start, len(packed)), packed, is_idle=True)
        return packed.cast("I")


class Output:
    """One context's printed lines that have not reached `sys.stdout`."""

    def __init__(self, buffers: Buffers) -> None:
        self._buffers, self._queue = buffers, buffers.queue
        self.unread: dict[Handle, tuple[OutputBuffer, Decode]] = {}  # by the launch's event
        self._spares: list[OutputBuffer] = []
        self._texts: list[str | int] = []  # a number counts lines that were dropped
        self._characters = 0
        self._lock = RLock()  # never held over a call to a driver

    def launch(
        self, items: int, decode: Decode, submit: Callable[[OutputBuffer], Handle | None]
    ) -> Handle:
        """Call `submit` with an empty buffer, and return the event that it gives."""
        events = list(self.unread.copy())
        if len(events) >= _MOST_UNREAD and self._queue.may_stall():
            self._collect_ended()
        elif len(events) >= _MOST_UNREAD:
            self._wait_for(events[: 1 - _MOST_UNREAD])
        areas = sum(first < items for first in FIRST_ITEMS)
        buffer = self._empty_buffer(areas, _AREA_WORDS * (len(self.unread) < _MOST_HELD))
        event = submit(buffer)
        assert event
        self.unread[event] = buffer, decode
        return event

    def _empty_buffer(self, areas: int, room: int) -> OutputBuffer:
        with self._lock:
            buffer = next((one for one in self._spares if one.size == (areas, room)), None)
            self._spares = [one for one in self._spares if one is not buffer]
        buffer = buffer or OutputBuffer(self._buffers, areas, room)
        buffer.clear()
        return buffer

    def _wait_for(self, events: list[Handle]) -> None:
        for event in events:
            self._queue.wait(event, None)
            self._collect(event)

    def _collect_ended(self) -> None:
        # Newest first, or one could end after it was passed over, and before a later one is asked.
        ended = [event for event in reversed(self.unread.copy()) if self._queue.wait(event, 0)]
        for event in reversed(ended):
            self._collect(event)

    def _collect(self, event: Handle) -> None:
        if not (launch := self.unread.get(event)):
            return
        buffer, decode = launch
        contents = buffer.read(only_count=self._characters >= _MOST_CHARACTERS)
        with self._lock:
            if event not in self.unread:  # another thread was first, and may have used it again
                return
            lines = [line for area in contents.areas for line in decode(area, 2**32)]
            # Which records of a full area are there depends on timing, so they are a last resort.
            if contents.full_area and len(lines) < _FEW_LINES:
                lines += decode(contents.full_area, contents.first_dropped)
            text = "".join(lines)
            if self.unread.pop(event, None):  # unless a signal handler has waited
                self._add(text, contents.line_count - len(lines))
                self._spares = [buffer, *self._spares][:_MOST_UNREAD]

    def _add(self, text: str, dropped: int) -> None:
        if text:
            self._texts.append(text)
            self._characters += len(text) + _LAUNCH_CHARACTERS
        if dropped and self._texts and isinstance(last := self._texts[-1], int):
            self._texts[-1] = last + dropped
        elif dropped:
            self._texts.append(dropped)

    def show(self, *, has_failure: bool) -> None:
        """Write the lines of all launches that have ended. One that has failed may not have."""
        if has_failure and not self._queue.may_stall():
            self._wait_for(list(self.unread.copy()))
        self._collect_ended()
        with self._lock:
            texts, self._texts, self._characters = self._texts, [], 0
            if texts and (stream := sys.stdout) and not getattr(stream, "closed", False):
                _write(stream, texts)

    @property
    def is_pending(self) -> bool:
        return bool(self.unread or self._texts)


def _write(stream: Any, texts: list[str | int]) -> None:
    parts: list[str] = []
    for text in texts:
        if isinstance(text, int):
            start = "\n" * bool(parts and not parts[-1].endswith("\n"))
            lines = "1 more line was" if text == 1 else f"{text} more lines were"
            text = f"{start}clraw: {lines} dropped\n"
        parts.append(text)
    try:
        stream.write(whole := "".join(parts))
    except UnicodeEncodeError as error:  # which must cost neither the other lines nor the wait
        stream.write(whole.encode(error.encoding, "backslashreplace").decode(error.encoding))
    with contextlib.suppress(AttributeError):
        stream.flush()  # so that the lines come before a traceback on stderr
