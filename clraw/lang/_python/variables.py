"""A function's variables: which one a name means, its type, and where it is declared.

Python declares nothing, so translation assumes that each name is read only in the block that first
assigns it, and keeps the type that it gets there. Where that is wrong, `Inferred` records the fact,
and the function is translated again.
"""

import ast
import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from clraw._base.errors import BuildError
from clraw._types.dtypes import DType, f32, f64, i32
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import number_in, zero
from clraw.lang._ir.types import Array, kind_of, same
from clraw.lang._python import literals
from clraw.lang._python.casts import cast, common_type, own_type, promoted, promotion
from clraw.lang._python.definition import changed_by
from clraw.lang._python.values import NewArray, is_literal

_T = TypeVar("_T")


@dataclass
class Inferred:
    """The types and other facts that earlier attempts at one function have inferred."""

    hoisted: set[str] = field(default_factory=set)  # names read outside the block that sets them
    types: dict[object, DType] = field(default_factory=dict)  # by a variable's origin
    results: list[Any] = field(default_factory=list)  # a value of each type that is returned
    before_effects: set[ast.AST] = field(default_factory=set)  # reads that an effect follows
    views: set[object] = field(default_factory=set)  # statements that name a view which is changed
    count: int = 0  # of the facts so far

    def note(self, known: set[Any], facts: Iterable[object]) -> None:
        before = len(known)
        known.update(facts)
        self.count += len(known) - before

    def note_type(self, origin: object, dtype: DType) -> None:
        self.types[origin] = dtype
        self.count += 1


def to_fixed_point(translate: Callable[[Inferred], _T]) -> _T:
    """Translate until an attempt infers nothing new. Only that attempt's errors are raised."""
    inferred = Inferred()
    while True:
        count = inferred.count
        try:
            result = translate(inferred)
        except BuildError:
            if inferred.count == count:
                raise
        else:
            if inferred.count == count:
                return result


@dataclass
class Block:
    depth: int = 0
    statements: list[ir.Statement] = field(default_factory=list)
    is_open: bool = True


@dataclass
class _Binding:
    value: Any  # a Var, the keys of a tuple's items, or what is known at compile time
    scope: Block
    origin: object = None  # the assignment that made a variable, and None for all else
    is_weak: bool = False  # it got its type from a literal, and may yet take another
    is_declared: bool = False
    read_in: Block | None = None  # the last block straight below its scope that has read it


class _Items(tuple[str, ...]):
    __slots__ = ()


class Variables:
    def __init__(self, inferred: Inferred) -> None:
        self.inferred = inferred
        self._bindings: dict[str, _Binding] = {}
        self._declarations: list[ir.Statement] = []
        self._top = self._block = Block()
        self._open = [self._top]
        self._lists: dict[ir.Expr, _Binding] = {}
        # For an f32 that started as literals: its origin, and every value that it is given.
        self._floats: dict[ir.Var, tuple[object, list[ir.Expr]]] = {}
        self._beside_f64: list[list[ir.Var]] = []
        self._retypable: list[ir.Var] = []
        self.stored: list[tuple[ir.Expr, Any]] = []  # each private array, with what is put in it
        self.statement: Any = None  # the one that is being translated

    def emit(self, statement: ir.Statement) -> None:
        self.statements.append(statement)

    @property
    def statements(self) -> list[ir.Statement]:
        """Those of the innermost block so far."""
        return self._block.statements

    def body(self) -> tuple[ir.Statement, ...]:
        self._widen_floats()
        for var in self._retypable:
            literals.set_retype(var, None)
        return (*self._declarations, *self._top.statements)

    @contextlib.contextmanager
    def block(self) -> Iterator[list[ir.Statement]]:
        outer, inner = self._block, Block(len(self._open))
        self._block = inner
        self._open.append(inner)
        yield inner.statements
        self._open.pop()
        self._block, inner.is_open = outer, False

    @contextlib.contextmanager
    def shadowing(self, names: list[str]) -> Iterator[None]:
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
        scope = self._bindings[name].scope if name in self._bindings else self._block
        return self._open[scope.depth + 1] if scope.is_open and scope is not self._block else None

    def is_variable(self, name: str) -> bool:
        """Whether an assignment to the name must go to a variable that outlives this block."""
        binding = self._bindings.get(name)
        is_live = binding is not None and binding.scope.is_open and binding.origin is not None
        return is_live or name in self.inferred.hoisted

    def read(self, name: str) -> Any:
        binding = self._bindings[name]
        if isinstance(binding.value, _Items):
            return tuple(map(self.read, binding.value))
        if not binding.scope.is_open:
            if binding.origin is None and not is_literal(binding.value):
                raise NameError(f"{name!r} is set in a branch or loop: set it before that instead")
            self.inferred.hoisted.add(name)
            self.inferred.count += 1
        elif binding.origin is None:
            binding.read_in = self.block_below(name)
        return binding.value

    def peek(self, name: str) -> list[Any]:
        """What a name stands for now, with a tuple's items one by one."""
        value = self._bindings[name].value if name in self._bindings else None
        if isinstance(value, _Items):
            return [item for key in value for item in self.peek(key)]
        return [value]

    def bind(self, name: str, var: ir.Var) -> None:
        """Bind a name to a parameter or a loop's counter."""
        self._note_replaced(name)
        self._bindings[name] = _Binding(var, self._block, origin=var)

    def alias(self, name: str, value: Any, is_counter: bool = False) -> None:
        """Let a name stand for an array, a function or anything else known at compile time."""
        old = self._bindings.get(name)
        if is_counter:
            self._note_replaced(name)
        elif old and self.block_below(name):
            if old.origin is None and is_literal(old.value):
                self.inferred.note(self.inferred.hoisted, [name])
            raise TypeError(
                f"what {name!r} stands for must be known at compile time, so a branch or loop "
                "cannot change it: use another name, choose the index instead, or take a .copy()"
            )
        self._bindings[name] = _Binding(value, self._block)

    def _note_replaced(self, name: str) -> None:
        """A loop that has read the name's old value must see the new one in its next iteration."""
        old = self._bindings.get(name)
        if old and old.read_in and old.read_in.is_open:
            self.inferred.note(self.inferred.hoisted, [name])

    def items(self, name: str, count: int) -> tuple[str, ...]:
        """Let a name stand for a tuple, and return the names of its items."""
        keys, old = _Items(f"{name} {at}" for at in range(count)), self._bindings.get(name)
        if not (old and isinstance(old.value, _Items) and old.value == keys):
            self.alias(name, keys)
        return keys

    def assign(self, name: str, value: Any, origin: object, declared: DType | None = None) -> None:
        old = self._bindings.get(name)
        if old is None or not old.scope.is_open:
            return self._declare(name, value, origin, declared)
        if old.origin is None:
            if isinstance(old.value, tuple) and self.block_below(name):
                raise TypeError(
                    f"{name!r} is a tuple, and a branch or loop cannot make it "
                    f"{own_type(value)}: start with that type, as in vec(f32, 3)(0, 0, 0)"
                )
            self.alias(name, None)
            return self._declare(name, value, origin, declared)
        var, given = old.value, declared or own_type(value)
        if old.is_declared and not declared:
            return self.emit(ir.Store(var, cast(value, var.type)))
        if not same(var.type, given):
            if old.scope is self._block and name not in self.inferred.hoisted:
                return self._declare(name, value, origin, declared)
            if not self._holds(name, old, value):
                return None
        stored = promoted(value, var.type)
        self._note_value(var, stored)
        self.emit(ir.Store(var, stored))

    def _declare(self, name: str, value: Any, origin: object, declared: DType | None) -> None:
        is_hoisted = name in self.inferred.hoisted
        origin = name if is_hoisted else (origin, name)
        dtype = declared or self.inferred.types.get(origin) or own_type(value)
        var, first = ir.Var(name, dtype), (cast if declared else promoted)(value, dtype)
        if not declared:
            _check_exact(name, value, first)
            self._track(var, origin, [first], is_literal(value))
        if is_hoisted:
            self._declarations.append(ir.Let(var, zero(dtype)))
        self.emit(ir.Store(var, first) if is_hoisted else ir.Let(var, first))
        scope = self._top if is_hoisted else self._block
        self._bindings[name] = _Binding(var, scope, origin, is_literal(value), bool(declared))

    def temporary(self, name: str, value: ir.Expr) -> ir.Var:
        origin = self.statement, name, "held"
        is_wide = origin in self.inferred.types and literals.sources(value) is not None
        value = cast(value, f64) if is_wide else value
        var = ir.Var(name, value.type)
        self._track(var, origin, [value], False)
        self.emit(ir.Let(var, value))
        return var

    def new_array(self, name: str, array: NewArray, origin: object) -> tuple[ir.Var, list[ir.Expr]]:
        """The variable for a new array, and its first items."""
        if array.is_typed:
            return ir.Var(name, array.type), []
        origin, is_weak = (origin, name), all(map(is_literal, array.values))
        element = self.inferred.types.get(origin) or array.type.element
        var = ir.Var(name, Array(element, array.type.shape, "private"))
        items = [promoted(value, element) for value in array.values]
        for value, item in zip(array.values, items, strict=True):
            _check_exact(name, value, item)
        self._lists[var] = _Binding(ir.Var(name, element), self._block, origin, is_weak)
        self._track(var, origin, items, is_weak)
        return var, items

    def note_item(self, array: ir.Expr, value: Any) -> None:
        """Note a store to a private array. A list takes the type that its items need."""
        self.stored.append((array, value))
        old = self._lists.get(array)
        if not (old and isinstance(array, ir.Var)):
            return
        if same(old.value.type, own_type(value)) or self._holds(array.name, old, value):
            self._note_value(array, promoted(value, old.value.type))

    def _track(self, var: ir.Var, origin: object, values: list[ir.Expr], is_weak: bool) -> None:
        """Let a later use request another type for a variable that starts as literals."""
        dtype = var.type.element if isinstance(var.type, Array) else var.type
        if dtype is f32 and all(literals.sources(value) is not None for value in values):
            self._floats[var] = origin, [*values]
        elif not (dtype is i32 and is_weak):
            return
        self._retypable.append(var)
        literals.set_retype(var, functools.partial(self._retype, var, origin))

    def _retype(self, var: ir.Var, origin: object, dtype: DType, together: list[ir.Var]) -> None:
        if dtype is f64:
            self._beside_f64.append(together)
        elif var not in self._floats and origin not in self.inferred.types:
            # Only to hold the result: a variable that is just compared may be negative.
            is_assignment = isinstance(self.statement, ast.Assign | ast.AugAssign)
            if is_assignment and var.name in changed_by(self.statement):
                self.inferred.note_type(origin, dtype)

    def _note_value(self, var: ir.Var, value: ir.Expr) -> None:
        if var in self._floats:
            self._floats[var][1].append(value)

    def _widen_floats(self) -> None:
        """Widen each weak float that meets an f64, unless it is ever assigned a true f32."""
        weak = dict(self._floats) if self._beside_f64 else {}

        def is_weak(value: ir.Expr) -> bool:
            found = literals.sources(value)
            return found is not None and all(var in weak for var in found)

        while strong := [var for var, (_, values) in weak.items() if not all(map(is_weak, values))]:
            for var in strong:
                del weak[var]
        for together in self._beside_f64:
            for var in together if all(other in weak for other in together) else ():
                if self.inferred.types.get(weak[var][0]) is not f64:
                    self.inferred.note_type(weak[var][0], f64)

    def _holds(self, name: str, old: _Binding, value: Any) -> bool:
        """Whether a variable can hold a value of another type. If not, widen it for next time."""
        var, given = old.value, own_type(value)
        wanted: DType | None
        try:
            wanted = common_type([var, value]) if is_literal(value) else promotion(var.type, given)
        except TypeError:
            wanted = None if old.origin in self.inferred.types else given
        if wanted and same(wanted, var.type):
            return True
        if not (wanted and old.is_weak):
            cause = "a branch or loop" if old is self._bindings.get(name) else "a store"
            raise TypeError(
                f"{name!r} is {var.type}, and {cause} cannot make it {given}: cast "
                "this value or its first one, or use another name"
            )
        self.inferred.note_type(old.origin, wanted)
        return False


def _check_exact(name: str, value: Any, first: ir.Expr) -> None:
    if type(value) is int and kind_of(first.type) == "f" and number_in(first) != value:
        raise TypeError(
            f"{name!r} becomes {first.type} further down, which cannot hold {value}: "
            "use another name there, or write this as a float"
        )
