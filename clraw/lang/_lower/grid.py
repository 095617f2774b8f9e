"""Turns ids into a device's own, and lengths into hidden parameters.

A kernel's last axis is the device's first, so that neighbours in memory run side by side.
"""

from __future__ import annotations

import functools
from typing import Any

from clraw._types.dtypes import i32, u32
from clraw.lang._ir import node
from clraw.lang._ir.expressions import Const, Extent, Id, Op, Var
from clraw.lang._ir.functions import Kernel
from clraw.lang._ir.making import converted
from clraw.lang._ir.node import Expr
from clraw.lang._ir.statements import If, Return
from clraw.lang._lower.rewriter import Rewriter
from clraw.lang._lower.target import Extras, Supplied, Target


class Grid(Rewriter):
    wanted = node.GRID

    def __init__(self, target: Target, extras: Extras, params: tuple[Var, ...]) -> None:
        """`params` are the kernel's own, as they were before any pass."""
        super().__init__()
        self._target, self._extras, self._params = target, extras, params

    def kernel(self, kernel: Kernel) -> Kernel:
        kernel, target = self.routine(kernel), self._target
        if not (target.is_guarded or target.is_folded):
            return kernel
        # Folding adds whole groups to the first axis alone, so a barrier is safe behind this.
        axes = range(target.ndim) if target.is_guarded else [0]
        outside = functools.reduce(functools.partial(Op, "or"), map(self._is_past, axes))
        return kernel._with(body=(If(outside, (Return(),)), *kernel.body))

    def _is_past(self, axis: int) -> Expr:
        return Op(">=", self._position(axis), converted(self._supplied("size", axis), u32))

    def _supplied(self, what: str, axis: int) -> Var:
        return self._extras.param(Supplied(what, axis), f"{what}_{axis}", i32)

    def _own(self, name: str, axis: int) -> Expr:
        return Id(f"_{name}", self._target.ndim - 1 - axis)

    def _group(self, axis: int) -> Expr:
        if not self._target.is_folded:
            return self._own("group_id", axis)
        number: Expr = Op("+", Op("*", Id("_group_id", 1), Id("_groups", 0)), Id("_group_id", 0))
        for later in range(self._target.ndim - 1, axis, -1):
            number = Op("_quotient", number, converted(self._supplied("groups", later), u32))
        if axis == 0:
            return number
        return Op("_remainder", number, converted(self._supplied("groups", axis), u32))

    def _position(self, axis: int) -> Expr:
        """Unsigned, since an item past the size may be past the greatest i32."""
        if not self._target.is_folded:
            return self._own("global_id", axis)
        assert self._target.group
        first = Op("*", self._group(axis), self._target.group[axis])
        return Op("+", first, self._own("local_id", axis))

    def _Id(self, it: Id) -> Expr:
        name, axis, target = it.name, it.axis, self._target
        if axis >= target.ndim:
            return Const(i32, int(name.endswith("size")))
        if name == "global_size":
            return self._supplied("size", axis)
        if name == "group_size" and target.group:
            return Const(i32, target.group[axis])
        if name == "group_id":
            return converted(self._group(axis), i32)
        if name != "global_id":
            return converted(self._own(name, axis), i32)
        position = converted(self._position(axis), i32)
        return Op("+", self._supplied("offset", axis), position) if target.has_offset else position

    def _Extent(self, extent: Extent) -> Expr:
        array: Any = extent.array
        supplied = Supplied("extent", extent.axis, self._params.index(array))
        part = "length" if array.type.ndim == 1 else f"shape_{extent.axis}"
        return self._extras.param(supplied, f"{array.name}_{part}", i32)
