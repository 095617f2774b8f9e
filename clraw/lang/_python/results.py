"""Whether the result of a call is kept. A helper hands back a changed argument in its result."""

from collections import defaultdict
from collections.abc import Container
from typing import Any

from clraw.lang import _ir as ir


class Uses:
    """The nodes that use each node of a function."""

    def __init__(self, body: ir.Body, temporaries: Container[ir.Expr]) -> None:
        self._temporaries = temporaries
        self._users: dict[ir.Node, list[Any]] = defaultdict(list)
        for user in (node for statement in body for node in statement.walk()):
            for child in user.children[1:] if type(user) in (ir.Let, ir.LetIn) else user.children:
                self._users[child].append(user)

    def keeps(self, value: ir.Expr, member: str | None) -> bool:
        """Whether all of a value is used, or else all of the `member` of a packed tuple."""
        return any(self._keeps_in(user, value, member) for user in self._users[value])

    def _keeps_in(self, user: Any, value: ir.Expr, member: str | None) -> bool:
        kind = type(user)
        if kind is ir.Select or (kind is ir.LetIn and user.body is value):
            return self.keeps(user, member)
        if kind in (ir.Let, ir.LetIn, ir.Store):
            place = user.place if kind is ir.Store else user.var
            if type(place) is not ir.Var:
                return True
            if place is value:
                return False
            return self.keeps(place, member) if place in self._temporaries else self._is_read(place)
        if kind is ir.Member and member:
            return user.name == member and self.keeps(user, None)
        return kind not in (ir.Evaluate, ir.Member, ir.Shuffle)

    def _is_read(self, var: ir.Var) -> bool:
        return any(type(user) is not ir.Store or user.value is var for user in self._users[var])


def is_stored_to(place: ir.Expr, body: ir.Body) -> bool:
    """Whether a body may store to a part of an array. Only constant indices are told apart."""
    stores = (node for statement in body for node in statement.walk() if type(node) is ir.Store)
    return any(_may_hold(store.place, place) for store in stores)


def _may_hold(outer: Any, inner: Any) -> bool:
    is_part = type(inner) in (ir.Member, ir.Shuffle)
    return _may_be(outer, inner) or (is_part and _may_hold(outer, inner.value))


def _may_be(one: Any, other: Any) -> bool:
    if type(one) is not type(other) or type(one) is ir.Var:
        return one is other
    if type(one) is ir.Load:
        pairs = zip(one.indices, other.indices, strict=False)
        constants = ((a, b) for a, b in pairs if type(a) is type(b) is ir.Const)
        return _may_be(one.array, other.array) and all(a.value == b.value for a, b in constants)
    return getattr(one, "name", "") == getattr(other, "name", "") and _may_be(
        one.value, other.value
    )
