"""Filtered reads of images. A GPU's own would round each weight to 8 bits."""

import itertools
import math
from typing import Any

from clraw._types.dtypes import f32, i32
from clraw.lang._python.definition import function

WRAPPING = ("repeat", "mirrored_repeat")


@function
def checked_sample(image: Any, coordinates: Any, is_linear: Any, address: Any) -> Any:
    for x in coordinates:
        if address in WRAPPING:
            assert abs(x) < 2.0**30, "a coordinate that repeats must lie within 2**30 pixels"
        else:
            assert not math.isnan(x), "a coordinate is NaN"
    return sample(image, coordinates, is_linear, address)


@function
def sample(image: Any, coordinates: Any, is_linear: Any, address: Any) -> Any:
    taps = tuple(
        taps_at(coordinates[axis], image.shape[axis], is_linear, address)
        for axis in range(image.ndim)
    )
    corners = itertools.product(*(tap[:2] for tap in taps))
    values = tuple(pixel(image, corner, address) for corner in corners)
    if is_linear:
        for tap in taps[::-1]:
            values = blend(values, tap[2])
    return values[0]


@function
def taps_at(x: Any, length: Any, is_linear: Any, address: Any) -> Any:
    """The nearest pixel on one axis. Or the two around `x`, and the weight of the second."""
    near = x if abs(x) < 2.0**30 else type(x)(2.0**30 if x > 0 else -(2.0**30))
    below = type(x)(math.floor(near))
    first = i32(below)
    if not is_linear and address == "mirrored_repeat" and near - below == 0.5:
        # SciPy reflects before it rounds, so a tie goes to the image's later pixel.
        return (max(addressed(first, length, address), addressed(first + 1, length, address)),)
    if not is_linear:
        return (addressed(first + i32(near - below >= 0.5), length, address),)
    return (
        addressed(first, length, address),
        addressed(first + 1, length, address),
        f32(near - below),
    )


@function
def addressed(at: Any, length: Any, address: Any) -> Any:
    """The pixel that stands for one beyond the edge, or -1 for zero."""
    if address == "clamp":
        return at if 0 <= at < length else -1
    if address not in WRAPPING:
        return min(max(at, 0), length - 1)
    if 0 <= at < length:  # which spares a division
        return at
    if address == "repeat":
        return i32(at) % length
    rest = i32(at) % (2 * length)
    return min(rest, 2 * length - 1 - rest)


@function
def pixel(image: Any, indices: Any, address: Any) -> Any:
    if address == "clamp" and any(at < 0 for at in indices):
        return image.dtype(0)
    return image[indices]


@function
def blend(values: Any, weight: Any) -> Any:
    """Interpolate between each two neighbours."""
    pairs = zip(values[::2], values[1::2], strict=True)
    return tuple(first * (1 - weight) + second * weight for first, second in pairs)
