"""Pastes defines and included files into one text, and leaves conditions to the driver."""

from __future__ import annotations

import math
import numbers
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from clraw._core.errors import BuildError
from clraw._core.source import (
    MAX_NBYTES,
    File,
    Piece,
    Source,
    blank_comments,
    clean,
    decode,
    plain_comments,
    read_file,
    refusal,
)

_MAX_INCLUDES = 200_000  # tiny files that multiply would take long to reach MAX_NBYTES
_MAX_REENTRIES = 8  # a cycle may end by a condition, which only the driver can evaluate


def include_dir() -> str:
    """The folder that holds clraw's own headers, such as `clraw/portable.h`."""
    return os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "include")


def expand(
    text: str,
    *,
    name: str = "<source>",
    first_line: int = 1,
    directory: str | None = None,
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[str | os.PathLike[str]] = (),
) -> Source:
    """The text with its defines and includes. It starts at `first_line` of the file `name`."""
    if "\0" in text:
        line = first_line + text.count("\n", 0, text.index("\0"))
        raise refusal(name, line, "the source holds a NUL character")
    if isinstance(include_dirs, str | bytes | os.PathLike):
        include_dirs = [include_dirs]
    definitions = "".join(_definition(*item) for item in (defines or {}).items())
    steps = list(_scan(File(name, clean(text), first_line)))
    if "version" in (step.kind for step in steps[:1]):
        steps[1:1] = _scan(File("<defines>", definitions))
    else:
        steps[:0] = _scan(File("<defines>", definitions))
    expansion = _Expansion([os.fsdecode(folder) for folder in include_dirs])
    return Source.join(name, expansion.run(steps, name, directory or ""))


def _definition(name: str, value: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"the name of a define must be a str, got {name!r}")
    if not re.fullmatch(r"(?a)(?!defined\b)[A-Za-z_]\w*(\([\w ,.]*\))?", name):
        raise ValueError(f"define {name!r} needs a name such as 'SIZE' or 'SQR(x)'")
    if value is None:
        return f"#define {name}\n"
    body = value if isinstance(value, str) else _literal(name, value)
    if re.search(r"[\0\r\n]|(\\|\?\?/)\s*$", body) or blank_comments(body + "\n")[-1] != "\n":
        raise ValueError(f"define {name!r} needs a value that ends on its own line, got {body!r}")
    return clean(f"#define {name} " + body)


def _literal(name: str, value: Any) -> str:
    is_numpy_number = getattr(value, "shape", None) == () and value.dtype.kind in "biuf"
    number = value.item() if is_numpy_number else value
    if not isinstance(number, numbers.Real) or (hasattr(value, "dtype") and not is_numpy_number):
        hint = "write a type's name as a str, such as 'float'"
        raise TypeError(f"define {name!r} needs a str, a number or None ({hint}), got {value!r}")
    if isinstance(number, numbers.Integral):
        if not -(1 << 63) <= int(number) < 1 << 64:
            raise ValueError(f"define {name!r} needs an integer that fits 64 bits")
        text = str(int(number)) + ("u" if int(number) >= 1 << 63 else "")
    elif not math.isfinite(number):
        return f"({0.0 if math.isnan(number) else math.copysign(1, number)}f / 0.0f)"
    else:
        text = repr(float(number)) + ("f" if is_numpy_number and value.itemsize <= 4 else "")
    return f"({text})" if text[0] == "-" else text


class _Step(NamedTuple):
    """A directive that matters here, or (kind "") the lines between two such."""

    kind: str
    argument: str
    piece: Piece

    def rewritten(self, kind: str, argument: str, text: str) -> _Step:
        return _Step(kind, argument, self.piece._replace(text=text + "\n"))

    def refusal(self, message: str) -> BuildError:
        file = self.piece.file
        return refusal(file.name, file.first_line + self.piece.skipped, message)


_DIRECTIVE = r"(?m)^(?<!\\\n)[ \t\f\v]*(?:\\\n[ \t]*)*(#)((?:.*\\\n)*.*)\n"
# The group that matches names the kind, and holds the argument. Drivers differ on #line, and
# most lack the extensions that offer #include, so both are dropped.
_KINDS = r"""(?x)\s*(?:
      include\b \s* (?P<include>.*)
    | (?:ifndef\s | if\s*!\s*defined\b) [\s(]* (?P<ifndef>\w+) [\s)]*$
    | (?P<if>if|ifdef|ifndef)\b | (?P<else>else|elif(?:n?def)?)\b | (?P<endif>endif)\b
    | define\s+ (?P<flag>\w+) (?:\s+1)?$ | define\s+ (?P<define>\w+) | undef\s+ (?P<undef>\w+)
    | pragma\s+ (?P<once>once)$ | (?P<version>version)\b
    | (?P<dropped> line\b | \d | extension\s+ GL_(?:GOOGLE_include_directive
        | GOOGLE_cpp_style_line_directive | ARB_shading_language_include)\b ))"""


def _scan(file: File) -> Iterator[_Step]:
    text, code = plain_comments(file.text), blank_comments(file.text)
    kinds = re.compile(_KINDS)
    done = skipped = 0
    for directive in re.finditer(_DIRECTIVE, code):
        match = kinds.match(directive[2].replace("\\\n", "").rstrip())
        if not match or not (kind := match.lastgroup):
            continue
        start = directive.start()
        if kind == "version" and not done and not code[:start].strip():
            # GLSL ES wants nothing before it, not even a blank line.
            start = directive.start(1)
        elif start > done:
            yield _Step("", "", Piece(text[done:start], file, skipped))
        skipped += text.count("\n", done, start)
        done = directive.end()
        if kind != "dropped":
            yield _Step(kind, match[kind], Piece(text[start:done], file, skipped))
        skipped += text.count("\n", start, done)
    yield _Step("", "", Piece(text[done:], file, skipped))
    if text[:-1].rstrip(" \t").endswith("\\"):  # it must not continue into the next file
        yield _Step("", "", Piece("\n", file, text.count("\n") - 1))


def _once_as_guard(steps: list[_Step], macro: str) -> list[_Step]:
    once = next((step for step in steps if step.kind == "once"), None)
    if once is None:
        return steps
    define = once.rewritten("flag", macro, f"#define {macro}")
    body = [define if step.kind == "once" else step for step in steps]
    opening = once.rewritten("ifndef", macro, f"#ifndef {macro}")
    body.insert(1 if steps[0].kind == "version" else 0, opening)
    return [*body, once.rewritten("endif", "", "#endif")]


def _find_guards(steps: list[_Step]) -> dict[int, int]:
    """Where each `#ifndef X` ends that defines X and has no `#else`. Marks that define a claim."""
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
            raise step.refusal(f"#{step.argument} without #if")
        elif step.kind == "else":
            branched.add(opened[-1])
        elif step.kind == "endif":
            start = opened.pop()
            flag = flags.get(steps[start].argument, -1)
            if steps[start].kind == "ifndef" and flag > start and start not in branched:
                guards[start] = index
                steps[flag] = steps[flag]._replace(kind="claim")
    if opened:
        raise steps[opened[-1]].refusal("#if without #endif")
    return guards


class _Unit(NamedTuple):
    """A file, ready to be pasted any number of times."""

    real_path: str
    directory: str
    steps: list[_Step]
    guards: dict[int, int]


class _Guards:
    """Which guards are defined whatever the conditions come to, so that their blocks can go."""

    def __init__(self) -> None:
        self._defined: dict[str, None] = {}  # in order, to forget what a branch added
        self._undefined: set[str] = set()
        self._owners: dict[str, object] = {}  # the only block that defines a macro, else None
        self._branches: list[int | None] = []  # len(_defined) at each open #if
        self.conditions = 0  # the open branches that may be false

    def is_defined(self, macro: str) -> bool:
        return macro in self._defined and macro not in self._undefined

    def open(self, macro: str, block: object) -> None:
        # A block that alone defines its guard runs now or ran before: what it defines holds on.
        if self._owners.setdefault(macro, block) == block:
            self._branches.append(None)
        else:
            self._owners[macro] = None
            self.follow("if", macro)

    def follow(self, kind: str, macro: str) -> None:
        if kind in ("else", "endif") and (known := self._branches.pop()) is not None:
            self.conditions -= 1
            while len(self._defined) > known:
                self._defined.popitem()
        if kind in ("if", "ifndef", "else"):
            self.conditions += 1
            self._branches.append(len(self._defined))
        elif kind == "claim":
            self._defined[macro] = None
        elif kind in ("flag", "define", "undef"):
            self._owners[macro] = None
            if kind == "undef":
                self._undefined.add(macro)


class _Expansion:
    def __init__(self, include_dirs: list[str]) -> None:
        self._include_dirs = include_dirs
        self._guards = _Guards()
        self._numbers: dict[str, int] = {}
        self._units: dict[str, _Unit] = {}
        self._found: dict[tuple[str, str], _Unit | BuildError | str] = {}
        self._open: dict[str, int] = {}
        self._includes = self._reentries = 0

    def run(self, steps: list[_Step], name: str, directory: str) -> Iterator[Piece]:
        stack = [self._paste(self._unit(steps, os.path.realpath(name), directory))]
        nbytes = 0
        while stack:
            for item in stack[-1]:
                if isinstance(item, _Unit):
                    stack.append(self._paste(item))
                    break
                nbytes += len(item.text)
                if nbytes > MAX_NBYTES or self._includes > _MAX_INCLUDES:
                    limits = f"{MAX_NBYTES >> 20} MiB or {_MAX_INCLUDES:,} includes"
                    raise refusal(name, 0, f"the expanded source is too large: over {limits}")
                yield item
            else:
                stack.pop()

    def _paste(self, unit: _Unit) -> Iterator[Piece | _Unit]:
        depth = self._open.get(unit.real_path, 0)
        self._open[unit.real_path] = depth + 1
        self._reentries += depth > 0
        index = 0
        while index < len(unit.steps):
            kind, argument, piece = step = unit.steps[index]
            if kind == "include":
                yield self._include(step, unit.directory)
            elif index not in unit.guards:
                self._guards.follow(kind, argument)
                yield piece
            elif self._guards.is_defined(argument):
                index = unit.guards[index]
            else:
                self._guards.open(argument, (unit.real_path, piece.skipped))
                yield piece
            index += 1
        self._open[unit.real_path] = depth
        self._reentries -= depth > 0

    def _include(self, step: _Step, directory: str) -> Piece | _Unit:
        self._includes += 1
        key = directory, step.argument
        if key not in self._found:
            self._found[key] = self._find(*key)
        found = self._found[key]
        if isinstance(found, _Unit):
            if self._reentries < _MAX_REENTRIES or not self._open.get(found.real_path):
                return found
            cure = "give it #pragma once or a guard"
            found = step.refusal(f"{step.argument} includes itself without end: {cure}")
        if isinstance(found, BuildError) and not self._guards.conditions:
            raise found
        # Only the driver knows whether this line is live.
        message = re.sub(r"[^ -~]|(?<=/)[/*]|\\$", "_", str(found))
        return step.rewritten("", "", f"#error {message}").piece

    def _find(self, directory: str, operand: str) -> _Unit | BuildError | str:
        if not re.fullmatch(r'"[^"]+"|<[^>]+>', operand):
            return f'#include needs "file" or <file>, and expands no macro: got {operand}'
        target, others = operand[1:-1], self._include_dirs
        folders = [directory, *others] if operand[0] == '"' else [*others, directory]
        if target.startswith("clraw/"):
            folders.append(include_dir())
        for folder in folders:
            path = os.path.join(folder, target)
            if os.path.exists(path) and not os.path.isdir(path):
                try:
                    return self._load(path)
                except OSError as error:
                    return f"cannot read include file {path}: {error.strerror}"
                except BuildError as error:
                    return error
        places = ", ".join(dict.fromkeys(map(os.path.abspath, folders)))
        return f"include file {operand} not found: looked in {places}"

    def _load(self, path: str) -> _Unit:
        real_path, name = os.path.realpath(path), os.path.normpath(path)
        if real_path not in self._units:
            steps = list(_scan(File(name, decode(read_file(path), name))))
            self._units[real_path] = self._unit(steps, real_path, os.path.dirname(path))
        return self._units[real_path]

    def _unit(self, steps: list[_Step], real_path: str, directory: str) -> _Unit:
        number = self._numbers.setdefault(real_path, len(self._numbers))
        steps = _once_as_guard(steps, f"CLRAW_ONCE_{number}")
        return _Unit(real_path, directory, steps, _find_guards(steps))
