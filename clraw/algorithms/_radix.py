# mypy: disable-error-code="type-arg, valid-type"
"""The kernels of one pass of the sort. They move keys as bits, so that each arrives as it was.

`counts` has a row for each digit and a column for each tile, so its running sum, `ends`, says
where each tile's keys of each digit go.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import clraw
from clraw import (
    Array,
    atomic_add,
    atomic_sub,
    barrier,
    global_size,
    group_id,
    i32,
    local_array,
    local_id,
    shared,
    u32,
)
from clraw._types.dtypes import Scalar, scalar_of
from clraw.algorithms._tiles import Tiling, count_in, sum_before

_TEAM = 16
_FRACTION_BITS = {2: 10, 4: 23, 8: 52}


class Radix(NamedTuple):
    dtype: Scalar
    tiling: Tiling
    is_indexed: bool  # whether each key's first index moves with it

    @property
    def bits(self) -> Scalar:
        return scalar_of("u", self.dtype.itemsize)

    @property
    def sign(self) -> int:
        return 1 << 8 * self.dtype.itemsize - 1

    @property
    def infinity(self) -> int:
        return self.sign - (1 << _FRACTION_BITS[self.dtype.itemsize])

    @property
    def digits(self) -> int:
        """In a group, each work-item looks after one."""
        return 256 if self.tiling.group == 1 else self.tiling.group

    @property
    def shifts(self) -> range:
        """Where each pass's digit starts."""
        return range(0, 8 * self.dtype.itemsize, self.digits.bit_length() - 1)


@clraw.function
def _digit(key: Any, shift: Any, radix: Radix) -> Any:
    """A digit of a number that rises with the key. Both zeros are equal, and every NaN is last."""
    if radix.dtype.kind == "i":
        key ^= radix.sign
    elif radix.dtype.kind == "f":
        size = key & radix.sign - 1
        key = radix.sign - size if key >= radix.sign else radix.sign + size
        key = 2 * radix.sign - 1 if size > radix.infinity else key
    # The mask tells the compiler that the shift stays within the width.
    return i32(key >> radix.bits(shift & 8 * radix.dtype.itemsize - 1)) & radix.digits - 1


@clraw.function
def _cell(digit: Any, tiling: Tiling) -> Any:
    return digit * (global_size(0) // tiling.group) + group_id(0)


@clraw.function
def _first_target(ends: Any, digit: Any, tiling: Tiling) -> Any:
    cell = _cell(digit, tiling)
    return ends[cell - 1] if cell else 0


@functools.lru_cache(64)
def counter(radix: Radix) -> Any:
    bits, tiling, group = radix.bits, radix.tiling, radix.tiling.group

    @clraw.kernel
    def count_digits(counts: Array[i32], keys: Array[bits], shift: i32) -> None:
        me, start = local_id(0), group_id(0) * tiling.size
        tally = shared(radix.digits, i32)
        for digit in range(me, radix.digits, group):
            tally[digit] = 0
        barrier()
        if group > 1 and len(keys) - start >= tiling.size:  # all loads first, so that they overlap
            for key in [keys[start + k * group + me] for k in range(tiling.each)]:
                count_in(tally, _digit(key, shift, radix), tiling)
        else:
            for at in range(me, min(len(keys) - start, tiling.size), group):
                count_in(tally, _digit(keys[start + at], shift, radix), tiling)
        barrier()
        for digit in range(me, radix.digits, group):
            counts[_cell(digit, tiling)] = tally[digit]

    return count_digits


@functools.lru_cache(64)
def mover(radix: Radix) -> Any:
    """Without `is_indexed`, it leaves both arrays of indices alone."""
    bits, tiling, is_indexed = radix.bits, radix.tiling, radix.is_indexed
    group, each, last_shift = *tiling, radix.shifts[-1]

    @clraw.kernel
    def move_in_turn(
        moved: Array[bits],
        moved_indices: Array[i32],
        keys: Array[bits],
        indices: Array[i32],
        ends: Array[i32],
        shift: i32,
    ) -> None:
        start = group_id(0) * tiling.size
        targets = local_array(radix.digits, i32)
        for digit in range(radix.digits):
            targets[digit] = _first_target(ends, digit, tiling)
        for at in range(start, start + min(len(keys) - start, tiling.size)):
            key = keys[at]
            digit = _digit(key, shift, radix)
            target = targets[digit]
            targets[digit] = target + 1
            if not is_indexed or shift < last_shift:
                moved[target] = key
            if is_indexed:
                moved_indices[target] = indices[at] if shift else at

    greatest = radix.sign - 1 if radix.dtype.kind in "if" else 2 * radix.sign - 1  # as bits

    # It sorts the tile in shared memory first, so that keys of one digit are written side by side.
    @clraw.kernel
    def move_together(
        moved: Array[bits],
        moved_indices: Array[i32],
        keys: Array[bits],
        indices: Array[i32],
        ends: Array[i32],
        shift: i32,
    ) -> None:
        me, start = local_id(0), group_id(0) * tiling.size
        first, last = me // _TEAM * _TEAM * each + me % _TEAM, len(keys) - 1 - start
        mine = local_array(each, bits)
        if last >= tiling.size - 1:
            for k in range(each):
                mine[k] = keys[start + first + k * _TEAM]
        else:  # what fills the last tile stays at its end
            for k in range(each):
                at = first + k * _TEAM
                mine[k] = keys[start + at] if at <= last else greatest
        first_target = _first_target(ends, me, tiling)

        table = shared(group * max(group // _TEAM, each), u32)
        places, offsets = local_array(each, i32), shared(group, i32)
        offsets[me] = first_target - _rank(places, mine, table, shift, radix)
        _exchange(mine, places, table, tiling)
        if is_indexed:
            origins = local_array(each, u32)
            for k in range(each):
                at = start + min(first + k * _TEAM, last)
                origins[k] = indices[at] if shift else at
            _exchange(origins, places, table, tiling)
        for k in range(each):
            if k * group + me <= last:
                target = offsets[_digit(mine[k], shift, radix)] + k * group + me
                if not is_indexed or shift < last_shift:
                    moved[target] = mine[k]
                if is_indexed:
                    moved_indices[target] = origins[k]

    return move_in_turn if group == 1 else move_together


@clraw.function
def _rank(places: Any, keys: Any, table: Any, shift: Any, radix: Radix) -> Any:
    """Finds each key's place in its tile. Gives where this work-item's digit starts there.

    A team of work-items takes a run of keys, one each at a time, and has a word for each digit. Its
    high half counts the keys so far, and its low half flags who holds that digit now. That tells
    each key how many equal ones lie before it, with no subgroup operation, which few devices have.
    """
    tiling = radix.tiling
    group, me = tiling.group, local_id(0)
    teams = tuple(range(tiling.group // _TEAM))
    row, seat = me // _TEAM * group, u32(me % _TEAM)
    for team in teams:
        table[team * group + me] = 0
    barrier()
    for k in range(tiling.each):
        cell = row + _digit(keys[k], shift, radix)
        atomic_add(table, cell, (1 << _TEAM) + (1 << seat))
        barrier()
        word = table[cell]
        places[k] = (word >> _TEAM) - ((word & (1 << _TEAM) - 1) >> seat).bit_count()
        barrier()
        if k < tiling.each - 1:
            atomic_sub(table, cell, 1 << seat)

    counts = [i32(table[team * group + me] >> _TEAM) for team in teams]
    before = place = sum_before(sum(counts), tiling)
    for team in teams:
        table[team * group + me] = place
        place += counts[team]
    barrier()
    for k in range(tiling.each):
        places[k] += i32(table[row + _digit(keys[k], shift, radix)])
    return before


@clraw.function
def _exchange(values: Any, places: Any, table: Any, tiling: Tiling) -> None:
    """Sends values to their places, a word at a time. Each work-item gets every `group`-th."""
    dtype = type(values[0])
    for low in (0, 32) if dtype.itemsize == 8 else (0,):
        barrier()
        for k in range(tiling.each):
            table[places[k]] = values[k] >> low
        barrier()
        for k in range(tiling.each):
            word = dtype(table[k * tiling.group + local_id(0)])
            if dtype.itemsize == 8:  # the other half stays, for its own turn
                word = (word << low) | (values[k] & (0xFFFFFFFF << 32 - low))
            values[k] = word
