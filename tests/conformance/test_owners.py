"""A failure reaches its own thread or task, and no others."""

import asyncio
import gc
import logging
import random
import signal
import weakref
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import numpy as np
import pytest
from conformance.counting import build_counter
from conformance.failing import elsewhere, halve, outcome
from support import open_context, run_python

import clraw
from clraw import Array, KernelError, global_id, i32

pytestmark = pytest.mark.usefixtures("leaves_no_failure")


@pytest.mark.parametrize("way", ["host", "read", "finish", "event"])
def test_threads_that_share_a_launch_get_only_their_own_failures(ctx, way):
    launch = halve.over(2, on=ctx)

    def once(value):
        if way == "host":
            return launch(np.full(2, value, "i4"))
        data = ctx.buffer([value] * 2, i32)
        if way == "event":
            return launch.enqueue(data).wait()
        launch(data)
        return ctx.finish() if way == "finish" else data.read() and None

    with ThreadPoolExecutor(4) as threads:
        found = threads.map(lambda value: {outcome(once, value) for _ in range(40)}, [1, 2, 3, 4])
        assert list(found) == [{"halve"}, {None}] * 2


def test_unrelated_waits_leave_a_failure_to_its_owner(ctx, odd, even):
    halve.over(2)(odd)
    assert elsewhere(ctx.finish) is None
    assert elsewhere(lambda: halve.over(2).enqueue(even).wait()) is None
    assert elsewhere(even.tolist) == [32, 32]
    assert outcome(even.tolist) == "halve"
    assert elsewhere(odd.tolist) == "halve"  # since that read had nothing to do with these results
    assert odd.tolist() == elsewhere(odd.tolist) == [1, 1]


def test_the_jobs_of_one_pooled_thread_are_apart(ctx, odd, even):
    with ThreadPoolExecutor(1, initializer=halve.over(2), initargs=[even]) as pool:
        pool.submit(halve.over(2), odd).result()
        assert pool.submit(outcome, ctx.finish).result() is None
        assert pool.submit(even.tolist).result() == [32, 32]
        assert pool.submit(outcome, odd.tolist).result() == "halve"


def test_the_jobs_of_a_multiprocessing_pool_are_apart(ctx, odd, even):
    launch = halve.over(2)
    with ThreadPool(1, launch, [even]) as pool:
        pool.apply(launch, [odd])
        assert pool.apply(outcome, [ctx.finish]) is None
        assert pool.apply(lambda: launch(even) or even.tolist()) == [16, 16]
        assert outcome(ctx.finish) == pool.apply(outcome, [odd.tolist]) == "halve"
        assert pool.apply(lambda: launch(odd) or outcome(ctx.finish)) == "halve"
        pool.apply(launch, [dropped := ctx.zeros(2, i32)])
        dropped = weakref.ref(dropped)
        pool.apply(int)
        assert dropped() is None


async def in_task(function):
    return function()


async def in_task_group(function):
    async with asyncio.TaskGroup() as group:
        task = group.create_task(in_task(function))
    return task.result()


async def gathered(function):
    return (await asyncio.gather(in_task(function), in_task(int)))[0]


async def waited_for(function):
    await asyncio.wait([task := asyncio.create_task(in_task(function))])
    return task.result()


STARTS = {
    "create_task": lambda function: asyncio.create_task(in_task(function)),
    "wait_for": lambda function: asyncio.wait_for(in_task(function), 60),
    "shield": lambda function: asyncio.shield(in_task(function)),
    "nested": lambda function: asyncio.create_task(gathered(function)),
    "gather": gathered,
    "wait": waited_for,
    "task group": in_task_group,
    "to_thread": asyncio.to_thread,
    "executor": lambda function: asyncio.get_running_loop().run_in_executor(None, function),
}


@pytest.mark.parametrize("is_main", [True, False])
@pytest.mark.parametrize("start", STARTS)
def test_a_task_finishes_for_what_it_has_started(ctx, odd, start, is_main):
    async def parent():
        await STARTS[start](lambda: halve.over(2)(odd))
        await asyncio.sleep(0.01)
        return outcome(ctx.finish), outcome(ctx.finish)

    async def stranger(other):
        while not other.done():
            assert outcome(ctx.finish) is await asyncio.to_thread(outcome, ctx.finish) is None
        return other.result()

    async def main():
        return await asyncio.create_task(stranger(asyncio.create_task(parent())))

    assert asyncio.run(parent() if is_main else main()) == ("halve", None)


@pytest.mark.parametrize("start", STARTS)
def test_a_task_may_finish_through_what_it_awaits(ctx, odd, start):
    async def parent():
        halve.over(2)(odd)
        with pytest.raises((KernelError, ExceptionGroup)):
            await STARTS[start](ctx.finish)
        outcome(ctx.finish)

    async def main():
        await asyncio.create_task(parent())

    asyncio.run(parent())
    asyncio.run(main())


def test_a_task_finishes_for_one_that_it_never_awaits(ctx, odd, even):
    async def parent():
        halve.over(2)(even)
        child = asyncio.create_task(in_task(lambda: halve.over(2)(odd)))
        await asyncio.sleep(0)
        return child.done() and await asyncio.to_thread(outcome, ctx.finish)

    async def main():
        return await asyncio.create_task(parent())

    assert asyncio.run(main()) == "halve"


def test_a_thread_and_its_main_task_are_one(ctx, odd):
    def program():
        halve.over(2)(odd)
        before = asyncio.run(in_task(lambda: outcome(ctx.finish)))
        asyncio.run(gathered(lambda: halve.over(2)(odd)))
        return before, outcome(ctx.finish), outcome(ctx.finish)

    assert program() == elsewhere(program) == ("halve", "halve", None)


def test_tasks_are_apart(ctx, odd, even):
    async def task(data, turns):
        halve.over(2)(data)
        for _ in range(turns):
            await asyncio.sleep(0)
        return outcome(ctx.finish)

    async def main():
        halve.over(2)(even)  # so that the tasks start with this one's context
        return await asyncio.gather(task(odd, 2), task(even, 1))

    halve.over(2)(even)
    assert asyncio.run(main()) == ["halve", None]


def test_a_task_that_waits_through_gather_gets_it_once(ctx, odd):
    async def main():
        found = await asyncio.gather(halve.over(2).enqueue(odd), return_exceptions=True)
        return type(found[0]), odd.tolist()

    assert asyncio.run(main()) == (KernelError, [1, 1])


def test_the_main_thread_finishes_for_owners_that_have_ended(ctx, odd, even):
    elsewhere(halve.over(2), odd)
    assert elsewhere(ctx.finish) is None
    assert even.tolist() == [64, 64]
    assert outcome(ctx.finish) == "halve"
    assert elsewhere(odd.tolist) == "halve"


def test_a_replay_belongs_to_whoever_runs_it(ctx, odd):
    with ctx.record() as steps:
        halve.over(2)(odd)

    def run_on(value):
        odd.fill(value)
        steps.run()
        return outcome(ctx.finish), odd.tolist()

    for _ in range(2):
        odd.fill(1)
        steps.run()
        assert elsewhere(run_on, 4) == (None, [2, 2])
        assert outcome(ctx.finish) == "halve"
        assert [run_on(value)[0] for value in (3, 3, 2)] == ["halve", "halve", None]


def test_a_failure_that_is_kept_does_not_hide_the_next(ctx, odd):
    launch, errors = halve.over(2, on=ctx), []
    for _ in range(3):
        with pytest.raises(KernelError) as caught:
            launch(np.ones(2, "i4"))
        errors.append(caught)
        launch(odd)
        assert outcome(ctx.finish) == "halve"


def test_thousands_of_failures_each_reach_their_owner(ctx, odd):
    launch = halve.over(2)
    assert {outcome(lambda: launch(odd) or ctx.finish()) for _ in range(2100)} == {"halve"}


@pytest.mark.parametrize("value", [1, 0])
def test_a_program_that_never_waits_keeps_little(ctx, odd, value):
    launch = halve.over(2)

    def job():
        for _ in range(4):
            (data := ctx.empty(2, i32)).fill(value)
            launch(data)

    def kept_after(jobs):
        for _ in range(jobs):
            pool.submit(job).result()
            ctx._runtime.queue.finish()  # which checks nothing, and keeps the driver's queue short
        gc.collect()
        return sum(type(one).__name__ in ("Work", "Failure", "Owner") for one in gc.get_objects())

    with ThreadPoolExecutor(1) as pool:
        pool.submit(launch, odd).result()
        assert kept_after(700) < 1500
    assert outcome(odd.read) == "halve"


def test_a_guard_zones_failure_is_its_owners_too(backend, monkeypatch):
    monkeypatch.setenv("CLRAW_CHECK", "1")
    with open_context(backend) as own:
        short, enough = own.zeros(1, i32), own.zeros(2, i32)
        launch = build_counter(own, backend).over(1)
        launch(short, 1)
        assert elsewhere(lambda: launch(enough, 1) or own.finish() or enough.tolist()) == [0, 1]
        assert elsewhere(short.read) == outcome(own.finish) is not None


def test_a_refused_indirect_dispatch_is_its_owners_too(ctx, backend):
    if backend == "cl":
        pytest.skip("only GL has this")
    counts, data = ctx.buffer([2**31, 1, 1], "uint32"), ctx.zeros(1, i32)
    launch = build_counter(ctx, "gl").over(groups=counts)
    launch(data, 0)
    counts.fill(1)
    assert elsewhere(lambda: launch(own := ctx.zeros(1, i32), 0) or own.tolist()) == [1]
    with ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(data.read).exception(), ValueError)
    with pytest.raises(ValueError, match=r"held \(2147483648, 1, 1\)"):
        ctx.finish()


@pytest.mark.usefixtures("timer_signals")
def test_ctrl_c_in_a_wait_loses_no_failure(ctx, odd):
    launch, chance, interrupts = halve.over(2), random.Random(0), 0
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(1000):
            launch(odd)
            errors = []
            try:
                try:
                    signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-6, 3e-4))
                    odd.read()
                finally:
                    signal.setitimer(signal.ITIMER_REAL, 0)
            except KernelError as error:
                errors.append(error)
            except KeyboardInterrupt as interrupt:  # which may have replaced the error on its way
                errors += [interrupt.__context__] * isinstance(interrupt.__context__, KernelError)
                interrupts += 1
            assert len(errors) + (outcome(ctx.finish) == "halve") == 1
    finally:
        signal.signal(signal.SIGALRM, before)
    assert interrupts


@pytest.mark.parametrize("end", ["", "del ctx; gc.collect(); time.sleep(0.2); gc.collect()"])
def test_a_script_that_never_waits_reports_its_failure(backend, end, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"""
import gc, time, clraw
from support import open_context

@clraw.kernel
def fail(a: clraw.Array[clraw.i32]):
    assert a[0], "zero"

ctx = open_context({backend!r})
fail.over(1)(ctx.zeros(1, clraw.i32))
{end}
""")
    errors = run_python(f"import runpy; runpy.run_path({str(script)!r})").stderr
    assert errors.count("never raised") == errors.count(": zero") == 1


def test_closing_logs_a_failure_that_nobody_has_had(backend, caplog):
    with open_context(backend) as own, caplog.at_level(logging.ERROR, "clraw"):
        halve.over(1)(own.buffer([1], i32))
        own.close()
    assert "kernel 'halve', work-item 0: odd" in caplog.text


@clraw.kernel
def gather_rows(out: Array[i32, 2], places: Array[i32]):
    out[global_id(0), 0] = places[places[global_id(0)]]


def test_a_launch_that_shares_a_ticket_still_checks_each_new_view(ctx):
    launch, data, places = gather_rows.over(4), ctx.zeros(8, i32), ctx.zeros(4, i32)
    tall, wide = data.reshape((4, 2)), data.reshape((2, 4))
    for _ in range(3):
        for _ in range(5):
            launch(tall, places)
        assert outcome(ctx.finish) is None
        for out in tall, tall, wide:
            launch(out, places)
        assert outcome(ctx.finish) == "gather_rows"
