"""Threads mix launches, transfers, closes and garbage collection, and check every answer.

python tools/stress.py [--seconds N] [--threads N] [--cl DEVICE] [--gl DEVICE] [--seed N]

It exits with 1 on a wrong answer, an unexpected error, a hang, or memory that grows. Needs Linux.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import faulthandler
import gc
import os
import random
import statistics
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import clraw
from clraw import Array, algorithms, cl, gl, u32
from clraw._runtime.memory.operations import release_cached_memory

COUNTS = (1, 64, 1000, 20_000, 300_000)
STAGED_COUNT = 5_000_000  # which a GPU moves through pinned memory
SAMPLES = 40
GROWTH_MIB, GROWTH_OBJECTS = 32, 5000  # that still count as flat
HANG_SECONDS = 120


@clraw.kernel
def add(data: Array[u32], amount: u32) -> None:
    data[clraw.global_id(0)] += amount


def check(got: Any, wanted: Any) -> None:
    if not np.array_equal(got, wanted):
        raise AssertionError(f"got {np.asarray(got)}, and not {wanted}")


class Arena:
    """A context that all threads use, and the buffers in it that any of them may close."""

    def __init__(self, open_context: Callable[[], Any]) -> None:
        self.open_context, self.ctx = open_context, open_context()
        self.shared = [(self.ctx.zeros(64, u32), np.zeros(64, "uint32")) for _ in range(4)]


class Turn:
    """One thread's turn in an arena. Each method that `ACTIONS` names is something to do."""

    def __init__(self, arena: Arena, dice: random.Random) -> None:
        self.arena, self.ctx, self.dice = arena, arena.ctx, dice
        self.count, self.amount = dice.choice(COUNTS), dice.randrange(1, 1000)
        self.words = np.arange(self.count, dtype="uint32") + dice.randrange(2**20)
        self.add = add.over(self.count, on=self.ctx)

    def launches(self) -> None:
        data = self.ctx.buffer(self.words)
        for _ in range(3):
            self.add(data, self.amount)
            self.add(self.ctx.empty(self.count, u32), 1)  # dropped with its work in flight
        self.add.enqueue(data, 1).wait()
        check(data, self.words + 3 * self.amount + 1)

    def host_arrays(self) -> None:
        host = self.words.copy()
        self.add(host, self.amount)
        with self.ctx.mirror(host) as mirror:
            self.add(mirror, 1)
            check(mirror.host(), self.words + self.amount + 1)

    def slices(self) -> None:
        data, start = self.ctx.zeros(self.count + 256, u32), self.dice.choice((1, 64, 128, 256))
        data[start:][: self.count].write(self.words)
        self.add(data[start:][: self.count], self.amount)
        check(data, np.pad(self.words + self.amount, (start, 256 - start)))

    def transfers(self) -> None:
        source, target = self.ctx.buffer(self.words), self.ctx.empty(self.count, u32)
        target.copy_from(source)
        source.fill(self.amount)
        check(source.read(into=self.ctx.pinned(self.count, u32)), np.full(self.count, self.amount))
        source.close()
        check(target, self.words)

    def large_transfers(self) -> None:
        words = np.resize(self.words, STAGED_COUNT) if self.count > 1000 else self.words
        check(self.ctx.buffer(words), words)

    def images(self) -> None:
        pixels = np.resize(self.words, (16, 16)).view("uint8").reshape(16, 16, 4)
        with self.ctx.image(pixels) as source:
            (target := self.ctx.empty_image((16, 16), "rgba8")).copy_from(source)
        check(target, pixels)

    def recordings(self) -> None:
        data = self.ctx.buffer(self.words)
        with self.ctx.record() as steps:
            self.add(data, self.amount)
        steps.run(3)
        steps.close()
        check(data, self.words + 3 * self.amount)

    def sums(self) -> None:
        check(algorithms.sum(self.ctx.buffer(self.words)), self.words.sum(dtype="uint64"))

    def closes(self) -> None:
        """A buffer that another thread closes gives its contents, or StateError."""
        shared, at = self.arena.shared, self.dice.randrange(len(self.arena.shared))
        data, words = shared[at]
        with contextlib.suppress(clraw.StateError):
            (copy := self.ctx.empty(len(words), u32)).copy_from(data)
            check(copy, words)
            check(data, words)
        shared[at] = self.ctx.buffer(self.words), self.words
        data.close()

    def cycles(self) -> None:
        cycle: list[Any] = [self.ctx.buffer(self.words)]
        cycle += cycle, self.add.enqueue(cycle[0], self.amount)
        check(cycle[0], self.words + self.amount)

    def collections(self) -> None:
        gc.collect()

    def contexts(self) -> None:
        other = self.arena.open_context()
        check(data := other.buffer(self.words), self.words)
        data.fill(1)
        if self.amount % 2:  # or it is only dropped
            other.close()

    def other_routes(self) -> None:
        """A second queue behind a user event on OpenCL, and this thread on GL."""
        data = self.ctx.buffer(self.words)
        if isinstance(self.ctx, gl.Context):
            with self.ctx.current():
                self.add(data, self.amount)
        else:
            with self.ctx.new_queue() as queue, self.ctx.user_event() as gate:
                add.over(self.count, queue=queue, after=gate)(data, self.amount)
                gate.complete()
        check(data, self.words + self.amount)


ACTIONS = {
    **dict.fromkeys((Turn.launches, Turn.slices, Turn.transfers, Turn.closes), 20),
    **dict.fromkeys((Turn.host_arrays, Turn.images, Turn.recordings, Turn.cycles), 8),
    **dict.fromkeys((Turn.sums, Turn.other_routes), 3),
    **dict.fromkeys((Turn.large_transfers, Turn.collections, Turn.contexts), 1),
}


def resident_mib() -> float:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)  # or what glibc keeps of freed memory would drift by as much as a leak
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


class Run:
    def __init__(self, arenas: list[Arena]) -> None:
        self.arenas = arenas
        self.faults: list[str] = []
        self.stop = threading.Event()
        sys.unraisablehook = lambda event: self.fail(f"a finalizer raised {event.exc_value!r}")

    def fail(self, fault: str) -> None:
        self.faults.append(fault)
        self.stop.set()

    def work(self, dice: random.Random, done: Counter[str]) -> None:
        try:
            while not self.stop.is_set():
                (action,) = dice.choices(list(ACTIONS), list(ACTIONS.values()))
                action(Turn(dice.choice(self.arenas), dice))
                done[action.__name__] += 1
        except Exception:
            self.fail(traceback.format_exc())

    def watch(self, seconds: float) -> list[tuple[float, int]]:
        """Samples of resident MiB and of Python's objects."""
        start, samples = time.monotonic(), []
        for turn in range(1, SAMPLES + 1):
            if self.stop.wait(start + seconds * turn / SAMPLES - time.monotonic()):
                break
            release_cached_memory()  # pools fill slowly, up to a bound far above GROWTH_MIB
            samples.append((resident_mib(), sys.getallocatedblocks()))
        self.stop.set()
        return samples

    def judge(self, unit: str, samples: tuple[float, ...], growth: float) -> None:
        """The first quarter fills pools and caches."""
        quarter = SAMPLES // 4
        early, late = map(statistics.median, (samples[quarter : 2 * quarter], samples[-quarter:]))
        print(f"{unit}: {early:.0f} in the second quarter, {late:.0f} in the last")
        if late - early > growth:
            self.fail(f"memory grew by {late - early:.0f} {unit}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--threads", type=int, default=8)
    parser.add_argument("--cl", metavar="DEVICE")
    parser.add_argument("--gl", metavar="DEVICE")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    faulthandler.enable()
    faulthandler.dump_traceback_later(args.seconds + HANG_SECONDS, exit=True)

    run = Run([Arena(partial(cl.Context, args.cl)), Arena(partial(gl.Context, args.gl))])
    for arena in run.arenas:
        print(arena.ctx)
        for action in ACTIONS:  # so that even a short run does everything, and has built it
            action(Turn(arena, random.Random(args.seed)))
    tallies = [Counter[str]() for _ in range(args.threads)]
    dice = (random.Random(f"{args.seed} {number}") for number in range(args.threads))
    threads = [
        threading.Thread(target=run.work, args=pair) for pair in zip(dice, tallies, strict=True)
    ]
    for thread in threads:
        thread.start()
    try:
        samples = run.watch(args.seconds)
    finally:
        run.stop.set()
        for thread in threads:
            thread.join()

    done = sum(tallies, Counter[str]())
    print(f"{done.total()} turns:", ", ".join(f"{n} {name}" for name, n in done.most_common()))
    if not run.faults:
        resident, objects = zip(*samples, strict=True)
        run.judge("resident MiB", resident, GROWTH_MIB)
        run.judge("Python objects", objects, GROWTH_OBJECTS)
    print(*run.faults or ["passed"], sep="\n")
    return bool(run.faults)


if __name__ == "__main__":
    sys.exit(main())
