"""Preprocessed GLSL as a tree of tokens, in which a pair of brackets and all inside is one term."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, TypeAlias

ASSIGNMENTS = {f"{symbol}=" for symbol in ("", "<<", ">>", *"+-*/%&|^")}

_TOKEN = re.compile(
    r"(?m)^[ \t]*#.*|([^\W\d]\w*|0[xX]\w+|\.?\d(?:[eE][-+]|[\w.])*"
    r"|\+\+|--|&&|\|\||\^\^|(?:<<|>>|[-+*/%&|^<>=!])=?|\S)"
)
_BEFORE_CODE = ("(", ":", "else", "do")


@dataclass(slots=True, eq=False, repr=False)
class Token:
    """A word, a number, an operator, or an opening bracket, which ends where it is closed."""

    text: str
    start: int
    end: int
    inside: Terms = ()


Terms: TypeAlias = Sequence[Token]


def terms_of(code: str) -> Terms:
    """The outermost terms, without the directives."""
    terms: list[Token] = []
    outer: list[list[Token]] = []
    for found in _TOKEN.finditer(code):
        if (text := found[1]) in (")", "]", "}") and outer:
            terms = outer.pop()
            terms[-1].end = found.end()
        elif text:
            terms.append(token := Token(text, *found.span()))
            if text in ("(", "[", "{"):
                outer.append(terms)
                token.inside = terms = []
    return outer[0] if outer else terms


def text_at(terms: Terms, at: int) -> str:
    return terms[at].text if 0 <= at < len(terms) else ""


def split(terms: Terms, separator: str) -> list[Terms]:
    runs = groupby(terms, lambda token: token.text == separator)
    return [list(run) for is_separator, run in runs if not is_separator]


def levels(terms: Terms) -> list[Terms]:
    """The terms, and those in each bracket at any depth. Outer ones come first."""
    found = [terms]
    for level in found:
        found += [term.inside for term in level if term.inside]
    return found


def words_in(terms: Terms) -> set[str]:
    return {term.text for level in levels(terms) for term in level}


class Statement(NamedTuple):
    """What comes before a semicolon or a block of code, and that `last` term."""

    terms: Terms
    last: Token


def statements(terms: Terms) -> Iterator[Statement]:
    start = 0
    for at, term in enumerate(terms):
        # Other braces hold members or an initialiser.
        is_code = term.text == "{" and (at == start or terms[at - 1].text in _BEFORE_CODE)
        if is_code or term.text == ";":
            yield Statement(terms[start:at], term)
            start = at + 1
    if start < len(terms):
        yield Statement(terms[start:], Token("", terms[-1].end, terms[-1].end))
