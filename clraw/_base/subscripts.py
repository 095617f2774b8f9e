"""Types written with square brackets, the only form that a type checker takes in an annotation."""

import functools
from collections.abc import Callable
from typing import Any, Literal, Self, TypeVar, cast, get_args, get_origin

_F = TypeVar("_F", bound=Callable[..., Any])


def items_in(key: Any) -> tuple[Any, ...]:
    """What stands between the brackets, where `Literal[x]` means `x`."""
    items: tuple[Any, ...] = key if isinstance(key, tuple) else (key,)
    return tuple(
        get_args(item)[0] if get_origin(item) in [Literal] else unaliased(item) for item in items
    )


def unaliased(value: Any) -> Any:
    """What a name from Python 3.12's `type` statement stands for."""
    return unaliased(value.__value__) if type(value).__name__ == "TypeAliasType" else value


def subscriptable(function: _F) -> _F:
    """Let `function[a, b]` mean `function(a, b)`."""
    return cast(_F, _Subscriptable(function))


class _Subscriptable:
    __qualname__: str

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = function
        functools.update_wrapper(self, function)

    def __call__(self, *args: Any, **named: Any) -> Any:
        return self.__wrapped__(*args, **named)

    def __getitem__(self, key: Any) -> Any:
        return self(*items_in(key))

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        return self  # with this, `help` sees a function

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return f"clraw.{self.__qualname__}"
