"""An image as a PNG, for notebooks."""

import array
import math
import struct
import zlib
from collections.abc import Callable, Sequence

from clraw._types.dtypes import f16, u8
from clraw._types.formats import Format
from clraw._types.pixels import Pixels
from clraw._types.values import integer_range

_RowReader = Callable[[tuple[int, ...]], bytearray]  # takes the index of its first pixel
_LONGEST_SIDE = 1024
_STRIP_HEIGHT = 16  # of a 1D image, which could hardly be seen as one row
_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # PNG's numbers for grey, RGB and RGBA


def png_of(image: Pixels, read_row: _RowReader) -> bytes:
    """Every n-th pixel of a large image, and the middle one of its slices, layers or faces."""
    width, height = (*image.extent, 1)[:2]
    step = math.ceil(max(width, height) / _LONGEST_SIDE)
    planes = _as_bytes(_sampled(image, read_row, step), image.format)
    if len(planes) == 2:
        planes.append(bytes(len(planes[0])))
    pixels = bytearray(sum(map(len, planes)))
    for channel, plane in enumerate(planes):
        pixels[channel :: len(planes)] = plane
    if image.ndim == 1:
        pixels *= _STRIP_HEIGHT
    return _encoded(pixels, math.ceil(width / step), len(planes))


def _sampled(image: Pixels, read_row: _RowReader, step: int) -> list[Sequence[float]]:
    """The values of each channel. Only the rows that are shown leave the device."""
    width, height, depth = (*image.extent, 1, 1)[:3]
    channels, code = image.format.channels, image.format.scalar._code
    planes = [array.array("f" if image.format.scalar is f16 else code) for _ in range(channels)]
    for y in range(0, height, step):
        row = read_row((depth // 2, y, 0)[-image.kind.ndim :])
        values = struct.unpack(f"={width * channels}{code}", row)
        for channel, plane in enumerate(planes):
            plane.extend(values[channel :: channels * step])
    return list(planes)


def _as_bytes(planes: list[Sequence[float]], stored: Format) -> list[bytes]:
    if stored.scalar is u8:
        return [bytes(plane) for plane in planes]  # type: ignore[arg-type]
    if stored.is_normalized and stored.scalar.kind == "u":
        black, white = map(float, integer_range(stored.scalar))
    else:
        finite = [list(filter(math.isfinite, plane)) or [0] for plane in planes[:3]]
        black, white = min(map(min, finite)), max(map(max, finite))
        if 0 <= black <= white <= 1:
            black, white = 0, 1
        else:  # data, to be stretched from black to white, whose fourth channel is no opacity
            planes = planes[:3]
    scale = 255 / (white - black or 1)
    return [
        bytes(
            255 if level >= white else round((level - black) * scale) if level > black else 0
            for level in plane
        )
        for plane in planes
    ]


def _encoded(pixels: bytearray, width: int, channels: int) -> bytes:
    stride = width * channels
    rows = [b"\0" + pixels[at : at + stride] for at in range(0, len(pixels), stride)]
    header = struct.pack(">IIBBBBB", width, len(rows), 8, _COLOUR_TYPES[channels], 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(b"".join(rows)), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
