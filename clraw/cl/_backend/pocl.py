"""Edits to a program's text that avoid faults of PoCL. Oclgrind shares one of them."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from clraw._source.text import Source
from clraw.cl._backend.reading import Reading, remembered
from clraw.cl._signatures.reflection import ReportedParam, Typedefs

# The optimiser takes a `local` variable whose address goes nowhere else to be unchanged by a
# barrier. An annotation holds the address, and costs nothing when the kernel runs.
_ANNOTATION = '__attribute__((annotate("shared"))) '
_LOCAL_POINTER = r"\*\s*(?:volatile\s+)?((?:__)?local)\s+\w+\s*[;,\[]"
_ACCESS = "(?:__)?(?:read_only|write_only|read_write)"
_PARAMETER = rf"\b(?:{_ACCESS}\s+)?(\w+)(?=\s+(?:const\s+)?(\w+)\s*[,)])"  # its type and name


def with_shared_locals(reading: Reading) -> Source:
    """The program with an annotation on each `local` variable."""
    as_written, places = remembered([reading], "local variables", lambda: _places(reading))
    text = reading.source if as_written else reading.code
    return text.with_replacements((at, at, _ANNOTATION) for at in places) if places else text


def _places(reading: Reading) -> tuple[bool, list[int]]:
    """Whether they can be annotated in the text as written, which warnings suit best, and where."""
    places = sorted(_local_declarations(reading))
    moved = [reading.place_in_source(at, from_end=False) for at in places]
    return (False, places) if None in moved else (True, [at for at in moved if at is not None])


def _local_declarations(reading: Reading) -> Iterator[int]:
    declarations = reading.declarations
    words = {"local", "__local", *declarations.typedefs_with("local")}
    mention = re.compile(rf"\b(?:{'|'.join(words)})\b")
    for function in chain.from_iterable(declarations.functions.values()):
        body = declarations.text, function.start, function.end
        if mention.search(*body):
            yield from (found.start(1) for found in re.compile(_LOCAL_POINTER).finditer(*body))
            for statement in declarations.statements(function):
                forms = chain.from_iterable(statement.variables)
                if any("local" in one.qualifiers and not one.pointers for one in forms):
                    yield statement.start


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
