"""The records of work that has been started: whose it is, when it ran and what memory it used."""

import struct
import weakref
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from typing import Any, TypeAlias

from clraw._base.lifetime import Handle
from clraw._runtime.executable import Explain
from clraw._runtime.failures.owners import Owner

Span: TypeAlias = tuple[weakref.ref[Handle], int, int]  # an allocation, and a start and an end
Key: TypeAlias = tuple[Any, ...]  # an Owner if the work can fail, an Operation, and its spans

_pack_slot = struct.Struct("=i").pack
_NO_ALLOCATION = Handle(0)
NOWHERE: Span = weakref.ref(_NO_ALLOCATION), 0, 0  # for a null pointer


class Operation:
    """What all launches of one kernel over one grid have in common, or all transfers of one kind.

    `written` has the positions of those that it may write among the memory that it uses.
    """

    __slots__ = ("can_fail", "constants", "explain", "has_values", "is_in_order", "written")

    def __init__(
        self,
        written: Sequence[int],
        explain: Explain | None = None,
        constants: Sequence[Any] = (),
        *,
        is_in_order: bool = True,
        is_guarded: bool = False,
    ) -> None:
        self.written, self.explain, self.constants = written, explain, constants
        self.is_in_order, self.can_fail = is_in_order, is_guarded or explain is not None
        self.has_values = False  # whether it needs a wide slot


class Effect:
    """An operation on certain memory. It may report in a `slot` of a StatusBuffer.

    `values` are a launch's fixed hidden arguments. If it reports, the last two say where.
    """

    __slots__ = ("operation", "slot", "spans", "status", "values")

    def __init__(
        self,
        operation: Operation,
        spans: Sequence[Span],
        status: Any = None,
        slot: int = 0,
    ) -> None:
        self.operation, self.spans, self.status, self.slot = operation, spans, status, slot
        constants = operation.constants
        self.values = (*constants, status.value, _pack_slot(slot)) if status else constants

    @property
    def writes(self) -> list[Span]:
        return [self.spans[position] for position in self.operation.written]


class Series:
    """All the work that has one key. It stands for that, since a key is slow to hash."""

    __slots__ = ("key",)

    def __init__(self, key: Key) -> None:
        self.key = key


class Work:
    """A launch, a transfer or a replay, which ran once or more from the time `first` to `last`."""

    owns_slot = False  # or a recording does
    was_held = False  # by a user event, so that it ran only at the time `last`
    is_checked = False  # whether it has ended for good, and a wait has looked for its failure

    def __init__(
        self, owner: Owner | None, effects: Sequence[Effect], is_in_order: bool = True
    ) -> None:
        self.owner, self.effects, self.is_in_order = owner, effects, is_in_order
        self.pin_key: object = owner if is_in_order else (owner,)
        self.values = effects[0].values if effects else ()
        self.series: Series | None = None  # if equal work shares its ticket
        self.failures: dict[Effect, Failure] = {}
        self.first = self.last = 0
        self.replaces = False  # whether nothing is left of what the memory that it writes held


class Pin:
    """One owner's work between two waits. Once this is gone, the driver has all of that."""

    __slots__ = ("__weakref__", "works")
    works: list[Work]


Period: TypeAlias = weakref.ref[Pin]
Ticket: TypeAlias = tuple[Work, Pin]  # held by whoever may still start that work


# The work that the caller is starting, while a user event may hold it back or cancel it.
starting = ContextVar[Work | None]("clraw.starting", default=None)


def start(ticket: Ticket, function: Callable[..., Any], *args: Any) -> Any:
    """Call a function, and let the back end know that its commands are a ticket's work."""
    context = copy_context()
    context.run(starting.set, ticket[0])
    return context.run(function, *args)


class Failure:
    """One launch's failure. Of two, the one with the lower `rank` came first."""

    def __init__(
        self, owner: Owner, kernel: object, rank: tuple[int, int], error: Callable[[], Exception]
    ) -> None:
        self.owner, self.kernel, self.rank, self.error = owner, kernel, rank, error
        self.told: dict[Owner, None] = {}  # those who have had the exception
        # Whether its owner knows, and has since waited for what it wrote. Then that is unmarked.
        self.is_over = False

    @property
    def is_delivered(self) -> bool:
        return self.owner in self.told

    def forget_ended(self) -> None:
        """Keep few of the readers who cannot ask again."""
        for reader in list(self.told.copy())[1:]:
            if reader is not self.owner and reader.has_ended:
                self.told.pop(reader, None)
