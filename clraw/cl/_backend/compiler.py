"""Making programs, and finding their kernels' signatures."""

import ctypes
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from clraw._base.errors import BuildError, Unsupported
from clraw._base.lifetime import Handle
from clraw._runtime import backend
from clraw._runtime.backend import BuiltProgram, GeneratedSource
from clraw._runtime.capabilities import Capabilities
from clraw._runtime.signature import Signature, SignatureRewriter
from clraw._source.diagnostics import report_log
from clraw._source.features import LLVMPIPE_LIMITS, READ_WRITE_IMAGES
from clraw._source.preprocessor import Preprocessor
from clraw._source.reading import from_text
from clraw._source.request import Binary, BuildRequest, Part
from clraw._source.text import Source, functions_in, source_error
from clraw.api import opencl as c
from clraw.cl._backend import building
from clraw.cl._backend.commands import enqueue, open_queue, raise_failure, wait_for_event
from clraw.cl._backend.executable import Executable
from clraw.cl._backend.queue import CommandQueue
from clraw.cl._driver import call, create, listed, sizes
from clraw.cl._info import QUERIES
from clraw.cl._signatures.reflection import ReportedParam, Typedefs, as_param, reported_params
from clraw.cl._signatures.texels import Texels
from clraw.cl._signatures.typedefs import misread, resolve_typedefs, sizes_of, with_built_in_types

# For each kernel, its parameters as the driver reports them, and what their types stand for.
Notes: TypeAlias = dict[str, tuple[list[ReportedParam], Typedefs]]

_EMPTY_SIGNATURE = "Parsing error near '}'"


class CompiledPart(NamedTuple):
    handle: Handle
    part: Part


class Compiler(backend.Compiler):
    def __init__(self, queue: CommandQueue, capabilities: Capabilities) -> None:
        self._queue, self._device, self._limits = queue, queue.device, capabilities.limits
        self.preprocessor = Preprocessor("opencl")
        self._is_llvmpipe = LLVMPIPE_LIMITS in capabilities.quirks
        # Or Oclgrind gets vectors' masks wrong.
        self._own_options = " -cl-opt-disable" * (queue.device.platform.name == "Oclgrind")

    def build(self, request: BuildRequest) -> BuiltProgram:
        if request.spirv:
            module = request.spirv, request.name, request.options
            return self.without_source(request, building.build_spirv(self._queue, *module))
        if request.is_linked:
            return self.link([self.compile(part) for part in request.parts], request.options)
        return self._program(request, *self._from_source(request.parts[0].source, request.options))

    def restore(self, request: BuildRequest, binary: Binary) -> BuiltProgram:
        options = "" if request.is_linked else request.options
        program = building.build_binary(self._queue, binary.blobs[0], options)
        kernels, count_params = _kernels_in(program), QUERIES["clGetKernelInfo"]["num_args"].ask
        noted = {name: len(params) for name, (params, _) in binary.notes.items()}
        if noted != {name: count_params(kernel) for name, kernel in kernels.items()}:
            raise source_error(request.name, 0, "the saved signatures are not those of the binary")
        notes = {
            name: ([ReportedParam(*fields) for fields in params], typedefs)
            for name, (params, typedefs) in binary.notes.items()
        }
        return self._program(request, program, kernels, notes)

    def build_generated(self, source: GeneratedSource, rewrite: SignatureRewriter) -> Executable:
        device, options = self._device, "-w"  # or drivers warn of text that the user did not write
        divides_exactly = device.single_fp_config & c.CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
        if source.needs_exact_division and divides_exactly:
            options += " -cl-fp32-correctly-rounded-divide-sqrt"
        if READ_WRITE_IMAGES in source.features:
            options += f" -cl-std=CL{device._opencl[0]}.0"
        request = from_text("opencl", source.text, options=options, name=f"<{source.name}>")
        _, kernels, notes = self._from_source(request.parts[0].source, options)
        [(name, kernel)] = kernels.items()
        signature = self._signature(name, *notes[name], _texels_of(request, notes))
        made = Executable(self._queue, kernel, rewrite(signature.params)[0], self._limits)
        if self._is_llvmpipe:  # which promises 32 unless the text fixes the group, and runs any
            made.limits = made.limits._replace(group_items=self._limits.group_items)
        return made

    def compile(self, part: Part) -> CompiledPart:
        source = self._for_driver(part.source, part.options)
        handle = building.compile_source(self._queue, source, part.options + self._own_options)
        report_log(building.log_of(self._queue, handle), source)
        return CompiledPart(handle, part)

    def link(self, parts: Sequence[CompiledPart], options: str) -> BuiltProgram:
        def resolve_in(home: CompiledPart, params: list[ReportedParam]) -> Typedefs:
            def build(source: Source) -> Handle:
                probed = building.compile_source(self._queue, source, home.part.options)
                handles = [probed if part is home else part.handle for part in parts]
                return building.link(self._queue, handles, options)

            return self._typedefs(params, home.part, build)

        def resolve(name: str, params: list[ReportedParam]) -> Typedefs:
            if all(param.is_resolved for param in params):
                return {}
            # A name may stand for another type in each part. Where macros hide which of them
            # defines the kernel, trust what they all agree on.
            homes = [part for part in parts if name in names_in(part.part.source.text)]
            found = [resolve_in(part, params) for part in homes or parts]
            merged = {key: meaning for one in found for key, meaning in one.items()}
            return {k: m for k, m in merged.items() if all(one.get(k, m) == m for one in found)}

        names_in = functools.cache(functions_in)
        program = building.link(self._queue, [part.handle for part in parts], options)
        sources = tuple(part.part for part in parts)
        request = BuildRequest("<linked>", "opencl", sources, options, is_linked=True)
        return self._program(request, program, *_reflect(program, resolve))

    def without_source(self, request: BuildRequest, program: Handle) -> BuiltProgram:
        return self._program(request, program, *_reflect(program))

    def _for_driver(self, source: Source, options: str) -> Source:
        if not self._device._is_pocl:
            return source
        from clraw.cl._backend.pocl import with_shared_locals

        return with_shared_locals(source, options)

    def _from_source(self, source: Source, options: str) -> tuple[Handle, dict[str, Handle], Notes]:
        source = self._for_driver(source, options)
        build = functools.partial(
            building.build_source, self._queue, options=options + self._own_options
        )
        try:
            program = build(source)
        except BuildError as error:
            if _EMPTY_SIGNATURE not in error.log:
                raise
            return self._with_bare_kernels(source, options, error)
        report_log(building.log_of(self._queue, program), source)
        kernels, notes = _reflect(program)
        params = [param for reported, _ in notes.values() for param in reported]
        typedefs = self._typedefs(params, Part(source, options=options), build)
        if hidden := misread(self._device, params, typedefs):
            program = build(with_built_in_types(source, hidden, typedefs))
            kernels, notes = _reflect(program)
        return program, kernels, {name: (notes[name][0], typedefs) for name in notes}

    def _with_bare_kernels(
        self, source: Source, options: str, error: BuildError
    ) -> tuple[Handle, dict[str, Handle], Notes]:
        """NVIDIA cannot report a program's signatures if one of its kernels has no parameters.

        So they come from a second build, in which a macro gives each of those kernels one.
        """
        program = building.build_without_signatures(self._queue, source, options)
        kernels, notes = _reflect(program)
        if not (bare := [name for name, (reported, _) in notes.items() if not reported]):
            raise error
        macros = "".join(f"#define {name}(nothing) {name}(int clraw_unused)\n" for name in bare)
        *_, full = self._from_source(source.edited(0, 0, macros), options)
        return (
            program,
            kernels,
            {name: notes[name] if name in bare else full[name] for name in notes},
        )

    def _typedefs(
        self, params: list[ReportedParam], part: Part, build: Callable[[Source], Handle]
    ) -> Typedefs:
        def run(source: Source, name: str, nbytes: int) -> bytes:
            return _run_probe(self._queue, build(source), name, nbytes)

        return resolve_typedefs(self._device, params, part, run)

    def _program(
        self, request: BuildRequest, program: Handle, kernels: dict[str, Handle], notes: Notes
    ) -> BuiltProgram:
        texels = _texels_of(request, notes)
        executables = [
            Executable(
                self._queue, kernel, self._signature(name, *notes[name], texels), self._limits
            )
            for name, kernel in kernels.items()
        ]
        if self._limits.item_private_nbytes < math.inf:
            self._note_private_arrays(request, executables)
        if self._is_llvmpipe:
            from clraw.cl._backend.rusticl import within_limits

            reported = {name: params for name, (params, _) in notes.items()}
            executables = within_limits(self._queue, request, program, executables, reported)

        def binaries(program: Handle) -> tuple[tuple[bytes, ...], Any]:
            # The spec promises no signatures for a binary, and typedefs would need the compiler.
            return (building.binary_of(program),), notes

        return BuiltProgram(program, request, executables, binaries)

    def _note_private_arrays(self, request: BuildRequest, kernels: list[Executable]) -> None:
        """A CPU driver crashes if they do not fit on a thread's stack."""
        from clraw.cl._signatures.private_arrays import (
            Function,
            functions_of,
            may_declare_arrays,
            with_callees,
        )

        def functions_in_part(part: Part) -> dict[str, Function]:
            def run(probed: Source, name: str, nbytes: int) -> bytes:
                from clraw.cl._backend.rusticl import build_again

                sources = [probed if other is part else other.source for other in request.parts]
                program = build_again(self._queue, request, sources)
                return _run_probe(self._queue, program, name, nbytes)

            own = part if request.is_linked else part._replace(options=request.options)
            return functions_of(own, functools.partial(sizes_of, self._device, own, run))

        has_arrays = any(may_declare_arrays(part.source.text) for part in request.parts)
        parts = (
            map(functions_in_part, request.parts) if has_arrays and not self._is_llvmpipe else ()
        )
        found = with_callees({name: part[name] for part in parts for name in part})
        ask = QUERIES["clGetKernelWorkGroupInfo"]["private_mem_size"].ask
        for kernel in kernels:
            nbytes = found.get(kernel.signature.name, 0)
            if self._is_llvmpipe:  # PoCL gives one number for all kernels
                nbytes = ask(kernel._live(), self._queue.device_handle)
            kernel.limits = kernel.limits._replace(private_nbytes=nbytes)

    def _signature(
        self, name: str, reported: list[ReportedParam], typedefs: Typedefs, texels: Texels
    ) -> Signature:
        if hidden := misread(self._device, reported, typedefs):
            detail = f"give {hidden[0].name!r} of kernel {name!r} its built-in type"
            raise Unsupported("a typedef of an image or sampler here", self._device.name, detail)
        constant_nbytes = self._device.max_constant_buffer_size
        params = [as_param(param, typedefs, constant_nbytes) for param in reported]
        for index, param in enumerate(params):
            if param.kind == "image":
                params[index] = param._replace(dtype=texels.type_of(name, param.name))
        return Signature(name, params)


def _texels_of(request: BuildRequest, notes: Notes) -> Texels:
    has_images = any(param.access for reported, _ in notes.values() for param in reported)
    parts = request.parts if has_images else ()
    options = " ".join([request.options, *(part.options for part in parts)])
    return Texels("".join(part.source.text for part in parts), options)


def _kernels_in(program: Handle) -> dict[str, Handle]:
    values = listed(c.api.clCreateKernelsInProgram, program)
    kernels = [Handle(value, c.api.clReleaseKernel, program) for value in values]
    name_of = QUERIES["clGetKernelInfo"]["function_name"].ask
    return {_as_written(name_of(kernel)): kernel for kernel in kernels}


def _reflect(
    program: Handle,
    resolve: Callable[[str, list[ReportedParam]], Typedefs] = lambda name, params: {},
) -> tuple[dict[str, Handle], Notes]:
    kernels, notes = _kernels_in(program), Notes()
    for name, kernel in kernels.items():
        params = [param._replace(name=_as_written(param.name)) for param in reported_params(kernel)]
        notes[name] = params, resolve(name, params)
    return kernels, notes


def _as_written(name: str) -> str:
    """PoCL's headers rename each built-in, and so any kernel or parameter called `step` or such."""
    return name.removeprefix("_cl_")


def _run_probe(owner: CommandQueue, program: Handle, name: str, nbytes: int) -> bytes:
    # On a queue of its own, since the context's may be busy, or held back by a user event.
    queue = open_queue(owner._live(), owner.device)
    kernel = Handle(create(c.api.clCreateKernel, program, name.encode()), c.api.clReleaseKernel)
    memory, reply = owner.heap().buffer(nbytes), ctypes.create_string_buffer(nbytes)
    pointer = ctypes.c_void_p(memory.value)
    call(c.api.clSetKernelArg, kernel, 0, ctypes.sizeof(pointer), ctypes.byref(pointer))
    event = enqueue(queue, c.api.clEnqueueNDRangeKernel, kernel, 1, None, sizes([1]), sizes([1]))
    wait_for_event(event)
    raise_failure(event, "clEnqueueNDRangeKernel", "the driver builds kernels, but cannot run one")
    enqueue(queue, c.api.clEnqueueReadBuffer, memory, True, 0, nbytes, reply)
    return reply.raw
