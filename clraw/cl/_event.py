"""Events: of commands, and those that the user completes."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from clraw._base.errors import Error, StateError
from clraw._base.lifetime import Handle, Resource, process
from clraw._base.messages import describe
from clraw._runtime import event
from clraw.api import opencl as c
from clraw.cl._backend.commands import CANCELLED, Hold, status_of
from clraw.cl._backend.turns import release
from clraw.cl._driver import call, create
from clraw.cl._info import Queried


class Event(event.Event, Queried, queries=("clGetEventInfo", "clGetEventProfilingInfo")):
    """The end of a command. On a profiling queue, `command_start` and its kin are nanoseconds."""

    def _subject(self, function: str) -> tuple[object, ...]:
        handle = self._live()  # which may be that of a copy that follows the launch
        return (vars(handle).get("timed", handle) if "Profiling" in function else handle,)

    def _summary(self) -> str:
        try:
            if (handle := self._handle) is None or process.is_forked:
                return ""
            status = status_of(handle)
        except Error:  # its context is lost
            return "failed"
        return "pending" if status > 0 else "failed" if status else "done"

    @property
    def seconds(self) -> float:
        """How long the command ran. This waits for it, and needs a queue with `profiling=True`."""
        self.wait()
        if "command_end" not in self.info():
            raise StateError(f"{self!r} has no times: use ctx.new_queue(profiling=True)")
        return float(self.command_end - self.command_start) * 1e-9


class UserEvent(Event):
    """Holds back the commands that come `after=` it, until `complete` is called."""

    def __init__(self, context: Any) -> None:
        parent = context._live()
        self._open_events: set[int] = parent.open_events
        value = create(c.api.clCreateUserEvent, parent)
        self._hold = hold = Hold()
        handle = Handle(value, partial(_abandon, self._open_events, hold), parent)
        vars(handle)["holders"] = {hold}
        super().__init__(handle, context)
        self._open_events.add(value)

    @property
    def seconds(self) -> float:
        raise StateError(f"{self!r} is no command, so it has no times")

    def complete(self) -> None:
        """Let the waiting commands run. Raises StateError if this has ended already."""
        release(self.context._buffers.queue, self._live(), partial(self._end, c.CL_COMPLETE))

    def fail(self) -> None:
        """Cancel the waiting commands. Waiting for them raises DriverError."""
        self._end(CANCELLED)

    def _end(self, status: int) -> None:
        if self.done:
            raise StateError(f"{self!r} has already ended")
        handle = self._live()  # the thread that this wakes may close it at once
        call(c.api.clSetUserEventStatus, handle, status)
        self._hold.is_open = False
        self._open_events.discard(handle.value)


def _abandon(open_events: set[int], hold: Hold, value: int) -> None:
    # Nobody can complete it any more, and whatever waits for it would hang.
    if value in open_events:
        c.api.clSetUserEventStatus(value, CANCELLED)
    hold.is_open = False
    open_events.discard(value)
    c.api.clReleaseEvent(value)


def wait_list(after: Event | Iterable[Event], context: Any) -> list[Event]:
    events = [after] if isinstance(after, Resource) or not isinstance(after, Iterable) else [*after]
    for given in events:
        if not isinstance(given, Event):
            raise TypeError(f"after= takes events, as from launch.enqueue, got {describe(given)}")
        if given.context is not context:
            raise StateError(f"{given!r} belongs to another context, {given.context!r}")
    return events
