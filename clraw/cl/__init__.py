"""OpenCL: start with `Context()`. No driver loads until a device is asked for."""

from typing import TYPE_CHECKING

from clraw._core.kernel import Launch
from clraw._core.lazy import lazy_names
from clraw.cl._buffer import Buffer, SharedBuffer
from clraw.cl._context import Context
from clraw.cl._device import Device, Platform, devices, platforms
from clraw.cl._event import Event, UserEvent
from clraw.cl._image import Image
from clraw.cl._kernel import Kernel
from clraw.cl._program import Compiled, Program
from clraw.cl._queue import Queue

if TYPE_CHECKING:
    from clraw.cl._facade import Facade
else:
    __getattr__, __dir__ = lazy_names(globals(), {"clraw.cl._facade": "Facade"})

__all__ = [
    "Buffer",
    "Compiled",
    "Context",
    "Device",
    "Event",
    "Facade",
    "Image",
    "Kernel",
    "Launch",
    "Platform",
    "Program",
    "Queue",
    "SharedBuffer",
    "UserEvent",
    "devices",
    "platforms",
]
