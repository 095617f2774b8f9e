"""Copying part of an image to a buffer with a shader. GLES has no call that reads every format."""

import contextlib
from collections.abc import Iterator
from typing import Any

from clraw._runtime.memory.operations import allocate
from clraw._runtime.region import Region, Texture
from clraw._types.box import Box
from clraw._types.formats import Format
from clraw._types.grid import in_three_axes
from clraw._types.values import integer_range
from clraw.api import opengl as g
from clraw.gl._compute.helpers import HelperShaders
from clraw.gl._thread.driver import reply
from clraw.gl._thread.queue import CommandQueue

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


def copy_texels(
    helpers: HelperShaders, image: Texture, bound: Any, sampler: Any, box: Box, target: Region
) -> None:
    """`bound` and `sampler` are the launch's values for the image, and for nearest sampling."""
    buffers, (pixel_format, _, ndim) = helpers.buffers, image.pixels
    shader = helpers.build(
        _SHADER,
        GROUP=_GROUP,
        SAMPLER=f"{pixel_format.in_kernel.kind.strip('f')}sampler{ndim}D",
        AXES="xyz"[:ndim],
        CHANNELS=f"{pixel_format.channels}u",
        BITS=8 * pixel_format.scalar.itemsize,
        **{"BITS_OF(v)": _bits_of(pixel_format)},
    )
    place = {"corner": in_three_axes(box.origin[::-1], 0), "extent": in_three_axes(box.shape[::-1])}
    # Whole words go to a buffer of their own, in pieces that any device can bind and cover.
    step = 4 * _GROUP * _MAX_GROUPS
    with _unswizzled(buffers.queue, image):
        for at in range(0, target.nbytes, step):
            nbytes = min(step, target.nbytes - at)
            words, groups = allocate(buffers, nbytes), -(-nbytes // (4 * _GROUP))
            args = {"words": words, "image": (bound, sampler), "first_word": at // 4}
            helpers.run(shader, groups, args | place)
            buffers.copy(target.part(at, nbytes), words)


@contextlib.contextmanager
def _unswizzled(queue: CommandQueue, image: Texture) -> Iterator[None]:
    """A toolkit's texture may reorder its channels for samplers."""
    texture, ndim, changed = image.allocation, image.pixels.ndim, dict[int, int]()

    def straighten() -> None:
        target = queue.bindings.texture(ndim, texture.value)
        for channel, own in _CHANNELS.items():
            if (source := reply(queue.gl.glGetTexParameteriv, target, channel)) != own:
                changed[channel] = source
                queue.gl.glTexParameteri(target, channel, own)

    def put_back() -> None:
        for channel, source in changed.items():
            target = queue.bindings.texture(ndim, texture.value)
            queue.gl.glTexParameteri(target, channel, source)

    try:
        queue.post(straighten)
        yield
    finally:
        queue.post(put_back)


def _bits_of(pixel_format: Format) -> str:
    scalar = pixel_format.scalar
    if pixel_format.is_normalized:
        return f"uint(int(round(v * {integer_range(scalar)[1]}.0)))"
    if scalar.kind == "f":
        return "floatBitsToUint(v)" if scalar.itemsize == 4 else "packHalf2x16(vec2(v, 0.0))"
    return "uint(v)"
