"""Edits to a program's text that avoid faults of PoCL. Oclgrind shares one of them."""

import re
from collections.abc import Iterable
from itertools import chain

from clraw._source.text import Source
from clraw.cl._signatures.declarations import Declarations
from clraw.cl._signatures.reflection import ReportedParam, Typedefs

# The optimiser takes a `local` variable whose address goes nowhere else to be unchanged by a
# barrier. An annotation holds the address, and costs nothing when the kernel runs.
_ANNOTATION = '__attribute__((annotate("shared"))) '
_LOCAL_POINTER = re.compile(r"\*\s*(?:volatile\s+)?((?:__)?local)\s+\w+\s*[;,\[]")
_ACCESS = "(?:__)?(?:read_only|write_only|read_write)"
_PARAMETER = rf"\b(?:{_ACCESS}\s+)?(\w+)(?=\s+(?:const\s+)?(\w+)\s*[,)])"  # its type and name


def with_shared_locals(source: Source, code: Source, declarations: Declarations) -> Source:
    """The program with an annotation on each `local` variable. `code` is `source`, preprocessed."""
    words = {"local", "__local", *declarations.typedefs_with("local")}
    mention = re.compile(rf"\b(?:{'|'.join(words)})\b")
    places = set[int]()
    for function in chain.from_iterable(declarations.functions.values()):
        body = declarations.text, function.start, function.end
        if mention.search(*body):
            places.update(found.start(1) for found in _LOCAL_POINTER.finditer(*body))
            for at, *forms in declarations.variables(function):
                if any("local" in one.qualifiers and not one.pointers for one in forms):
                    places.add(at)
    return _edited(source, code, [(at, at, _ANNOTATION) for at in places])


def with_built_in_types(
    code: Source, params: Iterable[ReportedParam], typedefs: Typedefs
) -> Source:
    """Preprocessed code with built-in types in the declarations of these images and samplers."""
    spellings: dict[tuple[str, ...], str] = {
        (param.type, param.name): f"{param.access} {meaning}"
        for param in params
        if isinstance(meaning := typedefs.get(param.element), str)
    }
    return code.with_replacements(
        (*match.span(), spellings[match.groups()])
        for match in re.finditer(_PARAMETER, code.text)
        if match.groups() in spellings
    )


def _edited(source: Source, code: Source, insertions: list[tuple[int, int, str]]) -> Source:
    """Insert into `source` if no macro comes before a place in its line, and else into `code`.

    The compiler's warnings are best about the text as it was written.
    """
    starts = [0, *(found.end() for found in re.finditer("\n", source.text))]
    moved, line, done = [], 0, 0
    for at, _, words in sorted(insertions):
        line, done = line + code.text.count("\n", done, at), at
        before = code.text[code.text.rfind("\n", 0, at) + 1 : at]
        place = starts[line] + len(before)
        if source.text[starts[line] : place].split() != before.split():
            return code.with_replacements(insertions)
        moved.append((place, place, words))
    return source.with_replacements(moved) if moved else source
