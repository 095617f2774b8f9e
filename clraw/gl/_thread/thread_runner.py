"""The thread that owns a context of ours.

A context is current on one thread at a time. Binding it around each dispatch took 14.3 µs on an
H100, and queueing the dispatch for a thread that keeps it current took 3.5. That thread also stays
clear of a toolkit's context, and leaves the caller free for Ctrl-C.
"""

from __future__ import annotations

import contextlib
import operator
import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import Any, TypeVar

from clraw._base.errors import Error, Unsupported
from clraw._base.lifetime import process
from clraw._base.waiting import SPIN_SECONDS, pause_after, wait_until
from clraw.api import opengl as g
from clraw.gl._thread.current import Native, made_current
from clraw.gl._thread.driver import Lookup
from clraw.gl._thread.runner import Runner

_T = TypeVar("_T")

_SPIN_NANOSECONDS = 100_000
_LAST_JOB_SECONDS = 30  # at exit: a software renderer crashes if it is unloaded in mid-dispatch

_running: set[ThreadRunner] = set()


class ThreadRunner(Runner):
    """`open_context` makes a context current, and gives it with a function that disposes of it."""

    def __init__(
        self,
        open_context: Callable[[], tuple[Native | None, Callable[[], object]]],
        lookup: Lookup | None,
    ) -> None:
        super().__init__()
        self._lending = threading.Lock()
        self._is_stopped = False
        opened: futures.Future[None] = futures.Future()
        arguments = opened, open_context, lookup
        self._thread = threading.Thread(None, self._run, "clraw-gl", arguments, daemon=True)
        self._thread.start()
        try:
            opened.result()
        except BaseException:
            self.stop()
            raise

    def _run(self, opened: futures.Future[None], open_context: Any, lookup: Lookup | None) -> None:
        with contextlib.ExitStack() as stack:
            _running.add(self)
            stack.callback(_running.discard, self)
            try:
                native, dispose = open_context()
                stack.callback(dispose)
                self._attach(native, lookup or native.lookup(), is_adopted=False)
                if self.device._is_at_least((4, 3), (3, 2)):
                    self.driver.keep_log()
            except BaseException as error:
                return opened.set_exception(error)
            opened.set_result(None)
            perform, fences = self._perform, self._fences
            get, is_idle = self.jobs.get, self.jobs.empty
            while not self._is_stopped:
                perform(*(self._next_job() if fences or is_idle() else get()))

    def _next_job(self) -> tuple[Callable[..., Any], Any]:
        if self.jobs.empty():
            self.driver.raw.glFlush()
            start = time.monotonic()
            while self._fences and self.jobs.empty():
                waited = time.monotonic() - start
                self.poll(_SPIN_NANOSECONDS if waited < SPIN_SECONDS else 0)
                if self._fences and waited >= SPIN_SECONDS:
                    with contextlib.suppress(queue.Empty):
                        return self.jobs.get(timeout=pause_after(waited))
        elif self._fences:
            self.poll()
        return self.jobs.get()

    def is_here(self) -> bool:
        return self.borrower == threading.get_ident()

    def can_be_awaited(self) -> bool:
        return threading.current_thread() is not self._thread

    def call(self, job: Callable[..., _T], *args: Any) -> _T:
        if self.is_here() or threading.current_thread() is self._thread:
            return super().call(job, *args)
        # With a Future, the round trip takes 50 µs on an H100's host. With these it takes 28.
        wanted, running, replies = [(job, *args)], threading.Lock(), queue.SimpleQueue[Any]()
        try:
            self.defer(self._answer, wanted, running, replies)
            result, error = replies.get()
        except BaseException:
            with running:  # after Ctrl-C, the job may still be using the caller's memory
                wanted.clear()
            raise
        if error is None:
            return result  # type: ignore[no-any-return]
        try:
            raise error
        finally:
            del error  # or it would hold this frame, and so itself

    def _answer(
        self, wanted: list[Any], running: threading.Lock, replies: queue.SimpleQueue[Any]
    ) -> None:
        with running:
            if wanted:
                try:
                    result = operator.call(*wanted.pop())
                    self.driver.log_messages()
                except BaseException as error:
                    replies.put((None, error.with_traceback(None)))
                else:
                    replies.put((result, None))

    def _serve(self) -> None:
        if self.is_here():
            super()._serve()

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        if self.native is None:
            raise Unsupported("ctx.current()", self.device.name, "it needs EGL or GLX")
        with contextlib.ExitStack() as stack:
            if not self.is_here():
                stack.enter_context(self._lending)
                stack.enter_context(self._borrowed(self.native))
            stack.enter_context(made_current(self.native))
            yield

    @contextlib.contextmanager
    def _borrowed(self, native: Native) -> Iterator[None]:
        released, returned = futures.Future[None](), threading.Event()
        try:
            self.defer(self._release_context, native, released, returned)
            released.result()
            self.borrower = threading.get_ident()
            yield
        finally:
            self.borrower = None
            try:
                if self.read_current() == self.value:  # the driver has once refused to release it
                    native.unbind()
            finally:
                returned.set()

    def _release_context(
        self, native: Native, released: futures.Future[None], returned: threading.Event
    ) -> None:
        try:
            native.unbind()
        except Exception as error:
            return released.set_exception(error.with_traceback(None))
        self.bindings.are_private, self.bindings.last_dispatch = False, None
        released.set_result(None)
        returned.wait()
        self._rebind_context(native)
        self.driver.report_stale_errors()
        self.bindings.are_private = True

    def _rebind_context(self, native: Native) -> None:
        for _ in range(2):
            with contextlib.suppress(Error):
                return native.bind()
        # With no context current, every GL call would do nothing and seem to succeed.
        self.driver.get_error = lambda: g.GL_CONTEXT_LOST

    def stop(self) -> None:
        self.defer(setattr, self, "_is_stopped", True)

    def _drain(self, deadline: float) -> None:
        """Wait for the jobs so far. Past the deadline, drop those that have not started."""

        def is_idle() -> bool:
            time.sleep(0)  # the thread needs the GIL
            return bool(reached and not self._is_stopped) or not self._thread.is_alive()

        def catch_up() -> None:
            if self.device.kind == "cpu":  # which may still be computing, on threads of its own
                self.driver.raw.glFinish()
            reached.append(None)

        reached: list[None] = []
        self.defer(catch_up)
        if self.borrower is None and not wait_until(is_idle, deadline - time.monotonic()):
            with contextlib.suppress(queue.Empty):
                while True:
                    self.jobs.get_nowait()
            self.defer(catch_up)
            wait_until(is_idle, _LAST_JOB_SECONDS)


def _drain_all(deadline: float) -> None:
    for owner in list(_running):
        owner._drain(deadline)


process.on_exit.insert(0, _drain_all)
