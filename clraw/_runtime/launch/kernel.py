"""Kernels and launches: checking arguments, and handing them to the context."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeAlias, TypeVar, runtime_checkable

from clraw._base.errors import StateError
from clraw._base.lifetime import Handle, Resource
from clraw._base.messages import WRONG_ARGUMENT, blame
from clraw._runtime.interceptors.guard import Guard, is_checking
from clraw._runtime.launch.binding import Staging
from clraw._runtime.launch.checks import CHECKS
from clraw._runtime.launch.described import USAGE, Described, python_signature
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.memory.image import Image
from clraw._runtime.signature import OMITTED, Signature
from clraw._types.arguments import Local
from clraw._types.grid import Grid, Limits, make_grid

if TYPE_CHECKING:
    import inspect

    from clraw._runtime.context import AnyContext
    from clraw._runtime.event import Event

_T = TypeVar("_T")

_KEPT_LAUNCHES = 256

# Recorded work: a function that plays a run of such steps, and then whatever that needs.
Step: TypeAlias = tuple[Any, ...]


def call_each(steps: Iterable[Step]) -> None:
    """Play steps that are `(call_each, function, arguments)`."""
    for _, function, arguments in steps:
        function(*arguments)


@runtime_checkable
class Launch(Protocol):
    """A kernel over a grid: a function to call with the kernel's arguments, as often as you like.

    With device memory it returns at once. With a host array it waits, and copies back what the
    kernel may have written.
    """

    def __call__(self, /, *args: Any, **kwargs: Any) -> None: ...

    def enqueue(self, /, *args: Any, **kwargs: Any) -> Event:
        """Like a call, but return an Event for the kernel's end."""


class Kept(dict[object, _T]):
    """What has been made for the arguments of `over`. A bare int is its own key."""

    def of(self, make: Callable[..., _T], size: Any, group: Any, more: dict[str, Any]) -> _T:
        """The result of `make(size, group, **more)`, now or before."""
        key: object
        if type(size) is int and (group is None or type(group) is int) and not more:
            key = size if group is None else (size, group)
        else:  # as text, since 4.0 equals 4 and must not pass for it
            key = f"{size!r} {group!r} {more or ''}"
        made = self.get(key)
        if made is None:
            made = make(size, group, **more)
            if not (isinstance(key, str) and "<" in key):  # such a repr need not tell the value
                if len(self) >= _KEPT_LAUNCHES:
                    self.clear()
                self[key] = made
        return made


class Kernel(Resource, Described):
    """A function on a device. `over` says how many work-items run it."""

    # To make a launch takes a fifth of the time that running it does, so they are kept. In a cycle
    # a dropped kernel would wait for the collector, so they hold its double, which shares all its
    # attributes but these two.
    __slots__ = ("_double", "_launches")
    _send_instead = "send a clraw.module or a @clraw.kernel, which builds in the worker"
    _guard_type: ClassVar[type[Guard]]

    def __init__(
        self, handle: Handle, context: AnyContext, signature: Signature, limits: Limits
    ) -> None:
        self.context = context
        self.name = self.__name__ = signature.name
        self.__doc__ = USAGE
        self.params = signature.params
        self._signature = signature
        self._limits = limits
        self._is_checked = is_checking()  # with guard zones
        self._title = str(signature)
        self._launches = Kept[Launch]()
        self._double = object.__new__(type(self))
        self._double.__dict__ = self.__dict__
        super().__init__(handle, context)
        context._own(self._double)

    @abstractmethod
    def _make_plan(self, grid: Grid) -> Any:
        """All that the back end can work out ahead of launches over one grid, and a `launcher`.

        Its `after_wait` is None, or a check for the wait that follows each replay of it.
        """

    @abstractmethod
    def _step(self, plan: Any, values: Sequence[Any]) -> Step:
        """A launch for a recording, with all done that can be done before it runs."""

    def _used_by(self, plan: Any) -> Sequence[Buffer]:
        """The memory that a plan's launches use beside their arguments."""
        return ()

    def _over(self, size: Any, group: Any, groups: Any, offset: Any, pad: bool) -> Launch:
        is_simple = groups is None and offset is None and not pad
        more = {} if is_simple else {"groups": groups, "offset": offset, "pad": pad}
        if not isinstance(size, (int, tuple)) and isinstance(size, Image):  # an ABC is slow to ask
            size = size.extent
        return self._launches.of(self._new_launch, size, group, more)

    def _new_launch(self, size: Any, group: Any, **more: Any) -> Launch:
        return self._launch(self._make_plan(self._grid(size, group, **more)))

    def _grid(
        self, size: Any, group: Any, groups: Any = None, offset: Any = None, pad: bool = False
    ) -> Grid:
        self._live()
        if self._limits.local_nbytes < 0:
            room = self.context._limits.local_nbytes
            raise ValueError(
                f"kernel {self.name!r} declares {room - self._limits.local_nbytes} bytes of local "
                f"memory, and {self.context.device.name} has room for {room} bytes"
            )
        try:
            return make_grid(self._limits, size, group, groups, offset, pad)
        except WRONG_ARGUMENT as error:
            raise blame(f"kernel {self.name!r}", error) from None

    def _launch(self, plan: Any) -> Launch:
        if self._is_checked:
            self._guard_type.on(self.context)
        # A plain function, since calling an object costs another 0.06 of PyOpenCL's time on PoCL.
        launch = plan.launcher(self._double, plan, False)
        launch.enqueue = plan.launcher(self._double, plan, True)
        launch._plan = launch.enqueue._plan = plan
        launch.__qualname__ = launch.enqueue.__qualname__ = f"{self._title} over {plan.grid}"
        launch.__wrapped__ = launch.enqueue.__wrapped__ = self._double  # for its signature
        launch.__name__, launch.__doc__ = self.name, Launch.__doc__
        return launch  # type: ignore[no-any-return]

    def _run(self, plan: Any, args: Sequence[Any], with_event: bool) -> Any:
        """A launch with every check. The fast way, in shortcut.py, falls back on this."""
        staging = Staging(self, plan, self._check(args))
        event = self.context._submit(self, plan, staging.values, with_event or staging.blocks)
        staging.finish(event)
        return event if with_event else None

    def _copy_slice(self, plan: Any, target: Buffer, source: Buffer, event: Any = None) -> None:
        """Copy to a slice's stand-in, or back from it after the launch that `event` is for."""
        target._transfer(target._copy, source)

    def _check(self, args: Sequence[Any]) -> list[Any]:
        self._live()
        checked = []
        for param, value in zip(self.params, args, strict=True):
            try:
                check = CHECKS[param.kind]
                checked.append(value if value is OMITTED else check(param, self.context, value))
            except WRONG_ARGUMENT as error:
                raise self._signature.blamed(param, error) from None
            except StateError as error:
                raise StateError(f"kernel {self.name!r}: {param.name!r}: {error}") from None
        local_nbytes = sum(it.nbytes for it in checked if isinstance(it, Local))
        if local_nbytes > self._limits.local_nbytes:
            raise ValueError(
                f"kernel {self.name!r} has room for {self._limits.local_nbytes} bytes of "
                f"Local memory, got {local_nbytes} bytes"
            )
        return checked

    def _python_signature(self) -> inspect.Signature:
        return python_signature(self._signature)

    def __call__(self, *args: object, **kwargs: object) -> None:
        raise TypeError(f"say how many work-items run it first: {self.name}.over(size)(...)")

    def close(self) -> None:
        super().close()
        getattr(self, "_launches", {}).clear()

    def _summary(self) -> str:
        return self._title
