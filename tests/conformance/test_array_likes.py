"""Objects that have only `__array__`, complex numbers, and other libraries' vectors and records."""

import ctypes

import numpy as np
import pytest
from conformance.helpers import PARTICLE, assert_holds, counting, refused
from kernels import GLSL_VERSIONS, Source, block, uniform

import clraw
from clraw import Array, algorithms, c64, c128, f32, i32, u8, u32, vec


class Dataset:
    """As h5py's is, with a shape and a dtype, and values that are slow to get."""

    def __init__(self, values):
        self.values, self.shape, self.dtype, self.reads = values, values.shape, values.dtype, 0

    def __array__(self, dtype=None, copy=None):
        self.reads += 1
        return self.values.copy()


@clraw.kernel
def double(out: Array[f32], values: Array[f32]):
    out[clraw.global_id(0)] = 2 * values[clraw.global_id(0)]


def test_it_serves_wherever_host_data_is_read_and_is_read_once(ctx):
    values = counting((2, 2), "float32")
    out = ctx.zeros((2, 2), f32)
    uses = [
        ctx.buffer,
        ctx.image,
        lambda data: ctx.buffer(data, "f2"),
        lambda data: out.write(data) or out,
        lambda data: double.over(4)(out, data) or out.numpy() / 2,
    ]
    for use in uses:
        assert use(data := Dataset(values.astype(">f4").T)).tolist() == values.T.tolist()
        assert data.reads == 1
    assert (algorithms.sum(data), data.reads) == (6, 2)


def test_it_serves_for_a_number_or_a_vector(ctx, kernels):
    for dtype, value in (f32, np.array(2.5)), (vec(i32, 2), np.array([1, 2])):
        kernels.echo(dtype).over(1)(out := ctx.zeros((), dtype), Dataset(value))
        assert out.tolist() == value.tolist()


def test_results_are_never_lost_in_it(ctx, kernels, data):
    target = Dataset(np.ones(4, "float32"))
    with refused(ValueError, "'out'", "read-only"):
        double.over(4, on=ctx)(target, target)
    for given in target, ctx.mirror(target):
        with refused(ValueError, "'y'", "read-only"):
            kernels.scale.over(4)(given, 2)
    with refused(ValueError, "Dataset", "copy"):
        data.view(f32).read(into=target)


def test_a_mirror_of_it_follows_its_values(ctx, kernels, data):
    mirror = ctx.mirror(source := Dataset(counting(4)))
    for _ in range(2):
        source.values += 1
        kernels.copy.over(4)(data, mirror)
        assert_holds(data, source.values)
        assert_holds(mirror, source.values)


def test_one_that_gives_other_values_than_it_says_is_refused(kernels, data):
    (wrong := Dataset(counting(2))).shape = (4,)
    with refused(TypeError, "'src'", "(4,)", "(2,)"):
        kernels.copy.over(4)(data, wrong)


def test_dask_arrays(ctx):
    dask = pytest.importorskip("dask.array")
    values = dask.arange(6, chunks=2, dtype="u4")
    assert ctx.buffer(values * 2).tolist() == [0, 2, 4, 6, 8, 10]
    assert ctx.buffer(values[values > 3]).tolist() == [4, 5]
    with refused(TypeError, "masked"):
        ctx.buffer(dask.ma.masked_equal(values, 1))


# Complex numbers


@pytest.mark.parametrize("number", [1 - 2j, np.complex64(1 - 2j), np.array(1 - 2j)], ids=repr)
def test_a_complex_number_is_two_floats(ctx, kernels, backend, number):
    glsl = block(0, "vec2", "dst") + uniform(1, "vec2", "z")
    put = Source(1, "global float2 *dst, float2 z", glsl, "dst[0] = z;")
    text = put.opencl("put") if backend == "cl" else put.glsl("put", GLSL_VERSIONS[backend])
    ctx.build(text).put.over(1)(out := np.zeros(1, "c8"), number)
    assert out.tolist() == [1 - 2j]
    (filled := ctx.empty(1, vec("f8", 2))).fill(number)
    assert filled.tolist() == ctx.buffer([number], vec(f32, 2)).tolist() == [[1, -2]]
    for dtype in vec(i32, 2), vec(f32, 4):
        with refused(TypeError, "'value'", dtype):
            kernels.echo(dtype).over(1)(ctx.zeros(1, dtype), number)


def test_complex_arrays_fill_buffers_of_two_floats(ctx):
    numbers = np.array([[1j, 2], [3, 4 + 5j]]).T
    buffer = ctx.buffer(numbers, vec(f32, 2))
    assert buffer.tolist() == [[[0, 1], [3, 0]], [[2, 0], [4, 5]]]
    buffer.write(2 * numbers.astype(c64))
    assert_holds(buffer.read(into=np.zeros((2, 2), c64)), 2 * numbers.astype(c64))
    with refused(TypeError, "complex128"):
        buffer.write(numbers)
    assert ctx.buffer(numbers).dtype is c128
    assert_holds(ctx.buffer([1j, 2], c64), np.complex64([1j, 2]))


def test_a_python_kernel_takes_neither_complex_numbers_for_floats_nor_bools_for_bytes(ctx):
    @clraw.kernel
    def invert(mask: Array[u8]):
        mask[0] = ~mask[0]

    with refused(TypeError, "'values'", "complex64"):
        double.over(1)(ctx.zeros(2, f32), np.ones(2, c64))
    with refused(TypeError, "'mask'", "bool"):
        invert.over(1)(ctx.zeros(1, bool))


# Other libraries' vectors and records


def test_a_record_of_lanes_is_a_vector(ctx):
    lanes = np.array((1, 2, 3, 0), [(name, "f4") for name in ("s0", "s1", "s2", "padding0")])
    (buffer := ctx.zeros(2, vec(f32, 3))).fill(lanes)
    assert buffer.tolist() == [[1, 2, 3]] * 2


def test_a_size_in_any_byte_order(ctx, kernels, data):
    kernels.add.over(memoryview(np.array([3], ">i4")))(data, 1)
    assert data.tolist() == [1, 1, 1, 0]
    for odd in np.ones(1, "i4,i4"), memoryview(np.ones(1, "i4,i4")), np.ones((), "i4,i4"):
        with refused(TypeError, "'add'", "an int or up to three"):
            kernels.add.over(odd)


def structures(*fields):
    return (type("Item", (ctypes.Structure,), {"_fields_": fields}) * 1)((2, 3, 4, 5))


def test_the_members_of_records_are_checked_whatever_holds_them(ctx, kernels):
    mass, speed = ("mass", ctypes.c_float), ("speed", ctypes.c_float)
    tag, age = ("tag", ctypes.c_uint32), ("age", ctypes.c_uint32)
    launch, out = kernels.momentum.over(1), np.zeros(1, f32)
    for right in structures(mass, speed, tag, age), memoryview(np.array([(2, 3, 4, 5)], PARTICLE)):
        launch(out, right)
        assert out.tolist() == [6]
        assert ctx.buffer(right)[0]["tag"].dtype is u32
    for wrong in structures(tag, age, mass, speed), memoryview(np.ones(1, "f8,f8")):
        with refused(TypeError, "needs mass as float32 at byte 0"):
            launch(out, wrong)
