"""The host's side of a Python kernel's prints, and of the values in its asserts' messages."""

import functools
import math
import operator
import sys
from collections.abc import Sequence
from typing import Any

from clraw._base.lifetime import Handle
from clraw._runtime.executable import Plan
from clraw._runtime.failures.tracker import Tracker
from clraw._runtime.launch.binding import pack_index
from clraw._runtime.output import OutputBuffer
from clraw._types.grid import Extent
from clraw.lang._ir.templates import text_of
from clraw.lang._lower.target import Site, Supplied
from clraw.lang._module import Compiled


class PrintingPlan(Plan):
    """Gives each launch of another plan an empty buffer, as its hidden argument for printing."""

    def __init__(self, plan: Plan, tracker: Tracker, compiled: Compiled, size: Extent) -> None:
        self._plan, self._output = plan, tracker.open_output()
        self._sites, self._items = compiled.sites, math.prod(size)
        supplied, self._tracker = compiled.supplied, tracker
        self._holds_status = Supplied("output") not in supplied
        self._position = supplied.index(Supplied("status" if self._holds_status else "output"))
        self._position -= len(supplied)
        self.grid, self.is_in_order, self.used = plan.grid, plan.is_in_order, plan.used

    def submit(
        self, values: Sequence[Any], handles: Sequence[Handle], with_event: bool, *more: Any
    ) -> Handle | None:
        def submit(buffer: OutputBuffer) -> Handle | None:
            given = list(values)
            given[self._position] = buffer.value
            if not self._holds_status:
                return self._plan.submit(given, handles, True, *more)
            status, slot = self._tracker.status_bound_as(values[-2]), values[-1]
            given[-1] = pack_index(1)
            launch = functools.partial(self._plan.submit, given, handles, True, *more)
            return status.run_on_copy(int.from_bytes(slot, sys.byteorder), buffer.region, launch)

        event = self._output.launch(self._items, self._lines_in, submit)
        return event if with_event else None

    def before_copies(self, *args: Any) -> None:
        self._plan.before_copies(*args)

    def copy(self, *args: Any) -> Handle | None:
        return self._plan.copy(*args)

    def _lines_in(self, words: Sequence[int], last_item: int) -> list[str]:
        """Each work-item's records are in its own order. An array's elements precede their line."""
        lines, elements, at = [], dict[int, list[int]](), 0
        while at < len(words):
            site, item = self._sites[words[at] - 1], words[at + 1]
            values, at = words[at + 2 : at + 2 + site.words], at + 2 + site.words
            if not site.template:
                elements.setdefault(item, []).extend(values)
            elif item <= last_item:
                lines.append((item, text_of(site.template, values, elements.pop(item, ()))))
        return [text for _, text in sorted(lines, key=operator.itemgetter(0))]


def message_of(site: Site, kept: Sequence[int]) -> str:
    """`kept` has the values from its start, and the elements of arrays from its end."""
    words = [word % 2**32 for word in kept]
    return text_of(site.template, words[: site.words], reversed(words[site.words :]))
