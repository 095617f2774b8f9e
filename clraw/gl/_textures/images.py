"""Images as textures, and samplers."""

import math
from typing import Any

from clraw._base.errors import DriverError, Unsupported
from clraw._base.lifetime import Handle
from clraw._runtime import backend
from clraw._runtime.memory.operations import allocate, download, duplicate, staging_buffer
from clraw._runtime.region import Region, Texture
from clraw._types.arguments import COMPARISONS, Sampler
from clraw._types.box import Box, box_in
from clraw._types.dtypes import f32
from clraw._types.formats import FORMATS, Format
from clraw._types.grid import in_three_axes
from clraw._types.host import address_of
from clraw._types.image_kinds import KINDS, Kind
from clraw._types.pixels import Pixels, pixels_of
from clraw.api import opengl as g
from clraw.gl._compute.helpers import HelperShaders
from clraw.gl._textures.inspecting import (
    STORED,
    copies_textures,
    face_targets,
    largest_extent,
    pixels_of_bound,
    usable_formats,
)
from clraw.gl._textures.readback import copy_texels
from clraw.gl._thread.bindings import texture_target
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
        self._largest_extents: dict[Kind, tuple[int, ...]] = {}

    def formats(self, kind: Kind) -> list[str]:
        return usable_formats(self._queue.device, kind)

    def largest_extent(self, kind: Kind) -> tuple[int, ...]:
        if kind not in self._largest_extents:
            self._largest_extents[kind] = self._queue.call(largest_extent, self._queue, kind)
        return self._largest_extents[kind]

    def allocate(self, pixels: Pixels, packed: memoryview | None) -> Handle:
        texture = self._queue.call(_make_texture, self._queue, pixels)
        if packed:
            self._write_now(Texture(texture, pixels), packed)
        return texture

    def view(self, allocation: Handle, pixels: Pixels) -> Handle:
        return self._queue.call(_make_view, self._queue, allocation, pixels)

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
            if not self._copies(pixels):
                return self._load_box(image, box, target)
            integers = FORMATS[pixels.format.name.replace("_snorm", "i")]
            pixels = pixels_of(
                box.shape, integers, KINDS["2d_array"] if pixels.kind.is_cube else pixels.kind
            )
            copied = Texture(self.allocate(pixels, None), pixels)
            self._queue.post(self._copy, copied, pixels.whole, image, box)
            image, box = copied, pixels.whole
        copy_texels(self._helpers, image, self.bind(image), self.sampler(Sampler()), box, target)

    def _load_box(self, image: Texture, box: Box, target: Region) -> None:
        whole, nbytes = allocate(self._buffers, image.pixels.nbytes), image.pixels.pixel_nbytes
        self._queue.post(self._load, image, whole.allocation, 0)
        dense = box_in(box.shape, None, box.shape)
        self._buffers.copy_box(target, dense.in_bytes(nbytes), whole, box.in_bytes(nbytes))

    def _copies(self, pixels: Pixels) -> bool:
        """Whether to use glCopyImageSubData. Drivers differ on the axis of a 1D array's layers."""
        return copies_textures(self._queue.device) and pixels.kind.name != "1d_array"

    def copy(self, image: Texture, box: Box, source: Texture, source_box: Box) -> None:
        if self._copies(image.pixels):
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
        bindings.texture(pixels.kind, texture.value)
        for target, origin, shape, offset in _parts(pixels, box):
            store = getattr(self._queue.gl, f"glTexSubImage{len(shape)}D")
            store(
                target, 0, *origin[::-1], *shape[::-1], *_on_host(pixels.format), address + offset
            )

    def _load(self, image: Texture, buffer: Handle | None, address: int) -> None:
        bindings, (texture, pixels) = self._queue.bindings, image
        bindings.tight_pixels("PACK", buffer.value if buffer else 0)
        bindings.texture(pixels.kind, texture.value)
        # The call has no size, and an adopted texture may have been given new storage since.
        if (now := pixels_of_bound(self._queue, pixels.kind)).extent != pixels.extent:
            was = f"{pixels.format.name} {pixels.shape}"
            raise ValueError(f"the texture of the image {was} now has the shape {now.shape}")
        for target, _, _, offset in _parts(pixels, pixels.whole):
            self._queue.gl.glGetTexImage(target, 0, *_on_host(pixels.format), address + offset)

    def _copy(self, image: Texture, box: Box, source: Texture, source_box: Box) -> None:
        from_, to = _corner(source, source_box), _corner(image, box)
        self._queue.gl.glCopyImageSubData(*from_, *to, *in_three_axes(box.shape[::-1]))


def _corner(image: Texture, box: Box) -> tuple[int, ...]:
    level = image.allocation.value, texture_target(image.pixels.kind), 0
    return *level, *in_three_axes(box.origin[::-1], 0)


def _parts(pixels: Pixels, box: Box) -> list[tuple[int, tuple[int, ...], tuple[int, ...], int]]:
    """The target, origin, shape and offset in bytes for each call of a transfer: one to a face."""
    targets, (_, origin, shape) = face_targets(pixels.kind), box
    if len(targets) == 1:
        return [(targets[0], origin, shape, 0)]
    step = math.prod(shape[1:]) * pixels.pixel_nbytes
    return [(targets[origin[0] + at], origin[1:], shape[1:], at * step) for at in range(shape[0])]


def _on_host(pixel_format: Format) -> tuple[int, int]:
    channels = {1: "RED", 2: "RG", 4: "RGBA"}[pixel_format.channels]
    channels = "DEPTH_COMPONENT" if pixel_format.is_depth else channels
    suffix = "" if pixel_format.in_kernel is f32 else "_INTEGER"
    return getattr(g, f"GL_{channels}{suffix}"), _TYPES[pixel_format.scalar.name]


def _new_texture(queue: CommandQueue, kind: Kind) -> tuple[Handle, int]:
    """A texture with no storage, and the target that it is bound to."""
    texture = queue.named(reply(queue.gl.glGenTextures, 1), queue.gl.glDeleteTextures)
    return texture, queue.bindings.texture(kind, texture.value)


def _make_view(queue: CommandQueue, buffer: Handle, pixels: Pixels) -> Handle:
    texture, target = _new_texture(queue, pixels.kind)
    queue.gl.glTexBufferRange(target, STORED[pixels.format.name], buffer.value, 0, pixels.nbytes)
    return texture


def _make_texture(queue: CommandQueue, pixels: Pixels) -> Handle:
    gl, (texture, target) = queue.gl, _new_texture(queue, pixels.kind)
    _, _, shape, _ = _parts(pixels, pixels.whole)[0]
    make_storage = getattr(gl, f"glTexStorage{len(shape)}D")
    make_storage(target, 1, STORED[pixels.format.name], *shape[::-1])
    if pixels.kind.is_cube and not (queue.device.es or queue.bindings.restores):
        gl.glEnable(g.GL_TEXTURE_CUBE_MAP_SEAMLESS)  # filter across faces, as GLES always does
    # With the default filter an integer texture is incomplete, and silently reads as zeros.
    for setting in (g.GL_TEXTURE_MIN_FILTER, g.GL_TEXTURE_MAG_FILTER):
        gl.glTexParameteri(target, setting, g.GL_NEAREST)
    return texture


def _make_sampler(queue: CommandQueue, sampler: Sampler) -> Handle:
    gl = queue.gl
    handle = queue.named(reply(gl.glGenSamplers, 1), gl.glDeleteSamplers)
    for setting in (g.GL_TEXTURE_MIN_FILTER, g.GL_TEXTURE_MAG_FILTER):
        gl.glSamplerParameteri(handle.value, setting, getattr(g, f"GL_{sampler.filter.upper()}"))
    if sampler.compare:
        function = g.GL_NEVER + COMPARISONS.index(sampler.compare)
        gl.glSamplerParameteri(handle.value, g.GL_TEXTURE_COMPARE_MODE, g.GL_COMPARE_REF_TO_TEXTURE)
        gl.glSamplerParameteri(handle.value, g.GL_TEXTURE_COMPARE_FUNC, function)
    edge = {"clamp": "clamp_to_border", "none": "clamp_to_edge"}.get(sampler.address)
    try:
        for axis in (g.GL_TEXTURE_WRAP_S, g.GL_TEXTURE_WRAP_T, g.GL_TEXTURE_WRAP_R):
            wrap = getattr(g, f"GL_{(edge or sampler.address).upper()}")
            gl.glSamplerParameteri(handle.value, axis, wrap)
    except DriverError:  # GLES 3.1 has no border
        raise Unsupported(f"address={sampler.address!r}", queue.device.name) from None
    return handle
