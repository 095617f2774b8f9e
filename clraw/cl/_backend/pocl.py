"""Keeps PoCL's optimiser from treating a kernel's `local` variables as one work-item's own.

It takes a variable whose address goes nowhere else to be unchanged by a barrier. An annotation
holds the address, and costs nothing when the kernel runs.
"""

import re
from collections.abc import Iterator

from clraw._source.loops import closing_brackets
from clraw._source.text import Source, blank_comments

_ANNOTATION = '__attribute__((annotate("shared"))) '
_ALIASES = (
    r"(?m)#[ \t]*define[ \t]+(?P<name>\w+)(?P<words>(?:\\\n|[^;*[{\n\\])*)$",
    r"\btypedef(?P<words>(?:\s+\w+)+)\s+(?P<name>\w+)\s*[;[]",
)
_NAMING = re.compile(r"\s*#\s*\w+\s*$")  # what comes before a macro's own name
_TO_NAME = re.compile(r"(?:[^;*[{#\n]|\\\n|\n(?![ \t]*#))*[;[{]")  # with no `*`, so no pointer


def with_shared_locals(source: Source, options: str) -> Source:
    code = blank_comments(source.text)
    if "local" not in code + options:
        return source
    for at in reversed(list(_declarations(code, _words_for_local(code, options)))):
        # The declaration keeps its columns for error messages, unless its line's number matters.
        column = at - code.rfind("\n", 0, at) - 1
        gap = "" if "__LINE__" in code else "\\\n" + " " * column
        source = source.edited(at, at, _ANNOTATION + gap)
    return source


def _declarations(code: str, words: set[str]) -> Iterator[int]:
    brackets = closing_brackets(code).items()
    for found in re.finditer(rf"\b(?:{'|'.join(words)})\b", code):
        at, declared = found.start(), _TO_NAME.match(code, found.end())
        if not declared or any(start < at < end for start, end in brackets):
            continue  # a pointer, a parameter or a cast
        line = code[code.rfind("\n", 0, at) + 1 : at]
        is_directive = line.lstrip().startswith("#") or "\\\n" in code[: at - len(line)][-2:]
        if not is_directive or not ("\n" in declared[0].replace("\\\n", "") or _NAMING.match(line)):
            yield at


def _words_for_local(code: str, options: str) -> set[str]:
    """The keyword, and the macros and typedefs that hold it."""
    meanings = [  # in parentheses, it is only passed on
        (found["name"], re.findall(r"\w+", re.sub(r"\([^()]*\)", "", found["words"])))
        for pattern in _ALIASES
        for found in re.finditer(pattern, code)
    ]
    meanings += ((name, [word]) for name, word in re.findall(r"-D\s*(\w+)=(\w+)", options))
    words = {"local", "__local"}
    while more := {name for name, meaning in meanings if words.intersection(meaning)} - words:
        words |= more
    return words
