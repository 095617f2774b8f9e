"""Real signals at random moments: each is raised, and the context works on, from any thread."""

import faulthandler
import os
import queue
import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conformance.helpers import recorded
from gl.helpers import raw, reply
from kernels import Kernels, build
from support import open_context, output_of, run_python

import clraw
from clraw import Array, algorithms, global_id, i32, u32
from clraw._runtime.context import chosen_context
from clraw.api import egl
from clraw.api import opengl as g

SLOW_USES = {"build": 3, "compile": 10}  # with how many signals each gets
on_each_backend = pytest.mark.parametrize("backend", ["cl", "gl"])


@clraw.kernel
def count_up(data: Array[u32], limit: u32):
    assert data[global_id(0)] < limit
    data[global_id(0)] += 1


def uses_of(ctx, backend):
    """By name, functions to interrupt. Each can be called again, from any thread."""
    add, data, large = Kernels(ctx, backend).add.over(4), ctx.zeros(68, u32), ctx.zeros(2**15, u32)
    steps, host, image = (
        recorded(ctx, add, data, 1),
        np.zeros(4, "u4"),
        ctx.image(np.eye(4, dtype="f4")),
    )
    mirror, checked = ctx.mirror(host.copy()), count_up.over(4)

    def inside(block, *uses):
        def use():
            with block():
                for each in uses:
                    each()

        return use

    def waits():
        add.enqueue(data, 1).wait()
        ctx.finish()

    def launches():
        add(data[1:5], 1), add(data[64:], 1), add(host, 1), checked(data, 2**32 - 1)

    def transfers():
        large.write(large.read()), data.fill(1), data[:4].copy_from(data[4:8]), image.numpy()

    def allocations():
        for _ in range(3):
            ctx.zeros(random.randrange(1, 2000), u32), ctx.pinned(4, u32)
        ctx.finish()

    def compiles():
        @clraw.kernel
        def halve(data: Array[i32]):
            data[global_id(0)] = data[global_id(0)] // -2

        halve.over(2, on=ctx)(numbers := np.int32([5, 6]))
        assert numbers.tolist() == [-3, -3]

    def jobs_of_another_thread():
        """None of them may be lost, or get the interrupt."""
        asked.put(None)
        data.read()

    def serve():
        own, count = ctx.zeros(4, u32), 0
        while asked.get() is None:
            add(own, 1), own.copy_from(own[:])
            assert own.tolist() == [count := count + 1] * 4

    asked = queue.SimpleQueue()
    threading.Thread(target=serve, daemon=True).start()
    uses = {
        "waits": waits,
        "launches": launches,
        "transfers": transfers,
        "mirror": lambda: (add(mirror, 1), mirror.host()),
        "allocation": allocations,
        "build": lambda: build(ctx, backend, "add"),
        "compile": compiles,
        "algorithm": lambda: algorithms.sum(data),
        "map": inside(data.map),
        "large map": inside(large[1:].map),
        "record": inside(ctx.record, lambda: add(data, 1)),
        "run": lambda: (steps.run(), steps.run(3), ctx.finish()),
        "trace": inside(clraw.trace, lambda: add(data, 1), data.read),
        "as_default": inside(ctx.as_default),
        "timer": inside(ctx.timer, lambda: add(data, 1)),
    }
    if backend != "cl":
        with (toolkit := open_context(backend)).current():
            adopted = clraw.gl.Context.from_current()
            its_add, its_data = Kernels(adopted, backend).add.over(4), adopted.zeros(2**15, u32)

        def adopted_work():
            assert not reply(raw.glGetIntegerv, g.GL_CURRENT_PROGRAM), "it was not put back"
            its_add.enqueue(its_data, 1).wait(), its_data.write(its_data.read())

        uses["current"] = inside(ctx.current)
        uses["work in current"] = inside(ctx.current, waits, launches, transfers, uses["run"])
        uses["another in current"] = inside(ctx.current, jobs_of_another_thread)
        uses["adopted"] = inside(toolkit.current, adopted_work)
    else:
        other = ctx.new_queue()
        uses["queue"] = lambda: (count_up.over(4, queue=other)(data, 2**32 - 1), data.read())
    return uses


def interrupt(use, seconds):
    """Repeat `use` until a signal comes. Return the exception, whose traceback holds much alive."""

    def repeat():  # apart from the `try`, which Python 3.12 does not extend to a loop's jump
        signal.setitimer(signal.ITIMER_REAL, seconds)
        while signal.getitimer(signal.ITIMER_REAL)[0]:
            use()
        for _ in range(1000):  # it may still be on its way
            time.sleep(0.001)

    try:
        repeat()
    except KeyboardInterrupt as error:
        return error
    raise AssertionError("an interrupt was swallowed")


def survive(backend, count, *names):
    ctx, worker = open_context(backend), ThreadPoolExecutor(1)
    uses, unraisable = uses_of(ctx, backend), []
    add, tally = Kernels(ctx, backend).add.over(4), ctx.zeros(4, u32)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # which must not be needed to pass one on
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    sys.unraisablehook = lambda report: unraisable.append(report.object)
    threading.excepthook = lambda report: unraisable.append(report.exc_value)
    random.seed(0)

    def check(use, number):
        tally.fill(number)
        add(tally, 1)
        assert tally.tolist() == [number + 1] * 4
        use()

    for name in names or uses:
        use = uses[name]
        use(), use()
        start = time.perf_counter()
        use()
        seconds = min(time.perf_counter() - start, 0.05)
        for number in range(int(count) if names else SLOW_USES.get(name, int(count))):
            faulthandler.dump_traceback_later(60, exit=True)
            error = interrupt(use, random.uniform(1e-5, 2e-5 + 2 * seconds))
            try:
                assert ctx._runtime.is_direct
                assert chosen_context() is None
                assert backend == "cl" or not egl.api.eglGetCurrentContext()
                worker.submit(check, use, number).result()
                check(use, number)
                assert not unraisable, unraisable
            except Exception as fault:
                raise fault from error
        print(name, flush=True)


@pytest.mark.fault
@on_each_backend
def test_a_context_works_after_each_of_thousands_of_interrupts(backend):
    code = "import runpy, sys; (names := runpy.run_path(sys.argv[1]))['survive'](*sys.argv[2:])"
    count = 100 * int(os.environ.get("CLRAW_TEST_EFFORT", 1))
    assert len(output_of(code, __file__, backend, count, timeout=3 * count).splitlines()) > 15


LONG_BUILD = """
    import signal, sys, threading, time
    from kernels import Kernels, source_of
    from support import open_context

    ctx, sums = open_context(sys.argv[1]), "data[i] += data[i + 1] / (data[i + 2] + amount);"
    add, data = Kernels(ctx, sys.argv[1]).add.over(1), ctx.zeros(1, "uint32")
    add.enqueue(data, 1).wait()
    head, _, tail = source_of(sys.argv[1], "add").rpartition("}")

    def interrupt_in_the_driver():
        while True:
            for frame in sys._current_frames().values():
                while frame and not frame.f_code.co_filename.endswith("building.py"):
                    frame = frame.f_back
                if frame and frame.f_code.co_name in ("_build", "compile_and_link"):
                    building.append(frame)
                    return signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.001)

    def is_building():
        for frame in sys._current_frames().values():
            while frame and frame is not building[0]:
                frame = frame.f_back
            if frame:
                return True

    building = []
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt_in_the_driver).start()
    try:
        # NVIDIA's compilers take more than linear time.
        ctx.build(head + sums * (300 if "NVIDIA" in ctx.device.name else 1500) + "}" + tail)
    except KeyboardInterrupt:
        print(is_building())
    if sys.argv[2] == "exit":
        sys.exit(3)
    add(data, 1)
    Kernels(ctx, sys.argv[1]).add.over(1)(data, 1)
    sys.exit(data.tolist()[0])
"""


@pytest.mark.fault
@on_each_backend
@pytest.mark.parametrize("afterwards", ["exit", "go on"])
def test_ctrl_c_ends_a_build_that_the_driver_is_still_at(backend, afterwards):
    no_caches = {"CLRAW_CACHE": "0", "POCL_KERNEL_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true"}
    done = run_python(LONG_BUILD, backend, afterwards, **no_caches)
    assert (done.returncode, done.stdout, done.stderr) == (3, "True\n", "")
