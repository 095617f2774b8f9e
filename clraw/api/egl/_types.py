"""EGL's typedefs."""

import ctypes
from typing import Annotated

from clraw.api._declare import Address

EGLint = Annotated[int, ctypes.c_int32]
EGLenum = Annotated[int, ctypes.c_uint]
EGLBoolean = Annotated[int, ctypes.c_uint]
EGLAttrib = Annotated[int, ctypes.c_ssize_t]

EGLConfig = Address
EGLContext = Address
EGLDeviceEXT = Address
EGLDisplay = Address
EGLNativeDisplayType = Address
EGLSurface = Address
