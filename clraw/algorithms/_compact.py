# mypy: disable-error-code="type-arg, valid-type"
"""Compaction: counting what each tile keeps, and then moving it to where those counts say."""

from __future__ import annotations

import functools
from typing import Any

import clraw
from clraw import Array, barrier, group_id, i32, local_id, shared
from clraw._runtime.memory.buffer import Buffer
from clraw._types.dtypes import DType, Scalar, c64, c128, f16, u16, u32, vec
from clraw.algorithms._fold import Fold, fold_tiles, unchanged
from clraw.algorithms._operands import (
    apart,
    check_length,
    element_type,
    number_type,
    result_of,
    room_for,
    taken,
)
from clraw.algorithms._scan import scan_into
from clraw.algorithms._tiles import Tiling, sum_before, tiling_for
from clraw.lang._python.definition import Helper

# Kernels have no complex numbers, and would change a float16's NaN on its way.
_AS_BITS: dict[DType, DType] = {f16: u16, c64: vec(u32, 2), c128: vec(u32, 4)}


def compact(values: Any, keep: Any = None, *, out: Any = None) -> Any:
    """The elements to keep, in their order. This waits, to learn how many they are.

    `keep` is a mask with an element for each, or a `@clraw.function` of one element. Without it,
    those that are not 0 are kept. With `out`, the result is a view of as much of that as it fills.
    """
    values = taken("compact", values, keep, out)
    context, (mask, tested, test) = values.context, _test(values, keep)
    check_length("compact", values, mask.dtype.itemsize)
    is_bits = isinstance(values.dtype, Scalar) and values.dtype in _AS_BITS
    dtype = _AS_BITS[values.dtype] if is_bits else element_type("compact", values)

    tiling, count = tiling_for(context, tested, 8), 0
    ends = context.empty(tiling.count(values.size), i32)
    if values.size:
        fold_tiles(Fold(tested, i32, lift=_counted(test)), tiling, mask, 0, ends)
        if ends.size > 1:
            scan_into(ends, ends)
        (count,) = ends[-1:].tolist()
    kept = room_for("compact", out, values, values.dtype, count, is_exact=False)
    kept = kept if out is None else kept.reshape(-1)[:count]
    if count:
        both = [side.view(dtype) if is_bits else side for side in (kept, apart(values, kept))]
        tiling.run(_kernel(dtype, tested, test, tiling), values, *both, apart(mask, kept), ends)
    return kept


def _test(values: Buffer, keep: Any) -> tuple[Buffer, DType, Helper]:
    """What to test, the type of its elements, and the function to test each with."""
    if keep is None:
        return values, number_type("compact", values), unchanged
    if isinstance(keep, Helper):
        dtype = element_type("compact", values)
        if not isinstance(given := result_of(keep, dtype), Scalar):
            raise TypeError(f"compact needs {keep!r} to give a bool, not {given or 'a tuple'}")
        return values, dtype, keep
    if callable(keep):
        raise TypeError("compact needs a mask, or a function that is marked with @clraw.function")
    mask = taken("compact's mask", keep, values)
    mask._check_context(values.context)
    if mask.size != values.size:
        raise ValueError(f"compact needs a mask of {values.size} elements, got {mask!r}")
    return mask, number_type("compact's mask", mask), unchanged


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
        # Stores are fastest side by side, so the group first lists what it keeps.
        chosen, target = shared(tiling.size, i32), sum_before(count, tiling)
        for k in range(tiling.each):
            if tiling.group == 1 or flags[k]:  # a processor would guess that branch wrong
                chosen[target] = start + first + k
                target += flags[k]
        barrier()
        before = ends[group_id(0) - 1] if group_id(0) else 0
        for at in range(local_id(0), ends[group_id(0)] - before, tiling.group):
            kept[before + at] = values[chosen[at]]

    return keep_tile
