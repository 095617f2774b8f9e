"""A function's variables: which one a name means, its type, and where it is declared."""

import ast
import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from clraw._types.dtypes import DType, Scalar, boolean, i32, i64
from clraw._types.structs import Struct
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import zero
from clraw.lang._ir.types import Array, is_narrow, kind_of, like
from clraw.lang._python.bindings import (
    Binding,
    Block,
    as_kept_in,
    check_exact,
    holds,
    is_too_short,
    note_given,
)
from clraw.lang._python.casts import as_annotated, cast, own_type
from clraw.lang._python.definition import Definition
from clraw.lang._python.digits import Digits
from clraw.lang._python.flow import Flow
from clraw.lang._python.inference import Inferred
from clraw.lang._python.promotion import Kind, held, joined, kind_held
from clraw.lang._python.values import NewArray, Row, is_literal, is_part, is_reference, root_of
from clraw.lang._python.weak import Mark, is_weak, marked

_OUTDATED = object()  # a view of a variable that has since been given another value


class TypeUnknown(Exception):
    """A loop reads a name above its assignment, which no attempt has reached yet."""


class _Items(tuple[str, ...]):
    __slots__ = ()


class Variables:
    def __init__(self, definition: Definition, inferred: Inferred) -> None:
        self.definition, self.inferred, self.flow = definition, inferred, Flow()
        self._bindings: dict[str, Binding] = {}
        self._declarations: list[ir.Statement] = []
        self._top = self._block = Block()
        self._open = [self._top]
        self._lists: dict[ir.Expr, Binding] = {}
        # For a hoisted variable, the bool that says whether it has a value, if that is needed.
        self._flags: dict[ir.Var, ir.Var | None] = {}
        # For a struct that a helper changes, its place in the array of one that is passed there.
        self.boxes: dict[ir.Expr, ir.Load] = {}
        self.referred: set[ir.Expr] = set()  # the arrays that hold a struct which is passed here
        self.lines: dict[ir.Statement, ast.stmt] = {}  # that each statement comes from
        self.annotations: dict[str, DType] = {}  # of names that were annotated without a value
        self.temporaries: dict[ir.Expr, ir.Expr] = {}  # each with its value
        self._temporary_counts = Counter[ast.AST]()  # by statement
        self.formulas: dict[ir.Expr, ir.Expr] = {}  # of ints that can be computed again anywhere
        self.stored: list[tuple[ir.Expr, Any]] = []  # each private array, with what is put in it
        self.mentions, self.reads = definition.mentions, Counter[ir.Expr]()
        # What each variable is given, if an overflow in that is an error.
        self.narrow_values: dict[ir.Expr, list[ir.Expr]] = defaultdict(list)
        self.digits = Digits(
            self.mentions, inferred.integers, lambda found: inferred.note(inferred.integers, found)
        )
        self.statement: Any = definition.tree  # the one that is being translated

    def emit(self, statement: ir.Statement) -> None:
        self.statements.append(statement)
        self.lines[statement] = self.statement

    def require(self, condition: ir.Expr, message: str) -> None:
        """Fail on the device, where Python would raise an exception in this statement."""
        self.emit(ir.Assert(condition, message, self.definition.where(self.statement)))

    @property
    def statements(self) -> list[ir.Statement]:
        """Those of the innermost block so far."""
        return self._block.statements

    def body(self) -> tuple[ir.Statement, ...]:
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

    def names_for(self, array: ir.Expr) -> list[str]:
        """Those that stand for an array, or for a part of it."""
        values = ((name, old.value) for name, old in self._bindings.items() if old.scope.is_open)
        wholes = ((name, x.array if isinstance(x, Row) else x) for name, x in values)
        return [name for name, x in wholes if isinstance(x, ir.Expr) and ir.root_of(x) is array]

    def is_list(self, array: ir.Expr) -> bool:
        return array in self._lists

    def forget_changed_by(self, loop: ast.stmt) -> None:
        """Before a loop, drop what is known of the values that it may change."""
        names = self.mentions.changed_by(loop)
        for name in names:
            self._forget(name)

    def _forget(self, name: str) -> None:
        binding = self._bindings.get(name)
        if binding and binding.origin is not None:
            self.flow.forget(binding.value)
        elif binding and isinstance(binding.value, _Items):
            for key in binding.value:
                self._forget(key)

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
        if binding.value is _OUTDATED:
            raise TypeError(_outdated(name))
        if not binding.scope.is_open:
            if binding.origin is None and not is_literal(binding.value):
                raise NameError(f"{name!r} is set in a branch or loop: set it before that instead")
            self.inferred.hoisted.add(name)
            self.inferred.count += 1
        elif binding.origin is None:
            binding.read_in = self.block_below(name)
        else:
            value = self._value_of(name, binding.value)
            if value is binding.value:
                binding.first_use = binding.first_use or self.statement
            return value
        return binding.value

    def read_carried(self, name: str, error: Exception) -> Any:
        """Read what a later line of a loop assigns, for its next iteration."""
        inferred = self.inferred
        if not (kind := inferred.carried.setdefault(name, None)):
            raise TypeUnknown(error)
        inferred.note(inferred.hoisted, [name])
        self._hoist(var := inferred.kinds.get(name, kind).var(name))
        self._bindings[name] = Binding(var, self._top, name)
        note_given(self._bindings[name], var)
        return self.read(name)

    def _value_of(self, name: str, var: ir.Var) -> Any:
        if var in self._flags and var not in self.flow.facts:
            self.inferred.note(self.inferred.unsure, [name])
            if flag := self._flags[var]:
                self.require(flag, f"{name.partition(' ')[0]!r} is read before it has a value")
            self.flow.facts[var] = None
        known = self.flow.facts.get(var)
        self.reads[var] += 1
        return known if is_literal(known) else self.boxes.get(var, var)

    def peek(self, name: str) -> list[Any]:
        """What a name stands for now, with a tuple's items one by one."""
        value = self._bindings[name].value if name in self._bindings else None
        if isinstance(value, _Items):
            return [item for key in value for item in self.peek(key)]
        return [value]

    def bind(self, name: str, var: ir.Var) -> None:
        """Bind a name to a parameter or a loop's counter, or to a copy if it needs a new Kind."""
        self._note_replaced(name)
        if (origin := (self.statement, name)) in self.inferred.kinds or name in self.inferred.boxed:
            return self._declare(name, var, self.statement, None)
        self._bindings[name] = binding = Binding(var, self._block, origin)
        note_given(binding, var)

    def alias(self, name: str, value: Any, is_counter: bool = False) -> None:
        """Let a name stand for an array, a function or anything else known at compile time."""
        old = self._bindings.get(name)
        if is_reference(value):
            self.referred.add(value.array)
            value = value.indices[0].follow(value.array, value.indices[1:])
        if is_counter:
            self._note_replaced(name)
        elif old and self.block_below(name):
            if old.origin is None and is_literal(old.value):
                self.inferred.note(self.inferred.hoisted, [name])
            raise TypeError(
                f"what {name!r} stands for must be known at compile time, so a branch or loop "
                "cannot change it: use another name, choose the index instead, or take a .copy()"
            )
        self._bindings[name] = Binding(value, self._block)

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
        declared, value = declared or self.annotations.get(name), self.digits.kept(name, value)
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
        var, views = old.value, self._views_of(old.value)
        declared = declared or (var.type if old.is_declared else None)
        value = as_annotated(value, declared) if declared else value
        if old.has_any_type and is_weak(value) is Mark.CHECKED and is_narrow(value.type):
            value = cast(value, like(value.type, i32))  # so that a sum has room
        is_new = views or kind_held(value) != kind_held(var) or is_too_short(var, value)
        if is_new and old.scope is self._block and name not in self.inferred.hoisted:
            return self._declare(name, value, origin, declared)
        value = value if old.has_any_type else as_kept_in(var, value)
        for key, view in views.items():
            if view.read_in and view.read_in.is_open:
                raise TypeError(_outdated(key))
            view.value = _OUTDATED
        if holds(name, old, value, self.inferred, self.statement):
            is_free = old.has_any_type or is_weak(var)
            self._store(
                var, self._held(var, value, old.origin) if is_free else held(value, var.type)
            )
        self._note_assigned(var, value)

    def _note_assigned(self, var: ir.Var, value: Any) -> None:
        self.flow.assign(var, value)
        if is_weak(var) is Mark.CHECKED:
            self.narrow_values[var].append(value)

    def _views_of(self, var: ir.Expr) -> dict[str, Binding]:
        """The names that stand for a vector or struct in a variable."""
        if isinstance(var.type, Scalar):
            return {}
        aliases = ((key, old) for key, old in self._bindings.items() if old.origin is None)
        places = ((key, old) for key, old in aliases if isinstance(old.value, ir.Expr))
        return {key: old for key, old in places if root_of(old.value) is var}

    def detach(self, member: ir.Member) -> None:
        """An instance's member is about to be replaced. Names for it keep the old object."""
        for name, view in self._views_of(root_of(member)).items():
            if not is_part(view.value, member):
                continue
            if view.scope is self._block:
                self._declare(name, view.value, self.statement, None)
            elif view.read_in and view.read_in.is_open:
                raise TypeError(_outdated(name))
            else:
                view.value = _OUTDATED

    def _declare(self, name: str, value: Any, origin: object, declared: DType | None) -> None:
        is_hoisted = name in self.inferred.hoisted
        origin = name if is_hoisted else (origin, name)
        value = as_annotated(value, declared) if declared else value
        kind = (None if declared else self.inferred.kinds.get(origin)) or kind_held(value)
        if self.inferred.carried.get(name, kind) is None:
            self.inferred.carried[name] = kind
            self.inferred.count += 1
        var = kind.var(name)
        first = self._held(var, value, origin)
        check_exact(name, value, first)
        if is_hoisted:
            self._hoist(var)
            self._store(var, first)
        else:
            for statement in self._declaration(var, first):
                self.emit(statement)
            if var.type is i32 and self.mentions.is_set_once(name):
                self._note_formula(var, first)
        self._note_assigned(var, value)
        scope = self._top if is_hoisted else self._block
        binding = Binding(var, scope, origin, is_literal(value), bool(declared))
        self._bindings[name] = binding
        self._note_first(name, binding, (value,))

    def _declaration(self, var: ir.Var, first: ir.Expr) -> list[ir.Statement]:
        if not (var.name in self.inferred.boxed and isinstance(var.type, Struct)):
            return [ir.Let(var, first)]
        box = ir.Var(var.name, Array(var.type, (1,), "private"))
        vars(box)["_variable"], self.boxes[var] = var, ir.Load(box, (ir.Const(i32, 0),))
        return [ir.Allocate(box), ir.Store(self.boxes[var], first)]

    def _held(self, var: ir.Var, value: Any, origin: object) -> ir.Expr:
        """A value in a variable's type. A literal that is too large waits for a wider type."""
        if not is_too_short(var, value):
            return held(value, var.type)
        self.inferred.fallbacks[origin] = Kind(i64, is_weak(var) is True)
        return zero(var.type)

    def _note_formula(self, var: ir.Var, value: ir.Expr) -> None:
        """Note the operation that gives a variable its one value, if its operands never change."""
        if type(value) is ir.Op and not value._traits & ~ir.GRID and is_weak(var) is True:
            names = {node.name for node in value.walk() if type(node) is ir.Var}
            if names.isdisjoint(self.inferred.hoisted) and all(
                map(self.mentions.is_set_once, names)
            ):
                self.formulas[var] = value

    def _note_first(self, name: str, binding: Binding, values: tuple[Any, ...]) -> None:
        for value in values:
            note_given(binding, value)
        statement = self.statement if binding is self._bindings.get(name) else None
        # The inferred type may come from another pass through an unrolled loop.
        if binding.origin in self.inferred.kinds and not binding.is_declared:
            for value in list(binding.given.values()):
                holds(name, binding, value, self.inferred, statement)

    def _hoist(self, var: ir.Var) -> None:
        self._declarations += self._declaration(var, zero(var.type))
        self._flags[var] = None
        if var.name in self.inferred.unsure:
            self._flags[var] = flag = ir.Var(f"has_{var.name}", boolean)
            self._declarations.append(ir.Let(flag, zero(boolean)))

    def _store(self, var: ir.Var, value: ir.Expr) -> None:
        self.emit(ir.Store(self.boxes.get(var, var), value))
        if (flag := self._flags.get(var)) and var not in self.flow.facts:
            self.emit(ir.Store(flag, ir.Const(boolean, True)))

    def temporary(self, name: str, value: ir.Expr) -> ir.Var:
        self._temporary_counts[self.statement] += 1
        source = self.statement, self._temporary_counts[self.statement]
        value = self.digits.kept(source, value)
        var = kind_held(value).var(name)
        self.emit(ir.Let(var, value))
        self.temporaries[var] = value
        self.digits.note_temporary(var, value, source)
        self._note_formula(var, value)
        if kind_of(var.type) in "iu":
            self.flow.assign(var, value)
        return var

    def new_array(self, name: str, array: NewArray, origin: object) -> tuple[ir.Var, list[ir.Expr]]:
        """The variable for a new array, and its first items."""
        if array.is_typed:
            return ir.Var(name, array.type), [cast(x, array.type.element) for x in array.values]
        origin = origin, name
        array = replace(array, values=tuple(self.digits.kept(name, x) for x in array.values))
        kind = self.inferred.kinds.get(origin) or joined(array.values)
        var = marked(ir.Var(name, Array(kind.dtype, array.type.shape, "private")), kind.is_weak)
        items = [held(value, kind.dtype) for value in array.values]
        binding = Binding(kind.var(name), self._block, origin, all(map(is_literal, array.values)))
        for value, item in zip(array.values, items, strict=True):
            check_exact(name, value, item)
        self._lists[var] = binding
        self._note_first(name, binding, array.values)
        return var, items

    def note_item(self, array: ir.Expr, value: Any) -> None:
        """Note a store to a private array. A list takes the type that its items need."""
        self.stored.append((array, value))
        if isinstance(array, ir.Var) and array in self._lists:
            holds(array.name, self._lists[array], value, self.inferred)


def _outdated(name: str) -> str:
    return (
        f"{name.partition(' ')[0]!r} is part of a variable that a branch or loop assigns again: "
        "take a .copy(), or use another name"
    )
