"""Arrays that outlive the `map` block that they were made in. A later change to one is an error.

No such array can be found or locked, so its memory is checked when results are next read.
"""

import ctypes
import threading
import time
import weakref
import zlib
from typing import Any

from clraw._base.errors import StateError
from clraw._base.lifetime import Handle
from clraw._runtime.memory.staging import SMALL_NBYTES
from clraw._types.budget import Budget

watched: dict["Lent", None] = {}


class Lent:
    """The host copy of a buffer's bytes that a `map` block edits."""

    def __init__(self, buffer: Any) -> None:
        self.packed: bytearray = buffer.read()
        self._buffer = weakref.ref(buffer._root)
        self._summary, self._thread = repr(buffer), threading.get_ident()
        self._checksum, self._has_changed, self._is_in_use = 0, False, False
        # One for all the buffer's maps, so that a loop over them stays fast.
        self._budget: Budget = vars(buffer._root).setdefault("_map_budget", Budget())

    def view(self) -> memoryview:
        """The bytes. This learns when the view and all that is made from it have gone."""
        memory = (ctypes.c_ubyte * len(self.packed)).from_buffer(self.packed)
        vars(memory)["end"], self._is_in_use = Handle(0, self._end), True
        return memoryview(memory).cast("B")

    def watch(self) -> None:
        """Call this once the bytes are stored, and clraw has dropped its own views."""
        if self._is_in_use and (len(self.packed) <= SMALL_NBYTES or not self._budget.is_spent()):
            self._checksum = self._sum()
            watched[self] = None

    def _sum(self) -> int:
        start = time.perf_counter()
        checksum = zlib.crc32(self.packed)
        self._budget.charge(start)
        return checksum

    def _end(self, _: int) -> None:
        self._is_in_use = False
        if self in watched and not self._compare():
            watched.pop(self, None)

    def _compare(self) -> bool:
        checksum = self._sum()
        self._has_changed |= checksum != self._checksum
        self._checksum = checksum
        return self._has_changed

    def check(self, read: Any) -> None:
        """Raise before the results in `read` are used, if they may lack a change to the bytes."""
        buffer = self._buffer()
        if buffer is None or buffer._handle is None:
            return watched.pop(self, None)
        is_own = self._thread == threading.get_ident() and buffer._runtime is read._runtime
        if not (is_own or read._handle is buffer._handle):
            return
        if self._is_in_use and not self._budget.is_spent():
            self._compare()
        if self._has_changed:
            self._has_changed = False
            if not self._is_in_use:
                watched.pop(self, None)
            raise StateError(
                f"an array made from the map of {self._summary} was changed after its `with` "
                "block, where it no longer stands for the buffer. Change it inside the block, "
                "or keep a .copy() of it"
            )


def check_leftovers(read: Any) -> None:
    for lent in watched.copy():
        lent.check(read)
