"""The format and shape of an image, and whether host data fits them."""

import math
import operator
from typing import NamedTuple

from clraw._types.box import Box
from clraw._types.dtypes import DType, Record, nbytes_of, u8, void
from clraw._types.formats import Format, default_format, format_named
from clraw._types.host import Host, PillowHost
from clraw._types.layout import same_values


class Pixels(NamedTuple):
    """An image's geometry. `shape` is as on the host: `ndim` axes, then perhaps the channels."""

    format: Format
    shape: tuple[int, ...]
    ndim: int

    @property
    def extent(self) -> tuple[int, ...]:
        return self.shape[: self.ndim][::-1]

    @property
    def whole(self) -> Box:
        """The box of all pixels."""
        return Box(self.shape[: self.ndim], (0,) * self.ndim, self.shape[: self.ndim])

    @property
    def pixel_nbytes(self) -> int:
        return self.format.channels * self.format.scalar.itemsize

    @property
    def nbytes(self) -> int:
        return nbytes_of(self.format.scalar, self.shape)


def pixels_of(shape: tuple[int, ...], pixel_format: Format, ndim: int | None) -> Pixels:
    """The geometry for a shape that may leave out the channels."""
    ndim = _ndim_of(shape, ndim)
    channels = shape[ndim:] or (pixel_format.channels,)
    if channels != (pixel_format.channels,):
        advice = " A volume needs ndim=3." if ndim < 3 else ""
        raise ValueError(
            f"needs {pixel_format.channels} channels for {pixel_format.name}, "
            f"and the shape {shape} has {channels[0]}.{advice}"
        )
    if 0 in shape:
        raise ValueError(f"needs at least one pixel, got the shape {shape}")
    return Pixels(pixel_format, shape[:ndim] + channels if channels[0] > 1 else shape, ndim)


def host_pixels(
    host: Host, name: str | None, ndim: int | None, in_kernel: DType | None = None
) -> Pixels:
    """The geometry of host data, which is never converted."""
    channels = math.prod(host.shape[_ndim_of(host.shape, ndim) :])
    if channels == 3 and isinstance(host, PillowHost):
        raise ValueError("needs 1, 2 or 4 channels, got 3: pass image.convert('RGBA')")
    if host.dtype is void and len(host.shape) < 2:
        raise TypeError(
            "needs a shape, which bytes lack: use ctx.empty_image(shape, format), and .write them"
        )
    dtype = u8 if host.dtype is void else host.dtype
    found = format_named(name) if name else default_format(dtype, channels, in_kernel)
    check_same_type(found.scalar, dtype, f"that is what {found.name} stores")
    pixels = pixels_of(host.shape, found, ndim)
    if pixels.shape != host.shape:
        raise ValueError(f"needs the shape {pixels.shape} for {found.name}, got {host.shape}")
    return pixels


def _ndim_of(shape: tuple[int, ...], ndim: int | None) -> int:
    ndim = min(len(shape), 2) if ndim is None else operator.index(ndim)
    if ndim not in (1, 2, 3) or len(shape) - ndim not in (0, 1):
        raise ValueError(
            f"needs ndim axes (1, 2 or 3) and perhaps one of channels, got the shape {shape} "
            f"with ndim={ndim}. A volume needs ndim=3."
        )
    return ndim


def check_same_type(wanted: DType, given: DType, advice: str) -> None:
    are_records = isinstance(wanted, Record) and isinstance(given, Record)
    if not (same_values(wanted, given) if are_records else wanted is given):
        sizes = f" ({wanted.itemsize} and {given.itemsize} bytes each)" if are_records else ""
        raise TypeError(f"needs {wanted} data, got {given}{sizes}: {advice}")
