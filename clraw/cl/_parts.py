"""The sub-buffers of one allocation, which go back to the driver from the newest to the oldest.

NVIDIA's crashes if one is released before a newer one that overlaps it.
"""

from __future__ import annotations

import contextlib
import ctypes
import threading

from clraw._core.lifetime import Handle
from clraw.api import opencl as c
from clraw.cl._driver import create


class Parts:
    def __init__(self) -> None:
        # By region and in order of age, each with an item for every Handle that is out.
        self._made: dict[tuple[int, int], tuple[int, list[None]]] = {}
        self._lock = threading.Lock()

    def of(self, whole: Handle, offset: int, nbytes: int) -> Handle:
        with self._lock:
            if (offset, nbytes) not in self._made:
                region = ctypes.byref(c.cl_buffer_region(offset, nbytes))
                kind = c.CL_BUFFER_CREATE_TYPE_REGION
                value = create(c.api.clCreateSubBuffer, whole, 0, kind, region)
                self._made[offset, nbytes] = value, []
            value, users = self._made[offset, nbytes]
            users.append(None)
        return Handle(value, lambda _: self._leave(users), whole)

    def _leave(self, users: list[None]) -> None:
        users.pop()
        # A finalizer must not wait for the lock. Whoever holds it looks again later.
        while self._is_newest_unused() and self._lock.acquire(blocking=False):
            try:
                if self._is_newest_unused():
                    _, (value, _) = self._made.popitem()
                    c.api.clReleaseMemObject(value)
            finally:
                self._lock.release()

    def _is_newest_unused(self) -> bool:
        with contextlib.suppress(StopIteration, RuntimeError):  # none, or another thread's change
            return not next(reversed(self._made.values()))[1]
        return False
