"""Each test changes one capability, and sees the behaviour follow."""

import numpy as np
import pytest
from conformance.helpers import refused
from runtime.fake import LIMITS, Context
from runtime.helpers import adder, build, launches, measure, names

import clraw
from clraw import Array, f32, f64, i32, u8
from clraw._source import features


def test_has_null_pointers():
    with Context(has_null_pointers=True) as context:
        build(context, "maybe(global int *y)").over(1)(clraw.NULL)
        assert launches(context) == [(None,)]
    with Context(has_null_pointers=False) as context, refused(TypeError, "no null pointers"):
        build(context, "maybe(global int *y)").over(1)(clraw.NULL)


@pytest.mark.parametrize(("word_nbytes", "copies"), [(1, 0), (4, 2)])
def test_word_nbytes(word_nbytes, copies):
    with Context(word_nbytes=word_nbytes) as context:
        build(context, "narrow(global uchar *y)").over(1)(context.zeros(8, u8)[:3])
        assert names(context, "copy") == ["copy"] * copies


@pytest.mark.parametrize(
    ("changes", "offset"),
    [
        ({"range_alignment": 4}, 84),
        ({"range_alignment": 16}, 80),
        ({"range_alignment": 64}, 64),
        ({"binds_ranges": False}, 0),
        ({"binds_ranges": False, "max_array_nbytes": 32}, 80),
    ],
)
def test_where_a_slice_is_bound_for_a_python_kernel(changes, offset):
    with Context(**changes) as context:
        measure.over(1)(context.zeros((1, 1), i32), context.zeros(32, i32)[21:24])
        ((_, x, *_),) = launches(context)
        assert (x.offset, x.offset + x.nbytes) == (offset, 96)


def test_features():
    @clraw.kernel
    def widen(y: Array[f32]):
        y[0] = f32(f64(y[0]) / f64(y[1]))

    with Context(features=frozenset({features.F64})) as context:
        widen.over(1)(context.zeros(2, f32))
        assert len(launches(context)) == 1
    with Context() as context, refused(clraw.Unsupported, "fake device", "64-bit floats"):
        widen.over(1)(context.zeros(2, f32))


def test_limits():
    with Context(limits=LIMITS._replace(group_items=8)) as context:
        with refused(ValueError, "at most 8 work-items"):
            adder(context).over(16, 16)
        with refused(ValueError, "at most 8 work-items"):
            measure.over(16, 16)(context.zeros((1, 1), i32), context.zeros(1, i32))


def test_language(tmp_path):
    (path := tmp_path / "nothing.cl").write_text("kernel void nothing() {}")
    with Context(language="opencl") as context:
        assert list(context.load(path)) == ["nothing"]
    with Context(language="glsl") as context, refused(clraw.Unsupported, "OpenCL C"):
        context.load(path)


@pytest.mark.parametrize("has_them", [False, True])
def test_has_pinned_arrays(has_them):
    with Context(has_pinned_arrays=has_them) as context:
        assert np.shape(context.pinned((2, 3), i32)) == (2, 3)
        assert context.device.calls == [("pin", 24)] * has_them


@pytest.mark.parametrize("number", [4, 7])
def test_dlpack_device_type(number):
    with Context(dlpack_device_type=number) as context:
        assert context.empty(1, i32).__dlpack_device__() == (number, 0)
