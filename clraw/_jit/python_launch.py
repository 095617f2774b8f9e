"""A Python kernel's launch: finding its context, and adding the hidden arguments.

The built kernel checks the arguments. This runs before it on every launch, and may cost a tenth as
much, so it is written out for each signature. For `scale(y: Array[f32], a: f32)` it comes to:

    key0, size = (prepared := last()).parts
    [length0] = y._vetted[key0]
    prepared.run(y, a, length0, size)

A key belongs to a context, so that lookup also finds that the buffer lives where the last launch
ran. On any exception the launch takes the slow way, which fills in what was missing.
"""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Callable, Sequence
from types import CodeType
from typing import TYPE_CHECKING, Any

from clraw._base.messages import WRONG_ARGUMENT
from clraw._jit.default import default_for
from clraw._jit.interface import lengths_of
from clraw._jit.unbound import context_of, launch_repr
from clraw._runtime.context import AnyContext
from clraw._runtime.event import Event
from clraw._runtime.interceptors.guard import is_checking
from clraw._runtime.launch.generator import with_names
from clraw._runtime.launch.kernel import Launch
from clraw._runtime.memory.base import Memory
from clraw._runtime.signature import MISSING

if TYPE_CHECKING:
    from clraw._jit.builds import Prepared
    from clraw._jit.python_kernel import PythonKernel

_HELP = inspect.getdoc(Launch)
_LAUNCHER = """\
def launcher(route, slow):
    def launch({parameters}*more, **named):
        try:
            if more or named{missing}: raise TypeError
            prepared = route.last()
            [{parts}] = prepared.parts
            {lookups}
        except Exception:
            pass
        else:
            return prepared.{method}({given}{hidden})
        return slow(({given}), more, named)
    return launch
"""


class _Route:
    """The way from one `over` to the context where it last ran, which this does not keep alive."""

    def __init__(self, kernel: PythonKernel, over: dict[str, Any], on: AnyContext | None) -> None:
        self.kernel, self.over, self.on = kernel, over, on
        self.last: Callable[[], Prepared | None] = lambda: None
        self._held: Prepared | None = None
        self._functions: dict[str, weakref.ref[Callable[..., Any]]] = {}

    def function(self, method: str) -> Callable[..., Any]:
        """It takes the slow way, until that gives it the code for a variant's hidden arguments."""
        interface = self.kernel._interface
        launcher = _launcher(interface.names, method, ((), 0))
        function = launcher(self, functools.partial(self._slow, method))
        function.__qualname__ = f"kernel {self.kernel.name!r}: {interface.text}"
        function.__wrapped__ = self.kernel  # for `inspect.signature`
        self._functions[method] = weakref.ref(function)
        return function  # type: ignore[no-any-return]

    def _slow(self, method: str, bound: Sequence[Any], more: Any, named: dict[str, Any]) -> Any:
        interface = self.kernel._interface
        args = interface.signature.bind(bound, more, named)
        context = self.on or context_of(args) or default_for(None)
        prepared = self.kernel._builds[is_checking()].on(context).prepared(**self.over)
        self.last = weakref.ref(prepared)
        self._held = prepared if self.on else None
        if function := self._functions[method]():
            function.__code__ = _code(interface.names, method, prepared.variant.form)
        lengths: list[int] = []
        for position, param, axes, key in prepared.variant.measured:
            value = args[position]
            is_here = isinstance(value, Memory) and value.context is context
            own = value._vetted.get(key) if is_here else None
            if own is None:
                try:
                    own = lengths_of(param, context, value, axes)
                except WRONG_ARGUMENT as error:
                    raise interface.signature.blamed(param, error) from None
                if is_here:
                    value._vet(key, own)
            lengths += own
        return getattr(prepared, method)(*args, *lengths, *prepared.constants)


class PythonLaunch(functools.partial[None]):
    """A kernel over a grid. Call it with the kernel's arguments, as often as you like."""

    # A partial of the function above, because C calls one faster than it does `__call__`.
    _route: _Route

    @functools.cached_property
    def enqueue(self) -> Callable[..., Event]:
        """Like a call, but return an Event for the kernel's end."""
        return self._route.function("enqueue")

    def __reduce__(self) -> tuple[Any, ...]:
        return make_launch, (self._route.kernel, self._route.over, self._route.on)

    def __repr__(self) -> str:
        return launch_repr(self._route.kernel.name, self._route.over)


def make_launch(kernel: PythonKernel, over: dict[str, Any], on: AnyContext | None) -> Launch:
    route = _Route(kernel, over, on)
    launch = PythonLaunch(route.function("run"))
    launch._route = route
    vars(launch).update(__wrapped__=kernel, __doc__=f"{kernel._interface.text}\n\n{_HELP}")
    return launch


@functools.lru_cache(256)
def _code(names: tuple[str, ...], method: str, form: Any) -> CodeType:
    return _launcher(names, method, form)(None, None).__code__  # type: ignore[no-any-return]


@functools.lru_cache(256)
def _launcher(names: tuple[str, ...], method: str, form: Any) -> Callable[..., Any]:
    """`form` has each array's position and count of lengths, and then the count of constants."""
    positions, (measured, constants) = range(len(names)), form
    lengths = {at: "".join(f"length{at}_{it}, " for it in range(count)) for at, count in measured}
    lookups = [f"[{lengths[at]}] = given{at}._vetted[key{at}]" for at in lengths]
    fixed = "".join(f"constant{it}, " for it in range(constants))
    text = _LAUNCHER.format(
        method=method,
        parameters="".join(f"given{at}=missing, " for at in positions),
        given="".join(f"given{at}, " for at in positions),
        missing="".join(f" or given{at} is missing" for at in positions if at not in lengths),
        parts="".join(f"key{at}, " for at in lengths) + fixed,
        lookups="; ".join(lookups) or "raise LookupError",
        hidden="".join(lengths.values()) + fixed,
    )
    defined: dict[str, Any] = {}
    exec(text, {"missing": MISSING}, defined)
    return with_names(defined["launcher"], names)
