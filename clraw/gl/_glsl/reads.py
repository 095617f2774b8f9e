"""Where a shader reads a variable or a function's result, and may convert it implicitly."""

import re
from collections.abc import Iterator, Mapping

from clraw.gl._glsl.functions import Functions
from clraw.gl._glsl.tokens import Terms, Token, text_at
from clraw.gl._glsl.types import NUMERICS

_CONVERTING = {"+", "-", "*", "/", "<", "<=", ">", ">=", "==", "!=", "?", ":"}
_ASSIGNING = {f"{symbol}=" for symbol in ("", "<<", ">>", *"+-*/%&|^")}
_STEPS = {"++", "--"}
_KEYWORDS = {"if", "for", "while", "switch", "else", "do", "return"}
_TAKES_FLOATS = re.compile(
    r"a?(sin|cos|tan)h?|(exp|log)2?|(inverse)?sqrt|(smooth)?step|pow|abs|sign|floor|ceil|trunc"
    r"|round|fract|mod|min|max|clamp|mix|fma|radians|degrees|length|distance|dot|cross|normalize"
)


def operands_in(terms: Terms) -> Iterator[tuple[int, int]]:
    """Where each name or bracket starts, and where its members, indices and arguments end."""
    end = 0
    for start, term in enumerate(terms):
        is_name = term.text.isidentifier() and term.text not in _KEYWORDS
        is_head = term.text == "(" and text_at(terms, start - 1) in ("if", "for", "while", "switch")
        if start >= end and (is_name or term.text == "(") and not is_head:
            end = start + 1
            while (text := text_at(terms, end)) in (".", "[", "("):
                end += 2 if text == "." else 1
            yield start, min(end, len(terms))


def reads_of(names: Mapping[str, int], functions: Functions) -> Iterator[Terms]:
    """The operands that have one of these names, followed by at least so many brackets."""
    read: set[Token] = set()  # the first term in each bracket whose contents are only read
    integral: set[Token] = set()  # likewise for indices and the heads of loops, which are left out
    for terms in functions.expressions:
        for at, term in enumerate(terms):
            if term.text == "[" or text_at(terms, at - 1) in ("for", "while"):
                integral.update(term.inside[:1])
        if not terms or terms[0] in integral:
            continue
        read.update(one.inside[0] for one in terms if one.text == "{" and one.inside)
        for start, end in operands_in(terms):
            operand, before, after = (
                terms[start:end],
                text_at(terms, start - 1),
                text_at(terms, end),
            )
            is_item = terms[0] in read and {before, after} <= {"", ","}
            is_used = is_item or before in _ASSIGNING or before == "return"
            is_used |= not _CONVERTING.isdisjoint((before, after))
            is_read = is_used and after not in _ASSIGNING and _STEPS.isdisjoint((before, after))
            if (is_read and operand[0].text == "(") or _only_reads(operand[0].text, functions):
                bracket = next((term for term in operand if term.text == "("), operand[0])
                read.update(bracket.inside[:1])
            is_varying = not functions.varying.isdisjoint(operand)
            if is_read and is_varying and _has_any(operand, names):
                yield operand


def _only_reads(function: str, functions: Functions) -> bool:
    is_own = function in functions.uses or function in functions.structs
    is_known = is_own or function in NUMERICS or bool(_TAKES_FLOATS.fullmatch(function))
    return is_known and function not in functions.with_outputs and not function.startswith("atomic")


def _has_any(operand: Terms, names: Mapping[str, int]) -> bool:
    return any(
        all(text_at(operand, at + 1 + more) in ("[", "(") for more in range(names[term.text]))
        for at, term in enumerate(operand)
        if term.text in names and (names[term.text] or text_at(operand, at + 1) != "(")
    )
