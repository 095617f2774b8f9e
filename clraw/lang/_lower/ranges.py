"""Interval analysis of integers, which lets lowering omit fix-ups that cannot be needed."""

from clraw._types.values import integer_range
from clraw.lang import _ir as ir
from clraw.lang._bounds.intervals import Range, is_within, range_of, spanning
from clraw.lang._ir.types import kind_of, scalar_in
from clraw.lang._lower.target import Target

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
            return range_of(value.name, *map(self, value.args))
        if isinstance(value, ir.Cast | ir.Broadcast) and kind_of(value.value.type) != "f":
            return self(value.value)
        if isinstance(value, ir.Select):
            return spanning(*self(value.then), *self(value.otherwise))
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
