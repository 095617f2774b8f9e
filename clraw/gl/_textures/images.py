"""Images as textures, and samplers."""

import math
from typing import Any

from clraw._base.errors import DriverError, Unsupported
from clraw._base.lifetime import Handle
from clraw._runtime import backend
from clraw._runtime.memory.operations import allocate, download, duplicate, staging_buffer
from clraw._runtime.region import Region, Texture
from clraw._types.arguments import Sampler
from clraw._types.box import Box
from clraw._types.dtypes import f32
from clraw._types.formats import FORMATS, Format
from clraw._types.grid import in_three_axes
from clraw._types.host import address_of
from clraw._types.pixels import Pixels, pixels_of
from clraw.api import opengl as g
from clraw.gl._compute.helpers import HelperShaders
from clraw.gl._textures.inspecting import STORED, copies_textures, pixels_of_bound, usable_formats
from clraw.gl._textures.readback import copy_texels
from clraw.gl._thread.bindings import TEXTURE_TARGETS
from clraw.gl._thread.driver import reply
from clraw.gl._thread.queue import CommandQueue

_TYPES = {
    "uint8": g.GL_UNSIGNED_BYTE,
    "int8": g.GL_BYTE,
    "uint16": g.GL_UNSIGNED_SHORT,
    "int16": g.GL_SHORT,
    "uint32": g.GL_UNSIGNED_INT,
    "int32": g.GL_INT,
    "float16": g.GL_HALF_FLOAT,
    "float32": g.GL_FLOAT,
}


class Images(backend.Images):
    def __init__(self, helpers: HelperShaders) -> None:
        self._helpers, self._buffers, self._queue = helpers, helpers.buffers, helpers.buffers.queue
        self._samplers: dict[Sampler, Handle] = {}

    def formats(self, ndim: int) -> list[str]:
        return usable_formats(self._queue.device, ndim)

    def largest_extent(self, ndim: int) -> tuple[int, ...]:
        device = self._queue.device
        return (device.max_3d_texture_size if ndim == 3 else device.max_texture_size,) * ndim

    def allocate(self, pixels: Pixels, packed: memoryview | None) -> Handle:
        texture = self._queue.call(_make_texture, self._queue, pixels)
        if packed:
            self._write_now(Texture(texture, pixels), packed)
        return texture

    def write(self, image: Texture, packed: memoryview) -> None:
        self._queue.finish()
        self._write_now(image, packed)

    def _write_now(self, image: Texture, packed: memoryview) -> None:
        staged = staging_buffer(self._buffers, packed, is_upload=True)
        source = (staged.allocation, 0) if staged else (None, address_of(packed))
        self._queue.call(self._store, image, image.pixels.whole, *source)

    def read(self, image: Texture, packed: memoryview) -> None:
        if self._queue.device.es:
            words = allocate(self._buffers, len(packed))
            self.to_buffer(image, image.pixels.whole, words)
            return download(self._buffers, words, packed)
        self._queue.finish()
        if staged := staging_buffer(self._buffers, packed, is_upload=False):
            self._queue.call(self._load, image, staged.allocation, 0)
            return download(self._buffers, staged, packed)
        self._queue.call(self._load, image, None, address_of(packed))

    def from_buffer(self, image: Texture, box: Box, source: Region) -> None:
        if source.offset % image.pixels.format.scalar.itemsize:
            source = duplicate(self._buffers, source)
        self._queue.post(self._store, image, box, source.allocation, source.offset)

    def to_buffer(self, image: Texture, box: Box, target: Region) -> None:
        pixels = image.pixels
        if pixels.format.name.endswith("_snorm"):
            # A sampler gives -1.0 for both of the lowest values, so read the bits as integers.
            integers = FORMATS[pixels.format.name.replace("_snorm", "i")]
            pixels = pixels_of(box.shape, integers, pixels.ndim)
            copied = Texture(self.allocate(pixels, None), pixels)
            self._queue.post(self._copy, copied, pixels.whole, image, box)
            image, box = copied, pixels.whole
        copy_texels(self._helpers, image, self.bind(image), self.sampler(Sampler()), box, target)

    def copy(self, image: Texture, box: Box, source: Texture, source_box: Box) -> None:
        if copies_textures(self._queue.device):
            return self._queue.post(self._copy, image, box, source, source_box)
        between = allocate(self._buffers, math.prod(box.shape) * image.pixels.pixel_nbytes)
        self.to_buffer(source, source_box, between)
        self.from_buffer(image, box, between)

    def bind(self, image: Texture) -> Any:
        return image.allocation.value, STORED[image.pixels.format.name]

    def sampler(self, sampler: Sampler) -> Handle:
        if sampler not in self._samplers:
            self._samplers[sampler] = self._queue.call(_make_sampler, self._queue, sampler)
        return self._samplers[sampler]

    def close(self) -> None:
        self._samplers.clear()

    # The rest of this file runs as jobs.

    def _store(self, image: Texture, box: Box, buffer: Handle | None, address: int) -> None:
        bindings, (texture, pixels) = self._queue.bindings, image
        bindings.tight_pixels("UNPACK", buffer.value if buffer else 0)
        target = bindings.texture(pixels.ndim, texture.value)
        store = getattr(self._queue.gl, f"glTexSubImage{pixels.ndim}D")
        store(target, 0, *box.origin[::-1], *box.shape[::-1], *_on_host(pixels.format), address)

    def _load(self, image: Texture, buffer: Handle | None, address: int) -> None:
        bindings, (texture, pixels) = self._queue.bindings, image
        bindings.tight_pixels("PACK", buffer.value if buffer else 0)
        target = bindings.texture(pixels.ndim, texture.value)
        # The call has no size, and an adopted texture may have been given new storage since.
        if (now := pixels_of_bound(self._queue, pixels.ndim)).extent != pixels.extent:
            was = f"{pixels.format.name} {pixels.shape}"
            raise ValueError(f"the texture of the image {was} now has the shape {now.shape}")
        self._queue.gl.glGetTexImage(target, 0, *_on_host(pixels.format), address)

    def _copy(self, image: Texture, box: Box, source: Texture, source_box: Box) -> None:
        target = TEXTURE_TARGETS[image.pixels.ndim]
        from_ = source.allocation.value, target, 0, *_corner(source_box)
        to = image.allocation.value, target, 0, *_corner(box)
        self._queue.gl.glCopyImageSubData(*from_, *to, *in_three_axes(box.shape[::-1]))


def _corner(box: Box) -> tuple[int, ...]:
    return in_three_axes(box.origin[::-1], 0)


def _on_host(pixel_format: Format) -> tuple[int, int]:
    channels = {1: "RED", 2: "RG", 4: "RGBA"}[pixel_format.channels]
    suffix = "" if pixel_format.in_kernel is f32 else "_INTEGER"
    return getattr(g, f"GL_{channels}{suffix}"), _TYPES[pixel_format.scalar.name]


def _make_texture(queue: CommandQueue, pixels: Pixels) -> Handle:
    gl = queue.gl
    texture = queue.named(reply(gl.glGenTextures, 1), gl.glDeleteTextures)
    target = queue.bindings.texture(pixels.ndim, texture.value)
    make_storage = getattr(gl, f"glTexStorage{pixels.ndim}D")
    make_storage(target, 1, STORED[pixels.format.name], *pixels.extent)
    # With the default filter an integer texture is incomplete, and silently reads as zeros.
    for setting in (g.GL_TEXTURE_MIN_FILTER, g.GL_TEXTURE_MAG_FILTER):
        gl.glTexParameteri(target, setting, g.GL_NEAREST)
    return texture


def _make_sampler(queue: CommandQueue, sampler: Sampler) -> Handle:
    gl = queue.gl
    handle = queue.named(reply(gl.glGenSamplers, 1), gl.glDeleteSamplers)
    for setting in (g.GL_TEXTURE_MIN_FILTER, g.GL_TEXTURE_MAG_FILTER):
        gl.glSamplerParameteri(handle.value, setting, getattr(g, f"GL_{sampler.filter.upper()}"))
    edge = {"clamp": "clamp_to_border", "none": "clamp_to_edge"}.get(sampler.address)
    try:
        for axis in (g.GL_TEXTURE_WRAP_S, g.GL_TEXTURE_WRAP_T, g.GL_TEXTURE_WRAP_R):
            wrap = getattr(g, f"GL_{(edge or sampler.address).upper()}")
            gl.glSamplerParameteri(handle.value, axis, wrap)
    except DriverError:  # GLES 3.1 has no border
        raise Unsupported(f"address={sampler.address!r}", queue.device.name) from None
    return handle
