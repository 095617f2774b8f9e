"""Pastes defines and included files into one text, and leaves `#if` conditions to the driver."""

import math
import numbers
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from clraw._base.errors import BuildError
from clraw._source import text as texts
from clraw._source.text import (
    MAX_NBYTES,
    File,
    Piece,
    Source,
    Step,
    blank_comments,
    cut,
    source_error,
)

_MAX_INCLUDES = 200_000  # tiny files that multiply would take long to reach MAX_NBYTES
_MAX_PIECES = 1_000_000  # and so would files that are all directives
_MAX_REENTRIES = 8  # a cycle may end by a condition, which only the driver can evaluate
_TOO_LARGE = (
    f"the expanded source is too large: over 64 MiB or {_MAX_INCLUDES:,} includes, "
    f"or {_MAX_PIECES:,} directives"
)


def include_dir() -> str:
    """Return the folder of clraw's headers, such as `clraw/portable.h`, for a compiler's `-I`."""
    return os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "include")


def expand(
    text: str,
    *,
    name: str = "<source>",
    first_line: int = 1,
    directory: str | None = None,
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    prelude: File | None = None,
    flagged: Iterable[str] = (),
    literal_bits: int = 64,
) -> Source:
    """Paste defines and includes into `text`, which starts at `first_line` of the file `name`.

    `flagged` has the macros that -D flags define. Integer literals have `literal_bits` bits.
    """
    if "\0" in text:
        line = first_line + text.count("\n", 0, text.index("\0"))
        raise source_error(name, line, "the source holds a NUL character")
    if len(text) > MAX_NBYTES:
        raise source_error(name, 0, _TOO_LARGE)
    if not isinstance(defines, Mapping | None):
        raise TypeError(f"defines are a mapping, such as {{'SIZE': 4}}, got {defines!r}")
    definitions = "".join(_definition(*item, literal_bits) for item in (defines or {}).items())
    steps = [*cut(File("<defines>", definitions)), *cut(File(name, texts.clean(text), first_line))]
    if prelude:
        steps = _with_prelude(steps, list(cut(prelude)))
    expansion = _Expansion([os.fsdecode(folder) for folder in include_dirs], flagged)
    pieces = list(expansion.run(steps, name, directory or ""))
    return Source.join(name, expansion.version + pieces)


def _with_prelude(steps: list[Step], prelude: list[Step]) -> list[Step]:
    """Put the prelude first, before any macro, and again after the one macro that it tests."""
    joined = list(prelude)
    for step in steps:
        is_flag = step.kind in ("flag", "define") and step.argument == "CL_ARGS_WORKAROUND"
        joined += [step, *prelude] if is_flag else [step]
    return joined


def _definition(name: str, value: Any, bits: int) -> str:
    if not isinstance(name, str):
        raise TypeError(f"the name of a define must be a str, got {name!r}")
    if not re.fullmatch(r"(?a)(?!defined\b)[A-Za-z_]\w*(\([\w ,.]*\))?", name):
        raise ValueError(f"define {name!r} needs a name such as 'SIZE' or 'SQR(x)'")
    if value is None:
        return f"#define {name}\n"
    body = value if isinstance(value, str) else _literal(name, value, bits)
    if re.search(r"[\0\r\n]|(\\|\?\?/)\s*$", body) or blank_comments(body + "\n")[-1] != "\n":
        raise ValueError(f"define {name!r} needs a value that ends on its own line, got {body!r}")
    return texts.clean(f"#define {name} " + body)


def _literal(name: str, value: Any, bits: int) -> str:
    is_numpy_scalar = getattr(value, "shape", None) == () and hasattr(value, "item")
    number = value.item() if is_numpy_scalar else value
    # NumPy's timedelta64 and datetime64 would pass for integers.
    if not isinstance(number, numbers.Real) or (is_numpy_scalar and value.dtype.kind in "mM"):
        hint = "write a type's name as a str, such as 'float'"
        raise TypeError(f"define {name!r} needs a str, a number or None ({hint}), got {value!r}")
    if isinstance(number, numbers.Integral):
        if not -(1 << bits - 1) <= int(number) < 1 << bits:
            raise ValueError(f"define {name!r} needs an integer that fits {bits} bits, or a str")
        text = str(int(number)) + ("u" if int(number) >= 1 << bits - 1 else "")
    elif not math.isfinite(number):
        return f"({0.0 if math.isnan(number) else math.copysign(1, number)}f / 0.0f)"
    elif float(number) != number:
        raise ValueError(f"define {name!r} needs a number that 64 bits hold exactly, got {value!r}")
    else:
        text = repr(float(number)) + ("f" if is_numpy_scalar and value.itemsize <= 4 else "")
    return f"({text})" if text[0] == "-" else text


def _once_as_guard(steps: list[Step], macro: str) -> list[Step]:
    once = next((step for step in steps if step.kind == "once"), None)
    if once is None:
        return steps
    define = once.rewritten("flag", macro, f"#define {macro}")
    body = [define if step.kind == "once" else step for step in steps]
    opening = once.rewritten("ifndef", macro, f"#ifndef {macro}")
    return [opening, *body, once.rewritten("endif", "", "#endif")]


def _find_guards(steps: list[Step]) -> dict[int, int]:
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


class _Unit(NamedTuple):
    """A file, ready to be pasted any number of times."""

    real_path: str
    directory: str
    steps: list[Step]
    guards: dict[int, int]


class _Guards:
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


class _Expansion:
    """One walk through a main text and the files that it includes."""

    def __init__(self, include_dirs: list[str], flagged: Iterable[str]) -> None:
        self.version: list[Piece] = []  # kept apart: GLSL ES allows nothing before it
        self._include_dirs = include_dirs
        self._guards = _Guards(flagged)
        self._numbers: dict[str, int] = {}
        self._units: dict[str, _Unit] = {}
        self._found: dict[tuple[str, str], _Unit | BuildError | str] = {}
        self._open: dict[str, int] = {}  # how many times each file is being pasted right now
        self._includes = self._reentries = 0

    def run(self, steps: list[Step], name: str, directory: str) -> Iterator[Piece]:
        stack = [self._paste(self._unit(steps, os.path.realpath(name), directory))]
        nbytes = count = 0
        while stack:
            for item in stack[-1]:
                if isinstance(item, _Unit):
                    stack.append(self._paste(item))
                    break
                nbytes, count = nbytes + len(item.text), count + 1
                if nbytes > MAX_NBYTES or self._includes > _MAX_INCLUDES or count > _MAX_PIECES:
                    raise source_error(name, 0, _TOO_LARGE)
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
            elif kind == "version" and not self.version and not self._guards.conditions:
                self.version.append(piece)
            elif index not in unit.guards:
                self._guards.follow(kind, argument)
                yield piece
            elif self._guards.is_defined(argument):
                index = unit.guards[index]
            else:
                self._guards.open(argument, (unit.real_path, piece.skipped), is_cycle=depth > 0)
                yield piece
            index += 1
        self._open[unit.real_path] = depth
        self._reentries -= depth > 0

    def _include(self, step: Step, directory: str) -> Piece | _Unit:
        self._includes += 1
        key = directory, step.argument
        if key not in self._found:
            self._found[key] = self._find(*key)
        found = self._found[key]
        if isinstance(found, _Unit):
            # A cycle that branches grows exponentially, so allow less depth after many includes.
            allowed = _MAX_REENTRIES if self._includes < 5000 else 2
            if self._reentries < allowed or not self._open.get(found.real_path):
                return found
            cure = "give it #pragma once or a guard"
            found = step.source_error(f"{step.argument} includes itself without end: {cure}")
        if isinstance(found, BuildError) and not self._guards.conditions:
            raise found
        # Only the driver knows whether this line is compiled, so let it report the error.
        message = str(found).encode("ascii", "backslashreplace").decode()
        message = re.sub(r"[^ -~]|(?<=/)[/*]|\\$", "_", message)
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
            try:
                return self._load(path)
            except (FileNotFoundError, IsADirectoryError):
                continue
            except OSError as error:
                return f"cannot read include file {path}: {error.strerror}"
            except BuildError as error:
                return error
        places = ", ".join(dict.fromkeys(map(os.path.abspath, folders)))
        return f"include file {operand} not found: looked in {places}"

    def _load(self, path: str) -> _Unit:
        real_path, name = os.path.realpath(path), os.path.normpath(path)
        if real_path not in self._units:
            steps = list(cut(File(name, texts.decode(texts.read_file(path), name))))
            self._units[real_path] = self._unit(steps, real_path, os.path.dirname(path))
        return self._units[real_path]

    def _unit(self, steps: list[Step], real_path: str, directory: str) -> _Unit:
        number = self._numbers.setdefault(real_path, len(self._numbers))
        steps = _once_as_guard(steps, f"CLRAW_ONCE_{number}")
        return _Unit(real_path, directory, steps, _find_guards(steps))
