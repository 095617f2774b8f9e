"""Edits to a hand-written shader that avoid the faults of Mesa's GLSL compiler."""

import re
from collections.abc import Iterator
from itertools import chain

from clraw._source.loops import LOOP, Edit
from clraw._types.dtypes import i64, u64
from clraw.gl._glsl.functions import Functions
from clraw.gl._glsl.operands import CHOICES, calls_of, hiding, operands_of, scalars_in, through
from clraw.gl._glsl.scanner import Declaration, Shader
from clraw.gl._glsl.tokens import Statement, levels, split, text_at, words_in

# Mesa moves a load to where its value is used, past a bare barrier or a store to another block. It
# moves none past a loop, and a later pass deletes this one. The first build has given the warnings.
HEADING = """\
#pragma warning(off)
void clraw_barrier() { memoryBarrierShared(); barrier(); }
void clraw_order() { do {} while (false); }
"""


def with_safe_integers(shader: Shader) -> Shader:
    """Hide the 64-bit operands of min, max, clamp and comparisons.

    The compiler crashes on the constants of nested min and max, and takes a negative int that was
    widened to be greater than any constant.
    """
    if "extension" not in shader.code.text or i64 not in (scalars := scalars_in(shader.code.text)):
        return shader
    functions = Functions(shader)
    chosen = (split(bracket.inside, ",") for _, bracket in calls_of(CHOICES, functions))
    of_vectors = ("lessThan", "lessThanEqual", "greaterThan", "greaterThanEqual")
    compared = (split(bracket.inside, ",") for _, bracket in calls_of(of_vectors, functions))
    operands = chain(*chosen, *compared, *operands_of(("<", "<=", ">", ">="), functions))
    if not (edits := list(through("clraw_hide", operands))):
        return shader
    return shader.edited(edits, hiding(scalars, (i64, u64), is_es=False))


def ordering(shader: Shader, functions: Functions) -> list[Edit]:
    """The edits that keep loads in their place. They use `HEADING`."""
    barriers = re.finditer(r"\bbarrier(?=\s*\(\s*\))", shader.code.text)
    is_own = "barrier" in functions.uses
    edits = [(*found.span(), "clraw_barrier") for found in barriers if not is_own]
    blocks = shader.aliased_blocks
    written = {name for block in blocks if not block.readonly for name in block.names}
    if blocks and (places := _around_uses(written, shader, functions)):
        edits += [(at, at, " clraw_order(); ") for at in places]
        edits += [edit for block in blocks for edit in _without_readonly(block)]
    return edits


def _around_uses(names: set[str], shader: Shader, functions: Functions) -> set[int]:
    """Where a statement can go, before and after each one that uses any of these names."""
    places, uses = set(), []
    for function, block in functions.blocks:
        follows_use = False
        for statement in block:
            if is_use := not names.isdisjoint(words_in(statement.terms)):
                uses.append((function, statement.last))
            if (is_use or follows_use) and _stands_alone(statement):
                places.add([*statement.terms, statement.last][0].start)
                follows_use = False
            follows_use |= is_use
        if follows_use:
            places.add(block[-1].last.end)
    text = shader.code.text
    match uses:
        case [("main", last)] if not (LOOP.search(text) or text[last.start :].strip("; }\t\n")):
            return set()  # no load comes after the only store
    return places


def _stands_alone(statement: Statement) -> bool:
    """Whether it neither continues the statement before it, nor may be the first in a switch."""
    first, terms, last = text_at(statement.terms, 0), *statement
    may_end_do = first == "while" and len(terms) == 2 and last.text == ";"
    return not (may_end_do or first in ("else", "case", "default"))


def _without_readonly(block: Declaration) -> Iterator[Edit]:
    """Mesa takes what is `readonly` to be constant."""
    words = (term for level in levels(block.terms) for term in level)
    return ((word.start, word.end, " ") for word in words if word.text == "readonly")
