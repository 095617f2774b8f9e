"""Traces inside `ctx.current()`, in an adopted context, and on a GLES with no timer queries."""

import pytest
from kernels import Kernels
from support import open_context

import clraw
from clraw import gl, u32


def assert_tells_long_from_short(ctx, backend):
    kernels, data = Kernels(ctx, backend), ctx.zeros(1, u32)
    kernels.keep_busy(0).event.wait()
    kernels.add.over(1)(data, 1)
    (long, seconds), tally = kernels._pace, ctx.zeros(2, u32)
    with clraw.trace() as trace:
        for _ in range(3):
            long(tally)
            kernels.add.over(1)(data, 1)
    assert [it.name for it in trace.records] == ["churn", "add"] * 3
    times = [it.seconds for it in trace.records]
    assert min(times[1::2]) < seconds / 10 < min(times[::2])


@pytest.mark.parametrize("is_adopted", [False, True])
def test_on_the_callers_own_thread(is_adopted):
    with gl.Context() as ctx, ctx.current():
        assert_tells_long_from_short(gl.Context.from_current() if is_adopted else ctx, "gl")


def test_gles_without_timer_queries_has_the_hosts_times():
    with open_context("gles") as ctx:
        ctx.device.extensions.discard("GL_EXT_disjoint_timer_query")
        assert_tells_long_from_short(ctx, "gles")


def test_an_indirect_launch_is_one_record(gl_ctx):
    add = Kernels(gl_ctx, "gles" if gl_ctx.device.es else "gl").add
    data, launch = gl_ctx.zeros(4, u32), add.over(groups=gl_ctx.buffer([3, 1, 1], u32))
    with clraw.trace() as trace:
        launch(data, 1)
    assert ([it.name for it in trace.records], data.tolist()) == (["add"], [1, 1, 1, 0])
