"""How a Python kernel's work-items, in array order, are laid on a device's grid."""

import math
import operator
from typing import Any, NamedTuple

from clraw._types.grid import Extent, Limits, as_extent, in_three_axes, items_that_fit, make_grid
from clraw._types.structs import Struct
from clraw.lang import _ir as ir
from clraw.lang._ir.types import lanes_of

_LAST_ID = 2**31 - 1
_GROUP_ITEMS = 256
_ROW_ITEMS = 32  # side by side in memory, as many as a GPU loads at once
_AXIS_GROUPS = 65535  # which every driver takes, whatever more it claims for its later axes


class Layout(NamedTuple):
    """All but `device_groups` is in the kernel's order of axes."""

    size: Extent
    group: Extent
    groups: Extent
    offset: Extent
    device_groups: Extent
    is_folded: bool

    @property
    def has_partial_groups(self) -> bool:
        return any(map(operator.mod, self.size, self.group))


def lay_out(
    limits: Limits,
    has_barrier: bool,
    size: Any,
    group: Any,
    groups: Any,
    offset: Any,
    pad: bool,
    private_nbytes: int = 0,
) -> Layout:
    """Check the arguments of `over`. Errors read on from the kernel's name."""
    given = groups if size is None else size
    ndim = 1 if given is None else len(as_extent("groups" if size is None else "size", given))
    widest = limits.group[:ndim][::-1]
    if group is None and has_barrier:
        raise ValueError(
            "has a barrier or a group operation, so it needs group=, to say which work-items "
            "wait together"
        )
    limits = limits._replace(private_nbytes=private_nbytes)
    fitting = items_that_fit(limits)
    if group is None and groups is None and size is not None:
        items = min(limits.group_items, _GROUP_ITEMS, 1 << fitting.bit_length() - 1)
        group = _group_for(as_extent("size", size), widest, items)
    most = _AXIS_GROUPS**2
    ours = limits._replace(group=widest, groups=(most,) * 3, total_groups=most, last_id=2**63)
    grid = make_grid(ours, size, group, groups, offset, pad or not has_barrier)
    assert grid.group
    size = grid.size if has_barrier or size is None else as_extent("size", size)
    offset = grid.offset or (0,) * ndim
    if max(map(operator.add, size, offset)) > _LAST_ID:
        raise ValueError(f"has ids of the type i32, up to {_LAST_ID}, got {size} from {offset}")
    groups = tuple(map(operator.floordiv, grid.size, grid.group))
    first, *later = in_three_axes(groups[::-1])
    if grid.is_empty or (first <= limits.groups[0] and max(later) <= _AXIS_GROUPS):
        return Layout(size, grid.group, groups, offset, groups[::-1], is_folded=False)
    rows = -(-math.prod(groups) // _AXIS_GROUPS)
    return Layout(size, grid.group, groups, offset, (-(-math.prod(groups) // rows), rows), True)


def private_nbytes_of(kernel: ir.Kernel) -> int:
    """An upper bound on one work-item's arrays and structs. Each call of a helper has its own."""
    totals: dict[ir.Routine, int] = {}
    for routine in kernel._routines():
        types = [node.var.type for node in routine._own(ir.Let, ir.Allocate)]
        types += [param.type for param in routine.params if isinstance(param.type, Struct)]
        calls = (totals[call.function] for call in routine._own(ir.Call))
        totals[routine] = sum(map(_private_nbytes, types)) + sum(calls)
    return totals[kernel]


def _private_nbytes(dtype: Any) -> int:
    if isinstance(dtype, Struct):
        return dtype.itemsize
    if getattr(dtype, "space", "") != "private":
        return 0
    element = dtype.element  # a narrow number takes a word
    nbytes: int = dtype.size * max(element.itemsize, 4 * lanes_of(element))
    return nbytes


def _group_for(size: Extent, widest: Extent, items: int) -> Extent:
    """Powers of two, so that few variants are built. What short axes leave goes to the last."""
    group = [1] * len(size)
    for axis in reversed(range(len(size))):
        most = _ROW_ITEMS if axis == len(size) - 1 else widest[axis]
        group[axis] = min(1 << max(size[axis] - 1, 0).bit_length(), most, items // math.prod(group))
    group[-1] = min(group[-1] * items // math.prod(group), widest[-1])
    return tuple(group)
