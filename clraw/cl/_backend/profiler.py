"""Device times from profiling events.

Profiling slows a queue and cannot be turned on later, so a traced command runs on a profiling twin
of its queue. It waits for a marker on its own queue, and a barrier there waits for it. The two
hold its place, for whatever else uses that queue.
"""

from __future__ import annotations

import contextlib
import ctypes
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from clraw._base.errors import Error
from clraw._base.lifetime import Handle
from clraw._runtime.interceptors import trace as tracer
from clraw._runtime.interceptors.trace import Span
from clraw.api import opencl as c
from clraw.cl._backend.commands import (
    detour,
    enqueue_here,
    marker,
    open_user_events,
    settle,
    status_of,
)
from clraw.cl._driver import call
from clraw.cl._queue import open_queue

_TIMED = tuple(f"clEnqueue{it}" for it in ("NDRange", "Read", "Write", "Copy", "Fill"))
_MOST_TWINS = 64


class _Run(NamedTuple):
    """A span's commands on one queue."""

    asked_at: int  # by the host's clock, just before the first was queued
    first: Handle
    last: Handle


class _Twin:
    """A profiling queue that runs another's commands."""

    def __init__(self, context: Any, is_unordered: bool) -> None:
        flags = {"out_of_order": is_unordered, "profiling": True}
        self.queue = open_queue(context._live(), context.device, **flags)
        self._scratch = context._heap().buffer(1) if is_unordered else None

    def turn_on(self, queue: Handle) -> Handle:
        """An event for when the queue would start a command."""
        if self._scratch is None:
            return marker(queue)
        # Out of order, only barriers hold one back. A marker would wait for everything.
        return enqueue_here(queue, c.api.clEnqueueFillBuffer, (self._scratch, b"\0", 1, 0, 1), ())

    def join(self, queue: Handle, event: Handle) -> None:
        """Make a command count as one of the queue's own."""
        if self._scratch is None:
            enqueue_here(queue, c.api.clEnqueueBarrierWithWaitList, (), [event])
        else:
            marker(queue, [event])


class Tracer(tracer.Tracer):
    def __init__(self, context: Any, report: Callable[[Span], None]) -> None:
        self._twins: dict[tuple[int, bool], _Twin] = {}
        self._numbers: dict[int, int] = {}  # of the user's own queues
        super().__init__(context, report)

    def _time_launch(self, span: Span, *launch: Any) -> Any:
        return self._time_transfer(span, self._submit, *launch)

    def _time_transfer(self, span: Span, move: Callable[..., Any], *args: Any) -> Any:
        runs: dict[int, _Run] = {}
        start = time.perf_counter_ns()
        try:
            detour.set(partial(self._enqueue, span, runs))
            result = move(*args)
        finally:
            detour.set(None)
        if runs:
            self.pending[span] = list(runs.values())
        else:  # a CPU's new memory gets its contents with no command
            span.queue, span.is_on_host = "transfers", True
            span.start, span.nanoseconds = start, time.perf_counter_ns() - start
        return result

    def _enqueue(
        self,
        span: Span,
        runs: dict[int, _Run],
        queue: Handle,
        function: Callable[..., int],
        args: Sequence[Any],
        after: Sequence[Handle],
    ) -> Handle:
        if not function.__name__.startswith(_TIMED):
            return enqueue_here(queue, function, args, after)
        if not runs:
            span.queue = self._name_of(queue, span)
        flags = _ask(c.api.clGetCommandQueueInfo, queue, c.CL_QUEUE_PROPERTIES)
        if flags & c.CL_QUEUE_PROFILING_ENABLE:
            asked_at, event = time.perf_counter_ns(), enqueue_here(queue, function, args, after)
        else:
            twin = self._twin(queue, bool(flags & c.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE))
            after = [twin.turn_on(queue), *after]
            try:
                asked_at = time.perf_counter_ns()
                event = enqueue_here(twin.queue, function, args, after)
                twin.join(queue, event)
            except KeyboardInterrupt:  # the command may have started all the same
                twin.join(queue, marker(twin.queue))
                raise
        runs[queue.value] = runs.get(queue.value, _Run(asked_at, event, event))._replace(last=event)
        return event

    def _name_of(self, queue: Handle, span: Span) -> str:
        if queue.value == self._context()._queue().value:
            return span.queue
        if span.kind not in ("launch", "copy"):
            return "transfers"
        return f"queue {self._numbers.setdefault(queue.value, len(self._numbers) + 1)}"

    def _twin(self, queue: Handle, is_unordered: bool) -> _Twin:
        key = queue.value, is_unordered
        if twin := self._twins.get(key):
            return twin
        if len(self._twins) >= _MOST_TWINS:  # most are then for queues that are gone
            self._twins.clear()
        return self._twins.setdefault(key, _Twin(self._context(), is_unordered))

    def sweep(self) -> None:
        for span in list(self.pending):
            self._read(span)

    def wait(self, span: Span) -> None:
        if not open_user_events:  # which this very thread may be the one to complete
            for run in self.pending.get(span, ()):
                settle(run.last)
        self._read(span)

    def _read(self, span: Span) -> None:
        runs = self.pending.get(span, ())
        with contextlib.suppress(Error):  # a command that failed has no times
            if not runs or any(status_of(run.last) > 0 for run in runs):
                return
            if not any(status_of(run.last) for run in runs):
                self._set_times(span, runs)
        self.pending.pop(span, None)

    def _set_times(self, span: Span, runs: Sequence[_Run]) -> None:
        ask = partial(_ask, c.api.clGetEventProfilingInfo)
        starts = [ask(run.first, c.CL_PROFILING_COMMAND_START) for run in runs]
        ends = [ask(run.last, c.CL_PROFILING_COMMAND_END) for run in runs]
        # Each command was queued a little after it was asked for, so the greatest is the truest.
        offset = runs[0].asked_at - ask(runs[0].first, c.CL_PROFILING_COMMAND_QUEUED)
        self.offset = max(offset, self.offset or offset)
        span.nanoseconds, span.start = sum(ends) - sum(starts), starts[0]

    def remove(self) -> None:
        super().remove()
        self._twins.clear()


def _ask(function: Callable[..., int], subject: Handle, query: int) -> int:
    reply = ctypes.c_uint64()
    call(function, subject, query, 8, ctypes.byref(reply), None)
    return reply.value
