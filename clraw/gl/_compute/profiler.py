"""Device times from pairs of timestamps, since llvmpipe's GL_TIME_ELAPSED is wrong."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

from clraw._base.lifetime import Handle
from clraw._base.waiting import wait_until
from clraw._runtime.interceptors import trace as tracer
from clraw._runtime.interceptors.trace import Span
from clraw.api import opengl as g
from clraw.gl._kernel import submit
from clraw.gl._thread.driver import reply
from clraw.gl._thread.runner import Runner


class _Stamp(NamedTuple):
    asked_at: int  # by the host's clock
    query: Handle | None = None


class Tracer(tracer.Tracer):
    """A pending span has its two stamps, and its context's Handle to keep the runner going."""

    def __init__(self, context: Any, report: Callable[[Span], None]) -> None:
        self._runner: Runner = context._runner
        # With a toolkit's framebuffer, llvmpipe takes a timestamp only when it next draws.
        self._trusts_queries = context._is_ours or context.device.kind != "cpu"
        super().__init__(context, report)

    def _time_launch(self, span: Span, *launch: Any) -> Any:
        kernel, plan, values, with_event = launch
        alive, stamps = self._context()._live(), list[_Stamp]()
        # In one job, so that neither a build nor another thread's work comes in between.
        post = partial(self._runner.post, self._between_stamps, stamps)
        event = submit(kernel, plan, values, with_event, post)
        self.pending[span] = stamps, alive
        return event

    def _time_transfer(self, span: Span, move: Callable[..., Any], *args: Any) -> Any:
        alive, stamps = self._context()._live(), list[_Stamp]()
        self._runner.post(self._stamp, stamps)
        result = move(*args)
        self._runner.post(self._stamp, stamps)
        self.pending[span] = stamps, alive
        return result

    def sweep(self) -> None:
        if self.pending:
            self._runner.defer(self._read, list(self.pending))

    def wait(self, span: Span) -> None:
        if _alive := self.pending.get(span):
            spans = list(self.pending)
            wait_until(lambda: self._runner.call(self._read, spans) or span not in self.pending)

    # Jobs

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
