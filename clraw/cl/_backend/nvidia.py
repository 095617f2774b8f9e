"""Keeps NVIDIA's assembler from dropping the sign of an operand of `min` or `max`.

From the H100 on, it makes one instruction of two such operations, and `max(max(-a, b), c)` gives
`max(max(a, b), c)`. A program's binary is PTX text, where every way to write that looks alike.
"""

import re

from clraw._base.lifetime import Handle
from clraw.cl._backend import building
from clraw.cl._backend.executable import Executable
from clraw.cl._backend.queue import CommandQueue
from clraw.cl._backend.rebuilt import Rebuilt

_FIRST_FAULTY_TARGET = 90
_NEGATION = re.compile(rb"\tneg\.s32\s+(%\w+), (%\w+);")
# A subtraction from a zero that the assembler cannot see.
_SUBTRACTION = (
    b"\t{ .reg .b32 clraw_a, clraw_b; mov.u32 clraw_a, %%lanemask_eq; "
    b"mov.u32 clraw_b, %%lanemask_lt; and.b32 clraw_a, clraw_a, clraw_b; sub.s32 %b, clraw_a, %b; }"
)


def with_signs_kept(
    queue: CommandQueue, program: Handle, kernels: list[Executable]
) -> list[Executable]:
    """The kernels, or those of a second build if the program has the fault."""
    ptx = building.binary_of(program)
    if (corrected := corrected_ptx(ptx)) == ptx:
        return kernels
    second = building.build_binary(queue, corrected, "")
    return [Rebuilt(second, kernel) for kernel in kernels]


def corrected_ptx(ptx: bytes) -> bytes:
    target = re.search(rb"(?m)^\.target sm_(\d+)", ptx)
    if not target or int(target[1]) < _FIRST_FAULTY_TARGET:
        return ptx
    return b"".join(
        map(_corrected_function, re.split(rb"(?m)^(?=\.(?:entry|func|visible|weak))", ptx))
    )


def _corrected_function(ptx: bytes) -> bytes:
    compared = re.findall(rb"\t(?:min|max)\.[su]32\s+%\w+,([^;]*)", ptx)
    if len(compared) < 2:
        return ptx
    operands = set(re.findall(rb"%\w+", b"".join(compared)))
    moves = re.findall(rb"\tmov\.[bsu]32\s+(%\w+), (%\w+);", ptx)
    operands |= {source for target, source in moves if target in operands}
    return _NEGATION.sub(
        lambda found: _SUBTRACTION % found.groups() if found[1] in operands else found[0], ptx
    )
