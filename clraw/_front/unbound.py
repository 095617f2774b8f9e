"""Kernels tied to no context: where one runs, and building it there once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

from clraw._core.context import AnyContext, Context
from clraw._core.event import Event
from clraw._core.kernel import Launch
from clraw._core.lifetime import Resource
from clraw._core.mirror import Mirror
from clraw._core.recipe import Language
from clraw._core.values import describe
from clraw._front.default import default_for

_T = TypeVar("_T")


class PerContext(Generic[_T]):
    """Calls `make(context)` once for each context. The result goes when either of the two does."""

    def __init__(self, make: Callable[[AnyContext], _T]) -> None:
        self._make = make

    def on(self, context: AnyContext) -> _T:
        made: _T | None = context._made_for.get(self)
        return context._alone(self._make_once, context) if made is None else made

    def _make_once(self, context: AnyContext) -> _T:
        if self not in context._made_for:
            context._made_for[self] = self._make(context)
        made: _T = context._made_for[self]
        return made


class UnboundKernel(ABC):
    """A kernel that builds at its first launch in each context."""

    name: str
    _language: Language | None = None  # None if it runs on every back end

    @abstractmethod
    def _launch_on(self, context: AnyContext, over: dict[str, Any]) -> Launch:
        """The launch for these arguments of `over`."""

    def _edition(self) -> object:
        """Whatever changes when the kernel's code does."""
        return self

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
        over = {"size": size, "group": group, **more}
        return self._unbound(over, on or context_of(over.values()))

    def _unbound(self, over: dict[str, Any], on: AnyContext | None) -> Launch:
        return UnboundLaunch(self, over, on)

    def __call__(self, *args: object, **kwargs: object) -> None:
        raise TypeError(f"say how many work-items run it first: {self.name}.over(size)(...)")


class UnboundLaunch:
    """A kernel over a grid. Call it with the kernel's arguments, as often as you like."""

    __slots__ = ("_last", "_on", "_over", "kernel")

    def __init__(self, kernel: UnboundKernel, over: dict[str, Any], on: AnyContext | None) -> None:
        self.kernel, self._over, self._on = kernel, over, on
        self._last: tuple[Any, ...] = None, None, None

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        self._bound(args, kwargs)(*args, **kwargs)

    def enqueue(self, /, *args: Any, **kwargs: Any) -> Event:
        """Like a call, but return an Event for the kernel's end."""
        return self._bound(args, kwargs).enqueue(*args, **kwargs)

    def _bound(self, args: Iterable[Any], named: dict[str, Any]) -> Launch:
        kernel, launch = self.kernel, self._last[2]
        context = self._on or context_of(args) or context_of(named.values())
        wanted = context or default_for(kernel._language), kernel._edition()
        if self._last[:2] != wanted:
            launch = kernel._launch_on(wanted[0], self._over)
            self._last = *wanted, launch
        return launch  # type: ignore[no-any-return]

    def __reduce__(self) -> tuple[Any, ...]:
        return UnboundLaunch, (self.kernel, self._over, self._on)

    def __repr__(self) -> str:
        given = ", ".join(f"{key}={it!r}" for key, it in self._over.items() if it is not None)
        return f"<Launch of {self.kernel.name} over {given}>"


def context_of(values: Iterable[Any]) -> AnyContext | None:
    """The context of the first value that has one. A launch's checks refuse any other."""
    for value in values:
        if type(value) in (tuple, list) and value:  # (image, sampler), or events
            value = value[0]
        if isinstance(value, (Resource, Mirror)):
            context: AnyContext | None = getattr(value, "context", None)
            return context
    return None
