"""What a benchmark is made of: races between rows, each with a check of its answer."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

BURST = 500  # launches in one run of a row
ITEMS = 256  # in a launch whose time should be the host's
SCALARS = [float(index % 8) for index in range(BURST)]  # small, so that every sum is exact

Run: TypeAlias = Callable[[], Any]
Check: TypeAlias = Callable[[Run], bool]  # runs a row once more, and says if its answer is right


class Timed(NamedTuple):
    """The result of a run that keeps its own time, as one in another process must."""

    seconds: float
    answer: Any


@dataclass
class Row:
    """One way to do a race's work."""

    name: str
    run: Run
    check: Check
    target: float = 0  # the most that its time should be, as a multiple of the baseline's
    baseline: str = ""  # another row, if not the race's baseline
    second_target: tuple[str, float] | None = None  # a further baseline, and the target for it
    steps: int = 0  # if not the race's
    note: str = ""
    device: str = ""  # if not the bench's
    inside: Callable[[], Any] = contextlib.nullcontext  # a `with` block, which is not timed

    def seconds(self) -> float:
        with self.inside():
            start = time.perf_counter()
            result = self.run()
            elapsed = time.perf_counter() - start
        return result.seconds if isinstance(result, Timed) else elapsed

    def is_right(self) -> bool:
        with self.inside():
            return self.check(self.run)


@dataclass
class Race:
    """Rows that take turns, so that a change in the machine's speed meets them all."""

    title: str
    rows: Sequence[Row]
    baseline: str  # the row that the others are divided by. A peer's may be absent
    rounds: int
    unit: str = "µs"
    steps: int = 1  # in one run of a row. Figures are for one step
    runs_twice: bool = False  # the first untimed, while a GPU turns to the row's context


Races: TypeAlias = Iterator[Race]


def leaves(memory: Any, wanted: Any) -> Check:
    """The check that a run turns zeros into `wanted`. Memory has `read()` and `write(bytes)`."""

    def check(run: Run) -> bool:
        memory.write(bytes(wanted.nbytes))
        run()
        return np.array_equal(np.frombuffer(memory.read(), wanted.dtype), wanted.ravel())

    return check


def repeated(step: Run, finish: Run = lambda: None, times: int = BURST) -> Run:
    """A run of so many steps and then `finish`, which gives the last step's result."""

    def burst() -> Any:
        for _ in range(times - 1):
            step()
        result = step()
        finish()
        return result

    return burst


def size_name(nbytes: int) -> str:
    power = (nbytes.bit_length() - 1) // 10
    return f"{nbytes >> 10 * power} {('B', 'KiB', 'MiB', 'GiB')[power]}"
