"""Many numbers to one: sums, extremes and dot products of vectors, tuples and small arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any

from clraw._types.dtypes import Vector, boolean, f16, f32, f64, i32
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import zero
from clraw.lang._ir.types import Complex, is_narrow, kind_of, scalar_in
from clraw.lang._library import arrays
from clraw.lang._python.casts import astype, cast, described, own_type, promoted, truth
from clraw.lang._python.exact import in_64_bits
from clraw.lang._python.indexing import as_row, as_view, sequence, shape_of
from clraw.lang._python.operators import as_vectors, both, counted, extreme_of, fold, operate
from clraw.lang._python.promotion import array_type, common_type
from clraw.lang._python.values import (
    NewArray,
    has_kind,
    is_array,
    is_literal,
    is_number,
    is_one_of,
    is_static,
    is_value,
    is_vector,
)
from clraw.lang._python.weak import (
    Mark,
    float_type,
    is_weak,
    is_whole,
    once,
    translator,
    with_weakness,
)


def _needs_loop(items: Any) -> bool:
    return is_array(items) and not is_static(shape_of(items))


def _element_type(items: Any) -> Any:
    return as_row(items).array.type.element


def _is_complex_array(items: Any) -> bool:
    return is_array(items) and isinstance(_element_type(items), Complex)


def _has_parts(items: Any) -> bool:
    """Whether the items of an array are rows or vectors."""
    return len(shape_of(items)) > 1 or isinstance(_element_type(items), Vector)


def extreme(name: str, *values: Any) -> Any:
    items = values[0] if len(values) == 1 else values
    if _needs_loop(items):
        return translator().call_library(
            arrays.python_extreme, items, min if name == "min" else max
        )
    return fold(name, _items(items), extreme_of)


def numpy_extreme(name: str, a: Any) -> Any:
    if _needs_loop(a):
        return translator().call_library(arrays.numpy_extreme, a, name)
    return fold(name, _of_one_type(_flat(a)))


def python_sum(items: Any, start: Any = None) -> Any:
    if _needs_loop(items):
        first = operate("+", 0 if start is None else start, counted(zero(_element_type(items))))
        return translator().call_library(arrays.total, items, first, False)
    terms = counted(items) if is_vector(items) else tuple(map(counted, sequence(items)))
    if start is None:
        return _total(terms)
    if isinstance(terms, ir.Expr):
        return operate("+", start, python_sum(terms))
    return fold("+", (counted(start), *terms))


def numpy_sum(items: Any) -> Any:
    """Unlike Python's `sum`, this does not wrap at the width of narrow integers."""

    def wide(value: Any) -> Any:
        return astype(value, i32) if has_kind(value, "iu") and is_narrow(value.type) else value

    def add(terms: Any) -> Any:
        return _total(_each(counted, terms), in_long)

    if _is_complex_array(items):
        first = zero(_element_type(items))
        return translator().call_library(arrays.total, items, first, _has_parts(items))
    if _needs_loop(items):
        scalar = scalar_in(_element_type(items))
        dtype = (f32 if scalar.kind == "f" else i32) if scalar.itemsize < 4 else scalar
        first = with_weakness(zero(dtype), dtype.kind != "f" and dtype.itemsize == 4 and Mark.LONG)
        total = translator().call_library(arrays.total, items, first, _has_parts(items))
        return cast(total, f16) if scalar is f16 else total
    return _rounded_once(add, _each(wide, _of_one_type(_flat(items))))


def is_long_of_floats(items: Any) -> bool:
    return _needs_loop(items) and is_one_of(_element_type(items), f32, f64)


def mean(items: Any) -> Any:
    return operate("/", numpy_sum(items), fold("*", shape_of(items)))


def _total(terms: Any, add: Callable[..., Any] = operate) -> Any:
    """A sum starts from 0, which matters only in that 0 + -0.0 is 0.0."""
    if is_vector(terms):
        return once(terms, lambda lanes: _total(sequence(lanes), add))
    if any(map(is_whole, terms)):
        return fold("+", terms, add)
    has_floats = bool(terms) and kind_of(own_type(terms[0])) == "f"
    return fold("+", (0, *terms) if has_floats or not terms else terms, add)


def in_long(name: str, *operands: Any) -> Any:
    """An operation for which NumPy takes integers to 64 bits."""
    result = operate(name, *operands)
    is_short = has_kind(result, "iu") and result.type.itemsize == 4
    return with_weakness(result, Mark.LONG) if is_short else result


def _flat(items: Any) -> Any:
    """A vector as it is, or else all the numbers on all axes, as NumPy's reductions take them."""

    def numbers(value: Any) -> list[Any]:
        if is_number(value) or isinstance(value, str):
            return [value]
        return [number for item in sequence(value) for number in numbers(item)]

    if isinstance(items, NewArray):
        items = items.values or translator().allocated(items)
    return items if is_value(items) and not is_number(items) else tuple(numbers(items))


def _of_one_type(items: Any) -> Any:
    """A tuple as the array that NumPy makes of it, where a literal is wider than a narrow type."""
    if not isinstance(items, tuple):
        return items
    dtype = array_type(items)
    if dtype is not boolean and all(map(is_literal, items)):
        return items
    return tuple(with_weakness(promoted(item, dtype), False) for item in items)


def _each(change: Callable[..., Any], items: Any) -> Any:
    return tuple(map(change, items)) if isinstance(items, tuple) else change(items)


def _parts(operands: tuple[Any, ...]) -> list[Any]:
    return [part for each in operands for part in (each if isinstance(each, tuple) else (each,))]


def _rounded_once(reduce: Callable[..., Any], *operands: Any) -> Any:
    """A reduction of vectors or tuples. NumPy adds up 16-bit floats in 32 bits."""
    if scalar_in(common_type(_parts(operands))) is not f16:
        return reduce(*operands)
    return cast(reduce(*(_each(partial(astype, dtype=f32), operand) for operand in operands)), f16)


def any_or_all(name: str, items: Any) -> Any:
    if is_vector(items):
        return ir.Op(name, astype(items, boolean))
    if is_number(items):
        return truth(items)
    if _needs_loop(items):
        has_one = translator().call_library(arrays.has, items, name == "any")
        return has_one if name == "any" else ir.Op("not", has_one)
    found: Any = name == "all"
    join = "and" if found else "or"
    for test in map(truth, reversed(sequence(items))):
        if isinstance(test, bool):
            found = found if test is (name == "all") else test
        else:
            found = test if found is (name == "all") else both(join, test, found)
    return found


def _items(value: Any) -> Any:
    return value if is_value(value) else sequence(value)


def _paired(one: Any, other: Any) -> tuple[Any, Any]:
    """Two vectors, or two tuples of numbers of one length and type."""
    pair = [_items(one), _items(other)]
    if any(map(is_number, pair)):
        raise TypeError("this takes vectors, and not one number: to multiply by that, write *")
    for item in (item for side in pair if isinstance(side, tuple) for item in side):
        if not is_number(item):
            raise TypeError(f"this takes one axis of numbers, not {described(item)}: go row by row")
    if any(map(is_value, pair)):
        return as_vectors(*pair)
    if (count := len(pair[0])) != len(pair[1]):
        raise ValueError(f"the lengths {count} and {len(pair[1])} differ")
    numbers = _of_one_type((*pair[0], *pair[1]))
    return numbers[:count], numbers[count:]


def _pairwise(name: str, one: Any, other: Any) -> Any:
    if isinstance(one, tuple):
        return tuple(map(partial(operate, name), one, other))
    return operate(name, one, other)


def _dot_by_loop(one: Any, other: Any, dtype: Any = None, conjugates: bool = False) -> Any:
    if not all(is_array(side) and not _has_parts(side) for side in (one, other)):
        raise TypeError("this takes two arrays with one axis of numbers: write a loop")
    dtype = dtype or common_type([zero(_element_type(side)) for side in (one, other)])
    first = zero(f32 if dtype is f16 else dtype)
    return cast(translator().call_library(arrays.dot, one, other, first, conjugates), dtype)


def vdot(a: Any, b: Any) -> Any:
    return _dot_by_loop(a, as_view(b), conjugates=True) if _is_complex_array(a) else dot(a, b)


def dot(one: Any, other: Any) -> Any:
    if any(_needs_loop(side) or _is_complex_array(side) for side in (one, other)):
        return _dot_by_loop(as_view(one), as_view(other))
    pair, parts = _paired(one, other), _parts((_items(one), _items(other)))
    if not (kind_of(common_type(_parts(pair))) in "iu" and any(map(is_weak, parts))):
        # Squares are never -0.0, and NumPy adds nothing to a single product.
        add = partial(fold, "+") if one is other or len(sequence(pair[0])) == 1 else _total
        return _rounded_once(lambda *pair: add(_pairwise("*", *pair)), *pair)
    # An array of Python's ints has 64 bits.
    if is_vector(one) or is_vector(other):
        vector, items = (one, other) if is_vector(one) else (other, one)
        return once(vector, lambda lanes: dot(sequence(lanes), items))
    total = fold("+", tuple(map(partial(in_long, "*"), *pair)), in_long)
    # The bounds of narrow data and constants tell whether the total needs them.
    are_bounded = all(max(map(abs, translator().bounds(part))) < 2**31 - 1 for part in parts)
    return in_64_bits(total) if are_bounded else total


def norm(vector: Any) -> Any:
    if _needs_loop(vector):
        is_float = kind_of(_element_type(vector)) == "f"
        return operate("sqrt", _dot_by_loop(vector, vector, None if is_float else float_type()))
    (floats,) = _as_floats(_flat(vector))
    return operate("sqrt", once(floats, lambda v: dot(v, v)))


def distance(p: Any, q: Any) -> Any:
    points = _paired(*_as_floats(_items(p), _items(q)))
    if float_type().itemsize > scalar_in(common_type(_parts(points))).itemsize:
        points = _paired(*(_each(partial(astype, dtype=float), point) for point in points))
    return with_weakness(norm(_pairwise("-", *points)), True)


def _as_floats(*operands: Any) -> list[Any]:
    """Vectors or tuples with their integers as floats."""

    def as_float(value: Any) -> Any:
        if is_literal(value):
            return float(value)
        return astype(value, float) if has_kind(value, "iub") else value

    return [_each(as_float, operand) for operand in operands]
