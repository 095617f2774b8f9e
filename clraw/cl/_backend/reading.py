"""A part of a program as clraw's own readers see it. Nothing is done until one of them asks."""

import bisect
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from clraw._source.preprocessor import Preprocessor
from clraw._source.text import Source, blank_comments
from clraw.cl._backend.probes import Build, Probes

if TYPE_CHECKING:
    from clraw.cl._signatures.declarations import Declarations

_Fact = TypeVar("_Fact")
_WIDEST = 1000  # characters of a line that are compared, so that a long line takes linear time
_POINTER = r"(?:global|constant|local)\s[\w\s]{,99}\*[\w\s]{,99}?(\w++)\s*[,)]"  # a parameter
# These are errors unless a loop follows, and the driver would print them on stderr.
_LOOP_HINT = r"\s*#[\s\\]*pragma[\s\\]+(?:(?:GCC[\s\\]+)?(?:no)?unroll|clang[\s\\]+loop)"


class Reading:
    def __init__(
        self, source: Source, options: str, preprocessor: Preprocessor, probes: Probes
    ) -> None:
        self.source, self.options = source, options
        self._preprocessor, self.probes = preprocessor, probes
        self.build_linked: Build | None = None  # with another text in this part's place

    @functools.cached_property
    def code(self) -> Source:
        return self._preprocessor.run(self.source, self.options)

    @functools.cached_property
    def declarations(self) -> "Declarations":
        from clraw.cl._signatures.declarations import Declarations

        return Declarations(self.code.text)

    def may_have(self, word: str) -> bool:
        """Whether the preprocessed code may hold a word. Only pasting can hide it in the text."""
        text = f"{self.options}\n{self.source.text}"
        if re.search(rf"{word}\b", text):
            return True
        may_hide = re.search(r"##|\w\\\n", text)
        return bool(may_hide) and remembered(
            [self], f"has {word}", lambda: bool(re.search(rf"{word}\b", self.code.text))
        )

    def may_have_arrays(self) -> bool:
        """Whether any square bracket does more than index a pointer that is a parameter."""
        text = blank_comments(f"{self.options}\n{self.source.text}".replace("\\\n", ""))
        indexed = set(re.findall(r"(?:\b(\w++)\s*+)?\[", text))
        is_declared = re.search(r"\w\s++\w++\s*+\[|,\s*+\w++\s*+\[[^][]*+\]\s*+[;,=]", text)
        return bool(is_declared or indexed.difference(re.findall(_POINTER, text)))

    def evaluate(self, groups: Mapping[str, list[str]], definitions: str) -> dict[str, list[int]]:
        """The values of each group of constant expressions that compiles at the end of the part."""
        if not groups:
            return {}
        # The names in the questions come from preprocessed code, so no macro may change them again.
        words = set(re.findall(r"\w+", " ".join(map(" ".join, groups.values()))))
        macros = words.intersection(re.findall(r"#\s*define\s+(\w+)", self.source.text))
        after = "".join(f"\n#undef {name}" for name in sorted(macros)) + f"\n{definitions}"
        # The compiler gets the text as written, and so chooses the branches itself.
        found = self.probes.constants(self._without_bodies() + after, self.options, groups)
        rest = {name: group for name, group in groups.items() if name not in found}
        whole = self.source.text + after
        return found | self.probes.constants(whole, self.options, rest, self.build_linked)

    def _without_bodies(self) -> str:
        """The source with only directives in its functions, which is quick to build."""
        text, pieces, done = blank_comments(self.source.text), [], 0
        functions = (one for each in self.declarations.functions.values() for one in each)
        for function in sorted(functions, key=lambda one: one.start):
            start, end = (
                self.place_in_source(function.start - 1),
                self.place_in_source(function.end - 1),
            )
            if start is None or end is None or function.is_constexpr:
                continue
            if text[start] + text[end] == "{}" and done <= start < end:
                directives = re.findall(r"(?m)^[ \t]*#(?:.*\\\n)*.*", text[start:end])
                kept = (line for line in directives if not re.match(_LOOP_HINT, line))
                pieces += [text[done : start + 1], *kept]
                done = end
        return "\n".join([*pieces, text[done:]])

    def place_in_source(self, at: int, *, from_end: bool = True) -> int | None:
        """Where a character of `code` is written, unless macros in its line hide that."""
        in_code, in_source = self._line_starts
        line = bisect.bisect(in_code, at) - 1
        if line + 1 >= min(len(in_code), len(in_source)):
            return None
        code, source = self.code.text, self.source.text
        before, after = at - in_code[line], in_code[line + 1] - at
        start, end = in_source[line : line + 2]
        if (
            before <= _WIDEST
            and source[start : start + before].split() == code[at - before : at].split()
        ):
            return start + before if start + before < end else None
        if (
            from_end
            and after <= min(_WIDEST, end - start)
            and source[end - after : end] == code[at : at + after]
        ):
            return end - after
        return None

    @functools.cached_property
    def _line_starts(self) -> list[list[int]]:
        texts = self.code.text, self.source.text
        return [[0, *(found.end() for found in re.finditer("\n", text))] for text in texts]


def remembered(readings: Sequence[Reading], subject: str, find: Callable[[], _Fact]) -> _Fact:
    """Plain data about some parts, which a later process gets without preprocessing them."""
    options = "\n".join(reading.options for reading in readings)
    texts = (reading.source.text for reading in readings)
    return readings[0].probes.remembered(find, options, subject, *texts)
