"""Pillow images are read-only host data."""

import numpy as np
import pytest

import clraw
from clraw import Array, Image, f32, global_id, u8

# Each mode's type, channels and image format.
MODES = {
    "L": ("u1", (), "r8"),
    "LA": ("u1", (2,), "rg8"),
    "RGB": ("u1", (3,), None),
    "RGBA": ("u1", (4,), "rgba8"),
    "I;16": ("<u2", (), "r16ui"),
    "I;16B": (">u2", (), "r16ui"),
    "I": ("i4", (), "r32i"),
    "F": ("f4", (), "r32f"),
}


@clraw.kernel
def green(out: Array[u8, 2], picture: Array[u8, 3]):
    out[global_id(0), global_id(1)] = picture[global_id(0), global_id(1), 1]


@clraw.kernel
def green_of_image(out: Array[f32, 2], picture: Image["rgba8"]):  # noqa: F821
    out[global_id(0), global_id(1)] = picture[global_id(0), global_id(1)].y


def picture_of(pillow, mode):
    dtype, channels, _ = MODES[mode]
    pixels = np.random.default_rng(0).integers(256, size=(3, 5, *channels)).astype(dtype)
    return pillow.frombytes(mode, (5, 3), pixels.tobytes()), pixels


@pytest.mark.parametrize("mode", MODES)
def test_a_picture_gives_its_pixels_by_row_and_column(ctx, pillow, mode):
    picture, pixels = picture_of(pillow, mode)
    assert ctx.buffer(picture).tolist() == ctx.buffer(picture, f32).tolist() == pixels.tolist()
    (buffer := ctx.zeros(pixels.shape, pixels.dtype.name)).write(picture)
    assert buffer.tolist() == pixels.tolist()
    if (name := MODES[mode][2]) in ctx.image_formats():
        image = ctx.image(picture)
        assert (image.format, image.extent, image.tolist()) == (name, picture.size, pixels.tolist())


def test_a_kernel_reads_a_picture_as_an_array_or_as_an_image(ctx, pillow):
    picture, pixels = picture_of(pillow, "RGB")
    green.over((3, 5))(out := ctx.zeros((3, 5), u8), picture)
    assert out.tolist() == pixels[..., 1].tolist()
    green_of_image.over((3, 5))(out := ctx.zeros((3, 5), f32), picture.convert("RGBA"))
    assert np.allclose(out.numpy() * 255, pixels[..., 1])


def test_a_picture_is_never_written(ctx, pillow):
    picture, pixels = picture_of(pillow, "L")
    with pytest.raises(ValueError, match="read-only"):
        green.over((3, 5))(picture, ctx.zeros((3, 5, 3), u8))
    with pytest.raises(ValueError, match="read-only"):
        ctx.buffer(pixels).read(into=picture)


@pytest.mark.parametrize(
    ("mode", "better"), [("1", "L"), ("P", "RGBA"), ("PA", "RGBA"), ("RGB", "RGBA")]
)
def test_a_mode_that_will_not_do_says_how_to_convert(ctx, pillow, mode, better):
    picture = pillow.new(mode, (5, 3))
    for use in [ctx.image] if mode == "RGB" else [ctx.image, ctx.buffer]:
        with pytest.raises((TypeError, ValueError), match=rf"image\.convert\('{better}'\)"):
            use(picture)
        assert use(picture.convert(better)).shape[:2] == (3, 5)
