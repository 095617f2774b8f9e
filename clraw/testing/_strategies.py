"""Hypothesis strategies for types and grids."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from hypothesis import strategies as st

from clraw._base.messages import ARGUMENT_ERRORS, with_subject
from clraw._types.dtypes import DType, DTypeLike, as_dtype, f32, i32, u32, vec
from clraw._types.grid import as_extent
from clraw._types.structs import Struct

Axes: TypeAlias = int | Sequence[int]


def dtypes(
    scalars: Sequence[DTypeLike] = (i32, u32, f32), lanes: Sequence[int] = (1, 2, 3, 4)
) -> st.SearchStrategy[DType]:
    """A strategy for vector types of these scalars and lane counts, where 1 gives the scalar.

    Every device has the defaults. Wrong scalars or lanes raise as they do in `vec`.
    """
    types = [as_dtype(base) if n == 1 else vec(base, n) for n in lanes for base in scalars]
    return st.sampled_from(types)


@st.composite
def structs(draw: st.DrawFn, members: st.SearchStrategy[DType] | None = None) -> Struct:
    """A strategy for nested Structs with arrays. `members` is a strategy, by default `dtypes()`."""
    plain, counts = dtypes() if members is None else members, st.integers(1, 3)
    inner: list[Struct] = []
    for depth in range(draw(counts)):
        element = st.one_of(plain, *map(st.just, inner))
        rows = st.tuples(st.tuples(plain, st.integers(1, 2)), st.just(2))
        chosen = draw(st.lists(element | st.tuples(element, counts) | rows, max_size=4))
        chosen.insert(draw(st.integers(0, len(chosen))), inner[0] if inner else draw(plain))
        inner = [Struct(f"S{depth}", **{f"m{at}": spec for at, spec in enumerate(chosen)})]
    return inner[0]


@st.composite
def grids(
    draw: st.DrawFn,
    max_size: Axes = 300,
    *,
    min_size: Axes = 1,
    group: Axes | st.SearchStrategy[Axes] | None = None,
    pad: bool = False,
) -> dict[str, Any]:
    """A strategy for the keywords of `kernel.over`, with sizes from `min_size` to `max_size`.

    It has as many axes as `max_size`. With a `group`, or a strategy for one, sizes are whole groups
    unless `pad` is true. Drawing raises ValueError if no such size is in the range.
    """
    most = _axes("max_size", max_size)
    grid: dict[str, Any] = {"pad": True} if pad else {}
    if (chosen := drawn(draw, group)) is not None:
        grid["group"] = _axes("group", chosen, len(most))
    steps = grid["group"] if "group" in grid and not pad else (1,) * len(most)
    size = []
    for low, high, step in zip(_axes("min_size", min_size, len(most)), most, steps, strict=True):
        if not step or -(-low // step) > high // step:
            raise ValueError(f"grids: no size from {low} to {high} is a multiple of {step}")
        size.append(step * draw(st.integers(-(-low // step), high // step)))
    return {"size": tuple(size)} | grid


def _axes(name: str, given: Any, ndim: int = 0) -> tuple[int, ...]:
    """An extent with `ndim` axes. A single number is repeated for each."""
    try:
        extent = as_extent(name, given)
    except ARGUMENT_ERRORS as error:
        raise with_subject("grids", error) from None
    if ndim and len(extent) not in (1, ndim):
        raise ValueError(f"grids needs one number for {name}, or one for each axis, got {extent}")
    return extent * ndim if ndim and len(extent) == 1 else extent


def drawn(draw: st.DrawFn, given: Any) -> Any:
    """A value from a strategy, or else the value that was given."""
    return draw(given) if isinstance(given, st.SearchStrategy) else given
