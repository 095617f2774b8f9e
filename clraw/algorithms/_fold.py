# mypy: disable-error-code="type-arg, valid-type"
"""The kernel that folds each tile to one value. Reductions, scans and compaction start with it."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import clraw
from clraw import Array, barrier, group_id, i32, local_array, local_id, shared
from clraw._runtime.memory.buffer import Buffer
from clraw._types.dtypes import DType
from clraw.algorithms._operands import pieces
from clraw.algorithms._tiles import Tiling


@clraw.function
def add(a: Any, b: Any) -> Any:
    return a + b


@clraw.function
def unchanged(value: Any) -> Any:
    return value


class Fold(NamedTuple):
    """Elements of the type `given` go through `lift`, and `combine` joins two values of `dtype`."""

    given: DType
    dtype: DType
    combine: Any = add
    lift: Any = unchanged
    is_ordered: bool = False  # whether `combine` may not have its operands swapped


def fold_tiles(fold: Fold, tiling: Tiling, values: Buffer, identity: Any, totals: Buffer) -> None:
    for start, piece in pieces(values):
        tiling.run(_kernel(fold, tiling), piece, totals, start // tiling.size, piece, identity)


@functools.lru_cache(256)
def _kernel(fold: Fold, tiling: Tiling) -> Any:
    given, dtype, combine, lift, is_ordered = fold
    group, each = tiling
    apart, stride = (each, 1) if is_ordered else (1, group)
    halves = tuple(each >> bit for bit in range(1, each.bit_length()))
    steps = tuple(1 << bit for bit in range(group.bit_length() - 1))

    # In pairs all the way, so that a float sum's error grows only with the length's logarithm.
    @clraw.kernel
    def fold_tile(totals: Array[dtype], first: i32, values: Array[given], identity: dtype) -> None:
        me = local_id(0)
        start = group_id(0) * tiling.size
        mine = local_array(each, dtype)
        if len(values) - start >= tiling.size:
            for k in range(tiling.each):
                mine[k] = lift(values[start + me * apart + k * stride])
        else:
            for k in range(tiling.each):
                at = me * apart + k * stride
                mine[k] = identity
                if at < len(values) - start:
                    mine[k] = lift(values[start + at])
        for half in halves:
            for k in range(half):
                one, other = (2 * k, 2 * k + 1) if is_ordered else (k, k + half)
                mine[k] = combine(mine[one], mine[other])
        partial = shared(group, dtype)
        partial[me] = mine[0]
        for step in steps:
            barrier()
            if me < group // (2 * step):
                left = me * 2 * step
                partial[left] = combine(partial[left], partial[left + step])
        if me == 0:
            totals[first + group_id(0)] = partial[0]

    return fold_tile
