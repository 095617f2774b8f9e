"""The macros that are defined, and their expansion by the rules of C."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping
from typing import TypeAlias

from clraw._source.preprocessor.definitions import Arguments, Macro, Malformed
from clraw._source.preprocessor.tokens import GAP, SOFT_BREAK, is_blank, split_tokens, stripped

# Gives the tokens for a built-in macro, from its name and its line.
BuiltIn: TypeAlias = Callable[[str, int], list[str]]
# Gives those for an operator of conditions, whose operand it takes from the end of a list.
Operator: TypeAlias = Callable[[list[str]], list[str]]

# Yields each argument that it needs expanded. Calls may nest deeper than Python's own can.
_Scan: TypeAlias = Generator[list[str], list[str], list[str]]

BASE_TOKENS, TOKENS_PER_CHARACTER = 4_000_000, 40
_CALL_TOKENS = 12  # what an expansion counts for, besides its tokens
_END = ""  # marks the end of a macro's tokens
_BREAKS = ("\n", SOFT_BREAK)
_TOO_MANY = (
    f"macros expand to too many tokens: the limit is {BASE_TOKENS:,}, "
    f"and {TOKENS_PER_CHARACTER} more for each character of source"
)


class _Final(str):
    """A macro's name that was met in its own expansion, and so is never expanded."""


class _Placed(str):
    """A token of a call that spans lines, with its own line."""

    line: int


class Macros:
    """A table of macros. `expand` raises Malformed once it has made `room` tokens in all."""

    def __init__(self) -> None:
        self.table: dict[str, Macro | BuiltIn | None] = dict.fromkeys((_END, *_BREAKS))
        self.room = BASE_TOKENS
        self.line = 0  # of the latest token, or of the macro that it came from
        self._open: dict[str, None] = {}  # the macros that are being expanded, innermost last
        self._scans: list[_Scan] = []  # of the text, and then of each argument within it

    @property
    def is_in_argument(self) -> bool:
        return len(self._scans) > 1

    def expand(
        self,
        tokens: list[str],
        more: Iterator[str] | None = None,
        operators: Mapping[str, Operator] | None = None,
    ) -> list[str]:
        """The tokens with their macros replaced. A call that does not end goes on in `more`.

        The line breaks of a call come after its expansion.
        """
        outer, scans = self._scans, [self._scan(tokens, more, operators)]
        self._scans, result = scans, None
        try:
            while True:
                try:
                    argument = next(scans[-1]) if result is None else scans[-1].send(result)
                    scans.append(self._scan(argument, None, None))
                    result = None
                except StopIteration as end:
                    scans.pop()
                    result = end.value
                    if not scans:
                        return list(result)
        finally:
            self._scans = outer

    def _scan(
        self,
        tokens: list[str],
        more: Iterator[str] | None,
        operators: Mapping[str, Operator] | None,
    ) -> _Scan:
        table, rest, done = self.table, tokens[::-1], list[str]()
        while rest:
            token = rest.pop()
            if operators and token in operators:
                done += operators[token](rest)
            elif token not in table:
                done.append(token)
            elif (macro := table[token]) is None:
                if token == _END:
                    self._open.popitem()
                self.line += token != _END
                done.append(token or GAP)
            elif token in self._open or type(token) is _Final:
                done.append(_Final(token))
            elif not isinstance(macro, Macro):
                done += GAP, *macro(token, getattr(token, "line", self.line)), GAP
            elif macro.params is None:
                self._replace(macro, [], [], rest)
            elif _is_called(rest):
                expanded = (arguments := self._arguments(macro, rest, more)).copy()
                for number in macro.expanded_params:
                    if not table.keys().isdisjoint(arguments[number]):
                        expanded[number] = yield arguments[number]
                self._replace(macro, arguments, expanded, rest)
            else:
                done.append(token)
        return done

    def take_arguments(
        self, name: str, rest: list[str], more: Iterator[str] | None = None, most: int = 1
    ) -> Arguments:
        """Take a call's parentheses and what they hold. The last of `most` keeps its commas."""
        arguments: Arguments = [[]]
        depth = breaks = 0
        while True:
            while not rest:
                if (text := next(more, None) if more else None) is None:
                    raise Malformed(f"the call of {name} has no closing parenthesis")
                rest += split_tokens(text)[::-1]
            token = rest.pop()
            if token in self.table:
                if token == _END:
                    self._open.popitem()
                    continue
                if token in _BREAKS:
                    token, breaks = " ", breaks + 1
                elif token in self._open:
                    token = _Final(token)
                elif breaks and token == "__LINE__":
                    token = _Placed(token)
                    token.line = self.line + breaks
            elif token in ("(", ")"):
                depth += 1 if token == "(" else -1
                if not depth:
                    break
                if token == "(" and depth == 1:
                    continue
            elif token == "," and depth == 1 and len(arguments) != most:
                arguments.append([])
                continue
            arguments[-1].append(token)
        if breaks:
            rest += "\n" * breaks
        return list(map(stripped, arguments))

    def _arguments(self, macro: Macro, rest: list[str], more: Iterator[str] | None) -> Arguments:
        count = len(macro.params or ())
        arguments = self.take_arguments(macro.name, rest, more, count * macro.is_variadic)
        if macro.is_variadic and len(arguments) == count - 1:
            arguments.append([])
        if len(arguments) != count and (count or arguments != [[]]):
            wanted = f"{count} argument{'s' * (count != 1)}"
            raise Malformed(f"{macro.name} takes {wanted}, got {len(arguments)}")
        self._spend(sum(map(len, arguments)))
        return arguments

    def _replace(
        self, macro: Macro, arguments: Arguments, expanded: Arguments, rest: list[str]
    ) -> None:
        try:
            body = macro.replacement(arguments, expanded, self.room)
        except OverflowError:
            raise Malformed(_TOO_MANY) from None
        self._spend(_CALL_TOKENS + len(body) + len("".join(body)) // 8)
        self._open[macro.name] = None
        rest.append(_END)
        rest += body[::-1]

    def _spend(self, count: int) -> None:
        self.room -= count
        if self.room < 0:
            raise Malformed(_TOO_MANY)

    def take_token(self, rest: list[str]) -> str:
        """Take the next token that is not blank, as it is. It is "" if there is none."""
        while rest:
            if (token := rest.pop()) == _END:
                self._open.popitem()
            elif not is_blank(token):
                return token
        return ""


def _is_called(rest: list[str]) -> bool:
    for token in reversed(rest):
        if token != _END and not is_blank(token):
            return token == "("
    return False
