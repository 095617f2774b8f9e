"""GL's functions for buffers."""

# mypy: disable-error-code="empty-body"
# ruff: noqa: F403, F405
from __future__ import annotations

from clraw.api._declare import Pointer, Returned
from clraw.api._table import FunctionTable
from clraw.api.opengl._types import *


class Buffers(FunctionTable):
    def glGenBuffers(self, count: GLsizei, buffers: Pointer[GLuint]) -> None: ...
    def glDeleteBuffers(self, count: GLsizei, buffers: Pointer[GLuint]) -> None: ...
    def glIsBuffer(self, buffer: GLuint) -> GLboolean: ...
    def glGetBufferParameteriv(
        self, target: GLenum, pname: GLenum, value: Pointer[GLint]
    ) -> None: ...
    def glGetBufferParameteri64v(
        self, target: GLenum, pname: GLenum, value: Pointer[GLint64]
    ) -> None: ...

    # Binding

    def glBindBuffer(self, target: GLenum, buffer: GLuint) -> None: ...
    def glBindBufferBase(self, target: GLenum, index: GLuint, buffer: GLuint) -> None: ...
    def glBindBufferRange(
        self, target: GLenum, index: GLuint, buffer: GLuint, offset: GLintptr, nbytes: GLsizeiptr
    ) -> None: ...

    # GL 4.4.
    def glBindBuffersRange(
        self,
        target: GLenum,
        first: GLuint,
        count: GLsizei,
        buffers: Pointer[GLuint],
        offsets: Pointer[GLintptr],
        sizes: Pointer[GLsizeiptr],
    ) -> None: ...

    # Allocation. Immutable storage needs GL 4.4, or EXT_buffer_storage in ES.

    def glBufferData(
        self, target: GLenum, nbytes: GLsizeiptr, data: Pointer[void], usage: GLenum
    ) -> None: ...
    def glBufferStorage(
        self, target: GLenum, nbytes: GLsizeiptr, data: Pointer[void], flags: GLbitfield
    ) -> None: ...
    def glBufferStorageEXT(
        self, target: GLenum, nbytes: GLsizeiptr, data: Pointer[void], flags: GLbitfield
    ) -> None: ...

    # Transfers

    def glBufferSubData(
        self, target: GLenum, offset: GLintptr, nbytes: GLsizeiptr, data: Pointer[void]
    ) -> None: ...
    def glCopyBufferSubData(
        self,
        read_target: GLenum,
        write_target: GLenum,
        read_offset: GLintptr,
        write_offset: GLintptr,
        nbytes: GLsizeiptr,
    ) -> None: ...
    def glMapBufferRange(
        self, target: GLenum, offset: GLintptr, nbytes: GLsizeiptr, access: GLbitfield
    ) -> Returned[Pointer[void]]: ...
    def glFlushMappedBufferRange(
        self, target: GLenum, offset: GLintptr, nbytes: GLsizeiptr
    ) -> None: ...
    def glUnmapBuffer(self, target: GLenum) -> GLboolean: ...

    # Transfers that ES lacks

    def glGetBufferSubData(
        self, target: GLenum, offset: GLintptr, nbytes: GLsizeiptr, data: Pointer[void]
    ) -> None: ...
    def glClearBufferSubData(
        self,
        target: GLenum,
        internal_format: GLenum,
        offset: GLintptr,
        nbytes: GLsizeiptr,
        pixel_format: GLenum,
        pixel_type: GLenum,
        data: Pointer[void],
    ) -> None: ...
