"""How many work-items run, in which groups, and whether the device can do that."""

import math
import operator
from typing import Any, NamedTuple, TypeAlias

from clraw._base.messages import describe
from clraw._types.dtypes import is_sequence
from clraw._types.values import as_numbers

Extent: TypeAlias = tuple[int, ...]


class Grid(NamedTuple):
    """A launch's work-items. All extents have the same axes. With no group, the driver picks."""

    size: Extent
    group: Extent | None
    offset: Extent | None

    @property
    def is_empty(self) -> bool:
        return 0 in self.size

    def __str__(self) -> str:
        return f"{self.size}" + (f" in groups of {self.group}" if self.group else "")


class Limits(NamedTuple):
    """What one kernel can do on one device."""

    group_items: int
    group: Extent
    groups: Extent
    total_groups: int
    last_id: int
    local_nbytes: int
    required_group: Extent | None = None
    # The room for work-items' own arrays, where a driver would crash and not report a lack of it.
    item_private_nbytes: float = math.inf
    group_private_nbytes: float = math.inf
    private_nbytes: int = 0  # what each work-item of this kernel needs


def make_grid(limits: Limits, size: Any, group: Any, groups: Any, offset: Any, pad: bool) -> Grid:
    """Check the arguments of `over`. The caller puts the kernel's name before errors' messages."""
    if (size is None) == (groups is None):
        raise TypeError("needs either a size in work-items or groups=, and not both")
    counts = as_extent("size", size) if groups is None else as_extent("groups", groups)
    counts, group = _with_group(limits, counts, group)
    if groups is not None:
        if group is None:
            raise TypeError("needs group= beside groups=, to know how large they are")
        counts = tuple(map(operator.mul, counts, group))
    elif group is not None:
        counts = _in_whole_groups(counts, group, pad)
    if limits.private_nbytes and 0 not in counts:
        group = _with_room_for_arrays(limits, counts, group)
    if offset is not None:
        offset = _fit("offset", as_extent("offset", offset), len(counts), filler=0)
    grid = Grid(counts, group, offset)
    if not grid.is_empty:
        _check_size(limits, grid)
    return grid


def as_extent(name: str, given: Any) -> Extent:
    try:
        numbers = as_numbers(given) if isinstance(given, memoryview) else given
        extent = tuple(map(operator.index, numbers if is_sequence(numbers) else (numbers,)))
    except TypeError:
        raise TypeError(f"needs an int or up to three for {name}, got {describe(given)}") from None
    if not 1 <= len(extent) <= 3 or min(extent) < 0:
        raise ValueError(f"needs one to three numbers for {name}, none negative, got {extent}")
    return extent


def _fit(name: str, extent: Extent, ndim: int, filler: int) -> Extent:
    if len(extent) < ndim or set(extent[ndim:]) - {filler}:
        raise ValueError(f"needs {ndim} numbers for {name}, one for each axis, got {extent}")
    return extent[:ndim]


def _with_group(limits: Limits, counts: Extent, given: Any) -> tuple[Extent, Extent | None]:
    group = None if given is None else as_extent("group", given)
    if required := limits.required_group:
        if group is not None and in_three_axes(group) != required:
            raise ValueError(f"declares groups of {required}, got group={group}")
        ndim = max([len(counts)] + [axis + 1 for axis in range(3) if required[axis] > 1])
        return in_three_axes(counts)[:ndim], required[:ndim]
    if group is None:
        return counts, None
    group = _fit("group", group, len(counts), filler=1)
    if 0 in group:
        raise ValueError(f"needs at least one work-item on each axis of a group, got {group}")
    if math.prod(group) > limits.group_items:
        raise ValueError(
            f"takes at most {limits.group_items} work-items in a group, "
            f"and {group} is {math.prod(group)}"
        )
    if any(map(operator.gt, group, limits.group)):
        raise ValueError(f"takes a group of at most {limits.group} on its axes, got {group}")
    return counts, group


def items_that_fit(limits: Limits) -> int:
    """How many work-items a group can have, given the size of their own arrays."""
    if limits.private_nbytes > limits.item_private_nbytes:
        raise ValueError(
            f"has {limits.private_nbytes} bytes of local arrays in each work-item, and this device "
            f"has room for {limits.item_private_nbytes}: give each a row of an array parameter "
            "instead"
        )
    return int(min(limits.group_private_nbytes / max(limits.private_nbytes, 1), limits.group_items))


def _with_room_for_arrays(limits: Limits, size: Extent, group: Extent | None) -> Extent | None:
    fitting = items_that_fit(limits)
    if group and math.prod(group) > fitting:
        raise ValueError(
            f"has {limits.private_nbytes} bytes of local arrays in each work-item, and this device "
            f"has room for those of {fitting} in a group, got group={group}"
        )
    if group or fitting >= min(limits.group_items, math.prod(size)):
        return group
    group = ()
    for count, widest in zip(size, limits.group, strict=False):
        most = min(fitting // math.prod(group), widest, count)
        group += (next(items for items in range(most, 0, -1) if count % items == 0),)
    return group


def _in_whole_groups(size: Extent, group: Extent, pad: bool) -> Extent:
    padded = tuple(count + -count % step for count, step in zip(size, group, strict=True))
    if padded != size and not pad and 0 not in size:
        raise ValueError(
            f"got the size {size}, which the group {group} does not divide. "
            f"With over(..., pad=True) it runs {padded}, and the kernel must skip the surplus"
        )
    return padded


def _check_size(limits: Limits, grid: Grid) -> None:
    offset = grid.offset or (0,) * len(grid.size)
    if max(math.prod(grid.size), *map(operator.add, grid.size, offset)) > limits.last_id:
        raise ValueError(f"counts work-items up to {limits.last_id}, got {grid.size} from {offset}")
    # Where the driver picks the group, the largest one gives the fewest.
    groups = tuple(
        -(-count // step)
        for count, step in zip(grid.size, grid.group or limits.group, strict=False)
    )
    if any(map(operator.gt, groups, limits.groups)):
        raise ValueError(f"runs at most {limits.groups} groups, and {grid} takes {groups}")
    if math.prod(groups) > limits.total_groups:
        raise ValueError(f"runs at most {limits.total_groups} groups, and {grid} takes {groups}")


def in_three_axes(extent: Extent, filler: int = 1) -> Extent:
    return (*extent, filler, filler)[:3]
