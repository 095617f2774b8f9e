"""A back end's side of a launch: a compiled kernel, and its plan for one grid."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from clraw._base.lifetime import Handle, Resource
from clraw._runtime.region import Region
from clraw._runtime.signature import Param, Signature
from clraw._types.grid import Grid, Limits

# Recorded work: a function that plays a list of such steps, and then whatever that function needs.
Step: TypeAlias = tuple[Any, ...]
# Makes the exception from the first six words of a slot, which `failures/status.py` describes.
Explain: TypeAlias = Callable[[Sequence[int]], Exception]


def call_each(steps: Iterable[Step]) -> None:
    """Play steps that are `(call_each, function, arguments)`."""
    for _, function, arguments in steps:
        function(*arguments)


class FastRoute:
    """A back end's lines for `launch/generator.py`, which make the same calls as `Plan.submit`.

    `setup` runs once for each `plan`. If `is_open` is true at a launch, the arguments are converted
    to `value0`, `value1` and so on, after `acquire`. Each of the `setters` runs only if its value
    differs from the one in the list `last`, which has one more place for the generator. Then
    `start` returns if it reaches the driver. In it, `$values` and `$handles` stand for those lists.
    `names` are the globals of all these lines.
    """

    def __init__(
        self,
        names: dict[str, Any],
        *,
        setup: str = "",
        is_open: str,
        acquire: str = "",
        setters: Sequence[str] = (),
        start: str,
    ) -> None:
        self.names, self.setup, self.is_open = names, setup, is_open
        self.acquire, self.setters, self.start = acquire, setters, start
        self.generated: dict[object, Callable[..., Any]] = {}  # the generator's results


class Plan(ABC):
    """All that a back end can work out ahead of the launches of one kernel over one grid.

    A launch has one value for each of the signature's `all_params`: bytes for a number, a `Local`,
    None for a null pointer, OMITTED, or what `bind` or `sampler` gave. The Handles come beside
    them, and must outlive the call to the driver.
    """

    grid: Grid
    fast_route: FastRoute | None = None
    is_in_order = True  # whether it runs on the context's own queue, and waits for no event
    used: Sequence[Resource] = ()  # memory that its launches use beside their arguments
    watched: Sequence[object] = ()  # each has a `_live()` that raises once the kernel is outdated
    # For a plan that can itself fail. Its values then always end in a status buffer and a slot.
    explain: Explain | None = None

    @abstractmethod
    def submit(
        self, values: Sequence[Any], handles: Sequence[Handle], with_event: bool
    ) -> Handle | None:
        """Start a launch, and return the event for its end if that is wanted."""

    def before_copies(  # noqa: B027
        self, copies: Sequence[tuple[Region, Region]], handles: Sequence[Handle]
    ) -> None:
        """Called once before a launch's first `copy`, with each temporary and its original."""

    @abstractmethod
    def copy(
        self, temporary: Region, original: Region, is_back: bool, launched: Handle | None
    ) -> Handle | None:
        """Copy an argument to its temporary buffer, or back, in order with this plan's launches.

        Return the event that now marks the end of the launch whose event was `launched`.
        """

    def record(self, values: Sequence[Any], handles: Sequence[Handle]) -> Step:
        """A launch for a recording, with all done that can be done before it runs."""
        return call_each, self.submit, (values, handles, False)


class Executable(Resource, ABC):
    """A compiled kernel."""

    signature: Signature
    limits: Limits
    # For a kernel that can fail. Its last two hidden parameters are a status buffer and a slot.
    explain: Explain | None = None
    constants: Sequence[Any] = ()  # for the hidden parameters before those, unless the grid matters

    @abstractmethod
    def plan(self, grid: Grid) -> Plan: ...

    def allows_guard_zone(self, param: Param) -> bool:
        """Whether the kernel would notice nothing if its argument included the guard zone."""
        return True

    def _summary(self) -> str:
        return str(self.signature)
