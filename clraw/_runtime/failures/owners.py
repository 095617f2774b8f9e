"""Who a launch belongs to: an asyncio task, a job of a pool, or else a thread."""

import sys
import threading
import weakref
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from operator import methodcaller
from types import FrameType
from typing import Any

from clraw._base.weak import WeakKeys
from clraw._runtime.failures.tasks import awaiting, awaiting_job, is_main_task, is_to_thread, stack


class Owner:
    """It has ended once its `subject`, which it does not keep alive, is gone or `is_done`."""

    __slots__ = ("_is_done", "ancestors", "is_main_thread", "subject")

    def __init__(self, subject: object, is_done: Callable[[Any], bool]) -> None:
        self.subject, self._is_done = weakref.ref(subject), is_done
        self.is_main_thread = False
        self.ancestors: frozenset[Owner] = frozenset()  # those that started it, or await it

    @property
    def has_ended(self) -> bool:
        return (subject := self.subject()) is None or self._is_done(subject)

    def is_heir_of(self, other: "Owner") -> bool:
        """Whether this must be told of the other's failures, since that can no longer wait."""
        return (self.is_main_thread or self in other.ancestors) and other.has_ended

    def add_parents(self, parents: Iterable["Owner"]) -> None:
        found = {one for parent in parents for one in (parent, *parent.ancestors)}
        self.ancestors |= {one for one in found - {self} if not one.has_ended}


class _ThreadLife:
    """It goes with its thread. Ctrl-C in `Thread.is_alive` can make that false for good."""


class _CountedJob:
    """A job of a `multiprocessing` pool. That has no future, but its worker's frame counts jobs."""

    def __init__(self, worker: FrameType) -> None:
        self.worker, self.line, self.number = worker, worker.f_lineno, _jobs_done(worker)
        self.owner = Owner(self, lambda job: job.worker.f_lineno != job.line)


class _ThisThread(threading.local):
    owner: Owner | None = None  # while no event loop is running, if it is known to be the same
    life: _ThreadLife | None = None
    counted_job: _CountedJob | None = None


class _Loops:
    """Once asyncio is imported, `may_run()` is true if this thread may be running an event loop."""

    __slots__ = ("may_run",)

    def __init__(self) -> None:
        # Importing asyncio here would take as long as importing all the rest.
        self.may_run: Callable[[], object] = object


this_thread, loops = _ThisThread(), _Loops()
_known = WeakKeys[object, Owner]()
# The last task that asked, and its owner. A new task inherits this from the one that starts it.
_last_task = ContextVar[tuple[Callable[[], object], Owner | None]](
    "clraw.task", default=(type(None), None)
)


def current_owner() -> Owner:
    if "asyncio.tasks" in sys.modules and loops.may_run() and (task := _current_task()):
        last, owner = _last_task.get()
        return owner if owner and last() is task else _enter_task(task, owner)
    return this_thread.owner or _owner_on_thread()


# The same as text, with no call of Python code unless a loop is running. It may give None instead.
QUICK_OWNER = (
    '(current_owner() if "asyncio.tasks" in modules and loops.may_run() else this_thread.owner)'
)
OWNER_NAMES = {
    "current_owner": current_owner,
    "modules": sys.modules,
    "loops": loops,
    "this_thread": this_thread,
}


def waiting_for(caller: Owner) -> list[Owner]:
    """The owners that await the calling one now, and so get any exception that it raises."""
    subject = caller.subject()
    tasks = awaiting_job(subject) if hasattr(subject, "_done_callbacks") else awaiting(subject)
    return [_owner_of_task(task) for task in tasks]


def _current_task() -> object:
    asyncio: Any = sys.modules.get("asyncio")
    if not hasattr(asyncio, "current_task"):  # another thread is still importing it
        return None
    loops.may_run = asyncio._get_running_loop
    return (loop := loops.may_run()) and asyncio.current_task(loop)


def _enter_task(task: object, starter: Owner | None) -> Owner:
    """A loop's main task is one program with its thread. So are a notebook's cells."""
    thread = this_thread.owner or _owner_on_thread()
    frames = stack(sys._getframe())
    is_cell = any(frame.f_code.co_qualname == "InteractiveShell.run_code" for frame in frames)
    if is_cell or (task not in _known and is_main_task(task)):
        _known[task] = thread
    if (owner := _owner_of_task(task)) is not thread:
        owner.add_parents([thread, starter or thread, *map(_owner_of_task, awaiting(task))])
    _last_task.set((weakref.ref(task), owner))
    return owner


def _owner_of_task(task: Any) -> Owner:
    """A main task may be on another thread, whose owner is not known from here."""
    if task not in _known and is_main_task(task):
        thread = getattr(task.get_loop(), "_thread_id", None)
        if thread == threading.main_thread().ident:
            return _main_thread
        if thread == threading.get_ident():
            return this_thread.owner or _owner_on_thread()
    return _owner_of(task, methodcaller("done"))


def _owner_on_thread() -> Owner:
    """A pool does not say which job it is running, but the stack does. Dask's pools are alike."""
    if (job := this_thread.counted_job) and _jobs_done(job.worker) == job.number:
        return job.owner
    is_pooled = False
    for frame in stack(sys._getframe()):
        name, module = frame.f_code.co_qualname, frame.f_globals.get("__name__")
        if name == "_WorkItem.run" and hasattr(item := frame.f_locals.get("self"), "future"):
            return _owner_of_job(item)
        if name == "worker" and module == "multiprocessing.pool":
            job = this_thread.counted_job = _CountedJob(frame)
            return job.owner
        is_pooled |= module == "concurrent.futures.thread"
    life = this_thread.life = this_thread.life or _ThreadLife()
    is_main = threading.get_ident() == threading.main_thread().ident
    owner = _main_thread if is_main else _owner_of(life, lambda life: False)
    if not is_pooled:  # or its jobs would all belong to the pool's initializer
        this_thread.owner = owner
    return owner


def _jobs_done(worker: FrameType) -> object:
    count = (variables := worker.f_locals).get("completed")
    if type(variables) is dict:  # a copy, which would keep the job's arguments alive
        variables.clear()
    return count


def _owner_of_job(item: Any) -> Owner:
    """A call by `to_thread` is a part of the task that makes it."""
    owner = _owner_of(future := item.future, _is_finished)
    if _is_finished(future):  # this is one of its callbacks
        return owner
    function = item.task[0] if hasattr(item, "task") else getattr(item, "fn", None)
    is_part = is_to_thread(function)
    is_from_loop = is_part or threading.current_thread().name.startswith("asyncio")
    parents = [_owner_of_task(one) for one in (awaiting_job if is_from_loop else awaiting)(future)]
    if is_part and parents:
        owner = parents[0]
    owner.add_parents(parents)
    future.add_done_callback(_end_job)  # which this thread calls, before its next job
    this_thread.owner = owner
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


_main_thread = Owner(this_thread, lambda life: False)
_main_thread.is_main_thread = True
