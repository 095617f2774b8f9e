"""A helper's return type, which all its returns must agree on. A tuple is returned as a struct."""

from typing import Any

from clraw._types.dtypes import DType, f32, i32, void
from clraw._types.structs import Struct
from clraw.lang import _ir as ir
from clraw.lang._ir.builders import number_in, zero
from clraw.lang._ir.types import Array, is_narrow, kind_of, like, member_types, value_type
from clraw.lang._python.arguments import is_value_type
from clraw.lang._python.casts import as_annotated, cast
from clraw.lang._python.inference import Inferred
from clraw.lang._python.packing import flattened
from clraw.lang._python.promotion import Kind, held, joined
from clraw.lang._python.values import NewArray, is_literal, is_one_of

_OPEN = int, float, complex


class Returns:
    def __init__(self, name: str, annotation: Any, inferred: Inferred) -> None:
        self._name, self._lessons = name, inferred
        self._declared = _declared(annotation)
        self.layout: Any = (None,) * len(self._declared) if type(self._declared) is tuple else None

    def flattened(self, value: Any) -> Any:
        """What a `return` gives, as one flat tuple if it has parts."""
        if self._declared is not None or not isinstance(value, tuple | NewArray):
            return value
        layout = flattened(value, items := list[Any]())
        if self.layout not in (None, layout):
            raise TypeError(
                f"every return of {self._name} must give as many values, and arrays of one type"
            )
        self.layout = layout
        return tuple(items)

    @property
    def kinds(self) -> Any:
        """The Kind that the function is known to return by now, or a tuple of them."""
        results, declared = self._lessons.results, self._declared
        if declared is not None:
            return tuple(map(Kind, declared)) if isinstance(declared, tuple) else Kind(declared)
        if not results or results[0] is None:
            return Kind(void)
        if isinstance(results[0], tuple):
            return tuple(map(joined, zip(*results, strict=True)))
        return joined(results)

    @property
    def types(self) -> Any:
        kinds = self.kinds
        return tuple(kind.dtype for kind in kinds) if isinstance(kinds, tuple) else kinds.dtype

    @property
    def packed(self) -> Any:
        """The one type that the function has in the IR."""
        types = self.types
        if not isinstance(types, tuple):
            return types
        return Struct("results", **{f"item{at}": _storable(item) for at, item in enumerate(types)})

    @property
    def literal(self) -> Any:
        """The last literal or tuple of them that is returned, if nothing else ever is."""
        results = self._lessons.results
        items = (item for one in results for item in (one if type(one) is tuple else (one,)))
        return results[-1] if results and all(map(is_literal, items)) else None

    def converted(self, value: Any) -> ir.Expr | None:
        """The value of one `return`, in the function's type."""
        if self._declared is None:
            self._note_result(value)
        types = self.types
        if isinstance(self._declared, DType) and value is not None:
            return as_annotated(value, types)  # a tuple may give its lanes or members
        if _count(value) != _count(types):
            if "none" in (_count(value), _count(types)):
                raise TypeError(
                    f"every return of {self._name} must give as many values, since a kernel has no "
                    "None: return a flag beside the value, as in `return False, 0.0`"
                )
            raise TypeError(f"every return of {self._name} must give as many values")
        if isinstance(types, tuple):
            given = map(held if self._declared is None else as_annotated, value, types)
            items = map(cast, given, member_types(self.packed).values())
            return ir.Construct(self.packed, tuple(items))
        return None if value is None else held(value, types)

    def _note_result(self, value: Any) -> None:
        """Record a returned value. If it changes the return type, translate again."""
        results = self._lessons.results
        if results and _count(value) != _count(results[0]):
            return
        before = self.types
        results.append(value)
        if len(results) > 1 and self.types != before:
            self._lessons.count += 1

    def terminated(self, body: ir.Body) -> ir.Body:
        """A body that ends in `assert False` needs no return in Python, but does in the IR."""
        if self.packed is void or ir.always_leaves(body) or not _never_ends(body):
            return body
        return (*body, ir.Return(zero(self.packed)))


def _declared(annotation: Any) -> Any:
    """An annotation's type, or a tuple of them. Python's own numbers leave the width open."""
    origin = getattr(annotation, "__origin__", annotation)
    if origin is list or isinstance(origin, Array) or getattr(origin, "__name__", "") == "ndarray":
        return None
    if getattr(annotation, "__origin__", None) is tuple:
        items = annotation.__args__
        is_exact = all(is_value_type(item) and not is_one_of(item, *_OPEN) for item in items)
        return tuple(map(value_type, items)) if is_exact else None
    return None if is_one_of(annotation, None, *_OPEN) else value_type(annotation)


def _count(value: Any) -> int | str:
    """How many values a return gives, or its type stands for. A tuple of one is not one value."""
    if isinstance(value, tuple):
        return len(value)
    return "none" if value is None or value is void else "one"


def _storable(dtype: Any) -> Any:
    """A type that a struct can hold in both languages."""
    if kind_of(dtype) == "b" or is_narrow(dtype):
        return like(dtype, f32 if kind_of(dtype) == "f" else i32)
    return dtype


def _never_ends(body: ir.Body) -> bool:
    last = body[-1] if body else None
    if isinstance(last, ir.If):
        return _never_ends(last.then) and _never_ends(last.otherwise)
    if isinstance(last, ir.Assert):
        return number_in(last.condition) is False
    return ir.always_leaves(body)
