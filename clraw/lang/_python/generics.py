"""Annotations that leave something open: type variables, a bare Array, Const and Callable."""

import numbers
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from types import UnionType
from typing import Annotated, Any, ForwardRef, Self, TypeVar, Union, get_args, get_origin

from clraw._base.subscripts import unaliased
from clraw._types.dtypes import DType, Scalar
from clraw.lang._ir.types import Array, Image, public_type, same, value_type

# What each type variable stands for: a dtype, or Python's int, float or bool if no data fixes it.
Types = Mapping[TypeVar, Any]

_KINDS: dict[object, str] = {
    **dict.fromkeys((int, numbers.Integral), "iu"),
    **{bool: "b", float: "f", complex: "c", numbers.Real: "iuf"},
    **dict.fromkeys((numbers.Complex, numbers.Number), "iufc"),
}


class Const:
    """The annotation of a parameter whose value is compiled in, as in `n: clraw.Const`.

    So it may be a shape or choose a branch. The kernel is compiled once for each value, which must
    be hashable, or the launch raises TypeError. `Const[int]` means the same.
    """

    def __class_getitem__(cls, _: object) -> type["Const"]:
        return cls


def takes_function(annotation: Any) -> bool:
    return any((get_origin(one) or one) is Callable for one in _alternatives(annotation))


def is_compiled_in(annotation: Any) -> bool:
    return annotation is Const or (_is_of_typing(annotation) and takes_function(annotation))


def is_open(annotation: Any) -> bool:
    """Whether only an argument can tell what a parameter is."""
    if type(annotation) is Array:
        return not isinstance(annotation.element, DType)
    is_bare = annotation is Array or annotation is Image
    return is_bare or type(annotation) is TypeVar or is_compiled_in(annotation)


def _is_of_typing(annotation: Any) -> bool:
    return not isinstance(annotation, DType | Array)


def variable_in(annotation: Any) -> TypeVar | None:
    """The `T` of `T`, `Array[T]` or `Array[T, 2]`."""
    inner = annotation.element if type(annotation) is Array else annotation
    return inner if type(inner) is TypeVar else None


def resolved(annotation: Any, types: Types) -> Any:
    """An annotation with the type variables that are known filled in, and without `Annotated`."""
    if annotation is Self:
        return Any
    if variable := variable_in(annotation := unaliased(annotation)):
        dtype = types.get(variable, variable)
        return dtype if annotation is variable else replace(annotation, element=dtype)
    origin = get_origin(annotation) if _is_of_typing(annotation) else None
    if origin is Annotated:
        first, *notes = get_args(annotation)
        return resolved(next((note for note in notes if isinstance(note, DType)), first), types)
    if origin is tuple:
        return tuple[*(resolved(item, types) for item in get_args(annotation))]  # type: ignore[misc]
    return annotation


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    is_union = get_origin(annotation) in (Union, UnionType)
    return get_args(annotation) if is_union else (annotation,)


def limits_of(variable: TypeVar, names: Mapping[str, Any]) -> list[Any]:
    """Its constraints, or the alternatives of its bound. Any that is text may use the `names`."""
    given = variable.__constraints__ or [variable.__bound__ or Any]
    texts = (one.__forward_arg__ if type(one) is ForwardRef else one for one in given)
    found = (eval(one, {}, names) if type(one) is str else one for one in texts)
    return [resolved(limit, {}) for one in found for limit in _alternatives(one)]


def is_within(dtype: DType, limit: Any) -> bool:
    """A limit is a dtype, or a class of them such as `float`, `numbers.Real` or `np.integer`."""
    if limit is Any or limit is object:
        return True
    if not isinstance(limit, type):
        return same(value_type(dtype), value_type(limit))
    dtype = public_type(dtype)
    if type(dtype) is not Scalar or issubclass(limit, DType):
        return isinstance(dtype, limit)
    if (numpy := sys.modules.get("numpy")) and issubclass(limit, numpy.generic):
        return bool(numpy.issubdtype(dtype.dtype, limit))
    return dtype.kind in _KINDS.get(limit, "")


def fixed_by_data(variable: TypeVar, given: Mapping[str, DType], limits: list[Any]) -> DType:
    """What a variable stands for. `given` has the type of each argument that fixes it, by name."""
    (first, dtype), *others = given.items()
    for name, other in others:
        if not same(dtype, other):
            raise TypeError(
                f"needs one type {variable.__name__} for {first!r} and {name!r}, got {dtype} and "
                f"{other}: convert one of them, or give it a type variable of its own"
            )
    if not any(is_within(dtype, limit) for limit in limits):
        raise TypeError(f"needs {_wanted(variable, limits)} for {first!r}, got {dtype}")
    return dtype


def fixed_by_numbers(variable: TypeVar, given: Mapping[str, type], limits: list[Any]) -> Any:
    """The same where there are only Python's numbers. They stay so, if the limits allow it."""
    order: list[type] = [bool, int, float, complex]
    name = max(given, key=lambda name: order.index(given[name]))
    for python_type in order[order.index(given[name]) : max(order.index(given[name]), 2) + 1]:
        if any(is_within(value_type(python_type), limit) for limit in limits):
            return python_type
        for limit in limits:
            if type(limit) is Scalar and limit.kind in _KINDS[python_type]:
                return limit
    got = f"a Python {given[name].__name__}"
    raise TypeError(f"needs {_wanted(variable, limits)} for {name!r}, got {got}")


def fixed(
    helper: str,
    wanted: Mapping[str, Any],
    typed: Mapping[str, DType],
    pythons: Mapping[str, type],
    limits: Callable[[TypeVar], list[Any]],
) -> dict[TypeVar, Any]:
    """Every variable in a helper's annotations. Python's numbers count only where no data does."""
    found = {}
    for variable in filter(None, dict.fromkeys(map(variable_in, wanted.values()))):
        data = {name: one for name, one in typed.items() if variable_in(wanted[name]) is variable}
        weak = {name: one for name, one in pythons.items() if wanted[name] is variable}
        try:
            if data:
                found[variable] = fixed_by_data(variable, data, limits(variable))
            elif weak:
                found[variable] = fixed_by_numbers(variable, weak, limits(variable))
        except TypeError as error:
            raise TypeError(f"{helper} {error}") from None
    return found


def _wanted(variable: TypeVar, limits: list[Any]) -> str:
    names = (limit.__name__ if isinstance(limit, type) else str(limit) for limit in limits)
    return f"a {variable.__name__} that is {' or '.join(names)}"
