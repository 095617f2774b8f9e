"""Resolving typedefs, which drivers report as written, by asking the compiler in a probe kernel."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice, pairwise
from typing import TypeVar

from clraw._base.errors import BuildError
from clraw._source.request import Part
from clraw._source.text import Source, blank_comments
from clraw.cl._device import Device
from clraw.cl._signatures.members import Shape, Structs
from clraw.cl._signatures.reflection import (
    IMAGES,
    NUMBERS,
    SAMPLER,
    ReportedParam,
    ResolvedType,
    Typedefs,
)

# Builds the program again with another source in place of a part's, runs the kernel of that name
# on a buffer of so many bytes, and returns them.
RunProbe = Callable[[Source, str, int], bytes]
_Asked = TypeVar("_Asked")
_Answer = TypeVar("_Answer")
_KERNEL = "clraw_probe_types"
_ACCESS = "(?:__)?(?:read_only|write_only|read_write)"
_PARAMETER = rf"\b(?:{_ACCESS}\s+)?(\w+)(?=\s+(?:const\s+)?(\w+)\s*[,)])"  # its type and name
_EXTENSIONS = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}


def resolve_typedefs(
    device: Device, params: Collection[ReportedParam], part: Part, run: RunProbe
) -> dict[str, ResolvedType]:
    """What each type among the parameters stands for."""
    unresolved = {param.element: param for param in params if not param.is_resolved}
    probe = _Probe(device, part, run)
    # A type that spoils a probe, as an incomplete struct does, keeps the meaning that it had.
    meanings = _each(probe.types, list(unresolved.values()))
    structs = [unresolved[name] for name, found in meanings.items() if isinstance(found, int)]
    return meanings | _each(probe.members, structs)


def sizes_of(device: Device, part: Part, run: RunProbe, types: list[str]) -> dict[str, int]:
    """The bytes of each type that the compiler knows at the end of a part."""
    return _each(_Probe(device, part, run).sizes, types)


def _each(
    ask: Callable[[list[_Asked]], dict[str, _Answer]], params: list[_Asked]
) -> dict[str, _Answer]:
    """Ask about all at once, or if that does not build, about as many as will."""
    try:
        return ask(params) if params else {}
    except BuildError:
        half = len(params) // 2
        return _each(ask, params[:half]) | _each(ask, params[half:]) if half else {}


def misread(
    device: Device, params: Iterable[ReportedParam], typedefs: Typedefs
) -> list[ReportedParam]:
    """Images and samplers behind typedefs, with which PoCL and Oclgrind read junk or crash."""
    if not device._is_pocl and device.platform.name != "Oclgrind":
        return []
    return [
        param
        for param in params
        if typedefs.get(param.element) == SAMPLER
        or (param.access and not re.fullmatch(r"image[123]d\w*_t", param.type))
    ]


def with_built_in_types(
    source: Source, params: Iterable[ReportedParam], typedefs: Typedefs
) -> Source:
    """The source with built-in types in the declarations of these images and samplers."""
    spellings: dict[tuple[str, ...], str] = {
        (param.type, param.name): f"{param.access} {meaning}"
        for param in params
        if (meaning := typedefs.get(param.element)) in (SAMPLER, *IMAGES)
    }
    found = re.finditer(_PARAMETER, blank_comments(source.text))
    return source.with_replacements(
        (*match.span(), spellings[match.groups()]) for match in found if match.groups() in spellings
    )


class _Probe:
    """Puts constant expressions to the compiler, in a kernel after the program's own source."""

    def __init__(self, device: Device, part: Part, run: RunProbe) -> None:
        self._device, self._run = device, run
        self._source, self._options = part.source, part.options

    def types(self, params: list[ReportedParam]) -> dict[str, ResolvedType]:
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

    def sizes(self, types: list[str]) -> dict[str, int]:
        return dict(zip(types, self._ask([f"sizeof({text})" for text in types]), strict=True))

    def members(self, params: list[ReportedParam]) -> dict[str, ResolvedType]:
        """The layout of each array or struct whose members can all be named, and hold numbers."""
        structs = Structs(self._source.text)
        shapes = {param.element: structs.shape_of(param.type_name) for param in params}
        shapes = {name: shape for name, shape in shapes.items() if shape.members or shape.rank}
        if not shapes:
            return {}
        names = [*self._numbers(), "bool"]
        values = {f"(*(__typeof__({name}) *)0)": shape for name, shape in shapes.items()}
        questions = (text for value in values for text in _about(value, values[value], names))
        answers = iter(self._ask(list(questions)))
        found = {name: _read(answers, shape, names) for name, shape in shapes.items()}
        return {
            name: {"element": meaning, "lengths": lengths} if lengths else meaning
            for name, (meaning, lengths, _) in found.items()
            if meaning
        }

    def _candidates(self, param: ReportedParam) -> list[str]:
        if not param.access:
            return [*self._numbers(), "bool" if param.space else SAMPLER]
        writes_volumes = "cl_khr_3d_image_writes" in self._device.extensions
        most = 3 if writes_volumes or param.access == "read_only" else 2
        return [name for name, ndim in IMAGES.items() if ndim <= most]

    def _numbers(self) -> Iterator[str]:
        for name in NUMBERS:
            needed = _EXTENSIONS.get(name.rstrip("123468"))
            if needed is None or needed in self._device.extensions or name == "half":
                yield name
        yield "signed char"  # which C keeps apart from char

    def _ask(self, questions: list[str]) -> list[int]:
        enabled = self._device.extensions & set(_EXTENSIONS.values())
        lines = [
            *(f"#pragma OPENCL EXTENSION {name} : enable" for name in sorted(enabled)),
            f"__kernel void {_KERNEL}(__global unsigned *{_KERNEL}_out) {{",
            *(f"    {_KERNEL}_out[{index}] = {text};" for index, text in enumerate(questions)),
            "}",
        ]
        end = len(self._source.text)
        probed = self._source.edited(end, end, "\n".join(lines) + "\n")
        return list(memoryview(self._answers(probed, 4 * len(questions))).cast("I"))

    def _answers(self, probed: Source, nbytes: int) -> bytes:
        from clraw._base.cache import Entry

        if re.search(r"-include|-imacros|@", self._options):  # files that the key would not cover
            return self._run(probed, _KERNEL, nbytes)
        entry = Entry(self._device._binary_target(), self._options, probed.text)
        if (answers := entry.read()) is None:
            entry.write(answers := self._run(probed, _KERNEL, nbytes))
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


def _read(
    answers: Iterator[int], shape: Shape, names: list[str]
) -> tuple[ResolvedType, list[int], int]:
    """A value's innermost type, which is "" if unknown, its array lengths and its size."""
    extents = list(islice(answers, shape.rank + 1))
    lengths = [whole // (part or 1) for whole, part in pairwise(extents)]
    if shape.members:
        return _layout(answers, shape, names, extents[-1]), lengths, extents[0]
    return ["", *names][next(answers)], lengths, extents[0]


def _layout(answers: Iterator[int], shape: Shape, names: list[str], nbytes: int) -> ResolvedType:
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
