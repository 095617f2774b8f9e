"""Host data among a launch's arguments."""

from typing import NamedTuple

from clraw._runtime.signature import Param
from clraw._types.host import Host
from clraw._types.pixels import Pixels


class HostArgument(NamedTuple):
    """Host data that a launch must put on the device: as an image, if it has `pixels`."""

    host: Host
    pixels: Pixels | None = None

    def identity(self) -> object:
        """Equal for two arguments that can share their device memory."""
        return self.host.identity(), self.pixels


def check_access(param: Param, readonly: bool) -> None:
    if readonly and param.writable:
        raise ValueError(
            "may be written by the kernel, and this array is read-only. "
            "Pass a copy, or declare the parameter const (OpenCL) or readonly (GLSL)"
        )
