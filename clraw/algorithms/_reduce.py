# mypy: disable-error-code="type-arg, valid-type"
# ruff: noqa: A001
"""Reductions: many elements to one Python value."""

from __future__ import annotations

import builtins
import math
from typing import Any

import clraw
from clraw._base.messages import WRONG_ARGUMENT, blame, describe
from clraw._runtime.memory.buffer import Buffer
from clraw._types.dtypes import Scalar, boolean, f16, f32, i32, i64, u8, u32, u64, vec
from clraw._types.values import integer_range, pack
from clraw.algorithms._abilities import abilities
from clraw.algorithms._fold import Fold, fold_tiles, unchanged
from clraw.algorithms._operands import element_type, number_type, result_of, taken
from clraw.algorithms._tiles import tiling_for
from clraw.lang._python.definition import Helper

_LONG = vec(u32, 2)  # the halves of a 64-bit integer, which not every device has


def sum(values: Any) -> Any:
    """The sum of all elements. Integers add in 64 bits, and floats in pairs, the same every run."""
    values = taken("sum", values)
    dtype = number_type("sum", values)
    if dtype.kind == "f" or dtype.itemsize == 8:
        return _folded(Fold(dtype, f32 if dtype is f16 else dtype), values, 0)
    is_signed = dtype.kind == "i"
    if abilities.on(values.context).has_i64:
        return _folded(Fold(dtype, i64 if is_signed else u64), values, 0)
    fold = Fold(dtype, _LONG, _add_long, _signed_long if is_signed else _unsigned_long)
    low, high = _folded(fold, values, (0, 0))
    total = high * 2**32 + low
    return total - 2**64 if is_signed and total >= 2**63 else total


def min(values: Any) -> Any:
    """The least element, or NaN if there is one."""
    return _extreme("min", values, _lesser, 1)


def max(values: Any) -> Any:
    """The greatest element, or NaN if there is one."""
    return _extreme("max", values, _greater, 0)


def reduce(values: Any, function: Helper, identity: Any) -> Any:
    """All elements joined by `function(a, b)`, a `@clraw.function`, in the elements' own type.

    It must be associative, and `identity` must leave any value as it is. Order is kept.
    """
    if not isinstance(function, Helper):
        raise TypeError(f"reduce needs a @clraw.function, got {describe(function)}")
    values = taken("reduce", values)
    dtype = element_type("reduce", values)
    if (given := result_of(function, dtype, dtype)) not in (dtype, None):
        raise TypeError(f"reduce needs {function!r} to give {dtype}, as it takes, and not {given}")
    try:
        pack(values.dtype, identity)
    except WRONG_ARGUMENT as error:
        raise blame("reduce's identity", error) from None
    return _folded(Fold(dtype, dtype, function, is_ordered=True), values, identity)


def _extreme(name: str, values: Any, combine: Helper, side: int) -> Any:
    values = taken(name, values)
    dtype = number_type(name, values)
    if not values.size:
        raise ValueError(f"{name} needs at least one element, got {values!r}")
    compared: Scalar = u8 if dtype is boolean else dtype
    identity = ((-math.inf, math.inf) if dtype.kind == "f" else integer_range(dtype))[side]
    found = _folded(Fold(dtype, compared, combine), values, identity)
    return bool(found) if dtype is boolean else found


def _folded(fold: Fold, values: Buffer, identity: Any) -> Any:
    context = values.context
    # Larger tiles can save a launch, but on GL they crowd out other groups.
    tiling = tiling_for(context, fold.dtype, 64 if context._language == "opencl" else 32)
    if not values.size:
        return context.buffer([identity], fold.dtype).tolist()[0]
    while True:
        totals = context.empty(tiling.count(values.size), fold.dtype)
        fold_tiles(fold, tiling, values, identity, totals)
        if totals.size == 1:
            return totals.tolist()[0]
        fold, values = fold._replace(given=fold.dtype, lift=unchanged), totals


@clraw.function
def _lesser(a: Any, b: Any) -> Any:
    return builtins.min(a, b)


@clraw.function
def _greater(a: Any, b: Any) -> Any:
    return builtins.max(a, b)


@clraw.function
def _unsigned_long(value: Any) -> Any:
    return _LONG(u32(value), 0)


@clraw.function
def _signed_long(value: Any) -> Any:
    return _LONG(u32(i32(value)), u32(i32(value) >> 31))


@clraw.function
def _add_long(a: Any, b: Any) -> Any:
    low = a.x + b.x
    return _LONG(low, a.y + b.y + u32(low < a.x))
