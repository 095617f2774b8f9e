"""Reads the names of structs' members from OpenCL C. The compiler supplies types and offsets."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple, TypeAlias

from clraw._source.text import blank_comments

_TOKEN = r"""(?m)^[ \t]*#(?:\\\n|.)*|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|\w+|\S"""
_QUALIFIERS = r"const|volatile|restrict|(__)?(global|local|constant|private)"
_NUMBER_WORDS = {"signed", "unsigned", "char", "short", "int", "long"}
_TAGS = ("struct", "union", "enum")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_MAX_DEPTH = 100  # of brackets, and of typedefs of typedefs
_MAX_MEMBERS = 4096  # of a struct, with those of the structs in it

# A word, an operator, a whole directive, or a list of an opening bracket and its contents.
Term: TypeAlias = "str | list[Term]"


class Shape(NamedTuple):
    """How to reach the numbers in a value: through `rank` indices, and then any members."""

    rank: int = 0
    members: tuple[tuple[str, Shape], ...] = ()


class Structs:
    """The structs that a text defines at file scope. One that cannot be read has no members."""

    def __init__(self, text: str) -> None:
        self._shapes: dict[str, Shape] = {}
        self._aliases: dict[str, tuple[str, int]] = {}  # which may come before their struct
        for statement in _statements(terms_of(text)):
            base, declared = self._declaration([term for term in statement if term != "typedef"])
            for terms in declared if "typedef" in statement else ():
                # Drop the `*`: a parameter may name its struct through a typedef of a pointer.
                if _is_group(terms[0], "("):  # as in (*name)[2]
                    terms[:1] = terms[0][1:]
                if alias := _declarator([term for term in terms if term != "*"]):
                    self._define(alias[0], base, alias[1])

    def shape_of(self, name: str) -> Shape:
        rank = name.count("[")  # drivers spell out a pointer to an array
        name = " ".join(term for term in terms_of(name) if isinstance(term, str))
        seen: set[str] = set()
        while name not in self._shapes and name in self._aliases and name not in seen:
            if len(seen) == _MAX_DEPTH:
                return Shape()
            seen.add(name)
            name, more = self._aliases[name]
            rank += more
        shape = self._shapes.get(name, Shape())
        return shape._replace(rank=shape.rank + rank)

    def _define(self, name: str, base: str | Shape, rank: int = 0) -> None:
        if isinstance(base, str):
            self._aliases[name] = base, rank
        elif self._shapes.setdefault(name, shape := base._replace(rank=rank)) != shape:
            self._shapes[name] = Shape()  # an #if chooses between them

    def _declaration(self, terms: list[Term]) -> tuple[str | Shape, list[list[Term]]]:
        """The type that a declaration starts with, by its name or its body, and each declarator."""
        base: str | Shape
        if terms and terms[0] in _TAGS:
            count = 2 if terms[1:] and isinstance(terms[1], str) else 1
            base = name = " ".join(map(str, terms[:count]))
            if terms[count:] and _is_group(terms[count], "{"):
                base = self._body(list(terms[count][1:])) if terms[0] == "struct" else Shape()
                self._define(name, base)
                count += 1
        else:
            others = (at for at, term in enumerate(terms) if str(term) not in _NUMBER_WORDS)
            count = next(others, 0) or 1
            base = " ".join(map(str, terms[:count]))
        return base, _split(terms[count:], ",")

    def _body(self, terms: list[Term]) -> Shape:
        if any(term[0] == "#" for term in terms):
            return Shape()
        members = []
        for statement in _split(terms, ";"):
            base, declarators = self._declaration(statement)
            shape = self.shape_of(base) if isinstance(base, str) else base
            for declared in map(_declarator, declarators or [[]]):
                if not declared:
                    return Shape()
                members.append((declared[0], shape._replace(rank=shape.rank + declared[1])))
        return Shape(0, tuple(members)) if _is_small(members) else Shape()


def _is_small(members: list[tuple[str, Shape]]) -> bool:
    """Whether a struct is small enough to walk. Nested structs can double at each level."""
    budget = _MAX_MEMBERS
    for _ in range(_MAX_DEPTH):
        if not members or (budget := budget - len(members)) < 0:
            break
        members = [inner for _, shape in members for inner in shape.members]
    return not members


def _declarator(terms: list[Term]) -> tuple[str, int] | None:
    """The name and the rank in `name[2][3]`. Pointers, bit-fields and macro calls give None."""
    name, *lengths = terms or [""]
    is_name = isinstance(name, str) and name.isidentifier()
    is_plain = all(_is_group(term, "[") and len(term) > 1 for term in lengths)
    return (str(name), len(lengths)) if is_name and is_plain else None


def terms_of(text: str) -> list[Term]:
    """The text with its brackets folded, and without attributes and qualifiers.

    Text that nests too deeply to walk has no terms.
    """
    stack: list[list[Term]] = [[""]]
    for token in map(str.strip, re.findall(_TOKEN, blank_comments(text))):
        if token in _CLOSERS:
            if len(stack) > _MAX_DEPTH:
                return []
            stack.append([token])
        elif token == _CLOSERS.get(str(stack[-1][0])):
            group = stack.pop()
            if stack[-1][-1] == "__attribute__":
                stack[-1].pop()
            else:
                stack[-1].append(group)
        elif not re.fullmatch(_QUALIFIERS, token):
            stack[-1].append(token)
    return stack[0][1:]


def _statements(terms: list[Term]) -> Iterator[list[Term]]:
    statement: list[Term] = []
    for term in terms:
        is_function = _is_group(term, "{") and statement and _is_group(statement[-1], "(")
        if term == ";" or is_function:
            # Whatever comes before the first of these words is a macro that needs no semicolon.
            starts = (i for i, term in enumerate(statement) if term in ("typedef", *_TAGS))
            yield statement[next(starts, len(statement)) :]
            statement = []
        elif term[0] != "#":
            statement.append(term)


def _is_group(term: Term, bracket: str) -> bool:
    return isinstance(term, list) and term[0] == bracket


def _split(terms: list[Term], separator: str) -> list[list[Term]]:
    runs = groupby(terms, lambda term: term == separator)
    return [list(run) for is_separator, run in runs if not is_separator]
