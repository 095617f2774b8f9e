"""Times replayed launches beside the floor, bare ctypes calls that check nothing.

python tools/benchmark_replay.py [--cl DEVICE] [--gl DEVICE] [--rounds N] [GROUP ...]
"""

from __future__ import annotations

import argparse
import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from benchmark import BURST, ITEMS, SAXPY, SAXPY_SHADER, Route, peer_gl, race, report, run_groups

from clraw import cl, f32, gl
from clraw.api import egl, opencl, opengl

# Values for saxpy's `n`. With each of them a launch adds 1 to all of y.
SAME = [ITEMS] * BURST
CHANGING = [*range(ITEMS, ITEMS + BURST)]


def replays(ctx: Any, launch: Callable[..., None], y: Any, x: Any) -> dict[str, Route]:
    """Routes of BURST launches and a finish."""

    def launches(counts: list[int]) -> None:
        for n in counts:
            launch(y, x, 1.0, n)

    def recorded(counts: list[int]) -> Any:
        with ctx.record() as steps:
            launches(counts)
        return steps

    one, many, changing = recorded([ITEMS]), recorded(SAME), recorded(CHANGING)

    def run_by_run() -> None:
        for _ in SAME:
            one.run()

    routes: dict[str, Route] = {
        "one_step_many_times": lambda: one.run(BURST),
        "many_steps": many.run,
        "one_step_run_by_run": run_by_run,
        "changing_steps": changing.run,
        "changing_launches": lambda: launches(CHANGING),
    }
    return {name: finished(ctx, route) for name, route in routes.items()}


def finished(ctx: Any, route: Route) -> Route:
    return lambda: (route(), ctx.finish())


def check(y: Any, rounds: int, routes: int) -> None:
    np.testing.assert_array_equal(np.frombuffer(y.read(), f32), routes * BURST * (rounds + 1))


def opencl_replay(args: argparse.Namespace) -> None:
    ctx = cl.Context(args.cl)
    x, y = ctx.buffer(np.ones(ITEMS, f32)), ctx.zeros(ITEMS, f32)
    routes = replays(ctx, ctx.build(SAXPY).saxpy.over(ITEMS), y, x)

    saxpy = ctx.build(SAXPY).saxpy
    pointers = [ctypes.c_void_p(it.handle) for it in (y, x)]
    for index, value in enumerate([*pointers, ctypes.c_float(1), ctypes.c_int32(ITEMS)]):
        opencl.api.clSetKernelArg(saxpy.handle, index, ctypes.sizeof(value), ctypes.byref(value))
    # Keeping the GIL is the faster way, though it is not safe on every driver.
    enqueue = opencl.api.bare("clEnqueueNDRangeKernel", keep_gil=True)
    queue, kernel = (ctypes.c_void_p.from_param(it.handle) for it in (ctx.queue, saxpy))
    size = ctypes.byref(ctypes.c_size_t(ITEMS))

    def bare_enqueue() -> None:
        for _ in SAME:
            enqueue(queue, kernel, 1, None, size, None, 0, None, None)

    seconds = race({"bare_enqueue": finished(ctx, bare_enqueue), **routes}, args.rounds)
    check(y, args.rounds, len(seconds))
    targets = dict.fromkeys(["one_step_many_times", "many_steps", "changing_steps"], 1.10)
    report(ctx.device.name, seconds, "µs", 1e6 / BURST, **targets)


def gl_replay(args: argparse.Namespace) -> None:
    ctx = gl.Context(args.gl)
    x, y = ctx.buffer(np.ones(ITEMS, f32)), ctx.zeros(ITEMS, f32)
    routes = replays(ctx, ctx.build(SAXPY_SHADER).main.over(ITEMS), y, x)
    routes |= {f"current_{name}": route for name, route in routes.items()}
    inside = {name: ctx.current for name in routes if name.startswith("current")}

    # The floor works in ModernGL's context, on what is bound there.
    peer = peer_gl(ctx.device)
    shader = peer.compute_shader(SAXPY_SHADER)
    peer_x, peer_y = peer.buffer(x.read()), peer.buffer(y.read())
    peer_y.bind_to_storage_buffer(0)
    peer_x.bind_to_storage_buffer(1)
    shader["a"].value, peer_n = 1.0, shader["n"]
    raw, everything = opengl.GL(egl.get_proc_address), opengl.GL_ALL_BARRIER_BITS
    dispatch, barrier = raw.bare("glDispatchCompute"), raw.bare("glMemoryBarrier")

    def bare_dispatch() -> None:
        peer_n.value = ITEMS  # which also puts the program in use
        for _ in SAME:
            dispatch(1, 1, 1)
            barrier(everything)

    def moderngl() -> None:
        for _ in SAME:
            shader.run(1)
            peer.memory_barrier()

    def changing_moderngl() -> None:
        for n in CHANGING:
            peer_n.value = n
            shader.run(1)
            peer.memory_barrier()

    peers = {it.__name__: finished(peer, it) for it in (bare_dispatch, moderngl, changing_moderngl)}
    seconds = race(peers | routes, args.rounds, inside)
    check(peer_y, args.rounds, len(peers))
    check(y, args.rounds, len(routes))
    for is_changing in (False, True):
        alike = {name: it for name, it in seconds.items() if ("changing" in name) == is_changing}
        report(ctx.device.name, alike, "µs", 1e6 / BURST)
    peer.release()


if __name__ == "__main__":
    run_groups(__doc__, 101, opencl_replay, gl_replay)
