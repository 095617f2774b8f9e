"""CLRAW_CHECK for hand-written kernels: each launch runs on copies that lie between two zones."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

from clraw._base.errors import KernelError
from clraw._base.lifetime import Handle
from clraw._runtime.backend import Buffers
from clraw._runtime.commands import Command, Copy, Launch, Submit
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.memory.operations import allocate
from clraw._runtime.region import Region
from clraw._runtime.runtime import Runtime
from clraw._runtime.signature import Param

ZONE_NBYTES = 64 << 10  # a multiple of every driver's alignment
# A launch holds memory until its zones are read, which is at the latest after this many, or bytes.
_MOST_UNREAD, _MOST_COPIED_NBYTES = 32, 256 << 20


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

    def __init__(self, buffers: Buffers, shared: Sequence[_Argument], end: int) -> None:
        written = [argument for argument in shared if argument.param.writable]
        first = min(written, key=lambda argument: argument.start)
        last = max(written, key=lambda argument: argument.end)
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

    def overrun(self, buffers: Buffers) -> str | None:
        both = bytearray(self.region.nbytes)
        buffers.read(self.region, memoryview(both), is_idle=True)
        zones = both[:ZONE_NBYTES], both[ZONE_NBYTES:]
        for zone, (where, param, nbytes, offset) in zip(zones, self._places, strict=True):
            if zone != self._intact:
                at = offset + next(at for at, byte in enumerate(zone) if byte != self._intact[at])
                return f"wrote {where} of {param.name!r}, at byte {at} of its {nbytes}"
        return None


class Guard:
    """The interceptor. A context keeps it once it has built a kernel that needs it."""

    depth: ClassVar[int] = 2

    def __init__(self, runtime: Runtime) -> None:
        self._queue, self._buffers = runtime.queue, runtime.buffers
        self._found, self._word = runtime.tracker.found, runtime.capabilities.word_nbytes
        # By each launch's event: its kernel's name, its ticket and its zones.
        self._unread: dict[Handle, tuple[str, Any, list[_Zones]]] = {}
        self._copied_nbytes = 0
        runtime.tracker.checks.append(self._sweep)

    def intercept(self, forward: Submit, command: Command) -> Any:
        if type(command) is not Launch or not command.is_guarded or command.plan.grid.is_empty:
            return forward(command)
        if not (groups := list(_written_groups(command))):
            return forward(command)
        if len(self._unread) >= _MOST_UNREAD or self._copied_nbytes > _MOST_COPIED_NBYTES:
            self._sweep(may_wait=True)
        moved = command._replace(
            values=[*command.values],
            handles=[*command.handles],
            copies=[*command.copies],
            with_event=True,
        )
        zones = [self._move(moved, shared) for shared in groups]
        event = forward(moved)
        self._unread[event] = command.executable.signature.name, command.ticket, zones
        return event if command.with_event else None

    def _move(self, launch: Any, shared: Sequence[_Argument]) -> _Zones:
        """Give a launch a temporary buffer for some arguments, and add the copies that fill it."""
        buffers, start = self._buffers, shared[0].start
        nbytes = max(argument.end for argument in shared) - start
        room = nbytes + -nbytes % self._word
        zones = _Zones(buffers, shared, start + room)
        middle = ZONE_NBYTES + start % ZONE_NBYTES  # so that each argument is aligned as before
        temporary = allocate(buffers, middle + room + ZONE_NBYTES)
        sources = (
            (middle - ZONE_NBYTES, zones.region.part(0, ZONE_NBYTES)),
            (middle, shared[0].region.part(0, nbytes)),
            (middle + room, zones.region.part(ZONE_NBYTES, ZONE_NBYTES)),
        )
        for at, part in sources:
            if part.nbytes:
                launch.copies.append(Copy(temporary.part(at, part.nbytes), part, True))
        self._copied_nbytes += temporary.nbytes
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

    def _sweep(self, *, may_wait: bool = False) -> None:
        """Read the zones of the launches that have ended. With `may_wait`, wait if that is safe."""
        self._copied_nbytes = 0
        for event, (name, ticket, all_zones) in self._unread.copy().items():
            if self._queue.wait(event, None if may_wait and not self._queue.may_stall() else 0):
                for zones in all_zones:
                    if overrun := zones.overrun(self._buffers):
                        error = partial(KernelError, f"kernel {name!r} {overrun}", name, "", 0, ())
                        self._found.setdefault(ticket, (name, error))
                self._unread.pop(event, None)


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
        if any(one.param.kind != "buffer" for one in arguments):  # a buffer image cannot move
            continue
        groups: list[list[_Argument]] = []
        for argument in sorted(arguments, key=lambda argument: argument.start):
            if not groups or all(other.end <= argument.start for other in groups[-1]):
                groups.append([])
            groups[-1].append(argument)
        yield from (group for group in groups if any(one.param.writable for one in group))
