"""GL and GLES compute shaders: start with `Context()`. No driver loads until then."""

from clraw._base.lazy import lazy_names as _lazy_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from clraw._runtime.launch.kernel import Launch
    from clraw.gl._buffer import Buffer
    from clraw.gl._context import Context
    from clraw.gl._device import Device, devices
    from clraw.gl._event import Event
    from clraw.gl._image import Image
    from clraw.gl._kernel import Kernel
    from clraw.gl._program import Program
else:
    __getattr__, __dir__ = _lazy_names(
        globals(),
        {
            "clraw._runtime.launch.kernel": "Launch",
            "clraw.gl._buffer": "Buffer",
            "clraw.gl._context": "Context",
            "clraw.gl._device": "Device devices",
            "clraw.gl._event": "Event",
            "clraw.gl._image": "Image",
            "clraw.gl._kernel": "Kernel",
            "clraw.gl._program": "Program",
        },
    )

__all__ = [
    "Buffer",
    "Context",
    "Device",
    "Event",
    "Image",
    "Kernel",
    "Launch",
    "Program",
    "devices",
]
