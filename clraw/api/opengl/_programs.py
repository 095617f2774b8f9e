"""GL's functions for building programs and reflecting on them."""

# mypy: disable-error-code="empty-body"
# ruff: noqa: F403, F405
from __future__ import annotations

from clraw.api._declare import Pointer
from clraw.api._table import FunctionTable
from clraw.api.opengl._types import *


class Programs(FunctionTable):
    # Shaders

    def glCreateShader(self, stage: GLenum) -> GLuint: ...
    def glDeleteShader(self, shader: GLuint) -> None: ...
    def glIsShader(self, shader: GLuint) -> GLboolean: ...
    def glShaderSource(
        self,
        shader: GLuint,
        count: GLsizei,
        strings: Pointer[Pointer[GLchar]],
        lengths: Pointer[GLint],
    ) -> None: ...
    def glCompileShader(self, shader: GLuint) -> None: ...
    def glGetShaderiv(self, shader: GLuint, pname: GLenum, value: Pointer[GLint]) -> None: ...
    def glGetShaderInfoLog(
        self, shader: GLuint, capacity: GLsizei, length: Pointer[GLsizei], log: Pointer[GLchar]
    ) -> None: ...

    # Programs

    def glCreateProgram(self) -> GLuint: ...
    def glDeleteProgram(self, program: GLuint) -> None: ...
    def glIsProgram(self, program: GLuint) -> GLboolean: ...
    def glAttachShader(self, program: GLuint, shader: GLuint) -> None: ...
    def glDetachShader(self, program: GLuint, shader: GLuint) -> None: ...
    def glProgramParameteri(self, program: GLuint, pname: GLenum, value: GLint) -> None: ...
    def glLinkProgram(self, program: GLuint) -> None: ...
    def glValidateProgram(self, program: GLuint) -> None: ...
    def glUseProgram(self, program: GLuint) -> None: ...
    def glGetProgramiv(self, program: GLuint, pname: GLenum, values: Pointer[GLint]) -> None: ...
    def glGetProgramInfoLog(
        self, program: GLuint, capacity: GLsizei, length: Pointer[GLsizei], log: Pointer[GLchar]
    ) -> None: ...
    def glGetProgramBinary(
        self,
        program: GLuint,
        capacity: GLsizei,
        nbytes: Pointer[GLsizei],
        binary_format: Pointer[GLenum],
        binary: Pointer[void],
    ) -> None: ...
    def glProgramBinary(
        self, program: GLuint, binary_format: GLenum, binary: Pointer[void], nbytes: GLsizei
    ) -> None: ...

    # Reflection

    def glGetProgramInterfaceiv(
        self, program: GLuint, interface: GLenum, pname: GLenum, value: Pointer[GLint]
    ) -> None: ...
    def glGetProgramResourceIndex(
        self, program: GLuint, interface: GLenum, name: Pointer[GLchar]
    ) -> GLuint: ...
    def glGetProgramResourceLocation(
        self, program: GLuint, interface: GLenum, name: Pointer[GLchar]
    ) -> GLint: ...
    def glGetProgramResourceName(
        self,
        program: GLuint,
        interface: GLenum,
        index: GLuint,
        capacity: GLsizei,
        length: Pointer[GLsizei],
        name: Pointer[GLchar],
    ) -> None: ...
    def glGetProgramResourceiv(
        self,
        program: GLuint,
        interface: GLenum,
        index: GLuint,
        property_count: GLsizei,
        properties: Pointer[GLenum],
        capacity: GLsizei,
        count: Pointer[GLsizei],
        values: Pointer[GLint],
    ) -> None: ...
    def glGetUniformLocation(self, program: GLuint, name: Pointer[GLchar]) -> GLint: ...

    # Block bindings. ES cannot change a storage block's.

    def glUniformBlockBinding(self, program: GLuint, index: GLuint, binding: GLuint) -> None: ...
    def glShaderStorageBlockBinding(
        self, program: GLuint, index: GLuint, binding: GLuint
    ) -> None: ...
