"""Dispatch from counts that are on the device, where only a shader can check them."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from clraw._base.lifetime import Handle
from clraw._runtime import executable
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.memory.operations import allocate
from clraw._types.grid import Grid
from clraw.gl._compute.executable import Executable, Plan
from clraw.gl._compute.helpers import HelperShaders

_REFUSED = -1  # in place of the number of one of the kernel's own checks
_CHECK = """
layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Wanted { uint wanted[3]; };
layout(std430, binding = 1) writeonly buffer Allowed { uint allowed[3]; };
layout(std430, binding = 2) buffer Status { int status[]; };
uniform int slot;
uniform uvec3 limit;

void main() {
    bool fits = all(lessThanEqual(uvec3(wanted[0], wanted[1], wanted[2]), limit));
    for (int axis = 0; axis < 3; axis++) allowed[axis] = fits ? wanted[axis] : 0u;
    if (!fits && atomicCompSwap(status[slot], 0, REFUSED) == 0) {
        for (int axis = 0; axis < 3; axis++) status[slot + 1 + axis] = int(wanted[axis]);
        status[slot + 6] = atomicAdd(status[0], 1);
    }
}
"""


class IndirectPlan(Plan):
    """Takes three group counts from a buffer. Too many run nothing, and raise at the next wait."""

    def __init__(
        self, kernel: Executable, grid: Grid, helpers: HelperShaders, counts: Buffer
    ) -> None:
        super().__init__(kernel, grid)
        self.fast_route, self.used = None, [counts]
        self._helpers, self._shader = helpers, helpers.build(_CHECK, REFUSED=_REFUSED)
        self._counts, self._allowed = counts, allocate(kernel.buffers, 12)
        name, limit = kernel.signature.name, kernel.limits.groups
        self._args = {"allowed": self._allowed, "limit": limit}
        self.explain = partial(_explain, name, limit, kernel.explain)

    def submit(
        self, values: Sequence[Any], handles: Sequence[Handle], with_event: bool, post: Any = None
    ) -> Handle | None:
        *own, status, slot = values
        args = {"wanted": self._counts._region(), "status": status}
        args["slot"] = int.from_bytes(slot, sys.byteorder)
        self._helpers.run(self._shader, 1, self._args | args)
        return super().submit(values if self.executable.explain else own, handles, with_event, post)

    def start(self) -> tuple[Callable[..., object], tuple[Any, ...]]:
        return self._dispatch, ()

    def _dispatch(self) -> None:
        queue = self.executable.queue
        queue.bindings.buffer("DISPATCH_INDIRECT", self._allowed.allocation.value)
        queue.gl.glDispatchComputeIndirect(0)

    def record(self, values: Sequence[Any], handles: Sequence[Handle]) -> executable.Step:
        return executable.Plan.record(self, values, handles)  # each replay checks the counts


def _explain(name: str, limit: tuple[int, ...], own: Any, words: Sequence[int]) -> Exception:
    if words[0] != _REFUSED:
        error: Exception = own(words)
        return error
    counts = tuple(count % 2**32 for count in words[1:4])
    return ValueError(
        f"kernel {name!r} runs at most {limit} groups, "
        f"and its buffer of counts held {counts}, so it did not run"
    )
