"""User events: the program's own, and those by which `turns.py` keeps two launches apart."""

from functools import partial
from typing import Any

from clraw._base.lifetime import Handle
from clraw.api import opencl as c
from clraw.cl._backend.commands import CANCELLED, ContextHandle, Hold
from clraw.cl._driver import call, create


def new_user_event(context: ContextHandle, hold: Hold) -> Handle:
    """One that is cancelled if it is dropped before it has ended."""
    value = create(c.api.clCreateUserEvent, context)
    event = Handle(value, partial(_abandon, context.open_events, hold), context)
    vars(event).update(hold=hold, holders={hold})
    context.open_events.add(value)
    return event


def end_user_event(event: Any, status: int) -> None:
    call(c.api.clSetUserEventStatus, event, status)
    event.hold.close(status)
    event.parent.open_events.discard(event.value)


def _abandon(open_events: set[int], hold: Hold, value: int) -> None:
    # Nobody can complete it any more, and whatever waits for it would hang.
    if value in open_events:
        c.api.clSetUserEventStatus(value, CANCELLED)
        hold.close(CANCELLED)
    open_events.discard(value)
    c.api.clReleaseEvent(value)
