"""What is known at the current line, on every path that leads there.

That is which variables have been assigned, which hold a literal, and the bounds of integers.
"""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from clraw._types.values import integer_range
from clraw.lang import _ir as ir
from clraw.lang._bounds.intervals import range_of, spanning
from clraw.lang._ir.types import kind_of, scalar_in
from clraw.lang._python.values import is_literal
from clraw.lang._python.weak import is_weak

Bounds = tuple[int, int]
# For a variable that is assigned: its literal, its Bounds or None. Other keys are of `_divisor`.
Facts = dict[Any, Any]

_VAST = 2**128  # stands for no bound, since it is far beyond every type
_ANY = -_VAST, _VAST


class LiteralBounds(tuple[int, int]):
    """The bounds of a value that is computed from literals alone, such as `2 if c else 3`."""

    __slots__ = ()


@dataclass
class Loop:
    """The facts wherever a loop's body is left."""

    flag: ir.Var | None = None  # which a break sets, if it must leave other loops too
    breaks: list[Facts] = field(default_factory=list)
    ends: list[Facts] = field(default_factory=list)  # of an iteration


class Flow:
    def __init__(self) -> None:
        self.facts: Facts = {}
        self.loops: list[Loop] = []

    def assign(self, var: ir.Var, value: Any) -> None:
        if is_literal(value):
            self.facts[var] = value
        else:
            self.facts[var] = self.bounds(value) if kind_of(var.type) in "iu" else None
        self.facts.pop(_divisor(var), None)

    def note_constant_list(self, array: ir.Var, items: tuple[Any, ...]) -> None:
        self.facts[array] = _merged(*map(self.bounds, items))

    def forget(self, var: ir.Var) -> None:
        """Keep only the fact that a variable has been assigned."""
        if var in self.facts:
            self.facts[var] = None
        self.facts.pop(_divisor(var), None)

    def is_nonzero(self, value: Any) -> bool:
        least, most = self.bounds(value)
        return least > 0 or most < 0 or _divisor(value) in self.facts

    def note_nonzero(self, value: ir.Expr) -> None:
        if isinstance(value, ir.Var | ir.Extent):
            self.facts[_divisor(value)] = None

    @contextlib.contextmanager
    def aside(self) -> Iterator[Facts]:
        """Follow code that may be skipped. Its facts are left in what this gives."""
        before, self.facts = self.facts, dict(self.facts)
        inside: Facts = {}
        yield inside
        inside |= self.facts
        self.facts = before

    def join(self, paths: list[Facts]) -> None:
        """Go on from where some paths meet."""
        if paths:
            self.facts = paths[0]
        for other in paths[1:]:
            self.facts = {
                key: fact if fact is other[key] else _either(fact, other[key])
                for key, fact in self.facts.items()
                if key in other
            }

    def bounds(self, value: Any) -> Bounds:
        """The least and greatest value of an integer. Python's own are taken never to wrap."""
        if not isinstance(value, ir.Expr):
            return LiteralBounds((value, value))
        if (kind := kind_of(value.type)) not in "iu":
            return (0, 1) if kind == "b" else _ANY
        found = self.unwrapped(value)
        if is_weak(value):
            return found
        whole = integer_range(scalar_in(value.type))
        return found if whole[0] <= found[0] and found[1] <= whole[1] else whole

    def of_range(self, start: Any, stop: Any, step: Any) -> tuple[Bounds, bool]:
        """The bounds of a range's values, and whether it may have none."""
        first, end, steps = map(self.bounds, (start, stop, step))
        if steps[0] >= 0:
            return (first[0], max(end[1] - 1, first[0])), first[1] >= end[0]
        if steps[1] <= 0:
            return (min(end[0] + 1, first[1]), first[1]), first[0] <= end[1]
        return spanning(*first, *end), True

    def unwrapped(self, value: Any) -> Bounds:
        """The bounds of an integer if its last operation had room for any result."""
        kind = type(value)
        if kind is ir.Const:
            return self.bounds(value.value)
        if kind is ir.Var:
            return _as_bounds(self.facts.get(value)) or _ANY
        if kind is ir.Id or kind is ir.Extent:
            return int(kind is ir.Id and value.name.endswith("size")), 2**31 - 1
        if kind is ir.Load and type(value.array) is ir.Table:
            return _merged(*map(self.bounds, value.array.values))
        if kind is ir.Load:
            return _as_bounds(self.facts.get(value.array)) or _ANY
        if kind in (ir.Cast, ir.Broadcast, ir.LetIn):
            return self.bounds(value.children[-1])
        if kind is ir.Select:
            return _merged(self.bounds(value.then), self.bounds(value.otherwise))
        if kind is not ir.Op:
            return _ANY
        operands = list(map(self.bounds, value.args))
        found = of_operation(value.name, *operands)
        is_exact = value.name in ("+", "-", "*", "neg") and _are_of_literals(operands)
        return LiteralBounds(found) if is_exact else found


def _divisor(value: ir.Expr) -> tuple[Any, ...]:
    """The key of the fact that a value is not 0."""
    return (value.array, value.axis) if isinstance(value, ir.Extent) else (value,)


def _as_bounds(fact: Any) -> Bounds | None:
    if type(fact) in (int, bool):
        return LiteralBounds((fact, fact))
    return fact if isinstance(fact, tuple) else None


def _either(one: Any, other: Any) -> Any:
    if is_literal(one) and repr(one) == repr(other):
        return one
    first, second = _as_bounds(one), _as_bounds(other)
    return first and second and _merged(first, second)


def _merged(*each: Bounds) -> Bounds:
    found = min(least for least, _ in each), max(most for _, most in each)
    return LiteralBounds(found) if _are_of_literals(each) else found


def _are_of_literals(each: Iterable[Bounds]) -> bool:
    return all(isinstance(bounds, LiteralBounds) for bounds in each)


def of_operation(name: str, *operands: Any) -> Bounds:
    found = range_of(name, *operands) or _of_others(name, *operands)
    return min(max(found[0], -_VAST), _VAST), max(min(found[1], _VAST), -_VAST)


def _of_others(name: str, a: Bounds, b: Bounds = _ANY) -> Bounds:
    """What `range_of` leaves open."""
    if name == ">>" and a[0] >= 0:
        return 0, a[1]
    if name == "~":
        return ~a[1], ~a[0]
    if name == "**":
        most = max(-a[0], a[1], 1) ** min(max(b[1], 0), _VAST.bit_length())
        return (int(a[0] > 0) if a[0] >= 0 else -most), most
    return (int(a[0] > 0), _VAST) if name == "<<" and a[0] >= 0 else _ANY
