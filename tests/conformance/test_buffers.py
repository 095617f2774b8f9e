"""Making buffers, and moving whole ones to and from the host."""

import numpy as np
import pytest
from conformance.helpers import PARTICLE, assert_holds, counting, refused

import clraw
from clraw import f32, i32, u8, u32, vec, void

SCALARS = "i8 u8 i16 u16 i32 u32 i64 u64 f16 f32 f64".split()  # noqa: SIM905


def test_a_buffer_describes_itself(ctx):
    buffer = ctx.buffer(counting((3, 5), "int16"))
    assert (buffer.shape, buffer.size, buffer.nbytes, len(buffer)) == ((3, 5), 15, 30, 3)
    assert buffer.dtype == clraw.i16
    assert buffer.context is ctx
    assert isinstance(buffer.handle, int)


@pytest.mark.parametrize("name", SCALARS)
def test_every_way_of_reading_agrees(ctx, name):
    host = counting((3, 5), getattr(clraw, name))
    buffer, into = ctx.buffer(host), np.zeros_like(host)
    buffer.read(into=into)
    for array in (into, buffer.numpy(), np.asarray(buffer)):
        assert_holds(array, host)
    assert buffer.tolist() == host.tolist()
    assert buffer.read() == host.tobytes()
    assert isinstance(buffer.read(), bytearray)


@pytest.mark.parametrize("spelling", [f32, np.float32, np.dtype("float32"), "float32"], ids=repr)
def test_a_dtype_has_several_spellings(ctx, spelling):
    assert ctx.empty(2, spelling).dtype == f32
    assert_holds(ctx.buffer([1, 2], spelling), np.float32([1, 2]))


@pytest.mark.parametrize("nbytes", [1, 7, 4096, 100_003])
def test_zeros_are_zero_even_in_used_memory(ctx, nbytes):
    ctx.buffer(b"\xff" * nbytes).close()
    assert ctx.zeros(nbytes, u8).read() == bytes(nbytes)


@pytest.mark.fault
@pytest.mark.parametrize("count", [4, 100_000])
def test_the_host_may_change_its_array_as_soon_as_a_call_returns(ctx, count):
    host = counting(count)
    made, written = ctx.buffer(host), ctx.empty(count, u32)
    written.write(host)
    host[:] = 0
    assert_holds(made, counting(count))
    assert_holds(written, counting(count))


def test_write_and_read_take_any_shape_of_the_same_count(ctx):
    buffer, into = ctx.empty((2, 6), u32), np.zeros((4, 3), "uint32")
    buffer.write(counting((3, 2, 2)))
    buffer.read(into=into)
    assert_holds(into, counting((4, 3)))


@pytest.mark.fault
@pytest.mark.parametrize("count", [0, 3, 5, 100_000])
def test_a_transfer_of_the_wrong_size_gives_both_sizes(ctx, count):
    buffer, host = ctx.buffer(counting(4)), np.full(count, 9, "uint32")
    for transfer, other in [
        (buffer.write, host),
        (buffer.write, host.tobytes()),
        (buffer.read, host),
        (buffer.copy_from, ctx.buffer(host)),
    ]:
        with refused(ValueError, "16 bytes", f"{4 * count} bytes", sparing=[buffer]):
            transfer(other)
    assert (host == 9).all()


@pytest.mark.fault
@pytest.mark.parametrize("dtype", ["int32", "uint32", "float64", "float16"])
def test_a_transfer_never_converts(ctx, dtype):
    buffer, host = ctx.buffer([1, 2, 3, 4], f32), np.zeros(4, dtype)
    with refused(TypeError, "float32", dtype, ".astype", sparing=[buffer]):
        buffer.write(host)
    with refused(TypeError, "float32", dtype):
        buffer.read(into=host)
    with refused(TypeError, "float32", dtype, ".astype", sparing=[buffer]):
        buffer.copy_from(ctx.buffer(host))


def test_read_only_memory_cannot_be_read_into(ctx):
    for into in (bytes(4), np.frombuffer(bytes(4), "uint32")):
        with refused(ValueError, "read-only"):
            ctx.buffer([7], u32).read(into=into)


def test_host_and_device_memory_each_have_their_verb(ctx):
    buffer = ctx.buffer(counting(4))
    with refused(TypeError, ".copy_from", sparing=[buffer]):
        buffer.write(ctx.zeros(4, u32))
    with refused(TypeError, ".write", sparing=[buffer]):
        buffer.copy_from(np.zeros(4, "uint32"))


def test_a_dtype_converts_values(ctx):
    assert_holds(ctx.buffer(np.int64([1, -2]), f32), np.float32([1, -2]))
    assert_holds(ctx.buffer(np.float64([0.1]), f32), np.float32([0.1]))
    assert_holds(ctx.buffer(np.int64([0, 255]), u8), np.uint8([0, 255]))


@pytest.mark.parametrize("container", [list, np.array])
@pytest.mark.parametrize(
    ("value", "dtype", "error"),
    [
        (256, u8, OverflowError),
        (-1, u32, OverflowError),
        (2**31, i32, OverflowError),
        (1e39, f32, OverflowError),
        (2.5, i32, TypeError),
        (2.0, i32, TypeError),
        (1j, f32, TypeError),
    ],
)
def test_a_conversion_loses_nothing_in_silence(ctx, container, value, dtype, error):
    with refused(error, dtype):
        ctx.buffer(container([0, value]), dtype)


def test_only_untyped_bytes_are_reinterpreted(ctx):
    packed = np.float32([1.5]).tobytes()
    assert ctx.buffer(packed, f32).tolist() == [1.5]
    assert ctx.buffer(np.frombuffer(packed, "uint8"), f32).tolist() == list(packed)
    assert ctx.buffer(np.float32([1.5]), void).read() == packed
    with refused(ValueError, "4 bytes", "7 bytes"):
        ctx.buffer(bytes(7), f32)


def test_lists_give_their_shape_and_need_a_dtype(ctx):
    assert_holds(ctx.buffer([[0, 1, 2], [3, 4, 5]], u32), counting((2, 3)))
    with refused(TypeError, "dtype"):
        ctx.buffer([1, 2])
    with refused(ValueError, "ragged"):
        ctx.buffer([[1, 2], [3]], u32)


def test_three_lane_vectors_are_padded_on_the_device_only(ctx, kernels):
    points = counting((5, 3), "float32")
    buffer, sums = ctx.buffer(points, vec(f32, 3)), ctx.empty(5, f32)
    assert (buffer.shape, buffer.nbytes) == ((5,), 80)
    assert_holds(buffer, points)
    assert buffer.tolist() == points.tolist()
    buffer.write(2 * points)
    kernels.sum_lanes.over(5)(sums, buffer)
    assert_holds(sums, 2 * points.sum(axis=1))


def test_complex_numbers_keep_their_dtype_and_serve_as_floats(ctx, kernels):
    numbers = np.complex64([1 + 2j, -3j])
    buffer = ctx.buffer(numbers)
    kernels.scale.over(4)(buffer, 2)
    assert_holds(buffer, 2 * numbers)
    assert buffer.tolist() == [2 + 4j, -6j]
    with refused(TypeError, "float32", "complex128"):
        kernels.scale.over(4)(ctx.buffer(numbers.astype("complex128")), 2)


def test_bools_keep_their_dtype(ctx):
    flags = np.array([True, False, True])
    assert_holds(ctx.buffer(flags), flags)
    assert ctx.buffer(flags).view(u8).tolist() == [1, 0, 1]


def test_records_reach_a_kernel_and_come_back(ctx, kernels):
    records = np.array([(2, 3, 7, 1), (4, 0.5, 8, 2)], PARTICLE)
    buffer, momenta = ctx.buffer(records), ctx.empty(2, f32)
    kernels.momentum.over(2)(momenta, buffer)
    assert momenta.tolist() == [6, 2]
    assert_holds(buffer, records)


def test_records_are_repacked_by_name(ctx):
    shuffled = np.array([(1, 7, 3, 2)], [(name, "i8") for name in ("age", "tag", "speed", "mass")])
    assert_holds(ctx.buffer(shuffled, PARTICLE), np.array([(2, 3, 7, 1)], PARTICLE))


@pytest.mark.fault
@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0)])
def test_every_verb_takes_an_empty_buffer(ctx, shape):
    nothing = np.zeros(shape, "float32")
    for buffer in (ctx.buffer(nothing), ctx.zeros(shape, f32), ctx.empty(shape, f32)):
        buffer.write(nothing)
        buffer.fill(1)
        buffer.copy_from(ctx.buffer(nothing))
        with buffer.map() as memory:
            assert memory.nbytes == 0
        assert buffer.read() == b""
        assert buffer.tolist() == nothing.tolist()
        assert_holds(buffer.view(i32), nothing.view("int32"))


@pytest.mark.fault
@pytest.mark.parametrize("allocate", ["empty", "zeros"])
@pytest.mark.parametrize("nbytes", [2**45, 2**64, 2**64 + 4])
def test_an_allocation_past_the_limit_gives_size_and_limit(ctx, allocate, nbytes):
    with refused(clraw.OutOfMemory, nbytes) as caught:
        getattr(ctx, allocate)(nbytes // 4, f32)
    assert isinstance(caught.value, MemoryError)
    assert str(caught.value.limit) in str(caught.value)
    assert ctx.zeros(1, f32).tolist() == [0]


@pytest.mark.parametrize(
    ("shape", "error"), [(-1, ValueError), ((-2, -2), ValueError), (2.0, TypeError)]
)
def test_a_shape_is_whole_and_not_negative(ctx, shape, error):
    with refused(error, "shape"):
        ctx.empty(shape, f32)
