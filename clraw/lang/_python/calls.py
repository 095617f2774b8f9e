"""Calls of everything but helpers: casts, Python's builtins, math, NumPy and clraw's own."""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from clraw._core.dtypes import DType, Scalar, Vector, as_shape, boolean, f32, i32, i64, u32, vec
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
from clraw.lang._ir.node import Expr, Where
from clraw.lang._ir.operations import FLOAT_FUNCTIONS, FLOAT_PAIRS, RULES
from clraw.lang._ir.places import ATOMICS, Atomic
from clraw.lang._ir.statements import Barrier
from clraw.lang._ir.types import Array, is_narrow, kind_of, like, scalar_in, value_type
from clraw.lang._python import intrinsics, literals
from clraw.lang._python.indexing import as_counter, length_of, subscript
from clraw.lang._python.operators import both, choose, counted, fold, operate, rounded, sign
from clraw.lang._python.values import (
    Fresh,
    Method,
    Range,
    account,
    captured,
    cast,
    common_type,
    is_literal,
    is_memory,
    is_static,
    truth,
    type_alone,
    typed,
    whole_number,
)

Handler = Callable[..., Any]


def call(callee: Any, args: list[Any], named: dict[str, Any], where: Where) -> Any:
    if isinstance(callee, Method):
        return _METHODS[callee.name](callee.owner, *args, **named)
    if _is_dtype(callee):
        return _construct(value_type(callee), args, named)
    name = getattr(callee, "__name__", "")
    if name and getattr(intrinsics, name, None) is callee and name not in RULES:
        bound = inspect.signature(getattr(intrinsics, name)).bind(*args, **named)
        bound.apply_defaults()
        return _intrinsic(name, bound.args, where)
    handler = _handler(callee, name)
    if handler is None:
        raise TypeError(_refusal(callee, name))
    try:
        return handler(*args, **named)
    except TypeError:
        _check_count(name, handler, args, named)
        raise


def _check_count(name: str, handler: Handler, args: list[Any], named: dict[str, Any]) -> None:
    try:
        inspect.signature(handler).bind(*args, **named)
    except TypeError as error:
        raise TypeError(f"in a kernel, {name}() is called wrongly: {error}") from None


def _is_dtype(callee: Any) -> bool:
    numpy = sys.modules.get("numpy")
    is_numpys = numpy and isinstance(callee, type) and issubclass(callee, numpy.generic)
    return isinstance(callee, DType) or bool(is_numpys)


def _handler(callee: Any, name: str) -> Handler | None:
    if getattr(math, name, None) is callee:
        return _MATH.get(name)
    numpy = sys.modules.get("numpy")
    if numpy and name in _NUMPY and getattr(numpy, name) is callee:
        return _NUMPY[name]
    if numpy and name == "norm" and numpy.linalg.norm is callee:
        return _norm
    return _OTHERS.get(callee) if callable(callee) else None


def _refusal(callee: Any, name: str) -> str:
    if callee is print:
        return "a kernel cannot print: store the value in an array, or assert something of it"
    if inspect.isfunction(callee) and not callee.__module__.startswith(("numpy", "clraw")):
        return f"a kernel can call {name} once it is marked with @clraw.function"
    if not callable(callee) or not name:
        return f"a kernel cannot call {account(callee)}: helpers are marked with @clraw.function"
    return f"a kernel cannot call {name}: write it as a @clraw.function, or work it out beforehand"


def _construct(dtype: DType, args: list[Any], named: dict[str, Any]) -> Expr:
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
        return cast(tuple(args), dtype) if args else zero(dtype)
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


def _intrinsic(name: str, args: tuple[Any, ...], where: Where) -> Any:
    if name in IDS:
        return Id(name, whole_number(args[0], f"the axis of {name}"))
    if name == "barrier":
        return Barrier(where)
    if name == "operation":
        return operate(*args)
    if name.removeprefix("atomic_") not in ATOMICS:
        return _allocate("shared" if name == "shared" else "private", *args)
    array, index, *values = args
    if not is_memory(array):
        raise TypeError(f"write {name}(array, index, value): got {account(array)} for the array")
    place = subscript(array, index, "", where)
    operands = tuple(cast(value, type_alone(place)) for value in values)
    return Atomic(name.removeprefix("atomic_"), place, operands)


def _allocate(space: str, shape: Any, dtype: Any = float) -> Fresh:
    lengths = shape if isinstance(shape, tuple) else (shape,)
    known = [whole_number(length, f"the length of a {space} array") for length in lengths]
    is_typed = space == "shared" or dtype is not float
    return Fresh(Array(dtype, as_shape(known), space), (), is_typed)


def _range(*bounds: Any) -> Any:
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
    if isinstance(value, tuple) or is_static(value):
        return tuple(captured(item, "table") for item in value)
    count = None if isinstance(value, Range) else length_of(value)
    if not isinstance(count, int):
        raise TypeError("the number of items here must be a constant: write a loop over a range")
    return tuple(subscript(value, at, "", Where()) for at in range(count))


def _extreme(name: str, *values: Any) -> Any:
    items = values[0] if len(values) == 1 else values
    return fold(name, sequence(items) if is_memory(items) else items)


def _sum(items: Any, start: Any = None) -> Any:
    terms = counted(items) if _is_value(items) else tuple(map(counted, sequence(items)))
    if start is None:
        return fold("+", terms or (0,))
    return operate("+", start, _sum(terms)) if isinstance(terms, Expr) else _sum((start, *terms))


def _numpy_sum(items: Any) -> Any:
    """Unlike Python's `sum`, this does not wrap at the width of narrow integers."""

    def wide(value: Any) -> Any:
        is_small = isinstance(value, Expr) and kind_of(value.type) in "iu" and is_narrow(value.type)
        return _astype(value, i32) if is_small else value

    return _sum(wide(items) if _is_value(items) else tuple(map(wide, sequence(items))))


def _is_value(items: Any) -> bool:
    return isinstance(items, Expr) and not is_memory(items)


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


def dot(one: Any, other: Any) -> Any:
    return fold("+", operate("*", one, other))


def _norm(vector: Any) -> Any:
    return operate("sqrt", once(_as_float(vector), lambda it: dot(it, it)))


def _as_float(value: Any) -> Any:
    is_whole = isinstance(value, Expr) and kind_of(value.type) in "iub"
    return _astype(value, f32) if is_whole else value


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
    "dist": lambda p, q: _norm(operate("-", _as_float(p), _as_float(q))),
}
_NUMPY: dict[str, Handler] = _ALIKE | {
    **_operators(f"arc{name}:a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")),
    **_operators(("arctan2:atan2", "absolute:abs", "minimum:min", "maximum:max", "rint")),
    **_operators(("power:**", "floor_divide://", "remainder:%")),
    "round": rounded,
    "sign": sign,
    "square": lambda x: operate("**", x, 2),
    "clip": lambda x, least, most: operate("min", operate("max", x, least), most),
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
    **{name: partial(fold, name) for name in ("min", "max")},
    **{name: _NUMPY[name] for name in ("sum", "any", "all", "dot")},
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
    vec: vec,
    intrinsics.div_euclid: _operator("div_euclid"),
    intrinsics.mod_euclid: _operator("mod_euclid"),
}
