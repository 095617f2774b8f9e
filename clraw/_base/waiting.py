"""Waiting for a device by polling, since Ctrl-C cannot interrupt a driver's own waits."""

import os
import threading
import time
from collections.abc import Callable

from clraw._base.lifetime import process

# A sleep overshoots by some 60 µs, so short waits only yield. Longer ones sleep for a fraction of
# the time waited so far, which bounds both the delay and the processor time that they take.
SPIN_SECONDS = 0.002
_PAUSE_FRACTION = 1 / 32
_LONGEST_PAUSE_SECONDS = 0.002
_LOCK_POLL_SECONDS = 0.001

_yield = getattr(os, "sched_yield", lambda: time.sleep(0))


def pause_after(waited_seconds: float) -> float:
    return min(waited_seconds * _PAUSE_FRACTION, _LONGEST_PAUSE_SECONDS)


def wait_until(has_ended: Callable[[], object], timeout: float | None = None) -> bool:
    """Poll until `has_ended()` is true. Return False if `timeout` seconds passed first."""
    start = time.perf_counter()  # on Windows, `monotonic` may move only every 16 ms
    while not has_ended():
        waited = time.perf_counter() - start
        if timeout is not None and waited >= timeout:
            return False
        if waited < SPIN_SECONDS:
            _yield()
        else:
            time.sleep(pause_after(waited))
    return True


def acquire_polling(lock: threading.RLock, meanwhile: Callable[[], object]) -> None:
    """Acquire a lock, calling `meanwhile`: inside `ctx.current()`, its holder needs our work."""
    while not lock.acquire(True, _LOCK_POLL_SECONDS):
        meanwhile()


class Watcher:
    """Runs callbacks on a thread of its own, so that no driver's thread ever enters Python."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._watched: list[tuple[Callable[[], bool], Callable[[], object]]] = []
        self._thread: threading.Thread | None = None
        self._deadline = float("inf")

    def watch(self, has_ended: Callable[[], bool], callback: Callable[[], object]) -> None:
        with self._lock:
            self._watched.append((has_ended, callback))
            if self._thread is None:
                self._thread = threading.Thread(None, self._run, "clraw-callbacks", daemon=True)
                self._thread.start()

    def _run(self) -> None:
        while time.monotonic() < self._deadline:
            with self._lock:
                watched, self._watched = self._watched, []
                if not watched:
                    self._thread = None
                    return
            watched = [entry for entry in watched if not _call_if_ended(*entry)]
            with self._lock:
                self._watched[:0] = watched
            time.sleep(_LONGEST_PAUSE_SECONDS / 4)

    def _exit(self, deadline: float) -> None:
        self._deadline = deadline
        if thread := self._thread:
            thread.join(max(deadline - time.monotonic(), 0) + 0.1)


def _call_if_ended(has_ended: Callable[[], bool], callback: Callable[[], object]) -> bool:
    try:
        if not has_ended():
            return False
        callback()
    except BaseException:
        import logging

        logging.getLogger("clraw").exception("an event's callback failed")
    return True


watcher = Watcher()
process.on_exit.append(watcher._exit)
