"""Running sums in three steps: total each tile, scan the totals, and then scan each tile."""

from __future__ import annotations

import functools
from typing import Any

from clraw._jit.python_kernel import kernel
from clraw._runtime.memory.buffer import Buffer
from clraw._types.dtypes import DType, f16, f32
from clraw.algorithms._annotations import Array, i32
from clraw.algorithms._fold import Fold, fold_tiles
from clraw.algorithms._operands import as_input, as_output, chunks, end_turn, number_type, unaliased
from clraw.algorithms._tiles import Tiling, sum_before, tiling_for
from clraw.lang._python.definition import function
from clraw.lang._python.intrinsics import barrier, group_id, local_array, local_id, shared


def scan(values: Any, *, out: Any = None) -> Any:
    """Return a buffer of running sums, as `np.cumsum` does but in the elements' own type.

    Integers wrap, and bools raise TypeError. `out` may be the input itself.
    """
    values = as_input("scan", values, out)
    dtype = number_type("scan", values, "iuf")
    sums = as_output("scan", out, values, dtype, values.size)
    if values.size:
        scan_into(sums, unaliased(values, sums, may_be_same=True))
        end_turn(values, sums)
    return sums if out is None else out


def scan_into(sums: Buffer, values: Buffer) -> None:
    context, given = values.context, values.dtype
    tiling, dtype = tiling_for(context, given, 16), f32 if given is f16 else given
    ends = context.empty(tiling.count(values.size), dtype)
    if ends.size > 1:
        fold_tiles(Fold(given, dtype), tiling, values, 0, ends)
        scan_into(ends, ends)
    scan_tile = _kernel(given, dtype, tiling)
    if values.size <= tiling.size:  # which spares a small scan the search for chunks
        return tiling.run(scan_tile, values, sums, values, ends, 0)
    for (start, chunk), (_, target) in zip(chunks(values), chunks(sums), strict=True):
        tiling.run(scan_tile, chunk, target, chunk, ends, start // tiling.size)


@functools.lru_cache(64)
def _kernel(given: DType, dtype: DType, tiling: Tiling) -> Any:
    group, per_item = tiling

    @function
    def padded(at: Any) -> Any:
        """Pad after every 32 elements, to avoid bank conflicts at a stride of `per_item`."""
        return at + (at >> 5) if group > 1 else at

    # Global memory is fastest when accesses coalesce, but a sum needs each work-item to have
    # consecutive elements. So the tile passes through shared memory.
    @kernel
    def scan_tile(sums: Array[given], values: Array[given], ends: Array[dtype], first: i32) -> None:
        lid = local_id(0)
        # Start at the last tile, which the reduction has just left in the device's caches.
        number = (len(values) - 1) // tiling.size - group_id(0)
        start = number * tiling.size
        last = len(values) - 1 - start
        tile = shared(tiling.size + tiling.size // 32, dtype)
        for k in range(tiling.per_item):
            tile[padded(k * group + lid)] = values[start + min(k * group + lid, last)]
        before = ends[first + number - 1] if first + number else dtype(0)
        barrier()
        running, total = local_array(per_item, dtype), dtype(0)
        for k in range(tiling.per_item):
            total += tile[padded(lid * per_item + k)]
            running[k] = total
        before += sum_before(total, tiling)
        for k in range(tiling.per_item):
            tile[padded(lid * per_item + k)] = before + running[k]
        barrier()
        for k in range(tiling.per_item):
            if k * group + lid <= last:
                sums[start + k * group + lid] = tile[padded(k * group + lid)]

    return scan_tile
