"""Python's statements as the IR's."""

from __future__ import annotations

import ast
from abc import abstractmethod
from typing import Any

from clraw._types.dtypes import DType, boolean, void
from clraw.lang._ir import node as traits
from clraw.lang._ir.expressions import Var
from clraw.lang._ir.node import Expr, Statement, Where
from clraw.lang._ir.statements import (
    Assert,
    Break,
    Continue,
    Evaluate,
    For,
    If,
    Return,
    While,
    always_leaves,
)
from clraw.lang._ir.types import kind_of
from clraw.lang._python.assignments import Assignments
from clraw.lang._python.indexing import length_of, sequence, subscript
from clraw.lang._python.operators import operate
from clraw.lang._python.values import (
    Range,
    Row,
    cast,
    common_type,
    is_memory,
    is_static,
    promoted,
)
from clraw.lang._python.views import is_view


class Statements(Assignments):
    """Translates one function's statements into the blocks of its Variables."""

    _is_unrolling = False  # whether the innermost loop is written out, turn by turn

    @abstractmethod
    def returning(self, value: Any, where: Where) -> Return: ...

    def run(self, nodes: list[ast.stmt]) -> None:
        outer = self.variables.statement
        for node in nodes:
            if always_leaves(self.variables.statements):
                break
            self.variables.statement, self.reads = node, []
            self.visit(node)
        self.variables.statement, self.reads = outer, []

    def _block(self, nodes: list[ast.stmt]) -> tuple[Statement, ...]:
        with self.variables.block() as statements:
            self.run(nodes)
        return tuple(statements)

    def _Pass(self, node: ast.Pass) -> None:
        pass

    def _Expr(self, node: ast.Expr) -> None:
        before, value = self.effects, self.directly(self.visit, node.value)
        if isinstance(value, Expr) and value._traits & traits.EFFECTS:
            self.variables.emit(Evaluate(value))
        elif getattr(value, "__name__", None) == "barrier":
            raise TypeError("this does not call it: write barrier()")
        elif isinstance(node.value, ast.Compare | ast.BinOp) and self.effects == before:
            raise TypeError("this value is dropped: to assign, write = or +=")

    def _Return(self, node: ast.Return) -> None:
        value = node.value and self.directly(self.visit, node.value)
        if isinstance(value, Expr) and value.type is void:
            self.variables.emit(Evaluate(value))
            value = None
        self.variables.emit(self.returning(value, self.definition.where(node)))

    def _Assert(self, node: ast.Assert) -> None:
        test = self.condition(node.test)
        message = self.visit(node.msg) if node.msg else f"assert {ast.unparse(node.test)}"
        if not is_static(message):
            raise TypeError("an assert's message is a constant. The error will name the work-item")
        if test is not True:
            where = self.definition.where(node)
            self.variables.emit(Assert(cast(test, boolean), str(message), where))

    def _If(self, node: ast.If) -> None:
        test = self.condition(node.test)
        if isinstance(test, bool):
            return self.run(node.body if test else node.orelse)
        self.variables.emit(If(test, self._block(node.body), self._block(node.orelse)))

    def _While(self, node: ast.While) -> None:
        _refuse_else(node)
        before, self._is_unrolling = self._is_unrolling, False
        with self.variables.block() as statements:
            test = self.lazily(self.condition, node.test)
            if test is not False:
                self.run(node.body)
        if test is not False:
            self.variables.emit(While(cast(test, boolean), tuple(statements)))
        self._is_unrolling = before

    def _For(self, node: ast.For) -> None:
        _refuse_else(node)
        before = self._is_unrolling
        source, is_numbered = self._source(node.iter)
        self._is_unrolling = not (isinstance(source, range | Range | Row) or is_memory(source))
        if self._is_unrolling:
            self._unroll(node, sequence(source))
        elif isinstance(source, Range) and source.is_reversed:
            start, stop = self.held((source.start, source.stop), always=True)
            last = operate("-", stop if start == 0 else operate("+", start, stop), 1)
            self._count(node, Range(start, stop, 1), lambda counter: operate("-", last, counter))
        elif isinstance(source, range | Range):
            self._count(node, source, lambda counter: counter)
        else:

            def item(at: Expr) -> Any:
                element = subscript(source, at, "", self.definition.where(node.iter))
                return (at, element) if is_numbered else element

            self._count(node, Range(0, length_of(source), 1), item)
        self._is_unrolling = before

    def _source(self, node: ast.expr) -> tuple[Any, bool]:
        """What a loop runs over, and whether that is an array within `enumerate`."""
        callee = (
            isinstance(node, ast.Call) and type(node.func) is ast.Name and self.visit(node.func)
        )
        is_lazy = any(callee is it for it in (enumerate, zip, reversed))
        if not (isinstance(node, ast.Call) and is_lazy) or ast.Starred in map(type, node.args):
            value = self.visit(node)
            return self.fixed(value) if is_view(value) else self.held(value, always=True), False
        # These read an array's elements turn by turn, and so see what earlier turns have stored.
        args = [self._items_of(it) for it in node.args]
        is_array = len(args) == 1 and (is_memory(args[0]) or isinstance(args[0], Row))
        if callee is enumerate and is_array and not node.keywords:
            return args[0], True
        named: Any = {it.arg: self.visit(it.value) for it in node.keywords}
        return self.call(callee, args, named, node), False

    def _items_of(self, node: ast.expr) -> Any:
        source, is_numbered = self._source(node)
        return tuple(enumerate(sequence(source))) if is_numbered else source

    def _count(self, node: ast.For, bounds: range | Range, item: Any) -> None:
        values = [bounds.start, bounds.stop, bounds.step]
        dtype: DType = common_type(values)
        if kind_of(dtype) == "u" and any(type(it) is int and it < 0 for it in values):
            raise TypeError(f"a range of {dtype} has no negative bound or step: write i32(...)")
        name = node.target.id if isinstance(node.target, ast.Name) else "at"
        start, stop, step = (promoted(value, dtype) for value in values)
        counter = Var(name, dtype)
        self.counters.add(counter)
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
            self._name_turn(node.target, self.held(item), node)
            self.run(node.body)

    def _name_turn(self, target: ast.expr, item: Any, loop: ast.For) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            for inner, part in self.pairs(target, item):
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
