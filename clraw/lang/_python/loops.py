"""Translates loops: counted, written out for a tuple, or nested for a product."""

import ast
import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from clraw._types.dtypes import boolean
from clraw.lang import _ir as ir
from clraw.lang._python import iterables
from clraw.lang._python.casts import cast, own_type, promoted
from clraw.lang._python.fills import Fills
from clraw.lang._python.flow import Loop
from clraw.lang._python.indexing import as_row, as_view, sequence
from clraw.lang._python.iterables import Items, Product
from clraw.lang._python.promotion import Kind, promotion
from clraw.lang._python.values import NewArray, Range, is_array, is_literal, is_number, is_one_of
from clraw.lang._python.variables import TypeUnknown
from clraw.lang._python.views import is_view


class Loops(Fills):
    """One Python loop may become several. A `break` then sets a flag, which the others test."""

    @contextlib.contextmanager
    def _loop(
        self, node: ast.stmt, *, may_skip: bool, flag: ir.Var | None = None
    ) -> Iterator[list[ir.Statement]]:
        """The block for a loop's body. Unless the loop `may_skip` that, it runs at least once."""
        self.variables.forget_changed_by(node)
        self.flow.loops.append(loop := Loop(flag))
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

    def _While(self, node: ast.While) -> None:
        _refuse_else(node)
        is_endless = isinstance(node.test, ast.Constant) and bool(node.test.value)
        with self._loop(node, may_skip=not is_endless) as statements:
            try:
                test = self.lazily(self.condition, node.test)
            except TypeUnknown as unknown:
                test, self._unknown = True, self._unknown or unknown.args[0]
            if test is not False:
                self.run(node.body)
        if test is not False:
            self.variables.emit(ir.While(cast(test, boolean), tuple(statements)))

    def _For(self, node: ast.For) -> None:
        _refuse_else(node)
        outer, self.iterated = self.iterated, list(self.iterated)
        source, where = self._source(node.iter, as_view), self.definition.where(node.iter)
        if isinstance(source, Product):
            each = [iterables.items_of(factor, where) for factor in source.factors]
            self._nest(node, each, (), self._new_flag(node))
        elif isinstance(source, range | Range | Items) or is_array(source):
            items = iterables.items_of(source, where)
            with self._count(node, items.indices, node.target) as counter:
                self._start_turn(node, items.item(counter))
        else:
            self._unroll(node, sequence(source))
        self.iterated = outer

    def _source(self, node: Any, change: Callable[[Any], Any] = lambda value: value) -> Any:
        """What a loop runs over. An array is read as the loop goes, and so shows its stores."""
        callee = self._callee(node)
        is_lazy = is_one_of(callee, enumerate, zip, reversed)
        if not (is_lazy or iterables.is_product(callee)) or (is_lazy and _has_star(node)):
            value = change(self.visit(node))
            if isinstance(value, NewArray) and not (value.values and value.type.ndim == 1):
                value = self.allocated(value)
            if is_array(value):
                self.iterated.append(as_row(value).array)
            return self.fix_indices(value) if is_view(value) else self.evaluated(value, always=True)
        args = list(map(self._source, node.args)) if is_lazy else self._each(node.args)
        with self.definition.errors_at(node):
            if is_lazy and not iterables.needs_counter(callee, args, bool(node.keywords)):
                return self.call(callee, list(map(iterables.written_out, args)), node)
            named: Any = {each.arg: self.visit(each.value) for each in node.keywords}
            values = self.evaluated((*args, *named.values()), always=not is_lazy or bool(named))
            named = dict(zip(named, values[len(args) :], strict=True))
            return iterables.made_by(
                callee, values[: len(args)], named, self.definition.where(node)
            )

    def _callee(self, node: ast.expr) -> Any:
        """What a call calls, if that is a name, or the attribute of one from outside."""
        callee = node.func if isinstance(node, ast.Call) else None
        root = callee.value if isinstance(callee, ast.Attribute) else callee
        is_named = isinstance(root, ast.Name) and (root is callee or root.id not in self.variables)
        return self.visit(callee) if is_named else None

    @contextlib.contextmanager
    def _count(
        self, node: ast.For, bounds: range | Range, target: Any, flag: ir.Var | None = None
    ) -> Iterator[ir.Var]:
        """Emit a loop over a range. Its body is what is emitted meanwhile."""
        name = target.id if isinstance(target, ast.Name) else "at"
        values = [*self.variables.digits.kept(name, (bounds.start, bounds.stop)), bounds.step]
        dtype = functools.reduce(promotion, map(own_type, values))
        start, stop, step = (promoted(value, dtype) for value in values)
        counter = Kind(dtype, is_weak=True).var(name)
        self.counters.add(counter)
        counted, may_skip = self.flow.of_range(*values)
        with self._loop(node, may_skip=may_skip, flag=flag) as statements:
            self.flow.facts[counter] = counted
            yield counter
        self.variables.emit(ir.For(counter, start, stop, step, tuple(statements)))

    def _start_turn(self, node: ast.For, value: Any) -> None:
        """Give the loop's target a value, and translate the body."""
        pairs = [(node.target, value)]
        is_unpacked = isinstance(node.target, ast.Tuple) and isinstance(value, tuple)
        if is_unpacked and all(map(self._is_counter, value)):
            pairs = list(zip(node.target.elts, self.unpacked(node.target, value), strict=True))  # type: ignore[attr-defined]
        for target, item in pairs:
            if self._is_counter(item, target) and self._is_loop_local(target, node):
                self.variables.bind(item.name, item)
            else:
                self._assign(target, item)
        self.run(node.body)

    def _is_counter(self, value: Any, target: Any = None) -> bool:
        """Whether this is a loop's counter, and the one that is named after a target if given."""
        is_counter = isinstance(value, ir.Var) and value in self.counters
        return is_counter and (target is None or value.name == getattr(target, "id", ""))

    def _nest(
        self, node: ast.For, factors: list[Items], outer: tuple[Any, ...], flag: ir.Var | None
    ) -> None:
        """One loop for each factor of a product. `outer` are the items of those around it."""
        items, *inner = factors
        targets = getattr(node.target, "elts", [])
        target = targets[len(outer)] if len(outer) < len(targets) else None
        with self._count(node, items.indices, target, flag) as counter:
            if inner:
                self._nest(node, inner, (*outer, items.item(counter)), flag)
                self._leave_if(flag)
            else:
                self._start_turn(node, (*outer, items.item(counter)))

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
        """Write a loop out. If it has jumps, each turn is a loop of one turn, which they leave."""
        if not self.definition.mentions.jumps_in(node):
            for item in items:
                self._bind_item(node.target, self.evaluated(item), node)
                self.run(node.body)
            return
        flag = self._new_flag(node)
        for at, item in enumerate(items):
            with self._count(node, range(1), None, flag):
                loop, statements = self.flow.loops[-1], self.variables.statements
                self._leave_if(flag if at else None)
                self._bind_item(node.target, self.evaluated(item), node, outlives_turn=True)
                self.run(node.body)
                is_last = ir.always_leaves(statements) and not loop.ends
            if is_last:
                break

    def _bind_item(
        self, target: ast.expr, item: Any, loop: ast.For, outlives_turn: bool = False
    ) -> None:
        needs_variable = outlives_turn and is_number(item) and not is_literal(item)
        if isinstance(target, ast.Tuple | ast.List):
            for inner, part in zip(target.elts, self.unpacked(target, item), strict=True):
                self._bind_item(inner, part, loop, outlives_turn)
        elif isinstance(target, ast.Name) and (
            (self._is_loop_local(target, loop) and not needs_variable)
            or (self.views.is_kept(item) and not self.variables.is_variable(target.id))
        ):
            self.variables.alias(target.id, item, is_counter=True)
        else:
            self._assign(target, item)

    def _new_flag(self, node: ast.For) -> ir.Var | None:
        if ast.Break not in self.definition.mentions.jumps_in(node):
            return None
        self.variables.emit(ir.Let(flag := ir.Var("is_done", boolean), ir.Const(boolean, False)))
        return flag

    def _leave_if(self, flag: ir.Var | None) -> None:
        if flag:
            self.flow.loops[-1].breaks.append(dict(self.flow.facts))
            self.variables.emit(ir.If(flag, (ir.Break(),)))

    def _Break(self, node: ast.Break) -> None:
        loop = self.flow.loops[-1]
        loop.breaks.append(dict(self.flow.facts))
        if loop.flag:
            self.variables.emit(ir.Store(loop.flag, ir.Const(boolean, True)))
        self.variables.emit(ir.Break())

    def _Continue(self, node: ast.Continue) -> None:
        self.flow.loops[-1].ends.append(dict(self.flow.facts))
        self.variables.emit(ir.Continue())


def _has_star(call: ast.Call) -> bool:
    return ast.Starred in map(type, call.args)


def _refuse_else(loop: ast.For | ast.While) -> None:
    if loop.orelse:
        raise TypeError("a loop has no `else` here: set a flag before `break`, and test it after")
