"""Arguments that are compiled in: when two are the same, and how a plain function becomes one."""

import dataclasses
import dis
import functools
import operator
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

from clraw._types.dtypes import DType
from clraw.lang._python.definition import Helper, define, is_plain_function
from clraw.lang._python.outside import is_numpy
from clraw.lang._python.scopes import words_in_annotations

_EMPTY = object()  # in a cell whose variable has no value yet
_OPERATORS = {
    operator.add: lambda a, b: a + b,
    operator.sub: lambda a, b: a - b,
    operator.mul: lambda a, b: a * b,
    operator.truediv: lambda a, b: a / b,
    operator.floordiv: lambda a, b: a // b,
    operator.mod: lambda a, b: a % b,
    operator.pow: lambda a, b: a**b,
    operator.and_: lambda a, b: a & b,
    operator.or_: lambda a, b: a | b,
    operator.xor: lambda a, b: a ^ b,
    operator.lt: lambda a, b: a < b,
    operator.le: lambda a, b: a <= b,
    operator.gt: lambda a, b: a > b,
    operator.ge: lambda a, b: a >= b,
    operator.eq: lambda a, b: a == b,
    operator.ne: lambda a, b: a != b,
    operator.neg: lambda a: -a,
}


def key_of(value: Any, above: tuple[FunctionType, ...] = ()) -> Any:
    """Equal for constants that compile alike, unlike 1 and 1.0. It may be unhashable, as they may.

    A function may capture anything. What can change is known by its id, and the kernel watches it.
    """
    kind = type(value)
    if isinstance(value, float | complex):  # so that NaN equals itself, and 0.0 differs from -0.0
        return kind, repr(value)
    if isinstance(value, tuple | frozenset):
        keys = (key_of(item, above) for item in value)
        return kind, *(keys if isinstance(value, tuple) else (*keys, value))
    if is_plain_function(value):
        if value in above:
            return above.index(value)
        parts = [key_of(part, (*above, value)) for _, part in _parts_of(value)]
        return value.__code__.co_filename, *parts
    if kind.__hash__ is None:
        return (kind, id(value)) if above else value
    if is_numpy(value):
        return value.dtype, value.tobytes() if value.dtype.kind == "V" else repr(value.item())
    if dataclasses.is_dataclass(kind) and kind.__hash__ is not object.__hash__:
        fields = dataclasses.fields(value)
        return kind, *(key_of(getattr(value, field.name), above) for field in fields)
    return kind, value.name if isinstance(value, DType) else None, value


def probes_of(value: Any, text: str, above: tuple[FunctionType, ...] = ()) -> Iterator[str]:
    """Expressions in `text`. An argument that gives the same objects for all has the same key."""
    if is_plain_function(value) and value not in above:
        for path, part in _parts_of(value):
            yield from probes_of(part, path.format(text), (*above, value))
    elif type(value) is tuple and _has_function(value):
        yield f"type({text})"
        yield f"len({text})"
        for at, item in enumerate(value):
            yield from probes_of(item, f"{text}[{at}]", above)
    else:
        yield text


def _has_function(value: Any) -> bool:
    return any(map(_has_function, value)) if type(value) is tuple else is_plain_function(value)


def _parts_of(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """All that decides what a function does, each after the expression that gives it."""
    yield "{}.__code__", function.__code__
    if function.__code__.co_argcount:
        yield "{}.__defaults__", function.__defaults__
    for name, default in (function.__kwdefaults__ or {}).items():
        yield f"{{}}.__kwdefaults__[{name!r}]", default
    for name, annotation in function.__annotations__.items():
        yield f"{{}}.__annotations__[{name!r}]", annotation
    for at, cell in enumerate(function.__closure__ or ()):
        yield f"{{}}.__closure__[{at}].cell_contents", _contents(cell)
    for name in _globals_in(function.__code__):
        yield f"{{}}.__globals__.get({name!r})", function.__globals__.get(name)


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _EMPTY


@functools.lru_cache(256)
def _globals_in(code: CodeType) -> tuple[str, ...]:
    own = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    inner = (_globals_in(one) for one in code.co_consts if type(one) is CodeType)
    return tuple(dict.fromkeys(sum(inner, (*own,))))


def frozen(value: Any, above: tuple[FunctionType, ...] = ()) -> Any:
    """A constant as a kernel sees it. A plain function is a helper whose values are fixed."""
    if type(value) is tuple:
        return tuple(frozen(item, above) for item in value)
    if type(value) is type(operator.add):
        value = _OPERATORS.get(value, value)
    if not is_plain_function(value):
        return value
    if value in above:
        raise TypeError(f"needs a loop in {value.__name__}, which calls itself as no device can")
    inner, outside = functools.partial(frozen, above=(*above, value)), value.__globals__
    words = words_in_annotations(value)
    names = {name: outside[name] for name in outside if name.startswith("__") or name in words}
    names |= {name: inner(outside[name]) for name in _globals_in(value.__code__) if name in outside}
    captured = map(_contents, value.__closure__ or ())
    cells = tuple(CellType() if one is _EMPTY else CellType(inner(one)) for one in captured)
    copy = FunctionType(value.__code__, names, None, inner(value.__defaults__), cells)
    functools.update_wrapper(copy, value)
    del copy.__wrapped__  # type: ignore[attr-defined]
    copy.__kwdefaults__ = {key: inner(one) for key, one in (value.__kwdefaults__ or {}).items()}
    return Helper(define(copy, None))
