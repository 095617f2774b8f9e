"""What clraw's functions do in a simulation. Each takes the work-item, and then its arguments.

A function that is marked `@simulated` is looked up here by its name. If it is missing, it runs as
it is written.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

from clraw._base.lazy_numpy import np
from clraw._base.messages import describe
from clraw._jit.simulation import casts
from clraw._jit.simulation.numbers import PYTHONS
from clraw._jit.simulation.places import place_of
from clraw._jit.simulation.races import Log, Watched, unit_of
from clraw._jit.simulation.syntax import running
from clraw._jit.simulation.values import Lanes, Value, computed, copied, whole
from clraw._types.dtypes import DType, Scalar, as_shape
from clraw._types.instances import by_name
from clraw._types.structs import Layout, Struct
from clraw.lang._ir.types import value_type

INTRINSICS: dict[str, Callable[..., Any]] = {}


def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    return INTRINSICS.setdefault(function.__name__, function)


def _id(name: str, item: Any, axis: int = 0) -> int:
    numbers: tuple[int, ...] = getattr(item, name)
    if axis not in range(3):
        raise ValueError(f"the axis of {name} is 0, 1 or 2, not {axis!r}")
    if axis >= len(numbers) and name.endswith("id"):
        raise ValueError(f"{name}({axis}) needs a size with that axis, got {item.global_size}")
    return numbers[axis] if axis < len(numbers) else 1


for _name in ("global_id", "local_id", "group_id", "global_size", "group_size"):
    INTRINSICS[_name] = functools.partial(_id, _name)


def construct(dtype: DType, /, *values: Any, **members: Any) -> Any:
    """A call of a type: a cast, or a new vector, matrix or struct."""
    dtype = dtype._laid_out("opencl")
    if isinstance(dtype, Layout):
        return _new_struct(dtype.struct, values, members)
    values = (complex(*values),) if getattr(dtype, "kind", "") == "c" and values[1:] else values
    if members or (isinstance(dtype, Scalar) and len(values) > 1):
        raise TypeError(f"a cast to {dtype} takes one value")
    if isinstance(dtype, Scalar):
        return computed(casts.astype(values[0] if values else 0, dtype.dtype))
    return of_type(values[0] if len(values) == 1 else values or 0, dtype)


def _new_struct(struct: Struct, values: tuple[Any, ...], members: dict[str, Any]) -> Any:
    methods, defaults = (vars(struct).get(name, {}) for name in ("_methods", "_defaults"))
    own = methods.get("__init__")
    made = of_type(defaults | ({} if own else by_name(struct, values, members)), struct)
    if own:
        own(made, *values, **members)
    elif after := methods.get("__post_init__"):
        after(made)
    return made


def of_type(value: Any, dtype: DType, name: str = "the vector") -> Any:
    dtype = dtype._laid_out("opencl")
    return whole(place_of(name, casts.converted(value, dtype), dtype, 0))


def _declared(shape: Any, dtype: Any, name: str) -> tuple[str, DType, tuple[int, ...]]:
    frame, syntax = running()
    name = syntax.name_at.get(frame.f_lineno, name)
    return name, value_type(dtype)._laid_out("opencl"), as_shape(shape)


@intrinsic
def local_array(item: Any, shape: Any, dtype: Any) -> Any:
    name, dtype, shape = _declared(shape, dtype, "local_array")
    return whole(place_of(name, casts.zeros(dtype, shape), dtype, len(shape)))


@intrinsic
def shared(item: Any, shape: Any, dtype: Any) -> Any:
    def make() -> Any:
        name, element, lengths = _declared(shape, dtype, "shared")
        memory, log = np.zeros(math.prod(lengths) * element.itemsize, "u1"), Log(unit_of(element))
        array = Watched(name, memory, element, lengths, log, is_unwritten=True)
        data = casts.laid_over(memory, element, lengths)
        return whole(place_of(name, data, element, len(lengths), array))

    return item.once_in_group(make)


@intrinsic
def barrier(item: Any) -> None:
    item.meet()


def _atomic(name: str, change: Callable[..., Any], array: Any, index: Any, *values: Any) -> Any:
    if not isinstance(array, Value):
        raise TypeError(f"write {name}(array, index, value): got {describe(array)} for the array")
    place = array._places(index)
    if isinstance(place, list) or place.is_array or not isinstance(place.dtype, Scalar):
        raise TypeError(f"{name} needs an index for each axis, as in {name}(array, (i, j), value)")
    operands = [casts.converted(value, place.dtype, place.shape) for value in values]

    def update(at: tuple[int, ...]) -> Any:
        own, needs_old = [operand[at] for operand in operands], name != "atomic_exchange"
        return place.at(at).update(lambda old: change(old, *own), needs_old=needs_old)

    return computed(np.reshape([*map(update, np.ndindex(place.shape))], place.shape))


def _add_atomic(name: str, change: Callable[[Any, Any], Any]) -> None:
    INTRINSICS[name] = lambda item, array, index, value: _atomic(name, change, array, index, value)


for _name in ("add", "sub", "and", "or", "xor"):
    _add_atomic(f"atomic_{_name}", getattr(operator, f"__{_name}__"))
_add_atomic("atomic_min", min)
_add_atomic("atomic_max", max)
_add_atomic("atomic_exchange", lambda old, new: new)


@intrinsic
def atomic_compare_exchange(item: Any, array: Any, index: Any, expected: Any, value: Any) -> Any:
    def change(old: Any, expected: Any, new: Any) -> Any:
        return new if old.tobytes() == expected.tobytes() else old

    return _atomic("atomic_compare_exchange", change, array, index, expected, value)


def _euclid(a: Any, b: Any) -> tuple[Any, Any]:
    if type(a) in PYTHONS and type(b) in PYTHONS:
        return ((a - a % abs(b)) // b, a % abs(b)) if b else (0, 0)
    quotient, remainder = a // b, a % b
    is_below = (remainder < 0).astype(quotient.dtype)  # only where b is negative
    return quotient + is_below, remainder - is_below * b


INTRINSICS["div_euclid"] = lambda item, a, b: _euclid(a, b)[0]
INTRINSICS["mod_euclid"] = lambda item, a, b: _euclid(a, b)[1]


def _extreme(pick: Any, of_lanes: Any) -> Callable[[Any, Any], Any]:
    return lambda a, b: of_lanes(a, b) if Lanes in (type(a), type(b)) else pick(a, b)


smaller, larger = _extreme(min, np.minimum), _extreme(max, np.maximum)
# Over a group, a NaN wins as in NumPy.
_least = _extreme(lambda a, b: b if b != b else min(a, b), np.minimum)
_greatest = _extreme(lambda a, b: b if b != b else max(a, b), np.maximum)


def _running(item: Any, x: Any, join: Callable[[Any, Any], Any]) -> list[Any]:
    """`join` of each work-item's `x` with all before it in the group."""
    x = computed(np.asarray(x)) if isinstance(x, Value) else x  # read on this side of the barrier
    if join is operator.add and type(x) not in (int, float) and np.asarray(x).dtype.kind != "f":
        x = _with_room(x)
    joined: list[Any] = item.meet(x, lambda values: list(itertools.accumulate(values, join)))
    return joined


def _with_room(x: Any) -> Any:
    """An integer or a bool as it is added over a group."""
    if type(x) is bool:
        return int(x)
    return computed(np.asarray(x).astype("i4")) if np.asarray(x).itemsize < 4 else x


INTRINSICS["group_sum"] = lambda item, x: copied(_running(item, x, operator.add)[-1])
INTRINSICS["group_min"] = lambda item, x: copied(_running(item, x, _least)[-1])
INTRINSICS["group_max"] = lambda item, x: copied(_running(item, x, _greatest)[-1])
INTRINSICS["group_scan"] = lambda item, x: copied(_running(item, x, operator.add)[item.position])


@intrinsic
def group_broadcast(caller: Any, /, x: Any, item: Any) -> Any:
    values = caller.meet(copied(x), list)
    at = np.ravel_multi_index(item, caller.group_size) if isinstance(item, tuple) else item
    if not 0 <= at < len(values):
        raise IndexError(f"the work-item {item} is outside a group of {len(values)}")
    return copied(values[at])


@intrinsic
def sample(item: Any, image: Any, *coordinates: Any, sampler: Any = None) -> Any:
    if sampler is None:
        *coordinates, sampler = coordinates  # type: ignore[assignment]
    axes = (
        [
            (_addressed(at, length, sampler.address), weight)
            for at, weight in _taps(x, length, sampler)
        ]
        for x, length in zip(coordinates, image.shape, strict=True)
    )
    place = image._place
    total = np.zeros(place.data.shape[place.ndim :], place.pixel_format.in_kernel.dtype)
    for corner in itertools.product(*axes):
        indices, weights = zip(*corner, strict=True)
        if None not in indices:
            total = total + np.asarray(image[indices]) * math.prod(weights)
    return computed(total)


def _taps(x: Any, length: int, sampler: Any) -> list[tuple[int, float]]:
    """The pixels that one coordinate reads, with their weights."""
    if sampler.filter == "nearest":
        if sampler.address == "mirrored_repeat" and (float(x) + 0.5) % (2 * length) > length:
            return [(math.ceil(float(x) - 0.5), 1)]  # in a reflected copy, ties go the other way
        return [(math.floor(float(x) + 0.5), 1)]
    below = math.floor(x)
    return [(below, 1 - (float(x) - below)), (below + 1, float(x) - below)]


def _addressed(at: int, length: int, address: str) -> int | None:
    """The pixel that stands for one beyond the edge. None stands for zero."""
    if address == "repeat":
        return at % length
    if address == "mirrored_repeat":
        return min(at % (2 * length), (-1 - at) % (2 * length))
    return None if address == "clamp" and not 0 <= at < length else min(max(at, 0), length - 1)
