"""The raw layer alone computes on the real drivers."""

import contextlib
import json
import threading
from ctypes import byref, c_char_p, c_int32, c_size_t, c_uint32, c_void_p, sizeof
from pathlib import Path

import pytest

from clraw.api import opencl
from clraw.api.opencl import api

SOURCE = b"kernel void scale(global int *x, int by) { x[get_global_id(0)] *= by; }"


def ok(status):
    assert opencl.error_name(status) == "CL_SUCCESS"


@pytest.fixture
def platform_and_device():
    platforms, count, device = (c_void_p * 16)(), c_uint32(), c_void_p()
    ok(api.clGetPlatformIDs(len(platforms), platforms, byref(count)))
    for platform in platforms[: count.value]:
        if not api.clGetDeviceIDs(platform, opencl.CL_DEVICE_TYPE_ALL, 1, byref(device), None):
            return platform, device
    pytest.fail("no OpenCL platform has a device")


@pytest.fixture
def create():
    with contextlib.ExitStack() as releases:

        def call(function, *args, release):
            status = c_int32(1)
            handle = function(*args, byref(status))
            ok(status.value)
            releases.callback(release, handle)
            return handle

        yield call


def test_opencl_runs_a_kernel_and_calls_back(platform_and_device, create):
    _, device = platform_and_device
    context = create(
        api.clCreateContext, None, 1, byref(device), None, None, release=api.clReleaseContext
    )
    queue = create(api.clCreateCommandQueue, context, device, 0, release=api.clReleaseCommandQueue)
    program = create(
        api.clCreateProgramWithSource,
        context,
        1,
        byref(c_char_p(SOURCE)),
        None,
        release=api.clReleaseProgram,
    )
    ok(api.clBuildProgram(program, 0, None, b"", None, None))
    kernel = create(api.clCreateKernel, program, b"scale", release=api.clReleaseKernel)
    data = (c_int32 * 4)(1, 2, 3, 4)
    flags = opencl.CL_MEM_COPY_HOST_PTR
    buffer = create(
        api.clCreateBuffer, context, flags, sizeof(data), data, release=api.clReleaseMemObject
    )

    event, called, seen = c_void_p(), threading.Event(), []
    callback = opencl.EventCallback(lambda *args: seen.append(args) or called.set())
    ok(api.clSetKernelArg(kernel, 0, sizeof(c_void_p), byref(c_void_p(buffer))))
    ok(api.clSetKernelArg(kernel, 1, 4, byref(c_int32(-3))))
    size = byref(c_size_t(len(data)))
    ok(api.clEnqueueNDRangeKernel(queue, kernel, 1, None, size, None, 0, None, byref(event)))
    ok(api.clSetEventCallback(event, opencl.CL_COMPLETE, callback, 99))
    ok(api.clEnqueueReadBuffer(queue, buffer, opencl.CL_TRUE, 0, sizeof(data), data, 0, None, None))

    assert called.wait(30)
    ok(api.clReleaseEvent(event))
    assert list(data) == [-3, -6, -9, -12]
    assert seen == [(event.value, opencl.CL_COMPLETE, 99)]


def test_a_platforms_own_extension_function_runs(platform_and_device):
    platform, _ = platform_and_device
    platforms, count = (c_void_p * 16)(), c_uint32()
    ok(opencl.extensions(platform).clIcdGetPlatformIDsKHR(len(platforms), platforms, byref(count)))
    assert platform in platforms[: count.value]


@pytest.mark.parametrize("flavour", ["desktop", "es"])
def test_headless_egl_runs_a_compute_shader(run_python, flavour):
    report = json.loads(run_python(Path(__file__).with_name("headless_compute.py"), flavour))
    assert report["version"].startswith("OpenGL ES") == (flavour == "es")
    assert report["data"] == [0.5, 1.0, 1.5, 2.0]
    assert report["errors"] == ["GL_NO_ERROR", "GL_INVALID_ENUM"]
    assert report["error_messages"] == 1


def test_glx_sees_no_context_in_a_new_process(run_python, compile_c):
    # A headless machine needs no GLX, but one that has its header has the library too.
    compile_c("#include <GL/glx.h>", "-E")
    code = "from clraw.api import glx; print(glx.api.glXGetCurrentContext())"
    assert run_python("-c", code).split() == ["None"]
