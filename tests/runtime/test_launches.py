"""What a launch gives its back end, by either route."""

import gc
import sys

import numpy as np
import pytest
from conformance.helpers import counting, refused
from runtime.fake import Context, Plan
from runtime.helpers import adder, build, launches, measure, names, word

import clraw
from clraw import Local, Sampler, f32, i32

EVERY_KIND = """every(global int *y, global const float *x, int n, float a, local int *scratch,
    read_only image2d_t picture, sampler_t how)"""


@pytest.fixture
def routes(monkeypatch):
    """Gains "fast" for each launch that comes straight from generated text, or else "general"."""
    seen, start = [], Plan.start

    def noting(plan, values, handles):
        frame = sys._getframe(1)
        frame = frame.f_back if frame.f_code is Plan.submit.__code__ else frame
        seen.append("fast" if frame.f_code.co_filename.startswith("<") else "general")
        return start(plan, values, handles)

    monkeypatch.setattr(Plan, "start", noting)
    return seen


def arguments_in(context):
    memory = {"y": context.zeros(8, i32)[4:], "x": context.zeros(2, f32)}
    image = {"picture": context.empty_image((2, 2), "r32f"), "how": Sampler("linear")}
    return memory | {"n": -3, "a": 0.5, "scratch": Local(4, i32)} | image


@pytest.mark.parametrize("with_event", [False, True])
def test_both_routes_give_the_same_values(routed, routes, with_event):
    launch, named = build(routed, EVERY_KIND).over(4), arguments_in(routed)
    launch = launch.enqueue if with_event else launch
    launch(*named.values())
    launch(*named.values())
    launch(**dict(reversed(named.items())))
    launch(**named | {"n": np.int8(-3), "a": np.float64(0.5)})
    with clraw.trace():
        launch(**named)
    first, *others = launches(routed)
    assert routes == ["general", "fast", "fast", "fast", "general"]
    assert others == [first] * 4
    assert (first[0].offset, first[0].nbytes) == (16, 16)
    assert first[2:5] == (word(-3), np.float32(0.5).tobytes(), named["scratch"])


def test_the_fast_route_follows_every_change_of_argument(routed, routes):
    add, one, other = adder(routed).over(1), routed.zeros(1, i32), routed.zeros(1, i32)
    number = np.array(100, "int32")
    for data, n in [(one, 1), (other, 1), (one, 1), (one, 2), (other, 2), (one, number)]:
        add(data, n)
    number += 900
    add(one, number)
    assert (one.tolist(), other.tolist()) == ([1104], [3])
    assert routes[2:] == ["fast"] * 5


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"n": 1.5}, TypeError, ["'n'"]),
        ({"n": 2**31}, OverflowError, ["'n'"]),
        ({"a": "1"}, TypeError, ["'a'"]),
        ({"y": 0}, TypeError, ["'y'", "needs a buffer"]),
        ({"y": None}, TypeError, ["'y'", "clraw.NULL"]),
        ({"x": np.zeros(2)}, TypeError, ["'x'", "float64"]),
        ({"scratch": 16}, TypeError, ["'scratch'", "clraw.Local"]),
        ({"scratch": Local(257, i32)}, ValueError, ["room for 1024 bytes"]),
        ({"picture": 1}, TypeError, ["'picture'", "needs an image"]),
        ({"how": "linear"}, TypeError, ["'how'", "clraw.Sampler"]),
        ({"pictur": 1}, TypeError, ["did you mean 'picture'"]),
    ],
)
def test_a_wrong_argument_gets_one_message_and_starts_nothing(routed, change, error, words):
    launch, named, messages = build(routed, EVERY_KIND).over(4), arguments_in(routed), set()
    for _ in range(3):  # before the fast route opens, and after
        with refused(error, "kernel 'every'", *words) as caught:
            launch(**named | change)
        messages.add(str(caught.value))
        launch(**named)
    first, *others = launches(routed)
    assert (len(messages), others) == (1, [first] * 2)


def test_a_wrong_call_or_wrong_memory_is_refused_once_the_fast_route_is_open(routed, fake):
    kernel, data, foreign = adder(routed), routed.zeros(1, i32), fake.zeros(1, i32)
    add = kernel.over(1)
    for _ in range(2):
        add(data, 1)
        adder(fake).over(1)(foreign, 1)
    with refused(TypeError, "is missing 'n'"):
        add(data)
    with refused(TypeError, "takes 2 arguments, got 3"):
        add(data, 1, 1)
    with refused(clraw.StateError, "another context"):
        add(foreign, 1)
    kernel.close()
    with refused(clraw.StateError, "closed"):
        add(data, 1)
    assert data.tolist() == [2]


def test_lengths_and_starts_are_hidden_arguments(routed, routes):
    seen = []
    routed.device.bodies["measure"] = lambda _, y, x, **hidden: seen.append([*hidden.values()])
    table, row, launch = routed.zeros((5, 3), i32), routed.zeros(20, i32), measure.over(7)
    for _ in range(2):
        launch(table, row)
    for _ in range(2):
        launch(table[1:], row[6:17])
    # The rows, columns and start of y, the length and start of x, and the size of the launch.
    assert seen == [[5, 3, 20, 7]] * 2 + [[4, 3, 3, 11, 2, 7]] * 2
    assert routes[1::2] == ["fast", "fast"]
    assert names(routed, "copy") == []


def test_no_call_can_give_a_hidden_argument(routed):
    launch, memory = measure.over(7), (routed.zeros((5, 3), i32), routed.zeros(2, i32))
    seen = {}
    routed.device.bodies["measure"] = lambda size, /, y, x, **hidden: seen.update(hidden)
    launch(*memory)
    assert len(seen) == 4
    with refused(TypeError, "takes 2 arguments, got 3"):
        launch(*memory, 5)
    for name in seen:
        with refused(TypeError, f"has no parameter {name!r}"):
            launch(*memory, **{name: 1})


def test_an_unaligned_slice_is_copied_in_and_back_only_if_written(routed):
    data, add = routed.buffer(counting(8, "int32")), adder(routed).over(2)
    for _ in range(3):
        add(data[1:3], 10)
        assert names(routed, "copy", "launch") == ["copy", "launch", "copy"]
    add(data[4:6], 1)
    assert names(routed, "copy", "launch") == ["launch"]
    build(routed, "look(global const int *x)").over(2)(data[1:3])
    assert names(routed, "copy", "launch") == ["copy", "launch"]
    assert data.tolist() == [0, 31, 32, 3, 5, 6, 6, 7]


def test_the_event_of_a_launch_covers_its_copy_back(fake):
    data, fake.device.is_held = fake.zeros(4, i32), True
    event = adder(fake).over(1).enqueue(data[1:], 1)
    fake.device.run(2)
    assert not event.done
    fake.device.run(1)
    assert event.done


def test_a_host_array_is_uploaded_and_waited_for_and_read_only_if_written(routed):
    routed.device.is_held, host = True, counting(4, "int32")
    adder(routed).over(2)(host[::2], 10)
    assert host.tolist() == [10, 1, 12, 3]
    assert names(routed, "write", "launch", "read") == ["write", "launch", "read"]
    build(routed, "look(global const int *x)").over(2)(host)
    assert names(routed, "write", "launch", "read") == ["write", "launch"]
    assert not routed.device.work


@pytest.mark.parametrize("is_host", [False, True])
def test_equal_arguments_share_a_temporary_and_overlapping_ones_are_refused(fake, is_host):
    both = build(fake, "both(global int *a, global int *b)").over(1)
    data = np.zeros(4, "int32") if is_host else fake.zeros(4, i32)
    both(data[1:3], data[1:3])
    with refused(ValueError, "overlap", "'a'", "'b'"):
        both(data[1:3], data[2:])
    ((a, b),) = launches(fake)
    assert a == b


def test_a_second_kernel_and_an_equal_view_need_no_new_binding(routed):
    data = routed.zeros(8, i32)
    adder(routed).over(1)(data[4:], 1)
    assert routed.device.take_calls("bind") == [("bind", 16, 16)]
    build(routed, "other(global int *z)").over(1)(data[4:])
    assert names(routed, "bind", "launch") == ["launch"]


def test_a_launch_in_one_context_never_takes_the_route_of_another():
    launch = measure.over(1)
    with Context(fast="setters") as one, Context(fast="setters") as other:
        memory = {ctx: (ctx.zeros((1, 1), i32), ctx.zeros(1, i32)) for ctx in (one, other)}
        for context in (one, one, other, one, other, other, other):
            launch(*memory[context])
        assert (len(launches(one)), len(launches(other))) == (3, 4)


@pytest.mark.parametrize("is_python", [False, True])
def test_memory_stays_bounded_over_ever_more_sizes(fake, is_python):
    kernel = clraw.kernel(measure.ir) if is_python else build(fake, "k(global int *y, int x)")
    args = fake.zeros((1, 1), i32), fake.zeros(1, i32) if is_python else 1
    for size in range(1, 6001):
        kernel.over(size)(*args)
    plans = [found for found in gc.get_objects() if type(found) is Plan]
    assert 300 <= sum(plan.device is fake.device for plan in plans) <= 5000
