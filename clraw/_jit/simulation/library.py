"""Stand-ins for functions that differ in a kernel: they take vectors, or give NaN for errors."""

import cmath
import functools
import math
import re
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from clraw._base.lazy_numpy import np
from clraw._jit.simulation.intrinsics import larger, local_array, of_type, smaller
from clraw._jit.simulation.numbers import is_narrow, widened
from clraw._jit.simulation.values import Lanes, Value, computed, copied
from clraw._types.dtypes import DType
from clraw._types.instances import Instance
from clraw._types.small_arrays import SmallArray

_OF_FLOATS = """
    sqrt cbrt hypot exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan atan2 sinh cosh
    tanh asinh acosh atanh erf erfc gamma lgamma pow fabs fmod copysign degrees radians
    isnan isinf isfinite floor ceil trunc
"""
_OF_COMPLEX = "exp log log10 sin cos tan sinh cosh tanh atan atanh"  # those that can raise
# What a device gives where Python raises, if that is not what NumPy's function of the name gives.
_AT_ERRORS: dict[str, Callable[..., Any]] = {
    "log": lambda x, *base: np.log(x) / np.log(base[0] if base else math.e),
    "gamma": lambda x: math.copysign(math.inf, x) if x > -1 else math.nan,
    "lgamma": lambda x: math.inf,
}


def _from_math(name: str) -> Callable[..., Any]:
    own = getattr(math, name)

    @functools.wraps(own)
    def call(*args: Any) -> Any:
        if Lanes in map(type, args):
            arrays = [np.asarray(arg) if isinstance(arg, Lanes) else arg for arg in args]
            results = np.vectorize(call)(*arrays)
            is_test = results.dtype == bool
            return computed(results if is_test else results.astype(np.result_type(*arrays, 0.0)))
        try:
            return own(*args)
        except (ValueError, ArithmeticError):
            return float((_AT_ERRORS.get(name) or getattr(np, name))(*map(float, args)))

    return call


def _from_cmath(name: str) -> Callable[..., Any]:
    own = getattr(cmath, name)

    @functools.wraps(own)
    def call(z: Any, *base: Any) -> Any:
        try:
            return own(z, *base)
        except (ValueError, ArithmeticError):
            result = getattr(np, re.sub("^a", "arc", name))(np.complex128(z))
            return complex(result / np.log(np.complex128(*base)) if base else result)

    return call


def _extreme(own: Any, of_two: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    @functools.wraps(own)
    def call(*args: Any, **named: Any) -> Any:
        items = tuple(args[0]) if len(args) == 1 else args
        if len(args) > 1 and any(map(is_narrow, items)):
            items = widened(*items, is_choice=True)
        has_vectors = Lanes in map(type, items) and not named
        return functools.reduce(of_two, items) if has_vectors else own(items, **named)

    return call


def _allocating(own: Any) -> Callable[..., Any]:
    @functools.wraps(own)
    def call(shape: Any, dtype: Any = float, *args: Any, **named: Any) -> Any:
        if isinstance(dtype, DType) and not (args or named):
            return local_array(None, shape, dtype)
        return own(shape, dtype, *args, **named)

    return call


def _making_vectors(own: Any) -> Callable[..., Any]:
    @functools.wraps(own)
    def call(*args: Any, **named: Any) -> Any:
        made = own(*args, **named)
        is_small = made.ndim in (1, 2) and set(made.shape) <= {2, 3, 4}
        return computed(made) if is_small else made

    return call


def _type_of(value: Any) -> Any:
    return getattr(type(value), "_struct", type(value))


_STAND_INS = {  # by the id of what they replace
    id(type): _type_of,
    **{id(own): _making_vectors(own) for own in (np.array, np.ones, np.full, np.eye)},
    id(min): _extreme(min, smaller),
    id(max): _extreme(max, larger),
    **{id(own): _allocating(own) for own in (np.zeros, np.empty)},
    **{id(getattr(cmath, name)): _from_cmath(name) for name in _OF_COMPLEX.split()},
    **{id(getattr(math, name)): _from_math(name) for name in _OF_FLOATS.split()},
}


def is_constant(value: Any) -> bool:
    """Whether this is a vector, matrix or struct, or a tuple or list that starts with one."""
    if type(value) in (tuple, list):
        return bool(value) and is_constant(value[0])
    return isinstance(value, SmallArray | Instance | Value)


def _as_value(value: Any) -> Any:
    if type(value) in (tuple, list):
        return tuple(map(_as_value, value))
    if isinstance(value, Instance):
        return of_type(value, value._struct)
    return computed(np.array(value)) if isinstance(value, SmallArray) else value


class Constants(dict[str, Any]):
    """Global names. Each use of a vector or struct gets a copy, so that it never changes."""

    def __getitem__(self, name: str) -> Any:
        return copied(super().__getitem__(name))


def stand_in(value: Any, names: Iterable[str]) -> Any:
    """What takes the place of an outside value, in code that mentions these names."""
    if is_constant(value):
        return _as_value(value)
    if not isinstance(value, ModuleType):
        return _STAND_INS.get(id(value), value)
    keys = {name: id(vars(value).get(name)) for name in names}
    if not (replaced := {name: _STAND_INS[key] for name, key in keys.items() if key in _STAND_INS}):
        return value
    module = ModuleType(value.__name__)
    vars(module).update(replaced, __getattr__=functools.partial(getattr, value))
    return module
