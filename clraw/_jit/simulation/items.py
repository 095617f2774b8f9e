"""Running a launch's work-items in order, and keeping a group's items together at barriers."""

from __future__ import annotations

import contextvars
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import FrameType
from typing import Any

from clraw._base.errors import KernelError
from clraw._base.lazy_numpy import np
from clraw._base.simulated import work_item
from clraw._jit.layout import Layout
from clraw._jit.simulation.functions import Functions
from clraw._jit.simulation.intrinsics import INTRINSICS, construct
from clraw._jit.simulation.races import Access, item_name
from clraw._jit.simulation.syntax import is_ours, user_frame
from clraw._jit.simulation.turns import Stopped, Turns
from clraw._jit.simulation.values import copied
from clraw._types.dtypes import DType
from clraw.lang._python.definition import Definition, Helper

_Ids = tuple[int, ...]
_Lines = tuple[tuple[str, int], ...]  # of a call and the calls that led to it
_MOST_UNWRITTEN_READS = 10_000


class Run:
    """One launch. `check_barrier` raises if its grid cannot have one."""

    def __init__(
        self,
        definition: Definition,
        layout: Layout,
        arguments: dict[str, Any],
        check_barrier: Callable[[], object],
    ) -> None:
        self.name, self.layout, self.check_barrier = definition.name, layout, check_barrier
        self.functions, self.arguments = Functions(definition), arguments
        self.function = self.functions[definition].python
        kinds = definition.signature.parameters
        self.keywords = [name for name in arguments if kinds[name].kind is kinds[name].KEYWORD_ONLY]
        self.shared: dict[object, Any] = {}
        self.unwritten: KernelError | None = None
        self.unwritten_reads = 0

    def run(self, *, by_group: bool) -> None:
        size, group, groups = self.layout[:3]
        if not by_group:
            return Group(self, itertools.product(*map(range, size))).run()
        for ids in itertools.product(*map(range, groups)):
            axes = zip(ids, group, size, strict=True)
            ranges = (range(at * step, min(at * step + step, end)) for at, step, end in axes)
            Group(self, itertools.product(*ranges)).run()

    def check_written(self) -> None:
        """This waits for a barrier, since a write before that would show the read to be a race."""
        if self.unwritten:
            raise self.unwritten


class Group:
    """Work-items that run to their end one by one, unless the first of them waits at a barrier."""

    def __init__(self, launch: Run, indices: Iterable[_Ids]) -> None:
        self.launch = launch
        self._items: Iterator[WorkItem] = map(partial(WorkItem, self), indices, itertools.count())
        self._turns: Turns | None = None
        self._first: tuple[_Ids, _Lines] = (), ()  # the first item, and where it has stopped
        self._values: list[Any] = []
        self._result: Any = None

    def run(self) -> None:
        failure = None
        try:
            for item in self._items:
                contextvars.copy_context().run(item.run)
            if self._turns:
                self._turns.hand_over(0)
        except BaseException as raised:
            failure = raised
        if failure := (self._turns and self._turns.stop()) or failure:
            raise failure
        self.launch.shared.clear()
        if error := self.launch.unwritten:
            error.add_note(f"in {item_name(error.work_item)} of kernel {self.launch.name!r}")
            raise error

    def arrive(self, item: WorkItem, lines: _Lines) -> None:
        """Check that an item stops where the first did. With no lines, it has ended."""
        if not item.position:
            self._first = item.global_id, lines
        elif lines != self._first[1]:
            both = (self._first, (item.global_id, lines))
            text = "".join(f"\n  {item_name(ids)} {_stopping(at)}" for ids, at in both)
            file, line = (lines or self._first[1])[0]
            message = f"kernel {self.launch.name!r}: only some of a group reach a barrier{text}"
            raise KernelError(message, self.launch.name, file, line, item.global_id)

    def meet(self, item: WorkItem, value: Any, combine: Callable[[list[Any]], Any]) -> Any:
        if not self._turns:
            self.launch.check_barrier()
        self.arrive(item, _lines_to(user_frame()))
        if not self._turns:
            self._turns = Turns([other.run for other in self._items])
            self._turns.start()
        self._values.append(value)
        if len(self._values) == math.prod(item.group_size):
            self.launch.check_written()
            self._result, self._values = combine(self._values), []
        self._turns.hand_over(item.position)
        return self._result


def _lines_to(frame: FrameType | None) -> _Lines:
    found = []
    while frame and frame.f_code is not WorkItem.run.__code__:
        found += [] if is_ours(frame) else [(frame.f_code.co_filename, frame.f_lineno)]
        frame = frame.f_back
    return tuple(found)


def _stopping(lines: _Lines) -> str:
    path = ", called from ".join(f"{file}:{line}" for file, line in lines)
    return f"waits at {path}" if lines else "ends"


class WorkItem:
    """One call of the kernel's function. `position` counts within its group."""

    def __init__(self, group: Group, index: _Ids, position: int) -> None:
        self._group, self._launch, self.position = group, group.launch, position
        layout, self.functions = group.launch.layout, group.launch.functions
        self.global_size, self.group_size = layout.size, layout.group
        self.global_id = tuple(map(sum, zip(index, layout.offset, strict=True)))
        self.group_id, self.local_id = zip(*map(divmod, index, layout.group), strict=True)
        self.barriers = 0
        self._visits = Counter[object]()

    def run(self) -> None:
        """Call this in a context of its own."""
        launch = self._launch
        work_item.set(self)
        arguments = {name: copied(value) for name, value in launch.arguments.items()}
        keywords = {name: arguments.pop(name) for name in launch.keywords}
        try:
            with np.errstate(all="ignore"):
                launch.function(*arguments.values(), **keywords)
            self._group.arrive(self, ())
        except Stopped:
            raise
        except BaseException as error:
            ids = error.work_item if isinstance(error, KernelError) else self.global_id
            error.add_note(f"in {item_name(ids)} of kernel {launch.name!r}")
            if launch.unwritten and not isinstance(error, KernelError):
                error.add_note(f"Before that, in {launch.unwritten}")
            raise

    def call(self, function: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """Take over the call of a function that is marked `@simulated`."""
        if function.__name__ == "__call__" and isinstance(args[0], Helper):
            return self.functions[args[0]._definition](args[1:], named)
        if function.__name__ == "__call__" and isinstance(args[0], DType):
            return construct(*args, **named)
        if own := INTRINSICS.get(function.__qualname__):
            return own(self, *args, **named)
        return function(*args, **named)

    def meet(self, value: Any = None, combine: Callable[[list[Any]], Any] = len) -> Any:
        """Wait for the whole group, and return `combine` of all its items' values."""
        result = self._group.meet(self, value, combine)
        self.barriers += 1
        return result

    def once_in_group(self, make: Callable[[], Any]) -> Any:
        """What `make` gave to the first item of the group that ran this call."""
        frame, shared = user_frame(), self._launch.shared
        call = _lines_to(frame), frame.f_lasti
        self._visits[call] += 1
        if (key := (self.group_id, call, self._visits[call])) not in shared:
            shared[key] = make()
        return shared[key]

    def error(self, message: str, access: Access) -> KernelError:
        name = self._launch.name
        return KernelError(
            f"kernel {name!r}: {message}", name, access.file, access.line, access.ids
        )

    def note_unwritten(self, message: str, access: Access) -> None:
        launch = self._launch
        launch.unwritten = launch.unwritten or self.error(message, access)
        launch.unwritten_reads += 1
        if launch.unwritten_reads > _MOST_UNWRITTEN_READS:  # a loop over such values may never end
            launch.check_written()
