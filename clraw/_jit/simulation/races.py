"""Finding two work-items that race on an element, and reads of shared memory that nobody wrote.

Work-items run one after another between barriers, and groups never overlap at one. So the first
access of each kind to a number stands for all: if the running item made it, no other has made one.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections import defaultdict
from typing import Any, NamedTuple

from clraw._base.lazy_numpy import np
from clraw._base.simulated import work_item
from clraw._jit.simulation.syntax import user_frame
from clraw._types.dtypes import DType, Record, Vector

READ, WRITE, ATOMIC = range(3)
_VERBS = "reads", "writes", "atomically changes"
_CONFLICTS = (WRITE, ATOMIC), (WRITE, READ, ATOMIC), (WRITE, READ)
_clock = itertools.count()


class Access(NamedTuple):
    """Who touches memory, when, and at which line."""

    ids: tuple[int, ...]
    group: tuple[int, ...]
    barriers: int  # that the group has passed
    time: int
    file: str
    line: int


def now() -> Access | None:
    """None for what is typed at a debugger's prompt, which is no part of the kernel."""
    item, frame = work_item.get(), user_frame()
    if item is None or frame.f_code.co_name == "<module>":
        return None
    file, line = frame.f_code.co_filename, frame.f_lineno
    return Access(item.global_id, item.group_id, item.barriers, next(_clock), file, line)


def item_name(ids: tuple[int, ...]) -> str:
    return f"work-item {ids[0] if len(ids) == 1 else ids}"


class _Firsts:
    """By address, the first access of each kind, and what all writes stored if that is the same."""

    def __init__(self) -> None:
        self.accesses: tuple[dict[int, Access], ...] = {}, {}, {}
        self.stored: dict[int, bytes | None] = {}


class Log:
    """The accesses to some memory, in cells of `unit` bytes."""

    def __init__(self, unit: int) -> None:
        self.unit, self._whole = unit, _Firsts()
        self._group: object = None
        self._after_barriers = defaultdict[int, _Firsts](_Firsts)

    def covering(self, access: Access) -> tuple[_Firsts, ...]:
        if not access.barriers:
            return (self._whole,)
        if self._group != access.group:
            self._group = access.group
            self._after_barriers.clear()
        return self._whole, self._after_barriers[access.barriers]


def unit_of(dtype: DType) -> int:
    return min((leaf.scalar._real().itemsize for leaf in dtype._leaves()), default=1)


class Watched:
    """An array that work-items share. Two names for the same memory have one log."""

    def __init__(
        self,
        name: str,
        memory: Any,
        dtype: DType,
        shape: tuple[int, ...],
        log: Log,
        *,
        is_unwritten: bool = False,
    ) -> None:
        self._name, self._dtype, self._shape, self._log = name, dtype, shape, log
        self._bytes, self._start = memoryview(memory), memory.ctypes.data
        self._written_at: dict[int, int] | None = {} if is_unwritten else None

    def note(self, kind: int, part: Any, dtype: DType, access: Access | None) -> None:
        """Note an access to `part`, a view of elements of `dtype`. A write is already done."""
        if access is None:
            return
        start, unit = part.ctypes.data, self._log.unit
        addresses = [start + at for at in _offsets(dtype, part.shape, part.strides, unit)]
        for firsts in self._log.covering(access):
            for address in addresses:
                is_same = kind == WRITE and self._stores_the_same(firsts, address)
                for other_kind in _CONFLICTS[kind][is_same:]:
                    other = firsts.accesses[other_kind].get(address)
                    if other and other.ids != access.ids and _are_unordered(other, access):
                        raise self._race(address, (other_kind, other), (kind, access))
                firsts.accesses[kind].setdefault(address, access)
        if self._written_at is not None:
            for address in addresses if kind != READ else ():
                self._written_at.setdefault(address, access.time)

    def check_written(self, part: Any, dtype: DType, access: Access | None) -> None:
        if self._written_at is None or access is None:
            return
        start = part.ctypes.data
        for offset in _offsets(dtype, part.shape, part.strides, self._log.unit):
            if self._written_at.get(start + offset, math.inf) > access.time:
                what = f"reads {self._element(start + offset)}, which is shared memory that no "
                what += f"work-item of its group has written\n  {access.file}:{access.line}"
                return work_item.get().note_unwritten(f"{item_name(access.ids)} {what}", access)  # type: ignore[no-any-return]

    def _stores_the_same(self, firsts: _Firsts, address: int) -> bool:
        at = address - self._start
        stored = bytes(self._bytes[at : at + self._log.unit])
        if firsts.stored.setdefault(address, stored) != stored:
            firsts.stored[address] = None
        return firsts.stored[address] is not None

    def _race(self, address: int, *both: tuple[int, Access]) -> Exception:
        (_, earlier), (_, later) = both
        lines = (
            f"{item_name(at.ids)} {_VERBS[kind]} it at {at.file}:{at.line}" for kind, at in both
        )
        why = "No barrier lies between them"
        if earlier.group != later.group:
            why = "They are in different groups, which no barrier can order"
        message = "\n  ".join([f"two work-items race on {self._element(address)}", *lines, why])
        error: Exception = work_item.get().error(message, later)
        return error

    def _element(self, address: int) -> str:
        """Such as `particles[3].pos[1]`."""
        dtype: Any = self._dtype
        at, offset = divmod(address - self._start, dtype.itemsize)
        text = f"{self._name}[{', '.join(map(str, np.unravel_index(at, self._shape)))}]"
        while getattr(dtype, "fields", None) or isinstance(dtype, Vector):
            if isinstance(dtype, Vector):
                return f"{text}[{offset // dtype.stride}]"
            field = max(
                (one for one in dtype.fields if one.offset <= offset), key=lambda f: f.offset
            )
            text, dtype, offset = f"{text}.{field.name}", field.dtype, offset - field.offset
        return text


def _are_unordered(one: Access, other: Access) -> bool:
    return one.group != other.group or one.barriers == other.barriers


def _offsets(dtype: DType, shape: tuple[int, ...], strides: tuple[int, ...], unit: int) -> Any:
    """Of each cell of a view, from its first. Padding has none."""
    if not shape and not isinstance(dtype, Record):
        return range(0, dtype.itemsize, unit)
    return _many_offsets(dtype, shape, strides, unit)


@functools.lru_cache(256)
def _many_offsets(
    dtype: DType, shape: tuple[int, ...], strides: tuple[int, ...], unit: int
) -> list[int]:
    found: list[int] = []
    for leaf in dtype._leaves():
        axes = zip(shape + leaf.shape, strides + leaf.strides, strict=True)
        steps = ([at * stride for at in range(count)] for count, stride in axes)
        cells = range(leaf.offset, leaf.offset + leaf.scalar.itemsize, unit)
        found += map(sum, itertools.product(*steps, cells))
    return found
