"""A launch that the driver accepts and then gives up reaches its owner and its readers."""

import pytest
from conformance.failing import elsewhere

from clraw import DriverError, cl, i32
from clraw.cl._backend import commands, executable

SOURCE = "kernel void assign(global int *y, global const int *x) { y[0] = x[0]; }"


@pytest.fixture
def own():
    with cl.Context() as context:
        yield context


@pytest.fixture
def giving_up(monkeypatch):
    """Calls a function whose launches end with a negative status. No driver does so on demand."""
    doomed, enqueue, status_of = [], executable.enqueue, commands.status_of

    def noting(*args, **named):
        doomed.append(enqueue(*args, **named))
        return doomed[-1]

    def call(function, *args):
        with monkeypatch.context() as patch:
            patch.setattr(executable, "enqueue", noting)
            return function(*args)

    monkeypatch.setattr(commands, "status_of", lambda one: status_of(one) or -5 * (one in doomed))
    return call


def raises(function):
    try:
        function()
    except DriverError as error:
        return "kernel 'assign' was accepted" in str(error)
    return False


@pytest.mark.parametrize("how", ["first", "enqueue", "other queue"])
def test_it_goes_to_its_owner_and_its_readers_alone(own, giving_up, how):
    y, x, kernel = own.zeros(1, i32), own.zeros(1, i32), own.build(SOURCE).assign
    launch = kernel.over(1, queue=own.new_queue()) if how == "other queue" else kernel.over(1)
    if how != "first":
        launch(y, x)
        own.finish()
    giving_up(launch.enqueue if how == "enqueue" else launch, y, x)
    waits = x.read, own.finish, y.read
    assert [elsewhere(raises, wait) for wait in waits] == [False, False, True]
    assert [raises(wait) for wait in (own.finish, own.finish, y.read)] == [True, False, False]
    assert not elsewhere(raises, y.read)


def test_what_is_made_from_a_known_failure_carries_it(own, giving_up):
    y, x, copy = (own.zeros(1, i32) for _ in range(3))
    elsewhere(giving_up, own.build(SOURCE).assign.over(1), y, x)
    assert not raises(x.read)
    copy.copy_from(y)
    assert raises(copy.read)


@pytest.mark.parametrize("how", ["first", "enqueue", "other queue"])
def test_what_was_made_from_it_before_any_wait_carries_it(own, giving_up, how):
    y, x, earlier, copy, made, refilled = (own.zeros(1, i32) for _ in range(6))
    kernel, kept = own.build(SOURCE).assign, own.build(SOURCE + "\n").assign.over(1)
    launch = kernel.over(1, queue=own.new_queue()) if how == "other queue" else kernel.over(1)
    for one in [kept] + [launch] * (how != "first"):
        one(made, copy), one(y, x)
        own.finish()
    assert not own._runtime.tracker.unchecked  # so that kept launches take no tickets
    giving_up(launch.enqueue if how == "enqueue" else launch, y, x)
    earlier.copy_from(x), copy.copy_from(y), kept(made, copy)
    refilled.copy_from(y), refilled.fill(1)
    readers = [elsewhere(raises, one.read) for one in (made, copy, earlier, refilled)]
    assert readers == [True, True, False, False]
    assert raises(own.finish)
    assert not own._runtime.tracker.unchecked


def test_it_is_followed_in_a_program_that_never_waits(own, giving_up):
    y, x, copy = (own.zeros(1, i32) for _ in range(3))
    giving_up(own.build(SOURCE).assign.over(1), y, x)
    copy.copy_from(y)
    for _ in range(1500):
        own.empty(1, i32).copy_from(x)
    assert elsewhere(raises, copy.read)
    assert raises(own.finish)
