"""Atomics on a lane, an entry or a member, and on a whole vector, one number after another."""

from typing import Any

from clraw._types.dtypes import Scalar, Vector
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import lane, zero
from clraw.lang._ir.types import Complex, Compound
from clraw.lang._python.casts import cast, described, own_type
from clraw.lang._python.indexing import as_view, subscript
from clraw.lang._python.overloads.matrices import picker, shared
from clraw.lang._python.values import (
    Field,
    is_array,
    is_complex,
    is_instance,
    is_memory,
    is_number,
    is_static,
    is_vector,
    root_of,
)
from clraw.lang._python.views import as_selection, is_place, is_selection, numbers_in, selected
from clraw.lang._python.weak import translator


def atomic(name: str, array: Any, index: Any, values: list[Any], where: ir.Where) -> ir.Expr:
    array = as_view(array)
    has_parts = is_place(array) or is_selection(array) or is_complex(array)
    if not (has_parts or is_array(array) or isinstance(array, Field)) or is_number(array):
        got = described(array)
        raise TypeError(f"write {name}(array, index, value): got {got} for the array")
    place = _place(array, index if isinstance(index, tuple) else (index,), where)
    if is_array(place) or isinstance(place, Field):
        raise TypeError(f"{name} needs an index for each axis, as in {name}(array, (i, j), value)")
    dtype = own_type(place)
    is_lanewise = isinstance(dtype, Vector | Compound) and not name.endswith("compare_exchange")
    if isinstance(dtype, Complex):
        is_lanewise = name in ("atomic_add", "atomic_sub")
    if not (is_lanewise or isinstance(dtype, Scalar)):
        raise TypeError(f"{name} takes one number of a {dtype}: name its lane or member too")
    operands = [cast(value, dtype) for value in values]
    if not (is_number(place) or is_vector(place)) or type(place) not in (ir.Load, ir.Member):
        place, operands = translator().repeatable(place), list(map(shared, operands))
    return _on_each(name, place, operands)


def _place(whole: Any, keys: tuple[Any, ...], where: ir.Where) -> Any:
    *first, last = keys
    if first and is_number(last) and is_vector(outer := subscript(whole, tuple(first), "", where)):
        whole, first = outer, []
    if first or is_static(last) or not is_vector(whole):
        return subscript(whole, keys if first else last, "", where)
    whole, count = translator().repeatable(whole), whole.type.count
    pick = picker(last, count, "the vector", where)
    return as_selection(pick([lane(whole, at) for at in range(count)]), whole)


def _on_each(name: str, place: Any, values: list[ir.Expr]) -> ir.Expr:
    dtype, place = place.type, selected(place)
    if isinstance(place, ir.Select):
        arms = (_on_each(name, arm, values) for arm in (place.then, place.otherwise))
        return ir.Select(place.condition, *arms)
    is_whole_vector = type(dtype) is Vector and isinstance(place, ir.Load | ir.Member)
    if not (type(dtype) is Scalar or is_whole_vector):
        columns = zip(*map(numbers_in, (place, *values)), strict=True)
        return ir.Construct(dtype, tuple(_on_each(name, part, rest) for part, *rest in columns))
    root = root_of(place)
    if isinstance(root, ir.Var) and not is_memory(root):
        views, variables = translator().views, translator().variables
        views.note_change(root)  # if it is a copy of an element, the next attempt has that itself
        if any(map(is_instance, views.params_behind(variables.boxes.get(root, root)))):
            # Its caller passes an array's element by reference instead.
            variables.require(ir.Const(bool, False), f"{name} needs an array")
            return zero(dtype)
    return ir.Atomic(name.removeprefix("atomic_"), place, tuple(values))
