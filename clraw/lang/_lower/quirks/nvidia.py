"""Integer operations in forms that NVIDIA's compilers do not get wrong.

On an H100 two nested `max` become one instruction, which drops the sign of a negated operand:
`max(max(-a, b), c)` is `max(max(a, b), c)`. So does `min`, and so do conditionals that amount to
either. A zero that comes with the launch keeps such operations apart, and mostly costs nothing.
"""

from clraw._types.dtypes import f32, f64, i32, i64, u32, u64
from clraw._types.values import integer_range
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import number_in
from clraw.lang._ir.types import kind_of, like, scalar_in
from clraw.lang._lower.rewriter import Rewriter
from clraw.lang._lower.target import Extras, Target


class Nvidia(Rewriter):
    def __init__(self, target: Target, extras: Extras) -> None:
        super().__init__()
        self._is_glsl, self._zero = target.is_glsl, extras.zero

    def _Op(self, op: ir.Op) -> ir.Expr:
        op, scalar = op._map(self.visit), scalar_in(op.type)
        if op.name in ("min", "max") and scalar in (i32, u32):
            return ir.Op("+", op, self._zero(op.type))
        if scalar in (i32, u32) and (negated := _negated_by(op)):
            return ir.Op("-", self._zero(op.type), negated)
        if op.name == "~" and scalar in (i32, u32) and self._is_glsl:
            # Otherwise `a or ~a` is 0 for a byte.
            return ir.Op("^", *op.args, ir.Op("~", self._zero(op.type)))
        if op.name == "_left" and scalar in (i64, u64) and self._is_glsl:
            return _opaque(op)  # or `(a << 40) + 1` shifts by 8
        return op

    def _Cast(self, cast: ir.Cast) -> ir.Expr:
        cast = cast._map(self.visit)
        value, given, wanted = cast.value, scalar_in(cast.value.type), scalar_in(cast.type)
        if not self._is_glsl:
            return cast
        if given.kind == "b" and wanted in (i32, u32):  # which it does by negating a mask
            return ir.Op("&", cast, 1)
        if given is f32 and wanted in (i64, u64):  # which would stop at the limits of 32 bits
            return ir.Cast(cast.type, ir.Cast(like(cast.type, f64), value))
        if given.kind in "iu" and (kind_of(wanted) == "f" or given.itemsize != wanted.itemsize):
            # Or `float(uint(a))` gets the value of a nearby `float(a)`, and `double(-a)` fails.
            return ir.Cast(cast.type, _opaque(value))
        return cast


def _negated_by(op: ir.Op) -> ir.Expr | None:
    """The `a` of `-a`, `0 - a` or `a * -1`, in 32 bits."""
    if op.name == "neg" or (op.name == "-" and number_in(op.args[0]) == 0):
        return op.args[-1]
    if op.name == "*":
        for factor, other in (op.args, op.args[::-1]):
            if number_in(factor) in (-1, 2**32 - 1):
                return other
    return None


def _opaque(value: ir.Expr) -> ir.Expr:
    """The same integer, in a form that GLSL's compiler does not merge with what comes next."""
    least, most = integer_range(scalar_in(value.type))
    return ir.Op("max", value, least) if least else ir.Op("&", value, most)
