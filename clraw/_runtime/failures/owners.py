"""Who a launch belongs to: an asyncio task, a job of a thread pool, or else a thread."""

import sys
import threading
import weakref
from collections.abc import Callable
from functools import partial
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
    owner: Owner | None = None  # while no event loop is running


class _Loops:
    """`may_run()` is true if this thread may be running an event loop. It runs no Python code."""

    __slots__ = ("may_run",)

    def __init__(self) -> None:
        # Importing asyncio here would take as long as importing all the rest.
        self.may_run: Callable[[], object] = partial(sys.modules.get, "asyncio.tasks")


this_thread, loops = _ThisThread(), _Loops()
_known = WeakKeys[object, Owner]()
_is_done = methodcaller("done")


def current_owner() -> Owner:
    if loops.may_run() and (task := _current_task()):
        return _known.get(task) or _owner_of(task, _is_done)
    return this_thread.owner or _owner_on_thread()


def _current_task() -> object:
    asyncio: Any = sys.modules.get("asyncio")
    if not hasattr(asyncio, "current_task"):  # another thread is still importing it
        return None
    loops.may_run = asyncio._get_running_loop
    return (loop := loops.may_run()) and asyncio.current_task(loop)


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
                this_thread.owner = owner
            return owner
        is_pooled |= frame.f_globals.get("__name__") == "concurrent.futures.thread"
        frame = frame.f_back
    owner = _owner_of(threading.current_thread(), lambda thread: not thread.is_alive())
    if not is_pooled:  # or its jobs would all belong to the pool's initializer
        this_thread.owner = owner
    return owner


def _owner_of(subject: object, has_ended: Callable[[Any], bool]) -> Owner:
    if subject not in _known:
        _known[subject] = Owner(subject, has_ended)
    return _known[subject]


def _end_job(future: object) -> None:
    this_thread.owner = None
