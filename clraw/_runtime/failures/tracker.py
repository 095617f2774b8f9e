"""Keeps a context's work in view from its start until a wait shows that it has not failed."""

import _thread
import contextlib
import struct
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any, TypeAlias

from clraw._base.errors import DriverError, Error
from clraw._base.lifetime import Handle, process
from clraw._base.weak import WeakSet
from clraw._runtime.backend import Buffers
from clraw._runtime.failures.owners import Owner, current_owner, waiting_for
from clraw._runtime.failures.reports import Reports
from clraw._runtime.failures.status import SLOT_WORDS, StatusBuffer
from clraw._runtime.failures.work import (
    Clock,
    Effect,
    Failure,
    Operation,
    Shared,
    Span,
    Ticket,
    Work,
)

Key: TypeAlias = tuple[Any, ...]  # an Owner if the work can fail, an Operation, and its spans
# Work that was started before a wait, and the newest work of all if the wait brings its count.
Started: TypeAlias = tuple[list[Work], Work | None]

_TRIM_PERIOD = 256  # pieces of work
_MOST_IDLE = 256
_LAST_WAIT_SECONDS = 3.0  # for work that could fail, as its context goes
_CANCELLED = object()  # in place of a kernel
_NO_KEY = (object(),)
_pack_slot = struct.Struct("=i").pack


class _Lane:
    """Work that one kind of wait covers: that on the context's own queue, or all the rest."""

    def __init__(self) -> None:
        self.works: dict[Work, None] = {}
        self.batch: tuple[list[Work], list[Handle]] = [], []  # it has ended once these events have

    def started(self) -> list[Work]:
        return [work for work in self.works.copy() if work.ticket() is None]


class Tracker:
    """Whoever starts work takes a ticket first, and holds it until the driver has the work.

    Equal launches share the one in `tickets` until the next wait. Work that cannot fail needs one
    only while `unchecked` or `marked` has anything, since it may then pass on a failure's results.
    """

    def __init__(self, buffers: Buffers) -> None:
        self.clock = Clock()
        self.tickets: dict[Key, Ticket] = {}
        self.unchecked: dict[Work, None] = {}  # which can fail
        self._reports = Reports()
        self.open_events = buffers.queue.open_events  # while there are any, all work has an owner
        self.marked = self._reports.marks.by_allocation
        # For checks on the host: functions that look at work that has ended, and what they found.
        self.checks: list[Callable[[], object]] = []
        self.found: dict[Ticket, tuple[object, Callable[[], Exception]]] = {}
        self._buffers, self._queue = buffers, buffers.queue
        self._own, self._others = _Lane(), _Lane()
        self._status: StatusBuffer | None = None
        self._statuses: dict[weakref.ref[StatusBuffer], None] = {}  # that one, and those in use
        self._newest: Work | None = None
        # From work on the own queue that has ended well. Each keeps its slot for equal work.
        self._idle: dict[Key, Shared] = {}
        self._until_trim = _TRIM_PERIOD
        _trackers.add(self)

    # Starting work

    def ticket(self, key: Key) -> Ticket:
        """One that equal work shares."""
        ticket = self.tickets.get(key) or self.share_ticket(key)
        ticket.work.last = self.clock.now
        return ticket

    def share_ticket(self, key: Key) -> Ticket:
        if shared := self._idle.pop(key, None):
            ticket = self._add(key[0], shared[1], self._own)
            ticket.values, ticket.work.shared = shared[2], shared
        else:
            ticket = self.own_ticket(key)
            ticket.work.shared = key, ticket.work.effects, ticket.values
        ticket.key, self.tickets[key] = key, ticket
        return ticket

    def _stop_sharing(self) -> None:
        for ticket in self.tickets.copy().values():
            ticket.key = _NO_KEY  # for a fast route that remembers it
        self.tickets.clear()

    def own_ticket(self, key: Key) -> Ticket:
        """One for a single launch, whose event must tell of that launch alone."""
        operation: Operation = key[1]
        self._trim_if_due()
        effect = self.effect(operation, key[2:])
        ticket = self._add(key[0], (effect,), self._own if operation.is_in_order else self._others)
        ticket.values, ticket.work.owns_slot = hidden_values(effect), True
        return ticket

    def replay_in_view(self, effects: Sequence[Effect]) -> Ticket:
        """One more for a replay that a user event may hold back or cancel."""
        bare = [Effect(effect.operation, effect.spans) for effect in effects]
        return self._add(current_owner(), bare, self._own)

    def release(self, held: Iterable[Work]) -> None:
        """Note that some work, which a user event has held, runs only now."""
        for work in held:
            work.last, work.was_held = self.clock.advance(), True

    def effect(self, operation: Operation, spans: Sequence[Span]) -> Effect:
        if operation.explain is None:
            return Effect(operation, spans)
        status = self._status or self._new_status()
        while True:
            try:
                return Effect(operation, spans, status, status.free.pop())
            except IndexError:
                status = self._new_status()

    def _new_status(self) -> StatusBuffer:
        status = StatusBuffer(self._buffers)
        self._statuses[weakref.ref(status, self._statuses.pop)] = None
        self._status = status
        return status

    def replay_ticket(
        self, effects: Sequence[Effect], can_fail: bool, earlier: Work | None
    ) -> Ticket | None:
        """One for effects that keep their slots, or None if they need new ones.

        `earlier` is the last work that had those slots.
        """
        owner = current_owner() if can_fail else None
        if ticket := self.tickets.get(key := (owner, id(effects))):
            ticket.work.last = self.clock.now
            return ticket
        self._trim_if_due()
        with self._reports.lock:
            if earlier and (
                earlier.failures or (earlier.owner is not owner and earlier in self.unchecked)
            ):
                return None
            ticket = self.tickets[key] = self._add(owner, effects, self._own)
            return ticket

    def _add(self, owner: Owner | None, effects: Sequence[Effect], lane: _Lane) -> Ticket:
        ticket = Ticket()
        ticket.work = self._newest = work = Work(owner, effects, ticket, self.clock.advance())
        lane.works[work] = None
        if owner:
            self.unchecked[work] = None
        return ticket

    def _trim_if_due(self) -> None:
        """Check the work that has ended, without waiting, for a program that never waits."""
        self._until_trim -= 1
        if self._until_trim > 0:
            return
        self._until_trim = _TRIM_PERIOD
        for lane in self._own, self._others:
            works, events = lane.batch
            if len(lane.works) >= _TRIM_PERIOD and all(self._queue.wait(end, 0) for end in events):
                with contextlib.suppress(DriverError):  # a cancelled marker tells nothing
                    for event in events:
                        self._queue.raise_failure(event)
                    self.update((works, None))
                self._stop_sharing()
                lane.batch = (
                    lane.started(),
                    self._queue.markers()[: 1 if lane is self._own else None],
                )

    # Waiting

    def before_wait(self, *, for_all_queues: bool = False) -> Started | None:
        """Call this before a wait for the context's own queue, and pass the result to `update`."""
        if not (self._own.works or self._others.works):
            return None
        newest = self._newest
        self._stop_sharing()
        started = self._own.started()
        # The counters must be read behind all the work whose results the wait may bring.
        has_count = len(started) == len(self._own.works) and not self._others.works
        for reference in self._statuses.copy() if has_count and self.unchecked else ():
            if (status := reference()) and not status.request_count():
                has_count = False
        if for_all_queues and self._others.works:
            started += self._others.started()
        return started, newest if has_count else None

    def update(self, started: Started | None = None) -> bool:
        """Find the failures of all work that has ended. Return whether any may be due."""
        ended, counted = started or ((), None)
        if self._queue.cancelled:
            self._report_cancelled()
        if self.unchecked:
            self._look(has_count=counted is not None and counted is self._newest)
        if may_raise := bool(self.marked or self._reports.due):
            self._reports.follow([*self._own.works.copy(), *self._others.works.copy()])
        if ended:
            self._forget(ended)
        return may_raise

    def _forget(self, ended: Iterable[Work]) -> None:
        unchecked, own, idle = self.unchecked, self._own.works, self._idle
        for work in ended:
            unchecked.pop(work, None)
            is_own = own.pop(work, True) is None
            is_first = is_own or self._others.works.pop(work, True) is None  # or another wait was
            if not is_first or work.failures:
                continue
            if is_own and (shared := work.shared):
                if idle.setdefault(shared[0], shared) is not shared:
                    _free_slot(work.effects[0])
            elif work.owns_slot:
                _free_slot(work.effects[0])
        for key in idle.copy() if len(idle) > _MOST_IDLE else ():
            if shared := idle.pop(key, None):
                _free_slot(shared[1][0])

    def _look(self, *, has_count: bool) -> None:
        for reference in self._statuses.copy():
            if (status := reference()) and (words := status.read_if_changed(has_count=has_count)):
                with self._reports.lock:
                    self._report_slots(status, words)
        for check in self.checks:
            check()
        for ticket, (kernel, error) in self.found.copy().items() if self.found else ():
            with self._reports.lock:
                work = ticket.work
                self._report(work, work.effects[0], kernel, (work.first, 0), error)
                self.found.pop(ticket, None)

    def _report_cancelled(self) -> None:
        """Each owner gets one error for all of its work that was cancelled together."""
        failures: dict[Owner, Failure] = {}
        with self._reports.lock:
            cancelled = self._queue.cancelled.copy()
            for work in sorted(cancelled, key=attrgetter("first")):
                assert work.owner, "it could be cancelled"
                failure = Failure(work.owner, _CANCELLED, (work.first, 0), cancelled[work])
                written = [span for effect in work.effects for span in effect.writes]
                work.replaces = False
                self._reports.add_to(work, written, failures.setdefault(work.owner, failure))
            for work in cancelled:
                self._queue.cancelled.pop(work, None)

    def _report_slots(self, status: StatusBuffer, words: list[int]) -> None:
        failed = [
            (words[effect.slot + SLOT_WORDS - 1], work, effect)
            for work in self.unchecked.copy()
            for effect in work.effects
            if effect.status is status and words[effect.slot] and effect.slot not in status.failed
        ]
        failed = sorted((found for found in failed if found[0]), key=itemgetter(0))
        for order, work, effect in failed:
            explain: Any = effect.operation.explain
            error = partial(explain, words[effect.slot : effect.slot + SLOT_WORDS - 1])
            status.latest = max(status.latest, work.first)
            self._report(work, effect, explain, (status.latest, order), error)
        status.failed.update([effect.slot for _, _, effect in failed])

    def _report(self, work: Work, effect: Effect, *details: Any) -> None:
        assert work.owner, "it can fail"
        self._stop_sharing()  # so that the next launch gets an empty slot
        self._reports.add(work, effect, Failure(work.owner, *details))

    # Raising. Call these if `update` says so.

    def raise_for(self, spans: Sequence[Span] = ()) -> None:
        """Raise the first failure that is the caller's own, or that has reached `spans`."""
        self._reports.raise_first(current_owner(), spans)

    def raise_for_event(self, caller: Owner, until: int, work: Work | None) -> None:
        """The same, for work up to a time. Whoever waits for a launch gets its failure too."""
        spans, own = (work.effects[0].spans, work.failures.copy().values()) if work else ((), ())
        self._reports.raise_first(caller, spans, own, until)

    def raise_for_all(self) -> None:
        """Raise the caller's first failure, or one of a related owner that nobody has had."""
        caller = current_owner()
        found = self._reports.due_to(caller)
        if unknown := [one for one in self._reports.unknown() if one.owner is not caller]:
            waiting = waiting_for(caller)
            found += (
                one for one in unknown if one.owner in waiting or caller.is_heir_of(one.owner)
            )
        self._reports.raise_first(caller, (), found)

    def log_unknown(self, seconds: float = _LAST_WAIT_SECONDS, *, is_closing: bool = False) -> None:
        """Log the failures that nobody has had, when nobody can any more."""
        if process.is_forked:
            return
        with contextlib.suppress(Error):  # a device that has failed has nothing more to tell
            if self.unchecked and (self._queue.last_wait(seconds) or is_closing):
                self.update()
        with self._reports.lock:
            unknown = self._reports.unknown()
            self._reports.due.clear()
        for failure in unknown:
            import logging

            logging.getLogger("clraw").error("a failure was never raised: %s", str(failure.error()))

    def log_when_dropped(self) -> None:
        """The same in a finalizer, which may be on the thread that has yet to start the work."""
        if self.unchecked and threading.current_thread().name.startswith("clraw-"):
            with contextlib.suppress(RuntimeError):  # then Python is exiting, which logs them too
                _thread.start_new_thread(self.log_unknown, ())
        else:
            self.log_unknown()

    def close(self) -> None:
        self.log_unknown(is_closing=True)
        self._status = self._newest = None
        self._own, self._others = _Lane(), _Lane()
        for kept in self.tickets, self.unchecked, self.marked, self.found, self._idle:
            kept.clear()
        self.checks.clear()


_trackers = WeakSet[Tracker]()


def _log_at_exit(deadline: float) -> None:
    for tracker in _trackers:
        tracker.log_unknown(max(deadline - time.monotonic(), 0))


process.on_exit.insert(0, _log_at_exit)  # before any back end stops


def _free_slot(effect: Effect) -> None:
    if effect.status:
        effect.status.free.append(effect.slot)


def hidden_values(effect: Effect) -> tuple[Any, ...]:
    """A launch's fixed hidden arguments. If it can fail, the last two say where it reports."""
    constants = effect.operation.constants
    return (
        (*constants, effect.status.value, _pack_slot(effect.slot))
        if effect.status
        else (*constants,)
    )
