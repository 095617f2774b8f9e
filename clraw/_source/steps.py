"""A file cut at the directives that affect includes, and the include guards among those."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from clraw._base.errors import BuildError
from clraw._source.text import File, Piece, blank_comments, comments, plain_comments, source_error


class Step(NamedTuple):
    """A directive that affects includes, or (with the kind "") the lines between two of them."""

    kind: str
    argument: str
    piece: Piece

    def rewritten(self, kind: str, argument: str, text: str) -> Step:
        return Step(kind, argument, self.piece._replace(text=text + "\n"))

    def source_error(self, message: str) -> BuildError:
        return source_error(*self.piece.place(1), message)


_DIRECTIVE = r"(?m)^(?<!\\\n)[ \t\f\v]*(?:\\\n[ \t]*)*(#)((?:.*\\\n)*.*)\n"
# The group that matches names the kind, and holds the argument. A "flag" may define a guard.
# Most drivers lack the extensions that offer #include, so those are dropped.
_KINDS = r"""(?x)\s*(?:
      include\b \s* (?P<include>.*) | include_next\b \s* (?P<include_next>.*)
    | (?:ifndef\s | if\s*!\s*defined\b) [\s(]* (?P<ifndef>\w+) [\s)]*$
    | (?P<if>if|ifdef|ifndef)\b | (?P<else>else|elif(?:n?def)?)\b | (?P<endif>endif)\b
    | define\s+ (?P<flag>\w+) (?:\s+ (?:1|(?P=flag)))?$
    | define\s+ (?P<define>\w+) | undef\s+ (?P<undef>\w+)
    | pragma\s+ (?P<once>once)$ | (?P<version>version)\b | (?P<line>line\b | \d)
    | (?P<dropped> extension\s+ GL_(?:GOOGLE_include_directive
        | GOOGLE_cpp_style_line_directive | ARB_shading_language_include)\b ))"""


def cut(file: File) -> Iterator[Step]:
    """Split a cleaned file before and after each directive that `_KINDS` matches."""
    text, kinds = plain_comments(file.text), re.compile(_KINDS)
    code = blank_comments(text + "\n")
    if not code.endswith("\n"):  # it would swallow the text that follows this file
        *_, comment = comments(text)
        line = file.first_line + text.count("\n", 0, comment.start())
        raise source_error(file.name, line, "this comment is never closed")
    done = skipped = 0
    for directive in re.finditer(_DIRECTIVE, code):
        match = kinds.match(directive[2].replace("\\\n", "").rstrip())
        if not match or not (kind := match.lastgroup):
            continue
        if directive.start() > done:
            yield Step("", "", Piece(text[done : directive.start()], file, skipped))
        # These are moved or replaced, and a comment before the # may span lines.
        start = directive.start(1 if kind in ("include", "include_next", "version") else 0)
        skipped += text.count("\n", done, start)
        done = min(directive.end(), len(text))
        if kind != "dropped":
            yield Step(kind, match[kind], Piece(text[start:done], file, skipped))
        skipped += text.count("\n", start, done)
    yield Step("", "", Piece(text[done:], file, skipped))
    if text[:-1].rstrip(" \t").endswith("\\"):  # it must not continue into the next file
        yield Step("", "", Piece("\n", file, text.count("\n") - 1))


def once_as_guard(steps: list[Step], macro: str) -> list[Step]:
    once = next((step for step in steps if step.kind == "once"), None)
    if once is None:
        return steps
    define = once.rewritten("flag", macro, f"#define {macro}")
    body = [define if step.kind == "once" else step for step in steps]
    opening = once.rewritten("ifndef", macro, f"#ifndef {macro}")
    return [opening, *body, once.rewritten("endif", "", "#endif")]


def find_guards(steps: list[Step]) -> dict[int, int]:
    """The start and end of each guarded block: an `#ifndef X` that defines X, with no `#else`.

    The step that defines X becomes a "guard", to tell it from any other definition of X.
    """
    guards = {}
    opened: list[int] = []
    branched = set()
    flags: dict[str, int] = {}
    for index, step in enumerate(steps):
        if step.kind in ("if", "ifndef"):
            opened.append(index)
        elif step.kind == "flag":
            flags[step.argument] = index
        elif step.kind in ("else", "endif") and not opened:
            raise step.source_error(f"#{step.argument} without #if")
        elif step.kind == "else":
            branched.add(opened[-1])
        elif step.kind == "endif":
            start = opened.pop()
            flag = flags.get(steps[start].argument, -1)
            if steps[start].kind == "ifndef" and flag > start and start not in branched:
                guards[start] = index
                steps[flag] = steps[flag]._replace(kind="guard")
    if opened:
        raise steps[opened[-1]].source_error("#if without #endif")
    return guards


class Guards:
    """Tracks the include guards that are certainly defined, whose blocks can be left out."""

    def __init__(self, flagged: Iterable[str]) -> None:
        self._defined: dict[str, None] = {}  # in order, to forget what a branch added
        self._undefined: set[str] = set()
        # The only block that defines a macro, else None.
        self._owners: dict[str, object] = dict.fromkeys(flagged)
        self._branches: list[int | None] = []  # len(_defined) at each open #if
        self.conditions = 0  # the open branches that may be false

    def is_defined(self, macro: str) -> bool:
        return macro in self._defined and macro not in self._undefined

    def open(self, macro: str, block: object, is_cycle: bool) -> None:
        if self._owners.setdefault(macro, block) != block:
            self._owners[macro] = None
        # If only this block defines its guard, it is compiled now or was compiled earlier, unless
        # this is a cycle. Either way, its definitions hold afterwards.
        if self._owners[macro] and not is_cycle:
            self._branches.append(None)
        else:
            self.follow("if", macro)

    def follow(self, kind: str, macro: str) -> None:
        if kind in ("else", "endif") and (known := self._branches.pop()) is not None:
            self.conditions -= 1
            while len(self._defined) > known:
                self._defined.popitem()
        if kind in ("if", "ifndef", "else"):
            self.conditions += 1
            self._branches.append(len(self._defined))
        elif kind == "guard":
            self._defined[macro] = None
        elif kind in ("flag", "define", "undef"):
            self._owners[macro] = None
            if kind == "undef":
                self._undefined.add(macro)
