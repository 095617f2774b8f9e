"""Short ways to write a shader, to call GL directly, and to start a window system."""

import contextlib
import ctypes
import importlib.util
import os
import shutil
import subprocess

from support import need

from clraw import i32
from clraw.api import egl, opengl

raw = opengl.GL(egl.get_proc_address)

DOUBLE = """
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Numbers { int numbers[]; };
void main() { numbers[gl_GlobalInvocationID.x] *= 2; }
"""


def shader(ctx, declarations, body="", **options):
    """A kernel with groups of one. Having no #version, it builds on GL and GLES."""
    text = f"layout(local_size_x = 1) in;\n{declarations}\nvoid main() {{ {body} }}"
    return ctx.build(text, **options).main


def evaluate(ctx, declarations, expressions, **arguments):
    """The values that expressions have in a shader, as floats."""
    stores = "".join(f"results[{at}] = float({it});" for at, it in enumerate(expressions))
    block = "layout(std430) writeonly buffer Results { float results[]; };"
    results = ctx.zeros(len(expressions), "float32")
    shader(ctx, f"{declarations}\n{block}", stores).over(1)(results=results, **arguments)
    return results.tolist()


def params_of(kernel):
    return {param.name: param for param in kernel.params}


def works(ctx):
    numbers = ctx.buffer([1, 2, 3], i32)
    ctx.build(DOUBLE).main.over(3)(numbers)
    return numbers.tolist() == [2, 4, 6]


def reply(function, *args):
    """What a GL function stores through its last parameter."""
    cell = ctypes.c_int32()
    function(*args, ctypes.byref(cell))
    return cell.value


def need_module(name):
    need(importlib.util.find_spec(name), name)


@contextlib.contextmanager
def x_server():
    """The DISPLAY of a new Xvfb, for GLFW."""
    need_module("glfw")
    need(shutil.which("Xvfb"), "Xvfb")
    reader, writer = os.pipe()
    command = ["Xvfb", "-displayfd", str(writer), "-nolisten", "tcp", "-screen", "0", "800x600x24"]
    with subprocess.Popen(command, pass_fds=[writer]) as server, open(reader) as announcement:
        os.close(writer)
        try:
            number = announcement.readline().strip()
            assert number, "Xvfb did not start"
            yield f":{number}"
        finally:
            server.terminate()
