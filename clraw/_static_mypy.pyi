"""A file of their own keeps these from pyright, which reads both branches of `if MYPY`."""

from typing import Any

Array: Any
Image: Any
Untyped: Any
mat: Any
vec: Any
