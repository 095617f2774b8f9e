"""How work is cut into tiles, one for each group, and what a group does together."""

from __future__ import annotations

from typing import Any, NamedTuple

import clraw
from clraw import atomic_add, barrier, local_id, shared
from clraw._runtime.context import AnyContext
from clraw._runtime.memory.buffer import Buffer
from clraw._types.dtypes import DType
from clraw.algorithms._abilities import abilities

_ROW = 16
_LONG = 1 << 24  # elements, over which a GPU takes longer than Python does to make the next launch


class Tiling(NamedTuple):
    group: int  # work-items
    each: int  # elements for each of them

    @property
    def size(self) -> int:
        return self.group * self.each

    def count(self, size: int) -> int:
        """The tiles that hold `size` elements."""
        return -(-size // self.size)

    def run(self, kernel: Any, values: Buffer, /, *args: Any) -> None:
        """Launch a group for each tile of `values`."""
        kernel.over(self.count(values.size) * self.group, self.group)(*args)
        if values.size >= _LONG and (start_work := abilities.on(values.context).start_work):
            start_work()


def tiling_for(context: AnyContext, dtype: DType, words: int) -> Tiling:
    """In a group, each work-item takes about `words` of 32 bits. Tiles are powers of two."""
    group, shared_nbytes, *_ = abilities.on(context)
    if group == 1 or group * dtype.itemsize > shared_nbytes:
        group, words = 1, 1024
    return Tiling(group, max(words >> ((dtype.itemsize - 1) // 4).bit_length(), 2))


@clraw.function
def count_in(tally: Any, at: Any, tiling: Tiling) -> None:
    if tiling.group == 1:
        tally[at] += 1
    else:
        atomic_add(tally, at, 1)


@clraw.function
def sum_before(value: Any, tiling: Tiling) -> Any:
    """The sum of `value` over the group's earlier work-items. All of them must call it."""
    if tiling.group == 1:
        return type(value)(0)
    # Rows are summed side by side, and then their totals, which lie in one more column.
    sums = shared((tiling.group // _ROW, _ROW + 1), type(value))
    me = local_id(0)
    row, column = divmod(me, _ROW)
    sums[row, column] = value
    barrier()
    if me < len(sums):
        total = type(value)(0)
        for at in range(_ROW):
            sums[me, at], total = total, total + sums[me, at]
        sums[me, _ROW] = total
    barrier()
    if me == 0:
        total = type(value)(0)
        for at in range(len(sums)):
            sums[at, _ROW], total = total, total + sums[at, _ROW]
    barrier()
    return sums[row, _ROW] + sums[row, column]
