"""Devices as tables and images as pictures."""

import struct
import zlib
from xml.etree import ElementTree

import numpy as np
import pytest
from support import output_of

import clraw
from clraw._types.formats import FORMATS


def cells(html):
    rows = ElementTree.fromstring(f"<div>{html}</div>").iter("tr")
    return [[cell.text for cell in row] for row in rows]


@pytest.mark.parametrize("package", [clraw.cl, clraw.gl])
def test_devices_show_as_tables_with_their_text_escaped(package, monkeypatch):
    devices = package.devices()
    assert isinstance(devices, list)
    assert repr(devices) == repr(list(devices))
    name = "<script>&amp;\"'</td>"
    monkeypatch.setattr(devices[0], "name", name)
    heading, *rows = cells(devices._repr_html_())
    assert [row[heading.index("name")] for row in rows] == [it.name for it in devices]
    monkeypatch.setattr(type(devices[0]), "info", lambda _: {"<a>": {"<b>", "&"}})
    facts = dict(cells(devices[0]._repr_html_()))
    assert (facts["name"], facts["<a>"]) == (name, "& <b>")


def test_a_device_shows_every_limit(ctx):
    assert dict(cells(ctx.device._repr_html_())).keys() >= ctx.device.info().keys()


def picture_of(image):
    png = image._repr_png_()
    assert png[:8] == b"\x89PNG\r\n\x1a\n"
    chunks, at = {}, 8
    while at < len(png):
        end = at + 8 + int.from_bytes(png[at : at + 4])
        assert zlib.crc32(png[at + 4 : end]) == int.from_bytes(png[end : end + 4])
        chunks[png[at + 4 : at + 8]], at = png[at + 8 : end], end + 4
    assert list(chunks) == [b"IHDR", b"IDAT", b"IEND"]
    width, height, depth, colours = struct.unpack_from(">IIBB", chunks[b"IHDR"])
    rows = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), "uint8").reshape(height, -1)
    assert (depth, rows[:, 0].any()) == (8, False)
    return rows[:, 1:].reshape(height, width, {0: 1, 2: 3, 6: 4}[colours])


def test_every_format_has_a_picture(ctx):
    for name in ctx.image_formats():
        found = FORMATS[name]
        dtype = np.dtype(found.scalar.name)
        levels = np.resize([0, 255, 51, 102, 204], (3, 5, found.channels))
        if dtype.kind == "f":
            data = levels / 255
        else:
            data = levels * {"u": np.iinfo(dtype).max // 255, "i": 1}[dtype.kind]
            data = data // 3 - 40 if dtype.kind == "i" else data
        image = ctx.image(data.astype(dtype).squeeze(), name)
        is_colour = dtype.kind == "f" or dtype == "uint8" or name == "rgba16"
        expected = levels if is_colour else levels[..., :3]
        if found.channels == 2:
            expected = np.dstack([levels, np.zeros((3, 5))])
        np.testing.assert_array_equal(picture_of(image), expected, name)


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([0.2, 0.4], [51, 102]),
        ([-10, 0, 40], [0, 51, 255]),
        ([np.nan, np.inf, -np.inf, 2, 7], [0, 255, 0, 0, 255]),
        ([np.nan], [0]),
        ([-3e38, 3e38], [0, 255]),
        ([5, 5], [255, 255]),
    ],
)
def test_floats_outside_0_to_1_are_stretched(ctx, values, levels):
    assert picture_of(ctx.image(np.array([values], "float32"))).ravel().tolist() == levels


def test_a_large_image_is_thinned(ctx):
    data = np.random.default_rng(0).integers(0, 256, (70, 2500, 4), "uint8")
    np.testing.assert_array_equal(picture_of(ctx.image(data)), data[::3, ::3])
    tall = data[:2, :, 0].T
    np.testing.assert_array_equal(picture_of(ctx.image(tall))[..., 0], tall[::3, ::3])


def test_a_volume_shows_its_middle_and_a_line_a_strip(ctx):
    data = np.arange(60, dtype="uint8").reshape(3, 4, 5)
    np.testing.assert_array_equal(picture_of(ctx.image(data, ndim=3))[..., 0], data[1])
    if ctx.image_formats(1):
        assert picture_of(ctx.image(data[0, 0]))[..., 0].tolist() == [[0, 1, 2, 3, 4]] * 16


def test_an_image_that_cannot_be_read_has_no_picture(ctx):
    image = ctx.empty_image((2, 2), "r8")
    with ctx.record() as steps:
        assert image._repr_png_() is None
    steps.run()
    image.close()
    assert image._repr_png_() is None


def test_a_picture_needs_no_other_package():
    code = """
        import sys, clraw
        assert clraw.default_context().empty_image((2, 2), "rgba32f")._repr_png_()
        print("numpy" in sys.modules, "PIL" in sys.modules)
    """
    assert output_of(code) == "False False\n"
