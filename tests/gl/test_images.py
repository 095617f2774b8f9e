"""Images and samplers as a shader's parameters, and textures that are someone else's."""

import numpy as np
import pytest
from gl.helpers import evaluate, raw, reply, shader

from clraw import DriverError, Sampler, Unsupported
from clraw.api import opengl as g

RAMP = np.float32([[10, 20]])
PAINT = (
    "layout(rgba8) writeonly uniform image2D canvas;",
    "imageStore(canvas, ivec2(1, 0), vec4(1));",
)


@pytest.mark.fault
def test_an_image_must_have_the_declared_format_and_axes(gl_ctx):
    launch = shader(gl_ctx, *PAINT).over(1)
    with pytest.raises(TypeError, match="format rgba8, got r32f"):
        launch(canvas=gl_ctx.image(RAMP))
    with pytest.raises(TypeError, match="needs a 2D image, got a 3D"):
        launch(canvas=gl_ctx.empty_image((2, 2, 2), "rgba8", ndim=3))


def test_a_writeonly_image_with_no_format_takes_any_of_its_kind(gl_ctx, desktop):
    store = "imageStore(canvas, ivec2(0), vec4(1));"
    launch = shader(gl_ctx, "writeonly uniform image2D canvas;", store).over(1)
    for name, one in [("r32f", 1), ("rgba8", 255), ("rg16f", 1), ("r16_snorm", 32767)]:
        canvas = gl_ctx.empty_image((1, 1), name)
        launch(canvas=canvas)
        assert set(canvas.numpy().flat) == {one}
    with pytest.raises(TypeError, match=r"one of the formats .*rgba8.*, got r32i"):
        launch(canvas=gl_ctx.empty_image((1, 1), "r32i"))


def test_an_image_is_read_and_written_at_once(gl_ctx):
    body = "imageStore(cell, ivec2(0), imageLoad(cell, ivec2(0)) + 1);"
    launch = shader(gl_ctx, "layout(r32i) uniform iimage2D cell;", body).over(1)
    cell = gl_ctx.image(np.int32([[-5]]))
    for _ in range(20):
        launch(cell=cell)
    assert cell.tolist() == [[15]]


def test_one_axis(gl_ctx, desktop):
    declarations = "layout(r32f) readonly uniform image1D a; uniform sampler1D b;"
    line, reads = gl_ctx.image(RAMP[0]), ["imageLoad(a, 1).r", "texelFetch(b, 0, 0).r"]
    assert evaluate(gl_ctx, declarations, reads, a=line, b=line) == [20, 10]


@pytest.mark.parametrize(
    ("sampler", "wanted"),
    [
        (None, [10, 10, 20]),
        (Sampler(filter="linear"), [10, 12.5, 20]),
        (Sampler(address="repeat"), [20, 10, 10]),
        (Sampler(address="mirrored_repeat"), [10, 10, 20]),
        (Sampler(address="clamp"), [0, 10, 0]),
    ],
)
def test_a_sampler_takes_an_image_alone_or_with_a_way_to_read_it(gl_ctx, sampler, wanted):
    reads = [f"texture(ramp, vec2({x}, 0.5)).r" for x in (-0.25, 0.375, 1.25)]
    for image in (RAMP.astype(np.float16), gl_ctx.image(RAMP.astype(np.float16))):
        ramp = (image, sampler) if sampler else image
        assert evaluate(gl_ctx, "uniform sampler2D ramp;", reads, ramp=ramp) == wanted


def test_one_image_is_read_in_two_ways(gl_ctx):
    image, reads = gl_ctx.image(RAMP), [f"texture({it}, vec2(1.25, 0.5)).r" for it in "ab"]
    arguments = {"a": image, "b": (image, Sampler(address="repeat"))}
    assert evaluate(gl_ctx, "uniform sampler2D a, b;", reads, **arguments) == [20, 10]


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        (Sampler(), TypeError, "a sampler alone"),
        (RAMP, TypeError, "one of the formats .*r32i"),
        ((np.int32([[1]]), Sampler(filter="linear")), ValueError, "nearest"),
    ],
)
def test_what_a_sampler_of_integers_refuses(gl_ctx, given, error, words):
    with pytest.raises(error, match=words):
        evaluate(gl_ctx, "uniform isampler2D s;", ["texelFetch(s, ivec2(0), 0).r"], s=given)


def test_a_sampler_inside_a_struct_is_a_parameter(gl_ctx):
    declarations = "struct Layer { sampler2D pixels; float gain; }; uniform Layer layer;"
    read = "texelFetch(layer.pixels, ivec2(1, 0), 0).r * layer.gain"
    arguments = {"layer": {"gain": 2}, "layer.pixels": RAMP}
    assert evaluate(gl_ctx, declarations, [read], **arguments) == [40]


def texture_in(ctx, stored=g.GL_RGBA8, target=g.GL_TEXTURE_2D):
    """A texture made by raw calls, with GL's default filters."""
    with ctx.current():
        name = reply(raw.glGenTextures, 1)
        raw.glBindTexture(target, name)
        if stored:
            raw.glTexStorage2D(target, 1, stored, 2, 2)
        assert not raw.glGetError()
    return name


def test_an_adopted_texture_is_an_image_that_is_never_deleted(other_ctx):
    name = texture_in(other_ctx)
    with other_ctx.image_from_handle(name) as image:
        assert (image.handle, image.format, image.shape) == (name, "rgba8", (2, 2, 4))
        image.fill(3)
        shader(other_ctx, *PAINT).over(1)(canvas=image)
    assert other_ctx.image_from_handle(name).numpy()[..., 0].tolist() == [[3, 255], [3, 3]]


def test_an_adopted_volume(gl_ctx, caplog):
    volume = gl_ctx.image(np.arange(24, dtype=np.int32).reshape(2, 3, 4), ndim=3)
    adopted = gl_ctx.image_from_handle(volume.handle)
    assert (adopted.ndim, adopted.format, adopted.tolist()) == (3, "r32i", volume.tolist())
    assert not caplog.records


@pytest.mark.parametrize(
    ("how", "error", "words"),
    [
        ({"stored": 0}, ValueError, "no storage"),
        ({"stored": g.GL_R32UI}, ValueError, "incomplete"),
        ({"stored": 0x8051}, Unsupported, "rgba8"),  # GL_RGB8
        ({"stored": 0, "target": g.GL_TEXTURE_2D_MULTISAMPLE}, Unsupported, "multisampled"),
        ({"stored": 0, "target": g.GL_TEXTURE_BUFFER}, Unsupported, "buffer_from_handle"),
    ],
)
def test_a_texture_that_cannot_be_adopted(other_ctx, how, error, words):
    with pytest.raises(error, match=words):
        other_ctx.image_from_handle(texture_in(other_ctx, **how))


@pytest.mark.parametrize("name", [0, -1, 54321, 2**32 + 1])
def test_a_number_that_names_no_texture(gl_ctx, name):
    with pytest.raises(ValueError, match="not a texture"):
        gl_ctx.image_from_handle(name)


def test_a_texture_that_its_owner_has_deleted_fails_the_launch(other_ctx):
    launch, owned = shader(other_ctx, *PAINT).over(1), other_ctx.image(np.zeros((2, 2, 4), "u1"))
    adopted = other_ctx.image_from_handle(owned.handle)
    owned.close()
    with pytest.raises(DriverError, match="glBind"):
        launch.enqueue(canvas=adopted).wait()
