"""Recordings beside queues, events and samplers, and a kernel that the driver fails to run."""

import os

import numpy as np
import pytest
from support import need, output_of

import clraw
from clraw import NULL, Sampler, StateError, f32, i32

SOURCE = """
kernel void inc(global int *a, global const int *by) { a[get_global_id(0)] += by ? by[0] : 1; }
kernel void pick(global float *y, read_only image2d_t ramp, sampler_t how)
{ y[0] = read_imagef(ramp, how, (float2)(0.75f, 0.5f)).x; }
"""


@pytest.fixture(scope="module")
def program(cl_ctx):
    return cl_ctx.build(SOURCE)


def test_each_step_keeps_its_sampler(cl_ctx, program):
    ramp = cl_ctx.image(np.float32([[10, 20]]))
    seen = {name: cl_ctx.zeros(1, f32) for name in ("nearest", "linear")}
    with cl_ctx.record() as steps:
        for name, y in seen.items():
            program.pick.over(1)(y, ramp, Sampler(name))
    for _ in range(2):  # the second time takes the direct way
        for y in seen.values():
            y.fill(0)
        steps.run()
        assert [y.tolist() for y in seen.values()] == [[10], [12.5]]


def test_what_would_leave_the_queues_order_is_refused(cl_ctx, program):
    counts = cl_ctx.zeros(2, i32)
    with cl_ctx.record() as steps:
        for over in ({"queue": cl_ctx.new_queue()}, {"after": cl_ctx.queue.marker()}):
            for memory in (counts, counts[1:]):
                with pytest.raises(StateError, match="queue= or after="):
                    program.inc.over(1, **over)(memory, NULL)
    assert repr(steps) == "<Recording of 0 steps>"


def test_a_replay_behind_a_gate_runs_or_is_cancelled():
    code = """
        import sys, clraw
        ctx = clraw.cl.Context()
        inc, counts = ctx.build(sys.argv[1]).inc, ctx.zeros(1, clraw.i32)
        with ctx.record() as steps:
            inc.over(1)(counts, clraw.NULL)
        steps.run()
        ctx.finish()
        for end in ("complete", "fail"):
            ctx.queue.barrier(after=(gate := ctx.user_event()))
            steps.run(3)
            getattr(gate, end)()
            try:
                ctx.finish()
            except clraw.DriverError as error:
                print("inc" in str(error))
            print(*counts.tolist())
    """
    assert output_of(code, SOURCE).split() == ["4", "True", "4"]


def test_a_kernel_that_cannot_run_fails_after_every_replay(tmp_path):
    need(vendors := os.environ.get("CLRAW_TEST_SPIRV_VENDORS"), "CLRAW_TEST_SPIRV_VENDORS")
    code = """
        import sys, clraw
        ctx = clraw.cl.Context("pocl")
        with ctx.record() as steps:
            ctx.build(sys.argv[1]).inc.over(1)(ctx.empty(1, clraw.i32), clraw.NULL)
        for _ in range(2):
            steps.run()
            try:
                ctx.finish()
            except clraw.DriverError as error:
                print(error.name, "inc" in str(error))
    """
    no_linker = {"PATH": str(tmp_path), "POCL_CACHE_DIR": str(tmp_path)}
    lines = output_of(code, SOURCE, OCL_ICD_VENDORS=vendors, **no_linker).splitlines()
    assert lines == ["CL_FAILED True"] * 2


@pytest.mark.parametrize("is_event_open", [False, True])
def test_zeros_are_zero_before_a_replay_and_after_each(cl_ctx, is_event_open):
    cl_ctx.buffer([7] * 1234, clraw.i32).close()
    gate = cl_ctx.user_event() if is_event_open else None
    with cl_ctx.record() as steps:
        zeros = cl_ctx.zeros(1234, clraw.i32)
    if gate:
        gate.complete()
    assert not any(zeros.tolist())
    zeros.fill(1)
    steps.run()
    assert not any(zeros.tolist())
