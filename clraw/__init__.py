"""GPU compute from plain Python, through OpenCL (`clraw.cl`) or headless GL (`clraw.gl`)."""

from clraw._core.lazy import lazy_names as _lazy_names

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from clraw import cl, gl
    from clraw._core.arguments import NULL, Local, Sampler
    from clraw._core.dtypes import (
        DType,
        f16,
        f32,
        f64,
        i8,
        i16,
        i32,
        i64,
        u8,
        u16,
        u32,
        u64,
        vec,
        void,
    )
    from clraw._core.errors import (
        BuildError,
        Diagnostic,
        DriverError,
        Error,
        KernelError,
        OutOfMemory,
        StateError,
        Unavailable,
        Unsupported,
    )
    from clraw._core.includes import include_dir
    from clraw._core.structs import Struct
    from clraw._front.default import default_context
    from clraw._front.executor import DeviceExecutor
    from clraw._front.modules import module
else:
    __getattr__, __dir__ = _lazy_names(
        globals(),
        {
            "clraw.cl": "cl",
            "clraw.gl": "gl",
            "clraw._core.arguments": "NULL Local Sampler",
            "clraw._core.dtypes": "DType f16 f32 f64 i8 i16 i32 i64 u8 u16 u32 u64 vec void",
            "clraw._core.errors": "BuildError Diagnostic DriverError Error KernelError "
            "OutOfMemory StateError Unavailable Unsupported",
            "clraw._core.includes": "include_dir",
            "clraw._core.structs": "Struct",
            "clraw._front.default": "default_context",
            "clraw._front.executor": "DeviceExecutor",
            "clraw._front.modules": "module",
        },
    )

__all__ = [
    "NULL",
    "BuildError",
    "DType",
    "DeviceExecutor",
    "Diagnostic",
    "DriverError",
    "Error",
    "KernelError",
    "Local",
    "OutOfMemory",
    "Sampler",
    "StateError",
    "Struct",
    "Unavailable",
    "Unsupported",
    "cl",
    "default_context",
    "f16",
    "f32",
    "f64",
    "gl",
    "i8",
    "i16",
    "i32",
    "i64",
    "include_dir",
    "module",
    "u8",
    "u16",
    "u32",
    "u64",
    "vec",
    "void",
]
