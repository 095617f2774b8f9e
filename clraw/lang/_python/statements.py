"""Translates Python's statements to the IR."""

import ast
import contextlib
import functools
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

from clraw._types.dtypes import boolean, void
from clraw.lang import _ir as ir
from clraw.lang._python.assignments import Assignments
from clraw.lang._python.casts import cast, own_type, promoted
from clraw.lang._python.flow import Facts, Loop
from clraw.lang._python.indexing import length_of, sequence, subscript
from clraw.lang._python.promotion import Kind, promotion
from clraw.lang._python.values import Range, Row, is_memory, is_one_of, is_static
from clraw.lang._python.views import is_view


class Statements(Assignments):
    """Translates one function's statements into the blocks of its Variables."""

    _is_unrolling = False  # whether the innermost loop is unrolled

    @abstractmethod
    def returning(self, value: Any, where: ir.Where) -> ir.Return: ...

    def run(self, nodes: list[ast.stmt]) -> None:
        outer = self.variables.statement
        for node in nodes:
            if ir.always_leaves(self.variables.statements):
                break
            self.variables.statement, self.reads = node, []
            self.visit(node)
        self.variables.statement, self.reads = outer, []

    def _branch(self, nodes: list[ast.stmt], ends: list[Facts]) -> ir.Body:
        """Translate a branch. If its end can be reached, the facts there join `ends`."""
        with self.flow.aside() as facts, self.variables.block() as statements:
            self.run(nodes)
        if not ir.always_leaves(statements):
            ends.append(facts)
        return tuple(statements)

    @contextlib.contextmanager
    def _loop(self, node: ast.stmt, *, may_skip: bool) -> Iterator[list[ir.Statement]]:
        """The block for a loop's body. Unless the loop `may_skip` that, it runs at least once."""
        self.variables.forget_changed_by(node)
        self.flow.loops.append(loop := Loop())
        with self.flow.aside() as facts, self.variables.block() as statements:
            yield statements
        self.flow.loops.pop()
        if may_skip:
            loop.ends = [self.flow.facts]
        elif isinstance(node, ast.While):  # only a break ends it
            loop.ends = []
        elif not ir.always_leaves(statements):
            loop.ends.append(facts)
        self.flow.join(loop.ends + loop.breaks)

    def _Pass(self, node: ast.Pass) -> None:
        pass

    def _Expr(self, node: ast.Expr) -> None:
        before, value = self.effects, self.inlined(self.visit, node.value)
        if isinstance(value, ir.Expr) and value._traits & ir.EFFECTS:
            self.variables.emit(ir.Evaluate(value))
        elif getattr(value, "__name__", None) == "barrier":
            raise TypeError("this does not call it: write barrier()")
        elif isinstance(node.value, ast.Compare | ast.BinOp) and self.effects == before:
            raise TypeError("this value is dropped: to assign, write = or +=")

    def _Return(self, node: ast.Return) -> None:
        value = node.value and self.inlined(self.visit, node.value)
        if isinstance(value, ir.Expr) and value.type is void:
            self.variables.emit(ir.Evaluate(value))
            value = None
        self.variables.emit(self.returning(value, self.definition.where(node)))

    def _Assert(self, node: ast.Assert) -> None:
        test = self.condition(node.test)
        message = self.visit(node.msg) if node.msg else f"assert {ast.unparse(node.test)}"
        if not is_static(message):
            raise TypeError("an assert's message is a constant. The error will name the work-item")
        if test is not True:
            where = self.definition.where(node)
            self.variables.emit(ir.Assert(cast(test, boolean), str(message), where))

    def _If(self, node: ast.If) -> None:
        test = self.condition(node.test)
        if isinstance(test, bool):
            return self.run(node.body if test else node.orelse)
        ends: list[Facts] = []
        then, otherwise = self._branch(node.body, ends), self._branch(node.orelse, ends)
        self.variables.emit(ir.If(test, then, otherwise))
        self.flow.join(ends)

    def _While(self, node: ast.While) -> None:
        _refuse_else(node)
        before, self._is_unrolling = self._is_unrolling, False
        is_endless = isinstance(node.test, ast.Constant) and bool(node.test.value)
        with self._loop(node, may_skip=not is_endless) as statements:
            test = self.lazily(self.condition, node.test)
            if test is not False:
                self.run(node.body)
        if test is not False:
            self.variables.emit(ir.While(cast(test, boolean), tuple(statements)))
        self._is_unrolling = before

    def _For(self, node: ast.For) -> None:
        _refuse_else(node)
        before = self._is_unrolling
        source, is_numbered = self._source(node.iter)
        self._is_unrolling = not (isinstance(source, range | Range | Row) or is_memory(source))
        if self._is_unrolling:
            self._unroll(node, sequence(source))
        elif isinstance(source, range | Range):
            self._count(node, source, lambda counter: counter)
        else:

            def item(at: ir.Expr) -> Any:
                element = subscript(source, at, "", self.definition.where(node.iter))
                return (at, element) if is_numbered else element

            self._count(node, Range(0, length_of(source), 1), item)
        self._is_unrolling = before

    def _source(self, node: Any) -> tuple[Any, bool]:
        """What a loop runs over, and whether that is an array within `enumerate`."""
        is_named_call = isinstance(node, ast.Call) and type(node.func) is ast.Name
        callee = is_named_call and self.visit(node.func)
        is_lazy = is_one_of(callee, enumerate, zip, reversed)
        if not is_lazy or ast.Starred in map(type, node.args):
            value = self.visit(node)
            if is_view(value):
                return self.fix_indices(value), False
            return self.evaluated(value, always=True), False
        # These read an array's elements one at a time, and so see what earlier iterations stored.
        args = [self._items_of(arg) for arg in node.args]
        is_array = len(args) == 1 and (is_memory(args[0]) or isinstance(args[0], Row))
        if callee is enumerate and is_array and not node.keywords:
            return args[0], True
        return self.call(callee, args, node), False

    def _items_of(self, node: ast.expr) -> Any:
        source, is_numbered = self._source(node)
        return tuple(enumerate(sequence(source))) if is_numbered else source

    def _count(self, node: ast.For, bounds: range | Range, item: Any) -> None:
        values = [bounds.start, bounds.stop, bounds.step]
        name = node.target.id if isinstance(node.target, ast.Name) else "at"
        values[:2] = self.variables.digits.kept(name, tuple(values[:2]))
        dtype = functools.reduce(promotion, map(own_type, values))
        start, stop, step = (promoted(value, dtype) for value in values)
        counter = Kind(dtype, is_weak=True).var(name)
        self.counters.add(counter)
        counted, may_skip = self.flow.of_range(*values)
        with self._loop(node, may_skip=may_skip) as statements:
            self.flow.facts[counter] = counted
            value = item(counter)
            if value is counter and self._is_loop_local(node.target, node):
                self.variables.bind(name, counter)
            else:
                self._assign(node.target, value)
            self.run(node.body)
        self.variables.emit(ir.For(counter, start, stop, step, tuple(statements)))

    def _is_loop_local(self, target: ast.expr, loop: ast.For) -> bool:
        """Whether only the loop assigns its variable, and nothing reads it afterwards."""
        if not isinstance(target, ast.Name) or self.variables.is_variable(target.id):
            return False
        return self.definition.assignments[target.id] == 1 or not any(
            type(node) is ast.Name and node.id == target.id and type(node.ctx) is ast.Store
            for statement in loop.body
            if target.id in self.definition.mentions.changed_by(statement)
            for node in ast.walk(statement)
        )

    def _unroll(self, node: ast.For, items: tuple[Any, ...]) -> None:
        for item in items:
            self._bind_item(node.target, self.evaluated(item), node)
            self.run(node.body)

    def _bind_item(self, target: ast.expr, item: Any, loop: ast.For) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            for inner, part in zip(target.elts, self.unpacked(target, item), strict=True):
                self._bind_item(inner, part, loop)
        elif isinstance(target, ast.Name) and (
            self._is_loop_local(target, loop)
            or (self.views.is_kept(item) and not self.variables.is_variable(target.id))
        ):
            self.variables.alias(target.id, item, is_counter=True)
        else:
            self._assign(target, item)

    def _Break(self, node: ast.Break | ast.Continue) -> None:
        if self._is_unrolling:
            raise TypeError(
                "a loop over a tuple is written out, and has no break or continue: "
                "use `if`, or loop over range(len(...))"
            )
        is_break, loops = isinstance(node, ast.Break), self.flow.loops
        (loops[-1].breaks if is_break else loops[-1].ends).append(dict(self.flow.facts))
        self.variables.emit(ir.Break() if is_break else ir.Continue())

    _Continue = _Break


def _refuse_else(loop: ast.For | ast.While) -> None:
    if loop.orelse:
        raise TypeError("a loop has no `else` here: set a flag before `break`, and test it after")
