"""The device's time for Python kernels with their index checks, beside the same ones without."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import clraw
from clraw import Array, f32, global_id, i32

from ..devices import Bench
from ..race import Race, Races, Row, leaves
from . import sources
from .kernels import burst, whole_numbers


@clraw.kernel
def pair_sums(out: Array[f32], x: Array[f32], n: int) -> None:
    i, total = global_id(0), 0.0
    for j in range(n):
        total += abs(x[i] - x[j])
    out[i] = total


@clraw.kernel
def row_sums(out: Array[f32], ends: Array[i32], columns: Array[i32], x: Array[f32]) -> None:
    row, total = global_id(0), 0.0
    for k in range(ends[row], ends[row + 1]):
        total += x[columns[k]]
    out[row] = total


def _race(bench: Bench, title: str, steps: int, kernel: Any, grid: Any, *args: Any) -> Races:
    """The first argument is the result, and the last is what it should be."""
    *given, wanted = args

    def row(name: str, variant: Any, target: float) -> Row:
        run = partial(burst, bench, steps, variant.over(*grid), *given)
        return Row(name, run, leaves(given[0], wanted), target)

    rows = row("unchecked", clraw.kernel(kernel.ir, check=False), 0), row("checked", kernel, 1.05)
    yield Race(title, rows, "unchecked", 15, "ms", steps)


def saxpy(bench: Bench) -> Races:
    length, steps = (65535 * 256, 100) if bench.is_gpu else (2**22, 4)
    host = whole_numbers(length)
    args = bench.ctx.zeros(length, f32), bench.ctx.buffer(host), 2, 2 * steps * host
    return _race(bench, f"saxpy of {length:,}", steps, sources.saxpy, [length], *args)


def stencil(bench: Bench) -> Races:
    side, steps = (8192, 32) if bench.is_gpu else (1024, 8)
    host = whole_numbers((side, side))
    wanted = np.zeros_like(host)
    wanted[1:-1, 1:-1] = (host[:-2, 1:-1] + host[2:, 1:-1] + host[1:-1, :-2] + host[1:-1, 2:]) / 4
    args = bench.ctx.zeros(host.shape, f32), bench.ctx.buffer(host), wanted
    return _race(bench, f"stencil of {side}²", steps, sources.stencil, [host.shape], *args)


def gather(bench: Bench) -> Races:
    length, steps = (65535 * 256, 32) if bench.is_gpu else (2**22, 2)
    host, places = whole_numbers(length), np.random.default_rng(0).integers(0, length, length, "i4")
    args = bench.ctx.zeros(length, f32), *map(bench.ctx.buffer, (host, places)), host[places]
    return _race(bench, f"gather of {length:,}", steps, sources.gather, [length], *args)


def all_pairs(bench: Bench) -> Races:
    count, steps = (2**17, 2) if bench.is_gpu else (2**12, 1)
    host = whole_numbers(count)
    sums = np.array([abs(host - value).sum() for value in range(8)], f32)
    args = bench.ctx.zeros(count, f32), bench.ctx.buffer(host), count, sums[host.astype(int)]
    return _race(bench, f"all pairs of {count:,}", steps, pair_sums, [count], *args)


def matmul(bench: Bench) -> Races:
    side, steps = (2048, 4) if bench.is_gpu else (256, 1)
    left, right = np.split(whole_numbers((2 * side, side)), 2)
    args = bench.ctx.zeros(left.shape, f32), *map(bench.ctx.buffer, (left, right)), left @ right
    grid = left.shape, (sources.TILE, sources.TILE)
    return _race(bench, f"matmul of {side}²", steps, sources.matmul, grid, *args)


def sparse_rows(bench: Bench) -> Races:
    rows, steps = (2**21, 8) if bench.is_gpu else (2**17, 2)
    random, host = np.random.default_rng(0), whole_numbers(rows)
    ends = np.concatenate([[0], np.cumsum(random.integers(1, 16, rows))]).astype("i4")
    columns = random.integers(0, rows, ends[-1], "i4")
    wanted = np.add.reduceat(host[columns], ends[:-1])
    args = bench.ctx.zeros(rows, f32), *map(bench.ctx.buffer, (ends, columns, host)), wanted
    return _race(bench, f"sparse product of {rows:,} rows", steps, row_sums, [rows], *args)
