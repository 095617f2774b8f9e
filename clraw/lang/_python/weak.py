"""Python's own numbers, as opposed to NumPy's: literals, ids, lengths, counters and their results.

NumPy 2 calls them weak, since beside a NumPy number they take its type. On the device an int is an
i32, and a float is an f32, or an f64 in a kernel that has any f64.
"""

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Protocol, TypeVar

from clraw._types.dtypes import Scalar, i32
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import is_repeatable
from clraw.lang._ir.types import Complex
from clraw.lang._python.values import LITERALS

_E = TypeVar("_E", bound=ir.Expr)
_ALWAYS_WEAK = frozenset({*LITERALS, complex, ir.Id, ir.Extent})
_MARKED = frozenset(ir.Expr.__subclasses__()) - _ALWAYS_WEAK - {ir.LetIn, ir.Load}


class Mark(Enum):
    """Integers whose type on the device does not tell all. The mark is true for Python's."""

    ROUNDED = auto()  # Python's, held exactly in a float, as `math.floor` gives it
    COMPUTED = auto()  # from those and other ints, in a float that may have lost digits
    UNBOUNDED = auto()  # a choice between ints and an infinity, likewise
    CHECKED = auto()  # NumPy's, from a wider Python int, so that an overflow is an error
    LONG = auto()  # NumPy's with 64 bits, such as a sum, which is computed in 32

    def __bool__(self) -> bool:
        return self not in (Mark.CHECKED, Mark.LONG)


@dataclass(frozen=True)
class Mixed:
    """A narrow integer of NumPy's that on some paths is a Python int, within `bounds`."""

    bounds: tuple[int, int]

    def __bool__(self) -> bool:
        return False


# None is for a bool that is Python's on some paths, and NumPy's on others. They add differently.
Weakness = bool | Mark | Mixed | None


@dataclass(frozen=True)
class Numbers:
    """What a kernel and its helpers share."""

    float_type: Scalar
    weak: dict[ir.Expr, Weakness]  # of expressions, variables and lists. The rest are NumPy's
    sources: dict[ir.Expr, Any] = field(default_factory=dict)  # integers, by their copies


class Translator(Protocol):
    """What arithmetic needs from the function that is being translated."""

    views: Any
    variables: Any
    reads: list[Any]

    @property
    def overloads(self) -> Any: ...
    def call_helper(self, helper: Any, args: list[Any], named: dict[str, Any]) -> Any: ...
    def sequenced(self, node: Any, value: Any, mark: int) -> Any: ...
    def fix_indices(self, place: Any) -> Any: ...
    def repeatable(self, place: Any) -> Any: ...
    def bounds(self, value: Any) -> tuple[int, int]: ...
    def within(self, value: Any, least: float, most: float, message: str) -> Any: ...
    def checked(self, value: Any, test: Callable[[Any], ir.Expr], message: str) -> Any: ...
    def lazily(self, translate: Callable[..., Any], *args: Any) -> Any: ...
    def unwrapped(self, value: Any) -> tuple[int, int]: ...
    def evaluated(self, value: Any, always: bool = False) -> Any: ...
    def allocated(self, value: Any) -> Any: ...
    def require_equal(self, one: Any, other: Any, message: str) -> None: ...
    def call_library(self, helper: Any, *args: Any) -> Any: ...
    def is_list(self, array: ir.Expr) -> bool: ...
    def formula(self, value: Any) -> Any: ...
    def is_lengthened(self, value: ir.Expr) -> bool: ...
    def want_digits(self, value: ir.Expr, dtype: Scalar) -> None: ...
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


def integer_sources() -> dict[ir.Expr, Any]:
    return _numbers.get().sources


def is_whole(value: Any) -> bool:
    """Whether this is one of Python's ints that a float holds."""
    return type(value) not in _ALWAYS_WEAK and type(mark := is_weak(value)) is Mark and bool(mark)


def is_weak(value: Any) -> Weakness:
    kind = type(value)
    if kind in _MARKED:
        return _numbers.get().weak.get(value, False)
    if kind is ir.LetIn:
        return is_weak(value.body)
    if kind is ir.Load:
        return type(value.type) is Scalar and is_weak(value.array)
    return kind in _ALWAYS_WEAK


def of_result(operands: Iterable[Any]) -> Weakness:
    """A result is Python's number if all its operands are."""
    found = set(map(is_weak, operands))
    return False if not all(found - {None}) else None if None in found else True


def marked(new: _E, as_weak: Weakness) -> _E:
    """A node that has just been made, as Python's number or as NumPy's."""
    if as_weak is not False:
        _numbers.get().weak[new] = as_weak
    return new


def mark_as_numpys(var: ir.Var) -> None:
    del _numbers.get().weak[var]


def with_weakness(value: Any, as_weak: Weakness) -> Any:
    """The same number as Python's or as NumPy's. A literal or a vector is left as it is."""
    is_number = isinstance(value, ir.Expr) and type(value.type) in (Scalar, Complex)
    if not is_number or is_weak(value) is as_weak:
        return value
    if type(value) is ir.LetIn:
        return value._with(body=with_weakness(value.body, as_weak))
    is_computed = type(value) in (ir.Const, ir.Op, ir.Select, ir.Cast, ir.Construct)
    if type(value.type) is Complex and not is_computed:
        var = marked(ir.Var("number", value.type), as_weak)
        return ir.LetIn(var, value, var)
    return marked(copy.copy(value) if is_computed else ir.Cast(value.type, value), as_weak)


def once(value: Any, use: Callable[[Any], Any]) -> Any:
    """`use(value)`, with the value evaluated only once even if `use` repeats it."""
    if not isinstance(value, ir.Expr) or is_repeatable(value):
        return use(value)
    var = marked(ir.Var("operand", value.type), is_weak(value))
    if value.type is i32 and not value._traits & (ir.EFFECTS | ir.LETS):
        integer_sources()[var] = value
    return ir.LetIn(var, value, use(var))
