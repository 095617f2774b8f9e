"""Function tables bind on first use through any lookup, and describe themselves."""

import ctypes
import inspect
import pydoc

import pytest

from clraw._base.errors import Unsupported
from clraw.api import FunctionTable, egl, opencl, opengl


def address(function):
    return ctypes.cast(function, ctypes.c_void_p).value


@ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_uint32)
def successor(value):
    return value + 1


def test_a_function_is_looked_up_once_and_only_when_used():
    asked = []
    gl = opengl.GL(get_proc_address=lambda name: asked.append(name) or address(successor))
    assert asked == []
    assert [gl.glCreateShader(1), gl.glCreateShader(0xFFFFFFFE)] == [2, 0xFFFFFFFF]
    assert asked == ["glCreateShader"]


def test_a_failed_lookup_is_tried_again():
    # Some lookups answer only while a context is current.
    found = {}
    gl = opengl.GL(found.get)
    create = gl.glCreateShader
    with pytest.raises(Unsupported, match="glCreateShader"):
        create(1)
    found["glCreateShader"] = address(successor)
    assert create(1) == gl.glCreateShader(1) == 2


@pytest.mark.parametrize("keep_gil", [False, True])
def test_a_bare_copy_leaves_the_checked_function_alone(keep_gil):
    gl = opengl.GL(lambda name: address(successor))
    checked = gl.glCreateShader
    bare = gl.bare("glCreateShader", keep_gil=keep_gil)
    assert (bare(4), bare.argtypes) == (5, None)
    with pytest.raises(ctypes.ArgumentError):
        checked(b"4")


def test_egl_and_its_extensions_take_a_callers_lookup():
    asked = []

    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
    def get_proc_address(name):
        asked.append(name)
        return address(successor)

    table = egl.EGL({"eglGetProcAddress": address(get_proc_address)}.get)
    assert address(egl.extensions(table).eglQueryDevicesEXT) == address(successor)
    assert asked == [b"eglQueryDevicesEXT"]


@pytest.mark.parametrize("found", [address(successor), None], ids=["bound", "missing"])
def test_signature_and_help_give_the_c_declaration(found):
    function = opencl.OpenCL(lambda name: found).clSetUserEventStatus
    assert list(inspect.signature(function).parameters) == ["event", "execution_status"]
    text = pydoc.plain(pydoc.render_doc(function))
    assert "clSetUserEventStatus(event: cl_event, execution_status: cl_int) -> cl_int" in text


def test_a_stub_without_c_types_is_refused():
    class Sloppy(FunctionTable):
        def untyped(self, value) -> None: ...
        def python_typed(self, value: int) -> None: ...

    table = Sloppy(lambda name: address(successor))
    with pytest.raises(TypeError, match="no C type for value"):
        table.untyped(1)
    with pytest.raises(TypeError, match="not a C type"):
        table.python_typed(1)


@pytest.mark.parametrize(
    ("api", "code", "name"),
    [
        (opencl, 0, "CL_SUCCESS"),
        (opencl, -30, "CL_INVALID_VALUE"),
        (opencl, -9999, "unknown OpenCL error -9999"),
        (egl, 0x3002, "EGL_BAD_ACCESS"),
        (egl, 0x3038, "unknown EGL error 0x3038"),
        (opengl, 0x0502, "GL_INVALID_OPERATION"),
        (opengl, 1, "unknown GL error 0x1"),
    ],
)
def test_error_names(api, code, name):
    assert api.error_name(code) == name
