"""Resolving typedefs, which drivers report as written, by asking the compiler in a probe kernel."""

from __future__ import annotations

import ctypes
import re
import struct
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TYPE_CHECKING

from clraw._core.errors import BuildError
from clraw._core.lifetime import Handle
from clraw._core.source import Source, blank_comments
from clraw.api import opencl as c
from clraw.cl._buffer import allocate
from clraw.cl._commands import enqueue, raise_failure, settle
from clraw.cl._driver import call, create, sizes
from clraw.cl._queue import open_queue
from clraw.cl._reflection import IMAGES, NUMBERS, SAMPLER, Reported, Typedefs

if TYPE_CHECKING:
    from clraw.cl._context import Context

_KERNEL = "clraw_probe_types"
_ACCESS = "(?:__)?(?:read_only|write_only|read_write)"
_EXTENSIONS = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}


def resolve_typedefs(
    context: Context, params: Collection[Reported], build_with: Callable[[str], Handle]
) -> dict[str, str | int]:
    """`build_with(text)` builds the program again with `text` after its source."""
    unresolved = {param.element: param for param in params if not param.is_resolved}
    if not unresolved:
        return {}
    try:
        return _probe(context, list(unresolved.values()), build_with)
    except BuildError:
        if len(unresolved) == 1:
            return {}  # such as an incomplete struct, which then counts as void
    found = (resolve_typedefs(context, [param], build_with) for param in unresolved.values())
    return {name: meaning for one in found for name, meaning in one.items()}


def misread(context: Context, params: Iterable[Reported], typedefs: Typedefs) -> list[Reported]:
    """Images and samplers behind typedefs, with which PoCL and Oclgrind read junk or crash."""
    if not context.device._is_pocl and context.device.platform.name != "Oclgrind":
        return []
    return [
        param
        for param in params
        if typedefs.get(param.element) == SAMPLER
        or (param.access and not re.fullmatch(r"image[123]d\w*_t", param.type))
    ]


def spelt_out(source: Source, params: Iterable[Reported], typedefs: Typedefs) -> Source:
    """The source with built-in types in the declarations of these images and samplers."""
    for param in params:
        meaning = typedefs.get(param.element)
        if meaning != SAMPLER and meaning not in IMAGES:
            continue
        name, typedef = re.escape(param.name), re.escape(param.type)
        pattern = rf"\b(?:{_ACCESS}\s+)?{typedef}(?=\s+(?:const\s+)?{name}\s*[,)])"
        for match in reversed(list(re.finditer(pattern, blank_comments(source.text)))):
            source = source.edited(*match.span(), f"{param.access} {meaning}")
    return source


def _probe(
    context: Context, params: list[Reported], build_with: Callable[[str], Handle]
) -> dict[str, str | int]:
    extensions = context.device.extensions
    candidates = [list(_candidates(param, extensions)) for param in params]
    answers = []
    for param, names in zip(params, candidates, strict=True):
        tests = (
            f"__builtin_types_compatible_p({param.element}, {param.access} {name}) ? {number} : "
            for number, name in enumerate(names, 1)
        )
        answers += ["".join(tests) + "0", "0" if param.access else f"sizeof({param.element})"]
    enabled = extensions & set(_EXTENSIONS.values())
    lines = [
        *(f"#pragma OPENCL EXTENSION {name} : enable" for name in sorted(enabled)),
        f"__kernel void {_KERNEL}(__global unsigned *{_KERNEL}_out) {{",
        *(f"    {_KERNEL}_out[{index}] = {answer};" for index, answer in enumerate(answers)),
        "}",
    ]
    replies = struct.iter_unpack(
        "II", _run(context, build_with("\n".join(lines)), 4 * len(answers))
    )
    return {
        param.element: names[number - 1] if number else nbytes or "void"
        for param, names, (number, nbytes) in zip(params, candidates, replies, strict=True)
    }


def _candidates(param: Reported, extensions: set[str]) -> Iterator[str]:
    if param.access:
        is_written = param.access != "read_only" and "cl_khr_3d_image_writes" not in extensions
        yield from (name for name in IMAGES if not (is_written and IMAGES[name] == 3))
        return
    for name in NUMBERS:
        needed = _EXTENSIONS.get(name.rstrip("123468"))
        if needed is None or needed in extensions or name == "half":
            yield name
    yield "signed char"  # which C keeps apart from char
    yield "bool" if param.space else SAMPLER


def _run(context: Context, program: Handle, nbytes: int) -> bytes:
    # On a queue of its own, since the context's may be busy, or held back by a user event.
    queue = open_queue(context._live(), context.device)
    kernel = Handle(create(c.api.clCreateKernel, program, _KERNEL.encode()), c.api.clReleaseKernel)
    memory, reply = allocate(queue, nbytes), ctypes.create_string_buffer(nbytes)
    pointer = ctypes.c_void_p(memory.value)
    call(c.api.clSetKernelArg, kernel, 0, ctypes.sizeof(pointer), ctypes.byref(pointer))
    event = enqueue(queue, c.api.clEnqueueNDRangeKernel, kernel, 1, None, sizes([1]), sizes([1]))
    settle(event)
    raise_failure(event, "clEnqueueNDRangeKernel", "the driver builds kernels, but cannot run one")
    enqueue(queue, c.api.clEnqueueReadBuffer, memory, True, 0, nbytes, reply)
    return reply.raw
