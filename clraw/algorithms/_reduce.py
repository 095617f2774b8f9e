# ruff: noqa: A001
"""Reductions: many elements to one Python value."""

from __future__ import annotations

import math
from typing import Any

from clraw._base.messages import ARGUMENT_ERRORS, describe, with_subject
from clraw._runtime.memory.buffer import Buffer
from clraw._source.features import I64
from clraw._types.dtypes import Scalar, boolean, f16, f32, i32, i64, u8, u32, u64, vec
from clraw._types.values import integer_range, pack
from clraw.algorithms._fold import Fold, fold_tiles, unchanged
from clraw.algorithms._operands import as_input, element_type, number_type, result_type
from clraw.algorithms._tiles import tiling_for
from clraw.lang._python.definition import Helper, function
from clraw.lang._python.intrinsics import operation

_LONG = vec(u32, 2)  # the halves of a 64-bit integer, which not every device has


def sum(values: Any) -> Any:
    """Return the sum of all elements, as a Python number.

    Integers and bools add in 64 bits. Floats add pairwise, with the same result on every run.
    """
    values = as_input("sum", values)
    dtype = number_type("sum", values)
    if dtype.kind == "f" or dtype.itemsize == 8:
        return _run_fold(Fold(dtype, f32 if dtype is f16 else dtype), values, 0)
    is_signed = dtype.kind == "i"
    if I64 in values.context._capabilities.features:
        return _run_fold(Fold(dtype, i64 if is_signed else u64), values, 0)
    fold = Fold(dtype, _LONG, _add_long, _signed_long if is_signed else _unsigned_long)
    low, high = _run_fold(fold, values, (0, 0))
    total = high * 2**32 + low
    return total - 2**64 if is_signed and total >= 2**63 else total


def min(values: Any) -> Any:
    """Return the least element, or NaN if there is one. An empty input raises ValueError."""
    return _extreme("min", values, _lesser, 1)


def max(values: Any) -> Any:
    """Return the greatest element, or NaN if there is one. An empty input raises ValueError."""
    return _extreme("max", values, _greater, 0)


def reduce(values: Any, function: Helper, identity: Any) -> Any:
    """Combine all elements in order with `function(a, b)`, and return a number, list or dict.

    `function` is an associative `@clraw.function` that takes and returns the elements' own type,
    which may be a vector or a Struct. `identity` is the value that changes nothing, as 0 in a sum.
    """
    if not isinstance(function, Helper):
        raise TypeError(f"reduce needs a @clraw.function, got {describe(function)}")
    values = as_input("reduce", values)
    dtype = element_type("reduce", values)
    if (given := result_type(function, dtype, dtype)) not in (dtype, None):
        raise TypeError(f"reduce needs {function!r} to give {dtype}, as it takes, and not {given}")
    try:
        pack(values.dtype, identity)
    except ARGUMENT_ERRORS as error:
        raise with_subject("reduce's identity", error) from None
    return _run_fold(Fold(dtype, dtype, function, is_ordered=True), values, identity)


def _extreme(name: str, values: Any, combine: Helper, side: int) -> Any:
    values = as_input(name, values)
    dtype = number_type(name, values)
    if not values.size:
        raise ValueError(f"{name} needs at least one element, got {values!r}")
    compared: Scalar = u8 if dtype is boolean else dtype
    identity = ((-math.inf, math.inf) if dtype.kind == "f" else integer_range(dtype))[side]
    found = _run_fold(Fold(dtype, compared, combine), values, identity)
    return bool(found) if dtype is boolean else found


def _run_fold(fold: Fold, values: Buffer, identity: Any) -> Any:
    context = values.context
    # Larger tiles can save a launch, but they may crowd out other groups.
    tiling = tiling_for(
        context, fold.dtype, 32 if context._capabilities.prefers_small_tiles else 64
    )
    if not values.size:
        return context.buffer([identity], fold.dtype).tolist()[0]
    while True:
        totals = context.empty(tiling.count(values.size), fold.dtype)
        fold_tiles(fold, tiling, values, identity, totals)
        if totals.size == 1:
            return totals.tolist()[0]
        fold, values = fold._replace(given=fold.dtype, transform=unchanged), totals


@function
def _lesser(a: Any, b: Any) -> Any:
    return operation("min", a, b)


@function
def _greater(a: Any, b: Any) -> Any:
    return operation("max", a, b)


@function
def _unsigned_long(value: Any) -> Any:
    return _LONG(u32(value), 0)


@function
def _signed_long(value: Any) -> Any:
    return _LONG(u32(i32(value)), u32(i32(value) >> 31))


@function
def _add_long(a: Any, b: Any) -> Any:
    low = a.x + b.x
    return _LONG(low, a.y + b.y + u32(low < a.x))
