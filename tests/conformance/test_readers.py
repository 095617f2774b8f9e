"""A failure reaches whoever reads its results, or anything that was made from them."""

import random
import signal

import numpy as np
import pytest
from conformance.failing import elsewhere, expect_one, halve, outcome

import clraw
from clraw import Array, KernelError, algorithms, global_id, i32

pytestmark = pytest.mark.usefixtures("leaves_no_failure")


@clraw.kernel
def assign(y: Array[i32], x: Array[i32]):
    y[global_id(0)] = x[global_id(0)]


@clraw.kernel
def increment_both(a: Array[i32], b: Array[i32], flag: Array[i32]):
    a[0] += 1
    b[0] += 1
    assert flag[0]


def test_each_reader_gets_it_once_and_the_owner_still_does(ctx, odd):
    halve.over(2)(odd)
    for _ in range(2):
        assert elsewhere(lambda: [outcome(odd.tolist) for _ in "ab"]) == ["halve", [1, 1]]
    assert outcome(ctx.finish) == "halve"


def test_a_read_of_an_empty_buffer_waits_too(ctx):
    expect_one.over(1)(empty := ctx.empty(0, i32))
    assert outcome(empty.read) == "expect_one"


def test_an_event_tells_of_its_own_launch_whoever_waits(ctx):
    data = ctx.buffer([1], i32)
    good = elsewhere(expect_one.over(1).enqueue, data)
    data.fill(0)
    first, second = elsewhere(lambda: [expect_one.over(1).enqueue(data) for _ in "ab"])
    assert [outcome(event.wait) for event in (second, good, first)] == [
        "expect_one",
        None,
        "expect_one",
    ]


def test_one_owners_launches_are_apart(ctx):
    data = ctx.buffer([2, 1, 2, 1], i32)
    elsewhere(lambda: [halve.over(1)(data[at : at + 1]) for at in range(4)])
    assert [outcome(data[at : at + 1].tolist) for at in range(4)] == [[1], "halve"] * 2


def by_recording(ctx, y, x):
    with ctx.record() as steps:
        assign.over(2)(between := ctx.empty(2, i32), x)
        y.copy_from(between)
    steps.run()


def by_image(ctx, y, x):
    image = ctx.empty_image((1, 2), "r32i")
    image.copy_from(x)
    y.copy_from(image)


def by_host_array(ctx, y, x):
    host = np.zeros(2, "i4")
    try:
        assign.over(2)(host, x)
    finally:
        assert not host.any()


USES = {
    "copy": lambda ctx, y, x: y.copy_from(x),
    "launch": lambda ctx, y, x: assign.over(2)(y, x),
    "scan": lambda ctx, y, x: algorithms.scan(x, out=y),
    "sum": lambda ctx, y, x: algorithms.sum(x),
    "recording": by_recording,
    "image": by_image,
    "host array": by_host_array,
}


@pytest.mark.parametrize("is_known", [False, True])
@pytest.mark.parametrize("use", USES)
def test_what_is_made_from_a_failed_result_carries_the_failure(ctx, odd, use, is_known):
    before, after = ctx.zeros(2, i32), ctx.zeros(2, i32)
    assign.over(2)(before, odd)
    elsewhere(halve.over(2), odd)
    if is_known:
        elsewhere(ctx.finish)
    assert outcome(lambda: (USES[use](ctx, after, odd), after.read())) == "halve"
    assert elsewhere(before.tolist) == [1, 1]


def test_a_kept_launch_carries_it_only_once_it_runs_again(ctx, odd, even):
    first, second, launch = ctx.zeros(2, i32), ctx.zeros(2, i32), assign.over(2)
    halve.over(2)(even)
    for target in first, second:
        launch(target, odd)
    elsewhere(halve.over(2), odd)
    launch(second, odd)
    assert (outcome(first.tolist), outcome(second.tolist)) == ([1, 1], "halve")


@pytest.mark.parametrize("how", ["fill", "write", "copy_from"])
def test_memory_that_is_overwritten_is_right_again(ctx, odd, even, how):
    halve.over(2)(odd)

    def reuse():
        getattr(odd, how)({"fill": 64, "write": [64, 64], "copy_from": even}[how])
        assign.over(2)(result := ctx.zeros(2, i32), odd)
        return result.tolist(), odd.tolist()

    assert elsewhere(reuse) == ([64, 64], [64, 64])
    assert outcome(ctx.finish) == "halve"


def test_a_new_buffer_inherits_no_failure_with_its_memory(ctx):
    halve.over(2)(ctx.buffer([1, 1], i32))
    assert elsewhere(lambda: len(ctx.empty(2, i32).tolist())) == 2
    assert outcome(ctx.finish) == "halve"


def test_the_cause_comes_before_the_effect(ctx):
    data, other = ctx.buffer([1], i32), ctx.buffer([3], i32)
    expect_one.over(1)(data)
    halve.over(1)(other)
    data.fill(0)
    expect_one.over(1)(data)
    assert [outcome(ctx.finish) for _ in range(3)] == ["halve", "expect_one", None]


@pytest.mark.parametrize("length", [1, 100_000])
@pytest.mark.parametrize("cause", ["earlier", "itself"])
def test_a_launch_that_raises_copies_no_host_array_back(ctx, odd, cause, length):
    a, b, launch = np.int32([0]), np.zeros(length, "i4"), increment_both.over(1, on=ctx)
    if cause == "earlier":
        halve.over(2)(odd)
    with pytest.raises(KernelError):
        launch(a, b, ctx.buffer([int(cause == "earlier")], i32))
    assert (a[0], b[0]) == (0, 0)
    launch(a, b, odd)
    assert (a[0], b[0]) == (1, 1)


@pytest.mark.usefixtures("timer_signals")
def test_ctrl_c_leaves_all_host_arrays_updated_or_none(ctx, odd):
    launch, chance = increment_both.over(1, on=ctx), random.Random(0)
    a, b, seconds = np.zeros(100_000, "i4"), np.zeros(100_000, "i4"), 1e-3
    launch(a, b, odd)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(300):
            try:
                signal.setitimer(signal.ITIMER_REAL, seconds * chance.uniform(0.7, 1))
                launch(a, b, odd)
                signal.setitimer(signal.ITIMER_REAL, 0)
                seconds *= 0.9  # so that most land near the end, however fast the device is
            except KeyboardInterrupt:
                seconds *= 1.05
            assert a[0] == b[0]
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def test_a_kept_launch_that_fails_spares_copies_from_before_the_last_wait(ctx, even):
    launch, copies = halve.over(2), []
    for _ in range(6):
        launch(even)
        ctx.finish()
        copies.append(ctx.empty(2, i32))
        copies[-1].copy_from(even)
    launch(even)
    assert elsewhere(lambda: [copy.tolist()[0] for copy in copies]) == [32, 16, 8, 4, 2, 1]
    assert elsewhere(even.tolist) == outcome(ctx.finish) == "halve"
