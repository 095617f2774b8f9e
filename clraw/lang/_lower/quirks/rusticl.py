"""Forms that Mesa's OpenCL does not get wrong on llvmpipe."""

from __future__ import annotations

from typing import Any

from clraw._types.structs import Struct
from clraw.lang._ir.expressions import Cast, Op, Var
from clraw.lang._ir.functions import Function
from clraw.lang._ir.node import Expr
from clraw.lang._ir.statements import Let
from clraw.lang._ir.types import kind_of, scalar_in
from clraw.lang._lower.rewriter import Rewriter
from clraw.lang._lower.target import Extras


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
        given = scalar_in(cast.value.type)
        is_byte = given.kind in "iu" and given.itemsize == 1
        if is_byte and kind_of(cast.type) in "iu":
            return Op("^", cast, self._extras.zero(cast.type))
        return cast
