"""Buffers: allocation, transfers, fills, copies and the ranges that a shader sees."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, Any, Self

from clraw._core import buffer
from clraw._core.box import Box
from clraw._core.errors import DriverError
from clraw._core.host import address_of
from clraw._core.lifetime import Handle
from clraw._core.memory import Binding
from clraw._core.signature import Param
from clraw.api import opengl as g
from clraw.gl._driver import reply

if TYPE_CHECKING:
    from clraw.gl._context import Context

_SMALL_NBYTES = 64 << 10  # up to here an upload takes a private copy, and need not wait
_CHUNK_NBYTES = 16 << 20  # of one blocking call, which Ctrl-C cannot end
_PADDING = 16  # drivers lose stores to a last partial word, and read uniform blocks by the vec4


class Buffer(buffer.Buffer):
    """An array of elements in a GL context. A view has its base's `handle`, and an `offset`."""

    context: Context

    @property
    def offset(self) -> int:
        """Where this starts in the buffer object, in bytes."""
        return self._offset

    def _bind(self, param: Param) -> Binding | None:
        whole = self._live()
        start, nbytes = self._offset if self.nbytes else 0, self.nbytes
        if param.space == "UNIFORM":
            nbytes += -nbytes % _PADDING
        elif nbytes % 4 and start + nbytes == (self._base or self).nbytes:
            nbytes += -nbytes % 4
        if start % self.context._alignments[param.space] or nbytes % 4:
            return None
        # GL refuses an empty range. In one of a single byte, an array has no elements either.
        return (whole.value, ctypes.c_ssize_t(start), ctypes.c_ssize_t(nbytes or 1)), whole

    def _upload(self, packed: memoryview) -> None:
        if self.nbytes <= _SMALL_NBYTES:
            return self.context._post(self._write, self._live(), 0, memoryview(bytes(packed)))
        self.context._drain()
        for at in range(0, self.nbytes, _CHUNK_NBYTES):
            self.context._call(self._write, self._live(), at, packed[at : at + _CHUNK_NBYTES])

    def _download(self, packed: memoryview) -> None:
        self.context._drain()
        for at in range(0, self.nbytes, _CHUNK_NBYTES):
            self.context._call(self._read, self._live(), at, packed[at : at + _CHUNK_NBYTES])

    def _fill(self, pattern: bytes) -> None:
        # GLES has no call for this, and NVIDIA's takes ten times as long.
        self._fill_by_doubling(pattern)

    def _copy(self, source: Self) -> None:
        self.context._post(self._copy_runs, self._live(), source._live(), source, [(0, 0)], None)

    def _copy_box(self, box: Box, source: Self, source_box: Box) -> None:
        runs = list(zip(source_box.starts(1), box.starts(1), strict=True))
        handles = self._live(), source._live()
        self.context._post(self._copy_runs, *handles, source, runs, box.shape[-1])

    # Jobs, which run where the context is current. Each holds the Handles that it needs.

    def _write(self, whole: Handle, at: int, packed: memoryview) -> None:
        target = self.context._bindings.buffer("COPY_WRITE", whole.value)
        self.context._gl.glBufferSubData(target, self._offset + at, len(packed), address_of(packed))

    def _read(self, whole: Handle, at: int, packed: memoryview) -> None:
        gl, bind, start = self.context._gl, self.context._bindings.buffer, self._offset + at
        target = bind("COPY_READ", whole.value)
        if self.context.device.kind != "cpu":
            # NVIDIA moves a buffer that is read to host memory for good, so we read another.
            source, target = target, bind("COPY_WRITE", self.context._outbox().value)
            gl.glCopyBufferSubData(source, target, start, 0, len(packed))
            start = 0
        address = gl.glMapBufferRange(target, start, len(packed), g.GL_MAP_READ_BIT)
        try:
            ctypes.memmove(address_of(packed), address or 0, len(packed))
        finally:
            is_intact = gl.glUnmapBuffer(target)
        if not is_intact:
            raise DriverError("glUnmapBuffer", 0, "GL_FALSE", "the buffer's contents were lost")

    def _copy_runs(
        self, whole: Handle, other: Handle, source: Self, runs: Any, nbytes: int | None
    ) -> None:
        bind = self.context._bindings.buffer
        targets = bind("COPY_READ", other.value), bind("COPY_WRITE", whole.value)
        for source_at, at in runs:
            offsets = source._offset + source_at, self._offset + at
            self.context._gl.glCopyBufferSubData(*targets, *offsets, nbytes or self.nbytes)


def allocate(context: Context, nbytes: int, packed: memoryview | None) -> Handle:
    """A job."""
    gl = context._gl
    whole = context._named(reply(gl.glGenBuffers, 1), gl.glDeleteBuffers)
    target = context._bindings.buffer("COPY_WRITE", whole.value)
    gl.glBufferData(target, max(nbytes + -nbytes % _PADDING, _PADDING), None, g.GL_STATIC_DRAW)
    if packed:
        gl.glBufferSubData(target, 0, nbytes, address_of(packed))
    return whole


def allocate_outbox(context: Context) -> Handle:
    """A job: the buffer that reads pass through."""
    gl = context._gl
    outbox = context._named(reply(gl.glGenBuffers, 1), gl.glDeleteBuffers)
    target = context._bindings.buffer("COPY_WRITE", outbox.value)
    gl.glBufferData(target, _CHUNK_NBYTES, None, g.GL_STREAM_READ)
    return outbox
