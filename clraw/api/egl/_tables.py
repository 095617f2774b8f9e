"""The default EGL tables, and where their functions come from."""

from __future__ import annotations

import sys

from clraw.api._library import Library
from clraw.api.egl._functions import EGL, Extensions

if sys.platform == "win32":
    _NAMES = ["libEGL.dll", "EGL.dll"]
    _CURE = "Install ANGLE or Mesa, and put the path of its libEGL.dll in CLRAW_EGL_LIBRARY."
elif sys.platform == "darwin":
    _NAMES = ["libEGL.1.dylib", "libEGL.dylib"]
    _CURE = "Install Mesa, and put the path of its libEGL.dylib in CLRAW_EGL_LIBRARY."
else:
    _NAMES = ["libEGL.so.1", "libEGL.so"]
    _CURE = "On Debian or Ubuntu: apt install libegl1 libegl-mesa0 libgl1-mesa-dri"

api = EGL(Library("EGL", _NAMES, variable="CLRAW_EGL_LIBRARY", cure=_CURE).resolve)


def get_proc_address(name: str) -> int | None:
    """Return a function's address or None, for `opengl.GL`. An address does not prove support."""
    return api.eglGetProcAddress(name.encode())


def extensions(table: EGL = api) -> Extensions:
    """Return the extension functions that an EGL table's `eglGetProcAddress` finds."""
    return Extensions(lambda name: table.eglGetProcAddress(name.encode()))
