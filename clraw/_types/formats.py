"""Pixel formats, which carry GLSL's names on both back ends."""

from collections.abc import Collection
from typing import NamedTuple

from clraw._types.dtypes import DType, Scalar, f16, f32, i8, i16, i32, u8, u16, u32


class Format(NamedTuple):
    name: str
    channels: int
    scalar: Scalar  # as stored, and as the host sees it
    is_normalized: bool  # stored as an integer, which a kernel sees as a fraction of its range
    is_depth: bool = False

    @property
    def in_kernel(self) -> Scalar:
        """The type of a channel as a kernel reads it."""
        return f32 if self.is_normalized else {"f": f32, "i": i32, "u": u32}[self.scalar.kind]


# The first row for each scalar is its default.
_STORAGE = {
    "8": (u8, True),
    "8ui": (u8, False),
    "8i": (i8, False),
    "8_snorm": (i8, True),
    "16ui": (u16, False),
    "16": (u16, True),
    "16i": (i16, False),
    "16_snorm": (i16, True),
    "16f": (f16, False),
    "32ui": (u32, False),
    "32i": (i32, False),
    "32f": (f32, False),
}
FORMATS = {
    order + suffix: Format(order + suffix, len(order), scalar, is_normalized)
    for order in ("r", "rg", "rgba")
    for suffix, (scalar, is_normalized) in _STORAGE.items()
}
DEPTH_FORMATS = {
    "depth16": Format("depth16", 1, u16, is_normalized=True, is_depth=True),
    "depth32f": Format("depth32f", 1, f32, is_normalized=False, is_depth=True),
}
ALL_FORMATS = FORMATS | DEPTH_FORMATS


def format_named(name: str) -> Format:
    if name not in ALL_FORMATS:
        raise ValueError(f"knows no format {name!r}. The formats are {', '.join(ALL_FORMATS)}")
    return ALL_FORMATS[name]


def depth_format(dtype: DType) -> Format:
    """The format for depths on the host. It may not fit them."""
    return DEPTH_FORMATS["depth16" if dtype is u16 else "depth32f"]


def default_format(dtype: DType, channels: int, in_kernel: Collection[DType]) -> Format:
    """The format for host data, among those that a kernel reads as one of `in_kernel`, if any."""
    if channels not in (1, 2, 4):
        advice = ": add an alpha channel" if channels == 3 else ""
        raise ValueError(f"needs 1, 2 or 4 channels, got {channels}{advice}")
    fitting = [f for f in FORMATS.values() if f.scalar is dtype and f.channels == channels]
    if not fitting:
        scalars = ", ".join(dict.fromkeys(scalar.name for scalar, _ in _STORAGE.values()))
        raise TypeError(f"has no format for {dtype} data: convert it to one of {scalars}")
    return next((found for found in fitting if found.in_kernel in in_kernel), fitting[0])
