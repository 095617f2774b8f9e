# mypy: disable-error-code="type-arg, valid-type"
"""Times `clraw.algorithms` and saxpy beside PyOpenCL and CuPy, by the wall clock to completion.

python tools/benchmark_algorithms.py [--cl DEVICE] [--gl DEVICE] [--rounds N] [GROUP ...]
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import importlib.util
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl.algorithm
import pyopencl.array
import pyopencl.elementwise
import pyopencl.scan
import pyopencl.tools
from benchmark import peer_queue, race, report, run_groups

import clraw
from clraw import Array, algorithms, cl, f32, gl, i32, u32

SIZES = {"gpu": 2**27, "cpu": 2**24}


class Field:
    """The libraries on one device. On a processor, only those of OpenCL."""

    def __init__(self, cl_device: str | None, gl_device: str | None) -> None:
        self.contexts: dict[str, Any] = {"opencl": cl.Context(cl_device)}
        self.device = self.contexts["opencl"].device
        self.size = SIZES[self.device.kind]
        _, self.queue = peer_queue(self.device)
        self.pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(self.queue))
        self.cupy: Any = None
        if self.device.kind == "gpu":
            self.contexts["gl"] = gl.Context(gl_device)
            if importlib.util.find_spec("cupy"):
                self.cupy = importlib.import_module("cupy")

    def random(self, dtype: Any) -> Any:
        random = np.random.default_rng(0)
        if dtype is f32:
            return random.random(self.size, np.float32)
        return random.integers(0, 2**32, self.size, np.uint32).view(dtype)

    def race(
        self, rounds: int, host: Any, check: Callable[[Any], object], **ways: Callable[..., Any]
    ) -> dict[str, list[float]]:
        """Each of `ways` takes two arrays of `host`: the input, and room for a result."""
        routes = {}
        if "pyopencl" in ways:
            upload = functools.partial(pyopencl.array.to_device, self.queue, allocator=self.pool)
            routes["pyopencl"] = ways["pyopencl"], upload, self.queue.finish
        for name, ctx in self.contexts.items():
            routes[name] = ways["clraw"], ctx.buffer, ctx.finish
        if self.cupy:
            routes["cupy"] = ways["cupy"], self.cupy.asarray, self.cupy.cuda.Device().synchronize
        ready = {name: completed(*route, host) for name, route in routes.items()}
        for route in ready.values():
            result = route()
            check(result.get() if hasattr(result, "get") else np.asarray(result))
        # A GPU takes a while to turn to another library's context, so each goes twice.
        inside = {name: warmed(route) for name, route in ready.items()}
        return race(ready, rounds, inside)

    def report(self, seconds: dict[str, list[float]]) -> None:
        report(self.device.name, seconds, "ms", 1e3)
        if "gl" in seconds:
            both = {"opencl": seconds["opencl"], "gl_to_opencl": seconds["gl"]}
            report(self.device.name, both, "ms", 1e3, gl_to_opencl=1.5)


def completed(way: Any, upload: Any, finish: Any, host: Any) -> Callable[[], Any]:
    values, out = upload(host), upload(host)

    def route() -> Any:
        result = way(values, out)
        if not isinstance(result, float):
            finish()
        return result

    return route


def warmed(route: Callable[[], Any]) -> Callable[[], Any]:
    return lambda: contextlib.nullcontext(route())


@functools.cache
def field_on(cl_device: str | None, gl_device: str | None) -> Field:
    return Field(cl_device, gl_device)


def equal_to(wanted: Any) -> Callable[[Any], None]:
    def check(got: Any) -> None:
        assert np.array_equal(got, wanted)

    return check


def sum_float32(args: argparse.Namespace) -> None:
    field = field_on(args.cl, args.gl)
    host = field.random(f32)
    exact = host.sum(dtype=float)

    def check(got: Any) -> None:
        assert math.isclose(got, exact, rel_tol=1e-5)

    seconds = field.race(
        args.rounds,
        host,
        check,
        pyopencl=lambda values, _: float(pyopencl.array.sum(values).get()),
        clraw=lambda values, _: algorithms.sum(values),
        cupy=lambda values, _: float(values.sum()),
    )
    field.report(seconds)


def scan_int32(args: argparse.Namespace) -> None:
    field = field_on(args.cl, args.gl)
    host = field.random(i32)
    peer = pyopencl.scan.InclusiveScanKernel(field.queue.context, np.int32, "a + b", neutral="0")
    seconds = field.race(
        args.rounds,
        host,
        equal_to(np.cumsum(host, dtype=i32)),
        pyopencl=lambda values, out: peer(values, out, allocator=field.pool),
        clraw=lambda values, out: algorithms.scan(values, out=out),
        cupy=lambda values, out: values.cumsum(dtype=np.int32, out=out),
    )
    field.report(seconds)


def sort_uint32(args: argparse.Namespace) -> None:
    field = field_on(args.cl, args.gl)
    host = field.random(u32)
    peer = pyopencl.algorithm.RadixSort(field.queue.context, "uint *a", "a[i]", ["a"])
    seconds = field.race(
        math.ceil(args.rounds / 8),
        host,
        equal_to(np.sort(host)),
        pyopencl=lambda values, _: peer(values, allocator=field.pool)[0][0],
        clraw=lambda values, _: algorithms.sort(values),
        cupy=lambda values, _: field.cupy.sort(values),
    )
    field.report(seconds)


@clraw.function
def is_odd(value: Any) -> Any:
    return value & 1


def compact_uint32(args: argparse.Namespace) -> None:
    field = field_on(args.cl, args.gl)
    host = field.random(u32)

    def copy_if(values: Any, out: Any) -> Any:
        kept, count, _ = pyopencl.algorithm.copy_if(values, "ary[i] & 1")
        return kept[: int(count.get())]

    seconds = field.race(
        args.rounds,
        host,
        equal_to(host[host & 1 == 1]),
        pyopencl=copy_if,
        clraw=lambda values, _: algorithms.compact(values, is_odd),
        cupy=lambda values, _: values[(values & 1).astype(bool)],
    )
    field.report(seconds)


def histogram_float32(args: argparse.Namespace) -> None:
    field = field_on(args.cl, args.gl)
    host = field.random(f32)
    seconds = field.race(
        args.rounds,
        host,
        equal_to(np.bincount((host * 256).astype(np.uint8))),
        clraw=lambda values, _: algorithms.histogram(values, 256, (0, 1)),
        cupy=lambda values, _: field.cupy.histogram(values, 256, (0, 1))[0],
    )
    field.report(seconds)


@clraw.kernel
def saxpy(y: Array[f32], x: Array[f32], a: f32) -> None:
    i = clraw.global_id(0)
    y[i] += a * x[i]


def saxpy_float32(args: argparse.Namespace) -> None:
    field = field_on(args.cl, args.gl)
    host = field.random(f32)
    add = pyopencl.elementwise.ElementwiseKernel(
        field.queue.context, "float *y, float *x, float a", "y[i] += a * x[i]"
    )
    theirs = field.cupy and field.cupy.ElementwiseKernel("T x, T a", "T y", "y += a * x")
    seconds = field.race(
        args.rounds,
        host,
        equal_to(3 * host),
        pyopencl=lambda x, y: (add(y, x, 2), y)[1],
        clraw=lambda x, y: (saxpy.over(field.size)(y, x, 2), y)[1],
        cupy=lambda x, y: theirs(x, np.float32(2), y),
    )
    field.report(seconds)
    copies = field.race(
        args.rounds,
        host,
        equal_to(host),
        clraw=lambda x, y: (y.copy_from(x), y)[1],
        cupy=lambda x, y: (field.cupy.copyto(y, x), y)[1],
    )
    report(field.device.name, {f"{name} copy": it for name, it in copies.items()}, "ms", 1e3)
    for name in field.contexts:  # A copy moves two arrays, and saxpy three.
        share = 1.5 * np.median(copies[name]) / np.median(seconds[name])
        print(f"{name}: {share:.0%} of the bandwidth of its device copy (target 90%)")


GROUPS = sum_float32, scan_int32, sort_uint32, compact_uint32, histogram_float32, saxpy_float32

if __name__ == "__main__":
    run_groups(__doc__, 21, *GROUPS)
