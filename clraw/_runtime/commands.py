"""The records in which work passes through a context's interceptors to its back end."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from clraw._base.lifetime import Handle, Resource
from clraw._runtime.executable import Executable, Plan
from clraw._runtime.signature import Param

TransferKind: TypeAlias = Literal["upload", "download", "fill", "copy"]


class Command(Protocol):
    """A Launch, a Transfer, or something that leads to those, such as a replay."""

    def run(self) -> Any: ...


Submit: TypeAlias = Callable[[Command], Any]


class Launch(NamedTuple):
    """A launch whose arguments have passed their checks."""

    launcher: Resource  # through which its context closes the executable
    executable: Executable
    plan: Plan
    values: Sequence[Any]  # both as `Plan.submit` takes them
    handles: Sequence[Handle]
    memory: dict[int, Resource]  # the buffers and images that it really uses, by position
    host_param: Param | None  # one that got a host array
    check: object  # for `Failures.pending`, if the launch can fail
    is_guarded: bool  # by guard zones
    with_event: bool

    def run(self) -> Handle | None:
        return self.plan.submit(self.values, self.handles, self.with_event)


class Transfer(NamedTuple):
    """A call `move(*args)` of the back end, which moves `nbytes` bytes."""

    kind: TransferKind
    nbytes: int
    move: Callable[..., Any]
    args: tuple[Any, ...]
    memory: tuple[Resource, ...] = ()  # the buffers and images that it uses
    is_initial: bool = False  # whether it gives new memory its first contents
    plan: Plan | None = None  # of the launch that it makes a temporary copy for

    def run(self) -> Any:
        return self.move(*self.args)
