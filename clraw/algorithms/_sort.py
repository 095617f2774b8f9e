"""A stable radix sort. Each pass counts one digit in each tile of the keys, and then moves them."""

from typing import Any

from clraw._runtime.context import AnyContext
from clraw._runtime.memory.buffer import Buffer
from clraw._types.dtypes import Scalar, i32
from clraw.algorithms._operands import (
    as_input,
    as_output,
    check_length,
    end_turn,
    number_type,
    unaliased,
)
from clraw.algorithms._radix import Radix, count_kernel, scatter_kernel
from clraw.algorithms._scan import scan_into
from clraw.algorithms._tiles import Tiling, group_and_room

# The best keys per work-item on an H100: for plain 32-bit keys, and for wider or indexed ones.
_LARGE_TILES, _SMALL_TILES = (32, 24), (19, 16)


def sort(values: Any, *, out: Any = None) -> Any:
    """Return a buffer of the elements in ascending order. The sort is stable, with NaN last.

    `out` may be the input itself. Raises ValueError if `values` has more than one axis.
    """
    values = _keys("sort", values, out)
    result = as_output("sort", out, values, values.dtype, values.size)
    if values.size:
        _sort(values, result, is_indexed=False)
    return result if out is None else out


def argsort(values: Any, *, out: Any = None) -> Any:
    """Return an `i32` buffer of the indices that sort the elements. Equal ones keep their order.

    Raises ValueError if `values` has more than one axis.
    """
    values = _keys("argsort", values, out, i32.itemsize)
    order = as_output("argsort", out, values, i32, values.size)
    if values.size:
        _sort(unaliased(values, order), order, is_indexed=True)
    return order if out is None else out


def _keys(name: str, given: Any, out: Any, itemsize: int = 1) -> Buffer:
    values = as_input(name, given, out)
    number_type(name, values)
    if len(values.shape) > 1:
        raise ValueError(f"{name} takes one axis, got {values!r}: sort all of it with .reshape(-1)")
    check_length(name, values, itemsize)
    return values


def _sort(values: Buffer, result: Buffer, is_indexed: bool) -> None:
    context, size, dtype = values.context, values.size, values.dtype
    assert isinstance(dtype, Scalar)
    tiling = _tiling(context, is_wide=is_indexed or dtype.itemsize > 4)
    radix = Radix(dtype, tiling, is_indexed)
    shifts = radix.shifts

    # Passes alternate between two sets of buffers, and the last pass writes to the first set.
    ends = context.empty(radix.digits * tiling.count(size), i32)
    # `ends` is a placeholder for unused indices. The last pass of an argsort stores no keys.
    if is_indexed:
        keys = [context.empty(size * (len(shifts) > passes), radix.bits) for passes in (2, 1)]
        indices = [result, context.empty(size, i32) if shifts[1:] else ends]
    else:
        keys, indices = [_as_bits(result, radix), context.empty(size, radix.bits)], [ends, ends]
    source = _as_bits(values, radix)
    if len(shifts) % 2 and source._overlaps(keys[0]):
        keys[1].copy_from(source)
        source = keys[1]
    for number, shift in enumerate(shifts):
        side = (len(shifts) - 1 - number) % 2
        tiling.run(count_kernel(radix), values, ends, source, shift)
        scan_into(ends, ends)
        arrays = keys[side], indices[side], source, indices[1 - side]
        tiling.run(scatter_kernel(radix), values, *arrays, ends, shift)
        source = keys[side]
    end_turn(values, result)


def _as_bits(keys: Buffer, radix: Radix) -> Buffer:
    return keys if keys.dtype is radix.bits else keys.view(radix.bits)


def _tiling(context: AnyContext, is_wide: bool) -> Tiling:
    """Larger tiles give longer runs to write, until registers or shared memory run short."""
    group, shared_nbytes = group_and_room(context)
    if group == 1:
        return Tiling(1, 8192)
    if context._capabilities.is_cpu:
        return Tiling(group, 6)  # each key's barriers take long to compile there
    each = (_SMALL_TILES if context._capabilities.prefers_small_tiles else _LARGE_TILES)[is_wide]
    return Tiling(group, min(each, shared_nbytes // (4 * group) - 4))
