"""What a compute shader's text declares and GL's reflection does not report."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from clraw.gl._glsl import tokens as _tokens
from clraw.gl._glsl.tokens import QUALIFIERS, STORAGES, Token, split

_FORMAT = re.compile(r"(r|rg|rgba)(8|16|32|64)(f|i|ui|_snorm)?|r11f_g11f_b10f|rgb10_a2(ui)?")
_MAX_DIMENSIONS = 64  # or `T[1][1]... a, b, ...` would take quadratic time
_MAX_HEADS = 16  # of one block, each of which repeats its members
_MAX_MEMBERS = 20_000  # over all uses of structs, which could nest or double without end


class Member(NamedTuple):
    """A member of a block or struct."""

    name: str
    type: str
    lengths: tuple[int | None, ...]
    members: tuple[Member, ...]


class Declaration(NamedTuple):
    """A block or variable. Unless `is_certain`, it has no binding or location, and is writable."""

    storage: str  # "uniform", "buffer" or "shared"
    name: str
    type: str  # "" for a block
    lengths: tuple[int | None, ...]  # outermost first; None where unsized or not known
    instance: str | None
    members: tuple[Member, ...]  # of a block, or of the struct that `type` names
    binding: int | None
    location: int | None
    readonly: bool
    writeonly: bool
    format: str | None
    has_initialiser: bool
    is_certain: bool  # False where a macro or #if hides whether, or how, it is declared
    unsized_at: int | None  # in `shared T name[]`, the offset just after the `[`


class Shader(NamedTuple):
    """All that a scan finds."""

    declarations: tuple[Declaration, ...]
    has_local_size: bool | None  # None where a macro or #if hides it
    first_statement: int  # the start of a line where a `layout(...) in;` can be inserted
    storage_at: dict[tuple[str, str], int]  # by storage qualifier and name: the qualifier's offset


def scan(text: str) -> Shader:
    """Read a shader whose includes are expanded. Invalid text gives a best effort, not an error."""
    tokens, first_statement = _tokens.preprocess(text)
    scanner = _Scanner()
    for terms, end in _tokens.statements(tokens):
        scanner.read(terms, end)
    declarations = tuple(scanner.found.values())
    return Shader(declarations, _has_local_size(tokens), first_statement, scanner.storage_at)


def _has_local_size(tokens: list[Token]) -> bool | None:
    is_in_layout = is_hidden = False
    for token in tokens:
        is_in_layout = token.text == "layout" or (is_in_layout and token.text not in (")", ";"))
        if token.text.lower().startswith(_tokens.LOCAL_SIZE):
            if is_in_layout and token.is_plain:
                return True
            is_hidden |= is_in_layout or token.origin == "opaque"
    return None if is_hidden else False


class _Qualifiers:
    """The qualifiers before a type, or before a block's name."""

    def __init__(self, terms: list[Token]) -> None:
        tokens = [token for term in terms for token in (term, *term.inside)]
        self.branches = {token.branch for token in tokens} - {0}
        self.words = {term.text for term in terms}
        self.storage = next((word for word in STORAGES if word in self.words), "")
        written = (term for term in terms if term.text == self.storage and term.origin == "source")
        self.storage_at = next((term.offset for term in written), None)
        self.is_plain = self.words <= {*QUALIFIERS, "("} and all(t.is_plain for t in tokens)
        items = (item for term in terms for item in split(term.inside, ","))
        self.layout = {item[0].text.lower(): item for item in items}  # the last one counts
        self.format = next(filter(_FORMAT.fullmatch, reversed(self.layout)), None)


class _Variable(NamedTuple):
    """One of the names that a statement declares."""

    qualifiers: _Qualifiers
    type: str
    name: Token
    brackets: list[Token]  # outermost first
    has_initialiser: bool


def _declarator(terms: list[Token]) -> tuple[list[Token], Token | None, list[Token]]:
    """The three parts of `before name[1][2] = ignored`."""
    before = list(takewhile(lambda term: term.text != "=", terms))
    brackets = []
    while before and before[-1].text in ("[", ""):
        brackets.append(before.pop())
    has_name = before and before[-1].text.isidentifier() and before[-1].text not in QUALIFIERS
    name = before.pop() if has_name else None
    blanks = [term for term in brackets if not term.text]
    return before + blanks, name, [term for term in brackets[::-1] if term.text][:_MAX_DIMENSIONS]


def _variables(terms: list[Token]) -> Iterator[_Variable]:
    pieces = split(terms, ",") or [[]]
    head, kind, type_brackets = _declarator(_declarator(pieces[0])[0])
    qualifiers = _Qualifiers(head)
    for piece in pieces:
        _, name, brackets = _declarator(piece)
        if kind and name and name.origin != "opaque":
            is_set = any(term.text == "=" and term.branch == name.branch for term in piece)
            yield _Variable(qualifiers, kind.text, name, brackets + type_brackets, is_set)


class _Body(NamedTuple):
    """A block or struct whose closing brace is still to come."""

    heads: list[list[Token]]  # several, where each branch of an #if opens the block
    variables: list[_Variable]
    qualifiers: list[_Qualifiers]  # of each statement, even one whose names a macro hides


class _Scanner:
    """Gathers declarations from statements."""

    def __init__(self) -> None:
        self.found: dict[tuple[str, str], Declaration] = {}
        self.storage_at: dict[tuple[str, str], int] = {}
        self._constants: dict[str, int | None] = {}
        self._structs: dict[str, tuple[Member, ...]] = {}
        self._budget = _MAX_MEMBERS
        self._bodies: list[_Body] = []
        self._closed: _Body | None = None
        self._code_depth = 0

    def read(self, terms: list[Token], end: str) -> None:
        closed, self._closed = self._closed, None
        if any(term.text in STORAGES for term in terms):
            # These occur only at file scope, so recover from any braces that an #if unbalanced.
            self._code_depth = 0
            if self._bodies and _is_struct(self._bodies[-1].heads[0]):
                self._bodies.clear()
        if self._code_depth:
            self._code_depth += (end == "{") - (end == "}")
        elif end == "{":
            self._open(terms)
        elif end == "}":
            self._declare(terms)  # a macro may hide the last member's semicolon
            self._closed = self._bodies.pop() if self._bodies else None
        elif closed:
            self._close(closed, terms)
        else:
            self._declare(terms)

    def _open(self, head: list[Token]) -> None:
        is_struct, is_block = _is_struct(head), bool(_Qualifiers(head).storage)
        if is_struct or (is_block and not self._bodies):
            self._bodies.append(_Body([head], [], []))
        elif is_block:
            self._bodies[-1].heads.append(head)
        else:
            self._code_depth = 1

    def _close(self, body: _Body, tail: list[Token]) -> None:
        members = tuple({v.name.text: self._member(v) for v in body.variables}.values())
        if _is_struct(head := body.heads[0]):
            # A struct with no name goes by the keyword.
            name = head[-1].text
            self._structs[name] = () if name in self._structs and name != "struct" else members
            self._declare([term for term in head[:-1] if term.text != "struct"] + head[-1:] + tail)
            return
        _, instance, brackets = _declarator(tail)
        shared_access, is_access_hidden = _access_of_members(body.qualifiers)
        for terms, block, _ in map(_declarator, body.heads[:_MAX_HEADS]):
            qualifiers = _Qualifiers(terms)
            qualifiers.is_plain &= "readonly" in qualifiers.words or not is_access_hidden
            qualifiers.is_plain &= instance is None or instance.is_plain
            qualifiers.words |= shared_access
            if qualifiers.storage and block and block.origin != "opaque":
                variable = _Variable(qualifiers, "", block, brackets, has_initialiser=False)
                self._add(variable, members, instance.text if instance else None)

    def _declare(self, terms: list[Token]) -> None:
        variables = list(_variables(terms))
        if self._bodies and terms:
            self._bodies[-1].variables.extend(variables)
            self._bodies[-1].qualifiers.append(variables[0][0] if variables else _Qualifiers([]))
            return
        for variable in variables:
            if variable.qualifiers.storage:
                self._add(variable, self._members_of(variable.type))
        if variables and "const" in variables[0].qualifiers.words:
            self._note_constants(terms)

    def _note_constants(self, terms: list[Token]) -> None:
        for piece in split(terms, ","):
            if len(sides := split(piece, "=")) == 2:
                name, value = sides[0][-1].text, self._value(sides[1])
                self._constants[name] = None if name in self._constants else value

    def _value(self, tokens: Sequence[Token]) -> int | None:
        if len(tokens) == 1 and not tokens[0].inside and tokens[0].origin != "opaque":
            return self._constants.get(tokens[0].text, _tokens.integer(tokens[0].text))
        operate, operands = _tokens.operation(tokens)
        value = None if None in (values := list(map(self._value, operands))) else operate(*values)
        return None if value and abs(value) >= 2**32 else value

    def _member(self, variable: _Variable) -> Member:
        members = self._members_of(variable.type)
        return Member(variable.name.text, variable.type, self._lengths(variable), members)

    def _lengths(self, variable: _Variable) -> tuple[int | None, ...]:
        return tuple(self._value([bracket]) for bracket in variable.brackets)

    def _members_of(self, struct: str) -> tuple[Member, ...]:
        """A struct's members. Once the budget is spent, they are left to reflection."""
        members = self._structs.get(struct, ())
        level = members
        while level and self._budget >= 0:
            self._budget -= len(level)
            level = tuple(inner for member in level for inner in member.members)
        return members if self._budget >= 0 else ()

    def _add(
        self, variable: _Variable, members: tuple[Member, ...], instance: str | None = None
    ) -> None:
        qualifiers, kind, name, brackets, has_initialiser = variable
        earlier = self.found.get((qualifiers.storage, name.text))
        is_certain = qualifiers.is_plain and name.is_plain and earlier is None
        layout, words = (qualifiers.layout, qualifiers.words) if is_certain else ({}, set())
        declaration = Declaration(
            storage=qualifiers.storage,
            name=name.text,
            type=kind,
            lengths=self._lengths(variable),
            instance=instance,
            members=members,
            binding=self._value(layout.get("binding", [])[2:4]),
            location=self._value(layout.get("location", [])[2:4]),
            readonly="readonly" in words,
            writeonly="writeonly" in words,
            format=qualifiers.format if qualifiers.branches <= {name.branch} else None,
            has_initialiser=has_initialiser,
            is_certain=is_certain,
            unsized_at=_unsized_at(brackets) if qualifiers.storage == "shared" else None,
        )
        if qualifiers.storage_at is not None:
            self.storage_at[qualifiers.storage, name.text] = qualifiers.storage_at
        self.found[qualifiers.storage, name.text] = _merge(earlier or declaration, declaration)


def _access_of_members(members: list[_Qualifiers]) -> tuple[set[str], bool]:
    """Which of `readonly` and `writeonly` they all have, and whether any member's is hidden."""
    access = {"readonly", "writeonly"}
    common = access.intersection(*(q.words if q.is_plain else () for q in members))
    return common, any(not q.is_plain and q.words & {*access, ""} for q in members)


def _is_struct(head: list[Token]) -> bool:
    return any(term.text == "struct" for term in head[-2:])


def _unsized_at(brackets: list[Token]) -> int | None:
    is_unsized = brackets and not brackets[0].inside and brackets[0].origin == "source"
    return brackets[0].offset + 1 if is_unsized else None


def _merge(first: Declaration, second: Declaration) -> Declaration:
    """Merge the declarations of one name in two branches of an #if."""
    lengths = zip(first.lengths, second.lengths, strict=False)
    return second._replace(
        lengths=tuple(one if one == other else None for one, other in lengths),
        format=first.format if first.format == second.format else None,
        has_initialiser=first.has_initialiser and second.has_initialiser,
    )
