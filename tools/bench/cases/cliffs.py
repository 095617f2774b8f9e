"""Work that a cache or a fast route could miss, each beside its plain form."""

from __future__ import annotations

import contextlib
import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

import clraw
from clraw import Array, f32, lang, u32

from ..devices import Bench
from ..race import BURST, ITEMS, SCALARS, Race, Races, Row, Run, leaves, repeated
from .sources import hand_written, saxpy

ONES = np.ones(ITEMS, f32)
ROUNDS = 31

ADD = """
def add_{number}(y: Array[f32], x: Array[f32]):
    i = global_id(0)
    {statement}
    y[i] += {number} * x[i]"""


def _saxpy_launches(bench: Bench) -> dict[str, Any]:
    return {"by hand": hand_written(bench, "saxpy").over(ITEMS), "in Python": saxpy.over(ITEMS)}


def _burst(ctx: Any, launch: Any, y: Any, x: Any) -> None:
    for a in SCALARS:
        launch(y, x, a)
    ctx.finish()


def _window_row(name: str, y: Any, burst: Callable[[], Sequence[int]], **fields: Any) -> Row:
    """The burst adds each of SCALARS to a window of y, and returns where the windows start."""

    def check(run: Run) -> bool:
        y.fill(0)
        wanted = np.zeros(y.size, f32)
        for start, a in zip(run(), SCALARS, strict=True):
            wanted[start : start + ITEMS] += a
        return np.array_equal(y.numpy(), wanted)

    return Row(name, burst, check, **fields)


def _on_kept_view(launch: Any, y: Any, x: Any, start: int) -> Run:
    view, starts = y[start : start + ITEMS], [start] * BURST

    def burst() -> Sequence[int]:
        _burst(y.context, launch, view, x)
        return starts

    return burst


def _on_new_views(launch: Any, y: Any, x: Any, bursts: Iterator[Sequence[int]]) -> Run:
    def burst() -> Sequence[int]:
        for start, a in zip(starts := next(bursts), SCALARS, strict=True):
            launch(y[start : start + ITEMS], x, a)
        y.context.finish()
        return starts

    return burst


def views(bench: Bench) -> Races:
    """`k(y[a:b])`. A window is 1 KiB, so that every driver can bind each where it lies."""
    span = BURST * ITEMS
    x, y = bench.ctx.buffer(ONES), bench.ctx.zeros(128 * span, f32)
    few = itertools.repeat([index % 4 * ITEMS for index in range(BURST)])
    # A place comes round again after 64,000 others.
    moving = itertools.cycle(range(at, at + span, ITEMS) for at in range(0, y.size, span))
    for kind, launch in _saxpy_launches(bench).items():
        rows = [
            _window_row("kept view", y, _on_kept_view(launch, y, x, ITEMS)),
            _window_row("the same four slices", y, _on_new_views(launch, y, x, few), target=2),
            _window_row("moving window", y, _on_new_views(launch, y, x, moving), target=2),
        ]
        yield Race(f"views, {kind}", rows, "kept view", ROUNDS, steps=BURST)


def odd_offset(bench: Bench) -> Races:
    x, y, launch = bench.ctx.buffer(ONES), bench.ctx.zeros(2 * ITEMS, f32), saxpy.over(ITEMS)

    def copies_at(start: int) -> str:
        with clraw.trace() as trace:
            launch(y[start : start + ITEMS], x, 1)
        kinds = [record.kind for record in trace.records]
        if "launch" not in kinds:
            raise RuntimeError("the trace missed the launch, so it may have missed a copy")
        return f"{len(kinds) - 1} copies (target none{', missed' if len(kinds) > 1 else ''})"

    rows = [
        _window_row(name, y, burst, note=copies_at(start))
        for name, start, burst in [
            ("aligned", ITEMS, _on_kept_view(launch, y, x, ITEMS)),
            ("odd offset", 1, _on_kept_view(launch, y, x, 1)),
            (
                "odd, sliced each time",
                1,
                _on_new_views(launch, y, x, itertools.repeat([1] * BURST)),
            ),
        ]
    ]
    yield Race("slice in Python", rows, "aligned", 11, steps=BURST)


def asserts(bench: Bench) -> Races:
    ctx, steps, numbers = bench.ctx, 20, range(1, 11)
    x, y = ctx.buffer(ONES), ctx.zeros(ITEMS, f32)

    def row(name: str, statement: str, target: float = 0) -> Row:
        texts = (ADD.format(number=number, statement=statement) for number in numbers)
        launches = [clraw.kernel(text).over(ITEMS) for text in texts]

        def step() -> None:
            for launch in launches:
                launch(y, x)
            ctx.finish()

        return Row(
            name, repeated(step, times=steps), leaves(y, steps * sum(numbers) * ONES), target
        )

    rows = [row("no asserts", "pass"), row("asserts", "assert x[i] > 0", 1.5)]
    yield Race("ten kernels, then finish", rows, "no asserts", ROUNDS, steps=steps)


def many_sizes(bench: Bench) -> Races:
    ctx, by_hand, many = bench.ctx, hand_written(bench, "bounded_saxpy"), range(619, 919)
    x, y = ctx.buffer(np.ones(1024, f32)), ctx.zeros(1024, f32)
    # Both have the same mean, and the same number of groups in all.
    sizes = {"10 sizes": [*many[14:150:30], *many[165::30]] * 60, "300 sizes": [*many] * 2}

    def hand_burst(counts: list[int]) -> None:
        for n in counts:  # PoCL would compile again for each group that it chose itself
            by_hand.over(n, 256, pad=True)(y, x, 1.0, n)
        ctx.finish()

    def python_burst(counts: list[int]) -> None:
        for n in counts:
            saxpy.over(n)(y, x, 1.0)
        ctx.finish()

    for kind, burst in ("by hand", hand_burst), ("in Python", python_burst):
        rows = []
        for name, counts in sizes.items():
            wanted = (np.arange(y.size)[:, None] < counts).sum(axis=1, dtype=f32)
            rows.append(Row(name, partial(burst, counts), leaves(y, wanted)))
        rows[1].note = "(target about 1)"
        yield Race(f"over(n), {kind}", rows, "10 sizes", ROUNDS, steps=2 * len(many))


def _from_factory(constant: int) -> Any:
    @clraw.kernel
    def add(y: Array[u32]) -> None:
        y[clraw.global_id(0)] += constant

    return add


def _from_ir(constant: int) -> Any:
    y, i = lang.Var("y", lang.Array[u32]), lang.Var("i", clraw.i32)  # type: ignore[misc]
    element = lang.Load(y, (i,))
    store = lang.Store(element, lang.Op("+", element, constant))
    return clraw.kernel(lang.Kernel("add", (y,), (lang.Let(i, lang.Id("global_id", 0)), store)))


def equal_kernels(bench: Bench) -> Races:
    """Making kernels, and the first launch of each."""
    y = bench.ctx.zeros(ITEMS, u32)

    def make_and_launch(make: Callable[[int], Any], count: int) -> int:
        constant = random.randrange(1, 2**28)  # new to every cache, a driver's on disk too
        for _ in range(count):
            make(constant).over(ITEMS)(y)
        bench.ctx.finish()
        return count * constant

    def check(run: Run) -> bool:
        y.fill(0)
        return bool([run()] * ITEMS == y.tolist())

    for origin, make in ("a factory", _from_factory), ("the IR", _from_ir):
        one = Row("one", partial(make_and_launch, make, 1), check)
        eight = Row("eight", partial(make_and_launch, make, 8), check, note="(target one build)")
        yield Race(f"equal kernels from {origin}", [one, eight], "one", 7, "ms")


def user_event(bench: Bench) -> Races:
    ctx = bench.ctx
    x, y = ctx.buffer(ONES), ctx.zeros(ITEMS, f32)
    check = leaves(y, ONES * sum(SCALARS))

    @contextlib.contextmanager
    def open_event() -> Iterator[None]:
        event = other.user_event()
        try:
            yield
        finally:
            event.complete()

    with clraw.cl.Context(bench.cl_device) as other:
        for kind, launch in _saxpy_launches(bench).items():
            burst = partial(_burst, ctx, launch, y, x)
            rows = [
                Row("none", burst, check),
                Row("open", burst, check, note="(target about 1)", inside=open_event),
            ]
            yield Race(f"another context's user event, {kind}", rows, "none", ROUNDS, steps=BURST)
