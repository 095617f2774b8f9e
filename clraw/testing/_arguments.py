"""A Hypothesis strategy for a kernel's arguments, from its parameters."""

import math
import numbers
from collections.abc import Mapping
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import from_dtype
from numpy.typing import NDArray

from clraw._base.messages import ARGUMENT_ERRORS, describe, suggestion, with_subject
from clraw._jit.default import default_for
from clraw._jit.python_kernel import PythonKernel
from clraw._jit.unbound import UnboundKernel
from clraw._runtime.context import AnyContext
from clraw._runtime.launch.kernel import Kernel
from clraw._runtime.signature import Param
from clraw._types.arguments import NULL, Local, Sampler
from clraw._types.dtypes import Block, Repeated, as_dtype, as_shape, unwrap, void
from clraw._types.formats import DEPTH_FORMATS, FORMATS, Format
from clraw._types.grid import as_extent
from clraw._types.layout import compact
from clraw._types.values import pack_all
from clraw.testing._strategies import drawn

__tracebackhide__ = True  # for pytest

ByName: TypeAlias = Mapping[str, Any] | None
Shape: TypeAlias = tuple[int, ...]


@st.composite
def arguments(
    draw: st.DrawFn, kernel: Any, grid: Any, *, shapes: ByName = None, values: ByName = None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A strategy for pairs `(over, args)`, to launch as `kernel.over(**over)(**args)`.

    `grid` is a size, `{"size": ..., "group": ..., "pad": ...}`, or a strategy such as `grids()`.
    Memory is a NumPy array with an element for each work-item, unless `shapes` gives its shape.
    `values` gives a parameter's numbers: one number, a range, a strategy, `...` for any at all, a
    mapping of those for a struct's members, or the whole argument. An entry of either may be a
    function of the size. Floats default to -100 to 100. Integers have no default, since any may be
    an index. Drawing raises TypeError if one is left out, or if a name is not a parameter's.
    """
    context = context_for(kernel)
    shapes, values, names = shapes or {}, values or {}, [param.name for param in kernel.params]
    for name in {*shapes, *values} - {*names}:
        raise TypeError(
            f"kernel {kernel.name!r} has no parameter {name!r}{suggestion(name, names)}"
        )
    over, args = _as_over(drawn(draw, grid)), {}
    size = as_extent("size", over["size"])
    # A hand-written kernel's first axis is an array's last.
    per_item = size if isinstance(kernel, PythonKernel) else size[::-1]
    for param in kernel.params:
        if param.optional and param.name not in values:
            continue
        given = shapes.get(param.name), values.get(param.name)
        shape, value = (entry(*size) if callable(entry) else entry for entry in given)
        try:
            shape = drawn(draw, shape)
            shape = as_shape(_default_shape(param, per_item, over) if shape is None else shape)
            args[param.name] = _argument(draw, context, param, shape, value)
        except ARGUMENT_ERRORS as error:
            raise with_subject(f"kernel {kernel.name!r}: parameter {param.name!r}", error) from None
    return over, args


def context_for(kernel: Any) -> AnyContext:
    if isinstance(kernel, Kernel):
        context: AnyContext = kernel.context
        return context
    if not isinstance(kernel, UnboundKernel):
        raise TypeError(f"this needs a kernel, got {describe(kernel)}")
    return default_for(getattr(kernel, "_language", None))


def _as_over(grid: Any) -> dict[str, Any]:
    if not isinstance(grid, Mapping):
        return {"size": grid}
    if "size" not in grid or {*grid} - {"size", "group", "pad"}:
        raise TypeError(f"a grid has a size, and perhaps group and pad, got {grid}")
    return dict(grid)


def _default_shape(param: Param, per_item: Shape, over: dict[str, Any]) -> Shape:
    if param.kind == "local":
        if over.get("group") is None:
            raise TypeError("needs a length in shapes=, or a grid with a group")
        return (math.prod(as_extent("group", over["group"])),)
    if param.layout and not param.layout.tail:  # GLSL has fixed its size
        first = param.layout.fields[0].dtype
        return (first.count,) if type(first) is Repeated and param.dtype is not param.layout else ()
    return () if param.kind == "value" else per_item


def _argument(draw: st.DrawFn, context: AnyContext, param: Param, shape: Shape, given: Any) -> Any:
    # A strategy for numbers is drawn from again for each element.
    if not isinstance(sample := drawn(draw, given), numbers.Number | np.bool):
        given = sample
        if not isinstance(given, range | Mapping | EllipsisType | None):
            return _given_argument(context, param, given)
    if param.kind == "local":
        return Local(shape, param.dtype)
    if param.kind == "sampler" and not param.ndim:
        return Sampler()
    dtype = param.dtype
    if param.kind in ("image", "sampler"):
        pixel = _format(param)
        dtype, shape = pixel.scalar, shape + (pixel.channels,) * (pixel.channels > 1)
        given = ... if given is None and pixel.is_normalized else given
    elif isinstance(dtype, Block) and dtype.tail:
        dtype, shape = dtype.sized(math.prod(shape)), ()
    if not is_typed(param):
        raise TypeError("has no known type, so give the whole argument in values=")
    element, shape = unwrap(compact(context._dtype(dtype)), shape)  # as `.numpy()` has them
    array = _array(draw, element.dtype, shape, given)
    return array[()] if param.kind == "value" else array


def _given_argument(context: AnyContext, param: Param, value: Any) -> Any:
    """Copy memory to a new NumPy array, which a launch may change and a comparison can read."""
    if param.kind not in ("buffer", "image") or value is NULL:
        return value
    if param.kind == "buffer" and is_typed(param):
        return context.buffer(value, param.dtype).numpy()
    if not isinstance(value, np.ndarray):
        raise TypeError(f"needs a NumPy array, got {describe(value)}")
    return value.copy()


def is_typed(param: Param) -> bool:
    return any(param.dtype._leaves())


def _format(param: Param) -> Format:
    if param.dtype is void:
        raise TypeError("takes images of any format, so give the whole array in values=")
    if param.is_depth:
        return DEPTH_FORMATS["depth16"]  # in which any number is a depth
    return FORMATS[param.format or f"rgba32{param.dtype.dtype.kind.replace('u', 'ui')}"]


def _array(draw: st.DrawFn, dtype: np.dtype[Any], shape: Shape, given: Any) -> NDArray[Any]:
    if dtype.names:
        return _records(draw, dtype, shape, given)
    if not (count := math.prod(shape)):
        return np.zeros(shape, dtype)
    # A few numbers are drawn, and then repeated or scattered: any size is quick, and shrinks well.
    few = draw(st.lists(_numbers(dtype, given), min_size=1, max_size=min(count, 32)))
    palette = np.frombuffer(pack_all(as_dtype(dtype), few), dtype)
    seed = draw(st.integers(0, 255)) if count > 1 else 0
    picks = np.random.default_rng(seed).integers(2**30, size=count) if seed else np.arange(count)
    return palette[picks % len(palette)].reshape(shape)


def _records(draw: st.DrawFn, dtype: Any, shape: Shape, given: Any) -> NDArray[Any]:
    by_member = given if isinstance(given, Mapping) else dict.fromkeys(dtype.names, given)
    for name in {*by_member} - {*dtype.names}:
        raise TypeError(f"has no member {name!r}{suggestion(name, dtype.names)}")
    records = np.zeros(shape, dtype)
    for name in dtype.names:
        try:
            member = records[name]
            member[...] = _array(draw, member.dtype, member.shape, by_member.get(name))
        except ARGUMENT_ERRORS as error:
            raise with_subject(f"member {name!r}", error) from None
    return records


def _numbers(dtype: np.dtype[Any], given: Any) -> st.SearchStrategy[Any]:
    if given is ... or (given is None and dtype.kind == "b"):
        return from_dtype(dtype)
    if given is None:
        if dtype.kind != "f":
            raise TypeError(
                "holds integers, and a random one could index out of bounds. In values=, give "
                "it a number, a range or a strategy, or ... if any will do"
            )
        return from_dtype(dtype, min_value=-100, max_value=100, allow_subnormal=False)
    if isinstance(given, range):
        if not given:
            raise ValueError(f"needs a range with a number in it, got {given}")
        return st.integers(0, (given[-1] - given[0]) // given.step).map(given.__getitem__)
    return given if isinstance(given, st.SearchStrategy) else st.just(given)
