"""Buffers: allocation, transfers, fills, copies and the ranges that a shader sees."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from clraw._base.errors import DriverError
from clraw._base.lifetime import Handle
from clraw._runtime.memory import buffer
from clraw._runtime.memory.base import Binding
from clraw._runtime.memory.staging import SMALL_NBYTES, Pinned
from clraw._runtime.signature import Param
from clraw._types.box import Box
from clraw._types.host import address_of
from clraw.api import opengl as g
from clraw.gl._compute.words import store_words
from clraw.gl._thread.driver import reply

if TYPE_CHECKING:
    from clraw.gl._context import Context

CHUNK_NBYTES = 16 << 20  # of one blocking call, which Ctrl-C cannot end
_LEAST_SHADED_NBYTES = 4096  # of a copy or a fill
PADDING = 16  # drivers lose stores to a last partial word, and read uniform blocks by the vec4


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
            nbytes += -nbytes % PADDING
        elif nbytes % 4 and start + nbytes == (self._base or self).nbytes:
            nbytes += -nbytes % 4
        if start % self.context._alignments[param.space] or nbytes % 4:
            return None
        # GL refuses an empty range. In one of a single byte, an array has no elements either.
        return (whole.value, ctypes.c_ssize_t(start), ctypes.c_ssize_t(nbytes or 1)), whole

    def _upload(self, packed: memoryview) -> None:
        if self.nbytes <= SMALL_NBYTES:
            return self.context._post(self._write, self._live(), 0, memoryview(bytes(packed)))
        if not self._carry(packed, is_upload=True):
            self._wait_for_turn()
            for at in range(0, self.nbytes, CHUNK_NBYTES):
                self.context._call(self._write, self._live(), at, packed[at : at + CHUNK_NBYTES])

    def _download(self, packed: memoryview) -> None:
        context = self.context
        if self.nbytes <= SMALL_NBYTES and self._read_small(packed):
            return
        if not self._carry(packed, is_upload=False):
            # NVIDIA moves a buffer that is read to host memory for good, so we read another.
            is_host = context.device.kind == "cpu"
            outbox = None if is_host else context._outbox or context._open_outbox()
            self._wait_for_turn()
            for at in range(0, self.nbytes, CHUNK_NBYTES):
                context._call(self._read, self._live(), outbox, at, packed[at : at + CHUNK_NBYTES])

    def _read_small(self, packed: memoryview) -> bool:
        if mailbox := self.context._mailbox or self.context._open_mailbox():
            return self.context._call(self._peek, self._live(), mailbox, packed)
        return False

    def _wait_for_turn(self) -> None:
        self.context._drain()

    def _move_pinned(
        self, pinned: Pinned, pinned_at: int, at: int, nbytes: int, is_upload: bool
    ) -> None:
        ours, theirs = (self._live(), self._offset + at), (pinned.parent, pinned_at)
        ends = (*ours, *theirs) if is_upload else (*theirs, *ours)
        self.context._call(_copy_now, self.context, *ends, nbytes)

    def _fill(self, pattern: bytes) -> None:
        context, is_small = self.context, self.nbytes < _LEAST_SHADED_NBYTES
        if is_small and not any(pattern) and self._is_in_words and not context.device.es:
            context._post(self._zero, self._live())
        elif not is_small and not 4 % len(pattern) and (job := self._shader()):
            word = int.from_bytes((pattern * 4)[:4], sys.byteorder)
            context._post(job, context, self._live(), self._offset, None, word, self.nbytes)
        else:
            self._fill_by_doubling(pattern)

    def _copy(self, source: Self) -> None:
        shader = self.nbytes >= _LEAST_SHADED_NBYTES and source._shader() and self._shader()
        ends = self._live(), self._offset, source._live(), source._offset
        self.context._post(shader or _copy_bytes, self.context, *ends, self.nbytes)

    @property
    def _is_in_words(self) -> bool:
        return not (self._offset % 4 or self.nbytes % 4)

    def _shader(self) -> Callable[..., None] | None:
        """A job that is like `_copy_bytes` and faster, if this is whole words on a GPU."""
        program = self.context._word_program
        return partial(store_words, program) if program and self._is_in_words else None

    def _copy_box(self, box: Box, source: Self, source_box: Box) -> None:
        runs = list(zip(source_box.starts(1), box.starts(1), strict=True))
        handles = self._live(), source._live()
        self.context._post(self._copy_runs, *handles, source, runs, box.shape[-1])

    # Jobs, which run where the context is current. Each holds the Handles that it needs.

    def _write(self, whole: Handle, at: int, packed: memoryview) -> None:
        target = self.context._bindings.buffer("COPY_WRITE", whole.value)
        self.context._gl.glBufferSubData(target, self._offset + at, len(packed), address_of(packed))

    def _zero(self, whole: Handle) -> None:
        """On an H100, a write in its place holds up the next launch by 45 µs or more."""
        target = self.context._bindings.buffer("COPY_WRITE", whole.value)
        # No pointer means zeros. Mesa would read any other value by the host's pixel settings.
        zeros = g.GL_RED_INTEGER, g.GL_UNSIGNED_INT, None
        self.context._gl.glClearBufferSubData(target, g.GL_R32UI, self._offset, self.nbytes, *zeros)

    def _peek(self, whole: Handle, mailbox: Pinned, packed: memoryview) -> bool:
        """Read a few bytes in one trip to our thread, unless earlier work is far from done."""
        context = self.context
        copy = self._shader() or _copy_bytes
        copy(context, mailbox.parent, 0, whole, self._offset, self.nbytes)
        if has_read := context._runner.catch_up():
            ctypes.memmove(address_of(packed), mailbox.value, self.nbytes)
        return has_read

    def _read(self, whole: Handle, outbox: Handle | None, at: int, packed: memoryview) -> None:
        context, gl, start = self.context, self.context._gl, self._offset + at
        if outbox:
            _copy_bytes(context, outbox, 0, whole, start, len(packed))
            whole, start = outbox, 0
        target = context._bindings.buffer("COPY_READ", whole.value)
        address = gl.glMapBufferRange(target, start, len(packed), g.GL_MAP_READ_BIT)
        try:
            ctypes.memmove(address_of(packed), address or 0, len(packed))
        finally:
            try:
                is_intact = gl.glUnmapBuffer(target)
            except DriverError:
                context._outbox = None  # which may be mapped for good
                raise
        if not is_intact:
            raise DriverError("glUnmapBuffer", 0, "GL_FALSE", "the buffer's contents were lost")

    def _copy_runs(
        self, whole: Handle, other: Handle, source: Self, runs: Any, nbytes: int
    ) -> None:
        bind = self.context._bindings.buffer
        targets = bind("COPY_READ", other.value), bind("COPY_WRITE", whole.value)
        for source_at, at in runs:
            offsets = source._offset + source_at, self._offset + at
            self.context._gl.glCopyBufferSubData(*targets, *offsets, nbytes)


def _copy_bytes(
    context: Context, target: Handle, at: int, source: Handle, source_at: int, nbytes: int
) -> None:
    """A job."""
    bind = context._bindings.buffer
    targets = bind("COPY_READ", source.value), bind("COPY_WRITE", target.value)
    context._gl.glCopyBufferSubData(*targets, source_at, at, nbytes)


def _copy_now(context: Context, *copy: Any) -> None:
    """A job."""
    _copy_bytes(context, *copy)
    context._gl.glFinish()


def allocate(context: Context, nbytes: int, packed: memoryview | None = None) -> Handle:
    """A job."""
    gl = context._gl
    whole = context._named(reply(gl.glGenBuffers, 1), gl.glDeleteBuffers)
    target = context._bindings.buffer("COPY_WRITE", whole.value)
    gl.glBufferData(target, max(nbytes + -nbytes % PADDING, PADDING), None, g.GL_STATIC_DRAW)
    if packed:
        gl.glBufferSubData(target, 0, nbytes, address_of(packed))
    return whole


def allocate_pinned(context: Context, nbytes: int) -> Pinned | None:
    """A job: a buffer in the host's memory that stays mapped. Deleting it unmaps it."""
    gl = context._gl
    if not context.device._has_buffer_storage:
        return None
    whole = context._named(reply(gl.glGenBuffers, 1), gl.glDeleteBuffers)
    target = context._bindings.buffer("COPY_WRITE", whole.value)
    access = g.GL_MAP_READ_BIT | g.GL_MAP_WRITE_BIT
    access |= g.GL_MAP_PERSISTENT_BIT | g.GL_MAP_COHERENT_BIT
    make_storage = gl.glBufferStorageEXT if context.device.es else gl.glBufferStorage
    make_storage(target, nbytes, None, access | g.GL_CLIENT_STORAGE_BIT)
    address = gl.glMapBufferRange(target, 0, nbytes, access)
    return Pinned(address, nbytes, None, whole) if address else None


def allocate_outbox(context: Context) -> Handle:
    """A job: the buffer that reads pass through."""
    gl = context._gl
    outbox = context._named(reply(gl.glGenBuffers, 1), gl.glDeleteBuffers)
    target = context._bindings.buffer("COPY_WRITE", outbox.value)
    gl.glBufferData(target, CHUNK_NBYTES, None, g.GL_STREAM_READ)
    return outbox
