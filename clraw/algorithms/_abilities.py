"""What the algorithms need to know of a context's device, asked once."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from clraw._jit.builds import target_for
from clraw._jit.unbound import PerContext
from clraw._source.features import I64, LLVMPIPE_LIMITS, RUSTICL_COMPILER


class Abilities(NamedTuple):
    group: int  # the work-items that share a tile
    shared_nbytes: int
    array_nbytes: float  # the most that one parameter takes
    has_i64: bool
    start_work: Callable[[], object] | None  # has the device begin on the launches so far


def _ask(context: Any) -> Abilities:
    device, limits, target = context.device, context._limits, target_for(context)
    is_rusticl = RUSTICL_COMPILER in target.quirks
    shared_nbytes = limits.local_nbytes // (2 if is_rusticl else 1)  # it counts arrays twice
    # A processor is fastest when each core runs through a tile alone. llvmpipe imitates a GPU.
    if (device.kind == "cpu" and LLVMPIPE_LIMITS not in target.quirks) or limits.group_items < 64:
        group = 1
    else:
        group = 256 if limits.group_items >= 256 and shared_nbytes >= 32768 else 64
    array_nbytes = device.max_shader_storage_block_size if target.is_glsl else math.inf
    start_work = None
    if target.is_glsl and device.kind == "gpu":  # whose thread would wait for ours to free the GIL
        start_work = functools.partial(context._call, context._gl.glFlush)
    return Abilities(group, shared_nbytes, array_nbytes, I64 in target.features, start_work)


abilities = PerContext(_ask)
