"""GLSL text to tokens, preprocessed as far as that can be done without a driver."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Literal, NamedTuple

STORAGES = ("uniform", "buffer", "shared")
QUALIFIERS = {
    *STORAGES,
    *("layout", "const", "precise", "highp", "mediump", "lowp"),
    *("readonly", "writeonly", "coherent", "volatile", "restrict"),
}
LOCAL_SIZE = "local_size_"

_CONTINUATION = re.compile(r"(\\\r?\n)")
_TOKEN = re.compile(r"//[^\r\n]*|/\*.*?(?:\*/|\Z)|\w+|<<|>>|&&|\|\||\r(?!\n)|\n|\S", re.DOTALL)
_INTEGER = re.compile(r"(?:0x([0-9a-f]{1,16})|(0[0-7]{0,22})|([1-9][0-9]{0,19}))u?", re.IGNORECASE)
_TEST = re.compile(r"(! )?(?:defined (\w+)|defined \( (\w+) \)|(\w+))")
_CONDITION_STARTS = {"ifdef": ["defined"], "ifndef": ["!", "defined"], "else": ["1"]}
_DRIVER_PREFIXES = ("GL_", "__")
_MAX_MACRO_DEPTH = _MAX_TERMS = 32
_OPERATORS: tuple[dict[str, Callable[[int, int], int | None]], ...] = (
    {
        "<<": lambda a, b: (a << b) % 2**32 if 0 <= b < 32 else None,
        ">>": lambda a, b: a >> b if 0 <= b < 32 else None,
    },
    {"+": int.__add__, "-": int.__sub__},
    {"*": lambda a, b: a * b % 2**32, "/": lambda a, b: a // b if a >= 0 < b else None},
)


class Token(NamedTuple):
    """A word or an operator. An "opaque" one stands for a macro that could not be expanded."""

    text: str  # "" where a macro expanded to nothing
    offset: int
    branch: int = 0  # tells apart the #if branches that may not be compiled; 0 outside them
    origin: Literal["source", "macro", "opaque"] = "source"
    inside: tuple[Token, ...] = ()  # what a bracket holds, once `statements` has folded it

    @property
    def is_plain(self) -> bool:
        return not self.branch and self.origin == "source"


def integer(word: str) -> int | None:
    """The value of an integer literal."""
    match = _INTEGER.fullmatch(word)
    if match is None:
        return None
    hexadecimal, octal, decimal = match.groups()
    return int(hexadecimal, 16) if hexadecimal else int(octal, 8) if octal else int(decimal)


def _take_group(tokens: Iterator[Token]) -> list[Token]:
    """What a bracket that has just opened holds. The closing bracket is consumed too."""
    inside, depth = [], 1
    for token in tokens:
        depth += (token.text in ("(", "[", "{")) - (token.text in (")", "]", "}"))
        if not depth:
            break
        inside.append(token)
    return inside


def split(tokens: Sequence[Token], separator: str) -> list[list[Token]]:
    runs = groupby(tokens, lambda token: token.text == separator)
    return [list(run) for is_separator, run in runs if not is_separator]


def statements(tokens: list[Token]) -> Iterator[tuple[list[Token], str]]:
    """The terms before each `;`, `{` and `}`, and which it is. A bracketed group is one term."""
    # Splitting first keeps an unclosed bracket from swallowing the rest.
    for run in map(iter, split(tokens, ";")):
        terms: list[Token] = []
        for token in run:
            if token.text in ("(", "[") or (token.text == "{" and terms and terms[-1].text == "="):
                terms.append(token._replace(inside=tuple(_take_group(run))))
            elif token.text in ("{", "}"):
                yield terms, token.text
                terms = []
            else:
                terms.append(token)
        yield terms, ";"


def operation(terms: Sequence[Token]) -> tuple[Callable[..., int | None], list[list[Token]]]:
    """The last step of an expression of `<< >> + - * /` and brackets, and its operands."""
    if len(terms) == 1 and 0 < len(terms[0].inside) < _MAX_TERMS:
        return int, [inside for inside, _ in statements(list(terms[0].inside))][:1] or [[]]
    for level in _OPERATORS if len(terms) < _MAX_TERMS else ():
        for at in range(len(terms) - 2, 0, -1):
            if terms[at].text in level:
                return level[terms[at].text], [[*terms[:at]], [*terms[at + 1 :]]]
    return lambda: None, []


def _lines(text: str) -> Iterator[tuple[list[Token], int]]:
    """Each logical line without its comments, and the offset at which the next one starts."""
    parts = _CONTINUATION.split(text)
    joints = list(accumulate(map(len, parts[::2])))
    removed = [0, *accumulate(map(len, parts[1::2]))]
    line: list[Token] = []
    for match in _TOKEN.finditer("".join(parts[::2])):
        offset = match.start() + removed[bisect_right(joints, match.start())]
        if match[0] in ("\n", "\r"):
            yield line, offset + 1
            line = []
        elif not match[0].startswith(("//", "/*")):
            line.append(Token(match[0], offset))
    yield line, len(text)


# Conditions have three values: None is "only the driver knows".
def _negate(value: bool | None) -> bool | None:
    return None if value is None else not value


def _any(values: Iterable[bool | None]) -> bool | None:
    seen = set(values)
    return True if True in seen else None if None in seen else False


def _all(values: Iterable[bool | None]) -> bool | None:
    return _negate(_any(map(_negate, values)))


@dataclass
class _Macro:
    body: list[Token]  # of an uncertain macro, every body that it might have
    takes_arguments: bool
    is_certain: bool


class _Macros:
    """The macros defined so far."""

    def __init__(self, budget: int) -> None:
        self._table: dict[str, _Macro] = {}
        self._budget = budget  # in tokens; unchecked, expansion can be exponential

    def define(self, name: Token, body: list[Token], is_certain: bool) -> None:
        takes_arguments = bool(body) and body[0][:2] == ("(", name.offset + len(name.text))
        if is_certain or name.text not in self._table:
            self._table[name.text] = _Macro(body, takes_arguments, is_certain)
        else:
            self._table[name.text].body += body
            self._table[name.text].is_certain = False

    def undefine(self, name: str, is_certain: bool) -> None:
        if is_certain:
            self._table.pop(name, None)
        elif name in self._table:
            self._table[name].is_certain = False

    def evaluate(self, words: list[str]) -> bool | None:
        """An #if's condition, where it is simple tests joined by `&&` and `||`."""
        condition = " ".join(words)
        if words.count("(") != condition.count("defined (") or "?" in words:
            return None
        options = condition.split(" || ")
        return _any(_all(map(self._test, option.split(" && "))) for option in options)

    def _test(self, test: str) -> bool | None:
        match = _TEST.fullmatch(test)
        if match is None:
            return None
        negation, name, bracketed, word = match.groups()
        value = self._is_nonzero(word) if word else self._is_defined(name or bracketed)
        return _negate(value) if negation else value

    def _is_defined(self, name: str) -> bool | None:
        if name.startswith(_DRIVER_PREFIXES):
            return None
        return name in self._table and (self._table[name].is_certain or None)

    def _is_nonzero(self, word: str) -> bool | None:
        value = integer(" ".join(token.text for token in self.expand([Token(word, 0)])))
        return None if value is None else value != 0

    def expand(self, code: list[Token], active: tuple[str, ...] = ()) -> Iterator[Token]:
        """The code with its macros replaced, other than the `active` ones that it came from."""
        calls = {code[at].offset for at in range(len(code) - 1) if code[at + 1].text == "("}
        tokens = iter(code)
        for token in tokens:
            macro = None if token.text in active else self._table.get(token.text)
            if macro and not macro.takes_arguments:
                yield from self._replace(token, macro, [], active)
            elif macro and token.offset in calls:
                next(tokens)
                yield from self._replace(token, macro, _take_group(tokens), active)
            elif token.text.startswith(_DRIVER_PREFIXES):
                yield token._replace(origin="opaque")
            else:
                yield token

    def _replace(
        self, use: Token, macro: _Macro, arguments: list[Token], active: tuple[str, ...]
    ) -> list[Token]:
        if len(active) == _MAX_MACRO_DEPTH or self._budget <= 0:
            return _placeholders(use, ["layout", LOCAL_SIZE])  # it could hold anything
        self._budget -= len(macro.body) + len(arguments) + 1
        body = list(self.expand(arguments + macro.body, (*active, use.text)))
        self._budget -= len(body)  # each level of macros copies it
        if macro.takes_arguments or not macro.is_certain:
            return _placeholders(use, [token.text for token in body])
        return [_relocated(token, use) for token in body or [Token("", 0)]]


def _relocated(token: Token, use: Token) -> Token:
    """A token of a macro's body, at the place where the macro is used."""
    is_opaque = token.origin == "opaque"
    return Token(token.text, use.offset, use.branch, "opaque" if is_opaque else "macro")


def _placeholders(use: Token, words: list[str]) -> list[Token]:
    """Stand-ins for a macro: the qualifiers among its words, its name, and a statement's end."""
    kept = dict.fromkeys(w for w in words if w in QUALIFIERS or w.startswith(LOCAL_SIZE))
    end = [";"] if words and words[-1] in (";", "{", "}") else []
    return [use._replace(text=text, origin="opaque") for text in (*kept, use.text, *end)]


class _Branch(NamedTuple):
    """The branch of an #if that is being read."""

    is_live: bool | None
    is_taken: bool | None  # this one or an earlier one
    number: int


class _Preprocessor:
    """Follows the directives, and gathers the code that may be compiled."""

    def __init__(self, text: str) -> None:
        self.tokens: list[Token] = []
        self.first_statement = 0
        self._macros = _Macros(budget=100_000 + 4 * len(text))
        self._branches = [_Branch(is_live=True, is_taken=True, number=0)]
        self._code: list[Token] = []  # since the last directive, as a call may span lines
        self._is_in_preamble = False

    def read(self, line: list[Token], end: int) -> None:
        branch = self._branches[-1]
        if line and line[0].text == "#":
            self.flush()
            if len(line) > 1:
                self._directive(line[1], line[2:])
        elif branch.is_live is not False:
            self._code += [Token(token.text, token.offset, branch.number) for token in line]
        if self._is_in_preamble and self._branches[-1].is_live:
            self.first_statement, self._is_in_preamble = end, False

    def flush(self) -> None:
        self.tokens += self._macros.expand(self._code)
        self._code = []

    def _directive(self, directive: Token, rest: list[Token]) -> None:
        is_live = self._branches[-1].is_live
        match directive.text:
            case "if" | "ifdef" | "ifndef":
                self._enter(directive, rest, was_taken=False)
            case "elif" | "else" if len(self._branches) > 1:
                self._enter(directive, rest, was_taken=self._branches.pop().is_taken)
            case "endif" if len(self._branches) > 1:
                self._branches.pop()
            case _ if is_live is False:
                pass
            case "define" if rest and rest[0].text.isidentifier():
                self._macros.define(rest[0], rest[1:], is_certain=bool(is_live))
            case "undef" if rest:
                self._macros.undefine(rest[0].text, is_certain=bool(is_live))
            case "version" | "extension" if not self.tokens:
                self._is_in_preamble = True

    def _enter(self, directive: Token, rest: list[Token], was_taken: bool | None) -> None:
        words = _CONDITION_STARTS.get(directive.text, []) + [token.text for token in rest]
        holds = self._macros.evaluate(words)
        is_live = _all([self._branches[-1].is_live, _negate(was_taken), holds])
        number = 0 if is_live else directive.offset
        self._branches.append(_Branch(is_live, _any([was_taken, holds]), number))


def preprocess(text: str) -> tuple[list[Token], int]:
    """The tokens that may be compiled, and the first offset at which a statement may be put."""
    preprocessor = _Preprocessor(text)
    for line, end in _lines(text):
        preprocessor.read(line, end)
    preprocessor.flush()
    return preprocessor.tokens, preprocessor.first_statement
