"""`ctx.as_default` and `clraw.DeviceExecutor`."""

import asyncio
import threading
from concurrent.futures import Executor, ThreadPoolExecutor

import pytest
from conformance.helpers import refused, stored

import clraw
from clraw import DeviceExecutor, default_context


def test_defaults_nest_and_stay_in_their_thread(ctx, other_ctx):
    with ctx.as_default() as entered, ThreadPoolExecutor(1) as thread:
        with pytest.raises(KeyError), other_ctx.as_default():
            raise KeyError if default_context() is other_ctx else AssertionError
        assert default_context() is entered is ctx
        assert thread.submit(default_context).result() is not ctx
    assert default_context() is default_context() is not ctx


def test_defaults_stay_in_their_task(ctx, other_ctx):
    async def task(context):
        with context.as_default():
            await asyncio.sleep(0)
            return default_context()

    async def both():
        return await asyncio.gather(task(ctx), task(other_ctx))

    assert asyncio.run(both()) == [ctx, other_ctx]


def test_jobs_run_in_order_on_the_context(ctx, files, builds):
    module, order = clraw.module(files.kernel("3")), []
    with DeviceExecutor(ctx) as executor:
        assert isinstance(executor, Executor)
        for number in range(20):
            executor.submit(order.append, number)
        assert list(executor.map(stored, [module] * 2)) == [3, 3]
        assert executor.submit(dict, fn=1, self=2).result() == {"fn": 1, "self": 2}
    assert (order, builds) == (list(range(20)), [ctx])


def test_it_takes_the_default_of_its_maker(ctx):
    with ctx.as_default():
        executor = DeviceExecutor()
    with executor:
        assert executor.submit(default_context).result() is ctx


def test_a_future_is_done_when_the_device_is(ctx, kernels):
    with DeviceExecutor(ctx) as executor:
        assert executor.submit(kernels.keep_busy, 0.1).result().event.done


def test_an_error_comes_through_its_own_future(ctx, files):
    with DeviceExecutor(ctx) as executor:
        broken = executor.submit(stored, clraw.module(files.kernel("tpyo")))
        fine = executor.submit(int)
    assert isinstance(broken.exception(), clraw.BuildError)
    assert fine.result() == 0


def test_a_failure_on_the_device_comes_through_its_own_future(ctx):
    launch = clraw.kernel("def f(a: Array[i32]): assert a[0]").over(1)
    buffers = [ctx.buffer([it], "int32") for it in (0, 1)]
    with DeviceExecutor(ctx) as executor:
        bad, good = [executor.submit(launch, it) for it in buffers]
    assert isinstance(bad.exception(), clraw.KernelError)
    assert good.result() is None


def test_cancelling_and_shutting_down(ctx):
    executor, started, gate, ran = DeviceExecutor(ctx), threading.Event(), threading.Event(), []
    first = executor.submit(lambda: started.set() or gate.wait())
    second, third = (executor.submit(ran.append, it) for it in (2, 3))
    started.wait()
    assert (first.cancel(), second.cancel()) == (False, True)
    executor.shutdown(wait=False, cancel_futures=True)
    gate.set()
    assert (first.result(), third.cancelled(), ran) == (True, True, [])
    with refused(RuntimeError, "shutdown"):
        executor.submit(int)
    assert ctx.zeros(1, "int32").tolist() == [0]


def test_from_asyncio(ctx, files):
    async def main(executor):
        module = clraw.module(files.kernel("11"))
        return await asyncio.get_running_loop().run_in_executor(executor, stored, module)

    with DeviceExecutor(ctx) as executor:
        assert asyncio.run(main(executor)) == 11


def test_it_needs_a_context():
    with refused(TypeError, "context", "4"):
        DeviceExecutor(4)


def test_with_no_context_a_module_of_any_language_runs_as_it_does_outside(files):
    module = clraw.module(files.kernel("5"))
    with DeviceExecutor() as executor:
        assert executor.submit(stored, module).result() == stored(module) == 5
        assert executor.submit(default_context).result() is executor.context
