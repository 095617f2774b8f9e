"""NVIDIA's GL unrolls no loop of unknown length once its fast math is off, as NaNs need it to be.

Each load then waits for the one before, which doubles the time of a loop over all pairs.
"""

from typing import Any

from clraw._types.dtypes import i32
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import hoisted, number_in
from clraw.lang._lower.rewriter import Rewriter

_SHORT_LOOP = 64  # iterations. One with so few is left to the driver
_FACTORS = {32: (16, 4), 200: (4,)}  # by the most nodes in a body


class Unroll(Rewriter):
    wanted = ir.LOOPS

    def _CountedLoop(self, loop: ir.CountedLoop) -> Any:
        return unrolled(loop, factors) if (factors := _factors(loop)) else loop._map(self.visit)


def is_plain_loop(loop: ir.CountedLoop) -> bool:
    """Whether it counts up, and has no barrier, jump or inner loop, as `unrolled` needs."""
    if not _step(loop) or any(part._traits & (ir.LOOPS | ir.WAITS) for part in loop.body):
        return False
    return not any(type(part) in (ir.Break, ir.Continue) for part in ir.statements_in(loop.body))


def unrolled(loop: ir.CountedLoop, factors: tuple[int, ...]) -> list[ir.Statement]:
    """A loop with so many copies of the body for each factor, and one for the rest."""
    var, stop, step = loop.var, loop.condition.children[1], _step(loop)
    once = *loop.body, ir.Store(var, loop.following)
    loops: list[ir.Statement] = [ir.Let(var, loop.start)]
    for factor in factors:
        reach = (factor - 1) * step
        limit = ir.Op("-", ir.Op("max", stop, reach - 2**31), reach)  # which cannot wrap
        test = ir.Op("<", var, hoisted("limit", limit, loops))
        loops.append(ir.While(test, once * factor))
    return [*loops, ir.While(loop.condition, once)]


def _step(loop: ir.CountedLoop) -> int:
    """The constant by which an i32 counts up, or else 0."""
    is_plain = ir.is_op(loop.condition, "<") and ir.is_op(loop.following, "+")
    step = number_in(loop.following.children[1]) if is_plain and loop.var.type is i32 else 0
    return step if step and 0 < step < 2**24 else 0


def _factors(loop: ir.CountedLoop) -> tuple[int, ...]:
    if not (loop.max_iterations > _SHORT_LOOP and is_plain_loop(loop)):
        return ()
    nodes = [node for part in loop.body for node in part.walk()]
    for node in nodes:  # with those of each call, which the driver inlines
        if len(nodes) > max(_FACTORS):
            return ()
        nodes += node.function._nodes if type(node) is ir.Call else ()
    return next(factors for most, factors in _FACTORS.items() if len(nodes) <= most)
