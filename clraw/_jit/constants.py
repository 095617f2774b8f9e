"""Arguments that are compiled in: how a launch tests one, and how a function becomes one."""

import functools
import operator
from collections.abc import Iterator
from types import CellType, FunctionType
from typing import Any

from clraw.lang._python.definition import Helper, define, is_plain_function
from clraw.lang._python.keys import EMPTY, contents, globals_in, parts_of
from clraw.lang._python.scopes import words_in_annotations

_OPERATORS = {
    operator.abs: lambda a: abs(a),
    operator.pos: lambda a: +a,
    operator.truth: lambda a: bool(a),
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
    operator.not_: lambda a: not a,
    operator.invert: lambda a: ~a,
    operator.lshift: lambda a, b: a << b,
    operator.rshift: lambda a, b: a >> b,
    operator.matmul: lambda a, b: a @ b,
}


def probes_of(value: Any, text: str, above: tuple[FunctionType, ...] = ()) -> Iterator[str]:
    """Expressions in `text`. An argument that gives the same objects for all has the same key."""
    if is_plain_function(value) and value not in above:
        for path, part in parts_of(value):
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
    names |= {name: inner(outside[name]) for name in globals_in(value.__code__) if name in outside}
    captured = map(contents, value.__closure__ or ())
    cells = tuple(CellType() if one is EMPTY else CellType(inner(one)) for one in captured)
    copy = FunctionType(value.__code__, names, None, inner(value.__defaults__), cells)
    functools.update_wrapper(copy, value)
    del copy.__wrapped__  # type: ignore[attr-defined]
    copy.__kwdefaults__ = {key: inner(one) for key, one in (value.__kwdefaults__ or {}).items()}
    return Helper(define(copy, None))
