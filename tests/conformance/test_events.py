"""Knowing when work has ended: events, finish and timers."""

import asyncio
import queue
import time

import numpy as np
import pytest
from conformance.helpers import refused

from clraw import StateError, u32


def test_an_event_is_done_after_its_wait(ctx, kernels):
    data = ctx.zeros(2, u32)
    event = kernels.add.over(2).enqueue(data, amount=5)
    event.wait()
    assert event.done
    event.wait(timeout=0)
    assert data.tolist() == [5, 5]


def test_polling_alone_sees_the_work_end(kernels):
    work, deadline = kernels.keep_busy(0.02), time.monotonic() + 60
    while not work.event.done:
        assert time.monotonic() < deadline
        time.sleep(0.001)
    assert work.has_all_run()


def test_a_launch_with_a_host_array_has_ended_when_it_returns(kernels):
    host = np.zeros(2, "uint32")
    assert kernels.add.over(2).enqueue(host, 5).done
    assert host.tolist() == [5, 5]


@pytest.mark.usefixtures("asynchronous")
def test_a_wait_that_times_out_can_be_taken_up_again(kernels):
    work = kernels.keep_busy(0.5)
    for timeout in (0, 0.001):
        with pytest.raises(TimeoutError):
            work.event.wait(timeout)
    assert not work.event.done
    work.event.wait(timeout=60)
    assert work.event.done
    assert work.has_all_run()


def test_finish_and_reads_wait_for_the_work_before_them(ctx, kernels):
    work = kernels.keep_busy(0.05)
    ctx.finish()
    assert work.event.done
    assert kernels.keep_busy(0.05).has_all_run()


def test_events_can_be_awaited(kernels):
    events = [kernels.keep_busy(0.02).event for _ in range(2)]

    async def await_both():
        await asyncio.gather(*events)

    asyncio.run(await_both())
    assert all(event.done for event in events)


@pytest.mark.usefixtures("asynchronous")
def test_other_tasks_run_while_an_event_is_awaited(kernels):
    event, seen = kernels.keep_busy(0.3).event, []

    async def await_beside_another():
        asyncio.get_running_loop().call_soon(lambda: seen.append(event.done))
        await event

    asyncio.run(await_beside_another())
    assert seen == [False]


def test_a_callback_runs_when_the_work_has_ended_and_may_use_the_context(kernels):
    work, calls = kernels.keep_busy(0.05), queue.Queue()
    for _ in ("while it runs", "after it has ended"):
        work.event.add_done_callback(lambda event: calls.put((event, event.done)))
        work.event.add_done_callback(lambda _: calls.put(work.has_all_run()))
        assert {calls.get(timeout=60), calls.get(timeout=60)} == {(work.event, True), True}


def test_a_callback_runs_although_its_event_was_dropped(kernels):
    calls = queue.Queue()
    kernels.keep_busy(0.02).event.add_done_callback(calls.put)
    assert calls.get(timeout=60).done


@pytest.mark.fault
def test_a_callback_that_raises_is_reported_and_stops_no_other(ctx, kernels, caplog):
    event, calls = kernels.add.over(1).enqueue(ctx.zeros(1, u32), 1), queue.Queue()
    event.wait()
    event.add_done_callback(lambda _: 1 / 0)
    event.add_done_callback(calls.put)
    assert calls.get(timeout=60) is event
    assert "ZeroDivisionError" in caplog.text


def test_a_timer_covers_completed_work(ctx, kernels):
    start = time.perf_counter()
    with ctx.timer() as timer:
        work = kernels.keep_busy(0.02)
    assert 0 < timer.seconds <= time.perf_counter() - start
    assert work.event.done


def test_a_timer_has_no_seconds_inside_its_block(ctx):
    with ctx.timer() as timer, refused(StateError, "timer"):
        _ = timer.seconds
