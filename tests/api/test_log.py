"""CLRAW_LOG=calls."""

import ctypes
import logging
import re
from collections import Counter

import pytest
from support import BACKENDS, run_python

from clraw.api import egl, opencl, opengl

WORK = """
    import sys, clraw, kernels, support
    ctx = support.open_context(sys.argv[1])
    data, add = ctx.zeros(4, clraw.u32), kernels.Kernels(ctx, sys.argv[1]).add.over(4)
    for amount in range(5):
        add(data, amount)
        ctx.finish()
    print(data.tolist(), "clraw.api._log" in sys.modules)
"""


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_call_is_logged_on_the_fast_paths_too(backend):
    done = run_python(WORK, backend, CLRAW_LOG="calls")
    assert (done.returncode, done.stdout) == (0, "[10, 10, 10, 10] True\n"), done.stderr[-2000:]
    calls = Counter(re.findall(r"(?m)^clraw \[.*?\] (\w+)\(", done.stderr))
    results = Counter(re.findall(r"(?m)^clraw \[.*?\] (\w+) -> ", done.stderr))
    if backend == "cl":
        assert calls == results
        assert done.stderr.count("global_work_size=[4], local_work_size=[1]") == 5
        assert "arg_index=1, arg_size=4, arg_value=<04 00 00 00>" in done.stderr
        assert re.search(r"Kernel\(command_queue=0x\w+, kernel=0x\w+, .*event=NULL", done.stderr)
    else:
        assert done.stderr.count("glDispatchCompute(groups_x=4, groups_y=1, groups_z=1)") == 5
        assert "count=1, value=[4])" in done.stderr
        assert results["eglMakeCurrent"]
    assert "cparam" not in done.stderr


def test_off_it_leaves_the_drivers_own_functions():
    done = run_python(WORK + "    print(type(clraw.api.opencl.api.clFlush))", "cl", CLRAW_LOG="")
    assert done.stdout.split()[-3:] == ["False", "<class", "'clraw.api._table._Function'>"]
    assert "clraw [" not in done.stderr


def test_an_unknown_value_is_refused():
    done = run_python("import clraw; clraw.default_context()", CLRAW_LOG="all")
    assert "ValueError: CLRAW_LOG is 'all': set it to 'calls'" in done.stderr


def test_a_call_that_crashes_is_the_last_line():
    code = """
        import ctypes, resource
        from clraw.api import opencl
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        abort = ctypes.cast(ctypes.CDLL(None).abort, ctypes.c_void_p).value
        opencl.OpenCL(lambda name: abort).clFinish(16)
    """
    done = run_python(code, CLRAW_LOG="calls")
    assert done.returncode < 0
    assert done.stderr.endswith("clFinish(command_queue=0x10)\n")


@pytest.fixture
def lines_of(monkeypatch, caplog):
    """Calls a function that only returns `result`, and gives the two lines."""
    monkeypatch.setenv("CLRAW_LOG", "calls")
    monkeypatch.setattr(logging.getLogger("clraw.calls"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("clraw.calls"), "propagate", False)

    def call(name, *args, result=0):
        fake = ctypes.CFUNCTYPE(ctypes.c_ssize_t)(lambda: result)
        table = {"cl": opencl.OpenCL, "gl": opengl.GL, "eg": egl.EGL}[name[:2]]
        getattr(table(lambda _: ctypes.cast(fake, ctypes.c_void_p).value), name)(*args)
        return caplog.messages[-2:]

    return call


NOWHERE = (ctypes.c_int * 4).from_address(16)
RGBA8 = opencl.cl_image_format(opencl.CL_RGBA, opencl.CL_UNORM_INT8)


def numbers(*values):
    return (ctypes.c_uint32 * len(values))(*values)


@pytest.mark.parametrize(
    ("name", "args", "shown"),
    [
        ("clCreateBuffer", (1, 1 | 32 | 1 << 40, 8, 16, None), "COPY_HOST_PTR|0x10000000000,"),
        ("clGetDeviceInfo", (1, 0x102B, 0, None, None), "param_name=CL_DEVICE_NAME,"),
        ("clGetDeviceInfo", (1, 0x7777, 0, None, None), "param_name=0x7777,"),
        ("clCreateKernel", (1, b"a\n\xff", None), "kernel_name='a\\n\ufffd',"),
        ("clCreateKernel", (1, b"a" * 9999, None), f"'{'a' * 120}'... (9999 bytes),"),
        ("clSetKernelArg", (1, 0, 99, bytes(99)), f"<{'00 ' * 16}... (99 bytes)>)"),
        ("glMemoryBarrier", (0x2200,), "GL_BUFFER_UPDATE_BARRIER_BIT|GL_SHADER_STORAGE_BARRIER"),
        ("glTexParameteri", (0xDE1, 0x2801, 0x2600), "MIN_FILTER, value=GL_NEAREST)"),
        ("glDeleteBuffers", (99, numbers(*range(99))), "14, 15, ... (99 items)])"),
        ("eglCreateContext", (1, 2, 0, numbers(0x3038)), "NULL, attributes=[EGL_NONE])"),
        (
            "clCreateImage",
            (1, 1, ctypes.byref(RGBA8), None, None, None),
            "data_type=CL_UNORM_INT8},",
        ),
        # Counts that lie, and addresses that lead nowhere.
        ("glDeleteBuffers", (2**30, ctypes.byref(numbers(1, 2, 3), 4)), "buffers=[2, 3])"),
        ("glProgramUniform4fv", (1, 0, 2**30, b"\0\0\x80?!"), "value=[1.0])"),
        ("clSVMFree", (1, NOWHERE), "=<c_int_Array_4 at 0x10>)"),
        ("clSVMFree", (1, ctypes.byref(NOWHERE)), "=0x10)"),
        ("clCreateKernel", (1, 16, None), "kernel_name=0x10,"),
        ("clCreateKernel", (1, ctypes.c_char_p(16), None), "kernel_name=0x10,"),
        ("glShaderSource", (1, 2, (ctypes.c_char_p * 2)(16, b"x"), None), "=[0x10, 'x'],"),
        ("glShaderSource", (1, 1, ctypes.byref(ctypes.c_char_p(16)), None), "strings=[0x10],"),
    ],
)
def test_arguments_are_decoded(lines_of, name, args, shown):
    assert shown in lines_of(name, *args)[0]


def test_results_and_errors_have_names(lines_of):
    assert lines_of("clFinish", 1, result=-36)[1] == "clFinish -> CL_INVALID_COMMAND_QUEUE"
    assert lines_of("glGetError", result=0x501)[1] == "glGetError -> GL_INVALID_VALUE"
    assert lines_of("eglGetError", result=0x3002)[1] == "eglGetError -> EGL_BAD_ACCESS"
    assert lines_of("eglTerminate", 1)[1] == "eglTerminate -> EGL_FALSE"


def test_a_failed_creation_shows_its_error():
    code = "import clraw.cl._driver as d; d.create(d.c.api.clCreateBuffer, None, 0, 1, None)"
    line = "clCreateBuffer -> NULL, errcode_ret=[CL_INVALID_CONTEXT]"
    assert line in run_python(code, CLRAW_LOG="calls").stderr
