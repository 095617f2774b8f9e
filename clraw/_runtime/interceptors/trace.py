"""`clraw.trace()`: what ran on the devices, as records, a table or a time line."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

from clraw._base import tables
from clraw._base.blocks import Block
from clraw._base.errors import Error, StateError
from clraw._base.files import write_atomically
from clraw._base.lifetime import process
from clraw._base.locks import RLock
from clraw._runtime.context import AnyContext, live_contexts, on_new_context
from clraw._runtime.interceptors.tracer import Tracer
from clraw._runtime.profiler import Profiler, Span

_HEADINGS = "name", "count", "total", "mean", "bytes", "rate"

_under_way: list[Trace] = []
_tracers: list[Tracer] = []  # one for each context, while any trace is under way
_lock = RLock()  # for adding and removing those


class Record(NamedTuple):
    """One launch or transfer. `start` is in seconds from the start of the trace."""

    kind: str  # "launch", "upload", "download", "fill" or "copy"
    name: str  # the kernel's, or else the kind
    start: float
    seconds: float
    nbytes: int
    context: str
    queue: str


def trace() -> Trace:
    """Return a Trace. `with clraw.trace() as t:` times the work of every context and thread.

    `print(t)` is a table, `t.save(path)` writes a Chrome trace, and `t.records` is plain data.
    """
    return Trace()


class Trace(Block["Trace"]):
    """The launches and transfers that were started in a `with` block, with the devices' times."""

    _reuse_advice = "traces one block: call clraw.trace() for another"

    def __init__(self) -> None:
        self._spans: list[Span] = []
        self._start: int | None = None

    def _begin(self) -> Self:
        self._start = time.perf_counter_ns()
        _under_way.append(self)
        for context in live_contexts:
            _attach(context)
        return self

    def _end(self, is_complete: bool) -> None:
        if process.is_forked:  # which may have left the lock held
            return
        with _lock:
            if self in _under_way:
                _under_way.remove(self)
            while _tracers and not _under_way:
                _tracers[-1].remove()
                del _tracers[-1]
        if is_complete:
            self._wait()

    def _wait(self) -> list[Span]:
        spans = self._spans.copy()
        for span in spans:
            if span in span.profiler.pending and not process.is_forked:
                with contextlib.suppress(Error):  # the context's own next wait reports it
                    span.profiler.wait(span)
        return spans

    @property
    def records(self) -> list[Record]:
        """Wait for the work, and return a record of each piece, in the order that they started.

        Each has a `kind`, a `name`, a `start`, `seconds`, `nbytes`, a `context` and a `queue`.
        """
        records, contexts = [], dict[Profiler, str]()
        for span in self._wait():
            if span.start is not None:
                profiler = span.profiler
                title = f"context {len(contexts) + 1}: {profiler.device_name}"
                start = span.start + (0 if span.is_on_host else profiler.offset)
                times = (start - (self._start or 0)) / 1e9, span.nanoseconds / 1e9
                place = contexts.setdefault(profiler, title), span.queue
                records.append(Record(span.kind, span.name, *times, span.nbytes, *place))
        return sorted(records, key=lambda record: record.start)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a time line to `path` in Chrome's trace format, for Perfetto, or raise OSError."""
        events = list(_chrome_events(self.records))
        write_atomically(os.fspath(path), json.dumps({"traceEvents": events}).encode())

    def _rows(self) -> list[tuple[str, ...]]:
        groups = defaultdict[str, list[Record]](list)
        for record in self.records:  # brackets, since a kernel too may be called `copy`
            groups[record.name if record.kind == "launch" else f"[{record.kind}]"].append(record)
        totals = {name: sum(one.seconds for one in group) for name, group in groups.items()}
        rows: list[tuple[str, ...]] = []
        for name, seconds in sorted(totals.items(), key=lambda total: -total[1]):
            count, nbytes = len(groups[name]), sum(one.nbytes for one in groups[name])
            amount = tables.format_nbytes(nbytes) if nbytes else ""
            rate = f"{nbytes / seconds / 1e9:.2f} GB/s" if nbytes and seconds else ""
            rows.append((name, str(count), _time(seconds), _time(seconds / count), amount, rate))
        if count := sum(span in span.profiler.pending for span in self._spans):
            rows.append(("[not ended]", str(count), "", "", "", ""))
        return rows

    def __str__(self) -> str:
        return tables.as_text(self._rows(), _HEADINGS, has_figures=True)

    def _repr_html_(self) -> str:
        return tables.as_html(self._rows(), _HEADINGS)

    def __repr__(self) -> str:
        count, state = len(self._spans), ", under way" if self in _under_way else ""
        return f"<Trace of {count} record{'s' * (count != 1)}{state}>"


def _attach(context: AnyContext) -> None:
    with _lock, contextlib.suppress(StateError):  # one that is closed has no more work
        runtime = context._runtime
        if _under_way and context._live() and Tracer not in map(type, runtime.interceptors):
            _tracers.append(Tracer(runtime, _report))
            runtime.add(_tracers[-1])


def _on_new_context(context: AnyContext) -> None:
    with _lock:
        for tracer in _tracers.copy():  # or a long trace would hold on to every context
            if tracer.is_orphaned:
                tracer.profiler.sweep()
                tracer.remove()
                if not tracer.profiler.pending:
                    _tracers.remove(tracer)
        _attach(context)


def _report(span: Span) -> None:
    for each in _under_way.copy():
        each._spans.append(span)


def _time(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.2f} {unit}"


def _chrome_events(records: Sequence[Record]) -> Iterator[dict[str, Any]]:
    """A context is a process there, and a queue a thread."""
    pids: dict[str, int] = {}
    tids: dict[tuple[str, str, int], int] = {}
    ends: dict[tuple[str, str, int], int] = {}
    for kind, name, start, seconds, nbytes, context, queue in records:
        if context not in pids:
            pids[context] = len(pids) + 1
            yield _title("process_name", context, pid=pids[context])
        # Viewers drop work that overlaps on one track, as it may on an out-of-order queue.
        begin, length, track = round(start * 1e9), round(seconds * 1e9), (context, queue, 0)
        while ends.get(track, begin) > begin:
            track = context, queue, track[2] + 1
        ends[track] = begin + length
        if track not in tids:
            tids[track] = len(tids) + 1001  # a thread with a process's id is its main one
            yield _title("thread_name", queue, pid=pids[context], tid=tids[track])
        place = {"pid": pids[context], "tid": tids[track], "ts": begin / 1e3, "dur": length / 1e3}
        args = {"bytes": nbytes} if nbytes else {}
        yield {"ph": "X", "name": name, "cat": kind, **place, "args": args}


def _title(what: str, name: str, **place: int) -> dict[str, Any]:
    return {"ph": "M", "name": what, **place, "args": {"name": name}}


on_new_context.append(_on_new_context)
