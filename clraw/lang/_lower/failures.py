"""Lowers asserts and index checks to reports in a status buffer.

A work-item that fails returns. It cannot if its group waits for it at a barrier, or if it is in the
middle of an expression, as with index checks. Then it continues, with its stores masked off.
"""

from typing import Any

from clraw._source.features import LLVMPIPE_LIMITS
from clraw._types.dtypes import DType, void
from clraw.lang import _ir as ir
from clraw.lang._bounds.decisions import IndexWork
from clraw.lang._ir.builders import negation, zero
from clraw.lang._ir.types import lanes_of
from clraw.lang._lower.index_checks import IndexChecks
from clraw.lang._lower.indices import Gathers
from clraw.lang._lower.loop_exits import LoopExits
from clraw.lang._lower.reports import Reporter
from clraw.lang._lower.rewriter import Rewriter
from clraw.lang._lower.sequence import Sequence, hoist_indices, hoist_value
from clraw.lang._lower.target import Site, Target

_MOST_RETURNS = 16  # on llvmpipe, where each takes one of the few levels that branches can nest


def lower_failures(
    kernel: ir.Kernel, target: Target, sequence: Sequence, reporter: Reporter
) -> ir.Kernel:
    """Afterwards, as after `Sequence`, each effect has a statement of its own."""
    work = target.index_work
    exits = LoopExits(kernel, reporter, work) if _continues(kernel, target) else None
    kernel = IndexChecks(work, reporter, exits).routine(kernel)
    if any(lanes_of(load.indices[-1].type) > 1 for load in kernel._all(ir.Load)):
        kernel = Gathers(target, kernel._accesses().atomic).routine(kernel)
    kernel = sequence.routine(kernel)
    if not kernel._traits & ir.FOR_HOST:
        return _reporting(kernel, work, reporter, exits)
    from clraw.lang._lower.messages import Messages

    messages = Messages(kernel, target, reporter, continues=bool(exits))
    return messages.kernel(_reporting(kernel, work, reporter, exits))


def _reporting(
    kernel: ir.Kernel, work: IndexWork, reporter: Reporter, exits: LoopExits | None
) -> ir.Kernel:
    if not (exits or kernel._traits & ir.ASSERTS):
        return kernel
    takes_notes = bool(exits) or any(one._traits & ir.ASSERTS for one in kernel._routines()[:-1])
    kernel = Failures(work, reporter, bool(exits), takes_notes).routine(kernel)
    if not takes_notes:
        return kernel
    first = *reporter.start_notes(), *(exits.start() if exits else ())
    return kernel._with(body=(*first, *as_one_exit(kernel), reporter.report_noted()))


def _continues(kernel: ir.Kernel, target: Target) -> bool:
    """Whether a work-item can fail, and then goes on."""
    work = target.index_work
    if work.check or not kernel._traits & ir.ASSERTS:
        return bool(work.check)
    if not (asserts := set(kernel._all(ir.Assert)) - work.needless):
        return False
    calls = [call for call in kernel._all(ir.Call) if call._traits & ir.ASSERTS]
    has_many = LLVMPIPE_LIMITS in target.quirks and len(asserts) + len(calls) > _MOST_RETURNS
    return has_many or bool(kernel._traits & ir.WAITS)


class Failures(Rewriter):
    wanted = ir.ASSERTS | ir.READS

    def __init__(
        self, work: IndexWork, reporter: Reporter, continues: bool, takes_notes: bool
    ) -> None:
        super().__init__()
        self._work, self._reporter, self._failed = work, reporter, reporter.has_failed
        self._continues, self._takes_notes = continues, takes_notes
        self._results: list[Any] = []  # the type of each routine that is being rewritten

    def rewrite(self, routine: ir.Routine) -> Any:
        self._results.append(getattr(routine, "result", void))
        rewritten = super().rewrite(routine)
        self._results.pop()
        return rewritten

    def _leave(self) -> ir.Return:
        return ir.Return(None if self._results[-1] is void else zero(self._results[-1]))

    def _Assert(self, check: ir.Assert) -> ir.Statement:
        reporter, condition = self._reporter, negation(self.visit(check.condition))
        site: Any = check.message  # one that has values is a Site already
        number = reporter.number(site if isinstance(site, Site) else Site(site, check.where))
        fail = (reporter.note if self._takes_notes else reporter.report)(number)
        return ir.If(condition, (fail,) if self._continues else (fail, self._leave()))

    def _simple(self, statement: Any) -> list[ir.Statement]:
        value, before = statement.value, list[ir.Statement]()
        may_fail = isinstance(value, ir.Call) and value._traits & ir.ASSERTS
        if isinstance(statement, ir.Store):
            statement = ir.Store(self._place(statement.place), self.visit(value))
        else:
            statement = statement._map(self.visit)
        if not self._continues:
            is_over = may_fail and not isinstance(statement, ir.Return)
            return [statement, ir.If(self._failed, (self._leave(),))] if is_over else [statement]
        # Changes to shared memory go on, since they may decide how many barriers the group runs.
        if isinstance(value, ir.Atomic) and ir.space_of(value.place) == "global":
            atomic = statement.value
            place = hoist_indices(atomic.place, before)
            values = tuple(hoist_value(operand, before) for operand in atomic.values)
            atomic = ir.Atomic(atomic.name, place, values)
            if isinstance(statement, ir.Evaluate):
                return [*before, ir.If(negation(self._failed), (ir.Evaluate(atomic),))]
            masked = ir.Select(self._failed, zero(atomic.type), atomic)
            return [*before, statement._with(value=masked)]
        if isinstance(statement, ir.Store) and ir.space_of(statement.place) in ("global", "image"):
            return [ir.If(negation(self._failed), (statement,))]
        return [statement]

    _Let = _Store = _Evaluate = _Return = _simple

    def _Atomic(self, atomic: ir.Atomic) -> ir.Expr:
        return ir.Atomic(
            atomic.name, self._place(atomic.place), tuple(map(self.visit, atomic.values))
        )

    def _place(self, place: Any) -> Any:
        if not isinstance(place, ir.Access):
            return place
        whole = place.children[0]
        return place._map(lambda part: self._place(part) if part is whole else self.visit(part))

    def _Load(self, load: Any) -> Any:
        """Not even the 0 that replaces a bad index may be read from an empty array."""
        if not (self._work.has_short_arrays and isinstance(load.type, DType)):
            return load._map(self.visit)
        first = load
        while isinstance(first.children[0], ir.Access):
            first = first.children[0]
        if ir.space_of(load) not in ("global", "image"):
            return load._map(self.visit)
        read = self._place(load)
        for axis, index in enumerate(first.indices):
            has_room = ir.Op(">=", ir.Extent(first.array, axis), lanes_of(index.type))
            read = ir.Select(has_room, read, zero(load.type))
        return read


def as_one_exit(kernel: ir.Kernel) -> ir.Body:
    """A kernel's body, in a form that more statements can follow even if it returns."""
    if not kernel._own(ir.Return):
        return kernel.body
    # A new Function would refuse the kernel's parameters as out of scope.
    return (ir.Evaluate(ir.Call(ir.Function("work", (), ())._with(body=kernel.body), ())),)
