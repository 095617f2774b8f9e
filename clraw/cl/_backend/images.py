"""Images and samplers."""

import ctypes
from collections.abc import Iterator
from typing import Any

from clraw._base.errors import Unsupported
from clraw._base.lifetime import Handle
from clraw._runtime import backend
from clraw._runtime.memory.operations import download, duplicate, staging_buffer
from clraw._runtime.region import Region, Texture
from clraw._types.arguments import Sampler
from clraw._types.box import Box
from clraw._types.formats import ALL_FORMATS, Format
from clraw._types.grid import in_three_axes
from clraw._types.host import address_of
from clraw._types.image_kinds import KINDS, Kind
from clraw._types.pixels import Pixels, pixels_of
from clraw.api import opencl as c
from clraw.cl._backend.allocation import CHUNK_NBYTES
from clraw.cl._backend.buffers import Buffers, as_argument
from clraw.cl._backend.commands import held, release_when_idle
from clraw.cl._device import Device
from clraw.cl._driver import create, listed, sizes

# Each kind's type of object, and the device's limit on each length of its extent.
_KINDS = {
    "1d": (c.CL_MEM_OBJECT_IMAGE1D, "image2d_max_width"),
    "2d": (c.CL_MEM_OBJECT_IMAGE2D, "image2d_max_width image2d_max_height"),
    "3d": (c.CL_MEM_OBJECT_IMAGE3D, "image3d_max_width image3d_max_height image3d_max_depth"),
    "1d_array": (c.CL_MEM_OBJECT_IMAGE1D_ARRAY, "image2d_max_width image_max_array_size"),
    "2d_array": (
        c.CL_MEM_OBJECT_IMAGE2D_ARRAY,
        "image2d_max_width image2d_max_height image_max_array_size",
    ),
    "buffer": (c.CL_MEM_OBJECT_IMAGE1D_BUFFER, "image_max_buffer_size"),
}
_ORDERS = {1: c.CL_R, 2: c.CL_RG, 4: c.CL_RGBA}


class Images(backend.Images):
    def __init__(self, buffers: Buffers) -> None:
        self._buffers, self._queue, self._device = buffers, buffers.queue, buffers.queue.device
        self._samplers: dict[Sampler, tuple[Any, Handle]] = {}
        # It crashes if a launch's only memory is a buffer image, but takes a 1D image for one.
        self._has_1d_views = self._device._is_pocl_before(7, 0)
        if self._has_1d_views:
            [self.widest_lone_view] = self.largest_extent(KINDS["1d"])

    def formats(self, kind: Kind) -> list[str]:
        context = self._queue._live()
        if not (self._device.image_support and kind.name in _KINDS):
            return []
        function, flags = c.api.clGetSupportedImageFormats, c.CL_MEM_READ_WRITE
        offered = listed(function, context, flags, _KINDS[kind.name][0], item=c.cl_image_format)
        codes = {(one.image_channel_order, one.image_channel_data_type) for one in offered}
        if self._device._is_pocl_before(7, 1):  # whose kernels read junk, and cannot write
            codes.discard(_codes(ALL_FORMATS["r16f"]))
        formats = (one for one in ALL_FORMATS.values() if kind.holds_depth or not one.is_depth)
        return [one.name for one in formats if _codes(one) in codes]

    def largest_extent(self, kind: Kind) -> tuple[int, ...]:
        return tuple(map(self._device._ask, _KINDS[kind.name][1].split()))

    def allocate(self, pixels: Pixels, packed: memoryview | None) -> Handle:
        staged = staging_buffer(self._buffers, packed, is_upload=True) if packed else None
        heap = self._queue.heap()
        flags, address = heap.initial(None if staged else packed)
        memory = heap.own(self._create(pixels, flags, address), pixels.nbytes)
        if staged:
            self.from_buffer(Texture(memory, pixels), pixels.whole, staged)
        elif packed and not address:
            for band, place in _bands(pixels.extent, packed):
                heap.move_on_side_queue(c.api.clEnqueueWriteImage, memory, *place, address_of(band))
        return memory

    def view(self, allocation: Handle, pixels: Pixels) -> Handle:
        heap = self._queue.heap()
        if self._has_1d_views and pixels.extent[0] <= self.widest_lone_view:
            plain = pixels._replace(kind=KINDS["1d"])
            value = self._create(plain, c.CL_MEM_USE_HOST_PTR, heap.address_of(allocation))
        else:  # with no flags, it has those of the buffer
            value = self._create(pixels, 0, None, allocation.value)
        if not self._device._is_pocl:
            return heap.own(value, 0)
        image = Handle(value, c.api.clReleaseMemObject, allocation)
        return Handle(value, lambda _: _release_after_use(allocation, image))

    def _create(self, pixels: Pixels, flags: int, address: int | None, buffer: int = 0) -> int:
        sides, layers = pixels.extent, 0
        if pixels.kind.axes[0] == "layers":
            sides, layers = sides[:-1], sides[-1]
        object_type = _KINDS[pixels.kind.name][0]
        geometry = c.cl_image_desc(object_type, *sides, image_array_size=layers, buffer=buffer)
        described = map(ctypes.byref, (c.cl_image_format(*_codes(pixels.format)), geometry))
        return create(c.api.clCreateImage, self._queue._live(), flags, *described, address)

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
        if self._needs_plane(image):
            plane, rows = self._plane_for(image, box)
            self.from_buffer(plane, plane.pixels.whole, source)
            for layer, row in rows:
                self.copy(image, layer, plane, row)
            return
        source = self._aligned(source, image)
        both = source.allocation, image.allocation
        self._queue.transfer(c.api.clEnqueueCopyBufferToImage, both, source.offset, *_place(box))

    def to_buffer(self, image: Texture, box: Box, target: Region) -> None:
        if self._needs_plane(image):
            plane, rows = self._plane_for(image, box)
            for layer, row in rows:
                self.copy(plane, row, image, layer)
            image, box = plane, plane.pixels.whole
        aligned = self._aligned(target, image)
        both = image.allocation, aligned.allocation
        self._queue.transfer(c.api.clEnqueueCopyImageToBuffer, both, *_place(box), aligned.offset)
        if aligned is not target:
            self._buffers.copy(target, aligned)

    def _needs_plane(self, image: Texture) -> bool:
        """NVIDIA copies a 1D array to or from a buffer only by way of a 2D image."""
        return image.pixels.kind.name == "1d_array" and "NVIDIA" in self._device.vendor

    def _plane_for(self, layers: Texture, box: Box) -> tuple[Texture, list[tuple[Box, Box]]]:
        """A 2D image for a box of a 1D array, and the box of each layer in the one and the other.

        A copy between the two can take only one layer.
        """
        pixels = pixels_of(box.shape, layers.pixels.format, KINDS["2d"])
        (first, x), (count, width) = box.origin, box.shape
        rows = [
            (Box(box.whole, (first + y, x), (1, width)), Box(box.shape, (y, 0), (1, width)))
            for y in range(count)
        ]
        return Texture(self.allocate(pixels, None), pixels), rows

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


def _release_after_use(allocation: Any, image: Handle) -> None:
    """PoCL's launches retain only one of an image and the buffer under it, and need both."""
    for event in allocation.other_queue_events.sweep():
        held.add(Handle(event.value, None, event), image)  # a new key, since images share events
    release_when_idle(allocation.queue, image)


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
    order = c.CL_DEPTH if pixel_format.is_depth else _ORDERS[pixel_format.channels]
    return order, getattr(c, "CL_" + name)


def _make_sampler(context: Handle, device: Device, sampler: Sampler) -> Handle:
    if not device.image_support:
        raise Unsupported("samplers", device.name)
    if "repeat" in sampler.address and not sampler.normalized:
        raise ValueError(f"OpenCL repeats an image only with normalized=True, got {sampler}")
    address = getattr(c, f"CL_ADDRESS_{sampler.address.upper()}")
    filtering = getattr(c, f"CL_FILTER_{sampler.filter.upper()}")
    value = create(c.api.clCreateSampler, context, sampler.normalized, address, filtering)
    return Handle(value, c.api.clReleaseSampler, context)
