"""What the GL, GLES and EGL specs allow a driver to do, and Mesa does only when asked."""

import time

import numpy as np
import pytest
from gl.helpers import DOUBLE, raw, reply, works
from support import output_of, run_python

import clraw
from clraw import gl, i32, u8
from clraw.api import egl
from clraw.api import opengl as g
from clraw.lang._print.printer import _digits


@pytest.mark.parametrize("offered", ["", "EGL_EXT_platform_base EGL_EXT_platform_device"])
def test_an_egl_that_lists_no_devices_has_its_default_display(mesa, offered):
    code = """
        import sys, clraw
        from clraw.api import egl
        from gl.helpers import works
        query, find = egl.api.eglQueryString, egl.api.eglGetProcAddress
        offered = sys.argv[1].encode() or None
        egl.api.eglQueryString = lambda display, name: query(display, name) if display else offered
        egl.api.eglGetProcAddress = lambda name: None if b"Device" in name else find(name)
        print(works(clraw.gl.Context()))
    """
    assert output_of(code, offered, EGL_PLATFORM="surfaceless") == "True\n"


def test_gles_3_gets_a_config_that_can_render_it(monkeypatch):
    """Mesa's configs all have every bit."""
    gl.devices()
    choose, create, asked = egl.api.eglChooseConfig, egl.api.eglCreateContext, []

    def choose_config(display, wanted, *replies):
        asked.append(dict(zip(wanted[::2], wanted[1::2], strict=False))[egl.EGL_RENDERABLE_TYPE])
        return choose(display, wanted, *replies)

    def create_context(*args):
        return create(*args) if asked[-1] & egl.EGL_OPENGL_ES3_BIT else None

    monkeypatch.setattr(egl.api, "eglChooseConfig", choose_config)
    monkeypatch.setattr(egl.api, "eglCreateContext", create_context)
    with gl.Context(es=True) as ctx:
        assert works(ctx)


def test_a_swizzled_texture_is_copied_as_it_is_stored(other_ctx):
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    swizzle = {g.GL_TEXTURE_SWIZZLE_R: g.GL_BLUE, g.GL_TEXTURE_SWIZZLE_A: g.GL_ONE}
    texture = other_ctx.image(pixels)
    with other_ctx.current():
        raw.glBindTexture(g.GL_TEXTURE_2D, texture.handle)
        for channel, source in swizzle.items():
            raw.glTexParameteri(g.GL_TEXTURE_2D, channel, source)
    image, flat = other_ctx.image_from_handle(texture.handle), other_ctx.empty(24, u8)
    flat.copy_from(image)
    assert flat.tolist() == list(range(24))
    assert image.tolist() == pixels.tolist()
    with other_ctx.current():
        raw.glBindTexture(g.GL_TEXTURE_2D, texture.handle)
        assert {
            it: reply(raw.glGetTexParameteriv, g.GL_TEXTURE_2D, it) for it in swizzle
        } == swizzle


def test_a_trace_outlasts_a_clock_of_30_bits(other_ctx):
    """That is the least that GL allows. This one wraps just after the first stamp, and again."""
    period, checked, first = 2**30, other_ctx._queue.gl, []
    suffix = "EXT" * other_ctx.device.es

    def narrow(name, query, change):
        def ask(*args):
            function(*args)
            if args[-2] == query:
                args[-1]._obj.value = change(args[-1]._obj.value)

        function = getattr(checked, name)
        setattr(checked, name, ask)

    def wrapped(nanoseconds):
        first.append(nanoseconds)
        return (nanoseconds - first[0] - 1) % period

    def clock(_):  # as it will be when the first stamp is taken
        return period - 1

    narrow(f"glGetQueryiv{suffix}", g.GL_QUERY_COUNTER_BITS, lambda _: 30)
    narrow(f"glGetQueryObjectui64v{suffix}", g.GL_QUERY_RESULT, wrapped)
    narrow("glGetInteger64v", g.GL_TIMESTAMP, clock)
    launch, numbers = other_ctx.build(DOUBLE).main.over(1), other_ctx.zeros(1, i32)
    start = time.perf_counter()
    with clraw.trace() as trace:
        launch(numbers)
        other_ctx.finish()
        time.sleep(1.1)
        numbers.fill(0)
    other_ctx.finish()
    seconds = time.perf_counter() - start
    launched, filled = trace.records
    assert (launched.kind, filled.kind) == ("launch", "fill")
    assert 0 < launched.seconds < seconds
    assert 1.1 < filled.start - launched.start < seconds


def test_a_toolkits_debug_callback_may_come_on_the_drivers_thread(mesa):
    code = """
        import faulthandler, threading
        from clraw import gl
        from clraw.api import opengl as g
        from clraw.gl._thread import egl as _egl
        from gl.helpers import raw, works
        _egl.create_current(gl.devices()[0].handle, es=False)
        ctx, threads = gl.Context.from_current(), set()
        callback = g.DebugCallback(lambda *message: threads.add(threading.get_ident()))
        raw.glDebugMessageCallback(callback, None)
        raw.glEnable(g.GL_DEBUG_OUTPUT)
        faulthandler.dump_traceback_later(20, exit=True)
        for _ in range(5000):  # enough for the driver's thread to be still at them
            raw.glUseProgram(12345)
        print(works(ctx), bool(threads - {threading.get_ident()}))
    """
    assert output_of(code, mesa_glthread="true").split()[-2:] == ["True", "True"]


def test_a_device_that_computes_only_in_gles_needs_no_flag(mesa):
    code = """
        import clraw
        from gl.helpers import works
        ctx = clraw.default_context()
        print(ctx.device.es, works(ctx))
    """
    no_opencl = {"CLRAW_OPENCL_LIBRARY": "libabsent.so", "CLRAW_CL_DEVICE": ""}
    assert output_of(code, MESA_GL_VERSION_OVERRIDE="3.1", **no_opencl) == "True True\n"


def test_gles_filters_float32_only_with_an_extension(mesa):
    code = """
        import numpy as np, clraw
        from gl.helpers import shader
        ctx = clraw.gl.Context(es=True)
        declared = "uniform sampler2D picture; layout(std430) buffer Y { float y; };"
        launch = shader(ctx, declared, "y = texture(picture, vec2(0.5)).r;").over(1)
        y, pixels = ctx.zeros(1, "float32"), np.array([[2, 4]], "float32")
        image = ctx.image(pixels)
        launch(y=y, picture=image)  # which opens the fast way
        for given in (image, pixels, pixels.astype("float16")):
            try:
                launch(y=y, picture=(given, clraw.Sampler(filter="linear")))
                print(y.tolist())
            except clraw.Unsupported as error:
                print("float16" in str(error))
    """
    output = output_of(code, MESA_EXTENSION_OVERRIDE="-GL_OES_texture_float_linear")
    assert output.split()[-3:] == ["True", "True", "[3.0]"]


def test_a_texture_that_starts_at_a_later_level_is_refused(other_ctx):
    with other_ctx.current():
        raw.glBindTexture(g.GL_TEXTURE_2D, name := reply(raw.glGenTextures, 1))
        raw.glTexStorage2D(g.GL_TEXTURE_2D, 2, g.GL_RGBA8, 4, 4)
        assert other_ctx.image_from_handle(name).extent == (4, 4)
        raw.glBindTexture(g.GL_TEXTURE_2D, name)
        raw.glTexParameteri(g.GL_TEXTURE_2D, g.GL_TEXTURE_BASE_LEVEL, 1)
    with pytest.raises(ValueError, match="GL_TEXTURE_BASE_LEVEL"):
        other_ctx.image_from_handle(name)


def test_an_exit_waits_for_a_software_renderer():
    """llvmpipe's dispatch has ended when its call returns, but GL does not promise that."""
    code = """
        import clraw
        from gl.helpers import DOUBLE
        ctx = clraw.gl.Context()
        ctx.device.kind = "cpu"
        ctx.build(DOUBLE).main.over(1)(ctx.zeros(1, "int32"))
    """
    log = run_python(code, CLRAW_LOG="calls").stderr
    assert "glFinish -> done" in log[log.rindex("glDispatchCompute") :]


def test_no_literal_is_past_the_largest_float():
    """GLSL makes infinity of one that is, even if rounding would bring it back."""
    largest = float(np.finfo(np.float32).max)
    assert float(_digits(clraw.f32, largest)) == largest
    assert float(_digits(clraw.f32, -largest)) == -largest
