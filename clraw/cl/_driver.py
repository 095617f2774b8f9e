"""Calling OpenCL so that a status code becomes an exception."""

import ctypes
from collections.abc import Callable, Iterable
from typing import Any

from clraw._base.errors import DriverError, Error, OutOfMemory
from clraw.api import opencl as c

_OUT_OF_MEMORY = (c.CL_MEM_OBJECT_ALLOCATION_FAILURE, c.CL_OUT_OF_HOST_MEMORY)
_NVIDIA_BAD_ACCESS = -9999


def failure(function: str, code: int, detail: str = "") -> Error:
    if code == _NVIDIA_BAD_ACCESS:
        detail = "a kernel read or wrote outside its memory, and this context is lost"
    error = DriverError(function, code, c.error_name(code), detail)
    return OutOfMemory(str(error)) if code in _OUT_OF_MEMORY else error


def call(function: Callable[..., int], *args: Any) -> None:
    """Call a function that returns a status."""
    if code := function(*args):
        raise failure(function.__name__, code)


def create(function: Callable[..., int | None], *args: Any) -> int:
    """Call a function that returns a new object, and takes the address of a status last."""
    code = ctypes.c_int32()
    handle = function(*args, ctypes.byref(code))
    if code.value or not handle:
        raise failure(function.__name__, code.value)
    return handle


def listed(function: Callable[..., int], *args: Any, item: Any = ctypes.c_void_p) -> list[Any]:
    """Call a function that ends in (capacity, items, count): once to count, and once to fetch."""
    count = ctypes.c_uint32()
    call(function, *args, 0, None, ctypes.byref(count))
    items = (item * count.value)()
    if count.value:
        call(function, *args, count.value, items, None)
    return list(items)


def array(item: Any, values: Iterable[Any]) -> ctypes.Array[Any]:
    values = tuple(values)
    filled: ctypes.Array[Any] = (item * len(values))(*values)
    return filled


def sizes(values: Iterable[int]) -> ctypes.Array[Any]:
    return array(ctypes.c_size_t, values)
