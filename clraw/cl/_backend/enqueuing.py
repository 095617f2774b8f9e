"""Keeping other threads' commands from coming between those of one thread."""

import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from clraw._base.locks import RLock
from clraw._base.waiting import wait_until

_T = TypeVar("_T")


class EnqueueLock:
    """Whoever starts work that may write a context's memory holds `lock` meanwhile.

    That would add a thirtieth to a kept launch on PoCL. So the fast route takes it only once
    `is_needed`, which is from the context's first launch on temporary copies.
    """

    __slots__ = ("_is_ready", "is_needed", "lock")

    def __init__(self) -> None:
        self.lock = RLock()
        self.is_needed = self._is_ready = False

    def call(self, function: Callable[..., _T], *args: Any) -> _T:
        with self.lock:
            return function(*args)

    def call_alone(self, function: Callable[..., _T], *args: Any) -> _T:
        """Like `call`, and no fast launch comes in between either."""
        if not self._is_ready:
            self.is_needed = True
            _wait_for_fast_launches()
            self._is_ready = True
        return self.call(function, *args)


def _wait_for_fast_launches() -> None:
    """Wait for those that other threads are in the middle of, which only their stacks show."""
    launching = {
        thread: frame
        for thread, frame in sys._current_frames().items()
        if thread != threading.get_ident() and "enqueue_lock" in frame.f_globals
    }
    wait_until(lambda: not launching.items() & sys._current_frames().items())
