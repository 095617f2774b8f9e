"""Python's own numbers, as opposed to NumPy's: literals, ids, lengths, counters and their results.

NumPy 2 calls them weak, since beside a NumPy number they take its type. On the device an int is an
i32, and a float is an f32, or an f64 in a kernel that has any f64.
"""

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from clraw._types.dtypes import Scalar
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import is_repeatable
from clraw.lang._python.values import is_literal

_E = TypeVar("_E", bound=ir.Expr)
# None is for a bool that is Python's on some paths, and NumPy's on others. They add differently.
Weakness = bool | None


@dataclass(frozen=True)
class Numbers:
    """What a kernel and its helpers share."""

    float_type: Scalar
    weak: dict[ir.Expr, Weakness]  # of expressions, variables and lists. The rest are NumPy's


class Translator(Protocol):
    """What arithmetic needs from the function that is being translated."""

    def bounds(self, value: Any) -> tuple[float, float]: ...
    def within(self, value: Any, least: float, most: float, message: str) -> Any: ...
    def checked(self, value: Any, test: Callable[[Any], ir.Expr], message: str) -> Any: ...
    def lazily(self, translate: Callable[..., Any], *args: Any) -> Any: ...
    def numpy_type(self, value: Any) -> Any: ...
    def fitting(self, value: ir.Expr, scalar: Scalar, message: str) -> ir.Expr: ...
    def allow_wrapping(self, value: Any, itemsize: int) -> None: ...
    def nonzero(self, value: Any, message: str) -> Any: ...


_numbers: ContextVar[Numbers] = ContextVar("numbers")
_translator: ContextVar[Translator] = ContextVar("translator")


@contextlib.contextmanager
def _setting(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def using(numbers: Numbers) -> contextlib.AbstractContextManager[None]:
    return _setting(_numbers, numbers)


def translating(function: Translator) -> contextlib.AbstractContextManager[None]:
    return _setting(_translator, function)


def translator() -> Translator:
    return _translator.get()


def float_type() -> Scalar:
    return _numbers.get().float_type


def is_weak(value: Any) -> Weakness:
    while type(value) is ir.LetIn:
        value = value.body
    if not isinstance(value, ir.Expr):
        return is_literal(value)
    if type(value) is ir.Load:
        return type(value.type) is Scalar and is_weak(value.array)
    return type(value) in (ir.Id, ir.Extent) or _numbers.get().weak.get(value, False)


def of_result(operands: Iterable[Any]) -> Weakness:
    """A result is Python's number if all its operands are."""
    found = set(map(is_weak, operands))
    return False if False in found else None if None in found else True


def marked(new: _E, as_weak: Weakness) -> _E:
    """A node that has just been made, as Python's number or as NumPy's."""
    if as_weak is not False:
        _numbers.get().weak[new] = as_weak
    return new


def with_weakness(value: Any, as_weak: Weakness) -> Any:
    """The same number as Python's or as NumPy's. A literal or a vector is left as it is."""
    is_number = isinstance(value, ir.Expr) and type(value.type) is Scalar
    if not is_number or is_weak(value) is as_weak:
        return value
    if type(value) is ir.LetIn:
        return value._with(body=with_weakness(value.body, as_weak))
    is_computed = type(value) in (ir.Const, ir.Op, ir.Select, ir.Cast)
    return marked(copy.copy(value) if is_computed else ir.Cast(value.type, value), as_weak)


def once(value: Any, use: Callable[[Any], Any]) -> Any:
    """`use(value)`, with the value evaluated only once even if `use` repeats it."""
    if not isinstance(value, ir.Expr) or is_repeatable(value):
        return use(value)
    var = marked(ir.Var("operand", value.type), is_weak(value))
    return ir.LetIn(var, value, use(var))
