"""The records in which work passes through a context's interceptors to its back end."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from clraw._base.lifetime import Handle, Resource
from clraw._runtime.executable import Executable, Plan
from clraw._runtime.failures.work import Operation, Span, Ticket
from clraw._runtime.region import Region
from clraw._runtime.signature import Param

TransferKind: TypeAlias = Literal["upload", "download", "fill", "copy"]


class Command(Protocol):
    """A Launch, a Transfer, or something that leads to those, such as a replay."""

    def run(self) -> Any: ...


Submit: TypeAlias = Callable[[Command], Any]


class Copy(NamedTuple):
    """Memory that a launch uses in place of an argument's own."""

    temporary: Region
    original: Region
    is_written: bool  # and so copied back
    memory: tuple[
        Resource, ...
    ] = ()  # the two, if they are buffers. Only then does a trace show it


class Launch(NamedTuple):
    """A launch whose arguments have passed their checks."""

    launcher: Resource  # through which its context closes the executable
    executable: Executable
    plan: Plan
    # As `Plan.submit` takes them, but the fixed values come only with the ticket.
    values: Sequence[Any]
    handles: Sequence[Handle]
    memory: dict[int, Resource]  # the buffers and images that it really uses, by position
    host_param: Param | None  # one that got a host array
    copies: Sequence[Copy]
    operation: Operation
    spans: Sequence[Span]  # of the arguments, and then of `plan.used`
    is_guarded: bool  # by guard zones
    with_event: bool
    ticket: Ticket | None = None

    def run(self) -> Handle | None:
        return self.plan.submit(self.values, self.handles, self.with_event)


class Transfer(NamedTuple):
    """A call `move(*args)` of the back end, which moves `nbytes` bytes."""

    kind: TransferKind
    nbytes: int
    move: Callable[..., Any]
    args: tuple[Any, ...]
    memory: tuple[Resource, ...] = ()  # the buffers and images that it uses, its target first
    is_initial: bool = False  # whether it gives new memory its first contents

    def run(self) -> Any:
        return self.move(*self.args)


class Ordering(NamedTuple):
    """A call of the back end that moves no data, and puts other queues' work in order with ours."""

    order: Callable[[Sequence[Region]], None]
    regions: Sequence[Region]

    def run(self) -> None:
        self.order(self.regions)
