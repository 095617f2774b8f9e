"""Checks on the device, for the operands at which Python would raise an exception."""

from collections.abc import Callable
from typing import Any

from clraw._types.dtypes import Vector
from clraw._types.values import integer_range
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import is_repeatable
from clraw.lang._ir.types import scalar_in
from clraw.lang._python.casts import cast, own_type, truth, typed
from clraw.lang._python.order import Order
from clraw.lang._python.variables import Variables

# What these operators give for integers that have wrapped is their true result, wrapped.
_MODULAR = ("+", "-", "*", "&", "|", "^")


class Checks(Order):
    """Each method returns a value to use in place of the one given. It adds no needless check."""

    def __init__(self, variables: Variables) -> None:
        super().__init__(variables)
        self._overflow_checks: dict[ir.Expr, ir.Statement] = {}

    def bounds(self, value: Any) -> tuple[float, float]:
        return self.flow.bounds(value)

    def checked(self, value: Any, test: Callable[[Any], ir.Expr], message: str) -> Any:
        value = typed(value)
        value = value if is_repeatable(value) else self.evaluated(value)
        self.variables.require(test(value), message)
        return value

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

    def narrowed(self, value: ir.Expr, dtype: Any, message: str) -> ir.Expr:
        """An integer as a narrower type, which it must fit unless `allow_wrapping` follows."""
        statements = self.variables.statements
        mark = len(statements)
        result = cast(self.within(value, *integer_range(scalar_in(dtype)), message), dtype)
        if len(statements) > mark:
            self._overflow_checks[result] = statements[-1]
        return result

    def allow_wrapping(self, value: Any) -> None:
        """Note that only the low bits of a value are used, so that its overflows do not matter."""
        stack = [value] if self._overflow_checks and isinstance(value, ir.Expr) else []
        while stack:
            part = stack.pop()
            stack += part.args if ir.is_op(part, *_MODULAR) else ()
            if (check := self._overflow_checks.get(part)) in self.variables.statements:
                self.variables.statements.remove(check)
