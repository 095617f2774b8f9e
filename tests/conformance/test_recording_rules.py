"""What a recording refuses, when it may run, and how it stands to threads, tasks and forks."""

import asyncio
import os
import signal
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conformance.helpers import assert_holds, counting, isolated, recorded, refused
from kernels import Kernels, build

from clraw import StateError, u32
from clraw._runtime.interceptors import record as recording


def test_what_needs_the_host_is_refused_and_changes_nothing(ctx, kernels, add, data):
    host, pixels = counting(4), np.ones((1, 1, 4), "float32")
    image, mirror = ctx.image(pixels), ctx.mirror(counting(4))
    with ctx.record() as steps:
        with refused(TypeError, "bump_both", "'second'", "host array", "mirror"):
            kernels.bump_both.over(4)(mirror, host)
        with refused(TypeError, "add_column", "'src'", "host array"):
            kernels.add_column.over((1, 1))(image, pixels)
        with refused(StateError, "add", "event", "ctx.finish"):
            add.enqueue(data, 1)
        for use in (
            lambda: data.write(host),
            lambda: data.read(into=host),
            lambda: image.write(pixels * 2),
            lambda: mirror.host(write=True),
            data.tolist,
            image.numpy,
        ):
            with refused(StateError, "recording", "outside the block"):
                use()
    assert repr(steps) == "<Recording of 0 steps>"
    steps.run(10**30)
    assert (data.tolist(), host.tolist()) == ([0] * 4, [0, 1, 2, 3])
    assert_holds(image, pixels)


@pytest.mark.parametrize("what", ["argument", "view", "source", "mirror", "kernel", "ctx"])
def test_nothing_runs_once_something_is_closed(other_ctx, backend, what):
    ctx, kernel = other_ctx, build(other_ctx, backend, "add").add
    first, argument, source, whole = (ctx.zeros(4, u32) for _ in range(4))
    view, mirror = whole[:], ctx.mirror(counting(4))
    with ctx.record() as steps:
        first.fill(1)
        for memory in (argument, argument, view, mirror):
            kernel.over(4)(memory, 1)
        argument.copy_from(source)
    outer = recorded(ctx, lambda: (first.fill(2), steps.run()))
    locals()[what].close()
    for replay in (steps, outer):
        with refused(StateError, "closed", sparing=[] if what == "ctx" else [first]):
            replay.run()


def test_nothing_runs_while_a_buffer_is_mapped(ctx, add, data):
    other = ctx.zeros(8, u32)
    steps = recorded(ctx, lambda: (add(data, 1), add(other[1:5], 1)))
    with other.map(), refused(StateError, "mapped", sparing=[data]):
        steps.run()
    steps.run()
    assert other.tolist() == [0, 1, 1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize("end", ["close", "drop", "close the context"])
def test_its_end_lets_go_of_its_memory(other_ctx, backend, end):
    data = other_ctx.zeros(4, u32)
    steps = recorded(other_ctx, Kernels(other_ctx, backend).add.over(4), data, 1)
    alive, data = weakref.ref(data), None
    assert alive() is not None
    if end == "drop":
        del steps
    else:
        (steps if end == "close" else other_ctx).close()
    assert alive() is None


def test_a_recording_has_one_block_and_runs_only_after_it(ctx, add, data):
    steps = ctx.record()
    with refused(StateError, "not started"):
        steps.run()
    with steps:
        add(data, 1)
        for misuse in (steps.run, steps.__enter__):
            with refused(StateError, "under way"):
                misuse()
    with refused(StateError, "<Recording of 1 step>", "ctx.record()"), steps:
        pass
    steps.run()
    for _ in range(2):
        steps.close()
    with refused(StateError, "<Recording, closed>"):
        steps.run()
    with ctx.record() as steps:
        steps.close()
        add(data, 1)
    assert (repr(steps), data.tolist()) == ("<Recording, closed>", [1] * 4)


def test_an_exception_discards_the_recording(ctx, add, data):
    slots, steps = ctx._runtime.interceptors, ctx.record()
    with pytest.raises(ZeroDivisionError), steps:
        add(data, 1), add(data, 1 // 0)
    with refused(StateError, "exception"):
        steps.run()
    assert ctx._runtime.interceptors == slots
    assert data.tolist() == [0] * 4


def test_times_is_a_count(ctx, add, data):
    steps = recorded(ctx, add, data, 1)
    for wrong, error in [(-1, ValueError), (2.0, TypeError), ("2", TypeError), (None, TypeError)]:
        with refused(error, "times", sparing=[data]):
            steps.run(wrong)
    steps.run(np.int8(2))
    assert data.tolist() == [2] * 4


def test_recordings_nest_and_one_records_the_run_of_another(ctx, add, data):
    with ctx.record() as outer:
        add(data, 1)
        with ctx.record() as inner:
            add(data, 10)
        inner.run(3)
        add(data, 100)
    assert data.tolist() == [0] * 4
    inner.run()
    outer.run(2)
    assert data.tolist() == [272] * 4
    assert repr(outer) == "<Recording of 5 steps>"


def test_a_long_run_waits_between_batches(ctx, add, data, monkeypatch):
    monkeypatch.setattr(recording, "_MOST_STEPS", 8)
    drain, waits = ctx._runtime.queue.finish, []
    steps = recorded(ctx, lambda: (add(data, 1), add(data, 2)))
    outer = recorded(ctx, steps.run, 3)
    monkeypatch.setattr(ctx._runtime.queue, "finish", lambda: waits.append(drain()))
    steps.run(4)
    assert len(waits) == 0
    steps.run(9)
    assert len(waits) == 2
    outer.run(2)
    assert len(waits) == 3
    assert data.tolist() == [57] * 4


def test_other_threads_are_not_recorded_and_blocks_end_in_any_order(ctx, add, data):
    def work():
        theirs.fill(5)
        add(theirs, 1)
        return theirs.tolist()

    slots, theirs, second = ctx._runtime.interceptors, ctx.zeros(4, u32), ctx.record()
    with ThreadPoolExecutor(1) as thread:
        with ctx.record() as first:
            assert thread.submit(work).result() == [6] * 4
            thread.submit(second.__enter__).result()
            add(data, 1)
        add(data, 10)
        thread.submit(add, data, 100).result()
        thread.submit(second.__exit__, None).result()
    assert ctx._runtime.interceptors == slots
    for steps, total in [(first, 11), (second, 111)]:
        steps.run()
        assert data.tolist() == [total] * 4


def test_other_tasks_are_not_recorded(ctx, add, data):
    async def record():
        with ctx.record() as steps:
            await asyncio.to_thread(add, data, 1)
        return steps

    async def main():
        task = asyncio.create_task(record())
        await asyncio.sleep(0)
        add(data, 10)
        return await task

    asyncio.run(main()).run()
    assert data.tolist() == [11] * 4


def test_threads_that_run_one_recording_take_turns(ctx, add, data):
    with ctx.record() as steps:
        spare = ctx.empty(4, u32)
        spare.copy_from(data)
        add(spare, 1)
        data.copy_from(spare)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(steps.run, [25] * 16))
    assert data.tolist() == [400] * 4


@isolated
def test_ctrl_c_ends_a_huge_run_and_a_forked_child_is_refused(ctx, kernels):
    data, add = ctx.zeros(4, u32), kernels.add.over(4)
    steps = recorded(ctx, add, data, 1)
    steps.run()
    ctx.finish()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        steps.run(10**30)
    count = data.tolist()[0]
    with ThreadPoolExecutor(1) as thread:
        thread.submit(steps.run).result()
    assert data.tolist() == [count + 1] * 4

    with ctx.record():
        child = os.fork()
    if not child:
        signal.alarm(60)
        for use in (steps.run, ctx.record, lambda: add(data, 1)):
            with refused(StateError, "fork", "spawn"):
                use()
        sys.exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0
