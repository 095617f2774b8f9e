"""The inside of a shader's functions, which the workarounds for drivers' faults must know."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from clraw.gl._glsl.constants import Name, varying
from clraw.gl._glsl.declarations import Member, Scope, declare
from clraw.gl._glsl.scanner import Shader
from clraw.gl._glsl.tokens import (
    Statement,
    Terms,
    Token,
    levels,
    split,
    statements,
    text_at,
    words_in,
)
from clraw.gl._glsl.types import NUMERICS


class Functions:
    """One walk through a shader that follows the scope of each name. Overloads count as one."""

    def __init__(self, shader: Shader) -> None:
        self.blocks: list[tuple[str, list[Statement]]] = []  # of code, each with its function
        # The terms of each statement and of each bracket in one, unless they must be constant.
        self.expressions: list[Terms] = []
        self.varying: set[Token] = set()  # those among them that are not constant
        self.variables: set[str] = set()  # the names of all, other than members
        # Each name's types, with the count of brackets that give one: of arrays, and of a call.
        self.types = defaultdict[str, set[tuple[str, int]]](set)
        self.with_outputs: set[str] = set()  # the functions that have an `out` or `inout` parameter
        self.accesses: dict[Token, str] = {}  # the storage block that each of these names is in
        # The lengths of private arrays that only the driver knows, with the bytes of an element.
        self.unknown_lengths: list[tuple[Terms, int]] = []
        self.uses: dict[str, Counter[str]] = {}  # how often each function has each word
        self._nbytes = Counter[str]()  # of each function's own arrays and structs
        self._global_nbytes = Counter[str]()
        self.structs = Counter[str]()  # the bytes of each
        self._fixed: list[Terms] = []  # the expressions that must be constant
        self._constants: list[tuple[str, Terms]] = []  # the names and values of `const` variables
        scope = Scope()
        for terms, last in shader.statements:
            if text_at(terms, len(terms) - 1) != "(" or any(term.text == "=" for term in terms):
                self._global_nbytes.update(self._read(terms, scope))
                continue
            scope[name := text_at(terms, len(terms) - 2)] = Name()
            self.types[name].add((text_at(terms, len(terms) - 3), 1))
            if not words_in(terms[-1:]).isdisjoint(("out", "inout")):
                self.with_outputs.add(name)
            if last.text == "{":
                self._walk(name, terms[-1].inside, last.inside, scope)
        self._leave_out_fixed()

    def private_nbytes(self) -> int:
        """An upper bound on one work-item's arrays and structs. Each call has its own."""
        totals: dict[str, int] = {}
        entered, pending = set(), ["main"] * ("main" in self.uses)
        while pending:
            name = pending[-1]
            calls = {word: count for word, count in self.uses[name].items() if word in self.uses}
            if name not in entered:
                entered.add(name)
                pending += calls.keys() - entered
            elif pending.pop() not in totals:
                of_calls = sum(totals.get(callee, 0) * count for callee, count in calls.items())
                totals[name] = self._nbytes[name] + of_calls
        used = {word for name in entered for word in self.uses[name]}
        return totals.get("main", 0) + sum(self._global_nbytes[word] for word in used)

    def _leave_out_fixed(self) -> None:
        """Lengths and labels take no edits, and nor do the constants that they are made from."""
        needed = {word for terms in self._fixed for word in words_in(terms)}
        for name, value in reversed(self._constants):
            if name in needed:
                self._fixed.append(value)
                needed |= words_in(value)
        fixed = {term for terms in self._fixed for level in levels(terms) for term in level}
        self.varying -= fixed
        self.expressions = [terms for terms in self.expressions if not fixed.issuperset(terms)]

    def _walk(self, function: str, params: Terms, body: Terms, scope: Scope) -> None:
        words = self.uses.setdefault(function, Counter())
        # Each open block's statements, and the count of declarations that outlast it.
        opened = [(self._enter(function, body), len(scope.hidden))]
        for param in split(params, ","):
            self._nbytes[function] += sum(self._read(param, scope).values())
        while opened:
            if not (statement := next(opened[-1][0], None)):
                scope.go_back(opened.pop()[1])
                continue
            (terms, last), count = statement, len(scope.hidden)
            heads = [head for word, head in pairwise(terms) if word.text in ("for", "while")]
            for part, _ in (part for head in heads for part in statements(head.inside)):
                declare(part, scope)
            unlabelled = _without_labels(terms)
            self._fixed.append(terms[: len(terms) - len(unlabelled)])
            self._nbytes[function] += sum(self._read(unlabelled, scope).values())
            words.update(term.text for level in levels(terms) for term in level)
            if last.inside:
                opened.append((self._enter(function, last.inside), count))
            elif heads:
                scope.go_back(count)

    def _enter(self, function: str, block: Terms) -> Iterator[Statement]:
        self.blocks.append((function, listed := list(statements(block))))
        return iter(listed)

    def _read(self, terms: Terms, scope: Scope) -> dict[str, int]:
        """Note a statement. Returns the bytes of each array or struct that it gives a work-item."""
        blocks = {word: scope[word].block for word in words_in(terms) if word in scope}
        declared = declare(terms, scope)
        if not (declared.variables or declared.members):
            self._note_accesses(terms, blocks)
        self.varying |= varying(terms, scope)
        self.variables.update(variable.member.name for variable in declared.variables)
        for member in *declared.members, *(variable.member for variable in declared.variables):
            self.types[member.name].add((member.type, len(member.lengths)))
        if not declared.members:
            self.expressions += levels(terms)
        else:
            nbytes = sum(map(self._size, declared.members))
            self.structs[declared.type] = max(self.structs[declared.type], nbytes)
        sizes = {}
        for member, brackets, value in declared.variables:
            self._note_accesses([*brackets, *value], blocks)
            blocks.pop(member.name, None)  # which is hidden only after its own value
            self._fixed.append(brackets)
            if "const" in declared.qualifiers:
                self._constants.append((member.name, value))
            is_private = not (declared.storage or scope[member.name].is_constant)
            if is_private and (member.lengths or member.members):
                sizes[member.name] = nbytes = self._size(member)
                pairs = zip(brackets, member.lengths, strict=True)
                unknown = (one.inside for one, length in pairs if one.inside and length is None)
                self.unknown_lengths += ((length, nbytes) for length in unknown)
        return sizes

    def _note_accesses(self, terms: Terms, blocks: dict[str, str]) -> None:
        for level in levels(terms):
            for at, term in enumerate(level):
                if (block := blocks.get(term.text)) and text_at(level, at - 1) != ".":
                    self.accesses[term] = block

    def _size(self, member: Member) -> int:
        element = self.structs[member.type]
        if numeric := NUMERICS.get(member.type):
            element = max(numeric.scalar.itemsize, 4) * numeric.rows * numeric.columns
        return element * math.prod(length or 1 for length in member.lengths)


def _without_labels(terms: Terms) -> Terms:
    start = 0
    for at, term in enumerate(terms):
        if term.text == ":" and text_at(terms, start) in ("case", "default"):
            start = at + 1
    return terms[start:]
