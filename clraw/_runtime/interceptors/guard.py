"""CLRAW_CHECK for hand-written kernels: each launch runs on copies that lie between two zones."""

from __future__ import annotations

import os
import threading
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeAlias

from clraw._base.errors import KernelError
from clraw._base.waiting import take_turn
from clraw._runtime.interceptors.base import Layer
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.memory.mirror import Mirror
from clraw._runtime.signature import Param
from clraw._types.dtypes import void

if TYPE_CHECKING:
    from clraw._runtime.context import AnyContext

ZONE_NBYTES = 64 << 10  # a multiple of every driver's alignment
# A launch holds memory until its zones are read, which is at the latest after this many, or bytes.
_MOST_UNREAD, _MOST_COPIED_NBYTES = 32, 256 << 20

Copy: TypeAlias = tuple[Buffer, Buffer]  # a part of a stand-in, and its original

_lock = threading.Lock()


def is_checking() -> bool:
    return os.environ.get("CLRAW_CHECK", "").strip() not in ("", "0")


class _Argument(NamedTuple):
    position: int
    param: Param
    buffer: Buffer
    start: int  # in its allocation
    nbytes: int

    @property
    def end(self) -> int:
        return self.start + self.nbytes


class _Zones:
    """A copy of the bytes on either side of a stand-in, which is kept past its launch."""

    def __init__(self, kernel: Any, shared: Sequence[_Argument], start: int, end: int) -> None:
        written = [it for it in shared if it.param.writable]
        first, last = min(written, key=lambda it: it.start), max(written, key=lambda it: it.end)
        self._kernel_name = kernel.name
        # For each zone, the nearest parameter, its size, and the zone's offset from its start.
        self._places = (
            ("before the start", first.param, first.nbytes, start - ZONE_NBYTES - first.start),
            ("past the end", last.param, last.nbytes, end - last.start),
        )
        # A small float, which any sum changes. No two are alike, so a copy between zones shows.
        word = bytes((it + first.position) % 256 for it in b"\xa5\x5a\xc3") + b"\x3c"
        self._intact = word * (ZONE_NBYTES // 4)
        context, both = kernel.context, memoryview(self._intact * 2)
        kind = context._kind(len(both), void)
        self.buffer: Buffer = context._with_room(len(both), context._new_buffer, kind, both)

    def failure(self, both: bytearray) -> KernelError | None:
        zones, name = (both[:ZONE_NBYTES], both[ZONE_NBYTES:]), self._kernel_name
        for zone, (where, param, nbytes, offset) in zip(zones, self._places, strict=True):
            if zone != self._intact:
                at = offset + next(at for at, it in enumerate(zone) if it != self._intact[at])
                message = f"wrote {where} of {param.name!r}, at byte {at} of its {nbytes}"
                return KernelError(f"kernel {name!r} {message}", name, "", 0, ())
        return None


class Guard(Layer):
    """Takes the launches that really run. A trace lies below it, and sees none of its copies."""

    depth = 1
    word_nbytes: ClassVar[int] = 1  # what a kernel's view of a buffer is rounded up to

    def __init__(self, context: AnyContext) -> None:
        self._unread: deque[tuple[Any, list[_Zones]]] = deque()  # with the event of their launch
        self._failure: KernelError | None = None
        self._copied_nbytes = 0
        self._turn = threading.RLock()
        self._due = context._after_next_wait
        super().__init__(context)

    @classmethod
    def on(cls, context: AnyContext) -> Self:
        """The context's own, which stays from its first use on."""
        with _lock:
            if cls not in context._made_for:
                context._made_for[cls] = cls(context)
            guard: Self = context._made_for[cls]
        return guard

    @abstractmethod
    def _between(self, copies: list[Copy], kernel: Any, plan: Any, values: list[Any]) -> Any:
        """Make the copies, launch, and copy back. Give an event for it all."""

    @abstractmethod
    def _has_run(self, event: Any, *, hurry: bool) -> bool:
        """Whether a launch's zones can be read. In a `hurry`, wait for that if it is safe to."""

    @abstractmethod
    def _read(self, zones: Buffer, packed: memoryview) -> None: ...

    @abstractmethod
    def _can_reach_past(self, kernel: Any, param: Param) -> bool:
        """Whether the kernel would notice nothing if its argument took in the zone behind it."""

    def _can_move(self, buffer: Buffer) -> bool:
        """Whether a copy elsewhere would serve a kernel as well."""
        return True

    def transfer(self, move: Any, *args: Any) -> object:
        return self._transfer(move, *args)

    def submit(self, kernel: Any, plan: Any, values: Sequence[Any], with_event: bool) -> Any:
        if len(self._unread) >= _MOST_UNREAD or self._copied_nbytes > _MOST_COPIED_NBYTES:
            self._sweep(hurry=True)
        # Or a copy back would undo what another thread's launch has written.
        take_turn(self._turn, lambda: kernel.context._alone(int))
        try:
            return self._launch(kernel, plan, values, with_event)
        finally:
            self._turn.release()

    def _launch(self, kernel: Any, plan: Any, values: Sequence[Any], with_event: bool) -> Any:
        is_checked = kernel._is_checked and not plan.grid.is_empty
        groups = [
            shared
            for shared in (_by_memory(kernel.params, values[-1]) if is_checked else ())
            if any(it.param.writable for it in shared) and self._can_move(shared[0].buffer)
        ]
        if not groups:
            return self._submit(kernel, plan, values, with_event)
        moved, copies = list(values), list[Copy]()
        zones = [self._move(kernel, shared, moved, copies) for shared in groups]
        event = self._between(copies, kernel, plan, moved)
        self._unread.append((event._live(), zones))
        self._copied_nbytes += sum(it.nbytes for it, _ in copies)
        self._due[self._raise_failure] = None
        return event if with_event else None

    def _move(
        self, kernel: Any, shared: Sequence[_Argument], values: list[Any], copies: list[Copy]
    ) -> _Zones:
        """Put a stand-in for some arguments into `values`, and add to the copies that fill it."""
        start = shared[0].start
        nbytes = max(it.end for it in shared) - start
        room = self._in_words(nbytes)
        zones = _Zones(kernel, shared, start, start + room)
        middle = ZONE_NBYTES + start % ZONE_NBYTES  # so that each argument is aligned as before
        stand_in = kernel.context.empty(middle + room + ZONE_NBYTES, void)
        sources = (
            (middle - ZONE_NBYTES, zones.buffer[:ZONE_NBYTES]),
            (middle, shared[0].buffer._bytes(0, nbytes)),
            (middle + room, zones.buffer[ZONE_NBYTES:]),
        )
        copies += [(stand_in._bytes(at, it.nbytes), it) for at, it in sources if it.nbytes]
        for it in shared:
            reach = self._in_words(it.nbytes)
            fits = reach + ZONE_NBYTES <= (it.param.max_nbytes or stand_in.nbytes)
            if fits and self._can_reach_past(kernel, it.param):
                reach += ZONE_NBYTES
            view = stand_in._bytes(middle + it.start - start, reach)
            values[it.position], handle = view._bind(it.param)
            values.insert(-1, handle)
        return zones

    def _in_words(self, nbytes: int) -> int:
        return nbytes + -nbytes % self.word_nbytes

    def _sweep(self, *, hurry: bool) -> None:
        self._copied_nbytes = 0
        for _ in range(len(self._unread)):
            try:
                event, all_zones = launched = self._unread.popleft()
            except IndexError:  # another thread has swept the rest
                return
            if not self._has_run(event, hurry=hurry):
                self._unread.append(launched)
                continue
            for zones in all_zones:
                both = bytearray(zones.buffer.nbytes)
                self._read(zones.buffer, memoryview(both))
                self._failure = self._failure or zones.failure(both)

    def _raise_failure(self) -> None:
        try:
            self._sweep(hurry=False)
        finally:
            if self._unread:
                self._due[self._raise_failure] = None
        failure, self._failure = self._failure, None
        if failure:
            raise failure


def _by_memory(params: Sequence[Param], given: Sequence[Any]) -> Iterator[list[_Argument]]:
    """A launch's buffers, with those that overlap together, by where they start."""
    stand_ins = getattr(given, "stand_ins", {})
    by_allocation: dict[object, list[_Argument]] = {}
    for position, (param, value) in enumerate(zip(params, given, strict=True)):
        buffer = value._buffer if isinstance(value, Mirror) else stand_ins.get(param.name, value)
        if isinstance(buffer, Buffer):
            argument = _Argument(position, param, buffer, buffer._offset, buffer.nbytes)
            by_allocation.setdefault(buffer._live(), []).append(argument)
    for arguments in by_allocation.values():
        shared: list[_Argument] = []
        for argument in sorted(arguments, key=lambda it: it.start):
            if shared and all(it.end <= argument.start for it in shared):
                yield shared
                shared = []
            shared.append(argument)
        yield shared
