"""Launches, fills and copies that are checked once, and then run as often as you like."""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from itertools import groupby
from typing import TYPE_CHECKING, Any, Self

from clraw._base.errors import StateError
from clraw._base.messages import describe
from clraw._base.waiting import take_turn
from clraw._runtime.interceptors.base import Layer
from clraw._runtime.launch.checks import HostArgument, Sampled
from clraw._runtime.launch.kernel import Kernel, Step, call_each
from clraw._runtime.memory.base import Memory
from clraw._runtime.memory.mirror import Mirror

if TYPE_CHECKING:
    from clraw._runtime.context import AnyContext

_MOST_STEPS = 4096  # that a run queues before it waits for the device

_player_of = operator.itemgetter(0)


class Recording:
    """What a `with ctx.record()` block would have done on the device. `run` does it."""

    def __init__(self, context: AnyContext) -> None:
        context._live()
        self.context = context
        self._state = "not started"
        self._script: _Script | None = None
        self._lock = threading.RLock()
        context._own(self)  # type: ignore[arg-type]

    def __enter__(self) -> Self:
        if self._state != "not started":
            raise StateError(f"{self!r} records one block: call ctx.record() for another")
        self._recorder = _Recorder(self.context)
        self._state = "under way"
        return self

    def __exit__(self, error_type: object, *error: object) -> None:
        self._recorder.remove()
        if error_type:  # half of a block is not what anyone meant to run
            self._state = "ended by an exception"
        elif self._state == "under way":
            self._script = self._recorder.script
        del self._recorder

    def run(self, times: int = 1) -> None:
        """Run the steps in order, `times` times over, on what their buffers hold by then.

        Like a launch it returns at once, but it waits rather than queue many thousands of steps.
        """
        try:
            times = operator.index(times)
        except TypeError:
            raise TypeError(f"times needs an integer, got {describe(times)}") from None
        if times < 0:
            raise ValueError(f"times needs 0 or more, got {times}")
        self.context._transfer(self._replay, times)  # which another recording may take

    def _live(self) -> _Script:
        self.context._live()
        if (script := self._script) is None:
            raise StateError(f"{self!r} runs only once its block is complete, until it is closed")
        for used in script.used:
            used._live()
        return script

    def _replay(self, times: int) -> None:
        script = self._live()
        take_turn(self._lock, self.context._drain)  # threads share the steps' temporary buffers
        try:
            while times and script.length:
                count = min(times, _MOST_STEPS // script.length or 1)
                script.play(self.context, count)
                if times := times - count:
                    self.context._drain()
                    self._live()
        finally:
            self._lock.release()

    def close(self) -> None:
        """Let go of the kernels and memory that the steps use. Work in flight still completes."""
        self._script, self._state = None, "closed"

    def __repr__(self) -> str:
        if (script := self._script) is None:
            return f"<Recording, {self._state}>"
        return f"<Recording of {script.length} step{'s' * (script.length != 1)}>"


class _Script:
    """A recording's steps, and what must be done around them. Its dicts are ordered sets."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.calls: list[tuple[str, Any]] = []  # the same for a tracer: its method and arguments
        self.length = 0  # which counts the steps of other recordings that it runs
        self.used: dict[Kernel | Memory | Recording, None] = {}
        self.mirrors: dict[Mirror, bool] = {}  # with whether a step may write each
        self.after_wait: dict[Callable[[], object], None] = {}

    def add(
        self, step: Step, call: tuple[str, Any], objects: Iterable[object], length: int = 1
    ) -> None:
        self.steps.append(step)
        self.calls.append(call)
        self.length += length
        self.used |= {it: None for it in objects if isinstance(it, Kernel | Memory | Recording)}

    def play(self, context: AnyContext, times: int) -> None:
        for mirror, is_written in self.mirrors.items():
            mirror._sync(is_written)
        try:
            if tracer := context._tracer:
                for method, args in self.calls * times:
                    getattr(tracer, method)(*args)
            else:
                for player, steps in groupby(self.steps * times, _player_of):
                    player(steps)
        finally:
            context._after_next_wait.update(self.after_wait)


class _Recorder(Layer):
    """Takes the work of the thread or task that made it, and passes on that of any other."""

    def __init__(self, context: AnyContext) -> None:
        self.script = _Script()
        self._made: dict[object, tuple[Step, object]] = {}
        self._thread: ContextVar[int | None] = ContextVar("clraw.recording", default=None)
        super().__init__(context)
        self._token = self._thread.set(threading.get_ident())

    def remove(self) -> None:
        super().remove()
        self._thread.reset(self._token)

    def submit(self, kernel: Any, plan: Any, values: Sequence[Any], with_event: bool) -> Any:
        if self._thread.get() != threading.get_ident():
            return self._submit(kernel, plan, values, with_event)
        objects = [kernel, *kernel._used_by(plan)]
        for param, given in zip(kernel.params, values[-1], strict=True):
            if param.kind == "sampler" and type(given) in (tuple, Sampled):
                given = given[0]
            if isinstance(given, HostArgument):
                raise TypeError(
                    f"kernel {kernel.name!r}: parameter {param.name!r} got a host array, and a "
                    "recording cannot wait to copy one: pass a buffer, an image or a ctx.mirror"
                )
            objects.append(given)
        if with_event:
            raise StateError(
                f"kernel {kernel.name!r} is being recorded and does not run now, so it has no "
                "event: call the launch itself, and use ctx.finish() after the recording's run"
            )
        script = self.script
        launch: tuple[Any, ...] = kernel, plan, values, False
        step, call = self._step(kernel, plan, values), ("submit", launch)
        if kernel._is_checked:  # each replay needs zones of its own
            guarded = kernel._guard_type.on(kernel.context).submit
            step, call = (call_each, guarded, launch), ("transfer", (guarded, *launch))
        script.add(step, call, objects)
        if plan.after_wait:
            script.after_wait[plan.after_wait] = None
        return None

    def _step(self, kernel: Kernel, plan: Any, values: Sequence[Any]) -> Step:
        """Equal launches share a step, since drivers are slower over many kernel objects."""
        own = values[: len(kernel.params)]
        key = id(plan), *(it if type(it) is bytes else id(it) for it in own)
        if key not in self._made:
            self._made[key] = kernel._step(plan, values), (plan, own)  # which keeps their ids
        return self._made[key][0]

    def transfer(self, move: Callable[..., object], *args: Any) -> object:
        if self._thread.get() != threading.get_ident():
            return self._transfer(move, *args)
        if move == self._context()._zero:  # now, and again in each replay
            self._transfer(move, *args)
            move, args = args[0]._fill, (b"\0",)
        owner, step = getattr(move, "__self__", None), (call_each, move, args)
        call = "transfer", (move, *args)
        if isinstance(owner, Mirror) and move == owner._sync:
            self.script.mirrors[owner] = args[0] or self.script.mirrors.get(owner, False)
            self.script.used[owner._buffer] = None
        elif isinstance(owner, Mirror) or any(isinstance(it, memoryview) for it in args):
            raise StateError(
                f"{owner!r} cannot be read or written by the host while recording, since nothing "
                "runs until later: do that outside the block, or use .fill or .copy_from"
            )
        elif isinstance(owner, Recording):
            self.script.add(step, call, [owner], owner._live().length * args[0])
        elif isinstance(owner, Memory):
            self.script.add(step, call, (owner, *args))
        else:
            raise StateError(
                "a recording runs in order on the context's own queue, so its block cannot use "
                "queue= or after="
            )
        return None
