"""An open user event slows the launches of its own `cl_context`, and no others."""

import pytest

import clraw
from clraw import Array, global_id, i32
from clraw.api import opencl as c


@clraw.kernel
def increment(a: Array[i32]):
    a[global_id(0)] += 1


@pytest.fixture
def watched(monkeypatch):
    """Gains an item for each launch that asks the driver for an event, which no fast one does."""
    seen, enqueue = [], c.api.clEnqueueNDRangeKernel

    def noting(*args):
        seen.extend([args[-1]] if args[-1] else [])
        return enqueue(*args)

    noting.__name__ = enqueue.__name__
    monkeypatch.setattr(c.api, "clEnqueueNDRangeKernel", noting)
    return seen


@pytest.fixture(params=["hand-written", "python", "recorded"])
def work(request, cl_ctx, prog, counts):
    """A function that adds 1 to `counts`, and has been called until it is fast."""
    launch = (increment if request.param == "python" else prog.inc).over(4)
    with cl_ctx.record() as steps:
        launch(counts)
    run = steps.run if request.param == "recorded" else lambda: launch(counts)
    for _ in range(3):
        run()
        cl_ctx.finish()
    return run


def events_for_five(work, watched):
    watched.clear()
    for _ in range(5):
        work()
    return len(watched)


def test_another_context_is_not_slowed(work, counts, watched):
    with clraw.cl.Context() as other, other.user_event() as gate:
        assert events_for_five(work, watched) == 0
        assert counts.tolist() == [8] * 4
        gate.complete()


@pytest.mark.parametrize("owner", ["itself", "adopter"])
def test_its_own_cl_context_is_slowed_until_it_ends(cl_ctx, work, counts, watched, owner):
    with clraw.cl.Context.from_handle(cl_ctx.handle) as adopter:
        with (adopter if owner == "adopter" else cl_ctx).user_event() as gate:
            assert events_for_five(work, watched) == 5
            gate.complete()
        assert events_for_five(work, watched) == 0
    assert counts.tolist() == [13] * 4


def test_an_adopter_sees_an_event_that_was_open_before_it(cl_ctx, gate, watched):
    with clraw.cl.Context.from_handle(cl_ctx.handle) as adopter:
        data, launch = adopter.zeros(4, i32), increment.over(4)
        for _ in range(3):
            launch(data)
            adopter.finish()
        assert events_for_five(lambda: launch(data), watched) == 5
        gate.complete()
        assert events_for_five(lambda: launch(data), watched) == 0
        assert data.tolist() == [13] * 4
