"""A stable radix sort. Each pass counts one digit in each tile of the keys, and then moves them."""

from __future__ import annotations

import os
from typing import Any

from clraw._core.buffer import Buffer
from clraw._core.dtypes import Scalar, i32
from clraw.algorithms._abilities import abilities
from clraw.algorithms._operands import apart, check_length, number_type, room_for, taken
from clraw.algorithms._radix import Radix, counter, mover
from clraw.algorithms._scan import scan_into
from clraw.algorithms._tiles import Tiling


def sort(values: Any, *, out: Any = None) -> Any:
    """The elements in rising order, with NaN last. `out` may be the input itself."""
    values = _keys("sort", values, out)
    result = room_for("sort", out, values, values.dtype, values.size)
    if values.size:
        _sort(values, result, is_indexed=False)
    return result if out is None else out


def argsort(values: Any, *, out: Any = None) -> Any:
    """The `i32` indices that would sort the elements. Equal ones keep their order."""
    values = _keys("argsort", values, out, i32.itemsize)
    order = room_for("argsort", out, values, i32, values.size)
    if values.size:
        _sort(apart(values, order), order, is_indexed=True)
    return order if out is None else out


def _keys(name: str, given: Any, out: Any, itemsize: int = 1) -> Buffer:
    values = taken(name, given, out)
    number_type(name, values)
    if len(values.shape) > 1:
        raise ValueError(f"{name} takes one axis, got {values!r}: sort all of it with .reshape(-1)")
    check_length(name, values, itemsize)
    return values


def _sort(values: Buffer, result: Buffer, is_indexed: bool) -> None:
    context, size, dtype = values.context, values.size, values.dtype
    assert isinstance(dtype, Scalar)
    group = abilities.on(context).group
    each = 16 if is_indexed or dtype.itemsize > 4 else 24  # as many as registers hold
    if context.device.kind == "cpu" or group == 1:
        each = 8192 if group == 1 else 6  # llvmpipe takes long to compile each key's barriers
    tiling = Tiling(group, int(os.environ.get("WORDS2", each)))
    radix = Radix(dtype, tiling, is_indexed)
    tiles = tiling.count(size)
    count, move = tiling.launch(counter(radix), tiles), tiling.launch(mover(radix), tiles)
    shifts = range(0, 8 * dtype.itemsize, radix.digits.bit_length() - 1)

    # Passes go to and fro between two sides, and end on the first.
    ends = context.empty(radix.digits * tiles, i32)
    if is_indexed:
        keys = [context.empty(size, radix.bits) for _ in range(2)]
        indices = [result, context.empty(size, i32)]
    else:
        keys, indices = [result.view(radix.bits), context.empty(size, radix.bits)], [ends, ends]
    source = values.view(radix.bits)
    if len(shifts) % 2 and source._overlaps(keys[0]):
        keys[1].copy_from(source)
        source = keys[1]
    for turn, shift in enumerate(shifts):
        side = (len(shifts) - 1 - turn) % 2
        count(ends, source, shift)
        if os.environ.get("ONLY"):
            continue
        scan_into(ends, ends)
        move(keys[side], indices[side], source, indices[1 - side], ends, shift)
        source = keys[side]
