"""Who a launch belongs to: an asyncio task, a job of a thread pool, or else a thread."""

import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from operator import methodcaller
from types import FrameType
from typing import Any

from clraw._base.weak import WeakKeys


class Owner:
    """It has ended once its `subject`, which it does not keep alive, is gone or `is_done`."""

    __slots__ = ("_is_done", "_subject", "is_main_thread")

    def __init__(self, subject: object, is_done: Callable[[Any], bool]) -> None:
        self._subject, self._is_done = weakref.ref(subject), is_done
        self.is_main_thread = False

    @property
    def has_ended(self) -> bool:
        return (subject := self._subject()) is None or self._is_done(subject)


class _ThreadLife:
    """It goes with its thread. Ctrl-C in `Thread.is_alive` can make that false for good."""


class _ThisThread(threading.local):
    owner: Owner | None = None  # while no event loop is running
    life: _ThreadLife | None = None


class _Loops:
    """`may_run()` is true if this thread may be running an event loop. It runs no Python code."""

    __slots__ = ("may_run",)

    def __init__(self) -> None:
        # Importing asyncio here would take as long as importing all the rest.
        self.may_run: Callable[[], object] = partial(sys.modules.get, "asyncio.tasks")


this_thread, loops = _ThisThread(), _Loops()
_known = WeakKeys[object, Owner]()


def current_owner() -> Owner:
    if loops.may_run() and (task := _current_task()):
        return _known.get(task) or _owner_of_task(task)
    return this_thread.owner or _owner_on_thread()


def _current_task() -> object:
    asyncio: Any = sys.modules.get("asyncio")
    if not hasattr(asyncio, "current_task"):  # another thread is still importing it
        return None
    loops.may_run = asyncio._get_running_loop
    return (loop := loops.may_run()) and asyncio.current_task(loop)


def _stack() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back


def _owner_of_task(task: object) -> Owner:
    """A notebook may run each cell as a task, but they are one program."""
    if any(frame.f_code.co_qualname == "InteractiveShell.run_code" for frame in _stack()):
        _known[task] = this_thread.owner or _owner_on_thread()
    return _owner_of(task, methodcaller("done"))


def _owner_on_thread() -> Owner:
    """A pool does not say which job it is running, but the stack does. Dask's pools are alike."""
    is_pooled = False
    for frame in _stack():
        if frame.f_code.co_qualname == "_WorkItem.run" and (
            future := getattr(frame.f_locals.get("self"), "future", None)
        ):
            return _owner_of_job(future)
        is_pooled |= frame.f_globals.get("__name__") == "concurrent.futures.thread"
    life = this_thread.life = this_thread.life or _ThreadLife()
    owner = _owner_of(life, lambda life: False)
    owner.is_main_thread = threading.get_ident() == threading.main_thread().ident
    if not is_pooled:  # or its jobs would all belong to the pool's initializer
        this_thread.owner = owner
    return owner


def _owner_of_job(future: Any) -> Owner:
    owner = _owner_of(future, _is_finished)
    if not _is_finished(future):  # or this is one of its callbacks
        this_thread.owner = owner
        future.add_done_callback(_end_job)  # which this thread calls, before its next job
    return owner


def _is_finished(future: Any) -> bool:
    """Ctrl-C in `Future.done` can leave the future locked."""
    return bool(future._state == "FINISHED")


def _end_job(future: object) -> None:
    this_thread.owner = None


def _owner_of(subject: object, is_done: Callable[[Any], bool]) -> Owner:
    if subject not in _known:
        _known[subject] = Owner(subject, is_done)
    return _known[subject]
