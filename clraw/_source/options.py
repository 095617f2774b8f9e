"""An OpenCL compiler's flags: checking them, and reading those that the preprocessor needs."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from clraw._source.text import source_error

Options: TypeAlias = str | Sequence[str | os.PathLike[str]]

_FLAG = re.compile(r'(?<!\S)-([DUI])\s*((?:[^\s"]|"[^"]*"?)+)')
_QUOTES = re.compile(r"""["'\\]""")


def checked_options(options: Options) -> str:
    """The flags as one string. In a list, the value of `-D` or `-I` may have spaces."""
    if isinstance(options, list | tuple) and all(isinstance(o, str | os.PathLike) for o in options):
        words = list(map(os.fspath, options))
        options = " ".join(map(_quoted_value, ["", *words], words))
    if not isinstance(options, str) or "\0" in options:
        raise TypeError(f"options are compiler flags, in a str or a list of str, got {options!r}")
    if options.split()[-1:] in (["-D"], ["-I"]):  # PoCL segfaults
        raise source_error("<options>", 0, f"the last flag of {options!r} lacks its value")
    return options


def _quoted_value(previous: str, word: str) -> str:
    """A list's item may be several flags, or one whose value has spaces."""
    flag, value = ("", word) if previous in ("-D", "-I") else (word[:2], word[2:].strip())
    is_one_value = not flag or (flag in ("-D", "-I") and " -" not in value)
    return f'{flag}"{value}"' if is_one_value and " " in value and '"' not in value else word


def include_flags(options: str) -> list[str]:
    """The folders of the `-I` flags."""
    return [value.replace('"', "") for flag, value in _FLAG.findall(options) if flag == "I"]


def forces_includes(options: str) -> bool:
    """Whether the flags bring in files that clraw does not read, and so no cache key covers."""
    return bool(re.search(r"-include|-imacros|@", options))


def flagged_names(options: str) -> list[str]:
    """The macros that `-D` flags define."""
    values = (value for flag, value in _FLAG.findall(options) if flag == "D")
    return [re.split("[=(]", value.strip('"'))[0] for value in values]


def macro_flags(options: str, ask_driver: Callable[[str], str | None]) -> Iterator[str]:
    """The `-D` and `-U` flags as directives. Drivers differ on quotes, so those are asked about."""
    for flag, value in _FLAG.findall(options):
        name, equals, text = value.replace('"', "").partition("=")
        if flag == "U":
            yield f"#undef {name}"
        elif flag == "D":
            told = ask_driver(name) if _QUOTES.search(value) and name.isidentifier() else None
            yield f"#define {name} {told or (text if equals else 1)}"


def other_flags(options: str) -> str:
    """The flags whose effect on macros only the driver knows."""

    def kept(flag: re.Match[str]) -> str:
        return flag[0] if flag[1] == "D" and _QUOTES.search(flag[2]) else ""

    return _FLAG.sub(kept, options).strip()
