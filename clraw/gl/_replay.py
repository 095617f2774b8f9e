"""Recorded dispatches, many to a job."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from clraw._core.kernel import Step
from clraw.gl._bindings import Bindings
from clraw.gl._runner import MOST_JOBS, Runner

_BURST = 128  # dispatches in a job


def post_each(steps: Iterable[Step]) -> None:
    """Play steps that are `(post_each, runner, dispatch, arguments)`."""
    steps = list(steps)
    runner: Runner = steps[0][1]
    # A software renderer computes inside the call, and an exit must wait for a whole job.
    burst = _BURST if runner.device.kind == "gpu" or runner.is_here() else 1
    for at in range(0, len(steps), burst):
        runner.post(_dispatch_each, runner.bindings, steps[at : at + burst])
    if runner.jobs.qsize() * burst > MOST_JOBS:
        runner.call(int)


def _dispatch_each(bindings: Bindings, steps: Sequence[Step]) -> None:
    """A job. No raw call can come between its dispatches, so they bind only what differs."""
    were_private = bindings.are_private
    try:
        bindings.are_private = True
        for _, _, dispatch, arguments in steps:
            dispatch(*arguments)
    finally:
        if not were_private:
            bindings.are_private, bindings.left_by = False, None
