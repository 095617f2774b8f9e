# mypy: disable-error-code="type-arg, valid-type"
"""Compaction: counting what each tile keeps, and then moving it to where those counts say."""

from __future__ import annotations

import functools
from typing import Any

import clraw
from clraw import Array, group_id, i32, local_id
from clraw._core.dtypes import DType
from clraw.algorithms._fold import Fold, fold_tiles, unchanged
from clraw.algorithms._operands import (
    apart,
    check_length,
    element_type,
    number_type,
    room_for,
    taken,
)
from clraw.algorithms._scan import scan_into
from clraw.algorithms._tiles import Tiling, sum_before, tiling_for
from clraw.lang._python.definition import Helper


def compact(values: Any, keep: Any = None, *, out: Any = None) -> Any:
    """The elements to keep, in their order. This waits, to learn how many they are.

    `keep` is a mask with an element for each, or a `@clraw.function` of one element. Without it,
    those that are not 0 are kept. With `out`, the result is a view of as much of that as it fills.
    """
    values = taken("compact", values, keep, out)
    context, dtype = values.context, element_type("compact", values)
    is_mask = not (keep is None or isinstance(keep, Helper))
    if is_mask and callable(keep):
        raise TypeError("compact needs a mask, or a function that is marked with @clraw.function")
    mask = taken("compact's mask", keep, values) if is_mask else values
    mask._check_context(context)
    if mask.size != values.size:
        raise ValueError(f"compact needs a mask of {values.size} elements, got {mask!r}")
    test = keep if isinstance(keep, Helper) else unchanged
    tested = dtype if isinstance(keep, Helper) else number_type("compact", mask)
    check_length("compact", values, mask.dtype.itemsize)

    tiling, count = tiling_for(context, tested, 8), 0
    ends = context.empty(tiling.count(values.size), i32)
    if values.size:
        fold_tiles(Fold(tested, i32, lift=_counted(test)), tiling, mask, 0, ends)
        scan_into(ends, ends)
        (count,) = ends[-1:].tolist()
    kept = room_for("compact", out, values, values.dtype, count, is_exact=False).reshape(-1)[:count]
    if count:
        kernel = _kernel(dtype, tested, test, tiling)
        tiling.run(kernel, values, kept, apart(values, kept), apart(mask, kept), ends)
    return kept


@functools.lru_cache(64)
def _counted(test: Helper) -> Helper:
    @clraw.function
    def counted(value: Any) -> Any:
        return i32(bool(test(value)))

    return counted


@functools.lru_cache(64)
def _kernel(dtype: DType, tested: DType, test: Helper, tiling: Tiling) -> Any:
    @clraw.kernel
    def keep_tile(
        kept: Array[dtype], values: Array[dtype], mask: Array[tested], ends: Array[i32]
    ) -> None:
        start, first = group_id(0) * tiling.size, local_id(0) * tiling.each
        flags, count = clraw.local_array(tiling.each, i32), 0
        for k in range(tiling.each):
            if first + k < len(values) - start:
                flags[k] = bool(test(mask[start + first + k]))
                count += flags[k]
        target = sum_before(count, tiling) + (ends[group_id(0) - 1] if group_id(0) else 0)
        for k in range(tiling.each):
            if flags[k]:
                kept[target] = values[start + first + k]
                target += 1

    return keep_tile
