# mypy: disable-error-code="type-arg, valid-type"
"""Running sums: each tile's total, the running sum of those, and then each tile's own."""

from __future__ import annotations

import functools
from typing import Any

import clraw
from clraw import Array, barrier, f16, f32, group_id, i32, local_array, local_id, shared
from clraw._runtime.memory.buffer import Buffer
from clraw._types.dtypes import DType
from clraw.algorithms._fold import Fold, fold_tiles
from clraw.algorithms._operands import apart, number_type, pieces, room_for, taken
from clraw.algorithms._tiles import Tiling, sum_before, tiling_for


def scan(values: Any, *, out: Any = None) -> Any:
    """The running sums of all elements, each including its own, in their own type.

    `out` may be the input itself.
    """
    values = taken("scan", values, out)
    dtype = number_type("scan", values, "iuf")
    sums = room_for("scan", out, values, dtype, values.size)
    if values.size:
        scan_into(sums, apart(values, sums, may_be_same=True))
    return sums if out is None else out


def scan_into(sums: Buffer, values: Buffer) -> None:
    context, given = values.context, values.dtype
    tiling, dtype = tiling_for(context, given, 16), f32 if given is f16 else given
    ends = context.empty(tiling.count(values.size), dtype)
    if ends.size > 1:
        fold_tiles(Fold(given, dtype), tiling, values, 0, ends)
        scan_into(ends, ends)
    kernel = _kernel(given, dtype, tiling)
    for (start, piece), (_, target) in zip(pieces(values), pieces(sums), strict=True):
        tiling.run(kernel, piece, target, piece, ends, start // tiling.size)


@functools.lru_cache(64)
def _kernel(given: DType, dtype: DType, tiling: Tiling) -> Any:
    group, each = tiling

    @clraw.function
    def spread(at: Any) -> Any:
        """A gap after each 32, so that work-items that are `each` apart use different banks."""
        return at + (at >> 5) if group > 1 else at

    # Memory is fastest where neighbours touch neighbours, and sums need each work-item to have a
    # run of its own. So the tile passes through shared memory.
    @clraw.kernel
    def scan_tile(sums: Array[given], values: Array[given], ends: Array[dtype], first: i32) -> None:
        me = local_id(0)
        # From the end, which the fold has just left in the device's caches.
        number = (len(values) - 1) // tiling.size - group_id(0)
        start = number * tiling.size
        last = len(values) - 1 - start
        tile = shared(tiling.size + tiling.size // 32, dtype)
        for k in range(tiling.each):
            tile[spread(k * group + me)] = values[start + min(k * group + me, last)]
        before = ends[first + number - 1] if first + number else dtype(0)
        barrier()
        mine, total = local_array(each, dtype), dtype(0)
        for k in range(tiling.each):
            total += tile[spread(me * each + k)]
            mine[k] = total
        before += sum_before(total, tiling)
        for k in range(tiling.each):
            tile[spread(me * each + k)] = before + mine[k]
        barrier()
        for k in range(tiling.each):
            if k * group + me <= last:
                sums[start + k * group + me] = tile[spread(k * group + me)]

    return scan_tile
