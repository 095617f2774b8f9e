"""The arithmetic of slices and ranges. A cut is a slice's `(start, step, count)` on one axis."""

import functools
from typing import Any

from clraw._types.dtypes import i32, u32, u64
from clraw._types.values import integer_range
from clraw.lang import _ir as ir
from clraw.lang._ir.types import kind_of
from clraw.lang._python.casts import cast, described, own_type, promoted
from clraw.lang._python.exact import as_integer
from clraw.lang._python.operators import both, choose, operate
from clraw.lang._python.promotion import promotion
from clraw.lang._python.values import Span, has_kind, is_literal, is_number, is_static
from clraw.lang._python.weak import is_weak, translator, with_weakness

Cut = tuple[Any, Any, Any]
_LONGEST = 2**31 - 1


def width_of(key: slice | Span) -> int | None:
    """The constant by which the ends of a slice differ, as in `i - 1 : i + 2`, if there is one."""
    if key.step is not None or key.stop is None:
        return None
    if isinstance(key, slice):
        return key.stop - (key.start or 0) if 0 <= (key.start or 0) < key.stop else None
    (one, first), (other, last) = _split_offset(key.start), _split_offset(key.stop)
    return last - first if isinstance(one, ir.Expr) and _are_alike(one, other) else None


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


def cut_of(key: slice | Span, length: Any) -> Cut:
    """A slice of an axis, with its bounds clamped as Python does."""
    start, stop, step = (x if x is None else _as_int(x) for x in (key.start, key.stop, key.step))
    step = 1 if step is None else step
    if is_literal(step) and not step:
        raise ValueError("the step of a slice cannot be 0")
    if is_static((start, stop, step, length)):
        picked = range(length)[start:stop:step]
        return picked.start, picked.step, len(picked)
    step = translator().nonzero(step, "the step of a slice cannot be 0")
    lowest = _by_sign(step, -1, 0)
    ends = lowest, plus(length, lowest)
    first = _by_sign(step, *ends[::-1]) if start is None else _clamped(start, length, *ends)
    last = _by_sign(step, *ends) if stop is None else _clamped(stop, length, *ends)
    first = _kept(first)
    return first, step, _kept(_short_count(first, last, step))


def count_of(start: Any, stop: Any, step: Any) -> Any:
    """The length of a range. Its ends may be further apart than their type can count."""
    dtype: Any = functools.reduce(promotion, map(own_type, (start, stop, step)))
    unsigned, most = u64 if dtype.itemsize == 8 else u32, integer_range(dtype)[1]
    ends = *translator().bounds(start), *translator().bounds(stop)
    if max(ends) - min(ends) < most or (_is(start, 0) and _is(step, 1)):
        return _short_count(start, stop, step)
    start, stop, step = map(_kept, (start, stop, step))
    low, high = _by_sign(step, stop, start), _by_sign(step, start, stop)
    first, last, stride = (cast(promoted(x, dtype), unsigned) for x in (low, high, step))
    count = operate("-", last, first)
    if not (_is(step, 1) or _is(step, -1)):
        stride = _by_sign(step, operate("neg", stride), stride)
        count = operate("+", operate("//", operate("-", count, 1), stride), 1)
    count = choose(operate("<", low, high), count, 0)
    count = translator().within(count, 0, most, f"this range has too many items for an {dtype}")
    return with_weakness(cast(count, dtype), True)


def _short_count(start: Any, stop: Any, step: Any) -> Any:
    distance = stop if _is(start, 0) else operate("-", stop, start)
    if _is(step, 1):
        return distance if translator().bounds(distance)[0] >= 0 else operate("max", distance, 0)
    whole_steps = operate("//", operate("+", distance, _by_sign(step, 1, -1)), step)
    return operate("max", operate("+", whole_steps, 1), 0)


def narrowed(cut: Cut, key: Any) -> Any:
    """The index or the cut of an array's axis that `key` picks from a cut of it."""
    if isinstance(key, slice | Span):
        start, step, count = cut_of(key, cut[2])
        return _kept(position(cut, start)), _kept(_times(cut[1], step)), count
    index, count = _as_int(key), cut[2]
    if is_static((index, count)):
        if not -count <= index < count:
            raise IndexError(f"the index {index} is outside a slice of length {count}")
        return position(cut, index % count)

    def is_inside(at: ir.Expr) -> ir.Expr:
        inside: ir.Expr = both("and", operate(">=", at, 0), operate("<", at, count))
        return inside

    index = _by_sign(index, plus(count, index), index)
    held = translator().checked(index, is_inside, "this index is outside its slice")
    return position(cut, index if is_literal(index) else held)


def position(cut: Cut, index: Any) -> Any:
    """Where an item of a cut lies on its axis."""
    start, step, _ = cut
    return operate("-", start, index) if _is(step, -1) else plus(start, _times(index, step))


def plus(a: Any, b: Any) -> Any:
    return b if _is(a, 0) else a if _is(b, 0) else operate("+", a, b)


def _times(a: Any, b: Any) -> Any:
    return b if _is(a, 1) or _is(b, 0) else a if _is(b, 1) or _is(a, 0) else operate("*", a, b)


def _is(value: Any, number: int) -> bool:
    return is_literal(value) and value == number


def _by_sign(value: Any, if_negative: Any, otherwise: Any) -> Any:
    least, most = translator().bounds(value)
    if least >= 0 or most < 0:
        return if_negative if most < 0 else otherwise
    return choose(operate("<", value, 0), if_negative, otherwise)


def _clamped(bound: Any, length: Any, lowest: Any, highest: Any) -> Any:
    if _is(bound, 0) and _is(lowest, 0):
        return 0
    from_end = operate("max", plus(length, bound), lowest)
    return _by_sign(bound, from_end, operate("min", bound, highest))


def _kept(value: Any) -> Any:
    return value if isinstance(value, ir.Id | ir.Extent) else translator().evaluated(value)


def _as_int(value: Any) -> Any:
    """An index or bound as Python's int. One that is too large for any axis stays so."""
    value = as_integer(value.value if isinstance(value, ir.Const) else value)
    if type(value) is int:
        return max(-_LONGEST, min(value, _LONGEST))
    if not (is_number(value) and has_kind(value, "iu")):
        raise TypeError(f"a slice counts in integers, not in {described(value)}: write i32(...)")
    if value.type.itemsize == 8 or (value.type.itemsize == 4 and kind_of(value.type) == "u"):
        value = operate("min", value, _LONGEST)
        value = operate("max", value, -_LONGEST) if kind_of(value.type) == "i" else value
    is_ready = value.type is i32 and is_weak(value) is True
    return _kept(value if is_ready else with_weakness(cast(value, i32), True))
