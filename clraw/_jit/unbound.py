"""Kernels tied to no context: where one runs, and building it there once."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from typing import Any, Generic, TypeVar

from clraw._base.lifetime import Resource
from clraw._base.messages import describe
from clraw._runtime.context import AnyContext, Context, live_contexts
from clraw._runtime.launch.described import USAGE, Described
from clraw._runtime.launch.kernel import Launch
from clraw._runtime.memory.mirror import Mirror

_T = TypeVar("_T")


class PerContext(Generic[_T]):
    """Calls `make(context)` once for each context. The result goes when either of the two does."""

    def __init__(self, make: Callable[[AnyContext], _T]) -> None:
        self._make = make

    def on(self, context: AnyContext) -> _T:
        made: _T | None = context._made_for.get(self)
        return context._alone(self._make_once, context) if made is None else made

    def so_far(self) -> list[_T]:
        made = (context._made_for.get(self) for context in list(live_contexts))
        return [it for it in made if it is not None]

    def _make_once(self, context: AnyContext) -> _T:
        if self not in context._made_for:
            context._made_for[self] = self._make(context)
        made: _T = context._made_for[self]
        return made


class UnboundKernel(Described):
    """A kernel that builds at its first launch in each context."""

    def __init__(self, name: str) -> None:
        self.name = self.__name__ = name
        self.__doc__ = USAGE

    @abstractmethod
    def _unbound(self, over: dict[str, Any], on: AnyContext | None) -> Launch:
        """The launch for these arguments of `over`. With no context, each call finds one."""

    def over(
        self,
        size: Any = None,
        group: int | Sequence[int] | None = None,
        *,
        on: AnyContext | None = None,
        **more: Any,
    ) -> Launch:
        """A launch of `size` work-items. It also takes `groups`, `offset`, `pad` and the like.

        It runs `on` a context, else where its buffers live, else on the default context.
        """
        if not (on is None or isinstance(on, Context)):
            raise TypeError(f"on= takes a context, got {describe(on)}")
        if isinstance(after := more.get("after"), Iterable) and not isinstance(after, Resource):
            more["after"] = list(after)  # it is read more than once, and may be an iterator
        given = {"size": size, "group": group, **more}
        over = {name: _as_it_is_now(it) for name, it in given.items()}
        return self._unbound(over, on or context_of(over.values()))

    def __call__(self, *args: object, **kwargs: object) -> None:
        raise TypeError(f"say how many work-items run it first: {self.name}.over(size)(...)")


def _as_it_is_now(value: Any) -> Any:
    """The arguments of `over` are read at the first call, and an array may have changed by then."""
    if type(value) in (tuple, list):
        return type(value)(map(_as_it_is_now, value))
    if isinstance(value, memoryview):  # which `deepcopy` refuses
        return value.tolist()
    return deepcopy(value) if hasattr(value, "__setitem__") else value


def launch_repr(name: str, over: dict[str, Any]) -> str:
    given = ", ".join(f"{key}={it!r}" for key, it in over.items() if it is not None)
    return f"<Launch of {name} over {given}>"


def context_of(values: Iterable[Any]) -> AnyContext | None:
    """The context of the first value that has one. A launch's checks refuse any other."""
    for value in values:
        if type(value) in (tuple, list) and value:  # (image, sampler), or events
            value = value[0]
        if isinstance(value, (Resource, Mirror)):
            context: AnyContext | None = getattr(value, "context", None)
            return context
    return None
