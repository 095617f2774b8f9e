"""Translates Python's statements to the IR, other than loops."""

import ast
from abc import abstractmethod
from typing import Any

from clraw._types.dtypes import boolean, void
from clraw.lang import _ir as ir
from clraw.lang._python.assignments import Assignments
from clraw.lang._python.casts import cast
from clraw.lang._python.flow import Facts
from clraw.lang._python.variables import TypeUnknown


class Statements(Assignments):
    """Translates one function's statements into the blocks of its Variables."""

    _unknown: Exception | None = None

    @abstractmethod
    def returning(self, value: Any, where: ir.Where) -> ir.Return: ...

    def run(self, nodes: list[ast.stmt]) -> None:
        outer = self.variables.statement
        for node in nodes:
            if ir.always_leaves(self.variables.statements):
                break
            self.variables.statement, self.reads = node, []
            try:
                self.visit(node)
            except TypeUnknown as unknown:  # go on without this statement, to learn the type
                self._unknown = self._unknown or unknown.args[0]
            if self._unknown and not self.flow.loops:
                raise self._unknown
        self.variables.statement, self.reads = outer, []

    def _branch(self, nodes: list[ast.stmt], ends: list[Facts]) -> ir.Body:
        """Translate a branch. If its end can be reached, the facts there join `ends`."""
        with self.flow.aside() as facts, self.variables.block() as statements:
            self.run(nodes)
        if not ir.always_leaves(statements):
            ends.append(facts)
        return tuple(statements)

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
        if node.msg and not isinstance(node.msg, ast.Constant):
            from clraw.lang._python.messages import translate_assert

            return translate_assert(self, node, test)
        message = self.visit(node.msg) if node.msg else f"assert {ast.unparse(node.test)}"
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
