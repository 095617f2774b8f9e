"""Uploads, downloads, and GL's fill and copy, each until it is complete."""

from __future__ import annotations

import ctypes
import random
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from clraw import u32
from clraw.api import egl, opengl

from ..devices import Bench
from ..race import Race, Races, Row, Run, leaves, repeated, size_name


class Link(NamedTuple):
    """A library's way to write a host array to a buffer of its own, and to read it into one."""

    write: Callable[[Any], object]
    read: Callable[[Any], object]


def _links(bench: Bench, count: int, with_cupy: bool = False) -> dict[str, Link]:
    links, nbytes = {}, 4 * count
    if peer := bench.pyopencl:
        theirs, copy = peer.api.Buffer(peer.context, 0, nbytes), peer.api.enqueue_copy
        queue = peer.queue
        links["pyopencl"] = Link(partial(copy, queue, theirs), lambda out: copy(queue, out, theirs))
    if moderngl := bench.moderngl:
        theirs, finish = moderngl.buffer(reserve=nbytes), moderngl.finish
        links["moderngl"] = Link(lambda host: (theirs.write(host), finish()), theirs.read_into)
    if with_cupy and bench.cupy:
        array, wait = bench.cupy.empty(count, "uint32"), bench.cupy.cuda.Device().synchronize
        links["cupy"] = Link(lambda host: (array.set(host), wait()), lambda out: array.get(out=out))
    ctx, ours = bench.ctx, bench.ctx.empty(count, u32)

    def write(host: Any) -> None:
        ours.write(host)
        if nbytes <= 2**16:  # such a write does not wait, and the peers' do
            ctx.finish()

    return links | {"clraw": Link(write, ours.read)}


def _races(
    prefix: str, ends: dict[str, tuple[Link, Any]], rounds: int, targets: tuple[float, float]
) -> Races:
    """Race uploads from each link's array, and then downloads into it. The first is the peer."""
    ramp = np.arange(ends["clraw"][1].size, dtype="uint32")

    def round_trip(link: Link, host: Any, _: Run) -> bool:
        shift = np.uint32(random.randrange(1, 2**32))  # so that what is left over cannot pass
        link.write(np.add(ramp, shift, out=host))
        host[:] = 0
        link.read(host)
        host -= shift
        return np.array_equal(host, ramp)

    for _, host in ends.values():
        host[:] = ramp
    baseline, unit = next(iter(ends)), "ms" if ramp.nbytes > 2**22 else "µs"
    for way, title in enumerate(["upload", "download"]):
        rows = []
        for name, (link, host) in ends.items():
            target = targets[way] if name == "clraw" else 0
            rows.append(
                Row(name, partial(link[way], host), partial(round_trip, link, host), target)
            )
        yield Race(f"{prefix}{title} {size_name(ramp.nbytes)}", rows, baseline, rounds, unit)


def _gl_floor(peer: Any, count: int) -> tuple[Link, Any]:
    """One call of the driver's, to or from a buffer that stays mapped."""
    raw, name, nbytes = opengl.GL(egl.get_proc_address), ctypes.c_uint32(), 4 * count
    mapped, on_device = opengl.GL_COPY_READ_BUFFER, opengl.GL_COPY_WRITE_BUFFER
    access = opengl.GL_MAP_READ_BIT | opengl.GL_MAP_WRITE_BIT
    access |= opengl.GL_MAP_PERSISTENT_BIT | opengl.GL_MAP_COHERENT_BIT
    raw.glGenBuffers(1, ctypes.byref(name))
    raw.glBindBuffer(on_device, peer.buffer(reserve=nbytes).glo)
    raw.glBindBuffer(mapped, name.value)
    raw.glBufferStorage(mapped, nbytes, None, access | opengl.GL_CLIENT_STORAGE_BIT)
    address = raw.glMapBufferRange(mapped, 0, nbytes, access) or 0

    def copy(source: int, target: int, _: Any) -> None:
        raw.glCopyBufferSubData(source, target, 0, 0, nbytes)
        raw.glFinish()

    link = Link(partial(copy, mapped, on_device), partial(copy, on_device, mapped))
    return link, np.asarray((ctypes.c_uint32 * count).from_address(address))


def large(bench: Bench) -> Races:
    count = 2**28 if bench.is_gpu else 2**26
    links, host = _links(bench, count, with_cupy=True), np.empty(count, "uint32")
    targets = (1 / 3 if bench.backend == "cl" else 1 / 2, 1 / 2) if bench.is_gpu else (1, 1)
    yield from _races("", {name: (link, host) for name, link in links.items()}, 7, targets)

    ends = {}
    if peer := bench.pyopencl:  # The floor is one call of the driver's, on memory that it pinned.
        pinned = peer.api.Buffer(peer.context, peer.api.mem_flags.ALLOC_HOST_PTR, host.nbytes)
        flags = peer.api.map_flags.READ | peer.api.map_flags.WRITE
        mapped, _ = peer.api.enqueue_map_buffer(peer.queue, pinned, flags, 0, count, host.dtype)
        ends["floor"] = links["pyopencl"], mapped
    if bench.moderngl:
        ends["floor"] = _gl_floor(bench.moderngl, count)
    ends["clraw"] = links["clraw"], bench.ctx.pinned(count, u32)
    if bench.cupy:
        memory = bench.cupy.cuda.alloc_pinned_memory(host.nbytes)
        ends["cupy"] = links["cupy"], np.frombuffer(memory, "uint32", count)
    yield from _races("pinned ", ends, 7, (1 / 0.95, 1 / 0.95))


def sweep(bench: Bench) -> Races:
    powers = [12, 16, 18, 20, 22, 23, 24, 26, 28]
    if bench.is_comparison:
        powers = [12, 16, 20, 23, 26]
    elif bench.backend == "cl" and bench.is_gpu and bench.ctx.device.max_mem_alloc_size >= 2**32:
        powers.append(32)
    for power in powers:
        host = np.empty(2**power // 4, "uint32")
        ends = {name: (link, host) for name, link in _links(bench, host.size).items()}
        yield from _races("", ends, 1 if power == 32 else 7 if power > 22 else 70, (0, 0))


def on_device(bench: Bench) -> Races:
    ctx, peer, ramp = bench.ctx, bench.moderngl, np.arange(2**26, dtype="uint32")
    sevens = np.full_like(ramp, 7)
    fills, copies = [], []
    if peer:
        theirs = peer.buffer(reserve=ramp.nbytes), peer.buffer(ramp)

        def clears(run: Run) -> bool:
            theirs[0].write(sevens)
            run()
            return not np.frombuffer(theirs[0].read(), "uint32").any()

        fills.append(Row("moderngl", repeated(theirs[0].clear, peer.finish, 1), clears))
        copy = repeated(partial(peer.copy_buffer, *theirs), peer.finish, 1)
        copies.append(Row("moderngl", copy, leaves(theirs[0], ramp)))
    target, source = ctx.empty(ramp.size, u32), ctx.buffer(ramp)
    fill, copy = partial(target.fill, 7), partial(target.copy_from, source)
    fills.append(Row("clraw", repeated(fill, ctx.finish, 1), leaves(target, sevens)))
    copies.append(Row("clraw", repeated(copy, ctx.finish, 1), leaves(target, ramp)))
    yield Race(f"fill {size_name(ramp.nbytes)}", fills, "moderngl", 7, "ms")
    yield Race(f"copy {size_name(ramp.nbytes)}", copies, "moderngl", 7, "ms")
