"""Images: arrays of pixels in a format that a device's texture units can read."""

from __future__ import annotations

import math
import numbers
import operator
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from clraw._base.errors import StateError, Unsupported
from clraw._base.lifetime import Handle
from clraw._base.messages import WRONG_ARGUMENT, blame
from clraw._runtime.memory.base import Memory, check_same_type
from clraw._runtime.memory.buffer import Buffer, element_bytes
from clraw._types.box import Box, box_in, nested_boxes
from clraw._types.dtypes import DType, Repeated, u8, unwrap, void
from clraw._types.formats import Format, default_format, format_named
from clraw._types.host import Host, PillowHost
from clraw._types.values import integer_range

if TYPE_CHECKING:
    from clraw._runtime.context import AnyContext


class Pixels(NamedTuple):
    """An image's geometry. `shape` is as on the host: `ndim` axes, then perhaps the channels."""

    format: Format
    shape: tuple[int, ...]
    ndim: int

    @property
    def extent(self) -> tuple[int, ...]:
        return self.shape[: self.ndim][::-1]

    def check_on(self, context: AnyContext, largest_extent: tuple[int, ...]) -> None:
        device, usable = context.device.name, context.image_formats(self.ndim)
        if self.format.name not in usable:
            feature = f"{self.ndim}D images of the format {self.format.name}"
            raise Unsupported(feature, device, f"it has {', '.join(usable) or 'none'}")
        if any(map(operator.gt, self.extent, largest_extent)):
            raise ValueError(
                f"an image's extent on {device} is at most {largest_extent}, got {self.extent}"
            )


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


class Image(Memory):
    """Pixels on a device. `shape` is in array order, and `extent` is (width, height, depth)."""

    def __init__(self, handle: Handle, context: AnyContext, pixels: Pixels) -> None:
        self._pixels = pixels
        self._format = pixels.format
        self.format = pixels.format.name
        self.extent = pixels.extent
        self.ndim = pixels.ndim
        self._pixel_nbytes = pixels.format.channels * pixels.format.scalar.itemsize
        super().__init__(handle, context, pixels.format.scalar, pixels.shape)

    @abstractmethod
    def _from_buffer(self, box: Box, source: Any) -> None: ...

    @abstractmethod
    def _to_buffer(self, box: Box, target: Any) -> None: ...

    @abstractmethod
    def _from_image(self, box: Box, source: Self, source_box: Box) -> None:
        """Copy from another image of the same format and `ndim`."""

    @property
    def _whole(self) -> Box:
        return box_in(self.extent[::-1], None, self.extent[::-1])

    def fill(self, value: Any) -> None:
        """Set every pixel to a number, or to one for each channel.

        Integers are stored as they are. In a normalised format, floats are fractions of the range.
        """
        self._live()
        pixel = Repeated(self.dtype, self._format.channels, self.dtype.itemsize)
        try:
            pattern = element_bytes(pixel, self._as_stored(value))
        except WRONG_ARGUMENT as error:
            raise blame(f"fill of {self!r}", error) from None
        filled = self.context._allocate(pixel, self._whole.shape)
        filled.fill(pattern)
        self._transfer(self._from_buffer, self._whole, filled)

    def _as_stored(self, value: Any) -> Any:
        is_one = isinstance(value, numbers.Real)
        channels: Any = [value] * self._format.channels if is_one else value
        if not self._format.is_normalized or not hasattr(channels, "__iter__"):
            return value
        if all(isinstance(channel, numbers.Integral) for channel in channels):
            return value
        lowest, highest = integer_range(self._format.scalar)
        if not all((-1 if lowest else 0) <= channel <= 1 for channel in channels):
            raise ValueError(f"needs fractions of at most 1, or integers, got {value}")
        return [round(channel * highest) for channel in channels]

    def copy_from(self, source: Memory, *, origin: Sequence[int] | None = None) -> None:
        """Copy an image or buffer of the same scalar type and count.

        With `origin`, in array order, copy all of the smaller of the two, to or from that pixel of
        the larger. A buffer must be the smaller.
        """
        try:
            source = self._check_source(source)
            if isinstance(source, Buffer):
                self._transfer(self._from_buffer, self._box_for(source, origin), source)
            elif isinstance(source, type(self)):
                self._copy_image(source, origin)
        except WRONG_ARGUMENT as error:
            raise blame(f"copy to {self!r}", error) from None

    def _copy_to_buffer(self, target: Buffer, origin: Sequence[int] | None) -> None:
        self._transfer(self._to_buffer, self._box_for(target, origin), target)

    def _copy_image(self, source: Self, origin: Sequence[int] | None) -> None:
        if origin is None:
            self._check_nbytes(source.nbytes, self.nbytes)
            box, source_box = self._whole, source._whole
        elif source._format.channels != self._format.channels:
            raise TypeError(f"needs the channels of {self.format}, got {source.format}")
        else:
            box, source_box = nested_boxes(self._whole.shape, source._whole.shape, origin)
        if source is self:
            return
        if source.format == self.format and box.shape == source_box.shape:
            self._transfer(self._from_image, box, source, source_box)
        else:  # drivers copy only between like images
            between = self.context._allocate(void, (min(self.nbytes, source.nbytes),))
            self._transfer(source._to_buffer, source_box, between)
            self._transfer(self._from_buffer, box, between)

    def _box_for(self, buffer: Buffer, origin: Sequence[int] | None) -> Box:
        """The pixels that a buffer holds: all of them, or its own shape at `origin`."""
        if origin is None:
            self._check_nbytes(buffer.nbytes, self.nbytes)
            return self._whole
        _, shape = unwrap(buffer.dtype, buffer.shape)
        box = box_in(self._whole.shape, origin, shape[: self.ndim])
        self._check_nbytes(buffer.nbytes, math.prod(box.shape) * self._pixel_nbytes)
        if not buffer.nbytes:
            raise ValueError(f"needs at least one pixel, got {buffer!r}")
        return box

    def _repr_png_(self) -> bytes | None:
        """The picture that a notebook shows. With None, it shows the `repr`."""
        from clraw._runtime.memory.picture import png_of

        try:
            return png_of(self)
        except StateError:
            return None

    def _summary(self) -> str:
        return f"{self.format} {self.shape}"
