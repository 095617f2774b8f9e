"""Filtered reads of images, against SciPy."""

import importlib.util

import numpy as np
import pytest
from support import need

import clraw
from clraw import Array, Image, Sampler, f32, global_id, i32, lang, sample, vec

MODES = {
    "clamp_to_edge": "nearest",
    "clamp": "grid-constant",
    "repeat": "grid-wrap",
    "mirrored_repeat": "reflect",
    "none": "nearest",
}
SAMPLERS = tuple(Sampler(how, address) for how in ("nearest", "linear") for address in MODES)


def in_scipy(pixels, at, sampler):
    need(importlib.util.find_spec("scipy"), "SciPy")
    from scipy.ndimage import map_coordinates

    order = int(sampler.filter == "linear")
    return map_coordinates(pixels.astype("f8"), at.T, order=order, mode=MODES[sampler.address])


def places(shape):
    """Around the image, far from it, and at the centres and edges of pixels."""
    random = np.random.default_rng(0)
    at = random.uniform(-3, np.add(shape, 2), (300, len(shape)))
    at[:50] *= 100
    at[50:120] = (at[50:120] * 4).round() / 2
    return at.astype("f4")


@pytest.mark.parametrize("shape", [(5, 7), (3, 1, 4)], ids=str)
def test_every_sampler(ctx, shape):
    ndim = len(shape)

    @clraw.kernel
    def read(out: Array[f32, 2], image: Image(format="r32f", ndim=ndim), at: Array[f32, 2]):
        i = global_id(0)
        for row, sampler in enumerate(SAMPLERS):
            out[row, i] = sample(image, *[at[i, axis] for axis in range(ndim)], sampler)

    pixels, at = np.random.default_rng(1).random(shape, "f4"), places(shape)
    read.over(300, on=ctx)(out := np.zeros((10, 300), "f4"), pixels, at)
    read.simulate(120)(simulated := np.zeros_like(out), pixels, at)
    np.testing.assert_allclose(out[:, :120], simulated[:, :120], atol=3e-7)
    for got, sampler in zip(out, SAMPLERS, strict=True):
        np.testing.assert_allclose(got, in_scipy(pixels, at, sampler), atol=3e-7, err_msg=sampler)


@clraw.function
def smooth(image, at, address="clamp"):
    return sample(image, at.x, at.y, sampler=Sampler("linear", address))


@pytest.mark.parametrize(
    ("pixel_format", "dtype", "scale"), [("rgba8", "u1", 255), ("rgba16f", "f2", 1)]
)
def test_channels_in_a_helper_beside_a_plain_read(ctx, pixel_format, dtype, scale):
    @clraw.kernel
    def read(out: Array[vec(f32, 4)], image: Image[pixel_format], at: Array[vec(f32, 2)]):
        i = global_id(0)
        out[i] = smooth(image, at[i]) - image[1, 2]

    pixels = (np.random.default_rng(2).random((4, 6, 4)) * scale).astype(dtype)
    at, out = places((4, 6)), np.zeros((300, 4), "f4")
    read.over(300, on=ctx)(out, ctx.image(pixels, format=pixel_format), at)
    for got, channel in zip(out.T, np.moveaxis(pixels.astype("f8") / scale, 2, 0), strict=True):
        wanted = in_scipy(channel, at, Sampler("linear", "clamp")) - channel[1, 2]
        np.testing.assert_allclose(got, wanted, atol=5e-7)


def test_integers_and_odd_coordinates(ctx):
    @clraw.kernel
    def read(out: Array[i32], image: Image(format="r32i"), x: f32, y: f32):
        out[0] = sample(image, 1, x, Sampler())
        out[1] = sample(image, 1, y, Sampler("nearest", "repeat"))

    image, out = (
        ctx.image(np.int32([[0, 0, 0], [2**30 + 1, 5, 7]]), format="r32i"),
        np.zeros(2, "i4"),
    )
    launch = read.over(1, on=ctx)
    for x, y, wanted in (0.49999997, 0.5, [2**30 + 1, 5]), (np.inf, -1e8, [7, 7]):
        launch(out, image, x, y)
        assert out.tolist() == wanted
    for x, y, message in (np.nan, 0, "is NaN"), (0, np.inf, "within 2"):
        with pytest.raises(clraw.KernelError, match=rf"test_sampling\.py.*{message}"):
            launch(out, image, x, y)


def test_the_ir(ctx):
    out, image = lang.Var("out", Array[f32]), lang.Var("image", Image["r32f"])
    value = lang.sample(image, [lang.Const(f32, 0.5), lang.Const(f32, 0.25)], Sampler("linear"))
    store = lang.Store(lang.Load(out, (lang.Const(i32, 0),)), value)
    launch = clraw.kernel(lang.Kernel("read", (out, image), (store,))).over(1, on=ctx)
    launch(result := np.zeros(1, "f4"), np.float32([[0, 4], [8, 12]]))
    assert result[0] == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("out, 0, Sampler()", "a parameter that is an Image"),
        ("image, 0, 0", "last argument is a constant such as"),
        ("image, 0, Sampler()", "takes 2 coordinates, and got 1"),
        ("image, 0, 0, Sampler('linear')", "integers, which have no linear filter"),
        ("image, 0, 0, Sampler(compare='less')", "compares nothing"),
        ("image, 0, vec(f32, 2)(0), Sampler()", "a coordinate is one number"),
        ("image, 0, 0, Sampler(out[0])", "a sampler's filter is one of"),
    ],
)
def test_mistakes(arguments, message):
    text = f"def f(out: Array[i32], image: Image['r32i']):\n    out[0] = sample({arguments})"
    with pytest.raises(clraw.BuildError, match=message):
        clraw.kernel(text).source("glsl")
