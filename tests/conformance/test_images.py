"""Images: their formats, transfers and copies, and as arguments."""

import re

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, refused

from clraw import Unsupported, f32, u8, vec

SHAPES = {1: (7,), 2: (5, 7), 3: (3, 5, 7)}
KINDS = {"": "u", "ui": "u", "i": "i", "_snorm": "i", "f": "f"}
FORMATS = [
    order + storage
    for order in ("r", "rg", "rgba")
    for storage in "8 8ui 8i 8_snorm 16 16ui 16i 16_snorm 16f 32ui 32i 32f".split()  # noqa: SIM905
]


def random_pixels(name, shape, seed=0):
    order, bits, suffix = re.fullmatch(r"([rgba]+)(\d+)(.*)", name).groups()
    dtype, random = np.dtype(f"{KINDS[suffix]}{int(bits) // 8}"), np.random.default_rng(seed)
    shape += (len(order),) if len(order) > 1 else ()
    if dtype.kind == "f":
        return random.normal(0, 100, shape).astype(dtype)

    lowest = np.iinfo(dtype).min
    return random.integers(lowest, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@pytest.fixture
def ndims(backend):
    return (2, 3) if backend == "gles" else (1, 2, 3)


@pytest.fixture
def every_kind(ctx, ndims):
    """Each format that the device has, for each number of axes."""
    kinds = [(name, ndim) for ndim in ndims for name in ctx.image_formats(ndim)]
    assert {(name, ndim) for name in ("rgba8", "rgba32f") for ndim in ndims} <= set(kinds)
    return kinds


def test_every_format_survives_the_round_trip(ctx, every_kind):
    for name, ndim in every_kind:
        first, second = (random_pixels(name, SHAPES[ndim], seed) for seed in (1, 2))
        image = ctx.image(first, name, ndim=ndim)
        assert image.read() == first.tobytes(), image
        image.write(second)
        assert_holds(image, second)


def test_the_lowest_signed_normalised_number_is_kept(ctx, every_kind):
    for name, ndim in (kind for kind in every_kind if "snorm" in kind[0]):
        host = random_pixels(name, SHAPES[ndim])
        host.flat[::2] = np.iinfo(host.dtype).min
        image, buffer = ctx.image(host, name, ndim=ndim), ctx.zeros(host.shape, host.dtype)
        buffer.copy_from(image)
        assert image.read() == buffer.read() == host.tobytes(), image


def test_every_format_is_filled(ctx, every_kind):
    for name, ndim in every_kind:
        pixel = random_pixels(name, (1,))[0]
        image = ctx.empty_image(SHAPES[ndim], name, ndim=ndim)
        image.fill(pixel.tolist())
        assert (image.numpy() == pixel).all(), image


def test_every_format_is_copied_through_images_and_buffers(ctx, every_kind):
    for name, ndim in every_kind:
        host = random_pixels(name, SHAPES[ndim])
        first, second = (ctx.empty_image(SHAPES[ndim], name, ndim=ndim) for _ in range(2))
        buffer = ctx.zeros(host.shape, host.dtype)
        first.copy_from(ctx.buffer(host))
        second.copy_from(first)
        buffer.copy_from(second)
        assert buffer.read() == host.tobytes(), first


@pytest.mark.fault
def test_a_format_that_cannot_be_used_lists_those_that_can(ctx):
    for name in ("rgb8", "RGBA8", "float32"):
        with refused(ValueError, name, "rgba8", "r32f"):
            ctx.empty_image((2, 2), name)
    for name in set(FORMATS) - set(ctx.image_formats()):
        with refused(Unsupported, name, ctx.device.name, *ctx.image_formats()):
            ctx.empty_image((2, 2), name)


@pytest.mark.parametrize(
    ("dtype", "name"), [("uint8", "rgba8"), ("float32", "rgba32f"), ("int32", "rgba32i")]
)
def test_the_data_chooses_the_format(ctx, dtype, name):
    image = ctx.image(counting((2, 3, 4), dtype))
    assert (image.format, image.shape, image.extent) == (name, (2, 3, 4), (3, 2))


def test_a_volume_needs_ndim(ctx):
    host = counting((2, 3, 5, 4), "float32")
    assert ctx.image(host, ndim=3).extent == (5, 3, 2)
    with refused(ValueError, "ndim=3"):
        ctx.image(host)


def test_data_that_fits_no_format_is_refused(ctx):
    with refused(ValueError, "alpha"):
        ctx.image(np.zeros((2, 2, 3), "uint8"))
    with refused(TypeError, "float64", "float32"):
        ctx.image(np.zeros((2, 2)))
    with refused(TypeError, "uint8", "float32"):
        ctx.image(np.zeros((2, 2, 4), "float32"), "rgba8")


@pytest.mark.fault
def test_an_image_past_the_limit_gives_its_extent(ctx):
    with refused(ValueError, 2**20, "at most"):
        ctx.empty_image((1, 2**20), "rgba8")


def test_floats_fill_a_normalised_image_as_fractions(ctx):
    image = ctx.empty_image((1, 1), "rgba8")
    image.fill((0.0, 0.2, 1.0, 1.0))
    assert image.read() == bytes([0, 51, 255, 255])
    with refused(ValueError, "fraction", sparing=[image]):
        image.fill(2.0)


@pytest.mark.fault
def test_strided_and_big_endian_pixels_count_by_value(ctx):
    host = counting((3, 5, 4), ">f4").transpose(1, 0, 2)[::-1]
    image, into = ctx.image(host), np.zeros((5, 3, 4), ">f4", order="F")
    image.read(into=into)
    assert_holds(image, host.astype("float32"))
    assert_holds(into, host)


@pytest.mark.fault
@pytest.mark.parametrize("rows", [1, 3])
def test_a_transfer_of_the_wrong_size_gives_both_sizes(ctx, rows):
    image, host = ctx.image(counting((2, 3, 4), "uint8")), np.zeros((rows, 3, 4), "uint8")
    buffer = ctx.buffer(host)
    for transfer, other in [
        (image.write, host),
        (image.read, host),
        (image.copy_from, buffer),
        (image.copy_from, ctx.image(host)),
        (buffer.copy_from, image),
    ]:
        with refused(ValueError, "24 bytes", f"{host.nbytes} bytes", sparing=[image, buffer]):
            transfer(other)
    assert not host.any()


@pytest.mark.parametrize("small_kind", ["image", "buffer"])
def test_origin_places_the_smaller_in_the_larger_in_array_order(ctx, ndims, small_kind):
    for ndim in ndims:
        origin, part = (1, 2, 3)[-ndim:], np.s_[1:3, 2:5, 3:7][-ndim:]
        expected = random_pixels("rgba8", SHAPES[ndim])
        patch = 255 - expected[part]
        large = ctx.image(expected, ndim=ndim)
        small = ctx.image(patch, ndim=ndim) if small_kind == "image" else ctx.buffer(patch)
        small.copy_from(large, origin=origin)
        assert_holds(small, expected[part])
        small.write(patch)
        large.copy_from(small, origin=origin)
        expected[part] = patch
        assert_holds(large, expected)


@pytest.mark.fault
@pytest.mark.parametrize("origin", [(4, 0), (0, 6), (-1, 0)])
def test_a_patch_must_fit(ctx, origin):
    image, patch = ctx.image(random_pixels("rgba8", (5, 7))), np.zeros((2, 2, 4), "uint8")
    for source in (ctx.image(patch), ctx.buffer(patch)):
        with refused(ValueError, origin, sparing=[image]):
            image.copy_from(source, origin=origin)


@pytest.mark.parametrize("start", [1, 4, 7])
def test_an_image_is_copied_to_and_from_a_slice_at_any_offset(ctx, start):
    host, buffer = random_pixels("rgba8", (2, 3)), ctx.zeros(start + 25, u8)
    buffer[start:-1].copy_from(ctx.image(host))
    assert buffer.read() == bytes(start) + host.tobytes() + bytes(1)
    image = ctx.empty_image((2, 3), "rgba8")
    image.copy_from(buffer[start:-1])
    assert_holds(image, host)


def test_a_copy_between_formats_keeps_the_stored_numbers(ctx):
    host, image = random_pixels("rgba8", (2, 3)), ctx.empty_image((2, 3), "rgba8ui")
    image.copy_from(ctx.image(host))
    assert_holds(image, host)


def test_a_kernel_runs_over_an_image_with_columns_first(ctx, kernels):
    host = counting((3, 5, 4), "float32")
    result = ctx.empty_image((3, 5), "rgba32f")
    kernels.add_column.over(result)(result, ctx.image(host))
    assert_holds(result, host + counting((5, 1), "float32"))


def test_a_kernel_runs_over_a_volume(ctx, kernels):
    host = counting((2, 3, 5, 4), "float32")
    volume, flat = ctx.image(host, ndim=3), ctx.empty((2, 3, 5), vec(f32, 4))
    kernels.flatten_volume.over(volume)(flat, volume)
    assert_holds(flat, host)


@pytest.mark.parametrize("order", ["C", "F"])
def test_host_arrays_serve_as_images(kernels, order):
    host = np.asarray(random_pixels("rgba8", (3, 5)), order=order)
    result = np.zeros_like(host)
    host.flags.writeable = False
    kernels.invert.over((5, 3))(result, host)
    assert_holds(result, 255 - host)


@pytest.mark.fault
def test_an_image_parameter_refuses_other_things(ctx, kernels):
    host = counting((2, 2, 4), "float32")
    result, source, launch = ctx.image(host), ctx.image(host), kernels.add_column.over((2, 2))
    volume = ctx.image(host[None], ndim=3)
    for wrong, word in [(ctx.buffer(host), "image"), (None, "image"), (volume, "2D")] * 2:
        with refused(TypeError, "'src'", word, sparing=[result]):
            launch(result, wrong)
        launch(result, source)
    with refused(TypeError, "'y'", "buffer", sparing=[result]):
        kernels.scale.over(1)(result, 2)


@pytest.mark.parametrize("name", [None, "rgba8"])
def test_bytes_for_a_new_image_are_told_the_way(ctx, name):
    with refused(TypeError, "needs a shape", "empty_image", ".write"):
        ctx.image(bytes(range(16)), name)
    image = ctx.empty_image((2, 2), "rgba8")
    image.write(bytes(range(16)))
    assert_holds(image, counting((2, 2, 4), "uint8"))
