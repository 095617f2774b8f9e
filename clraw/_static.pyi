"""What type checkers see of the names that a kernel's annotations use.

A dtype is both a value and a type, and Python's type system has no such thing but Any. mypy takes
`Array[f32, 2]` only from Any too, and pyright only from a class that has a `__class_getitem__`.
"""

from collections.abc import Callable, Iterator
from typing import Any

__all__ = ["Array", "Image", "Untyped", "mat", "vec"]

MYPY = False
if MYPY:
    from clraw._static_mypy import Array, Image, Untyped, mat, vec
else:
    def _as_any(cls: type) -> Any: ...

    @_as_any
    class Untyped: ...

    class _Value(Any):
        def __class_getitem__(cls, key: Any) -> Any: ...

    class vec(_Value):
        """A vector type: `vec(f32, 3)`, which an annotation writes as `vec[f32, 3]`."""

        def __new__(cls, *args: Any, **named: Any) -> Any: ...

    class mat(_Value):
        """A matrix type: `mat(f32, 3, 3)`, which an annotation writes as `mat[f32, 3, 3]`."""

        def __new__(cls, *args: Any, **named: Any) -> Any: ...

    class _Memory:
        shape: tuple[int, ...]
        size: int
        ndim: int
        dtype: Any
        def __init__(self, *args: Any, **named: Any) -> None: ...
        def __class_getitem__(cls, key: Any) -> Any: ...
        def __len__(self) -> int: ...
        def __getitem__(self, index: Any) -> Any: ...
        def __setitem__(self, index: Any, value: Any) -> None: ...

    class Array(_Memory):
        """A kernel's array: `Array[f32]` is flat, and `Array[f32, 2]` has two axes."""

        sum: Callable[..., Any]
        min: Callable[..., Any]
        max: Callable[..., Any]
        dot: Callable[..., Any]
        any: Callable[..., Any]
        all: Callable[..., Any]
        copy: Callable[..., Any]
        def __iter__(self) -> Iterator[Any]: ...
        def __array__(self) -> Any: ...

    class Image(_Memory):
        """A kernel's image: `Image["rgba8"]`, or `Image["r32f", 3]` for a volume."""
