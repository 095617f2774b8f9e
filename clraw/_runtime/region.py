"""Device memory as a back end sees it: bytes and pixels, with no element type and no context."""

from __future__ import annotations

from typing import NamedTuple

from clraw._base.lifetime import Handle
from clraw._types.pixels import Pixels


class Region(NamedTuple):
    """A range of bytes in an allocation, which it keeps alive."""

    allocation: Handle
    offset: int
    nbytes: int

    def part(self, start: int, nbytes: int) -> Region:
        return Region(self.allocation, self.offset + start, nbytes)


class Texture(NamedTuple):
    """An image's allocation, which it keeps alive, with its format and shape."""

    allocation: Handle
    pixels: Pixels
