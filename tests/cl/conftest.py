"""Small kernels that several OpenCL tests launch."""

import pytest

from clraw import i32

SOURCE = """
kernel void inc(global int *a) { a[get_global_id(0)] += 1; }
kernel void twice(global int *a) { a[get_global_id(0)] *= 2; }
"""


@pytest.fixture(scope="session")
def prog(cl_ctx):
    return cl_ctx.build(SOURCE)


@pytest.fixture
def counts(cl_ctx):
    return cl_ctx.zeros(4, i32)


@pytest.fixture
def gate(cl_ctx):
    """A user event that a failing test does not leave in the way of the next one."""
    with cl_ctx.user_event() as event:
        yield event
        if not event.done:
            event.complete()
