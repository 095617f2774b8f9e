"""A user's tests, which test_plugin.py runs in this order. Some are meant to fail."""

import array

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clraw
from clraw import Array, global_id, i32

kept = []


@clraw.kernel
def bump(a: Array[i32]):
    assert a[global_id(0)] >= 0, "negative"
    a[global_id(0)] += 1


@clraw.kernel
def insist(a: Array[i32]):
    assert a[0] > 0, "not positive"


def fail_on_device(ctx):
    bump.over(1)(ctx.buffer([-1], i32))


@pytest.fixture
def default():
    return clraw.default_context()


@pytest.fixture(scope="module")
def cache(clraw_context):
    return {"made by a fixture": clraw_context.zeros(1, i32)}


@pytest.fixture
def bad_setup(clraw_context):
    fail_on_device(clraw_context)


@pytest.fixture
def bad_teardown(clraw_context):
    yield
    fail_on_device(clraw_context)


def test_default(default, clraw_context):
    assert default is clraw_context is clraw.default_context()
    bump.over(1)(host := array.array("i", [1]))
    assert host[0] == 2


def test_unread_asserts(clraw_context):
    fail_on_device(clraw_context)
    insist.over(1)(clraw_context.zeros(1, i32))


def test_failure_with_locals(clraw_context):
    held_by_traceback = clraw_context.zeros(1, i32)
    fail_on_device(clraw_context)
    assert held_by_traceback is None


def test_skip_after_assert(clraw_context):
    fail_on_device(clraw_context)
    pytest.skip()


def test_next(clraw_context):
    clraw_context.finish()


def test_setup(bad_setup):
    pass


def test_teardown(bad_teardown):
    pass


def test_no_leak(clraw_context, cache, monkeypatch):
    cycle = [clraw_context.zeros(1, i32)]
    cycle.append(cycle)
    with clraw_context.zeros(2, i32) as closed:
        kept.append(closed)
    cache["made by a test"] = clraw_context.zeros(3, i32)
    monkeypatch.setitem(globals(), "undone", clraw_context.zeros(4, i32))
    assert clraw.algorithms.sum(clraw_context.buffer([1, 2], i32)) == 3
    with pytest.raises(TypeError):
        bump.over(1)(clraw_context.zeros(5, "float32"))


def test_leak(clraw_context, request):
    kept.append(clraw_context.zeros((6, 7), i32))
    kept.append(type(clraw_context)())


@pytest.mark.clraw("cl")
def test_leaked_kernel(clraw_context):
    kept.append(clraw_context.build("kernel void f(int a) {}").f)


@pytest.mark.clraw(check_leaks=False)
def test_allowed_leak(clraw_context):
    kept.append(clraw_context.zeros(8, i32))


@pytest.mark.clraw("gles")
def test_other_backend(clraw_context):
    assert clraw_context.device.es


class TestMethods:
    @settings(max_examples=3, deadline=None, database=None)
    @given(st.integers(0, 9))
    def test_given(self, clraw_context, number):
        self.buffer = clraw_context.buffer([number], i32)
        bump.over(1)(self.buffer)
        assert self.buffer.tolist() == [number + 1]


def test_asked_too_late(request):
    request.getfixturevalue("clraw_context")


def test_plain():
    from clraw._runtime.context import chosen_context

    assert chosen_context() is None
