"""Calls of everything but helpers: casts, Python's builtins, math, NumPy and clraw's own."""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from clraw._core.dtypes import (
    DType,
    Scalar,
    Vector,
    as_shape,
    boolean,
    f16,
    f32,
    f64,
    i32,
    i64,
    u32,
    vec,
)
from clraw._core.structs import Struct
from clraw.lang._ir.expressions import (
    IDS,
    Cast,
    Construct,
    Id,
    LetIn,
    Op,
    Reinterpret,
    Var,
    parts_of,
)
from clraw.lang._ir.making import once, zero
from clraw.lang._ir.node import NOWHERE, Expr, Where
from clraw.lang._ir.operations import FLOAT_FUNCTIONS, FLOAT_PAIRS, RULES
from clraw.lang._ir.places import Atomic
from clraw.lang._ir.statements import Barrier
from clraw.lang._ir.types import Array, is_narrow, kind_of, like, scalar_in, value_type
from clraw.lang._python import intrinsics, literals
from clraw.lang._python.indexing import as_counter, length_of, subscript
from clraw.lang._python.operators import beside, both, choose, counted, fold, operate, rounded, sign
from clraw.lang._python.values import (
    Fresh,
    Method,
    Range,
    Row,
    account,
    captured,
    cast,
    common_type,
    is_literal,
    is_memory,
    is_number,
    is_static,
    is_value,
    promoted,
    truth,
    type_alone,
    typed,
    whole_number,
)

Handler = Callable[..., Any]


def handler_for(callee: Any, where: Where = NOWHERE) -> Handler | None:
    """What translates a call, given its arguments. It is None if a kernel cannot make the call."""
    if isinstance(callee, Method):
        return partial(_METHODS[callee.name], callee.owner)
    if _is_dtype(callee):
        return lambda *args, **named: _construct(value_type(callee), args, named)
    if not callable(callee) or type(callee).__hash__ is None:
        return None
    name, numpy = getattr(callee, "__name__", ""), sys.modules.get("numpy")
    if callee in _OTHERS:
        return _OTHERS[callee]
    if getattr(callee, "__module__", None) == intrinsics.__name__:
        return wraps(callee)(partial(_intrinsic, callee, where))
    if getattr(math, name, None) is callee:
        return _MATH.get(name)
    if numpy and name in _NUMPY and getattr(numpy, name) is callee:
        return _NUMPY[name]
    return _norm if numpy and name == "norm" and numpy.linalg.norm is callee else None


def _is_dtype(callee: Any) -> bool:
    numpy = sys.modules.get("numpy")
    is_numpys = numpy and isinstance(callee, type) and issubclass(callee, numpy.generic)
    return isinstance(callee, DType) or bool(is_numpys)


def _construct(dtype: DType, args: tuple[Any, ...], named: dict[str, Any]) -> Expr:
    if isinstance(dtype, Struct):
        given = dict(zip(dtype.members, args, strict=False))
        if len(args) > len(given) or set(named) - (dtype.members.keys() - given.keys()):
            raise TypeError(f"{dtype} takes each of its members once: {', '.join(dtype.members)}")
        parts = zip(dtype.members, parts_of(dtype), strict=True)
        given |= named
        values = (cast(given[key], it) if key in given else zero(it) for key, it in parts)
        return Construct(dtype, tuple(values))
    if named or (isinstance(dtype, Scalar) and len(args) > 1):
        raise TypeError(f"a cast to {dtype} takes one value")
    if len(args) != 1:
        return cast(args, dtype) if args else zero(dtype)
    return _astype(args[0], dtype) if isinstance(dtype, Scalar) else cast(args[0], dtype)


def _astype(value: Any, dtype: Any) -> Expr:
    result = cast(value, like(type_alone(value), scalar_in(value_type(dtype))))
    # An f32 that was asked for stays one beside an f64.
    return Cast(f32, result) if literals.sources(result) is not None else result


def _python_cast(python_type: type, dtype: Scalar, kinds: str, value: Any) -> Any:
    if is_static(value):
        return python_type(value)
    given = scalar_in(type_alone(value))
    if given.kind in kinds and given.itemsize == 8:
        return value
    is_too_wide = python_type is int and (given is u32 or given.itemsize == 8)
    return _astype(value, i64 if is_too_wide else dtype)


def _intrinsic(callee: Any, where: Where, /, *given: Any, **named: Any) -> Any:
    bound = inspect.signature(callee).bind(*given, **named)
    bound.apply_defaults()
    name, args = callee.__name__, bound.args
    if name in IDS:
        return Id(name, whole_number(args[0], f"the axis of {name}"))
    if name == "barrier":
        return Barrier(where)
    if name == "operation":
        return operate(*args)
    if name in ("shared", "local_array"):
        return _allocate("shared" if name == "shared" else "private", *args)
    array, index, *values = args
    if not (is_memory(array) or isinstance(array, Row)):
        raise TypeError(f"write {name}(array, index, value): got {account(array)} for the array")
    place = subscript(array, index, "", where)
    if isinstance(place, Row):
        raise TypeError(f"{name} needs an index for each axis, as in {name}(array, (i, j), value)")
    operands = tuple(cast(value, type_alone(place)) for value in values)
    return Atomic(name.removeprefix("atomic_"), place, operands)


def _allocate(space: str, shape: Any, dtype: Any = float) -> Fresh:
    lengths = sequence(shape) if isinstance(shape, tuple | Fresh) else (shape,)
    known = [whole_number(length, f"the length of a {space} array") for length in lengths]
    is_typed = space == "shared" or dtype is not float
    return Fresh(Array(dtype, as_shape(known), space), (), is_typed)


def _vector_type(dtype: Any, lanes: Any, *more: Any) -> DType:
    if more or is_number(dtype):
        raise TypeError("vec makes a type: call that for a vector, as in vec(f32, 3)(x, y, z)")
    return vec(dtype, whole_number(lanes, "the number of lanes"))


def _range(*bounds: Any) -> Any:
    for dtype in map(type_alone, bounds):
        if not (isinstance(dtype, Scalar) and dtype.kind in "iub"):
            raise TypeError(f"a range counts in integers, not in {dtype}: write // or i32(...)")
    if all(map(is_static, bounds)) or not 1 <= len(bounds) <= 3:
        return range(*bounds)
    start, stop, step = (0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    if is_literal(step) and not step:
        raise ValueError("the step of a range cannot be 0")
    return Range(*map(as_counter, (start, stop, step)))


def _reversed(items: Any) -> Any:
    if not isinstance(items, Range):
        return items[::-1] if isinstance(items, range) else sequence(items)[::-1]
    if items.step != 1:
        raise TypeError("write this range with a negative step, in place of reversed")
    if kind_of(common_type([items.start, items.stop])) == "u":  # which cannot count down
        return Range(items.start, items.stop, 1, not items.is_reversed)
    return Range(operate("-", items.stop, 1), operate("-", items.start, 1), -1)


def sequence(value: Any) -> tuple[Any, ...]:
    """The items of what has a length that is known at compile time."""
    if isinstance(value, Fresh) and value.type.ndim == 1 and value.values:
        return value.values
    if is_number(value):
        raise TypeError(f"{account(value)} is one number, and has no items: to count, use range")
    if isinstance(value, tuple) or is_static(value):
        return tuple(captured(item, "table") for item in value)
    count = None if isinstance(value, Range) else length_of(value)
    if not isinstance(count, int):
        raise TypeError("the number of items here must be a constant: write a loop over a range")
    return tuple(subscript(value, at, "", NOWHERE) for at in range(count))


def _extreme(name: str, *values: Any) -> Any:
    items = values[0] if len(values) == 1 else values
    return fold(name, _items(items))


def _sum(items: Any, start: Any = None) -> Any:
    is_vector = is_value(items) and not is_number(items)
    terms = counted(items) if is_vector else tuple(map(counted, sequence(items)))
    if start is None:
        return fold("+", terms or (0,))
    return operate("+", start, _sum(terms)) if isinstance(terms, Expr) else _sum((start, *terms))


def _numpy_sum(items: Any) -> Any:
    """Unlike Python's `sum`, this does not wrap at the width of narrow integers."""

    def wide(value: Any) -> Any:
        is_small = isinstance(value, Expr) and kind_of(value.type) in "iu" and is_narrow(value.type)
        return _astype(value, i32) if is_small else value

    return _rounded_once(_sum, _each(wide, _of_one_type(_flat(items))))


def _flat(items: Any) -> Any:
    """A vector as it is, or else all the numbers on all axes, as NumPy's reductions take them."""

    def numbers(value: Any) -> list[Any]:
        if is_number(value) or isinstance(value, str):
            return [value]
        return [number for item in sequence(value) for number in numbers(item)]

    if isinstance(items, Fresh) and items.values:
        items = items.values
    return items if is_value(items) else tuple(numbers(items))


def _of_one_type(items: Any) -> Any:
    """A tuple as the array that NumPy makes of it, where a literal is wider than a narrow type."""
    if not isinstance(items, tuple):
        return items
    dtype = common_type(items)
    if dtype is not boolean and all(map(is_literal, items)):
        return items
    if is_narrow(dtype):
        dtype = common_type(list(map(typed, items)))
    return tuple(promoted(it, dtype) for it in items)


def _each(change: Handler, items: Any) -> Any:
    return tuple(map(change, items)) if isinstance(items, tuple) else change(items)


def _parts(operands: tuple[Any, ...]) -> list[Any]:
    return [part for it in operands for part in (it if isinstance(it, tuple) else (it,))]


def _rounded_once(reduce: Handler, *operands: Any) -> Any:
    """A reduction of vectors or tuples. NumPy adds up 16-bit floats in 32 bits."""
    if scalar_in(common_type(_parts(operands))) is not f16:
        return reduce(*operands)
    return cast(reduce(*(_each(partial(_astype, dtype=f32), it) for it in operands)), f16)


def _any_or_all(name: str, items: Any) -> Any:
    if isinstance(items, Expr) and isinstance(items.type, Vector):
        return Op(name, _astype(items, boolean))
    found: Any = name == "all"
    for test in map(truth, reversed(sequence(items))):
        if isinstance(test, bool):
            found = found if test is (name == "all") else test
        else:
            found = test if found is (name == "all") else both(_JOINS[name], test, found)
    return found


def _items(value: Any) -> Any:
    return value if is_value(value) else sequence(value)


def _paired(one: Any, other: Any) -> tuple[Any, Any]:
    """Two vectors, or two tuples of numbers of one length and type."""
    pair = [_items(one), _items(other)]
    if any(map(is_number, pair)):
        raise TypeError("this takes vectors, and not one number: to multiply by that, write *")
    for item in (item for it in pair if isinstance(it, tuple) for item in it):
        if not is_number(item):
            raise TypeError(f"this takes one axis of numbers, not {account(item)}: go row by row")
    if any(map(is_value, pair)):
        return beside(*pair), beside(*pair[::-1])
    if (count := len(pair[0])) != len(pair[1]):
        raise ValueError(f"the lengths {count} and {len(pair[1])} differ")
    numbers = _of_one_type((*pair[0], *pair[1]))
    return numbers[:count], numbers[count:]


def _pairwise(name: str, one: Any, other: Any) -> Any:
    if isinstance(one, tuple):
        return tuple(map(partial(operate, name), one, other))
    return operate(name, one, other)


def dot(one: Any, other: Any) -> Any:
    return _rounded_once(lambda *pair: fold("+", _pairwise("*", *pair)), *_paired(one, other))


def _norm(vector: Any) -> Any:
    (floats,) = _as_floats(_flat(vector))
    return operate("sqrt", once(floats, lambda it: dot(it, it)))


def _distance(p: Any, q: Any) -> Any:
    points = _paired(*_as_floats(_items(p), _items(q)))
    return _rounded_once(lambda *pair: _norm(_pairwise("-", *pair)), *points)


def _as_floats(*operands: Any) -> list[Any]:
    """Vectors or tuples with their integers as floats, of 64 bits beside an f64."""
    is_wide = any(scalar_in(it.type) is f64 for it in _parts(operands) if isinstance(it, Expr))

    def as_float(value: Any) -> Any:
        if is_literal(value):
            return float(value)
        is_whole = isinstance(value, Expr) and kind_of(value.type) in "iub"
        return _astype(value, f64 if is_wide else f32) if is_whole else value

    return [_each(as_float, it) for it in operands]


def _copy(value: Expr) -> Expr:
    var = Var("copy", value.type)
    return LetIn(var, value, var)


def _log(value: Any, base: Any = None) -> Any:
    if base is None:
        return operate("log", value)
    return operate("/", operate("log", value), operate("log", base))


def _float_power(base: Any, exponent: Any) -> Any:
    if kind_of(type_alone(base)) != "f":
        base = float(base) if is_literal(base) else _astype(base, f32)
    return operate("**", base, exponent)


def _divmod(a: Any, b: Any) -> Any:
    return operate("//", a, b), operate("%", a, b)


def _view(value: Expr, dtype: Any) -> Expr:
    return Reinterpret(like(value.type, scalar_in(value_type(dtype))), value)


def _operators(names: Any) -> dict[str, Handler]:
    """Handlers by their Python name. Where the IR's differs, it comes after a colon."""
    pairs = (name.partition(":") for name in names)
    return {name: _operator(ours or name) for name, _, ours in pairs}


def _operator(name: str) -> Handler:
    if RULES[name].operands == 1:
        return lambda x: operate(name, x)
    return lambda x, y: operate(name, x, y)


_JOINS = {"all": "and", "any": "or"}
_ALIKE: dict[str, Handler] = {
    **_operators([*FLOAT_FUNCTIONS, *FLOAT_PAIRS, "floor", "ceil", "trunc", "isnan", "isinf"]),
    "fabs": lambda x: operate("abs", operate("*", x, 1.0) if kind_of(typed(x).type) != "f" else x),
    "isfinite": lambda x: operate("<", operate("abs", x), math.inf),
    "degrees": lambda x: operate("*", x, 180 / math.pi),
    "radians": lambda x: operate("*", x, math.pi / 180),
}
_MATH: dict[str, Handler] = _ALIKE | {
    "log": _log,
    "pow": _float_power,
    "hypot": lambda x, y, *more: fold("hypot", (x, y, *more)),
    "prod": partial(fold, "*"),
    "dist": _distance,
}
_NUMPY: dict[str, Handler] = _ALIKE | {
    **_operators(f"arc{name}:a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")),
    **_operators(("arctan2:atan2", "absolute:abs", "minimum:min", "maximum:max", "rint")),
    **_operators(("power:**", "floor_divide://", "remainder:%")),
    "round": rounded,
    "sign": sign,
    "square": lambda x: operate("**", x, 2),
    "clip": lambda a, a_min, a_max: operate("min", operate("max", a, a_min), a_max),
    "min": lambda a: fold("min", _of_one_type(_flat(a))),
    "max": lambda a: fold("max", _of_one_type(_flat(a))),
    "where": choose,
    "dot": dot,
    "sum": _numpy_sum,
    "any": partial(_any_or_all, "any"),
    "all": partial(_any_or_all, "all"),
    "zeros": partial(_allocate, "private"),
    "empty": partial(_allocate, "private"),
}
_METHODS: dict[str, Handler] = {
    **_operators(("bit_count", "bit_length")),
    **{name: _NUMPY[name] for name in ("sum", "min", "max", "any", "all", "dot", "clip")},
    "astype": _astype,
    "view": _view,
    "copy": _copy,
}
_OTHERS: dict[Any, Handler] = {
    abs: _operator("abs"),
    pow: _operator("**"),
    min: partial(_extreme, "min"),
    max: partial(_extreme, "max"),
    round: rounded,
    divmod: _divmod,
    sum: _sum,
    any: _NUMPY["any"],
    all: _NUMPY["all"],
    int: partial(_python_cast, int, i32, "iu"),
    float: partial(_python_cast, float, f32, "f"),
    bool: partial(_python_cast, bool, boolean, ""),
    type: type_alone,
    len: length_of,
    range: _range,
    reversed: _reversed,
    tuple: sequence,
    zip: lambda *each, strict=False: tuple(zip(*map(sequence, each), strict=strict)),
    enumerate: lambda items, start=0: tuple(enumerate(sequence(items), start)),
    vec: _vector_type,
    intrinsics.div_euclid: _operator("div_euclid"),
    intrinsics.mod_euclid: _operator("mod_euclid"),
}
