"""Buffer images: linear memory, which a kernel reads and writes as a row of pixels."""

from __future__ import annotations

from clraw._base.lifetime import Handle
from clraw._runtime.backend import Buffers, Images
from clraw._runtime.memory.operations import allocate, download, upload
from clraw._runtime.memory.pool import Lease
from clraw._runtime.region import Region, Texture
from clraw._types.box import Box
from clraw._types.pixels import Pixels


def view_of(images: Images, allocation: Handle, pixels: Pixels) -> Handle:
    """An image of an allocation's first bytes. As for a sub-buffer, that is its Handle's parent."""
    view = images.view(allocation, pixels)
    handle = Handle(view.value, None, allocation)
    vars(handle)["view"] = view
    return handle


def new_buffer_image(
    buffers: Buffers, images: Images, pixels: Pixels, packed: memoryview | None
) -> Handle:
    allocation = allocate(buffers, pixels.nbytes, packed).allocation
    if isinstance(allocation, Lease):  # another library may hold on to the image's handle
        allocation.slab.withdraw()
    return view_of(images, allocation, pixels)


class BufferTransfers:
    """The transfers of `Images`, made on the memory under the image."""

    def __init__(self, buffers: Buffers) -> None:
        self._buffers = buffers

    def write(self, image: Texture, packed: memoryview) -> None:
        upload(self._buffers, _region(image, image.pixels.whole), packed)

    def read(self, image: Texture, packed: memoryview) -> None:
        download(self._buffers, _region(image, image.pixels.whole), packed)

    def from_buffer(self, image: Texture, box: Box, source: Region) -> None:
        self._buffers.copy(_region(image, box), source)

    def to_buffer(self, image: Texture, box: Box, target: Region) -> None:
        self._buffers.copy(target, _region(image, box))

    def copy(self, image: Texture, box: Box, source: Texture, source_box: Box) -> None:
        self._buffers.copy(_region(image, box), _region(source, source_box))


def _region(image: Texture, box: Box) -> Region:
    _, [start], [nbytes] = box.in_bytes(image.pixels.pixel_nbytes)
    return Region(image.allocation.parent, start, nbytes)  # type: ignore[arg-type]
