"""Times clraw beside its peers, in interleaved rounds, and checks every answer.

python tools/benchmark.py [--cl DEVICE] [--gl DEVICE] [--rounds N] [GROUP ...]
"""

from __future__ import annotations

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from clraw import cl, f32, gl

BURST = 500
ITEMS = 256
SCALARS = [float(index % 8) for index in range(BURST)]  # small, so that every sum is exact

SAXPY = """
kernel void saxpy(global float *y, global const float *x, float a, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] += a * x[i];
}"""

SAXPY_SHADER = """#version 430
layout(local_size_x = 256) in;
layout(std430, binding = 0) buffer Y { float y[]; };
layout(std430, binding = 1) readonly buffer X { float x[]; };
layout(location = 2) uniform float a;
layout(location = 3) uniform int n;
void main() {
    int i = int(gl_GlobalInvocationID.x);
    if (i < n) y[i] += a * x[i];
}"""

Route = Callable[[], object]

reported: dict[str, float] = {}  # each route's latest figure, for the summary


def race(
    routes: Mapping[str, Route], rounds: int, inside: Mapping[str, Callable[[], Any]] = {}
) -> dict[str, list[float]]:
    """Each route's seconds in each round. The order turns, so that none always runs first.

    `inside` gives some routes a `with` block to run in, which is not timed.
    """
    seconds: dict[str, list[float]] = {name: [] for name in routes}
    names = list(routes)
    for turn in range(rounds + 1):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            with inside.get(name, contextlib.nullcontext)():
                start = time.perf_counter()
                routes[name]()
                if turn:  # the first round warms up
                    seconds[name].append(time.perf_counter() - start)
    return seconds


def report(
    device: str, seconds: Mapping[str, list[float]], unit: str, scale: float, **targets: float
) -> None:
    """Print medians, and the median of each round's ratio to the first route, which is the peer."""
    peer = next(iter(seconds.values()))
    for name, times in seconds.items():
        ratio = statistics.median(ours / theirs for ours, theirs in zip(times, peer, strict=True))
        target = f"(target {targets[name]:.2f})" if name in targets else ""
        reported[name] = statistics.median(times) * scale
        figure = f"{reported[name]:9.3f} {unit}"
        print(f"{name:28} {figure}  x{ratio:.2f} {target:14} {device}", flush=True)


def peer_queue(device: cl.Device) -> tuple[Any, Any]:
    """PyOpenCL and a queue of its own on the same device. It may have another loader."""
    import pyopencl

    listed = (it for platform in pyopencl.get_platforms() for it in platform.get_devices())
    same = next(it for it in listed if it.name.strip() == device.name)
    return pyopencl, pyopencl.CommandQueue(pyopencl.Context([same]))


def opencl_launch(args: argparse.Namespace) -> None:
    ctx = cl.Context(args.cl)
    prog = ctx.build(SAXPY)
    x, y = ctx.buffer(np.ones(ITEMS, f32)), ctx.zeros(ITEMS, f32)
    launch = prog.saxpy.over(ITEMS)

    peer, queue = peer_queue(ctx.device)
    kernel = peer.Program(queue.context, SAXPY).build().saxpy
    kernel.set_scalar_arg_dtypes([None, None, np.float32, np.int32])
    flags = peer.mem_flags.COPY_HOST_PTR
    peer_x, peer_y = (peer.Buffer(queue.context, flags, hostbuf=it.numpy()) for it in (x, y))
    size = (ITEMS,)

    def pyopencl_tuned() -> None:
        for a in SCALARS:
            kernel(queue, size, None, peer_y, peer_x, a, ITEMS)
        queue.finish()

    def kept() -> None:
        for a in SCALARS:
            launch(y, x, a, ITEMS)
        ctx.finish()

    def spelt_out() -> None:
        for a in SCALARS:
            prog.saxpy.over(ITEMS)(y, x, a, ITEMS)
        ctx.finish()

    def by_name() -> None:
        for a in SCALARS:
            launch(y=y, x=x, a=a, n=ITEMS)
        ctx.finish()

    routes = {it.__name__: it for it in (pyopencl_tuned, kept, spelt_out, by_name)}
    seconds = race(routes, args.rounds)
    peer_result, total = np.empty(ITEMS, f32), sum(SCALARS) * (args.rounds + 1)
    peer.enqueue_copy(queue, peer_result, peer_y)
    np.testing.assert_array_equal(peer_result, total)
    np.testing.assert_array_equal(y.numpy(), 3 * total)
    targets = {"kept": 0.9} if ctx.device.kind == "gpu" else {"kept": 1.10, "spelt_out": 1.25}
    report(ctx.device.name, seconds, "µs", 1e6 / BURST, **targets)


def peer_gl(device: gl.Device) -> Any:
    """A ModernGL context on the same device, left current."""
    import moderngl

    for index in range(len(gl.devices())):
        settings: dict[str, Any] = {"backend": "egl", "device_index": index}
        peer = moderngl.create_context(430, standalone=True, **settings)
        if peer.info["GL_RENDERER"] == device.name:
            return peer
        peer.release()
    raise SystemExit(f"ModernGL does not find {device.name}")


def gl_dispatch(args: argparse.Namespace) -> None:
    ctx = gl.Context(args.gl)
    launch = ctx.build(SAXPY_SHADER).main.over(ITEMS)
    x, y = ctx.buffer(np.ones(ITEMS, f32)), ctx.zeros(ITEMS, f32)

    peer = peer_gl(ctx.device)
    shader = peer.compute_shader(SAXPY_SHADER)
    peer_x, peer_y = peer.buffer(x.read()), peer.buffer(y.read())
    shader["n"].value, peer_a = ITEMS, shader["a"]

    def moderngl() -> None:
        for a in SCALARS:
            peer_y.bind_to_storage_buffer(0)
            peer_x.bind_to_storage_buffer(1)
            peer_a.value = a
            shader.run(1)
            peer.memory_barrier()
        peer.finish()

    def burst() -> None:
        for a in SCALARS:
            launch(y, x, a, ITEMS)
        ctx.finish()

    def by_name() -> None:
        for a in SCALARS:
            launch(y=y, x=x, a=a, n=ITEMS)
        ctx.finish()

    def with_entry_and_exit() -> None:
        with ctx.current():
            burst()

    routes = {"moderngl": moderngl, "current": burst, "not_current": burst}
    routes |= {"current_by_name": by_name, "current_with_entry_and_exit": with_entry_and_exit}
    seconds = race(routes, args.rounds, {"current": ctx.current, "current_by_name": ctx.current})
    total = sum(SCALARS) * (args.rounds + 1)
    np.testing.assert_array_equal(np.frombuffer(peer_y.read(), f32), total)
    np.testing.assert_array_equal(y.numpy(), 4 * total)
    report(ctx.device.name, seconds, "µs", 1e6 / BURST, current=1.10, not_current=1.5)
    peer.release()


def imports(args: argparse.Namespace) -> None:
    def seconds_for(statement: str) -> float:
        code = f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
        environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
        return float(subprocess.check_output([sys.executable, "-c", code], env=environment))

    # Names load when first used, so the last row is what a program really pays.
    statements = ("import pyopencl", "import clraw.cl", "from clraw.cl import Context")
    _, *rounds = ([seconds_for(statement) for statement in statements] for _ in range(8))
    seconds = {statement: [row[at] for row in rounds] for at, statement in enumerate(statements)}
    report("", seconds, "ms", 1e3, **{"import clraw.cl": 0.2})


def device_parser(about: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=about.splitlines()[0])
    parser.add_argument("--cl", help="the OpenCL device")
    parser.add_argument("--gl", help="the GL device")
    return parser


def run_groups(about: str, rounds: int, *groups: Callable[[argparse.Namespace], None]) -> None:
    """The command line of a benchmark, which runs all of its groups or those that are named."""
    named, parser = {group.__name__: group for group in groups}, device_parser(about)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(named))
    parser.add_argument("--rounds", type=int, default=rounds)
    args = parser.parse_args()
    if unknown := set(args.groups) - set(named):
        parser.error(f"no such group: {', '.join(unknown)}")
    for name in args.groups or named:
        print(f"\n{name}")
        named[name](args)


if __name__ == "__main__":
    run_groups(__doc__, 101, opencl_launch, gl_dispatch, imports)
