"""The two sides of a mirror: which is newer, and how its results are saved when it ends."""

from __future__ import annotations

import _thread
import array
import contextlib
import sys
import threading
import time
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from clraw._base.errors import Error, StateError
from clraw._base.lifetime import process
from clraw._base.locks import RLock
from clraw._base.waiting import call_locked, wait_until
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.runtime import Runtime
from clraw._types.budget import Budget
from clraw._types.host import Host, mirrored
from clraw._types.watched import WatchedArray

_T = TypeVar("_T")

_CLOSE_SECONDS = 1.0  # that closing gives another thread to queue a launch or complete an event

_open: dict[Any, None] = mirrored  # the Sides of each, from its first launch that may write
_dropped: dict[Sides, None] = {}  # those of them that could not download at once


class Sides:
    """A mirror's array and buffer, and which is newer.

    Each step leaves this right, since Ctrl-C or a signal handler's read can follow any of them.
    """

    def __init__(self, data: Any, buffer: Buffer) -> None:
        self._buffer, self._runtime = buffer, buffer._runtime
        self._lock = RLock()
        self._writes = self._downloaded_writes = 0
        # Views for work that will write the buffer, and may not be queued until they are dropped.
        # Each has the id of its thread.
        self._writers: dict[weakref.ref[Buffer], int] = {}
        self.array = WatchedArray(data)
        self._refreshes = Budget()
        self._is_first_write = True  # since the user last had the array

    def exclusively(self, function: Callable[..., _T], *args: Any) -> _T:
        serve = partial(self._runtime.queue.exclusively, int)
        return call_locked(self._lock, serve, function, *args)

    def _is_open(self) -> bool:
        return self._buffer._handle is not None and not process.is_forked

    def has_results(self) -> bool:
        """Whether the buffer holds something that the array lacks."""
        return self._writes != self._downloaded_writes and self._is_open()

    def state(self) -> str:
        if self._buffer._handle is None:
            return "closed"
        if self.has_results():
            return "newer on the device"
        return "in step" if self.array.is_in_step else "newer on the host"

    def update_device(self, write: bool) -> Buffer:
        buffer = self._buffer
        buffer._live()  # another thread may have closed it
        if write:
            _open[self] = None
            self.array.lock()  # since it will be out of date
        self.array.compare_for_launch()
        self._refuse_lost_edit()
        if not self.array.is_in_step or self._lost_upload():
            self._downloaded_writes = self._writes
            self.array.upload(buffer.write)
        if write:
            buffer = buffer._view(buffer.dtype, buffer.shape)
            self._writers[weakref.ref(buffer, self._writers.pop)] = threading.get_ident()
            self._writes += 1
        return buffer

    def update_host(self, write: bool, read: Callable[[Any], object] | None = None) -> None:
        if self.has_results() and self._lost_upload(wait=True):
            self._downloaded_writes = self._writes  # the buffer never got the array
            self._runtime.after_wait(None, self._buffer)
        self.array.compare(only_if_skipped=not self.has_results())
        self._refuse_lost_edit()
        if self.has_results():
            writes = self._downloaded_writes if self._writers and not write else self._writes
            self.array.download(read or self._buffer.read)
            self._downloaded_writes = writes
        if write:
            self._writers.clear()
            self.array.is_in_step = False
        self.array.unlock()
        self._is_first_write = True

    def download_for(self, host: Host) -> bool:
        if is_stale := self.has_results() and host.overlaps(self.array.view):
            self.exclusively(self.update_host, False)
        return is_stale

    def needs_refresh(self) -> bool:
        """Whether to download straight after a write, as an array that cannot be locked needs.

        If it kept its old values, storing those again would not show. In a long run of launches it
        holds some earlier results, which differ from what the user last put there.
        """
        if self.array.can_lock or not self.has_results() or self._runtime.queue.may_stall():
            return False
        return self._is_first_write or not self._refreshes.is_spent()

    def refresh(self, writer: Buffer | None = None) -> None:
        """`writer` is the view that `update_device` gave, if its work has been queued."""
        start = time.perf_counter()
        if writer is not None:
            self._writers.pop(weakref.ref(writer), None)
        self.update_host(False)
        self._is_first_write = False
        self._refreshes.charge(start)

    def _refuse_lost_edit(self) -> None:
        if not self.array.is_in_step and self.has_results():
            problem = "while it lacked what a kernel had written, so neither side is right"
        elif self.array.was_missed:
            problem = "during a run of launches, some of which may have missed the change"
            self.array.was_missed = False
        else:
            return
        raise StateError(
            f"the host array of a mirror of {self._buffer._summary()} was changed {problem}. Call "
            "mirror.host(write=True) before changing the array"
        )

    def _lost_upload(self, *, wait: bool = False) -> bool:
        return self._runtime.buffers.lost_upload(self._buffer._live(), wait=wait)

    # Closing

    def close(self, read: Callable[[Any], object] | None = None) -> None:
        """After Ctrl-C, or with a launch held back, it stays open: the results can still be had."""
        if not self._is_open():
            return self.free()
        if self._writers:
            own = {threading.get_ident()}
            wait_until(lambda: {*self._writers.copy().values()} <= own, _CLOSE_SECONDS)
        if self.has_results() and not wait_until(self._is_free_of_events, _CLOSE_SECONDS):
            raise StateError(
                f"a mirror of {self._buffer._summary()} cannot download its results, since a user "
                "event holds back a launch: complete or fail that before closing the mirror"
            )
        try:
            had_results = self.has_results()
            self.update_host(False, read or self._read_own)
        except Exception:
            self.free()
            raise
        self.free()
        if had_results and not read:
            self._runtime.after_wait()

    def _read_own(self, target: bytearray) -> None:
        """Read, and raise only if a failure has reached these bytes: others must not cost them."""
        buffer = self._buffer
        buffer._transfer("download", buffer._download, memoryview(target))
        if self._is_spoiled():
            self._runtime.after_wait(None, buffer)

    def _is_spoiled(self) -> bool:
        tracker = self._runtime.tracker
        return tracker.update() and bool(tracker._reports.marks.on(self._buffer._get_span()))

    def _is_free_of_events(self) -> bool:
        return not self._buffer._waits_for_user_event()

    def free(self) -> None:
        self.array.release()
        self._buffer.close()
        _open.pop(self, None)
        _dropped.pop(self, None)

    def _can_wait(self) -> bool:
        """Whether a download needs nothing more from the program."""
        with contextlib.suppress(Error):  # which closing will report
            if self.has_results():
                return self._is_free_of_events() and not self._buffer._waits_for_other_thread()
        return True

    def drop(self, _: int) -> None:
        """Close as a finalizer, which can run anywhere, unless a wait here could hang."""
        if not self.has_results() or (self._can_wait() and not _is_clraw_thread()):
            self._quietly(self.close)

    def drop_later(self, _: int) -> None:
        """Do on another thread what `drop` could not, or what Ctrl-C kept it from doing."""
        if not self.has_results():
            return self.free()
        _dropped[self] = None
        with contextlib.suppress(RuntimeError):  # at exit, which downloads by itself
            _thread.start_new_thread(self._close_when_possible, ())

    def _close_when_possible(self) -> None:
        wait_until(self._can_wait)
        self._quietly(self.close)

    def _quietly(self, step: Callable[[Callable[[Any], object]], object]) -> None:
        """Close or download with nobody to raise a failure to."""
        try:
            if self._is_open():
                self.exclusively(step, self._read_quietly)
        except Error as error:
            _log_loss(str(error))

    def _read_quietly(self, target: bytearray) -> None:
        """Read, and leave any kernel's failure for the next wait."""
        if target:
            self._buffer._download(memoryview(target))
        if self._is_spoiled():
            raise StateError("a launch that they come from has failed")

    def _save_at_exit(self, deadline: float) -> None:
        queue = self._runtime.queue
        with contextlib.suppress(Error):
            if self._can_wait() and queue.wait(queue.markers()[0], deadline - time.monotonic()):
                return self._quietly(partial(self.update_host, False))
        _log_loss("the device was still busy at exit")


def has_results(runtime: Runtime) -> bool:
    """Whether any mirror of a context has something to download."""
    return any(sides._runtime is runtime and sides.has_results() for sides in _open.copy())


def refresh_written(buffer: Buffer) -> None:
    """Call this once work that writes a buffer is queued, in case that is a mirror's."""
    for sides in _open.copy() if _open else ():
        if buffer._root is sides._buffer and sides.needs_refresh():
            sides.exclusively(sides.refresh)


def close_dropped(runtime: Runtime) -> None:
    """Call this after a wait for all work, so that the arrays of dropped mirrors are up to date."""
    for sides in _dropped.copy() if _dropped else ():
        if sides._runtime is runtime and sides._is_free_of_events():
            sides._quietly(sides.close)


def _is_clraw_thread() -> bool:
    return threading.current_thread().name.startswith("clraw-")


def _log_loss(cause: str) -> None:
    import logging

    logging.getLogger("clraw").error("an unclosed mirror's results are lost: %s", cause)


def _is_private(data: Any) -> bool:
    """Whether some memory is known to end with this process, unlike that of a mapped file."""
    if (numpy := sys.modules.get("numpy")) and isinstance(data, numpy.ndarray):
        return bool(data.flags.owndata) or _is_private(data.base)
    return isinstance(data, bytearray | array.array)


def _save_at_exit(deadline: float) -> None:
    for sides in _open.copy():
        if sides.has_results() and not _is_private(sides.array.data):
            sides._save_at_exit(deadline)


process.on_exit.insert(0, _save_at_exit)
