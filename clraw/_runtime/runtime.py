"""A context's back end, interceptors and pending failures, which its objects share."""

import contextlib
import operator
import threading
from functools import partial
from typing import Any, ClassVar, Protocol

from clraw._base.errors import DriverError
from clraw._base.lifetime import process
from clraw._runtime.backend import Backend
from clraw._runtime.commands import Command, Submit
from clraw._runtime.failures import Failures

_RUN: Submit = operator.methodcaller("run")
_lock = threading.RLock()


class Interceptor(Protocol):
    """Sees each command before the back end does."""

    depth: ClassVar[int]  # the deeper, the nearer to the back end

    def intercept(self, forward: Submit, command: Command) -> Any:
        """Take a command, or return the result of `forward(command)`."""


class Runtime:
    """Every command goes to `submit`, but a fast launch makes none while `is_direct` holds."""

    def __init__(self, backend: Backend) -> None:
        self.capabilities, self.queue, self.buffers, self.images = backend[:4]
        self.compiler, self.make_profiler = backend.compiler, backend.make_profiler
        self.failures = Failures(backend.buffers)
        self.interceptors: list[Interceptor] = []
        self.submit = _RUN
        self.is_direct = True

    def add(self, interceptor: Interceptor, *, is_unique: bool = False) -> None:
        """It comes before others of its depth. With `is_unique`, only if there are none."""
        with _lock:
            if not (is_unique and type(interceptor) in map(type, self.interceptors)):
                self._chain([interceptor, *self.interceptors])

    def remove(self, interceptor: Interceptor) -> None:
        if not process.is_forked:  # which may have left the lock held
            with _lock:
                self._chain([other for other in self.interceptors if other is not interceptor])

    def _chain(self, interceptors: list[Interceptor]) -> None:
        submit, interceptors = _RUN, sorted(interceptors, key=operator.attrgetter("depth"))
        for interceptor in reversed(interceptors):
            submit = partial(interceptor.intercept, submit)
        self.interceptors, self.submit, self.is_direct = interceptors, submit, not interceptors

    def finish(self) -> None:
        """Wait for all work so far, and raise its first failure."""
        is_idle = False
        if self.failures.pending:  # the read that they need is itself a wait for the queue
            with contextlib.suppress(DriverError):  # whose cause the wait will raise
                is_idle = self.failures.read_status()
        self.queue.finish(is_idle=is_idle)
        self.after_wait()

    def after_wait(self) -> None:
        """Raise the first failure of the work that has been waited for."""
        self.queue.after_wait()
        self.failures.raise_first()

    def stop_after_fork(self) -> None:
        """Send each launch the general way, which refuses it."""
        self.is_direct = False
        self.buffers.pool.stop()

    def close(self) -> None:
        self.failures.close()
        self.images.close()
        self.buffers.close()
        self.queue.close()
