"""Edits that hide what an integer is from a driver's optimiser, by adding a 0 that it cannot see.

The operand may be of any numeric type: a function with an overload for each tells them apart.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import pairwise

from clraw._source.loops import Edit
from clraw._types.dtypes import Scalar, boolean, f32, f64, i32, i64, u32, u64
from clraw.gl._glsl.constants import PRECEDENCE
from clraw.gl._glsl.functions import Functions
from clraw.gl._glsl.tokens import ASSIGNMENTS, Terms, Token, text_at
from clraw.gl._glsl.types import NUMERIC_NAMES, NUMERICS

CHOICES = ("min", "max", "clamp")

ZERO = "gl_NumWorkGroups.z >> 31"
_ALWAYS = boolean, f32, i32, u32
_SIGNS_OF = {  # of a type, other than its name
    (f64,): re.compile(r"[\d.](?:lf|LF)\b|ToDouble|Double2x32"),
    (i64, u64): re.compile(r"\b\d\w*[lL]\b|(?:Int|Uint)(?:2x32|64)\b|int64_t\b|\b[iu]64vec"),
}
_EXTENSION = re.compile(r"#\s*extension\s+(?:all|\w+_int64|GL_NV_gpu_shader5|\w+_types\w*)\b")
_BETWEEN_EXPRESSIONS = {",", ";", ":", "return", "else", "do", *ASSIGNMENTS}


def scalars_in(code: str) -> set[Scalar]:
    """The types of the numbers that a shader has. Others may not exist for it."""
    words = NUMERICS.keys() & re.findall(r"\w+", code)
    found = {*_ALWAYS, *(NUMERICS[word].scalar for word in words)}
    found.update(*(scalars for scalars, sign in _SIGNS_OF.items() if sign.search(code)))
    return found if _EXTENSION.search(code) else found & {*_ALWAYS, f64}


def calls_of(names: Collection[str], functions: Functions) -> Iterator[tuple[Token, Token]]:
    """The name and the bracket of each call of these built-in functions that is not constant."""
    for terms in functions.expressions:
        for name, bracket in pairwise(terms):
            is_call = name.text in names and bracket.text == "(" and name.text not in functions.uses
            if is_call and bracket in functions.varying:
                yield name, bracket


def operands_of(symbols: Collection[str], functions: Functions) -> Iterator[tuple[Terms, Terms]]:
    """Both sides of each use of these operators that is not constant. They have one precedence."""
    level = max(PRECEDENCE.get(symbol, 0) for symbol in symbols)
    for terms in functions.expressions:
        ends = [
            -1,
            *(at for at in range(len(terms)) if _ends_operand(terms, at, level)),
            len(terms),
        ]
        for before, at, after in zip(ends, ends[1:], ends[2:], strict=False):
            left, right = terms[before + 1 : at], terms[at + 1 : after]
            is_varying = not functions.varying.isdisjoint([*left, *right])
            if terms[at].text in symbols and left and right and is_varying:
                yield left, right


def _ends_operand(terms: Terms, at: int, level: int) -> bool:
    text = terms[at].text
    is_head = text == "(" and text_at(terms, at - 1) in ("if", "for", "while")
    return is_head or text in _BETWEEN_EXPRESSIONS or PRECEDENCE.get(text, level + 1) <= level


def through(function: str, operands: Iterable[Terms]) -> Iterator[Edit]:
    for operand in operands:
        yield operand[0].start, operand[0].start, f" {function}("
        yield operand[-1].end, operand[-1].end, ")"


def hiding(scalars: Collection[Scalar], hidden: Collection[Scalar], is_es: bool) -> str:
    return overloads("clraw_hide", scalars, dict.fromkeys(hidden, f" + {{}}({ZERO})"), is_es)


def overloads(
    function: str, scalars: Collection[Scalar], endings: Mapping[Scalar, str], is_es: bool = False
) -> str:
    """For all types of these scalars. Each returns `a`, and then any ending for its scalar."""
    lines = []
    for (scalar, *_), name in NUMERIC_NAMES.items():
        if scalar in scalars:
            kind = "highp " * (is_es and scalar is not boolean) + name
            ending = endings.get(scalar, "").format(name)
            lines.append(f"{kind} {function}({kind} a) {{ return a{ending}; }}\n")
    return "".join(lines)
