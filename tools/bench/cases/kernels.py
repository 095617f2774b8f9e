"""The device's time for Python kernels, beside the same kernels written by hand.

Both work on the same memory, whose place can matter more than the code. A GPU's vectors and grid
outgrow its cache, within the 65,535 groups that every GL driver takes.
"""

from __future__ import annotations

import time
from functools import partial
from typing import Any

import numpy as np

from clraw import f32

from ..devices import Bench
from ..race import Check, Race, Races, Row, leaves
from . import sources
from .sources import TILE, hand_written

Call = tuple[Any, ...]  # a Launch, and then its arguments


def whole_numbers(shape: int | tuple[int, int]) -> Any:
    """Small ones, so that every sum is exact in any order."""
    return np.random.default_rng(0).integers(0, 8, shape, np.uint8).astype(f32)


def burst(bench: Bench, steps: int, launch: Any, *args: Any) -> None:
    is_gpu = bench.is_gpu
    for _ in range(steps - 1):
        launch(*args)
    last = launch.enqueue(*args)
    # A wait sleeps, and may overshoot by 3%. To spin would take a core from a CPU device.
    while is_gpu and not last.done:
        time.sleep(0)
    last.wait()


def _race(bench: Bench, title: str, steps: int, theirs: Call, ours: Call, check: Check) -> Race:
    by_hand = Row("by hand", partial(burst, bench, steps, *theirs), check)
    in_python = Row("in Python", partial(burst, bench, steps, *ours), check, 1.05)
    return Race(title, [by_hand, in_python], "by hand", 31, "ms", steps)


def saxpy(bench: Bench) -> Races:
    length, steps = (65535 * 256, 200) if bench.is_gpu else (2**22, 4)
    host = whole_numbers(length)
    args = y, _, _ = bench.ctx.zeros(length, f32), bench.ctx.buffer(host), 2
    theirs, ours = hand_written(bench, "saxpy").over(length, 256), sources.saxpy.over(length)
    check = leaves(y, 2 * steps * host)
    yield _race(bench, f"saxpy of {length:,}", steps, (theirs, *args), (ours, *args), check)


def stencil(bench: Bench) -> Races:
    side, steps = (8192, 64) if bench.is_gpu else (1024, 8)
    host = whole_numbers((side, side))
    grid, out = bench.ctx.buffer(host), bench.ctx.zeros(host.shape, f32)
    theirs = hand_written(bench, "stencil").over(host.shape, (32, 8)), out, grid, side, side
    ours = sources.stencil.over(host.shape), out, grid
    wanted = np.zeros_like(host)
    wanted[1:-1, 1:-1] = (host[:-2, 1:-1] + host[2:, 1:-1] + host[1:-1, :-2] + host[1:-1, 2:]) / 4
    yield _race(bench, f"stencil of {side}²", steps, theirs, ours, leaves(out, wanted))


def matmul(bench: Bench) -> Races:
    side, steps = (2048, 8) if bench.is_gpu else (256, 1)
    left, right = np.split(whole_numbers((2 * side, side)), 2)
    a, b, out = bench.ctx.buffer(left), bench.ctx.buffer(right), bench.ctx.zeros(left.shape, f32)
    theirs = hand_written(bench, "matmul").over(left.shape, (TILE, TILE)), out, a, b, side, side
    ours = sources.matmul.over(left.shape, (TILE, TILE)), out, a, b
    yield _race(bench, f"matmul of {side}²", steps, theirs, ours, leaves(out, left @ right))
