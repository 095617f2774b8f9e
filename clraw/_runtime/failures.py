"""How a kernel's failure on the device becomes an exception at the context's next wait."""

from __future__ import annotations

import struct
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from clraw._base.errors import KernelError
from clraw._runtime.backend import Buffers
from clraw._runtime.memory.operations import allocate
from clraw._runtime.region import Region


class FailureSites:
    """The places where one kernel can fail. It reports place `n`, from 1, as `first + n`."""

    def __init__(
        self, first: int, count: int, explain: Callable[[int, Sequence[int]], KernelError]
    ) -> None:
        self.first, self.count, self.explain = first, count, explain


class Failures:
    """One context's checks for failed launches.

    Whatever starts a launch that can fail then puts its check in `pending`: a function that raises,
    or the kernel's FailureSites. All kernels with sites share one status buffer, whose first word
    the first of them to fail claims, so a wait reads it once however many have run.
    """

    def __init__(self, buffers: Buffers) -> None:
        self.pending: dict[Any, None] = {}  # an ordered set
        self._buffers = buffers
        self._status: Region | None = None
        self._sites = weakref.WeakValueDictionary[int, FailureSites]()  # by `first`
        self._site_count = 0
        self._error: KernelError | None = None

    def add_sites(
        self, count: int, status_words: int, explain: Callable[[int, Sequence[int]], KernelError]
    ) -> tuple[FailureSites, Region]:
        """Number a kernel's sites, and give the status buffer too. Call it within a build.

        `explain` makes the error from a site's own number and the buffer's other words.
        """
        if (status := self._status) is None:
            zeros = memoryview(bytes(4 * status_words))
            status = self._status = allocate(self._buffers, len(zeros), zeros)
        sites = self._sites[self._site_count] = FailureSites(self._site_count, count, explain)
        self._site_count += count
        return sites, status

    def read_status(self) -> bool:
        """If a launch may have written the status, read it. Return whether that was done."""
        taken = [
            check
            for check in tuple(self.pending)
            if type(check) is FailureSites and self.pending.pop(check, False) is None
        ]
        if not taken or (status := self._status) is None:
            return False
        try:
            packed = bytearray(status.nbytes)
            self._buffers.read(status, memoryview(packed))
            if any(packed):
                self._note(*struct.unpack(f"={len(packed) // 4}i", packed))
                self._buffers.write(status, memoryview(bytes(len(packed))))
        except BaseException:  # such as Ctrl-C, after which the next wait must look again
            self.pending.update(dict.fromkeys(taken))
            raise
        return True

    def _note(self, number: int, *details: int) -> None:
        for reference in self._sites.valuerefs():
            if (sites := reference()) and 0 < number - sites.first <= sites.count:
                self._error = self._error or sites.explain(number - sites.first, details)

    def raise_first(self) -> None:
        """Raise the first failure since the last call. Call this after each wait."""
        if not (self.pending or self._error):
            return
        self.read_status()
        error, self._error = self._error, None
        if error:
            try:
                raise error
            finally:
                del error  # or it would hold this frame, and so itself
        for check in tuple(self.pending):
            # Another thread's wait may have taken it.
            if type(check) is not FailureSites and self.pending.pop(check, False) is None:
                check()

    def close(self) -> None:
        self._status = None
        self.pending.clear()
