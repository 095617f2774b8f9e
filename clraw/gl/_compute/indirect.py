"""Dispatch from counts that are on the device, where only a shader can check them."""

import struct
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from clraw._base.lifetime import Handle
from clraw._runtime import executable
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.memory.operations import allocate
from clraw._runtime.region import Region
from clraw._types.grid import Grid
from clraw.gl._compute.buffers import Buffers
from clraw.gl._compute.executable import Executable, Plan
from clraw.gl._compute.helpers import HelperShaders

_CHECK = """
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


class IndirectPlan(Plan):
    """Takes three group counts from a buffer. Too many run nothing, and raise at the next wait."""

    def __init__(
        self, kernel: Executable, grid: Grid, helpers: HelperShaders, counts: Buffer
    ) -> None:
        super().__init__(kernel, grid)
        buffers, limit = kernel.buffers, kernel.limits.groups
        self.fast_route, self.used = None, [counts]
        self._helpers, self._shader, self._counts = helpers, helpers.build(_CHECK), counts
        self._allowed, refused = allocate(buffers, 12), allocate(buffers, 12, memoryview(bytes(12)))
        self._args = {"allowed": self._allowed, "refused": refused, "limit": limit}
        self.check = partial(_raise_refusal, buffers, refused, kernel.signature.name, limit)

    def start(self) -> tuple[Callable[..., object], tuple[Any, ...]]:
        self._helpers.run(self._shader, 1, self._args | {"wanted": self._counts._region()})
        return self._dispatch, ()

    def _dispatch(self) -> None:
        queue = self.executable.queue
        queue.bindings.buffer("DISPATCH_INDIRECT", self._allowed.allocation.value)
        queue.gl.glDispatchComputeIndirect(0)

    def record(self, values: Sequence[Any], handles: Sequence[Handle]) -> executable.Step:
        return executable.Plan.record(self, values, handles)  # each replay checks the counts


def _raise_refusal(buffers: Buffers, refused: Region, name: str, limit: tuple[int, ...]) -> None:
    packed = bytearray(refused.nbytes)
    buffers.read(refused, memoryview(packed))
    if any(counts := struct.unpack("=3I", packed)):
        buffers.fill(refused, b"\0")
        raise ValueError(
            f"kernel {name!r} runs at most {limit} groups, "
            f"and its buffer of counts held {counts}, so it did not run"
        )
