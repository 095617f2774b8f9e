"""Device times from profiling events.

Profiling slows a queue and cannot be turned on later, so a traced command runs on a profiling queue
that stands beside its own. It waits for a marker on its own queue, and a barrier there waits for
it. The two hold its place, for whatever else uses that queue.
"""

import contextlib
import ctypes
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from clraw._base.errors import Error
from clraw._base.lifetime import Handle
from clraw._runtime import profiler
from clraw._runtime.commands import Launch, Transfer
from clraw._runtime.profiler import Span
from clraw.api import opencl as c
from clraw.cl._backend import commands
from clraw.cl._backend.commands import enqueue_here, marker, open_queue, status_of
from clraw.cl._backend.queue import CommandQueue
from clraw.cl._driver import call

_TIMED = tuple(f"clEnqueue{verb}" for verb in ("NDRange", "Read", "Write", "Copy", "Fill"))
_MOST_QUEUES = 64


class _Run(NamedTuple):
    """A span's commands on one queue."""

    asked_at: int  # by the host's clock, just before the first was queued
    first: Handle
    last: Handle


class _ProfilingQueue:
    """A profiling queue that runs another's commands."""

    def __init__(self, owner: CommandQueue, is_unordered: bool) -> None:
        flags = {"out_of_order": is_unordered, "profiling": True}
        self.queue = open_queue(owner._live(), owner.device, **flags)
        self._scratch = owner.heap().buffer(1) if is_unordered else None

    def ready_event(self, queue: Handle) -> Handle:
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


class Profiler(profiler.Profiler):
    def __init__(self, owner: CommandQueue) -> None:
        super().__init__(owner.device.name)
        self._owner = owner
        self._queues: dict[tuple[int, bool], _ProfilingQueue] = {}
        self._numbers: dict[int, int] = {}  # of the user's own queues

    def time(self, span: Span, command: Launch | Transfer) -> Any:
        runs: dict[int, _Run] = {}
        start = time.perf_counter_ns()
        try:
            commands.redirect.set(partial(self._enqueue, span, runs))
            result = command.run()
        finally:
            commands.redirect.set(None)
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
            beside = self._profiling_queue(
                queue, bool(flags & c.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
            )
            after = [beside.ready_event(queue), *after]
            try:
                asked_at = time.perf_counter_ns()
                event = enqueue_here(beside.queue, function, args, after)
                beside.join(queue, event)
            except KeyboardInterrupt:  # the command may have started all the same
                beside.join(queue, marker(beside.queue))
                raise
        runs[queue.value] = runs.get(queue.value, _Run(asked_at, event, event))._replace(last=event)
        return event

    def _name_of(self, queue: Handle, span: Span) -> str:
        if queue.value == self._owner.own().value:
            return span.queue
        if span.kind not in ("launch", "copy"):
            return "transfers"
        return f"queue {self._numbers.setdefault(queue.value, len(self._numbers) + 1)}"

    def _profiling_queue(self, queue: Handle, is_unordered: bool) -> _ProfilingQueue:
        key = queue.value, is_unordered
        if beside := self._queues.get(key):
            return beside
        if len(self._queues) >= _MOST_QUEUES:  # most are then for queues that are gone
            self._queues.clear()
        return self._queues.setdefault(key, _ProfilingQueue(self._owner, is_unordered))

    def sweep(self) -> None:
        for span in list(self.pending):
            self._read(span)

    def wait(self, span: Span) -> None:
        if not self._owner.may_stall():  # which this very thread may be the one to complete
            for run in self.pending.get(span, ()):
                commands.wait_for_event(run.last)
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

    def stop(self) -> None:
        self._queues.clear()


def _ask(function: Callable[..., int], subject: Handle, query: int) -> int:
    reply = ctypes.c_uint64()
    call(function, subject, query, 8, ctypes.byref(reply), None)
    return reply.value
