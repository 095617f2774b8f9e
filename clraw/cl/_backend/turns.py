"""The order between a launch's temporary copies and all queues' other work on the originals.

A copy back would undo what was written since the copy in, so nothing else may run between them.
But work that a user event holds must hold up nothing else. Its turn comes when it is released.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from clraw._base.lifetime import Handle
from clraw.api import opencl as c
from clraw.cl._backend.commands import enqueue, holders, marker, status_of, wait_for_event
from clraw.cl._backend.queue import CommandQueue


def start_copy(
    owner: CommandQueue,
    queue: Handle,
    original: Any,
    after: Sequence[Handle],
    args: Sequence[Any],
    *,
    is_back: bool,
) -> Handle:
    """Enqueue a copy from an allocation, or back to it. The caller holds the lock."""
    own, backlog = owner.own(), original.other_queue_events
    after = [*after, *original.pending_events()]
    held_by = holders(queue, *after)

    def is_free(work: Handle) -> bool:
        return holders(work) <= held_by

    follows_all = all(map(is_free, others := backlog.wait_list()))
    after += others if follows_all else filter(is_free, backlog.sweep())
    if queue is not own and is_free(own):
        after.append(marker(own))
    event = enqueue(queue, c.api.clEnqueueCopyBuffer, *args, after=after)
    if follows_all:
        backlog.summarise(event)
    backlog.add(event)
    if is_back and held_by:
        owner.held_copies.add(event, original)
        backlog.last_held_copy = event
    elif is_back:
        original.last_transfer = event
        if queue is not own:
            enqueue(own, c.api.clEnqueueBarrierWithWaitList, after=[event])
    return event


def copies_ahead(used: Iterable[Any], queue: Handle, after: Sequence[Handle]) -> list[Handle]:
    """The copies back to some allocations that are held by nothing but what holds a launch."""
    copies = filter(None, (allocation.other_queue_events.last_held_copy for allocation in used))
    held_by = holders(queue, *after)
    return [event for event in copies if holders(event) <= held_by and status_of(event) > 0]


def release(owner: CommandQueue, user_event: Handle, complete: Callable[[], None]) -> None:
    """Call a function that completes a user event, and give the copies that it held their turn."""
    with owner.enqueuing.lock:
        due = {
            end: on
            for end, on in owner.held_copies.kept().items()
            if holders(end) == holders(user_event)
        }
        if not due:
            return complete()
        own = owner.own()
        running = [marker(own)] if not holders(own) else []
        for original in set(due.values()):
            running += original.other_queue_events.sweep()
        for event in running:
            if not holders(event):
                wait_for_event(event)
        complete()
        for event, original in due.items():
            if status_of(event) > 0:
                enqueue(own, c.api.clEnqueueBarrierWithWaitList, after=[event])
                if not holders(own):
                    original.last_transfer = marker(own)
