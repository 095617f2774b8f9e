"""The part of a C-order array that an index selects, where that part is contiguous."""

import math
import operator
from typing import Any

from clraw._base.messages import describe


def locate(key: Any, shape: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
    """The position of the part's first element, and its shape, as NumPy would index it."""
    keys = list(key) if isinstance(key, tuple) else [key]
    dots = [at for at, one in enumerate(keys) if one is Ellipsis]
    spare = len(shape) - len(keys) + len(dots)
    if spare < 0 or len(dots) > 1:
        raise IndexError(f"the index {key!r} has too many parts for the shape {shape}")
    at = dots[0] if dots else len(keys)
    keys[at : at + 1] = [slice(None)] * spare
    first, kept = 0, list[int]()
    for axis, (one, length) in enumerate(zip(keys, shape, strict=True)):
        if isinstance(one, slice):
            taken = range(length)[one]
            start, count, is_whole = taken.start, len(taken), len(taken) == length
            has_gaps = taken.step != 1
        else:
            start, count, is_whole, has_gaps = _position(one, axis, length), 1, length == 1, False
        if has_gaps or (math.prod(kept) > 1 and not is_whole):
            raise ValueError(
                f"the index {key!r} would leave gaps in the shape {shape}, and a view of a buffer "
                "has none: index its .numpy(), or use .copy_rect"
            )
        first = first * length + start
        kept += [count] * isinstance(one, slice)
    return (first if math.prod(kept) else 0), tuple(kept)


def _position(key: Any, axis: int, length: int) -> int:
    try:
        index = None if isinstance(key, bool) else operator.index(key)
    except TypeError:
        index = None
    if index is None:
        raise TypeError(f"a buffer takes ints and slices, not {describe(key)}: index its .numpy()")
    if not -length <= index < length:
        raise IndexError(f"the index {index} is out of range for axis {axis}, of length {length}")
    return index % length
