"""Dispatch from counts that are on the device, where only a shader can check them."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

from clraw._base.lifetime import Handle
from clraw._types.dtypes import u32, unwrap, void
from clraw.gl._buffer import Buffer

if TYPE_CHECKING:
    from clraw.gl._context import Context

_GUARD = """
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Wanted { uint wanted[3]; };
layout(std430, binding = 1) writeonly buffer Allowed { uint allowed[3]; };
layout(std430, binding = 2) writeonly buffer Refused { uint refused[3]; };
uniform uvec3 limit;

void main() {
    bool fits = all(lessThanEqual(uvec3(wanted[0], wanted[1], wanted[2]), limit));
    for (int axis = 0; axis < 3; axis++) {
        allowed[axis] = fits ? wanted[axis] : 0u;
        if (!fits) refused[axis] = wanted[axis];
    }
}
"""


class Indirect:
    """Three group counts in a buffer. Too many run nothing, and raise at the next wait."""

    def __init__(self, context: Context, kernel_name: str, counts: Buffer) -> None:
        counts._check_context(context)
        if unwrap(counts.dtype)[0] not in (u32, void):
            raise TypeError(f"needs uint32 group counts, got {counts!r}")
        if counts.nbytes not in (12, 16):
            raise ValueError(f"needs three group counts, 12 bytes, got {counts.nbytes} bytes")
        self._context, self.counts = context, counts.view(void)
        self._allowed = context._allocate(u32, (3,))
        self._refusals = _Refusals(context, kernel_name)
        self._guard = context._helper(_GUARD).over(1)

    def check(self) -> Handle:
        """Start the check, and return the buffer that it fills."""
        limit, refusals = self._context._limits.groups, self._refusals
        self._guard(self.counts, self._allowed, refusals.counts, limit=limit)
        refusals.look_after_next_wait()
        return self._allowed._live()

    def start(self, allowed: Handle) -> None:
        """A job."""
        self._context._bindings.buffer("DISPATCH_INDIRECT", allowed.value)
        self._context._gl.glDispatchComputeIndirect(0)


class _Refusals:
    """Its buffer is used past `context._transfer`, since none of this belongs in a recording."""

    def __init__(self, context: Context, kernel_name: str) -> None:
        self._name = kernel_name
        self.counts = context.buffer([0] * 3, u32)

    def look_after_next_wait(self) -> None:
        self.counts.context._after_next_wait[self._look] = None

    def _look(self) -> None:
        packed = bytearray(self.counts.nbytes)
        self.counts._download(memoryview(packed))
        if any(refused := struct.unpack("=3I", packed)):
            self.counts._fill(b"\0")
            raise ValueError(
                f"kernel {self._name!r} runs at most {self.counts.context._limits.groups} groups, "
                f"and its buffer of counts held {refused}, so it did not run"
            )
