"""A helper's arguments: which are passed on the device, and which are built into the helper."""

import ast
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from clraw.lang._ir.node import Expr
from clraw.lang._ir.types import Array, Image, kind_of, same, value_type
from clraw.lang._python.casts import as_annotated, at_least, described, own_type
from clraw.lang._python.definition import Definition
from clraw.lang._python.indexing import as_view, shape_of
from clraw.lang._python.values import NewArray, Row, captured, is_literal, is_memory, is_static
from clraw.lang._python.weak import Weakness, is_weak, is_whole


@dataclass(frozen=True)
class Passed:
    """Stands for a value or a private array that is passed on the device."""

    name: str
    type: Any
    is_weak: Weakness


def bind(
    definition: Definition, args: Sequence[Any], named: dict[str, Any]
) -> tuple[dict[str, Any], tuple[Expr, ...]]:
    """Each parameter as the helper sees it, and the value of every Passed among them."""
    try:
        bound = definition.signature.bind(*args, **named)
    except TypeError as error:
        raise TypeError(f"{definition.name} is called wrongly: {error}") from None
    bound.apply_defaults()
    inside, passed = {}, list[Expr]()
    for name, param in definition.parameters.items():
        value = _as_annotated(definition, param, captured(bound.arguments[name], name))
        is_indexed = isinstance(value, NewArray) and _needs_array(definition, name, value)
        inside[name] = _split(name, value, passed, is_indexed)
    return inside, tuple(passed)


def _as_annotated(definition: Definition, param: ast.arg, value: Any) -> Any:
    wanted = definition.annotation(param.arg, param.annotation)
    if isinstance(wanted, Array | Image):
        value = as_view(value)
        array = value.array if type(value) is Row else value
        given: Any = array.type if is_memory(array) or type(array) is NewArray else None
        if type(given) is type(wanted) and same(given.element, wanted.element):
            ndim = len(shape_of(value)) if type(value) is Row else given.ndim
            if ndim == wanted.ndim:
                return value
    elif not is_value_type(wanted):
        return value
    elif wanted is float or (wanted is int and not _is_float(value)):
        return at_least(value, wanted)
    else:
        wanted = value_type(wanted)
        is_many = isinstance(value, tuple | NewArray)
        if is_many or kind_of(wanted) == "f" or not _is_float(value):
            return as_annotated(value, wanted)
    raise TypeError(f"{definition.name} needs {wanted} for {param.arg!r}, got {described(value)}")


def _is_float(value: Any) -> bool:
    return kind_of(own_type(value)) == "f" and not is_whole(value)


def is_value_type(annotation: Any) -> bool:
    try:
        value_type(annotation)
    except TypeError:
        return False
    return True


def _needs_array(definition: Definition, name: str, items: NewArray) -> bool:
    """Whether a helper uses a list in a way that a tuple would not do for."""
    uses = [use for _, use in definition.mentions.with_parents(name) if type(use) is ast.Subscript]
    if any(type(use.ctx) is ast.Store for use in uses):
        return True
    return not (is_static(items.values) or all(type(use.slice) is ast.Constant for use in uses))


def _split(name: str, value: Any, passed: list[Expr], is_indexed: bool = False) -> Any:
    """An argument as the helper sees it. What must be passed on the device joins `passed`."""
    if isinstance(value, NewArray):
        items = _split(name, value.values, passed)
        is_array = is_indexed or value.is_typed or value.type.ndim > 1
        return replace(value, values=items) if is_array else items
    space = value.type.space if is_memory(value) else ""
    if space == "member":
        raise TypeError("a member's array cannot be an argument: pass the struct that holds it")
    if is_static(value) or space not in ("", "private"):
        return value
    if isinstance(value, tuple):
        return tuple(_split(f"{name} {at}", item, passed) for at, item in enumerate(value))
    if isinstance(value, Row):
        array = _split(name, value.array, passed)
        return Row(array, _split(f"{name} at", value.indices, passed))
    passed.append(value)
    return Passed(name, value.type if space else own_type(value), is_weak(value))


def key_of(value: Any) -> Hashable:
    """Calls share a translation if their parameters have equal keys."""
    if isinstance(value, Passed):
        return Passed, value.type, value.is_weak
    if isinstance(value, tuple):
        return tuple(map(key_of, value))
    if isinstance(value, Row):
        return Row, key_of(value.array), key_of(value.indices)
    if isinstance(value, NewArray):
        return value.type, value.is_typed, key_of(value.values)
    # By its text, a number differs from all that equal it: 1, 1.0 and True, or 0.0 and -0.0.
    if is_literal(value):
        return repr(value)
    return value if isinstance(value, Hashable) else id(value)


def has_passed(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(has_passed, value))
    return isinstance(value, Passed | Row | NewArray)
