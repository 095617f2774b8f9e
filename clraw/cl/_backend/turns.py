"""The order between a launch's temporary copies and all queues' other work on the originals.

A copy back would undo what was written since the copy in, so nothing else may run between them.
But work that a user event holds must hold up nothing else. Its turn comes when it is released.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from clraw._base.blocks import with_one_retry
from clraw._base.lifetime import Handle
from clraw.api import opencl as c
from clraw.cl._backend.commands import Hold, enqueue, holders, marker, status_of, wait_for_event
from clraw.cl._backend.queue import CommandQueue
from clraw.cl._backend.user_events import end_user_event, new_user_event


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
    after = [*after, *owner.pending_events(original)]
    held_by = holders(queue, *after)

    def is_free(work: Handle) -> bool:
        return holders(work) <= held_by

    follows_all = all(map(is_free, others := backlog.wait_list()))
    after += others if follows_all else filter(is_free, backlog.sweep())
    if queue is not own:
        after += [marker(own)] if is_free(own) else filter(is_free, owner.stages.sweep())
    event = enqueue(queue, c.api.clEnqueueCopyBuffer, *args, after=after)
    if follows_all:
        backlog.summarise(event)
    backlog.add(event)
    if is_back and owner.open_events:
        owner.copies_back.add(event, original)
    if is_back and held_by:
        earlier = (copy for copy in backlog.held_copies if holders(copy) != held_by)
        backlog.held_copies = [*(copy for copy in earlier if status_of(copy) > 0), event]
    elif is_back:
        original.last_transfer = event
        if queue is not own:
            enqueue(own, c.api.clEnqueueBarrierWithWaitList, after=[event])
    return event


def wait_list(
    owner: CommandQueue,
    queue: Handle,
    after: Sequence[Handle],
    used: Iterable[Any],
    copied: Sequence[Any] = (),
) -> list[Handle]:
    """What else a launch must follow, which uses some allocations in place and others by copies."""
    held_by = holders(queue, *after)
    copies = [copy for allocation in used for copy in allocation.other_queue_events.held_copies]
    events = [copy for copy in copies if holders(copy) <= held_by and status_of(copy) > 0]
    if not held_by:
        return events
    # It cannot follow work that yet another user event holds, but one event may release them both.
    rivals = [*copies, *(end for one in copied for end in one.other_queue_events.kept())]
    rivals += [owner.own()] if copied else []
    last = {hold for hold in held_by if not any(hold in other.follows for other in held_by)}
    if any(holds & last and not holds <= held_by for holds in map(holders, rivals)):
        context: Any = queue.parent
        events += (follower := [new_user_event(context, Hold(held_by))])
        for hold in held_by:
            hold.followers.append(follower)
    return events


def release(owner: CommandQueue, user_event: Any) -> None:
    """Complete a user event, and then our own that follow it, each when its work can run alone."""
    with owner.enqueuing.lock:
        try:
            _complete(owner, user_event)
        finally:
            with_one_retry(partial(_complete_followers, owner, user_event.hold))


def _complete_followers(owner: CommandQueue, hold: Hold) -> None:
    """One that follows another of our own also follows all that that one does, and is later."""
    for follower in hold.followers:
        for event in follower:
            ours: Hold = vars(event)["hold"]
            if ours.is_open and not any(earlier.is_open for earlier in ours.follows):
                _complete(owner, event)


def _complete(owner: CommandQueue, user_event: Handle) -> None:
    if not (copies := owner.copies_back.kept()):
        return end_user_event(user_event, c.CL_COMPLETE)
    own, released = owner.own(), holders(user_event)
    due = {end: original for end, original in copies.items() if holders(end) == released}
    running = (owner.stages.sweep() if holders(own) else [marker(own)]) if due else []
    targets = set(due.values())
    for original in set(copies.values()):
        others = original.other_queue_events.sweep()
        if original in targets:
            running += others
        elif any(released <= holders(work) for work in (own, *others)):
            running += (end for end in others if end in copies)
    for event in running:
        if not holders(event):
            wait_for_event(event)
    end_user_event(user_event, c.CL_COMPLETE)
    for event, original in due.items():
        if status_of(event) > 0:
            enqueue(own, c.api.clEnqueueBarrierWithWaitList, after=[event])
            if not holders(own):
                original.last_transfer = marker(own)
