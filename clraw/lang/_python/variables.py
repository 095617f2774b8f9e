"""A function's variables: which one a name means, its type, and where it is declared.

Python declares nothing, so a function is translated on the hope that each name is read only in the
block that first assigns it, and keeps the type that it gets there. Where that fails, `Lessons`
notes it, and the function is translated again.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from clraw._core.dtypes import DType
from clraw.lang._ir.expressions import Var
from clraw.lang._ir.making import zero
from clraw.lang._ir.node import Statement
from clraw.lang._ir.statements import Let, Store
from clraw.lang._ir.types import same
from clraw.lang._python.values import (
    cast,
    common_type,
    is_literal,
    promoted,
    promotion,
    type_alone,
)


@dataclass
class Lessons:
    """What earlier tries have found out about one function."""

    hoisted: set[str] = field(default_factory=set)  # names read outside the block that sets them
    types: dict[object, DType] = field(default_factory=dict)  # by a variable's origin
    results: list[Any] = field(default_factory=list)  # a value of each type that is returned
    count: int = 0


@dataclass
class Block:
    statements: list[Statement] = field(default_factory=list)
    is_open: bool = True


@dataclass
class _Binding:
    value: Any  # a Var, the keys of a tuple's items, or what is known at compile time
    home: Block
    origin: object = None  # the assignment that made a variable, and None for all else
    is_loose: bool = False  # it got its type from a literal, and may yet take another
    is_declared: bool = False


class _Items(tuple[str, ...]):
    __slots__ = ()


class Variables:
    def __init__(self, lessons: Lessons) -> None:
        self._lessons = lessons
        self._bindings: dict[str, _Binding] = {}
        self._declarations: list[Statement] = []
        self._top = self._block = Block()

    def emit(self, statement: Statement) -> None:
        self.statements.append(statement)

    @property
    def statements(self) -> list[Statement]:
        """Those of the innermost block so far."""
        return self._block.statements

    def body(self) -> tuple[Statement, ...]:
        return (*self._declarations, *self._top.statements)

    @contextlib.contextmanager
    def block(self) -> Iterator[list[Statement]]:
        outer, inner = self._block, Block()
        self._block = inner
        yield inner.statements
        self._block, inner.is_open = outer, False

    @contextlib.contextmanager
    def apart(self, names: list[str]) -> Iterator[None]:
        """Let some names mean something else for a while, as in a comprehension."""
        saved = {name: self._bindings.pop(name) for name in names if name in self._bindings}
        yield
        for name in names:
            self._bindings.pop(name, None)
        self._bindings |= saved

    def __contains__(self, name: str) -> bool:
        return name in self._bindings

    def is_variable(self, name: str) -> bool:
        """Whether an assignment to the name must go to a variable that outlives this block."""
        binding = self._bindings.get(name)
        is_live = binding is not None and binding.home.is_open and binding.origin is not None
        return is_live or name in self._lessons.hoisted

    def read(self, name: str) -> Any:
        binding = self._bindings[name]
        if isinstance(binding.value, _Items):
            return tuple(map(self.read, binding.value))
        if not binding.home.is_open:
            if binding.origin is None and not is_literal(binding.value):
                raise NameError(f"{name!r} is set in a branch or loop: set it before that instead")
            self._lessons.hoisted.add(name)
            self._lessons.count += 1
        return binding.value

    def peek(self, name: str) -> list[Any]:
        """What a name stands for now, with a tuple's items one by one."""
        value = self._bindings[name].value if name in self._bindings else None
        if isinstance(value, _Items):
            return [item for key in value for item in self.peek(key)]
        return [value]

    def adopt(self, name: str, var: Var) -> None:
        """Give a name to a parameter or a loop's counter."""
        self._bindings[name] = _Binding(var, self._block, origin=var)

    def alias(self, name: str, value: Any, is_counter: bool = False) -> None:
        """Let a name stand for an array, a function or anything else known at compile time."""
        old = self._bindings.get(name)
        if old and old.home.is_open and old.home is not self._block and not is_counter:
            raise TypeError(
                f"what {name!r} stands for must be known at compile time, so a branch or loop "
                "cannot change it: use another name, or choose the index instead"
            )
        self._bindings[name] = _Binding(value, self._block)

    def items(self, name: str, count: int) -> tuple[str, ...]:
        """Let a name stand for a tuple, and return the names of its items."""
        keys, old = _Items(f"{name} {at}" for at in range(count)), self._bindings.get(name)
        if not (old and isinstance(old.value, _Items) and old.value == keys):
            self.alias(name, keys)
        return keys

    def assign(self, name: str, value: Any, origin: object, declared: DType | None = None) -> None:
        old = self._bindings.get(name)
        if old is None or not old.home.is_open:
            return self._declare(name, value, origin, declared)
        if old.origin is None:
            self.alias(name, None)
            return self._declare(name, value, origin, declared)
        var, given = old.value, declared or type_alone(value)
        if old.is_declared and not declared:
            return self.emit(Store(var, cast(value, var.type)))
        if not same(var.type, given):
            if old.home is self._block and name not in self._lessons.hoisted:
                return self._declare(name, value, origin, declared)
            if not self._holds(name, old, value):
                return None
        self.emit(Store(var, promoted(value, var.type)))

    def _declare(self, name: str, value: Any, origin: object, declared: DType | None) -> None:
        is_hoisted = name in self._lessons.hoisted
        origin = name if is_hoisted else (origin, name)
        dtype = declared or self._lessons.types.get(origin) or type_alone(value)
        var, first = Var(name, dtype), (cast if declared else promoted)(value, dtype)
        if is_hoisted:
            self._declarations.append(Let(var, zero(dtype)))
        self.emit(Store(var, first) if is_hoisted else Let(var, first))
        home = self._top if is_hoisted else self._block
        self._bindings[name] = _Binding(var, home, origin, is_literal(value), bool(declared))

    def _holds(self, name: str, old: _Binding, value: Any) -> bool:
        """Whether a variable can take a value of another type. If not, it will in the next try."""
        var, given = old.value, type_alone(value)
        wanted: DType | None
        try:
            wanted = common_type([var, value]) if is_literal(value) else promotion(var.type, given)
        except TypeError:
            wanted = None if old.origin in self._lessons.types else given
        if wanted and same(wanted, var.type):
            return True
        if not (wanted and old.is_loose):
            raise TypeError(
                f"{name!r} is {var.type}, and a branch or loop cannot make it {given}: cast "
                "this value or its first one, or use another name"
            )
        self._lessons.types[old.origin] = wanted
        self._lessons.count += 1
        return False
