"""Threads share contexts, kernels and launches with no locks of their own."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from conformance.helpers import counting, isolated
from kernels import build
from support import open_context

import clraw
from clraw import Array, KernelError, StateError, algorithms, global_id, u32


def together(*jobs):
    """Run each job on a thread, switching between them as often as Python can."""
    sys.setswitchinterval(1e-6)
    start = threading.Barrier(len(jobs))

    def run(job):
        start.wait()
        return job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, jobs))


@pytest.mark.fault
@pytest.mark.usefixtures("thread_safe")
@isolated
def test_threads_share_a_launch_a_kernel_and_a_context(ctx, kernels):
    kernel, common = kernels.add, ctx.zeros(4, u32)
    launch = kernel.over(4)

    def through_the_launch(amount):
        own = ctx.zeros(4, u32)
        for _ in range(400):
            launch(own, amount)
            launch(common, 1)
        assert own.tolist() == [400 * amount] * 4

    def through_the_kernel():
        own = ctx.zeros(4, u32)
        for turn in range(400):
            kernel.over(1 + turn % 4).enqueue(own, amount=1)
        assert own.tolist() == [400, 300, 200, 100]

    def with_transfers():
        own = build(ctx, kernels.backend, "copy").copy.over(4)
        for turn in range(50):
            host, buffer = counting(4), ctx.zeros(5, u32)
            launch(host, turn)
            own(buffer[1:], host)
            assert buffer.tolist() == [0, *range(turn, turn + 4)]

    together(
        lambda: through_the_launch(3),
        lambda: through_the_launch(1000),
        through_the_kernel,
        with_transfers,
    )
    assert common.tolist() == [800] * 4


def close_during_launches(ctx, backend, victim):
    program, data, bystander = build(ctx, backend, "add"), ctx.zeros(4, u32), ctx.zeros(4, u32)
    launch, under_way = program.add.over(4), threading.Semaphore(0)

    def until_refused(use):
        try:
            while True:
                launch(data, 1)
                use()
                under_way.release()
        except StateError as error:
            return str(error)
        finally:
            under_way.release(20)

    def close():
        for _ in range(20):
            under_way.acquire()
        {"buffer": data, "program": program, "context": ctx}[victim].close()
        return "closed"

    jobs = lambda: until_refused(data.read), lambda: until_refused(lambda: data.fill(0)), close
    assert all("closed" in message for message in together(*jobs))
    assert victim == "context" or bystander.tolist() == [0] * 4


@pytest.mark.fault
@pytest.mark.usefixtures("thread_safe")
@isolated
def test_closing_from_another_thread_ends_launches_with_a_state_error(ctx, kernels):
    for _ in range(3):
        close_during_launches(ctx, kernels.backend, "buffer")
        close_during_launches(ctx, kernels.backend, "program")
        close_during_launches(open_context(kernels.backend), kernels.backend, "context")


@pytest.mark.fault
@isolated
def test_a_context_outlives_the_thread_that_made_it(ctx, kernels):
    (buffer,) = together(lambda: open_context(kernels.backend).buffer(counting(4)))
    build(buffer.context, kernels.backend, "add").add.over(4)(buffer, 1)
    assert together(buffer.tolist) == [[1, 2, 3, 4]]


def adding(amount):
    @clraw.kernel
    def add(data: Array[u32]):
        assert data[global_id(0)] < 100
        data[global_id(0)] += amount

    return add


@pytest.mark.fault
@pytest.mark.usefixtures("thread_safe")
@isolated
def test_threads_share_the_pool_the_caches_and_the_checks_of_a_context(ctx, kernels):
    def work(amount):
        add = adding(amount)
        for turn in range(90):
            data = ctx.zeros(64 + turn % 8, u32)
            add.over(64)(data)
            add.over(32)(data[32:64])
            assert data[:64].tolist() == [amount] * 32 + [2 * amount] * 32
            if turn % 30 == 0:
                assert algorithms.sum(data) == 96 * amount
                data.fill(100)
                with clraw.trace(), pytest.raises(KernelError):
                    add.over(64).enqueue(data).wait()

    together(*(lambda amount=amount: work(amount) for amount in (1, 1, 2, 3)))
    pool = ctx._pool
    pool.should_clear_for(0)
    assert pool._nbytes == sum(pool._capacities.values())


@pytest.mark.fault
@pytest.mark.usefixtures("thread_safe")
@isolated
def test_the_first_views_of_a_buffer_close_with_it_whichever_threads_made_them(ctx, kernels):
    bases, turns = [ctx.empty(4, u32) for _ in range(1000)], threading.Barrier(2)

    def make_views():
        return [base[:2] for base in bases if turns.wait() >= 0]

    ours, theirs = together(make_views, make_views)
    for base in bases:
        base.close()
    assert all("closed" in repr(view) for view in ours + theirs)


@pytest.mark.skipif(not os.environ.get("CLRAW_TEST_NO_GIL"), reason="it is for free threading")
@isolated
def test_the_gil_is_off(ctx, kernels):
    """An extension module that needs it would turn it on, and these tests would prove less."""
    kernels.add.over(4)(counting(4), 1)
    assert not sys._is_gil_enabled()
