"""The time before a first launch: imports, translating Python, includes and loading a program."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import clraw

from ..devices import Bench
from ..race import Check, Race, Races, Row, Timed
from .sources import source_of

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
TAIL = """
    total *= 2
    out[i] = total"""

STRUCTS = """
typedef float real;
typedef struct { real mass, speed; } Particle;
kernel void push(global Particle *p, real by) { p[get_global_id(0)].speed += by; }"""

# The process ends at once, since a driver can take longer to close than the work took.
TIMED = """
import os, sys, time
{setup}
start = time.perf_counter()
{statement}
seconds = time.perf_counter() - start
import json
print(json.dumps([seconds, {answer}]), flush=True)
os._exit(0)"""


def _in_new_process(setup: str, statement: str, answer: str, **environment: str) -> Timed:
    code = TIMED.format(setup=setup, statement=statement, answer=answer)
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment)
    return Timed(*json.loads(output))


def _answers(wanted: Any) -> Check:
    return lambda run: bool(run().answer == wanted)


def imports(bench: Bench) -> Races:
    def row(statement: str, answer: str, wanted: Any, target: float = 0) -> Row:
        run = partial(_in_new_process, "", statement, answer)
        return Row(statement, run, _answers(wanted), target)

    # Names load when first used, so the last row is what a program really pays.
    package = "sys.modules['clraw'].__file__", clraw.__file__
    rows = [row("import clraw.cl", *package, 0.2), row("from clraw.cl import Context", *package)]
    if bench.has_peer("pyopencl"):
        rows.insert(0, row("import pyopencl", "pyopencl.Context.__name__", "Context"))
    yield Race("imports", rows, "import pyopencl", 7, "ms")


def translation(bench: Bench) -> Races:
    """Each run parses and translates the text anew."""

    def row(language: str, lines: int, note: str) -> Row:
        steps = lines // 5 - 1
        python = HEAD + "".join(STEP.format(n=n) for n in range(steps)) + TAIL
        return Row(
            f"{len(python.splitlines())} lines",
            lambda: clraw.kernel(python).source(language),
            lambda run: run().count("sqrt(") == steps,
            note=note,
        )

    for language in ("opencl", "glsl"):
        rows = [row(language, 50, "(target 20 ms)"), row(language, 500, "(target about 10)")]
        yield Race(f"Python to {language}", rows, "50 lines", 31, "ms")


def includes(bench: Bench) -> Races:
    header = "".join(f"#define NAME_{number} {number} // a comment\n" for number in range(300))
    (bench.folder / "header.h").write_text(header)
    (bench.folder / "last.h").write_text(STRUCTS)
    rows = []
    for megabytes in (1, 10):
        path, count = bench.folder / f"{megabytes}.cl", megabytes * 10**6 // len(header)
        path.write_text('#include "header.h"\n' * count + '#include "last.h"\n')
        read = partial(clraw.module, path)
        rows.append(Row(f"{megabytes} MB", read, lambda run: list(run()) == ["push"]))
    yield Race("includes", rows, "1 MB", 5, "ms")


def second_process(bench: Bench) -> Races:
    """The driver has built the same source before."""
    saxpy = source_of(bench, "bounded_saxpy")
    files = {"saxpy.cl": saxpy, "structs.cl": STRUCTS}
    if bench.backend == "gl":
        shaders = (saxpy.replace("a * x[i]", f"a * sin(x[i] + {n}.0)") for n in range(10))
        ten = "".join(f"{shader}\n// end of kernel k{n}\n" for n, shader in enumerate(shaders))
        files = {"saxpy.comp": saxpy, "ten.comp": ten}
    setup = f"import clraw; ctx = clraw.{bench.backend}.Context({bench.device_choice!r})"

    def load(path: Path, cache: str) -> Timed:
        statement = f"program = ctx.load({str(path)!r})"
        return _in_new_process(setup, statement, "list(program)", CLRAW_CACHE=cache)

    for name, text in files.items():
        path, saved = bench.folder / name, bench.folder / f"{name}.saved"
        path.write_text(text)
        program = bench.ctx.load(path)
        program.save(saved)
        check = _answers(list(program))
        rows = [
            Row("the driver's cache", partial(load, path, "0"), check),
            Row("with clraw's", partial(load, path, "1"), check),
            Row("saved program", partial(load, saved, "0"), check),
        ]
        yield Race(f"load {name}", rows, "the driver's cache", 7, "ms")
