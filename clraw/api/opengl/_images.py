"""GL's functions for textures, samplers and framebuffers."""

# mypy: disable-error-code="empty-body"
# ruff: noqa: F403, F405
from __future__ import annotations

from clraw.api._declare import Pointer
from clraw.api._table import FunctionTable
from clraw.api.opengl._types import *


class Images(FunctionTable):
    # Textures. ES has no 1D ones.

    def glGenTextures(self, count: GLsizei, textures: Pointer[GLuint]) -> None: ...
    def glDeleteTextures(self, count: GLsizei, textures: Pointer[GLuint]) -> None: ...
    def glIsTexture(self, texture: GLuint) -> GLboolean: ...
    def glActiveTexture(self, unit: GLenum) -> None: ...
    def glBindTexture(self, target: GLenum, texture: GLuint) -> None: ...
    def glBindImageTexture(
        self,
        unit: GLuint,
        texture: GLuint,
        level: GLint,
        layered: GLboolean,
        layer: GLint,
        access: GLenum,
        internal_format: GLenum,
    ) -> None: ...
    def glTexStorage1D(
        self, target: GLenum, levels: GLsizei, internal_format: GLenum, width: GLsizei
    ) -> None: ...
    def glTexStorage2D(
        self,
        target: GLenum,
        levels: GLsizei,
        internal_format: GLenum,
        width: GLsizei,
        height: GLsizei,
    ) -> None: ...
    def glTexStorage3D(
        self,
        target: GLenum,
        levels: GLsizei,
        internal_format: GLenum,
        width: GLsizei,
        height: GLsizei,
        depth: GLsizei,
    ) -> None: ...
    def glTexBufferRange(
        self,
        target: GLenum,
        internal_format: GLenum,
        buffer: GLuint,
        offset: GLintptr,
        nbytes: GLsizeiptr,
    ) -> None: ...
    def glTexParameteri(self, target: GLenum, pname: GLenum, value: GLint) -> None: ...
    def glTexParameterfv(self, target: GLenum, pname: GLenum, values: Pointer[GLfloat]) -> None: ...
    def glGetTexParameteriv(
        self, target: GLenum, pname: GLenum, values: Pointer[GLint]
    ) -> None: ...
    def glGetTexLevelParameteriv(
        self, target: GLenum, level: GLint, pname: GLenum, value: Pointer[GLint]
    ) -> None: ...

    # Transfers

    def glPixelStorei(self, pname: GLenum, value: GLint) -> None: ...
    def glTexSubImage1D(
        self,
        target: GLenum,
        level: GLint,
        x: GLint,
        width: GLsizei,
        pixel_format: GLenum,
        pixel_type: GLenum,
        pixels: Pointer[void],
    ) -> None: ...
    def glTexSubImage2D(
        self,
        target: GLenum,
        level: GLint,
        x: GLint,
        y: GLint,
        width: GLsizei,
        height: GLsizei,
        pixel_format: GLenum,
        pixel_type: GLenum,
        pixels: Pointer[void],
    ) -> None: ...
    def glTexSubImage3D(
        self,
        target: GLenum,
        level: GLint,
        x: GLint,
        y: GLint,
        z: GLint,
        width: GLsizei,
        height: GLsizei,
        depth: GLsizei,
        pixel_format: GLenum,
        pixel_type: GLenum,
        pixels: Pointer[void],
    ) -> None: ...
    def glCopyImageSubData(
        self,
        source: GLuint,
        source_target: GLenum,
        source_level: GLint,
        source_x: GLint,
        source_y: GLint,
        source_z: GLint,
        destination: GLuint,
        destination_target: GLenum,
        destination_level: GLint,
        destination_x: GLint,
        destination_y: GLint,
        destination_z: GLint,
        width: GLsizei,
        height: GLsizei,
        depth: GLsizei,
    ) -> None: ...

    # Transfers that ES lacks. Clearing needs GL 4.4.

    def glGetTexImage(
        self,
        target: GLenum,
        level: GLint,
        pixel_format: GLenum,
        pixel_type: GLenum,
        pixels: Pointer[void],
    ) -> None: ...
    def glClearTexImage(
        self,
        texture: GLuint,
        level: GLint,
        pixel_format: GLenum,
        pixel_type: GLenum,
        pixel: Pointer[void],
    ) -> None: ...
    def glClearTexSubImage(
        self,
        texture: GLuint,
        level: GLint,
        x: GLint,
        y: GLint,
        z: GLint,
        width: GLsizei,
        height: GLsizei,
        depth: GLsizei,
        pixel_format: GLenum,
        pixel_type: GLenum,
        pixel: Pointer[void],
    ) -> None: ...

    # Samplers

    def glGenSamplers(self, count: GLsizei, samplers: Pointer[GLuint]) -> None: ...
    def glDeleteSamplers(self, count: GLsizei, samplers: Pointer[GLuint]) -> None: ...
    def glIsSampler(self, sampler: GLuint) -> GLboolean: ...
    def glBindSampler(self, unit: GLuint, sampler: GLuint) -> None: ...
    def glSamplerParameteri(self, sampler: GLuint, pname: GLenum, value: GLint) -> None: ...
    def glSamplerParameterfv(
        self, sampler: GLuint, pname: GLenum, values: Pointer[GLfloat]
    ) -> None: ...
    def glGetSamplerParameteriv(
        self, sampler: GLuint, pname: GLenum, values: Pointer[GLint]
    ) -> None: ...

    # Framebuffers, through which ES reads a texture

    def glGenFramebuffers(self, count: GLsizei, framebuffers: Pointer[GLuint]) -> None: ...
    def glDeleteFramebuffers(self, count: GLsizei, framebuffers: Pointer[GLuint]) -> None: ...
    def glIsFramebuffer(self, framebuffer: GLuint) -> GLboolean: ...
    def glBindFramebuffer(self, target: GLenum, framebuffer: GLuint) -> None: ...
    def glFramebufferTexture2D(
        self,
        target: GLenum,
        attachment: GLenum,
        texture_target: GLenum,
        texture: GLuint,
        level: GLint,
    ) -> None: ...
    def glFramebufferTextureLayer(
        self, target: GLenum, attachment: GLenum, texture: GLuint, level: GLint, layer: GLint
    ) -> None: ...
    def glCheckFramebufferStatus(self, target: GLenum) -> GLenum: ...
    def glReadBuffer(self, source: GLenum) -> None: ...
    def glReadPixels(
        self,
        x: GLint,
        y: GLint,
        width: GLsizei,
        height: GLsizei,
        pixel_format: GLenum,
        pixel_type: GLenum,
        pixels: Pointer[void],
    ) -> None: ...

    # Showing a texture in a window

    def glViewport(self, x: GLint, y: GLint, width: GLsizei, height: GLsizei) -> None: ...
    def glClearColor(self, red: GLfloat, green: GLfloat, blue: GLfloat, alpha: GLfloat) -> None: ...
    def glClear(self, mask: GLbitfield) -> None: ...
    def glBlitFramebuffer(
        self,
        source_x0: GLint,
        source_y0: GLint,
        source_x1: GLint,
        source_y1: GLint,
        destination_x0: GLint,
        destination_y0: GLint,
        destination_x1: GLint,
        destination_y1: GLint,
        mask: GLbitfield,
        interpolation: GLenum,
    ) -> None: ...
