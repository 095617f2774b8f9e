"""User events, markers, barriers and callbacks."""

import asyncio
import queue
import textwrap

import pytest
from support import output_of

import clraw
from clraw import cl, i32


def test_a_user_event_holds_a_launch_until_it_is_complete(prog, counts, gate):
    event = prog.inc.over(4, after=gate).enqueue(counts)
    with pytest.raises(TimeoutError):
        event.wait(0.02)
    gate.complete()
    event.wait(30)
    assert counts.tolist() == [1] * 4
    for end in (gate.complete, gate.fail):
        with pytest.raises(clraw.StateError, match="already ended"):
            end()


@pytest.mark.parametrize("size", [0, 4])
def test_after_takes_several_events(cl_ctx, prog, counts, gate, size):
    first = cl_ctx.user_event()
    event = prog.inc.over(size, after=iter([first, gate])).enqueue(counts)
    first.complete()
    with pytest.raises(TimeoutError):
        event.wait(0.02)
    gate.complete()
    event.wait(30)


def test_a_marker_ends_with_the_work_before_it(cl_ctx, prog, counts, gate):
    prog.inc.over(4, after=gate)(counts)
    markers = cl_ctx.queue.marker(), cl_ctx.new_queue().marker(after=gate)
    assert not any(marker.done for marker in markers)
    gate.complete()
    for marker in markers:
        marker.wait(30)


def test_a_barrier_holds_back_later_work(cl_ctx, prog, gate):
    counts, other = cl_ctx.zeros(4, i32), cl_ctx.new_queue()
    other.barrier(after=gate)
    event = prog.inc.over(4, queue=other).enqueue(counts)
    with pytest.raises(TimeoutError):
        event.wait(0.05)
    gate.complete()
    assert counts.tolist() == [1] * 4


def test_a_callback_comes_after_the_work_and_may_use_the_context(prog, counts, gate):
    seen = queue.SimpleQueue()
    event = prog.inc.over(4, after=gate).enqueue(counts)
    event.add_done_callback(lambda it: seen.put((it, it.done, counts.tolist())))
    with pytest.raises(queue.Empty):
        seen.get(timeout=0.02)
    gate.complete()
    assert seen.get(timeout=30) == (event, True, [1] * 4)


def test_awaiting_lets_other_tasks_run(prog, counts, gate):
    async def main():
        asyncio.get_running_loop().call_later(0.02, gate.complete)
        await prog.inc.over(4, after=gate).enqueue(counts)
        return gate.done

    assert asyncio.run(main())


def test_wrong_events(cl_ctx, prog):
    for wrong in (1, "event", [None]):
        with pytest.raises(TypeError, match="after="):
            prog.inc.over(4, after=wrong)
    with pytest.raises(clraw.StateError, match="another context"):
        prog.inc.over(4, after=cl.Context(cl_ctx.device).queue.marker())


GATED = """
import clraw
ctx = clraw.cl.Context()
inc = ctx.build("kernel void inc(global int *a) { a[get_global_id(0)] += 1; }").inc
counts, gate = ctx.buffer([0], clraw.i32), ctx.user_event()

def failure(wait):
    try:
        wait()
    except clraw.DriverError as error:
        assert error.name != "CL_DEVICE_NOT_FOUND"
        return "failed"
"""


def after_gate(code):
    # glibc then spoils freed memory, so a driver that goes on using an event crashes every time.
    spoil = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    return output_of(GATED + textwrap.dedent(code), timeout=30, **spoil).split()


@pytest.mark.parametrize("end", ["gate.fail()", "gate.close()", "del gate"])
def test_a_gate_that_never_opens_cancels_the_launch(end):
    code = f"""
        event = inc.over(1, after=gate).enqueue(counts)
        {end}
        print(failure(event.wait), counts.tolist())
        inc.over(1)(counts)
        print(counts.tolist())
    """
    assert after_gate(code) == ["failed", "[0]", "[1]"]


def test_nothing_starts_after_an_event_that_has_failed():
    code = """
        gate.fail()
        print(failure(lambda: inc.over(1, after=gate)(counts)))
        print(failure(lambda: ctx.queue.barrier(after=gate)), counts.tolist())
    """
    assert after_gate(code) == ["failed", "failed", "[0]"]


@pytest.mark.parametrize("behind", ["ctx.queue.marker()", "launch(other)", "other.fill(1)"])
def test_cancelling_work_whose_event_nobody_kept(behind):
    code = f"""
        launch, other = inc.over(1), ctx.buffer([0], clraw.i32)
        launch(other)
        ctx.finish()
        inc.over(1, after=gate)(counts)
        for _ in range(3):
            {behind}
        gate.fail()
        print(failure(ctx.finish), counts.tolist())
    """
    assert after_gate(code) == ["failed", "[0]"]


def test_a_cancelled_transfer_is_reported_once_and_holds_up_no_queue():
    code = """
        ctx.queue.barrier(after=gate)
        counts.fill(3)
        gate.fail()
        print(failure(ctx.finish), failure(ctx.finish))
        inc.over(1, queue=ctx.new_queue())(counts)
        print(counts.tolist())
    """
    assert after_gate(code) == ["failed", "None", "[1]"]


@pytest.mark.parametrize("count", [64, 2**18 + 1])
def test_zeros_that_are_made_behind_a_gate_that_fails_are_zeros(count):
    code = f"""
        ctx.buffer([7] * {count}, clraw.i32).close()
        inc.over(1, after=gate)(counts)
        zeros = ctx.zeros({count}, clraw.i32)
        gate.fail()
        print(failure(ctx.finish), any(zeros.read()))
    """
    assert after_gate(code) == ["failed", "False"]


@pytest.mark.parametrize("first", ["ctx.finish", "mirror.host"])
@pytest.mark.parametrize("then", ["", "mirror.host()"])
def test_a_mirror_whose_upload_is_cancelled_keeps_its_array(first, then):
    code = f"""
        import array, threading
        mirror = ctx.mirror(array.array("i", [100]))
        inc.over(1, after=gate)(counts)
        inc.over(1)(mirror)
        threading.Timer(0.05, gate.fail).start()
        print(failure({first}))
        {then}
        inc.over(1)(mirror)
        print(*mirror.host())
    """
    assert after_gate(code) == ["failed", "101"]


def test_a_cancelled_launch_leaves_an_unaligned_slice_as_it_was():
    code = """
        data = ctx.buffer([1, 2, 3], clraw.i32)
        inc.over(2, queue=ctx.new_queue(), after=gate)(data[1:])
        gate.fail()
        print(failure(ctx.finish), *data.tolist())
    """
    assert after_gate(code) == ["failed", "1", "2", "3"]
