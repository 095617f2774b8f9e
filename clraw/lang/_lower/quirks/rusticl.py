"""Forms that Mesa's OpenCL does not get wrong on llvmpipe."""

from typing import Any

from clraw._types.structs import Struct
from clraw.lang import _ir as ir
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
        if not isinstance(routine, ir.Function):
            return routine
        structs = (param for param in routine.params if isinstance(param.type, Struct))
        given = {param: ir.Var(f"given_{param.name}", param.type) for param in structs}
        return routine._with(
            params=tuple(given.get(param, param) for param in routine.params),
            body=(*(ir.Let(*pair) for pair in given.items()), *routine.body),
        )

    def _Cast(self, cast: ir.Cast) -> ir.Expr:
        """It crashes on `x > 0 ? 5 : x` if it sees that `x` is a byte. A launch's zero hides it."""
        cast = cast._map(self.visit)
        given = scalar_in(cast.value.type)
        is_byte = given.kind in "iu" and given.itemsize == 1
        if is_byte and kind_of(cast.type) in "iu":
            return ir.Op("^", cast, self._extras.zero(cast.type))
        return cast
