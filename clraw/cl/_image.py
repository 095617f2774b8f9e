"""Images and samplers."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from clraw._base.errors import Unsupported
from clraw._base.lifetime import Handle
from clraw._runtime.memory import image
from clraw._runtime.memory.base import Binding
from clraw._runtime.memory.image import Pixels
from clraw._runtime.signature import Param
from clraw._types.arguments import Sampler
from clraw._types.box import Box
from clraw._types.dtypes import nbytes_of
from clraw._types.formats import FORMATS, Format
from clraw._types.grid import in_three_axes
from clraw._types.host import address_of
from clraw.api import opencl as c
from clraw.cl._backend.allocation import CHUNK_NBYTES, Allocation, move_now, transfer, upload
from clraw.cl._buffer import Buffer
from clraw.cl._device import Device
from clraw.cl._driver import create, listed, sizes
from clraw.cl._info import Queried

if TYPE_CHECKING:
    from clraw.cl._context import Context


class Image(
    image.Image,
    Queried,
    queries=("clGetMemObjectInfo", "clGetImageInfo"),
    hidden=("context", "format"),
):
    """Pixels on an OpenCL device."""

    context: Context

    def _allocation(self) -> Allocation:
        allocation: Any = self._live()
        return allocation  # type: ignore[no-any-return]

    def _bind(self, param: Param) -> Binding:
        memory = self._live()
        return ctypes.byref(ctypes.c_void_p(memory.value)), memory

    def _upload(self, packed: memoryview) -> None:
        if between := self.context._stopover(packed, is_upload=True):
            return self._from_buffer(self._whole, between)
        for band, place in _bands(self.extent, packed):
            upload(self._allocation(), band, c.api.clEnqueueWriteImage, *place)

    def _download(self, packed: memoryview) -> None:
        if between := self.context._stopover(packed, is_upload=False):
            self._to_buffer(self._whole, between)
            return between._download(packed)
        for band, place in _bands(self.extent, packed):
            move_now(self._allocation(), band, c.api.clEnqueueReadImage, *place)

    def _from_buffer(self, box: Box, source: Buffer) -> None:
        source = source._duplicate() if source._offset % self._pixel_nbytes else source
        both = source._allocation(), self._allocation()
        transfer(both, c.api.clEnqueueCopyBufferToImage, *both, source._offset, *_place(box))

    def _to_buffer(self, box: Box, target: Buffer) -> None:
        aligned = target._duplicate() if target._offset % self._pixel_nbytes else target
        both = self._allocation(), aligned._allocation()
        transfer(both, c.api.clEnqueueCopyImageToBuffer, *both, *_place(box), aligned._offset)
        if aligned is not target:
            target._copy(aligned)

    def _from_image(self, box: Box, source: Self, source_box: Box) -> None:
        both = source._allocation(), self._allocation()
        transfer(both, c.api.clEnqueueCopyImage, *both, _place(source_box)[0], *_place(box))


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


_TYPES = {1: c.CL_MEM_OBJECT_IMAGE1D, 2: c.CL_MEM_OBJECT_IMAGE2D, 3: c.CL_MEM_OBJECT_IMAGE3D}
_ORDERS = {1: c.CL_R, 2: c.CL_RG, 4: c.CL_RGBA}


def _codes(pixel_format: Format) -> tuple[int, int]:
    scalar, bits = pixel_format.scalar, 8 * pixel_format.scalar.itemsize
    if scalar.kind == "f":
        name = "HALF_FLOAT" if bits == 16 else "FLOAT"
    elif pixel_format.is_normalized:
        name = f"{'SNORM' if scalar.kind == 'i' else 'UNORM'}_INT{bits}"
    else:
        name = f"{'SIGNED' if scalar.kind == 'i' else 'UNSIGNED'}_INT{bits}"
    return _ORDERS[pixel_format.channels], getattr(c, "CL_" + name)


def usable_formats(context: Handle, device: Device, ndim: int) -> list[str]:
    if not device.image_support:
        return []
    function, flags = c.api.clGetSupportedImageFormats, c.CL_MEM_READ_WRITE
    offered = listed(function, context, flags, _TYPES[ndim], item=c.cl_image_format)
    codes = {(it.image_channel_order, it.image_channel_data_type) for it in offered}
    if _garbles_r16f(device):
        codes.discard(_codes(FORMATS["r16f"]))
    return [name for name, pixel_format in FORMATS.items() if _codes(pixel_format) in codes]


def _garbles_r16f(device: Device) -> bool:
    """PoCL 3.1, 5.0 and 6.0 offer it, but kernels read junk and cannot write. 7.1 is right."""
    if not (device._is_pocl and device.kind == "cpu"):
        return False
    return [*map(int, re.findall(r"\d+", device.driver_version)[:2])] < [7, 1]


def largest_extent(device: Device, ndim: int) -> tuple[int, ...]:
    sides = ("width", "height", "depth")[:ndim]
    return tuple(device._ask(f"image{max(ndim, 2)}d_max_{side}") for side in sides)


def allocate_image(context: Context, pixels: Pixels, packed: memoryview | None) -> Allocation:
    heap = context._heap()
    flags, address = heap.initial(packed)
    codes = ctypes.byref(c.cl_image_format(*_codes(pixels.format)))
    geometry = ctypes.byref(c.cl_image_desc(_TYPES[pixels.ndim], *pixels.extent))
    value = create(c.api.clCreateImage, context._live(), flags, codes, geometry, address)
    memory = heap.own(value, nbytes_of(pixels.format.scalar, pixels.shape))
    if packed and not address:
        for band, place in _bands(pixels.extent, packed):
            heap.move_aside(c.api.clEnqueueWriteImage, memory, *place, address_of(band))
    return memory


def make_sampler(context: Handle, device: Device, sampler: Sampler) -> Handle:
    if not device.image_support:
        raise Unsupported("samplers", device.name)
    if "repeat" in sampler.address and not sampler.normalized:
        raise ValueError(f"OpenCL repeats an image only with normalized=True, got {sampler}")
    address = getattr(c, f"CL_ADDRESS_{sampler.address.upper()}")
    filtering = getattr(c, f"CL_FILTER_{sampler.filter.upper()}")
    value = create(c.api.clCreateSampler, context, sampler.normalized, address, filtering)
    return Handle(value, c.api.clReleaseSampler, context)
