"""Matrices: taking them apart, putting them together, and operations entry by entry."""

from collections.abc import Callable, Sequence
from typing import Any

from clraw._types.dtypes import Scalar
from clraw._types.matrices import SIDES, Mat
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import is_repeatable
from clraw.lang._ir.types import LANES, Matrix, is_narrow, same, value_type, with_lanes
from clraw.lang._python import indexing
from clraw.lang._python.casts import cast, described, own_type, promoted, whole_number
from clraw.lang._python.operators import operate
from clraw.lang._python.promotion import array_type
from clraw.lang._python.values import (
    Method,
    NewArray,
    Span,
    is_array,
    is_matrix,
    is_number,
    is_static,
    is_value,
    is_vector,
)
from clraw.lang._python.views import as_selection, is_place, is_selection, numbers_in, selected
from clraw.lang._python.weak import translator, with_weakness

METHODS = "astype copy clip sum min max any all dot mean prod trace transpose diagonal"


def shared(value: Any) -> Any:
    """A value that can be written more than once."""
    is_cheap = not isinstance(value, ir.Expr) or is_repeatable(value)
    return value if is_cheap else translator().evaluated(value)


def numbers_of(value: Any) -> Any:
    """A number, a list of them, or a list of such rows. Each may be written only once."""
    if is_number(value):
        return value
    if is_matrix(value):
        return _rows_of(value if type(value) is ir.Construct else shared(value))
    if is_vector(value):
        if type(value) is ir.Construct and len(value.values) == value.type.count:
            return list(value.values)
        return numbers_in(shared(value))
    if isinstance(value, NewArray) and value.type.ndim == 2 and value.values:
        return _in_rows(value.values, value.type.shape[1])
    if isinstance(value, NewArray) and not value.values:
        value = translator().allocated(value)
    if not (is_array(value) or isinstance(value, tuple | NewArray | range)):
        raise TypeError(f"this needs real numbers, a vector or a matrix, not {described(value)}")
    items = [numbers_of(item) for item in indexing.sequence(value)]
    if len(set(map(shape_of, items))) != 1:
        raise ValueError("this needs rows of one length")
    return items


def _rows_of(matrix: ir.Expr) -> list[list[Any]]:
    return _in_rows(numbers_in(matrix), matrix.type.shape[1])


def _in_rows(entries: Sequence[Any], columns: int) -> list[list[Any]]:
    return [list(entries[at : at + columns]) for at in range(0, len(entries), columns)]


def shape_of(numbers: Any) -> tuple[int, ...]:
    return (len(numbers), *shape_of(numbers[0])) if type(numbers) is list and numbers else ()


def flat(numbers: Any) -> list[Any]:
    return [x for item in numbers for x in flat(item)] if type(numbers) is list else [numbers]


def each(change: Callable[[Any], Any], numbers: Any) -> Any:
    return [each(change, item) for item in numbers] if type(numbers) is list else change(numbers)


def transposed(rows: list[list[Any]]) -> list[list[Any]]:
    return [list(column) for column in zip(*rows, strict=True)]


def made_of(numbers: Any, scalar: Any = None) -> Any:
    """The number, vector or matrix that NumPy would make of them."""
    shape, entries = shape_of(numbers), flat(numbers)
    if not shape:
        return numbers
    scalar = scalar or array_type(entries)
    dtype: Any
    if len(shape) == 1 and shape[0] in LANES:
        dtype = with_lanes(scalar, shape[0])
    elif len(shape) == 2 and set(shape) <= set(SIDES) and not is_narrow(scalar):
        dtype = value_type(Mat(scalar, *shape))
    else:
        raise TypeError(
            f"{scalar} of the shape {shape} is no vector, and no matrix, which has 2 to 4 rows and "
            "columns of 32-bit or 64-bit numbers: use clraw.local_array, and write a loop"
        )
    return ir.Construct(dtype, tuple(promoted(entry, scalar) for entry in entries))


def as_matrix(value: Any, dtype: Matrix) -> ir.Expr:
    """A number fills it, and a vector is every row, as when NumPy stores them."""
    if isinstance(value, ir.Expr) and same(value.type, dtype):
        return value
    if is_array(value) and not is_static(shape := indexing.shape_of(value)) and len(shape) == 2:
        for length, wanted in zip(shape, dtype.shape, strict=True):
            translator().require_equal(length, wanted, f"this array lacks the shape of {dtype}")
        rows = (indexing.item_at(value, at, ir.NOWHERE) for at in range(dtype.shape[0]))
        columns = range(dtype.shape[1])
        value = tuple(tuple(indexing.item_at(r, at, ir.NOWHERE) for at in columns) for r in rows)
    numbers = numbers_of(value)
    if shape_of(numbers) not in (dtype.shape, dtype.shape[1:] if is_vector(value) else (), ()):
        rows_of = "{} rows of {} numbers".format(*dtype.shape)
        raise TypeError(f"{dtype} needs a list of {rows_of}, and got the shape {shape_of(numbers)}")
    entries = _broadcast(each(lambda x: cast(x, dtype.scalar), numbers), dtype.shape)
    return ir.Construct(dtype, tuple(entries))


def _broadcast(numbers: Any, shape: tuple[int, ...]) -> list[Any]:
    """One number for each place of a shape, in row-major order."""
    if shape_of(numbers) == shape:
        return flat(numbers)

    def spread(item: Any, lengths: tuple[int, ...]) -> list[Any]:
        if not lengths:
            return [item]
        items = item if len(shape_of(item)) == len(lengths) else [item]
        if len(items) not in (1, lengths[0]):
            raise ValueError(f"the shape {shape_of(numbers)} cannot be broadcast to {shape}")
        return [x for at in range(lengths[0]) for x in spread(items[at % len(items)], lengths[1:])]

    return spread(each(shared, numbers), shape)


def each_entry(apply: Callable[..., Any], *values: Any, **named: Any) -> Any:
    """A function of numbers, with NumPy's broadcasting. Other arguments are passed on."""
    operands = [_operand(value) for value in values]
    shapes = list(map(shape_of, operands))
    axes = range(-max(map(len, shapes)), 0)
    shape = tuple(max(one[axis] for one in shapes if len(one) >= -axis) for axis in axes)
    if not shape or len(shape) > 2:
        for value in values:
            own_type(value)
        raise TypeError(f"this takes numbers, and not {' and '.join(map(described, values))}")
    columns = zip(*(_broadcast(operand, shape) for operand in operands), strict=True)
    results = [apply(*numbers, **named) for numbers in columns]

    def made(entries: Sequence[Any]) -> Any:
        return made_of(_in_rows(entries, shape[1]) if shape[1:] else list(entries))

    is_several = isinstance(results[0], tuple)
    return tuple(map(made, zip(*results, strict=True))) if is_several else made(results)


def _operand(value: Any) -> Any:
    if is_array(value) and not is_small(value):
        own_type(value)
    has_numbers = isinstance(value, tuple) or not is_static(value)
    return numbers_of(value) if has_numbers else value


def is_small(array: Any) -> bool:
    """Whether an array or a view of one could be a vector or a matrix."""
    shape, element = indexing.shape_of(array), indexing.as_row(array).array.type.element
    fits = is_static(shape) and set(shape) <= set(SIDES if shape[1:] else LANES)
    return fits and len(shape) <= 2 and type(element) is Scalar


def attribute(value: Any, name: str) -> Any:
    matrix = value if is_matrix(value) else made_of(numbers_of(value))
    rows, columns = matrix.type.shape
    known = {"shape": (rows, columns), "size": rows * columns, "ndim": 2}
    if name in known or name == "dtype":
        return known.get(name, matrix.type.scalar)
    if name in ("T", "mT"):
        whole = _addressable(matrix)
        return _part_of(value, made_of(transposed(_rows_of(whole))))
    if name in METHODS.split():
        return Method(name, matrix)
    hint = f": write np.linalg.{name[:3]}(m)" if name[:3] in ("det", "inv") else ""
    raise AttributeError(f"{matrix.type} has no attribute {name!r}{hint}")


def _addressable(matrix: ir.Expr) -> ir.Expr:
    """A matrix whose entries can be taken one by one. One that lies somewhere stays there."""
    if type(matrix) is ir.Construct:
        return matrix
    fixed: ir.Expr = translator().repeatable(matrix) if is_place(matrix) else shared(matrix)
    return fixed


def _part_of(whole: Any, part: Any) -> Any:
    """A store to the part reaches the whole, if that can be stored to."""
    is_stored = is_place(whole) or is_selection(whole) or is_array(whole)
    if is_stored and type(part) in (ir.Construct, ir.Select):
        return as_selection(part, whole)
    is_entry = is_stored or not isinstance(part, ir.Var | ir.Access)
    return with_weakness(part if is_entry else ir.Cast(part.type, part), False)


def subscript(matrix: ir.Expr, key: Any, name: str, where: ir.Where) -> Any:
    keys = key if isinstance(key, tuple) else (key,)
    if any(one is Ellipsis for one in keys):
        rest = tuple(one for one in keys if one is not Ellipsis)
        keys = (slice(None), *rest) if keys[0] is Ellipsis and len(rest) == 1 else rest
    if len(keys) > 2:
        raise IndexError(f"{matrix.type} takes 2 indices, and got {len(keys)}")
    row, column = (*keys, slice(None), slice(None))[:2]
    name = name if name not in ("", "table") else "the matrix"
    pick_row = picker(row, matrix.type.shape[0], f"the rows of {name}", where)
    pick_column = picker(column, matrix.type.shape[1], f"the columns of {name}", where)
    rows = _rows_of(_addressable(matrix))
    return _part_of(matrix, made_of(pick_row([pick_column(entries) for entries in rows])))


def store(put: Callable[..., None], place: Any, index: Any, value: Any) -> None:
    """To a selection, or to its lane `index`. `put` stores to one place."""
    emit, block = translator().variables.emit, translator().variables.block
    if index is not None:
        place = picker(index, place.type.count, "", ir.NOWHERE, is_checked=True)(numbers_in(place))

    def store_part(part: Any, item: ir.Expr) -> None:
        if isinstance(part := selected(part), ir.Construct):
            for inner, number in zip(part.values, numbers_in(item), strict=True):
                store_part(inner, number)
        elif isinstance(part, ir.Select):
            with block() as then:
                store_part(part.then, item)
            with block() as otherwise:
                store_part(part.otherwise, item)
            emit(ir.If(part.condition, tuple(then), tuple(otherwise)))
        else:
            put(part, None, item)

    store_part(place, translator().evaluated(cast(value, place.type), always=True))


def picker(
    key: Any, count: int, name: str, where: ir.Where, is_checked: bool = False
) -> Callable[[list[Any]], Any]:
    """What takes an item of a list. An index that varies becomes a choice, and needs no memory."""
    if isinstance(key, slice):
        return lambda items: items[key]
    if is_static(key) or isinstance(key, ir.Const | Span) or not is_value(key):
        if not -count <= (at := whole_number(key, "this index of a matrix")) < count:
            raise IndexError(f"the index {at} is outside an axis of length {count}")
        return lambda items: items[at]
    index = translator().evaluated(
        key if is_checked else indexing.checked_index(count, key, name, where)
    )

    def pick(items: Sequence[Any]) -> Any:
        if type(found := items[-1]) is list:
            return list(map(pick, zip(*items, strict=True)))
        for at in reversed(range(count - 1)):
            found = ir.Select(operate("==", index, at), items[at], found)
        return found

    return pick
