"""Calls of `sample`."""

from collections.abc import Sequence
from typing import Any

from clraw._types.arguments import Sampler
from clraw._types.dtypes import Scalar
from clraw.lang import _ir as ir
from clraw.lang._ir.types import Image, kind_of
from clraw.lang._library.sampling import checked_sample
from clraw.lang._python.casts import astype, described, own_type
from clraw.lang._python.weak import translator


def sample_in_python(image: Any, *coordinates: Any, sampler: Any = None) -> Any:
    if sampler is None and coordinates:
        coordinates, sampler = coordinates[:-1], coordinates[-1]
    settings = settings_of(image, coordinates, sampler)
    floats = tuple(map(_as_coordinate, coordinates))
    return translator().call_library(checked_sample, image, floats, *settings)


def _as_coordinate(x: Any) -> ir.Expr:
    if not isinstance(own_type(x), Scalar):
        raise TypeError(f"a coordinate is one number, and got {described(x)}")
    return astype(x, float)


def settings_of(image: Any, coordinates: Sequence[Any], sampler: Any) -> tuple[bool, str]:
    """Whether the filter is linear, and what lies beyond the edges."""
    if not (isinstance(image, ir.Var) and isinstance(image.type, Image)):
        raise TypeError(f"sample reads a parameter that is an Image, and got {described(image)}")
    if type(sampler) is tuple and len(sampler) == 4 and isinstance(sampler[0], str):
        sampler = Sampler(*sampler)  # a loop's variable holds a tuple's items, without its class
    if not isinstance(sampler, Sampler):
        cure = "a constant such as clraw.Sampler('linear')"
        raise TypeError(f"sample's last argument is {cure}, and got {described(sampler)}")
    if len(coordinates) != image.type.ndim:
        raise TypeError(
            f"{image.type} takes {image.type.ndim} coordinates, and got {len(coordinates)}"
        )
    if sampler.compare:
        raise TypeError("sample compares nothing: leave out compare=, and compare its result")
    if sampler.filter == "linear" and kind_of(image.type.element) != "f":
        raise TypeError(
            f"{image.type} holds integers, which have no linear filter: "
            "use Sampler('nearest'), or a format of floats such as 'r32f' or 'rgba8'"
        )
    return sampler.filter == "linear", sampler.address
