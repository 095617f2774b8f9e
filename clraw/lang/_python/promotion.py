"""The type that several values share: as operands, as an array's items, or in one variable."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clraw._types.dtypes import DType, Scalar, Vector, boolean, f32, f64, i32, scalar_of
from clraw._types.matrices import Mat
from clraw.lang import _ir as ir
from clraw.lang._bounds.intervals import spanning
from clraw.lang._ir.types import (
    Compound,
    Matrix,
    complex_of,
    is_narrow,
    kind_of,
    lanes_of,
    same,
    scalar_in,
    value_type,
    with_lanes,
)
from clraw.lang._python.casts import for_integer, own_type, promoted, short_name
from clraw.lang._python.exact import exact_limit
from clraw.lang._python.values import has_kind, is_literal, is_number
from clraw.lang._python.weak import (
    Mark,
    Mixed,
    Weakness,
    float_type,
    is_weak,
    is_whole,
    marked,
    translator,
    with_weakness,
)

_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2}


@dataclass(slots=True, unsafe_hash=True)
class Kind:
    """A type, and whether its values are Python's own numbers."""

    dtype: DType
    is_weak: Weakness = False

    def var(self, name: str) -> ir.Var:
        return marked(ir.Var(name, self.dtype), self.is_weak)


def kind_held(value: Any) -> Kind:
    return Kind(own_type(value), Mark.UNBOUNDED if _is_infinite(value) else is_weak(value))


def _is_infinite(value: Any) -> bool:
    return type(value) is float and math.isinf(value)


def is_exact(value: Any) -> bool:
    """Whether a Python float is sure to hold all the digits of an integer."""
    if is_whole(value):
        return is_weak(value) is Mark.ROUNDED
    return max(map(abs, translator().bounds(value))) <= exact_limit(float_type())


def whole_mark(values: Sequence[Any]) -> Mark | None:
    """The Mark for a choice among some values, if it is a float, and they are all integers."""
    floats = [value for value in values if kind_of(own_type(value)) == "f"]
    are_numbers = all(isinstance(own_type(value), Scalar) for value in values)
    if not (floats and are_numbers and all(is_whole(x) or _is_infinite(x) for x in floats)):
        return None
    if any(kind_held(value).is_weak is Mark.UNBOUNDED for value in floats):
        return Mark.UNBOUNDED
    is_plain = all(is_whole(value) or is_literal(value) for value in values)
    return Mark.ROUNDED if is_plain and all(map(is_exact, values)) else Mark.COMPUTED


def _order(dtype: DType) -> tuple[int, int]:
    return _RANKS[scalar_in(dtype).kind], scalar_in(dtype).itemsize


def common_type(values: Sequence[Any]) -> DType:
    """NumPy 2's result type, except that a kernel with no f64 gets none."""
    if (shared := _only_type(values)) and not is_narrow(shared):
        return shared
    if compounds := [dtype for dtype in map(own_type, values) if isinstance(dtype, Compound)]:
        return _common_compound(compounds[0], values)
    strong = [own_type(value) for value in values if not is_weak(value)]
    weak = max((own_type(value) for value in values if is_weak(value)), key=_order, default=None)
    found = functools.reduce(promotion, strong) if strong else weak or own_type(False)
    if weak and _order(weak)[0] > _order(found)[0]:
        return with_lanes(scalar_in(weak), lanes_of(found))
    is_half = kind_of(found) == "f" and is_narrow(found)
    if is_half and any(has_kind(value, "if") and is_weak(value) for value in values):
        return with_lanes(f32, lanes_of(found))  # an f16 cannot even hold most ids
    return found


def _common_compound(first: Compound, values: Sequence[Any]) -> DType:
    """Complex numbers and matrices are promoted as the numbers in them are."""
    numbers = []
    for value in values:
        if type(dtype := own_type(value)) is not Scalar:
            if not (isinstance(dtype, Compound) and dtype.members.keys() == first.members.keys()):
                raise TypeError(f"{first} and {dtype} cannot be mixed")
            value = Kind(dtype.scalar, is_weak(value)).var("number")
        numbers.append(value)
    scalar = scalar_in(common_type(numbers))
    return (
        value_type(Mat(scalar, *first.shape)) if isinstance(first, Matrix) else complex_of(scalar)
    )


def _only_type(values: Sequence[Any]) -> Scalar | None:
    """The type of some numbers, if they all have the same one."""
    first = None
    for value in values:
        dtype = own_type(value) if is_number(value) else None
        if type(dtype) is not Scalar or dtype is not (first := first or dtype):
            return None
    return first


def promotion(one: DType, other: DType) -> DType:
    if same(one, other):
        return one
    lanes = {lanes_of(one), lanes_of(other)} - {1}
    if len(lanes) > 1 or not all(isinstance(dtype, Scalar | Vector) for dtype in (one, other)):
        raise TypeError(f"{one} and {other} cannot be mixed")
    lower, higher = sorted(map(scalar_in, (one, other)), key=_order)
    return with_lanes(_scalar_promotion(lower, higher), max(lanes, default=1))


def _scalar_promotion(lower: Scalar, higher: Scalar) -> Scalar:
    if lower.kind in ("b", higher.kind):
        return higher
    if higher.kind == "f":
        if lower.itemsize < higher.itemsize or higher is f64:
            return higher
        return f32 if lower.itemsize < 4 else float_type()
    signed, unsigned = (lower, higher) if lower.kind == "i" else (higher, lower)
    if signed.itemsize > unsigned.itemsize:
        return signed
    if unsigned.itemsize == 8 or signed is i32:
        casts = f"{short_name(signed)}(...) or {short_name(unsigned)}(...)"
        raise TypeError(f"mixing {signed} and {unsigned} needs a cast: write {casts}")
    return scalar_of("i", 2 * unsigned.itemsize)


def array_type(values: Sequence[Any]) -> DType:
    """The result type once NumPy has made an array of a tuple, whose numbers are weak no longer."""
    dtype = common_type(values)
    if not (is_narrow(dtype) or kind_of(dtype) == "f"):
        return dtype
    own = (own_type(value) for value in values if is_weak(value))
    return functools.reduce(promotion, own, dtype)


def joined(values: Sequence[Any]) -> Kind:
    """What can hold any one of some values unchanged, as a variable or `x if c else y` must."""
    dtype, weak = common_type(values), [value for value in values if is_weak(value)]
    if dtype is boolean:
        return Kind(dtype, is_weak(values[0]) if len(set(map(is_weak, values))) == 1 else None)
    if mark := whole_mark(values):
        return Kind(dtype, mark)
    if len(weak) == len(values):
        return Kind(dtype, True)
    if not isinstance(dtype, Scalar):
        return Kind(dtype, Mark.CHECKED if Mark.CHECKED in map(is_weak, values) else False)
    larger = [value for value in weak if not _holds(dtype, value)]
    if not larger:
        return Kind(dtype, _integer_mark(values, dtype) if dtype.kind in "iu" else False)
    if dtype.kind == "f":  # beside an f32, this is narrowed again without loss
        return Kind(promotion(float_type(), dtype), is_weak=True)
    return Kind(functools.reduce(promotion, [dtype, *map(own_type, larger)]))


def _integer_mark(values: Sequence[Any], dtype: Scalar) -> Weakness:
    """For a choice among NumPy's integers, and Python's that fit their type."""
    marks = {is_weak(value) for value in values}
    if not is_narrow(dtype):
        return Mark.LONG if marks - {True} == {Mark.LONG} else False
    ends = [end for bounds in map(python_bounds, values) if bounds for end in bounds]
    return Mark.CHECKED if Mark.CHECKED in marks else bool(ends) and Mixed(spanning(*ends))


def python_bounds(value: Any) -> tuple[int, int] | None:
    """The bounds of an integer on the paths where it is Python's, if there are any."""
    weakness = is_weak(value)
    if isinstance(weakness, Mixed):
        return weakness.bounds
    return translator().bounds(value) if weakness or weakness is None else None


def _holds(dtype: Scalar, value: Any) -> bool:
    own, number = scalar_in(own_type(value)), value if is_literal(value) else None
    if dtype.kind != "f":
        return dtype.itemsize >= own.itemsize or (number is not None and ir.fits(number, dtype))
    if own.kind == "b" or dtype.itemsize >= float_type().itemsize:
        return True
    if number is None:
        return False
    return is_narrow(dtype) or ir.rounded_to(dtype, number) == number or math.isnan(number)


def held(value: Any, dtype: DType) -> ir.Expr:
    """A value as a type that `joined` has given. An unsigned one cannot hold a negative int."""
    value = for_integer(value, dtype)
    if kind_of(dtype) == "u" and has_kind(value, "i") and is_weak(value):
        message = f"a negative int does not fit {scalar_in(dtype)}: cast one of the two"
        value = translator().within(value, 0, math.inf, message)
    return promoted(value, dtype)


def table_of(values: tuple[Any, ...], name: str) -> ir.Table:
    """Nested tuples of constants as an array, for an index that only the device knows."""
    shape, items = [len(values)], list(values)
    while items and all(isinstance(item, tuple) for item in items):
        shape.append(len(items[0]))
        items = [item for row in items for item in row]
    if len(items) != math.prod(shape) or not all(
        is_literal(item) or type(item) is ir.Const for item in items
    ):
        raise TypeError(
            "only a tuple of constants, in rows of one length, takes an index that varies: "
            "use a list or clraw.local_array"
        )
    kind = joined(items)
    constants = tuple(with_weakness(promoted(item, kind.dtype), kind.is_weak) for item in items)
    return marked(ir.Table(name, constants, tuple(shape)), kind.is_weak)
