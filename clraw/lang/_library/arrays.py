"""Loops that the front end calls: for arrays whose length only the device knows, and for `gcd`."""

from typing import Any

from clraw.lang._python.definition import function
from clraw.lang._python.intrinsics import operation


@function
def total(items: Any, start: Any, sums_items: Any) -> Any:
    for item in items:
        start += item.sum() if sums_items else item
    return start


@function
def python_extreme(items: Any, pick: Any) -> Any:
    assert len(items) > 0, "an empty array has no least or greatest element"
    best = items[0]
    for item in items:
        best = pick(best, item)
    return best


@function
def numpy_extreme(items: Any, name: Any) -> Any:
    assert len(items) > 0, "an empty array has no least or greatest element"
    best = items[0].min() if name == "min" else items[0].max()
    for item in items:
        best = operation(name, best, item.min() if name == "min" else item.max())
    return best


@function
def has(items: Any, wanted: Any) -> Any:
    """Whether any element is true, or false."""
    for item in items:  # noqa: SIM110
        if (item.any() if wanted else item.all()) == wanted:
            return True
    return False


@function
def dot(one: Any, other: Any, start: Any, conjugates: Any) -> Any:
    assert len(one) == len(other), "the lengths of these arrays differ"
    for at in range(len(one)):
        left = one[at].conjugate() if conjugates else one[at]
        start += left.astype(start.dtype) * other[at].astype(start.dtype)
    return start


@function
def gcd(a: Any, b: Any) -> Any:
    while b != 0:
        a, b = b, a % b
    return abs(a)
