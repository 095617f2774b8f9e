"""The interceptor that gives each launch and transfer its ticket. Every context has it."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeGuard

from clraw._runtime.commands import Command, Launch, Submit, Transfer
from clraw._runtime.failures.owners import current_owner
from clraw._runtime.failures.tracker import Tracker
from clraw._runtime.failures.work import Operation

# Transfers write the first of their memory: all of it, or a part.
_WHOLE, PARTIAL = Operation([0]), Operation([0])


class Tracking:
    depth: ClassVar[int] = 1  # past a recording, whose commands get tickets when they run

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker

    def intercept(self, forward: Submit, command: Command) -> Any:
        tracker = self._tracker
        if type(command) is Launch:
            return self._launch(forward, command)
        if (tracker.unchecked or tracker.marked) and _overwrites(command):
            return self.transfer(command.memory, command.nbytes, forward, command)
        return forward(command)

    def _launch(self, forward: Submit, launch: Launch) -> Any:
        tracker, operation = self._tracker, launch.operation
        if not (operation.can_fail or tracker.unchecked or tracker.marked):
            if operation.constants:
                launch = launch._replace(values=(*launch.values, *operation.constants))
            return forward(launch)
        key = current_owner() if operation.can_fail else None, operation, *launch.spans
        ticket = tracker.own_ticket(key) if launch.with_event else tracker.ticket(key)
        event = forward(launch._replace(values=(*launch.values, *ticket.values), ticket=ticket))
        if event:
            event.work = ticket.work
        return event

    def transfer(
        self, memory: Sequence[Any], nbytes: int, move: Callable[..., Any], *args: Any
    ) -> Any:
        """Call `move(*args)`, which writes `nbytes` of the first of some buffers and images."""
        operation = _WHOLE if nbytes == memory[0].nbytes else PARTIAL
        ticket = self._tracker.ticket((None, operation, *[one._get_span() for one in memory]))
        result = move(*args)
        ticket.work.last, ticket.work.replaces = self._tracker.clock.advance(), operation is _WHOLE
        return result


def _overwrites(command: Command) -> TypeGuard[Transfer]:
    return type(command) is Transfer and command.kind != "download" and not command.is_initial
