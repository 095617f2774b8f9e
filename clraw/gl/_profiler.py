"""Device times from pairs of timestamps, since llvmpipe's GL_TIME_ELAPSED is wrong."""

import ctypes
import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

from clraw._base.lifetime import Handle
from clraw._base.waiting import wait_until
from clraw._runtime import profiler
from clraw._runtime.commands import Launch, Transfer
from clraw._runtime.profiler import Span
from clraw.api import opengl as g
from clraw.gl._thread.driver import reply
from clraw.gl._thread.queue import CommandQueue


class _Stamp(NamedTuple):
    asked_at: int  # by the host's clock
    query: Handle | None = None


class Profiler(profiler.Profiler):
    """A pending span has its two stamps, and its context's Handle to keep the runner going."""

    def __init__(self, queue: CommandQueue) -> None:
        super().__init__(queue.device.name)
        self._queue, self._runner = queue, queue.runner
        # With a toolkit's framebuffer, llvmpipe takes a timestamp only when it next draws.
        self._trusts_queries = queue.is_ours or queue.device.kind != "cpu"

    def time(self, span: Span, command: Launch | Transfer) -> Any:
        alive, stamps, post = self._queue._live(), list[_Stamp](), self._runner.post
        if isinstance(command, Launch):
            # In one job, so that neither a build nor another thread's work comes in between.
            plan: Any = command.plan
            timed = partial(post, self._between_stamps, stamps)
            result = plan.submit(command.values, command.handles, command.with_event, timed)
        else:
            post(self._stamp, stamps)
            result = command.run()
            post(self._stamp, stamps)
        self.pending[span] = stamps, alive
        return result

    def sweep(self) -> None:
        if self.pending:
            self._runner.defer(self._read, list(self.pending))

    def wait(self, span: Span) -> None:
        if _alive := self.pending.get(span):
            spans = list(self.pending)
            wait_until(lambda: self._runner.call(self._read, spans) or span not in self.pending)

    # The rest runs as jobs.

    @cached_property
    def _period(self) -> int:
        """After how many nanoseconds the device's clock wraps, or 0 if it has none to use."""
        device = self._runner.device
        if device.es and "GL_EXT_disjoint_timer_query" not in device.extensions:
            return 0
        bits = reply(self._function("glGetQueryiv"), g.GL_TIMESTAMP, g.GL_QUERY_COUNTER_BITS)
        if not (self._trusts_queries and bits):
            return 0
        now = self._runner.driver.integer(g.GL_TIMESTAMP)
        self.offset = time.perf_counter_ns() - now
        return 1 << bits

    def _function(self, name: str) -> Any:
        return getattr(self._runner.driver.gl, name + "EXT" * self._runner.device.es)

    def _between_stamps(self, stamps: list[_Stamp], job: Callable[..., None], *args: Any) -> None:
        self._stamp(stamps)
        job(*args)
        self._stamp(stamps)

    def _stamp(self, stamps: list[_Stamp]) -> None:
        """Add a query, or else the host's time once all earlier work has ended."""
        if not self._period:
            self._runner.driver.gl.glFinish()
            return stamps.append(_Stamp(time.perf_counter_ns()))
        name = reply(self._function("glGenQueries"), 1, kind=ctypes.c_uint32)
        delete = self._function("glDeleteQueries"), 1, ctypes.byref(ctypes.c_uint32(name))
        runner = self._runner
        query = Handle(name, lambda _: runner.defer(*delete))
        self._function("glQueryCounter")(name, g.GL_TIMESTAMP)
        stamps.append(_Stamp(time.perf_counter_ns(), query))

    def _read(self, spans: list[Span]) -> None:
        for span in spans:
            stamps, _ = self.pending.get(span, ((), None))
            if len(stamps) == 2:  # or its job has failed
                if self._period and not self._ask(stamps[1].query, g.GL_QUERY_RESULT_AVAILABLE):
                    return
                start, end = map(self._time_of, stamps)
                span.nanoseconds, span.start = end - start, start
            self.pending.pop(span, None)

    def _time_of(self, stamp: _Stamp) -> int:
        """By a clock that never wraps. The host's tells how often the device's has."""
        if stamp.query is None:
            return stamp.asked_at
        reading = self._ask(stamp.query, g.GL_QUERY_RESULT)
        return reading + self._period * round(
            (stamp.asked_at - self.offset - reading) / self._period
        )

    def _ask(self, query: Handle, what: int) -> int:
        return reply(
            self._function("glGetQueryObjectui64v"), query.value, what, kind=ctypes.c_uint64
        )
