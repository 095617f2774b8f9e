"""Events and timers: knowing when device work has ended."""

import time
from collections.abc import Callable, Generator
from typing import Any, Self

from clraw._base.errors import StateError
from clraw._base.lifetime import Handle, Resource
from clraw._base.waiting import pause_after, watcher
from clraw._runtime.failures.owners import Owner, current_owner
from clraw._runtime.runtime import Runtime


class Event(Resource):
    """The end of some device work. Wait for it, `await` it, or have it call back."""

    def __init__(self, handle: Handle, context: Any) -> None:
        self.context = context
        self._runtime: Runtime = context._runtime
        self._maker, self._time = current_owner(), next(self._runtime.tracker.clock)
        super().__init__(handle, context)

    @property
    def done(self) -> bool:
        """Whether the work has ended. If it failed, `wait` says how."""
        return self._runtime.queue.wait(self._live(), 0)

    def wait(self, timeout: float | None = None) -> None:
        """Block until the work has ended, or raise TimeoutError after `timeout` seconds.

        Raises KernelError or DriverError if the work has failed, or earlier work that it used or
        that the caller started.
        """
        self._wait(timeout, current_owner())

    def _wait(self, timeout: float | None, caller: Owner) -> None:
        handle, runtime = self._live(), self._runtime
        if not runtime.queue.wait(handle, timeout):
            raise TimeoutError(f"{self!r} did not end within {timeout} seconds")
        runtime.queue.after_wait()
        work = vars(handle).get("work")
        if runtime.tracker.update() or (work and work.failures):
            runtime.tracker.raise_for_event(caller, self._time, work)
        runtime.queue.raise_failure(handle)

    def __await__(self) -> Generator[Any, None, None]:
        import asyncio

        start = time.monotonic()
        while not self.done:
            yield from asyncio.sleep(pause_after(time.monotonic() - start)).__await__()
        # `gather` and `wait_for` make a task that only waits, on behalf of their caller.
        waiting = (task := asyncio.current_task()) and task.get_coro()
        is_proxy = getattr(waiting, "__name__", "") == "_wrap_awaitable"
        self._wait(None, self._maker if is_proxy else current_owner())

    def add_done_callback(self, callback: Callable[[Self], object]) -> None:
        """Call `callback(event)` on another thread when the work ends. An exception is logged."""
        if not callable(callback):
            raise TypeError(f"a callback must be callable, got {callback!r}")
        handle, queue = self._live(), self._runtime.queue
        watcher.watch(lambda: queue.wait(handle, 0), lambda: callback(self))


class Timer:
    """Times the device work of a `with` block, from an idle device until it is idle again."""

    def __init__(self, finish: Callable[[], None]) -> None:
        self._finish = finish
        self._seconds: float | None = None

    def __enter__(self) -> Self:
        self._finish()
        self._seconds = None
        self._start = time.perf_counter()
        return self

    def __exit__(self, error_type: object, *error: object) -> None:
        if error_type is None:
            self._finish()
            self._seconds = time.perf_counter() - self._start

    @property
    def seconds(self) -> float:
        """How long the block took by the wall clock. Raises StateError until it has completed."""
        if self._seconds is None:
            raise StateError("a timer has its seconds once its `with` block has completed")
        return self._seconds

    def __repr__(self) -> str:
        return "<Timer>" if self._seconds is None else f"<Timer {self._seconds:.6f} s>"
