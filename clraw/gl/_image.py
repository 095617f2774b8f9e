"""Images as textures, our own or a toolkit's, and samplers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Self

from clraw._base.errors import DriverError, Unsupported
from clraw._base.lifetime import Handle
from clraw._runtime.memory import image
from clraw._runtime.memory.base import Binding
from clraw._runtime.memory.image import Pixels, pixels_of
from clraw._runtime.signature import Param
from clraw._types.arguments import Sampler
from clraw._types.box import Box
from clraw._types.dtypes import f32, void
from clraw._types.formats import FORMATS, Format
from clraw._types.grid import in_three_axes
from clraw._types.host import address_of
from clraw.api import opengl as g
from clraw.gl._buffer import Buffer
from clraw.gl._device import Device
from clraw.gl._textures.readback import copy_texels
from clraw.gl._thread.bindings import TEXTURE_TARGETS
from clraw.gl._thread.driver import reply

if TYPE_CHECKING:
    from clraw.gl._context import Context

_STORED = {name: getattr(g, f"GL_{name.upper()}") for name in FORMATS}
# A toolkit may leave the size of a channel to the driver.
_NAMES = {g.GL_RED: "r8", g.GL_RG: "rg8", g.GL_RGBA: "rgba8"} | {v: k for k, v in _STORED.items()}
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


class Image(image.Image):
    """Pixels in a GL context. `handle` is the texture's name."""

    context: Context

    def _bind(self, param: Param) -> Binding:
        texture = self._live()
        return (texture.value, _STORED[self.format]), texture

    def _upload(self, packed: memoryview) -> None:
        self.context._drain()
        self._upload_now(packed)

    def _upload_now(self, packed: memoryview) -> None:
        between = self.context._stopover(packed, is_upload=True)
        source = (between._live(), 0) if between else (None, address_of(packed))
        self.context._call(self._store, self._live(), self._whole, *source)

    def _download(self, packed: memoryview) -> None:
        if self.context.device.es:
            words = self.context._allocate(void, (self.nbytes,))
            self._to_buffer(self._whole, words)
            return words._download(packed)
        self.context._drain()
        if between := self.context._stopover(packed, is_upload=False):
            self.context._call(self._read, self._live(), between._live(), 0)
            return between._download(packed)
        self.context._call(self._read, self._live(), None, address_of(packed))

    def _from_buffer(self, box: Box, source: Buffer) -> None:
        source = source._duplicate() if source._offset % self.dtype.itemsize else source
        self.context._post(self._store, self._live(), box, source._live(), source._offset)

    def _to_buffer(self, box: Box, target: Buffer) -> None:
        copy_texels(self, box, target)

    def _from_image(self, box: Box, source: Self, source_box: Box) -> None:
        if self.context.device._is_at_least((4, 3), (3, 2)):
            return self.context._post(self._copy, self._live(), box, source._live(), source_box)
        between = self.context._allocate(void, (math.prod(box.shape) * self._pixel_nbytes,))
        source._to_buffer(source_box, between)
        self._from_buffer(box, between)

    # Jobs

    def _store(self, texture: Handle, box: Box, buffer: Handle | None, address: int) -> None:
        self.context._bindings.tight_pixels("UNPACK", buffer.value if buffer else 0)
        target = self.context._bindings.texture(self.ndim, texture.value)
        store = getattr(self.context._gl, f"glTexSubImage{self.ndim}D")
        store(target, 0, *box.origin[::-1], *box.shape[::-1], *_on_host(self._format), address)

    def _read(self, texture: Handle, buffer: Handle | None, address: int) -> None:
        self.context._bindings.tight_pixels("PACK", buffer.value if buffer else 0)
        target = self.context._bindings.texture(self.ndim, texture.value)
        # The call has no size, and an adopted texture may have been given new storage since.
        if (pixels := _pixels_of_bound(self.context, self.ndim)).extent != self.extent:
            raise ValueError(f"the texture of {self!r} now has the shape {pixels.shape}")
        self.context._gl.glGetTexImage(target, 0, *_on_host(self._format), address)

    def _copy(self, texture: Handle, box: Box, source: Handle, source_box: Box) -> None:
        ends = [
            number
            for handle, it in ((source, source_box), (texture, box))
            for number in (handle.value, TEXTURE_TARGETS[self.ndim], 0, *_corner(it))
        ]
        self.context._gl.glCopyImageSubData(*ends, *in_three_axes(box.shape[::-1]))


def _corner(box: Box) -> tuple[int, ...]:
    return in_three_axes(box.origin[::-1], 0)


def _on_host(pixel_format: Format) -> tuple[int, int]:
    channels = {1: "RED", 2: "RG", 4: "RGBA"}[pixel_format.channels]
    suffix = "" if pixel_format.in_kernel is f32 else "_INTEGER"
    return getattr(g, f"GL_{channels}{suffix}"), _TYPES[pixel_format.scalar.name]


def usable_formats(device: Device, ndim: int) -> list[str]:
    if not device.es:
        return list(FORMATS)
    has_norm16 = "GL_EXT_texture_norm16" in device.extensions
    usable = (f for f in FORMATS.values() if has_norm16 or not f.is_normalized or "8" in f.name)
    return [pixel_format.name for pixel_format in usable if ndim > 1]


def allocate_image(context: Context, pixels: Pixels) -> Handle:
    """A job."""
    gl = context._gl
    texture = context._named(reply(gl.glGenTextures, 1), gl.glDeleteTextures)
    target = context._bindings.texture(pixels.ndim, texture.value)
    make_storage = getattr(gl, f"glTexStorage{pixels.ndim}D")
    make_storage(target, 1, _STORED[pixels.format.name], *pixels.extent)
    # With the default filter an integer texture is incomplete, and silently reads as zeros.
    for setting in (g.GL_TEXTURE_MIN_FILTER, g.GL_TEXTURE_MAG_FILTER):
        gl.glTexParameteri(target, setting, g.GL_NEAREST)
    return texture


def inspect_texture(context: Context, name: int) -> Pixels:
    """A job: what a toolkit's texture holds."""
    if not 0 < name < 2**32 or not context._gl.glIsTexture(name):
        raise ValueError(f"{name} is not a texture of {context!r}")
    for ndim in (2, 3) if context.device.es else (2, 3, 1):
        # Before GL 4.5, only binding it tells a texture's kind.
        context._bindings.texture(ndim, 0)
        context._runner.driver.raw.glBindTexture(TEXTURE_TARGETS[ndim], name)
        if not context._runner.driver.get_error():
            pixels = _pixels_of_bound(context, ndim)
            _check_complete(context, name, pixels)
            return pixels
        context._runner.driver.log_messages(quiet=True)  # that error was our question
    raise Unsupported(f"texture {name}", context.device.name, "it is not plain 1D, 2D or 3D")


def _level(context: Context, ndim: int, level: int, query: int) -> int:
    return reply(context._gl.glGetTexLevelParameteriv, TEXTURE_TARGETS[ndim], level, query)


def _pixels_of_bound(context: Context, ndim: int) -> Pixels:
    sides = (g.GL_TEXTURE_WIDTH, g.GL_TEXTURE_HEIGHT, g.GL_TEXTURE_DEPTH)[:ndim]
    shape = tuple(_level(context, ndim, 0, side) for side in reversed(sides))
    stored = _level(context, ndim, 0, g.GL_TEXTURE_INTERNAL_FORMAT)
    if 0 in shape:
        raise ValueError("this texture has no storage yet")
    if stored not in _NAMES:
        detail = f"it can use {', '.join(context.image_formats(ndim))}"
        raise Unsupported(f"textures of the format {stored:#x}", context.device.name, detail)
    return pixels_of(shape, FORMATS[_NAMES[stored]], ndim)


def _check_complete(context: Context, name: int, pixels: Pixels) -> None:
    """A shader's stores to an incomplete texture vanish, with no error."""

    def setting(query: int) -> int:
        return reply(context._gl.glGetTexParameteriv, TEXTURE_TARGETS[pixels.ndim], query)

    if setting(g.GL_TEXTURE_BASE_LEVEL):  # so do those to a level before its first
        raise ValueError(f"texture {name} hides its level 0: set GL_TEXTURE_BASE_LEVEL to 0")
    filters = setting(g.GL_TEXTURE_MIN_FILTER), setting(g.GL_TEXTURE_MAG_FILTER)
    lacks_mipmaps = (
        filters[0] not in (g.GL_NEAREST, g.GL_LINEAR)
        and not setting(g.GL_TEXTURE_IMMUTABLE_FORMAT)
        and setting(g.GL_TEXTURE_MAX_LEVEL) > 0
        and max(pixels.extent) > 1
        and not _level(context, pixels.ndim, 1, g.GL_TEXTURE_WIDTH)
    )
    is_filtered = not set(filters) <= {g.GL_NEAREST, g.GL_NEAREST_MIPMAP_NEAREST}
    if lacks_mipmaps or (is_filtered and pixels.format.in_kernel is not f32):
        raise ValueError(f"texture {name} is incomplete: set its filters to GL_NEAREST")


def make_sampler(context: Context, sampler: Sampler) -> Handle:
    """A job."""
    gl = context._gl
    handle = context._named(reply(gl.glGenSamplers, 1), gl.glDeleteSamplers)
    for setting in (g.GL_TEXTURE_MIN_FILTER, g.GL_TEXTURE_MAG_FILTER):
        gl.glSamplerParameteri(handle.value, setting, getattr(g, f"GL_{sampler.filter.upper()}"))
    edge = {"clamp": "clamp_to_border", "none": "clamp_to_edge"}.get(sampler.address)
    try:
        for axis in (g.GL_TEXTURE_WRAP_S, g.GL_TEXTURE_WRAP_T, g.GL_TEXTURE_WRAP_R):
            wrap = getattr(g, f"GL_{(edge or sampler.address).upper()}")
            gl.glSamplerParameteri(handle.value, axis, wrap)
    except DriverError:  # GLES 3.1 has no border
        raise Unsupported(f"address={sampler.address!r}", context.device.name) from None
    return handle
