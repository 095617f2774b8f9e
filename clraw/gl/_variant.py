"""One linked program of a kernel, and the two ways to dispatch it."""

from __future__ import annotations

import functools
import textwrap
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from clraw._core.errors import Unsupported
from clraw._core.lifetime import Resource
from clraw._core.shortcut import compiled, make_call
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
    start = plan.start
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
        steps = textwrap.indent(steps, "    ")
        names |= {"runner": runner, "submit": submit, "has_no_jobs": runner.jobs.empty}
        names |= {"read_current": runner.read_current, "native": runner.value}
        self.call = make_call(signature, context, _DIRECT.format(steps=steps), names)
        arguments = "".join(f"a{index}, " for index in range(count))
        exec(compiled(_JOB.format(arguments=arguments, count=count, steps=steps)), names)
        self.dispatch = names.pop("dispatch")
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
