"""Operators and functions of numbers: folded on literals, and otherwise typed as in NumPy."""

import ast
import contextlib
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from clraw._types.dtypes import DType, Vector, boolean, f32, f64, i8, i32
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import lane, number_in
from clraw.lang._ir.operations import COMPARISONS, FLOAT_FUNCTIONS, FLOAT_PAIRS, RULES
from clraw.lang._ir.types import Array, is_narrow, kind_of, like, scalar_in
from clraw.lang._python import casts, integers, intrinsics, wholes
from clraw.lang._python.outside import read_whole
from clraw.lang._python.promotion import array_type, common_type, held, joined
from clraw.lang._python.values import (
    NewArray,
    has_kind,
    is_literal,
    is_memory,
    is_number,
    is_overloaded,
    is_static,
    is_vector,
)
from clraw.lang._python.weak import (
    Mark,
    float_type,
    is_weak,
    is_whole,
    marked,
    of_result,
    once,
    translator,
    with_weakness,
)

_BINARY: dict[type, tuple[str, Callable[..., Any]]] = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.truediv),
    ast.FloorDiv: ("//", operator.floordiv),
    ast.Mod: ("%", operator.mod),
    ast.Pow: ("**", operator.pow),
    ast.LShift: ("<<", operator.lshift),
    ast.RShift: (">>", operator.rshift),
    ast.BitAnd: ("&", operator.and_),
    ast.BitOr: ("|", operator.or_),
    ast.BitXor: ("^", operator.xor),
    ast.Lt: ("<", operator.lt),
    ast.LtE: ("<=", operator.le),
    ast.Gt: (">", operator.gt),
    ast.GtE: (">=", operator.ge),
    ast.Eq: ("==", operator.eq),
    ast.NotEq: ("!=", operator.ne),
}
SYMBOLS = {syntax: symbol for syntax, (symbol, _) in _BINARY.items()}
_IN_PYTHON: dict[str, Callable[..., Any]] = {
    **dict(_BINARY.values()),
    "neg": operator.neg,
    "~": operator.invert,
    "abs": abs,
    "min": lambda a, b: math.nan if a != a or b != b else min(a, b),
    "max": lambda a, b: math.nan if a != a or b != b else max(a, b),
    "rint": round,
    "div_euclid": intrinsics.div_euclid,
    "mod_euclid": intrinsics.mod_euclid,
    **{
        name: getattr(math, name)
        for name in (*FLOAT_FUNCTIONS, *FLOAT_PAIRS, "floor", "ceil", "trunc", "isnan", "isinf")
    },
}
_ON_BOOLS = {"+": "|", "max": "|", "*": "&", "min": "&", "~": "not"}
_NOT_ON_FLOATS = {
    "^": "a power is written **",
    "&": "write `and`, or put each comparison in parentheses",
    "|": "write `or`, or put each comparison in parentheses",
}
_PLAIN = frozenset({"+", "-", "*", "/", *COMPARISONS})
_MAX_EXPONENT = 4096  # an exponent or shift past which Python would take long, and no type would do


def operate(name: str, *values: Any) -> Any:
    if len(values) == 2 and (plain := _plain_operation(name, *values)):
        return plain
    if name == "*" and (repeated := _repeated(*values) or _repeated(*values[::-1])):
        return repeated
    if name == "~" and is_weak(values[0]) is not False and casts.own_type(values[0]) is boolean:
        raise TypeError("in Python, ~ makes -1 or -2 of this bool: write `not`")
    if all(map(is_static, values)):
        if not all(map(is_literal, values)):
            return _IN_PYTHON[name](*map(read_whole, values))
        # Where Python raises, as for 1 // 0, the device decides: that line may never run.
        with contextlib.suppress(ArithmeticError, ValueError):
            if name not in ("**", "<<") or type(values[1]) is float or values[1] < _MAX_EXPONENT:
                folded = _IN_PYTHON[name](*values)
                if is_literal(folded):
                    return folded
    if len(values) == 2:
        values = as_vectors(*values)
    if any(is_overloaded(value) or type(value) is ir.Table for value in values):
        return translator().overloads.operate(name, *values)
    if len(values) == 2:
        name, values = integers.without_large_literal(name, *values)
    if whole := wholes.operation(name, values):
        return whole
    values = wholes.operands(name, values)
    are_weak = all(map(is_weak, values))
    dtype = common_type(values)
    kind, kinds = scalar_in(dtype).kind, RULES[name].kinds
    if kind != "f" and (kinds == "f" or (name == "**" and integers.gives_fraction(*values))):
        dtype = _float_for(name, dtype, are_weak)
    elif kind == "b" and "b" not in kinds and are_weak:
        dtype = i32
    elif kind == "b" and "b" not in kinds:
        if name in ("-", "neg"):
            raise TypeError("bools cannot be negated or subtracted: write ^, not, or i32(...)")
        if name == "+" and of_result(values) is None:
            raise TypeError("this adds Python's bools, but is `or` for NumPy's: write int(...)")
        dtype = dtype if name in _ON_BOOLS else like(dtype, i32 if name in COMPARISONS else i8)
        name = _ON_BOOLS.get(name, name)
    elif kind == "f" and name in _NOT_ON_FLOATS:
        raise TypeError(f"{name} takes integers or bools, not {dtype}: {_NOT_ON_FLOATS[name]}")
    if kind_of(dtype) in "iu":
        return integers.operation(name, values, dtype)
    for value in values if are_weak and dtype is f32 and name not in COMPARISONS else ():
        if type(value) is float and _is_lost(value):
            raise OverflowError(
                f"a float32 cannot hold {value}: write f64({value}) to compute in f64"
            )
    result = ir.Op(name, *(casts.promoted(value, dtype) for value in values))
    return marked(result, of_result(values) if result.type is boolean else are_weak)


def _is_lost(number: float) -> bool:
    """Whether a float32 makes 0 or infinity of a number that is neither."""
    return 0 < abs(number) < 2.0**-149 or 2.0**128 <= abs(number) < math.inf


def _plain_operation(name: str, a: Any, b: Any) -> ir.Expr | None:
    """Most operations have plain operands of one type. This takes a third of the time for those."""
    value, other = (a, b) if isinstance(a, ir.Expr) else (b, a)
    if name not in _PLAIN or not isinstance(value, ir.Expr):
        return None
    dtype, marks = value.type, (is_weak(a), is_weak(b))
    if type(marks[0]) is not bool or type(marks[1]) is not bool:
        return None
    if isinstance(other, ir.Expr):
        is_alike = other.type is dtype
    else:
        is_alike = type(other) is int and abs(other) < 2**31
        if type(other) is float and not _is_lost(other):
            is_alike = dtype is f64 or dtype is float_type()
    if not (is_alike and (dtype is f32 or dtype is f64 or (dtype is i32 and name != "/"))):
        return None
    result = ir.Op(name, casts.promoted(a, dtype), casts.promoted(b, dtype))
    if marks[0] and marks[1]:
        marked(result, True)
        if result.type is i32:
            integers.refuse_overflow_of_literals(result)
    return result


def _float_for(name: str, dtype: DType, are_weak: bool) -> DType:
    """The type in which integers are divided, or given to a function of floats."""
    is_small = scalar_in(dtype).itemsize < 4 and name != "/" and not are_weak
    return like(dtype, f32 if is_small else float_type())


def _repeated(items: Any, count: Any) -> NewArray | None:
    """`[0.0] * 4`, if that is what this product is."""
    is_list = isinstance(items, NewArray) and items.values
    if not (is_list and is_number(count) and kind_of(casts.own_type(count)) in "iu"):
        return None
    if items.type.ndim > 1:  # whose rows, in Python, would all be the same list
        raise TypeError("this repeats one row: for a table, write local_array((rows, columns), T)")
    return listed(items.values * casts.whole_number(count, "the length of a list"))


def as_vectors(one: Any, other: Any) -> tuple[Any, Any]:
    """Two operands. If one is a vector, a tuple, list or constant array becomes one too."""
    return _as_vector(one, other), _as_vector(other, one)


def elementwise(name: str, x: Any, y: Any) -> Any:
    """`operate`, without what Python's operators do to two tuples, or to a list and a count."""
    for operand in (pair := as_vectors(x, y)):
        if not is_overloaded(operand):
            casts.own_type(operand)
    return operate(name, *pair)


def _as_vector(value: Any, other: Any) -> Any:
    is_flat = type(value) in (NewArray, ir.Table) and value.type.ndim == 1
    if not ((is_flat or isinstance(value, tuple)) and is_vector(other)):
        return value
    items = value if isinstance(value, tuple) else value.values
    if len(items) != other.type.count:
        raise TypeError(f"{other.type} needs {other.type.count} values, and got {len(items)}")
    dtype = array_type([other, *items])
    return casts.cast(tuple(casts.promoted(item, scalar_in(dtype)) for item in items), dtype)


def listed(values: tuple[Any, ...]) -> NewArray:
    """A list as a private array."""
    if not values:
        raise ValueError("a list cannot be empty, and cannot grow: use clraw.local_array")
    if any(is_memory(item) or (isinstance(item, NewArray) and not item.values) for item in values):
        raise TypeError("a list cannot hold arrays: make one array, with one more axis")
    if all(isinstance(row, NewArray) and row.type.shape == values[0].type.shape for row in values):
        items = tuple(item for row in values for item in row.values)
        shape = (len(values), *values[0].type.shape)
        return NewArray(Array(joined(items).dtype, shape, "private"), items)
    return NewArray(Array(joined(values).dtype, (len(values),), "private"), values)


def choose(condition: Any, then: Any, otherwise: Any) -> Any:
    """`then if condition else otherwise`, lane by lane if the condition is a vector."""
    if isinstance(then, tuple) and isinstance(otherwise, tuple):
        raise TypeError("choose between tuples with an `if` statement")
    if is_vector(condition):
        return where(condition, then, otherwise)
    kind = joined([then, otherwise])
    arms = (translator().lazily(held, arm, kind.dtype) for arm in (then, otherwise))
    return marked(ir.Select(casts.cast(casts.truth(condition), boolean), *arms), kind.is_weak)


def where(condition: Any, x: Any, y: Any) -> Any:
    """`np.where`, whose result has the type of `x + y`."""
    dtype = common_type([x, y])
    if is_vector(condition):
        condition = casts.cast(condition, like(condition.type, boolean))
        dtype = dtype if isinstance(dtype, Vector) else like(condition.type, scalar_in(dtype))
    else:
        condition = casts.cast(casts.truth(condition), boolean)
    return ir.Select(condition, *(integers.operand(value, dtype) for value in (x, y)))


def extreme_of(name: str, a: Any, b: Any) -> Any:
    """Python's `min` or `max`: `a`, unless `b` compares as beyond it, which a NaN never does."""
    if is_static(a) and is_static(b):
        return min(a, b) if name == "min" else max(a, b)
    if not (is_number(a) and is_number(b)):
        return operate(name, a, b)
    kind = joined([a, b])
    one, other = (held(value, kind.dtype) for value in (a, b))
    if kind_of(kind.dtype) != "f" or kind.is_weak in (Mark.ROUNDED, Mark.COMPUTED):
        name = _ON_BOOLS[name] if kind.dtype is boolean else name
        return marked(ir.Op(name, one, other), kind.is_weak)

    def pick(first: ir.Expr, second: ir.Expr) -> ir.Expr:
        return ir.Select(ir.Op("<" if name == "min" else ">", second, first), second, first)

    return with_weakness(once(one, lambda x: once(other, lambda y: pick(x, y))), kind.is_weak)


def fold(name: str, values: Any, combine: Callable[..., Any] = operate) -> Any:
    """Combine the items of a tuple, or the lanes of a vector."""
    if is_vector(values):
        lanes = range(values.type.count)
        return once(values, lambda v: fold(name, tuple(lane(v, at) for at in lanes), combine))
    values = values.values if isinstance(values, NewArray) and values.type.ndim == 1 else values
    if not isinstance(values, tuple | range) or not values:
        raise TypeError("this takes a vector, or a tuple with items: for an array, write a loop")
    return functools.reduce(functools.partial(combine, name), values)


def counted(value: Any) -> Any:
    """A bool as the 0 or 1 that `sum` adds."""
    if not has_kind(value, "b"):
        return value
    return marked(casts.cast(value, like(value.type, i32)), is_weak(value) is True)


def rounded(name: str, value: Any) -> Any:
    """One of NumPy's roundings, which leave an integer as it is."""
    return operate(name, value) if kind_of(casts.own_type(value)) == "f" else value


def sign(value: Any) -> Any:
    if kind_of(casts.own_type(value)) == "u":
        return operate("min", value, 1)
    return once(value, lambda x: choose(operate(">", x, 0), 1, _sign_below(x)))


def _sign_below(value: Any) -> Any:
    """The sign of what is not positive. That of -0.0 is 0.0."""
    rest = operate("abs", value) if kind_of(casts.own_type(value)) == "f" else value
    return choose(operate("<", value, 0), -1, rest)


def clip(a: Any, a_min: Any, a_max: Any) -> Any:
    has_lanes = not all(bound is None or is_number(bound) for bound in (a_min, a_max))
    for name, bound in ("max", a_min), ("min", a_max):
        a = a if bound is None else _clipped(name, *as_vectors(a, bound), has_lanes)
    return a


def _clipped(name: str, value: Any, bound: Any, has_lanes: bool) -> Any:
    """Of two zeros NumPy keeps the value, unless the bounds are arrays of 32 or 64 bits."""
    dtype, pair = common_type([value, bound]), (value, bound)
    if kind_of(dtype) != "f" or all(map(is_static, pair)) or any(map(is_whole, pair)):
        return operate(name, value, bound)
    test = ("<" if name == "max" else ">") + "=" * (has_lanes and not is_narrow(dtype))

    def pick(x: ir.Expr, limit: ir.Expr) -> ir.Expr:
        is_past, number = ir.Op(test, x, limit), number_in(limit)
        if number is None or math.isnan(number):
            is_past = ir.Op("|", is_past, ir.Op("isnan", limit))
        return ir.Select(is_past, limit, x)

    value, bound = (casts.promoted(each, dtype) for each in pair)
    return once(value, lambda x: once(bound, lambda limit: pick(x, limit)))


def both(name: str, one: Any, other: Any) -> Any:
    """`and` or `or` of two conditions, of which the first is not known yet."""
    if isinstance(one.type, Vector):
        return operate("&" if name == "and" else "|", one, other)
    return marked(ir.Op(name, one, casts.typed(other)), joined([one, other]).is_weak)
