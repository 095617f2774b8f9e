"""Fills and copies, which stay on the device."""

import numpy as np
import pytest
from conformance.helpers import PARTICLE, assert_holds, counting, refused

from clraw import f16, f32, f64, i8, i16, i32, u8, u32, u64, vec


@pytest.mark.parametrize(
    ("dtype", "value"),
    [(i8, -3), (i16, 258), (u32, 2**32 - 2), (u64, 2**63 + 1), (f16, 0.5), (f32, -1), (f64, 0.1)],
)
@pytest.mark.parametrize(("start", "stop"), [(0, 11), (0, 3), (1, 10), (5, 6)])
def test_a_fill_sets_its_slice_and_nothing_else(ctx, dtype, value, start, stop):
    expected = counting(11, dtype)
    buffer = ctx.buffer(expected)
    buffer[start:stop].fill(value)
    expected[start:stop] = value
    assert_holds(buffer, expected)


@pytest.mark.parametrize("nbytes", [2, 3, 5, 6, 8, 12, 16, 24, 128, 129, 256])
@pytest.mark.parametrize(("start", "count"), [(0, 1), (1, 7), (0, 40_001)])
def test_a_pattern_may_have_any_size_and_start_at_any_byte(ctx, nbytes, start, count):
    pattern, buffer = bytes(range(nbytes)), ctx.zeros(start + count * nbytes + 1, u8)
    buffer[start:-1].view(np.dtype([("bytes", "u1", (nbytes,))])).fill(pattern)
    assert buffer.read() == bytes(start) + pattern * count + bytes(1)


@pytest.mark.parametrize("lanes", [2, 3, 4, 8, 16])
def test_vectors_are_filled_from_a_sequence_or_one_number(ctx, lanes):
    buffer = ctx.empty(3, vec(f32, lanes))
    buffer.fill(range(lanes))
    assert buffer.tolist() == [list(range(lanes))] * 3
    buffer.fill(2)
    assert buffer.tolist() == [[2] * lanes] * 3


def test_records_are_filled_from_a_mapping_or_a_record(ctx):
    buffer = ctx.empty(3, PARTICLE)
    buffer.fill({"age": 4, "tag": 3, "speed": 2, "mass": 1})
    assert_holds(buffer, np.array([(1, 2, 3, 4)] * 3, PARTICLE))
    records = np.array([(5, 6, 7, 8)] * 3, PARTICLE)
    buffer.fill(records[0])
    assert_holds(buffer, records)


@pytest.mark.parametrize(("dtype", "value"), [("complex64", 1 - 2j), ("bool", True)])
def test_complex_numbers_and_bools_are_filled(ctx, dtype, value):
    buffer = ctx.zeros(3, dtype)
    buffer.fill(value)
    assert buffer.tolist() == [value] * 3


def test_a_fill_keeps_the_sign_of_zero(ctx):
    buffer = ctx.zeros(3, f32)
    buffer.fill(-0.0)
    assert np.signbit(buffer.numpy()).all()


@pytest.mark.parametrize(
    ("dtype", "value", "error"),
    [
        (u8, 256, OverflowError),
        (u32, -1, OverflowError),
        (i32, 2.5, TypeError),
        (f32, None, TypeError),
        (f32, b"abc", TypeError),
        (vec(f32, 4), (1, 2, 3), TypeError),
    ],
)
def test_a_fill_refuses_what_does_not_fit(ctx, dtype, value, error):
    buffer = ctx.zeros(4, dtype)
    with refused(error, "fill", dtype, sparing=[buffer]):
        buffer.fill(value)


def test_a_copy_takes_any_shape_and_is_its_own_memory(ctx):
    source, target = ctx.buffer(counting((2, 6))), ctx.empty((4, 3), u32)
    target.copy_from(source)
    source.fill(0)
    assert_holds(target, counting((4, 3)))


@pytest.mark.parametrize("count", [9, 300_001])
@pytest.mark.parametrize(("to", "start"), [(0, 0), (0, 1), (1, 0), (7, 2), (0, 9)])
def test_a_copy_may_overlap_its_source(ctx, count, to, start):
    expected = counting(count + 10, "uint8")
    buffer = ctx.buffer(expected)
    buffer[to : to + count].copy_from(buffer[start : start + count])
    expected[to : to + count] = expected[start : start + count]
    assert_holds(buffer, expected)


BOXES = [
    ((9,), (4,), (3,)),
    ((5, 7), (2, 3), (3, 1)),
    ((5, 7), (2, 7), (1, 0)),
    ((4, 5, 6), (2, 3, 4), (1, 2, 1)),
    ((3, 4, 3, 5), (2, 2, 2, 3), (1, 1, 0, 2)),
]


def box(origin, shape):
    return tuple(slice(start, start + length) for start, length in zip(origin, shape, strict=True))


@pytest.mark.parametrize(("whole", "part", "origin"), BOXES)
def test_origin_places_the_smaller_buffer_in_the_larger(ctx, whole, part, origin):
    expected = counting(whole, "int16")
    large, small = ctx.buffer(expected), ctx.empty(part, i16)
    small.copy_from(large, origin=origin)
    assert_holds(small, expected[box(origin, part)])
    small.fill(-1)
    large.copy_from(small, origin=origin)
    expected[box(origin, part)] = -1
    assert_holds(large, expected)


@pytest.mark.parametrize(("whole", "part", "origin"), BOXES)
def test_copy_rect_moves_a_box_between_slices(ctx, whole, part, origin):
    host, expected = counting([length + 2 for length in whole]), np.zeros(whole, "uint32")
    target, corner = ctx.buffer(expected), (1,) * len(whole)
    target.copy_rect(ctx.buffer(host)[1:], part, origin=origin, source_origin=corner)
    expected[box(origin, part)] = host[1:][box(corner, part)]
    assert_holds(target, expected)


def test_copy_rect_may_overlap_its_source(ctx):
    expected = counting((5, 6))
    buffer = ctx.buffer(expected)
    buffer.copy_rect(buffer, (4, 4), origin=(1, 2), source_origin=(0, 1))
    expected[1:5, 2:6] = expected[0:4, 1:5]
    assert_holds(buffer, expected)


@pytest.mark.parametrize("origin", [(3, 0), (0, 3), (-1, 0), (0, 0, 0), (2**64, 0)])
def test_a_box_must_fit(ctx, origin):
    large, small = ctx.buffer(counting((4, 4))), ctx.zeros((2, 2), u32)
    for copy in (
        lambda: large.copy_from(small, origin=origin),
        lambda: small.copy_from(large, origin=origin),
        lambda: large.copy_rect(small, (2, 2), origin=origin),
        lambda: small.copy_rect(large, (2, 2), source_origin=origin),
    ):
        with refused(ValueError, origin, sparing=[large, small]):
            copy()


def test_a_copy_that_would_have_to_pad_says_what_to_do(ctx):
    padded, dense = ctx.zeros(3, vec(f32, 3)), ctx.buffer(counting((3, 3), f32))
    with refused(
        TypeError, "padding", "ctx.buffer(source.numpy(), target.dtype)", sparing=[padded]
    ):
        padded.copy_from(dense)
    padded.write(dense.numpy())
    assert_holds(padded, counting((3, 3), f32))


def test_refusals_read_as_sentences(ctx):
    with refused(TypeError, "a buffer: a device has no type for NumPy's <U1"):
        ctx.buffer(np.array(["a"]))
    large, small = ctx.zeros((4, 4), u32), ctx.zeros((1, 1), u32)
    for error, origin in ((ValueError, (-1, 2)), (TypeError, (0.5, 2))):
        with refused(error, "> needs an origin", origin):
            large.copy_from(small, origin=origin)
