"""A histogram's bin edges: computed as NumPy does, and then converted to the data's type."""

import math
import numbers
import operator
import struct
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from clraw._base.messages import describe
from clraw._types.dtypes import Scalar, as_dtype, f64, scalar_of
from clraw._types.values import integer_range
from clraw.lang._ir.expressions import rounded_to

_MOST_BINS = 1 << 24


class Bounds(NamedTuple):
    low: Any
    high: Any
    dtype: Scalar | None  # Python's own numbers have none


def bin_count(bins: Any) -> int:
    count = operator.index(bins)
    if not 1 <= count <= _MOST_BINS:
        raise ValueError(f"histogram takes 1 to {_MOST_BINS} bins, got {count}")
    return count


def even_edges(count: int, bounds: Bounds, dtype: Scalar) -> list[Any]:
    """Edges of equal bins: `np.linspace` in the bounds' precision, rounded for comparing."""
    low, high, bounds_dtype = bounds
    if not (math.isfinite(low) and math.isfinite(high)):
        raise ValueError(f"histogram needs a finite range, got {low} to {high}: give range=")
    _check_order("range", (low, high))
    working = bounds_dtype if bounds_dtype and bounds_dtype.kind == "f" else f64
    stored = _common_float(dtype, bounds_dtype or dtype)
    if low == high:
        low, high = rounded_to(working, low - 0.5), rounded_to(working, high + 0.5)
    step = rounded_to(working, rounded_to(working, float(high) - float(low)) / count)
    inner = (rounded_to(working, rounded_to(working, at * step) + low) for at in range(1, count))
    edges = [low, *inner, high]
    if dtype.kind == "f" or stored is not f64:
        edges = [rounded_to(stored, edge) for edge in edges]
    if not all(left < right for left, right in pairwise(edges)):
        raise ValueError(
            f"histogram cannot tell {count} bins apart from {low} to {high} in {stored}"
        )
    return edges


def given_range(given: Any) -> Bounds:
    low, high = _numbers("range", given, "(low, high)", range(2, 3))
    types: list[Any] = [as_dtype(bound.dtype) for bound in given if hasattr(bound, "dtype")]
    return Bounds(low, high, max(types, key=lambda dtype: dtype.itemsize, default=None))


def _common_float(*types: Scalar) -> Scalar:
    """As NumPy promotes: an integer needs a float of twice its width."""
    if all(dtype.kind != "f" for dtype in types):
        return f64
    widths = (dtype.itemsize * (1 if dtype.kind == "f" else 2) for dtype in types)
    return scalar_of("f", min(max(widths), 8))


def given_edges(bins: Any) -> tuple[Any, ...]:
    edges = _numbers("bins", bins, "a count, or two or more edges", range(2, sys.maxsize))
    bin_count(len(edges) - 1)
    _check_order("bins", edges)
    return edges


def starts_and_end(edges: Sequence[Any], dtype: Scalar) -> tuple[list[Any], Any]:
    """In the data's type: the least value of each reachable bin, and the greatest of the last."""
    *starts, end = edges
    if dtype.kind == "f":
        return [_at_least(start, dtype) for start in starts], -_at_least(-end, dtype)
    least, most = integer_range(dtype)
    starts = [math.ceil(max(edge, least)) for edge in starts if edge <= most and end >= least]
    return starts, math.floor(max(min(end, most), least))


def _numbers(name: str, given: Any, form: str, lengths: range) -> tuple[Any, ...]:
    items = given.tolist() if hasattr(given, "tolist") else given
    is_list = isinstance(items, list | tuple | range) and len(items) in lengths
    if not (is_list and all(isinstance(item, numbers.Real) for item in items)):
        raise TypeError(f"histogram needs {form} for {name}=, got {describe(given)}")
    return tuple(int(item) if isinstance(item, numbers.Integral) else float(item) for item in items)


def _check_order(name: str, edges: Sequence[Any]) -> None:
    if not all(left <= right for left, right in pairwise(edges)):
        raise ValueError(f"histogram needs {name} in rising order, got {describe(edges)}")


def _at_least(number: float, dtype: Scalar) -> float:
    """The least float of a type that is not below a number."""
    near = rounded_to(dtype, number)
    if near >= number:
        return near
    code, bits_code = "=" + dtype._code, "=" + scalar_of("i", dtype.itemsize)._code
    (bits,) = struct.unpack(bits_code, struct.pack(code, near))
    return float(struct.unpack(code, struct.pack(bits_code, bits + (1 if bits >= 0 else -1)))[0])
