"""Programs, and the compiled parts that link into one."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from clraw._core import program
from clraw._core.errors import Unsupported
from clraw._core.lifetime import Handle, Resource
from clraw._core.signature import Signature
from clraw._core.source import Source, blank_comments
from clraw.api import opencl as c
from clraw.cl._building import binary_of, build_source, compile_source, link
from clraw.cl._driver import listed
from clraw.cl._info import QUERIES, Queried
from clraw.cl._kernel import Kernel
from clraw.cl._reflection import Reported, Typedefs, as_param, reported_params
from clraw.cl._typedefs import misread, resolve_typedefs, spelt_out

if TYPE_CHECKING:
    from clraw.cl._context import Context

_QUERIES = ("clGetProgramInfo", "clGetProgramBuildInfo")


class Program(program.Program[Kernel], Queried, queries=_QUERIES, hidden=None):
    """Built kernels: `prog["name"]`, or `prog.name`. Its queries are in `info()` alone."""

    context: Context

    def _subject(self, function: str) -> tuple[object, ...]:
        if function == "clGetProgramInfo":
            return (self._live(),)
        return self._live(), self.context._device_handle

    def info(self) -> dict[str, Any]:
        """Every query by name, the driver's `binaries` too, which can take it a while to make."""
        return super().info() | {"binaries": (binary_of(self._live()),)}


class Compiled(Resource):
    """One compiled source, for `ctx.link`."""

    def __init__(self, context: Context, source: Source, options: str) -> None:
        self.context = context
        self._source, self._options = source, options
        super().__init__(compile_source(context, source, options), context)

    def _summary(self) -> str:
        return self._source.name


def program_from_source(context: Context, source: Source, options: str) -> Program:
    def resolve(name: str, params: list[Reported]) -> Typedefs:
        return typedefs

    handle = build_source(context, source, options)
    kernels = _kernels_of(handle)
    params = [param for _, reported in kernels.values() for param in reported]
    typedefs = resolve_typedefs(
        context, params, lambda probe: build_source(context, _followed_by(source, probe), options)
    )
    if hidden := misread(context, params, typedefs):
        handle = build_source(context, spelt_out(source, hidden, typedefs), options)
        kernels = _kernels_of(handle)
    return _assemble(context, handle, kernels, resolve)


def program_from_parts(context: Context, parts: Sequence[Compiled], options: str) -> Program:
    def resolve_in(part: Compiled, params: list[Reported]) -> Typedefs:
        def build_with(probe: str) -> Handle:
            probed = compile_source(context, _followed_by(part._source, probe), part._options)
            return link(context, [probed if it is part else it._live() for it in parts], options)

        return resolve_typedefs(context, params, build_with)

    def resolve(name: str, params: list[Reported]) -> Typedefs:
        if all(param.is_resolved for param in params):
            return {}
        # A name may stand for another type in each part. Where macros hide which of them defines
        # the kernel, trust what they all agree on.
        definition = re.compile(rf"\b{re.escape(name)}\s*\([^;{{}}]*\)\s*{{")
        homes = [part for part in parts if definition.search(blank_comments(part._source.text))]
        found = [resolve_in(part, params) for part in homes or parts]
        merged = {key: meaning for one in found for key, meaning in one.items()}
        return {k: m for k, m in merged.items() if all(one.get(k, m) == m for one in found)}

    handle = link(context, [part._live() for part in parts], options)
    return _assemble(context, handle, _kernels_of(handle), resolve)


def program_without_source(context: Context, handle: Handle) -> Program:
    return _assemble(context, handle, _kernels_of(handle), lambda name, params: {})


def _kernels_of(built: Handle) -> dict[str, tuple[Handle, list[Reported]]]:
    values = listed(c.api.clCreateKernelsInProgram, built)
    handles = [Handle(value, c.api.clReleaseKernel, built) for value in values]
    name = QUERIES["clGetKernelInfo"]["function_name"]
    return {name.ask(handle): (handle, reported_params(handle)) for handle in handles}


def _assemble(
    context: Context,
    built: Handle,
    kernels: dict[str, tuple[Handle, list[Reported]]],
    resolve: Callable[[str, list[Reported]], Typedefs],
) -> Program:
    constant_nbytes = context.device.max_constant_buffer_size

    def make(name: str, handle: Handle, reported: list[Reported]) -> Kernel:
        typedefs = resolve(name, reported)
        if hidden := misread(context, reported, typedefs):
            detail = f"give {hidden[0].name!r} of kernel {name!r} its built-in type"
            raise Unsupported("a typedef of an image or sampler here", context.device.name, detail)
        params = (as_param(param, typedefs, constant_nbytes) for param in reported)
        return Kernel(handle, context, Signature(name, params))

    return Program(built, context, [make(name, *rest) for name, rest in kernels.items()])


def _followed_by(source: Source, text: str) -> Source:
    return source.edited(len(source.text), len(source.text), text + "\n")
