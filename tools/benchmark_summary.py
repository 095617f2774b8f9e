"""Runs the main benchmarks on a GPU, and makes the table and the plot of docs/performance.md.

python tools/benchmark_summary.py [--cl DEVICE] [--gl DEVICE] [--plot FILE]
"""

from __future__ import annotations

import argparse
from pathlib import Path

import benchmark
import benchmark_algorithms as algorithms
import benchmark_memory as memory
import benchmark_replay as replay
import matplotlib.pyplot as plt

# Each with its number of rounds.
GROUPS = {
    memory.opencl_transfers: 7,
    memory.gl_transfers: 5,
    memory.opencl_allocation: 7,
    memory.gl_allocation: 7,
    benchmark.opencl_launch: 101,
    benchmark.gl_dispatch: 101,
    replay.opencl_replay: 51,
    replay.gl_replay: 51,
    **dict.fromkeys(algorithms.GROUPS, 21),
}
COLUMNS = {
    "clraw, OpenCL": ("o", "tab:blue"),
    "clraw, GL": ("s", "tab:cyan"),
    "PyOpenCL": ("^", "tab:orange"),
    "ModernGL": ("v", "tab:red"),
    "CuPy": ("D", "tab:green"),
    "floor": ("|", "black"),
}


def transfer(way: str) -> list[str]:
    routes = ["opencl_transfers clraw", "gl_transfers clraw", "opencl_transfers pyopencl"]
    routes += ["gl_transfers moderngl", "opencl_transfers cupy", "opencl_transfers floor"]
    return [f"{route} {way} 1 GiB" for route in routes]


def pinned(way: str) -> list[str]:
    routes = ["opencl_transfers clraw pinned", "gl_transfers clraw pinned", "", ""]
    routes += ["opencl_transfers cupy pinned", "opencl_transfers floor"]
    return [f"{route} {way} 1 GiB" for route in routes]


def temporary(suffix: str) -> list[str]:
    routes = ["opencl_allocation clraw", "gl_allocation clraw", "opencl_allocation pool.allocate"]
    return [f"{route} {suffix}" for route in (*routes, "", "opencl_allocation cupy", "")]


def on_elements(group: str, suffix: str = "") -> list[str]:
    return [f"{group} {route}{suffix}" for route in ("opencl", "gl", "pyopencl", "", "cupy", "")]


# For each column, a group and one of its routes. One that did not run leaves a gap.
ROWS = {
    "upload 1 GiB, ms": transfer("up"),
    "download 1 GiB, ms": transfer("down"),
    "upload from pinned, ms": pinned("up"),
    "download to pinned, ms": pinned("down"),
    "make and drop a buffer, µs": temporary("4 KiB"),
    "the same with a launch, µs": temporary("4 KiB used"),
    "kept launch, µs": [
        *("opencl_launch kept", "gl_dispatch not_current", "opencl_launch pyopencl_tuned"),
        *("gl_dispatch moderngl", "", "opencl_replay bare_enqueue"),
    ],
    "replayed launch, µs": [
        *("opencl_replay many_steps", "gl_replay many_steps", ""),
        *("gl_replay moderngl", "", "opencl_replay bare_enqueue"),
    ],
    "device copy, ms": on_elements("saxpy_float32", " copy"),
    "saxpy, ms": on_elements("saxpy_float32"),
    "sum of float32, ms": on_elements("sum_float32"),
    "scan of int32, ms": on_elements("scan_int32"),
    "sort of uint32, ms": on_elements("sort_uint32"),
    "compact of uint32, ms": on_elements("compact_uint32"),
    "histogram of float32, ms": on_elements("histogram_float32"),
}

Table = dict[str, list[float | None]]


def measure(cl_device: str | None, gl_device: str | None) -> Table:
    figures: dict[str, float] = {}
    for group, rounds in GROUPS.items():
        print(f"\n{group.__name__}")
        benchmark.reported.clear()
        group(argparse.Namespace(cl=cl_device, gl=gl_device, rounds=rounds))
        figures |= {f"{group.__name__} {name}": it for name, it in benchmark.reported.items()}
    return {work: [figures.get(route) for route in routes] for work, routes in ROWS.items()}


def as_markdown(table: Table) -> str:
    """The fastest library of each row is in bold."""
    lines = [["work", *COLUMNS], ["---"] * (1 + len(COLUMNS))]
    for work, row in table.items():
        best = min(filter(None, row[:-1]), default=0)
        forms = ("" if it is None else "**{:.3g}**" if it is best else "{:.3g}" for it in row)
        lines.append([work, *map(str.format, forms, row)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def plot(table: Table, path: Path) -> None:
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "clraw"}
    figure, axes = plt.subplots(figsize=(8, 5.5), layout="constrained")
    rows = {work.rpartition(",")[0]: row for work, row in table.items() if row[0]}
    axes.set_yticks(range(len(rows)), list(rows))
    for at, (name, (marker, colour)) in enumerate(COLUMNS.items()):
        ratios = [(row[at] or float("nan")) / (row[0] or 1) for row in rows.values()]
        axes.scatter(ratios, range(len(rows)), 45, colour, marker=marker, label=name, zorder=2)
    axes.set(xscale="log", xlabel="time, as a multiple of clraw's on OpenCL (left is faster)")
    ticks = [it for it in (0.25, 0.5, 1, 2, 4, 8, 16) if it >= axes.get_xlim()[0] * 0.8]
    axes.set_xticks(ticks, [f"{it:g}" for it in ticks])
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.grid(color="0.9")
    figure.legend(loc="outside upper center", ncols=len(COLUMNS), frameon=False, columnspacing=1)
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    parser = benchmark.device_parser(__doc__)
    parser.add_argument("--plot", type=Path, default=Path("speed.svg"), help="the file to write")
    args = parser.parse_args()
    measured = measure(args.cl, args.gl)
    print(f"\n{as_markdown(measured)}")
    plot(measured, args.plot)
