"""One linked program of a kernel, and the two ways to dispatch it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from textwrap import indent
from typing import TYPE_CHECKING, Any

from clraw._base.errors import Unsupported
from clraw._base.lifetime import Resource
from clraw._runtime.launch.generator import Launcher, Shortcut
from clraw._runtime.signature import Signature
from clraw.gl._compute.building import Linked
from clraw.gl._compute.dispatch import Use, write_dispatch
from clraw.gl._glsl.params import key_of
from clraw.gl._thread.bindings import Bindings
from clraw.gl._thread.runner import MOST_JOBS

if TYPE_CHECKING:
    from clraw.gl._context import Context

_JOB = """\
def dispatch(start, where, alive, {arguments} *handles):
{steps}"""
# A launch queues its job itself, and in `ctx.current()` it makes the GL calls. `alive` outlasts
# another thread's `close`.
_DIRECT = """\
if context._submit is submit and not with_event and (alive := plan.variant._handle):
    try:
        {checks}
    except Exception:
        pass
    else:
        if runner.borrower is None:
            job = dispatch_compute, plan.counts, alive, {arguments} {handles}
            put((plan.variant.dispatch, job))
            if count_jobs() > {most_jobs}:
                runner.wait_for_jobs()
            return
        if read_current() == native and not count_jobs():
{steps}"""


class Variant(Resource):
    """A kernel as compiled for one group size and one size of shared memory. Made in a job."""

    def __init__(
        self,
        context: Context,
        linked: Linked,
        signature: Signature,
        keys: Sequence[tuple[str, str]],
        submit: Callable[..., object],
    ) -> None:
        super().__init__(linked.handle)
        runner, uses = context._runner, _uses(linked, signature, keys)
        in_job, in_launch, names = write_dispatch(runner, linked.handle.value, uses)
        shortcut = Shortcut(signature, context)
        shortcut.names |= names
        job = _JOB.format(arguments=shortcut.arguments, steps=indent(in_job, " " * 4))
        self.dispatch, self.barrier = shortcut.define(job), names["barrier"]
        if runner.bindings.restores:
            self.dispatch = functools.partial(_as_guest, self.dispatch, runner.bindings, uses)
            self.launcher = shortcut.launcher()
        else:
            self.launcher = _direct_launcher(shortcut, in_launch, context, submit)


def _direct_launcher(
    shortcut: Shortcut, steps: str, context: Context, submit: Callable[..., object]
) -> Launcher:
    runner = context._runner
    shortcut.names |= {
        "submit": submit,
        "runner": runner,
        "put": runner.jobs.put,
        "count_jobs": runner.jobs.qsize,
        "read_current": runner.read_current,
        "native": runner.value,
        "dispatch_compute": context._dispatch_compute,
    }
    direct = _DIRECT.format(
        checks="\n        ".join(shortcut.steps) or "pass",
        arguments=shortcut.arguments,
        handles=shortcut.handles,
        most_jobs=MOST_JOBS,
        steps=indent(steps, " " * 12),
    )
    return shortcut.launcher(direct)


def _uses(linked: Linked, signature: Signature, keys: Sequence[tuple[str, str]]) -> list[Use]:
    positions = {key: position for position, key in enumerate(keys)}
    uses = []
    for active in linked.actives:
        position = positions.get(key_of(active))
        if position is None or (active.space != "value" and signature.params[position].optional):
            detail = "a macro or #if hides it, and only some sizes use it"
            raise Unsupported(f"the parameter {active.name}", "clraw", detail)
        uses.append(Use(position, signature.params[position], active))
    return uses


def _as_guest(
    dispatch: Callable[..., None], bindings: Bindings, uses: list[Use], *job: Any
) -> None:
    bindings.save_program()
    for _, param, active in uses:
        if active.space == "image":
            bindings.save_image_unit(active.point)
        elif active.space == "texture":
            bindings.save_texture_unit(active.point, param.ndim)
        elif active.space != "value":
            bindings.save_range(active.space, active.point)
    dispatch(*job)
