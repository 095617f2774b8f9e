"""The failures that have been found, and who must still be told of each."""

import math
from collections.abc import Iterable, Sequence
from operator import attrgetter

from clraw._base.locks import RLock
from clraw._runtime.failures.marks import Marks
from clraw._runtime.failures.owners import Owner
from clraw._runtime.failures.work import Effect, Failure, Span, Work

_RANK = attrgetter("rank")


class Reports:
    """A failure is due to its owner. Until the owner has it, it is due to its results' readers too.

    Every change here may be made twice, so that Ctrl-C can come at any point.
    """

    def __init__(self) -> None:
        self.lock = RLock()  # never held over a call to a driver
        self.marks = Marks()
        # For each owner, each kernel's first failure. Owners that have ended are merged, as None.
        self.due: dict[Owner | None, dict[object, Failure]] = {}
        self._until_prune = 0

    def add(self, work: Work, effect: Effect, found: Failure) -> None:
        failure = work.failures.setdefault(effect, found)
        if not failure.is_over:
            self._make_due(failure.owner, failure)
            for span in effect.writes:
                self.marks.add(failure, span, work.first, work.last)

    def _make_due(self, owner: Owner | None, failure: Failure) -> None:
        due = self.due.setdefault(owner, {})
        old = due.get(failure.kernel)
        if old is None or old.is_over or (old.told and not failure.told) or failure.rank < old.rank:
            due[failure.kernel] = failure

    def follow(self, works: Sequence[Work]) -> None:
        """Follow the marks through some work. Now and then, drop what is no longer needed."""
        with self.lock:
            self.marks.follow(works)
            self._until_prune -= 1 + len(works)
            if self._until_prune < 0:
                self._prune()
                self._until_prune = (len(self.due) + len(self.marks.by_allocation)) // 2

    def _prune(self) -> None:
        self.marks.prune()
        for owner, due in self.due.copy().items():
            has_ended = owner is None or owner.has_ended
            for kernel, failure in due.copy().items():
                is_known = failure.is_over or (has_ended and failure.told)
                if owner and has_ended and not is_known:
                    self._make_due(None, failure)
                if is_known or (owner and has_ended):
                    due.pop(kernel, None)
            if not due:
                self.due.pop(owner, None)

    def unknown(self) -> list[Failure]:
        """The failures that nobody has had, in order."""
        due = (failure for own in self.due.copy().values() for failure in own.copy().values())
        return sorted((failure for failure in due if not failure.told), key=_RANK)

    def raise_first(
        self,
        caller: Owner,
        spans: Iterable[Span] = (),
        others: Iterable[Failure] = (),
        until: float = math.inf,
    ) -> None:
        """Raise the first of the caller's failures, those that reached `spans`, and `others`."""
        own = self.due.get(caller, {}).copy().values()
        found = [*others, *(failure for failure in own if failure.rank[0] <= until)]
        found += (failure for span in spans for failure in self.marks.on(span, until))
        if found := [failure for failure in found if caller not in failure.told]:
            failure = min(found, key=_RANK)
            error = failure.error()
            try:
                failure.told[caller] = None  # with no call after it, in which Ctrl-C could land
                raise error
            finally:
                del error  # or it would hold this frame, and so itself
