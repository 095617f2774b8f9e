"""Finds whether a kernel reads an image as floats or integers, which only its source shows."""

import re
from collections.abc import Iterator

from clraw._types.dtypes import DType, f32, i32, u32, void
from clraw.cl._signatures.members import Term, terms_of

_TYPES: dict[str, DType] = {
    f"{verb}_image{suffix}": dtype
    for verb in ("read", "write")
    for suffix, dtype in {"f": f32, "h": f32, "i": i32, "ui": u32}.items()
}
_SIZES = {f"get_image_{name}" for name in ("width", "height", "depth", "dim")}


class Texels:
    """How the functions in a source text use their image parameters."""

    def __init__(self, text: str, options: str) -> None:
        is_renamed = re.search(r"(define\s|-D)\s*(read|write)_image", f"{text} {options}")
        self._terms = [] if is_renamed else terms_of(text)

    def type_of(self, kernel: str, image: str) -> DType:
        """The type of a channel, or void unless every use is a direct call and they all agree."""
        terms = self._terms
        bodies = [
            body
            for name, params, body in zip(terms, terms[1:], terms[2:], strict=False)
            if name == kernel and params[0] == "(" and body[0] == "{"
        ]
        uses = {use for body in bodies for use in _uses(body, image)} - _SIZES
        types = {_TYPES.get(use, void) for use in uses}
        return types.pop() if len(types) == 1 else void


def _uses(group: Term, name: str, callee: Term = "") -> Iterator[str]:
    """For each mention of `name`, the function whose first argument it is, or else ""."""
    for index, term in enumerate(group):
        if isinstance(term, list):
            yield from _uses(term, name, group[index - 1])
        elif term == name:
            yield callee if index == 1 and isinstance(callee, str) else ""
