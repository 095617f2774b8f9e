"""CLRAW_CHECK for hand-written kernels: each launch runs on copies that lie between two zones."""

import os
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

from clraw._base.errors import KernelError
from clraw._base.lifetime import Handle
from clraw._base.waiting import acquire_polling
from clraw._runtime.backend import Buffers
from clraw._runtime.commands import Command, Launch, Submit
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.memory.operations import allocate
from clraw._runtime.region import Region
from clraw._runtime.runtime import Runtime
from clraw._runtime.signature import Param

ZONE_NBYTES = 64 << 10  # a multiple of every driver's alignment
# A launch holds memory until its zones are read, which is at the latest after this many, or bytes.
_MOST_UNREAD, _MOST_COPIED_NBYTES = 32, 256 << 20


def is_checking() -> bool:
    return os.environ.get("CLRAW_CHECK", "").strip() not in ("", "0")


class _Argument(NamedTuple):
    position: int
    param: Param
    region: Region

    @property
    def start(self) -> int:
        return self.region.offset

    @property
    def end(self) -> int:
        return self.region.offset + self.region.nbytes


class _Zones:
    """A copy of the bytes on either side of a temporary buffer, which is kept past its launch."""

    def __init__(self, buffers: Buffers, name: str, shared: Sequence[_Argument], end: int) -> None:
        written = [argument for argument in shared if argument.param.writable]
        first = min(written, key=lambda argument: argument.start)
        last = max(written, key=lambda argument: argument.end)
        self._kernel_name = name
        # For each zone, the nearest parameter, its size, and the zone's offset from its start.
        before = shared[0].start - ZONE_NBYTES - first.start
        self._places = (
            ("before the start", first.param, first.region.nbytes, before),
            ("past the end", last.param, last.region.nbytes, end - last.start),
        )
        # A small float, which any sum changes. No two are alike, so a copy between zones shows.
        word = bytes((byte + first.position) % 256 for byte in b"\xa5\x5a\xc3") + b"\x3c"
        self._intact = word * (ZONE_NBYTES // 4)
        self.region = allocate(buffers, 2 * ZONE_NBYTES, memoryview(self._intact * 2))

    def failure(self, buffers: Buffers) -> KernelError | None:
        both, name = bytearray(self.region.nbytes), self._kernel_name
        buffers.read(self.region, memoryview(both), is_idle=True)
        zones = both[:ZONE_NBYTES], both[ZONE_NBYTES:]
        for zone, (where, param, nbytes, offset) in zip(zones, self._places, strict=True):
            if zone != self._intact:
                at = offset + next(at for at, byte in enumerate(zone) if byte != self._intact[at])
                message = f"wrote {where} of {param.name!r}, at byte {at} of its {nbytes}"
                return KernelError(f"kernel {name!r} {message}", name, "", 0, ())
        return None


class Guard:
    """The interceptor. A context keeps it once it has built a kernel that needs it."""

    depth: ClassVar[int] = 1  # so a trace sees none of its copies

    def __init__(self, runtime: Runtime) -> None:
        self._queue, self._buffers = runtime.queue, runtime.buffers
        self._pending, self._word = runtime.failures.pending, runtime.capabilities.word_nbytes
        self._unread: deque[tuple[Handle, list[_Zones]]] = deque()  # with their launch's event
        self._failure: KernelError | None = None
        self._copied_nbytes = 0
        self._lock = threading.RLock()

    def intercept(self, forward: Submit, command: Command) -> Any:
        if type(command) is not Launch:
            return forward(command)
        if len(self._unread) >= _MOST_UNREAD or self._copied_nbytes > _MOST_COPIED_NBYTES:
            self._sweep(may_wait=True)
        # Or a copy back would undo what another thread's launch has written.
        acquire_polling(self._lock, lambda: self._queue.exclusively(int))
        try:
            is_guarded = command.is_guarded and not command.plan.grid.is_empty
            groups = list(_written_groups(command)) if is_guarded else []
            return self._launch(forward, command, groups) if groups else forward(command)
        finally:
            self._lock.release()

    def _launch(self, forward: Submit, launch: Launch, groups: list[list[_Argument]]) -> Any:
        moved = launch._replace(values=[*launch.values], handles=[*launch.handles], with_event=True)
        copies: list[tuple[Region, Region]] = []
        zones = [self._move(moved, shared, copies) for shared in groups]
        for temporary, original in copies:
            launch.plan.copy(temporary, original, False, None)
        event = forward(moved)
        for temporary, original in copies:
            event = launch.plan.copy(temporary, original, True, event)
        self._unread.append((event, zones))
        self._copied_nbytes += sum(temporary.nbytes for temporary, _ in copies)
        self._pending[self._raise_failure] = None
        return event if launch.with_event else None

    def _move(
        self, launch: Any, shared: Sequence[_Argument], copies: list[tuple[Region, Region]]
    ) -> _Zones:
        """Give a launch a temporary buffer for some arguments, and add the copies that fill it."""
        buffers, start = self._buffers, shared[0].start
        nbytes = max(argument.end for argument in shared) - start
        room = nbytes + -nbytes % self._word
        zones = _Zones(buffers, launch.executable.signature.name, shared, start + room)
        middle = ZONE_NBYTES + start % ZONE_NBYTES  # so that each argument is aligned as before
        temporary = allocate(buffers, middle + room + ZONE_NBYTES)
        sources = (
            (middle - ZONE_NBYTES, zones.region.part(0, ZONE_NBYTES)),
            (middle, shared[0].region.part(0, nbytes)),
            (middle + room, zones.region.part(ZONE_NBYTES, ZONE_NBYTES)),
        )
        copies += [(temporary.part(at, part.nbytes), part) for at, part in sources if part.nbytes]
        for position, param, region in shared:
            reach = region.nbytes + -region.nbytes % self._word
            fits = reach + ZONE_NBYTES <= (param.max_nbytes or temporary.nbytes)
            if fits and launch.executable.allows_guard_zone(param):
                reach += ZONE_NBYTES
            bound = buffers.bind(temporary.part(middle + region.offset - start, reach), param)
            assert bound, "it is aligned as the argument was"
            launch.values[position] = bound[0]
            launch.handles.append(bound[1])
        return zones

    def _sweep(self, *, may_wait: bool) -> None:
        """Read the zones of the launches that have ended. With `may_wait`, wait if that is safe."""
        self._copied_nbytes = 0
        for _ in range(len(self._unread)):
            try:
                event, all_zones = launched = self._unread.popleft()
            except IndexError:  # another thread has swept the rest
                return
            if not self._queue.wait(event, None if may_wait and not self._queue.may_stall() else 0):
                self._unread.append(launched)
                continue
            for zones in all_zones:
                self._failure = self._failure or zones.failure(self._buffers)

    def _raise_failure(self) -> None:
        try:
            self._sweep(may_wait=False)
        finally:
            if self._unread:
                self._pending[self._raise_failure] = None
        failure, self._failure = self._failure, None
        if failure:
            raise failure


def _written_groups(launch: Launch) -> Iterator[list[_Argument]]:
    """A launch's buffers in groups that overlap, by where they start, if it may write one."""
    by_allocation: dict[Handle, list[_Argument]] = {}
    for position, buffer in launch.memory.items():
        if isinstance(buffer, Buffer) and buffer._is_movable:
            param, region = launch.executable.signature.params[position], buffer._region()
            by_allocation.setdefault(region.allocation, []).append(
                _Argument(position, param, region)
            )
    for arguments in by_allocation.values():
        groups: list[list[_Argument]] = []
        for argument in sorted(arguments, key=lambda argument: argument.start):
            if not groups or all(other.end <= argument.start for other in groups[-1]):
                groups.append([])
            groups[-1].append(argument)
        yield from (group for group in groups if any(one.param.writable for one in group))
