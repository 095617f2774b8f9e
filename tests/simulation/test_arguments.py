"""A simulation takes what a launch takes from the host, and refuses what that refuses."""

import array
import pickle

import numpy as np
import pytest
from support import output_of

import clraw
from clraw import Array, f32, global_id, i32, vec

Point = clraw.Struct("Point", at=vec(f32, 3), mass=f32)
TEXT = """
def axpy(y: Array[f32], x: Array[f32, 2], *, a: f32):
    y[global_id(0)] += a * x[global_id(0), 0]
"""
axpy = clraw.kernel(TEXT)
uncompiled = clraw.kernel(TEXT + "    {}.clear()")
ONES = np.ones((4, 1), f32)


@pytest.mark.parametrize("kernel", [axpy, uncompiled])
@pytest.mark.parametrize(
    "y",
    [np.zeros((2, 2), f32), np.zeros(8, f32)[::-2], np.zeros(4, ">f4"), array.array("f", [0] * 4)],
)
def test_results_reach_the_callers_data(kernel, y):
    before = np.array(y)
    kernel.simulate(4)(y, x=np.broadcast_to(f32(2), (4, 1)), a=3)
    assert (np.array(y) == before + 6).all()


@pytest.mark.parametrize(
    ("args", "named"),
    [
        ((np.zeros(4), ONES), {"a": 1}),
        ((np.zeros(4, f32), ONES.ravel()), {"a": 1}),
        ((np.zeros(4, f32), ONES), {"a": "1"}),
        ((np.zeros(4, f32), ONES), {}),
        ((np.zeros(4, f32), ONES), {"a": 1, "b": 2}),
        ((np.broadcast_to(f32(0), 4), ONES), {"a": 1}),
        ((ONES[1:], ONES), {"a": 1}),
    ],
)
def test_a_wrong_argument_gets_a_launchs_error(cl_ctx, args, named):
    with pytest.raises((TypeError, ValueError)) as compiled:
        axpy.over(3, on=cl_ctx)(*args, **named)
    with pytest.raises(compiled.type) as simulated:
        axpy.simulate(3)(*args, **named)
    assert str(simulated.value) == str(compiled.value)


def test_a_kernel_that_does_not_compile_still_has_its_arguments_checked():
    with pytest.raises(TypeError, match="parameter 'y' needs float32 data, got float64"):
        uncompiled.simulate(4)(np.zeros(4), ONES, a=1)


def test_a_buffer_is_refused_with_advice_that_works(cl_ctx):
    buffer = cl_ctx.buffer(ONES)
    with pytest.raises(TypeError, match=r"needs a host array.*np\.array\(x\)"):
        axpy.simulate(4)(np.zeros(4, f32), buffer, a=1)
    axpy.simulate(4)(y := np.zeros(4, f32), np.array(buffer), a=1)
    assert y.tolist() == [1] * 4


def test_a_list_is_refused_with_advice_that_works():
    with pytest.raises(TypeError, match=r"pass np\.array\(y, clraw\.f32\)"):
        axpy.simulate(4)([0] * 4, ONES, a=1)
    axpy.simulate(4)(np.array([0] * 4, clraw.f32), ONES, a=1)


def test_a_list_of_structs_is_refused_with_advice_that_works(cl_ctx):
    @clraw.struct
    class Point:
        x: f32

    @clraw.kernel
    def double(points: Array[Point]):
        points[global_id(0)].x *= 2

    points = [Point(1), Point(2)]
    with pytest.raises(TypeError, match=r"pass ctx\.buffer\(points, Point\)\.numpy\(\)"):
        double.simulate(2)(points)
    double.simulate(2)(records := cl_ctx.buffer(points, Point).numpy())
    assert records["x"].tolist() == [2, 4]


def test_vectors_of_three_are_taken_as_a_buffer_gives_them(cl_ctx):
    kernel = clraw.kernel("def f(a: Array[vec(f32, 3)]): a[global_id(0)].zx += len(a), 1")
    kernel.simulate(2)(a := np.array(cl_ctx.zeros(2, vec(f32, 3))))
    assert a.tolist() == [[1, 0, 2]] * 2


@pytest.mark.parametrize("rule", ["opencl", "std430"])
def test_records_may_have_any_back_ends_layout(rule):
    @clraw.kernel
    def move(points: Array[Point], by: Point):
        points[global_id(0)].at += by.at * by.mass
        points[global_id(0)].mass = 5

    points = np.zeros(2, Point.numpy(rule))
    move.simulate(2)(points, {"at": (1, 2, 3), "mass": 2})
    assert (points["at"].tolist(), points["mass"].tolist()) == ([[2, 4, 6]] * 2, [5, 5])


def test_what_has_no_exact_type_is_taken_as_it_comes():
    @clraw.kernel
    def apply(a: Array, function, times: i32 = 2):
        for _ in range(times):
            a[global_id(0), 1] = function(a[global_id(0), 1])

    apply.simulate(2)(a := np.full((2, 2), 3, np.int16), lambda x: x * 200)
    assert a.tolist() == [[3, 120_000 - 2 * 65536]] * 2


@pytest.mark.parametrize("last", ["pass", "{}.clear()"])
@pytest.mark.parametrize(("group", "message"), [(None, "needs group="), (4, "does not divide")])
def test_a_barrier_needs_whole_groups(last, group, message):
    kernel = clraw.kernel(f"def wait():\n    barrier()\n    {last}")
    with pytest.raises(ValueError, match=message):
        kernel.simulate(6, group)()


def test_a_kernel_with_no_function_says_so():
    for kernel in (clraw.kernel(axpy.ir), pickle.loads(pickle.dumps(axpy))):
        with pytest.raises(TypeError, match="has no Python function to run"):
            kernel.simulate(4)


def test_nothing_of_it_is_loaded_until_it_is_used():
    code = """
        import sys, clraw
        clraw.kernel("def f(a: Array[f32]): a[0] = 1").source("opencl")
        print([name for name in sys.modules if "simulation" in name or name == "numpy"])
    """
    assert output_of(code) == "[]\n"
