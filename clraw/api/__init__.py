"""The C APIs under their C names: `opencl`, `opengl`, `egl` and `glx`, and what declares them."""

from clraw.api._declare import Address, Callback, Pointer, Returned, String, ctype
from clraw.api._table import FunctionTable

__all__ = ["Address", "Callback", "FunctionTable", "Pointer", "Returned", "String", "ctype"]
