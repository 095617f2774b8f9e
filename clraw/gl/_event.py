"""Fences as events."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from clraw._runtime import event
from clraw.gl._thread.runner import Guest

if TYPE_CHECKING:
    from clraw.gl._context import Context


class Event(event.Event):
    """The end of all work in a context up to some point."""

    context: Context

    def __init__(self, context: Context) -> None:
        super().__init__(context._runner.fence(context._live()), context)

    @property
    def handle(self) -> int:
        """The `GLsync`."""
        fence = self._live()
        return self.context._call(lambda: fence.value)

    def _has_ended(self, handle: Any) -> bool:
        runner = self.context._runner
        if not handle.ended.is_set() and runner.is_here():
            runner.call(runner.poll)
        return bool(handle.ended.is_set())

    def _wait(self, handle: Any, timeout: float | None) -> bool:
        if self.context._runner.is_here():
            return super()._wait(handle, timeout)
        return bool(handle.ended.wait(timeout))

    def _summary(self) -> str:
        fence: Any = self._handle
        return "" if fence is None else "done" if fence.ended.is_set() else "pending"

    def add_done_callback(self, callback: Callable[[Self], object]) -> None:
        """Call `callback(event)` on another thread when the work ends. An exception is logged.

        In an adopted context this first waits for the work, since no other thread can watch it.
        """
        if isinstance(self.context._runner, Guest):
            self._wait(self._live(), None)
        super().add_done_callback(callback)
