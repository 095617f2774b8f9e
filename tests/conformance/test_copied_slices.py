"""A launch on a copy of a slice undoes no other thread's work on those bytes."""

import contextlib
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from conformance.counting import build_counter
from support import open_context

import clraw
from clraw import i32

TURNS = 300


@pytest.fixture(autouse=True)
def _switch_often():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("mode", ["plain", "recorded", "traced", "guarded"])
def test_atomics_hold_across_threads(backend, monkeypatch, mode):
    monkeypatch.setenv("CLRAW_CHECK", str(int(mode == "guarded")))
    with open_context(backend) as ctx:
        data, launch = ctx.zeros(4, i32), build_counter(ctx, backend).over(4)
        runs = []
        for args in (data, 1), (data[1:2], 0), (data[1:], 0):
            with ctx.record() as steps:
                launch(*args)
            runs.append(steps.run if mode == "recorded" else lambda args=args: launch(*args))
        turns = TURNS // 10 if mode == "guarded" else TURNS
        tracing = clraw.trace() if mode == "traced" else contextlib.nullcontext()
        with tracing, ThreadPoolExecutor(3) as threads:
            list(threads.map(lambda run: [run() for _ in range(turns)], runs))
        assert data.tolist() == [0, 3 * 4 * turns, 0, 0]


def test_a_write_beside_the_counter_is_not_undone(ctx, backend):
    data, launch = ctx.zeros(4, i32), build_counter(ctx, backend).over(1)
    with ThreadPoolExecutor(1) as thread:
        counting = thread.submit(lambda: [launch(data[1:], 0) for _ in range(3 * TURNS)])
        for number in range(TURNS):
            data[2:3].fill(number)
            assert data.tolist()[2] == number
        counting.result()
    assert data.tolist()[1] == 3 * TURNS
