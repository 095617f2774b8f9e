"""The functions that only a kernel can call. The front end knows them by identity."""

from __future__ import annotations

from typing import Any


def _only_in_kernels(name: str) -> RuntimeError:
    return RuntimeError(f"clraw.{name} works only inside a kernel, run as kernel.over(size)(...)")


def global_id(axis: int = 0) -> int:
    """This work-item's index on one axis of the launch, from 0 or from the launch's offset."""
    raise _only_in_kernels("global_id")


def local_id(axis: int = 0) -> int:
    """This work-item's index within its group."""
    raise _only_in_kernels("local_id")


def group_id(axis: int = 0) -> int:
    """The index of this work-item's group."""
    raise _only_in_kernels("group_id")


def global_size(axis: int = 0) -> int:
    """The number of work-items on one axis of the launch."""
    raise _only_in_kernels("global_size")


def group_size(axis: int = 0) -> int:
    """The number of work-items on one axis of a group."""
    raise _only_in_kernels("group_size")


def shared(shape: int | tuple[int, ...], dtype: Any) -> Any:
    """An array that a group shares, with any contents. Its shape is a constant."""
    raise _only_in_kernels("shared")


def local_array(shape: int | tuple[int, ...], dtype: Any) -> Any:
    """An array of zeros that is this work-item's own. Its shape is a constant."""
    raise _only_in_kernels("local_array")


def barrier() -> None:
    """Wait for the whole group, and see what it has written. All of it must get here."""
    raise _only_in_kernels("barrier")


def atomic_add(array: Any, index: Any, value: Any) -> Any:
    """Add to `array[index]` in one step, and return what it was."""
    raise _only_in_kernels("atomic_add")


def atomic_sub(array: Any, index: Any, value: Any) -> Any:
    """Subtract from `array[index]` in one step, and return what it was."""
    raise _only_in_kernels("atomic_sub")


def atomic_min(array: Any, index: Any, value: Any) -> Any:
    """Lower `array[index]` to `value` in one step, and return what it was."""
    raise _only_in_kernels("atomic_min")


def atomic_max(array: Any, index: Any, value: Any) -> Any:
    """Raise `array[index]` to `value` in one step, and return what it was."""
    raise _only_in_kernels("atomic_max")


def atomic_and(array: Any, index: Any, value: Any) -> Any:
    """Do `array[index] &= value` in one step, and return what it was."""
    raise _only_in_kernels("atomic_and")


def atomic_or(array: Any, index: Any, value: Any) -> Any:
    """Do `array[index] |= value` in one step, and return what it was."""
    raise _only_in_kernels("atomic_or")


def atomic_xor(array: Any, index: Any, value: Any) -> Any:
    """Do `array[index] ^= value` in one step, and return what it was."""
    raise _only_in_kernels("atomic_xor")


def atomic_exchange(array: Any, index: Any, value: Any) -> Any:
    """Replace `array[index]` in one step, and return what it was."""
    raise _only_in_kernels("atomic_exchange")


def atomic_compare_exchange(array: Any, index: Any, expected: Any, value: Any) -> Any:
    """Replace `array[index]` if it has the bits of `expected`, and return what it was."""
    raise _only_in_kernels("atomic_compare_exchange")


def div_euclid(a: Any, b: Any) -> Any:
    """The integer quotient that leaves a remainder of at least 0. It is 0 if `b` is."""
    return (a - mod_euclid(a, b)) // b if b else 0


def mod_euclid(a: Any, b: Any) -> Any:
    """The integer remainder from 0 up to `abs(b)`. It is 0 if `b` is."""
    return a % abs(b) if b else 0


def operation(name: str, *operands: Any) -> Any:
    """Any operation of the IR, for clraw's own library."""
    raise _only_in_kernels(name)
