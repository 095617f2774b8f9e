"""Python's statements as the IR's."""

from __future__ import annotations

import ast
import itertools
from abc import abstractmethod
from typing import Any

from clraw._core.dtypes import DType, Vector, boolean, i32
from clraw._core.formats import FORMATS
from clraw.lang._ir import node as traits
from clraw.lang._ir.expressions import Const, Load, Member, Ramp, Shuffle, Var
from clraw.lang._ir.making import is_repeatable, zero
from clraw.lang._ir.node import Expr, Statement
from clraw.lang._ir.places import root_of
from clraw.lang._ir.statements import (
    Allocate,
    Assert,
    Break,
    Continue,
    Evaluate,
    For,
    If,
    Let,
    Store,
    While,
    always_leaves,
)
from clraw.lang._ir.types import Array, Image, kind_of, like, value_type
from clraw.lang._python.calls import sequence
from clraw.lang._python.expressions import Expressions
from clraw.lang._python.indexing import check_lane_index, length_of, subscript, unpacked
from clraw.lang._python.operators import operate
from clraw.lang._python.values import (
    Fresh,
    Range,
    Results,
    Row,
    account,
    cast,
    common_type,
    is_literal,
    is_memory,
    is_pure,
    is_static,
    promoted,
    type_alone,
)


class Statements(Expressions):
    """Translates one function's statements into the blocks of its Variables."""

    _is_unrolling = False  # whether the innermost loop is written out, turn by turn

    @abstractmethod
    def _Return(self, node: ast.Return) -> None: ...

    def run(self, nodes: list[ast.stmt]) -> None:
        for node in nodes:
            if always_leaves(self.variables.statements):
                return
            self.visit(node)

    def _block(self, nodes: list[ast.stmt]) -> tuple[Statement, ...]:
        with self.variables.block() as statements:
            self.run(nodes)
        return tuple(statements)

    def _Pass(self, node: ast.Pass) -> None:
        pass

    def _Expr(self, node: ast.Expr) -> None:
        value = self.visit(node.value)
        value = value.call if isinstance(value, Results) else value
        if isinstance(value, Statement):
            self.variables.emit(value)
        elif isinstance(value, Expr) and not is_pure(value):
            self.variables.emit(Evaluate(value))
        elif getattr(value, "__name__", None) == "barrier":
            raise TypeError("this does not call it: write barrier()")

    def _Assert(self, node: ast.Assert) -> None:
        test = self.condition(node.test)
        message = self.visit(node.msg) if node.msg else f"assert {ast.unparse(node.test)}"
        if not is_static(message):
            raise TypeError("an assert's message is a constant. The error will name the work-item")
        if test is not True:
            where = self.definition.where(node)
            self.variables.emit(Assert(cast(test, boolean), str(message), where))

    # Assignments

    def _Assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        value = self.held(value) if len(node.targets) > 1 else value
        for target in node.targets:
            self._assign(target, value)
            if isinstance(value, Fresh) and isinstance(target, ast.Name):
                value = self.variables.read(target.id)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if not isinstance(node.target, ast.Name):
            raise TypeError("only a variable can be annotated")
        wanted = self.definition.annotation("", node.annotation)
        value = node.value and self.visit(node.value)
        if wanted is not None and not isinstance(wanted, Array | Image):
            dtype = value_type(wanted)
            self.variables.assign(node.target.id, value if node.value else zero(dtype), node, dtype)
        elif node.value:
            self._assign(node.target, value)

    def _AugAssign(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Name):
            old = self._Name(node.target)
            if is_memory(old):
                raise TypeError(f"change one element at a time, as in {node.target.id}[i] += ...")
            return self._assign(node.target, self.binary(node.op, old, self.visit(node.value)))
        value = self.visit(node.value)
        place, index = self._place(node.target)
        place, index = self._pinned(place, is_pure(value)), self.held(index)
        old = place if index is None else subscript(place, index, "", self.definition.where(node))
        self._store(place, index, self.binary(node.op, old, value))

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(value, Results):
            value = unpacked(value, self.held(value.call))
        if isinstance(target, ast.Name):
            self.name(target.id, self._apart_from(target, value), target)
        elif isinstance(target, ast.Tuple | ast.List):
            items = sequence(self.held(value) if isinstance(value, Expr | Row) else value)
            for inner, item in self.pairs(target, self._apart_from(target, items)):
                self._assign(inner, item)
        else:
            place, index = self._place(target)
            self._store(place, index, value)

    def _apart_from(self, target: ast.expr, value: Any) -> Any:
        """A tuple's items, safe from the assignment of those before them."""
        if not isinstance(value, tuple):
            return value
        parts = list(ast.walk(target))
        if any(isinstance(it, ast.Subscript | ast.Attribute) for it in parts):
            return self.held(value, always=True)
        names = [it.id for it in parts if isinstance(it, ast.Name)]
        changed = {id(it) for name in names for it in self.variables.peek(name)}
        is_safe = not any(id(it) in changed for it in _nodes_in(value))
        return value if is_safe else self.held(value, always=True)

    def held(self, value: Any, always: bool = False) -> Any:
        """A value that is evaluated here and now, and can be used again."""
        if isinstance(value, tuple):
            return tuple(self.held(item, always) for item in value)
        if isinstance(value, Results):
            return unpacked(value, self.held(value.call))
        if isinstance(value, Row):
            return Row(value.array, self.held(value.indices, always))
        if not isinstance(value, Expr) or isinstance(value, Const) or is_memory(value):
            return value
        if isinstance(value, Var) and not always:
            return value
        var = Var(f"old_{value.name}" if isinstance(value, Var) else "value", type_alone(value))
        self.variables.emit(Let(var, value))
        return var

    def name(self, name: str, value: Any, origin: object) -> None:
        """Assign to a name."""
        is_once = self.definition.assignments[name] <= 1 and name not in self.variables
        if isinstance(value, Fresh):
            self.variables.alias(name, self._allocate(name, value))
        elif isinstance(value, tuple) and not (is_once and is_static(value)):
            for key, item in zip(self.variables.items(name, len(value)), value, strict=True):
                self.name(key, item, origin)
        elif isinstance(value, Row):
            self.variables.alias(name, self.held(value, always=True))
        elif is_memory(value):
            if value.type.space == "member":
                raise TypeError("a member's array cannot have a name: index it where it is")
            self.variables.alias(name, value)
        elif isinstance(value, Expr | Statement) or is_literal(value):
            self.variables.assign(name, value, origin)
            if is_literal(value) and is_once and name in self.definition.assignments:
                self.literals[name] = value
        elif is_static(value):
            self.variables.alias(name, value)
        else:
            raise TypeError(f"{account(value)} cannot have a name: write it where it is used")

    def _allocate(self, name: str, fresh: Fresh) -> Var:
        var, emit = Var(name, fresh.type), self.variables.emit
        emit(Allocate(var))
        element, shape = fresh.type.element, [length or 0 for length in fresh.type.shape]
        if len(set(map(repr, fresh.values))) > 1 or not all(map(is_static, fresh.values)):
            places = itertools.product(*map(range, shape))
            for place, value in zip(places, fresh.values, strict=True):
                emit(Store(Load(var, tuple(Const(i32, at) for at in place)), cast(value, element)))
        elif fresh.type.space == "private":
            counters = [Var("at", i32) for _ in shape]
            value = cast(fresh.values[0], element) if fresh.values else zero(element)
            fill: Statement = Store(Load(var, tuple(counters)), value)
            for counter, length in zip(counters[::-1], shape[::-1], strict=True):
                fill = For(counter, Const(i32, 0), Const(i32, length), Const(i32, 1), (fill,))
            emit(fill)
        return var

    def _place(self, target: ast.expr) -> tuple[Any, Any]:
        """What a target changes, and the index of its lane if only the device knows that."""
        if not isinstance(target, ast.Subscript):
            return self.visit(target), None
        base, key = self.visit(target.value), self.visit(target.slice)
        if isinstance(base, Expr) and isinstance(base.type, Vector) and isinstance(key, Expr):
            check_lane_index(key)
            return base, key
        return self.element(base, key, target), None

    def _pinned(self, place: Any, is_calm: bool) -> Any:
        """A place whose indices are evaluated once. Calm values change no memory meanwhile."""
        if isinstance(place, Load | Member | Shuffle | Ramp):
            return place._map(lambda child: self._pinned(child, is_calm))
        if not isinstance(place, Expr) or is_repeatable(place):
            return place
        is_steady = is_calm and not place._traits & (traits.EFFECTS | traits.LETS)
        return place if is_steady else self.held(place)

    def _store(self, place: Any, index: Any, value: Any) -> None:
        if not (isinstance(place, Expr) and isinstance(root_of(place), Var)):
            what = account(place) if isinstance(place, Row) else "a constant or a tuple"
            raise TypeError(f"only variables and their arrays can be changed, and this is {what}")
        if index is not None:
            value, place = self.held(cast(value, place.type.element)), self._pinned(place, True)
            index = self.held(index)
            for at in range(place.type.count):
                store = Store(Shuffle(place, (at,)), value)
                self.variables.emit(If(operate("==", index, at), (store,)))
        elif isinstance(place.type, Array):
            items, place = self.held(sequence(value), always=True), self._pinned(place, True)
            if len(items) != place.type.size:
                raise ValueError(f"this needs {place.type.size} values, and got {len(items)}")
            for at, item in enumerate(items):
                self._store(Load(place, (Const(i32, at),)), None, item)
        else:
            self.variables.emit(Store(place, cast(_as_pixel(place, value), place.type)))

    # Control

    def _If(self, node: ast.If) -> None:
        test = self.condition(node.test)
        if isinstance(test, bool):
            return self.run(node.body if test else node.orelse)
        self.variables.emit(If(test, self._block(node.body), self._block(node.orelse)))

    def _While(self, node: ast.While) -> None:
        _refuse_else(node)
        test = self.condition(node.test)
        if test is not False:
            before, self._is_unrolling = self._is_unrolling, False
            self.variables.emit(While(cast(test, boolean), self._block(node.body)))
            self._is_unrolling = before

    def _For(self, node: ast.For) -> None:
        _refuse_else(node)
        before = self._is_unrolling
        source, is_numbered = self._source(node.iter)
        self._is_unrolling = not (isinstance(source, range | Range | Row) or is_memory(source))
        if self._is_unrolling:
            self._unroll(node, sequence(self.held(source, always=True)))
        elif isinstance(source, range | Range):
            self._count(node, source, lambda counter: counter)
        else:
            source = self.held(source, always=True)

            def item(at: Expr) -> Any:
                element = subscript(source, at, "", self.definition.where(node.iter))
                return (at, element) if is_numbered else element

            self._count(node, Range(0, length_of(source), 1), item)
        self._is_unrolling = before

    def _source(self, node: ast.expr) -> tuple[Any, bool]:
        """What a loop runs over, and whether that is an array within `enumerate`."""
        is_plain_call = isinstance(node, ast.Call) and len(node.args) == 1 and not node.keywords
        if is_plain_call and isinstance(node, ast.Call) and self.visit(node.func) is enumerate:
            inner = self.visit(node.args[0])
            if is_memory(inner) or isinstance(inner, Row):
                return inner, True
        return self.visit(node), False

    def _count(self, node: ast.For, bounds: range | Range, item: Any) -> None:
        values = [bounds.start, bounds.stop, bounds.step]
        dtype: DType = common_type(values)
        if kind_of(dtype) == "u" and any(type(it) is int and it < 0 for it in values):
            raise TypeError(f"a range of {dtype} has no negative bound or step: write i32(...)")
        name = node.target.id if isinstance(node.target, ast.Name) else "at"
        start, stop, step = (promoted(value, dtype) for value in values)
        counter = Var(name, dtype)
        with self.variables.block() as statements:
            value = item(counter)
            if value is counter and self._is_untouched(node.target, node):
                self.variables.adopt(name, counter)
            else:
                self._assign(node.target, value)
            self.run(node.body)
        self.variables.emit(For(counter, start, stop, step, tuple(statements)))

    def _is_untouched(self, target: ast.expr, loop: ast.For) -> bool:
        """Whether only the loop itself sets its variable, which ends with it."""
        if not isinstance(target, ast.Name) or self.variables.is_variable(target.id):
            return False
        return self.definition.assignments[target.id] == 1 or not any(
            type(it) is ast.Name and it.id == target.id and type(it.ctx) is ast.Store
            for statement in loop.body
            for it in ast.walk(statement)
        )

    def _unroll(self, node: ast.For, items: tuple[Any, ...]) -> None:
        for item in items:
            self._name_turn(node.target, item, node)
            self.run(node.body)

    def _name_turn(self, target: ast.expr, item: Any, loop: ast.For) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            for inner, part in self.pairs(target, sequence(item)):
                self._name_turn(inner, part, loop)
        elif isinstance(target, ast.Name) and self._is_untouched(target, loop):
            self.variables.alias(target.id, item, is_counter=True)
        else:
            self._assign(target, item)

    def _Break(self, node: ast.Break | ast.Continue) -> None:
        if self._is_unrolling:
            raise TypeError(
                "a loop over a tuple is written out, and has no break or continue: "
                "use `if`, or loop over range(len(...))"
            )
        self.variables.emit(Break() if isinstance(node, ast.Break) else Continue())

    _Continue = _Break


def _refuse_else(loop: ast.For | ast.While) -> None:
    if loop.orelse:
        raise TypeError("a loop has no `else` here: set a flag before `break`, and test it after")


def _nodes_in(value: Any) -> list[Any]:
    if isinstance(value, tuple | Row):
        items = value if isinstance(value, tuple) else value.indices
        return [node for item in items for node in _nodes_in(item)]
    value = value.call if isinstance(value, Results) else value
    return list(value.walk()) if isinstance(value, Expr) else []


def _as_pixel(place: Expr, value: Any) -> Any:
    """An integer image's channels wrap, as an array's elements do. Devices would clamp them."""
    image = place.array.type if isinstance(place, Load) else None
    if not isinstance(image, Image) or FORMATS[image.format].in_kernel.kind == "f":
        return value
    return cast(value, like(place.type, FORMATS[image.format].scalar))
