"""What the types of parameters stand for. Drivers report a typedef or a struct only by its name."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate, islice, pairwise
from typing import TypeAlias

from clraw.cl._device import Device
from clraw.cl._signatures.declarations import MAX_DEPTH, Body, Declarations, Declared
from clraw.cl._signatures.reflection import (
    NUMBERS,
    ReportedParam,
    ResolvedType,
    as_written,
    is_built_in,
    unknown,
)

# Has the compiler evaluate groups of constant expressions, after some lines of definitions. It
# leaves out each group that does not compile.
Evaluate: TypeAlias = Callable[[Mapping[str, list[str]], str], Mapping[str, list[int]]]

_MAX_MEMBERS = 4096  # of a struct, with those of the structs in it
_EXTENSIONS = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}
# clraw_number(T) is the place of a type among the built-in numbers, from 1, or 0.
_DEFINITIONS = """\
#ifdef __cplusplus
template <class _T, bool = __is_enum(_T)> struct clraw_plain {{ typedef _T type; }};
template <class _T> struct clraw_plain<_T, true> {{ typedef __underlying_type(_T) type; }};
#define clraw_is(T, U) _Generic(*(clraw_plain<T>::type *)0, U: 1, default: 0)
#else
#define clraw_is(T, U) __builtin_types_compatible_p(T, U)
#endif
#define clraw_number(T) ({tests}0)
"""


def resolve_typedefs(
    device: Device,
    params: Iterable[ReportedParam],
    code: Declarations,
    evaluate: Evaluate,
    has_conditions: bool = True,
) -> dict[str, ResolvedType]:
    """What each type among the parameters stands for. If an #if may choose, the compiler says."""
    meanings: dict[str, ResolvedType] = {}
    shapes: dict[str, Declared] = {}
    for element, param in {param.element: param for param in params}.items():
        declared = code.type_named(as_written(param.type_name))
        declared = declared._replace(pointers=max(declared.pointers - param.is_hidden_pointer, 0))
        is_plain = not (declared.lengths or declared.pointers or "::" in element)
        if (
            is_plain
            and is_built_in(declared.base)
            and not (has_conditions and declared.base in NUMBERS)
        ):
            meanings[element] = str(declared.base)
        elif is_plain and str(declared.base).startswith(("struct ", "union ")):
            meanings[element] = unknown("the source declares it without its members")
        else:
            shapes[element] = _expanded(code, declared, iter(range(_MAX_MEMBERS)))
    if not shapes:
        return meanings
    names = _numbers(device)
    tests = "".join(f"clraw_is(T, {name}) ? {at} : " for at, name in enumerate(names, 1))
    enabled = sorted(device.extensions & set(_EXTENSIONS.values()))
    pragmas = "".join(f"#pragma OPENCL EXTENSION {name} : enable\n" for name in enabled)
    questions = {
        name: list(_about(f"(*(__typeof__({name}) *)0)", shape)) for name, shape in shapes.items()
    }
    answers = evaluate(questions, pragmas + _DEFINITIONS.format(tests=tests))
    for name, shape in shapes.items():
        if name in answers:
            meaning, lengths, _ = _read(iter(answers[name]), shape, names)
            meanings[name] = {"element": meaning, "lengths": lengths} if lengths else meaning
        else:
            meanings[name] = unknown("the compiler refuses clraw's questions about it")
    return meanings


def _numbers(device: Device) -> list[str]:
    def is_there(name: str) -> bool:
        needed = _EXTENSIONS.get(name.rstrip("123468"))
        return needed is None or needed in device.extensions or name == "half"

    return [*filter(is_there, NUMBERS), "bool", "signed char"]  # which C keeps apart from char


def _expanded(code: Declarations, one: Declared, room: Iterator[int], depth: int = 0) -> Declared:
    """A type with those of its members resolved. Nested structs can double at each level."""
    if one.pointers:
        return one._replace(base="", lengths=())
    if not isinstance(one.base, Body):
        return one
    members = []
    for member in one.base.members:
        if depth == MAX_DEPTH or next(room, None) is None:
            return one._replace(base="")
        members.append(_expanded(code, code.resolved(member), room, depth + 1))
    return one._replace(base=one.base._replace(members=tuple(members)))


def _about(value: str, shape: Declared) -> Iterator[str]:
    """The questions about a value, in the order in which `_read` takes their answers."""
    for depth, length in enumerate([*shape.lengths, "1"]):
        yield f"sizeof({value}{'[0]' * depth})" if length else "0"  # a flexible array has no size
    element = f"__typeof__({value}{'[0]' * len(shape.lengths)})"
    if isinstance(shape.base, Body):
        yield f"__alignof__({element})"
        yield from _about_members(element, shape.base)
    else:
        yield f"clraw_number({element})"


def _about_members(outer: str, body: Body) -> Iterator[str]:
    for member in body.members:
        if member.name and not member.problem:
            yield f"__builtin_offsetof({outer}, {member.name})"
            yield from _about(f"(({outer} *)0)->{member.name}", member)
        elif isinstance(member.base, Body) and not member.problem:
            yield from _about_members(outer, member.base)


def _read(
    answers: Iterator[int], shape: Declared, names: list[str]
) -> tuple[ResolvedType, list[int], int]:
    """A value's innermost type, its array lengths and its size."""
    extents = list(islice(answers, len(shape.lengths) + 1))
    lengths = [whole // (part or 1) for whole, part in pairwise(extents)]
    meaning: ResolvedType
    if isinstance(shape.base, Body):
        alignment, spans = next(answers), list[tuple[int, float]]()
        members, _ = _members(answers, shape.base, names, spans)
        meaning = _record(shape.base, members, extents[-1])
        if _widest_gap(spans, extents[-1]) >= alignment:
            meaning = unknown("the compiler gives it members that clraw cannot find", extents[-1])
    elif number := next(answers):
        meaning = names[number - 1]
    elif shape.base.removeprefix("atomic_") in NUMBERS:
        meaning = shape.base
    else:
        reason = "it is a pointer" if shape.pointers else "clraw cannot tell which numbers it holds"
        meaning = unknown(reason, extents[-1])
    return meaning, lengths, extents[0]


_Member: TypeAlias = tuple[str, int, ResolvedType, list[int]]


def _members(
    answers: Iterator[int], body: Body, names: list[str], spans: list[tuple[int, float]]
) -> tuple[list[_Member], int]:
    """The members, with offsets in the nearest struct that has a name, and where they end.

    The start and the end of each are added to `spans`.
    """
    members: list[_Member] = []
    end = 0
    for member in body.members:
        if member.name and not member.problem:
            offset = next(answers)
            meaning, lengths, nbytes = _read(answers, member, names)
            spans.append((offset, offset + nbytes))
        elif isinstance(member.base, Body) and not member.problem:
            inner, inner_end = _members(answers, member.base, names, spans)
            offset = min((at for _, at, _, _ in inner), default=inner_end)
            inner = [(name, at - offset, kind, counts) for name, at, kind, counts in inner]
            nbytes, lengths = inner_end - offset, []
            meaning = _record(member.base, inner, nbytes)
        else:
            offset, nbytes, lengths = 0 if body.is_union else end, 0, []
            meaning = unknown(member.problem or "clraw cannot find the members that it inherits")
            spans.append((0, math.inf))
        members.append((member.name, offset, meaning, lengths))
        end = max(end, offset + nbytes)
    return members, end


def _widest_gap(spans: list[tuple[int, float]], nbytes: int) -> float:
    starts, ends = zip(*sorted([(0, 0), *spans, (nbytes, nbytes)]), strict=True)
    gaps = map(operator.sub, starts[1:], accumulate(ends, max))
    return float(max(gaps))


def _record(body: Body, members: list[_Member], nbytes: int) -> ResolvedType:
    if not members:
        return unknown("it has no members", nbytes)
    return {"nbytes": nbytes, "alternatives" if body.is_union else "members": members}
