"""The two limits past which llvmpipe gives wrong results in silence: turns and nesting."""

from __future__ import annotations

from typing import Any

from clraw._base.errors import Unsupported
from clraw._source.features import LLVMPIPE_LIMITS
from clraw._types.dtypes import i32, u32
from clraw.lang._ir import node
from clraw.lang._ir.expressions import Call, Const, Op, Select, Var
from clraw.lang._ir.functions import Function, Kernel, Routine
from clraw.lang._ir.making import converted
from clraw.lang._ir.statements import (
    Body,
    Continue,
    CountedLoop,
    Evaluate,
    If,
    Let,
    Return,
    Store,
    While,
)
from clraw.lang._lower.failures import Reporter
from clraw.lang._lower.target import Extras, Site, Supplied, Target

_MOST_TURNS = 65535
_MOST_DEPTH = 75  # it has room for 80, and adds some of its own


def watch_loops(kernel: Kernel, target: Target, extras: Extras, reporter: Reporter) -> Kernel:
    """End with a loop of two turns, which a driver that has run out of turns does not finish."""
    if not (LLVMPIPE_LIMITS in target.quirks and kernel._traits & node.LOOPS):
        return kernel
    if _turns(kernel.body, {}) < _MOST_TURNS:
        return kernel
    two, turns = extras.param(Supplied("two"), "two", i32), Var("turns", u32)
    limit = converted(two, u32)
    message = (
        f"{target.device} ends all loops once neighbouring work-items have made "
        f"{_MOST_TURNS} turns in all, so the results are wrong: do less in each launch"
    )
    last: Body = (
        Let(turns, Const(u32, 0)),
        While(Op("<", turns, limit), (Store(turns, Op("+", turns, 1)),)),
        If(Op("!=", turns, limit), reporter.overrule(Site(message, kernel.where))),
    )
    if not any(isinstance(it, Return) for it in kernel._nodes):
        return kernel._with(body=kernel.body + last)
    work = Function("work", (), ())._with(body=kernel.body)
    return kernel._with(body=(Evaluate(Call(work, ())), *last))


def _turns(nodes: tuple[Any, ...], known: dict[Routine, float]) -> float:
    """The most turns of all loops together. Each also takes one to find that it is over."""
    total = 0.0
    for it in nodes:
        if it._traits & node.LOOPS:
            inner = _turns(it.children, known)
            if isinstance(it, Call):
                if it.function not in known:
                    known[it.function] = _turns(it.function.body, known)
                inner += known[it.function]
            elif isinstance(it, While):
                return float("inf")
            elif isinstance(it, CountedLoop):
                inner = (it.most_turns + 1) * (inner + 1)
            total += inner
    return total


def check_depth(kernel: Kernel, target: Target) -> None:
    if LLVMPIPE_LIMITS in target.quirks and _depth(kernel.body, {})[0] > _MOST_DEPTH:
        feature = f"branches more than {_MOST_DEPTH} deep"
        cause = "each elif, assert and early return or continue adds one. Use a table or a loop"
        raise Unsupported(feature, target.device, f"in kernel {kernel.name!r}, {cause}")


def _depth(nodes: tuple[Any, ...], known: dict[Routine, int]) -> tuple[int, bool]:
    """How deep branches nest, and whether one jumps: all after a jump runs in a further branch."""
    deepest = jumps = 0
    for it in nodes:
        parts = [(it.condition,), it.then, it.otherwise] if isinstance(it, If) else [it.children]
        inner = [_depth(part, known) for part in parts]
        depth = max(depth for depth, _ in inner)
        depth += isinstance(it, If | Select) or (isinstance(it, Op) and it.name in ("and", "or"))
        if isinstance(it, Call):
            if it.function not in known:
                known[it.function] = _depth(it.function.body, known)[0]
            depth = max(depth, known[it.function])
        deepest = max(deepest, jumps + depth)
        jumps += isinstance(it, Return | Continue) or any(has_jump for _, has_jump in inner)
    return deepest, jumps > 0
