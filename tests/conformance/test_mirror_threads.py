"""Other threads and signals' handlers leave a mirror right."""

import array
import contextlib
import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conformance.helpers import counting, isolated, recorded

from clraw import algorithms, u32


def ways_to_add_one(ctx, add, mirror):
    """Each adds 1 to the first element of a mirror."""
    steps = recorded(ctx, add, mirror, 1)

    def with_an_algorithm():
        algorithms.scan(ctx.buffer([mirror.host()[0] + 1, 0, 0, 0], u32), out=mirror)

    return [lambda: add(mirror, 1), steps.run, with_an_algorithm]


def test_a_reader_on_another_thread_leaves_a_mirror_right(ctx, add, thread_safe):
    mirror, done = ctx.mirror(counting(4)), threading.Event()
    ways = ways_to_add_one(ctx, add, mirror)

    def read():
        while not done.wait(0.0001):
            mirror.host()

    with ThreadPoolExecutor() as pool:
        reader = pool.submit(read)
        try:
            for turn in range(300):
                ways[turn % 3]()
                assert mirror.host()[0] == turn + 1
        finally:
            done.set()
        reader.result()


@contextlib.contextmanager
def before_each_line(act):
    """Call `act` wherever a signal's handler could run in the code of a mirror or a launch."""

    def trace(frame, event, _):
        if not frame.f_code.co_filename.endswith(
            ("mirror.py", "sides.py", "watched.py", "launcher.py")
        ):
            return None
        act()
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(previous)


@pytest.mark.parametrize(
    "kind", [np.array, lambda host: array.array("I", host)], ids=["numpy", "array"]
)
def test_a_read_at_any_line_leaves_a_mirror_right(ctx, add, kind):
    mirror = ctx.mirror(kind(counting(4)))
    for turn, way in enumerate(ways_to_add_one(ctx, add, mirror) * 2):
        with before_each_line(mirror.host):
            way()
            mirror.host(write=turn > 2)
        assert mirror.host()[0] == turn + 1


@pytest.mark.usefixtures("timer_signals")
@isolated
def test_signals_that_read_or_interrupt_leave_a_mirror_right(ctx, kernels):
    mirror, add, seen = ctx.mirror(counting(4)), kernels.add.over(4), ctx.empty(4, u32)
    steps, rng = recorded(ctx, add, mirror, 1), random.Random(0)

    def work(handler):
        signal.signal(signal.SIGALRM, handler)
        with contextlib.suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-6, 5e-4))
            add(mirror, 1)
            mirror.host(write=rng.random() < 0.5)
            steps.run()
            while signal.getitimer(signal.ITIMER_REAL)[0]:
                pass
            time.sleep(0)

    for turn in range(200):
        work(lambda *_: mirror.host())
        assert mirror.host()[0] == 2 * turn + 2
    for _ in range(400):
        work(signal.default_int_handler)
        host = mirror.host().tolist()
        kernels.copy.over(4)(seen, mirror)
        assert seen.tolist() == host
