"""Marks on the memory that a failed launch wrote, and on all that was then made from that."""

import math
import weakref
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from clraw._base.lifetime import Handle
from clraw._runtime.failures.work import Failure, Span, Work

_Overwrites: TypeAlias = dict[weakref.ref[Handle], list[tuple[int, int, int]]]  # start, end, time


class _Mark(NamedTuple):
    """Some bytes got their contents from a failed launch, between the times `first` and `last`."""

    failure: Failure
    start: int
    end: int
    first: int
    last: int


class Marks:
    """A signal handler may come here in the middle of a call, so each loop is over a copy."""

    def __init__(self) -> None:
        # One owner's failures in one kernel share a mark, so that endless ones take no more room.
        self.by_allocation: dict[weakref.ref[Handle], dict[object, _Mark]] = {}

    def add(self, failure: Failure, span: Span, first: int, last: int) -> bool:
        """Return whether this was news."""
        allocation, start, end = span
        marks = self.by_allocation.setdefault(allocation, {})
        old = marks.get(key := (failure.owner, failure.kernel, start, end))
        marks[key] = mark = _merged(_Mark(failure, start, end, first, last), old)
        return mark != old

    def on(self, span: Span, until: float = math.inf) -> list[Failure]:
        """The failures that had reached some memory by a time."""
        return [mark.failure for mark in self._overlapping(span) if mark.first <= until]

    def _overlapping(self, span: Span) -> Iterator[_Mark]:
        allocation, start, end = span
        for mark in self.by_allocation.get(allocation, {}).copy().values():
            if max(start, mark.start) < min(end, mark.end) and not mark.failure.is_over:
                yield mark

    def follow(self, works: Sequence[Work]) -> None:
        """Mark what some work has made from marked memory, and unmark what it has overwritten."""
        overwrites: _Overwrites = {}
        for work in works:
            for allocation, start, end in work.effects[0].writes if work.replaces else ():
                times = overwrites.setdefault(allocation, [])
                times += (start, end, work.first), (start, end, work.last)
        while sum(self._pass_on(work, overwrites) for work in works):
            pass
        for allocation in overwrites:
            marks = self.by_allocation.get(allocation, {})
            for key, mark in marks.copy().items():
                if _is_overwritten(mark, overwrites[allocation], math.inf):
                    marks.pop(key, None)

    def _pass_on(self, work: Work, overwrites: _Overwrites) -> int:
        """Return how many marks have changed."""
        return sum(
            self.add(mark.failure, written, max(mark.first, work.first), work.last)
            for effect in work.effects
            for span in effect.spans[work.replaces :]  # a transfer's target comes first
            if span[0] in self.by_allocation
            for mark in self._overlapping(span)
            if _came_before(mark, work)
            and not _is_overwritten(mark, overwrites.get(span[0], ()), work.first)
            for written in effect.writes
        )

    def prune(self) -> None:
        """Drop the marks that nobody can meet, and merge those of owners that have ended."""
        for allocation, marks in self.by_allocation.copy().items():
            kept: dict[object, _Mark] = {}
            for mark in marks.copy().values() if allocation() else ():
                if not (failure := mark.failure).is_over:
                    failure.forget_ended()
                    owner = None if failure.owner.has_ended else failure.owner
                    key = owner, failure.kernel, mark.start, mark.end
                    kept[key] = _merged(mark, kept.get(key))
            if kept:
                self.by_allocation[allocation] = kept
            else:
                self.by_allocation.pop(allocation, None)


def _merged(mark: _Mark, old: _Mark | None) -> _Mark:
    """One mark for both. It has the earlier failure, unless only the other is still unknown."""
    if old is None or old.failure.is_over:
        return mark
    failure = min(old.failure, mark.failure, key=lambda one: (bool(one.told), one.rank))
    return _Mark(failure, old.start, old.end, min(old.first, mark.first), max(old.last, mark.last))


def _came_before(mark: _Mark, work: Work) -> bool:
    if work.was_held:  # and so perhaps the mark's work too, which was started earlier but ran later
        return mark.first <= work.first or mark.last <= work.last
    return mark.first <= work.last


def _is_overwritten(mark: _Mark, overwrites: Sequence[tuple[int, int, int]], by: float) -> bool:
    return any(
        start <= mark.start and mark.end <= end and mark.last < time < by
        for start, end, time in overwrites
    )
