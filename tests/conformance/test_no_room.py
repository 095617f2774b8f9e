"""All that can be given back is, before an allocation fails."""

import time

import pytest
from conformance.helpers import refused
from kernels import Kernels
from support import open_context

from clraw import OutOfMemory, cl, u8, u32
from clraw.api import opencl as c


def crowd(monkeypatch, owner, name, is_full):
    """No driver here refuses memory on demand."""
    allocate = getattr(owner, name)

    def crowded(*args):
        if is_full():
            raise OutOfMemory("the device is full")
        return allocate(*args)

    monkeypatch.setattr(owner, name, crowded)


def releases(monkeypatch, table, name):
    """A list that gains the arguments of each call."""
    calls, release = [], getattr(table, name)
    monkeypatch.setattr(table, name, lambda *args: (release(*args), calls.append(args))[0])
    return calls


def test_an_open_user_event_does_not_hold_up_the_refusal(monkeypatch):
    monkeypatch.setattr("clraw.cl._backend.queue.RELEASE_TIMEOUT_SECONDS", 0.01)
    with cl.Context() as ctx:
        data, gate = ctx.zeros(1, u32), ctx.user_event()
        Kernels(ctx, "cl").add.over(1, after=gate)(data, 1)
        crowd(monkeypatch, ctx._pool, "make", lambda: True)
        with refused(OutOfMemory, "is not free"):
            ctx.empty(100, u8)
        gate.complete()
        assert data.tolist() == [1]


def test_another_contexts_launch_on_a_second_queue_lets_go(monkeypatch):
    released = releases(monkeypatch, c.api, "clReleaseMemObject")
    with cl.Context() as ctx, cl.Context() as neighbour:
        launch = Kernels(neighbour, "cl").add.over(1, queue=neighbour.new_queue())
        launch(held := neighbour.zeros(1, u32), 1)
        memory = held._handle.value
        del held
        released.clear()
        crowd(monkeypatch, ctx._pool, "make", lambda: (memory,) not in released)
        assert ctx.zeros(3, u8).tolist() == [0] * 3


@pytest.mark.parametrize("backend", ["gl", "gles"])
def test_a_busy_gl_context_deletes_what_it_kept(backend, monkeypatch):
    with open_context(backend) as ctx, open_context(backend) as neighbour:
        deleted = releases(monkeypatch, neighbour._queue.gl, "glDeleteBuffers")
        neighbour.empty(8, u8)
        neighbour._queue.post(time.sleep, 0.4)
        crowd(monkeypatch, ctx._pool, "make", lambda: not deleted)
        assert ctx.zeros(3, u8).tolist() == [0] * 3


@pytest.mark.parametrize(("nbytes", "name"), [(4, "_pin"), (2**17, "_make")])
def test_the_pool_makes_way_for_what_a_gl_read_passes_through(monkeypatch, nbytes, name):
    with open_context("gl") as ctx:
        data = ctx.buffer(bytes(nbytes))
        ctx.empty(8, u8)
        monkeypatch.setattr(ctx.device, "kind", "gpu")
        crowd(monkeypatch, ctx._runtime.buffers, name, lambda: any(ctx._pool.free_lists.values()))
        assert data.read() == bytes(nbytes)
        assert not ctx._pool.free_lists


def test_what_waits_to_be_released_goes_as_the_device_fills_up(monkeypatch):
    released = releases(monkeypatch, c.api, "clReleaseMemObject")
    with cl.Context() as ctx:
        ctx._runtime.queue.heap()._is_host = ctx._pool._is_host = False  # as on a GPU,
        monkeypatch.setattr(ctx._runtime.queue.heap(), "sweep", lambda: None)  # and a busy one
        ctx._pool._device_nbytes = 10_000
        ctx.empty(4000, u8)
        assert ctx.empty(3000, u8).handle
        released.clear()
        _kept = ctx.empty(2500, u8)
        assert len(released) == 2
