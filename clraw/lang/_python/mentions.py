"""Where a function's source mentions a name."""

import ast
import functools
from collections import defaultdict
from typing import Any


class Mentions:
    """It walks the source once, for all translations of a function."""

    def __init__(self, tree: ast.stmt) -> None:
        self._parents: dict[ast.AST, Any] = {}
        self._by_name: dict[str, list[Any]] = defaultdict(list)
        self.targets: list[Any] = []  # all that is assigned to
        self._jumps: list[ast.AST] = []
        nodes: list[Any] = [tree]
        for node in nodes:
            kind = type(node)
            if kind is ast.Name:
                self._by_name[node.id].append(node)
                if type(node.ctx) is not ast.Store:
                    continue
            elif kind is ast.Constant:
                continue
            elif kind is ast.arg:
                self._by_name[node.arg].append(node)
            elif kind is ast.Break or kind is ast.Continue:
                self._jumps.append(node)
            for field in node._fields:
                part = getattr(node, field, None)
                for child in part if type(part) is list else (part,):
                    if type(child) is ast.Store:
                        self.targets.append(node)
                    elif isinstance(child, ast.AST) and (child._fields or child._attributes):
                        self._parents[child] = node
                        nodes.append(child)

    def with_parents(self, name: str) -> list[tuple[ast.Name, ast.AST]]:
        """Each place where an expression has a name, with the node that holds it."""
        nodes = self._by_name[name]
        return [(node, self._parents[node]) for node in nodes if type(node) is ast.Name]

    def changed_by(self, node: ast.AST) -> set[str]:
        """The names that a statement assigns, whole or in part."""
        return self._changed.get(node, set())

    @functools.cached_property
    def _changed(self) -> dict[ast.AST, set[str]]:
        found = defaultdict(set)
        for node in self.targets:
            name = _root_name(node)
            while node := self._parents.get(node):
                found[node].add(name)
        return found

    def is_used_again(self, name: str, statement: Any) -> bool:
        """Whether a variable that a statement uses once may be used again after that."""
        places = [_start(node) for node in self._by_name[name.partition(" ")[0]]]
        later = [place for place in places if place >= _start(statement)]
        if len(later) > 1 or any(place[0] > statement.end_lineno for place in later):
            return True
        while statement := self._parents.get(statement):
            if isinstance(statement, ast.For | ast.While):
                return any(place < _start(statement) for place in places)
        return False

    def has_variable(self, expression: ast.AST) -> bool:
        """Whether an expression has a name that an assignment statement sets."""
        names = (node.id for node in ast.walk(expression) if isinstance(node, ast.Name))
        return any(self._is_target(node) for name in names for node in self._by_name[name])

    def _is_target(self, node: Any) -> bool:
        is_stored = isinstance(getattr(node, "ctx", None), ast.Store)
        while isinstance(node := self._parents[node], ast.Tuple | ast.List):
            pass
        return is_stored and isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign)

    def jumps_in(self, loop: ast.For) -> set[type]:
        """Which of Break and Continue a loop has, other than those of loops inside it."""
        return {type(jump) for jump in self._jumps if self._loop_around(jump) is loop}

    def _loop_around(self, node: ast.AST) -> ast.AST:
        while not isinstance(node := self._parents[node], ast.For | ast.While):
            pass
        return node

    def is_set_once(self, name: str) -> bool:
        uses = self._by_name[name]
        return sum(type(node) is ast.arg or type(node.ctx) is ast.Store for node in uses) == 1

    def is_index(self, name: str) -> bool:
        """Whether a name is an index somewhere, or a term of one."""
        for node in self._by_name[name]:
            while isinstance(parent := self._parents[node], ast.Tuple) or (
                isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Add | ast.Sub)
            ):
                node = parent
            if isinstance(parent, ast.Subscript) and parent.slice is node:
                return True
        return False

    def is_stored_back(self, statement: Any) -> bool:
        """Whether a name that a statement assigns is stored whole in an array, or returned."""
        names = [
            node.id
            for target in getattr(statement, "targets", [getattr(statement, "target", statement)])
            for node in ast.walk(target)
            if isinstance(node, ast.Name)
        ]
        return any(self._is_stored(node) for name in names for node in self._by_name[name])

    def _is_stored(self, node: ast.AST) -> bool:
        while isinstance(parent := self._parents[node], ast.Tuple | ast.Call):
            node = parent
        if not (isinstance(parent, ast.Assign) and parent.value is node):
            return isinstance(parent, ast.Return)
        return any(type(part) is ast.Subscript for part in ast.walk(parent.targets[0]))

    def only_read(self, name: str) -> bool:
        """Whether a list is assigned once, and then used only in ways that cannot change it."""
        others = [node for node in self._by_name[name] if not self._reads_items(node)]
        parent = self._parents[others[0]] if len(others) == 1 else None
        return isinstance(parent, ast.Assign) and len(parent.targets) == 1

    def _reads_items(self, name: ast.Name) -> bool:
        parent = self._parents[name]
        if isinstance(parent, ast.Subscript):
            return isinstance(parent.ctx, ast.Load) and not isinstance(parent.slice, ast.Slice)
        if isinstance(parent, ast.Assign) and parent.value is name:
            return all(isinstance(target, ast.Tuple) for target in parent.targets)
        is_length = isinstance(parent, ast.Call) and getattr(parent.func, "id", "") == "len"
        return is_length or getattr(parent, "iter", None) is name


def _root_name(target: ast.expr) -> str:
    while isinstance(target, ast.Attribute | ast.Subscript):
        target = target.value
    return getattr(target, "id", "")


def _start(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset
