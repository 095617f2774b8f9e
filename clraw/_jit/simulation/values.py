"""The arrays, vectors, matrices and structs that a simulated kernel sees."""

from __future__ import annotations

import functools
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from numpy.lib.mixins import NDArrayOperatorsMixin

from clraw._base.lazy_numpy import np
from clraw._jit.simulation import casts
from clraw._jit.simulation.names import part_from_other_names
from clraw._jit.simulation.numbers import PYTHONS, is_narrow, number, widened
from clraw._jit.simulation.places import Origin, Place
from clraw._jit.simulation.slices import make_vector
from clraw._jit.simulation.syntax import running
from clraw._types.dtypes import DType, Record, Scalar, unwrap
from clraw.lang._python.definition import Helper


class Value:
    """What is not one number. A part that is taken from it is a view, as in NumPy."""

    __slots__ = ("_place",)
    _place: Place

    def __init__(self, place: Place) -> None:
        object.__setattr__(self, "_place", place)

    def _move(self, place: Place) -> None:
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
        part_from_other_names(copied, _is_plain)
        if not isinstance(places, list):
            if self._place.is_array and _has_class(places):
                _keep_arguments(places)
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
            make_vector(whole, part, keys)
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

    __slots__ = ("_views",)
    __array_ufunc__ = None  # so that NumPy leaves `x * instance` to its __rmul__
    _views: dict[str, Value]  # of its members, each of which is one object until it is replaced

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        object.__setattr__(self, "_views", {})

    def __getattr__(self, name: str) -> Any:
        if not self._place.has_member(name):
            return super().__getattr__(name)
        part = self._place.at((name,))
        if not (_has_class(part) or (part.ndim and not part.is_array and _keeps_views())):
            return load(part)
        return self._views.setdefault(name, _wrap(part))

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(getattr(type(self), name, None), property):
            return object.__setattr__(self, name, value)
        if (view := self._views.get(name)) is not None:
            given = (value._place.data, *value._place.homes) if isinstance(value, Value) else ()
            if not any(np.shares_memory(data, view._place.data) for data in given):  # as for +=
                self._views.pop(name)._move(view._place.copy())
        return Value.__setitem__(self, name, value)

    def _move(self, place: Place) -> None:
        super()._move(place)
        for name, view in self._views.items():
            view._move(place.at((name,)))


def _keeps_views() -> bool:
    frame, syntax = running()
    return syntax.keeps_views(frame)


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
        names["_struct"] = getattr(dtype, "struct", dtype)
        if test := known["_methods"].get("__bool__"):  # which Python will not take from NumPy
            names["__bool__"] = lambda instance: bool(test(instance))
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
    if syntax.keeps_views(frame):
        return _wrap(place)
    is_passed = _has_class(place) and syntax.is_passed(syntax.node_at(frame))
    return _wrap(replace(place, is_argument=True) if is_passed else place.copy(is_linked=True))


def returned(value: Any) -> Any:
    """An element that a helper was given keeps its value once it is a result."""
    if type(value) is tuple:
        return tuple(map(returned, value))
    is_argument = isinstance(value, InstanceValue) and value._place.is_argument
    return _wrap(value._place.copy(is_linked=True)) if is_argument else value


def _has_class(place: Place) -> bool:
    return not place.ndim and _class_for(place.dtype) is not StructValue


def _keep_arguments(replaced: Place) -> None:
    """A helper's argument stays the instance that it was, when another takes its place."""
    frame, syntax = running()
    for value in map(frame.f_locals.get, syntax.params - syntax.changed):
        if isinstance(value, InstanceValue) and np.shares_memory(value._place.data, replaced.data):
            value._move(value._place.copy(is_linked=True))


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


def _is_plain(value: Any) -> bool:
    return type(value) is Lanes or type(value) is StructValue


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


def as_array(value: Any) -> Any:
    """A slice that was taken as a vector, for a parameter that is annotated as an array."""
    if not isinstance(value, Lanes):
        return value
    place = value._place
    data, *homes = place.homes or (place.data,)
    origin = place.origin and Origin(place.origin.array, is_linked=place.origin.is_linked)
    return Array(replace(place, data=data, is_array=True, homes=tuple(homes), origin=origin))
