"""What must keep its place among queues: failures, temporary copies and algorithms."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import clraw
from clraw import Array, algorithms, global_id, i32
from clraw.api import opencl as c

SOURCE = """
kernel void count(global int *y, int turns) { for (int k = 0; k < turns; k++) atomic_inc(y); }
kernel void count_second(global int *y, int turns) { while (turns--) atomic_inc(y + 1); }
kernel void store(global int *y, int value) { y[get_global_id(0)] = value; }
"""


@clraw.kernel
def checked(y: Array[i32]):
    assert y[global_id(0)] == 0
    y[global_id(0)] += 1


@pytest.fixture(scope="module")
def program(cl_ctx):
    return cl_ctx.build(SOURCE)


@pytest.fixture(params=["as it is", "as on a GPU"])
def own(request, monkeypatch):
    """A new context. On a GPU, the host has to copy the status buffer to see it."""
    with clraw.cl.Context() as context:
        if request.param == "as on a GPU":
            monkeypatch.setattr(context._buffers, "share_with_host", lambda nbytes: None)
        yield context


def test_a_held_assert_blocks_no_other_read_and_is_not_lost(own):
    gate, held, free = own.user_event(), own.buffer([1], i32), own.zeros(1, i32)
    checked.over(1, queue=own.new_queue(), after=gate)(held)
    checked.over(1)(free)
    assert free.tolist() == [1]
    with pytest.raises(clraw.KernelError):
        checked.over(1).enqueue(free).wait(30)
    gate.complete()
    with pytest.raises(clraw.KernelError):
        held.read()
    own.finish()


@pytest.mark.parametrize("wait", ["read", "finish", "queue"])
def test_every_wait_sees_a_failure_just_before_it(own, wait):
    data = own.zeros(1, i32)
    for _ in range(20):
        data.fill(0)
        for is_failing in False, True:
            checked.over(1)(data)
            try:
                {"read": data.read, "finish": own.finish, "queue": own.queue.finish}[wait]()
            except clraw.KernelError:
                assert is_failing
            else:
                assert not is_failing


@pytest.mark.parametrize("is_held", [False, True])
@pytest.mark.parametrize("other", ["slice", "whole", "whole on a queue"])
def test_a_copied_slice_loses_no_atomics_to_other_queues(cl_ctx, program, gate, other, is_held):
    data, after, turns = cl_ctx.zeros(4, i32), gate if is_held else None, 20_000
    queues = cl_ctx.new_queue(), cl_ctx.new_queue()
    for _ in range(10):
        program.count.over(1, queue=queues[0], after=after)(data[1:2], turns)
        if other == "slice":
            program.count.over(1, queue=queues[1], after=after)(data[1:2], turns)
        elif other == "whole on a queue":
            program.count_second.over(1, queue=queues[1], after=after)(data, turns)
        else:
            program.count_second.over(1)(data, turns)
    gate.complete()
    for _ in range(10):
        program.count_second.over(1)(data, turns)
    assert data.tolist() == [0, 30 * turns, 0, 0]


CALLS = {
    "sum": lambda data: [algorithms.sum(data)],
    "scan": algorithms.scan,
    "sort": algorithms.sort,
    "argsort": algorithms.argsort,
    "compact": lambda data: algorithms.compact(data, data.context.buffer([0, 1, 1, 0], i32)),
    "histogram": lambda data: algorithms.histogram(data, 2, (0, 6)),
}
RESULTS = [20], [5, 10, 15, 20], [5] * 4, [0, 1, 2, 3], [5, 5], [0, 4]


@pytest.mark.parametrize(("name", "expected"), list(zip(CALLS, RESULTS, strict=True)))
def test_an_algorithm_keeps_its_place_between_queues(cl_ctx, program, gate, name, expected):
    data = cl_ctx.buffer([0, -1, -2, -3], i32)
    CALLS[name](data)  # which builds it
    program.store.over(4, queue=cl_ctx.new_queue(), after=gate)(data, 5)
    threading.Timer(0.05, gate.complete).start()
    result = CALLS[name](data)
    program.store.over(1, queue=cl_ctx.new_queue())(data, 9)
    assert (result if name == "sum" else result.tolist()) == expected
    assert data.tolist() == [9, 5, 5, 5]


@pytest.mark.parametrize("name", list(CALLS)[1:4])
def test_the_first_other_queue_comes_after_an_earlier_algorithm(name):
    with clraw.cl.Context() as ctx:
        program, data, busy = ctx.build(SOURCE), ctx.buffer([5] * 4, i32), ctx.buffer([0], i32)
        CALLS[name](data)  # which builds it
        program.store.over(1)(busy, 0)
        ctx.finish()
        program.count.over(1)(busy, 20_000_000)
        result = CALLS[name](data)
        program.store.over(1, queue=ctx.new_queue())(data, 9)
        assert result.tolist() == dict(zip(CALLS, RESULTS, strict=True))[name]


def test_a_recorded_algorithm_waits_for_other_queues(cl_ctx, program, gate):
    data, sums = cl_ctx.zeros(2, i32), cl_ctx.zeros(2, i32)
    with cl_ctx.record() as steps:
        algorithms.scan(data, out=sums)
    program.store.over(2, queue=cl_ctx.new_queue(), after=gate)(data, 5)
    steps.run()
    threading.Timer(0.05, gate.complete).start()
    assert sums.tolist() == [5, 10]


@pytest.mark.parametrize("then", ["fill", "write", "unrelated read", "slice"])
def test_work_behind_a_backlog_asks_the_driver_little(cl_ctx, program, gate, monkeypatch, then):
    data, other, asked, ask = cl_ctx.zeros(4, i32), cl_ctx.zeros(1, i32), [], c.api.clGetEventInfo
    launch = program.count.over(1, queue=cl_ctx.new_queue(), after=gate)
    step = {
        "fill": lambda: data[2:].fill(1),
        "write": lambda: data[2:].write([1, 1]),
        "unrelated read": other.read,
        "slice": lambda: launch(data[1:], 1),
    }[then]
    monkeypatch.setattr(c.api, "clGetEventInfo", lambda *args: asked.append(args[0]) or ask(*args))
    for _ in range(400):
        launch(data, 1)
        step()
    assert len(asked) - repeats(asked) < 400 * 100
    gate.complete()
    assert data.tolist()[0] == 400


def repeats(asked):
    """Polls of one event, whose number depends on the driver's speed."""
    return sum(one is other for one, other in itertools.pairwise(asked))


def test_a_cancelled_launch_is_reported_behind_a_long_backlog(cl_ctx, program, gate):
    data, other, failing = cl_ctx.zeros(1, i32), cl_ctx.zeros(1, i32), cl_ctx.user_event()
    launch = program.count.over(1, queue=cl_ctx.new_queue(), after=gate)
    for _ in range(200):
        launch(data, 1)
    program.count.over(1, queue=cl_ctx.new_queue(), after=failing)(other, 1)
    failing.fail()
    with pytest.raises(clraw.DriverError):
        other.read()
    gate.complete()
    assert data.tolist() == [200]


def elsewhere(function):
    """The result or the error of a pool's job."""
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(function)
    return job.exception() or job.result()


@pytest.mark.parametrize("how", ["call", "enqueue", "slice"])
def test_a_cancelled_launch_reaches_its_owner_and_its_readers(cl_ctx, program, gate, how):
    data, copy, other = (cl_ctx.zeros(2, i32) for _ in range(3))
    launch = program.store.over(1, queue=cl_ctx.new_queue(), after=gate)
    for _ in range(3):
        (launch.enqueue if how == "enqueue" else launch)(data[1:] if how == "slice" else data, 5)
    gate.fail()
    copy.copy_from(data)
    assert elsewhere(lambda: cl_ctx.finish() or other.tolist()) == [0, 0]
    assert type(elsewhere(data.read)) is type(elsewhere(copy.read)) is clraw.DriverError
    with pytest.raises(clraw.DriverError, match="kernel 'store'"):
        data.read()
    assert elsewhere(data.tolist) == data.tolist() == [0, 0]
    cl_ctx.finish()


@pytest.mark.parametrize("how", ["fill", "write", "launch", "replay"])
def test_work_that_is_cancelled_behind_another_threads_is_not_silent(cl_ctx, program, gate, how):
    data, store = cl_ctx.zeros(1, i32), program.store.over(1)
    with cl_ctx.record() as steps:
        store(data, 5)
    work = {"fill": data.fill, "write": lambda value: data.write([value])}
    work |= {"launch": partial(store, data), "replay": lambda value: steps.run()}
    cl_ctx.queue.barrier(after=gate)
    elsewhere(partial(work[how], 5))
    gate.fail()
    assert cl_ctx.zeros(1, i32).tolist() == [0]
    found = elsewhere(data.tolist)  # a driver need not cancel what is behind
    assert found == [5] or isinstance(found, clraw.DriverError)
    cl_ctx.finish()


@clraw.kernel
def assign(y: Array[i32], x: Array[i32]):
    y[0] = x[0]


@pytest.mark.parametrize("is_failure_held", [False, True])
def test_held_work_passes_on_only_a_failure_that_comes_before_it_runs(own, is_failure_held):
    gate, queue = own.user_event(), own.new_queue()
    data, copy = own.buffer([1], i32), own.zeros(1, i32)
    assign.over(1, queue=queue, after=gate)(copy, data)
    if is_failure_held:
        checked.over(1, queue=queue)(data)
    else:
        checked.over(1)(data)
        elsewhere(own.queue.finish)
    gate.complete()
    own._runtime.queue.finish()  # which raises nothing
    found = elsewhere(copy.tolist)
    assert found == [1] if is_failure_held else isinstance(found, clraw.KernelError)
    with pytest.raises(clraw.KernelError):
        own.finish()


def test_copied_slices_lose_no_atomics_whichever_user_events_hold_them(cl_ctx, program):
    chance, turns = random.Random(0), 100_000
    for _ in range(40):
        data, gates = cl_ctx.zeros(4, i32), [cl_ctx.user_event() for _ in range(3)]
        queues = [cl_ctx.queue, *(cl_ctx.new_queue() for _ in range(4))]
        for _ in range(5):
            where = {
                "queue": chance.choice(queues),
                "after": chance.sample(gates, chance.randrange(4)),
            }
            if chance.random() < 0.5:
                program.count.over(1, **where)(data[1:2], turns)
            else:
                program.count_second.over(1, **where)(data, turns)
        for gate in gates:
            gate.complete()
        assert data.tolist() == [0, 5 * turns, 0, 0]
        assert not cl_ctx._runtime.queue.open_events


@pytest.mark.parametrize("end", ["fail", "close"])
def test_a_copied_slice_that_waits_its_turn_can_be_cancelled(own, end):
    count, data = own.build(SOURCE).count, own.zeros(2, i32)
    first, second = own.user_event(), own.user_event()
    count.over(1, queue=own.new_queue(), after=[first, second])(data[1:], 1)
    count.over(1, queue=own.new_queue(), after=second)(data[1:], 1)
    first.complete()
    getattr(second, end)()
    with pytest.raises(clraw.DriverError):
        own.finish()
    assert data.tolist() == [0, 0]
    assert not own._runtime.queue.open_events


@pytest.mark.parametrize("is_held", [False, True])
def test_a_copied_slice_follows_work_that_is_ahead_of_held_work(cl_ctx, program, gate, is_held):
    data, other, turns = cl_ctx.zeros(4, i32), cl_ctx.user_event(), 10_000_000
    count = program.count.over(1, queue=cl_ctx.new_queue(), after=other if is_held else None)
    program.count_second.over(1)(data, turns)
    cl_ctx.queue.barrier(after=gate)
    event = count.enqueue(data[1:2], turns)
    other.complete()
    event.wait(60)
    gate.complete()
    assert data.tolist() == [0, 2 * turns, 0, 0]
