"""The declarations match the Khronos headers, and the checker notices when they do not."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
HEADERS = ["CL/cl.h", "EGL/egl.h", "GL/glx.h", "GL/glcorearb.h", "GLES3/gl32.h"]

# The file under clraw/api, its text, the damage, and how a line of the report must start.
DAMAGE = {
    "argument type": (
        "opencl/_programs.py",
        "arg_size: size_t",
        "arg_size: cl_uint",
        "clSetKernelArg: is not",
    ),
    "argument sign": (
        "opengl/_runtime.py",
        "groups_y: GLuint",
        "groups_y: GLint",
        "glDispatchCompute: is not",
    ),
    "pointer target": (
        "egl/_functions.py",
        "major: Pointer[EGLint]",
        "major: Pointer[EGLAttrib]",
        "eglInitialize: is not",
    ),
    "argument count": ("glx.py", "read: GLXDrawable, ", "", "glXMakeContextCurrent: is not"),
    "result type": (
        "opengl/_buffers.py",
        "Returned[Pointer[void]]",
        "GLuint",
        "glMapBufferRange: is not",
    ),
    "integer bound as a pointer": (
        "egl/_functions.py",
        "eglGetError(self) -> EGLint",
        "eglGetError(self) -> Returned[EGLint]",
        "EGLint: does not pass as c_void_p",
    ),
    "extension function": (
        "opencl/_extensions.py",
        "length: size_t",
        "length: cl_int",
        "clCreateProgramWithILKHR: is not",
    ),
    "function name": ("opengl/_runtime.py", "glFinish", "glFinnish", "glFinnish: is not"),
    "typedef width": (
        "opencl/_types.py",
        "cl_map_flags = cl_bitfield",
        "cl_map_flags = cl_uint",
        "cl_map_flags: does not pass as",
    ),
    "typedef sign": (
        "opencl/_types.py",
        "cl_build_status = cl_int",
        "cl_build_status = cl_uint",
        "cl_build_status: does not pass as",
    ),
    "typedef kind": (
        "opengl/_types.py",
        "ctypes.c_float",
        "ctypes.c_int32",
        "GLfloat: does not pass as",
    ),
    "constant value": (
        "opengl/_constants.py",
        "0x91B9",
        "0x91B8",
        "GL_COMPUTE_SHADER: is not 0x91b8",
    ),
    "constant sign": ("opengl/_constants.py", "2**64 - 1", "-1", "GL_TIMEOUT_IGNORED: is not -1"),
    "constant name": ("egl/_constants.py", "EGL_WIDTH", "EGL_WIDHT", "EGL_WIDHT: is not"),
    "null constant": (
        "egl/_constants.py",
        "EGL_FALSE = 0",
        "EGL_FALSE = None",
        "EGL_FALSE: is not None",
    ),
    "macro": (
        "opencl/_versions.py",
        "version & CL_VERSION_PATCH_MASK",
        "version & 0xFF",
        "CL_VERSION_PATCH(",
    ),
    "struct size": (
        "opencl/_types.py",
        "c_char * 64",
        "c_char * 32",
        "cl_name_version: is not 36 bytes",
    ),
    "struct order": (
        "opencl/_types.py",
        '("origin", ctypes.c_size_t), ("size",',
        '("size", ctypes.c_size_t), ("origin",',
        "cl_buffer_region.origin: is not",
    ),
    "field hidden by padding": (
        "opencl/_types.py",
        '"image_type", ctypes.c_uint32',
        '"image_type", ctypes.c_uint64',
        "cl_image_desc.image_type: is not",
    ),
    "callback": ("opencl/_types.py", "status: cl_int, ", "", "clSetEventCallback: is not"),
    "missing function": (
        "opencl/_programs.py",
        "def clUnloadCompiler",
        "def _clUnloadCompiler",
        "clUnloadCompiler: is not declared",
    ),
    "missing GL sharing": (
        "opencl/_tables.py",
        "GLSharing, GLSharingExtras):",
        "GLSharing):",
        "clGetGLContextInfoKHR: is not declared",
    ),
    "missing constant": (
        "opencl/_constants.py",
        "CL_sRGBx = 0x10C0",
        "",
        "CL_sRGBx: is not declared",
    ),
    "missing typedef": (
        "opencl/_types.py",
        "cl_channel_order = cl_uint",
        "",
        "cl_channel_order: is not declared",
    ),
}


@pytest.fixture(scope="module")
def headers(compile_c):
    compile_c("".join(f"#include <{header}>\n" for header in HEADERS), "-E")


def check(root, *apis, **environment):
    command = [sys.executable, root / "tools" / "check_headers.py", *apis]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


@pytest.mark.usefixtures("headers")
def test_the_declarations_match():
    result = check(ROOT)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.usefixtures("headers")
@pytest.mark.parametrize(("file", "right", "wrong", "expected"), DAMAGE.values(), ids=DAMAGE)
def test_a_wrong_declaration_is_caught(tmp_path, file, right, wrong, expected):
    shutil.copytree(ROOT / "clraw", tmp_path / "clraw", ignore=shutil.ignore_patterns("*.pyc"))
    (tmp_path / "tools").mkdir()
    shutil.copy(ROOT / "tools" / "check_headers.py", tmp_path / "tools")
    path = tmp_path / "clraw" / "api" / file
    assert right in path.read_text()
    path.write_text(path.read_text().replace(right, wrong, 1))

    api = Path(file).parts[0].removesuffix(".py")
    result = check(tmp_path, api)

    assert (result.returncode, result.stderr) == (1, "")
    lines = result.stdout.splitlines()
    assert any(line.startswith(f"{api}: {expected}") for line in lines), lines
    assert len(lines) <= 3, "one mistake must not drag other declarations down"


@pytest.mark.parametrize("compiler", ["no-such-compiler", "cc -nostdinc"])
def test_being_unable_to_check_is_not_a_pass(compiler):
    result = check(ROOT, CC=compiler)
    assert (result.returncode, result.stdout) == (2, "")
    assert "apt install" in result.stderr
