"""A vector or matrix on the host, as calling its type makes one. This module needs NumPy."""

from typing import Any

import numpy as np


class SmallArray(np.ndarray[Any, Any]):
    """A NumPy array that a kernel takes for one vector or matrix. Lanes have their letters."""

    def __getattr__(self, name: str) -> Any:
        for letters in ("xyzw", "rgba") if self.ndim == 1 else ():
            if name and set(name) <= set(letters[: len(self)]):
                return self[[*map(letters.index, name)] if name[1:] else letters.index(name)]
        raise AttributeError(f"an array of the shape {self.shape} has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        for letters in ("xyzw", "rgba"):
            if set(name) <= set(letters):
                self[[*map(letters.index, name)]] = value
                return
        super().__setattr__(name, value)

    def __array_wrap__(self, array: Any, *rest: Any) -> Any:
        return array.view(SmallArray) if array.shape else array[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def small_array(name: str, dtype: Any, shape: tuple[int, ...], values: tuple[Any, ...]) -> Any:
    """One number fills it. Lanes may come in shorter vectors, and entries come in rows."""
    given = values[0] if len(values) == 1 else values or 0
    if len(shape) == 1 and isinstance(given, tuple | list):
        given = [number for part in given for number in np.ravel(part)]
    try:
        array = np.array(given)
    except ValueError:
        raise TypeError(f"{name} needs rows of one length") from None
    if array.shape not in (shape, ()) or array.dtype.kind not in "biuf":
        got = f"{array.dtype} of the shape {array.shape}"
        raise TypeError(f"{name} needs one real number, or the shape {shape}, and got {got}")
    return np.broadcast_to(array, shape).astype(dtype).view(SmallArray)
