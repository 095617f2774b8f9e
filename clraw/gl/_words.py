"""Large copies and fills as shaders. NVIDIA's own calls for them take 15 to 40 times as long."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING

from clraw._core.lifetime import Handle
from clraw._core.recipe import from_text
from clraw.api import opengl as g
from clraw.gl._building import link, with_version

if TYPE_CHECKING:
    from clraw.gl._context import Context

_GROUP_WORDS = 1024
_STEP_NBYTES = 64 << 20  # which any device can bind and cover

_SHADER = """
layout(local_size_x = 128) in;
layout(std430, binding = 0) writeonly buffer Target { uint target[]; };
layout(std430, binding = 1) readonly buffer Source { uint source[]; };
layout(location = 0) uniform uvec3 job;  // words, the first target, the first source or the value

void main() {
    uint first = gl_WorkGroupID.x * 1024u + gl_LocalInvocationID.x, words[8];
    for (uint turn = 0u; turn < 8u; turn++)
        words[turn] = WORD(min(first + turn * 128u, job.x - 1u));
    for (uint turn = 0u; turn < 8u; turn++)
        if (first + turn * 128u < job.x) target[job.y + first + turn * 128u] = words[turn];
}
"""


def copy_words(
    context: Context, target: Handle, at: int, source: Handle, source_at: int, nbytes: int
) -> None:
    """A job. Offsets and sizes are multiples of 4, here and in `fill_words`."""
    program = _use(context, "source[job.z + (index)]")
    for done in range(0, nbytes, _STEP_NBYTES):
        step = min(_STEP_NBYTES, nbytes - done)
        first = _bind(context, 0, target, at + done, step)
        source_first = _bind(context, 1, source, source_at + done, step)
        _dispatch(context, program, step // 4, first, source_first)
    context._gl.glMemoryBarrier(g.GL_ALL_BARRIER_BITS)


def fill_words(context: Context, target: Handle, at: int, word: int, nbytes: int) -> None:
    """A job."""
    program = _use(context, "job.z")
    for done in range(0, nbytes, _STEP_NBYTES):
        step = min(_STEP_NBYTES, nbytes - done)
        _dispatch(context, program, step // 4, _bind(context, 0, target, at + done, step), word)
    context._gl.glMemoryBarrier(g.GL_ALL_BARRIER_BITS)


def _use(context: Context, word: str) -> int:
    # Not kernels, whose launches a recording would catch, and which would keep their context alive.
    if (program := context._word_programs.get(word)) is None:
        (part,) = from_text("glsl", _SHADER, {"WORD(index)": word}).parts
        linked = link(context, with_version(part.source, context.device))
        program = context._word_programs[word] = linked.handle
    bindings = context._bindings
    bindings.left_by = None
    if not bindings.are_private:  # nobody expects a copy to change what raw calls have bound
        bindings.save_program()
        for point in (0, 1):
            bindings.save_range("SHADER_STORAGE", point)
    context._gl.glUseProgram(program.value)
    return program.value


def _bind(context: Context, point: int, buffer: Handle, at: int, nbytes: int) -> int:
    """Bind from where the device allows, and return how many words that is before `at`."""
    lead: int = at % context._alignments["SHADER_STORAGE"]
    place = buffer.value, at - lead, lead + nbytes
    context._gl.glBindBufferRange(g.GL_SHADER_STORAGE_BUFFER, point, *place)
    return lead // 4


def _dispatch(context: Context, program: int, count: int, first: int, other: int) -> None:
    context._gl.glProgramUniform3uiv(program, 0, 1, (ctypes.c_uint32 * 3)(count, first, other))
    context._gl.glDispatchCompute(-(-count // _GROUP_WORDS), 1, 1)
