"""Checks on the device, for the operands at which Python would raise an exception."""

from collections.abc import Callable
from typing import Any

from clraw._types.dtypes import Scalar, Vector
from clraw._types.values import integer_range
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import is_repeatable
from clraw.lang._ir.types import like, scalar_in
from clraw.lang._python.casts import own_type, truth, typed
from clraw.lang._python.order import Order
from clraw.lang._python.variables import Variables

# What these operators give for integers that have wrapped is their true result, wrapped.
_MODULAR = ("+", "-", "*", "&", "|", "^")


class Checks(Order):
    """Each method returns a value to use in place of the one given. It adds no needless check."""

    def __init__(self, variables: Variables) -> None:
        super().__init__(variables)
        # For what `fitting` has returned: the type that it must fit, and the check of that.
        self._fitted: dict[ir.Expr, tuple[Scalar, ir.Statement | None]] = {}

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

    def fitting(self, value: ir.Expr, scalar: Scalar, message: str) -> ir.Expr:
        """An integer for which NumPy has a narrower type. It must fit that, unless it may wrap."""
        statements = self.variables.statements
        mark = len(statements)
        result: ir.Expr = self.within(value, *integer_range(scalar), message)
        self._fitted[result] = scalar, statements[-1] if len(statements) > mark else None
        return result

    def numpy_type(self, value: Any) -> Any:
        is_fitted = isinstance(value, ir.Expr) and value in self._fitted
        return like(value.type, self._fitted[value][0]) if is_fitted else own_type(value)

    def allow_wrapping(self, value: Any, itemsize: int) -> None:
        """Note that only some low bytes of a value are used, which no overflow has changed."""
        stack = [value] if self._fitted and isinstance(value, ir.Expr) else []
        statements = self.variables.statements
        while stack:
            scalar, check = self._fitted.get(part := stack.pop(), (None, None))
            if scalar and check and itemsize <= scalar.itemsize and check in statements:
                statements.remove(check)
            part = self.variables.temporaries.get(part, part)
            stack += part.args if ir.is_op(part, *_MODULAR) else ()
