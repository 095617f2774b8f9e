"""Where llvmpipe silently gives wrong results: in loops, and past its limits.

It runs several work-items in the lanes of a vector, and masks off those that skip a branch or have
left a loop.
"""

from typing import Any

from clraw._base.errors import Unsupported
from clraw._source.features import (
    LLVMPIPE_ITERATIONS,
    LLVMPIPE_LANES,
    LLVMPIPE_LIMITS,
    loops_were_cut,
)
from clraw._types.dtypes import i32, u32
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import converted, negation, number_in
from clraw.lang._ir.types import Array
from clraw.lang._lower.failures import as_one_exit
from clraw.lang._lower.quirks.zeros import always
from clraw.lang._lower.reports import Reporter
from clraw.lang._lower.rewriter import Rewriter
from clraw.lang._lower.target import Extras, Site, Supplied, Target

_MAX_DEPTH = 75  # it has room for 80, and adds some of its own


class Llvmpipe(Rewriter):
    wanted = ir.LOOPS | ir.READS

    def __init__(self, target: Target, extras: Extras) -> None:
        super().__init__()
        self._is_glsl, self._extras = target.is_glsl, extras
        self._copiers: dict[Any, ir.Function] = {}

    def _While(self, loop: ir.While) -> ir.Statement:
        """Give the loop a first exit that is never taken.

        What a loop computes before its first exit is computed again in lanes that have left it, and
        then read from there after the loop. A CountedLoop only compares its counter there.
        """
        loop = loop._map(self.visit)
        leave = ir.If(negation(loop.condition), (ir.Break(),))
        body = loop.body if number_in(loop.condition) else (leave, *loop.body)
        return ir.While(always(self._extras), body)

    def _Load(self, load: ir.Load) -> ir.Expr:
        """Index a work-item's own array by a copy, which the optimiser cannot tell is one.

        GL reads a variable that is an index too late, when it may hold its next value already.
        """
        load = load._map(self.visit)
        index = load.indices[0]
        is_own = isinstance(load.array.type, Array) and ir.space_of(load) in ("private", "item", "")
        if not (self._is_glsl and is_own) or isinstance(index, ir.Const):
            return load
        if index.type not in self._copiers:
            given = ir.Var("index", index.type)
            copy = ir.Op("^", given, ir.Op("_right", given, 31))  # a constant still folds
            body = (ir.Return(copy),)
            self._copiers[index.type] = ir.Function("index_copy", (given,), body, index.type)
        return load._with(indices=(ir.Call(self._copiers[index.type], (index,)),))


def check_loops(kernel: ir.Kernel, target: Target, extras: Extras, reporter: Reporter) -> ir.Kernel:
    """Append a loop of two iterations, and report a failure if the driver cuts it short."""
    if LLVMPIPE_LIMITS not in target.quirks or _iterations(kernel.body, {}) < LLVMPIPE_ITERATIONS:
        return kernel
    two, turns = extras.param(Supplied("two"), "two", i32), ir.Var("turns", u32)
    limit = converted(two, u32)
    site = Site(loops_were_cut(target.device), kernel.where)
    last: ir.Body = (
        ir.Let(turns, ir.Const(u32, 0)),
        ir.While(ir.Op("<", turns, limit), (ir.Store(turns, ir.Op("+", turns, 1)),)),
        ir.If(ir.Op("!=", turns, limit), reporter.override(site)),
    )
    body = as_one_exit(kernel)
    if target.group and target.group[-1] % LLVMPIPE_LANES:
        # The lanes past a group's row run too. They load 0 and store nothing, so may never finish.
        row = ir.Op("+", extras.zero(i32), target.group[-1])
        body = (ir.If(ir.Op("<", ir.Id("local_id", target.ndim - 1), row), body),)
    return kernel._with(body=body + last)


def hides_padding_lanes(target: Target) -> bool:
    """Whether Mesa, told the group, would give the lanes past its row a local id of 0 too."""
    return LLVMPIPE_LIMITS in target.quirks and (target.group or ())[-1:] == (1,)


def _iterations(nodes: tuple[Any, ...], known: dict[ir.Routine, float]) -> float:
    """An upper bound on the iterations of all loops. Each takes one more to find its end."""
    total = 0.0
    for node in nodes:
        if node._traits & ir.LOOPS:
            inner = _iterations(node.children, known)
            if isinstance(node, ir.Call):
                if node.function not in known:
                    known[node.function] = _iterations(node.function.body, known)
                inner += known[node.function]
            elif isinstance(node, ir.While):
                return float("inf")
            elif isinstance(node, ir.CountedLoop):
                inner = (node.max_iterations + 1) * (inner + 1)
            total += inner
    return total


def check_depth(kernel: ir.Kernel, target: Target) -> None:
    if LLVMPIPE_LIMITS in target.quirks and _depth(kernel.body, {})[0] > _MAX_DEPTH:
        feature = f"branches more than {_MAX_DEPTH} deep"
        cause = "each elif, and each early return or continue adds one. Use a table or a loop"
        raise Unsupported(feature, target.device, f"in kernel {kernel.name!r}, {cause}")


def _depth(nodes: tuple[Any, ...], known: dict[ir.Routine, int]) -> tuple[int, bool]:
    """How deep branches nest, and whether one jumps: all after a jump runs in a further branch."""
    deepest = jumps = 0
    for node in nodes:
        is_if = isinstance(node, ir.If)
        parts = [(node.condition,), node.then, node.otherwise] if is_if else [node.children]
        inner = [_depth(part, known) for part in parts]
        depth = max(depth for depth, _ in inner)
        depth += is_if or isinstance(node, ir.Select) or ir.is_op(node, "and", "or")
        if isinstance(node, ir.Call):
            if node.function not in known:
                known[node.function] = _depth(node.function.body, known)[0]
            depth = max(depth, known[node.function])
        deepest = max(deepest, jumps + depth)
        jumps += isinstance(node, ir.Return | ir.Continue) or any(has_jump for _, has_jump in inner)
    return deepest, jumps > 0
