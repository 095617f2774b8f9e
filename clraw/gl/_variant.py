"""One linked program of a kernel, and the two ways to dispatch it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from textwrap import indent
from typing import TYPE_CHECKING, Any

from clraw._core.errors import Unsupported
from clraw._core.lifetime import Resource
from clraw._core.shortcut import Shortcut
from clraw._core.signature import Signature
from clraw.gl._bindings import Bindings
from clraw.gl._building import Linked
from clraw.gl._dispatch import Use, write_dispatch
from clraw.gl._params import key_of

if TYPE_CHECKING:
    from clraw.gl._context import Context

_JOB = """\
def dispatch(start, values, alive):
    ({arguments}) = values[:{count}]
{steps}"""
# In `ctx.current()`, a launch makes the GL calls itself. `alive` outlasts another thread's `close`.
_DIRECT = """\
if (
    runner.is_lent and context._submit is submit and not with_event
    and (alive := plan.variant._handle) and read_current() == native and has_no_jobs()
):
    try:
        start = plan.start
        {checks}
    except Exception:
        pass
    else:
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
        runner, count = context._runner, len(keys)
        uses = _uses(linked, signature, keys)
        steps, names = write_dispatch(runner, linked.handle.value, uses)
        names |= {"runner": runner, "submit": submit, "has_no_jobs": runner.jobs.empty}
        names |= {"read_current": runner.read_current, "native": runner.value}
        shortcut = Shortcut(signature, context)
        shortcut.names |= names
        checks = "\n        ".join(shortcut.steps)
        self.launcher = shortcut.launcher(
            _DIRECT.format(checks=checks, steps=indent(steps, " " * 8))
        )
        arguments = "".join(f"a{index}, " for index in range(count))
        job = _JOB.format(arguments=arguments, count=count, steps=indent(steps, " " * 4))
        self.dispatch = shortcut.define(job)
        if runner.bindings.restores:
            self.dispatch = functools.partial(_as_guest, self.dispatch, runner.bindings, uses)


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
