"""GL's typedefs and its callback type."""

from __future__ import annotations

import ctypes
from typing import Annotated

from clraw.api._declare import Address, Callback, Pointer, String, char, unsigned_char
from clraw.api._declare import void as void

GLint = Annotated[int, ctypes.c_int32]
GLuint = Annotated[int, ctypes.c_uint32]
GLint64 = Annotated[int, ctypes.c_int64]
GLuint64 = Annotated[int, ctypes.c_uint64]
GLintptr = Annotated[int, ctypes.c_ssize_t]
GLfloat = Annotated[float, ctypes.c_float]
GLdouble = Annotated[float, ctypes.c_double]

GLbitfield = GLuint
GLboolean = unsigned_char
GLchar = char
GLenum = GLuint
GLsizei = GLint
GLsizeiptr = GLintptr
GLsync = Address
GLubyte = unsigned_char


class DebugCallback(Callback):
    """For glDebugMessageCallback and glDebugMessageCallbackKHR."""

    def signature(
        self,
        source: GLenum,
        kind: GLenum,
        identifier: GLuint,
        severity: GLenum,
        length: GLsizei,
        message: String[GLchar],
        user_data: Pointer[void],
    ) -> None: ...
