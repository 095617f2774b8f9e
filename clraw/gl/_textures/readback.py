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

# The end of the name of each kind's sampler, and how to read the pixel `at`.
_FETCHES = {
    "1d": ("1D", "texelFetch(image, at.x, 0)"),
    "2d": ("2D", "texelFetch(image, at.xy, 0)"),
    "3d": ("3D", "texelFetch(image, at, 0)"),
    "1d_array": ("1DArray", "texelFetch(image, at.xy, 0)"),
    "2d_array": ("2DArray", "texelFetch(image, at, 0)"),
    "cube": ("Cube", "textureLod(image, towards(at).xyz, 0.0)"),
    "cube_array": ("CubeArray", "textureLod(image, towards(at), 0.0)"),
    "rectangle": ("2DRect", "texelFetch(image, at.xy)"),
}

_SHADER = """
layout(local_size_x = GROUP) in;
layout(std430, binding = 0) writeonly buffer Words { uint words[]; };
uniform highp SAMPLER image;
uniform uvec3 corner, extent;
uniform uint first_word, side;

// A cube has no texelFetch. This is the direction of a pixel's centre, and the number of its cube.
vec4 towards(ivec3 at) {
    vec2 st = (2.0 * vec2(at.xy) + 1.0) / float(side) - 1.0;
    float way = at.z % 2 == 0 ? 1.0 : -1.0;
    vec3 axes[3] = vec3[](
        vec3(way, -st.y, -way * st.x), vec3(st.x, way, way * st.y), vec3(way * st.x, -st.y, way));
    return vec4(axes[at.z % 6 / 2], float(at.z / 6));
}

uint stored(uint index) {
    uint pixel = index / CHANNELS, row = pixel / extent.x;
    ivec3 at = ivec3(corner + uvec3(pixel % extent.x, row % extent.y, row / extent.y));
    return BITS_OF(FETCH[index % CHANNELS]);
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
    buffers, (pixel_format, _, _, kind) = helpers.buffers, image.pixels
    suffix, fetch = _FETCHES[kind.name]
    version = "#version 320 es" if buffers.queue.device.es and kind.name == "cube_array" else ""
    shader = helpers.build(
        version + _SHADER,
        GROUP=_GROUP,
        SAMPLER=f"{pixel_format.in_kernel.kind.strip('f')}sampler{suffix}",
        FETCH=fetch,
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
            helpers.run(shader, groups, args | place | {"side": box.whole[-1]})
            buffers.copy(target.part(at, nbytes), words)


@contextlib.contextmanager
def _unswizzled(queue: CommandQueue, image: Texture) -> Iterator[None]:
    """A toolkit's texture may reorder its channels for samplers."""
    texture, kind, changed = image.allocation, image.pixels.kind, dict[int, int]()

    def straighten() -> None:
        target = queue.bindings.texture(kind, texture.value)
        for channel, own in _CHANNELS.items():
            if (source := reply(queue.gl.glGetTexParameteriv, target, channel)) != own:
                changed[channel] = source
                queue.gl.glTexParameteri(target, channel, own)

    def put_back() -> None:
        for channel, source in changed.items():
            target = queue.bindings.texture(kind, texture.value)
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
