"""A trace moves commands to other queues, and must keep their order. What might hang runs alone."""

import contextlib
import json
import time

import pytest
from kernels import Kernels
from support import output_of

import clraw
from clraw import u32
from clraw.cl._backend.commands import wait_for_event
from clraw.cl._backend.profiler import _ProfilingQueue


def alone(test):
    def in_subprocess():
        code = """
            import runpy, sys, clraw, kernels
            ctx = clraw.cl.Context()
            runpy.run_path(sys.argv[1])[sys.argv[2]].body(ctx, kernels.Kernels(ctx, "cl"))
        """
        output_of(code, __file__, test.__name__, timeout=60)

    in_subprocess.body = test
    return in_subprocess


@alone
def test_a_user_event_holds_back_what_it_would_without_a_trace(ctx, kernels):
    data, free = ctx.zeros(4, u32), ctx.zeros(4, u32)
    gate, queue = ctx.user_event(), ctx.new_queue()
    with clraw.trace() as trace:
        kernels.add.over(4, after=gate)(data, 1)
        data.fill(5)
        behind = kernels.add.over(4).enqueue(data, 2)
        kernels.add.over(4, queue=queue).enqueue(free, 1).wait(20)
        ctx.buffer([1, 2], u32)
    untraced = ctx.queue.marker()
    time.sleep(0.05)
    assert (behind.done, untraced.done) == (False, False)
    assert str(trace).splitlines()[-1].split() == ["[not", "ended]", "3"]
    gate.complete()
    assert data.tolist() == [7] * 4
    places = [(it.name, it.queue) for it in trace.records]
    assert places[:2] == [("add", "queue 1"), ("upload", "transfers")]
    assert places[2:] == [(name, "default queue") for name in ("add", "fill", "add")]


@alone
def test_an_out_of_order_queue_keeps_its_freedom_and_its_barriers(ctx, kernels):
    first, second, third = (ctx.zeros(4, u32) for _ in range(3))
    gate, queue = ctx.user_event(), ctx.new_queue(out_of_order=True)

    def overtakes():
        gate = ctx.user_event()
        kernels.add.over(4, queue=queue, after=gate)(first, 1)
        event = kernels.add.over(4, queue=queue).enqueue(second, 1)
        deadline = time.monotonic() + 2
        while not (is_done := event.done) and time.monotonic() < deadline:
            time.sleep(0.001)
        gate.complete()
        queue.finish()
        return is_done

    kernels.add.over(4, queue=queue).enqueue(third, 0).wait()
    untraced = overtakes()
    with clraw.trace() as trace:
        assert overtakes() >= untraced  # a driver need not reorder
        queue.barrier(after=gate)
        held = kernels.add.over(4, queue=queue).enqueue(third, 1)
        time.sleep(0.05)
        assert not held.done
        gate.complete()
        queue.finish()
        assert held.done
    assert [it.queue for it in trace.records] == ["queue 1"] * 3
    assert [it.tolist()[0] for it in (first, second, third)] == [2, 2, 1]


@alone
def test_cancelled_work_has_no_record(ctx, kernels):
    data, gate = ctx.zeros(4, u32), ctx.user_event()
    with clraw.trace() as trace:
        events = [kernels.add.over(4, after=gate).enqueue(data, 1) for _ in range(3)]
        gate.fail()
        with pytest.raises(clraw.DriverError):
            events[-1].wait(20)
    assert trace.records == []
    assert repr(events[-1]) == "<cl.Event failed>"


@alone
def test_work_may_be_cancelled_behind_work_that_still_runs(ctx, kernels):
    data = ctx.zeros(4, u32)
    kernels.add.over(4)(data, 0)
    for block in clraw.trace(), contextlib.nullcontext():
        work, gate = kernels.keep_busy(0.1), ctx.user_event()
        with block:
            events = [kernels.add.over(4, after=gate).enqueue(data, 1) for _ in range(3)]
            gate.fail()
            with pytest.raises(clraw.DriverError):
                events[-1].wait(20)
        del events
        assert wait_for_event(work.event._live(), 20)
        time.sleep(0.01)  # for the driver to tell the cancelled commands


@pytest.fixture(scope="module")
def kernels(cl_ctx):
    return Kernels(cl_ctx, "cl")


def test_a_profiling_queue_gives_the_same_time_as_its_event(cl_ctx, kernels):
    data, queue = cl_ctx.zeros(65, u32), cl_ctx.new_queue(profiling=True)
    with clraw.trace() as trace:
        event = kernels.add.over(64, queue=queue).enqueue(data[1:], 1)  # through a stand-in
    assert [(it.name, it.nbytes) for it in trace.records] == [
        ("copy", 256),
        ("add", 0),
        ("copy", 256),
    ]
    assert trace.records[1].seconds == pytest.approx(event.seconds)
    assert data.tolist() == [0] + [1] * 64


def test_ctrl_c_just_after_a_command_starts_keeps_its_place(cl_ctx, kernels, monkeypatch):
    kernels.keep_busy(0).event.wait()
    (launch, _), tally, join = kernels._pace, cl_ctx.zeros(2, u32), _ProfilingQueue.join

    def interrupted(*args):
        monkeypatch.setattr(_ProfilingQueue, "join", join)
        raise KeyboardInterrupt

    monkeypatch.setattr(_ProfilingQueue, "join", interrupted)
    with pytest.raises(KeyboardInterrupt), clraw.trace():
        launch(tally)
    tally.fill(7)
    kernels.keep_busy(0.03).event.wait()
    assert tally.tolist()[0] == 7


def test_work_that_overlaps_gets_tracks_of_its_own(cl_ctx, tmp_path):
    with clraw.trace() as trace:
        for _ in range(3):
            cl_ctx.zeros(4, u32)
    for span, start in zip(trace._spans, (0, 5, 10), strict=True):
        span.start, span.nanoseconds = trace._start - span.profiler.offset + start, 10
    trace.save(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    first, second, third = (it["tid"] for it in events if it["ph"] == "X")
    assert first == third != second
