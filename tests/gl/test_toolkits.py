"""Beside ModernGL on EGL and GLFW on GLX, each in a process of its own."""

import textwrap

import pytest
from gl.helpers import need_module, x_server
from support import output_of

PRELUDE = """
import gc, sys
from concurrent.futures import ThreadPoolExecutor
import clraw
from clraw import gl
from clraw.gl._thread.current import current_native
from gl.helpers import raw, shader, works
from gl.toolkits import bind_everything, open_toolkit, watcher
from gl.workout import work_out
toolkit = open_toolkit(sys.argv[1])
native = current_native()
"""


@pytest.fixture(scope="module")
def display():
    with x_server() as name:
        yield name


@pytest.fixture(params=["moderngl", "glfw"])
def beside_toolkit(request):
    need_module("moderngl")
    window = {"DISPLAY": request.getfixturevalue("display")} if request.param == "glfw" else {}
    return lambda code: output_of(PRELUDE + textwrap.dedent(code), request.param, **window).split()


@pytest.mark.fault
def test_an_adopted_context_is_left_as_it_was_found(beside_toolkit):
    assert (
        beside_toolkit("""
        for prepare in (lambda toolkit: None, bind_everything):
            prepare(toolkit)
            check = watcher()
            with gl.Context.from_current() as ctx:
                work_out(ctx, check)
                with ctx.current():
                    work_out(ctx, check)
                with ctx.empty_image((2, 2, 2), "r32f", ndim=3) as volume:
                    ctx.image_from_handle(volume.handle)
                print(ctx.handle == native.context)
            check()
        print(current_native() == native)
    """)
        == ["True"] * 3
    )


@pytest.mark.fault
def test_our_own_context_works_beside_it(beside_toolkit):
    assert (
        beside_toolkit("""
        bind_everything(toolkit)
        check = watcher()
        for es in (False, True):
            with gl.Context(es=es) as ctx:
                work_out(ctx, check)
                with ctx.current():
                    print(current_native().context == ctx.handle, works(ctx))
                print(current_native() == native)
                check()
    """)
        == ["True"] * 6
    )


def test_the_toolkit_sees_what_a_launch_wrote_and_keeps_its_objects(beside_toolkit):
    assert beside_toolkit("""
        texture = toolkit.texture((2, 1), 4)
        with gl.Context.from_current() as ctx:
            canvas = "layout(rgba8) writeonly uniform image2D canvas;"
            store = "imageStore(canvas, ivec2(gl_GlobalInvocationID), vec4(1, 0, 0.2, 1));"
            with ctx.image_from_handle(texture.glo) as image:
                shader(ctx, canvas, store).over(image)(canvas=image)
                print(texture.read().hex())
            ctx.image_from_handle(texture.glo)
            ours = ctx.zeros(4, "int32")
            name = ours.handle
        del ctx, image, ours
        gc.collect()
        print(texture.read().hex(), toolkit.error, raw.glIsBuffer(name))
    """) == ["ff0033ff" * 2, "ff0033ff" * 2, "GL_NO_ERROR", "0"]


def test_an_adopted_context_is_refused_to_other_threads_while_it_is_current(beside_toolkit):
    assert beside_toolkit("""
        ctx = gl.Context.from_current()
        with ThreadPoolExecutor(1) as thread:
            print(type(thread.submit(works, ctx).exception()).__name__, works(ctx))
            numbers = [ctx.zeros(1, "int32")]
            name = numbers[0].handle
            thread.submit(numbers.clear).result()
        ctx.finish()
        print(raw.glIsBuffer(name))
    """) == ["StateError", "True", "0"]


def test_the_toolkits_own_lookup_serves(display):
    need_module("moderngl")
    code = "import glfw; print(works(gl.Context.from_current(glfw.get_proc_address)))"
    assert output_of(PRELUDE + code, "glfw", DISPLAY=display) == "True\n"


def test_an_adopted_context_works_while_another_is_current():
    need_module("moderngl")
    code = """
        ctx = gl.Context.from_current()
        second = open_toolkit("moderngl")
        bind_everything(second)
        work_out(ctx, watcher())
        print(current_native() != native)
    """
    assert output_of(PRELUDE + textwrap.dedent(code), "moderngl") == "True\n"


def test_a_toolkit_can_be_the_hook_that_makes_the_context():
    need_module("moderngl")
    code = """
        with gl.Context(create_context=lambda: open_toolkit("moderngl")) as ctx:
            print(works(ctx), ctx.handle != native.context, current_native() == native)
    """
    assert output_of(PRELUDE + textwrap.dedent(code), "moderngl") == "True True True\n"
