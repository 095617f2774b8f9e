"""Enough of GLX to put a toolkit's current context aside and bring it back: `api` holds it."""

# mypy: disable-error-code="empty-body"
from __future__ import annotations

import ctypes
from typing import Annotated

from clraw.api._declare import Address, Pointer, Returned, function_pointer, unsigned_char, void
from clraw.api._library import Library
from clraw.api._table import FunctionTable

Bool = Annotated[int, ctypes.c_int]
Display = void  # Opaque: only ever pointed to.
GLXContext = Address
GLXDrawable = Annotated[int, ctypes.c_ulong]


class GLX(FunctionTable):
    """The GLX functions that read and set the calling thread's current context."""

    def glXGetCurrentContext(self) -> Returned[GLXContext]: ...
    def glXGetCurrentDisplay(self) -> Returned[Pointer[Display]]: ...
    def glXGetCurrentDrawable(self) -> GLXDrawable: ...
    def glXGetCurrentReadDrawable(self) -> GLXDrawable: ...
    def glXMakeContextCurrent(
        self, display: Pointer[Display], draw: GLXDrawable, read: GLXDrawable, context: GLXContext
    ) -> Bool: ...
    def glXGetProcAddressARB(self, name: Pointer[unsigned_char]) -> Returned[function_pointer]: ...


_NAMES = ["libGLX.so.0", "libGL.so.1"]
_CURE = "On Debian or Ubuntu: apt install libglx0 libglx-mesa0"

api = GLX(Library("GLX", _NAMES, variable="CLRAW_GLX_LIBRARY", cure=_CURE).resolve)


def get_proc_address(name: str) -> int | None:
    """Return a function's address or None, for `opengl.GL`. An address does not prove support."""
    return api.glXGetProcAddressARB(name.encode())
