"""A function's variables: which one a name means, its type, and where it is declared.

Python declares nothing, so a function is translated on the hope that each name is read only in the
block that first assigns it, and keeps the type that it gets there. Where that fails, `Lessons`
notes it, and the function is translated again.
"""

from __future__ import annotations

import ast
import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from clraw._base.errors import BuildError
from clraw._types.dtypes import DType, f32, f64, i32
from clraw.lang._ir.expressions import Var
from clraw.lang._ir.making import number_in, zero
from clraw.lang._ir.node import Expr, Statement
from clraw.lang._ir.statements import Let, Store
from clraw.lang._ir.types import Array, kind_of, same
from clraw.lang._python import literals
from clraw.lang._python.definition import changed_by
from clraw.lang._python.values import (
    Fresh,
    cast,
    common_type,
    is_literal,
    promoted,
    promotion,
    type_alone,
)

_T = TypeVar("_T")


@dataclass
class Lessons:
    """What earlier tries have found out about one function."""

    hoisted: set[str] = field(default_factory=set)  # names read outside the block that sets them
    types: dict[object, DType] = field(default_factory=dict)  # by a variable's origin
    results: list[Any] = field(default_factory=list)  # a value of each type that is returned
    overtaken: set[ast.AST] = field(default_factory=set)  # reads that an effect follows
    views: set[object] = field(default_factory=set)  # statements that name a view which is changed
    count: int = 0  # it grows with each lesson

    def learn(self, known: set[Any], facts: Iterable[object]) -> None:
        before = len(known)
        known.update(facts)
        self.count += len(known) - before

    def learn_type(self, origin: object, dtype: DType) -> None:
        self.types[origin] = dtype
        self.count += 1


def until_settled(translate: Callable[[Lessons], _T]) -> _T:
    """Translate until a try teaches nothing. An error counts only then."""
    lessons = Lessons()
    while True:
        count = lessons.count
        try:
            result = translate(lessons)
        except BuildError:
            if lessons.count == count:
                raise
        else:
            if lessons.count == count:
                return result


@dataclass
class Block:
    depth: int = 0
    statements: list[Statement] = field(default_factory=list)
    is_open: bool = True


@dataclass
class _Binding:
    value: Any  # a Var, the keys of a tuple's items, or what is known at compile time
    home: Block
    origin: object = None  # the assignment that made a variable, and None for all else
    is_loose: bool = False  # it got its type from a literal, and may yet take another
    is_declared: bool = False
    read_in: Block | None = None  # the last block straight below its home that has read it


class _Items(tuple[str, ...]):
    __slots__ = ()


class Variables:
    def __init__(self, lessons: Lessons) -> None:
        self.lessons = lessons
        self._bindings: dict[str, _Binding] = {}
        self._declarations: list[Statement] = []
        self._top = self._block = Block()
        self._open = [self._top]
        self._lists: dict[Expr, _Binding] = {}
        # For an f32 that started as literals: its origin, and every value that it is given.
        self._floats: dict[Var, tuple[object, list[Expr]]] = {}
        self._beside_f64: list[list[Var]] = []
        self._wishful: list[Var] = []
        self.statement: Any = None  # the one under way

    def emit(self, statement: Statement) -> None:
        self.statements.append(statement)

    @property
    def statements(self) -> list[Statement]:
        """Those of the innermost block so far."""
        return self._block.statements

    def body(self) -> tuple[Statement, ...]:
        self._widen_floats()
        for var in self._wishful:
            literals.set_wish(var, None)
        return (*self._declarations, *self._top.statements)

    @contextlib.contextmanager
    def block(self) -> Iterator[list[Statement]]:
        outer, inner = self._block, Block(len(self._open))
        self._block = inner
        self._open.append(inner)
        yield inner.statements
        self._open.pop()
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

    def block_below(self, name: str) -> Block | None:
        """The outermost branch or loop that has begun since a name was set, and is still open."""
        home = self._bindings[name].home if name in self._bindings else self._block
        return self._open[home.depth + 1] if home.is_open and home is not self._block else None

    def is_variable(self, name: str) -> bool:
        """Whether an assignment to the name must go to a variable that outlives this block."""
        binding = self._bindings.get(name)
        is_live = binding is not None and binding.home.is_open and binding.origin is not None
        return is_live or name in self.lessons.hoisted

    def read(self, name: str) -> Any:
        binding = self._bindings[name]
        if isinstance(binding.value, _Items):
            return tuple(map(self.read, binding.value))
        if not binding.home.is_open:
            if binding.origin is None and not is_literal(binding.value):
                raise NameError(f"{name!r} is set in a branch or loop: set it before that instead")
            self.lessons.hoisted.add(name)
            self.lessons.count += 1
        elif binding.origin is None:
            binding.read_in = self.block_below(name)
        return binding.value

    def peek(self, name: str) -> list[Any]:
        """What a name stands for now, with a tuple's items one by one."""
        value = self._bindings[name].value if name in self._bindings else None
        if isinstance(value, _Items):
            return [item for key in value for item in self.peek(key)]
        return [value]

    def adopt(self, name: str, var: Var) -> None:
        """Give a name to a parameter or a loop's counter."""
        self._note_replaced(name)
        self._bindings[name] = _Binding(var, self._block, origin=var)

    def alias(self, name: str, value: Any, is_counter: bool = False) -> None:
        """Let a name stand for an array, a function or anything else known at compile time."""
        old = self._bindings.get(name)
        if is_counter:
            self._note_replaced(name)
        elif old and self.block_below(name):
            if old.origin is None and is_literal(old.value):
                self.lessons.learn(self.lessons.hoisted, [name])
            raise TypeError(
                f"what {name!r} stands for must be known at compile time, so a branch or loop "
                "cannot change it: use another name, choose the index instead, or take a .copy()"
            )
        self._bindings[name] = _Binding(value, self._block)

    def _note_replaced(self, name: str) -> None:
        """A loop that has read the name's old value must see the new one in its next turn."""
        old = self._bindings.get(name)
        if old and old.read_in and old.read_in.is_open:
            self.lessons.learn(self.lessons.hoisted, [name])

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
            if isinstance(old.value, tuple) and self.block_below(name):
                raise TypeError(
                    f"{name!r} is a tuple, and a branch or loop cannot make it "
                    f"{type_alone(value)}: start with that type, as in vec(f32, 3)(0, 0, 0)"
                )
            self.alias(name, None)
            return self._declare(name, value, origin, declared)
        var, given = old.value, declared or type_alone(value)
        if old.is_declared and not declared:
            return self.emit(Store(var, cast(value, var.type)))
        if not same(var.type, given):
            if old.home is self._block and name not in self.lessons.hoisted:
                return self._declare(name, value, origin, declared)
            if not self._holds(name, old, value):
                return None
        stored = promoted(value, var.type)
        self._note_value(var, stored)
        self.emit(Store(var, stored))

    def _declare(self, name: str, value: Any, origin: object, declared: DType | None) -> None:
        is_hoisted = name in self.lessons.hoisted
        origin = name if is_hoisted else (origin, name)
        dtype = declared or self.lessons.types.get(origin) or type_alone(value)
        var, first = Var(name, dtype), (cast if declared else promoted)(value, dtype)
        if not declared:
            _check_exact(name, value, first)
            self._watch(var, origin, [first], is_literal(value))
        if is_hoisted:
            self._declarations.append(Let(var, zero(dtype)))
        self.emit(Store(var, first) if is_hoisted else Let(var, first))
        home = self._top if is_hoisted else self._block
        self._bindings[name] = _Binding(var, home, origin, is_literal(value), bool(declared))

    def temporary(self, name: str, value: Expr) -> Var:
        origin = self.statement, name, "held"
        is_wide = origin in self.lessons.types and literals.sources(value) is not None
        value = cast(value, f64) if is_wide else value
        var = Var(name, value.type)
        self._watch(var, origin, [value], False)
        self.emit(Let(var, value))
        return var

    def new_array(self, name: str, fresh: Fresh, origin: object) -> tuple[Var, list[Expr]]:
        """The variable for a new array, and its first items."""
        if fresh.is_typed:
            return Var(name, fresh.type), []
        origin, is_loose = (origin, name), all(map(is_literal, fresh.values))
        element = self.lessons.types.get(origin) or fresh.type.element
        var = Var(name, Array(element, fresh.type.shape, "private"))
        items = [promoted(value, element) for value in fresh.values]
        for value, item in zip(fresh.values, items, strict=True):
            _check_exact(name, value, item)
        self._lists[var] = _Binding(Var(name, element), self._block, origin, is_loose)
        self._watch(var, origin, items, is_loose)
        return var, items

    def note_item(self, array: Expr, value: Any) -> None:
        """A list does not cast what is stored in it."""
        old = self._lists.get(array)
        if not (old and isinstance(array, Var)):
            return
        if same(old.value.type, type_alone(value)) or self._holds(array.name, old, value):
            self._note_value(array, promoted(value, old.value.type))

    def _watch(self, var: Var, origin: object, values: list[Expr], is_loose: bool) -> None:
        """Let a variable that starts as literals be asked for another type."""
        dtype = var.type.element if isinstance(var.type, Array) else var.type
        if dtype is f32 and all(literals.sources(it) is not None for it in values):
            self._floats[var] = origin, [*values]
        elif not (dtype is i32 and is_loose):
            return
        self._wishful.append(var)
        literals.set_wish(var, functools.partial(self._wish, var, origin))

    def _wish(self, var: Var, origin: object, dtype: DType, together: list[Var]) -> None:
        if dtype is f64:
            self._beside_f64.append(together)
        elif var not in self._floats and origin not in self.lessons.types:
            # Only to hold the result: a variable that is just compared may be negative.
            is_assignment = isinstance(self.statement, ast.Assign | ast.AugAssign)
            if is_assignment and var.name in changed_by(self.statement):
                self.lessons.learn_type(origin, dtype)

    def _note_value(self, var: Var, value: Expr) -> None:
        if var in self._floats:
            self._floats[var][1].append(value)

    def _widen_floats(self) -> None:
        """Make an f64 of each variable that meets one, unless it is ever given a real f32."""
        weak = dict(self._floats) if self._beside_f64 else {}

        def is_weak(value: Expr) -> bool:
            found = literals.sources(value)
            return found is not None and all(it in weak for it in found)

        while strong := [var for var, (_, values) in weak.items() if not all(map(is_weak, values))]:
            for var in strong:
                del weak[var]
        for together in self._beside_f64:
            for var in together if all(it in weak for it in together) else ():
                if self.lessons.types.get(weak[var][0]) is not f64:
                    self.lessons.learn_type(weak[var][0], f64)

    def _holds(self, name: str, old: _Binding, value: Any) -> bool:
        """Whether a variable can take a value of another type. If not, it will in the next try."""
        var, given = old.value, type_alone(value)
        wanted: DType | None
        try:
            wanted = common_type([var, value]) if is_literal(value) else promotion(var.type, given)
        except TypeError:
            wanted = None if old.origin in self.lessons.types else given
        if wanted and same(wanted, var.type):
            return True
        if not (wanted and old.is_loose):
            cause = "a branch or loop" if old is self._bindings.get(name) else "a store"
            raise TypeError(
                f"{name!r} is {var.type}, and {cause} cannot make it {given}: cast "
                "this value or its first one, or use another name"
            )
        self.lessons.learn_type(old.origin, wanted)
        return False


def _check_exact(name: str, value: Any, first: Expr) -> None:
    if type(value) is int and kind_of(first.type) == "f" and number_in(first) != value:
        raise TypeError(
            f"{name!r} becomes {first.type} further down, which cannot hold {value}: "
            "use another name there, or write this as a float"
        )
