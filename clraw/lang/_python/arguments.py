"""A helper's arguments: which are passed on the device, and which are built into the helper."""

import ast
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from clraw.lang._ir.expressions import Const
from clraw.lang._ir.node import Expr
from clraw.lang._ir.types import Array, Compound, Image, kind_of, same, value_type
from clraw.lang._python import generics
from clraw.lang._python.casts import as_annotated, at_least, described, own_type
from clraw.lang._python.definition import Definition, Helper, define, is_plain_function
from clraw.lang._python.indexing import as_view, shape_of
from clraw.lang._python.keys import key_of
from clraw.lang._python.lambdas import Closure, PassedClosure
from clraw.lang._python.values import (
    Method,
    NewArray,
    Path,
    Row,
    captured,
    is_instance,
    is_memory,
    is_reference,
    is_static,
    is_value,
)
from clraw.lang._python.weak import Weakness, is_weak, is_whole


@dataclass(frozen=True)
class Passed:
    """Stands for a value or a private array that is passed on the device."""

    name: str
    type: Any
    is_weak: Weakness
    position: int  # among those that are passed


def bind(
    definition: Definition, args: Sequence[Any], named: dict[str, Any]
) -> tuple[Definition, dict[str, Any], tuple[Expr, ...]]:
    """The helper for these types, each parameter as it sees it, and the value of every Passed."""
    try:
        bound = definition.signature.bind(*args, **named)
    except TypeError as error:
        raise TypeError(f"{definition.name} is called wrongly: {error}") from None
    bound.apply_defaults()
    inside, passed = {}, list[Expr]()
    params = definition.parameters
    values = {name: captured(bound.arguments[name], name) for name in params}
    wanted = {name: definition.annotation(name, params[name].annotation) for name in params}
    if any(map(generics.variable_in, wanted.values())):
        definition = definition.specialized(_types_of(definition, wanted, values))
        wanted = {name: generics.resolved(one, definition.types) for name, one in wanted.items()}
    for name, value in values.items():
        value = _as_annotated(definition, name, wanted[name], value)
        is_indexed = isinstance(value, NewArray) and _needs_array(definition, name, value)
        inside[name] = _split(name, value, passed, is_indexed)
    return definition, inside, tuple(passed)


def _types_of(
    definition: Definition, wanted: dict[str, Any], values: dict[str, Any]
) -> dict[TypeVar, Any]:
    typed, pythons = {}, {}
    for name, value in values.items():
        if type(wanted[name]) is not TypeVar:
            if array := _array_type(as_view(value)):
                typed[name] = array.element
            elif generics.variable_in(wanted[name]):
                got = described(value)
                raise TypeError(f"{definition.name} needs an array for {name!r}, got {got}")
        elif is_weak(value):
            kind = "i" if is_whole(value) else own_type(value).kind  # type: ignore[attr-defined]
            pythons[name] = {"b": bool, "f": float, "c": complex}.get(kind, int)
        elif is_reference(value):
            typed[name] = value.indices[0].follow(value.array, value.indices[1:]).type
        elif is_value(value):
            typed[name] = own_type(value)
    return generics.fixed(definition.name, wanted, typed, pythons, definition.limits_of)


def _array_type(value: Any) -> Any:
    array = value.array if type(value) is Row else value
    return array.type if is_memory(array) or type(array) is NewArray else None


def _as_annotated(definition: Definition, name: str, wanted: Any, value: Any) -> Any:
    if wanted is None:
        return value
    if wanted is Array:
        return as_view(value)
    if wanted is generics.Const:
        if _is_constant(value):
            return value
        wanted = "a value that is known at compile time"
    elif generics.is_compiled_in(wanted):
        if value is None or (is_static(value) and callable(value)) or _is_called(value):
            return Helper(define(value, None)) if is_plain_function(value) else value
        wanted = "a function"
    elif isinstance(wanted, Array | Image):
        given = _array_type(value := as_view(value))
        if type(given) is type(wanted) and (
            wanted.element is Any or same(given.element, wanted.element)
        ):
            ndim = len(shape_of(value)) if type(value) is Row else given.ndim
            if ndim == wanted.ndim:
                return value
    elif not is_value_type(wanted) or is_reference(value):
        return value
    elif wanted is complex or wanted is float or (wanted is int and not _is_float(value)):
        return at_least(value, wanted)
    else:
        wanted = value_type(wanted)
        is_many = isinstance(value, tuple | NewArray) or isinstance(wanted, Compound)
        if is_many or kind_of(wanted) == "f" or not _is_float(value):
            return as_annotated(value, wanted)
    raise TypeError(f"{definition.name} needs {wanted} for {name!r}, got {described(value)}")


def _is_called(value: Any) -> bool:
    """Whether this is an instance or its method, which may be passed by reference."""
    owner = value.owner if type(value) is Method else value
    return is_instance(owner) or is_reference(owner)


def _is_constant(value: Any) -> bool:
    parts = value.values if type(value) is NewArray else value
    if isinstance(parts, tuple):
        return all(map(_is_constant, parts))
    return is_static(value) or type(value) is Const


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
    if type(value) is Closure:
        value.check_acyclic()
        outside = value.outside()
        items = tuple(_split(f"{name} {key}", item, passed) for key, item in outside.items())
        return PassedClosure(value._definition, tuple(outside), items)
    if type(value) is Method and _is_called(value):
        return Method(value.name, _split(name, value.owner, passed))
    space = value.type.space if is_memory(value) else ""
    if space == "member":
        raise TypeError("a member's array cannot be an argument: pass the struct that holds it")
    if (is_static(value) and not _has_closure(value)) or space not in ("", "private"):
        return value
    if isinstance(value, tuple):
        return tuple(_split(f"{name} {at}", item, passed) for at, item in enumerate(value))
    if isinstance(value, Row):
        array = _split(name, value.array, passed)
        return Row(array, _split(f"{name} at", value.indices, passed))
    if not (space and value in passed):  # GLSL would make a copy of an array for each mention
        passed.append(value)
    position = passed.index(value) if space else len(passed) - 1
    return Passed(name, value.type if space else own_type(value), is_weak(value), position)


def _has_closure(value: Any) -> bool:
    return any(map(_has_closure, value)) if type(value) is tuple else type(value) is Closure


def functions_in(value: Any) -> Hashable:
    """A helper may be called again from a function that it was given, if with other functions."""
    if isinstance(value, tuple):
        return tuple(filter(None, map(functions_in, value)))
    if type(value) is PassedClosure:
        return value.definition.identity, functions_in(value.values)
    return id(getattr(value, "__wrapped__", value)) if callable(value) else None


def form_of(value: Any) -> Hashable:
    """Calls share a translation if their parameters have equal forms."""
    if isinstance(value, Passed):
        return Passed, value.type, value.is_weak, value.position
    if type(value) is tuple:
        return tuple(map(form_of, value))
    if isinstance(value, Row):
        return Row, form_of(value.array), form_of(value.indices)
    if type(value) is PassedClosure:
        return value.definition.identity, form_of(value.values)
    if type(value) is Method:
        return value.name, form_of(value.owner)
    if isinstance(value, NewArray):
        return value.type, value.is_typed, form_of(value.values)
    return value if type(value) is Path else key_of(value)


def has_passed(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(has_passed, value))
    return isinstance(value, Passed | PassedClosure | Method | Row | NewArray)
