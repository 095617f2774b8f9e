"""How deep the branches of hand-written text nest, as Mesa's compiler arranges them."""

import re
from dataclasses import dataclass, field

from clraw._base.errors import Unsupported
from clraw._source.preprocessor import tokens_of
from clraw._source.text import Source

_MAX_DEPTH = 80  # past this, llvmpipe runs both sides of a branch
_COUNTED = re.compile(r"\w|[{}(),;?]")
_JUMPS = ("return", "break", "continue")


@dataclass
class _Bracket:
    """A block or a pair of parentheses that is open."""

    outer: int = 0
    jumps: int = 0  # of its statements so far, each of which puts the rest in a further branch
    chain: int = 0  # the branches that the current statement is in
    words: set[str] = field(default_factory=set)  # of the current statement
    exits: set[str] = field(default_factory=set)

    @property
    def depth(self) -> int:
        return self.outer + self.jumps + self.chain

    def end_statement(self) -> None:
        is_loop = not self.words.isdisjoint(("for", "while", "do", "switch"))
        exits = self.words.intersection(_JUMPS[:1] if is_loop else _JUMPS)
        self.exits |= exits
        self.jumps, self.chain, self.words = self.jumps + bool(exits), 0, set()


def check_depth(code: Source, device: str) -> None:
    """Raise Unsupported if llvmpipe would run preprocessed code wrongly."""
    if branch_depth(code) > _MAX_DEPTH:
        cause = "each else-if, case and early exit adds one. Use a table, or split them in two"
        feature = f"branches more than {_MAX_DEPTH} deep"
        raise Unsupported(feature, device, f"in {code.name}, {cause}")


def branch_depth(code: Source) -> int:
    tokens = list(filter(_COUNTED.match, tokens_of(code)))
    functions: dict[str, int] = {}
    opened, function = [_Bracket()], ""
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        inner = opened[-1]
        inner.chain += token in ("if", "?")
        inner.words.add(token)
        if len(opened) == 1:
            function = token if following == "(" and token != "__attribute__" else function
        else:
            called = functions.get(token, 0) if following == "(" and token != function else 0
            is_branch = called or token in ("if", "?", "case")
            depth = inner.depth + called + (token == "case") if is_branch else 0
            functions[function] = max(functions.get(function, 0), depth)
        if token in ("{", "("):
            opened.append(_Bracket(inner.depth if len(opened) > 1 else 0))
        elif token in ("}", ")") and len(opened) > 1:
            opened.pop()
            opened[-1].words |= inner.exits
        if token in (";", "}") and following != "else":
            opened[-1].end_statement()
        elif token == "," and "if" not in inner.words:
            inner.chain = 0
    return max(functions.values(), default=0)
