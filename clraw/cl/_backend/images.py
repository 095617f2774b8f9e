"""Images and samplers."""

import ctypes
import re
from collections.abc import Iterator
from typing import Any

from clraw._base.errors import Unsupported
from clraw._base.lifetime import Handle
from clraw._runtime import backend
from clraw._runtime.memory.operations import download, duplicate, staging_buffer
from clraw._runtime.region import Region, Texture
from clraw._types.arguments import Sampler
from clraw._types.box import Box
from clraw._types.formats import FORMATS, Format
from clraw._types.grid import in_three_axes
from clraw._types.host import address_of
from clraw._types.pixels import Pixels
from clraw.api import opencl as c
from clraw.cl._backend.allocation import CHUNK_NBYTES
from clraw.cl._backend.buffers import Buffers, as_argument
from clraw.cl._device import Device
from clraw.cl._driver import create, listed, sizes

_TYPES = {1: c.CL_MEM_OBJECT_IMAGE1D, 2: c.CL_MEM_OBJECT_IMAGE2D, 3: c.CL_MEM_OBJECT_IMAGE3D}
_ORDERS = {1: c.CL_R, 2: c.CL_RG, 4: c.CL_RGBA}


class Images(backend.Images):
    def __init__(self, buffers: Buffers) -> None:
        self._buffers, self._queue, self._device = buffers, buffers.queue, buffers.queue.device
        self._samplers: dict[Sampler, tuple[Any, Handle]] = {}

    def formats(self, ndim: int) -> list[str]:
        context = self._queue._live()
        if not self._device.image_support:
            return []
        function, flags = c.api.clGetSupportedImageFormats, c.CL_MEM_READ_WRITE
        offered = listed(function, context, flags, _TYPES[ndim], item=c.cl_image_format)
        codes = {(one.image_channel_order, one.image_channel_data_type) for one in offered}
        if _garbles_r16f(self._device):
            codes.discard(_codes(FORMATS["r16f"]))
        return [name for name, pixel_format in FORMATS.items() if _codes(pixel_format) in codes]

    def largest_extent(self, ndim: int) -> tuple[int, ...]:
        sides = ("width", "height", "depth")[:ndim]
        return tuple(self._device._ask(f"image{max(ndim, 2)}d_max_{side}") for side in sides)

    def allocate(self, pixels: Pixels, packed: memoryview | None) -> Handle:
        staged = staging_buffer(self._buffers, packed, is_upload=True) if packed else None
        heap = self._queue.heap()
        flags, address = heap.initial(None if staged else packed)
        codes = ctypes.byref(c.cl_image_format(*_codes(pixels.format)))
        geometry = ctypes.byref(c.cl_image_desc(_TYPES[pixels.ndim], *pixels.extent))
        value = create(c.api.clCreateImage, self._queue._live(), flags, codes, geometry, address)
        memory = heap.own(value, pixels.nbytes)
        if staged:
            self.from_buffer(Texture(memory, pixels), pixels.whole, staged)
        elif packed and not address:
            for band, place in _bands(pixels.extent, packed):
                heap.move_on_side_queue(c.api.clEnqueueWriteImage, memory, *place, address_of(band))
        return memory

    def write(self, image: Texture, packed: memoryview) -> None:
        if staged := staging_buffer(self._buffers, packed, is_upload=True):
            return self.from_buffer(image, image.pixels.whole, staged)
        for band, place in _bands(image.pixels.extent, packed):
            self._queue.write(image.allocation, band, c.api.clEnqueueWriteImage, *place)

    def read(self, image: Texture, packed: memoryview) -> None:
        if staged := staging_buffer(self._buffers, packed, is_upload=False):
            self.to_buffer(image, image.pixels.whole, staged)
            return download(self._buffers, staged, packed)
        for band, place in _bands(image.pixels.extent, packed):
            self._queue.move_now(image.allocation, band, c.api.clEnqueueReadImage, *place)

    def from_buffer(self, image: Texture, box: Box, source: Region) -> None:
        source = self._aligned(source, image)
        both = source.allocation, image.allocation
        self._queue.transfer(c.api.clEnqueueCopyBufferToImage, both, source.offset, *_place(box))

    def to_buffer(self, image: Texture, box: Box, target: Region) -> None:
        aligned = self._aligned(target, image)
        both = image.allocation, aligned.allocation
        self._queue.transfer(c.api.clEnqueueCopyImageToBuffer, both, *_place(box), aligned.offset)
        if aligned is not target:
            self._buffers.copy(target, aligned)

    def _aligned(self, region: Region, image: Texture) -> Region:
        is_aligned = not region.offset % image.pixels.pixel_nbytes
        return region if is_aligned else duplicate(self._buffers, region)

    def copy(self, image: Texture, box: Box, source: Texture, source_box: Box) -> None:
        both = source.allocation, image.allocation
        self._queue.transfer(c.api.clEnqueueCopyImage, both, _place(source_box)[0], *_place(box))

    def bind(self, image: Texture) -> Any:
        return as_argument(image.allocation)

    def sampler(self, sampler: Sampler) -> Any:
        if sampler not in self._samplers:
            handle = _make_sampler(self._queue._live(), self._device, sampler)
            self._samplers.setdefault(sampler, (as_argument(handle), handle))
        return self._samplers[sampler][0]

    def close(self) -> None:
        self._samplers.clear()


def _place(box: Box) -> tuple[object, object]:
    return sizes(in_three_axes(box.origin[::-1], 0)), sizes(in_three_axes(box.shape[::-1]))


def _bands(extent: tuple[int, ...], packed: memoryview) -> Iterator[tuple[memoryview, Any]]:
    """An image's bytes in chunks of whole rows or slices, each with its place and pitches."""
    *inner, length = extent
    stride = len(packed) // length
    step = max(CHUNK_NBYTES // stride, 1)
    for at in range(0, length, step):
        origin = sizes(in_three_axes((*[0] * len(inner), at), 0))
        region = sizes(in_three_axes((*inner, min(step, length - at))))
        yield packed[at * stride : (at + step) * stride], (origin, region, 0, 0)


def _codes(pixel_format: Format) -> tuple[int, int]:
    scalar, bits = pixel_format.scalar, 8 * pixel_format.scalar.itemsize
    if scalar.kind == "f":
        name = "HALF_FLOAT" if bits == 16 else "FLOAT"
    elif pixel_format.is_normalized:
        name = f"{'SNORM' if scalar.kind == 'i' else 'UNORM'}_INT{bits}"
    else:
        name = f"{'SIGNED' if scalar.kind == 'i' else 'UNSIGNED'}_INT{bits}"
    return _ORDERS[pixel_format.channels], getattr(c, "CL_" + name)


def _garbles_r16f(device: Device) -> bool:
    """PoCL 3.1, 5.0 and 6.0 offer it, but kernels read junk and cannot write. 7.1 is right."""
    if not (device._is_pocl and device.kind == "cpu"):
        return False
    return [*map(int, re.findall(r"\d+", device.driver_version)[:2])] < [7, 1]


def _make_sampler(context: Handle, device: Device, sampler: Sampler) -> Handle:
    if not device.image_support:
        raise Unsupported("samplers", device.name)
    if "repeat" in sampler.address and not sampler.normalized:
        raise ValueError(f"OpenCL repeats an image only with normalized=True, got {sampler}")
    address = getattr(c, f"CL_ADDRESS_{sampler.address.upper()}")
    filtering = getattr(c, f"CL_FILTER_{sampler.filter.upper()}")
    value = create(c.api.clCreateSampler, context, sampler.normalized, address, filtering)
    return Handle(value, c.api.clReleaseSampler, context)
