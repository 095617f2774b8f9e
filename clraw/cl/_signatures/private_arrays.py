"""The bytes of private arrays in each hand-written kernel, which PoCL does not report.

Declarations are found in the code. The compiler is asked only for sizes that are not plain to see.
"""

import graphlib
import math
import re
from collections.abc import Iterable, Iterator, Mapping

from clraw.cl._signatures.declarations import Body, Declarations, Function
from clraw.cl._signatures.reflection import NUMBERS
from clraw.cl._signatures.typedefs import Evaluate

_PRODUCT = re.compile(r"(?:[][()* ]|\b[1-9]\d{,19}[uUlL]*\b)*")
_ELSEWHERE = {"local", "constant", "global", "static", "extern"}


def private_nbytes(
    parts: Mapping[Declarations, Evaluate], kernels: Iterable[str]
) -> dict[str, int]:
    """Each function's bytes, with those of all that it calls. Each call has arrays of its own."""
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
    totals: dict[str, int] = {}
    for code, evaluate in parts.items():
        totals |= _own_nbytes(code, [name for name in calls if homes[name] is code], evaluate)
    try:
        order = list(graphlib.TopologicalSorter(calls).static_order())
    except graphlib.CycleError:  # of overloads that call each other's names
        order = list(reversed(calls))
    for name in order:
        totals[name] += sum(totals[other] for other in calls[name])
    return totals


def _own_nbytes(code: Declarations, names: list[str], evaluate: Evaluate) -> dict[str, int]:
    outside = code.without_functions
    in_scope = {*re.findall(r"\w+", outside), *NUMBERS, "sizeof"}
    structs_hold_arrays = bool(re.search(r"\]\s*[;,]", outside))
    declared = {
        name: [
            one for each in code.functions[name] for one in _types(code, each, structs_hold_arrays)
        ]
        for name in names
    }
    sizes, questions = {}, {}
    for kind, lengths in {one: None for each in declared.values() for one in each}:
        if kind in NUMBERS and _PRODUCT.fullmatch(lengths):
            count = math.prod(map(int, re.findall(r"\d+", lengths)))
            sizes[kind + lengths] = NUMBERS[kind].itemsize * count
        elif in_scope.issuperset(re.findall(r"\b[^\W\d]\w*", kind + lengths)):
            questions[kind + lengths] = [f"sizeof({kind}{lengths})"]
    sizes |= {text: nbytes for text, (nbytes,) in evaluate(questions, "").items()}
    return {name: sum(sizes.get("".join(one), 0) for one in declared[name]) for name in names}


def _types(code: Declarations, function: Function, with_structs: bool) -> Iterator[tuple[str, str]]:
    """The type of each private array or struct, and the brackets after its name."""
    for _, written, one in code.variables(function):
        if written.pointers or (written if one.pointers else one).qualifiers & _ELSEWHERE:
            continue
        if one.lengths or (with_structs and isinstance(one.base, Body) and not one.pointers):
            spelt = one if one.base in NUMBERS and not one.pointers else written
            if isinstance(spelt.base, str) and spelt.base and all(spelt.lengths):
                yield spelt.base, "".join(f"[{length}]" for length in spelt.lengths)
