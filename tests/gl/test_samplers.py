"""Samplers of arrays, cubes, buffers and depths, and adopted textures of those kinds."""

import operator
import re

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, refused
from conformance.image_kinds import SHAPES, glsl_kernel, glsl_name, need_kind, shifted, shifter
from gl.helpers import evaluate, raw, reply

from clraw import Sampler, Unsupported, gl
from clraw.api import opengl as g

DEPTHS = np.float32([[0.25, 0.5, 0.75]])
# Where to sample each kind, and the pixel that lies there.
PLACES = {
    "1d": ("0.5", (3,)),
    "2d": ("0.5, 0.3", (1, 3)),
    "1d_array": ("0.5, 2", (2, 3)),
    "2d_array": ("0.5, 0.3, 2", (2, 1, 3)),
    "cube": ("0.4, -1, 0.8", (3, 0, 3)),
    "cube_array": ("0.4, -1, 0.8, 1", (9, 0, 3)),
    "rectangle": ("3.5, 1.5", (1, 3)),
}


def need(ctx, kind):
    need_kind("gles" if ctx.device.es else "gl", kind)


def sampled(ctx, type_name, expression, texture):
    declarations = f"uniform highp {type_name} s; layout(std430) buffer Y {{ float y; }};"
    y = np.zeros(1, "float32")
    glsl_kernel(ctx, declarations, f"y = float({expression});").over(1)(s=texture, y=y)
    return y[0]


def vector(numbers):
    return f"vec{numbers.count(',') + 1}({numbers})".replace("vec1", "float")


@pytest.mark.parametrize(("prefix", "dtype"), [("", "float32"), ("i", "int16"), ("u", "uint8")])
@pytest.mark.parametrize("kind", [*PLACES, "buffer"])
def test_each_sampler_reads_a_plain_array(gl_ctx, kind, prefix, dtype):
    need(gl_ctx, kind)
    host, (place, index) = counting(SHAPES[kind], dtype), PLACES.get(kind, ("", 5))
    read = f"texture(s, {vector(place)}).r" if place else "texelFetch(s, 5).r"
    assert sampled(gl_ctx, f"{prefix}sampler{glsl_name(kind)}", read, host) == host[index]


@pytest.mark.parametrize("dtype", ["float32", "uint16"])
@pytest.mark.parametrize("kind", PLACES)
def test_each_shadow_sampler_compares_with_a_plain_array(gl_ctx, kind, dtype):
    need(gl_ctx, kind)
    place, index = PLACES[kind]
    place += ", 0" * (kind == "1d")
    where = f"{vector(place)}, 0.5" if kind == "cube_array" else vector(f"{place}, 0.5")
    host, name = np.zeros(SHAPES[kind], dtype), f"sampler{glsl_name(kind)}Shadow"
    assert sampled(gl_ctx, name, f"texture(s, {where})", host) == 0
    host[index] = 0.6 if dtype == "float32" else 40000
    assert sampled(gl_ctx, name, f"texture(s, {where})", host) == 1


def shadows(ctx, texture, xs=(0.1, 0.5, 0.9)):
    reads = [f"texture(s, vec3({x}, 0.5, 0.5))" for x in xs]
    return evaluate(ctx, "uniform highp sampler2DShadow s;", reads, s=texture)


def test_each_comparison(gl_ctx):
    image = gl_ctx.image(DEPTHS, "depth32f")
    for name, holds in {
        None: operator.le,
        "less": operator.lt,
        "less_equal": operator.le,
        "equal": operator.eq,
        "not_equal": operator.ne,
        "greater_equal": operator.ge,
        "greater": operator.gt,
        "always": lambda *_: True,
        "never": lambda *_: False,
    }.items():
        wanted = [holds(0.5, depth) for depth in DEPTHS[0]]
        assert shadows(gl_ctx, (image, Sampler(compare=name))) == wanted
    assert shadows(gl_ctx, (image, Sampler("linear")), [1 / 3]) == pytest.approx([0.5], abs=0.01)


def test_the_advice_for_colours_in_a_shadow_sampler_works(gl_ctx):
    with refused(TypeError, "needs a depth image") as caught:
        shadows(gl_ctx, gl_ctx.image(DEPTHS))
    advice = re.search(r"ctx\.image\(.*?\)", str(caught.value))[0]
    assert shadows(gl_ctx, eval(advice, {"ctx": gl_ctx, "array": DEPTHS})) == [0, 1, 1]


def test_an_ordinary_sampler_reads_depths_and_compares_nothing(gl_ctx):
    image, read = gl_ctx.image(DEPTHS, "depth32f"), "texture(s, vec2(1.0 / 3.0, 0.5)).r"
    assert sampled(gl_ctx, "sampler2D", "texelFetch(s, ivec2(2, 0), 0).r", image) == 0.75
    with refused(ValueError, "leave out compare="):
        sampled(gl_ctx, "sampler2D", read, (image, Sampler(compare="less")))
    if gl_ctx.device.es:
        with refused(Unsupported, "filtering a depth image"):
            sampled(gl_ctx, "sampler2D", read, (image, Sampler("linear")))
    else:
        between = sampled(gl_ctx, "sampler2D", read, (image, Sampler("linear")))
        assert between == pytest.approx(0.375, abs=0.01)


def test_an_image_parameter_takes_no_depths(gl_ctx, desktop):
    kernel = glsl_kernel(gl_ctx, "writeonly uniform image2D a;", "imageStore(a, at.xy, vec4(0));")
    with refused(TypeError, "r32f", "got depth32f"):
        kernel.over(1)(a=gl_ctx.image(DEPTHS, "depth32f"))


def test_a_rectangle_cannot_repeat(gl_ctx, desktop):
    with refused(ValueError, "leave out address="):
        sampled(
            gl_ctx, "sampler2DRect", "texture(s, vec2(0)).r", (DEPTHS, Sampler(address="repeat"))
        )


def test_filtering_crosses_the_edges_of_a_cube(gl_ctx):
    faces = np.zeros((6, 2, 2), "float16")
    faces[0] = 1
    edge = sampled(gl_ctx, "samplerCube", "texture(s, vec3(1, 1, 0)).r", (faces, Sampler("linear")))
    assert edge == pytest.approx(0.5, abs=0.01)


def test_a_buffer_is_sampled(gl_ctx):
    pairs = gl_ctx.buffer(counting((5, 2), "int32"))
    assert sampled(gl_ctx, "isamplerBuffer", "texelFetch(s, 3).g", pairs) == 7
    assert sampled(gl_ctx, "isamplerBuffer", "texelFetch(s, 3).g", pairs[1:]) == 9
    assert sampled(gl_ctx, "isamplerBuffer", "textureSize(s)", pairs[:2]) == 2


@pytest.mark.parametrize("shape", [(2, 6, 6, 6, 4), (1, 6, 4, 4, 4)])
def test_an_array_of_cubes_may_have_an_axis_for_them(gl_ctx, shape):
    host = counting(shape, "float32")
    image, result = gl_ctx.image(host, kind="cube_array"), np.zeros_like(host)
    assert_holds(image, host)
    assert_holds(gl_ctx.image(host[..., 0], kind="cube_array"), host[..., 0])
    shifter(gl_ctx, "cube_array").over(image)(result, image)
    assert_holds(result, shifted(host.reshape(-1, *shape[2:])).reshape(shape))
    assert image._repr_png_()


@pytest.mark.parametrize("name", ["r32f", "depth32f"])
@pytest.mark.parametrize("kind", PLACES)
def test_each_kind_is_adopted(gl_ctx, kind, name, caplog):
    need(gl_ctx, kind)
    host = counting(SHAPES[kind], "float32") / 512
    owned = gl_ctx.image(host, name, kind=kind)
    adopted = gl_ctx.image_from_handle(owned.handle)
    assert (adopted.kind, adopted.format) == (kind, name)
    assert_holds(adopted, host)
    assert not caplog.records


def test_a_toolkit_keeps_its_cube_map_bound(other_ctx):
    host, result = counting((6, 2, 2, 4), "float32"), np.zeros((6, 2, 2, 4), "float32")
    with other_ctx.current():
        raw.glBindTexture(g.GL_TEXTURE_CUBE_MAP, name := reply(raw.glGenTextures, 1))
        with gl.Context.from_current() as adopted:
            shifter(adopted, "cube").over((2, 2, 6))(result, host)
            assert sampled(adopted, "samplerCube", "texture(s, vec3(1)).a", host) in host
        assert reply(raw.glGetIntegerv, g.GL_TEXTURE_BINDING_CUBE_MAP) == name
    assert_holds(result, shifted(host))


@pytest.mark.parametrize("wrong", [-0.5, 1.5, np.nan])
def test_a_depth_that_gl_would_clamp_is_refused(gl_ctx, wrong):
    image, host = gl_ctx.image(np.float32([[-0.0, 1]]), "depth32f"), np.float32([[0, wrong]])
    for store in (image.write, lambda host: image.fill(wrong), lambda host: shadows(gl_ctx, host)):
        with refused(ValueError, "between 0 and 1", wrong, sparing=[image]):
            store(host)
