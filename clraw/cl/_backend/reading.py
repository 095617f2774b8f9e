"""A part of a program as clraw's own readers see it. Nothing is done until one of them asks."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from clraw._source.options import other_flags
from clraw._source.preprocessor import Preprocessor
from clraw._source.text import Source, blank_comments
from clraw.cl._backend.probes import Probes

if TYPE_CHECKING:
    from clraw.cl._signatures.declarations import Declarations

_Fact = TypeVar("_Fact")
_POINTER = r"(?:global|constant|local)\s[\w\s]{,99}\*[\w\s]{,99}?(\w++)\s*[,)]"  # a parameter


class Reading:
    def __init__(
        self, source: Source, options: str, preprocessor: Preprocessor, probes: Probes
    ) -> None:
        self.source, self.options = source, options
        self._preprocessor, self.probes = preprocessor, probes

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
        # The first text is quick to build, and other programs with these headers share its answers.
        texts = [
            (self.declarations.without_functions, other_flags(self.options)),
            (self.source.text, self.options),
        ]
        return self.probes.constants(texts, groups, definitions)


def remembered(readings: Sequence[Reading], subject: str, find: Callable[[], _Fact]) -> _Fact:
    """Plain data about some parts, which a later process gets without preprocessing them."""
    options = "\n".join(reading.options for reading in readings)
    texts = (reading.source.text for reading in readings)
    return readings[0].probes.remembered(find, options, subject, *texts)
