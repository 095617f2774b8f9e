"""An integer index gives a view of a row, as in NumPy."""

import itertools

import numpy as np
import pytest
from conformance.helpers import PARTICLE, assert_holds, counting, refused

from clraw import f32, u32, vec

PARTS = [0, -1, np.int64(1), 7, np.s_[:], np.s_[1:], np.s_[1:2], np.s_[2:1], np.s_[::2], ...]


@pytest.mark.parametrize("shape", [(), (3,), (2, 3), (3, 1, 2), (2, 0)], ids=str)
def test_an_index_gives_numpys_values_or_is_refused(cl_ctx, shape):
    host = counting(shape)
    buffer = cl_ctx.buffer(host)
    for key in [*PARTS[:4], *(k for n in range(4) for k in itertools.product(PARTS, repeat=n))]:
        try:
            expected = np.asarray(host[key])
        except IndexError:
            with pytest.raises((IndexError, ValueError)):
                buffer[key]
            continue
        try:
            view = buffer[key]
        except ValueError:
            assert np.s_[::2] in key or not (expected.size and expected.flags.c_contiguous), key
        else:
            assert_holds(view, expected)


def test_a_row_shares_memory_and_passes_to_a_kernel(ctx, add):
    host = counting((3, 5))
    buffer = ctx.buffer(host)
    add(buffer[-2], 10)
    host[-2, :4] += 10
    assert [row.tolist() for row in buffer] == host.tolist()
    assert [row.tolist() for row in reversed(buffer)] == host[::-1].tolist()
    assert (int(buffer[1][2]), float(buffer[1, 2]), complex(buffer[0, 1])) == (17, 17, 1)


def test_an_element_may_be_a_vector_or_a_record(ctx):
    assert ctx.buffer(counting((2, 3)), vec(f32, 3))[1].tolist() == [3, 4, 5]
    records = ctx.buffer(np.array([(1, 2, 3, 4), (5, 6, 7, 8)], PARTICLE))
    records[1]["tag"] = 70
    records[0] = (0, 0, 0, 9)
    assert records.numpy().tolist() == [(0, 0, 0, 9), (5, 6, 70, 8)]


def test_assigning_fills_writes_or_copies(ctx):
    buffer, points = ctx.zeros((5, 2), u32), ctx.zeros(3, vec(f32, 2))
    buffer[0], buffer[1], buffer[2], buffer[4, 1] = 7, [1, 2], counting(2), np.uint32(9)
    buffer[3] = buffer[1]
    assert buffer.tolist() == [[7, 7], [1, 2], [0, 1], [1, 2], [0, 9]]
    points[:2], points[2] = (1, 2), [3, 4]
    assert points.tolist() == [[1, 2], [1, 2], [3, 4]]
    with refused(TypeError, "on a device", sparing=[buffer]):
        buffer[0] += 1
    with refused(TypeError, "uint32", "float64", sparing=[buffer]):
        buffer[0] = np.ones(2)


def test_what_a_buffer_cannot_index_by(ctx):
    buffer = ctx.zeros((2, 2), u32)
    for key in True, np.True_, 1.0, None, [0, 1], np.arange(2), (0, None), buffer:
        with refused(TypeError, ".numpy()"):
            buffer[key]
    with refused(IndexError, -3, "length 2"):
        buffer[-3]
    for use in float, lambda rows: 0 in rows:
        with refused(TypeError, ".numpy()"):
            use(buffer)
