"""Reusing a dropped buffer's memory where there are several queues."""

import threading

import numpy as np
import pytest
from kernels import Kernels

from clraw import cl, u8, u32
from clraw.api import opencl as c

COUNT = 2**18


@pytest.fixture
def kernels(monkeypatch):
    """Those of a context that has had no other queue and no user event."""
    monkeypatch.setattr("clraw.cl._backend.buffers._LEAST_REFILLED_NBYTES", 0)  # as on a GPU
    with cl.Context() as ctx:
        kernels = Kernels(ctx, "cl")
        for _ in range(2):
            kernels.copy.over(COUNT)(first := ctx.empty(COUNT, u32), ctx.empty(COUNT, u32))
            kernels.add.over(COUNT)(first, 0)
            ctx.finish()
        del first
        ctx._pool.clear()
        yield kernels


def copy_of_a_dropped_buffer(kernels, **over):
    """Start a copy of ones, behind other work or as `over` says."""
    result, ones = kernels.ctx.empty(COUNT, u32), kernels.ctx.buffer(np.ones(COUNT, "uint32"))
    if not over:
        kernels.keep_busy(0.1)
    kernels.copy.over(COUNT, **over)(result, ones)
    return result


@pytest.mark.parametrize("queue_is_made", ["first", "after the drop", "last"])
def test_another_queue_does_not_overtake_the_work_of_a_dropped_buffer(kernels, queue_is_made):
    ctx = kernels.ctx
    queue = ctx.new_queue() if queue_is_made == "first" else None
    result = copy_of_a_dropped_buffer(kernels)
    queue = ctx.new_queue() if queue_is_made == "after the drop" else queue
    successor = ctx.empty(COUNT, u32)
    kernels.add.over(COUNT, queue=queue or ctx.new_queue())(successor, 5)
    assert (result.numpy() == 1).all()


def test_new_contents_do_not_overtake_the_work_of_a_dropped_buffer(kernels):
    result = copy_of_a_dropped_buffer(kernels)
    successor = kernels.ctx.buffer(np.full(COUNT, 2, "uint32"))
    assert (result.numpy() == 1).all()
    assert (successor.numpy() == 2).all()


def test_memory_is_not_reused_while_another_queue_needs_it(kernels):
    ctx, gate = kernels.ctx, kernels.ctx.user_event()
    result = copy_of_a_dropped_buffer(kernels, queue=ctx.new_queue(), after=gate)
    assert not ctx.zeros(COUNT, u32).numpy().any()
    gate.complete()
    assert (result.numpy() == 1).all()


def test_a_held_default_queue_holds_back_no_new_buffer(kernels):
    ctx = kernels.ctx
    ctx.empty(COUNT, u32)
    early, gate = ctx.empty(COUNT, u32), ctx.user_event()
    result = copy_of_a_dropped_buffer(kernels, after=gate)
    for buffer in (early, ctx.empty(COUNT, u32), ctx.zeros(COUNT, u32)):
        kernels.add.over(COUNT, queue=ctx.new_queue()).enqueue(buffer, 1).wait(30)
    threading.Timer(0.01, gate.complete).start()
    assert (result.numpy() == 1).all()


def test_with_several_queues_memory_is_still_reused(kernels):
    ctx, slabs = kernels.ctx, set()
    launch = kernels.add.over(COUNT, queue=ctx.new_queue())
    for _ in range(50):
        launch(temporary := ctx.empty(COUNT, u32), 1)
        slabs.add(temporary._handle.slab)
        del temporary
        ctx.finish()
    assert len(slabs) < 10


def test_the_pool_is_emptied_for_a_command_that_finds_no_room(kernels, monkeypatch):
    """As on NVIDIA, which finds room for a small buffer at its first use."""
    ctx, fill = kernels.ctx, c.api.clEnqueueFillBuffer
    buffer = ctx.empty(4, u8)
    ctx.empty(COUNT, u32)

    def crowded(*args):
        return (
            c.CL_MEM_OBJECT_ALLOCATION_FAILURE
            if any(ctx._pool.free_lists.values())
            else fill(*args)
        )

    crowded.__name__ = fill.__name__
    monkeypatch.setattr(c.api, fill.__name__, crowded)
    buffer.fill(3)
    assert buffer.tolist() == [3] * 4


def test_a_raw_handle_comes_free_of_the_work_of_a_dropped_buffer(kernels):
    ctx = kernels.ctx
    result = copy_of_a_dropped_buffer(kernels)
    copied, successor = ctx.queue.marker(), ctx.empty(COUNT, u32)
    assert successor.handle
    assert copied.done
    work = kernels.keep_busy(0.2)
    assert successor.handle
    assert not work.event.done
    assert (result.numpy() == 1).all()


def test_a_raw_handle_does_not_wait_for_a_user_event(kernels):
    ctx = kernels.ctx
    ctx.empty(COUNT, u32)
    successor, gate = ctx.empty(COUNT, u32), ctx.user_event()
    kernels.add.over(COUNT, after=gate)(successor, 1)
    (rescue := threading.Timer(10, gate.complete)).start()
    assert successor.handle
    rescue.cancel()
    gate.complete()


@pytest.mark.parametrize("cause", ["user_event", "new_queue"])
def test_busy_memory_is_lent_again_once_nothing_can_overtake(kernels, cause):
    ctx = kernels.ctx
    for _ in range(2):
        overtaker = getattr(ctx, cause)()
        ctx.empty(8, u32)
        assert not ctx._pool.lends_busy
        del overtaker
        ctx.empty(8, u32)
        assert ctx._pool.lends_busy
    result = copy_of_a_dropped_buffer(kernels)
    successor = ctx.empty(COUNT, u32)
    kernels.add.over(COUNT, queue=ctx.new_queue())(successor, 5)
    assert (result.numpy() == 1).all()
