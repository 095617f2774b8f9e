"""A digest of a kernel's structure, so that equal kernels can share one compilation."""

import hashlib
import struct
from typing import Any

from clraw._types.structs import Struct
from clraw.lang import _ir as ir
from clraw.lang._ir.types import Array, member_types


def fingerprint(kernel: ir.Kernel) -> bytes:
    """A digest that two kernels share exactly when all their nodes have equal fields.

    It does not matter whether equal subexpressions are one object or several, except for Vars.
    """
    numbering = _Numbering()
    numbering.add(kernel)
    return hashlib.blake2b(repr(list(numbering.distinct)).encode(), digest_size=32).digest()


class _Numbering:
    """Value numbering: nodes and types with equal fields get one number, in order of appearance."""

    def __init__(self) -> None:
        self.distinct: dict[tuple[Any, ...], int] = {}
        # By id, since types are slow to compare. Each entry keeps its object, and so its id, alive.
        self._seen: dict[int, tuple[int, object]] = {}

    def add(self, root: ir.Node) -> int:
        """Number a node after all below it. A stack of its own lets it go to any depth."""
        stack, seen = [(root, False)], self._seen
        while stack:
            node, has_children_done = stack.pop()
            if id(node) in seen:
                continue
            if node.children and not has_children_done:
                stack.append((node, True))
                stack += [(child, False) for child in reversed(node.children)]
                continue
            fields = [self._encoded(getattr(node, name)) for name in node.__match_args__]
            if type(node) is ir.Var:  # which equals no other
                fields.append(len(self.distinct))
            self._number(node, *fields)
        return seen[id(root)][0]

    def _number(self, value: object, *fields: Any) -> int:
        number = self.distinct.setdefault((type(value).__name__, *fields), len(self.distinct))
        self._seen[id(value)] = number, value
        return number

    def _encoded(self, value: Any) -> Any:
        if known := self._seen.get(id(value)):
            return known[0]
        if isinstance(value, str | int | None):
            return repr(value)
        if isinstance(value, tuple):
            return tuple(map(self._encoded, value))
        if isinstance(value, float):
            return struct.pack("<d", value)
        if isinstance(value, ir.Node):  # a function that is called, or a table's constant
            return self.add(value)
        if isinstance(value, Struct):
            return self._number(value, value.name, self._encoded((*member_types(value).items(),)))
        if isinstance(value, Array):
            return self._number(value, self._encoded((*vars(value).values(),)))
        return self._number(value, repr(value))
