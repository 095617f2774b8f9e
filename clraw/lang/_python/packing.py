"""A helper's tuples and arrays are returned as one flat tuple. A layout says how to undo that.

A layout is None for one item, a tuple of layouts, or a NewArray that has no values.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from clraw._types.dtypes import i32
from clraw.lang._ir.builders import zero
from clraw.lang._python.promotion import joined
from clraw.lang._python.values import NewArray

_MOST_ELEMENTS = 1024


def flattened(value: Any, items: list[Any]) -> Any:
    """Add a value's items to `items`, and return its layout."""
    if isinstance(value, tuple):
        if not value:
            raise TypeError("an empty tuple holds nothing to return: write `return` alone")
        return tuple(flattened(item, items) for item in value)
    if not isinstance(value, NewArray):
        items.append(value)
        return None
    if value.type.size > _MOST_ELEMENTS or value.type.space != "private":
        raise TypeError(
            f"a helper returns only local arrays of up to {_MOST_ELEMENTS} elements: "
            "pass this one in, and fill it"
        )
    items += value.values or [zero(value.type.element)] * value.type.size
    dtype = value.type if value.is_typed else replace(value.type, element=i32)  # a list's may vary
    return NewArray(dtype, (), value.is_typed)


def unflattened(layout: Any, items: Iterator[Any]) -> Any:
    if isinstance(layout, tuple):
        return tuple(unflattened(inner, items) for inner in layout)
    if layout is None:
        return next(items)
    values = tuple(islice(items, layout.type.size))
    element = layout.type.element if layout.is_typed else joined(values).dtype
    return replace(layout, type=replace(layout.type, element=element), values=values)
