"""Runs groups of cases and reports their rows: beside the peers, or beside another checkout."""

from __future__ import annotations

import contextlib
import math
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from .groups import Group
from .processes import ROOT, Worker, WorkerError, ask_all

SCALES = {"µs": 1e6, "ms": 1e3}
TOLERANCE = 1.03
DOUBT = 1.02  # a row over this is measured for longer
LEGEND = f"""\
old -> new, the median ratio, its 95% interval of so many ratios, and the range of pairs' medians.
A ratio over {TOLERANCE} is SLOWER, or "slower?" if noise could explain it."""


@dataclass
class Runner:
    """Races each row against its baseline, in one process for each group."""

    cl_device: str | None
    gl_device: str | None
    rounds: int | None
    figures: dict[str, float] = field(default_factory=dict)  # by "backend title: row"
    errors: list[tuple[str, WorkerError]] = field(default_factory=list)
    workers: list[Worker] = field(default_factory=list)

    def start_workers(self, group: Group) -> None:
        self.workers.append(Worker(ROOT))

    def close_workers(self) -> None:
        while self.workers:
            self.workers.pop().close()

    @contextlib.contextmanager
    def noting_errors(self, label: str) -> Iterator[None]:
        try:
            yield
        except WorkerError as error:
            self.errors.append((label, error))
            print(f"  {_error_line(label, error)}")

    def run_group(self, name: str, group: Group) -> None:
        print(f"\n== {name} ==")
        start = time.perf_counter()
        try:
            for case, backend in group.cases:
                errors_before = len(self.errors)
                if not self.workers:
                    self.start_workers(group)
                with self.noting_errors(f"{backend} {name}.{case.__name__}"):
                    self.run_case(case.__module__, case.__name__, backend)
                if len(self.errors) > errors_before:  # a context may be of no more use
                    self.close_workers()
        finally:
            self.close_workers()
        print(f"({name} took {time.perf_counter() - start:.0f} s)")

    def run_case(self, module: str, case: str, backend: str) -> None:
        settings = {"backend": backend, "cl_device": self.cl_device, "gl_device": self.gl_device}
        is_comparison = len(self.workers) > 1
        ask_all(
            self.workers, "start_case", module, case, settings | {"is_comparison": is_comparison}
        )
        while race := ask_all(self.workers, "next_race")[0]:
            print(title := f"{backend} {race['title']}")
            names = []
            for name in race["rows"]:
                with self.noting_errors(f"{title}: {name}"):
                    ask_all(self.workers, "time_rows", [name])  # builds, and warms up
                    names.append(name)
            self.run_race(title, race, names)

    def run_race(self, title: str, race: dict[str, Any], names: list[str]) -> None:
        (worker,) = self.workers
        seconds: dict[str, list[float]] = {name: [] for name in names}
        runs = 2 if race["runs_twice"] else 1
        for turn in range(self.rounds or race["rounds"]):
            # The order turns, so that no row always runs first.
            order = [names[(turn + index) % len(names)] for index in range(len(names))]
            times = worker.ask("time_rows", [name for name in order for _ in range(runs)])
            for name, last in zip(order, times[runs - 1 :: runs], strict=True):
                seconds[name].append(last)
        for name in names:
            with self.noting_errors(label := f"{title}: {name}"):
                worker.ask("check", name)
                row = race["rows"][name]
                self.figures[label] = figure = median(seconds[name]) * SCALES[race["unit"]]
                remarks = "  ".join([*_verdicts(name, row["targets"], seconds), row["note"]])
                print(f"  {name:32}{figure:10.3f} {race['unit']}  {remarks:52}  {row['device']}")

    def conclude(self) -> int:
        """Print what is worth seeing last, and return the exit status."""
        if self.errors:
            print("", *(_error_line(*entry) for entry in self.errors), sep="\n")
        return int(any(not error.is_old for _, error in self.errors))


def _error_line(label: str, error: WorkerError) -> str:
    return f"{'the old code cannot run' if error.is_old else 'FAILED'} {label}: {error}"


def _verdicts(name: str, targets: list[Any], seconds: dict[str, list[float]]) -> Iterator[str]:
    """The median of each round's ratio to each baseline, and its target."""
    for baseline, target in filter(None, targets):
        if baseline != name and baseline in seconds:
            ratio = median(a / b for a, b in zip(seconds[name], seconds[baseline], strict=True))
            aim = f" (target {target:.2f}{', missed' if ratio > target else ''})" if target else ""
            yield f"x{ratio:.2f} of {baseline}{aim}"


Turns = list[tuple[float, float]]  # the new and the old seconds of turns that were neighbours


@dataclass
class Comparer(Runner):
    """Races each row against itself on the `old` checkout.

    A process keeps a bias of its own, from where its memory and threads lie. So there are several
    pairs of processes, and only one process runs at a time.
    """

    old: Path = ROOT
    pairs: int | None = None
    row_seconds: float = 1
    lines: list[tuple[float, str]] = field(default_factory=list)

    def start_workers(self, group: Group) -> None:
        for pair in range(self.pairs or min(group.pairs, len(os.sched_getaffinity(0)) + 1)):
            self.workers.append(Worker(ROOT, hash_seed=pair + 1))
            self.workers.append(Worker(self.old, hash_seed=pair + 1, is_old=True))

    def run_race(self, title: str, race: dict[str, Any], names: list[str]) -> None:
        measured: dict[str, list[Turns]] = {}
        for name in names:
            with self.noting_errors(f"{title}: {name}"):
                by_pair: list[Turns] = [[] for _ in self.workers[::2]]
                self.take_turns(name, by_pair, 1)
                if not self.rounds and median(_ratios(*by_pair)) > DOUBT:
                    self.take_turns(name, by_pair, 2)
                measured[name] = by_pair
        for name, by_pair in measured.items():
            with self.noting_errors(label := f"{title}: {name}"):
                ask_all(self.workers, "check", name)
                figures = f"{_comparison(by_pair, race['unit'])}  {race['rows'][name]['device']}"
                self.lines.append((median(_ratios(*by_pair)), f"{label:64}{figures}"))
                print(f"  {name:32}{figures}")

    def take_turns(self, name: str, by_pair: list[Turns], effort: int) -> None:
        """Have one pair after another go ABBA or BAAB, which cancels a drift."""
        deadline = time.perf_counter() + (0 if self.rounds else effort * self.row_seconds)
        at_least = self.rounds * len(by_pair) if self.rounds else effort
        while at_least > 0 or time.perf_counter() < deadline:
            at_least -= 1
            index = min(range(len(by_pair)), key=lambda pair: len(by_pair[pair]))
            pair, turns = self.workers[2 * index : 2 * index + 2], by_pair[index]
            first = (len(turns) // 2 + index) % 2
            for order in (first, 1 - first), (1 - first, first):
                times = {side: pair[side].ask("acquire_polling", name) for side in order}
                turns.append((times[0], times[1]))

    def conclude(self) -> int:
        print(f"\n== new ({ROOT}) over old ({self.old}) ==\n{LEGEND}")
        for _, line in sorted(self.lines):
            print(line)
        if ratios := [ratio for ratio, _ in self.lines]:
            slower = sum(ratio > TOLERANCE for ratio in ratios)
            print(
                f"{slower} of {len(ratios)} rows are over {TOLERANCE}. Median: {median(ratios):.3f}"
            )
        return super().conclude() or int(not ratios)


def _ratios(*by_pair: Turns) -> list[float]:
    return [new / old for turns in by_pair for new, old in turns]


def _median_interval(ratios: list[float]) -> tuple[float, float]:
    """Where the true median lies with about 95% confidence, by ranks. It takes six ratios."""
    rank = max(0, math.floor((len(ratios) - 1.96 * math.sqrt(len(ratios)) - 1) / 2))
    ordered = sorted(ratios)
    return ordered[rank], ordered[-1 - rank]


def _comparison(by_pair: list[Turns], unit: str) -> str:
    ratios = _ratios(*by_pair)
    ratio, (low, high) = median(ratios), _median_interval(ratios)
    mark = "" if ratio <= TOLERANCE else "SLOWER" if low > 1 and len(ratios) > 5 else "slower?"
    pair_medians = [median(_ratios(turns)) for turns in by_pair if turns]
    new, old = (
        median(times[side] for turns in by_pair for times in turns) * SCALES[unit]
        for side in (0, 1)
    )
    return (
        f"{old:9.3f} ->{new:9.3f} {unit}  x{ratio:.3f} {mark:7}"
        f"  {low:.3f}-{high:.3f} of {len(ratios):<3}"
        f"  pairs {min(pair_medians):.2f}-{max(pair_medians):.2f}"
    )
