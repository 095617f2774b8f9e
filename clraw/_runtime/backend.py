"""What `clraw.cl` and `clraw.gl` share, as Protocols. tests/conformance holds both to it.

Buffers, images, events and launches need none: their public methods are written once, in this
package, and a back end only moves bytes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from clraw._runtime.devices import Device
from clraw._runtime.event import Timer
from clraw._runtime.interceptors.record import Recording
from clraw._runtime.launch.kernel import Launch
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.memory.image import Image
from clraw._runtime.memory.mirror import Mirror
from clraw._runtime.signature import Param
from clraw._source.reading import Defines, Folders, Location
from clraw._types.dtypes import DTypeLike

Axes = int | Sequence[int]


class Backend(Protocol):
    """A back end's package."""

    def devices(self) -> Sequence[Device]: ...
    def Context(self, device: int | str | None = None) -> Context: ...


class Owned(Protocol):
    @property
    def handle(self) -> int: ...
    def close(self) -> None: ...


class Context(Owned, Protocol):
    @property
    def device(self) -> Device: ...
    def build(
        self, text: str, *, defines: Defines = None, include_dirs: Folders = (), options: str = ""
    ) -> Program: ...
    def load(
        self,
        path: Location,
        *,
        defines: Defines = None,
        include_dirs: Folders = (),
        options: str = "",
    ) -> Program: ...
    def buffer(self, host: Any, dtype: DTypeLike | None = None) -> Buffer: ...
    def buffer_from_handle(self, handle: Any, shape: Axes, dtype: DTypeLike) -> Buffer: ...
    def empty(self, shape: Axes, dtype: DTypeLike) -> Buffer: ...
    def zeros(self, shape: Axes, dtype: DTypeLike) -> Buffer: ...
    def pinned(self, shape: Axes, dtype: DTypeLike) -> Any: ...
    def image(self, host: Any, format: str | None = None, *, ndim: int | None = None) -> Image: ...  # noqa: A002
    def empty_image(self, shape: Axes, format: str, *, ndim: int | None = None) -> Image: ...  # noqa: A002
    def image_formats(self, ndim: int = 2) -> list[str]: ...
    def mirror(self, host: Any) -> Mirror: ...
    def finish(self) -> None: ...
    def timer(self) -> Timer: ...
    def record(self) -> Recording: ...
    def as_default(self) -> AbstractContextManager[Context]: ...


class Program(Owned, Protocol):
    def __getitem__(self, name: str) -> Kernel: ...
    def __iter__(self) -> Iterator[str]: ...
    def save(self, path: str) -> None: ...


class Kernel(Owned, Protocol):
    @property
    def name(self) -> str: ...
    @property
    def params(self) -> Sequence[Param]: ...
    def over(
        self,
        size: Any = None,
        group: Axes | None = None,
        *,
        groups: Axes | None = None,
        offset: Axes | None = None,
        pad: bool = False,
    ) -> Launch: ...
