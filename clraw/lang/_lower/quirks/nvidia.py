"""Integer operations in forms that NVIDIA's compilers do not get wrong.

On an H100 two nested `max` become one instruction, which drops the sign of a negated operand:
`max(max(-a, b), c)` is `max(max(a, b), c)`. So does `min`, and so do conditionals that amount to
either. A zero that comes with the launch keeps such operations apart, and mostly costs nothing.
"""

from typing import Any

from clraw._types.dtypes import f32, f64, i32, i64, u32, u64
from clraw._types.values import integer_range
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import number_in
from clraw.lang._ir.types import kind_of, like, scalar_in
from clraw.lang._lower.rewriter import Rewriter
from clraw.lang._lower.target import Extras, Target

_UNKNOWN_IDS = ("global_id", "group_id", "global_size")  # a local_id may always be 0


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


class ExactPixels(Rewriter):
    """GL reads a channel of 8 bits as a float16, from which this recovers the integer."""

    wanted = ir.READS

    def _Store(self, store: ir.Store) -> ir.Statement:
        if ir.space_of(store.place) == "image":
            return ir.Store(store.place._map(self.visit), self.visit(store.value))
        return store._map(self.visit)

    def _Load(self, load: ir.Load) -> ir.Expr:
        load, name = load._map(self.visit), getattr(load.array.type, "format", "")
        if not name.endswith(("8", "8_snorm")):
            return load
        most = 255 if name.endswith("8") else 127
        return ir.Op("*", ir.Op("rint", ir.Op("*", load, most)), 1 / most)


class VaryingIndices(Rewriter):
    """GL moves a load at a constant index past a store to another block, which may be one buffer.

    So the launch's zero is added to each index that the driver might work out.
    """

    wanted = ir.READS

    def __init__(self, kernel: ir.Kernel, extras: Extras) -> None:
        super().__init__()
        arrays = {param for param in kernel.params if ir.space_of(param) == "global"}
        is_risky = len(arrays) > 1 and arrays & kernel._accesses().written
        self._zero, self._arrays = extras.zero, arrays if is_risky else set()
        self._varying: set[ir.Expr] = set(kernel.params)
        self._changing = {store.place for store in kernel._all(ir.Store)}

    def _varies(self, value: ir.Expr) -> bool:
        return any(
            node in self._varying or (type(node) is ir.Id and node.name in _UNKNOWN_IDS)
            for node in value.walk()
        )

    def visit(self, node: Any) -> Any:
        if type(node) is ir.CountedLoop and self._varies(node.condition):
            self._varying.add(node.var)
        is_fixed = type(node) is ir.Let and node.var not in self._changing
        if is_fixed and kind_of(node.var.type) in "iu" and self._varies(node.value):
            self._varying.add(node.var)
        return super().visit(node)

    def _Load(self, load: ir.Load) -> ir.Expr:
        load, index = load._map(self.visit), load.indices[0]
        if load.array not in self._arrays or self._varies(index):
            return load
        return ir.Load(load.array, (ir.Op("+", load.indices[0], self._zero(index.type)),))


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
