"""A host array and a buffer that stand for one another."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

from clraw._base.lazy_numpy import np
from clraw._base.lifetime import Handle, process
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.memory.operators import NoOperators
from clraw._runtime.memory.sides import Sides
from clraw._types.host import as_array


class Mirror(NoOperators):
    """A host array and a buffer. Pass it to a kernel, and it copies only what is out of date."""

    _READ = ".host()"
    _UPDATE = "on the array from .host(write=True)"

    def __init__(self, array: Any, buffer: Buffer) -> None:
        self.context, self.dtype, self.shape = buffer.context, buffer.dtype, buffer.shape
        self.size, self.nbytes = buffer.size, buffer.nbytes
        self._buffer = buffer
        self._sides = Sides(array, buffer)
        self._view = self._sides.array.view
        self._is_read_only = self._view.readonly
        # Unlike `__del__`, this keeps the buffer whole while the collector frees a cycle.
        self._duty = Handle(0, self._sides.drop, Handle(0, self._sides.drop_later))
        self.context._own(self)

    def host(self, *, write: bool = False) -> Any:
        """Return the host array, after downloading it if a kernel has written the buffer.

        Pass `write=True` to change it, and call this again after each launch.
        Raises StateError if the mirror is closed, if both sides have changed, or in a recording.
        """
        self._buffer._live()
        self._buffer._runtime.submit(MirrorUpdate(self, "host", write))
        return self._sides.array.data

    def _on_device(self, *, write: bool) -> Buffer:
        """The buffer, brought up to date. To write it, keep the result until the work is queued."""
        self._buffer._live()
        buffer = self._buffer._runtime.submit(MirrorUpdate(self, "device", write))
        return self._buffer if buffer is None else buffer  # which a recording updates at each run

    def _sync(self, write: bool) -> Buffer:
        return self._sides.exclusively(self._sides.update_device, write)

    def _refresh(self, writer: Buffer | None = None) -> None:
        """Call this once work that may write the buffer is queued."""
        if self._sides.needs_refresh():
            self._sides.exclusively(self._sides.refresh, writer)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        host = self.host()
        # NumPy takes bytes for one string, and what has only DLPack for one object.
        array = host if isinstance(host, np.ndarray) else as_array(self._sides.array.current())
        return np.array(memoryview(host) if array is None else array, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self._buffer)

    @property
    def handle(self) -> int:
        """The buffer's handle. Since raw calls may write it, the device counts as newer."""
        self._buffer._live()
        return self._sync(not self._is_read_only).handle

    def close(self) -> None:
        """Download what kernels have written, free the buffer, and make the array writable again.

        Closing the context does this too, and so does dropping the mirror. Like `host`, it may
        raise KernelError or StateError.
        """
        closing = MirrorUpdate(self, "neither", False)
        try:
            if self._sides.has_results():
                self._buffer._runtime.submit(closing)  # which a recording refuses
            elif process.is_forked:  # which may have left the lock held
                self._sides.free()
            else:
                closing.run()
        finally:
            self._sides.array.unlock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise TypeError(f"{self!r} cannot be copied or pickled: send host data, from its .host()")

    def __repr__(self) -> str:
        return f"<Mirror {self.dtype} {self.shape}, {self._sides.state()}>"


class MirrorUpdate(NamedTuple):
    """The command that brings one side of a mirror up to date, which may then be written."""

    mirror: Mirror
    side: str  # that is used next: "host", "device", or "neither" as the mirror closes
    is_written: bool

    def run(self) -> Buffer | None:
        sides = self.mirror._sides
        if self.side == "device":
            return self.mirror._sync(self.is_written)
        if self.side == "host":
            return sides.exclusively(sides.update_host, self.is_written)
        return sides.exclusively(sides.close)
