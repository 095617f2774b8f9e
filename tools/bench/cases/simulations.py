"""The device's time for the examples' own kernels, beside the same algorithms in OpenCL C.

Both work on the same memory, in the same groups, and must give the same answer.
"""

from __future__ import annotations

import contextlib
import importlib
import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from clraw import f32

from ..devices import Bench
from ..race import Race, Races, Row, Run
from .kernels import burst

FOLDER = Path(__file__).with_name("opencl")
LINE, TILE = 128, (8, 16)  # groups, of which the second is in NumPy's order


def _example(bench: Bench, name: str, constants: str, **defines: Any) -> tuple[Any, Any]:
    """An example, and the hand-written program with its constants."""
    example = importlib.import_module(f"examples.{name}")
    for constant in constants.split():
        value = getattr(example, constant)
        defines[constant] = f"{value!r}f" if isinstance(value, float) else value
    return example, bench.ctx.load(FOLDER / f"{name}.cl", defines=defines)


def _race(
    title: str,
    steps: int,
    theirs: Run,
    ours: Run,
    reset: Run,
    read: Run,
    agree: Callable[[Any, Any], Any],
) -> Race:
    def answer_of(run: Run) -> Any:
        reset()
        run()
        return read()

    @contextlib.contextmanager
    def from_the_start() -> Iterator[None]:
        reset()
        yield

    def row(name: str, run: Run, other: Run, target: float) -> Row:
        def check(run: Run) -> bool:
            return bool(agree(answer_of(run), answer_of(other)))

        return Row(name, run, check, target, inside=from_the_start)

    rows = row("by hand", theirs, ours, 0), row("in Python", ours, theirs, 1.10)
    return Race(title, rows, "by hand", 11, "ms", steps)


def _clear(memory: Any) -> None:
    memory.fill(0)
    memory.context.finish()


def path_tracer(bench: Bench) -> Races:
    shape, steps = ((1080, 1920), 4) if bench.is_gpu else ((72, 128), 1)
    example, by_hand = _example(bench, "path_tracer", "SAMPLES MOST_BOUNCES")
    out = bench.ctx.zeros(shape, example.vec3)
    args = out, bench.ctx.buffer(example.SCENE, example.Sphere), *example.SKY
    theirs = by_hand.render.over(shape[::-1], TILE[::-1]), *args, len(example.SCENE)
    ours = example.render.over(shape, TILE), *args

    def agree(one: Any, other: Any) -> Any:
        # A rounding can turn a ray, and then the rest of its pixel draws other numbers.
        return one.mean() > 0.1 and np.isclose(one, other, atol=0.01).mean() > 0.9

    runs = partial(burst, bench, steps, *theirs), partial(burst, bench, steps, *ours)
    title = f"path tracer of {math.prod(shape):,} pixels"
    yield _race(title, steps, *runs, partial(_clear, out), out.numpy, agree)


def mpm(bench: Bench) -> Races:
    cells, steps = (1024, 40) if bench.is_gpu else (128, 4)
    is_nvidia = int("NVIDIA" in bench.device_name)
    example, by_hand = _example(bench, "mpm", "WALL GRAVITY BULK SHEAR", IS_NVIDIA=is_nvidia)
    ctx, side, random = bench.ctx, 2 * (cells - 8), np.random.default_rng(0)
    count, shape = side**2, (cells, cells)
    particles = ctx.zeros(count, example.Particle)
    host = particles.numpy()
    places = 4 + np.indices((side, side)).reshape(2, -1).T / 2 + random.uniform(0, 0.4, (count, 2))
    host["position"], host["velocity"] = places, 0.02 * np.sin(places[:, ::-1] / 8)
    host["deformation"], host["mass"], host["is_jelly"] = np.eye(2), 1, places[:, 0] > cells / 2
    start = ctx.buffer(host, example.Particle)
    grid, flow = ctx.zeros(shape, example.Node), ctx.zeros(shape, example.vec2)

    def stepper(kernels: Any, tile: tuple[int, ...], *extra: int) -> Run:
        to_grid, on_grid = kernels.to_grid.over(count, LINE), kernels.on_grid.over(shape, tile)
        to_particles = kernels.to_particles.over(count, LINE)

        def run() -> None:
            for step in range(1, steps + 1):
                to_grid(grid, particles, *extra)
                on_grid(flow, grid, *extra)
                if step < steps:
                    to_particles(particles, flow, *extra)
            burst(bench, 1, to_particles, particles, flow, *extra)

        return run

    def reset() -> None:
        particles.copy_from(start)
        ctx.finish()

    def agree(one: Any, other: Any) -> Any:
        has_moved = not np.allclose(one, host["velocity"], atol=1e-4)
        return has_moved and np.allclose(one, other, atol=1e-4)

    runs = stepper(by_hand, TILE[::-1], cells), stepper(example, TILE)
    title = f"MLS-MPM of {count:,} particles"
    yield _race(title, steps, *runs, reset, lambda: particles.numpy()["velocity"], agree)


def monte_carlo(bench: Bench) -> Races:
    paths, steps = (2**23, 8) if bench.is_gpu else (2**14, 1)
    constants = "SPOT STRIKE RATE DAYS DRIFT SPREAD GROUP"
    example, by_hand = _example(bench, "monte_carlo", constants)
    means = bench.ctx.zeros(paths // example.GROUP, f32)
    runs = [
        partial(burst, bench, steps, kernels.price.over(paths, example.GROUP), means, example.SEED)
        for kernels in (by_hand, example)
    ]

    def agree(one: Any, other: Any) -> Any:
        is_near = math.isclose(one.mean(), example.exact_price(), rel_tol=0.1)
        return is_near and np.allclose(one, other, rtol=1e-4)

    title = f"Monte Carlo of {paths:,} paths"
    yield _race(title, steps, runs[0], runs[1], partial(_clear, means), means.numpy, agree)
