"""A histogram's bins as NumPy lays them, as the least value of the data's type that each takes."""

from __future__ import annotations

import math
import numbers
import operator
import struct
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from clraw._core.dtypes import Scalar, f64, scalar_of
from clraw._core.values import describe, integer_range

_MOST_BINS = 1 << 24


def bin_count(bins: Any) -> int:
    count = operator.index(bins)
    if not 1 <= count <= _MOST_BINS:
        raise ValueError(f"histogram takes 1 to {_MOST_BINS} bins, got {count}")
    return count


def even_edges(count: int, bounds: Any, dtype: Scalar, *, are_found: bool) -> list[Any]:
    """`np.linspace`, which works in the data's own precision if it has found the bounds there."""
    low, high = bounds
    if not (math.isfinite(low) and math.isfinite(high)):
        advice = ": give range=" if are_found else ""
        raise ValueError(f"histogram needs a finite range, got {low} to {high}{advice}")
    _check_order("range", bounds)
    stored = dtype if dtype.kind == "f" else f64
    working = stored if are_found else f64
    if low == high:
        low, high = _rounded(low - 0.5, working), _rounded(high + 0.5, working)
    step = _rounded(_rounded(float(high) - float(low), working) / count, working)
    inner = (_rounded(_rounded(at * step, working) + low, working) for at in range(1, count))
    edges = [low, *inner, high]
    if dtype.kind == "f":
        edges = [_rounded(edge, stored) for edge in edges]
    if not all(left < right for left, right in pairwise(edges)):
        raise ValueError(
            f"histogram cannot tell {count} bins apart from {low} to {high} in {stored}"
        )
    return edges


def given_range(bounds: Any) -> tuple[Any, ...]:
    return _numbers("range", bounds, "(low, high)", range(2, 3))


def given_edges(bins: Any) -> tuple[Any, ...]:
    edges = _numbers("bins", bins, "a count, or two or more edges", range(2, sys.maxsize))
    bin_count(len(edges) - 1)
    _check_order("bins", edges)
    return edges


def starts_and_end(edges: Sequence[Any], dtype: Scalar) -> tuple[list[Any], Any]:
    """The least value of each bin that the type can reach, and the greatest of the last."""
    *starts, end = edges
    if dtype.kind == "f":
        return [_at_least(start, dtype) for start in starts], -_at_least(-end, dtype)
    least, most = integer_range(dtype)
    starts = [math.ceil(max(it, least)) for it in starts if it <= most and end >= least]
    return starts, math.floor(max(min(end, most), least))


def _numbers(name: str, given: Any, form: str, lengths: range) -> tuple[Any, ...]:
    found = given.tolist() if hasattr(given, "tolist") else given
    is_list = isinstance(found, list | tuple | range) and len(found) in lengths
    if not (is_list and all(isinstance(it, numbers.Real) for it in found)):
        raise TypeError(f"histogram needs {form} for {name}=, got {describe(given)}")
    return tuple(int(it) if isinstance(it, numbers.Integral) else float(it) for it in found)


def _check_order(name: str, edges: Sequence[Any]) -> None:
    if not all(left <= right for left, right in pairwise(edges)):
        raise ValueError(f"histogram needs {name} in rising order, got {describe(edges)}")


def _rounded(number: float, dtype: Scalar) -> float:
    code = "=" + dtype._code
    try:
        return float(struct.unpack(code, struct.pack(code, number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)


def _at_least(number: float, dtype: Scalar) -> float:
    """The least float of a type that is not below a number."""
    near = _rounded(number, dtype)
    if near >= number:
        return near
    code, bits_code = "=" + dtype._code, "=" + scalar_of("i", dtype.itemsize)._code
    (bits,) = struct.unpack(bits_code, struct.pack(code, near))
    return float(struct.unpack(code, struct.pack(bits_code, bits + (1 if bits >= 0 else -1)))[0])
