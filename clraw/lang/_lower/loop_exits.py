"""Decides how a loop ends once a work-item has failed, and so may never meet its condition.

A work-item leaves by itself if it can. It cannot if the loop has a barrier, or decides how many
barriers run. But such a loop depends only on reads that the whole group makes alike. If one of
those fails, the whole group knows, and leaves together.
"""

from typing import NamedTuple

from clraw.lang import _ir as ir
from clraw.lang._bounds.decisions import Index
from clraw.lang._lower.reports import Reporter


class LoopExits(NamedTuple):
    reporter: Reporter
    may_leave_alone: bool
    together: frozenset[Index] = frozenset()  # whose checks a whole group makes alike

    def with_exit(self, loop: ir.For | ir.While) -> ir.For | ir.While:
        if self.may_leave_alone and not loop._traits & ir.WAITS:
            has_failed = self.reporter.has_failed
        elif self.together:
            has_failed = self.reporter.group_has_failed
        else:
            return loop
        return loop._with(body=(ir.If(has_failed, (ir.Break(),)), *loop.body))
