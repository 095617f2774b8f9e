"""What a mapping costs, and what it forgets, among many views."""

import sys

from conformance.helpers import refused

from clraw import StateError, u32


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
