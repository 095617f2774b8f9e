"""OpenCL: start with `Context()`. No driver loads until a device is asked for."""

from clraw._base.lazy import lazy_names as _lazy_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from clraw._runtime.launch.kernel import Launch
    from clraw.cl._context import Context
    from clraw.cl._device import Device, Platform, devices, platforms
    from clraw.cl._event import Event, UserEvent
    from clraw.cl._facade import Facade
    from clraw.cl._memory import Buffer, Image, SharedBuffer
    from clraw.cl._program import Compiled, Kernel, Program
    from clraw.cl._queue import Queue
else:
    __getattr__, __dir__ = _lazy_names(
        globals(),
        {
            "clraw._runtime.launch.kernel": "Launch",
            "clraw.cl._context": "Context",
            "clraw.cl._device": "Device Platform devices platforms",
            "clraw.cl._event": "Event UserEvent",
            "clraw.cl._facade": "Facade",
            "clraw.cl._memory": "Buffer Image SharedBuffer",
            "clraw.cl._program": "Compiled Kernel Program",
            "clraw.cl._queue": "Queue",
        },
    )

__all__ = ["Buffer", "Compiled", "Context", "Device", "Event", "Facade", "Image", "Kernel"]
__all__ += ["Launch", "Platform", "Program", "Queue", "SharedBuffer", "UserEvent"]
__all__ += ["devices", "platforms"]
