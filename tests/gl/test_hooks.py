"""The caller's own `get_proc_address` and `create_context`, and what a driver's failures become."""

import ctypes
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
from gl.helpers import DOUBLE, raw, reply, works
from gl.workout import work_out

from clraw import DriverError, Unavailable, Unsupported, gl, i32
from clraw.api import egl
from clraw.api import opengl as g
from clraw.gl._thread import egl as _egl


def test_functions_come_from_the_callers_lookup():
    asked = []

    def lookup(name):
        asked.append(name)
        return egl.get_proc_address(name)

    with gl.Context(get_proc_address=lookup) as ctx:
        assert works(ctx)
    assert {"glDispatchCompute", "glGetError", "glBufferData"} <= set(asked)


@pytest.mark.parametrize("wrap", [ctypes.c_void_p, ctypes.CFUNCTYPE(None)])
def test_a_lookup_may_give_ctypes_pointers(wrap):
    with gl.Context(get_proc_address=lambda name: wrap(egl.get_proc_address(name))) as ctx:
        assert works(ctx)


@pytest.mark.parametrize("nothing", [None, 0])
def test_a_lookup_that_finds_nothing_names_the_function(nothing):
    with pytest.raises((Unavailable, Unsupported), match=r"gl[A-Z]\w+"):
        gl.Context(get_proc_address=lambda name: nothing)


def test_the_caller_makes_the_context_and_keeps_it(gl_ctx):
    made = []

    def create():
        made.append(_egl.create_current(gl_ctx.device.handle, gl_ctx.device.es))

    with gl.Context(create_context=create) as ctx:
        assert (ctx.handle, ctx.device.es) == (made[0].context, gl_ctx.device.es)
        assert egl.api.eglGetCurrentContext() is None
        assert works(ctx)
        with ctx.current():
            assert works(ctx)
    assert egl.api.eglDestroyContext(made[0].display, made[0].context)


def test_a_context_of_either_api_can_be_adopted(gl_ctx):
    def adopt():
        native = _egl.create_current(gl_ctx.device.handle, gl_ctx.device.es)
        try:
            with gl.Context.from_current() as ctx:
                work_out(ctx)
            return ctx.device.es, reply(raw.glGetIntegerv, g.GL_CURRENT_PROGRAM), raw.glGetError()
        finally:
            _egl.destroy_current(native)

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(adopt).result() == (gl_ctx.device.es, 0, 0)


def test_mistakes_with_create_context():
    with pytest.raises(Unavailable, match="must leave a GL context current"):
        gl.Context(create_context=lambda: None)
    with pytest.raises(ZeroDivisionError):
        gl.Context(create_context=lambda: 1 / 0)
    with pytest.raises(TypeError, match="device="):
        gl.Context(0, create_context=lambda: None)


def test_there_must_be_a_context_to_adopt():
    with pytest.raises(Unavailable, match="no GL context to adopt"):
        gl.Context.from_current()


def failing(function):
    """A lookup whose `function` is one that sets GL_INVALID_ENUM for the arguments it gets."""
    return lambda name: egl.get_proc_address("glEnable" if name == function else name)


@pytest.mark.parametrize("is_current", [False, True])
@pytest.mark.parametrize("function", ["glDispatchCompute", "glCopyBufferSubData"])
def test_a_failed_call_is_raised_once_by_the_next_wait_at_the_latest(function, is_current):
    def work():
        double(numbers)
        numbers[:1].copy_from(numbers[1:])
        ctx.finish()

    with gl.Context(get_proc_address=failing(function)) as ctx:
        numbers, double = ctx.buffer([1, 2], i32), ctx.build(DOUBLE).main.over(2)
        with pytest.raises(DriverError, match="GL_INVALID_ENUM") as raised:
            ctx.current()(work)() if is_current else work()
        assert (raised.value.function, raised.value.code) == (function, g.GL_INVALID_ENUM)
        ctx.finish()


@pytest.mark.fault
@pytest.mark.parametrize("wait", ["read", "event", "host array", "timer"])
def test_every_kind_of_wait_raises_a_failed_launch(wait):
    def timed():
        with ctx.timer() as timer:
            double(numbers)
        return timer.seconds

    with gl.Context(get_proc_address=failing("glDispatchCompute")) as ctx:
        numbers, double = ctx.buffer([1], i32), ctx.build(DOUBLE).main.over(1)
        waits = {
            "read": lambda: double(numbers) or numbers.read(),
            "event": lambda: double.enqueue(numbers).wait(),
            "host array": lambda: double(bytearray(4)),
            "timer": timed,
        }
        with pytest.raises(DriverError, match="glDispatchCompute"):
            waits[wait]()


def test_a_buffer_deleted_by_a_raw_call_fails_the_launch_and_changes_no_other(other_ctx):
    double = other_ctx.build(DOUBLE).main.over(1)
    earlier, gone = other_ctx.buffer([1], i32), other_ctx.buffer([1], i32)
    if other_ctx.device.es:
        pytest.skip("GLES makes a buffer of any name that is bound")
    double(earlier)
    with other_ctx.current():
        raw.glDeleteBuffers(1, ctypes.byref(ctypes.c_uint32(gone.handle)))
    with pytest.raises(DriverError):
        double.enqueue(gone).wait()
    assert earlier.tolist() == [2]


def test_the_drivers_messages_go_to_logging(gl_ctx, caplog):
    caplog.set_level(logging.DEBUG, "clraw.gl")
    gl_ctx.finish()
    caplog.clear()
    with gl_ctx.current():
        raw.glBindBuffer(0xFFFF, 0)
        assert raw.glGetError() == g.GL_INVALID_ENUM
    gl_ctx.finish()
    warnings = [it for it in caplog.records if it.levelno == logging.WARNING]
    assert [it.name for it in warnings] == ["clraw.gl"]
    assert "GL_INVALID_ENUM" in warnings[0].getMessage()


def test_correct_use_logs_no_warning(other_ctx, caplog):
    work_out(other_ctx)
    assert not caplog.records
