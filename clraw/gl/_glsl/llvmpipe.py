"""A hand-written shader in a form that llvmpipe runs correctly, or reports that it could not.

`lang/_lower/quirks/llvmpipe.py` describes the faults. The user's lines keep their numbers.
"""

import re
from collections.abc import Iterable, Iterator

from clraw._runtime.loop_limit import CHECK, SLOT, STATUS, has_loops
from clraw._source.features import LLVMPIPE_LOCAL_X
from clraw._source.loops import Edit, closing_brackets, first_exits
from clraw._source.text import Source, blank_comments
from clraw.gl._glsl.scanner import Declaration, scan
from clraw.gl._thread.device import Device

HIDDEN = STATUS._replace(space="SHADER_STORAGE"), SLOT._replace(space="value")
HIDDEN_KEYS = ("SHADER_STORAGE", "clraw_block"), ("value", SLOT.name)

_EXTENSIONS = """\
#extension GL_ARB_shader_storage_buffer_object : enable
#extension GL_ARB_shading_language_420pack : enable
#extension GL_ARB_gpu_shader5 : enable
"""
# The build of the user's own text has given the warnings. Mesa moves loads past a bare barrier.
_BEFORE_ALL = """\
#pragma warning(off)
void clraw_barrier() { memoryBarrierShared(); barrier(); }
"""
_BEFORE_LOOPS = """\
uniform highp int clraw_slot;
#define main(nothing) clraw_main(nothing)
"""
# The lanes past a group's row run too. They load 0 and store nothing, so they may never finish.
_AFTER_LOOPS = """\
#undef main
layout(std430, binding = {binding}) buffer clraw_block {{ highp int clraw_status[]; }};
void main() {{
    if ({local_x} < gl_WorkGroupSize[0] + uint(clraw_slot >> 31)) clraw_main();
    highp uvec3 clraw_size = gl_NumWorkGroups * gl_WorkGroupSize;
    highp ivec3 clraw_item = ivec3(gl_GlobalInvocationID);
    highp int clraw_axes = clraw_size[2] > 1u ? 3 : clraw_size[1] > 1u ? 2 : 1;
{check}
}}
"""


def needs_rewriting(text: str) -> bool:
    return has_loops(text) or bool(re.search(r"\bbarrier\b", blank_comments(text)))


def rewritings(source: Source, device: Device) -> Iterator[Source]:
    """The texts to try in turn. The last has no edits inside lines, which macros could upset."""
    code, is_checked = blank_comments(source.text), has_loops(source.text)
    edits = [(*found.span(), "clraw_barrier") for found in re.finditer(r"\bbarrier(?=\s*\()", code)]
    if is_checked:
        declared = scan(source.text).declarations
        names, loaded = (
            _names_in(declared),
            _names_in(one for one in declared if one.storage != "uniform"),
        )
        edits += [*first_exits(code, "clraw_slot >= 0", loaded), *_index_copies(code, names)]
    for text in (source.with_replacements(edits), source):
        if is_checked:
            check = CHECK.format(exchange="atomicCompSwap", add="atomicAdd")
            binding = device.max_shader_storage_buffer_bindings - 1  # `link` moves one that clashes
            end = len(text.text)
            text = text.edited(
                end,
                end,
                _AFTER_LOOPS.format(local_x=LLVMPIPE_LOCAL_X, binding=binding, check=check),
            )
        before = _EXTENSIONS * (not device.es) + _BEFORE_ALL + _BEFORE_LOOPS * is_checked
        at = scan(text.text).first_statement
        yield text.edited(at, at, before)


def _names_in(declarations: Iterable[Declaration]) -> set[str]:
    names = set()
    for declared in declarations:
        names |= {declared.name} if declared.type else {one.name for one in declared.members}
    return names


def _index_copies(code: str, memory: set[str]) -> Iterator[Edit]:
    """Index private arrays by a copy that Mesa cannot tell is one. A constant stays constant."""
    closing = closing_brackets(code)
    for found in re.finditer(r"(\b\w+|[])])\s*\[(?![\s\d]*\])", code):
        if found[1] not in memory and (end := closing.get(found.end() - 1)):
            yield found.end() - 1, found.end(), "[bitfieldReverse(bitfieldReverse(("
            yield end, end + 1, ")))]"
