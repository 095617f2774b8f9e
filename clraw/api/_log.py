"""CLRAW_LOG=calls: a line before each driver call, and a line after it.

Memory is read only through the Python object that owns it, and never through a bare address.
"""

import ctypes
import io
import logging
import re
import reprlib
import struct
from collections.abc import Callable
from types import FunctionType
from typing import Any

from clraw.api._declare import ctypes_of
from clraw.api._names import namer

_MOST_ITEMS = 16
_MOST_CHARACTERS = 120
_CODES = {"GLfloat": "f", "GLdouble": "d", "GLint": "i", "GLuint": "I"}
_CODES |= {"GLint64": "q", "GLuint64": "Q"}
_Reference = type(ctypes.byref(ctypes.c_int()))

_log = logging.getLogger("clraw.calls")
_log.setLevel(_log.level or logging.DEBUG)
if not _log.handlers:
    # Unbuffered, so that there is no lock that a daemon thread could hold when Python exits.
    _stderr = io.FileIO(2, "w", closefd=False)
    _handler = logging.StreamHandler(io.TextIOWrapper(_stderr, "ascii", "backslashreplace"))
    _handler.setFormatter(logging.Formatter("clraw [%(threadName)s] %(message)s"))
    _log.addHandler(_handler)
    _log.propagate = False


def logged(function: Any, stub: FunctionType) -> Callable[..., Any]:
    """Wrap a C function so that it logs its calls."""
    name, declared = stub.__name__, stub.__annotations__
    restype, argtypes = ctypes_of(stub)
    names = stub.__code__.co_varnames[1 : stub.__code__.co_argcount]
    kinds = zip(names, argtypes, strict=True)
    params = [_Value(name, param, declared[param], kind) for param, kind in kinds]
    returned = _Value(name, "return", declared["return"], restype)

    def call(*args: Any) -> Any:
        before = [(param, arg, param.text(arg)) for param, arg in zip(params, args, strict=False)]
        _log.debug("%s(%s)", name, ", ".join(f"{param.name}={text}" for param, _, text in before))
        result = function(*args)
        outputs = [returned.text(result) if restype else "done"]
        for param, arg, text in before:
            if (now := param.text(arg)) != text:
                outputs.append(f"{param.name}={now}")
        _log.debug("%s -> %s", name, ", ".join(outputs))
        return result

    vars(call)["_as_parameter_"] = function
    return call


class _Value:
    """How to show one parameter, or a result."""

    def __init__(self, function: str, name: str, declared: object, kind: object) -> None:
        self._function, self.name = function, name
        self._type = re.sub(r"\w+\[|\]", "", str(declared))  # what a pointer leads to
        self._is_address = kind is ctypes.c_void_p
        self._named = namer(function, name, self._type)

    def text(self, value: Any) -> str:
        while hasattr(value, "_as_parameter_"):
            value = value._as_parameter_
        if isinstance(value, _Reference):
            return self._reference(value)
        if _is_borrowed(value):
            return f"<{type(value).__name__} at {ctypes.addressof(value):#x}>"
        if isinstance(value, bytes):
            return self._bytes(value)
        if isinstance(value, ctypes.c_char_p):
            return self._pointer(ctypes.c_void_p.from_buffer(value).value, value._objects)
        if isinstance(value, ctypes.Array):
            return self._array(value)
        if _is_number(type(value)):
            value = value.value
        if value is None or (isinstance(value, int) and self._is_address):
            return self._pointer(value)
        return self._named(value) if isinstance(value, int) else reprlib.repr(value)

    def _pointer(self, address: int | None, kept: object = None) -> str:
        if isinstance(kept, bytes):
            return self._bytes(kept)
        return hex(address) if address else "NULL"

    def _reference(self, reference: Any) -> str:
        """Format an object that `byref` or `from_param` made."""
        if not self._is_address:  # only its repr, such as <cparam 'L' (8)>, tells the number
            return repr(reference).rpartition("(")[2].rstrip(")>")
        address, target = ctypes.cast(reference, ctypes.c_void_p).value, reference._obj
        if _is_borrowed(target):
            return self._pointer(address)
        if isinstance(target, ctypes.Array) and address and len(target):
            skipped = (address - ctypes.addressof(target)) // ctypes.sizeof(target._type_)
            return self._array(target, skipped)
        if isinstance(target, ctypes.Structure):
            names = (name for name, kind, *_ in target._fields_ if _is_number(kind))
            texts = (f"{name}={self._field(name, getattr(target, name))}" for name in names)
            return f"{{{', '.join(texts)}}}"
        if isinstance(target, ctypes.c_char_p | ctypes.c_void_p):
            return f"[{self.text(target)}]"
        if _is_number(type(target)):
            return self._list([target.value], 1)
        return self._pointer(address, target)

    def _field(self, name: str, value: Any) -> str:
        return namer(self._function, name, self._type)(value) if type(value) is int else str(value)

    def _array(self, array: Any, skipped: int = 0) -> str:
        item, indices = array._type_, range(len(array))[skipped:]
        shown = indices[:_MOST_ITEMS]
        if item is ctypes.c_char:
            return self._bytes(array[skipped : skipped + _MOST_CHARACTERS + 1], len(indices))
        if item in (ctypes.c_char_p, ctypes.c_void_p):
            addresses = (ctypes.c_void_p * len(array)).from_buffer(array)
            kept = array._objects or {}  # ctypes keeps each string under its index, in hex
            texts = [self._pointer(addresses[at], kept.get(f"{at:x}")) for at in shown]
            return self._list(texts, len(indices))
        if _is_number(item):
            return self._list([array[at] for at in shown], len(indices))
        return f"<{len(indices)} of {item.__name__}>"

    def _bytes(self, data: bytes, nbytes: int | None = None) -> str:
        nbytes = len(data) if nbytes is None else nbytes
        if code := _CODES.get(self._type):
            count = nbytes // struct.calcsize(code)
            shown = min(len(data) // struct.calcsize(code), _MOST_ITEMS)
            return self._list(list(struct.unpack_from(f"{shown}{code}", data)), count)
        # Untyped bytes may be text, as in the reply to a query, unless they have a number's size.
        text, _, rest = data[: _MOST_CHARACTERS + 1].partition(b"\0")
        is_word = len(text) > 3 and nbytes not in (4, 8) and re.fullmatch(rb"[ -~\s]+", text)
        if self._type in ("char", "GLchar", "GLubyte") or (is_word and not any(rest)):
            more = f"... ({nbytes} bytes)" if len(text) > _MOST_CHARACTERS else ""
            return repr(text[:_MOST_CHARACTERS].decode(errors="replace")) + more
        more = f" ... ({nbytes} bytes)" if nbytes > _MOST_ITEMS else ""
        return f"<{data[:_MOST_ITEMS].hex(' ')}{more}>"

    def _list(self, items: list[Any], count: int) -> str:
        texts = [self._named(n, at) if type(n) is int else str(n) for at, n in enumerate(items)]
        return f"[{', '.join(texts)}{f', ... ({count} items)' if count > len(items) else ''}]"


def _is_borrowed(value: object) -> bool:
    """Whether a ctypes object views other memory, such as a mapping that the call may unmap."""
    return not getattr(value, "_b_needsfree_", True)


def _is_number(kind: Any) -> bool:
    """Whether ctypes reads such a value without following a pointer."""
    return issubclass(kind, ctypes._SimpleCData) and kind._type_ not in "zZO"
