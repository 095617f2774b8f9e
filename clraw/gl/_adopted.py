"""Buffers that a toolkit made. They stay their maker's, and are never deleted."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, Any

from clraw._base.lifetime import Handle
from clraw._runtime.foreign import check_fit, handle_of
from clraw._runtime.memory.base import Binding
from clraw._runtime.memory.pool import Kind
from clraw._runtime.signature import Param
from clraw.api import opengl as g
from clraw.gl._buffer import PADDING, Buffer
from clraw.gl._thread.driver import reply

if TYPE_CHECKING:
    from clraw.gl._context import Context


class Name(Handle):
    """A Handle that `Pool.shared` can refer to."""

    __slots__ = ("__weakref__",)


class AdoptedBuffer(Buffer):
    """A toolkit's buffer. It has no padding, and its storage may be closed to the host."""

    # Both are kept on the base.
    _is_immutable = False
    _kept: object = None

    def _bind(self, param: Param) -> Binding | None:
        unit = PADDING if param.space == "UNIFORM" else 4
        return super()._bind(param) if self.nbytes and not self.nbytes % unit else None

    def _needs_stopover(self) -> bool:
        """Whether the host must go through a buffer of ours, since GL always allows a copy."""
        base: Any = self._base or self
        return bool(base._is_immutable)

    def _upload(self, packed: memoryview) -> None:
        if not self._needs_stopover():
            return super()._upload(packed)
        stopover: Any = self.context._allocate(self.dtype, self.shape, packed)
        self._copy(stopover)

    def _download(self, packed: memoryview) -> None:
        if not self._needs_stopover():
            return super()._download(packed)
        self._duplicate()._download(packed)

    def close(self) -> None:
        super().close()
        self._kept = None


def adopt_buffer(context: Context, given: Any, kind: Kind) -> AdoptedBuffer:
    name = handle_of(given, "Buffer", "glo")
    nbytes, is_immutable = context._call(_inspect, context, name)
    check_fit(kind, nbytes)
    whole = context._pool.shared.setdefault(name, Name(name, None, context._live()))
    buffer = AdoptedBuffer(whole, context, kind.dtype, kind.shape)
    # The object too, since a toolkit may delete the buffer when that is dropped.
    buffer._is_immutable, buffer._kept = is_immutable, given
    return buffer


def _inspect(context: Context, name: int) -> tuple[int, bool]:
    """A job: a buffer's size, and whether its storage is immutable."""
    gl = context._gl
    if not 0 < name < 2**32 or not gl.glIsBuffer(name):
        raise ValueError(f"{name} is not a buffer of {context!r}")
    target = context._bindings.buffer("COPY_READ", name)

    def ask(query: int) -> int:
        return reply(gl.glGetBufferParameteri64v, target, query, kind=ctypes.c_int64)

    if ask(g.GL_BUFFER_MAPPED) and not ask(g.GL_BUFFER_ACCESS_FLAGS) & g.GL_MAP_PERSISTENT_BIT:
        raise ValueError(f"buffer {name} is mapped: have its maker unmap it first")
    has_storage = context.device._has_buffer_storage
    return ask(g.GL_BUFFER_SIZE), bool(has_storage and ask(g.GL_BUFFER_IMMUTABLE_STORAGE))
