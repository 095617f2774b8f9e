"""The interceptor that gives each launch and transfer its ticket. Every context has it."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeGuard

from clraw._runtime.commands import Command, Launch, Submit, Transfer
from clraw._runtime.failures.owners import current_owner
from clraw._runtime.failures.tracker import Tracker
from clraw._runtime.failures.work import Operation, start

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
        if (tracker.unchecked or tracker.marked or tracker.open_events) and _overwrites(command):
            return self.transfer(command.memory, command.nbytes, forward, command)
        return forward(command)

    def _launch(self, forward: Submit, launch: Launch) -> Any:
        tracker, operation = self._tracker, launch.operation
        may_be_held = bool(tracker.open_events)
        if not (operation.can_fail or may_be_held or tracker.unchecked or tracker.marked):
            if operation.constants:
                launch = launch._replace(values=(*launch.values, *operation.constants))
            return forward(launch)
        key = current_owner() if operation.can_fail or may_be_held else None, operation
        take = tracker.own_ticket if launch.with_event or may_be_held else tracker.ticket
        work, _ = ticket = take((*key, *launch.spans))
        launch = launch._replace(values=(*launch.values, *work.values), ticket=ticket)
        event = start(ticket, forward, launch) if may_be_held else forward(launch)
        if event:
            event.work = work
        return event

    def transfer(
        self, memory: Sequence[Any], nbytes: int, move: Callable[..., Any], *args: Any
    ) -> Any:
        """Call `move(*args)`, which writes `nbytes` of the first of some buffers and images."""
        operation = _WHOLE if nbytes == memory[0].nbytes else PARTIAL
        tracker, spans = self._tracker, [one._get_span() for one in memory]
        if tracker.open_events:
            ticket = tracker.own_ticket((current_owner(), operation, *spans))
            result = start(ticket, move, *args)
        else:
            ticket = tracker.ticket((None, operation, *spans))
            result = move(*args)
        ticket[0].last, ticket[0].replaces = next(tracker.clock), operation is _WHOLE
        return result


def _overwrites(command: Command) -> TypeGuard[Transfer]:
    return type(command) is Transfer and command.kind != "download" and not command.is_initial
