"""Programs, and the compiled parts that link into one."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from clraw._base.errors import BuildError, Unsupported
from clraw._base.lifetime import Handle, Resource
from clraw._runtime import program
from clraw._runtime.signature import Signature
from clraw._source.diagnostics import report_log
from clraw._source.request import Binary, BuildRequest, Part
from clraw._source.text import Source, blank_comments, refusal
from clraw.api import opencl as c
from clraw.cl._backend.building import (
    binary_of,
    build_binary,
    build_source,
    build_spirv,
    build_without_signatures,
    compile_source,
    link,
    log_of,
)
from clraw.cl._driver import listed
from clraw.cl._info import QUERIES, Queried
from clraw.cl._kernel import Kernel
from clraw.cl._signatures.reflection import Reported, Typedefs, as_param, reported_params
from clraw.cl._signatures.texels import Texels
from clraw.cl._signatures.typedefs import misread, resolve_typedefs, spelt_out

if TYPE_CHECKING:
    from clraw.cl._context import Context

Kernels: TypeAlias = dict[str, tuple[Handle, list[Reported]]]
Resolve: TypeAlias = Callable[[str, list[Reported]], Typedefs]

_EMPTY_SIGNATURE = "Parsing error near '}'"
_QUERIES = ("clGetProgramInfo", "clGetProgramBuildInfo")


class Program(program.Program[Kernel], Queried, queries=_QUERIES, hidden=None):
    """Built kernels: `prog["name"]`, or `prog.name`. Its queries are in `info()` alone."""

    context: Context

    def __init__(
        self,
        handle: Handle,
        context: Context,
        request: BuildRequest,
        kernels: Kernels,
        resolve: Resolve,
    ) -> None:
        self._notes = {
            name: (reported, resolve(name, reported)) for name, (_, reported) in kernels.items()
        }
        has_images = any(param.access for _, reported in kernels.values() for param in reported)
        parts = request.parts if has_images else ()
        options = " ".join([request.options, *(part.options for part in parts)])
        texels = Texels("".join(part.source.text for part in parts), options)
        made = [
            _kernel(context, name, kernels[name][0], *self._notes[name], texels) for name in kernels
        ]
        super().__init__(handle, context, made, request)

    def _binaries(self) -> tuple[tuple[bytes, ...], Any]:
        # The spec promises no signatures for a binary, and typedefs would need the compiler.
        return (binary_of(self._live()),), self._notes

    def _subject(self, function: str) -> tuple[object, ...]:
        if function == "clGetProgramInfo":
            return (self._live(),)
        return self._live(), self.context._device_handle

    def info(self) -> dict[str, Any]:
        """Every query by name, the driver's `binaries` too, which can take it a while to make."""
        return super().info() | {"binaries": (binary_of(self._live()),)}


class Compiled(Resource):
    """One compiled source, for `ctx.link`."""

    def __init__(self, context: Context, part: Part) -> None:
        self.context, self._part = context, part
        super().__init__(compile_source(context, part.source, part.options), context)
        report_log(log_of(context, self._live()), part.source)

    @functools.cached_property
    def _functions(self) -> set[str]:
        """The names that its text seems to give a body."""
        *blocks, _ = blank_comments(self._part.source.text).split("{")
        heads = (re.split("[;}]", it)[-1] for it in blocks if it.rstrip().endswith(")"))
        return {name for head in heads for name in re.findall(r"\b(\w+)\s*\(", head)}

    def _summary(self) -> str:
        return self._part.source.name


def built(context: Context, request: BuildRequest) -> Program:
    if request.spirv:
        handle = build_spirv(context, request.spirv, request.name, request.options)
        return without_source(context, request, handle)
    if request.is_linked:
        return linked(context, [Compiled(context, part) for part in request.parts], request.options)
    source, options = request.parts[0].source, request.options
    try:
        handle = build_source(context, source, options)
    except BuildError as error:
        if _EMPTY_SIGNATURE not in error.log:
            raise
        return _with_bare_kernels(context, request, error)
    report_log(log_of(context, handle), source)
    kernels = _kernels_of(handle)
    params = [param for _, reported in kernels.values() for param in reported]
    build = functools.partial(build_source, context, options=options)
    typedefs = resolve_typedefs(context, params, Part(source, options=options), build)
    if hidden := misread(context, params, typedefs):
        handle = build(spelt_out(source, hidden, typedefs))
        kernels = _kernels_of(handle)
    return Program(handle, context, request, kernels, lambda name, params: typedefs)


def _with_bare_kernels(context: Context, request: BuildRequest, error: BuildError) -> Program:
    """NVIDIA cannot report a program's signatures if one of its kernels has no parameters.

    So they come from a second build, in which a macro gives each of those kernels one.
    """
    (part,) = request.parts
    handle = build_without_signatures(context, part.source, request.options)
    kernels = _kernels_of(handle)
    if not (bare := [name for name, (_, reported) in kernels.items() if not reported]):
        raise error
    macros = "".join(f"#define {name}(nothing) {name}(int clraw_unused)\n" for name in bare)
    altered = part._replace(source=part.source.edited(0, 0, macros))
    notes = built(context, request._replace(parts=(altered,)))._notes
    kernels = {
        name: (it, [] if name in bare else notes[name][0]) for name, (it, _) in kernels.items()
    }
    return Program(handle, context, request, kernels, lambda name, params: notes[name][1])


def linked(context: Context, parts: Sequence[Compiled], options: str) -> Program:
    def resolve_in(part: Compiled, params: list[Reported]) -> Typedefs:
        def build(source: Source) -> Handle:
            probed = compile_source(context, source, part._part.options)
            return link(context, [probed if it is part else it._live() for it in parts], options)

        return resolve_typedefs(context, params, part._part, build)

    def resolve(name: str, params: list[Reported]) -> Typedefs:
        if all(param.is_resolved for param in params):
            return {}
        # A name may stand for another type in each part. Where macros hide which of them defines
        # the kernel, trust what they all agree on.
        homes = [it for it in parts if name in it._functions]
        found = [resolve_in(part, params) for part in homes or parts]
        merged = {key: meaning for one in found for key, meaning in one.items()}
        return {k: m for k, m in merged.items() if all(one.get(k, m) == m for one in found)}

    handle = link(context, [part._live() for part in parts], options)
    request = BuildRequest(
        "<linked>", "opencl", tuple(it._part for it in parts), options, is_linked=True
    )
    return Program(handle, context, request, _kernels_of(handle), resolve)


def without_source(context: Context, request: BuildRequest, handle: Handle) -> Program:
    return Program(handle, context, request, _kernels_of(handle), lambda name, params: {})


def restored(context: Context, request: BuildRequest, binary: Binary) -> Program:
    handle = build_binary(context, binary.blobs[0], "" if request.is_linked else request.options)
    handles, count_params = _handles_in(handle), QUERIES["clGetKernelInfo"]["num_args"].ask
    noted = {name: len(params) for name, (params, _) in binary.notes.items()}
    if noted != {name: count_params(kernel) for name, kernel in handles.items()}:
        raise refusal(request.name, 0, "the saved signatures are not those of the binary")
    kernels = {
        name: (kernel, [Reported(*fields) for fields in binary.notes[name][0]])
        for name, kernel in handles.items()
    }
    return Program(handle, context, request, kernels, lambda name, params: binary.notes[name][1])


def _handles_in(program: Handle) -> dict[str, Handle]:
    values = listed(c.api.clCreateKernelsInProgram, program)
    handles = [Handle(value, c.api.clReleaseKernel, program) for value in values]
    return {_as_written(QUERIES["clGetKernelInfo"]["function_name"].ask(it)): it for it in handles}


def _kernels_of(program: Handle) -> Kernels:
    return {
        name: (kernel, [it._replace(name=_as_written(it.name)) for it in reported_params(kernel)])
        for name, kernel in _handles_in(program).items()
    }


def _as_written(name: str) -> str:
    """PoCL's headers rename each built-in, and so any kernel or parameter called `step` or such."""
    return name.removeprefix("_cl_")


def _kernel(
    context: Context,
    name: str,
    handle: Handle,
    reported: list[Reported],
    typedefs: Typedefs,
    texels: Texels,
) -> Kernel:
    if hidden := misread(context, reported, typedefs):
        detail = f"give {hidden[0].name!r} of kernel {name!r} its built-in type"
        raise Unsupported("a typedef of an image or sampler here", context.device.name, detail)
    constant_nbytes = context.device.max_constant_buffer_size
    params = (as_param(param, typedefs, constant_nbytes) for param in reported)
    typed = (
        param._replace(dtype=texels.type_of(name, param.name)) if param.kind == "image" else param
        for param in params
    )
    return Kernel(handle, context, Signature(name, typed))
