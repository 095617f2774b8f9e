# mypy: disable-error-code="type-arg, valid-type"
"""Histograms. A group counts in shared memory, if the bins fit there, and then adds its counts."""

from __future__ import annotations

import functools
from typing import Any

import clraw
from clraw import Array, atomic_add, barrier, f32, group_id, i32, local_id, shared, u8
from clraw._core.dtypes import Scalar, boolean
from clraw._front.unbound import PerContext
from clraw.algorithms import _reduce
from clraw.algorithms._abilities import abilities
from clraw.algorithms._bins import (
    Bounds,
    bin_count,
    even_edges,
    given_edges,
    given_range,
    starts_and_end,
)
from clraw.algorithms._operands import apart, check_length, number_type, room_for, taken
from clraw.algorithms._tiles import Tiling, count_in

_ROOMS = (256, 1024, 2048)
_BATCH = 8  # loads that overlap
_LARGEST_F32 = 3e38


def histogram(values: Any, bins: Any = 10, range: Any = None, *, out: Any = None) -> Any:  # noqa: A002
    """How many elements fall in each bin, as `i32`: the counts of `np.histogram`.

    `bins` is a count of equal bins over `range`, which is else from the least element to the
    greatest. It may also list the edges. The last bin takes its upper edge too.
    """
    values = taken("histogram", values, out)
    dtype = number_type("histogram", values)
    check_length("histogram", values)
    if dtype is boolean:
        values, dtype = values.view(u8), u8
    if getattr(bins, "ndim", 0) or not hasattr(bins, "__index__"):
        bins, bounds = given_edges(bins), None
    elif range is None and values.size:
        bins, bounds = bin_count(bins), Bounds(_reduce.min(values), _reduce.max(values), dtype)
    else:
        bins, bounds = bin_count(bins), given_range((0, 1) if range is None else range)
    context = values.context
    count, starts, *constants = _uploaded.on(context)(dtype, bins, bounds)
    counts = room_for("histogram", out, values, i32, count)
    values = apart(values, counts)
    counts.fill(0)
    if values.size and starts.size:
        group, shared_nbytes, *_ = abilities.on(context)
        rooms = (it for it in _ROOMS if starts.size <= it <= shared_nbytes // 12)
        tiling = Tiling(group, 2048 if group == 1 else 128)
        kernel = _kernel(dtype, tiling, next(rooms, 0))
        tiling.run(kernel, values, counts, values, starts, *constants)
    return counts if out is None else out


def _upload(context: Any, dtype: Scalar, bins: Any, bounds: Bounds | None) -> Any:
    """The number of bins, and then what the kernel needs to know of them."""
    edges = even_edges(bins, bounds, dtype) if bounds else bins
    starts, greatest = starts_and_end(edges, dtype)
    low, high = (min(max(edges[at], -_LARGEST_F32), _LARGEST_F32) for at in (0, -1))
    scale = min((len(edges) - 1) / (high - low), _LARGEST_F32) if high > low else 0
    return len(edges) - 1, context.buffer(starts, dtype), greatest, low, scale


# Working out 256 bins takes as long as a GPU needs to count 2**27 elements.
_uploaded = PerContext(lambda context: functools.lru_cache(4)(functools.partial(_upload, context)))


@clraw.function
def _bin_of(value: Any, starts: Any, last: Any, low: Any, scale: Any) -> Any:
    """The last bin that starts at or below a value. The arithmetic only guesses it."""
    estimate = (f32(value) - low) * scale
    guess = min(i32(min(estimate, f32(last))), last) if estimate > 0 else 0
    if starts[guess] <= value and (guess == last or value < starts[guess + 1]):
        return guess
    found = 0
    while found < last:
        middle = (found + last + 1) // 2
        if starts[middle] <= value:
            found = middle
        else:
            last = middle - 1
    return found


@functools.lru_cache(64)
def _kernel(dtype: Scalar, tiling: Tiling, room: int) -> Any:
    """`room` is for as many bins in shared memory, or 0 if they do not fit there."""
    group = tiling.group

    @clraw.kernel
    def count_tile(
        counts: Array[i32],
        values: Array[dtype],
        starts: Array[dtype],
        greatest: dtype,
        low: f32,
        scale: f32,
    ) -> None:
        me, start, least = local_id(0), group_id(0) * tiling.size, starts[0]
        length = min(len(values) - start, tiling.size)
        if room:
            tally, near = shared(room, i32), shared(room, dtype)
            for at in range(me, len(starts), group):
                tally[at], near[at] = 0, starts[at]
            barrier()
        for first in range(me, length, _BATCH * group):
            batch = [values[start + min(first + k * group, length - 1)] for k in range(_BATCH)]
            for k, value in enumerate(batch):
                if first + k * group < length and least <= value <= greatest:
                    found = _bin_of(value, near if room else starts, len(starts) - 1, low, scale)
                    if room:
                        count_in(tally, found, tiling)
                    else:
                        atomic_add(counts, found, 1)
        if room:
            barrier()
            for at in range(me, len(starts), group):
                if tally[at]:
                    atomic_add(counts, at, tally[at])

    return count_tile
