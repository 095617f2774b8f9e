"""The variables, lists and calls whose integers must be given more digits in the next attempt."""

from collections.abc import Callable, Iterable
from typing import Any

from clraw._types.dtypes import Scalar, i32, i64
from clraw.lang import _ir as ir
from clraw.lang._python import exact
from clraw.lang._python.casts import for_integer
from clraw.lang._python.mentions import Mentions
from clraw.lang._python.values import has_kind
from clraw.lang._python.weak import Mark, is_weak, is_whole

Demand = tuple[object, Scalar]  # a name or a call in the source, and the integer that it becomes
RESULT = "return"  # the name for a helper's result


class Digits:
    """A demand is noted for what may have lost digits, once it becomes a type that shows them."""

    def __init__(
        self, mentions: Mentions, demands: set[Demand], note: Callable[[Iterable[Demand]], None]
    ) -> None:
        self._mentions, self._demands, self._note = mentions, demands, note
        self.inexact: set[object] = set()
        self._copies: set[tuple[object, object]] = set()  # a name, and what it is computed from
        self._wanted: set[Demand] = set()
        self._sources: dict[ir.Expr, object] = {}  # where calls and temporaries are in the source

    def _key(self, value: ir.Expr) -> object:
        var = value.array if isinstance(value, ir.Load) else value
        source = self._sources.get(value.value if isinstance(value, ir.Member) else value)
        return source or (var.name if isinstance(var, ir.Var) else None)

    def want(self, value: ir.Expr, dtype: Scalar) -> None:
        if key := self._key(value):
            self._wanted.add((key, dtype))
            self._note_demands()

    def wanted(self, key: object) -> Scalar | None:
        return _widest(self._wanted, key)

    def demanded(self, key: object) -> Scalar | None:
        return _widest(self._demands, key)

    def is_lengthened(self, value: ir.Expr) -> bool:
        """Whether a value may have 64 bits only because of a demand."""
        return bool(self._demands) and any(self.demanded(self._key(part)) for part in value.walk())

    def note_inexact_call(self, result: ir.Expr, source: object) -> None:
        self._sources[result] = source
        self.inexact.add(source)

    def note_temporary(self, var: ir.Var, value: ir.Expr, source: object) -> None:
        self._sources[var] = self._sources.get(value, source)

    def _note_demands(self) -> None:
        while copies := {name for name, key in self._copies if key in self.inexact} - self.inexact:
            self.inexact |= copies
        self._note((key, dtype) for key, dtype in self._wanted if key in self.inexact)

    def kept(self, name: Any, value: Any) -> Any:
        """What a name is given, computed in the integer type that the name's uses demand."""
        if isinstance(value, tuple):
            return tuple(self.kept(name, item) for item in value)
        if name != RESULT and has_kind(value, "fb") and not is_whole(value):
            return value
        parts = exact.short_parts(value)
        may_grow = parts and not self._mentions.is_index(name)  # an index fits 32 bits
        if may_grow:
            self._copies |= {(name, key) for key in map(self._key, parts) if key}
        if is_weak(value) is Mark.COMPUTED or (may_grow and any(map(exact.may_wrap, parts))):
            self.inexact.add(name)
        if self._wanted or name == RESULT:
            self._note_demands()
        dtype = self.demanded(name)
        if not (dtype and (parts or is_whole(value))):
            return value
        value = for_integer(value, dtype)
        return exact.lengthened(value) if dtype is i64 and exact.short_parts(value) else value


def _widest(demands: set[Demand], key: object) -> Scalar | None:
    sizes = {dtype.itemsize for other, dtype in demands if other == key}
    return (i64 if 8 in sizes else i32) if sizes else None
