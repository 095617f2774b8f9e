"""Queues beside the default one, and how work on them is ordered."""

import threading

import pytest

import clraw
from clraw import cl, i32
from clraw.api import opencl as c

OUT_OF_ORDER = c.CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE


def test_the_default_queue_is_in_order(cl_ctx):
    assert cl_ctx.queue is cl_ctx.queue
    assert not cl_ctx.queue.properties & OUT_OF_ORDER


def test_after_orders_an_out_of_order_queue(cl_ctx, prog, counts):
    if not cl_ctx.device.queue_properties & OUT_OF_ORDER:
        with pytest.raises(clraw.Unsupported, match="out-of-order"):
            cl_ctx.new_queue(out_of_order=True)
        return
    queue, last = cl_ctx.new_queue(out_of_order=True), None
    assert queue.properties & OUT_OF_ORDER
    for kernel in [prog.inc, prog.twice] * 5:
        last = kernel.over(4, queue=queue, after=last).enqueue(counts)
    queue.barrier()
    prog.inc.over(4, queue=queue)(counts)
    assert counts.tolist() == [63] * 4


def test_a_held_queue_holds_back_no_other(cl_ctx, prog, counts, gate):
    other = cl_ctx.zeros(4, i32)
    held = prog.inc.over(4, queue=cl_ctx.new_queue(), after=gate).enqueue(other)
    prog.inc.over(4).enqueue(counts).wait(30)
    assert counts.tolist() == [1] * 4
    assert not held.done


@pytest.mark.parametrize("how", ["closed", "dropped"])
def test_work_outlives_its_queue(cl_ctx, prog, counts, gate, how):
    queue = cl_ctx.new_queue()
    event = prog.inc.over(4, queue=queue, after=gate).enqueue(counts)
    if how == "closed":
        queue.close()
    del queue
    threading.Timer(0.05, gate.complete).start()
    cl_ctx.finish()
    assert event.done
    assert counts.tolist() == [1] * 4


def test_a_read_waits_for_other_queues(cl_ctx, prog, counts, gate):
    prog.inc.over(4, queue=cl_ctx.new_queue(), after=gate)(counts)
    threading.Timer(0.05, gate.complete).start()
    assert counts.tolist() == [1] * 4


@pytest.mark.parametrize("method", ["write", "fill", "copy_from"])
def test_buffer_methods_keep_their_place_between_queues(cl_ctx, prog, counts, gate, method):
    fives = {"write": [5] * 4, "fill": 5, "copy_from": cl_ctx.buffer([5] * 4, i32)}[method]
    prog.inc.over(4, queue=cl_ctx.new_queue(), after=gate)(counts)
    getattr(counts, method)(fives)
    prog.twice.over(4, queue=cl_ctx.new_queue())(counts)
    gate.complete()
    assert counts.tolist() == [10] * 4


def test_finish_waits_for_the_queue(cl_ctx, prog, counts, gate):
    queue = cl_ctx.new_queue()
    event = prog.inc.over(4, queue=queue, after=gate).enqueue(counts)
    queue.flush()
    threading.Timer(0.05, gate.complete).start()
    queue.finish()
    assert event.done


def test_profiling_times(cl_ctx, prog, counts):
    event = prog.inc.over(4, queue=cl_ctx.new_queue(profiling=True)).enqueue(counts)
    assert event.seconds == pytest.approx((event.command_end - event.command_start) / 1e9)
    assert 0 < event.command_queued <= event.command_start <= event.command_end


def test_times_need_a_profiling_queue(prog, counts):
    with pytest.raises(clraw.StateError, match="profiling=True"):
        _ = prog.inc.over(4).enqueue(counts).seconds


def test_wrong_queues(cl_ctx, prog, counts):
    with pytest.raises(TypeError, match="queue="):
        prog.inc.over(4, queue=0)
    with pytest.raises(clraw.StateError, match="another context"):
        prog.inc.over(4, queue=cl.Context(cl_ctx.device).queue)
    with cl_ctx.new_queue() as queue:
        launch = prog.inc.over(4, queue=queue)
    with pytest.raises(clraw.StateError, match="closed"):
        launch(counts)
    assert counts.tolist() == [0] * 4


def test_closing_the_default_queue_leaves_the_context_working(cl_ctx, prog, counts):
    cl_ctx.queue.close()
    prog.inc.over(4, queue=cl_ctx.queue)(counts)
    assert counts.tolist() == [1] * 4


def test_a_held_launch_of_an_unaligned_slice_holds_back_no_other_queue(cl_ctx, prog, counts, gate):
    prog.inc.over(2, queue=cl_ctx.new_queue(), after=gate)(counts[1:3])
    cl_ctx.queue.marker().wait(10)
    gate.complete()
    assert counts.tolist() == [0, 1, 1, 0]


def test_an_unaligned_slice_is_copied_after_what_its_launch_waits_for(cl_ctx, prog, counts, gate):
    prog.twice.over(2, queue=cl_ctx.new_queue(), after=gate)(counts[1:3])
    prog.inc.over(4).enqueue(counts).wait(10)
    gate.complete()
    assert counts.tolist() == [1, 2, 2, 1]


@pytest.mark.parametrize("out_of_order", [False, True])
def test_the_event_of_an_unaligned_slice_covers_its_copy(cl_ctx, prog, gate, out_of_order):
    if out_of_order and not cl_ctx.device.queue_properties & OUT_OF_ORDER:
        pytest.skip("the device has no such queues")
    queue = cl_ctx.new_queue(out_of_order=out_of_order, profiling=True)
    data, last = cl_ctx.zeros(2**20, i32), gate
    for _ in range(3):
        event = prog.inc.over(2**20 - 1, queue=queue, after=last).enqueue(data[1:])
        last = prog.twice.over(2**20, after=event).enqueue(data)
    gate.complete()
    assert data.tolist() == [0] + [14] * (2**20 - 1)
    assert 0 < event.command_start <= event.command_end
