"""Hands each operation to the module for its operands' type."""

import cmath
import math
import sys
from functools import partial
from typing import Any

from clraw._types.dtypes import DType, Vector
from clraw._types.matrices import mat
from clraw.lang import _ir as ir
from clraw.lang._ir.types import Complex, Matrix
from clraw.lang._python import casts, operators, reductions
from clraw.lang._python.calls import Handler
from clraw.lang._python.casts import own_type, whole_number
from clraw.lang._python.overloads import complexes, linalg, matrices, methods
from clraw.lang._python.overloads.atomics import atomic as atomic
from clraw.lang._python.overloads.linalg import as_value as as_value
from clraw.lang._python.overloads.matrices import store as store
from clraw.lang._python.overloads.methods import accessors as accessors
from clraw.lang._python.overloads.methods import aliases_among as aliases_among
from clraw.lang._python.overloads.methods import by_reference as by_reference
from clraw.lang._python.promotion import Kind, joined
from clraw.lang._python.values import (
    Method,
    NewArray,
    is_complex,
    is_instance,
    is_matrix,
    is_memory,
    is_outside,
    is_overloaded,
    is_vector,
)
from clraw.lang._python.views import selected
from clraw.lang._python.weak import marked, translator


def operate(name: str, *values: Any) -> Any:
    if any(map(is_instance, values)):
        return methods.operate(name, *values)
    if name == "@":
        return linalg.matmul(*values) if any(map(_has_rows, values)) else reductions.dot(*values)
    if any(map(is_complex, values)):
        return complexes.operate(name, *values)
    if not any(map(is_matrix, values)):
        for value in filter(is_memory, values):
            if translator().is_list(value):  # which Python would join or repeat
                own_type(value)
    return matrices.each_entry(partial(operators.operate, name), *values)


def _has_rows(value: Any) -> bool:
    if isinstance(value, tuple):
        return bool(value) and (is_vector(value[0]) or isinstance(value[0], tuple | NewArray))
    return is_overloaded(value) or (isinstance(value, NewArray) and value.type.ndim == 2)


def truth(value: Any) -> Any:
    if is_matrix(value):
        raise TypeError("a matrix is neither true nor false: write .any() or .all()")
    return operate("bool", value) if is_instance(value) else operate("!=", value, 0)


def looked_up(items: tuple[Any, ...], keys: tuple[Any, ...], look_up: Handler) -> Any:
    """`items[keys]` for nested tuples of vectors or structs, whose parts `look_up` finds."""
    leaves, depth = list(items), 1
    while all(isinstance(leaf, tuple) for leaf in leaves):
        leaves, depth = [inner for leaf in leaves for inner in leaf], depth + 1
    if len(keys) != depth:
        raise TypeError(f"these constants take {depth} indices at once, and got {len(keys)}")
    kind = Kind(leaves[0].type) if is_memory(leaves[0]) else joined(leaves)

    def part(item: Any, at: int) -> Any:
        if isinstance(item, tuple):
            return tuple(part(inner, at) for inner in item)
        made = item if is_memory(item) else casts.cast(item, kind.dtype)
        if isinstance(made, ir.Expr) and isinstance(kind.dtype, Vector):
            return selected(ir.Shuffle(made, (at,))) if is_outside(made) else made
        return made.values[at] if isinstance(made, ir.Construct) else made

    count = kind.dtype.count if isinstance(kind.dtype, Vector) else len(ir.parts_of(kind.dtype))
    keys = translator().evaluated(keys)
    found = ir.Construct(kind.dtype, tuple(look_up(part(items, at), keys) for at in range(count)))
    vars(found)["_is_outside"] = True
    return marked(found, kind.is_weak)


def cast(value: Any, dtype: Complex | Matrix) -> ir.Expr:
    if isinstance(dtype, Complex):
        return complexes.as_complex(value, dtype)
    return matrices.as_matrix(value, dtype)


def construct(dtype: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
    if isinstance(dtype, Complex):
        return complexes.construct(dtype, *args, **named)
    if not isinstance(dtype, Matrix):
        return methods.construct(dtype, args, named)
    if named:
        raise TypeError(f"{dtype} takes a list of rows")
    return matrices.as_matrix(args[0] if len(args) == 1 else args or 0, dtype)


def attribute(value: Any, name: str) -> Any:
    if is_instance(value):
        return methods.attribute(value, name)
    if is_complex(value) or name in ("real", "imag", "conjugate", "conj"):
        return complexes.attribute(value, name)
    return matrices.attribute(value, name)


def subscript(value: Any, key: Any, name: str, where: ir.Where) -> Any:
    if is_matrix(value):
        return matrices.subscript(value, key, name, where)
    if is_complex(value):
        raise TypeError("a complex number takes no index: write .real or .imag")
    if isinstance(key, str):
        return ir.Member(value, key)
    return methods.operate("[]", value, key)


def handler_for(callee: Any, usual: Handler | None) -> Handler | None:
    """For a call with such an argument, or one that has no `usual` handler."""
    if isinstance(callee, Method):
        if is_instance(callee.owner):
            return methods.handler_for(callee)
        named = partial(_by_name, callee.name, usual and _unbound(usual), True)
        return usual if callee.name == "copy" else partial(named, callee.owner)
    if own := methods.handler_for(callee):
        return own
    if callee is complex:
        return complexes.python_complex
    if callee is mat:
        return _matrix_type
    if isinstance(callee, DType) or not isinstance(name := getattr(callee, "__name__", 0), str):
        return usual
    if getattr(cmath, name, None) is callee:
        return complexes.from_cmath(callee)
    if getattr(math, name, None) is callee and usual and name not in ("prod", "dist"):
        return partial(_from_math, name, usual)
    if callee is round and usual:
        return partial(_from_math, name, usual)
    numpy = sys.modules.get("numpy")
    if not (numpy and any(getattr(home, name, None) is callee for home in (numpy, numpy.linalg))):
        return usual
    if not (usual or name in linalg.FUNCTIONS or name in complexes.FUNCTIONS):
        return None
    return partial(_by_name, name, usual, name not in ("ndindex", "zeros", "empty"))


def _unbound(method: Any) -> Handler:
    handler: Handler = method.func
    return handler


def _by_name(
    name: str, usual: Handler | None, takes_data: bool, /, *args: Any, **named: Any
) -> Any:
    """One of NumPy's functions, or a method of that name."""
    if usual and not takes_data:
        return usual(*args, **named)
    if any(map(is_complex, args)) or (not usual and name in complexes.FUNCTIONS):
        return complexes.from_numpy(name, usual, *args, **named)
    if name == "mean" and len(args) == 1 and not named and reductions.is_long_of_floats(*args):
        return reductions.mean(*args)
    if name in linalg.FUNCTIONS:
        return linalg.FUNCTIONS[name](*args, **named)
    assert usual
    return matrices.each_entry(usual, *args, **named)


def _from_math(name: str, usual: Handler, /, *args: Any) -> Any:
    if any(map(is_complex, args)):
        raise TypeError(f"this {name} takes real numbers: use cmath or NumPy, or take .real")
    return matrices.each_entry(usual, *args)


def _matrix_type(dtype: Any, rows: Any, columns: Any) -> DType:
    return mat(dtype, whole_number(rows, "a matrix's rows"), whole_number(columns, "its columns"))
