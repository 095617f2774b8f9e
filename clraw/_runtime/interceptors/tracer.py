"""The interceptor that times one context's launches and transfers, for all traces under way."""

import threading
import weakref
from collections.abc import Callable
from typing import Any, ClassVar

from clraw._runtime.commands import Command, Launch, Submit, Transfer
from clraw._runtime.profiler import Span
from clraw._runtime.runtime import Runtime

_LEAST_SWEPT = 64


class Tracer:
    depth: ClassVar[int] = 4  # the last, so that it sees only what really runs

    def __init__(self, runtime: Runtime, report: Callable[[Span], None]) -> None:
        self.profiler, self._report = runtime.make_profiler(), report
        self._runtime = weakref.ref(runtime)  # which holds this
        self._until_sweep = _LEAST_SWEPT
        self._busy: set[int] = set()  # threads in a span: what that starts in turn is part of it

    @property
    def is_orphaned(self) -> bool:
        """Whether its context has been closed or dropped."""
        return not ((runtime := self._runtime()) and runtime.queue._handle)

    def remove(self) -> None:
        if runtime := self._runtime():
            runtime.remove(self)
        self.profiler.stop()

    def intercept(self, forward: Submit, command: Command) -> Any:
        if (thread := threading.get_ident()) in self._busy:
            return forward(command)
        if type(command) is Transfer:
            span = Span(self.profiler, command.kind, command.kind, command.nbytes)
        elif type(command) is Launch and not command.plan.grid.is_empty:
            span = Span(self.profiler, "launch", command.executable.signature.name, 0)
        else:
            return forward(command)
        try:
            self._busy.add(thread)
            result = self.profiler.time(span, command)
        finally:
            self._busy.discard(thread)
        self._report(span)
        self._until_sweep -= 1
        if self._until_sweep <= 0:
            self.profiler.sweep()
            self._until_sweep = max(len(self.profiler.pending) // 2, _LEAST_SWEPT)
        return result
