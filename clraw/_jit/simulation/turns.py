"""Work-items that wait for each other. Each has a thread, and only one runs at a time."""

import contextvars
import ctypes
import sys
import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue

_PATIENCE_SECONDS = 0.05


class Stopped(BaseException):
    """Unwinds a work-item, since another has failed."""


class Turns:
    """The calling thread has the first turn, and the others follow in a circle."""

    def __init__(self, others: Sequence[Callable[[], None]]) -> None:
        self._gates = [SimpleQueue[None]() for _ in range(len(others) + 1)]
        self._running, self._is_stopped = 0, False
        self._failure: BaseException | None = None
        self._threads = [
            threading.Thread(
                target=contextvars.copy_context().run,
                args=(self._run, position, work, sys.gettrace()),
                name=f"clraw-simulate-{position}",
                daemon=True,
            )
            for position, work in enumerate(others, 1)
        ]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def _run(
        self, position: int, work: Callable[[], None], trace: Callable[..., object] | None
    ) -> None:
        try:
            self._wait(position)
            if trace and not sys.gettrace():  # so that a debugger's breakpoints hold here too
                sys.settrace(trace)  # type: ignore[arg-type]
            work()
            self._wake(position + 1)
        except Stopped:
            pass
        except BaseException as error:
            self._failure, self._is_stopped = self._failure or error, True
            self._wake(0)

    def hand_over(self, position: int) -> None:
        """Let the others run, until it is this one's turn again."""
        self._wake(position + 1)
        self._wait(position)

    def _wake(self, position: int) -> None:
        if position and self._is_stopped:
            raise Stopped
        self._running = position % len(self._gates)
        self._gates[self._running].put(None)

    def _wait(self, position: int) -> None:
        self._gates[position].get()
        if self._is_stopped:
            raise Stopped

    def stop(self) -> BaseException | None:
        """End every thread, from the first. Return what a work-item raised on one, if any did."""
        self._is_stopped, running = True, self._running
        for position in sorted(range(1, len(self._gates)), key=lambda at: at != running):
            thread = self._threads[position - 1]
            self._gates[position].put(None)
            while thread.is_alive():
                thread.join(_PATIENCE_SECONDS)
                if position == running and thread.is_alive():
                    # Only Ctrl-C gets here, and Python gives that to the main thread alone.
                    ident, interrupt = ctypes.c_ulong(thread.ident or 0), KeyboardInterrupt
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(interrupt))
        return self._failure
