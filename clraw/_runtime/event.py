"""Events and timers: knowing when device work has ended."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, Self

from clraw._base.errors import StateError
from clraw._base.lifetime import Handle, Resource
from clraw._base.waiting import pause_after, wait_until, watcher

if TYPE_CHECKING:
    from clraw._runtime.context import AnyContext


class Event(Resource, ABC):
    """The end of some device work. Wait for it, `await` it, or have it call back."""

    def __init__(self, handle: Handle, context: AnyContext) -> None:
        self.context = context
        super().__init__(handle, context)

    @abstractmethod
    def _has_ended(self, handle: Handle) -> bool: ...

    def _wait(self, handle: Handle, timeout: float | None) -> bool:
        return wait_until(lambda: self._has_ended(handle), timeout)

    def _raise_failure(self, handle: Handle) -> None:
        self.context._waited()

    @property
    def done(self) -> bool:
        """Whether the work has ended. If it failed, `wait` says how."""
        return self._has_ended(self._live())

    def wait(self, timeout: float | None = None) -> None:
        """Block until the work has ended. Raise TimeoutError after `timeout` seconds."""
        handle = self._live()
        if not self._wait(handle, timeout):
            raise TimeoutError(f"{self!r} did not end within {timeout} seconds")
        self._raise_failure(handle)

    def __await__(self) -> Generator[Any, None, None]:
        import asyncio

        start = time.monotonic()
        while not self.done:
            yield from asyncio.sleep(pause_after(time.monotonic() - start)).__await__()
        self.wait()

    def add_done_callback(self, callback: Callable[[Self], object]) -> None:
        """Call `callback(event)` on another thread when the work ends. An exception is logged."""
        if not callable(callback):
            raise TypeError(f"a callback must be callable, got {callback!r}")
        handle = self._live()
        watcher.watch(lambda: self._has_ended(handle), lambda: callback(self))


class Timer:
    """Times the device work of a `with` block, from an idle device until it is idle again."""

    def __init__(self, context: AnyContext) -> None:
        self._context = context
        self._seconds: float | None = None

    def __enter__(self) -> Self:
        self._context.finish()
        self._seconds = None
        self._start = time.perf_counter()
        return self

    def __exit__(self, error_type: object, *error: object) -> None:
        if error_type is None:
            self._context.finish()
            self._seconds = time.perf_counter() - self._start

    @property
    def seconds(self) -> float:
        if self._seconds is None:
            raise StateError("a timer has its seconds once its `with` block has completed")
        return self._seconds

    def __repr__(self) -> str:
        return "<Timer>" if self._seconds is None else f"<Timer {self._seconds:.6f} s>"
