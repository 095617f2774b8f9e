"""Resolving typedefs, which drivers report as written, by asking the compiler in a probe kernel."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice, pairwise
from typing import TYPE_CHECKING

from clraw._base.errors import BuildError
from clraw._base.lifetime import Handle
from clraw._source.request import Part
from clraw._source.text import Source, blank_comments
from clraw.api import opencl as c
from clraw.cl._backend.commands import enqueue, raise_failure, settle
from clraw.cl._driver import call, create, sizes
from clraw.cl._queue import open_queue
from clraw.cl._signatures.members import Shape, Structs
from clraw.cl._signatures.reflection import IMAGES, NUMBERS, SAMPLER, Meaning, Reported, Typedefs

if TYPE_CHECKING:
    from clraw.cl._context import Context

_KERNEL = "clraw_probe_types"
_ACCESS = "(?:__)?(?:read_only|write_only|read_write)"
_PARAMETER = rf"\b(?:{_ACCESS}\s+)?(\w+)(?=\s+(?:const\s+)?(\w+)\s*[,)])"  # its type and name
_EXTENSIONS = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}


def resolve_typedefs(
    context: Context,
    params: Collection[Reported],
    part: Part,
    build: Callable[[Source], Handle],
) -> dict[str, Meaning]:
    """`build` makes the program again, with another source in place of this part's."""
    unresolved = {param.element: param for param in params if not param.is_resolved}
    probe = _Probe(context, part, build)
    # A type that spoils a probe, as an incomplete struct does, keeps the meaning that it had.
    meanings = _each(probe.types, list(unresolved.values()))
    structs = [unresolved[name] for name, it in meanings.items() if isinstance(it, int)]
    return meanings | _each(probe.members, structs)


def _each(
    ask: Callable[[list[Reported]], dict[str, Meaning]], params: list[Reported]
) -> dict[str, Meaning]:
    """Ask about all at once, or if that does not build, about as many as will."""
    try:
        return ask(params) if params else {}
    except BuildError:
        half = len(params) // 2
        return _each(ask, params[:half]) | _each(ask, params[half:]) if half else {}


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
    spellings: dict[tuple[str, ...], str] = {
        (param.type, param.name): f"{param.access} {meaning}"
        for param in params
        if (meaning := typedefs.get(param.element)) in (SAMPLER, *IMAGES)
    }
    found = re.finditer(_PARAMETER, blank_comments(source.text))
    return source.with_words(
        (*it.span(), spellings[it.groups()]) for it in found if it.groups() in spellings
    )


class _Probe:
    """Puts constant expressions to the compiler, in a kernel after the program's own source."""

    def __init__(self, context: Context, part: Part, build: Callable[[Source], Handle]) -> None:
        self._context, self._build = context, build
        self._source, self._options = part.source, part.options

    def types(self, params: list[Reported]) -> dict[str, Meaning]:
        """The built-in type of each parameter, or else its size."""
        candidates = [self._candidates(param) for param in params]
        questions = []
        for param, names in zip(params, candidates, strict=True):
            nbytes = "0" if param.access else f"sizeof({param.element})"
            questions += [_which(param.element, names, param.access), nbytes]
        answers = self._ask(questions)
        return {
            param.element: names[number - 1] if number else nbytes or "void"
            for param, names, number, nbytes in zip(
                params, candidates, answers[::2], answers[1::2], strict=True
            )
        }

    def members(self, params: list[Reported]) -> dict[str, Meaning]:
        """The layout of each array or struct whose members can all be named, and hold numbers."""
        structs = Structs(self._source.text)
        shapes = {param.element: structs.shape_of(param.type_name) for param in params}
        shapes = {name: shape for name, shape in shapes.items() if shape.members or shape.rank}
        if not shapes:
            return {}
        names = [*self._numbers(), "bool"]
        values = {f"(*(__typeof__({name}) *)0)": shape for name, shape in shapes.items()}
        questions = (it for value in values for it in _about(value, values[value], names))
        answers = iter(self._ask(list(questions)))
        found = {name: _read(answers, shape, names) for name, shape in shapes.items()}
        return {
            name: {"element": meaning, "lengths": lengths} if lengths else meaning
            for name, (meaning, lengths, _) in found.items()
            if meaning
        }

    def _candidates(self, param: Reported) -> list[str]:
        if not param.access:
            return [*self._numbers(), "bool" if param.space else SAMPLER]
        writes_volumes = "cl_khr_3d_image_writes" in self._context.device.extensions
        most = 3 if writes_volumes or param.access == "read_only" else 2
        return [name for name, ndim in IMAGES.items() if ndim <= most]

    def _numbers(self) -> Iterator[str]:
        for name in NUMBERS:
            needed = _EXTENSIONS.get(name.rstrip("123468"))
            if needed is None or needed in self._context.device.extensions or name == "half":
                yield name
        yield "signed char"  # which C keeps apart from char

    def _ask(self, questions: list[str]) -> list[int]:
        enabled = self._context.device.extensions & set(_EXTENSIONS.values())
        lines = [
            *(f"#pragma OPENCL EXTENSION {name} : enable" for name in sorted(enabled)),
            f"__kernel void {_KERNEL}(__global unsigned *{_KERNEL}_out) {{",
            *(f"    {_KERNEL}_out[{index}] = {it};" for index, it in enumerate(questions)),
            "}",
        ]
        end = len(self._source.text)
        probed = self._source.edited(end, end, "\n".join(lines) + "\n")
        return list(memoryview(self._answers(probed, 4 * len(questions))).cast("I"))

    def _answers(self, probed: Source, nbytes: int) -> bytes:
        from clraw._base.cache import Entry

        if re.search(r"-include|-imacros|@", self._options):  # files that the key would not cover
            return _run(self._context, self._build(probed), nbytes)
        entry = Entry(self._context._target(), self._options, probed.text)
        if (answers := entry.read()) is None:
            entry.write(answers := _run(self._context, self._build(probed), nbytes))
        return answers


def _which(type_text: str, names: list[str], access: str = "") -> str:
    """An expression for the place of a type among `names`, from 1, or 0 if it is none of them."""
    tests = (
        f"__builtin_types_compatible_p({type_text}, {access} {name}) ? {number} : "
        for number, name in enumerate(names, 1)
    )
    return "".join(tests) + "0"


def _about(value: str, shape: Shape, names: list[str]) -> Iterator[str]:
    """The questions about a value, in the order in which `_read` takes their answers."""
    yield from (f"sizeof({value}{'[0]' * depth})" for depth in range(shape.rank + 1))
    element = f"__typeof__({value}{'[0]' * shape.rank})"
    yield f"__alignof__({element})" if shape.members else _which(element, names)
    for name, member in shape.members:
        inner = f"(({element} *)0)->{name}"
        yield from (f"__builtin_offsetof({element}, {name})", f"__alignof__({inner})")
        yield from _about(inner, member, names)


def _read(answers: Iterator[int], shape: Shape, names: list[str]) -> tuple[Meaning, list[int], int]:
    """A value's innermost type, which is "" if unknown, its array lengths and its size."""
    extents = list(islice(answers, shape.rank + 1))
    lengths = [whole // (part or 1) for whole, part in pairwise(extents)]
    if shape.members:
        return _layout(answers, shape, names, extents[-1]), lengths, extents[0]
    return ["", *names][next(answers)], lengths, extents[0]


def _layout(answers: Iterator[int], shape: Shape, names: list[str], nbytes: int) -> Meaning:
    struct_alignment = next(answers)
    members, end, is_whole = [], 0, True
    for name, member in shape.members:
        offset, alignment = next(answers), next(answers)
        meaning, lengths, member_nbytes = _read(answers, member, names)
        members.append([name, offset, meaning, lengths])
        # A gap that alignment does not explain is a member that a macro hid.
        is_whole &= bool(meaning) and 0 <= offset - end < alignment
        end = offset + member_nbytes
    is_whole &= nbytes - end < struct_alignment
    return {"nbytes": nbytes, "members": members} if is_whole else ""


def _run(context: Context, program: Handle, nbytes: int) -> bytes:
    # On a queue of its own, since the context's may be busy, or held back by a user event.
    queue = open_queue(context._live(), context.device)
    kernel = Handle(create(c.api.clCreateKernel, program, _KERNEL.encode()), c.api.clReleaseKernel)
    memory, reply = context._heap().buffer(nbytes), ctypes.create_string_buffer(nbytes)
    pointer = ctypes.c_void_p(memory.value)
    call(c.api.clSetKernelArg, kernel, 0, ctypes.sizeof(pointer), ctypes.byref(pointer))
    event = enqueue(queue, c.api.clEnqueueNDRangeKernel, kernel, 1, None, sizes([1]), sizes([1]))
    settle(event)
    raise_failure(event, "clEnqueueNDRangeKernel", "the driver builds kernels, but cannot run one")
    enqueue(queue, c.api.clEnqueueReadBuffer, memory, True, 0, nbytes, reply)
    return reply.raw
