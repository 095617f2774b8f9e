"""A back end's side of a trace: the device's times for each command."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from clraw._runtime.commands import Launch, Transfer


class Span:
    """One launch or transfer in a trace."""

    queue = "default queue"
    start: int | None = None  # in nanoseconds by the device's clock, once it has run
    nanoseconds = 0
    is_on_host = False  # and so timed by `time.perf_counter_ns`

    def __init__(self, profiler: Profiler, kind: str, name: str, nbytes: int) -> None:
        self.profiler, self.kind, self.name, self.nbytes = profiler, kind, name, nbytes


class Profiler(ABC):
    def __init__(self, device_name: str) -> None:
        self.device_name = device_name
        self.offset = 0  # from the device's clock to `time.perf_counter_ns`
        self.pending: dict[Span, Any] = {}  # with the driver's objects that will tell their times

    @abstractmethod
    def time(self, span: Span, command: Launch | Transfer) -> Any:
        """Run a command and return its result. Give the span its times, or make it pending."""

    @abstractmethod
    def sweep(self) -> None:
        """Start to give their times to the pending spans that have ended. This never waits."""

    @abstractmethod
    def wait(self, span: Span) -> None:
        """Give a pending span its times, unless that might take for ever."""

    def stop(self) -> None:  # noqa: B027
        """Free what was only needed to time more commands."""
