"""Following a text's directives: which lines are compiled, and which macros they have."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeAlias

from clraw._source.options import macro_flags
from clraw._source.preprocessor import conditions
from clraw._source.preprocessor.definitions import ESCAPES, Macro, Malformed
from clraw._source.preprocessor.macros import TOKENS_PER_CHARACTER, BuiltIn, Macros, Operator
from clraw._source.preprocessor.predefined import Predefined
from clraw._source.preprocessor.tokens import (
    DIRECTIVE,
    GAP,
    NAME,
    SOFT_BREAK,
    count_breaks,
    is_blank,
    logical_text,
    spelling,
    split_tokens,
    visible_tokens,
)
from clraw._source.text import HEADER_NAME, source_error

# The file and the line behind a line of the text, counted from 1.
Place: TypeAlias = Callable[[int], tuple[str, int]]

_WORD = re.compile(r"\s*#\s*([^\W\d]\w*|)\s*(.*)")
_CONDITION = re.compile(r"(?m)^[ \t]*#[ \t]*(?:el)?if\w*(.*)")
# The device's macros that a program might paste or quote.
_DEVICE_NAME = re.compile(
    r"\b(?:__[A-Z][A-Z0-9_]*__|CL_VERSION_\d_\d|CHAR_BIT|(?:FLT|DBL|HALF)_\w*(?:DIG|EXP|RADIX))\b"
)
_SAVED_MACRO = re.compile(r'(push|pop)_macro\s*\(\s*"(\w+)"\s*\)')
# The pragmas in which Clang expands macros.
_EXPANDED_PRAGMA = re.compile(r"(\s*(?:unroll\w*|clang\s+loop|pack|align|options)\b)(.*)")
_PRAGMA_OPERATOR = re.compile(r'(\b_Pragma[\s\0]*\([\s\0]*")([^"\\\n]*)(?=")')
_HEADER_TESTS = ("__has_include", "__has_include_next")
_NEVER_ASKED = {"defined", "__VA_ARGS__", "__VA_OPT__"}
_LEFT_TO_CLANG = ("_Pragma", "__DATE__", "__TIME__", "__TIMESTAMP__")


class _Branch(NamedTuple):
    is_live: bool
    is_settled: bool  # no later branch of this #if can be live


class Directives:
    """The state of preprocessing. It takes a source whole, or in pieces of whole lines."""

    def __init__(self, predefined: Predefined, options: str) -> None:
        self.predefined, self._options = predefined, options
        # Takes the operand of `__has_include`, and whether that is `__has_include_next`.
        self.has_header: Callable[[str, bool], bool] = lambda operand, is_next: False
        self.tested_header = False  # since this was last cleared
        self._macros = Macros()
        self._table = self._macros.table
        self._branches = [_Branch(is_live=True, is_settled=True)]
        self._undefined = set(_NEVER_ASKED)  # whatever the device says
        self._saved: dict[str, list[Macro | BuiltIn | None]] = {}
        self._renumbered: dict[str, tuple[int, int, str]] = {}  # by #line: from where, by how much
        self._place: Place = lambda line: ("<options>", 0)
        counter = itertools.count()
        self._table["__COUNTER__"] = lambda name, line: [str(next(counter))]
        for name in _LEFT_TO_CLANG if predefined.language == "opencl" else ():
            self._table[name] = Macro(f"{name} {name}")
        self._table["__LINE__"] = self._table["__FILE__"] = self._line_or_file
        self.used_place = False  # whether either of those has been expanded
        for directive in macro_flags(options, predefined.text_of):
            self._follow(directive)
            # The compiler gets the flag too, and would expand such a macro a second time.
            if (name := directive.split()[1].partition("(")[0]) in NAME.findall(directive)[2:]:
                self._follow(f"#define {name} {name}")

    @property
    def is_live(self) -> bool:
        return self._branches[-1].is_live

    def preprocess(self, text: str, place: Place) -> str:
        """The lines that are compiled, with their macros expanded. The others are empty."""
        sections, done = self._sections(text, place), []
        # A directive among a call's arguments is obeyed, but has no place in the result.
        more = (text if is_code else "\n" * count_breaks(text) for _, text, is_code in sections)
        try:
            for self._macros.line, text, is_code in sections:
                if is_code and not self._table.keys().isdisjoint(NAME.findall(text)):
                    text = "".join(self._macros.expand(split_tokens(text), more))
                if is_code and "_Pragma" in text:
                    text = _PRAGMA_OPERATOR.sub(lambda m: m[1] + self._pragma(m[2]), text)
                done.append(text)
        except Malformed as error:
            raise source_error(*place(self._macros.line), str(error)) from None
        return "".join(done).replace(GAP, " ").replace(SOFT_BREAK, "\n")

    def skim(self, text: str, place: Place) -> None:
        """Follow the directives alone."""
        for _ in self._sections(text, place):
            pass

    def header_name(self, operand: str, place: tuple[str, int]) -> str:
        """The operand of an `#include`, with its macros expanded."""
        self._place = lambda line: place
        try:
            return self._header_name(split_tokens(operand))
        except Malformed as error:
            raise source_error(*place, str(error)) from None

    def expect(self, text: str) -> None:
        """Note the names that a text tests, so that the device is asked about all at once."""
        names = NAME.findall(" ".join(_CONDITION.findall(text)))
        built_in = {*_NEVER_ASKED, *_HEADER_TESTS}
        self.predefined.expected += (
            name for name in names if name not in self._table and name not in built_in
        )

    def _sections(self, text: str, place: Place) -> Iterator[tuple[int, str, bool]]:
        """Each stretch of text: its first line, what is left of it, and whether that is code."""
        self._place, line = place, 1
        self._macros.room += TOKENS_PER_CHARACTER * len(text)
        self.expect(text)
        for name in set(_DEVICE_NAME.findall(text)) - self._undefined - self._table.keys():
            self._table[name] = self._device_macro
            self.predefined.expected.append(name)
        pieces = DIRECTIVE.split(logical_text(text, self.predefined.language))
        for is_directive, piece in zip(itertools.cycle((False, True)), pieces, strict=False):
            breaks = count_breaks(piece)
            if is_directive:
                calling_line, self._macros.line = self._macros.line, line
                kept = self._follow(piece.replace(SOFT_BREAK, ""), breaks)
                self._macros.line = calling_line
                yield line, kept + "\n" * breaks, False
            else:
                yield line, piece if self.is_live else "\n" * breaks, self.is_live
            line += breaks

    def _follow(self, directive: str, breaks: int = 0) -> str:
        """Obey a directive, and return what the compiler should still see of it."""
        word, rest = _WORD.match(directive).groups()  # type: ignore[union-attr]
        try:
            if word in ("if", "ifdef", "ifndef"):
                self._enter(word, rest, is_settled=not self.is_live)
            elif word in ("elif", "elifdef", "elifndef", "else", "endif"):
                if len(self._branches) == 1:
                    raise Malformed(f"#{word} without #if")
                is_settled = self._branches.pop().is_settled
                if word != "endif":
                    self._enter(word, rest, is_settled)
            elif self.is_live and self._obey(word, rest, breaks):
                return f"#pragma {self._pragma(rest)}" if word == "pragma" else directive
        except Malformed as error:
            raise source_error(*self._place(self._macros.line), str(error)) from None
        return ""

    def _obey(self, word: str, rest: str, breaks: int) -> bool:
        """Whether the directive is for the compiler too."""
        if word == "define":
            macro = Macro(rest)
            self._table[macro.name] = macro
        elif word == "undef" and (name := NAME.match(rest)):
            self._set(name[0], None)
        elif word == "version":
            self.predefined.setting = " ".join(["#version", *rest.split()])
        elif word == "line" or (not word and rest[:1].isdigit()):
            self._renumber(rest, breaks)
            return False
        elif word == "pragma" and (found := _SAVED_MACRO.match(rest)):
            saved = self._saved.setdefault(found[2], [])
            if found[1] == "push":
                saved.append(self._table.get(found[2]))
            elif saved:
                self._set(found[2], saved.pop())
        return word != "define"

    def _pragma(self, text: str) -> str:
        if self.predefined.language == "glsl" or not (found := _EXPANDED_PRAGMA.match(text)):
            return text
        return found[1] + "".join(self._macros.expand(split_tokens(found[2])))

    def _set(self, name: str, macro: Macro | BuiltIn | None) -> None:
        if macro:
            self._table[name] = macro
        else:
            self._table.pop(name, None)
            self._undefined.add(name)

    def _enter(self, word: str, rest: str, is_settled: bool) -> None:
        if is_settled or word == "else":
            is_live = not is_settled
        elif word.endswith("def"):
            is_live = self._is_defined([*visible_tokens(rest), ""][0]) != word.endswith("ndef")
        else:
            is_live = self._holds(rest)
        self._branches.append(_Branch(is_live, is_settled or is_live))

    def _holds(self, condition: str) -> bool:
        operators: dict[str, Operator] = {
            name: partial(self._has_include, name) for name in _HEADER_TESTS
        }
        operators["defined"] = self._defined
        rest = self._macros.expand(split_tokens(condition), None, operators)[::-1]
        tokens = []
        while token := self._macros.take_token(rest):
            if not NAME.fullmatch(token):
                tokens.append(token)
                continue
            text = None if self._is_users(token) else self._from_device(token)
            if token == "true" and self.predefined.language == "opencl":  # a keyword there
                text = "1"
            if text == token and [one for one in rest[-3:] if not is_blank(one)][-1:] == ["("]:
                [operand] = self._macros.take_arguments(token, rest)
                text = self.predefined.text_of(f"{token}({spelling(operand)})")
            tokens += ("0" if NAME.fullmatch(one) else one for one in visible_tokens(text or ""))
            tokens += ["0"] * (text is None)
        return conditions.holds(tokens)

    def _defined(self, rest: list[str]) -> list[str]:
        if (name := self._macros.take_token(rest)) == "(":
            name = self._macros.take_token(rest)
            if self._macros.take_token(rest) != ")":
                raise Malformed("the condition lacks a ')'")
        return [str(int(self._is_defined(name)))]

    def _is_defined(self, name: str) -> bool:
        if not NAME.fullmatch(name):
            raise Malformed("the condition lacks a macro's name")
        self.tested_header |= name in _HEADER_TESTS
        return name in _HEADER_TESTS or self._is_users(name) or self._from_device(name) is not None

    def _is_users(self, name: str) -> bool:
        return self._table.get(name, self._device_macro) != self._device_macro

    def _from_device(self, name: str) -> str | None:
        return None if name in self._undefined else self.predefined.text_of(name)

    def _device_macro(self, name: str, line: int) -> list[str]:
        """In code the compiler expands it, unless it is in a call, which may paste or quote it."""
        text = self._from_device(name) if self._macros.is_in_argument else None
        return split_tokens(name if text is None else text)

    def _has_include(self, name: str, rest: list[str]) -> list[str]:
        [operand] = self._macros.take_arguments(name, rest)
        self.tested_header = True
        return [str(int(self.has_header(self._header_name(operand), name.endswith("next"))))]

    def _header_name(self, tokens: list[str]) -> str:
        is_literal = tokens[:1] == ["<"]
        name = spelling(tokens if is_literal else self._macros.expand(tokens))
        if not (found := HEADER_NAME.match(name)):
            got = spelling(tokens) + (f", which is {name}" if name != spelling(tokens) else "")
            cure = ". A compiler flag loses its quotes, so use defines="
            message = f'a header is named as "file" or <file>, got {got}'
            raise Malformed(message + cure if '"' in self._options else message)
        return found[0]

    def _renumber(self, rest: str, breaks: int) -> None:
        operands = visible_tokens(spelling(self._macros.expand(split_tokens(rest))))
        number, name = [*operands, "", ""][:2]
        if not re.fullmatch(r"[0-9]{1,10}", number):
            raise Malformed("#line needs a number")
        file, line = self._place(self._macros.line)
        name = name or self._renumbered.get(file, (0, 0, self._spelled(file)))[2]
        self._renumbered[file] = line, int(number) - (line + breaks + 1), name

    def _line_or_file(self, name: str, line: int) -> list[str]:
        self.used_place = True
        file, line = self._place(line)
        start, shift, spelled = self._renumbered.get(file, (line, 0, ""))
        if line <= start:  # as when the file is included again
            shift, spelled = 0, self._spelled(file)
        return [str(line + shift) if name == "__LINE__" else spelled]

    def _spelled(self, file: str) -> str:
        """GLSL has no strings, and numbers its sources instead."""
        return "0" if self.predefined.language == "glsl" else f'"{file.translate(ESCAPES)}"'
