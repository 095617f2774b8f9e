"""Tests before a loop the indices that follow its counter, rather than in each turn."""

import functools
from collections.abc import Collection
from typing import Any

from clraw._types.dtypes import i32, i64, u32, u64
from clraw.lang import _ir as ir
from clraw.lang._bounds.decisions import Index
from clraw.lang._ir.builders import converted, number_in
from clraw.lang._lower.indices import indices_in, length


def testable(loop: ir.For, checked: Collection[Index]) -> list[Index]:
    """In an innermost loop, the checked indices that follow its counter or do not change."""
    is_innermost = not any(part._traits & (ir.LOOPS | ir.WAITS) for part in loop.body)
    if not (checked and is_innermost and (number_in(loop.step) or 0) > 0):
        return []
    nodes = list(loop.walk())
    changing = {node.var for node in nodes if hasattr(node, "var")}
    changing |= {ir.root_of(node.place) for node in nodes if type(node) is ir.Store}

    def is_fixed(value: ir.Expr) -> bool:
        is_pure = not value._traits & (ir.READS | ir.CALLS | ir.EFFECTS)
        return is_pure and changing.isdisjoint(
            part for part in value.walk() if not ir.space_of(part)
        )

    def follows(value: Any) -> bool:
        if ir.is_op(value, "+", "-"):
            a, b = value.args
            return (follows(a) and is_fixed(b)) or (
                value.name == "+" and is_fixed(a) and follows(b)
            )
        return value is loop.var

    found = [
        (load, axis)
        for load, axis in indices_in(loop)
        if (load, axis) in checked
        and (index := load.indices[axis]).type in (i32, u32, i64, u64)
        and (follows(index) or is_fixed(index))
    ]
    return found if any(follows(load.indices[axis]) for load, axis in found) else []


def chosen_by_test(indices: list[Index], unchecked: ir.For, checked: ir.For) -> list[ir.Statement]:
    """Run the first form of a loop if some indices are in range in its first and last turn."""
    start, stop = (ir.Var(name, checked.var.type) for name in ("start", "stop"))
    ends = start, ir.Op("-", stop, 1)
    tests = [_stays_inside(load, axis, checked.var, ends) for load, axis in indices]
    branches = [(loop._with(start=start, stop=stop),) for loop in (unchecked, checked)]
    choice = ir.If(functools.reduce(functools.partial(ir.Op, "and"), tests), *branches)
    return [ir.Let(start, checked.start), ir.Let(stop, checked.stop), choice]


def _stays_inside(load: ir.Load, axis: int, counter: ir.Var, ends: tuple[ir.Expr, ...]) -> ir.Expr:
    def replaced(value: Any, end: ir.Expr) -> Any:
        return end if value is counter else value._map(lambda part: replaced(part, end))

    index = load.indices[axis]
    unsigned = u64 if index.type.itemsize == 8 else u32
    first, last = (converted(replaced(index, end), unsigned) for end in ends)
    is_below = ir.Op("<", last, converted(length(load.array, axis), unsigned))
    return ir.Op("and", ir.Op("<=", first, last), is_below)
