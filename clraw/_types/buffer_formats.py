"""The element type of an object that has the buffer protocol."""

import ctypes
import mmap
from typing import Any

from clraw._base.lazy_numpy import np
from clraw._types.dtypes import DType, Field, Record, Repeated, Union, as_dtype, scalar_of, void
from clraw._types.spellings import FOREIGN_ORDERS
from clraw._types.unknown import Unknown

_KINDS = {
    **dict.fromkeys("bhilqn", "i"),
    **dict.fromkeys("BHILQN", "u"),
    **dict.fromkeys("efd", "f"),
    **dict.fromkeys(("Zf", "Zd", "F", "D"), "c"),
    "?": "b",
}
_FOREIGN_RECORD = "a record in a foreign byte order must come in a NumPy array"


def dtype_of(view: memoryview) -> DType:
    code = view.format.lstrip("@=<>!")
    if code == "c" or (code == "B" and isinstance(view.obj, bytes | bytearray | mmap.mmap)):
        return void
    # ctypes describes a packed struct or a union as one wide "B".
    if code.startswith("T{") or (code == "B" and view.itemsize > 1):
        return _record_of(view)
    if code not in _KINDS:
        raise TypeError(f"a device has no type for the buffer format {view.format!r}")
    return scalar_of(_KINDS[code], view.itemsize)


def is_swapped(view: memoryview) -> bool:
    return view.itemsize > 1 and view.format[0] in FOREIGN_ORDERS


def _record_of(view: memoryview) -> DType:
    if any(order in view.format for order in FOREIGN_ORDERS):
        raise TypeError(_FOREIGN_RECORD)
    kind: Any = type(view.obj)
    while issubclass(kind, ctypes.Array):
        kind = kind._type_
    if issubclass(kind, ctypes.Structure | ctypes.Union):  # whose format may leave out the gaps
        return _from_ctypes(kind)
    try:
        return as_dtype(np.asarray(view).dtype)
    except (ImportError, ValueError, RuntimeError):
        return Unknown("record", "NumPy did not read its format", view.itemsize)


def _from_ctypes(kind: Any) -> DType:
    if issubclass(kind, ctypes.Array):
        return Repeated(_from_ctypes(kind._type_), kind._length_, ctypes.sizeof(kind._type_))
    if not issubclass(kind, ctypes.Structure | ctypes.Union):
        if is_swapped(view := memoryview(kind())):
            raise TypeError(_FOREIGN_RECORD)
        is_number = view.format.lstrip("@=<>!") in _KINDS
        return dtype_of(view) if is_number else Record("bytes", view.itemsize)
    declared = (one for base in kind.__mro__[::-1] for one in vars(base).get("_fields_", ()))
    fields = []
    for name, member, *bits in declared:
        nbytes = ctypes.sizeof(member)
        dtype = Unknown("bit-field", "it is a bit-field", nbytes) if bits else _from_ctypes(member)
        fields.append(Field(name, dtype, getattr(kind, name).offset))
    record = Union if issubclass(kind, ctypes.Union) else Record
    return record(kind.__name__, ctypes.sizeof(kind), tuple(fields))
