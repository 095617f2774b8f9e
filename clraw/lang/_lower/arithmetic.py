"""Turns NumPy's operations and Python's loops into ones that both languages define.

Where ranges allow, those are a device's own. Elsewhere they are calls of the library.
"""

from __future__ import annotations

from typing import Any

from clraw._types.dtypes import Vector, boolean
from clraw._types.values import integer_range
from clraw.lang._ir.expressions import (
    Broadcast,
    Call,
    Cast,
    Const,
    Construct,
    Load,
    Op,
    Ramp,
    Reinterpret,
    Select,
    Var,
    constant,
)
from clraw.lang._ir.functions import Routine
from clraw.lang._ir.making import converted, is_repeatable, number_in
from clraw.lang._ir.node import Expr, Statement
from clraw.lang._ir.operations import FLOAT_FUNCTIONS, FLOAT_PAIRS
from clraw.lang._ir.places import root_of
from clraw.lang._ir.statements import CountedLoop, For, Let, Store
from clraw.lang._ir.types import kind_of, scalar_in, with_kind
from clraw.lang._library import floats, integers
from clraw.lang._lower.ranges import Ranges, is_within
from clraw.lang._lower.rewriter import Library, Rewriter
from clraw.lang._lower.target import Target
from clraw.lang._python.definition import Helper

_RING = ("+", "-", "*", "neg")
# For any operands, for a positive divisor, and for operands that are not negative.
_DIVISIONS = {
    "//": (integers.floor_div, integers.floor_div_by_positive, integers.div_or_zero),
    "%": (integers.floor_mod, integers.floor_mod_by_positive, integers.mod_or_zero),
    "div_euclid": (integers.div_euclid, integers.floor_div_by_positive, integers.div_or_zero),
    "mod_euclid": (integers.mod_euclid, integers.floor_mod_by_positive, integers.mod_or_zero),
}
_ON_FLOATS = {
    "min": floats.minimum,
    "max": floats.maximum,
    "%": floats.float_mod,
    "//": floats.float_floor_div,
}
_ON_BOOLS = {"&": ("and", "both"), "|": ("or", "either"), "^": ("!=", "differ")}
_NOT_IN_GLSL = frozenset({*FLOAT_FUNCTIONS, *FLOAT_PAIRS, "float_power"} - {"sqrt"})


class Arithmetic(Rewriter):
    def __init__(self, target: Target, library: Library) -> None:
        super().__init__()
        self._target, self._library = target, library
        self._from_library = _NOT_IN_GLSL if target.is_glsl else frozenset()
        self._range = Ranges(target)
        self._changing: set[Expr] = set()

    def rewrite(self, routine: Routine) -> Any:
        self._changing.update(root_of(it.place) for it in routine._nodes if type(it) is Store)
        return super().rewrite(routine)

    def _lowered(self, made: Expr) -> Expr:
        """What the library made of operands that are lowered already."""
        return Call(self.routine(made.function), made.args) if isinstance(made, Call) else made

    def _call(self, helper: Helper, *args: Expr) -> Expr:
        return self._lowered(self._library.on_lanes(helper, *args))

    def _each_lane(self, name: str, make: Any, *args: Expr) -> Expr:
        return self._lowered(self._library.each_lane(name, make, *args))

    # Statements

    def _Let(self, let: Let) -> Statement:
        if kind_of(let.var.type) in "iu" and let.var not in self._changing:
            self._range.declare(let.var, self._range(let.value))
        return let._map(self.visit)

    def _For(self, loop: For) -> list[Statement]:
        var, before = loop.var, list[Statement]()
        starts, stops, steps = map(self._range, (loop.start, loop.stop, loop.step))
        lowest = starts[0] if steps[0] >= 0 else min(starts[0], stops[0] + 1)
        highest = starts[1] if steps[1] <= 0 else max(starts[1], stops[1] - 1)
        self._range.declare(var, (lowest, highest))
        start = self.visit(loop.start)
        stop, step = (self._steady(getattr(loop, it), it, before) for it in ("stop", "step"))
        up, down = Op("<", var, stop), Op(">", var, stop)
        if steps[0] > 0 or steps[1] < 0:
            condition: Expr = up if steps[0] > 0 else down
        else:
            condition = Select(Op(">", step, 0), up, Op("and", Op("<", step, 0), down))
        # The step past the last turn must not wrap round, and so come back into the range.
        reach = min(stops[0] + 1 + steps[0], starts[0]), max(stops[1] - 1 + steps[1], starts[1])
        least, most = integer_range(var.type)
        if (steps[1] <= 0 or reach[1] <= most) and (steps[0] >= 0 or reach[0] >= least):
            is_back = (number_in(step) or 0) < 0 and number_in(step) > least
            following: Expr = Op("-", var, -number_in(step)) if is_back else Op("+", var, step)
        elif starts[0] >= 0 and steps[0] > 0:
            following = Op("+", var, Op("min", step, Op("-", stop, var)))
        else:
            following = self._call(integers.advance, var, stop, step)
        turns = (highest - lowest) // max(steps[0], -steps[1], 1) + 1
        body = self.block(loop.body)
        return [*before, CountedLoop(var, start, condition, following, body, turns)]

    def _steady(self, bound: Expr, name: str, before: list[Statement]) -> Expr:
        """A loop's bound as it is when the loop starts."""
        lowered: Expr = self.visit(bound)
        if is_repeatable(lowered) and self._changing.isdisjoint(bound.walk()):
            return lowered
        before.append(Let(var := Var(name, bound.type), lowered))
        return var

    # Expressions

    def _Load(self, load: Load) -> Expr:
        return Load(self.visit(load.array), tuple(map(self._index, load.indices)))

    def _index(self, index: Expr) -> Any:
        # An index that overflows is out of bounds. Left plain, it lets a compiler share addresses.
        is_sum = isinstance(index, Ramp) or (isinstance(index, Op) and index.name in _RING)
        return index._map(self._index) if is_sum else self.visit(index)

    def _Ramp(self, ramp: Ramp) -> Any:
        steps = Construct(ramp.type, tuple(Const(ramp.base.type, at) for at in range(ramp.lanes)))
        base, stride = (Broadcast(it, ramp.lanes) for it in ramp.children)
        return self.visit(Op("+", base, Op("*", stride, steps)))

    def _Select(self, choice: Select) -> Expr:
        choice = choice._map(self.visit)
        if choice.condition.type is boolean:
            return choice
        return self._each_lane("choose", Select, *choice.children)

    def _Reinterpret(self, view: Reinterpret) -> Expr:
        value = self.visit(view.value)
        is_cast = (kind_of(view.type) == "f") == (kind_of(value.type) == "f")
        return converted(value, view.type) if is_cast else view._with(value=value)

    def _Cast(self, cast: Cast) -> Expr:
        value, dtype = self.visit(cast.value), cast.type
        given, wanted = kind_of(value.type), kind_of(dtype)
        if wanted == "b":
            return value if given == "b" else Op("!=", value, 0)
        if given == "b" and isinstance(dtype, Vector) and self._target.is_opencl:
            return self._each_lane(f"to_{dtype.element}", lambda it: Cast(dtype.element, it), value)
        is_size = isinstance(cast.value, Op) and cast.value.name == "abs"
        if given == "f" and wanted == "u" and not is_size:

            def unsigned(it: Expr) -> Expr:
                return self._library.call(integers.to_unsigned, it, scalar_in(dtype))

            return self._each_lane(f"to_{scalar_in(dtype)}", unsigned, value)
        return recast(value, dtype)

    def _Op(self, op: Op) -> Expr:
        args, kind = list(map(self.visit, op.args)), kind_of(op.args[0].type)
        lower = self._on_floats if kind == "f" else self._on_bools if kind == "b" else self._on_ints
        return lower(op, *args) or (op if args == list(op.args) else Op(op.name, *args))

    def _on_bools(self, op: Op, *args: Expr) -> Expr | None:
        if op.name not in _ON_BOOLS:
            return None
        name, word = _ON_BOOLS[op.name]
        return self._each_lane(word, lambda a, b: Op(name, a, b), *args)

    def _on_ints(self, op: Op, *args: Expr) -> Expr | None:
        name, whole = op.name, integer_range(scalar_in(op.args[0].type))
        if name in _DIVISIONS:
            return self._division(op, *args)
        if name in ("<<", ">>"):
            return self._shift(op, *args)
        if name == "**":
            return self._small_power(*args) or self._call(integers.integer_power, *args)
        if name == "abs":
            may_be_negative = self._range(op.args[0])[0] < 0
            return self._call(integers.absolute, *args) if may_be_negative else args[0]
        if name in _RING and kind_of(op.type) == "i" and self._target.is_opencl:
            exact = self._range.exact(op)
            return None if exact and is_within(exact, whole) else _in_unsigned(name, *args)
        return None

    def _division(self, op: Op, a: Expr, b: Expr) -> Expr:
        is_quotient, divisor = op.name in ("//", "div_euclid"), number_in(b) or 0
        least_a, least_b = (self._range(arg)[0] for arg in op.args)
        if divisor > 0 and divisor.bit_count() == 1:
            count = divisor.bit_length() - 1
            return Op("_right", a, count) if is_quotient else Op("&", a, divisor - 1)
        general, by_positive, or_zero = _DIVISIONS[op.name]
        if least_a >= 0 and least_b > 0:
            return Op("_quotient" if is_quotient else "_remainder", a, b)
        if least_a >= 0 and least_b == 0:
            return self._call(or_zero, a, b)
        return self._call(by_positive if least_b > 0 else general, a, b)

    def _shift(self, op: Op, a: Expr, count: Expr) -> Expr:
        if not is_within(self._range(op.args[1]), (0, 8 * scalar_in(a.type).itemsize - 1)):
            helper = integers.shift_left if op.name == "<<" else integers.shift_right
            return self._call(helper, a, count)
        if op.name == ">>":
            return Op("_right", a, count)
        return _in_unsigned("_left", a, count) if self._target.is_opencl else Op("_left", a, count)

    def _small_power(self, base: Expr, exponent: Expr) -> Expr | None:
        number = number_in(exponent)
        if number is None or number not in range(-16, 17):
            return None
        if number == 1:
            return base
        if number == 2 and isinstance(base, Var) and kind_of(base.type) == "f":
            return Op("*", base, base)
        if number == 2:
            return self._lowered(self._library.call(integers.square, base))
        if number < 0:
            inverse = self._small_power(base, constant(base.type, -number))
            return Op("/", 1, inverse) if kind_of(base.type) == "f" else None
        return self._lowered(self._library.call(integers.power, base, int(number)))

    def _on_floats(self, op: Op, *args: Expr) -> Expr | None:
        name = op.name
        if name == "**":
            if number_in(args[1]) in (0.5, -0.5):
                return Op("sqrt" if number_in(args[1]) > 0 else "_rsqrt", args[0])
            if power := self._small_power(*args):
                return power
            name = "float_power"
        if name in _ON_FLOATS:
            return self._call(_ON_FLOATS[name], *args)
        if name in ("fmod", "copysign") and self._target.is_glsl:
            return self._call(getattr(floats, name), *args)
        if name in self._from_library:
            from clraw.lang._library import functions

            return self._call(getattr(functions, name), *args)
        return Op("_pow", *args) if name == "float_power" else None


def recast(value: Expr, dtype: Any) -> Expr:
    """A cast that leaves out one to the other sign and back."""
    if isinstance(value, Cast):
        scalars = list(map(scalar_in, (dtype, value.type, value.value.type)))
        if all(it.kind in "iu" and it.itemsize == scalars[0].itemsize for it in scalars):
            value = value.value
    return converted(value, dtype)


def _in_unsigned(name: str, *args: Expr) -> Expr:
    """In C, only unsigned arithmetic wraps."""
    dtype = args[0].type
    return recast(Op(name, *(recast(arg, with_kind(dtype, "u")) for arg in args)), dtype)
