"""clraw.trace(): what it records, that its times are the device's, and that it changes nothing."""

import gc
import json
import os
import threading
import time
import weakref
from collections import Counter

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, isolated, refused, stored
from kernels import Kernels
from support import open_context

import clraw
from clraw import Array, u32
from clraw._base.lifetime import _unreleased


@clraw.kernel
def increment(data: Array[u32]):
    data[clraw.global_id(0)] += 1


@clraw.kernel
def insist(data: Array[u32]):
    assert data[0] == 1, "not one"


def seen(trace):
    return [(it.name, it.nbytes) if it.nbytes else it.name for it in trace.records]


def test_every_kind_of_launch_is_recorded(ctx, kernels, files):
    data, module = ctx.zeros(4, u32), clraw.module(files.kernel("7"))
    add = kernels.add.over(4)
    for _ in range(2):  # which opens the direct way
        add(data, 1)
        ctx.finish()
    with clraw.trace() as trace:
        add(data, 1)
        add.enqueue(data, 1).wait()
        kernels.add.over(0)(data, 1)
        increment.over(4)(data)
        assert stored(module, on=ctx) == 7
    add(data, 1)
    launches = [it.name for it in trace.records if it.kind == "launch"]
    assert launches == ["add", "add", "increment", "store"]
    with clraw.trace() as trace:
        assert clraw.algorithms.sum(data) == 24
    assert {it.kind for it in trace.records} >= {"launch", "download"}


def test_every_kind_of_transfer_is_recorded_once_with_its_bytes(ctx, kernels):
    host, pixels = counting((8, 8)), counting((4, 6, 4), "uint8")
    spare = ctx.empty((4, 6, 4), "uint8")
    steps = [
        (lambda: ctx.zeros(5, u32), [("fill", 20)]),
        (lambda: ctx.empty(5, u32).fill(0x01020304), [("fill", 20)]),
        (lambda: ctx.empty(0, u32).read(), []),
        (lambda: ctx.buffer(host), [("upload", 256)]),
        (lambda: ctx.buffer(np.zeros(9 << 20, "uint8")), [("upload", 9 << 20)]),
        (lambda: ctx.empty(9 << 20, "uint8").read(), [("download", 9 << 20)]),
        (lambda: ctx.empty(64, u32).write(host), [("upload", 256)]),
        (lambda: ctx.empty(5, u32).copy_from(ctx.empty(5, u32)), [("copy", 20)]),
        (lambda: ctx.empty((8, 8), u32).copy_rect(ctx.empty((4, 4), u32), (2, 3)), [("copy", 24)]),
        (lambda: ctx.image(pixels).numpy(), [("upload", 96), ("download", 96)]),
        (lambda: spare.copy_from(ctx.empty_image((4, 6), "rgba8")), [("copy", 96)]),
        (lambda: kernels.add.over(64)(host, 1), [("upload", 256), "add", ("download", 256)]),
    ]
    for step, expected in steps:
        with clraw.trace() as trace:
            step()
        assert seen(trace) == expected
    mirror = ctx.mirror(host)
    with clraw.trace() as trace:
        for _ in range(2):
            kernels.add.over(64)(mirror, 1)
        assert_holds(mirror.host(), counting((8, 8)) + np.uint32(3))
    assert seen(trace) == [("upload", 256), "add", "add", ("download", 256)]


def test_a_recording_counts_when_it_runs_and_not_before(ctx, kernels):
    data = ctx.zeros(4, u32)
    with ctx.record() as inner, clraw.trace() as inside:
        kernels.add.over(4)(data, 1)
    with clraw.trace() as trace:
        with ctx.record() as outer:
            data.fill(5)
            inner.run(2)
        assert seen(trace) == seen(inside) == []
        outer.run(2)
    assert seen(trace) == [("fill", 16), "add", "add"] * 2
    assert data.tolist() == [7] * 4


def test_times_are_the_devices_and_not_those_of_the_calls(ctx, kernels):
    kernels.keep_busy(0).event.wait()
    (long, _), tally = kernels._pace, ctx.zeros(2, u32)
    short, data = kernels.add.over(1), ctx.zeros(1, u32)
    short(data, 1)
    ctx.finish()
    rounds = []
    for _ in range(5):
        with clraw.trace() as trace, ctx.timer() as timer:
            began = time.perf_counter()
            long(tally)
            short(data, 1)
            calls = time.perf_counter() - began
            data.read()
        first, second, read = trace.records
        assert (first.name, second.name, read.name) == ("churn", "add", "download")
        assert first.start > 0
        assert first.start + first.seconds <= second.start + 1e-6
        assert 0 <= second.seconds < first.seconds <= timer.seconds
        figures = calls, second.seconds, read.seconds, timer.seconds - first.seconds
        rounds.append([it / first.seconds for it in figures])
    # Each at its best, since a busy machine may hold up any one round.
    calls, short_kernel, read, unexplained = map(min, zip(*rounds, strict=True))
    assert calls < 0.5
    assert short_kernel < 0.1
    assert read < 0.25
    assert unexplained < 0.5


def test_a_fill_takes_longer_for_more_bytes(ctx):
    small, large = (
        ctx.zeros(1024, u32),
        ctx.zeros(2 ** (22 if ctx.device.kind == "cpu" else 28), u32),
    )
    with clraw.trace() as trace:
        for buffer in [large, small] * 3:
            buffer.fill(1)
    seconds = [it.seconds for it in trace.records]
    assert min(seconds[::2]) > 2 * min(seconds[1::2])
    assert large.nbytes / min(seconds[::2]) < 20e12  # no memory is that fast


def test_contexts_and_threads_share_one_time_line(ctx, kernels, backend, tmp_path):
    data = ctx.zeros(4, u32)
    began = time.perf_counter()
    with clraw.trace() as trace:
        with open_context("gl" if backend == "cl" else "cl") as other:
            theirs, marks = other.empty(4, u32), [time.perf_counter()]
            for buffer in data, theirs, data, theirs:
                thread = threading.Thread(target=buffer.read)
                thread.start()
                thread.join()
                marks.append(time.perf_counter())
                time.sleep(0.02)
        kernels.add.over(4)(data, 1)
    records = trace.records
    assert [it.context[:9] for it in records] == [f"context {n}" for n in (1, 2, 1, 2, 1)]
    for record, before, after in zip(records, marks, marks[1:], strict=False):
        assert before - 0.01 < began + record.start < after + 0.01

    trace.save(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = [it for it in events if it["ph"] == "X"]
    titles = {(it["pid"], it.get("tid")): it["args"]["name"] for it in events if it["ph"] == "M"}
    for record, it in zip(records, slices, strict=True):
        assert (it["name"], it["args"].get("bytes", 0)) == (record.name, record.nbytes)
        assert (it["ts"], it["dur"]) == pytest.approx((record.start * 1e6, record.seconds * 1e6))
        assert titles[it["pid"], None] == record.context
        assert titles[it["pid"], it["tid"]] == record.queue


def test_threads_lose_no_work_and_no_records(ctx, kernels):
    data, add = ctx.zeros(4, u32), kernels.add.over(4)
    work = [threading.Thread(target=lambda: [add(data, 1) for _ in range(200)]) for _ in range(4)]
    with clraw.trace() as trace:
        for thread in work:
            thread.start()
        for thread in work:
            thread.join()
    assert (seen(trace), data.tolist()) == (["add"] * 800, [800] * 4)


def test_the_table_has_a_row_for_each_kernel_and_kind_of_transfer(ctx, kernels, monkeypatch):
    one, other = ctx.zeros(256, u32), ctx.zeros(256, u32)
    monkeypatch.setattr(kernels.add._launcher.signature, "name", "<b>")
    with clraw.trace() as trace:
        for _ in range(3):
            kernels.copy.over(256)(one, other)
            one.copy_from(other)
        kernels.add.over(1)(one, 1)
        assert repr(trace) == "<Trace of 7 records, under way>"
    heading, *lines = map(str.split, str(trace).splitlines())
    rows = {name: rest for name, *rest in lines}
    assert heading == ["name", "count", "total", "mean", "bytes", "rate"]
    assert {name: row[0] for name, row in rows.items()} == {"copy": "3", "[copy]": "3", "<b>": "1"}
    seconds = sum(it.seconds for it in trace.records if it.kind == "copy")
    _, total, unit, mean, mean_unit, *amount, rate, _ = rows["[copy]"]
    units = {"s": 1, "ms": 1e-3, "µs": 1e-6}
    assert float(total) * units[unit] == pytest.approx(seconds, rel=0.01, abs=1e-8)
    assert float(mean) * units[mean_unit] == pytest.approx(seconds / 3, rel=0.01, abs=1e-8)
    assert (amount, float(rate)) == (["3", "KiB"], pytest.approx(3072e-9 / seconds, abs=0.01))
    assert "&lt;b&gt;" in trace._repr_html_()


def test_traces_nest_and_overlap_and_leave_no_layer(ctx, kernels):
    data, slots = ctx.zeros(4, u32), ctx._runtime.interceptors
    with clraw.trace() as first:
        data.fill(1)
        with clraw.trace() as inner:
            kernels.add.over(4)(data, 1)
        last = clraw.trace().__enter__()
        data.read()
    data.fill(2)
    last.__exit__(None)
    assert seen(first) == [("fill", 16), "add", ("download", 16)]
    assert (seen(inner), seen(last)) == (["add"], [("download", 16), ("fill", 16)])
    assert ctx._runtime.interceptors == slots
    with refused(clraw.StateError, "one block"), first:
        pass


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
def test_an_exception_leaves_at_once_and_keeps_the_records(ctx, kernels, error):
    kernels.keep_busy(0).event.wait()
    slots = ctx._runtime.interceptors
    with pytest.raises(error), clraw.trace() as trace:  # noqa: PT012
        work = kernels.keep_busy(0.2)
        raise error
    assert repr(trace)
    assert not work.event.done
    assert ctx._runtime.interceptors == slots
    assert seen(trace).count("churn") == work.launches


def test_a_failed_assert_is_left_for_the_next_wait(ctx):
    data = ctx.zeros(1, u32)
    with clraw.trace() as trace:
        insist.over(1)(data)
    assert seen(trace)[-1] == "insist"
    with refused(clraw.KernelError, "not one"):
        ctx.finish()


def test_a_context_may_be_closed_or_dropped_inside(backend):
    gc.disable()
    try:
        with clraw.trace() as trace:
            with open_context(backend) as closed:
                Kernels(closed, backend).add.over(4)(closed.zeros(4, u32), 1)
            dropped = open_context(backend)
            dropped.zeros(2, u32)
            dropped = weakref.ref(dropped)
            open_context(backend).close()
        assert seen(trace) == [("fill", 16), "add", ("fill", 8)]
        assert dropped() is None
    finally:
        gc.enable()


def test_driver_objects_do_not_pile_up(ctx, kernels):
    data, add = ctx.zeros(1, u32), kernels.add.over(1)
    add(data, 0)
    before, most = len(_unreleased), 0
    with clraw.trace() as trace:
        for _ in range(50):
            for _ in range(100):
                add(data, 1)
            ctx.finish()
            most = max(most, len(_unreleased) - before)
    assert most < 1000
    assert len(_unreleased) < before + 10
    assert (Counter(seen(trace)), data.tolist()) == ({"add": 5000}, [5000])


@isolated
def test_a_forked_child_leaves_the_block_without_the_driver(ctx, kernels):
    with clraw.trace() as trace:
        ctx.zeros(4, u32)
        child = os.fork()
    if not child:
        os._exit(0 if str(trace) else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert seen(trace) == [("fill", 16)]
