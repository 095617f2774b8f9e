"""The arrays, vectors, matrices and structs that a simulated kernel sees."""

from __future__ import annotations

import ast
import ctypes
import functools
import sys
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from numpy.lib.mixins import NDArrayOperatorsMixin

from clraw._base.lazy_numpy import np
from clraw._jit.simulation import casts
from clraw._jit.simulation.numbers import PYTHONS, is_narrow, number, widened
from clraw._jit.simulation.places import Origin, Place
from clraw._jit.simulation.syntax import names_given, root_name, running
from clraw._types.dtypes import DType, Record, Scalar, unwrap
from clraw.lang._ir.types import LANES
from clraw.lang._python.definition import Helper


class Value:
    """What is not one number. A part that is taken from it is a view, as in NumPy."""

    __slots__ = ("_place",)
    _place: Place

    def __init__(self, place: Place) -> None:
        object.__setattr__(self, "_place", place)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self._place.read(), dtype)

    def __getitem__(self, key: Any) -> Any:
        places = self._places(key)
        if isinstance(places, list):
            return computed(np.array([place.read() for place in places]))
        return load(places)

    def __setitem__(self, key: Any, value: Any) -> None:
        places = self._places(key)
        part_from_other_names()
        if not isinstance(places, list):
            return places.write(value)
        items = casts.converted(value, places[0].dtype, (len(places),))
        for place, item in zip(places, items, strict=True):
            place.write(item)

    def _places(self, key: Any) -> Place | list[Place]:
        """Several, for a swizzle or a vector of indices."""
        whole, keys = self._place, key if isinstance(key, tuple) else (key,)
        if keys and isinstance(keys[-1], Lanes | list):
            if len(keys) == 1 and whole.is_array and len(keys[0]) == whole.ndim:
                return whole.at(tuple(keys[0]))
            return [whole.at((*keys[:-1], index)) for index in keys[-1]]
        part = whole.at(keys)
        if part.is_array and part.ndim == 1 and slice in map(type, keys):
            _make_vector(whole, part, keys)
        return part

    def __reduce__(self) -> tuple[Any, ...]:  # which serves `copy` too
        return np.array, (self._place.peek(),)

    def __repr__(self) -> str:
        return repr(self._place.peek())

    def __str__(self) -> str:
        return str(self._place.peek())


class Numbers(Value, NDArrayOperatorsMixin):
    """NumPy computes with these, and its result is a vector or matrix of its own."""

    __slots__ = ()

    def __len__(self) -> int:
        return self._place.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        raise TypeError("a vector or array is neither true nor false: write any(...) or all(...)")

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **named: Any) -> Any:
        (out,) = named.pop("out", (None,))
        operands = _operands(args)
        if len(operands) == 2 and any(map(is_narrow, operands)):
            operands = [*widened(*operands)]
        result = getattr(ufunc, method)(*operands, **named)
        if out is None:
            return computed(result)
        out[()] = result
        return out

    def __array_function__(self, function: Any, types: Any, args: Any, named: Any) -> Any:
        is_like = function in (np.dot, np.cross, np.where, np.clip)  # a tuple is a vector there
        args = _operands(args) if is_like else _plain(args)
        return computed(function(*args, **{key: _plain(one) for key, one in named.items()}))

    def __round__(self) -> Any:
        return np.rint(self)

    def __getattr__(self, name: str) -> Any:
        place = self._place
        if name == "dtype":
            return getattr(place.dtype, "struct", place.dtype)
        if place.has_member(name):
            return self[name]
        if name == "T" and place.ndim == 2 and isinstance(place.dtype, Scalar):
            return load(place.transposed())
        if name in ("shape", "size", "ndim"):
            return getattr(np.broadcast_to(0, place.shape), name)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"{place.name} has no attribute {name!r}")
        found = getattr(np.asarray(self), name)
        if not callable(found):
            return computed(found)
        return lambda *args, **named: computed(found(*_operands(args, self), **named))


class Array(Numbers):
    """An array or image, or a row or slice of one."""

    __slots__ = ()

    def copy(self) -> Array:
        return Array(self._place.copy())


class Lanes(Numbers):
    """A vector or matrix."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        lanes = self._swizzle(name)
        return super().__getattr__(name) if lanes is None else self[lanes]

    def __setattr__(self, name: str, value: Any) -> None:
        if (lanes := self._swizzle(name)) is None:
            raise AttributeError(f"a vector has no lanes {name!r}")
        self[lanes] = value

    def _swizzle(self, name: str) -> int | list[int] | None:
        for letters in ("xyzw", "rgba"):
            if self._place.ndim == 1 and set(name) <= set(letters):
                return [*map(letters.index, name)] if name[1:] else letters.index(name)
        return None

    def copy(self) -> Lanes:
        return Lanes(self._place.copy())

    def astype(self, dtype: Any) -> Any:
        return computed(np.asarray(self).astype(casts.scalar_named(dtype).dtype))

    def view(self, dtype: Any) -> Any:
        return computed(np.asarray(self).view(casts.scalar_named(dtype).dtype))

    def bit_count(self) -> Any:
        return np.bitwise_count(self)


class StructValue(Value):
    """A struct. Its members are its attributes."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name == "copy" and not self._place.has_member(name):
            return lambda: copied(self)
        return Value.__getitem__(self, name)

    __setattr__ = Value.__setitem__

    def __repr__(self) -> str:
        place, dtype = self._place, self._place.dtype
        assert isinstance(dtype, Record)
        parts = ((field.name, place.at((field.name,))) for field in dtype.fields)
        shown = (
            f"{name}={_wrap(part) if part.data.dtype.names else part.peek()!s}"
            for name, part in parts
        )
        return f"{dtype.name}({', '.join(shown)})"

    __str__ = __repr__


class _ComplexParts(Value):
    """A complex number in an array, on a line that changes a part of it."""

    __slots__ = ()
    __getattr__, __setattr__ = Value.__getitem__, Value.__setitem__


class InstanceValue(StructValue):
    """A struct that has a class. Each class gets a subclass of this, with its methods."""

    __slots__ = ()

    def __setattr__(self, name: str, value: Any) -> None:
        is_property = isinstance(getattr(type(self), name, None), property)
        (object.__setattr__ if is_property else Value.__setitem__)(self, name, value)


def _class_for(dtype: Any) -> type[StructValue]:
    known = vars(getattr(dtype, "struct", dtype))
    if "_methods" not in known:
        return StructValue
    if "_simulated" not in known:
        inside = ChainMap(*(dict(vars(base)) for base in known["_original"].__mro__[:-1]))
        names = {key: one for key, one in inside.items() if not key.startswith("__")}
        for key, one in known["_methods"].items():
            names[key] = functools.partialmethod(_call, one) if isinstance(one, Helper) else one
        left_out = "__init__", "__repr__", "__str__", *known["_members"]
        names = {key: one for key, one in names.items() if key not in left_out}
        known["_simulated"] = type(dtype.name, (InstanceValue,), names | {"__slots__": ()})
    return known["_simulated"]  # type: ignore[no-any-return]


def _call(instance: Value, helper: Helper, /, *args: Any, **named: Any) -> Any:
    return helper(instance, *args, **named)


def _wrap(place: Place) -> Value:
    return (Array if place.is_array else Lanes if place.ndim else _class_for(place.dtype))(place)


def whole(place: Place) -> Any:
    """The value that lies in a place, and is no copy of it."""
    return number(place.read()[()]) if _is_number(place) else _wrap(place)


def _is_number(place: Place) -> bool:
    return not place.ndim and isinstance(place.dtype, Scalar)


def load(place: Place) -> Any:
    """A part of something. It keeps its value, unless the line gives it a name that is changed."""
    if _is_number(place) and place.has_member("imag"):
        frame, syntax = running()
        if syntax.node_at(frame) in syntax.addressed:
            return _ComplexParts(place)
    if place.is_array or _is_number(place):
        return whole(place)
    if place.pixel_format:
        return _wrap(place.copy())
    frame, syntax = running()
    return _wrap(place if syntax.keeps_views(frame) else place.copy(is_linked=True))


def computed(result: Any, name: str = "the vector") -> Any:
    """One of NumPy's results as a kernel's value."""
    if type(result) is tuple:
        return tuple(map(computed, result))
    if not isinstance(result, np.ndarray):
        return number(result)
    if result.dtype.kind not in "biufc":
        return result
    return whole(Place(name, casts.type_of(result), result.ndim, result))


def copied(value: Any) -> Any:
    """As a helper takes and gives it: vectors and structs are copies, and arrays are not."""
    if type(value) is tuple:
        return tuple(map(copied, value))
    is_copied = isinstance(value, Lanes | StructValue)
    return _wrap(value._place.copy()) if is_copied else value


def has_type(value: Any, dtype: DType) -> bool:
    """Whether this is a vector, matrix or struct of that type."""
    is_one = isinstance(value, Lanes | StructValue)
    return is_one and (value._place.dtype, value._place.shape) == unwrap(dtype)


def _plain(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_plain, value))
    return np.asarray(value) if isinstance(value, Value) else value


def _operands(values: Any, *beside: Any) -> list[Any]:
    """In a tuple beside a vector, Python's numbers take the vector's type, as they do alone."""
    arrays = (value for value in (*values, *beside) if isinstance(value, Numbers))
    types = [kind for one in arrays if (kind := one._place.peek().dtype).kind in "iufc"]

    def operand(value: Any) -> Any:
        if type(value) in (tuple, list) and all(isinstance(one, _NUMBERS) for one in value):
            return np.array(value, np.result_type(*types, *value))
        return _plain(value)

    return [*map(operand, values)]


_NUMBERS = np.generic, complex, *PYTHONS


def _make_vector(array: Place, part: Place, keys: tuple[Any, ...]) -> None:
    """A slice of constant length is a vector, which must lie whole inside its array."""
    key = next(key for key in keys if isinstance(key, slice))
    if key.step is not None or key.stop is None or not isinstance(part.dtype, Scalar):
        return
    frame, syntax = running()
    node, count = syntax.node_at(frame), key.stop - (key.start or 0)
    taker = syntax.takers.get(node or ast.Pass(), "")
    if count not in LANES or taker in ("for", "len", "zip", "enumerate", "reversed"):
        return
    if isinstance(node, ast.Subscript) and not syntax.is_vector(node.slice):
        return
    if part.shape == (count,):
        part.is_array = False
    elif not isinstance(frame.f_locals.get(taker, frame.f_globals.get(taker)), Helper):
        outside = f"is outside {array.name}, of the shape {array.shape}"
        raise IndexError(f"the slice {key.start or 0}:{key.stop} {outside}")


def as_array(value: Any) -> Any:
    """A slice that was taken as a vector, for a parameter that is annotated as an array."""
    if not isinstance(value, Lanes):
        return value
    place = value._place
    data, *homes = place.homes or (place.data,)
    origin = place.origin and Origin(place.origin.array, is_linked=place.origin.is_linked)
    return Array(replace(place, data=data, is_array=True, homes=tuple(homes), origin=origin))


def part_from_other_names() -> None:
    """`w = v` is a copy. Python makes none, so it is made now that one of them may change."""
    frame, syntax = running()
    node = syntax.node_at(frame)
    if isinstance(node, ast.Call):
        for name in names_given(node):
            _part(name)
    else:
        _part(root_name(node.target if isinstance(node, ast.AugAssign) else node))


def _part(name: str) -> None:
    frame, syntax = running()
    if not name or name in syntax.items:
        return
    variables = frame.f_locals
    if not isinstance(changed := variables.get(name), Lanes | StructValue):
        return
    place = changed._place
    is_view = bool(place.homes or (place.origin and place.origin.is_linked))

    def parted(value: Any) -> Any:
        if type(value) is list and any(item is changed for item in value):
            value[:] = map(parted, value)
        if type(value) is tuple and any(item is changed for item in value):
            return tuple(map(parted, value))
        return copied(value) if value is changed else value

    for other, value in list(variables.items()):
        is_kept = other == name or (is_view and other in syntax.changed)
        if isinstance(changed, InstanceValue):  # which is one object under all that may change it
            is_kept |= other in syntax.changed or other in syntax.given or type(value) is tuple
        if not is_kept and (new := parted(value)) is not value:
            variables[other] = new
            if sys.version_info < (3, 13):
                ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)
