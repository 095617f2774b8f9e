"""Events: of commands, and those that the user completes."""

from collections.abc import Iterable
from typing import Any

from clraw._base.errors import Error, StateError
from clraw._base.lifetime import Resource, process
from clraw._base.messages import describe
from clraw._runtime import event
from clraw.cl._backend.commands import CANCELLED, Hold, status_of
from clraw.cl._backend.turns import release
from clraw.cl._backend.user_events import end_user_event, new_user_event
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
        super().__init__(new_user_event(context._live(), Hold()), context)

    @property
    def seconds(self) -> float:
        raise StateError(f"{self!r} is no command, so it has no times")

    def complete(self) -> None:
        """Let the waiting commands run. Raises StateError if this has ended already."""
        event = self._open()
        self._runtime.tracker.release(event.hold.works.copy())
        release(self.context._buffers.queue, event)

    def fail(self) -> None:
        """Cancel the waiting commands. Waiting for them raises DriverError."""
        end_user_event(self._open(), CANCELLED)

    def _open(self) -> Any:
        """The Handle, to keep, since the thread that this wakes may close the event at once."""
        if self.done:
            raise StateError(f"{self!r} has already ended")
        return self._live()


def wait_list(after: Event | Iterable[Event], context: Any) -> list[Event]:
    events = [after] if isinstance(after, Resource) or not isinstance(after, Iterable) else [*after]
    for given in events:
        if not isinstance(given, Event):
            raise TypeError(f"after= takes events, as from launch.enqueue, got {describe(given)}")
        if given.context is not context:
            raise StateError(f"{given!r} belongs to another context, {given.context!r}")
    return events
