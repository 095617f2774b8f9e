"""Source text: read, cut into pieces and joined again, with the origin of every line kept."""

from __future__ import annotations

import bisect
import errno
import functools
import os
import re
import zipimport
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Final, NamedTuple

from clraw._base.errors import BuildError, Diagnostic

MAX_NBYTES = 64 << 20
HEADER_NAME = re.compile(r'"[^"]+"|<[^>]+>')  # compilers ignore what follows it, such as a `;`


def source_error(file: str, line: int, message: str) -> BuildError:
    """The error for source that cannot be handed to a driver. Line 0 means the whole file."""
    place = f"{file}:{line}" if line else file
    return BuildError(f"{place}: {message}", [Diagnostic(file, line, 0, message)])


def read_file(path: str | os.PathLike[str]) -> bytes:
    """A file's bytes. One that is too large, or has no end, is a BuildError."""
    name = os.fsdecode(path)
    try:
        with open(name, "rb") as file:
            data = file.read(MAX_NBYTES + 1)
    except NotADirectoryError:
        data = _read_zipped(os.path.abspath(name))
    if len(data) > MAX_NBYTES:
        raise source_error(name, 0, f"the file is too large: over {MAX_NBYTES >> 20} MiB")
    return data


def _read_zipped(name: str) -> bytes:
    """A file of a zipped package, under the name that `importlib.resources` gives it."""
    try:
        return zipimport.zipimporter(os.path.dirname(name)).get_data(name)
    except (ImportError, OSError):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name) from None


def decode(data: bytes, name: str) -> str:
    """A file's text, cleaned up. Bytes that are not UTF-8 are harmless in comments."""
    if b"\0" in data:
        cause = "it holds NUL bytes, as UTF-16, UTF-32 and binary files do"
        raise source_error(name, 0, f"the file is not UTF-8 text: {cause}. Save it as UTF-8")
    return clean(data.decode(errors="replace"))


def clean(text: str) -> str:
    """The text with no BOM and no lone surrogate, and with every line ended by a plain newline."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    text = text.encode(errors="replace").decode()
    return text if text.endswith("\n") else text + "\n"


# Literals are matched only so that nothing inside them opens a comment. A continuation may come
# anywhere, even between the two characters that open or close one.
_COMMENT_OR_LITERAL = r"""(?x)
      / (?:\\\n)* / (?:.*\\\n)* .*
    | / (?:\\\n)* \* (?s:.*?) (?: \* (?:\\\n)* / | \Z )
    | " [^"\\\n]* (?: \\[\s\S] [^"\\\n]* )* "?
    | ' [^'\\\n]* (?: \\[\s\S] [^'\\\n]* )* '?
"""


def comments(text: str) -> Iterator[re.Match[str]]:
    return (match for match in re.finditer(_COMMENT_OR_LITERAL, text) if match[0][0] == "/")


def blank_comments(text: str, keep_lines: bool = False) -> str:
    """The text with a space for every character of a comment, by default its newlines too."""

    def blank(match: re.Match[str]) -> str:
        if match[0][0] != "/":
            return match[0]
        return re.sub(".", " ", match[0]) if keep_lines else " " * len(match[0])

    return re.sub(_COMMENT_OR_LITERAL, blank, text)


def plain_comments(text: str) -> str:
    """The text with only printable ASCII in its comments, since GLSL compilers may want that."""
    unprintable = re.compile(r"[^\t\n -~]")

    def plain(match: re.Match[str]) -> str:
        return unprintable.sub("_", match[0]) if match[0][0] == "/" else match[0]

    return re.sub(_COMMENT_OR_LITERAL, plain, text) if unprintable.search(text) else text


class File(NamedTuple):
    """Text as it was written, from line `first_line` of `name`. That is 0 for generated text."""

    name: str
    text: str
    first_line: int = 1


class Piece(NamedTuple):
    """Whole lines for the driver. They come from `file`, after its first `skipped` lines."""

    text: str
    file: File
    skipped: int

    def place(self, line: int) -> tuple[str, int]:
        """The file and line behind one of its lines, counted from 1."""
        return self.file.name, self.file.first_line + self.skipped + line - 1


class _Run(NamedTuple):
    """Where a Piece came from, and the `line` of the joined text at which it starts."""

    line: int
    file: File
    skipped: int


class Source:
    """One self-contained text for a driver, which knows the origin of each of its lines."""

    def __init__(self, name: str, text: str, runs: Iterable[_Run]) -> None:
        self.name: Final = name  # the main file's
        self.text: Final = text  # what the driver gets, which ends in a newline
        self._runs = tuple(runs)

    @classmethod
    def of(cls, file: File) -> Source:
        """One file, as it is."""
        return cls.join(file.name, [Piece(file.text, file, 0)])

    @classmethod
    def join(cls, name: str, pieces: Iterable[Piece]) -> Source:
        texts = []
        runs: list[_Run] = []
        line, following = 1, None
        for text, file, skipped in pieces:
            if not text:
                continue
            if (file, skipped) != following:
                runs.append(_Run(line, file, skipped))
            texts.append(text)
            count = text.count("\n")
            line, following = line + count, (file, skipped + count)
        if not texts:
            return cls.join(name, [Piece("\n", File(name, "\n", 0), 0)])
        return cls(name, "".join(texts), runs)

    @functools.cached_property
    def line_count(self) -> int:
        return self.text.count("\n")

    @property
    def files(self) -> list[File]:
        return list(dict.fromkeys(run.file for run in self._runs))

    @functools.cached_property
    def _lines(self) -> dict[File, list[str]]:
        return {file: file.text.split("\n") for file in self.files}

    def origin(self, line: int) -> tuple[str, int, str]:
        """The file, line and original text behind a line of `text`, counted from 1.

        A line that `edited` added is line 0 of the main file.
        """
        if not 1 <= line <= self.line_count:
            raise IndexError(f"line {line} is outside the source's {self.line_count} lines")
        file, skipped = self._locate(line)
        return file.name, file.first_line and file.first_line + skipped, self._lines[file][skipped]

    def place(self, line: int) -> tuple[str, int]:
        return self.origin(line)[:2]

    def _locate(self, line: int) -> tuple[File, int]:
        run = self._runs[bisect.bisect(self._runs, line, key=lambda run: run.line) - 1]
        return run.file, run.skipped + line - run.line

    def edited(self, start: int, end: int, replacement: str) -> Source:
        """A copy with `text[start:end]` replaced. What is left of a line keeps its origin."""
        text = self.text
        if not 0 <= start <= end <= len(text):
            raise IndexError(f"{start}:{end} is outside the source's {len(text)} characters")
        first = text.count("\n", 0, start) + 1
        last = first + text.count("\n", start, end)
        head = text[text.rfind("\n", 0, start) + 1 : start]
        tail = text[end : text.find("\n", end) + 1]
        changed = head + replacement + tail
        added = File(self.name, changed and clean(changed), 0)
        lines = added.text.split("\n")[:-1]
        middle = [Piece(line + "\n", added, index) for index, line in enumerate(lines)]
        # An empty tail is a line of its own, unless its line began before the edit's end.
        if tail and (tail != "\n" or end == 0 or text[end - 1] == "\n"):
            middle[-1] = Piece(middle[-1].text, *self._locate(last))
        if head:
            middle[0] = Piece(middle[0].text, *self._locate(first))
        old = text.split("\n")
        before, after = self._pieces(old, 1, first), self._pieces(old, last + 1, len(old))
        return Source.join(self.name, [*before, *middle, *after])

    def with_text(self, text: str) -> Source:
        """A copy with other text, which has the same number of lines."""
        return Source(self.name, text, self._runs)

    def with_replacements(self, edits: Iterable[tuple[int, int, str]]) -> Source:
        """Like `edited` for each of many replacements that hold no newline, in one pass."""
        text, done, pieces = self.text, 0, []
        for start, end, words in sorted(edits):
            pieces += [text[done:start], words, "\n" * text.count("\n", start, end)]
            done = end
        return self.with_text("".join([*pieces, text[done:]]))

    def _pieces(self, lines: list[str], start: int, stop: int) -> Iterator[Piece]:
        ends = [*(run.line for run in self._runs[1:]), stop]
        for run, end in zip(self._runs, ends, strict=True):
            first = max(run.line, start)
            if kept := lines[first - 1 : min(end, stop) - 1]:
                yield Piece("\n".join(kept) + "\n", run.file, run.skipped + first - run.line)

    def to_data(self) -> dict[str, Any]:
        """Plain data for JSON, which `from_data` takes back."""
        numbers: dict[File, int] = {}
        runs = [
            [line, numbers.setdefault(file, len(numbers)), skipped]
            for line, file, skipped in self._runs
        ]
        files = [list(file) for file in numbers]
        return {"name": self.name, "text": self.text, "files": files, "runs": runs}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Source:
        """The inverse of `to_data`. Raises ValueError if some line has no origin."""
        files = dict(enumerate(File(*fields) for fields in data["files"]))
        lengths = {number: file.text.count("\n") + 1 for number, file in files.items()}
        text, starts = data["text"], [line for line, _, _ in data["runs"]]
        if starts[:1] != [1] or not text.endswith("\n"):
            raise ValueError("the source is incomplete")
        ends = [*starts[1:], text.count("\n") + 1]
        runs = []
        for (line, number, skipped), end in zip(data["runs"], ends, strict=True):
            if not 0 <= skipped <= skipped + end - line <= lengths.get(number, -1):
                raise ValueError(f"line {line} of the source is outside its file")
            runs.append(_Run(line, files[number], skipped))
        return cls(data["name"], text, runs)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Source):
            return NotImplemented
        return (self.name, self.text, self._runs) == (other.name, other.text, other._runs)

    def __hash__(self) -> int:
        return hash((self.name, self.text))

    def __repr__(self) -> str:
        return f"<Source {self.name!r}, {self.line_count} lines>"
