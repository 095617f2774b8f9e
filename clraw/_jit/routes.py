"""The fast routes to a kernel in one context, for launches that belong to no context."""

import sys
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

from clraw._base.weak import WeakKeys
from clraw._runtime.launch.generator import CallForm
from clraw._runtime.launch.launcher import PreparedLaunch
from clraw._runtime.signature import MISSING, OMITTED, Signature

MISSED = object()  # what a shared route returns, in place of taking the general one
_HAS_GIL = getattr(sys, "_is_gil_enabled", lambda: True)()


class Routes:
    """A shortcut is a fast route for one UnboundLaunch, which starts over if it misses."""

    def __init__(self, prepared: PreparedLaunch, name: str) -> None:
        self.prepared, self._name = prepared, name
        self._shared: dict[bool, Callable[..., Any]] = {}  # by whether they give an event
        self._shortcuts = WeakKeys[object, tuple[object, Callable[..., Any]]]()  # with their tests

    def fast(self, with_event: bool) -> Callable[..., Any]:
        """The route that all launches share."""
        if (fast := self._shared.get(with_event)) is None:
            fast = self._shared[with_event] = self._new(with_event, lambda args: MISSED)
        return fast

    def _new(self, *how: Any) -> Callable[..., Any]:
        fast: Callable[..., Any] = self.prepared.fast(*how)
        fast.__qualname__ = self._name  # for Python's own messages about arguments
        return fast

    def give_shortcut(
        self, launch: Any, is_current: Callable[[], object] | None, form: CallForm | None
    ) -> None:
        """Set a launch's own `_call`, which keeps no context alive that the launch does not."""
        test, fast = self._shortcuts.get(launch) or (None, None)
        if fast is None or test != is_current:
            signature = (form or self.prepared.launcher).signature
            otherwise = partial(_start_over, weakref.ref(launch), signature)
            fast = self._new(launch._with_event, otherwise, is_current, form)
            self._shortcuts[launch] = is_current, fast
        if launch._on:
            launch._call = fast
        elif _HAS_GIL:
            launch._call = weakref.proxy(fast, partial(vars(launch).pop, "_call"))
        else:  # another thread could drop it between finding a proxy and calling that
            launch._call = partial(_call_weakly, weakref.ref(fast), weakref.ref(launch))


def _call_weakly(fast: Any, launch: Any, /, *args: Any, **named: Any) -> Any:
    return (fast() or _without_shortcut(launch()))(*args, **named)


def _without_shortcut(launch: Any) -> Any:
    vars(launch).pop("_call", None)
    return type(launch)._call.__get__(launch)


def _start_over(launch: Any, signature: Signature, values: list[Any]) -> Any:
    """Call again with the arguments that the fast route has bound."""
    args: list[Any] = []
    named = {}
    for position, (param, value) in enumerate(zip(signature.params, values, strict=True)):
        if value is MISSING or value is OMITTED:
            continue
        if len(args) == position < signature.positional:
            args.append(value)
        else:
            named[param.name] = value
    return _without_shortcut(launch())(*args, **named)
