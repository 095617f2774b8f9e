"""Interval analysis of integers, which lets lowering omit fix-ups that cannot be needed."""

from itertools import product
from typing import Any

from clraw._types.values import integer_range
from clraw.lang import _ir as ir
from clraw.lang._ir.types import kind_of, scalar_in
from clraw.lang._lower.target import Target

Range = tuple[int, int]

_I32_MAX = 2**31 - 1


class Ranges:
    """A variable has a range only if it keeps its first value."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._known: dict[ir.Expr, Range] = {}

    def declare(self, var: ir.Var, bounds: Range) -> None:
        self._known[var] = bounds

    def __call__(self, value: ir.Expr) -> Range:
        if value not in self._known:
            whole, exact = integer_range(scalar_in(value.type)), self.exact(value)
            self._known[value] = exact if exact and is_within(exact, whole) else whole
        return self._known[value]

    def exact(self, value: ir.Expr) -> Range | None:
        """The range if nothing wrapped in this one operation, or None if it could be any."""
        if isinstance(value, ir.Const):
            return value.value, value.value
        if isinstance(value, ir.Op) and kind_of(value.type) in "iu":
            bounds = [self(arg) for arg in value.args]
            return _unary(value.name, *bounds) if len(bounds) == 1 else _binary(value.name, *bounds)
        if isinstance(value, ir.Cast | ir.Broadcast) and kind_of(value.value.type) != "f":
            return self(value.value)
        if isinstance(value, ir.Select):
            return _spanning(*self(value.then), *self(value.otherwise))
        if isinstance(value, ir.Id):
            return self._of_id(value)
        return (0, _I32_MAX) if isinstance(value, ir.Extent) else None

    def _of_id(self, query: ir.Id) -> Range:
        is_size, group = query.name.endswith("size"), self._target.group
        if query.axis >= self._target.ndim:
            return (1, 1) if is_size else (0, 0)
        if group and query.name in ("local_id", "group_size"):
            return (group[query.axis],) * 2 if is_size else (0, group[query.axis] - 1)
        if group and query.name == "group_id":
            return 0, (_I32_MAX - 1) // group[query.axis]
        return (1, _I32_MAX) if is_size else (0, _I32_MAX - 1)


def is_within(inner: Range, outer: Range) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def _spanning(*numbers: int) -> Range:
    return min(numbers), max(numbers)


def _unary(name: str, a: Any) -> Range | None:
    if name == "neg":
        return -a[1], -a[0]
    if name == "abs":
        return max(a[0], -a[1], 0), max(-a[0], a[1])
    return (0, 32) if name in ("bit_count", "bit_length") else None


def _binary(name: str, a: Any, b: Any) -> Range | None:
    corners = list(product(a, b))
    if name == "+":
        return a[0] + b[0], a[1] + b[1]
    if name == "-":
        return a[0] - b[1], a[1] - b[0]
    if name == "*":
        return _spanning(*(x * y for x, y in corners))
    if name in ("min", "max"):
        pick = min if name == "min" else max
        return pick(a[0], b[0]), pick(a[1], b[1])
    if name == "&" and max(a[0], b[0]) >= 0:
        return 0, min(bounds[1] for bounds in (a, b) if bounds[0] >= 0)
    if name in ("|", "^") and min(a[0], b[0]) >= 0:
        return 0, (1 << max(a[1], b[1]).bit_length()) - 1
    if name in ("%", "mod_euclid") and b[0] >= 0:
        return 0, max(b[1] - 1, 0)
    if name in ("//", "div_euclid") and b[0] >= 0:
        return _spanning(*(x // y if y else 0 for x, y in corners), *(a if not b[0] else ()))
    if name in ("<<", ">>") and is_within(b, (0, 31)):
        return _spanning(*(x << y if name == "<<" else x >> y for x, y in corners))
    return None
