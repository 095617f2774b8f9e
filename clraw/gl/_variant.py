"""One linked program of a kernel, and the two ways to dispatch it."""

from __future__ import annotations

import ctypes
import functools
import threading
from collections.abc import Callable, Sequence
from textwrap import indent
from typing import TYPE_CHECKING, Any

from clraw._core.errors import Unsupported
from clraw._core.lifetime import Resource
from clraw._core.shortcut import Shortcut
from clraw._core.signature import Signature
from clraw.api import opengl as g
from clraw.gl._bindings import Bindings
from clraw.gl._building import Linked
from clraw.gl._dispatch import Use, write_dispatch
from clraw.gl._params import key_of
from clraw.gl._runner import MOST_JOBS, Runner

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
        if runner.borrower == get_ident():
            seen.value = 0
            {look}
            if (seen.value == mark or read_current() == native) and not count_jobs():
{steps}
        elif runner.borrower is None:
            job = dispatch_compute, plan.counts, alive, {arguments} {handles}
            put((plan.variant.dispatch, job))
            if count_jobs() > {most_jobs}:
                runner.call(int)
            return"""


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
        self.dispatch = shortcut.define(job)
        if runner.bindings.restores:
            self.dispatch = functools.partial(_as_guest, self.dispatch, runner.bindings, uses)
            self.launcher = shortcut.launcher()
        else:
            shortcut.names |= _direct_names(runner) | {"submit": submit}
            self.launcher = shortcut.launcher(_direct(shortcut, in_launch, runner))


def _direct(shortcut: Shortcut, steps: str, runner: Runner) -> str:
    look = f"get_pointer({g.GL_DEBUG_CALLBACK_USER_PARAM}, to_seen)"
    return _DIRECT.format(
        checks="\n        ".join(shortcut.steps) or "pass",
        arguments=shortcut.arguments,
        handles=shortcut.handles,
        most_jobs=MOST_JOBS,
        look=look if runner.driver.keeps_log else "",
        steps=indent(steps, " " * 16),
    )


def _direct_names(runner: Runner) -> dict[str, Any]:
    bare, seen = runner.driver.raw.bare, ctypes.c_size_t()
    return {
        "runner": runner,
        "put": runner.jobs.put,
        "count_jobs": runner.jobs.qsize,
        "get_ident": threading.get_ident,
        "read_current": runner.read_current,
        "native": runner.value,
        "get_pointer": bare("glGetPointerv", keep_gil=True),
        "mark": runner.driver.mark,
        "seen": seen,
        "to_seen": ctypes.byref(seen),
        "dispatch_compute": bare("glDispatchCompute"),
    }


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
