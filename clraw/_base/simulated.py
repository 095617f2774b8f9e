"""How a function that kernels call finds the simulation that is running, if there is one."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar, cast

_F = TypeVar("_F", bound=Callable[..., Any])

work_item: ContextVar[Any] = ContextVar("work_item", default=None)


def simulated(function: _F) -> _F:
    """Under `kernel.simulate`, hand each call to the work-item that makes it."""

    @functools.wraps(function)
    def call(*args: Any, **named: Any) -> Any:
        item = work_item.get()
        return function(*args, **named) if item is None else item.call(function, args, named)

    return cast(_F, call)
