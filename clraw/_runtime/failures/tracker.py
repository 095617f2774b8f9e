"""Keeps a context's work in view from its start until a wait shows that it has not failed."""

import _thread
import contextlib
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, Any, TypeAlias

from clraw._base.errors import DriverError, Error
from clraw._base.lifetime import Handle, process
from clraw._base.weak import WeakSet
from clraw._runtime.backend import Buffers
from clraw._runtime.failures.owners import Owner, current_owner, waiting_for
from clraw._runtime.failures.reports import Reports
from clraw._runtime.failures.status import SLOT_WORDS, StatusBuffer, details_in
from clraw._runtime.failures.work import (
    Effect,
    Failure,
    Key,
    Operation,
    Period,
    Pin,
    Series,
    Span,
    Ticket,
    Work,
)

if TYPE_CHECKING:
    from clraw._runtime.output import Output

# The periods whose work was started before a wait, and the newest if the wait brings its count.
Started: TypeAlias = tuple[list[Period], Period | None]

_TRIM_PERIOD = 256  # pieces of work
_MOST_SERIES = 256
_LAST_WAIT_SECONDS = 3.0  # for work that could fail, as its context goes
_CANCELLED = object()  # in place of a kernel


class _KnownSeries(dict[Key, Series]):
    """A second Series for one key does no harm. Their work only shares less."""

    def __missing__(self, key: Key) -> Series:
        if len(self) >= _MOST_SERIES:
            self.clear()
        series = self[key] = Series(key)
        return series


class _Lane:
    """Work that one kind of wait covers: that on the context's own queue, or all the rest."""

    def __init__(self) -> None:
        self.periods: dict[Period, list[Work]] = {}
        self.batch: tuple[list[Period], list[Handle]] = [], []  # it ends when these events do

    def started(self) -> list[Period]:
        return [period for period in self.periods.copy() if period() is None]


class Tracker:
    """Whoever starts work takes a ticket first, and holds it until the driver has the work.

    The work of one series shares the one in `tickets` until the next wait. Work that cannot fail
    needs one only while `unchecked` or `marked` has anything, since it may then pass on a failure's
    results.
    """

    def __init__(self, buffers: Buffers) -> None:
        self.clock = buffers.queue.clock
        self.series = _KnownSeries()
        self.tickets: dict[Series, Ticket] = {}
        self.idle: dict[Series, Work] = {}  # which has ended well, and keeps its slot to run again
        self.unchecked = buffers.queue.unchecked  # the periods whose work can fail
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
        self._newest: Period | None = None
        self._pins: dict[object, Pin] = {}  # of the periods that take more work
        self._until_trim = _TRIM_PERIOD
        self.output: Output | None = None  # once a kernel that prints is prepared
        self._has_new_failure = False
        _trackers.add(self)

    def open_output(self) -> "Output":
        from clraw._runtime.output import Output

        with self._reports.lock:
            self.output = self.output or Output(self._buffers)
            return self.output

    # Starting work

    def ticket(self, key: Key) -> Ticket:
        """One that equal work shares."""
        if not (ticket := self.tickets.get(series := self.series[key])):
            work = self.idle.pop(series, None) or self.new_work(key, series)
            work.replaces = False
            ticket = self.add(work)
        ticket[0].last = next(self.clock)
        return ticket

    def own_ticket(self, key: Key) -> Ticket:
        """One for a single launch, whose event must tell of that launch alone."""
        return self.add(self.new_work(key))

    def new_work(self, key: Key, series: Series | None = None) -> Work:
        self._trim_if_due()
        work = Work(key[0], [self.effect(key[1], key[2:])], key[1].is_in_order)
        work.owns_slot, work.series = True, series
        return work

    def add(self, work: Work) -> Ticket:
        """Each kernel's first launch after a wait comes here, so it does as little as it can."""
        pin = self._pins.get(work.pin_key) or self._new_period(work)
        work.first = work.last = next(self.clock)
        pin.works.append(work)
        ticket = work, pin
        if work.series:
            self.tickets[work.series] = ticket
        return ticket

    def _new_period(self, work: Work) -> Pin:
        pin = Pin()
        pin.works, self._newest = [], (period := weakref.ref(pin))
        (self._own if work.is_in_order else self._others).periods[period] = pin.works
        if work.owner:
            self.unchecked[period] = pin.works
        self._pins[work.pin_key] = pin
        return pin

    def _stop_sharing(self) -> None:
        """Send later work to new periods, in which it gets new times."""
        self._pins.clear()
        self.tickets.clear()

    def replay_in_view(self, effects: Sequence[Effect]) -> Ticket:
        """One more for a replay that a user event may hold back or cancel."""
        bare = [Effect(effect.operation, effect.spans) for effect in effects]
        return self.add(Work(current_owner(), bare))

    def release(self, held: Iterable[Work]) -> None:
        """Note that some work, which a user event has held, runs only now."""
        for work in held:
            work.last, work.was_held = next(self.clock), True

    def effect(self, operation: Operation, spans: Sequence[Span]) -> Effect:
        if operation.explain is None:
            return Effect(operation, spans)
        status = self._status or self._new_status()
        while True:
            try:
                return Effect(operation, spans, status, status.free[operation.has_values].pop())
            except IndexError:
                status = self._new_status()

    def _new_status(self) -> StatusBuffer:
        status = StatusBuffer(self._buffers)
        self._statuses[weakref.ref(status, self._statuses.pop)] = None
        self._status = status
        return status

    def status_bound_as(self, value: object) -> StatusBuffer:
        statuses = (reference() for reference in self._statuses.copy())
        return next(status for status in statuses if status and status.value is value)

    def replay_ticket(
        self, effects: Sequence[Effect], can_fail: bool, earlier: Work | None
    ) -> Ticket | None:
        """One for effects that keep their slots, or None if they need new ones.

        `earlier` is the last work that had those slots.
        """
        owner = current_owner() if can_fail else None
        if ticket := self.tickets.get(series := self.series[owner, id(effects)]):
            ticket[0].last = next(self.clock)
            return ticket
        self._trim_if_due()
        with self._reports.lock:
            if earlier and (
                earlier.failures or (earlier.owner is not owner and not earlier.is_checked)
            ):
                return None
            ticket = self.tickets[series] = self.add(Work(owner, effects))
            return ticket

    def _trim_if_due(self) -> None:
        """Check the work that has ended, without waiting, for a program that never waits."""
        self._until_trim -= 1
        if self._until_trim > 0:
            return
        self._until_trim = _TRIM_PERIOD
        for lane in self._own, self._others:
            periods, events = lane.batch
            has_ended = all(self._queue.wait(event, 0) for event in events)
            if has_ended and len(_works_of(lane.periods)) >= _TRIM_PERIOD:
                with contextlib.suppress(DriverError):  # a cancelled marker tells nothing
                    for event in events:
                        self._queue.raise_failure(event)
                    self._queue.find_given_up()
                    self._find((periods, None))
                self._stop_sharing()
                lane.batch = (
                    lane.started(),
                    self._queue.markers()[: 1 if lane is self._own else None],
                )

    # Waiting

    def before_wait(self, *, for_all_queues: bool = False) -> Started | None:
        """Call this before a wait for the context's own queue, and pass the result to `update`."""
        if not (self._own.periods or self._others.periods):
            return None
        newest = self._newest
        self._stop_sharing()
        started = self._own.started()
        # The counters must be read behind all the work whose results the wait may bring.
        has_count = len(started) == len(self._own.periods) and not self._others.periods
        for reference in self._statuses.copy() if has_count and self.unchecked else ():
            if (status := reference()) and not status.request_count():
                has_count = False
        if for_all_queues and self._others.periods:
            started += self._others.started()
        return started, newest if has_count else None

    def update(self, started: Started | None = None) -> bool:
        """Show the lines of all work that has ended. Return whether any failure may be due."""
        may_raise = self._find(started)
        if self.output:
            has_failure, self._has_new_failure = self._has_new_failure, False
            self.output.show(has_failure=has_failure)
        return may_raise

    def _find(self, started: Started | None) -> bool:
        ended, counted = started or ((), None)
        if self._queue.cancelled:
            self._report_cancelled()
        if self.unchecked and any(self.unchecked.copy().values()):
            self._look(has_count=counted is not None and counted is self._newest)
        if may_raise := bool(self.marked or self._reports.due):
            self._reports.follow(_works_of(self._own.periods) + _works_of(self._others.periods))
        if ended:
            self._forget(ended)
        return may_raise

    def _forget(self, ended: Iterable[Period]) -> None:
        idle = self.idle
        for period in ended:
            self.unchecked.pop(period, None)
            # Another wait may have been first.
            for work in self._own.periods.pop(period, ()) or self._others.periods.pop(period, ()):
                series = None if work.failures else work.series
                if not series or idle.setdefault(series, work) is not work:
                    _retire(work)
        for series in idle.copy() if len(idle) > _MOST_SERIES else ():
            if unused := idle.pop(series, None):
                _retire(unused)

    def _look(self, *, has_count: bool) -> None:
        for reference in self._statuses.copy():
            if (status := reference()) and (words := status.read_if_changed(has_count=has_count)):
                with self._reports.lock:
                    self._report_slots(status, words)
        for check in self.checks:
            check()
        for ticket, (kernel, error) in self.found.copy().items() if self.found else ():
            with self._reports.lock:
                work = ticket[0]
                self._report(work, work.effects[0], kernel, (work.first, 0), error)
                self.found.pop(ticket, None)

    def _report_cancelled(self) -> None:
        """Each owner gets one error for all of its work that was cancelled or given up together."""
        failures: dict[Owner, Failure] = {}
        with self._reports.lock:
            cancelled = self._queue.cancelled.copy()
            for work in sorted(cancelled, key=attrgetter("first")):
                assert work.owner, "it could be cancelled"
                failure = Failure(work.owner, _CANCELLED, (work.first, 0), cancelled[work])
                written = [span for effect in work.effects for span in effect.writes]
                work.replaces, work.last = False, work.last or next(self.clock)
                self._reports.add_to(work, written, failures.setdefault(work.owner, failure))
            for work in cancelled:
                self._queue.cancelled.pop(work, None)
                self.unchecked.pop(work, None)

    def _report_slots(self, status: StatusBuffer, words: list[int]) -> None:
        failed = [
            (words[effect.slot + SLOT_WORDS - 1], work, effect)
            for work in _works_of(self.unchecked)
            for effect in work.effects
            if effect.status is status and words[effect.slot] and effect.slot not in status.failed
        ]
        failed = sorted((found for found in failed if found[0]), key=itemgetter(0))
        for order, work, effect in failed:
            explain: Any = effect.operation.explain
            error = partial(explain, details_in(words, effect.slot))
            status.latest = max(status.latest, work.first)
            self._report(work, effect, explain, (status.latest, order), error)
        status.failed.update([effect.slot for _, _, effect in failed])

    def _report(self, work: Work, effect: Effect, *details: Any) -> None:
        assert work.owner, "it can fail"
        self._stop_sharing()  # so that the next launch gets an empty slot
        self._has_new_failure = True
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

    @property
    def _has_news(self) -> bool:
        """Whether some work may yet report a failure, or has lines to show."""
        return any(self.unchecked.copy().values()) or bool(self.output and self.output.is_pending)

    def log_unknown(self, seconds: float = _LAST_WAIT_SECONDS, *, is_closing: bool = False) -> None:
        """Log the failures that nobody has had, when nobody can any more."""
        if process.is_forked:
            return
        with contextlib.suppress(Error):  # a device that has failed has nothing more to tell
            if self._has_news and (self._queue.last_wait(seconds) or is_closing):
                self._find(None)
                if self.output:
                    self.output.show(has_failure=False)
        with self._reports.lock:
            unknown = self._reports.unknown()
            self._reports.due.clear()
        for failure in unknown:
            import logging

            logging.getLogger("clraw").error("a failure was never raised: %s", str(failure.error()))

    def log_when_dropped(self) -> None:
        """The same in a finalizer, which may be on the thread that has yet to start the work."""
        if self._has_news and threading.current_thread().name.startswith("clraw-"):
            with contextlib.suppress(RuntimeError):  # then Python is exiting, which logs them too
                _thread.start_new_thread(self.log_unknown, ())
        else:
            self.log_unknown()

    def close(self) -> None:
        self.log_unknown(is_closing=True)
        self._status = self._newest = self.output = None
        self._own, self._others = _Lane(), _Lane()
        self._stop_sharing()
        for kept in self.series, self.idle, self.unchecked, self.marked, self.found:
            kept.clear()
        self.checks.clear()


_trackers = WeakSet[Tracker]()


def _log_at_exit(deadline: float) -> None:
    for tracker in _trackers:
        tracker.log_unknown(max(deadline - time.monotonic(), 0))


process.on_exit.insert(0, _log_at_exit)  # before any back end stops


def _works_of(periods: dict[Period, list[Work]]) -> list[Work]:
    return [work for works in periods.copy().values() for work in works.copy()]


def _retire(work: Work) -> None:
    work.is_checked, effect = True, work.effects[0]
    if effect.status and work.owns_slot and not work.failures:
        effect.status.free[effect.operation.has_values].append(effect.slot)
