"""Forms that Mesa's OpenCL does not get wrong on llvmpipe."""

from __future__ import annotations

from typing import Any

from clraw._core.dtypes import Vector, i32
from clraw._core.structs import Struct
from clraw.lang._ir.expressions import Broadcast, Cast, Op, Var
from clraw.lang._ir.functions import Function
from clraw.lang._ir.making import converted
from clraw.lang._ir.node import Expr
from clraw.lang._ir.statements import Let
from clraw.lang._ir.types import kind_of, scalar_in
from clraw.lang._lower.rewriter import Rewriter
from clraw.lang._lower.target import Extras, Supplied


class Rusticl(Rewriter):
    def __init__(self, extras: Extras) -> None:
        super().__init__()
        self._extras = extras

    def rewrite(self, routine: Any) -> Any:
        """It passes structs by reference, so a function makes its own copies."""
        routine = super().rewrite(routine)
        if not isinstance(routine, Function):
            return routine
        structs = (it for it in routine.params if isinstance(it.type, Struct))
        given = {it: Var(f"given_{it.name}", it.type) for it in structs}
        return routine._with(
            params=tuple(given.get(it, it) for it in routine.params),
            body=(*(Let(*pair) for pair in given.items()), *routine.body),
        )

    def _Cast(self, cast: Cast) -> Expr:
        """It crashes on `x > 0 ? 5 : x` if it sees that `x` is a byte. A launch's zero hides it."""
        cast = cast._map(self.visit)
        given, wanted = scalar_in(cast.value.type), scalar_in(cast.type)
        if not (given.kind in "iu" and kind_of(wanted) in "iu" and given.itemsize == 1):
            return cast
        zero = converted(self._extras.param(Supplied("zero"), "zero", i32), wanted)
        lanes = Broadcast(zero, cast.type.count) if isinstance(cast.type, Vector) else zero
        return Op("^", cast, lanes)
