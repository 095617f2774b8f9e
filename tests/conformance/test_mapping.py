"""What a mapping costs, and what it forgets, among many views."""

import sys

import numpy as np
import pytest
from conformance.helpers import refused

from clraw import StateError, u32
from clraw._runtime.memory import leftovers


def test_mapping_a_view_runs_no_more_code_among_many_others(ctx, add):
    def lines_to_map_one_of(count):
        data = ctx.zeros((count, 64), u32)
        rows, lines = [data[at : at + 1] for at in range(count)], []

        def trace(frame, event, arg):
            if not frame.f_code.co_filename.endswith(("waiting.py", "commands.py")):  # which poll
                lines.append(event)
                return trace

        with rows[0].map():
            pass
        add(rows[1], 1)
        ctx.finish()
        before = sys.gettrace()
        sys.settrace(trace)
        try:
            with rows[2].map():
                pass
        finally:
            sys.settrace(before)
        return len(lines)

    assert lines_to_map_one_of(10_000) < lines_to_map_one_of(4) + 10_000


def test_equal_views_that_were_each_launched_on_are_all_refused_while_mapped(ctx, add):
    data = ctx.zeros(128, u32)
    views = [data[64:] for _ in range(3)]
    for _ in range(2):
        for view in views * 2:
            add(view, 1)
        with data.map():
            for view in views:
                with refused(StateError, "mapped"):
                    add(view, 100)
    assert data[64:68].tolist() == [12] * 4


@pytest.mark.parametrize("is_dropped", [False, True])
def test_a_change_to_an_array_after_its_block_is_seen_or_refused(ctx, kernels, data, is_dropped):
    source = ctx.zeros(4, u32)
    with source.map() as memory:
        (kept := np.asarray(memory))[0] = 1
    assert source.tolist() == [1, 0, 0, 0]
    kept[1] = 2
    if is_dropped:
        del kept
    kernels.copy.over(4)(data, source)
    if "pocl" in ctx.device.version.lower() and ctx.device.kind == "cpu":  # which maps in place
        assert data.tolist() == [1, 2, 0, 0]
    else:
        with refused(StateError, "changed after", ".copy()"):
            data.tolist()
        assert data.tolist() == [1, 0, 0, 0]


def test_nothing_is_watched_once_the_arrays_are_gone(ctx, data):
    earlier = set(leftovers.watched)
    with data.map() as memory:
        np.asarray(memory)[0] = 1
    with data.view("f2").map() as memory:
        kept = np.asarray(memory)
    del kept
    assert data.tolist() == [1, 0, 0, 0]
    assert set(leftovers.watched) <= earlier
