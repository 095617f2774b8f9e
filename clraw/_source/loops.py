"""The loops and branches in hand-written text, for the faults that llvmpipe has in them.

Each function takes `code`, which is OpenCL C or GLSL after preprocessing.
"""

import re
from collections.abc import Collection, Iterator

Edit = tuple[int, int, str]

LOOP = re.compile(r"\b(?:for|while|goto)\b")
_ENDLESS = re.compile(r"\s*(?:true|1)?\s*")
_DECLARATION = re.compile(r"\s*\w+\s+\w+\s*=[^=]")
# An index, a pointer, or a call that is not known to be arithmetic.
_MAY_LOAD = re.compile(r"\[|->|(?:^|[^\w\s)])\s*\*|\b(?!(?:u?int|float|min|max|length)\b)\w+\s*\(")


def first_exits(code: str, always: str, memory: Collection[str] = ()) -> Iterator[Edit]:
    """Give each loop that may load before its first exit an earlier one, which is never taken.

    `always` is true, as no compiler can tell. `memory` has the names that load by themselves.
    Other loops are left alone, so that they can still be unrolled.
    """
    for found in re.finditer(r"\bdo\b", code):
        yield found.end(), found.end(), f" if (!({always})) break; else "
    closing = closing_brackets(code)
    for found in re.finditer(r"\b(for|while)\s*\(", code):
        start, end = found.end(), closing.get(found.end() - 1)
        if end is None or (found[1] == "for" and code.count(";", start, end) != 2):
            continue  # it is invalid, or has a statement inside an expression
        if found[1] == "for":
            start, end = code.index(";", start) + 1, code.rindex(";", start, end)
        test = code[start:end]
        may_load = _MAY_LOAD.search(test) or any(word in memory for word in re.split(r"\W", test))
        if _ENDLESS.fullmatch(test):
            yield start, end, always
        elif may_load and not _DECLARATION.match(test):
            yield start, start, f"{always} ? ("
            yield end, end, ") : false"


def closing_brackets(code: str) -> dict[int, int]:
    """Where each round or square bracket closes, by where it opens."""
    closing, opened = {}, []
    for found in re.finditer(r"[][()]", code):
        if found[0] in "([":
            opened.append(found.start())
        elif opened and code[opened[-1]] + found[0] in ("()", "[]"):
            closing[opened.pop()] = found.start()
    return closing
