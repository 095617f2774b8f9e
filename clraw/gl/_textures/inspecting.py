"""Which formats a device has, and what a texture that a toolkit made holds."""

from clraw._base.errors import Unsupported
from clraw._types.dtypes import f32
from clraw._types.formats import FORMATS
from clraw._types.pixels import Pixels, pixels_of
from clraw.api import opengl as g
from clraw.gl._thread.bindings import TEXTURE_TARGETS
from clraw.gl._thread.device import Device
from clraw.gl._thread.driver import reply
from clraw.gl._thread.queue import CommandQueue

STORED = {name: getattr(g, f"GL_{name.upper()}") for name in FORMATS}
# A toolkit may leave the size of a channel to the driver.
_NAMES = {g.GL_RED: "r8", g.GL_RG: "rg8", g.GL_RGBA: "rgba8"} | {v: k for k, v in STORED.items()}


def copies_textures(device: Device) -> bool:
    """Whether it has glCopyImageSubData, the only way to read a signed normalised image's bits."""
    return device._is_at_least((4, 3), (3, 2))


def usable_formats(device: Device, ndim: int) -> list[str]:
    formats = [f for f in FORMATS.values() if copies_textures(device) or "snorm" not in f.name]
    if not device.es:
        return [pixel_format.name for pixel_format in formats]
    has_norm16 = "GL_EXT_texture_norm16" in device.extensions
    usable = (f for f in formats if has_norm16 or not f.is_normalized or "8" in f.name)
    return [pixel_format.name for pixel_format in usable if ndim > 1]


def inspect_texture(queue: CommandQueue, name: int, title: str) -> Pixels:
    """What a toolkit's texture holds. Run this as a job. `title` names the context."""
    if not 0 < name < 2**32 or not queue.gl.glIsTexture(name):
        raise ValueError(f"{name} is not a texture of {title}")
    for ndim in (2, 3) if queue.device.es else (2, 3, 1):
        # Before GL 4.5, only binding it tells a texture's kind.
        queue.bindings.texture(ndim, 0)
        queue.runner.driver.raw.glBindTexture(TEXTURE_TARGETS[ndim], name)
        if not queue.runner.driver.get_error():
            pixels = pixels_of_bound(queue, ndim)
            _check_complete(queue, name, pixels)
            return pixels
        queue.runner.driver.log_messages(quiet=True)  # that error was our question
    raise Unsupported(f"texture {name}", queue.device.name, "it is not plain 1D, 2D or 3D")


def _level(queue: CommandQueue, ndim: int, level: int, query: int) -> int:
    return reply(queue.gl.glGetTexLevelParameteriv, TEXTURE_TARGETS[ndim], level, query)


def pixels_of_bound(queue: CommandQueue, ndim: int) -> Pixels:
    sides = (g.GL_TEXTURE_WIDTH, g.GL_TEXTURE_HEIGHT, g.GL_TEXTURE_DEPTH)[:ndim]
    shape = tuple(_level(queue, ndim, 0, side) for side in reversed(sides))
    stored = _level(queue, ndim, 0, g.GL_TEXTURE_INTERNAL_FORMAT)
    if 0 in shape:
        raise ValueError("this texture has no storage yet")
    if stored not in _NAMES:
        detail = f"it can use {', '.join(usable_formats(queue.device, ndim))}"
        raise Unsupported(f"textures of the format {stored:#x}", queue.device.name, detail)
    return pixels_of(shape, FORMATS[_NAMES[stored]], ndim)


def _check_complete(queue: CommandQueue, name: int, pixels: Pixels) -> None:
    """A shader's stores to an incomplete texture vanish, with no error."""

    def setting(query: int) -> int:
        return reply(queue.gl.glGetTexParameteriv, TEXTURE_TARGETS[pixels.ndim], query)

    if setting(g.GL_TEXTURE_BASE_LEVEL):  # so do those to a level before its first
        raise ValueError(f"texture {name} hides its level 0: set GL_TEXTURE_BASE_LEVEL to 0")
    filters = setting(g.GL_TEXTURE_MIN_FILTER), setting(g.GL_TEXTURE_MAG_FILTER)
    lacks_mipmaps = (
        filters[0] not in (g.GL_NEAREST, g.GL_LINEAR)
        and not setting(g.GL_TEXTURE_IMMUTABLE_FORMAT)
        and setting(g.GL_TEXTURE_MAX_LEVEL) > 0
        and max(pixels.extent) > 1
        and not _level(queue, pixels.ndim, 1, g.GL_TEXTURE_WIDTH)
    )
    is_filtered = not set(filters) <= {g.GL_NEAREST, g.GL_NEAREST_MIPMAP_NEAREST}
    if lacks_mipmaps or (is_filtered and pixels.format.in_kernel is not f32):
        raise ValueError(f"texture {name} is incomplete: set its filters to GL_NEAREST")
