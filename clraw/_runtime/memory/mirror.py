"""A host array and a buffer that stand for one another."""

from __future__ import annotations

import _thread
import threading
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

from clraw._base.errors import Error, StateError
from clraw._base.lazy_numpy import np
from clraw._base.lifetime import Handle, process
from clraw._base.locks import RLock
from clraw._base.waiting import call_locked
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.memory.operators import NoOperators
from clraw._types.host import as_array
from clraw._types.watched import WatchedArray

_T = TypeVar("_T")


class Mirror(NoOperators):
    """A host array and a buffer. Pass it to a kernel, and it copies only what is out of date."""

    _READ = ".host()"
    _UPDATE = "on the array from .host(write=True)"

    def __init__(self, array: Any, buffer: Buffer) -> None:
        self.context, self.dtype, self.shape = buffer.context, buffer.dtype, buffer.shape
        self.size, self.nbytes = buffer.size, buffer.nbytes
        self._buffer = buffer
        self._sides = _Sides(array, buffer)
        self._view = self._sides.array.view
        # Unlike `__del__`, this keeps the buffer whole while the collector frees a cycle.
        self._duty = Handle(0, self._sides.drop)
        self.context._own(self)

    def host(self, *, write: bool = False) -> Any:
        """Return the host array, after downloading it if a kernel has written the buffer.

        A launch makes a NumPy array read-only, and `write=True` makes it writable until the next.
        Raises StateError if the mirror is closed, if both sides have changed, or in a recording.
        """
        self._buffer._live()
        self._buffer._runtime.submit(MirrorUpdate(self, "host", write))
        return self._sides.array.data

    def _on_device(self, *, write: bool) -> Buffer:
        """The buffer, brought up to date. To write it, keep the result until the work is queued."""
        self._buffer._live()
        buffer = self._buffer._runtime.submit(MirrorUpdate(self, "device", write))
        return self._buffer if buffer is None else buffer  # which a recording updates at each run

    def _sync(self, write: bool) -> Buffer:
        return self._sides.exclusively(self._sides.update_device, write)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        host = self.host()
        # NumPy takes bytes for one string, and what has only DLPack for one object.
        array = host if isinstance(host, np.ndarray) else as_array(self._view)
        return np.array(memoryview(host) if array is None else array, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self._buffer)

    @property
    def handle(self) -> int:
        """The buffer's handle. Since raw calls may write it, the device counts as newer."""
        self._buffer._live()
        return self._sync(not self._view.readonly).handle

    def close(self) -> None:
        """Download what kernels have written, free the buffer, and make the array writable again.

        Closing the context does this too, and so does dropping the mirror. Like `host`, it may
        raise KernelError or StateError.
        """
        if self._sides.has_results():
            self._buffer._runtime.submit(MirrorUpdate(self, "neither", False))
        self._sides.free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise TypeError(f"{self!r} cannot be copied or pickled: send host data, from its .host()")

    def __repr__(self) -> str:
        return f"<Mirror {self.dtype} {self.shape}, {self._sides.state()}>"


class MirrorUpdate(NamedTuple):
    """The command that brings one side of a mirror up to date, which may then be written."""

    mirror: Mirror
    side: str  # that is used next: "host", "device", or "neither" as the mirror closes
    is_written: bool

    def run(self) -> Buffer | None:
        sides = self.mirror._sides
        if self.side == "device":
            return self.mirror._sync(self.is_written)
        if self.side == "host":
            return sides.exclusively(sides.update_host, self.is_written)
        return sides.exclusively(sides.close)


class _Sides:
    """A mirror's array and buffer, and which is newer.

    Each step leaves this right, since Ctrl-C or a signal handler's read can follow any of them.
    """

    def __init__(self, array: Any, buffer: Buffer) -> None:
        self._key, self._buffer, self._runtime = object(), buffer, buffer._runtime
        self._lock = RLock()
        self._writes = self._downloaded_writes = 0
        # Views for work that will write the buffer, and may not be queued until they are dropped.
        self._writers: set[weakref.ref[Buffer]] = set()
        self.array = WatchedArray.of(array, self._key)

    def exclusively(self, function: Callable[..., _T], *args: Any) -> _T:
        serve = partial(self._runtime.queue.exclusively, int)
        return call_locked(self._lock, serve, function, *args)

    def has_results(self) -> bool:
        """Whether the buffer holds something that the array lacks."""
        is_open = self._buffer._handle is not None and not process.is_forked
        return is_open and self._writes != self._downloaded_writes

    def state(self) -> str:
        if self._buffer._handle is None:
            return "closed"
        if self.has_results():
            return "newer on the device"
        return "in step" if self.array.was_in_step(self._key) else "newer on the host"

    def update_device(self, write: bool) -> Buffer:
        buffer = self._buffer
        if self._is_edited() or self._lost_upload():
            self._downloaded_writes = self._writes
            self.array.upload(self._key, buffer.write)
        if write:
            buffer = buffer._view(buffer.dtype, buffer.shape)
            self._writers.add(weakref.ref(buffer, self._writers.discard))
            self._writes += 1
        return buffer

    def update_host(self, write: bool, read: Callable[[Any], object] | None = None) -> None:
        if self.has_results() and self._lost_upload(wait=True):
            self._downloaded_writes = self._writes  # the buffer never got the array
            self._runtime.after_wait()
        if self.has_results() and not self._is_edited():
            writes = self._downloaded_writes if self._writers and not write else self._writes
            self.array.download(self._key, read or self._buffer.read)
            self._downloaded_writes = writes
        if write:
            self._writers.clear()
            self.array.unseal()

    def _is_edited(self) -> bool:
        if (is_edited := self.array.is_edited(self._key)) and self.has_results():
            raise StateError(
                f"the host array of a mirror of {self._buffer._summary()} was changed while it "
                "lacked what a kernel had written, so neither side is right. Call "
                "mirror.host(write=True) before changing the array"
            )
        return is_edited

    def _lost_upload(self, *, wait: bool = False) -> bool:
        return self._runtime.buffers.lost_upload(self._buffer._live(), wait=wait)

    def close(self, read: Callable[[Any], object] | None = None) -> None:
        try:
            self.update_host(False, read)
        except Exception:  # but after Ctrl-C the results can still be had
            self.free()
            raise
        self.free()

    def free(self) -> None:
        self._buffer.close()
        self.array.release(self._key)

    def drop(self, _: int) -> None:
        """Close as a finalizer, which can run anywhere and has nobody to raise a failure to."""
        if self.has_results() and (self._runtime.queue.may_stall() or _is_clraw_thread()):
            _thread.start_new_thread(self._close_quietly, ())  # a wait here could hang
        else:
            self._close_quietly()

    def _close_quietly(self) -> None:
        try:
            self.close(self._read_quietly)
        except Error as error:
            import logging

            logging.getLogger("clraw").error("a dropped mirror's results are lost: %s", str(error))

    def _read_quietly(self, target: Any) -> None:
        """Read, and leave any kernel's failure for the next wait."""
        if self._buffer.nbytes:
            self.array.view.fill_with(self._buffer._download)


def _is_clraw_thread() -> bool:
    return threading.current_thread().name.startswith("clraw-")
