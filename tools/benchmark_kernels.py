"""Times Python kernels beside the same kernels written by hand, and the compiler itself.

python tools/benchmark_kernels.py [--cl DEVICE] [--gl DEVICE] [--rounds N] [GROUP ...]
"""

from __future__ import annotations

import argparse
import functools
import math
import statistics
import time
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from benchmark import BURST, ITEMS, SCALARS, race, report, run_groups
from benchmark_twins import BY_HAND, TILE, matmul, saxpy, stencil

import clraw
from clraw import cl, f32, gl

Context: TypeAlias = cl.Context | gl.Context
Calls: TypeAlias = Mapping[str, tuple[Any, ...]]  # each a Launch, and then its arguments

ROUND_SECONDS = 0.02
# The length of saxpy's vectors, and the sides of the stencil's grid and of the matrices. A GPU's
# vectors and grid outgrow its cache, within the 65,535 groups that every GL driver takes.
SIZES = {"gpu": (65535 * 256, 8192, 2048), "cpu": (2**22, 1024, 256)}

HEAD = """\
def long(out: Array[f32], a: Array[f32], n: i32):
    i = global_id(0)
    total = 0.0"""
STEP = """
    x{n} = a[(i + {n}) % n] * 0.5 + total
    if x{n} > 1 and i // 3 != {n}:
        total += math.sqrt(x{n}) - min(x{n}, 2)
    for k in range(n):
        total = total * 0.25 + a[k] / (k + 1)"""


def contexts(args: argparse.Namespace) -> Iterator[Context]:
    for make, device in ((cl.Context, args.cl), (gl.Context, args.gl)):
        with make(device) as ctx:
            yield ctx


def title(ctx: Context) -> str:
    return f"{'OpenCL' if isinstance(ctx, cl.Context) else 'GL'}: {ctx.device.name}"


def by_hand(ctx: Context, name: str) -> Any:
    opencl, glsl = BY_HAND[name]
    if isinstance(ctx, cl.Context):
        return ctx.build(opencl, defines={"TILE": TILE})[name]
    return ctx.build(glsl, defines={"TILE": TILE}).main


def whole_numbers(shape: int | tuple[int, int]) -> Any:
    """Small ones, so that every sum is exact in any order."""
    return np.random.default_rng(0).integers(0, 8, shape, np.uint8).astype(f32)


def device_race(ctx: Context, name: str, calls: Calls, rounds: int) -> int:
    """Report the device's time for each launch, and return how often each has run."""

    def burst(count: int, launch: Any, *args: Any) -> None:
        for _ in range(count - 1):
            launch(*args)
        last = launch.enqueue(*args)
        # A wait sleeps, and may overshoot by 3%. To spin would take a core from a CPU device.
        while ctx.device.kind == "gpu" and not last.done:
            time.sleep(0)
        last.wait()

    trial = race({key: functools.partial(burst, 1, *it) for key, it in calls.items()}, 1)
    count = math.ceil(ROUND_SECONDS / min(min(trial.values())))
    bursts = {f"{name} {key}": functools.partial(burst, count, *it) for key, it in calls.items()}
    report(title(ctx), race(bursts, rounds), "ms", 1e3 / count, **{f"{name} in Python": 1.05})
    return 2 + count * (rounds + 1)


def race_saxpy(ctx: Context, length: int, rounds: int) -> None:
    host = whole_numbers(length)
    x, y = ctx.buffer(host), ctx.zeros(length, f32)
    theirs, ours = by_hand(ctx, "saxpy").over(length, 256), saxpy.over(length)
    # Both work on the same memory, whose place can matter more than the code.
    calls = {"by hand": (theirs, y, x, 1), "in Python": (ours, y, x, 2)}
    runs = device_race(ctx, "saxpy", calls, rounds)
    assert np.array_equal(y.numpy(), 3 * runs * host)


def race_to_one_answer(ctx: Context, name: str, calls: Calls, wanted: Any, rounds: int) -> None:
    device_race(ctx, name, calls, rounds)
    for key, (launch, out, *args) in calls.items():
        out.fill(0)
        launch(out, *args)
        assert np.array_equal(out.numpy(), wanted), f"{name} {key} is wrong"


def race_stencil(ctx: Context, side: int, rounds: int) -> None:
    host = whole_numbers((side, side))
    grid, out = ctx.buffer(host), ctx.zeros(host.shape, f32)
    theirs, ours = by_hand(ctx, "stencil").over(host.shape, (32, 8)), stencil.over(host.shape)
    calls = {"by hand": (theirs, out, grid, side, side), "in Python": (ours, out, grid)}
    wanted = np.zeros_like(host)
    wanted[1:-1, 1:-1] = (host[:-2, 1:-1] + host[2:, 1:-1] + host[1:-1, :-2] + host[1:-1, 2:]) / 4
    race_to_one_answer(ctx, "stencil", calls, wanted, rounds)


def race_matmul(ctx: Context, side: int, rounds: int) -> None:
    left, right = np.split(whole_numbers((2 * side, side)), 2)
    a, b, out = ctx.buffer(left), ctx.buffer(right), ctx.zeros(left.shape, f32)
    theirs, ours = (it.over(left.shape, (TILE, TILE)) for it in (by_hand(ctx, "matmul"), matmul))
    calls = {"by hand": (theirs, out, a, b, side, side), "in Python": (ours, out, a, b)}
    race_to_one_answer(ctx, "matmul", calls, left @ right, rounds)


def kernels(args: argparse.Namespace) -> None:
    for ctx in contexts(args):
        sizes = SIZES["gpu" if ctx.device.kind == "gpu" else "cpu"]
        for run, size in zip((race_saxpy, race_stencil, race_matmul), sizes, strict=True):
            run(ctx, size, args.rounds)


def race_launches(ctx: Context, rounds: int) -> None:
    x, y = ctx.buffer(np.ones(ITEMS, f32)), ctx.zeros(ITEMS, f32)

    def kept(kernel: Any) -> None:
        launch = kernel.over(ITEMS)
        for a in SCALARS:
            launch(y, x, a)
        ctx.finish()

    def spelt_out(kernel: Any) -> None:
        for a in SCALARS:
            kernel.over(ITEMS)(y, x, a)
        ctx.finish()

    both = {"by hand": by_hand(ctx, "saxpy"), "in Python": saxpy}
    for route in (kept, spelt_out):
        name = route.__name__
        routes = {f"{name} {key}": functools.partial(route, it) for key, it in both.items()}
        report(title(ctx), race(routes, rounds), "µs", 1e6 / BURST, **{f"{name} in Python": 1.10})
    np.testing.assert_array_equal(y.numpy(), 4 * sum(SCALARS) * (rounds + 1))


def launches(args: argparse.Namespace) -> None:
    for ctx in contexts(args):
        race_launches(ctx, 5 * args.rounds)


def kernel_of(lines: int) -> str:
    steps = "".join(STEP.format(n=n) for n in range(lines // 5 - 1))
    return f"{HEAD}{steps}\n    total *= 2\n    out[i] = total"


def compiler(args: argparse.Namespace) -> None:
    """From Python text to the device's text. Each round parses and translates it anew."""
    for language in ("opencl", "glsl"):
        seconds: dict[int, list[float]] = {50: [], 500: []}
        for _ in range(args.rounds):
            for lines, times in seconds.items():
                python, start = kernel_of(lines), time.perf_counter()
                text = clraw.kernel(python).source(language)
                times.append(time.perf_counter() - start)
                assert (len(python.splitlines()), text.count("sqrt(")) == (lines, lines // 5 - 1)
        short, long = (statistics.median(times) * 1e3 for times in seconds.values())
        print(f"50 lines to {language:16} {short:9.2f} ms        (target 20 ms)")
        print(f"500 lines to {language:15} {long:9.2f} ms  x{long / short:.1f} (target about 10)")


if __name__ == "__main__":
    run_groups(__doc__, 31, kernels, launches, compiler)
