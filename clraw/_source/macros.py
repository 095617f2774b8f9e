"""A rough expansion of macros, which is enough to count what a hand-written text holds.

It ignores `#if`, so the latest definition of a name holds, and the code of every branch is kept.
"""

import re
from collections import deque
from collections.abc import Collection, Iterator

from clraw._source.text import blank_comments

_DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(.*)")
_DEFINITION = re.compile(r"define\s+(\w+)(?:\(([^)]*)\))?(.*)")
_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*"|\'(?:[^\'\\\n]|\\.)*\'|\w+|##|\S')
_MAX_EXPANDED = 1_000_000  # tokens, since macros in a branch that is not compiled may be endless

_Macros = dict[str, tuple[list[str] | None, list[str]]]  # parameters and body, by name
_Token = tuple[str, frozenset[str]]  # with the macros that it came from, which it does not call


def expanded_tokens(text: str, kept: Collection[str] = ()) -> Iterator[str]:
    """The tokens outside of directives. Macros that are `kept` stay as they are."""
    pieces = _DIRECTIVE.split(blank_comments(text).replace("\\\n", ""))
    macros = _Macros()
    for code, directive in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
        yield from _expanded(_TOKEN.findall(code), macros)
        if (found := _DEFINITION.match(directive)) and found[1] not in kept:
            listed = found[2] and re.sub(r"(?<!\w)\.\.\.", "__VA_ARGS__", found[2])
            params = None if listed is None else re.findall(r"\w+", listed)
            macros[found[1]] = params, _TOKEN.findall(found[3])
        elif directive.startswith("undef"):
            macros.pop(directive.removeprefix("undef").strip(), None)


def _expanded(words: list[str], macros: _Macros) -> Iterator[str]:
    rest, room = deque((word, frozenset[str]()) for word in words), _MAX_EXPANDED
    while rest:
        word, outer = rest.popleft()
        params, body = macros.get(word, (None, None))
        is_used = params is None or (rest and rest[0][0] == "(")
        if body is None or word in outer or not is_used or room < 0:
            yield word
            continue
        args = {} if params is None else dict(zip(params, _arguments(rest, params), strict=False))
        inner, made = outer | {word}, list[_Token]()
        for previous, token in zip(["", *body], body, strict=False):
            tokens = [] if token == "##" else args.get(token, [(token, inner)])
            if previous == "##" and made and tokens:
                tokens = [(made.pop()[0] + tokens[0][0], inner), *tokens[1:]]
            made += tokens
        rest.extendleft(reversed(made))
        room -= len(made) + 1


def _arguments(rest: deque[_Token], params: list[str]) -> list[list[_Token]]:
    """Take a call's parentheses and what they hold. The last argument gets any surplus."""
    rest.popleft()
    args: list[list[_Token]] = [[]]
    depth = 1
    while rest:
        token = rest.popleft()
        depth += (token[0] == "(") - (token[0] == ")")
        if not depth:
            break
        if depth == 1 and token[0] == "," and len(args) < len(params):
            args.append([])
        else:
            args[-1].append(token)
    return args
