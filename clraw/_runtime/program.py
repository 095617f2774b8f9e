"""A built program: its kernels, by name."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from clraw._base.files import write_atomically
from clraw._base.lifetime import Handle, Resource
from clraw._base.messages import suggestion
from clraw._runtime.launch.kernel import Kernel
from clraw._source.request import Binary, BuildRequest

if TYPE_CHECKING:
    from clraw._runtime.context import AnyContext

KernelT = TypeVar("KernelT", bound=Kernel)


class Program(Resource, ABC, Generic[KernelT]):
    """`prog["name"]` is a kernel, and so is `prog.name` unless the program has that attribute."""

    _send_instead = "send a clraw.module or a @clraw.kernel, which builds in the worker"

    def __init__(
        self, handle: Handle, context: AnyContext, kernels: Iterable[KernelT], request: BuildRequest
    ) -> None:
        self.context = context
        self._request = request._replace(binary=None)
        self._kernels = {kernel.name: kernel for kernel in kernels}
        super().__init__(handle, context)
        for name, kernel in self._kernels.items():
            self._own(kernel)
            if name not in vars(self) and not hasattr(type(self), name):
                setattr(self, name, kernel)

    @abstractmethod
    def _binaries(self) -> tuple[tuple[bytes, ...], Any]:
        """The driver's binaries, which are empty if it offers none, and notes for `_restore`."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the binary with its signatures and source, for `ctx.load` on any device."""
        write_atomically(os.fsdecode(path), self._packed())

    def _packed(self) -> bytes:
        from clraw._source.saved import pack

        self._live()
        blobs, notes = self._binaries()
        binary = Binary(self.context._target(), blobs, notes) if all(blobs) else None
        return pack(self._request._replace(binary=binary))

    def __getitem__(self, name: str) -> KernelT:
        if name not in self._kernels:
            raise KeyError(self._lacks(name))
        return self._kernels[name]

    def __getattr__(self, name: str) -> KernelT:
        raise AttributeError(name if name.startswith("_") else self._lacks(name))

    def _lacks(self, name: str) -> str:
        hint = suggestion(str(name), self._kernels)
        return f"there is no kernel {name!r}{hint} in {self!r}"

    def __iter__(self) -> Iterator[str]:
        """The kernels' names."""
        return iter(self._kernels)

    def __contains__(self, name: object) -> bool:
        return name in self._kernels

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def _summary(self) -> str:
        return ", ".join(self._kernels) or "with no kernels"
