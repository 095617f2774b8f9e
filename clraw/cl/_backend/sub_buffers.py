"""The sub-buffers of one allocation, and the order in which they go back to the driver.

NVIDIA's crashes if one is released before a newer one that overlaps it.
"""

import bisect
import ctypes
import weakref

from clraw._base.lifetime import Handle
from clraw._base.locks import Lock
from clraw.api import opencl as c
from clraw.cl._driver import call, create


class SubBuffers:
    def __init__(self) -> None:
        # By region and in order of age: each one's value, and the Handle that its users share.
        self._made: dict[tuple[int, int, int], tuple[int, weakref.ref[Handle]]] = {}
        self._in_use: set[weakref.ref[Handle]] = set()
        self._dropped_count = 0  # since the last sweep
        self._lock = Lock()

    def of(self, whole: Handle, offset: int, nbytes: int, adopted: int = 0) -> Handle:
        """`adopted` is another library's sub-buffer for that region."""
        key = offset, offset + nbytes, adopted
        try:
            with self._lock:
                value, user = self._made.get(key) or (0, None)
                if not (part := user and user()):
                    value = value or _retain(adopted) or _create(whole, offset, nbytes)
                    part = Handle(value, self._on_drop, whole)
                    user = weakref.ref(part, self._in_use.discard)
                    self._made[key] = value, user
                    self._in_use.add(user)
                return part
        finally:
            self._sweep_if_due()

    def _on_drop(self, value: int) -> None:
        self._dropped_count += 1
        self._sweep_if_due()

    def _sweep_if_due(self) -> None:
        # A finalizer may have interrupted the lock's holder, who looks again later.
        while self._is_sweep_due() and not self._lock.locked():
            with self._lock:
                self._sweep()

    def _is_sweep_due(self) -> bool:
        """A sweep visits them all, so it waits until half as many Handles have gone, or all."""
        return self._dropped_count > (len(self._made) // 2 if self._in_use else 0)

    def _sweep(self) -> None:
        self._dropped_count = 0
        edges: list[int] = []  # where the bytes under newer ones start and end, in turn
        for key, (value, user) in reversed(self._made.copy().items()):
            start, end, _ = key
            low, high = bisect.bisect_right(edges, start), bisect.bisect_left(edges, end)
            if user() or low % 2 or high > low:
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
