"""Making programs, and finding their kernels' signatures."""

import functools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from clraw._base.errors import BuildError, Unsupported
from clraw._base.lifetime import Handle
from clraw._runtime import backend
from clraw._runtime.backend import BuiltProgram, GeneratedSource
from clraw._runtime.capabilities import Capabilities
from clraw._runtime.signature import Signature, SignatureRewriter
from clraw._source.diagnostics import report_log
from clraw._source.features import LLVMPIPE_LIMITS, NVIDIA_COMPILER, READ_WRITE_IMAGES, SUBGROUPS
from clraw._source.preprocessor import Preprocessor
from clraw._source.reading import from_text
from clraw._source.request import Binary, BuildRequest, Part
from clraw._source.text import Source, source_error
from clraw.api import opencl as c
from clraw.cl._backend import building
from clraw.cl._backend.executable import Executable
from clraw.cl._backend.probes import Probes
from clraw.cl._backend.queue import CommandQueue
from clraw.cl._backend.reading import Reading, remembered
from clraw.cl._driver import listed
from clraw.cl._info import QUERIES
from clraw.cl._signatures.reflection import (
    SAMPLER,
    Channels,
    ReportedParam,
    Typedefs,
    as_param,
    as_written,
    channel_type,
    is_image,
    reported_params,
)

# For each kernel, its parameters as the driver reports them, and what their types stand for.
Notes: TypeAlias = dict[str, tuple[list[ReportedParam], Typedefs]]

_EMPTY_SIGNATURE = "Parsing error near '}'"


class CompiledPart(NamedTuple):
    handle: Handle
    part: Part


class Compiler(backend.Compiler):
    def __init__(self, queue: CommandQueue, capabilities: Capabilities) -> None:
        self._queue, self._device, self._limits = queue, queue.device, capabilities.limits
        self._is_llvmpipe = LLVMPIPE_LIMITS in capabilities.quirks
        self._is_nvidia = NVIDIA_COMPILER in capabilities.quirks
        # Or Oclgrind gets vectors' masks wrong.
        self._own_options = " -cl-opt-disable" * (queue.device.platform.name == "Oclgrind")
        self._probes = Probes(queue, self._own_options)
        self.preprocessor = Preprocessor("opencl", self._probes.macros, capabilities.binary_target)

    def build(self, request: BuildRequest) -> BuiltProgram:
        if request.spirv:
            module = request.spirv, request.name, request.options
            return self.without_source(request, building.build_spirv(self._queue, *module))
        if request.is_linked:
            return self.link([self.compile(part) for part in request.parts], request.options)
        readings = self._readings(request)
        return self._program(request, readings, *self._from_source(readings[0]))

    def restore(self, request: BuildRequest, binary: Binary) -> BuiltProgram:
        notes = {
            name: ([ReportedParam(*fields) for fields in params], typedefs)
            for name, (params, typedefs) in binary.notes.items()
        }
        if request.parts and not all(_is_complete(*note) for note in notes.values()):
            raise source_error(request.name, 0, "the source tells more than the saved signatures")
        options = "" if request.is_linked else request.options
        program = building.build_binary(self._queue, binary.blobs[0], options)
        kernels, count_params = _kernels_in(program), QUERIES["clGetKernelInfo"]["num_args"].ask
        noted = {name: len(params) for name, (params, _) in binary.notes.items()}
        if noted != {name: count_params(kernel) for name, kernel in kernels.items()}:
            raise source_error(request.name, 0, "the saved signatures are not those of the binary")
        return self._program(request, self._readings(request), program, kernels, notes)

    def build_generated(self, source: GeneratedSource, rewrite: SignatureRewriter) -> Executable:
        device, options = self._device, ""
        divides_exactly = device.single_fp_config & c.CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
        if source.needs_exact_division and divides_exactly:
            options += " -cl-fp32-correctly-rounded-divide-sqrt"
        if source.features & {READ_WRITE_IMAGES, SUBGROUPS}:
            options += f" -cl-std=CL{device._opencl[0]}.0"
        request = from_text("opencl", source.text, options=options, name=f"<{source.name}>")
        readings = [self._reading(building.without_warnings(request.parts[0].source), options)]
        _, kernels, notes = self._from_source(readings[0])
        [kernel], [signature] = kernels.values(), self._signatures(readings, notes).values()
        made = Executable(self._queue, kernel, rewrite(signature.params)[0], self._limits)
        if self._is_llvmpipe:  # which promises 32 unless the text fixes the group, and runs any
            made.limits = made.limits._replace(group_items=self._limits.group_items)
        return made

    def compile(self, part: Part) -> CompiledPart:
        reading = self._reading(part.source, part.options)
        return CompiledPart(self._made(building.compile_source, reading), part)

    def link(self, parts: Sequence[CompiledPart], options: str) -> BuiltProgram:
        program = building.link(self._queue, [part.handle for part in parts], options)
        sources = tuple(part.part for part in parts)
        request = BuildRequest("<linked>", "opencl", sources, options, is_linked=True)
        readings, (kernels, notes) = self._readings(request), _reflect(program)
        unresolved = [name for name, (params, _) in notes.items() if _unresolved(params)]
        for reading in readings if unresolved else ():  # a name may be another type in each part
            own = [name for name in unresolved if name in reading.declarations.functions]
            typedefs = self._typedefs(reading, (param for name in own for param in notes[name][0]))
            notes |= {name: (notes[name][0], typedefs) for name in own}
        return self._program(request, readings, program, kernels, notes)

    def without_source(self, request: BuildRequest, program: Handle) -> BuiltProgram:
        return self._program(request, [], program, *_reflect(program))

    def _reading(self, source: Source, options: str) -> Reading:
        return Reading(source, options, self.preprocessor, self._probes)

    def _readings(self, request: BuildRequest) -> list[Reading]:
        def build_linked(index: int, queue: CommandQueue, source: Source, options: str) -> Handle:
            texts = [(part.source, part.options + self._own_options) for part in request.parts]
            texts[index] = source, options
            handles = [building.compile_source(queue, *text) for text in texts]
            return building.link(queue, handles, request.options)

        if not request.is_linked:
            return [self._reading(part.source, request.options) for part in request.parts]
        readings = [self._reading(part.source, part.options) for part in request.parts]
        for index, reading in enumerate(readings):
            reading.build_linked = functools.partial(build_linked, index)
        return readings

    def _made(
        self, make: Callable[[CommandQueue, Source, str], Handle], reading: Reading
    ) -> Handle:
        """Build or compile a text, with the edits that the driver needs."""
        source, options = reading.source, reading.options + self._own_options
        if self._device._is_pocl and reading.may_have("local"):
            from clraw.cl._backend.pocl import with_shared_locals

            source = with_shared_locals(reading)
        if self._device._is_pocl_before(6, 0) and reading.may_have("image1d_buffer_t"):
            from clraw.cl._backend.pocl_images import with_buffer_queries

            source = with_buffer_queries(source)
        try:
            handle = make(self._queue, source, options)
        except BuildError as error:
            if re.search(r"symbol \w+image2d\w*_depth", error.log):  # which PoCL only declares
                raise Unsupported("depth images", self._device.name) from error
            if source is not reading.source:  # so that the error is about the text as written
                make(self._queue, reading.source, options)
            raise
        report_log(building.log_of(self._queue, handle), source)
        return handle

    def _from_source(self, reading: Reading) -> tuple[Handle, dict[str, Handle], Notes]:
        try:
            program = self._made(building.build_source, reading)
        except BuildError as error:
            if _EMPTY_SIGNATURE not in error.log:
                raise
            return self._with_bare_kernels(reading.source, reading.options, error)
        kernels, notes = _reflect(program)
        params = [param for reported, _ in notes.values() for param in reported]
        typedefs = self._typedefs(reading, params)
        if hidden := self._misread(params, typedefs):
            from clraw.cl._backend.pocl import with_built_in_types

            spelt = building.without_warnings(with_built_in_types(reading.code, hidden, typedefs))
            program = self._made(building.build_source, self._reading(spelt, reading.options))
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
        *_, full = self._from_source(self._reading(source.edited(0, 0, macros), options))
        return (
            program,
            kernels,
            {name: notes[name] if name in bare else full[name] for name in notes},
        )

    def _typedefs(self, reading: Reading, params: Iterable[ReportedParam]) -> Typedefs:
        def resolve() -> Typedefs:
            from clraw.cl._signatures.typedefs import resolve_typedefs

            code = reading.declarations
            has_conditions = bool(re.search(r"#\s*if", reading.source.text))
            return resolve_typedefs(
                self._device, unresolved, code, reading.evaluate, has_conditions
            )

        unresolved = _unresolved(params)
        names = sorted({param.element for param in unresolved})
        return remembered([reading], f"types {names}", resolve) if names else {}

    def _misread(self, params: list[ReportedParam], typedefs: Typedefs) -> list[ReportedParam]:
        """Images and samplers behind typedefs, with which PoCL and Oclgrind read junk or crash."""
        if not self._device._is_pocl and self._device.platform.name != "Oclgrind":
            return []
        return [
            param
            for param in params
            if typedefs.get(param.element) == SAMPLER or (param.access and not is_image(param.type))
        ]

    def _program(
        self,
        request: BuildRequest,
        readings: list[Reading],
        program: Handle,
        kernels: dict[str, Handle],
        notes: Notes,
    ) -> BuiltProgram:
        signatures = self._signatures(readings, notes)
        executables = [
            Executable(self._queue, kernel, signatures[name], self._limits)
            for name, kernel in kernels.items()
        ]
        if self._is_llvmpipe:
            from clraw.cl._backend.rusticl import within_limits

            reported = {name: params for name, (params, _) in notes.items()}
            built = request, readings, program, executables, reported
            executables = within_limits(self._queue, *built)
        if self._limits.item_private_nbytes < math.inf:
            self._note_private_arrays(readings, executables)
        if self._is_nvidia:
            from clraw.cl._backend.nvidia import with_signs_kept

            executables = with_signs_kept(self._queue, program, executables)

        def binaries(program: Handle) -> tuple[tuple[bytes, ...], Any]:
            # The spec promises no signatures for a binary, and typedefs would need the compiler.
            return (building.binary_of(program),), notes

        return BuiltProgram(program, request, executables, binaries)

    def _note_private_arrays(self, readings: list[Reading], kernels: list[Executable]) -> None:
        """A CPU driver crashes if they do not fit on a thread's stack."""

        def measure() -> dict[str, float]:
            from clraw.cl._signatures.private_arrays import private_nbytes

            parts = {reading.declarations: reading.evaluate for reading in readings}
            return private_nbytes(parts, [kernel.signature.name for kernel in kernels])

        has_arrays = not self._is_llvmpipe and any(map(Reading.may_have_arrays, readings))
        found = remembered(readings, "private arrays", measure) if has_arrays else {}
        ask = QUERIES["clGetKernelWorkGroupInfo"]["private_mem_size"].ask
        for kernel in kernels:
            nbytes = found.get(kernel.signature.name, 0)
            if self._is_llvmpipe:  # PoCL gives one number for all kernels
                nbytes = ask(kernel._live(), self._queue.device_handle)
            elif nbytes == math.inf:  # unknown, so each work-item gets a whole stack
                nbytes = self._limits.item_private_nbytes
            kernel.limits = kernel.limits._replace(private_nbytes=int(nbytes))

    def _signatures(self, readings: list[Reading], notes: Notes) -> dict[str, Signature]:
        channels = _channels_of(readings, notes)
        signatures, constant_nbytes = {}, self._device.max_constant_buffer_size
        for name, (reported, typedefs) in notes.items():
            if hidden := self._misread(reported, typedefs):
                feature = "a typedef of an image or sampler here"
                detail = f"give {hidden[0].name!r} of kernel {name!r} its built-in type"
                raise Unsupported(feature, self._device.name, detail)
            params = [as_param(param, typedefs, constant_nbytes) for param in reported]
            for index, param in enumerate(params):
                if param.kind == "image":
                    params[index] = param._replace(dtype=channel_type(channels[name, index]))
            signatures[name] = Signature(name, params)
        return signatures


def _channels_of(readings: list[Reading], notes: Notes) -> dict[tuple[str, int], Channels]:
    """For each image, by its kernel and its position."""

    def follow() -> dict[tuple[str, int], Channels]:
        from clraw.cl._signatures.texels import Texels

        texels = Texels([reading.declarations for reading in readings])
        return {image: texels.type_of(*image) for image in images}

    images = [(name, at) for name in notes for at, one in enumerate(notes[name][0]) if one.access]
    if images and readings:
        return remembered(readings, "images", follow)
    return dict.fromkeys(images, "the program has no source")


def _unresolved(params: Iterable[ReportedParam]) -> list[ReportedParam]:
    return [param for param in params if not param.is_resolved]


def _is_complete(params: list[ReportedParam], typedefs: Typedefs) -> bool:
    """Format 1 also allows a type to be missing, or to have only its size."""
    return all(isinstance(typedefs.get(one.element), str | dict) for one in _unresolved(params))


def _kernels_in(program: Handle) -> dict[str, Handle]:
    values = listed(c.api.clCreateKernelsInProgram, program)
    kernels = [Handle(value, c.api.clReleaseKernel, program) for value in values]
    name_of = QUERIES["clGetKernelInfo"]["function_name"].ask
    return {as_written(name_of(kernel)): kernel for kernel in kernels}


def _reflect(program: Handle) -> tuple[dict[str, Handle], Notes]:
    kernels = _kernels_in(program)
    return kernels, {name: (reported_params(kernel), {}) for name, kernel in kernels.items()}
