"""Where a shader reads a variable or a function's result, and may convert it implicitly."""

import re
from collections.abc import Iterator, Mapping

from clraw.gl._glsl.functions import Functions
from clraw.gl._glsl.tokens import ASSIGNMENTS, Terms, Token, text_at
from clraw.gl._glsl.types import NUMERICS

_CONVERTING = {"+", "-", "*", "/", "<", "<=", ">", ">=", "==", "!=", "?", ":"}
_ARITHMETIC = set("+-*/|^")
_NUMBER = re.compile(r"\.?\d")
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


def unsigned_reads(functions: Functions) -> Iterator[Terms]:
    """The operands that may be unsigned, or may become so by an operation that changes no bit."""
    names, signed = _names_of("u", functions), _names_of("i", functions)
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
            operand = terms[start:end]
            before, after = text_at(terms, start - 1), text_at(terms, end)
            is_item = terms[0] in read and {before, after} <= {"", ","}
            is_used = is_item or before in ASSIGNMENTS or before == "return"
            is_used |= not _CONVERTING.isdisjoint((before, after))
            is_written = after in ASSIGNMENTS or not _STEPS.isdisjoint((before, after))
            is_read = is_used and not is_written
            if (is_read and operand[0].text == "(") or _only_reads(operand[0].text, functions):
                bracket = next((term for term in operand if term.text == "("), operand[0])
                read.update(bracket.inside[:1])
            # The compiler takes `a + 0u` to be `a`.
            sides = (before, start - 2), (after, end + 1)
            is_beside = _has_any(operand, signed) and any(
                symbol in _ARITHMETIC and _may_be_neutral(terms[at : at + 1], names, functions)
                for symbol, at in sides
            )
            is_unsigned = (is_beside and not is_written) or (is_read and _has_any(operand, names))
            if is_unsigned and not functions.varying.isdisjoint(operand):
                yield operand


def negations(functions: Functions) -> Iterator[Terms]:
    """Each operand that is not constant and has a minus sign of its own, with that sign."""
    for terms in functions.expressions:
        operands = dict(operands_in(terms))
        ends = set(operands.values())
        for start, end in operands.items():
            before = text_at(terms, start - 2)
            is_binary = start - 1 in ends or before in _STEPS or _NUMBER.match(before)
            is_negated = text_at(terms, start - 1) == "-" and not is_binary
            is_whole = text_at(terms, end) not in _STEPS
            if is_negated and is_whole and not functions.varying.isdisjoint(terms[start:end]):
                yield terms[start - 1 : end]


def _names_of(kind: str, functions: Functions) -> dict[str, int]:
    """Those that are always numbers, and at times of this kind, with the brackets that give one."""
    return {
        name: max(brackets for _, brackets in types)
        for name, types in functions.types.items()
        if all(one in NUMERICS for one, _ in types)
        and any(NUMERICS[one].scalar.kind == kind for one, _ in types)
    }


def _may_be_neutral(terms: Terms, names: Mapping[str, int], functions: Functions) -> bool:
    return any(
        term.text.lower() in ("0u", "1u") or (term.text in names and term not in functions.varying)
        for term in terms
    )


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
