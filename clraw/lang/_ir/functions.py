"""Functions and kernels, which check that every name is in scope and every return fits."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

from clraw._types.dtypes import Vector, boolean, void
from clraw.lang._ir import node
from clraw.lang._ir.expressions import Call, LetIn, Load, Var
from clraw.lang._ir.node import NOWHERE, Node, Where
from clraw.lang._ir.places import Atomic, root_of, space_of
from clraw.lang._ir.statements import (
    Allocate,
    Body,
    Break,
    Continue,
    For,
    If,
    Let,
    Return,
    Store,
    While,
    always_leaves,
    check_bodies,
)
from clraw.lang._ir.types import same, value_type


class Accesses(NamedTuple):
    """The arrays and images that a kernel reads, that it stores to, and that atomics change."""

    read: set[Var]
    stored: set[Var]
    atomic: set[Var]

    @property
    def written(self) -> set[Var]:
        return self.stored | self.atomic


class Routine(Node):
    """What a function and a kernel share."""

    name: str
    params: tuple[Var, ...]
    body: Body
    _free: set[Var]  # the arrays that it uses and does not declare
    _parts = ("params", "body")

    def _check(self, result: Any) -> None:
        vars(self)["params"] = params = tuple(self.params)
        if not all(isinstance(it, Var) for it in params) or len(set(params)) < len(params):
            raise TypeError(f"the parameters of {self.name} are distinct Vars, not {params!r}")
        check_bodies(self, "body")
        self._finish()
        scopes = _Scopes(self, result)
        scopes.block(self.body, *params)
        vars(self)["_free"] = scopes.free

    def _with(self, **changes: Any) -> Self:
        # Passes keep names in scope, and checking after each would double their time.
        changed = copy.copy(self)
        vars(changed).pop("_nodes", None)
        vars(changed).update(changes)
        changed._finish()
        return changed

    @cached_property
    def _nodes(self) -> list[Any]:
        return list(self.walk())

    def _routines(self) -> list[Routine]:
        """This and every function that it reaches, each after those that it calls."""
        found: dict[Routine, None] = {}

        def add(routine: Routine) -> None:
            if routine not in found:
                for call in routine._nodes if routine._traits & node.CALLS else ():
                    if type(call) is Call:
                        add(call.function)
                found[routine] = None

        add(self)
        return list(found)

    def _everything(self) -> Iterator[Any]:
        for routine in self._routines():
            yield from routine._nodes


@dataclass(frozen=True, eq=False)
class Function(Routine):
    """A function for kernels to call. It may use its caller's arrays, unless they are private."""

    name: str
    params: tuple[Var, ...]
    body: Body
    result: Any = void

    def __post_init__(self) -> None:
        if self.result is not void:
            vars(self)["result"] = value_type(self.result)
        self._check(self.result)
        for param in self.params:
            if space_of(param) not in ("", "private"):
                raise TypeError(f"a function uses {param.name} directly, not as a parameter")
        if self.result is not void and not always_leaves(self.body):
            raise TypeError(f"{self.name} can end without returning a value: add a last return")


@dataclass(frozen=True, eq=False)
class Kernel(Routine):
    """What each work-item runs. With `fuse`, `a * b + c` may be rounded once instead of twice."""

    name: str
    params: tuple[Var, ...]
    body: Body
    fuse: bool = True
    where: Where = NOWHERE

    def __post_init__(self) -> None:
        self._check(void)
        for var in self._free:
            raise TypeError(f"{var.name} is used outside its scope in {self.name}")
        for param in self.params:
            is_mask = isinstance(param.type, Vector) and param.type.element is boolean
            if is_mask or space_of(param) not in ("", "global", "image"):
                raise TypeError(f"a kernel's parameter cannot be {param.type}")

    def _accesses(self) -> Accesses:
        found = Accesses(set(), set(), set())
        loads: dict[Any, int] = {}  # less those that only say where to write
        for it in self._everything():
            if type(it) is Load:
                loads[it.array] = loads.get(it.array, 0) + 1
            elif type(it) in (Store, Atomic) and space_of(it.place):
                root: Any = root_of(it.place)
                (found.stored if type(it) is Store else found.atomic).add(root)
                loads[root] = loads.get(root, 0) - 1
        found.read.update(array for array, count in loads.items() if count > 0)
        return found


class _Scopes:
    def __init__(self, routine: Routine, result: Any) -> None:
        self._name, self._result = routine.name, result
        self._visible: dict[Var, None] = {}  # in order of declaration
        self._fixed = set() if isinstance(routine, Function) else set(routine.params)
        self._loops = 0
        self.free: set[Var] = set()

    def block(self, nodes: tuple[Node, ...], *declared: Var) -> None:
        count = len(self._visible)
        for var in declared:
            self._declare(var)
        for child in nodes:
            self._visit(child)
        while len(self._visible) > count:
            self._visible.popitem()

    def _declare(self, var: Var) -> None:
        if var in self._visible:
            raise TypeError(f"{var.name} is declared twice in {self._name}")
        self._visible[var] = None

    def _use(self, var: Var) -> None:
        if var not in self._visible:
            if space_of(var) in ("", "private"):
                raise TypeError(f"{var.name} is used outside its scope in {self._name}")
            self.free.add(var)

    def _visit(self, it: Any) -> None:
        kind = type(it)
        if kind is Var:
            self._use(it)
        elif kind is Let or kind is Allocate:
            self.block(it.children[1:])
            self._declare(it.var)
        elif kind is LetIn:
            self._visit(it.value)
            self.block((it.body,), it.var)
        elif kind is If:
            self._visit(it.condition)
            self.block(it.then)
            self.block(it.otherwise)
        elif kind is For or kind is While:
            self._loop(it)
        else:
            if kind in (Call, Store, Return, Break, Continue):
                self._check_use(it)
            for child in it.children:
                self._visit(child)

    def _loop(self, loop: For | While) -> None:
        counters = [loop.var] if isinstance(loop, For) else []
        self.block(loop.children[1:4] if counters else loop.children[:1])
        self._fixed.update(counters)
        self._loops += 1
        self.block(loop.body, *counters)
        self._loops -= 1
        self._fixed.difference_update(counters)

    def _check_use(self, it: Any) -> None:
        if isinstance(it, Call):
            for var in it.function._free:
                self._use(var)
        elif isinstance(it, Store):
            root: Any = root_of(it.place)
            if root in self._fixed and not space_of(root):
                raise TypeError(f"{root.name} cannot be changed: copy it with a Let")
        elif isinstance(it, Return):
            given = void if it.value is None else it.value.type
            if not same(given, self._result):
                raise TypeError(f"{self._name} returns {self._result}, not {given}")
        elif not self._loops:
            raise TypeError(f"{self._name} has a {type(it).__name__} outside any loop")
