"""Pastes defines and included files into one text for a driver.

Conditions stay in the text, with the includes of every branch, so that it suits any device. The
preprocessor follows along only from where that is not enough, as for a computed include.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from clraw._base.errors import BuildError
from clraw._source.headers import Header, Search
from clraw._source.options import flagged_names
from clraw._source.preprocessor import Preprocessor
from clraw._source.request import Part, Unexpanded
from clraw._source.steps import Guards, Step, cut, find_guards, once_as_guard
from clraw._source.text import (
    HEADER_NAME,
    MAX_NBYTES,
    File,
    Piece,
    Source,
    blank_comments,
    source_error,
)

if TYPE_CHECKING:
    from clraw._source.preprocessor.directives import Directives

_MAX_INCLUDES = 200_000  # tiny files that multiply would take long to reach MAX_NBYTES
_MAX_PIECES = 1_000_000  # and so would files that are all directives
_MAX_REENTRIES = 200  # of a file in itself, as in Clang
# Past these, an include is pasted only if it is compiled: a condition may end the growth.
_UNCHECKED_REENTRIES, _UNCHECKED_INCLUDES = 2, 5000
TOO_LARGE = (
    f"the expanded source is too large: over 64 MiB or {_MAX_INCLUDES:,} includes, "
    f"or {_MAX_PIECES:,} directives"
)
_PORTABLE = File("<prelude>", "#include <clraw/portable.h>\n")


class _NeedsDevice(Exception):
    """The text depends on what macros stand for, and so perhaps on a device's own."""


def expand(unexpanded: Unexpanded) -> Part:
    """The text with its defines and includes pasted in, or one that is left for `for_device`."""
    try:
        return Part(_Expansion(unexpanded, None).run())
    except _NeedsDevice:
        return Part(Source.of(unexpanded.main), unexpanded=unexpanded)


def for_device(part: Part, preprocessor: Preprocessor) -> Part:
    """The part with the text that one device should compile."""
    if part.unexpanded is None:
        return part
    return part._replace(source=_Expansion(part.unexpanded, preprocessor).run())


def _with_prelude(steps: list[Step], prelude: list[Step]) -> list[Step]:
    """Put the prelude first, before any macro, and again after the one macro that it tests."""
    joined = list(prelude)
    for step in steps:
        is_flag = step.kind in ("flag", "define") and step.argument == "CL_ARGS_WORKAROUND"
        joined += [step, *prelude] if is_flag else [step]
    return joined


class _Unit(NamedTuple):
    """A file, ready to be pasted any number of times."""

    steps: list[Step]
    guards: dict[int, int]


class _Expansion:
    """One walk through a main text and the files that it includes."""

    def __init__(self, unexpanded: Unexpanded, preprocessor: Preprocessor | None) -> None:
        self._main, self._definitions, self._options, self._headers = unexpanded
        self._preprocessor = preprocessor
        self._guards = Guards(flagged_names(self._options))
        self._version: list[Piece] = []  # kept apart: GLSL ES allows nothing before it
        self._steps: list[Step] = []  # the rest
        self._directives: Directives | None = None
        self._followed = 0  # how many of those steps the preprocessor has seen
        self._words: set[str] = set()  # of the macros that a driver would get wrong, those in use
        self._units: dict[str, _Unit] = {}
        self._open: dict[str, int] = {}  # how many times each file is being pasted right now
        self._includes = self._reentries = 0

    def run(self) -> Source:
        name = self._main.name
        steps = [*self._cut(File("<defines>", self._definitions)), *self._cut(self._main)]
        if name.lower().endswith(".gpu"):
            steps = _with_prelude(steps, list(cut(_PORTABLE)))
        self._note_words(self._options)
        main = Header(name, os.path.realpath(name), -1)
        stack, nbytes = [self._paste(main, self._unit(steps, main))], 0
        while stack:
            for item in stack[-1]:
                if isinstance(item, Header):
                    stack.append(self._paste(item, self._units[item.real_path]))
                    break
                self._steps.append(item)
                nbytes += len(item.piece.text)
                if nbytes > MAX_NBYTES or len(self._steps) > _MAX_PIECES:
                    raise source_error(name, 0, TOO_LARGE)
            else:
                stack.pop()
        return self._for_driver()

    def _for_driver(self) -> Source:
        """The text as it was written, unless a driver would misread that."""

        def joined(steps: Iterable[Step]) -> Source:
            return Source.join(self._main.name, [*self._version, *(step.piece for step in steps)])

        # GLSL has no strings and no `#` operator, so its drivers refuse macros that name files.
        names_files = self._directives and self._device().language == "glsl"
        if names_files or not self._words.isdisjoint(("__LINE__", "__FILE__")):
            source, directives = joined(self._steps), self._device().start(self._options)
            text = directives.preprocess(source.text, source.place)
            if names_files or directives.used_place:  # a driver would count the pasted lines
                return source.with_text(text)
        return joined(step for step in self._steps if step.kind != "line")  # drivers differ on it

    def _paste(self, header: Header, unit: _Unit) -> Iterator[Step | Header]:
        depth = self._open.get(header.real_path, 0)
        self._open[header.real_path] = depth + 1
        self._reentries += depth > 0
        index = 0
        while index < len(unit.steps):
            kind, argument, piece = step = unit.steps[index]
            if kind in ("include", "include_next"):
                yield self._include(step, header)
            elif kind == "version" and not self._version and not self._guards.conditions:
                self._version.append(piece)
            elif index not in unit.guards:
                self._guards.follow(kind, argument)
                yield self._decided(step, header)
            elif self._guards.is_defined(argument):
                index = unit.guards[index]
            else:
                self._guards.open(argument, (header.real_path, piece.skipped), is_cycle=depth > 0)
                yield self._decided(step, header)
            index += 1
        self._open[header.real_path] = depth
        self._reentries -= depth > 0

    def _include(self, step: Step, header: Header) -> Step | Header:
        self._includes += 1
        if self._includes > _MAX_INCLUDES:
            raise source_error(self._main.name, 0, TOO_LARGE)
        literal, is_certain = HEADER_NAME.match(step.argument), not self._guards.conditions
        operand = literal[0] if literal else step.argument
        may_grow = self._reentries >= _UNCHECKED_REENTRIES or self._includes > _UNCHECKED_INCLUDES
        if not literal or (may_grow and not is_certain):
            if not (is_certain := (directives := self._preprocessed()).is_live):
                return _error_line(step, "this #include is not compiled")
            if not literal:
                operand = directives.header_name(operand, step.piece.place(1))
        if self._reentries > _MAX_REENTRIES:
            cure = "give it #pragma once or a guard"
            raise step.source_error(f"{operand} includes itself without end: {cure}")
        search = _search(operand, header, step.kind == "include_next")
        try:
            if found := self._load(search):
                return found
            message = self._headers.why_missing(search)
        except OSError as error:
            message = f"cannot read include file {error.filename}: {error.strerror}"
        except BuildError as error:
            if is_certain:
                raise
            message = str(error)
        return _error_line(step, message)  # for the driver to report, if it compiles this line

    def _decided(self, step: Step, header: Header) -> Step:
        """A condition that looks for a header becomes its result, since a driver has no files."""

        def has_header(operand: str, is_next: bool) -> bool:
            try:
                return self._headers.find(_search(operand, header, is_next)) is not None
            except (OSError, BuildError):  # it is there, and its #include will say what is wrong
                return True

        if step.kind not in ("if", "ifndef", "else") or "__has_include" not in self._words:
            return step
        directives = self._preprocessed()
        directives.has_header, directives.tested_header = has_header, False
        directives.skim(step.piece.text, step.piece.place)
        self._followed += 1
        if not directives.tested_header:
            return step
        word = "elif" if step.kind == "else" else "if"
        return step.rewritten(step.kind, "", f"#{word} {int(directives.is_live)}")

    def _preprocessed(self) -> Directives:
        """The preprocessor's state after the steps so far."""
        if self._directives is None:
            self._directives = self._device().start(self._options)
            for unit in self._units.values():
                self._directives.expect("".join(step.piece.text for step in unit.steps))
        for piece in *self._version, *(step.piece for step in self._steps[self._followed :]):
            if "#" in piece.text:
                self._directives.skim(piece.text, piece.place)
        self._followed = len(self._steps)
        return self._directives

    def _device(self) -> Preprocessor:
        if self._preprocessor is None:
            raise _NeedsDevice
        return self._preprocessor

    def _load(self, search: Search) -> Header | None:
        found = self._headers.find(search)
        if found and found.real_path not in self._units:
            file = File(os.path.normpath(found.path), self._headers.texts[found.real_path])
            self._unit(self._cut(file), found)
            if self._directives:
                self._directives.expect(file.text)
        return found

    def _cut(self, file: File) -> list[Step]:
        self._note_words(file.text)
        return list(cut(file))

    def _note_words(self, text: str) -> None:
        words = [word for word in ("__has_include", "__LINE__", "__FILE__") if word in text]
        self._words.update(word for word in words if word in blank_comments(text))

    def _unit(self, steps: list[Step], header: Header) -> _Unit:
        steps = once_as_guard(steps, f"CLRAW_ONCE_{len(self._units)}")
        unit = self._units[header.real_path] = _Unit(steps, find_guards(steps))
        return unit


def _search(operand: str, includer: Header, is_next: bool) -> Search:
    return Search(operand, os.path.dirname(includer.path), includer.next_folder if is_next else -1)


def _error_line(step: Step, message: str) -> Step:
    message = message.encode("ascii", "backslashreplace").decode()
    return step.rewritten("", "", "#error " + re.sub(r"[^ -~]|(?<=/)[/*]|\\$", "_", message))
