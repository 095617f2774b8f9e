"""A coverage tool sees the lines that a simulation runs, and no others."""

import inspect
import sys
import trace

import numpy as np
import pytest

import clraw
from clraw import Array, barrier, global_id, i32


def halve(a: Array[i32]):
    i = global_id(0)
    if a[i] < 0:
        a[i] = 0
    a[i] //= 2


def halve_together(a: Array[i32]):
    i = global_id(0)
    if a[i] < 0:
        barrier()
    barrier()
    a[i] //= 2


@pytest.mark.parametrize("function", [halve, halve_together])
def test_each_line_is_counted_once_for_each_work_item_that_runs_it(function):
    launch, before = clraw.kernel(function).simulate(4, 4), sys.gettrace()
    launch(np.ones(4, "i4"))
    tracer = trace.Trace(trace=False)
    try:
        tracer.runfunc(launch, np.ones(4, "i4"))
    finally:
        sys.settrace(before)
    lines, first = inspect.getsourcelines(function)
    counts = [tracer.results().counts.get((__file__, first + at), 0) for at in range(1, len(lines))]
    assert counts == [4, 4, 0, *[4] * (len(lines) - 4)]
