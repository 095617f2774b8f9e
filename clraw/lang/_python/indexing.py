"""Subscripts and attributes: elements, slices, lanes, members and shapes."""

from functools import partial
from typing import Any

from clraw._base.messages import suggestion
from clraw._types.dtypes import DType, Scalar, Vector
from clraw._types.structs import Struct
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import lane, once
from clraw.lang._ir.types import LANES, Array, Matrix, kind_of, lanes_of, public_type, scalar_in
from clraw.lang._python.casts import described, typed, whole_number
from clraw.lang._python.exact import as_integer
from clraw.lang._python.operators import choose, fold, operate
from clraw.lang._python.outside import attribute_of, is_numpy, item_of, result_of
from clraw.lang._python.promotion import table_of
from clraw.lang._python.slices import count_of, cut_of, narrowed, position, width_of
from clraw.lang._python.values import (
    Field,
    Method,
    NewArray,
    Range,
    Row,
    Span,
    captured,
    has_kind,
    is_array,
    is_complex,
    is_instance,
    is_matrix,
    is_memory,
    is_number,
    is_outside,
    is_overloaded,
    is_static,
    is_vector,
)
from clraw.lang._python.views import swizzle
from clraw.lang._python.weak import translator

_OF_ANY = ("astype", "view", "copy", "clip", "sum", "min", "max", "any", "all", "dot")
_OF_COMPLEX = ("real", "imag", "conjugate", "conj")
_METHODS = (*_OF_ANY, "bit_count", "bit_length")


def subscript(base: Any, key: Any, name: str, where: ir.Where) -> Any:
    """`base[key]`. A table that this makes of a tuple is called `name`."""
    if isinstance(base, NewArray) and base.type.ndim == 1:
        base = base.values
    if isinstance(key, str) and (field := _field(base, key)):
        return field
    if is_array(base):
        return _select(as_row(base), _as_tuple(key), where)
    if isinstance(base, Field):
        return _in_field(base, _as_tuple(key), where)
    if is_vector(base):
        return _lanes(base, key, name, where)
    if isinstance(base, ir.Expr) and isinstance(base.type, Struct):
        first, *rest = _as_tuple(key) or (None,)
        if isinstance(first, str) and first in base.type.members and not is_matrix(base):
            return _further(attribute(base, first), tuple(rest), where)
        if is_overloaded(base) or isinstance(first, str):
            return translator().overloads.subscript(base, key, name, where)
    if not (isinstance(base, tuple) or (is_static(base) and hasattr(base, "__getitem__"))):
        hint = ": a call has parentheses" if callable(base) else ""
        raise TypeError(f"{described(base)} takes no index{hint}")
    key = key.value if isinstance(key, ir.Const) else key
    base = _in_tuples(base, name) if is_numpy(base) and not is_static(key) else base
    if isinstance(base, tuple | range) and not is_static(key):
        if _are_computed(base) and not isinstance(key, tuple):
            index = translator().evaluated(checked_index(len(base), key, name, where))
            return _chosen(base, index)
        return _looked_up(tuple(base), _as_tuple(key), name, where)
    if not is_static(key):
        raise TypeError(f"{described(base)} takes a constant key: for one that varies, use a tuple")
    try:
        return captured(item_of(base, key), name)
    except KeyError:
        raise LookupError(f"there is no key {key!r} in {described(base)}") from None
    except IndexError:
        raise IndexError(f"the index {key} is outside {described(base)}") from None


def _in_tuples(array: Any, name: str) -> Any:
    return tuple(_in_tuples(item, name) for item in array) if array.shape else captured(array, name)


def _are_computed(items: Any) -> bool:
    """Whether these are single values, of which some are known only on the device."""
    if any(isinstance(item, tuple) or is_array(item) for item in items):
        return False
    nodes = (node for item in items if isinstance(item, ir.Expr) for node in item.walk())
    return any(type(node) not in (ir.Const, ir.Construct) for node in nodes)


def _chosen(items: Any, index: ir.Expr) -> Any:
    """An item by conditionals, which keep it in registers where an array would not be."""
    found = items[-1]
    for at in reversed(range(len(items) - 1)):
        found = choose(operate("==", index, at), items[at], found)
    return found


def _looked_up(items: tuple[Any, ...], keys: tuple[Any, ...], name: str, where: ir.Where) -> Any:
    """Constants at an index that varies. Vectors and structs get a table for each part."""
    first: Any = items
    while isinstance(first, tuple) and first:
        first = next(filter(is_complex, first), first[0])
    if not (type(first) is ir.Construct or type(first) is complex):
        return _select(Row(table_of(items, name), ()), keys, where)
    if not isinstance(items[0], tuple):  # so that it is checked only once
        keys = translator().evaluated(checked_index(len(items), keys[0], name, where)), *keys[1:]
    return translator().overloads.looked_up(
        items, keys, partial(_looked_up, name=name, where=where)
    )


def _further(part: Any, keys: tuple[Any, ...], where: ir.Where) -> Any:
    return subscript(part, keys if keys[1:] else keys[0], "", where) if keys else part


def _field(array: Any, name: str) -> Field | None:
    element = as_row(array).array.type.element if is_array(array) else None
    has_member = isinstance(element, Struct) and name in element.members
    return Field(array, name) if has_member and not isinstance(element, Matrix) else None


def _in_field(field: Field, keys: tuple[Any, ...], where: ir.Where) -> Any:
    ndim = len(shape_of(field.array))
    part = _select(as_row(field.array), keys[:ndim], where)
    part = Field(part, field.name) if is_array(part) else attribute(part, field.name)
    return _further(part, keys[ndim:], where)


def _as_tuple(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def as_row(array: Any) -> Row:
    return array if isinstance(array, Row) else Row(array, ())


def as_view(value: Any) -> Any:
    """A slice that was taken to be a vector, as a view. All else is left as it is."""
    if not (isinstance(value, ir.Load) and ir.is_slice(last := value.indices[-1])):
        return value
    stop = operate("+", last.base, last.lanes)
    return Row(
        value.array, (*value.indices[:-1], cut_of(Span(last.base, stop), _lengths(value.array)[-1]))
    )


def _select(row: Row, keys: tuple[Any, ...], where: ir.Where) -> Any:
    """Index or slice the axes that a view has left."""
    if not row.indices and all(map(is_number, keys)):
        return _element(row.array, keys, where)
    array, left = row.array, list(_one_for_each_axis(row, keys))
    chosen = [narrowed(old, left.pop(0)) if _is_cut(old) and left else old for old in row.indices]
    for key in left:
        is_slice = isinstance(key, slice | Span) and len(chosen) < array.type.ndim
        if is_slice and not _is_vector_slice(array, chosen, key):
            key = cut_of(key, _lengths(array)[len(chosen)])
        chosen.append(key)
    return _element(array, tuple(chosen), where)


def _one_for_each_axis(row: Row, keys: tuple[Any, ...]) -> tuple[Any, ...]:
    """The keys with `...` written out, and with a vector's lanes if it has one for each axis."""
    ndim = row.array.type.ndim - sum(not _is_cut(old) for old in row.indices)
    if len(keys) == 1 and has_kind(keys[0], "iu") and lanes_of(keys[0].type) == ndim > 1:
        whole = translator().evaluated(keys[0])
        return tuple(lane(whole, at) for at in range(ndim))
    dots = [at for at, key in enumerate(keys) if key is Ellipsis]
    for at in dots[:1]:
        skipped = ndim + axes_in(row.array.type.element) - len(keys) + 1
        keys = *keys[:at], *[slice(None)] * skipped * bool(keys[at + 1 :]), *keys[at + 1 :]
    for key in keys[:ndim]:
        if isinstance(key, str):
            raise TypeError(f"an array takes an index first, and then a member, as in a[i].{key}")
        if key is None or key is Ellipsis or isinstance(key, NewArray | tuple) or is_array(key):
            raise TypeError(f"an index is one integer, as in a[i] or a[i, j], not {described(key)}")
    return keys


def axes_in(element: Any) -> int:
    """Those that NumPy shows for one element."""
    return 2 if isinstance(element, Matrix) else int(isinstance(element, Vector))


def _is_cut(index: Any) -> bool:
    return type(index) is tuple


def _is_vector_slice(array: ir.Expr, before: list[Any], key: slice | Span) -> bool:
    """Whether a slice is a vector: it has as many numbers as one can, side by side."""
    dtype, width = array.type, width_of(key)
    is_last = len(before) == dtype.ndim - 1 and not any(map(_is_cut, before))
    if not (is_last and width in LANES and type(dtype) is Array and type(dtype.element) is Scalar):
        return False
    end = key.stop if isinstance(key, slice) else width
    return bool(end <= (dtype.shape[-1] or end))


def item_at(array: Any, at: Any, where: ir.Where) -> Any:
    """`array[at]`, for an index that is known to be below the length, and not negative."""
    row = as_row(array)
    indices = list(row.indices)
    for axis, index in enumerate(indices):
        if _is_cut(index):
            indices[axis] = position(index, at)
            return _element(row.array, tuple(indices), where)
    return _element(row.array, (*indices, at), where)


def _element(array: ir.Expr, keys: tuple[Any, ...], where: ir.Where) -> Any:
    ndim = array.type.ndim
    if len(keys) < ndim or any(map(_is_cut, keys[:ndim])):
        if len(keys) > ndim:
            raise TypeError(f"a slice of {array.type} takes no index of a lane: write a loop")
        # A row's indices must pass as an element's.
        probe = [0 if _is_cut(key) else key for key in keys] + [0] * (ndim - len(keys))
        if is_vector(_element(array, tuple(probe), where)) and any(map(is_vector, keys)):
            raise TypeError("a vector of indices gives no view: write a loop")
        return Row(array, keys)
    if len(keys) > ndim and not _takes_index(array.type.element, keys[ndim]):
        hint = f": annotate it as Array[T, {len(keys)}]" if array.type.space == "global" else ""
        raise TypeError(f"{array.type} takes {ndim} indices, and got {len(keys)}{hint}")
    indices = tuple(_index(array, axis, key) for axis, key in enumerate(keys[:ndim]))
    if isinstance(array, ir.Table) and all(isinstance(index, ir.Const) for index in indices):
        at = 0
        for index, length in zip(indices, array.shape, strict=True):
            at = at * length + whole_number(index, "an index")
        return array.values[at]
    return _further(ir.Load(array, indices, where), keys[ndim:], where)


def _takes_index(dtype: Any, key: Any) -> bool:
    return isinstance(key, str) or bool(axes_in(dtype)) or not isinstance(dtype, DType)


def _index(array: ir.Expr, axis: int, key: Any) -> ir.Expr:
    if isinstance(key, slice | Span):
        start = _index(array, axis, 0 if key.start is None else key.start)
        return ir.Ramp(start, ir.Const(start.type, 1), width_of(key) or 0)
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
    if is_static(key) or isinstance(key, ir.Const | Span):
        at = whole_number(key, "the index of a lane")
        return ir.Shuffle(vector, (at + count if -count <= at < 0 else at,))
    return picked(vector, lane_index(vector, key, name, where))


def picked(vector: ir.Expr, key: ir.Expr) -> ir.Expr:
    def pick(whole: ir.Expr, index: ir.Expr) -> Any:
        return _chosen([lane(whole, at) for at in range(vector.type.count)], index)

    return once(vector, lambda whole: once(key, lambda index: pick(whole, index)))


def lane_index(vector: ir.Expr, key: Any, name: str, where: ir.Where) -> ir.Expr:
    name = name if name != "table" and name else "the vector"
    return checked_index(vector.type.count, key, name, where)


def checked_index(count: int, key: Any, name: str, where: ir.Where) -> ir.Expr:
    """An index that varies, looked up in a table of the lanes so that bounds checks see it."""
    if not has_kind(key := as_integer(key), "iu") or is_vector(key):
        raise TypeError(f"this index must be an integer, and got {described(key)}")
    return ir.Load(table_of(tuple(range(count)), name), (key,), where)


def _lengths(array: ir.Expr) -> tuple[Any, ...]:
    return tuple(length or ir.Extent(array, axis) for axis, length in enumerate(array.type.shape))


def shape_of(array: Any) -> tuple[Any, ...]:
    row = as_row(array)
    counts = (index[2] for index in row.indices if _is_cut(index))
    return *counts, *_lengths(row.array)[len(row.indices) :]


def length_of(value: Any) -> Any:
    if is_array(value):
        return shape_of(value)[0]
    if isinstance(value, NewArray):
        return value.type.shape[0]
    if isinstance(value, Range):
        return count_of(value.start, value.stop, value.step)
    if is_vector(value):
        return value.type.count
    if is_matrix(value):
        return value.type.shape[0]
    if is_instance(value):
        return translator().overloads.operate("len", value)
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


def elements_of(array: Any) -> tuple[Any, ...]:
    """Those of an array or view whose shape is constant, in row-major order."""
    if not is_array(array):
        return (array,)
    return tuple(element for item in sequence(array) for element in elements_of(item))


def copy_of(array: Any) -> NewArray:
    shape = shape_of(array)
    if not (is_static(shape) and all(shape)):
        raise TypeError("a copy needs a constant shape: assign to a slice of a large enough array")
    whole = as_row(array).array
    dtype = Array(whole.type.element, shape, "private")
    return NewArray(dtype, elements_of(array), is_typed=not translator().is_list(whole))


def attribute(base: Any, name: str) -> Any:
    if is_static(base):
        return captured(attribute_of(base, name), name)
    if is_array(base):
        return _of_array(base, name)
    value = typed(base)
    if is_overloaded(value) or (name in _OF_COMPLEX and type(value.type) is Scalar):
        return translator().overloads.attribute(value, name)
    if name == "copy" and name not in getattr(value.type, "members", ()):
        return Method(name, value)
    if isinstance(value.type, Struct):
        return member(value, name)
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


def member(struct: ir.Expr, name: str) -> ir.Expr:
    """That of a constant is a constant."""
    part = ir.Member(struct, name)
    if is_outside(struct) and not is_memory(part):
        return dict(zip(struct.type.members, struct.children, strict=True))[name]  # type: ignore[no-any-return]
    return part


def _of_array(base: Any, name: str) -> Any:
    shape, element = shape_of(base), as_row(base).array.type.element
    known = {"shape": shape, "size": fold("*", shape), "ndim": len(shape)}
    known["dtype"] = public_type(element)
    if name in known:
        return known[name]
    if name in ("sum", "mean", "min", "max", "dot", "any", "all", "copy"):
        return Method(name, base)
    if field := _field(base, name):
        return field
    if name == "T" and is_overloaded(base):
        return translator().overloads.attribute(base, name)
    raise AttributeError(f"an array has {', '.join(known)} and elements, but no {name!r}")
