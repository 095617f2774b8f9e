"""Checks on the device, for the operands at which Python would raise an exception."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from clraw._types.dtypes import Scalar, Vector
from clraw._types.values import integer_range
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import is_repeatable
from clraw.lang._ir.types import like, scalar_in
from clraw.lang._python.casts import own_type, truth, typed
from clraw.lang._python.operators import operate
from clraw.lang._python.order import Order
from clraw.lang._python.values import has_kind
from clraw.lang._python.variables import Variables
from clraw.lang._python.weak import integer_sources

# What these operators give for integers that have wrapped is their true result, wrapped.
_MODULAR = ("+", "-", "*", "|", "^", "~", "neg")


class Checks(Order):
    """Each method returns a value to use in place of the one given. It adds no needless check."""

    def __init__(self, variables: Variables) -> None:
        super().__init__(variables)
        self.operator: object = variables.statement  # the node that is being applied to operands
        # For what `fitting` has checked: the type that it must fit, and its operator.
        self._fitted: dict[ir.Expr, tuple[Scalar, object]] = {}
        self._wrapping_reads = Counter[ir.Expr]()

    def bounds(self, value: Any) -> tuple[int, int]:
        return self.flow.bounds(value)

    def unwrapped(self, value: Any) -> tuple[int, int]:
        return self.flow.unwrapped(value)

    def checked(self, value: Any, test: Callable[[Any], ir.Expr], message: str) -> Any:
        value = typed(value)
        if not is_repeatable(value):
            given, value = value, self.evaluated(value)
            if has_kind(given, "i") and not given._traits & (ir.READS | ir.EFFECTS | ir.LETS):
                integer_sources()[value] = given
        self.variables.require(test(value), message)
        return value

    def require_equal(self, one: Any, other: Any, message: str) -> None:
        if (test := operate("==", one, other)) is False:
            raise ValueError(f"{message}: {one} and {other}")
        if test is not True and one is not other:
            self.variables.require(test, message)

    def nonzero(self, value: Any, message: str) -> Any:
        if not self.flow.is_nonzero(value):
            value = self.checked(value, truth, message)
            self.flow.note_nonzero(value)
        return value

    def within(self, value: Any, least: float, most: float, message: str) -> Any:
        """An integer, or a vector of them, that must lie between two bounds."""
        low, high = self.bounds(value)
        lowest, highest = integer_range(scalar_in(own_type(value)))
        limits = [(">=", least)] if max(low, lowest) < least else []
        limits += [("<=", most)] if min(high, highest) > most else []

        def test(held: ir.Expr) -> ir.Expr:
            first, *second = (ir.Op(name, held, limit) for name, limit in limits)
            both = ir.Op("&", first, *second) if second else first
            return ir.Op("all", both) if isinstance(both.type, Vector) else both

        return self.checked(value, test, message) if limits else value

    def fitting(self, value: ir.Expr, scalar: Scalar, message: str) -> ir.Expr:
        """An integer as the narrower type that NumPy gives it. It must fit, unless it may wrap."""
        if self.operator not in self.variables.inferred.wrapping:
            mark = len(self.variables.statements)
            value = self.within(value, *integer_range(scalar), message)
            if len(self.variables.statements) > mark:
                self._fitted[value] = scalar, self.operator
        return ir.Cast(like(value.type, scalar), value)

    def note_checked(self, call: ir.Call) -> None:
        """Note a call whose helper checks its result for an overflow."""
        self._fitted[call] = scalar_in(call.type), self.operator

    def allow_wrapping(self, value: Any, itemsize: int) -> None:
        """Note that only some low bytes of a value are used, which no overflow has changed."""
        inferred = self.variables.inferred
        for part in self._carried(value):
            scalar, operator = self._fitted.get(part, (None, None))
            if scalar and itemsize <= scalar.itemsize:
                inferred.note(inferred.wrapping, [operator])
            elif type(part) is ir.Var and itemsize <= scalar_in(part.type).itemsize:
                self._wrapping_reads[part] += 1

    def allow_wrapping_in_variables(self) -> None:
        """At a function's end, do that for each variable of which only the low bytes are used."""
        given, reads = self.variables.narrow_values, self.variables.reads
        while self._fitted:
            counts = self._wrapping_reads + Counter(
                part
                for var, values in given.items()
                for value in values
                for part in self._carried(value)
                if scalar_in(var.type).itemsize <= scalar_in(part.type).itemsize
            )
            if all(counts[var] >= reads[var] for var in given):
                break
            given = {var: given[var] for var in given if counts[var] >= reads[var]}
        for var, values in given.items():
            for value in values:
                self.allow_wrapping(value, scalar_in(var.type).itemsize)

    def _carried(self, value: Any) -> Iterator[ir.Expr]:
        """A value, and the parts of it whose high bits have no effect on its low bits."""
        stack = [value]
        while stack:
            if not has_kind(part := stack.pop(), "iu"):
                continue
            yield part
            if part in self.temporaries:
                stack.append(self.temporaries[part])
            elif ir.is_op(part, *_MODULAR):
                stack += part.args
            elif ir.is_op(part, "<<", "**"):
                stack.append(part.args[0])
            elif type(part) is ir.Select:
                stack += part.then, part.otherwise
            elif type(part) in (ir.Cast, ir.LetIn, ir.Broadcast):
                stack.append(part.children[-1])

    def is_list(self, array: ir.Expr) -> bool:
        return self.variables.is_list(array)

    def formula(self, value: Any) -> Any:
        """The operation that a variable is known to equal, or else the value itself."""
        return self.variables.formulas.get(value, value)

    def is_lengthened(self, value: ir.Expr) -> bool:
        return self.variables.digits.is_lengthened(value)

    def want_digits(self, value: ir.Expr, dtype: Scalar) -> None:
        self.variables.digits.want(value, dtype)
