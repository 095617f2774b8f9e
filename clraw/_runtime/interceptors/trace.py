"""Timing one context's launches and transfers, for the traces that are under way."""

from __future__ import annotations

import math
import threading
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from clraw._runtime.interceptors.base import Layer
from clraw._types.box import Box

if TYPE_CHECKING:
    from clraw._runtime.context import AnyContext

_T = TypeVar("_T")

# By the name of the function that moves the bytes. A test holds this to the calls of `_transfer`.
_KINDS: dict[str, str | None] = {
    "_upload": "upload",
    "_download": "download",
    "_fill": "fill",
    "_zero": "fill",
    "_copy": "copy",
    "_copy_box": "copy",
    "_copy_in_line": "copy",
    "_from_buffer": "copy",
    "_from_image": "copy",
    "_to_buffer": "copy",
    **dict.fromkeys(("_sync", "_fetch", "_replay")),  # which only lead to others
}
_LEAST_SWEPT = 64


@dataclass(slots=True, eq=False)
class Span:
    """One launch or transfer. `start` is on its tracer's clock, and None until it has run."""

    tracer: Tracer
    kind: str
    name: str
    nbytes: int
    queue: str = "default queue"
    start: int | None = None
    nanoseconds: int = 0
    is_on_host: bool = False  # and so by `time.perf_counter_ns`, whatever the tracer's clock


class Tracer(Layer):
    """The lowest layer, which sees only what really runs. All traces share it."""

    depth = 2

    def __init__(self, context: AnyContext, report: Callable[[Span], None]) -> None:
        self.device_name = context.device.name
        self.offset = 0  # from the device's clock to `time.perf_counter_ns`
        self.pending: dict[Span, Any] = {}  # with the driver's objects that will tell their times
        self._report = report
        self._until_sweep = _LEAST_SWEPT
        self._busy: set[int] = set()  # threads in a span: what that starts in turn is part of it
        super().__init__(context)
        context._tracer = self

    def remove(self) -> None:
        if (context := self._context()) and context._tracer is self:
            context._tracer = None
            super().remove()

    @property
    def is_orphaned(self) -> bool:
        """Whether its context has been closed or dropped."""
        return not ((context := self._context()) and context._handle)

    @abstractmethod
    def _time_launch(self, span: Span, *launch: Any) -> Any:
        """Run `_submit(*launch)`, and have `span` get its times."""

    @abstractmethod
    def _time_transfer(self, span: Span, move: Callable[..., Any], *args: Any) -> Any:
        """Run `move(*args)`, and have `span` get its times."""

    @abstractmethod
    def sweep(self) -> None:
        """Start to take the spans that have ended out of `pending`. This never waits."""

    @abstractmethod
    def wait(self, span: Span) -> None:
        """Take a span out of `pending`, unless that might take for ever."""

    def submit(self, kernel: Any, plan: Any, values: Sequence[Any], with_event: bool) -> Any:
        launch = kernel, plan, values, with_event
        if plan.grid.is_empty or threading.get_ident() in self._busy:
            return self._submit(*launch)
        return self._run(self._time_launch, Span(self, "launch", kernel.name, 0), *launch)

    def transfer(self, move: Callable[..., object], *args: Any) -> object:
        if kind := _KINDS.get(getattr(move, "__name__", "")):
            nbytes = _nbytes_moved(getattr(move, "__self__", None), args)
            return self.timed(kind, nbytes, self._transfer, move, *args)
        return self._transfer(move, *args)

    def timed(self, kind: str, nbytes: int, move: Callable[..., _T], *args: Any) -> _T:
        """Run a transfer."""
        if threading.get_ident() in self._busy:
            return move(*args)
        result: _T = self._run(self._time_transfer, Span(self, kind, kind, nbytes), move, *args)
        return result

    def _run(self, time: Callable[..., Any], span: Span, *work: Any) -> Any:
        try:
            self._busy.add(threading.get_ident())
            result = time(span, *work)
        finally:
            self._busy.discard(threading.get_ident())
        self._report(span)
        self._until_sweep -= 1
        if self._until_sweep <= 0:
            self.sweep()
            self._until_sweep = max(len(self.pending) // 2, _LEAST_SWEPT)
        return result


def _nbytes_moved(owner: object, args: Sequence[Any]) -> int:
    if isinstance(box := args[0], Box):  # of an image's pixels, or of a buffer's bytes
        return math.prod(box.shape) * getattr(owner, "_pixel_nbytes", 1)
    return next(int(it.nbytes) for it in (owner, *args) if hasattr(it, "nbytes"))
