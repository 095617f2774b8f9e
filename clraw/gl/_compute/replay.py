"""Recorded dispatches, many to a job."""

from collections.abc import Sequence

from clraw._runtime.executable import Step
from clraw.api.opengl import GL_ALL_BARRIER_BITS
from clraw.gl._thread.runner import MOST_JOBS, Runner

_BURST = 128  # dispatches in a job


def post_each(steps: Sequence[Step]) -> None:
    """Play steps that are `(post_each, runner, variant, job)`, where `job` is for its dispatch."""
    runner: Runner = steps[0][1]
    # A software renderer computes inside the call, and an exit must wait for a whole job.
    burst = min(len(steps), _BURST) if runner.device.kind == "gpu" or runner.is_here() else 1
    for at in range(0, len(steps), burst):
        runner.post(_dispatch_each, runner, steps[at : at + burst])
    if runner.jobs.qsize() * burst > MOST_JOBS:
        runner.wait_for_jobs()


def _dispatch_each(runner: Runner, steps: Sequence[Step]) -> None:
    """No raw call can come between the dispatches of one job, so each sets only what differs."""
    bindings, last, is_checked = runner.bindings, None, True
    were_private = bindings.are_private
    try:
        bindings.are_private = True
        for step in steps:
            _, _, variant, job = step
            if step is last:  # to find that nothing differs would add a fifth to its time on a GPU
                job[0](*job[1])  # start(*where)
                variant.barrier(GL_ALL_BARRIER_BITS)
                is_checked = False
                continue
            if not is_checked:
                _check(runner)
            variant.dispatch(*job)
            last, is_checked = step, True
        _check(runner)
    finally:
        if not were_private:
            bindings.are_private, bindings.last_dispatch = False, None


def _check(runner: Runner) -> None:
    if code := runner.driver.get_error():
        raise runner.driver.failure("glDispatchCompute", code)
