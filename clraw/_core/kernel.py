"""Kernels and launches: binding and checking arguments, and handing them to the context."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from clraw._core.arguments import Local
from clraw._core.checks import CHECKS
from clraw._core.errors import StateError
from clraw._core.grid import Grid, Limits, make_grid
from clraw._core.lifetime import Handle, Resource
from clraw._core.shortcut import make_recall
from clraw._core.signature import Signature
from clraw._core.staging import Staging
from clraw._core.values import WRONG_ARGUMENT, blame

if TYPE_CHECKING:
    from clraw._core.context import AnyContext
    from clraw._core.event import Event

_KEPT_PLANS = 256
_PLAIN_SIZES = (int, tuple, type(None))


class Kernel(Resource, ABC):
    """A function on a device. `over` says how many work-items run it."""

    def __init__(
        self, handle: Handle, context: AnyContext, signature: Signature, limits: Limits
    ) -> None:
        self.context = context
        self.name = signature.name
        self.params = signature.params
        self._signature = signature
        self._limits = limits
        # How many positional arguments need no binding.
        self._arity = len(self.params) if signature.positional == len(self.params) else -1
        self._recall = make_recall(self.params, context, limits.local_nbytes)
        self._plans: dict[tuple[Any, ...], Any] = {}
        super().__init__(handle, context)

    @abstractmethod
    def _make_plan(self, grid: Grid) -> Any:
        """All that the back end can work out ahead of launches over one grid."""

    def _plan(self, size: Any, group: Any, groups: Any, offset: Any, pad: bool) -> Any:
        key = size, group, groups, offset, pad, type(size), type(group)
        try:
            return self._plans[key]
        except KeyError:
            is_kept = type(size) in _PLAIN_SIZES  # an image is not: it would be kept alive
        except TypeError:
            is_kept = False
        self._live()
        try:
            plan = self._make_plan(make_grid(self._limits, size, group, groups, offset, pad))
        except WRONG_ARGUMENT as error:
            raise blame(f"kernel {self.name!r}", error) from None
        if is_kept:
            if len(self._plans) >= _KEPT_PLANS:
                self._plans.clear()
            self._plans[key] = plan
        return plan

    def _check(self, args: Sequence[Any]) -> list[Any]:
        self._live()
        checked = []
        for param, value in zip(self.params, args, strict=True):
            try:
                checked.append(CHECKS[param.kind](param, value, self.context))
            except WRONG_ARGUMENT as error:
                blamed = blame(f"kernel {self.name!r}: parameter {param.name!r}", error)
                raise type(blamed)(f"{blamed}\n  {self._signature}") from None
            except StateError as error:
                raise StateError(f"kernel {self.name!r}: {param.name!r}: {error}") from None
        local_nbytes = sum(it.nbytes for it in checked if isinstance(it, Local))
        if local_nbytes > self._limits.local_nbytes:
            raise ValueError(
                f"kernel {self.name!r} has room for {self._limits.local_nbytes} bytes of "
                f"Local memory, got {local_nbytes} bytes"
            )
        return checked

    def __call__(self, *args: object, **kwargs: object) -> None:
        raise TypeError(f"say how many work-items run it first: {self.name}.over(size)(...)")

    def close(self) -> None:
        super().close()
        self._plans.clear()

    def _summary(self) -> str:
        return str(self._signature)


class Launch:
    """A kernel over a grid. Call it with the kernel's arguments, as often as you like."""

    __slots__ = ("_plan", "kernel")

    def __init__(self, kernel: Kernel, plan: Any) -> None:
        self.kernel = kernel
        self._plan = plan

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        """Start the kernel. With a host array, wait for it and copy back what it may write."""
        kernel = self.kernel
        if kwargs or len(args) != kernel._arity:
            args = kernel._signature.bind(args, kwargs)
        try:
            values = kernel._recall(*args)
        except Exception:
            pass
        else:
            kernel.context._submit(self, values, False)
            return
        self._run(args, False)

    def enqueue(self, /, *args: Any, **kwargs: Any) -> Event:
        """Like a call, but return an Event for the kernel's end."""
        event: Event = self._run(self.kernel._signature.bind(args, kwargs), True)
        return event

    def _run(self, args: Sequence[Any], with_event: bool) -> Any:
        staging = Staging(self.kernel, self.kernel._check(args))
        event = self.kernel.context._submit(self, staging.values, with_event or staging.blocks)
        staging.finish(event)
        return event

    def __repr__(self) -> str:
        return f"<Launch of {self.kernel.name} over {self._plan.grid}>"
