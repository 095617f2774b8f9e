"""One macro: reading its `#define`, and putting a call's arguments into its body."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, TypeAlias

from clraw._source.preprocessor.tokens import GAP, NAME, is_blank, spelling, split_tokens, stripped

_HEAD = re.compile(rf"\s*({NAME.pattern})(?:\(([^()]*)\)|(?!\())")
_PARAMETER = re.compile(rf"\s*(?:({NAME.pattern})\s*)?(\.\.\.\s*)?")
ESCAPES = str.maketrans({"\n": "\\n", "\\": "\\\\", '"': '\\"'})

Arguments: TypeAlias = list[list[str]]
# Where an operand's tokens come from: the body, an argument's number, or a `__VA_OPT__` group.
_Operand: TypeAlias = "list[str] | int | tuple[_Step, ...]"
# Whether `##` comes before an operand, what to make of it, and the operand.
_Step: TypeAlias = tuple[bool, Literal["expand", "copy", "quote"], _Operand]


class Malformed(Exception):
    """Text that no preprocessor takes."""


class Macro:
    """A `#define`. Its body is read when it is first used, which most never are."""

    def __init__(self, definition: str) -> None:
        if not (head := _HEAD.match(definition)):
            raise Malformed("#define needs a name")
        self.name: str = head[1]
        self._body = definition[head.end() :].strip()
        self.params: list[str] | None = None
        self.is_variadic = False
        if head[2] is not None:
            self.params = []
            for text in head[2].split(",") if head[2].strip() else ():
                found = _PARAMETER.fullmatch(text)
                if not found or not found.lastindex or self.is_variadic:
                    raise Malformed(f"the parameters of {self.name} are malformed")
                self.params.append(found[1] or "__VA_ARGS__")
                self.is_variadic = bool(found[2])

    @cached_property
    def expanded_params(self) -> list[int]:
        """The numbers of the arguments whose macros are expanded before they go into the body."""

        def numbers(steps: tuple[_Step, ...]) -> Iterator[int]:
            for _, action, operand in steps:
                if isinstance(operand, tuple):
                    yield from (len(self.params or ()) - 1, *numbers(operand))
                elif isinstance(operand, int) and action == "expand":
                    yield operand

        return list(dict.fromkeys(numbers(self._steps)))

    def replacement(self, arguments: Arguments, expanded: Arguments, room: int) -> list[str]:
        """The body for a call, to be scanned again. Raises OverflowError past `room` tokens."""
        return self._filled(self._steps, arguments, expanded, room)

    def _filled(
        self, steps: tuple[_Step, ...], arguments: Arguments, expanded: Arguments, room: int
    ) -> list[str]:
        made: list[str] = []
        follows_nothing = True
        for is_pasted, action, operand in steps:
            if isinstance(operand, int):
                tokens = expanded[operand] if action == "expand" else arguments[operand]
            elif isinstance(operand, tuple):
                has_more = any(not is_blank(token) for token in expanded[-1])
                tokens = stripped(self._filled(operand * has_more, arguments, expanded, room))
            else:
                tokens = operand
            if action == "quote":
                tokens = [_quoted(tokens)]
                room -= len(tokens[0])
            if not is_pasted or follows_nothing:
                made.append(GAP)
                made += tokens
            elif self.is_variadic and operand == len(arguments) - 1 and made[-1] == ",":
                made[-1:] = [",", *tokens] if tokens else []  # GNU's `, ## __VA_ARGS__`
            elif tokens:
                room -= len(pasted := made.pop() + tokens[0])
                made += [*split_tokens(pasted), *tokens[1:]]
            follows_nothing = not tokens and (follows_nothing or not is_pasted)
            if len(made) > room:
                raise OverflowError
        return made

    @cached_property
    def _steps(self) -> tuple[_Step, ...]:
        tokens = [" " if token.isspace() else token for token in split_tokens(self._body)]
        return self._read(tokens[::-1], is_group=False)

    def _read(self, rest: list[str], is_group: bool) -> tuple[_Step, ...]:
        """The steps for the tokens of `rest`, which are taken from its end."""
        numbers = {name: number for number, name in enumerate(self.params or ())}
        steps: list[_Step] = []
        depth, is_pasted, is_quoted = 0, False, False
        while rest:
            token = rest.pop()
            depth += (token == "(") - (token == ")")
            operand: _Operand = numbers.get(token, [token])
            if is_group and depth < 0:
                break
            if token == " " and (is_pasted or is_quoted or rest[-1:] == ["##"]):
                continue
            if token == "##" and steps:
                if steps[-1][1] == "expand":
                    steps[-1] = steps[-1][0], "copy", steps[-1][2]
                is_pasted = True
                continue
            if token == "#" and self.params is not None:
                is_quoted = True
                continue
            if token == "__VA_OPT__" and self.is_variadic and not is_group:
                while rest and rest.pop() != "(":
                    pass
                operand = self._read(rest, is_group=True)
            last = steps[-1][2] if steps and steps[-1][1] != "quote" else None
            if isinstance(operand, list) and isinstance(last, list) and not is_pasted | is_quoted:
                last += operand
            else:
                steps.append(
                    (
                        is_pasted,
                        "quote" if is_quoted else "copy" if is_pasted else "expand",
                        operand,
                    )
                )
            is_pasted = is_quoted = False
        return tuple(steps)


def _quoted(tokens: list[str]) -> str:
    escaped = [one.translate(ESCAPES) if one[0] in "\"'" else one for one in tokens]
    return f'"{spelling(escaped)}"'
