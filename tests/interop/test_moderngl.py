"""Sharing a context and buffers with ModernGL, in a process of its own, and with raw GL."""

import ctypes
import textwrap

import pytest
from conformance.helpers import assert_holds, counting
from gl.helpers import evaluate, need_module, raw, reply
from support import output_of

from clraw import u32
from clraw.api import opengl as g

PRELUDE = """
import gc
import moderngl, numpy as np, pytest
import clraw
from clraw import gl, i32, u8
from gl.helpers import DOUBLE, raw
from gl.toolkits import bind_everything, open_toolkit, watcher
"""


def run(code):
    need_module("moderngl")
    output_of(PRELUDE + textwrap.dedent(code))


def test_clraw_works_on_moderngls_buffers_in_moderngls_context():
    run("""
        toolkit = open_toolkit("moderngl")
        theirs, odd = toolkit.buffer(np.int32([1, 2, 3])), toolkit.buffer(bytes(range(7)))
        texture = toolkit.texture((1, 1), 4, b"rgba")
        bind_everything(toolkit)
        check = watcher()
        increase = clraw.kernel("def f(a: Array[u8]): a[clraw.global_id(0)] += 1")
        with gl.Context.from_current() as ctx:
            ours = ctx.buffer_from_handle(theirs, 3, i32)
            double = ctx.build(DOUBLE).main
            double.over(3)(ours)
            double.over(2)(ours[1:])
            increase.over(7)(ctx.buffer_from_handle(odd.glo, 7, u8))
            check()
            assert ours.handle == theirs.glo
            assert np.frombuffer(theirs.read(), "i4").tolist() == [2, 8, 12]
            theirs.write(np.int32([5]))
            assert ours.tolist() == [5, 8, 12]

            assert ctx.image_from_handle(texture).read() == b"rgba"
            with pytest.raises(TypeError, match="got Texture"):
                ctx.buffer_from_handle(texture, 1, i32)

            toolkit.gc_mode = "auto"
            assert ctx.buffer_from_handle(toolkit.buffer(b"kept"), 4, u8).read() == b"kept"
        del ctx, ours, double
        gc.collect()
        assert (odd.read(), toolkit.error) == (bytes(range(1, 8)), "GL_NO_ERROR")
        assert raw.glIsBuffer(theirs.glo)
    """)


def test_moderngl_works_on_clraws_buffers_in_clraws_context():
    run("""
        ctx = gl.Context()
        ours, double = ctx.buffer([1, 2, 3], i32), ctx.build(DOUBLE).main.over(3)
        double(ours)
        with ctx.current():
            toolkit = moderngl.get_context()
            theirs = toolkit.external_buffer(ours.handle, ours.nbytes)
            other = toolkit.buffer(np.int32([7, 8, 9]))
            theirs.bind_to_storage_buffer(0)
            toolkit.compute_shader("#version 430\\n" + DOUBLE).run(3)
            toolkit.memory_barrier()
            other.bind_to_storage_buffer(0)
        double(ours)
        double(ctx.buffer_from_handle(other, 3, i32))
        with ctx.current():
            assert np.frombuffer(theirs.read(), "i4").tolist() == [8, 16, 24]
            assert np.frombuffer(other.read(), "i4").tolist() == [14, 16, 18]
            assert toolkit.error == "GL_NO_ERROR"
        assert ours.tolist() == [8, 16, 24]
    """)


def raw_buffer(ctx, values, is_immutable=False):
    with ctx.current():
        raw.glBindBuffer(g.GL_COPY_READ_BUFFER, name := reply(raw.glGenBuffers, 1))
        make = raw.glBufferStorageEXT if ctx.device.es else raw.glBufferStorage
        make, how = (make, 0) if is_immutable else (raw.glBufferData, g.GL_STATIC_DRAW)
        make(g.GL_COPY_READ_BUFFER, values.nbytes, ctypes.c_void_p(values.ctypes.data), how)
    return name


@pytest.mark.parametrize("count", [3, 2**18])
def test_storage_that_is_closed_to_the_host_can_be_read_and_written(gl_ctx, count):
    wanted = counting(count)
    ours = gl_ctx.buffer_from_handle(raw_buffer(gl_ctx, wanted, is_immutable=True), count, u32)
    assert_holds(ours, wanted)
    ours.write(wanted := wanted + 1)
    ours[1:].fill(0x01020304)
    wanted[1:] = 0x01020304
    assert_holds(ours, wanted)


def test_a_buffer_with_no_padding_serves_a_uniform_block(gl_ctx):
    ours = gl_ctx.buffer_from_handle(raw_buffer(gl_ctx, counting(3) + 5), 3, u32)
    block = "layout(std140) uniform Three { uint a; uint b; uint c; };"
    assert evaluate(gl_ctx, block, ["a", "c"], Three=ours) == [5, 7]


def test_a_mapped_buffer_is_refused(gl_ctx):
    name = raw_buffer(gl_ctx, counting(4))
    with gl_ctx.current():
        raw.glBindBuffer(g.GL_COPY_READ_BUFFER, name)
        assert raw.glMapBufferRange(g.GL_COPY_READ_BUFFER, 0, 16, g.GL_MAP_READ_BIT)
    with pytest.raises(ValueError, match="is mapped"):
        gl_ctx.buffer_from_handle(name, 4, u32)


def test_a_released_context_that_is_still_current_does_not_spoil_ours():
    need_module("moderngl")
    code = """
        import moderngl, clraw
        ctx = clraw.gl.Context()
        moderngl.create_context(standalone=True, backend="egl").release()
        with ctx.current():
            ours = ctx.buffer([7], clraw.i32)
        print(ours.tolist())
    """
    assert output_of(code) == "[7]\n"
