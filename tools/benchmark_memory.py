"""Times transfers and allocation beside the peers, in interleaved rounds, and checks every answer.

python tools/benchmark_memory.py [--cl DEVICE] [--gl DEVICE] [--rounds N] [GROUP ...]
"""

from __future__ import annotations

import argparse
import ctypes
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from benchmark import Route, peer_gl, peer_queue, race, report, run_groups

from clraw import cl, f32, gl, u32
from clraw.api import egl
from clraw.api import opengl as g

BURST = 500
ITEMS = 256

STORE = "kernel void store(global float *y, float a) { y[get_global_id(0)] = a; }"
STORE_SHADER = """#version 430
layout(local_size_x = 256) in;
layout(std430, binding = 0) buffer Y { float y[]; };
layout(location = 1) uniform float a;
void main() { y[gl_GlobalInvocationID.x] = a; }"""

# A way to write a host array to a buffer of its own, and a way to read that buffer into one.
Ways = tuple[Callable[[Any], object], Callable[[Any], object]]


def cupy_for(ctx: Any) -> Any:
    """CuPy, if it is installed and this is a device of its kind."""
    try:
        import cupy
    except ImportError:
        return None
    return cupy if "NVIDIA" in ctx.device.name else None


def clraw_ways(ctx: Any, count: int) -> Ways:
    buffer = ctx.empty(count, u32)

    def write(host: Any) -> None:
        buffer.write(host)
        if buffer.nbytes <= 2**16:  # such a write does not wait, and the peers' do
            ctx.finish()

    return write, buffer.read


def pyopencl_ways(peer: Any, queue: Any, count: int) -> Ways:
    buffer = peer.Buffer(queue.context, 0, 4 * count)
    copy = partial(peer.enqueue_copy, queue)
    return partial(copy, buffer), lambda host: copy(host, buffer)


def cupy_ways(cupy: Any, count: int) -> Ways:
    array, wait = cupy.empty(count, "uint32"), cupy.cuda.Device().synchronize
    return lambda host: (array.set(host), wait()), lambda host: array.get(out=host)


def moderngl_ways(peer: Any, count: int) -> Ways:
    buffer = peer.buffer(reserve=4 * count)
    return lambda host: (buffer.write(host), peer.finish()), buffer.read_into


def transfers(
    device: str, ways: dict[str, tuple[Ways, Any]], rounds: int, up: float = 0, down: float = 0
) -> None:
    """Race uploads from each way's array, and then downloads into it. `up` is clraw's target."""
    expected = np.arange(next(iter(ways.values()))[1].size, dtype="uint32")
    hosts = {id(host): host for _, host in ways.values()}.values()
    unit, scale = ("ms", 1e3) if expected.nbytes > 2**22 else ("µs", 1e6)
    for host in hosts:
        host[:] = expected
    for index, (way, target) in enumerate((("up", up), ("down", down))):
        routes: dict[str, Route] = {
            f"{name} {way} {size_of(host.nbytes)}": partial(both[index], host)
            for name, (both, host) in ways.items()
        }
        targets = {name: target for name in routes if target and name.startswith("clraw")}
        report(device, race(routes, rounds), unit, scale, **targets)
    for (_, read), host in ways.values():
        host[:] = 0
        read(host)
        assert np.array_equal(host, expected)


def size_of(nbytes: int) -> str:
    power = (nbytes.bit_length() - 1) // 10
    return f"{nbytes >> 10 * power} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def large_count(ctx: Any) -> int:
    return 2**28 if ctx.device.kind == "gpu" else 2**26


def opencl_transfers(args: argparse.Namespace) -> None:
    ctx = cl.Context(args.cl)
    (peer, queue), cupy, count = peer_queue(ctx.device), cupy_for(ctx), large_count(ctx)
    ours, theirs = clraw_ways(ctx, count), pyopencl_ways(peer, queue, count)
    host = np.empty(count, "uint32")
    ways = {"pyopencl": (theirs, host), "clraw": (ours, host)}
    ways |= {"cupy": (cupy_ways(cupy, count), host)} if cupy else {}
    targets = (1 / 3, 1 / 2) if ctx.device.kind == "gpu" else (1, 1)
    transfers(ctx.device.name, ways, args.rounds, *targets)

    # The floor: one call of the driver's, on memory that it has pinned.
    pinned = peer.Buffer(queue.context, peer.mem_flags.ALLOC_HOST_PTR, host.nbytes)
    flags = peer.map_flags.READ | peer.map_flags.WRITE
    mapped, _ = peer.enqueue_map_buffer(queue, pinned, flags, 0, host.shape, host.dtype)
    ways = {"floor": (theirs, mapped), "clraw pinned": (ours, ctx.pinned(count, u32))}
    if cupy:
        memory = cupy.cuda.alloc_pinned_memory(host.nbytes)
        ways["cupy pinned"] = cupy_ways(cupy, count), np.frombuffer(memory, "uint32", count)
    transfers(ctx.device.name, ways, args.rounds, 1 / 0.95, 1 / 0.95)


def gl_transfers(args: argparse.Namespace) -> None:
    ctx = gl.Context(args.gl)
    peer, count = peer_gl(ctx.device), large_count(ctx)
    ours, host = clraw_ways(ctx, count), np.empty(count, "uint32")
    ways = {"moderngl": (moderngl_ways(peer, count), host), "clraw": (ours, host)}
    target = 1 / 2 if ctx.device.kind == "gpu" else 1
    transfers(ctx.device.name, ways, args.rounds, target, target)
    ways = {"floor": raw_gl_ways(peer, count), "clraw pinned": (ours, ctx.pinned(count, u32))}
    transfers(ctx.device.name, ways, args.rounds, 1 / 0.95, 1 / 0.95)
    peer.release()


def raw_gl_ways(peer: Any, count: int) -> tuple[Ways, Any]:
    """The floor: one call of the driver's, to or from a buffer that stays mapped."""
    raw, name, nbytes = g.GL(egl.get_proc_address), ctypes.c_uint32(), 4 * count
    ours, theirs, buffer = (
        g.GL_COPY_READ_BUFFER,
        g.GL_COPY_WRITE_BUFFER,
        peer.buffer(reserve=nbytes),
    )
    access = g.GL_MAP_READ_BIT | g.GL_MAP_WRITE_BIT
    access |= g.GL_MAP_PERSISTENT_BIT | g.GL_MAP_COHERENT_BIT
    raw.glGenBuffers(1, ctypes.byref(name))
    raw.glBindBuffer(theirs, buffer.glo)
    raw.glBindBuffer(ours, name.value)
    raw.glBufferStorage(ours, nbytes, None, access | g.GL_CLIENT_STORAGE_BIT)
    mapped = (ctypes.c_uint32 * count).from_address(
        raw.glMapBufferRange(ours, 0, nbytes, access) or 0
    )

    def copy(source: int, target: int, host: Any) -> None:
        raw.glCopyBufferSubData(source, target, 0, 0, nbytes)
        raw.glFinish()

    return (partial(copy, ours, theirs), partial(copy, theirs, ours)), np.asarray(mapped)


def sweep(ctx: Any, most_nbytes: int, rounds: int) -> Iterator[tuple[int, int]]:
    """Counts from 4 KiB up, each with its number of rounds."""
    most_nbytes = most_nbytes if ctx.device.kind == "gpu" else 2**28
    for power in (12, 16, 18, 20, 22, 23, 24, 26, 28, 32):
        if 2**power <= most_nbytes:
            yield 2**power // 4, 1 if power == 32 else rounds * (1 if power > 22 else 10)


def opencl_sizes(args: argparse.Namespace) -> None:
    ctx = cl.Context(args.cl)
    peer, queue = peer_queue(ctx.device)
    for count, rounds in sweep(ctx, ctx.device.max_mem_alloc_size, args.rounds):
        ways = {"pyopencl": pyopencl_ways(peer, queue, count), "clraw": clraw_ways(ctx, count)}
        host = np.empty(count, "uint32")
        transfers(ctx.device.name, {name: (it, host) for name, it in ways.items()}, rounds)


def gl_sizes(args: argparse.Namespace) -> None:
    ctx = gl.Context(args.gl)
    peer = peer_gl(ctx.device)
    for count, rounds in sweep(ctx, 2**30, args.rounds):
        ways = {"moderngl": moderngl_ways(peer, count), "clraw": clraw_ways(ctx, count)}
        host = np.empty(count, "uint32")
        transfers(ctx.device.name, {name: (it, host) for name, it in ways.items()}, rounds)
    peer.release()


def repeated(step: Callable[[], object], finish: Callable[[], object], times: int = BURST) -> Route:
    def burst() -> None:
        for _ in range(times):
            step()
        finish()

    return burst


def opencl_allocation(args: argparse.Namespace) -> None:
    """A temporary is made and dropped, with and without a launch that writes to its start."""
    ctx = cl.Context(args.cl)
    (peer, queue), cupy = peer_queue(ctx.device), cupy_for(ctx)
    import pyopencl.array
    import pyopencl.tools

    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))
    launch, kernel = ctx.build(STORE).store.over(ITEMS), peer.Program(queue.context, STORE).build()
    store, size, empty = kernel.store, (ITEMS,), pyopencl.array.empty
    store.set_scalar_arg_dtypes([None, np.float32])

    def compare(n: int) -> None:
        alone = {
            "pool.allocate": repeated(lambda: pool.allocate(4 * n), int),
            "pyopencl.array": repeated(lambda: empty(queue, n, np.float32, allocator=pool), int),
            "clraw": repeated(lambda: ctx.empty(n, f32), int),
        }
        alone |= {"cupy": repeated(lambda: cupy.empty(n, np.float32), int)} if cupy else {}
        launched = {
            "pool.allocate": lambda: store(queue, size, None, pool.allocate(4 * n), 2.0),
            "pyopencl.array": lambda: store(
                queue, size, None, empty(queue, n, np.float32, allocator=pool).data, 2.0
            ),
        }
        used = {name: repeated(step, queue.finish) for name, step in launched.items()}
        used["clraw"] = repeated(lambda: launch(ctx.empty(n, f32), 2.0), ctx.finish)
        for suffix, routes in ((size_of(4 * n), alone), (f"{size_of(4 * n)} used", used)):
            seconds = race({f"{name} {suffix}": it for name, it in routes.items()}, 5 * args.rounds)
            report(ctx.device.name, seconds, "µs", 1e6 / BURST, **{f"clraw {suffix}": 1.0})
        assert ctx.empty(n, f32)[:ITEMS].tolist() == [2.0] * ITEMS  # the same memory again

    compare(2**10)
    compare(large_count(ctx) // 4)


def gl_allocation(args: argparse.Namespace) -> None:
    """The same on GL. ModernGL has no pool, so the first row is a launch on a buffer that stays."""
    ctx = gl.Context(args.gl)
    launch = ctx.build(STORE_SHADER).main.over(ITEMS)

    def compare(n: int) -> None:
        kept = ctx.empty(n, f32)
        steps: dict[str, Route] = {
            "launch alone": lambda: launch(kept, 2.0),
            "clraw": lambda: ctx.empty(n, f32),
            "clraw used": lambda: launch(ctx.empty(n, f32), 2.0),
        }
        routes = {f"{it} {size_of(4 * n)}": repeated(steps[it], ctx.finish) for it in steps}
        report(ctx.device.name, race(routes, 5 * args.rounds), "µs", 1e6 / BURST)
        assert ctx.empty(n, f32)[:ITEMS].tolist() == [2.0] * ITEMS

    compare(2**10)
    compare(large_count(ctx) // 4)


def small_reads(args: argparse.Namespace) -> None:
    """A launch, and then 8 bytes of its result."""
    for ctx, source in ((cl.Context(args.cl), STORE), (gl.Context(args.gl), STORE_SHADER)):
        routes = small_read_routes(ctx, source)
        # In bursts, since a GPU takes longer than this to turn from one context to another.
        bursts = {name: repeated(route, int) for name, route in routes.items()}
        report(ctx.device.name, race(bursts, args.rounds), "µs", 1e6 / BURST)
        assert {bytes(route()) for route in routes.values()} == {np.full(2, 2, f32).tobytes()}


def small_read_routes(ctx: Any, source: str) -> dict[str, Callable[[], Any]]:
    program, result = ctx.build(source), ctx.empty(ITEMS, f32)
    launch, start = program[next(iter(program))].over(ITEMS), result[:2]
    routes = {"clraw": lambda: (launch(result, 2.0), start.read())[1]}
    if isinstance(ctx, gl.Context):
        peer = peer_gl(ctx.device)
        shader, buffer = peer.compute_shader(source), peer.buffer(reserve=4 * ITEMS)
        buffer.bind_to_storage_buffer(0)
        shader["a"].value = 2.0
        return {
            "moderngl": lambda: (shader.run(1), peer.memory_barrier(), buffer.read(8))[2]
        } | routes
    peer, queue = peer_queue(ctx.device)
    store, buffer = (
        peer.Program(queue.context, source).build().store,
        peer.Buffer(queue.context, 0, 4 * ITEMS),
    )
    store.set_scalar_arg_dtypes([None, np.float32])

    def pyopencl() -> bytearray:
        store(queue, (ITEMS,), None, buffer, 2.0)
        peer.enqueue_copy(queue, packed := bytearray(8), buffer)
        return packed

    return {"pyopencl": pyopencl} | routes


def gl_copies(args: argparse.Namespace) -> None:
    """A copy and a fill on the device, each to completion."""
    ctx = gl.Context(args.gl)
    peer, count = peer_gl(ctx.device), 2**26
    target, source = ctx.empty(count, u32), ctx.buffer(np.arange(count, dtype="uint32"))
    theirs = [peer.buffer(reserve=4 * count) for _ in range(2)]
    fills: dict[str, Route] = {
        "moderngl fill 256 MiB": repeated(theirs[0].clear, peer.finish, 1),
        "clraw fill 256 MiB": repeated(lambda: target.fill(7), ctx.finish, 1),
    }
    report(ctx.device.name, race(fills, args.rounds), "ms", 1e3)
    assert (target.numpy() == 7).all()
    copies: dict[str, Route] = {
        "moderngl copy 256 MiB": repeated(lambda: peer.copy_buffer(*theirs), peer.finish, 1),
        "clraw copy 256 MiB": repeated(lambda: target.copy_from(source), ctx.finish, 1),
    }
    report(ctx.device.name, race(copies, args.rounds), "ms", 1e3)
    assert np.array_equal(target.numpy(), np.arange(count))
    peer.release()


GROUPS = (
    *(opencl_transfers, gl_transfers, opencl_sizes, gl_sizes),
    *(opencl_allocation, gl_allocation, small_reads, gl_copies),
)

if __name__ == "__main__":
    run_groups(__doc__, 7, *GROUPS)
