"""Gives a `:=` that begins the test of an `if` or a `while` a statement of its own."""

import ast
from typing import Any

# The operand that Python evaluates first, and always.
_FIRST = {ast.If: "test", ast.While: "test", ast.Compare: "left", ast.BinOp: "left"}
_FIRST |= {ast.UnaryOp: "operand", ast.BoolOp: "values"}


class HoistWalruses(ast.NodeTransformer):
    def visit_If(self, node: ast.If) -> Any:
        self.generic_visit(node)
        return [*_taken_from(node), node]

    def visit_While(self, node: ast.While) -> Any:
        self.generic_visit(node)
        if not node.orelse and (first := _taken_from(node)):
            leave = ast.If(ast.UnaryOp(ast.Not(), node.test), [ast.Break()], [])
            node.body[:0] = *first, ast.fix_missing_locations(ast.copy_location(leave, node.test))
            node.test = ast.copy_location(ast.Constant(True), node.test)
        return node


def _taken_from(parent: Any) -> list[ast.stmt]:
    """The assignment, if there is one. Its name is left in its place."""
    if not (field := _FIRST.get(type(parent))):
        return []
    operands = getattr(parent, field)
    first = operands[0] if type(operands) is list else operands
    if type(first) is not ast.NamedExpr:
        return _taken_from(first)
    # At the end, since a variable's reads are told from its assignments by their positions.
    name = ast.copy_location(ast.Name(first.target.id, ast.Load()), first)
    name.lineno, name.col_offset = first.end_lineno or 0, first.end_col_offset or 0
    setattr(parent, field, [name, *operands[1:]] if type(operands) is list else name)
    return [ast.copy_location(ast.Assign([first.target], first.value), first)]
