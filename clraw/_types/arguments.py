"""Kernel arguments that are neither numbers nor memory. They belong to no context."""

import enum
from collections.abc import Sequence
from typing import NamedTuple, Self

from clraw._types.dtypes import DType, DTypeLike, as_dtype, as_shape, nbytes_of


class Null(enum.Enum):
    """The type of `clraw.NULL`, the argument for a null pointer in OpenCL."""

    NULL = 0

    def __repr__(self) -> str:
        return "clraw.NULL"


NULL = Null.NULL


class Local:
    """The argument for local memory, which each work-group gets for itself: `Local(256, f32)`.

    `shape` counts elements of `dtype`. A wrong one raises TypeError or ValueError.
    """

    def __init__(self, shape: int | Sequence[int], dtype: DTypeLike) -> None:
        self.shape = as_shape(shape)
        self.dtype: DType = as_dtype(dtype)._laid_out("opencl")  # GL does not report its layout
        self.nbytes = nbytes_of(self.dtype, self.shape)

    def __repr__(self) -> str:
        return f"clraw.Local({self.shape}, {self.dtype!r})"


class _SamplerFields(NamedTuple):
    filter: str
    address: str
    normalized: bool
    compare: str | None


class Sampler(_SamplerFields):
    """How a kernel reads an image between its pixels and beyond its edges.

    `filter` is "nearest" or "linear". `address` is "clamp_to_edge", "clamp" (zero outside),
    "repeat", "mirrored_repeat" or "none". With `normalized`, OpenCL's coordinates run from 0 to 1;
    in GLSL the function that reads decides that.

    `compare` is for GLSL's shadow samplers, which give 1 where `reference <compare> depth` holds.
    It is "less", "less_equal" (their default), "equal", "not_equal", "greater_equal", "greater",
    "always" or "never". An unknown choice raises ValueError.
    """

    __slots__ = ()

    def __new__(
        cls,
        filter: str = "nearest",  # noqa: A002
        address: str = "clamp_to_edge",
        normalized: bool = False,
        compare: str | None = None,
    ) -> Self:
        for name, given in ("filter", filter), ("address", address), ("compare", compare):
            if given not in (choices := _CHOICES[name]):
                raise ValueError(f"a sampler's {name} is one of {choices}, not {given!r}")
        return super().__new__(cls, filter, address, bool(normalized), compare)


COMPARISONS = (  # in the order of GL's constants
    *("never", "less", "equal", "less_equal"),
    *("greater", "not_equal", "greater_equal", "always"),
)
_CHOICES = {
    "filter": ("nearest", "linear"),
    "address": ("clamp_to_edge", "clamp", "repeat", "mirrored_repeat", "none"),
    "compare": (*COMPARISONS, None),
}
