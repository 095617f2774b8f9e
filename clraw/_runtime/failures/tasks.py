"""Which asyncio tasks are waiting for a task or a pool's job. Only its callbacks tell."""

import sys
from collections.abc import Iterator
from contextvars import Context
from functools import partial
from types import FrameType
from typing import Any

from clraw._base.waiting import wait_until

_HANDOVER_SECONDS = 1.0


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def is_main_task(task: Any) -> bool:
    """Whether `asyncio.run` or `run_until_complete` was called for it."""
    names = (getattr(callback, "__qualname__", "") for callback in _callbacks(task))
    return any("run_until_complete" in name for name in names)


def is_to_thread(function: object) -> bool:
    """Whether a pool's job is what `asyncio.to_thread` makes."""
    return type(function) is partial and type(getattr(function.func, "__self__", None)) is Context


def awaiting(future: Any) -> list[Any]:
    """The tasks that await a future, nearest first, also through `gather` or other tasks."""
    asyncio: Any = sys.modules.get("asyncio")
    if not hasattr(asyncio, "to_thread"):  # it is not loaded, or not yet all of it
        return []
    found, seen = [future], {id(future)}
    for one in found:
        for callback in _callbacks(one):
            for other in _targets(callback):
                if isinstance(other, asyncio.Future) and id(other) not in seen:
                    seen.add(id(other))
                    found.append(other)
    return [one for one in found[1:] if isinstance(one, asyncio.Task)]


def awaiting_job(future: Any) -> list[Any]:
    """The same for a pool's job, which may start before the task that submits it can await it."""
    wait_until(lambda: awaiting(future) or not _is_submitting(), _HANDOVER_SECONDS)
    return awaiting(future)


def _is_submitting() -> bool:
    return any(
        frame.f_code.co_name in ("to_thread", "run_in_executor")
        for top in sys._current_frames().values()
        for frame in stack(top)
    )


def _callbacks(future: Any) -> list[Any]:
    if hasattr(future, "_done_callbacks"):  # a pool's
        return list(future._done_callbacks)
    return [callback for callback, _ in getattr(future, "_callbacks", None) or ()]


def _targets(callback: Any) -> Iterator[object]:
    """What a callback may wake: its own task, its task group's, or a future that it completes."""
    if type(callback) is partial:
        yield from callback.args
        yield from _targets(callback.func)
    yield (subject := getattr(callback, "__self__", None))
    yield getattr(subject, "_parent_task", None)
    if getattr(callback, "__module__", None) in ("asyncio.tasks", "asyncio.futures"):
        for cell in getattr(callback, "__closure__", None) or ():
            try:
                yield cell.cell_contents
            except ValueError:  # it is empty
                continue
