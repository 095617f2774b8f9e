"""One linked program, and the GL calls that run it on a launch's values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from clraw._core.errors import Unsupported
from clraw._core.lifetime import Resource
from clraw._core.signature import Param
from clraw.api import opengl as g
from clraw.gl._bindings import TEXTURE_TARGETS
from clraw.gl._building import Linked
from clraw.gl._params import key_of
from clraw.gl._uniforms import make_setter

if TYPE_CHECKING:
    from clraw.gl._context import Context

Dispatch = Callable[[Callable[[], object], Sequence[Any], object], None]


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
        driver, program = context._runner.driver, linked.handle.value
        indices = {key: index for index, key in enumerate(keys)}
        buffers, images, textures, uniforms = [], [], [], []
        for active in linked.actives:
            index = indices.get(key_of(active))
            if index is None or (active.space != "value" and params[index].optional):
                detail = "a macro or #if hides it, and only some sizes use it"
                raise Unsupported(f"the parameter {active.name}", "clraw", detail)
            param = params[index]
            if active.space == "value":
                uniforms.append((index, make_setter(driver, program, param, active)))
            elif active.space == "image":
                access = g.GL_READ_WRITE if param.writable else g.GL_READ_ONLY
                images.append((index, active.point, param.ndim == 3, access))
            elif active.space == "texture":
                textures.append((index, active.point, param.ndim))
            else:
                buffers.append((index, active.space, active.point))
        self.dispatch = _dispatcher(
            context, program, len(params), buffers, images, textures, uniforms
        )


def _dispatcher(
    context: Context,
    program: int,
    count: int,
    buffers: list[tuple[int, str, int]],
    images: list[tuple[int, int, bool, int]],
    textures: list[tuple[int, int, int]],
    uniforms: list[tuple[int, Callable[[Any], object]]],
) -> Dispatch:
    driver, bindings = context._runner.driver, context._bindings
    names = "glUseProgram glBindBufferRange glBindImageTexture glActiveTexture glBindTexture"
    use_program, bind_range, bind_image, activate, bind_texture, bind_sampler = (
        driver.raw.bare(name, keep_gil=True) for name in (*names.split(), "glBindSampler")
    )
    barrier, get_error = driver.raw.bare("glMemoryBarrier"), driver.get_error
    ranges = [(index, getattr(g, f"GL_{space}_BUFFER"), point) for index, space, point in buffers]
    current: list[Any] = [None] * count
    everything = g.GL_ALL_BARRIER_BITS

    def dispatch(start: Callable[[], object], values: Sequence[Any], alive: object) -> None:
        # Everything is bound each time, since raw calls may have come between two launches.
        use_program(program)
        for index, target, point in ranges:
            name, offset, nbytes = values[index]
            bind_range(target, point, name, offset, nbytes)
        for index, set_uniform in uniforms:
            value = values[index]
            if value != current[index]:
                current[index] = None  # in case Ctrl-C comes between the next lines
                set_uniform(value)
                current[index] = value
        if images or textures:
            bind_units(values)
        start()
        barrier(everything)
        if code := get_error():
            current[:] = [None] * count
            raise driver.failure("glDispatchCompute", code)

    def bind_units(values: Sequence[Any]) -> None:
        for index, unit, is_layered, access in images:
            name, stored = values[index]
            bind_image(unit, name, 0, is_layered, 0, access, stored)
        for index, unit, ndim in textures:
            (name, _), sampler = values[index]
            activate(g.GL_TEXTURE0 + unit)
            bind_texture(TEXTURE_TARGETS[ndim], name)
            bind_sampler(unit, sampler.value)
        if code := get_error():  # such as a toolkit's texture that is gone: run nothing
            raise driver.failure("glBindImageTexture" if images else "glBindTexture", code)

    def dispatch_as_guest(
        start: Callable[[], object], values: Sequence[Any], alive: object
    ) -> None:
        bindings.save_program()
        for _, space, point in buffers:
            bindings.save_range(space, point)
        for _, unit, _, _ in images:
            bindings.save_image_unit(unit)
        for _, unit, ndim in textures:
            bindings.save_texture_unit(unit, ndim)
        dispatch(start, values, alive)

    return dispatch_as_guest if bindings.restores else dispatch
