"""The least and the greatest result of an integer operation, from those of its operands."""

from itertools import product
from typing import Any

Range = tuple[int, int]


def range_of(name: str, *operands: Range) -> Range | None:
    """The range if nothing wraps in this one operation, or None if it could be any."""
    return _unary(name, *operands) if len(operands) == 1 else _binary(name, *operands)


def is_within(inner: Range, outer: Range) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def spanning(*numbers: int) -> Range:
    return min(numbers), max(numbers)


def _unary(name: str, a: Any) -> Range | None:
    if name == "neg":
        return -a[1], -a[0]
    if name == "abs":
        return max(a[0], -a[1], 0), max(-a[0], a[1])
    return (0, 32) if name in ("bit_count", "bit_length") else None


def _binary(name: str, a: Any, b: Any) -> Range | None:
    if name == "+":
        return a[0] + b[0], a[1] + b[1]
    if name == "-":
        return a[0] - b[1], a[1] - b[0]
    corners = product(a, b)
    if name == "*":
        return spanning(*(x * y for x, y in corners))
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
        return spanning(*(x // y if y else 0 for x, y in corners), *(a if not b[0] else ()))
    if name in ("<<", ">>") and is_within(b, (0, 31)):
        return spanning(*(x << y if name == "<<" else x >> y for x, y in corners))
    return None
