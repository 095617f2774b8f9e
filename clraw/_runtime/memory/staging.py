"""Host memory that a device reaches by itself, and the large transfers that pass through it.

A driver moves ordinary memory at the pace of one thread's memcpy, a fifth of what the bus takes.
Here several threads copy each chunk to or from a staging area, while the device moves another.
"""

import contextlib
import ctypes
import math
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, Protocol, TypeAlias

from clraw._base.errors import DriverError, OutOfMemory
from clraw._base.lifetime import Handle
from clraw._base.weak import WeakValues
from clraw._runtime.region import Region
from clraw._types.bulk import core_count
from clraw._types.dtypes import DType, Scalar
from clraw._types.host import address_of

SMALL_NBYTES = 64 << 10  # up to here a private copy costs less than a second wait

_SLOTS = 4
_SLOT_NBYTES = 16 << 20
_PIECE_NBYTES = 2 << 20  # for one thread at a time
_FIRST_STEP_NBYTES = 128 << 20  # of a pinned array
_LEAST_THREADS, _MOST_THREADS = 3, 12


class Pinned(Handle):
    """Pinned memory. `value` is its address, and `parent` the Handle of the driver's buffer."""

    __slots__ = ("nbytes",)
    parent: Handle
    nbytes: int

    def __init__(
        self, address: int, nbytes: int, unmap: Callable[[int], object] | None, parent: Handle
    ) -> None:
        super().__init__(address, unmap, parent)
        self.nbytes = nbytes

    def view(self) -> memoryview:
        """The bytes, which keep this alive."""
        memory = (ctypes.c_ubyte * self.nbytes).from_address(self.value)
        vars(memory)["pinned"] = self
        return memoryview(memory).cast("B")


def array_of(packed: memoryview, base: DType, shape: tuple[int, ...]) -> Any:
    """A NumPy array over some bytes, or a memoryview where there is no NumPy."""
    try:
        import numpy as np
    except ImportError:
        code: Any = base._code if isinstance(base, Scalar) else None
        is_known = code not in (None, "e", "ff", "dd")
        return packed.cast(code, shape) if is_known and packed else packed.cast("c")
    return np.frombuffer(packed, base.dtype).reshape(shape)


class PinnedAccess(Protocol):
    """The part of a back end's `Buffers` that staging uses."""

    def pin(self, nbytes: int) -> Pinned | None: ...

    def move_pinned(self, region: Region, pinned: Pinned, start: int, is_upload: bool) -> None: ...


class Stager:
    """One context's fast routes between host memory and buffers: pinned arrays, and staging."""

    def __init__(self, least_staged_nbytes: int, *, stages: bool) -> None:
        is_worth_it = stages and _thread_count() >= _LEAST_THREADS
        self.least_staged_nbytes = least_staged_nbytes if is_worth_it else math.inf
        self.arrays = WeakValues[int, Pinned]()  # the user's, by address
        # Empty while a transfer has it. Another does not wait: it might hold what the first needs.
        self._idle: list[_StagingArea | None] = [None]

    def accepts(self, packed: memoryview) -> bool:
        """Whether there is a fast route for these bytes."""
        nbytes = len(packed)
        is_pinned = nbytes > SMALL_NBYTES and self._pinned_under(packed) is not None
        return is_pinned or nbytes >= self.least_staged_nbytes

    def _pinned_under(self, packed: memoryview) -> Pinned | None:
        if len(packed) > SMALL_NBYTES and self.arrays:
            address = address_of(packed)
            for pinned in self.arrays.values():
                if 0 <= address - pinned.value <= pinned.nbytes - len(packed):
                    return pinned
        return None

    def move(
        self, access: PinnedAccess, region: Region, packed: memoryview, is_upload: bool
    ) -> bool:
        """Move a region that no work is using, or return False and move nothing."""
        if pinned := self._pinned_under(packed):
            _move_in_steps(access, region, pinned, address_of(packed) - pinned.value, is_upload)
            return True
        idle = self._idle
        try:
            area = idle.pop()
        except IndexError:
            return False
        try:
            if area := area or _open_area(access):
                (area.upload if is_upload else area.download)(access, region, packed)
            return bool(area)
        except BaseException:
            broken, area = area, None
            if broken:
                broken.stop()  # so that nothing writes to the user's memory afterwards
            raise
        finally:
            idle.append(area)

    def clear(self) -> None:
        """Free the staging area, unless it is in use."""
        idle = self._idle
        with contextlib.suppress(IndexError):
            idle[0] = None

    def close(self) -> None:
        self._idle = []  # a new list, since a transfer under way gives its area back to the old


# The target, the source, the size, where to report, and what keeps both alive.
_Piece: TypeAlias = tuple[int, int, int, SimpleQueue[None], object]


class _StagingArea:
    """A staging area in slots, and the threads that fill and empty them."""

    def __init__(self, pinned: Pinned) -> None:
        self._pinned = pinned
        self._pieces = SimpleQueue[_Piece | None]()
        self._copied = [SimpleQueue[None]() for _ in range(_SLOTS)]
        self._threads: list[threading.Thread] = []
        # Not an executor's, which refuses work once the main thread has ended.
        for _ in range(_thread_count()):
            thread = threading.Thread(None, _copy, "clraw-copy", [self._pieces], daemon=True)
            thread.start()
            self._threads.append(thread)

    def upload(self, access: PinnedAccess, region: Region, packed: memoryview) -> None:
        chunks = _chunks(len(packed))
        for chunk in chunks[:_SLOTS]:
            self._start_copy(packed, *chunk, is_upload=True)
        for index, (slot, at, nbytes) in enumerate(chunks):
            self._finish_copy(slot, nbytes)
            access.move_pinned(region.part(at, nbytes), self._pinned, slot * _SLOT_NBYTES, True)
            if index + _SLOTS < len(chunks):
                self._start_copy(packed, *chunks[index + _SLOTS], is_upload=True)

    def download(self, access: PinnedAccess, region: Region, packed: memoryview) -> None:
        chunks = _chunks(len(packed))
        for index, (slot, at, nbytes) in enumerate(chunks):
            if index >= _SLOTS:
                self._finish_copy(slot, chunks[index - _SLOTS][2])
            access.move_pinned(region.part(at, nbytes), self._pinned, slot * _SLOT_NBYTES, False)
            self._start_copy(packed, slot, at, nbytes, is_upload=False)
        for slot, _, nbytes in chunks[-_SLOTS:]:
            self._finish_copy(slot, nbytes)

    def _start_copy(
        self, packed: memoryview, slot: int, at: int, nbytes: int, *, is_upload: bool
    ) -> None:
        ours, theirs = self._pinned.value + slot * _SLOT_NBYTES, address_of(packed) + at
        target, source = (ours, theirs) if is_upload else (theirs, ours)
        copied, kept = self._copied[slot], (packed, self._pinned)
        for done in range(0, nbytes, _PIECE_NBYTES):
            count = min(_PIECE_NBYTES, nbytes - done)
            self._pieces.put((target + done, source + done, count, copied, kept))

    def _finish_copy(self, slot: int, nbytes: int) -> None:
        for _ in range(0, nbytes, _PIECE_NBYTES):
            self._copied[slot].get()

    def stop(self) -> None:
        """Let the copies that were started end, and then the threads."""
        self._pieces.put(None)
        for thread in self._threads:
            thread.join()

    def __del__(self) -> None:
        self._pieces.put(None)


def _move_in_steps(
    access: PinnedAccess, region: Region, pinned: Pinned, start: int, is_upload: bool
) -> None:
    """Use few blocking calls, each so short that Ctrl-C waits at most a tenth of a second."""
    at, step = 0, _FIRST_STEP_NBYTES
    while nbytes := min(step, region.nbytes - at):
        began = time.monotonic()
        access.move_pinned(region.part(at, nbytes), pinned, start + at, is_upload)
        at += nbytes
        step *= 8 if time.monotonic() - began < 0.01 else 1


def _open_area(access: PinnedAccess) -> _StagingArea | None:
    try:
        pinned = access.pin(_SLOTS * _SLOT_NBYTES)
        return _StagingArea(pinned) if pinned else None
    except (OutOfMemory, DriverError, RuntimeError):  # the last if no thread can start, as at exit
        return None


def _chunks(nbytes: int) -> list[tuple[int, int, int]]:
    """Each one's slot, start and size. Even a short transfer has several, so that they overlap."""
    step = min(max(nbytes // _SLOTS, 2 * _PIECE_NBYTES), _SLOT_NBYTES)
    step += -step % _PIECE_NBYTES
    starts = enumerate(range(0, nbytes, step))
    return [(index % _SLOTS, at, min(step, nbytes - at)) for index, at in starts]


def _copy(pieces: SimpleQueue[_Piece | None]) -> None:
    while piece := pieces.get():
        ctypes.memmove(*piece[:3])
        copied, piece = piece[3], None  # the user may resize or free the memory at once
        copied.put(None)
    pieces.put(None)  # for the next thread


def _thread_count() -> int:
    return min(max(core_count() * 3 // 4, 1), _MOST_THREADS)
