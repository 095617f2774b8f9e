"""Times a second process's build, with clraw's disk cache and without, and include expansion.

python tools/benchmark_builds.py [--cl DEVICE] [--gl DEVICE] [--rounds N]
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmark import SAXPY, SAXPY_SHADER, report

import clraw

STRUCTS = """
typedef float real;
typedef struct { real mass, speed; } Particle;
kernel void push(global Particle *p, real by) { p[get_global_id(0)].speed += by; }"""

SHADERS = "".join(
    SAXPY_SHADER.replace("a * x[i]", f"a * sin(x[i] + {it}.0)") + f"\n// end of kernel k{it}\n"
    for it in range(10)
)

FILES = {
    "saxpy.cl": SAXPY,
    "structs.cl": STRUCTS,
    "saxpy.comp": SAXPY_SHADER,
    "ten.comp": SHADERS,
}

LOAD = """
import sys, time, clraw
backend, device, path = sys.argv[1:]
ctx = getattr(clraw, backend).Context(device or None)
start = time.perf_counter()
ctx.load(path)
print(time.perf_counter() - start, ctx.device.name)
"""


def load(path: Path, args: argparse.Namespace, **settings: str) -> tuple[float, str]:
    """A new process's seconds for `ctx.load`, and its device."""
    backend = "cl" if ".cl" in path.suffixes else "gl"
    command = [sys.executable, "-c", LOAD, backend, getattr(args, backend), str(path)]
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    environment |= {"CLRAW_CACHE_DIR": str(path.parent / "cache")} | settings
    seconds, device = subprocess.check_output(command, env=environment, text=True).split(" ", 1)
    return float(seconds), device.strip()


def second_process(folder: Path, args: argparse.Namespace) -> None:
    for name, text in FILES.items():
        path, saved = folder / name, folder / f"{name}.saved"
        path.write_text(text)
        backend = "cl" if path.suffix == ".cl" else "gl"
        with getattr(clraw, backend).Context(getattr(args, backend) or None) as ctx:
            ctx.load(path).save(saved)
        _, device = load(path, args)
        routes = {"driver's cache alone": (path, "0"), "with clraw's": (path, "1")}
        routes["saved program"] = saved, "0"
        seconds: dict[str, list[float]] = {route: [] for route in routes}
        for _ in range(args.rounds):
            for route, (file, switch) in routes.items():
                seconds[route].append(load(file, args, CLRAW_CACHE=switch)[0])
        print(f"\n{name}")
        report(device, seconds, "ms", 1e3)


def expansion(folder: Path) -> None:
    header = "".join(f"#define NAME_{it} {it} // a comment\n" for it in range(300))
    (folder / "header.h").write_text(header)
    print()
    for megabytes in (1, 10):
        path, seconds = folder / "many.cl", []
        path.write_text('#include "header.h"\n' * (megabytes * 10**6 // len(header)))
        for _ in range(5):
            start = time.perf_counter()
            clraw.module(path)
            seconds.append(time.perf_counter() - start)
        print(f"includes of {megabytes:2} MB in all {statistics.median(seconds) * 1e3:13.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cl", default="", help="the OpenCL device")
    parser.add_argument("--gl", default="", help="the GL device")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        second_process(Path(folder), args)
        expansion(Path(folder))


if __name__ == "__main__":
    main()
