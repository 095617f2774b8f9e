"""Whether an argument will do for an image or a sampler."""

from typing import Any, NamedTuple

from clraw._base.errors import Unsupported
from clraw._base.lifetime import Handle
from clraw._base.messages import describe
from clraw._runtime.launch.host_arguments import HostArgument, check_access
from clraw._runtime.memory.allocator import AnyAllocator
from clraw._runtime.memory.image import Image
from clraw._runtime.signature import Param
from clraw._types import dtypes
from clraw._types.arguments import Sampler
from clraw._types.dtypes import void
from clraw._types.formats import FORMATS
from clraw._types.host import as_host
from clraw._types.pixels import Pixels, host_pixels


class Sampled(NamedTuple):
    """An image and how to read it, which GLSL takes as one parameter."""

    image: Image | HostArgument
    sampler: Sampler


def check_image(param: Param, context: AnyAllocator, value: Any) -> Image | HostArgument:
    if param.space and not param.ndim:
        raise TypeError(f"needs an {param.space}, and clraw has only plain 1D, 2D and 3D images")
    if isinstance(value, Image):
        value._check_context(context)
        _check_pixels(param, value._pixels)
        return value
    host = as_host(value)
    if host is None:
        raise TypeError(f"needs an image, got {describe(value)}")
    pixels = host_pixels(host, param.format, param.ndim or None, param.dtype)
    _check_pixels(param, pixels)
    check_access(param, host.readonly)
    return HostArgument(host, pixels)


def check_sampler(param: Param, context: AnyAllocator, value: Any) -> Sampler | Sampled:
    if not param.ndim:
        if not isinstance(value, Sampler):
            raise TypeError(f"needs a clraw.Sampler, got {describe(value)}")
        return value
    image, sampler = split_texture(param, context, value)
    return Sampled(check_image(param, context, image), sampler)


def split_texture(param: Param, context: AnyAllocator, value: Any) -> tuple[Any, Sampler]:
    """The image and the sampler in an argument for a GLSL sampler."""
    if isinstance(value, Sampler):
        raise TypeError("needs an image, or the pair (image, sampler), got a sampler alone")
    if not (isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], Sampler)):
        return value, _NEAREST
    if value[1].filter == "linear" and param.dtype in (dtypes.i32, dtypes.u32):
        raise ValueError("reads integers, which no device filters: use filter='nearest'")
    if value[1].filter == "linear" and not context._capabilities.filters_float32:
        image = check_image(param, context, value[0])
        pixels = image._pixels if isinstance(image, Image) else image.pixels
        if pixels and pixels.format.scalar is dtypes.f32:  # every sample would be 0
            cure = "use a float16 image, or filter='nearest'"
            raise Unsupported("filtering a float32 image", context.device.name, cure)
    return value


_NEAREST = Sampler()


def bind_image(param: Param, memory: Any) -> tuple[Any, Handle] | None:
    return memory._runtime.images.bind(texture := memory._texture()), texture.allocation


def _check_pixels(param: Param, pixels: Pixels) -> None:
    if param.ndim and pixels.ndim != param.ndim:
        raise TypeError(f"needs a {param.ndim}D image, got a {pixels.ndim}D one")
    if param.format and pixels.format.name != param.format:
        raise TypeError(f"needs an image of the format {param.format}, got {pixels.format.name}")
    if param.dtype is not void and pixels.format.in_kernel is not param.dtype:
        usable = ", ".join(
            name for name, known in FORMATS.items() if known.in_kernel is param.dtype
        )
        raise TypeError(f"needs an image of one of the formats {usable}, got {pixels.format.name}")
