"""Copying part of an image to a buffer with a shader. GLES has no call that reads every format."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from clraw._types.box import Box
from clraw._types.dtypes import u32
from clraw._types.formats import Format
from clraw._types.grid import in_three_axes
from clraw._types.values import integer_range
from clraw.api import opengl as g
from clraw.gl._thread.driver import reply

if TYPE_CHECKING:
    from clraw.gl._buffer import Buffer
    from clraw.gl._image import Image

_GROUP = 64
_MAX_GROUPS = 65535
_CHANNELS = {
    g.GL_TEXTURE_SWIZZLE_R: g.GL_RED,
    g.GL_TEXTURE_SWIZZLE_G: g.GL_GREEN,
    g.GL_TEXTURE_SWIZZLE_B: g.GL_BLUE,
    g.GL_TEXTURE_SWIZZLE_A: g.GL_ALPHA,
}

_SHADER = """
layout(local_size_x = GROUP) in;
layout(std430, binding = 0) writeonly buffer Words { uint words[]; };
uniform highp SAMPLER image;
uniform uvec3 corner, extent;
uniform uint first_word;

uint stored(uint index) {
    uint pixel = index / CHANNELS, row = pixel / extent.x;
    ivec3 at = ivec3(corner + uvec3(pixel % extent.x, row % extent.y, row / extent.y));
    return BITS_OF(texelFetch(image, at.AXES, 0)[index % CHANNELS]);
}

void main() {
    uint word = gl_GlobalInvocationID.x, packed_ = 0u;
    if (word >= uint(words.length())) return;
    for (int lane = 0; lane < 32 / BITS; lane++) {
        uint index = (first_word + word) * uint(32 / BITS) + uint(lane);
        if (index < extent.x * extent.y * extent.z * CHANNELS)
            packed_ = bitfieldInsert(packed_, stored(index), lane * BITS, BITS);
    }
    words[word] = packed_;
}
"""


def copy_texels(image: Image, box: Box, target: Buffer) -> None:
    context, pixel_format = image.context, image._format
    prefix = pixel_format.in_kernel.kind.strip("f")
    kernel = context._helper(
        _SHADER,
        GROUP=_GROUP,
        SAMPLER=f"{prefix}sampler{image.ndim}D",
        AXES="xyz"[: image.ndim],
        CHANNELS=f"{pixel_format.channels}u",
        BITS=8 * pixel_format.scalar.itemsize,
        **{"BITS_OF(v)": _bits_of(pixel_format)},
    )
    corner, extent = in_three_axes(box.origin[::-1], 0), in_three_axes(box.shape[::-1])
    # Whole words go to a buffer of their own, in pieces that any device can bind and cover.
    step = 4 * _GROUP * _MAX_GROUPS
    with _unswizzled(image):
        for at in range(0, target.nbytes, step):
            nbytes = min(step, target.nbytes - at)
            words = context._allocate(u32, (-(-nbytes // 4),))
            launch = kernel.over(words.size, pad=True)
            launch(words, image=image, corner=corner, extent=extent, first_word=at // 4)
            target._bytes(at, nbytes)._copy(words._bytes(0, nbytes))


@contextlib.contextmanager
def _unswizzled(image: Image) -> Iterator[None]:
    """A toolkit's texture may reorder its channels for samplers."""
    context, texture, changed = image.context, image._live(), dict[int, int]()

    def straighten() -> None:
        target = context._bindings.texture(image.ndim, texture.value)
        for channel, own in _CHANNELS.items():
            if (source := reply(context._gl.glGetTexParameteriv, target, channel)) != own:
                changed[channel] = source
                context._gl.glTexParameteri(target, channel, own)

    def put_back() -> None:
        for channel, source in changed.items():
            target = context._bindings.texture(image.ndim, texture.value)
            context._gl.glTexParameteri(target, channel, source)

    try:
        context._post(straighten)
        yield
    finally:
        context._post(put_back)


def _bits_of(pixel_format: Format) -> str:
    scalar = pixel_format.scalar
    if pixel_format.is_normalized:
        return f"uint(int(round(v * {integer_range(scalar)[1]}.0)))"
    if scalar.kind == "f":
        return "floatBitsToUint(v)" if scalar.itemsize == 4 else "packHalf2x16(vec2(v, 0.0))"
    return "uint(v)"
