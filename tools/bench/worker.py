"""The process that runs cases on one checkout of clraw, a step at a time as its parent asks.

A request is a line of JSON: a method of Server and its arguments. So is the reply.
"""

from __future__ import annotations

import importlib
import json
import os
import statistics
import sys
import time
import traceback
from pathlib import Path
from typing import Any

import clraw

from .devices import Bench
from .race import Race, Races

SHORT_SECONDS = 0.03  # a longer run hardly feels cold caches, or a GPU's change of process
TURN_SECONDS = 0.002


class Server:
    """The requests. Times are in seconds for one step of a row."""

    bench: Bench
    races: Races
    race: Race | None = None

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def start_case(self, module: str, name: str, settings: dict[str, Any]) -> None:
        self.bench = Bench(folder=self.folder, **settings)
        self.races = getattr(importlib.import_module(module), name)(self.bench)

    def next_race(self) -> dict[str, Any] | None:
        self.race = race = next(self.races, None)
        if race is None:
            return None
        rows = {
            row.name: {
                "targets": [(row.baseline or race.baseline, row.target), row.second_target],
                "note": row.note,
                "device": row.device or self.bench.device_name,
            }
            for row in race.rows
        }
        fields = {name: getattr(race, name) for name in ("title", "unit", "rounds", "runs_twice")}
        return fields | {"rows": rows}

    def time_rows(self, names: list[str]) -> list[float]:
        assert self.race
        rows = {row.name: row for row in self.race.rows}
        return [rows[name].seconds() / (rows[name].steps or self.race.steps) for name in names]

    def acquire_polling(self, name: str) -> float:
        """Time a row just after another process has had the processor and the device."""
        start = time.perf_counter()
        seconds = self.time_rows([name])
        if (warm := time.perf_counter()) - start < SHORT_SECONDS:
            seconds = self.time_rows([name])
            while time.perf_counter() - warm < TURN_SECONDS:
                seconds += self.time_rows([name])
        return statistics.median(seconds)

    def check(self, name: str) -> None:
        assert self.race
        if not next(row for row in self.race.rows if row.name == name).is_right():
            raise ValueError("wrong answer")


def main(checkout: str, folder: str) -> None:
    if Path(clraw.__file__).parent != Path(checkout, "clraw"):
        raise SystemExit(f"clraw came from {clraw.__file__}, and not from {checkout}")
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a driver prints must not pass for a reply
    server = Server(Path(folder))
    for line in sys.stdin:
        method, *args = json.loads(line)
        try:
            reply = {"result": getattr(server, method)(*args)}
        except Exception as error:
            traceback.print_exc()
            reply = {"error": f"{type(error).__name__}: {error}".splitlines()[0]}
        print(json.dumps(reply), file=replies, flush=True)
