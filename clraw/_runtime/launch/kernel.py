"""Built kernels, and the launches that `over` makes of them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar, runtime_checkable

from clraw._base.lifetime import Resource
from clraw._base.messages import ARGUMENT_ERRORS, with_subject
from clraw._runtime.event import Event
from clraw._runtime.executable import Executable, Plan
from clraw._runtime.launch.described import USAGE, Described, python_signature
from clraw._runtime.launch.launcher import Launcher, PreparedLaunch, is_checking
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.memory.image import Image
from clraw._runtime.signature import Param
from clraw._types.grid import Grid, make_grid

if TYPE_CHECKING:
    import inspect

_T = TypeVar("_T")
_MOST_LAUNCHES = 4096


@runtime_checkable
class Launch(Protocol):
    """A kernel over a grid: a function to call with the kernel's arguments, as often as you like.

    With device memory it returns at once. With a host array it waits, and copies back what the
    kernel may have written. A wrong argument raises TypeError, ValueError or OverflowError.
    """

    def __call__(self, /, *args: Any, **kwargs: Any) -> None: ...

    def enqueue(self, /, *args: Any, **kwargs: Any) -> Event:
        """Launch as a call does, and return an Event for the kernel's end."""


def launch_key(size: Any, group: Any, more: dict[str, Any]) -> object:
    """A cache key for the arguments of `over`, or None if they cannot be cached."""
    if type(size) is int and (group is None or type(group) is int) and not more:
        return size if group is None else (size, group)
    text = f"{size!r} {group!r} {more or ''}"  # since 4.0 equals 4, and must not pass for it
    return None if "<" in text else text  # such a repr need not tell the value


class LaunchCache(dict[object, _T]):
    """What has been made for the arguments of `over`, which takes longer than a launch does."""

    def keep(self, key: object, made: _T) -> _T:
        if len(self) >= _MOST_LAUNCHES:
            # Every other one, so that a loop over too many sizes still finds some.
            for old in list(self)[::2]:
                self.pop(old, None)
        if key is not None:
            self[key] = made
        return made


class Kernel(Resource, Described):
    """A function on a device. `over` says how many work-items run it."""

    name: str
    """Its name in the source."""
    params: tuple[Param, ...]
    """Its parameters, each with a `name`, a `kind`, a `dtype` and whether it is `writable`."""

    _pickle_advice = "send a clraw.module or a @clraw.kernel, which builds in the worker"
    _event_type: ClassVar[type[Event]] = Event

    def __init__(self, context: Any, executable: Executable, *, may_guard: bool = True) -> None:
        self.context, self.params = context, executable.signature.params
        self.name = self.__name__ = executable.signature.name
        self.__doc__ = USAGE
        self._executable = executable
        self._launches = LaunchCache[Launch]()
        is_guarded = may_guard and is_checking()
        self._launcher = Launcher(context, executable, self._event_type, is_guarded)
        super().__init__(executable._live(), context)
        self._own(self._launcher)

    def over(
        self,
        size: Any = None,
        group: int | Sequence[int] | None = None,
        *,
        groups: int | Sequence[int] | Buffer | None = None,
        offset: int | Sequence[int] | None = None,
        pad: bool = False,
    ) -> Launch:
        """Return a Launch of `size` work-items, or of `groups` groups, to call with the arguments.

        `size` is an int, up to three, or an image. `group` is the size of a work-group, and
        `pad=True` rounds `size` up to whole groups. A grid that cannot run is a ValueError.
        """
        return self._over(size, group, groups, offset, pad)

    def _over(self, size: Any, group: Any, groups: Any, offset: Any, pad: bool) -> Launch:
        is_simple = groups is None and offset is None and not pad
        more = {} if is_simple else {"groups": groups, "offset": offset, "pad": pad}
        size = size.extent if isinstance(size, Image) else size
        key = launch_key(size, group, more)
        return self._launches.get(key) or self._launches.keep(
            key, self._launch(self._plan(size, group, **more))
        )

    def _plan(self, size: Any = None, group: Any = None, **more: Any) -> Plan:
        """The plan for the arguments of `over`. A subclass takes its own options out first."""
        return self._executable.plan(self._grid(size, group, **more))

    def _grid(
        self,
        size: Any,
        group: Any,
        groups: Any = None,
        offset: Any = None,
        pad: bool = False,
        **unknown: object,
    ) -> Grid:
        self._live()
        for name in unknown:
            raise TypeError(f"{self.name}.over() got an unexpected keyword argument {name!r} here")
        if (limits := self._executable.limits).local_nbytes < 0:
            room = self.context._capabilities.limits.local_nbytes
            raise ValueError(
                f"kernel {self.name!r} declares {room - limits.local_nbytes} bytes of local "
                f"memory, and {self.context.device.name} has room for {room} bytes"
            )
        try:
            size = size.extent if isinstance(size, Image) else size
            return make_grid(limits, size, group, groups, offset, pad)
        except ARGUMENT_ERRORS as error:
            raise with_subject(f"kernel {self.name!r}", error) from None

    def _launch(self, plan: Plan) -> Launch:
        # Plain functions, since calling an object costs another 0.06 of PyOpenCL's time on PoCL.
        prepared = PreparedLaunch(self._launcher, plan)
        launch = prepared.fast(False, partial(prepared.run, False))
        launch.enqueue = prepared.fast(True, partial(prepared.run, True))
        launch.__qualname__ = launch.enqueue.__qualname__ = f"{self._summary()} over {plan.grid}"
        launch.__wrapped__ = launch.enqueue.__wrapped__ = self._launcher  # for its signature
        launch.__name__, launch.__doc__, launch._grid = self.name, Launch.__doc__, plan.grid
        return launch  # type: ignore[no-any-return]

    def _python_signature(self) -> inspect.Signature:
        return python_signature(self._executable.signature)

    def __call__(self, *args: object, **kwargs: object) -> None:
        raise TypeError(f"say how many work-items run it first: {self.name}.over(size)(...)")

    def close(self) -> None:
        """Free the kernel. Its launches then raise StateError."""
        super().close()
        self._launches.clear()

    def _summary(self) -> str:
        return self._executable.signature.text
