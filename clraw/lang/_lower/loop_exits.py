"""Ends the loops of a work-item that has failed, since it may never meet their conditions.

It leaves a loop by itself if it can. It cannot if its whole group runs the loop alike, since that
may decide how many barriers run. Such a loop ends once the whole group knows of a failure: because
they have all failed the same check, or because they were told at a barrier.
"""

from collections.abc import Collection
from typing import Any

from clraw._types.dtypes import i32
from clraw.lang import _ir as ir
from clraw.lang._bounds.decisions import Index, IndexWork
from clraw.lang._ir.builders import negation, number_in
from clraw.lang._ir.types import Array
from clraw.lang._ir.uniformity import uniform_nodes
from clraw.lang._lower.indices import indices_in
from clraw.lang._lower.reports import Reporter

_SHORT_LOOP = 4096  # iterations, which a work-item that has failed may as well finish
_ZERO, _ONE = ir.Const(i32, 0), ir.Const(i32, 1)


class LoopExits:
    def __init__(self, kernel: ir.Kernel, reporter: Reporter, work: IndexWork) -> None:
        self._has_failed = reporter.has_failed
        has_both = kernel._traits & ir.WAITS and kernel._traits & ir.LOOPS
        self._uniform = uniform_nodes(kernel) if has_both else set()
        self._tells = any(map(_may_wait_forever, kernel._all(ir.For, ir.While)))
        checks = {load for load, _ in work.check} | set(kernel._all(ir.Assert)) - work.needless
        self._is_group_aware = self._tells or not checks.isdisjoint(self._uniform)
        self._flags = ir.Var("failed_in_group", Array(i32, (2,), "shared"))
        self._state = ir.Var("group_state", Array(i32, (2,), "item"))
        self._is_known, self._turn = (ir.Load(self._state, (at,)) for at in (_ZERO, _ONE))

    def start(self) -> ir.Body:
        """The statements that a kernel must begin with."""
        arrays = [self._state] * self._is_group_aware + [self._flags] * self._tells
        zeroed = (
            ir.Store(ir.Load(array, (at,)), _ZERO) for array in arrays for at in (_ZERO, _ONE)
        )
        return *map(ir.Allocate, arrays), *zeroed, *[ir.Barrier()] * self._tells

    def after_failing(self, check: ir.Load | ir.Assert) -> ir.Body:
        return (ir.Store(self._is_known, _ONE),) if check in self._uniform else ()

    def barrier(self, barrier: ir.Barrier) -> list[ir.Statement]:
        """Barriers use two flags in turn, so that none is set while another work-item reads it."""
        if not self._tells:
            return [barrier]
        flag = ir.Load(self._flags, (self._turn,))
        return [
            ir.If(self._has_failed, (ir.Evaluate(ir.Atomic("or", flag, (_ONE,))),)),
            barrier,
            ir.Store(self._is_known, ir.Op("|", self._is_known, flag)),
            ir.Store(self._turn, ir.Op("^", self._turn, _ONE)),
        ]

    def add(self, loop: ir.For | ir.While, rewritten: Any, checked: Collection[Index]) -> Any:
        """The rewritten form of a loop, with an exit if it needs one."""
        if isinstance(loop, ir.For) and _ends_soon(loop, checked):
            return rewritten
        if loop in self._uniform and not self._is_group_aware:
            return rewritten
        test = ir.Op("!=", self._is_known, 0) if loop in self._uniform else self._has_failed
        if isinstance(loop, ir.For) and not any(
            part._traits & ir.EFFECTS for part in rewritten.body
        ):
            return ir.If(negation(test), (rewritten,))  # since it cannot fail once it has begun
        return rewritten._with(body=(ir.If(test, (ir.Break(),)), *rewritten.body))


def _may_wait_forever(loop: ir.For | ir.While) -> bool:
    """Whether this has a barrier, and may wait for something that a failed work-item leaves out."""
    if not loop._traits & ir.WAITS:
        return False
    return isinstance(loop, ir.While) or any(
        type(node) in (ir.Break, ir.Return) for node in loop.walk()
    )


def _ends_soon(loop: ir.For, checked: Collection[Index]) -> bool:
    """Whether a constant or the length of an array bounds it."""
    start, stop = number_in(loop.start), number_in(loop.stop)
    if None not in (start, stop) and abs(stop - start) <= _SHORT_LOOP:
        return True
    unchecked = (
        load.indices[axis] for load, axis in indices_in(loop) if (load, axis) not in checked
    )
    return any(_has_term(index, loop.var) for index in unchecked)


def _has_term(index: Any, term: ir.Var) -> bool:
    if isinstance(index, ir.Ramp):
        return _has_term(index.base, term)
    is_sum = ir.is_op(index, "+", "-")
    return any(_has_term(arg, term) for arg in index.args) if is_sum else index is term
