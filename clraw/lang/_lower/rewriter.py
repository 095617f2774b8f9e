"""The base class of passes, which rebuild some nodes of a kernel and of the functions it calls."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from clraw._base.locks import RLock
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import lane, params_for
from clraw.lang._ir.types import lanes_of, scalar_in, with_lanes
from clraw.lang._python.definition import Helper
from clraw.lang._python.routines import Instances
from clraw.lang._python.values import is_memory

RoutineT = TypeVar("RoutineT", bound=ir.Routine)


class Rewriter:
    """A method named after a class of node rewrites those. Others have their children rewritten."""

    wanted: ClassVar[int] = 0  # the traits of the trees to enter, if not all

    def __init__(self) -> None:
        self._routines: dict[ir.Routine, Any] = {}
        self._methods: dict[type, Any] = {}  # by a node's class: `_Load` is for a Load

    def visit(self, node: Any) -> Any:
        if self.wanted and not node._traits & self.wanted:
            return node
        try:
            method = self._methods[type(node)]
        except KeyError:
            method = self._methods[type(node)] = getattr(
                type(self), f"_{type(node).__name__}", None
            )
        if method:
            return method(self, node)
        return node._map(self.visit) if node.children else node

    def block(self, body: ir.Body) -> ir.Body:
        return ir.map_all(self.visit, body)

    def routine(self, routine: RoutineT) -> RoutineT:
        if routine not in self._routines:
            self._routines[routine] = self.rewrite(routine)
        rewritten: RoutineT = self._routines[routine]
        return rewritten

    def rewrite(self, routine: Any) -> Any:
        return routine._map(self.visit)

    def _Call(self, call: ir.Call) -> ir.Expr:
        function, args = self.routine(call.function), ir.map_all(self.visit, call.args)
        return call if function is call.function and args is call.args else ir.Call(function, args)


# The library's functions that touch no array are translated once for all kernels.
_common, _common_lock = Instances(), RLock()


class Library:
    """Builds calls of the library's functions, and translates each only once for a kernel."""

    def __init__(self, prepare: Callable[[ir.Function], ir.Function]) -> None:
        self._prepare = prepare
        self._own = Instances()  # those that are tied to this kernel's arrays
        self._calls: dict[object, ir.Call] = {}  # by their types, since binding arguments is slow
        self._lanewise: dict[object, ir.Function] = {}

    def call(self, helper: Helper, *args: Any, **named: Any) -> ir.Call:
        are_values = not named and all(isinstance(arg, ir.Expr) for arg in args)
        has_memory = any(map(is_memory, args))
        key = (helper, *[id(arg.type) for arg in args]) if are_values and not has_memory else None
        if key in self._calls:
            return ir.Call(self._calls[key].function, args)
        with _common_lock:
            made = (self._own if has_memory else _common).call(helper, args, named)
        call = ir.Call(self._prepare(made.function), made.args)
        if key and made.args == args:
            self._calls[key] = call
        return call

    def each_lane(self, name: str, make: Callable[..., ir.Expr], *args: ir.Expr) -> ir.Expr:
        """`make(*args)` for numbers. For vectors, a function that does that in every lane."""
        lanes = max(lanes_of(arg.type) for arg in args)
        if lanes == 1:
            return make(*args)
        key = name, *(arg.type for arg in args)
        if key not in self._lanewise:
            params = params_for(args)
            values = tuple(make(*(lane(param, at) for param in params)) for at in range(lanes))
            vector = ir.Construct(with_lanes(scalar_in(values[0].type), lanes), values)
            body = (ir.Return(vector),)
            self._lanewise[key] = ir.Function(f"{name}_each", params, body, vector.type)
        return ir.Call(self._lanewise[key], args)

    def on_lanes(self, helper: Helper, *args: ir.Expr) -> ir.Expr:
        """A call of a function of numbers, which may be given vectors."""
        name = helper._definition.name
        return self.each_lane(name, functools.partial(self.call, helper), *args)
