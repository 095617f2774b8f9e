"""GL's functions for a program's uniforms. ES has none for 64-bit types."""

# mypy: disable-error-code="empty-body"
# ruff: noqa: F403, F405
from __future__ import annotations

from clraw.api._declare import Pointer
from clraw.api._table import FunctionTable
from clraw.api.opengl._types import *


class Uniforms(FunctionTable):
    # Reading

    def glGetUniformfv(self, program: GLuint, location: GLint, value: Pointer[GLfloat]) -> None: ...
    def glGetUniformdv(
        self, program: GLuint, location: GLint, value: Pointer[GLdouble]
    ) -> None: ...
    def glGetUniformiv(self, program: GLuint, location: GLint, value: Pointer[GLint]) -> None: ...
    def glGetUniformuiv(self, program: GLuint, location: GLint, value: Pointer[GLuint]) -> None: ...
    def glGetUniformi64vARB(
        self, program: GLuint, location: GLint, value: Pointer[GLint64]
    ) -> None: ...
    def glGetUniformui64vARB(
        self, program: GLuint, location: GLint, value: Pointer[GLuint64]
    ) -> None: ...

    # Scalars by value

    def glProgramUniform1f(self, program: GLuint, location: GLint, value: GLfloat) -> None: ...
    def glProgramUniform1d(self, program: GLuint, location: GLint, value: GLdouble) -> None: ...
    def glProgramUniform1i(self, program: GLuint, location: GLint, value: GLint) -> None: ...
    def glProgramUniform1ui(self, program: GLuint, location: GLint, value: GLuint) -> None: ...

    # Scalars, vectors and their arrays

    def glProgramUniform1fv(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLfloat]
    ) -> None: ...
    def glProgramUniform2fv(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLfloat]
    ) -> None: ...
    def glProgramUniform3fv(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLfloat]
    ) -> None: ...
    def glProgramUniform4fv(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLfloat]
    ) -> None: ...
    def glProgramUniform1dv(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLdouble]
    ) -> None: ...
    def glProgramUniform2dv(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLdouble]
    ) -> None: ...
    def glProgramUniform3dv(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLdouble]
    ) -> None: ...
    def glProgramUniform4dv(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLdouble]
    ) -> None: ...
    def glProgramUniform1iv(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLint]
    ) -> None: ...
    def glProgramUniform2iv(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLint]
    ) -> None: ...
    def glProgramUniform3iv(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLint]
    ) -> None: ...
    def glProgramUniform4iv(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLint]
    ) -> None: ...
    def glProgramUniform1uiv(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLuint]
    ) -> None: ...
    def glProgramUniform2uiv(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLuint]
    ) -> None: ...
    def glProgramUniform3uiv(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLuint]
    ) -> None: ...
    def glProgramUniform4uiv(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLuint]
    ) -> None: ...

    # The same, with ARB_gpu_shader_int64

    def glProgramUniform1i64vARB(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLint64]
    ) -> None: ...
    def glProgramUniform2i64vARB(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLint64]
    ) -> None: ...
    def glProgramUniform3i64vARB(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLint64]
    ) -> None: ...
    def glProgramUniform4i64vARB(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLint64]
    ) -> None: ...
    def glProgramUniform1ui64vARB(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLuint64]
    ) -> None: ...
    def glProgramUniform2ui64vARB(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLuint64]
    ) -> None: ...
    def glProgramUniform3ui64vARB(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLuint64]
    ) -> None: ...
    def glProgramUniform4ui64vARB(
        self, program: GLuint, location: GLint, count: GLsizei, value: Pointer[GLuint64]
    ) -> None: ...

    # Matrices, named columns by rows

    def glProgramUniformMatrix2fv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLfloat],
    ) -> None: ...
    def glProgramUniformMatrix2x3fv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLfloat],
    ) -> None: ...
    def glProgramUniformMatrix2x4fv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLfloat],
    ) -> None: ...
    def glProgramUniformMatrix3x2fv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLfloat],
    ) -> None: ...
    def glProgramUniformMatrix3fv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLfloat],
    ) -> None: ...
    def glProgramUniformMatrix3x4fv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLfloat],
    ) -> None: ...
    def glProgramUniformMatrix4x2fv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLfloat],
    ) -> None: ...
    def glProgramUniformMatrix4x3fv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLfloat],
    ) -> None: ...
    def glProgramUniformMatrix4fv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLfloat],
    ) -> None: ...
    def glProgramUniformMatrix2dv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLdouble],
    ) -> None: ...
    def glProgramUniformMatrix2x3dv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLdouble],
    ) -> None: ...
    def glProgramUniformMatrix2x4dv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLdouble],
    ) -> None: ...
    def glProgramUniformMatrix3x2dv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLdouble],
    ) -> None: ...
    def glProgramUniformMatrix3dv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLdouble],
    ) -> None: ...
    def glProgramUniformMatrix3x4dv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLdouble],
    ) -> None: ...
    def glProgramUniformMatrix4x2dv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLdouble],
    ) -> None: ...
    def glProgramUniformMatrix4x3dv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLdouble],
    ) -> None: ...
    def glProgramUniformMatrix4dv(
        self,
        program: GLuint,
        location: GLint,
        count: GLsizei,
        transpose: GLboolean,
        value: Pointer[GLdouble],
    ) -> None: ...
