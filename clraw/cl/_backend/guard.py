"""Guard zones on OpenCL. The copies are on the launch's own queue, and hold up no other."""

from __future__ import annotations

from typing import Any

from clraw._base.lifetime import Handle
from clraw._runtime.interceptors import guard
from clraw._runtime.signature import Param
from clraw._types.host import address_of
from clraw.api import opencl as c
from clraw.cl._backend.commands import enqueue, held, open_user_events, settle
from clraw.cl._buffer import SharedBuffer


class Guard(guard.Guard):
    def _between(self, copies: list[Any], kernel: Any, plan: Any, values: list[Any]) -> Any:
        queue = plan.queue._live() if plan.queue else kernel.context._queue()
        used = {buffer._allocation() for copy in copies for buffer in copy}
        waits = [event for it in used for event in it.under_way()]
        # A copy back would undo what other queues' launches write, but they may be held for long.
        if not open_user_events:
            waits += (event for it in used for event in it.elsewhere.sweep())
        copied = _copy_in_turn(queue, copies, [*waits, *(it._live() for it in plan.after)])
        try:
            for stand_in, _ in copies:
                stand_in._allocation().last_transfer = copied
            event = self._submit(kernel, plan, values, True)
            copied = _copy_in_turn(queue, [it[::-1] for it in copies], [event._live()])
            event._extend_to(copied)
        finally:
            held.add(copied, used)
            for allocation in used:
                allocation.elsewhere.add(copied)
        return event

    def _has_run(self, event: Handle, *, hurry: bool) -> bool:
        return settle(event, None if hurry and not open_user_events else 0)

    def _read(self, zones: Any, packed: memoryview) -> None:
        place = 0, len(packed), address_of(packed)
        zones.context._heap().move_aside(c.api.clEnqueueReadBuffer, zones._allocation(), *place)

    def _can_reach_past(self, kernel: Any, param: Param) -> bool:
        return True

    def _can_move(self, buffer: object) -> bool:
        return not isinstance(buffer, SharedBuffer)  # which holds pointers into itself


def _copy_in_turn(queue: Handle, copies: list[Any], after: list[Handle]) -> Handle:
    """The queue may be out of order, so each copy waits for the one before. Gives the last."""
    for target, source in copies:
        place = source._offset, target._offset, target.nbytes
        both = source._allocation(), target._allocation()
        after = [enqueue(queue, c.api.clEnqueueCopyBuffer, *both, *place, after=after)]
    return after[0]
