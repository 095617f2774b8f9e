"""Finds whether a kernel reads an image as floats or integers, which only its source shows."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from clraw.cl._signatures.declarations import Declarations, Function, Term, split, terms_of
from clraw.cl._signatures.reflection import NUMBERS, Channels, is_image

_ASKS_TYPE = "get_image_channel_data_type"
_TYPES = {
    f"{verb}_image{suffix}": name
    for verb in ("read", "write")
    for suffix, name in {"f": "float", "h": "float", "i": "int", "ui": "uint"}.items()
}


class _Use(NamedTuple):
    """A call that has an image among its arguments. Any other mention has no callee."""

    callee: str
    position: int = 0
    arguments: Sequence[list[Term]] = ()


class _Param(NamedTuple):
    code: Declarations
    name: str  # the function's
    overload: int
    position: int


class Texels:
    """How the functions in the parts of a program use their image parameters."""

    def __init__(self, parts: Sequence[Declarations]) -> None:
        self._parts = parts
        self._params = functools.cache(_param_types)
        self._steps: dict[_Param, list[_Param | str]] = {}

    def type_of(self, kernel: str, position: int) -> Channels:
        homes = [code for code in self._parts if kernel in code.functions]
        if not homes:
            return "clraw cannot find the kernel's source"
        found: list[_Param | str] = [_Param(homes[0], kernel, 0, position)]
        seen = set(found)
        for step in found:  # which grows
            if isinstance(step, _Param):
                if step not in self._steps:
                    self._steps[step] = list(dict.fromkeys(self._next_steps(step)))
                found += (more for more in self._steps[step] if more not in seen)
                seen.update(self._steps[step])
            elif step not in NUMBERS and step != _ASKS_TYPE:
                return step
        types = sorted(step for step in found if isinstance(step, str) and step in NUMBERS)
        return [] if types[1:] and _ASKS_TYPE in seen else types  # it suits itself to the format

    def _next_steps(self, param: _Param) -> Iterator[_Param | str]:
        """Each use of an image: a type, a parameter that gets it, or why it cannot be followed."""
        code, function = param.code, param.code.functions[param.name][param.overload]
        names = [one.name for one in code.params(function)[param.position :][:1]]
        body = ["{", *terms_of(code.text[function.start : function.end])]
        variables = functools.cache(functools.partial(_variable_types, code, function))
        for use in _uses(body, names[0]) if names else [_Use("")]:
            callees = list(self._callees(code, use, variables))
            yield from callees
            if use.callee in _TYPES:
                yield _TYPES[use.callee]
            elif use.callee == _ASKS_TYPE:
                yield _ASKS_TYPE
            elif not (callees or use.callee.startswith("get_image_")):
                how = f"passes it to {use.callee}" if use.callee else "has a mention of it"
                yield f"{param.name} {how}, which clraw cannot follow"

    def _callees(
        self, home: Declarations, use: _Use, variables: Callable[[], dict[str, object]]
    ) -> Iterator[_Param]:
        """The overloads that a call may choose. A part's own function hides those of others."""
        for code in [home] if use.callee in home.functions else self._parts:
            overloads = code.functions.get(use.callee, [])
            given = (
                [_type_of(home, variables(), one) for one in use.arguments] if overloads[1:] else []
            )
            for number, bases in enumerate(self._params(code, use.callee)):
                is_rival = overloads[1:] and (
                    len(bases) != len(use.arguments)
                    or not is_image(bases[use.position])
                    or any(map(_cannot_convert, given, bases))
                )
                if not is_rival:
                    yield _Param(code, use.callee, number, use.position)


def _uses(group: list[Term], name: str, before: Term = "") -> Iterator[_Use]:
    """Each mention of `name` in a bracket, which follows the term `before`."""
    is_call = group[0] == "(" and isinstance(before, str) and before.isidentifier()
    arguments = split(group[1:], ",")
    for position, terms in enumerate(arguments):
        if is_call and _is_just(terms, name):
            yield _Use(str(before), position, arguments)
            continue
        for previous, term in zip(["", *terms], terms, strict=False):
            if previous == ["(", "void"] and _is_just([term], name):
                continue
            if isinstance(term, list):
                yield from _uses(term, name, previous)
            elif term == name and previous not in (".", "->"):
                yield _Use("")


def _is_just(terms: list[Term], name: str) -> bool:
    """Whether an argument is `name`, perhaps in parentheses or with a cast."""
    if not terms or any(term[0] != "(" for term in terms[:-1]):
        return False
    last = terms[-1]
    return last == name or (isinstance(last, list) and last[0] == "(" and _is_just(last[1:], name))


def _param_types(code: Declarations, name: str) -> list[list[object]]:
    """For each overload of a function."""
    return [[one.base for one in code.params(each)] for each in code.functions.get(name, [])]


def _variable_types(code: Declarations, function: Function) -> dict[str, object]:
    """A name that has two types has the type ""."""
    variables = (one for statement in code.statements(function) for _, one in statement.variables)
    bases: dict[str, object] = {}
    for one in [*code.params(function), *variables]:
        bases[one.name] = one.base if bases.get(one.name, one.base) == one.base else ""
    return bases


def _type_of(code: Declarations, variables: dict[str, object], terms: list[Term]) -> object:
    """The type of an argument that is a variable, a cast or a conversion, and else ""."""
    match terms:
        case [str(name)]:
            return variables.get(name, "")
        case [["(", *inner]]:
            return _type_of(code, variables, inner)
        case [["(", str(name)], _]:
            return code.type_named(name).base
        case [str(name), ["(", *_]] if found := re.match(r"(?:convert|as)_([a-z\d]+)", name):
            return found[1]
    return ""


def _cannot_convert(given: object, wanted: object) -> bool:
    """OpenCL C converts no vector or image to another type unasked."""
    is_vector = isinstance(given, str) and given in NUMBERS and given[-1].isdigit()
    is_known = isinstance(wanted, str) and (wanted in NUMBERS or is_image(wanted))
    return (is_vector or is_image(given)) and is_known and given != wanted
