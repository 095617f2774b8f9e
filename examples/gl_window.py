"""Compute a texture in a GLFW window's own context, for ModernGL to draw.

This needs `pip install glfw moderngl numpy`.
"""

import argparse
import sys
from typing import Any

import glfw
import moderngl
import numpy as np

from clraw import gl

RIPPLES = """
layout(local_size_x = 8, local_size_y = 8) in;
layout(rgba8, binding = 0) writeonly uniform image2D canvas;
uniform float phase;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID);
    float wave = distance(vec2(at), vec2(imageSize(canvas)) / 2.0) / 8.0 - phase;
    imageStore(canvas, at, vec4(0.5 + 0.5 * cos(wave + vec3(0, 1, 2)), 1));
}
"""
ONE_BIG_TRIANGLE = """#version 330
out vec2 place;
void main() {
    place = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0;
    gl_Position = vec4(place * 2.0 - 1.0, 0, 1);
}
"""
TEXTURED = """#version 330
uniform sampler2D canvas;
in vec2 place;
out vec4 colour;
void main() { colour = texture(canvas, place); }
"""
WIDTH, HEIGHT = 480, 320


def open_window() -> Any:
    if not glfw.init():
        sys.exit("GLFW found no display.")
    glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 4)
    glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, 3)
    glfw.window_hint(glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE)
    glfw.window_hint(glfw.RESIZABLE, False)
    if not (window := glfw.create_window(WIDTH, HEIGHT, "clraw", None, None)):
        sys.exit("GLFW could not open a window with GL 4.3.")
    glfw.make_context_current(window)
    glfw.swap_interval(1)
    return window


def check(drawn: bytes, phase: float) -> None:
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    wave = np.hypot(x - WIDTH / 2, y - HEIGHT / 2) / 8 - phase
    wanted = 255 * (0.5 + 0.5 * np.cos(wave[..., None] + np.arange(3)))
    if not np.allclose(np.frombuffer(drawn, np.uint8), wanted.ravel(), atol=2):
        sys.exit("The window's pixels are wrong.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, help="draw this many, check each, and stop")
    frames = parser.parse_args().frames

    window = open_window()
    toolkit = moderngl.create_context()
    texture = toolkit.texture((WIDTH, HEIGHT), 4)
    texture.use()
    program = toolkit.program(vertex_shader=ONE_BIG_TRIANGLE, fragment_shader=TEXTURED)
    triangle = toolkit.vertex_array(program, [])

    with gl.Context.from_current(glfw.get_proc_address) as ctx:
        canvas = ctx.image_from_handle(texture.glo)
        paint = ctx.build(RIPPLES).main.over(canvas)
        frame = 0
        while frame != frames and not glfw.window_should_close(window):
            paint(canvas, phase=frame / 10)
            triangle.render(vertices=3)  # with the toolkit's bindings just as it left them
            if frames:
                check(toolkit.screen.read(), phase=frame / 10)
            glfw.swap_buffers(window)
            glfw.poll_events()
            frame += 1

    glfw.terminate()
    print(f"Drew {frame} frames on {ctx.device.name}.")


if __name__ == "__main__":
    main()
