"""Function tables: stub methods that turn into C functions when first used."""

from __future__ import annotations

import os
import sys
from _ctypes import FUNCFLAG_CDECL, FUNCFLAG_PYTHONAPI, CFuncPtr
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from clraw._base.errors import Unavailable, Unsupported
from clraw.api._declare import ctypes_of

# Khronos APIs are stdcall on Windows, which ctypes spells as the absence of a flag.
_CONVENTION = 0 if sys.platform == "win32" else FUNCFLAG_CDECL


class _Function(CFuncPtr):
    _flags_ = _CONVENTION


class _FunctionKeepingGil(CFuncPtr):
    _flags_ = _CONVENTION | FUNCFLAG_PYTHONAPI


class FunctionTable:
    """C functions, looked up by name on first use.

    `resolve(name)` gives a function's address, or None if there is none. Every public method of a
    subclass declares the C function of its name: annotate it with C types and leave its body empty.
    The functions take their arguments by position and return what C returns. Calling one raises
    Unavailable if its library does not load, and Unsupported if the library lacks it.
    """

    def __init__(self, resolve: Callable[[str], int | None]) -> None:
        self.resolve = resolve

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, member in list(vars(cls).items()):
            if isinstance(member, FunctionType) and not name.startswith("_"):
                setattr(cls, name, _Declaration(member))

    def bare(self, name: str, *, keep_gil: bool = False) -> Callable[..., Any]:
        """Return a copy of the function `name` with no `argtypes`, which makes a call cheaper.

        Nothing converts its arguments: a Python int goes as a C `int`, so pass handles and sizes as
        ctypes objects. Use `keep_gil` only for a call that never blocks or calls back.
        """
        stub = getattr(type(self), name)
        try:
            return self._bind(stub, _FunctionKeepingGil if keep_gil else _Function, is_bare=True)
        except (Unavailable, Unsupported):
            return self._deferred(stub)

    def _bind(
        self, stub: FunctionType, kind: type[CFuncPtr] = _Function, *, is_bare: bool = False
    ) -> Callable[..., Any]:
        is_logged = logs_calls()
        address = self.resolve(stub.__name__)
        if not address:
            library = f"this {type(self).__name__} library"
            raise Unsupported(stub.__name__, library, "it has no function of that name")
        function: Any = kind(address)
        function.restype, argtypes = ctypes_of(stub)
        function.argtypes = None if is_bare else argtypes
        if is_logged:
            from clraw.api._log import logged

            function = logged(function, stub)
        self._document(function, stub)
        return function  # type: ignore[no-any-return]

    def _deferred(self, stub: FunctionType) -> Callable[..., Any]:
        """Put a failure off until the call, so that `help` and tab completion never raise."""

        def try_again(*args: object) -> Any:
            return self._bind(stub)(*args)

        self._document(try_again, stub)
        return try_again

    def _document(self, function: Any, stub: FunctionType) -> None:
        """Give a function what `help` and `inspect.signature` read."""
        types = dict(stub.__annotations__)
        result = types.pop("return", None)
        parameters = ", ".join(f"{name}: {declared}" for name, declared in types.items())
        function.__name__ = stub.__name__
        function.__doc__ = f"{stub.__name__}({parameters}) -> {result}"
        function.__wrapped__ = MethodType(stub, type(self))  # Bound, to hide `self`.


def logs_calls() -> bool:
    wanted = os.environ.get("CLRAW_LOG", "").strip()
    if wanted not in ("", "0", "calls"):
        raise ValueError(f"CLRAW_LOG is {wanted!r}: set it to 'calls', or leave it unset")
    return wanted == "calls"


class _Declaration:
    """A descriptor that binds a stub on first access, and caches the C function on the table."""

    def __init__(self, stub: FunctionType) -> None:
        self._stub = stub

    def __get__(self, table: FunctionTable | None, owner: type | None = None) -> Any:
        if table is None:
            return self._stub
        try:
            function = table._bind(self._stub)
        except (Unavailable, Unsupported):
            return table._deferred(self._stub)
        setattr(table, self._stub.__name__, function)
        return function
