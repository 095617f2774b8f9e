"""Device memory leaves through DLPack as a copy on the host."""

import tracemalloc

import numpy as np
import pytest
from conformance.helpers import counting
from support import output_of

import clraw
from clraw import f32, u32, vec


@pytest.mark.parametrize("dtype", ["bool", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "c8"])
@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (2, 3)], ids=str)
def test_numpy_gets_the_values_the_type_and_the_shape(ctx, dtype, shape):
    wanted = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    found = np.from_dlpack(ctx.buffer(wanted), device="cpu")
    np.testing.assert_array_equal(found, wanted, strict=True)


def test_vectors_slices_bytes_and_images_come_as_numpy_gives_them(ctx):
    points = ctx.buffer([[1, 2, 3], [4, 5, 6]], vec(f32, 3))
    assert np.from_dlpack(points[1:], device="cpu").tolist() == [[4, 5, 6]]
    assert np.from_dlpack(ctx.buffer(b"ab"), device="cpu").tobytes() == b"ab"
    assert np.from_dlpack(ctx.image(np.float32([[1, 2]])), device="cpu").tolist() == [[1, 2]]


@pytest.mark.parametrize("copy", [None, True])
def test_the_copy_follows_earlier_work_and_is_the_consumers_own(ctx, kernels, copy):
    with ctx.zeros(3, u32) as buffer:
        kernels.add.over(3)(buffer, 2)
        found = np.from_dlpack(buffer, device="cpu", copy=copy)
        found += 1
        assert buffer.tolist() == [2, 2, 2]
    assert found.tolist() == [3, 3, 3]


def test_the_consumer_chooses_the_kind_of_capsule(ctx):
    buffer = ctx.zeros(1, f32)
    assert '"dltensor"' in repr(buffer.__dlpack__())
    assert '"dltensor_versioned"' in repr(buffer.__dlpack__(max_version=(1, 0)))


def test_what_cannot_be_exported_is_a_buffer_error(ctx):
    buffer = ctx.zeros(1, f32)
    with pytest.raises(BufferError, match="only a copy on the CPU"):
        np.from_dlpack(buffer, device="cpu", copy=False)
    with pytest.raises(BufferError, match="only a copy on the CPU"):
        buffer.__dlpack__(dl_device=(2, 0))
    with pytest.raises(BufferError, match="dtypes"):
        np.from_dlpack(ctx.zeros(1, clraw.Struct("Pair", a=f32, b=u32)), device="cpu")


@pytest.mark.parametrize("max_version", [None, (1, 0)])
def test_a_capsule_that_nobody_takes_is_freed(ctx, max_version):
    buffer = ctx.zeros(2**18, f32)
    tracemalloc.start()
    try:
        capsule = buffer.__dlpack__(max_version=max_version)
        held, _ = tracemalloc.get_traced_memory()
        del capsule
        left, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held - left >= buffer.nbytes


def test_capsules_and_arrays_may_last_until_the_exit():
    code = """
        import clraw, numpy as np
        buffer = clraw.default_context().buffer([1], "int32")
        np.kept = buffer.__dlpack__(), buffer.__dlpack__(max_version=(1, 0)), np.from_dlpack(buffer)
        print(np.kept[-1])
    """
    assert output_of(code) == "[1]\n"


def test_device_memory_does_not_pass_for_host_data(ctx, backend):
    buffer, image = ctx.buffer(counting(4)), ctx.image(counting(4).reshape(2, 2))
    for memory in (buffer, image):
        assert memory.__dlpack_device__() == (4 if backend == "cl" else 12, 0)
        for use in (ctx.buffer, ctx.image, ctx.mirror):
            with pytest.raises(TypeError, match="needs an array"):
                use(memory)
        for use in (buffer.write, buffer.read):
            with pytest.raises(TypeError, match=r"use target\.copy_from"):
                use(memory)


def test_a_producer_on_another_device_is_refused(ctx):
    class OnCuda:
        def __dlpack_device__(self):
            return 2, 0

    with pytest.raises(TypeError, match=r"OnCuda.*on another device"):
        ctx.buffer(OnCuda())
