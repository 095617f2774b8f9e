"""The bytes of private arrays in each hand-written kernel, which PoCL does not report.

Declarations are found in the code. The compiler is asked only for sizes that are not plain to see.
"""

import graphlib
import math
import re
from collections.abc import Iterable, Iterator, Mapping

from clraw.cl._signatures.declarations import MAX_DEPTH, Body, Declarations, Function, Statement
from clraw.cl._signatures.reflection import NUMBERS
from clraw.cl._signatures.typedefs import Evaluate

_PRODUCT = re.compile(r"(?:[][()* ]|\b[1-9]\d{,19}[uUlL]*\b)*")
_ELSEWHERE = {"local", "constant", "global", "static", "extern"}
_NO_BEARING = r"#.*|\b(?:static|extern|(?:__)?(?:local|constant|global))\b"  # on a size


def private_nbytes(
    parts: Mapping[Declarations, Evaluate], kernels: Iterable[str]
) -> dict[str, float]:
    """Each function's bytes, with those of all that it calls. Each call has arrays of its own.

    They are infinite if some size cannot be learnt.
    """
    homes = {name: code for code in parts for name in code.functions}
    calls: dict[str, list[str]] = {}
    waiting = [name for name in kernels if name in homes]
    while waiting:
        if (name := waiting.pop()) not in calls:
            code = homes[name]
            bodies = " ".join(code.text[one.start : one.end] for one in code.functions[name])
            called = re.findall(r"\b(\w++)\s*+\(", bodies)
            calls[name] = [other for other in called if other in homes and other != name]
            waiting += calls[name]
    totals: dict[str, float] = {}
    for code, evaluate in parts.items():
        totals |= _own_nbytes(code, [name for name in calls if homes[name] is code], evaluate)
    try:
        order = list(graphlib.TopologicalSorter(calls).static_order())
    except graphlib.CycleError:  # of overloads that call each other's names
        order = list(reversed(calls))
    for name in order:
        totals[name] += sum(totals[other] for other in calls[name])
    return totals


def _own_nbytes(code: Declarations, names: list[str], evaluate: Evaluate) -> dict[str, float]:
    with_structs = code.has_arrays_in_structs()
    sizes = {
        name: [size for each in code.functions[name] for size in _sizes(code, each, with_structs)]
        for name in names
    }
    questions = {size: [size] for each in sizes.values() for size in each if isinstance(size, str)}
    answers = evaluate(questions, "")
    return {
        name: sum(
            answers.get(size, [math.inf])[0] if isinstance(size, str) else size
            for size in sizes[name]
        )
        for name in names
    }


def _sizes(code: Declarations, function: Function, with_structs: bool) -> Iterator[float | str]:
    """The bytes of each private array or struct, or an expression for them."""
    scope = _Scope(code, function)
    for statement in code.statements(function):
        scope.add(statement)
        for written, one in statement.variables:
            is_elsewhere = (written if one.pointers else one).qualifiers & _ELSEWHERE
            is_own_type = isinstance(written.base, Body) or scope.has(written.base.split(" ")[-1])
            is_struct = isinstance(one.base, Body) and not one.pointers
            if (is_elsewhere and not written.pointers) or not (
                one.lengths or (is_struct and (with_structs or is_own_type))
            ):
                continue
            lengths = "*".join(one.lengths)
            is_plain = one.base in NUMBERS and not (one.pointers or is_own_type)
            if is_plain and _PRODUCT.fullmatch(lengths):
                count = math.prod(map(int, re.findall(r"\d+", lengths)))
                yield NUMBERS[str(one.base)].itemsize * count
            else:
                yield scope.size_of(one.name)


class _Scope:
    """The declarations so far in a function, to repeat those on which a size depends."""

    def __init__(self, code: Declarations, function: Function) -> None:
        self._code = code
        self._visible: dict[str, list[Statement]] = {}
        self._needs: dict[int, list[Statement]] = {}  # by a statement's start
        self._texts: dict[int, str] = {}
        for at, (name, text) in enumerate(code.param_texts(function), 1):
            self._visible[name] = [Statement(-at, -at, function.end, [], [name])]
            self._texts[-at], self._needs[-at] = text, []

    def has(self, name: str) -> bool:
        return name in self._visible

    def add(self, statement: Statement) -> None:
        self._texts[statement.start] = text = self._without_values(statement)
        needs = self._needs[statement.start] = []
        for word in dict.fromkeys(re.findall(r"\w+", text)):
            earlier = self._visible.get(word, [])
            while earlier and earlier[-1].scope_end < statement.start:
                earlier.pop()
            needs += earlier[-1:] if word not in statement.names else []
        for name in statement.names:
            self._visible.setdefault(name, []).append(statement)

    def size_of(self, name: str) -> float | str:
        """An expression whose operand is never run, so that it takes no room itself."""
        starts = [self._visible[name][-1].start]
        for start in starts:  # which grows
            starts += {one.start for one in self._needs[start]}.difference(starts)
            if len(starts) > MAX_DEPTH:
                return math.inf
        blocks = "".join(f"({{ {self._texts[start]}; " for start in sorted(starts))
        return f"sizeof(*{blocks}&{name}{'; })' * len(starts)})"

    def _without_values(self, statement: Statement) -> str:
        """A declaration with only the initializers that can bear on a size."""
        text, start, end = self._code.text, statement.start, statement.end
        pieces, depth, done, is_value = [], 0, start, False
        is_constant = any("const" in one.qualifiers for _, one in statement.variables)
        for found in re.compile(r"[][(){},=]").finditer(text, start, end):
            depth += (found[0] in "[({") - (found[0] in "])}")
            if found[0] == "=" and not (depth or is_value):
                before = text[max(done, found.start() - 200) : found.start()]
                is_value = not (
                    re.search(r"\[\s*\]", before) or (is_constant and "[" not in before)
                )
                if is_value:
                    pieces.append(self._code.code[done : found.start()])
            elif found[0] == "," and is_value and not depth:
                done, is_value = found.start(), False
        pieces.append("" if is_value else self._code.code[done:end])
        return " ".join(re.sub(_NO_BEARING, "", "".join(pieces)).split())
