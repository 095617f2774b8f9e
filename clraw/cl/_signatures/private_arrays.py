"""The bytes of private arrays in each hand-written kernel, which PoCL does not report.

Declarations are found in the text. The compiler is asked only for sizes that are not plain to see.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from clraw._source.macros import expanded_tokens
from clraw._source.request import Part
from clraw.cl._signatures.reflection import NUMBERS

_ARRAY = re.compile(r"\w\s+\w+\s*\[|,\s*\w+\s*\[[^]]*\]\s*[;,=\[]")
_QUALIFIERS = {"const", "volatile", "private", "__private", "signed"}
_STATEMENTS = {"return", "else", "do", "goto"}
# These match tokens that are joined by spaces. A type of two words has an address space.
_DECLARATION = re.compile(r"(?:^|(?<=[;{}] ))((?:struct |union )?\w+) (?=\w+ [\[=,;])([^;]*)")
_DECLARATOR = re.compile(r"\w+ ((?:\[ [^]]+\] )*)(?:= .*)?")
_PRODUCT = re.compile(r"(?:[][()*] |[1-9]\d*[uUlL]* )*")


class Function(NamedTuple):
    nbytes: int  # of its own arrays and structs
    calls: list[str]


def may_declare_arrays(text: str) -> bool:
    return bool(_ARRAY.search(text))


def functions_of(part: Part, ask: Callable[[list[str]], Mapping[str, int]]) -> dict[str, Function]:
    """`ask` gives the size of each of some types, as they are at the end of the text."""
    text = part.source.text
    given = set(re.findall(r"-D\s*(\w+)", part.options))
    counts = Counter(re.findall(r"#\s*define\s+(\w+)", text))
    counts.subtract(re.findall(r"#\s*undef\s+(\w+)", text))
    uncertain = given | {name for name, count in counts.items() if count > 1}  # chosen by #if
    outside, bodies = _split(list(expanded_tokens(text, uncertain)))
    may_hold_arrays = bool(re.search(r"\] [;,]", outside))
    declared = {
        name: [
            (kind, lengths)
            for kind, lengths in _variables(body)
            if lengths or (may_hold_arrays and kind not in NUMBERS)
        ]
        for name, body in bodies.items()
    }
    in_scope = {*outside.split(), *uncertain, *NUMBERS, "sizeof"}
    sizes, unknown = {}, []
    for kind, lengths in dict.fromkeys(one for each in declared.values() for one in each):
        if kind in NUMBERS and _PRODUCT.fullmatch(lengths):
            count = math.prod(map(int, re.findall(r"\d+", lengths)))
            sizes[f"{kind} {lengths}"] = NUMBERS[kind].itemsize * count
        elif in_scope.issuperset(re.findall(r"\b[^\W\d]\w*", f"{kind} {lengths}")):
            unknown.append(f"{kind} {lengths}")
    sizes |= ask(unknown) if unknown else {}
    return {
        name: Function(
            sum(sizes.get(" ".join(variable), 0) for variable in declared[name]),
            re.findall(r"(\w+) \(", body),
        )
        for name, body in bodies.items()
    }


def with_callees(functions: Mapping[str, Function]) -> dict[str, int]:
    """Each function's bytes, with those of all that it calls. Each call has arrays of its own."""
    totals: dict[str, int] = {}

    def total(name: str) -> int:
        if name in functions and name not in totals:
            totals[name] = 0  # an overload may call its own name
            totals[name] = functions[name].nbytes + sum(map(total, functions[name].calls))
        return totals.get(name, 0)

    return {name: total(name) for name in functions}


def _split(tokens: list[str]) -> tuple[str, dict[str, str]]:
    """The text outside of functions, and the body of each."""
    outside: list[str] = []
    bodies: dict[str, list[str]] = {}
    target, name, braces, parentheses = outside, "", 0, 0
    for previous, token in pairwise(["", *tokens]):
        if not braces:
            if token == "(" and not parentheses and previous != "__attribute__":
                name = previous
            is_body = (previous, token) == (")", "{")
            target = bodies.setdefault(name, []) if is_body else outside
            parentheses += (token == "(") - (token == ")")
        braces += (token == "{") - (token == "}")
        if token not in _QUALIFIERS:
            target.append(token)
    return _joined(outside), {name: _joined(body) for name, body in bodies.items()}


def _joined(tokens: list[str]) -> str:
    text = "".join(f"{token} " for token in tokens)
    text = re.sub(r"\bunsigned (char|short|int|long)\b", r"u\1", text)
    return re.sub(r"\bunsigned\b", "uint", text)


def _variables(body: str) -> Iterator[tuple[str, str]]:
    """The type of each variable that a function declares, and the brackets after its name."""
    body = re.sub(r"__attribute__ \( \( (?:[^()]|\([^()]*\))*\) \) ", "", body)
    for kind, declarators in _DECLARATION.findall(body):
        depth, pieces = 0, [""]
        for token in declarators.split() if kind not in _STATEMENTS else ():
            depth += (token in "([{") - (token in ")]}")
            if token == "," and not depth:
                pieces.append("")
            else:
                pieces[-1] += f"{token} "
        yield from ((kind, found[1]) for found in map(_DECLARATOR.fullmatch, pieces) if found)
