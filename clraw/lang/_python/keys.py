"""When two constants are the same, so that one translation serves for both."""

import dataclasses
import dis
import functools
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, NoneType
from typing import Any

from clraw._types.dtypes import DType
from clraw.lang._python.definition import is_plain_function
from clraw.lang._python.outside import is_numpy

EMPTY = object()  # in a cell whose variable has no value yet


class _Identity:
    """Equal only for one object, which it keeps alive."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __hash__(self) -> int:
        return id(self._value)

    def __eq__(self, other: object) -> bool:
        return type(other) is _Identity and other._value is self._value


def key_of(
    value: Any, objects: list[Any] | None = None, above: tuple[FunctionType, ...] = ()
) -> Any:
    """Equal for constants that compile alike, unlike 1 and 1.0.

    Equal objects may differ in what a kernel reads, so each is known by its identity. Given
    `objects`, they go by equality and join that list, for the caller to compare. The key is then
    unhashable if the value is. A function may capture anything.
    """
    kind = type(value)
    if kind in (NoneType, bool, int, str, bytes):
        return kind, value
    if kind in (float, complex, range, slice):  # so NaN equals itself, and 0.0 differs from -0.0
        return kind, repr(value)
    if is_numpy(value) and (objects is None or kind.__hash__ is not None):
        return kind, value.shape, value.dtype, value.tobytes()
    if isinstance(value, DType):
        return kind, value.name, value
    if kind is tuple:
        return kind, *(key_of(item, objects, above) for item in value)
    if objects is None or (above and kind.__hash__ is None):
        return _Identity(value)
    if is_plain_function(value):
        if value in above:
            return above.index(value)
        keys = [key_of(part, objects, (*above, value)) for _, part in parts_of(value)]
        return value.__code__.co_filename, *keys
    if kind is not CodeType:
        objects.append(value)
    if isinstance(value, float | complex):
        return kind, repr(complex(value))
    if isinstance(value, tuple | frozenset):
        return kind, *(key_of(item, objects, above) for item in value)
    if dataclasses.is_dataclass(kind) and kind.__hash__ not in (None, object.__hash__):
        fields = (getattr(value, field.name) for field in dataclasses.fields(value))
        return kind, *(key_of(field, objects, above) for field in fields)
    return kind, value


def parts_of(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """All that decides what a function does, each after the expression that gives it."""
    yield "{}.__code__", function.__code__
    if function.__code__.co_argcount:
        yield "{}.__defaults__", function.__defaults__
    for name, default in (function.__kwdefaults__ or {}).items():
        yield f"{{}}.__kwdefaults__[{name!r}]", default
    for name, annotation in function.__annotations__.items():
        yield f"{{}}.__annotations__[{name!r}]", annotation
    for at, cell in enumerate(function.__closure__ or ()):
        yield f"{{}}.__closure__[{at}].cell_contents", contents(cell)
    for name in globals_in(function.__code__):
        yield f"{{}}.__globals__.get({name!r})", function.__globals__.get(name)


def contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return EMPTY


@functools.lru_cache(256)
def globals_in(code: CodeType) -> tuple[str, ...]:
    own = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    inner = (globals_in(one) for one in code.co_consts if type(one) is CodeType)
    return tuple(dict.fromkeys(sum(inner, (*own,))))
