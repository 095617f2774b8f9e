"""The ways to write a kernel down, and to send it elsewhere."""

from __future__ import annotations

import enum
import math
import multiprocessing
import pickle
import types
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from support import output_of

import clraw
from clraw import Array, f32, i32, u8

GAIN = np.float32(0.1)
WEIGHTS = np.int16([[1, -2], [3, -4]])
SETTINGS = types.SimpleNamespace(offset=5)


class Mode(enum.IntEnum):
    LOUD = 7


@clraw.kernel
def saxpy(y: Array[f32], x: Array[f32], a: f32):
    """Adds a multiple of x to y."""
    i = clraw.global_id(0)
    y[i] += defined_later(a, x[i])


@clraw.function
def defined_later(a, b):
    return a * b


def filled(ctx, kernel, dtype=np.int32, size=4):
    out = np.zeros(size, dtype)
    kernel.over(size, on=ctx)(out)
    return out.tolist()


def adder(dtype, amount):
    @clraw.function
    def added(x: dtype) -> dtype:
        return x + amount

    @clraw.kernel
    def add(out: Array[dtype]):
        out[clraw.global_id(0)] = added(clraw.global_id(0))

    return add


def test_a_closure_gives_constants_types_and_helpers(ctx):
    one, other = adder(u8, 254), adder(np.float32, 0.5)
    assert filled(ctx, one, u8) == [254, 255, 0, 1]
    assert filled(ctx, other, f32) == [0.5, 1.5, 2.5, 3.5]


def test_a_loop_that_defines_kernels_needs_a_factory(ctx):
    kernels = []
    for value in (1, 2):

        @clraw.kernel
        def store(out: Array[i32]):
            out[clraw.global_id(0)] = value  # noqa: B023

        kernels.append(store)
    assert filled(ctx, kernels[1]) == [2] * 4
    with pytest.raises(clraw.StateError, match="value has changed from 1 to 2"):
        filled(ctx, kernels[0])


def test_constants_of_every_kind(ctx):
    @clraw.kernel
    def constants(out: Array[f32]):
        i = clraw.global_id(0)
        out[i] = WEIGHTS[i // 2, i % 2] + WEIGHTS.shape[0] + SETTINGS.offset + Mode.LOUD
        if i == 3:
            out[i] = GAIN * np.float32(math.pi)

    assert filled(ctx, constants, f32) == [15, 12, 17, GAIN * np.float32(math.pi)]


def test_text_sees_the_callers_names_and_its_own(ctx):
    start = 10  # noqa: F841
    text = """
        from math import sqrt
        STEP = 3

        @clraw.kernel
        def steps(out: "Array[int]"):
            out[global_id(0)] = term(global_id(0))

        @clraw.function
        def term(i):
            return start + defined_later(i, STEP) + sqrt(4)
    """
    assert filled(ctx, clraw.kernel(text)) == [12, 15, 18, 21]


def test_a_kernel_describes_itself_and_hides_what_the_compiler_adds():
    @clraw.kernel
    def described(out: Array[f32, 2], image: clraw.Image["r32f"], a: Array[u8], n: int):  # noqa: F821, UP037
        assert n < len(a)
        out[0, 0] = image[0, 0] + out.shape[1]

    assert [(it.name, it.kind, it.dtype, it.writable) for it in described.params] == [
        ("out", "buffer", f32, True),
        ("image", "image", f32, False),
        ("a", "buffer", u8, False),
        ("n", "value", i32, False),
    ]
    assert (saxpy.__name__, saxpy.__doc__) == ("saxpy", "Adds a multiple of x to y.")
    assert repr(saxpy) == "<clraw.kernel saxpy>"


def test_python_can_call_a_helper_but_not_a_kernel():
    assert defined_later(2, 3) == 6
    with pytest.raises(TypeError, match=r"saxpy\.over\(size\)"):
        saxpy(1, 2, 3)
    with pytest.raises(RuntimeError, match="only inside a kernel"):
        clraw.global_id(0)


def test_kernels_and_launches_pickle(ctx):
    for kernel in (adder(i32, 1), clraw.kernel("def f(a: Array[i32]): a[global_id(0)] = 3")):
        wanted = filled(ctx, kernel)
        copy, launch = pickle.loads(pickle.dumps((kernel, kernel.over(4))))
        out = ctx.zeros(4, i32)
        launch(out)
        assert filled(ctx, copy) == out.tolist() == wanted
        assert (copy.source("glsl"), copy.__name__) == (kernel.source("glsl"), kernel.__name__)


def test_a_closure_runs_in_a_spawned_worker(monkeypatch, request):
    monkeypatch.syspath_prepend(request.config.rootpath / "tests")
    from lang.helpers import run_on_zeros

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(run_on_zeros, adder(i32, 5), 3).result() == [5, 6, 7]


def test_text_needs_no_driver_and_a_launch_no_numpy():
    code = """
        import sys
        sys.modules["numpy"] = None
        libraries = []
        sys.addaudithook(lambda event, args: event == "ctypes.dlopen" and libraries.append(args[0]))
        import array, clraw

        kernel = clraw.kernel("def f(a: Array[f32]): a[global_id(0)] = math.exp(f32(0)) // 1")
        print(all(map(kernel.source, ["opencl", "glsl", "gles"])), any(libraries))
        out = array.array("f", [0, 0])
        kernel.over(2)(out)
        print(*out)
    """
    assert output_of(code).split() == ["True", "False", "1.0", "1.0"]


def test_a_function_with_no_source_is_told_to_pass_text():
    scope = {}
    exec("def lost(a): pass", scope)
    with pytest.raises(clraw.BuildError, match=r"pass its text to clraw\.kernel"):
        clraw.kernel(scope["lost"])
