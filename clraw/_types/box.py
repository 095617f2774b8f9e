"""Rectangular parts of arrays, in array order."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from clraw._types.dtypes import as_shape


class Box(NamedTuple):
    """The elements `origin` to `origin + shape` of an array of the shape `whole`."""

    whole: tuple[int, ...]
    origin: tuple[int, ...]
    shape: tuple[int, ...]

    def starts(self, axes: int) -> Iterator[int]:
        """The flat index of each block of the last `axes` axes. For 1, that is each row's start."""
        strides = [math.prod(self.whole[axis + 1 :]) for axis in range(len(self.whole))]
        first = sum(map(operator.mul, self.origin, strides))
        for index in product(*map(range, self.shape[:-axes])):
            yield first + sum(map(operator.mul, index, strides))

    def in_bytes(self, itemsize: int) -> Box:
        """The same box, with its last axis counting bytes."""
        return Box(*((*extent[:-1], extent[-1] * itemsize) for extent in self))


def box_in(whole: tuple[int, ...], origin: Any, shape: tuple[int, ...]) -> Box:
    """A box in `whole`, or ValueError if it does not fit. Missing last axes of `origin` are 0."""
    try:
        origin = () if origin is None else as_shape(origin)
    except (TypeError, ValueError) as error:
        raise type(error)(f"needs an origin of ints, none negative, got {origin!r}") from None
    if len(shape) != len(whole) or len(origin) > len(whole) or not whole:
        raise ValueError(f"needs the same axes in the shapes {shape} and {whole}, and in {origin}")
    box = Box(whole, origin + (0,) * (len(whole) - len(origin)), shape)
    if any(start + length > end for end, start, length in zip(*box, strict=True)):
        raise ValueError(f"cannot fit the shape {shape} into {whole} at {box.origin}")
    return box


def nested_boxes(target: tuple[int, ...], source: tuple[int, ...], origin: Any) -> tuple[Box, Box]:
    """The target's and source's boxes for copying the smaller array, at `origin` in the larger."""
    if math.prod(source) <= math.prod(target):
        return box_in(target, origin, source), box_in(source, None, source)
    return box_in(target, None, target), box_in(source, origin, target)
