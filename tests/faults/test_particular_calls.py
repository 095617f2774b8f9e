"""Failures whose right handling a sweep through all calls cannot see."""

import gc
import threading

import pytest
from conformance.helpers import refused
from kernels import Kernels
from support import open_context

from clraw import DriverError, cl, u32
from clraw.api import opencl as c
from clraw.cl._backend.commands import held
from clraw.gl._thread.current import Native


def fail_once(monkeypatch, name):
    gc.collect()  # or another test's finalizer might make the call
    codes, function = [c.CL_OUT_OF_RESOURCES], getattr(c.api, name)

    def call(*args):
        return codes.pop() if codes else function(*args)

    call.__name__ = name
    monkeypatch.setattr(c.api, name, call)


@pytest.mark.parametrize(
    ("promised", "error", "words"),
    [(2, ValueError, "groups of (4,)"), (4, DriverError, "CL_OUT_OF_RESOURCES")],
)
def test_a_group_is_blamed_only_if_it_is_over_the_promise(monkeypatch, promised, error, words):
    with cl.Context() as ctx:
        kernel = ctx.build("kernel void f(global uint *a) { a[0] = 1; }").f
        monkeypatch.setattr("clraw.cl._backend.executable._ask", lambda *query: promised)
        fail_once(monkeypatch, "clEnqueueNDRangeKernel")
        with refused(error, words):
            kernel.over(4, 4)(ctx.empty(4, u32))


def test_a_write_that_has_started_keeps_its_bytes_when_the_flush_fails(monkeypatch):
    with cl.Context() as ctx:
        data, gate = ctx.zeros(1, u32), ctx.user_event()
        ctx.queue.barrier(gate)
        fail_once(monkeypatch, "clFlush")
        with refused(DriverError, "clFlush"):
            data.write(b"kept")
        assert b"kept" in held._kept.values()
        gate.complete()


@pytest.mark.parametrize("backend", ["gl", "gles"])
def test_a_context_that_its_thread_cannot_take_back_is_reported_lost(backend, monkeypatch):
    def bind_here_only(native):
        if threading.current_thread() is not threading.main_thread():
            raise DriverError("eglMakeCurrent", 0, "False")
        bind(native)

    with open_context(backend) as ctx:
        data, bind = ctx.zeros(1, u32), Native.bind
        launch = Kernels(ctx, backend).add.over(1)
        assert data.tolist() == [0]
        monkeypatch.setattr(Native, "bind", bind_here_only)
        with ctx.current():
            pass
        launch(data, 1)
        with refused(DriverError, "GL_CONTEXT_LOST"):
            data.read()
