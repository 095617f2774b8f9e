"""Other libraries' driver objects: their handles, and the checks that both back ends make."""

import numbers
from typing import Any

from clraw._base.messages import describe
from clraw._runtime.memory.pool import SizeClass


def handle_of(given: Any, noun: str, attribute: str) -> int:
    """An integer, or the `attribute` of an object whose class has `noun` in its name."""
    # Only the class tells a texture's name from a buffer's, or a queue's address from a context's.
    if any(noun in base.__name__ for base in type(given).__mro__) and hasattr(given, attribute):
        return int(getattr(given, attribute))
    if isinstance(given, numbers.Integral) and not isinstance(given, bool):
        return int(given)
    raise TypeError(
        f"a {noun.lower()}'s handle is an integer, such as a .handle, or a {noun} with "
        f".{attribute}, got {describe(given)}"
    )


def check_fit(size: SizeClass, nbytes: int) -> None:
    if size.nbytes > nbytes:
        raise ValueError(
            f"{size.dtype} of the shape {size.shape} needs {size.nbytes} bytes, "
            f"and this buffer has {nbytes} bytes"
        )
