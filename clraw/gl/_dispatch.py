"""One linked program, and the GL calls that run it on a launch's values."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from types import CodeType
from typing import TYPE_CHECKING, Any

from clraw._core.errors import Unsupported
from clraw._core.lifetime import Resource
from clraw._core.signature import Param
from clraw.api import opengl as g
from clraw.gl._bindings import TEXTURE_TARGETS, Bindings
from clraw.gl._building import Linked
from clraw.gl._driver import Driver
from clraw.gl._params import key_of
from clraw.gl._reflection import Active
from clraw.gl._uniforms import make_setter

if TYPE_CHECKING:
    from clraw.gl._context import Context

Dispatch = Callable[[Callable[[], object], Sequence[Any], object], None]

# Written out for each program, since loops over the parameters cost a tenth of ModernGL's whole
# dispatch on an H100. Only numbers go into the text. GL goes on after an error with the bindings
# that it had, so nothing starts until they are known to be right.
_DISPATCH = """\
def dispatch(start, values, alive, stale=0):
    {fetch}
    if bindings.left_by is not token {has_changed}:
        bindings.left_by = None
        use_program(program)
        {bind}
        if code := get_error():
            if stale:
                raise failure("glUseProgram or glBind*", code)
            return dispatch(start, values, alive, code)  # if the error was ours, it comes again
        if stale:
            report_stale(stale)
        if bindings.are_private:
            bindings.left_by = token
    {set_uniforms}
    start()
    barrier(everything)
    if code := get_error():
        {forget}
        raise failure("glDispatchCompute", code)
"""
_FETCH = "global last#; a# = values[#]"
_BUFFER = "name, at, nbytes = last# = a#; bind_range({target}, {point}, name, at, nbytes)"
# These two leave `last` alone, and so run every time: a transfer binds textures too.
_IMAGE = "name, stored = a#; bind_image({point}, name, 0, {layered}, 0, {access}, stored)"
_TEXTURE = (
    "(name, _), sampler = a#; activate({unit}); bind_texture({target}, name); "
    "bind_sampler({point}, sampler.value)"
)
_UNIFORM = "if a# != last#: last# = None; set#(a#); last# = a#"  # Ctrl-C may come in between
_BINDERS = {
    "use_program": "glUseProgram",
    "bind_range": "glBindBufferRange",
    "bind_image": "glBindImageTexture",
    "activate": "glActiveTexture",
    "bind_texture": "glBindTexture",
    "bind_sampler": "glBindSampler",
}


class Variant(Resource):
    """A kernel as compiled for one group size and one size of shared memory. Made in a job."""

    def __init__(
        self,
        context: Context,
        linked: Linked,
        params: Sequence[Param],
        keys: Sequence[tuple[str, str]],
    ) -> None:
        super().__init__(linked.handle)
        indices = {key: index for index, key in enumerate(keys)}
        used = []
        for active in linked.actives:
            index = indices.get(key_of(active))
            if index is None or (active.space != "value" and params[index].optional):
                detail = "a macro or #if hides it, and only some sizes use it"
                raise Unsupported(f"the parameter {active.name}", "clraw", detail)
            used.append((index, params[index], active))
        driver, bindings = context._runner.driver, context._bindings
        self.dispatch = _dispatcher(driver, bindings, linked.handle.value, used)
        if bindings.restores:
            self.dispatch = functools.partial(_as_guest, self.dispatch, bindings, used)


Used = Sequence[tuple[int, Param, Active]]


def _dispatcher(driver: Driver, bindings: Bindings, program: int, used: Used) -> Dispatch:
    names: dict[str, Any] = {
        **{name: driver.raw.bare(function, keep_gil=True) for name, function in _BINDERS.items()},
        "barrier": driver.raw.bare("glMemoryBarrier"),
        "everything": g.GL_ALL_BARRIER_BITS,
        "get_error": driver.get_error,
        "failure": driver.failure,
        "report_stale": driver.report_stale_errors,
        "bindings": bindings,
        "program": program,
        "token": object(),
    }
    for index, param, active in used:
        names[f"last{index}"] = None
        if active.space == "value":
            names[f"set{index}"] = make_setter(driver, program, param, active)
    exec(_compile(tuple((index, _step(param, active)) for index, param, active in used)), names)
    dispatch: Dispatch = names["dispatch"]
    return dispatch


def _step(param: Param, active: Active) -> str:
    point = active.point
    if active.space == "value":
        return _UNIFORM
    if active.space == "image":
        access = g.GL_READ_WRITE if param.writable else g.GL_READ_ONLY
        return _IMAGE.format(point=point, layered=param.ndim == 3, access=access)
    if active.space == "texture":
        unit, target = g.GL_TEXTURE0 + point, TEXTURE_TARGETS[param.ndim]
        return _TEXTURE.format(point=point, unit=unit, target=target)
    return _BUFFER.format(point=point, target=getattr(g, f"GL_{active.space}_BUFFER"))


@functools.lru_cache(256)
def _compile(steps: tuple[tuple[int, str], ...]) -> CodeType:
    binds = [(index, step) for index, step in steps if step != _UNIFORM]
    uniforms = [(index, step) for index, step in steps if step == _UNIFORM]
    text = _DISPATCH.format(
        fetch="; ".join(_FETCH.replace("#", str(index)) for index in dict(steps)),
        has_changed=" ".join(f"or a{index} is not last{index}" for index, _ in binds),
        bind="\n        ".join(step.replace("#", str(index)) for index, step in binds),
        set_uniforms="\n    ".join(step.replace("#", str(index)) for index, step in uniforms),
        forget="; ".join(f"last{index} = None" for index, _ in uniforms),
    )
    return compile(text, "<clraw dispatch>", "exec")


def _as_guest(dispatch: Dispatch, bindings: Bindings, used: Used, *launch: Any) -> None:
    bindings.save_program()
    for _, param, active in used:
        if active.space == "image":
            bindings.save_image_unit(active.point)
        elif active.space == "texture":
            bindings.save_texture_unit(active.point, param.ndim)
        elif active.space != "value":
            bindings.save_range(active.space, active.point)
    dispatch(*launch)
