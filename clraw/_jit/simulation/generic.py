"""Type variables in a simulation: what a call of a helper makes them stand for."""

from collections.abc import Mapping
from typing import Any, TypeVar

from clraw._base.lazy_numpy import np
from clraw._jit.simulation.values import Array, Value
from clraw._types.dtypes import DType, vec
from clraw._types.matrices import mat
from clraw.lang._ir.types import value_type
from clraw.lang._python import generics
from clraw.lang._python.definition import Definition


def types_of(
    definition: Definition, wanted: Mapping[str, Any], values: Mapping[str, Any]
) -> dict[TypeVar, Any]:
    typed, pythons = dict[str, DType](), dict[str, type]()
    for name, value in values.items():
        if type(value) in (bool, int, float, complex):
            pythons[name] = type(value)
        elif isinstance(value, np.generic):
            typed[name] = value_type(value.dtype)
        elif isinstance(value, Value):
            typed[name], shape = value_type(value._place.dtype), value._place.shape
            if len(shape) == 1 and type(value) is not Array and type(wanted[name]) is TypeVar:
                typed[name] = vec(typed[name], shape[0])
            elif len(shape) == 2 and type(value) is not Array and type(wanted[name]) is TypeVar:
                typed[name] = value_type(mat(typed[name], *shape))
    return generics.fixed(definition.name, wanted, typed, pythons, definition.limits_of)
