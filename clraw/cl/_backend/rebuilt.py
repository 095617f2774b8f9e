"""A kernel that runs from a second build of its program, in which a driver's faults are avoided."""

from clraw._base.lifetime import Handle
from clraw._runtime.signature import Signature
from clraw.api import opencl as c
from clraw.cl._backend.executable import Executable
from clraw.cl._driver import create
from clraw.cl._info import QUERIES


class Rebuilt(Executable):
    """In `program`, the kernel has `prefix` before its name, and may have its own `signature`."""

    def __init__(
        self, program: Handle, own: Executable, prefix: str = "", signature: Signature | None = None
    ) -> None:
        name = prefix + QUERIES["clGetKernelInfo"]["function_name"].ask(own._live())
        value = create(c.api.clCreateKernel, program, name.encode())
        handle = Handle(value, c.api.clReleaseKernel, program)
        super().__init__(own.queue, handle, signature or own.signature, own.limits)
        self.wrapped, self.limits = own, own.limits
        self._own(own)
