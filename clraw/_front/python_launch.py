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
import weakref
from collections.abc import Callable, Sequence
from types import CodeType
from typing import TYPE_CHECKING, Any

from clraw._core.context import AnyContext
from clraw._core.event import Event
from clraw._core.kernel import Launch
from clraw._core.memory import Memory
from clraw._core.shortcut import renamed
from clraw._core.signature import MISSING
from clraw._core.values import WRONG_ARGUMENT
from clraw._front.default import default_for
from clraw._front.python_params import lengths_of
from clraw._front.unbound import context_of, launch_repr

if TYPE_CHECKING:
    from clraw._front.python_builds import Prepared
    from clraw._front.python_kernel import PythonKernel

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
        self.names = tuple((param.name, param.kind != "value") for param in kernel.params)
        self.functions = weakref.WeakValueDictionary[str, Callable[..., Any]]()

    def slow(self, method: str, bound: Sequence[Any], more: Any, named: dict[str, Any]) -> Any:
        signature = self.kernel._interface.signature
        args = signature.bind(bound, more, named)
        context = self.on or context_of(args) or default_for(None)
        prepared = self.kernel._builds.on(context).prepared(self.over)
        self.last = weakref.ref(prepared)
        self._held = prepared if self.on else None
        if function := self.functions.get(method):
            counts = tuple(map(len, prepared.axes))
            function.__code__ = _code(self.names, method, counts, len(prepared.constants))
        lengths: list[int] = []
        for param, value, axes, key in zip(
            prepared.params, args, prepared.axes, prepared.keys, strict=True
        ):
            try:
                own = [] if param.kind == "value" else lengths_of(param, context, value, axes)
            except WRONG_ARGUMENT as error:
                raise signature.blamed(param, error) from None
            if isinstance(value, Memory) and value.context is context:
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
        return _function(self._route, "enqueue")

    def __reduce__(self) -> tuple[Any, ...]:
        return make_launch, (self._route.kernel, self._route.over, self._route.on)

    def __repr__(self) -> str:
        return launch_repr(self._route.kernel.name, self._route.over)


def make_launch(kernel: PythonKernel, over: dict[str, Any], on: AnyContext | None) -> Launch:
    route = _Route(kernel, over, on)
    launch = PythonLaunch(_function(route, "run"))
    launch._route = route
    return launch


def _function(route: _Route, method: str) -> Callable[..., Any]:
    """It takes the slow way, until that gives it the code for a build's hidden arguments."""
    launcher = _launcher(route.names, method, (0,) * len(route.names), 0)
    function = route.functions[method] = launcher(route, functools.partial(route.slow, method))
    function.__qualname__ = f"kernel {route.kernel.name!r}: {route.kernel._interface.signature}"
    function.__wrapped__ = route.kernel  # for `inspect.signature`
    return function  # type: ignore[no-any-return]


@functools.lru_cache(256)
def _code(*shape: Any) -> CodeType:
    return _launcher(*shape)(None, None).__code__  # type: ignore[no-any-return]


@functools.lru_cache(256)
def _launcher(
    params: tuple[tuple[str, bool], ...], method: str, counts: tuple[int, ...], constants: int
) -> Callable[..., Any]:
    """`params` are names, with whether each is memory, and `counts` the lengths that each adds."""
    positions = range(len(params))
    memory = [at for at in positions if params[at][1]]
    lengths = {at: "".join(f"length{at}_{it}, " for it in range(counts[at])) for at in memory}
    lookups = [f"[{lengths[at]}] = given{at}._vetted[key{at}]" for at in memory]
    fixed = "".join(f"constant{it}, " for it in range(constants))
    text = _LAUNCHER.format(
        method=method,
        parameters="".join(f"given{at}=missing, " for at in positions),
        given="".join(f"given{at}, " for at in positions),
        missing="".join(f" or given{at} is missing" for at in positions if at not in memory),
        parts="".join(f"key{at}, " for at in memory) + fixed,
        lookups="; ".join(lookups) or "raise LookupError",
        hidden="".join(lengths.values()) + fixed,
    )
    defined: dict[str, Any] = {}
    exec(text, {"missing": MISSING}, defined)
    names = {f"given{at}": name for at, (name, _) in enumerate(params)}
    defined["launcher"].__code__ = renamed(defined["launcher"].__code__, names)
    return defined["launcher"]  # type: ignore[no-any-return]
