# mypy: disable-error-code="type-arg, valid-type"
"""Histograms. A group counts in shared memory, if the bins fit there, and then adds its counts."""

from __future__ import annotations

import functools
from typing import Any

import clraw
from clraw import Array, atomic_add, barrier, f32, group_id, i32, local_id, shared, u8
from clraw._jit.unbound import PerContext
from clraw._types.dtypes import Scalar, boolean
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

_ROOMS = (256, 1024, 2048, 4096)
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
    count, edges, *constants = _uploaded.on(context)(dtype, bins, bounds)
    counts = room_for("histogram", out, values, i32, count)
    values = apart(values, counts)
    counts.fill(0)
    if values.size and (reachable := edges.size - 1):
        group, shared_nbytes, *_ = abilities.on(context)
        most = shared_nbytes // (i32.itemsize + max(dtype.itemsize, 4))
        rooms = (room for room in _ROOMS if reachable <= room < most)
        tiling = Tiling(group, 2048 if group == 1 else 128)
        kernel = _kernel(dtype, tiling, next(rooms, 0))
        tiling.run(kernel, values, counts, values, edges, *constants)
    return counts if out is None else out


def _upload(context: Any, dtype: Scalar, bins: Any, bounds: Bounds | None) -> Any:
    """The number of bins, and then what the kernel needs to know of them."""
    edges = even_edges(bins, bounds, dtype) if bounds else bins
    starts, greatest = starts_and_end(edges, dtype)
    low, high = (min(max(edges[at], -_LARGEST_F32), _LARGEST_F32) for at in (0, -1))
    scale = min((len(edges) - 1) / (high - low), _LARGEST_F32) if high > low else 0
    return len(edges) - 1, context.buffer([*starts, greatest], dtype), low, scale, len(starts) - 1


# Working out 256 bins takes as long as a GPU needs to count 2**27 elements.
_uploaded = PerContext(lambda context: functools.lru_cache(4)(functools.partial(_upload, context)))


@clraw.function
def _bin_of(value: Any, edges: Any, last: Any) -> Any:
    """The last bin that starts at or below a value."""
    found = last if edges[last] <= value else 0
    while found < last:
        middle = (found + last + 1) // 2
        if edges[middle] <= value:
            found = middle
        else:
            last = middle - 1
    return found


@functools.lru_cache(64)
def _kernel(dtype: Scalar, tiling: Tiling, room: int) -> Any:
    """`room` is for as many bins in shared memory, or 0 if they do not fit there."""
    group = tiling.group

    @clraw.function
    def add_one(tally: Any, at: Any) -> None:
        if room:
            count_in(tally, at, tiling)
        else:
            atomic_add(tally, at, 1)

    @clraw.function
    def count(value: Any, tally: Any, edges: Any, last: Any, estimate: Any, top: Any) -> None:
        """Arithmetic only guesses the bin. With branches on the way, GL takes twice as long."""
        estimate = estimate if estimate > 0 else f32(0)
        guess = i32(estimate if estimate < top else top)
        if (edges[guess] <= value) & (value < edges[guess + 1]):
            add_one(tally, guess)
        elif edges[0] <= value <= edges[last + 1]:
            add_one(tally, _bin_of(value, edges, last))

    @clraw.kernel
    def count_tile(
        counts: Array[i32],
        values: Array[dtype],
        edges: Array[dtype],
        low: f32,
        scale: f32,
        top: f32,
    ) -> None:
        me, start, last = local_id(0), group_id(0) * tiling.size, len(edges) - 2
        length = min(len(values) - start, tiling.size)
        if room:
            tally, near = shared(room + 1, i32), shared(room + 1, dtype)
            for at in range(me, len(edges), group):
                tally[at], near[at] = 0, edges[at]
            barrier()
        for first in range(me, length, _BATCH * group):
            batch = [values[start + min(first + k * group, length - 1)] for k in range(_BATCH)]
            for k, value in enumerate(batch):
                if first + k * group < length:
                    bins = (tally, near) if room else (counts, edges)
                    count(value, *bins, last, (f32(value) - low) * scale, top)
        if room:
            barrier()
            for at in range(me, last + 1, group):
                if tally[at]:
                    atomic_add(counts, at, tally[at])

    return count_tile
