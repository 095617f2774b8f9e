"""Subscripts and attributes: elements, slices, lanes, members and shapes."""

from dataclasses import dataclass
from typing import Any

from clraw._base.messages import suggestion
from clraw._types.dtypes import DType, Vector
from clraw._types.structs import Struct
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import lane, once
from clraw.lang._ir.types import LANES, kind_of, scalar_in
from clraw.lang._python.casts import described, typed, whole_number
from clraw.lang._python.exact import as_integer
from clraw.lang._python.operators import choose, fold, operate
from clraw.lang._python.outside import attribute_of, item_of, result_of
from clraw.lang._python.promotion import table_of
from clraw.lang._python.values import (
    Method,
    NewArray,
    Range,
    Row,
    captured,
    has_kind,
    is_memory,
    is_number,
    is_static,
    is_vector,
)
from clraw.lang._python.views import swizzle

_OF_ANY = ("astype", "view", "copy", "clip", "sum", "min", "max", "any", "all", "dot")
_METHODS = (*_OF_ANY, "bit_count", "bit_length")
SLICE_ADVICE = "a slice of an array is a vector, written as a[i : i + 4] with 2, 3, 4, 8 or 16"


@dataclass(frozen=True)
class Span:
    """The slice `start : start + count`, where only the device knows the start."""

    start: Any
    count: int


def span(start: Any, stop: Any) -> Span:
    """A slice whose ends differ by a constant, such as `i - 1 : i + 2`."""
    (one, first), (other, last) = _split_offset(start), _split_offset(stop)
    if not (isinstance(one, ir.Expr) and _are_alike(one, other)):
        raise TypeError(SLICE_ADVICE)
    return Span(start, last - first)


def _split_offset(value: Any) -> tuple[Any, int]:
    if ir.is_op(value, "+", "-") and kind_of(value.type) in "iu":
        left, right = value.args
        if type(left) is ir.Const and value.name == "+":
            left, right = right, left
        if isinstance(right, ir.Const):
            rest, offset = _split_offset(left)
            return rest, offset + (right.value if value.name == "+" else -right.value)
    return value, 0


def _are_alike(one: Any, other: Any) -> bool:
    if one is other or type(one) is not type(other) or type(one) is ir.Var:
        return one is other
    if type(one) is tuple:
        return len(one) == len(other) and all(map(_are_alike, one, other))
    if not isinstance(one, ir.Expr):
        return type(one) is ir.Where or bool(one == other)
    return all(_are_alike(getattr(one, name), getattr(other, name)) for name in one.__match_args__)


def subscript(base: Any, key: Any, name: str, where: ir.Where) -> Any:
    """`base[key]`. A table that this makes of a tuple is called `name`."""
    if isinstance(base, NewArray) and base.type.ndim == 1:
        base = base.values
    if isinstance(base, Row):
        return _element(base.array, (*base.indices, *_as_tuple(key)), where)
    if is_memory(base):
        return _element(base, _as_tuple(key), where)
    if is_vector(base):
        return _lanes(base, key, name, where)
    if isinstance(base, ir.Expr) and isinstance(base.type, Struct) and isinstance(key, str):
        return ir.Member(base, key)
    if not (isinstance(base, tuple) or (is_static(base) and hasattr(base, "__getitem__"))):
        hint = ": a call has parentheses" if callable(base) else ""
        raise TypeError(f"{described(base)} takes no index{hint}")
    key = key.value if isinstance(key, ir.Const) else key
    if isinstance(base, tuple | range) and not is_static(key):
        return _element(table_of(tuple(base), name), _as_tuple(key), where)
    if not is_static(key):
        raise TypeError(f"{described(base)} takes a constant key: for one that varies, use a tuple")
    try:
        return captured(item_of(base, key), name)
    except KeyError:
        raise LookupError(f"there is no key {key!r} in {described(base)}") from None
    except IndexError:
        raise IndexError(f"the index {key} is outside {described(base)}") from None


def _as_tuple(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def _element(array: ir.Expr, keys: tuple[Any, ...], where: ir.Where) -> Any:
    ndim = array.type.ndim
    for key in keys[:ndim]:
        if isinstance(key, str):
            raise TypeError(f"an array takes an index first, and then a member, as in a[i].{key}")
        if key is None or key is Ellipsis or isinstance(key, NewArray) or is_memory(key):
            raise TypeError(f"an index is one integer, as in a[i] or a[i, j], not {described(key)}")
    if len(keys) < ndim:
        # Its shape would be wrong for a slice, so a row's indices must pass as an element's.
        _element(array, keys + (0,) * (ndim - len(keys)), where)
        return Row(array, keys)
    if len(keys) > ndim and not _takes_index(array.type.element):
        hint = f": annotate it as Array[T, {len(keys)}]" if array.type.space == "global" else ""
        raise TypeError(f"{array.type} takes {ndim} indices, and got {len(keys)}{hint}")
    indices = tuple(_index(array, axis, key) for axis, key in enumerate(keys[:ndim]))
    if isinstance(array, ir.Table) and all(isinstance(index, ir.Const) for index in indices):
        at = 0
        for index, length in zip(indices, array.shape, strict=True):
            at = at * length + whole_number(index, "an index")
        return array.values[at]
    element = ir.Load(array, indices, where)
    rest = keys[ndim:]
    return subscript(element, rest[0] if len(rest) == 1 else rest, "", where) if rest else element


def _takes_index(dtype: Any) -> bool:
    return isinstance(dtype, Vector) or not isinstance(dtype, DType)


def _index(array: ir.Expr, axis: int, key: Any) -> ir.Expr:
    if isinstance(key, slice):
        is_plain = key.step is None and key.stop is not None and 0 <= (key.start or 0) < key.stop
        key = Span(key.start or 0, key.stop - (key.start or 0) if is_plain else 0)
    if isinstance(key, Span):
        if key.count not in LANES:
            raise TypeError(SLICE_ADVICE)
        start = _index(array, axis, key.start)
        return ir.Ramp(start, ir.Const(start.type, 1), key.count)
    number, length = key.value if isinstance(key, ir.Const) else key, array.type.shape[axis]
    if type(number) is int:
        if length and not -length <= number < length:
            raise IndexError(f"the index {number} is outside an axis of length {length}")
        if length and number < 0:
            return typed(length + number)
    return typed(as_integer(key))


def _lanes(vector: ir.Expr, key: Any, name: str, where: ir.Where) -> Any:
    count = vector.type.count
    if isinstance(key, slice):
        return ir.Shuffle(vector, tuple(range(count)[key]))
    if is_static(key) or isinstance(key, ir.Const):
        at = whole_number(key, "the index of a lane")
        return ir.Shuffle(vector, (at + count if -count <= at < 0 else at,))
    return picked(vector, lane_index(vector, key, name, where))


def picked(vector: ir.Expr, key: ir.Expr) -> ir.Expr:
    def pick(whole: ir.Expr, index: ir.Expr) -> Any:
        found = lane(whole, vector.type.count - 1)
        for at in reversed(range(vector.type.count - 1)):
            found = choose(operate("==", index, at), lane(whole, at), found)
        return found

    return once(vector, lambda whole: once(key, lambda index: pick(whole, index)))


def lane_index(vector: ir.Expr, key: Any, name: str, where: ir.Where) -> ir.Expr:
    """An index that varies, looked up in a table of the lanes so that bounds checks see it."""
    if not has_kind(key := as_integer(key), "iu") or is_vector(key):
        raise TypeError(f"the index of a lane is an integer, and got {described(key)}")
    lanes = table_of(
        tuple(range(vector.type.count)), name if name != "table" and name else "the vector"
    )
    return ir.Load(lanes, (key,), where)


def shape_of(array: ir.Expr) -> tuple[Any, ...]:
    return tuple(length or ir.Extent(array, axis) for axis, length in enumerate(array.type.shape))


def length_of(value: Any) -> Any:
    if isinstance(value, Row):
        return shape_of(value.array)[len(value.indices)]
    if is_memory(value):
        return shape_of(value)[0]
    if is_vector(value):
        return value.type.count
    if not (is_static(value) or isinstance(value, tuple)):
        raise TypeError(f"{described(value)} has no length")
    return result_of(len, value)


def sequence(value: Any) -> tuple[Any, ...]:
    """The items of what has a length that is known at compile time."""
    if isinstance(value, NewArray) and value.type.ndim == 1 and value.values:
        return value.values
    if is_number(value):
        raise TypeError(f"{described(value)} is one number, and has no items: to count, use range")
    if isinstance(value, tuple) or is_static(value):
        return tuple(captured(item, "table") for item in result_of(tuple, value))
    count = None if isinstance(value, Range) else length_of(value)
    if not isinstance(count, int):
        raise TypeError("the number of items here must be a constant: write a loop over a range")
    return tuple(subscript(value, at, "", ir.NOWHERE) for at in range(count))


def attribute(base: Any, name: str) -> Any:
    if is_static(base):
        return captured(attribute_of(base, name), name)
    if is_memory(base) or isinstance(base, Row):
        return _of_array(base, name)
    value = typed(base)
    if name == "copy" and name not in getattr(value.type, "members", ()):
        return Method(name, value)
    if isinstance(value.type, Struct):
        return ir.Member(value, name)
    if name == "dtype":
        return scalar_in(value.type)
    if name in _METHODS:
        return Method(name, value)
    for letters in ("xyzw", "rgba") if isinstance(value.type, Vector) else ():
        if set(name) <= set(letters):
            return swizzle(value, tuple(map(letters.index, name)))
    hint = suggestion(name, _METHODS if kind_of(value.type) in "iu" else _OF_ANY)
    hint = ": write np.linalg.norm(v)" if name in ("length", "norm") else hint
    raise AttributeError(f"{value.type} has no attribute {name!r}{hint}")


def _of_array(base: Any, name: str) -> Any:
    array, skipped = (base.array, len(base.indices)) if isinstance(base, Row) else (base, 0)
    shape, element = shape_of(array)[skipped:], array.type.element
    known = {"shape": shape, "size": fold("*", shape), "ndim": len(shape), "dtype": element}
    if name in known:
        return known[name]
    if name in ("sum", "min", "max", "dot"):
        return Method(name, base)
    if isinstance(element, Struct) and name in element.members:
        raise AttributeError(f"an array takes an index first, and then a member, as in a[i].{name}")
    raise AttributeError(f"an array has {', '.join(known)} and elements, but no {name!r}")
