"""Who a launch belongs to: an asyncio task, a job of a thread pool, or else a thread."""

import sys
import threading
import weakref
from collections.abc import Callable
from operator import methodcaller
from types import FrameType
from typing import Any

from clraw._base.weak import WeakKeys


class Owner:
    """A thread, a task or a job's future, which this does not keep alive."""

    __slots__ = ("_has_ended", "_subject")

    def __init__(self, subject: object, has_ended: Callable[[Any], bool]) -> None:
        self._subject, self._has_ended = weakref.ref(subject), has_ended

    @property
    def has_ended(self) -> bool:
        return (subject := self._subject()) is None or self._has_ended(subject)

    @property
    def is_main_thread(self) -> bool:
        return self._subject() is threading.main_thread()


class _ThisThread(threading.local):
    owner: Owner | None = None  # outside asyncio


_this_thread = _ThisThread()
_known = WeakKeys[object, Owner]()
_is_done = methodcaller("done")
_modules = sys.modules  # importing asyncio would take as long as importing clraw


def current_owner() -> Owner:
    """Every launch that can fail calls this."""
    if "_asyncio" in _modules and _modules["_asyncio"]._get_running_loop():
        return _owner_in_loop()
    return _this_thread.owner or _owner_on_thread()


def _owner_in_loop() -> Owner:
    if task := _modules["asyncio"].current_task():
        return _known.get(task) or _owner_of(task, _is_done)
    return _this_thread.owner or _owner_on_thread()


def _owner_on_thread() -> Owner:
    """A pool does not say which job it is running, but the stack does. Dask's pools are alike."""
    frame: FrameType | None = sys._getframe()
    is_pooled = False
    while frame:
        if frame.f_code.co_qualname == "_WorkItem.run" and (
            future := getattr(frame.f_locals.get("self"), "future", None)
        ):
            future.add_done_callback(_end_job)  # which this thread calls, before its next job
            owner = _owner_of(future, _is_done)
            if not future.done():  # or this is one of its callbacks
                _this_thread.owner = owner
            return owner
        is_pooled |= frame.f_globals.get("__name__") == "concurrent.futures.thread"
        frame = frame.f_back
    owner = _owner_of(threading.current_thread(), lambda thread: not thread.is_alive())
    if not is_pooled:  # or its jobs would all belong to the pool's initializer
        _this_thread.owner = owner
    return owner


def _owner_of(subject: object, has_ended: Callable[[Any], bool]) -> Owner:
    if subject not in _known:
        _known[subject] = Owner(subject, has_ended)
    return _known[subject]


def _end_job(future: object) -> None:
    _this_thread.owner = None
