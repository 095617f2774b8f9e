"""A Python kernel's parameters as its user wrote them, laid over those of the generated text."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from clraw import lang
from clraw._runtime.context import AnyContext
from clraw._runtime.launch.checks import CHECKS
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.memory.image import Image
from clraw._runtime.memory.mirror import Mirror
from clraw._runtime.signature import Param, Signature
from clraw._types.dtypes import (
    Block,
    DType,
    Field,
    Padded,
    Record,
    Repeated,
    Scalar,
    Vector,
    boolean,
    nbytes_of,
)
from clraw._types.formats import FORMATS
from clraw._types.host import as_host
from clraw._types.structs import Struct

_LONGEST = 2**31 - 1
_BOOL_IN_A_WORD = Scalar("bool", "b", 4, "?3x")


class Interface:
    """What a launch shows of a kernel."""

    def __init__(self, kernel: lang.Kernel) -> None:
        written = kernel._accesses().written
        self.signature = Signature(kernel.name, (_param(it, it in written) for it in kernel.params))
        if len({param.name for param in kernel.params}) < len(kernel.params):
            raise ValueError(f"the parameters of kernel {kernel.name!r} need different names")
        self.names = tuple(param.name for param in self.signature.params)
        self.text = str(self.signature)

    def resigned(
        self, context: AnyContext, names: Sequence[str], built: Sequence[Param]
    ) -> tuple[Signature, list[int]]:
        """The signature for generated text whose parameters have these names, ours first."""
        found = [param.name for param in built]
        positions = [found.index(name) for name in names]
        own, params = self.signature.params, [built[position] for position in positions]
        for at, param in enumerate(params):
            is_own = at < len(own)
            params[at] = (
                _over(own[at], param, context) if is_own else param._replace(name=f"<{at}>")
            )
        return _Shown(self.signature.name, params, self.text), positions


class _Shown(Signature):
    """A signature with hidden parameters, which prints as the one without."""

    def __init__(self, name: str, params: Sequence[Param], text: str) -> None:
        super().__init__(name, params)
        self._text = text

    def __str__(self) -> str:
        return self._text


def _param(var: lang.Var, is_written: bool) -> Param:
    dtype, declaration = var.type, f"{var.name}: {var.type}"
    if isinstance(dtype, lang.Array):
        ndim = 0 if dtype.is_flat else dtype.ndim
        return Param(var.name, "buffer", dtype.element, is_written, declaration, ndim=ndim)
    if isinstance(dtype, lang.Image):
        texel = FORMATS[dtype.format].in_kernel
        image = Param(var.name, "image", texel, is_written, declaration)
        return image._replace(ndim=dtype.ndim, format=dtype.format)
    return Param(var.name, "value", dtype, declaration=declaration)


def _over(own: Param, built: Param, context: AnyContext) -> Param:
    param = own._replace(space=built.space, max_nbytes=built.max_nbytes)
    dtype = own.dtype
    if own.kind != "value":
        return param._replace(dtype=context._dtype(dtype))
    if not isinstance(dtype, Struct):
        return param._replace(dtype=_in_words(dtype, built.dtype))
    if context._language == "opencl":
        return param._replace(dtype=context._dtype(dtype))
    assert isinstance(built.dtype, Record)
    layout = Block(built.dtype.name, built.dtype.fields)
    return param._replace(dtype=_with_names(built.dtype, dtype), layout=layout)


def _in_words(dtype: DType, built: DType) -> DType:
    """Each narrow number is passed as its bits, in a word of its own."""
    if dtype is boolean:
        return _BOOL_IN_A_WORD
    scalar = dtype.element if isinstance(dtype, Vector) else dtype
    if scalar.itemsize >= 4:
        return built
    word: DType = Padded(scalar, 4)
    word = Repeated(word, dtype.count, 4, built.itemsize) if isinstance(dtype, Vector) else word
    word.name = dtype.name
    return word


def _with_names(built: Any, member: Any) -> Any:
    """A uniform's layout, with the members' names that GLSL may not have allowed."""
    if isinstance(member, tuple):
        return Repeated(_with_names(built.element, member[0]), built.count, built.stride)
    if not isinstance(member, Struct):
        return built
    pairs = zip(built.fields, member.members.items(), strict=True)
    fields = (Field(name, _with_names(it.dtype, inner), it.offset) for it, (name, inner) in pairs)
    return Record(member.name, built.itemsize, tuple(fields))


def lengths_of(param: Param, context: AnyContext, value: Any, axes: Sequence[int]) -> list[int]:
    """An argument's lengths on some axes. Errors read on from the parameter's name."""
    array = value if isinstance(value, (Buffer, Mirror, Image)) else as_host(value)
    if array is None or param.kind == "image":
        shape = (*getattr(array, "shape", ()), 0, 0, 0)  # the launch's own checks will refuse it
        return [shape[axis] for axis in axes]
    shape = _shape_as(array.dtype, array.shape, param.dtype, param.ndim)
    if len(shape) != (param.ndim or 1):
        CHECKS[param.kind](param, context, value)  # in case the dtype is the real mistake
        raise TypeError(
            f"needs an array of {param.dtype} with {param.ndim} axes, got {array.dtype} of the "
            f"shape {array.shape}: reshape it, or annotate it as a flat Array[T]"
        )
    if axes and max(math.prod(shape), *shape) > _LONGEST:
        raise ValueError(f"counts elements in an i32, up to {_LONGEST}, got the shape {shape}")
    return [shape[axis] for axis in axes]


def _shape_as(dtype: DType, shape: tuple[int, ...], element: DType, ndim: int) -> tuple[int, ...]:
    """The shape in elements, where a vector's lanes may be a last axis on either side."""
    count = nbytes_of(dtype, shape) // element.itemsize
    if not ndim:
        return (count,)
    if dtype.itemsize >= element.itemsize:
        lanes = dtype.itemsize // element.itemsize
        return (*shape, lanes) if lanes > 1 else shape
    is_row = bool(shape) and nbytes_of(dtype, shape[-1:]) == element.itemsize
    return (count,) if len(shape) == 1 else shape[:-1] if is_row else ()
