"""The sub-buffers of one allocation, and the order in which they go back to the driver.

NVIDIA's crashes if one is released before a newer one that overlaps it.
"""

from __future__ import annotations

import bisect
import ctypes
import threading

from clraw._core.lifetime import Handle
from clraw.api import opencl as c
from clraw.cl._driver import call, create


class Parts:
    def __init__(self) -> None:
        # By region and in order of age, each with an item for every Handle that is out.
        self._made: dict[tuple[int, int, int], tuple[int, list[None]]] = {}
        self._users: list[None] = []  # of them all
        self._left = 0  # since the last sweep
        self._lock = threading.Lock()

    def of(self, whole: Handle, offset: int, nbytes: int, adopted: int = 0) -> Handle:
        """`adopted` is another library's sub-buffer for that region."""
        key = offset, offset + nbytes, adopted
        try:
            with self._lock:
                if key not in self._made:
                    self._made[key] = _retain(adopted) or _create(whole, offset, nbytes), []
                value, users = self._made[key]
                users.append(None)
                self._users.append(None)
            return Handle(value, lambda _: self._leave(users), whole)
        finally:
            self._tidy()

    def _leave(self, users: list[None]) -> None:
        users.pop()
        self._users.pop()
        self._left += 1
        self._tidy()

    def _tidy(self) -> None:
        # A finalizer must not wait for the lock. Whoever holds it looks again later.
        while self._is_sweep_due() and self._lock.acquire(blocking=False):
            try:
                self._sweep()
            finally:
                self._lock.release()

    def _is_sweep_due(self) -> bool:
        """A sweep visits them all, so it waits until half as many Handles have gone, or all."""
        return self._left > (len(self._made) // 2 if self._users else 0)

    def _sweep(self) -> None:
        self._left = 0
        edges: list[int] = []  # where the bytes under newer ones start and end, in turn
        for key, (value, users) in reversed(self._made.copy().items()):
            start, end, _ = key
            low, high = bisect.bisect_right(edges, start), bisect.bisect_left(edges, end)
            if users or low % 2 or high > low:
                edges[low:high] = [start][low % 2 :] + [end][high % 2 :]
            else:
                del self._made[key]
                c.api.clReleaseMemObject(value)


def _retain(value: int) -> int:
    if value:
        call(c.api.clRetainMemObject, value)
    return value


def _create(whole: Handle, offset: int, nbytes: int) -> int:
    region = ctypes.byref(c.cl_buffer_region(offset, nbytes))
    return create(c.api.clCreateSubBuffer, whole, 0, c.CL_BUFFER_CREATE_TYPE_REGION, region)
