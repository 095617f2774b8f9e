"""Having the driver make a program: from source, SPIR-V or a binary, whole or in parts."""

import ctypes
from collections.abc import Sequence

from clraw._base.errors import BuildError, Unsupported
from clraw._base.lifetime import Handle
from clraw._base.waiting import interruptible
from clraw._source.diagnostics import build_error
from clraw._source.text import Source, source_error
from clraw.api import opencl as c
from clraw.cl._backend.queue import CommandQueue
from clraw.cl._driver import array, create, failure, sizes
from clraw.cl._info import QUERIES

_OP_ENTRY_POINT, _OP_FUNCTION, _OP_FUNCTION_END, _OP_FUNCTION_CALL = 15, 54, 56, 57

_BAD_SOURCE = (
    c.CL_BUILD_PROGRAM_FAILURE,
    c.CL_COMPILE_PROGRAM_FAILURE,
    c.CL_LINK_PROGRAM_FAILURE,
    c.CL_INVALID_BINARY,
)
_BAD_OPTIONS = (
    c.CL_INVALID_BUILD_OPTIONS,
    c.CL_INVALID_COMPILER_OPTIONS,
    c.CL_INVALID_LINKER_OPTIONS,
)


def without_warnings(source: Source) -> Source:
    """For text that the user did not write. NVIDIA would keep a `-w` flag for all later builds."""
    return source.edited(0, 0, '#pragma clang diagnostic ignored "-Weverything"\n')


def build_source(queue: CommandQueue, source: Source, options: str) -> Handle:
    return _build(queue, _from_source(queue, source), options, source)


@interruptible
def build_without_signatures(queue: CommandQueue, source: Source, options: str) -> Handle:
    program = _from_source(queue, source)
    code = c.api.clBuildProgram(program, *_devices(queue), options.encode(), None, None)
    return _checked(queue, program, "clBuildProgram", code, options, source)


@interruptible
def compile_source(queue: CommandQueue, source: Source, options: str) -> Handle:
    program = _from_source(queue, source)
    no_headers = 0, None, None
    arguments = *_devices(queue), _flags(options), *no_headers, None, None
    code = c.api.clCompileProgram(program, *arguments)
    return _checked(queue, program, "clCompileProgram", code, options, source)


@interruptible
def link(queue: CommandQueue, parts: Sequence[Handle], options: str) -> Handle:
    if not queue.device.linker_available:
        raise Unsupported("linking", queue.device.name)
    inputs = len(parts), array(ctypes.c_void_p, (part.value for part in parts))
    code, flags, notify, logs = ctypes.c_int32(), options.encode(), None, []
    if queue.device._is_pocl:
        # PoCL drops the signatures unless its linker gets the compiler's flag too. It returns no
        # program from a failed link, and only shows one to the callback, which it calls at once.
        flags = _flags(options)
        notify = c.ProgramCallback(lambda failed, _: logs.append(log_of(queue, Handle(failed))))
    arguments = *_devices(queue), flags, *inputs, notify, None, ctypes.byref(code)
    value = c.api.clLinkProgram(queue._live(), *arguments)
    program = _owned(queue, value) if value else None
    return _checked(queue, program, "clLinkProgram", code.value, options, None, "".join(logs))


def build_spirv(queue: CommandQueue, module: bytes, name: str, options: str) -> Handle:
    if not queue.device._has("il_version"):
        raise Unsupported("SPIR-V", queue.device.name)
    _check_spirv(module, name)
    value = create(c.api.clCreateProgramWithIL, queue._live(), module, len(module))
    return _build(queue, _owned(queue, value), options, None)


def build_binary(queue: CommandQueue, binary: bytes, options: str) -> Handle:
    blobs = sizes([len(binary)]), array(ctypes.c_char_p, [binary])
    code = ctypes.c_int32()
    arguments = *_devices(queue), *blobs, None, ctypes.byref(code)
    value = c.api.clCreateProgramWithBinary(queue._live(), *arguments)
    if code.value in (c.CL_INVALID_BINARY, c.CL_INVALID_VALUE):
        raise source_error("<binary>", 0, f"this is not a program binary for {queue.device.name}")
    if not value:
        raise failure("clCreateProgramWithBinary", code.value)
    return _build(queue, _owned(queue, value), options, None)


@interruptible
def binary_of(program: Handle) -> bytes:
    """The driver's own binary, which is empty if it offers none."""
    counts = QUERIES["clGetProgramInfo"]["binary_sizes"].ask(program)
    binary = ctypes.create_string_buffer(nbytes := max(counts))
    # An adopted context may have other devices, for which nothing was built.
    wanted = (ctypes.addressof(binary) if count == nbytes else None for count in counts)
    addresses = array(ctypes.c_void_p, wanted)
    query = c.CL_PROGRAM_BINARIES, ctypes.sizeof(addresses), addresses, None
    if nbytes and (code := c.api.clGetProgramInfo(program, *query)):
        raise failure("clGetProgramInfo", code)
    return binary.raw


def _from_source(queue: CommandQueue, source: Source) -> Handle:
    if not queue.device.compiler_available:
        raise Unsupported("compiling source", queue.device.name)
    texts = array(ctypes.c_char_p, [source.text.encode()])
    return _owned(queue, create(c.api.clCreateProgramWithSource, queue._live(), 1, texts, None))


@interruptible
def _build(queue: CommandQueue, program: Handle, options: str, source: Source | None) -> Handle:
    code = c.api.clBuildProgram(program, *_devices(queue), _flags(options), None, None)
    return _checked(queue, program, "clBuildProgram", code, options, source)


def _checked(
    queue: CommandQueue,
    program: Handle | None,
    function: str,
    code: int,
    options: str,
    source: Source | None,
    log: str = "",
) -> Handle:
    if program and code in (c.CL_SUCCESS, *_BAD_OPTIONS, *_BAD_SOURCE):  # or there may be no log
        log = log_of(queue, program)
    if code in _BAD_OPTIONS:
        error = source_error("<options>", 0, f"the compiler refuses {options!r}. {log}".strip())
        raise BuildError(str(error), error.diagnostics, log)
    if code in _BAD_SOURCE:
        raise build_error(log, source)
    if code or not program:
        raise failure(function, code)
    return program


def log_of(queue: CommandQueue, program: Handle) -> str:
    log: str = QUERIES["clGetProgramBuildInfo"]["build_log"].ask(program, queue.device_handle)
    return log


def _owned(queue: CommandQueue, value: int) -> Handle:
    return Handle(value, c.api.clReleaseProgram, queue.own())


def _devices(queue: CommandQueue) -> tuple[int, ctypes.Array[ctypes.c_void_p]]:
    return 1, array(ctypes.c_void_p, [queue.device_handle.value])


def _flags(options: str) -> bytes:
    return f"-cl-kernel-arg-info {options}".strip().encode()


def _check_spirv(module: bytes, name: str) -> None:
    """Walk the instructions, since drivers crash on a module that is cut short."""
    words = memoryview(module[: len(module) // 4 * 4]).cast("I")
    at, opcode, defined, used = 5, None, set[int](), set[int]()
    while at < len(words) and (count := words[at] >> 16):
        opcode, operands = words[at] & 0xFFFF, words[at + 1 : at + count]
        if opcode == _OP_FUNCTION:
            defined.update(operands[1:2])
        elif opcode in (_OP_ENTRY_POINT, _OP_FUNCTION_CALL):
            used.update(operands[1:2] if opcode == _OP_ENTRY_POINT else operands[2:3])
        at += count
    if 4 * at != len(module) or opcode != _OP_FUNCTION_END or used - defined:
        raise source_error(name, 0, "the SPIR-V module is cut short or damaged")
