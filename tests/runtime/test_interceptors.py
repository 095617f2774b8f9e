"""Recording, guard zones and traces, together."""

import itertools

import pytest
from conformance.helpers import refused
from runtime.fake import Context
from runtime.helpers import adder, launches, names

import clraw
from clraw import i32


def kinds(trace):
    return [record.kind for record in trace.records]


def guarded_adder(context, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("CLRAW_CHECK", "1")
        return adder(context)


@pytest.mark.parametrize("order", [*itertools.permutations(["record", "guard", "trace"])], ids=str)
def test_recording_comes_first_and_tracing_last_in_whatever_order_they_start(
    routed, monkeypatch, order
):
    data, blocks = routed.zeros(4, i32), {"record": routed.record(), "trace": clraw.trace()}
    for name in order:
        if name == "guard":
            add = guarded_adder(routed, monkeypatch)
        else:
            blocks[name].__enter__()
    try:
        try:
            add.over(5)(data, 1)
        finally:
            blocks["record"].__exit__(None)
        assert (names(routed, "launch", "copy"), kinds(blocks["trace"])) == ([], [])
        blocks["record"].run(2)
    finally:
        blocks["trace"].__exit__(None)
    # The replay ran between guard zones, whose copies the trace does not show.
    assert kinds(blocks["trace"]) == ["launch", "launch"]
    with refused(clraw.KernelError, "wrote past the end of 'y', at byte 16"):
        routed.finish()
    assert data.tolist() == [2] * 4


@pytest.mark.parametrize("order", [*itertools.permutations(["record", "one", "other"])], ids=str)
def test_interceptors_end_in_any_order(routed, order):
    data, add = routed.zeros(1, i32), adder(routed).over(1)
    blocks = {"record": routed.record(), "one": clraw.trace(), "other": clraw.trace()}
    for block in blocks.values():
        block.__enter__()
    for name in order:
        blocks[name].__exit__(None)
        add(data, 1)
    recorded = order.index("record")
    assert len(launches(routed)) == 3 - recorded
    for name in ("one", "other"):
        assert kinds(blocks[name]) == ["launch"] * max(order.index(name) - recorded, 0)
    blocks["record"].run()
    assert data.tolist() == [3]


def test_the_fast_route_opens_again_after_the_last_interceptor(monkeypatch):
    with Context(fast="start") as context:
        data, add = context.zeros(1, i32), adder(context).over(1)
        with clraw.trace():
            add(data, 1)
            with context.record():
                add(data, 1)
        monkeypatch.delattr("runtime.fake.Plan.submit")
        add(data, 1)
        assert data.tolist() == [2]


def test_a_recording_replays_its_temporaries_and_a_trace_shows_them(routed):
    data = routed.zeros(4, i32)
    with routed.record() as steps:
        data[:2].fill(5)
        adder(routed).over(2)(data[1:3], 1)
    steps.run()
    with clraw.trace() as trace:
        steps.run()
    assert kinds(trace) == ["fill", "copy", "launch", "copy"]
    assert data.tolist() == [5, 6, 2, 0]


def test_an_inner_recording_takes_the_commands_until_it_ends(fake):
    data, add = fake.zeros(1, i32), adder(fake).over(1)
    with fake.record() as outer:
        with fake.record() as inner:
            add(data, 1)
        inner.run(3)
        add(data, 10)
    assert data.tolist() == [0]
    outer.run(2)
    assert data.tolist() == [26]


def test_a_guard_leaves_alone_a_kernel_that_was_built_without_checks(fake, monkeypatch):
    plain, guarded, data = adder(fake), guarded_adder(fake, monkeypatch), fake.zeros(4, i32)
    plain.over(4)(data, 1)
    assert names(fake, "copy") == []
    guarded.over(4)(data, 1)
    assert names(fake, "copy")
    assert data.tolist() == [2] * 4
