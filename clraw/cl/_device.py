"""Platforms, devices and sub-devices."""

from __future__ import annotations

import ctypes
import operator
import os
import re
from collections.abc import Sequence

from clraw._base.errors import DriverError, Unsupported
from clraw._base.lifetime import Handle, Resource, process
from clraw._runtime.devices import Devices, html_of
from clraw.api import opencl as c
from clraw.cl._driver import array, listed
from clraw.cl._info import Queried, Version, version_in

# Drivers add these to the options of every build.
_FLAG_VARIABLES = (
    "POCL_EXTRA_BUILD_FLAGS",
    "OCLGRIND_BUILD_OPTIONS",
    "AMD_OCL_BUILD_OPTIONS",
    "AMD_OCL_BUILD_OPTIONS_APPEND",
)
_KINDS = {
    c.CL_DEVICE_TYPE_GPU: "gpu",
    c.CL_DEVICE_TYPE_CPU: "cpu",
    c.CL_DEVICE_TYPE_ACCELERATOR: "accelerator",
}


class _Hardware(Resource, Queried):
    """What the driver lists: equal by handle, and there for as long as the process."""

    name = ""
    version = ""

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle)
        self._identity = handle.value
        self.name, self.version = self._ask("name"), self._ask("version")
        self._opencl = version_in(self.version)

    def _driver(self) -> tuple[str, Version]:
        return self.name, self._opencl

    def close(self) -> None:
        """Free this if it is a sub-device. A platform or a whole device stays usable."""
        if self._handle and self._handle.parent:
            super().close()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def _summary(self) -> str:
        return self.name


class Platform(_Hardware, queries=("clGetPlatformInfo",)):
    """One installed driver."""

    def devices(self) -> list[Device]:
        """Return its devices, of which it may have none."""
        try:
            handles = listed(c.api.clGetDeviceIDs, self._live(), c.CL_DEVICE_TYPE_ALL)
        except DriverError as error:
            if error.code != c.CL_DEVICE_NOT_FOUND:
                raise
            return []
        return [Device(Handle(handle), self) for handle in handles]


class Device(_Hardware, queries=("clGetDeviceInfo",), hidden=("platform",)):
    """Something that runs kernels. Each query is an attribute, such as `max_work_group_size`."""

    def __init__(self, handle: Handle, platform: Platform) -> None:
        super().__init__(handle)
        self.platform = platform
        self.kind = next((kind for bit, kind in _KINDS.items() if self.type & bit), "custom")
        self._is_pocl = platform.name == "Portable Computing Language"

    def _is_pocl_before(self, *version: int) -> bool:
        """Whether this is the CPU device of an older PoCL."""
        if not (self._is_pocl and self.kind == "cpu"):
            return False
        return tuple(map(int, re.findall(r"\d+", self.driver_version)[:2])) < version

    def _names(self) -> Sequence[str]:
        return [text for of in (self, self.platform) for text in (of.name, of.vendor, of.version)]

    def _binary_target(self) -> str:
        """The device and its driver, as far as a binary depends on them."""
        flags = (f"{name}={os.environ[name]}" for name in _FLAG_VARIABLES if os.environ.get(name))
        return "\n".join([*self._names(), self.driver_version, *flags])

    def _headlines(self) -> tuple[str, int, int, int]:
        version = "OpenCL {}.{}".format(*self._opencl)
        return version, self.max_work_group_size, self.local_mem_size, self.max_mem_alloc_size

    _repr_html_ = html_of

    def _has(self, query: str, bits: int = -1) -> bool:
        """Whether a capability is there. Ask first: some drivers crash in calls that they lack."""
        try:
            answer = self._ask(query)
        except Unsupported:
            return False
        return bool(answer & bits if isinstance(answer, int) else answer)

    def partition(self, units: int | Sequence[int]) -> list[Device]:
        """Return sub-devices: all that fit with `units` compute units each, or one per number.

        Raises Unsupported if the device cannot be divided so, and ValueError for too many units.
        """
        if isinstance(units, Sequence):
            counts = [operator.index(count) for count in units]
            scheme = [c.CL_DEVICE_PARTITION_BY_COUNTS, *counts, 0]
        else:
            counts = [operator.index(units)]
            scheme = [c.CL_DEVICE_PARTITION_EQUALLY, *counts]
        if self.partition_max_sub_devices < 1 or scheme[0] not in self.partition_properties:
            raise Unsupported("sub-devices of that kind", self.name)
        if not counts or min(counts) < 1 or sum(counts) > self.max_compute_units:
            raise ValueError(f"{self!r} has {self.max_compute_units} compute units, got {units}")
        parent = self._live()
        handles = listed(c.api.clCreateSubDevices, parent, array(ctypes.c_ssize_t, [*scheme, 0]))
        return [
            Device(Handle(sub, c.api.clReleaseDevice, parent), self.platform) for sub in handles
        ]


def platforms() -> list[Platform]:
    """Return every installed driver, even one with no device, or raise Unavailable."""
    process.start_driver()
    try:
        return [Platform(Handle(handle)) for handle in listed(c.api.clGetPlatformIDs)]
    except DriverError as error:
        if error.code != c.CL_PLATFORM_NOT_FOUND_KHR:
            raise
        return []
    finally:
        # Khronos's loader cuts this at each colon, and a spawned worker would get the first driver.
        if files := os.environ.get("OCL_ICD_FILENAMES"):
            os.putenv("OCL_ICD_FILENAMES", files)


def devices() -> list[Device]:
    """Return every device of every platform, in the order that an index counts them.

    With none at all, this raises Unavailable, saying why.
    """
    found = platforms()
    if all_devices := Devices(device for platform in found for device in platform.devices()):
        return all_devices
    from clraw.cl._drivers_missing import no_device_error

    raise no_device_error([platform.name for platform in found])
