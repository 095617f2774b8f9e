"""The OpenCL function tables, and where their functions come from."""

from __future__ import annotations

import sys
from typing import TypeVar, overload

from clraw.api._declare import Address
from clraw.api._library import Library
from clraw.api._table import FunctionTable
from clraw.api.opencl._commands import Commands
from clraw.api.opencl._extensions import GLSharing, GLSharingExtras, KhronosExtras
from clraw.api.opencl._memory import Memory
from clraw.api.opencl._programs import Programs
from clraw.api.opencl._runtime import Runtime

_Table = TypeVar("_Table", bound=FunctionTable)


class OpenCL(Runtime, Memory, Programs, Commands, GLSharing, GLSharingExtras):
    """Every function of cl.h and cl_gl.h.

    A loader exports functions that a platform lacks, and calling one may crash: check the
    platform's version or extensions first.
    """


class Extensions(GLSharingExtras, KhronosExtras):
    """Extension functions, whose addresses differ from platform to platform."""


if sys.platform == "win32":
    _NAMES = ["OpenCL.dll"]
    _CURE = "Install the driver from your GPU's maker, which includes OpenCL."
elif sys.platform == "darwin":
    _NAMES = ["/System/Library/Frameworks/OpenCL.framework/OpenCL", "libOpenCL.dylib"]
    _CURE = "Install an OpenCL loader, and put its path in CLRAW_OPENCL_LIBRARY."
else:
    _NAMES = ["libOpenCL.so.1", "libOpenCL.so"]
    _CURE = "On Debian or Ubuntu: apt install ocl-icd-libopencl1 pocl-opencl-icd"

api = OpenCL(Library("OpenCL", _NAMES, variable="CLRAW_OPENCL_LIBRARY", cure=_CURE).resolve)


@overload
def extensions(platform: Address) -> Extensions: ...
@overload
def extensions(platform: Address, table: type[_Table]) -> _Table: ...
def extensions(platform: Address, table: type[FunctionTable] = Extensions) -> FunctionTable:
    """Return a platform's extension functions. A subclass of `Extensions` as `table` adds more."""
    return table(lambda name: api.clGetExtensionFunctionAddressForPlatform(platform, name.encode()))
