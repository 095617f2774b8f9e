"""What the line that is running says, for the rules that values alone do not decide."""

from __future__ import annotations

import ast
import functools
import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Set
from types import FrameType
from typing import Any

from clraw._base import simulated
from clraw._base.lazy_numpy import np

_OURS = os.path.dirname(__file__) + os.sep, simulated.__file__
_NOT_THE_USERS = *_OURS, os.path.dirname(np.lib.__path__[0]) + os.sep
_COMPUTED = ast.Call, ast.NamedExpr


def is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_OURS)


def user_frame() -> FrameType:
    """The innermost frame of the kernel or a helper."""
    frame = sys._getframe(1)
    while frame.f_code.co_filename.startswith(_NOT_THE_USERS) and frame.f_back:
        frame = frame.f_back
    return frame


def running() -> tuple[FrameType, Syntax]:
    """The user's frame, and the syntax of its function."""
    frame, item = user_frame(), simulated.work_item.get()
    return frame, item.functions.syntax.get(id(frame.f_code), UNKNOWN) if item else UNKNOWN


def root_name(node: ast.AST | None) -> str:
    """The `p` of `p.pos[0]`, or else ""."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _targets(node: ast.AST) -> list[ast.expr]:
    """What a statement assigns, with tuples taken apart."""
    if isinstance(node, ast.Tuple | ast.List):
        return [target for item in node.elts for target in _targets(item)]
    if isinstance(node, ast.Assign):
        return [target for each in node.targets for target in _targets(each)]
    if isinstance(node, ast.AugAssign | ast.AnnAssign | ast.For | ast.comprehension):
        return _targets(node.target)
    return [node] if isinstance(getattr(node, "ctx", None), ast.Store) else []  # type: ignore[list-item]


def _names_bound(statement: ast.AST) -> set[str]:
    targets = () if isinstance(statement, ast.AugAssign) else _targets(statement)
    return {target.id for target in targets if isinstance(target, ast.Name)}


def _names_changed(tree: ast.AST, changed: Set[str] = frozenset()) -> set[str]:
    """The variables that `v.x = 0` or `v += 1` changes, or `w = v.pos` if `w` is `changed`."""
    found = set()
    for node in ast.walk(tree):
        match node:
            case ast.AugAssign(target):
                found.add(root_name(target))
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                found.add(root_name(node))
            case ast.Assign(_, value) if _names_bound(node) & changed:
                found.add(root_name(value))
    return found


class Syntax:
    """Facts about one function. A kernel's parameters vary, and a helper's may be constants."""

    def __init__(self, tree: ast.AST, *, is_kernel: bool = False) -> None:
        self._tree, self._positions = tree, dict[int, list[Any]]()
        self._nodes: dict[object, ast.AST] = {}
        self.changed = _names_changed(tree, _names_changed(tree))
        self.params = frozenset(node.arg for node in ast.walk(tree) if isinstance(node, ast.arg))
        self._views: list[Any] = []  # where each statement that `keeps_views` starts and ends
        self.takers: dict[ast.AST, str] = {}  # what an argument is passed to, or "for"
        self._passed: set[ast.AST] = set()  # the operands of calls and operators, and their wholes
        self.addressed: set[ast.AST] = set()  # whose part is changed, and which is not read whole
        self.items: set[str] = set()  # the names that stand for an item of a tuple or list
        self.name_at: dict[int, str] = {}  # by line, a name that it assigns
        self._values = defaultdict[str, list[Any]](list)  # that a name is given; None if unknown
        for node in ast.walk(tree):
            self._note(node, is_kernel)

    def _note(self, node: Any, is_kernel: bool) -> None:
        if isinstance(node, ast.BinOp | ast.AugAssign | ast.Subscript | ast.Attribute | ast.Call):
            self._nodes[node.lineno, node.end_lineno, node.col_offset, node.end_col_offset] = node
        if isinstance(node, ast.For | ast.comprehension):
            self.takers[node.iter] = "for"
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            given = *node.args, *(keyword.value for keyword in node.keywords)
            self.takers |= dict.fromkeys(given, node.func.id)
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            self.addressed.add(node.value)
        if isinstance(node, ast.Call | ast.BinOp | ast.AugAssign):
            self._passed.update(ast.walk(node))
        if isinstance(node, ast.Call) and "atomic_" in ast.unparse(node.func):
            self.addressed.update(node.args[:1])
        if isinstance(node, ast.arg) and is_kernel:
            self._values[node.arg].append(None)
        if isinstance(node, ast.stmt | ast.comprehension):
            for target, value in _assignments(node):
                self._values[root_name(target)].append(value)
                self.name_at[target.lineno] = root_name(target)
                is_item = (
                    isinstance(value, ast.Subscript | None) and type(node) is not ast.AugAssign
                )
                self.items |= {target.id} if is_item and isinstance(target, ast.Name) else set()
        for block in (getattr(node, "body", None), getattr(node, "orelse", None)):
            for at, statement in enumerate(block if isinstance(block, list) else ()):
                if any(self._changes(name, block, at) for name in _names_bound(statement)):
                    last = statement.iter if isinstance(statement, ast.For) else statement
                    start = statement.lineno, statement.col_offset
                    self._views.append((start, (last.end_lineno, last.end_col_offset)))

    def _changes(self, name: str, block: Any, at: int) -> bool:
        """Whether a name that a statement assigns may be changed before it gets another value."""
        if name not in self.changed or isinstance(block[at], ast.For):
            return name in self.changed and name in _names_changed(block[at], self.changed)
        for later in block[at + 1 :]:
            is_changed = name in _names_changed(later, self.changed)
            if is_changed or name in _names_bound(later):
                return is_changed
        return block is not getattr(self._tree, "body", None)

    def _position(self, frame: FrameType) -> Any:
        if (key := id(frame.f_code)) not in self._positions:
            self._positions[key] = list(frame.f_code.co_positions())
        return self._positions[key][frame.f_lasti // 2]

    def node_at(self, frame: FrameType) -> ast.AST | None:
        """The operator, subscript, attribute or call that a frame is running."""
        return self._nodes.get(self._position(frame)) if self._nodes else None

    def is_passed(self, node: Any) -> bool:
        """Whether what a node takes from an array goes to a call or operator, and gets no name."""
        return node in self._passed and self.takers.get(node) != "for"

    def keeps_views(self, frame: FrameType) -> bool:
        """Whether the running statement gives a name to something that is then changed."""
        line, _, column, _ = self._position(frame) if self._views else (0,) * 4
        return any(start <= (line or 0, column or 0) < end for start, end in self._views)

    def is_constant(self, node: ast.AST | None, seen: frozenset[str] = frozenset()) -> bool:
        if node is None or isinstance(node, _COMPUTED):
            return False
        if not isinstance(node, ast.Name):
            return all(self.is_constant(inner, seen) for inner in ast.iter_child_nodes(node))
        values = self._values.get(node.id, [])
        is_fixed = len(values) < 2 and node.id not in seen
        return is_fixed and all(self.is_constant(value, seen | {node.id}) for value in values)

    def has_variable(self, node: ast.AST) -> bool:
        names = (inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name))
        return any(name in self._values or name in self.params for name in names)

    @functools.cached_property
    def start_as_literals(self) -> set[str]:
        """The variables, such as `total = 0` and `sums = [0, 0]`, that get other values later."""

        def is_literal(node: Any) -> bool:
            return self.is_constant(node, self.params) and not any(
                isinstance(inner, ast.Subscript | ast.Attribute) for inner in ast.walk(node)
            )

        return {name for name, (first, *rest) in self._values.items() if rest and is_literal(first)}

    def is_vector(self, key: ast.AST) -> bool:
        """Whether a subscript has a slice of constant length, such as `i : i + 4`."""

        def varying(node: Any) -> str:
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
                if self.is_constant(node.right):
                    return varying(node.left)
                if isinstance(node.op, ast.Add) and self.is_constant(node.left):
                    return varying(node.right)
            return "" if node is None or self.is_constant(node) else ast.dump(node)

        slices = (node for node in ast.walk(key) if isinstance(node, ast.Slice))
        return all(varying(node.lower) == varying(node.upper) for node in slices)


def _assignments(node: Any) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    """Each target of a statement, with its value if that is plain to see."""
    if not isinstance(node, ast.Assign | ast.AnnAssign):
        yield from ((target, None) for target in _targets(node))
        return
    value: Any = node.value
    for whole in node.targets if isinstance(node, ast.Assign) else [node.target]:
        targets = _targets(whole)
        values = getattr(value, "elts", ()) if isinstance(whole, ast.Tuple) else [value]
        yield from zip(targets, values if len(values) == len(targets) else [None] * len(targets))  # noqa: B905


UNKNOWN = Syntax(ast.Pass())
