"""Operators and functions of numbers: folded on literals, and otherwise typed as in NumPy."""

import ast
import contextlib
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from clraw._types.dtypes import Vector, boolean, f32, i8, i32
from clraw._types.values import integer_range
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import lane, number_in, once
from clraw.lang._ir.operations import COMPARISONS, FLOAT_FUNCTIONS, FLOAT_PAIRS, RULES
from clraw.lang._ir.types import Array, kind_of, like, scalar_in
from clraw.lang._python import casts, intrinsics
from clraw.lang._python.values import (
    NewArray,
    has_kind,
    is_literal,
    is_memory,
    is_number,
    is_static,
    is_vector,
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
    "~": lambda value: not value if isinstance(value, bool) else ~value,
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
_MAX_EXPONENT = 4096  # an exponent or shift past which Python would take long, and no type would do


def operate(name: str, *values: Any) -> Any:
    if name == "*" and (repeated := _repeated(*values) or _repeated(*values[::-1])):
        return repeated
    if all(map(is_static, values)):
        if not all(map(is_literal, values)):
            return _IN_PYTHON[name](*values)
        # Where Python raises, as for 1 // 0, the device gives NumPy's answer.
        with contextlib.suppress(ArithmeticError, ValueError):
            if name not in ("**", "<<") or type(values[1]) is float or values[1] < _MAX_EXPONENT:
                folded = _IN_PYTHON[name](*values)
                if is_literal(folded):
                    return folded
    if len(values) == 2:
        values = as_vectors(*values)
    dtype = casts.common_type(values)
    kind, kinds = scalar_in(dtype).kind, RULES[name].kinds
    if name in COMPARISONS and kind in "iu" and (decided := _out_of_range(name, values, dtype)):
        return decided
    if kinds == "f" and kind != "f":
        dtype = like(dtype, f32)
    elif kind == "b" and "b" not in kinds:
        if name in ("-", "neg"):
            raise TypeError("bools cannot be negated or subtracted: write ^, not, or i32(...)")
        dtype = dtype if name in _ON_BOOLS else like(dtype, i32 if name in COMPARISONS else i8)
        name = _ON_BOOLS.get(name, name)
    elif kind == "f" and name in _NOT_ON_FLOATS:
        raise TypeError(f"{name} takes integers or bools, not {dtype}: {_NOT_ON_FLOATS[name]}")
    operands = [casts.promoted(value, dtype) for value in values]
    if name == "**" and kind != "f" and (number_in(operands[1]) or 0) < 0:
        raise ValueError("an integer has no negative powers: write f32(...) for the base")
    return ir.Op(name, *operands)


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


def _as_vector(value: Any, other: Any) -> Any:
    is_flat = isinstance(value, NewArray | ir.Table) and value.type.ndim == 1
    if not (is_vector(other) and (is_flat or isinstance(value, tuple))):
        return value
    items = value if isinstance(value, tuple) else value.values
    if len(items) != other.type.count:
        raise TypeError(f"{other.type} needs {other.type.count} values, and got {len(items)}")
    # NumPy makes a wide array of them, so beside narrow integers they do not wrap.
    is_narrow = kind_of(other.type) != "f" and other.type.element.itemsize < 4
    dtype = casts.common_type([other, *(map(casts.typed, items) if is_narrow else items)])
    return casts.cast(tuple(casts.promoted(item, scalar_in(dtype)) for item in items), dtype)


def _out_of_range(name: str, values: tuple[Any, ...], dtype: Any) -> ir.Expr | None:
    """A comparison with a literal that the other side's type cannot hold."""
    scalar = scalar_in(dtype)
    for literal, other in (values, values[::-1]):
        if type(literal) is int and not ir.fits(literal, scalar):
            holds = _IN_PYTHON[name](*(value if value is literal else 0 for value in values))
            return ir.Op(">=" if holds else "<", casts.cast(other, dtype), integer_range(scalar)[0])
    return None


def listed(values: tuple[Any, ...]) -> NewArray:
    """A list as a private array."""
    if not values:
        raise ValueError("a list cannot be empty, and cannot grow: use clraw.local_array")
    if any(is_memory(item) or (isinstance(item, NewArray) and not item.values) for item in values):
        raise TypeError("a list cannot hold arrays: make one array, with one more axis")
    if all(isinstance(row, NewArray) and row.type.shape == values[0].type.shape for row in values):
        items = tuple(item for row in values for item in row.values)
        shape = (len(values), *values[0].type.shape)
        return NewArray(Array(casts.common_type(items), shape, "private"), items)
    return NewArray(Array(casts.common_type(values), (len(values),), "private"), values)


def choose(condition: Any, then: Any, otherwise: Any) -> Any:
    """`then if condition else otherwise`, lane by lane if the condition is a vector."""
    if isinstance(then, tuple) and isinstance(otherwise, tuple):
        raise TypeError("choose between tuples with an `if` statement")
    dtype = casts.common_type([then, otherwise])
    if is_vector(condition):
        condition = casts.cast(condition, like(condition.type, boolean))
        dtype = dtype if isinstance(dtype, Vector) else like(condition.type, scalar_in(dtype))
    else:
        condition = casts.cast(casts.truth(condition), boolean)
    return ir.Select(condition, casts.promoted(then, dtype), casts.promoted(otherwise, dtype))


def fold(name: str, values: Any) -> Any:
    """Combine the items of a tuple, or the lanes of a vector."""
    if is_vector(values):
        lanes = range(values.type.count)
        return once(values, lambda vector: fold(name, tuple(lane(vector, at) for at in lanes)))
    values = values.values if isinstance(values, NewArray) and values.type.ndim == 1 else values
    if not isinstance(values, tuple | range) or not values:
        raise TypeError("this takes a vector, or a tuple with items: for an array, write a loop")
    return functools.reduce(functools.partial(operate, name), values)


def counted(value: Any) -> Any:
    """A bool as the 0 or 1 that `sum` adds."""
    return casts.cast(value, like(value.type, i32)) if has_kind(value, "b") else value


def rounded(value: Any) -> Any:
    """Python's `round`, which leaves an integer as it is."""
    return operate("rint", value) if kind_of(casts.own_type(value)) == "f" else value


def sign(value: Any) -> Any:
    if kind_of(casts.own_type(value)) == "u":
        return operate("min", value, 1)
    return once(value, lambda x: choose(operate(">", x, 0), 1, choose(operate("<", x, 0), -1, x)))


def both(name: str, one: Any, other: Any) -> Any:
    """`and` or `or` of two conditions, of which the first is not known yet."""
    if isinstance(one.type, Vector):
        return operate("&" if name == "and" else "|", one, other)
    return ir.Op(name, one, ir.Const(boolean, other) if isinstance(other, bool) else other)
