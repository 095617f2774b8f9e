"""Programs, their kernels, and the compiled parts that link into one."""

from collections.abc import Iterable, Sequence
from typing import Any

from clraw._base.errors import StateError
from clraw._base.lifetime import Resource
from clraw._base.messages import describe
from clraw._runtime import program
from clraw._runtime.executable import Plan
from clraw._runtime.launch import kernel
from clraw._runtime.launch.kernel import Launch
from clraw._source.request import Part
from clraw.cl._backend.building import binary_of
from clraw.cl._backend.executable import Executable
from clraw.cl._event import Event, wait_list
from clraw.cl._info import Queried
from clraw.cl._queue import Queue

_PROGRAM_QUERIES = ("clGetProgramInfo", "clGetProgramBuildInfo")


class Kernel(kernel.Kernel, Queried, queries=("clGetKernelInfo", "clGetKernelWorkGroupInfo")):
    """A kernel of an OpenCL program."""

    _executable: Executable
    _event_type = Event

    def __init__(self, context: Any, executable: Executable, *, may_guard: bool = True) -> None:
        super().__init__(context, executable, may_guard=may_guard)
        if executable.wrapped:  # queries and raw calls are about the user's own
            self._handle = executable.wrapped._live()

    def over(
        self,
        size: Any = None,
        group: int | Sequence[int] | None = None,
        *,
        groups: Any = None,
        offset: int | Sequence[int] | None = None,
        pad: bool = False,
        queue: Queue | None = None,
        after: Event | Iterable[Event] | None = None,
    ) -> Launch:
        """Return a Launch of `size` work-items, or of `groups` groups, to call with the arguments.

        `size` is an int, up to three, or an image. `group` is the size of a work-group, and
        `pad=True` rounds `size` up to whole groups. Ids start at `offset`. The launch runs on
        `queue`, or else the context's own, once the events in `after` have ended. Raises ValueError
        for a grid that the device cannot run.
        """
        if queue is None and after is None:
            if type(size) is int and group is None and groups is None and offset is None:
                return self._launches.get(size) or self._over(size, None, None, None, pad)
            return self._over(size, group, groups, offset, pad)
        kept: Any = self._over(size, group, groups, offset, pad)
        return self._launch(self._executable.plan(kept._grid, *self._order(queue, after)))

    def _plan(self, size: Any = None, group: Any = None, **more: Any) -> Plan:
        order = self._order(more.pop("queue", None), more.pop("after", None))
        return self._executable.plan(self._grid(size, group, **more), *order)

    def _order(self, queue: Any, after: Any) -> tuple[Queue | None, list[Event]]:
        if queue is not None and not isinstance(queue, Queue):
            raise TypeError(f"queue= takes a cl.Queue, got {describe(queue)}")
        if queue and queue.context is not self.context:
            raise StateError(f"{queue!r} belongs to another context, {queue.context!r}")
        return queue, wait_list(after, self.context) if after else []

    def _subject(self, function: str) -> tuple[object, ...]:
        return _subject(self, function == "clGetKernelInfo")


class Program(program.Program[Kernel], Queried, queries=_PROGRAM_QUERIES, hidden=None):
    """Built kernels: `prog["name"]`, or `prog.name`. Its queries are in `info()` alone."""

    _kernel_type = Kernel

    def _subject(self, function: str) -> tuple[object, ...]:
        return _subject(self, function == "clGetProgramInfo")

    def info(self) -> dict[str, Any]:
        """Return every query by name, and the driver's `binaries`, which can be slow to make."""
        built = (kernel._executable for kernel in self._kernels.values())
        # `build_binary` cannot add the check for loops, so the binary must bring it.
        checked = (one.wrapping_program for one in built if one.wrapping_program)
        return super().info() | {"binaries": (binary_of(next(checked, self._live())),)}


def _subject(asked: Kernel | Program, is_for_all_devices: bool) -> tuple[object, ...]:
    handle, device = asked._live(), asked.context._buffers.queue.device_handle
    return (handle,) if is_for_all_devices else (handle, device)


class Compiled(Resource):
    """One compiled source, for `ctx.link`."""

    def __init__(self, context: Any, part: Part) -> None:
        self.context, self._part = context, part
        super().__init__(context._compiler.compile(part).handle, context)

    def _summary(self) -> str:
        return self._part.source.name
