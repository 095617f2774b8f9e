"""A host array and a buffer that stand for one another."""

import threading
from typing import Any, NamedTuple, Self

from clraw._runtime.memory.buffer import Buffer
from clraw._types.host import Host, as_array


class Mirror:
    """A host array and a buffer. Pass it to a kernel, and it copies only what is out of date."""

    def __init__(self, array: Any, view: Host, buffer: Buffer) -> None:
        self.context, self.dtype, self.shape = buffer.context, buffer.dtype, buffer.shape
        self.size, self.nbytes = buffer.size, buffer.nbytes
        self._array = array
        self._buffer = buffer
        self._view = view
        self._newer: str | None = "host"
        self._lock = threading.Lock()

    def host(self, *, write: bool = False) -> Any:
        """Return the host array, after downloading it if a kernel has written the buffer.

        Say `write=True` before changing it, so that the next launch uploads it. Raises
        StateError if the mirror is closed, or inside a recording.
        """
        self._buffer._live()
        self._buffer._runtime.submit(MirrorUpdate(self, "host", write))
        return self._array

    def _fetch(self, write: bool) -> None:
        with self._lock:
            if self._newer == "device" and self._lost_upload(wait=True):
                self._newer = "host"  # the buffer never got the array
                self._buffer._runtime.after_wait()
            if self._newer == "device":
                self._buffer.read(into=self._array)
                self._newer = None
            if write:
                self._newer = "host"

    def _on_device(self, *, write: bool) -> Buffer:
        """The buffer, brought up to date for work that may write it."""
        self._buffer._live()
        self._buffer._runtime.submit(MirrorUpdate(self, "device", write))
        return self._buffer

    def _lost_upload(self, *, wait: bool = False) -> bool:
        return self._buffer._runtime.buffers.lost_upload(self._buffer._live(), wait=wait)

    def _sync(self, write: bool) -> None:
        with self._lock:
            if self._newer == "host" or self._lost_upload():
                self._buffer.write(self._array)
                self._newer = None
            if write:
                self._newer = "device"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy as np

        host = self.host()
        # NumPy takes bytes for one string, and what has only DLPack for one object.
        array = host if isinstance(host, np.ndarray) else as_array(self._view)
        return np.array(memoryview(host) if array is None else array, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self._buffer)

    @property
    def handle(self) -> int:
        """The buffer's handle. Since raw calls may write it, the device counts as newer."""
        self._sync(not self._view.readonly)
        return self._buffer.handle

    def close(self) -> None:
        """Free the buffer. What a kernel wrote since the last `host()` is lost."""
        self._buffer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise TypeError(f"{self!r} cannot be copied or pickled: send host data, from its .host()")

    def __repr__(self) -> str:
        state = f"newer on the {self._newer}" if self._newer else "in step"
        return f"<Mirror {self.dtype} {self.shape}, {state}>"


class MirrorUpdate(NamedTuple):
    """The command that brings one side of a mirror up to date, which may then be written."""

    mirror: Mirror
    side: str  # "host" or "device"
    is_written: bool

    def run(self) -> None:
        (self.mirror._fetch if self.side == "host" else self.mirror._sync)(self.is_written)
