"""Run a compute shader through the raw layer, on `desktop` GL or `es`, and print JSON of it."""

import json
import sys
from ctypes import byref, c_char_p, c_float, c_int32, c_uint32, c_void_p, memmove, sizeof

from clraw.api import egl, opengl

SHADER = b"""
layout(local_size_x = 2) in;
layout(std430, binding = 0) buffer Data { float x[]; };
uniform float by;
void main() { x[gl_GlobalInvocationID.x] *= by; }
"""


def open_display():
    extensions = egl.extensions()
    devices, count = (c_void_p * 16)(), c_int32()
    assert extensions.eglQueryDevicesEXT(len(devices), devices, byref(count))
    for device in devices[: count.value]:
        display = extensions.eglGetPlatformDisplayEXT(egl.EGL_PLATFORM_DEVICE_EXT, device, None)
        if egl.api.eglInitialize(display, None, None):
            return display
    sys.exit("no EGL device starts")


def make_current(es):
    display = open_display()
    assert egl.api.eglBindAPI(egl.EGL_OPENGL_ES_API if es else egl.EGL_OPENGL_API)
    wanted = {
        egl.EGL_CONTEXT_MAJOR_VERSION: 3 if es else 4,
        egl.EGL_CONTEXT_MINOR_VERSION: 1 if es else 3,
        egl.EGL_CONTEXT_OPENGL_DEBUG: egl.EGL_TRUE,
    }
    attributes = (c_int32 * 7)(*(item for pair in wanted.items() for item in pair), egl.EGL_NONE)
    context = egl.api.eglCreateContext(display, egl.EGL_NO_CONFIG_KHR, None, attributes)
    assert context != egl.EGL_NO_CONTEXT, egl.error_name(egl.api.eglGetError())
    assert egl.api.eglMakeCurrent(display, egl.EGL_NO_SURFACE, egl.EGL_NO_SURFACE, context)
    assert egl.api.eglGetCurrentContext() == context


def halve(gl, header, values):
    shader, program = gl.glCreateShader(opengl.GL_COMPUTE_SHADER), gl.glCreateProgram()
    gl.glShaderSource(shader, 2, (c_char_p * 2)(header, SHADER), None)
    gl.glCompileShader(shader)
    gl.glAttachShader(program, shader)
    gl.glLinkProgram(program)
    gl.glUseProgram(program)
    location = gl.glGetProgramResourceLocation(program, opengl.GL_UNIFORM, b"by")
    gl.glProgramUniform1f(program, location, 0.5)

    target, buffer = opengl.GL_SHADER_STORAGE_BUFFER, c_uint32()
    data = (c_float * len(values))(*values)
    gl.glGenBuffers(1, byref(buffer))
    gl.glBindBufferBase(target, 0, buffer.value)
    gl.glBufferData(target, sizeof(data), data, opengl.GL_DYNAMIC_READ)
    gl.glDispatchCompute(len(data) // 2, 1, 1)
    gl.glMemoryBarrier(opengl.GL_BUFFER_UPDATE_BARRIER_BIT)
    memmove(
        data, gl.glMapBufferRange(target, 0, sizeof(data), opengl.GL_MAP_READ_BIT), sizeof(data)
    )
    assert gl.glUnmapBuffer(target)
    return list(data)


def main(es):
    make_current(es)
    gl = opengl.GL(egl.get_proc_address)
    kinds = []
    callback = opengl.DebugCallback(lambda source, kind, *rest: kinds.append(kind))
    set_callback = gl.glDebugMessageCallbackKHR if es else gl.glDebugMessageCallback
    set_callback(callback, None)
    gl.glEnable(opengl.GL_DEBUG_OUTPUT_SYNCHRONOUS)

    data = halve(gl, b"#version 310 es\n" if es else b"#version 430\n", [1, 2, 3, 4])
    errors = [gl.glGetError()]
    gl.glEnable(opengl.GL_FLOAT)
    errors.append(gl.glGetError())
    set_callback(None, None)
    return {
        "version": gl.glGetString(opengl.GL_VERSION).decode(),
        "data": data,
        "errors": [opengl.error_name(code) for code in errors],
        "error_messages": kinds.count(opengl.GL_DEBUG_TYPE_ERROR),
    }


if __name__ == "__main__":
    print(json.dumps(main(es=sys.argv[1] == "es")))
