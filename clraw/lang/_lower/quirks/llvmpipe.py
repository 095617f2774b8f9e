"""The two limits past which llvmpipe silently gives wrong results: loop iterations and nesting."""

from typing import Any

from clraw._base.errors import Unsupported
from clraw._source.features import LLVMPIPE_LIMITS
from clraw._types.dtypes import i32, u32
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import converted
from clraw.lang._lower.failures import Reporter
from clraw.lang._lower.target import Extras, Site, Supplied, Target

_MAX_ITERATIONS = 65535
_MAX_DEPTH = 75  # it has room for 80, and adds some of its own


def check_loops(kernel: ir.Kernel, target: Target, extras: Extras, reporter: Reporter) -> ir.Kernel:
    """Append a loop of two iterations, and report a failure if the driver cuts it short."""
    if not (LLVMPIPE_LIMITS in target.quirks and kernel._traits & ir.LOOPS):
        return kernel
    if _iterations(kernel.body, {}) < _MAX_ITERATIONS:
        return kernel
    two, turns = extras.param(Supplied("two"), "two", i32), ir.Var("turns", u32)
    limit = converted(two, u32)
    message = (
        f"{target.device} ends all loops once neighbouring work-items have made "
        f"{_MAX_ITERATIONS} turns in all, so the results are wrong: do less in each launch"
    )
    last: ir.Body = (
        ir.Let(turns, ir.Const(u32, 0)),
        ir.While(ir.Op("<", turns, limit), (ir.Store(turns, ir.Op("+", turns, 1)),)),
        ir.If(ir.Op("!=", turns, limit), reporter.override(Site(message, kernel.where))),
    )
    if not kernel._own(ir.Return):
        return kernel._with(body=kernel.body + last)
    work = ir.Function("work", (), ())._with(body=kernel.body)
    return kernel._with(body=(ir.Evaluate(ir.Call(work, ())), *last))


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
        cause = "each elif, assert and early return or continue adds one. Use a table or a loop"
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
