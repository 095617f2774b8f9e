"""The vocabulary of declarations: C types as annotations that mypy and ctypes both understand.

A C type is `Annotated[what Python passes, its ctypes type]`. Pointers name their target for the
reader and for tools/check_headers.py, and all bind as `c_void_p`, which takes any kind of address.

    Pointer[T]    a `T *` parameter
    Returned[T]   a result of the pointer or handle type T, as an int or None
    String[T]     a `T *` that C hands to Python, as bytes or None
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Protocol, TypeAlias, TypeVar

_T = TypeVar("_T")


class _HasAsParameter(Protocol):
    @property
    def _as_parameter_(self) -> object: ...


if TYPE_CHECKING:
    from _ctypes import CFuncPtr, _CArgObject

    from typing_extensions import TypeAliasType

    Address: TypeAlias = (
        int
        | bytes
        | _CArgObject
        | ctypes.Array[Any]
        | ctypes._Pointer[Any]
        | ctypes.c_void_p
        | ctypes.c_char_p
        | CFuncPtr
        | _HasAsParameter
        | None
    )
    # Only this spelling lets an alias ignore its parameter before Python 3.12.
    Pointer = TypeAliasType("Pointer", Address, type_params=(_T,))
    Returned = TypeAliasType("Returned", int | None, type_params=(_T,))
    String = TypeAliasType("String", bytes | None, type_params=(_T,))
else:
    Address = Annotated[object, ctypes.c_void_p]

    # Not generic aliases, whose subscripts import a module: that fails in a finalizer at exit.
    class Pointer:
        """`Pointer[T]` is a `T *`, and `Returned[T]` a result of the pointer type T."""

        def __class_getitem__(cls, target):
            return Annotated[target, ctypes.c_void_p]

    class String:
        """`String[T]` is a `T *` that C hands to Python, as bytes or None."""

        def __class_getitem__(cls, target):
            return Annotated[target, ctypes.c_char_p]

    Returned = Pointer

void: TypeAlias = None
char = Annotated[int, ctypes.c_char]
unsigned_char = Annotated[int, ctypes.c_ubyte]
size_t = Annotated[int, ctypes.c_size_t]
function_pointer: TypeAlias = Address

if sys.platform == "win32":
    _prototype = ctypes.WINFUNCTYPE
else:
    _prototype = ctypes.CFUNCTYPE


def ctype(declared: object) -> Any:
    """Return a declared C type's ctypes type: `c_uint32` for `cl_uint`. Else raise TypeError."""
    if declared is None:
        return None
    # Nested annotations flatten, so the outermost type comes last.
    metadata = getattr(declared, "__metadata__", None)
    if metadata is None:
        raise TypeError(f"{declared!r} is not a C type; declare one as Annotated[int, c_uint32]")
    return metadata[-1]


def ctypes_of(stub: Callable[..., Any]) -> tuple[Any, list[Any]]:
    """Return the `restype` and `argtypes` that a stub's annotations spell."""
    # Evaluated only now, so that an import does not pay for functions that nobody calls.
    types = {
        name: ctype(eval(declared, stub.__globals__) if isinstance(declared, str) else declared)
        for name, declared in stub.__annotations__.items()
    }
    code = stub.__code__
    parameters = code.co_varnames[1 : code.co_argcount]
    if missing := [name for name in (*parameters, "return") if name not in types]:
        raise TypeError(f"{stub.__qualname__} has no C type for {', '.join(missing)}")
    return types["return"], [types[name] for name in parameters]


class Callback:
    """Wraps `function` so that C can call it. A subclass gives the C type as a stub `signature`.

    Keep the instance alive for as long as the driver may call it.
    """

    signature: ClassVar[Callable[..., Any]]

    def __init__(self, function: Callable[..., Any]) -> None:
        restype, argtypes = ctypes_of(type(self).signature)
        self._as_parameter_ = _prototype(restype, *argtypes)(function)
