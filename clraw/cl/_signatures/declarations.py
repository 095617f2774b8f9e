"""Reads the declarations in preprocessed OpenCL C: types, functions and their variables.

It gives names and structure. Sizes and offsets come from the driver's compiler.
"""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterator, MutableMapping
from itertools import groupby
from typing import NamedTuple, TypeAlias

from clraw._source.loops import closing_brackets
from clraw.cl._signatures.reflection import NUMBERS

MAX_DEPTH = 100  # of brackets, of structs in structs, and of typedefs of typedefs

_LITERAL_OR_DIRECTIVE = re.compile(r""""(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|#.*""")
_ATTRIBUTE = re.compile(r"\b(?:__attribute(?:__)?|_Pragma|_Alignas|alignas)\s*\(")
_END = re.compile(r"[;{}]")
_TAGGED = re.compile(
    r"\b(struct|union|class|enum)\b\s*+(\w*+)(?:\s+\w+)?\s*+(?::([\w\s,:]{,200}))?$"
)
_LABELS = re.compile(r"(?:\s*+(?:public|protected|private)\s*:)*\s*")
_DECLARATION = re.compile(
    r"\s*+(\w++)\s*+(?:[\w*@{]|\([\s*]*\w+\s*\)\s*[\w\[]|(?<=typeof__)\()"
)  # its start
_RETYPED = "@"  # stands for an attribute that makes another type, such as a vector
_SPACES = ("global", "local", "constant", "private", "generic")
_QUALIFIERS = {
    *(
        start + word
        for start in ("", "__")
        for word in (*_SPACES, "read_only", "write_only", "read_write")
    ),
    *(
        form.format(word)
        for form in ("{}", "__{}", "__{}__")
        for word in ("const", "volatile", "restrict")
    ),
    *("typedef", "static", "extern", "register", "inline", "__extension__", _RETYPED),
}
_TAGS = ("struct", "union", "class", "enum")
_NO_DATA = "it holds no data"
_NUMBER_WORDS = ("signed", "unsigned", "char", "short", "int", "long")
_NO_DECLARATION = ("return", "else", "do", "goto", "case", "if", "for", "while", "switch", "~")
# Words that only C++ reserves count at a statement's start, since a member in C may have that name.
_NO_MEMBER = ("using", "friend", "template", "static_assert", "_Static_assert")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}

# A word, an operator, or a list of an opening bracket and its contents.
Term: TypeAlias = "str | list[Term]"
Types: TypeAlias = MutableMapping[str, "Declared"]  # by typedef, or by tag as "struct name"


class Body(NamedTuple):
    """The members of a struct or union. An anonymous one among them has the name ""."""

    is_union: bool
    members: tuple[Declared, ...]


class Declared(NamedTuple):
    """A variable, member, parameter or typedef. `base` is "" if only the compiler can tell it."""

    name: str
    base: str | Body
    lengths: tuple[str, ...] = ()  # of an array, as source text
    pointers: int = 0
    qualifiers: frozenset[str] = frozenset()  # without their underscores
    problem: str = ""  # why it has no offset and size


class Function(NamedTuple):
    name: str
    params: list[Term]
    start: int  # of its body
    end: int
    is_constexpr: bool


class Statement(NamedTuple):
    """A declaration in a function."""

    start: int
    end: int
    scope_end: int
    variables: list[tuple[Declared, Declared]]  # as written, and resolved
    names: list[str]  # with those of its typedefs, tags and enumerators


class Declarations:
    """What a preprocessed text declares. Functions' bodies are read only when asked for."""

    def __init__(self, code: str) -> None:
        self.text = _without_attributes(code)  # with the same offsets
        self.functions: dict[str, list[Function]] = {}  # with their overloads
        self.code, self._types = code, dict[str, Declared]()
        self._closing = closing_brackets(self.text.translate(str.maketrans("{}()[]", "()    ")))
        at = 0
        while (end := self._statement_end(at, len(code))) is not None:
            start, at = at, end + 1
            if self.text[end] == ";":
                self._declared(start, end, self._types)
            elif self.text[end] == "{" and (head := _function_head(self.text[start:end])):
                at = self._closing.get(end, end) + 1
                function = Function(*head, end + 1, at, "constexpr" in self.text[start:end])
                self.functions.setdefault(head[0], []).append(function)

    def has_arrays_in_structs(self) -> bool:
        bodies = (one.base for one in self._types.values() if isinstance(one.base, Body))
        members = [member for body in bodies for member in body.members]
        for member in members:  # which grows by those of structs that have no name
            members += member.base.members if isinstance(member.base, Body) else ()
        return any(self.resolved(member).lengths for member in members)

    def type_named(self, text: str) -> Declared:
        """A type as a driver spells it, resolved."""
        terms = terms_of(_without_attributes(text))
        base, rest = _base_of(terms)
        lengths = tuple(_joined(term[1:]) for term in rest if _is_group(term, "["))
        is_clear = _RETYPED not in terms and all(term[0] in ("*", "(", "[") for term in rest)
        return self.resolved(Declared("", base if is_clear else "", lengths, text.count("*")))

    def typedefs_with(self, qualifier: str) -> list[str]:
        resolved = map(self.resolved, self._types.values())
        return [one.name for one in resolved if one.name and qualifier in one.qualifiers]

    def resolved(self, declared: Declared, types: Types | None = None) -> Declared:
        """The same with no typedef or tag left in its type."""
        types = types or self._types
        for _ in range(MAX_DEPTH):
            if isinstance(declared.base, Body):
                break
            tags = () if declared.base in NUMBERS else _TAGS  # which C++ does not need
            names = declared.base, *(f"{tag} {declared.base}" for tag in tags)
            if not (known := next(filter(None, map(types.get, names)), None)):
                break
            declared = declared._replace(
                base=known.base,
                lengths=declared.lengths + known.lengths,
                pointers=declared.pointers + known.pointers,
                qualifiers=declared.qualifiers | known.qualifiers - {"typedef"},
            )
        return declared

    def params(self, function: Function) -> list[Declared]:
        """A function's parameters, resolved."""
        bases = map(_base_of, split(function.params[1:], ","))
        return [self.resolved(_declarator(rest, Declared("", base))) for base, rest in bases]

    def param_texts(self, function: Function) -> Iterator[tuple[str, str]]:
        """The name and the declaration of each parameter."""
        texts = (_joined(_unqualified(terms)) for terms in split(function.params[1:], ","))
        return zip((one.name for one in self.params(function)), texts, strict=True)

    def statements(self, function: Function) -> Iterator[Statement]:
        types, at, scopes = ChainMap({}, self._types), function.start, [function.end]
        while (end := self._statement_end(at, function.end)) is not None:
            start, at = at, end + 1
            if self.text[end] == "{":
                scopes.append(self._closing.get(end, end))
            elif self.text[end] == "}":
                del scopes[max(len(scopes) - 1, 1) :]
            elif found := _DECLARATION.match(self.text, start, end):
                text = self.text[start:end]
                named = [
                    one for one in self._declared(start, end, types) if one.name and not one.problem
                ]
                names = [one.name for one in named] + re.findall(r"\b(\w++)\s*+{", text)
                names += re.findall(r"[{,]\s*(\w+)", text) if re.search(r"\benum\b", text) else []
                kept = (one for one in named if "typedef" not in one.qualifiers)
                variables = [(one, self.resolved(one, types)) for one in kept]
                yield Statement(found.start(1), end, scopes[-1], variables, names)

    def _statement_end(self, at: int, stop: int) -> int | None:
        """The next `;`, or brace of a block. Those of types and initializers are passed over."""
        while found := _END.search(self.text, at, stop):
            end = found.start()
            if found[0] != "{" or not _precedes_data(self.text[at:end]):
                return end
            at = self._closing.get(end, end) + 1
        return None

    def _declared(self, start: int, end: int, types: Types, depth: int = 0) -> list[Declared]:
        """What one statement declares. Its typedefs and tags are added to `types`."""
        brace, base = self.text.find("{", start, end), None
        tagged = brace >= 0 and _TAGGED.search(self.text[start:brace])
        if tagged:
            closing = min(self._closing.get(brace, end), end)
            is_read = tagged[1] != "enum" and depth < MAX_DEPTH
            base = self._body(tagged, brace, closing, types, depth + 1) if is_read else "enum"
            if tagged[2]:
                self._define(types, Declared(f"{tagged[1]} {tagged[2]}", base))
            before = re.sub(r"template\s*<.*", "", tagged.string[: tagged.start()], flags=re.S)
            terms = terms_of(f"{before} body {self.text[closing + 1 : end]}")
        else:
            terms = terms_of(self.text[start:end])
        if terms[:1] == ["using"] and terms[2:3] == ["="]:
            terms = ["typedef", *terms[3:], terms[1]]
        words = {term for term in terms if isinstance(term, str)}
        if not terms or terms[0] in _NO_DECLARATION:
            return []
        name, rest = _base_of(terms)
        qualifiers = frozenset(word.strip("_") for word in words & _QUALIFIERS)
        common = Declared("", "" if _RETYPED in words else base or name, qualifiers=qualifiers)
        found = [_declarator(each, common) for each in split(rest, ",")]
        for one in found if "typedef" in words else ():
            self._define(types, one._replace(base="") if one.problem else one)
        is_operator = "operator" in words and any(_is_group(term, "(") for term in terms)
        if depth and (words & {"typedef", "static"} or terms[0] in _NO_MEMBER or is_operator):
            return []
        return [common] if tagged and not (tagged[2] or found or base == "enum") else found

    def _body(self, head: re.Match[str], at: int, stop: int, types: Types, depth: int) -> Body:
        parents = re.findall(r"(\w+)\s*(?:,|$)", head[3] or "")
        members, at = [Declared("", name) for name in parents], at + 1
        while (end := self._statement_end(at, stop)) is not None:
            start, at = at, end + 1
            if self.text[end] == "{":  # a method's body, or a member's initializer
                at = self._closing.get(end, end) + 1
            start += len(next(_LABELS.finditer(self.text, start, end))[0])
            if head[2] not in re.findall(r"^(?:\w+\s+)?(\w+)\s*\(", self.text[start:end]):  # C++
                members += self._declared(start, end, types, depth)
        kept = (one for one in members if one.problem != _NO_DATA)
        return Body(head[1] == "union", tuple(kept))

    def _define(self, types: Types, declared: Declared) -> None:
        earlier = types.get(declared.name) if types is self._types else None
        if not earlier:
            types[declared.name] = declared
        elif self.resolved(earlier) != self.resolved(declared):  # in two namespaces, perhaps
            types[declared.name] = Declared(declared.name, "")


def _precedes_data(text: str) -> bool:
    """Whether a brace after this text opens a type's members, or an initializer."""
    is_value = re.search(r"(?:=|[=,(&]\s*\([\w\s\[\]]*\))$", text.rstrip())
    return bool(_TAGGED.search(text) or (is_value and not re.search(r"\boperator\b.*\(", text)))


def _function_head(text: str) -> tuple[str, list[Term]] | None:
    """The name and the parameters, if this is how a function's definition starts."""
    terms = terms_of(text)
    for name, params in zip(terms[-2::-1], reversed(terms), strict=False):
        if isinstance(name, str) and isinstance(params, list) and params[0] == "(":
            return name, params
    return None


def _base_of(terms: list[Term]) -> tuple[str, list[Term]]:
    """The name of the type that a declaration starts with, and the terms after it."""
    terms = _unqualified(terms)
    terms = terms[1:] if terms[:1] in (["mutable"], ["typename"], ["constexpr"]) else terms
    if count := next((at for at, term in enumerate([*terms, ""]) if term not in _NUMBER_WORDS), 0):
        words = terms[:count]
        size = next((word for word in ("char", "short", "long") if word in words), "int")
        return "" if words.count("long") > 1 else "u" * ("unsigned" in words) + size, terms[count:]
    tag = f"{terms[0]} " if terms and terms[0] in _TAGS else ""
    name, *rest = terms[bool(tag) :] or [""]
    if name in ("typeof", "__typeof", "__typeof__", "decltype", "_Atomic"):
        inner = rest[0][1:] if rest else []  # may be the name of a type
        return str(inner[0]) if len(inner) == 1 else "", rest[1:]
    at = depth = 0
    while at < len(rest):  # C++: a template has the same members for all its arguments
        if depth or rest[at] == "<":
            depth += (rest[at] == "<") - (rest[at] == ">")
        elif rest[at : at + 2] == [":", ":"] and at + 2 < len(rest):
            name = rest[at := at + 2]
        else:
            break
        at += 1
    return f"{tag}{name}" if isinstance(name, str) else "", rest[at:]


def _declarator(terms: list[Term], common: Declared) -> Declared:
    """`common` with the name, stars and lengths of a declarator such as `*name[2] = value`."""
    if "=" in terms:
        value, terms = terms[-1], terms[: terms.index("=")]
        if isinstance(value, list) and ["["] in terms:  # the initializer gives the length
            terms[terms.index(["["])] = ["[", str(len(split(value[1:], ",")))]
    at = next((at for at, term in enumerate(terms) if term not in ("*", "&")), len(terms))
    common = common._replace(pointers=common.pointers + at)
    name, *rest = terms[at:] or [""]
    if isinstance(name, list) and name[0] == "(":
        inner = _unqualified(name[1:])
        return _declarator([*inner, *(term for term in rest if not _is_group(term, "("))], common)
    if rest and _is_group(rest[0], "("):  # a function
        return common._replace(problem=_NO_DATA)
    if ":" in terms[at : at + 2]:
        return common._replace(name=str(name).strip(":"), problem="it is a bit-field")
    if not (str(name).isidentifier() and all(_is_group(term, "[") for term in rest)):
        return common._replace(problem="clraw cannot read its declaration")
    return common._replace(name=str(name), lengths=tuple(_joined(term[1:]) for term in rest))


def _without_attributes(code: str) -> str:
    """The code with spaces in place of attributes, directives and literals."""
    text = _LITERAL_OR_DIRECTIVE.sub(lambda found: _blank(found[0]), code)
    pieces, done, parenthesis = list[str](), 0, re.compile("[()]")
    while found := _ATTRIBUTE.search(text, done):
        depth, end = 1, found.end()
        while depth and (bracket := parenthesis.search(text, end)):
            depth, end = depth + (1 if bracket[0] == "(" else -1), bracket.end()
        retypes = re.search(
            r"\b_*(?:ext_vector_type|vector_size|mode)_*\s*\(", text[found.end() : end]
        )
        pieces += text[done : found.start()], (_RETYPED * bool(retypes)).ljust(end - found.start())
        done = end
    return "".join([*pieces, text[done:]])


def _blank(text: str) -> str:
    """A character stays a number, since it may be in an array's length."""
    return text if re.fullmatch(r"'\w'", text) else " " * len(text)


def terms_of(text: str) -> list[Term]:
    """The tokens with their brackets folded. Past MAX_DEPTH, brackets stay as they are."""
    stack: list[list[Term]] = [[""]]
    surplus = 0
    for token in re.findall(r"'\w'|\w+|<<|>>(?=\s*[\d(])|[<>=!]=|->|&&|\|\||\S", text):
        if token in _CLOSERS and len(stack) <= MAX_DEPTH:
            stack.append([token])
        elif token in ")]}" and len(stack) > 1 and not surplus:
            group = stack.pop()
            stack[-1].append(group)
        else:
            surplus += (token in _CLOSERS) - (token in ")]}" and surplus > 0)
            stack[-1].append(token)
    return stack[0][1:]


def split(terms: list[Term], separator: str) -> list[list[Term]]:
    runs = groupby(terms, lambda term: term == separator)
    return [list(run) for is_separator, run in runs if not is_separator]


def _unqualified(terms: list[Term]) -> list[Term]:
    return [term for term in terms if isinstance(term, list) or term not in _QUALIFIERS]


def _is_group(term: Term, bracket: str) -> bool:
    return isinstance(term, list) and term[0] == bracket


def _joined(terms: str | list[Term]) -> str:
    return " ".join(
        term if isinstance(term, str) else f"{_joined(term)} {_CLOSERS[str(term[0])]}"
        for term in terms
    )
