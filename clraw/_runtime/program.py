"""A built program: its kernels, by name."""

import os
from collections.abc import Iterator
from typing import Any, ClassVar, Generic, TypeVar

from clraw._base.files import write_atomically
from clraw._base.lifetime import Resource
from clraw._base.messages import suggestion
from clraw._runtime.backend import BuiltProgram
from clraw._runtime.launch.kernel import Kernel
from clraw._source.request import Binary

KernelT = TypeVar("KernelT", bound=Kernel)


class Program(Resource, Generic[KernelT]):
    """`prog["name"]` is a kernel, and so is `prog.name` unless the program has that attribute."""

    _pickle_advice = Kernel._pickle_advice
    _kernel_type: ClassVar[type[Any]]

    def __init__(self, context: Any, built: BuiltProgram) -> None:
        self.context = context
        self._request = built.request._replace(binary=None)
        self._binaries = built.binaries
        kernels = (self._kernel_type(context, executable) for executable in built.executables)
        self._kernels: dict[str, KernelT] = {kernel.name: kernel for kernel in kernels}
        super().__init__(built.handle, context)
        for name, kernel in self._kernels.items():
            self._own(kernel)
            if name not in vars(self) and not hasattr(type(self), name):
                setattr(self, name, kernel)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the binary, its signatures and its source to a file, which `ctx.load` takes.

        That works on any device. Raises OSError if the file cannot be written.
        """
        write_atomically(os.fsdecode(path), self._packed())

    def _packed(self) -> bytes:
        from clraw._source.saved import pack

        blobs, notes = self._binaries(self._live())
        binary = Binary(self.context._capabilities.binary_target, blobs, notes)
        return pack(self._request._replace(binary=binary if all(blobs) else None))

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
