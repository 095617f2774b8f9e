"""The interceptor that makes a launch's temporary copies. Every context has it."""

from typing import Any, ClassVar

from clraw._base.lifetime import Handle
from clraw._runtime.backend import CommandQueue
from clraw._runtime.commands import Command, Copy, Launch, Submit, Transfer


class Copying:
    """No other work may come between the copies, since the copy back would undo what it wrote."""

    depth: ClassVar[int] = 3  # past the guard zones, which add copies

    def __init__(self, queue: CommandQueue) -> None:
        self._queue = queue

    def intercept(self, forward: Submit, command: Command) -> Any:
        if type(command) is Launch and command.copies:
            return self._queue.together(_launch_on_copies, forward, command)
        return forward(command)


def _launch_on_copies(forward: Submit, launch: Launch) -> Handle | None:
    def run(copy: Copy, is_back: bool, event: Handle | None) -> Any:
        args = copy.temporary, copy.original, is_back, event
        if not copy.memory:
            return launch.plan.copy(*args)
        return forward(Transfer("copy", copy.original.nbytes, launch.plan.copy, args, copy.memory))

    launch.plan.before_copies([copy[:2] for copy in launch.copies], launch.handles)
    for copy in launch.copies:
        run(copy, False, None)
    event: Handle | None = forward(launch)
    for copy in reversed(launch.copies):  # since a later one may be a copy of an earlier one
        if copy.is_written:
            event = run(copy, True, event)
    return event
