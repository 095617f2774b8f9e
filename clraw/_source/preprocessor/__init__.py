"""The preprocessor of OpenCL C and GLSL, which every reader of their text goes through."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from clraw._source.request import Language
from clraw._source.text import Source, blank_comments

if TYPE_CHECKING:
    from clraw._source.preprocessor.directives import Directives

# A driver's own macros. It takes names, or calls such as `__has_attribute(aligned)`, and then the
# compiler's flags or the `#version` line. It gives the text of each, or None if that is undefined.
Ask: TypeAlias = Callable[[Sequence[str], str], Mapping[str, str | None]]

_KEPT_RESULTS = 8
_MAY_HAVE_MACROS = r"#(?!(?:version|extension|pragma) [^/\n]*\n)|\\|__[A-Z]"


class Preprocessor:
    """Preprocesses for the device that `target` names. With no `ask`, it assumes a plain one."""

    def __init__(self, language: Language, ask: Ask | None = None, target: str = "") -> None:
        self.language, self._ask, self._target = language, ask, target
        self._results: dict[tuple[Source, str], Source] = {}

    def run(self, source: Source, options: str = "") -> Source:
        """The text that the compiler proper sees, with the same lines and origins.

        Only the directives that are meant for the compiler stay, such as `#version` and `#pragma`.
        Raises BuildError for a malformed condition or macro call, or if macros expand too far.
        """
        if (code := self._results.get((source, options))) is None:
            if options or re.search(_MAY_HAVE_MACROS, source.text):
                text = self.start(options).preprocess(source.text, source.place)
            else:  # which spares a small kernel the time to load the rest
                text = blank_comments(source.text, keep_lines=True)
            if len(self._results) >= _KEPT_RESULTS:
                self._results = {}
            code = self._results[source, options] = source.with_text(text)
        return code

    def start(self, options: str) -> Directives:
        """The state before a source's first line."""
        from clraw._source.preprocessor.directives import Directives
        from clraw._source.preprocessor.predefined import Predefined

        return Directives(Predefined(self.language, self._ask, self._target, options), options)


def tokens_of(code: Source) -> list[str]:
    """The tokens of preprocessed text, other than those of its directives."""
    from clraw._source.preprocessor.tokens import DIRECTIVE, visible_tokens

    return visible_tokens(DIRECTIVE.sub("", code.text))
