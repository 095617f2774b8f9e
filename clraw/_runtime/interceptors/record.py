"""Launches, fills and copies that are checked once, and then run as often as you like."""

from __future__ import annotations

import contextlib
import operator
import threading
from collections.abc import Iterable
from contextvars import ContextVar
from itertools import groupby
from typing import Any, ClassVar, NamedTuple, Self

from clraw._base.blocks import Block
from clraw._base.errors import StateError
from clraw._base.lifetime import Resource
from clraw._base.messages import describe
from clraw._base.waiting import call_locked
from clraw._runtime.commands import Command, Launch, Submit, Transfer
from clraw._runtime.executable import Step, call_each
from clraw._runtime.memory.mirror import Mirror, MirrorUpdate
from clraw._runtime.runtime import Runtime

_MOST_STEPS = 4096  # that a run queues before it waits for the device
_player_of = operator.itemgetter(0)


class Recording(Block["Recording"]):
    """What a `with ctx.record()` block would have done on the device. `run` does it."""

    _reuse_advice = "records one block: call ctx.record() for another"

    def __init__(self, context: Resource, runtime: Runtime) -> None:
        context._live()
        self.context, self._runtime = context, runtime
        self._state = "not started"
        self._script: _Script | None = None
        self._recorder: _Recorder | None = None
        self._lock = threading.RLock()
        context._own(self)  # type: ignore[arg-type]

    def _begin(self) -> Self:
        if self._state == "closed":
            raise StateError(f"{self!r} {self._reuse_advice}")
        self.context._live()
        self._recorder = recorder = _Recorder()
        self._runtime.add(recorder)
        self._state = "under way"
        return self

    def _end(self, is_complete: bool) -> None:
        if (recorder := self._recorder) is None:
            return
        self._runtime.remove(recorder)
        recorder.stop()
        if not is_complete:  # half of a block is not what anyone meant to run
            self._state = "ended by an exception"
        elif self._state == "under way":
            self._script = recorder.script
        self._recorder = None

    def run(self, times: int = 1) -> None:
        """Run the steps in order, `times` times over, on what their buffers hold by then.

        Like a launch it returns at once, but it waits rather than queue many thousands of steps.
        Raises StateError if the block did not complete, or if something that it uses is closed.
        """
        try:
            times = operator.index(times)
        except TypeError:
            raise TypeError(f"times needs an integer, got {describe(times)}") from None
        if times < 0:
            raise ValueError(f"times needs 0 or more, got {times}")
        if self._runtime.is_direct:
            return self._replay(times)
        self._runtime.submit(_Replay(self, times))  # which another recording may take

    def _live(self) -> _Script:
        self.context._live()
        if (script := self._script) is None:
            raise StateError(f"{self!r} runs only once its block is complete, until it is closed")
        for used in script.used:
            used._live()
        return script

    def _replay(self, times: int) -> None:
        # With a lock, since threads share the steps' temporary buffers.
        call_locked(self._lock, self._runtime.queue.finish, self._play, self._live(), times)

    def _play(self, script: _Script, times: int) -> None:
        while times and script.length:
            count = min(times, _MOST_STEPS // script.length or 1)
            script.play(self._runtime, count)
            if times := times - count:
                self._runtime.queue.finish()
                self._live()

    def close(self) -> None:
        """Let go of the kernels and memory that the steps use. Work in flight still completes."""
        self._script, self._state = None, "closed"

    def __repr__(self) -> str:
        if (script := self._script) is None:
            return f"<Recording, {self._state}>"
        return f"<Recording of {script.length} step{'s' * (script.length != 1)}>"


class _Replay(NamedTuple):
    """The command that runs a recording."""

    recording: Recording
    times: int

    def run(self) -> None:
        self.recording._replay(self.times)


class _Script:
    """A recording's steps, and what must be done around them. Its dicts are ordered sets."""

    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.steps: list[Step] = []  # the same, ready for the back end
        self.length = 0  # which counts the steps of other recordings that it runs
        self.used: dict[Resource | Recording, None] = {}
        self.mirrors: dict[Mirror, bool] = {}  # with whether a step may write each
        self.checks: dict[object, None] = {}

    def add(
        self,
        command: Command,
        used: Iterable[Resource | Recording],
        step: Step | None = None,
        length: int = 1,
    ) -> None:
        self.commands.append(command)
        self.steps.append(step or (call_each, command.run, ()))
        self.length += length
        self.used |= dict.fromkeys(used)

    def play(self, runtime: Runtime, times: int) -> None:
        # A mirror counts as being written for as long as what this returns lives.
        in_use = [mirror._sync(is_written) for mirror, is_written in self.mirrors.items()]
        try:
            if runtime.is_direct:
                for player, steps in groupby(self.steps * times, _player_of):
                    player(steps)
            else:
                for command in self.commands * times:
                    runtime.submit(command)
        finally:
            runtime.failures.pending.update(self.checks)
            del in_use


class _Recorder:
    """The interceptor. It takes the commands of the thread or task that made it, and no other's."""

    depth: ClassVar[int] = 0

    def __init__(self) -> None:
        self.script = _Script()
        self._steps: dict[object, Step] = {}
        self._thread: ContextVar[int | None] = ContextVar("clraw.recording", default=None)
        self._token = self._thread.set(threading.get_ident())

    def stop(self) -> None:
        with contextlib.suppress(RuntimeError, ValueError):  # a second time, or in another task
            self._thread.reset(self._token)

    def intercept(self, forward: Submit, command: Command) -> Any:
        if self._thread.get() != threading.get_ident():
            return forward(command)
        script = self.script
        match command:
            case Launch() | Transfer() if command.plan and not command.plan.is_in_order:
                raise StateError(
                    "a recording runs in order on the context's own queue, so its block cannot use "
                    "queue= or after=. To hold a recording back, use ctx.queue.barrier"
                )
            case Launch():
                self._add_launch(command)
            case Transfer(is_initial=True, kind="upload"):
                return forward(command)
            case Transfer(is_initial=True):  # zeros are written now, and again in each replay
                forward(command)
                command.memory[0]._fill(b"\0")  # type: ignore[attr-defined]
            case Transfer(kind="fill" | "copy"):
                script.add(command, command.memory)
            case MirrorUpdate(mirror, "device", is_written):
                script.mirrors[mirror] = is_written or script.mirrors.get(mirror, False)
                script.used[mirror._buffer] = None
            case _Replay(recording, times):
                script.add(command, [recording], length=recording._live().length * times)
            case Transfer() | MirrorUpdate():
                subject = command.memory[0] if isinstance(command, Transfer) else command.mirror
                raise StateError(
                    f"{subject!r} cannot be read or written by the host while recording, since "
                    "nothing runs until later: do that outside the block, or use .fill or "
                    ".copy_from"
                )
        return None

    def _add_launch(self, launch: Launch) -> None:
        plan, name = launch.plan, launch.executable.signature.name
        if launch.host_param:
            raise TypeError(
                f"kernel {name!r}: parameter {launch.host_param.name!r} got a host array, and a "
                "recording cannot wait to copy one: pass a buffer, an image or a ctx.mirror"
            )
        if launch.with_event:
            raise StateError(
                f"kernel {name!r} is being recorded and does not run now, so it has no "
                "event: call the launch itself, and use ctx.finish() after the recording's run"
            )
        # Equal launches share a step, since drivers are slower over many kernel objects. The
        # script keeps the objects whose ids these are.
        key = id(plan), *(value if type(value) is bytes else id(value) for value in launch.values)
        if key not in self._steps:
            self._steps[key] = plan.record(launch.values, launch.handles)
        used = launch.launcher, *plan.used, *launch.memory.values()
        self.script.add(launch, used, self._steps[key])
        if launch.check:
            self.script.checks[launch.check] = None
