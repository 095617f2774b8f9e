"""Comparing a kernel with a Python reference, and describing the smallest difference."""

import copy
import textwrap
from collections.abc import Callable
from typing import Any

import hypothesis
import numpy as np
from numpy.typing import NDArray

from clraw._base.messages import describe
from clraw._runtime.context import AnyContext
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.signature import Param
from clraw._types.conversion import contents_of
from clraw.testing._arguments import ByName, arguments, context_for, is_typed

__tracebackhide__ = True  # for pytest

# After each array, so that a write just past its end is seen, and harms nothing.
_MARGIN = b"\xa5\x5a\xc3\x3c" * 1024


def compare(
    kernel: Any,
    reference: Callable[..., None],
    grid: Any,
    *,
    shapes: ByName = None,
    values: ByName = None,
    rtol: float = 0,
    atol: float = 0,
    max_examples: int | None = None,
) -> None:
    """Assert that `kernel` changes its arrays as `reference` does, on random arguments.

    `reference` gets the same arguments by name, as NumPy values, and changes them in place. `grid`,
    `shapes` and `values` are as for `arguments`, and `max_examples` as in Hypothesis. Floats may
    differ by `atol + rtol * abs(expected)`. A difference raises AssertionError, which shows the
    smallest failing arguments that were found.
    """
    context, defaults = context_for(kernel), hypothesis.settings()

    @hypothesis.settings(
        max_examples=defaults.max_examples if max_examples is None else max_examples,
        database=None,  # its key is the test function, which all comparisons share
        deadline=None,  # any example may need a build
        suppress_health_check=[*defaults.suppress_health_check, hypothesis.HealthCheck.too_slow],
        phases=[phase for phase in defaults.phases if phase is not hypothesis.Phase.explain],
        report_multiple_bugs=False,
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(arguments(kernel, grid, shapes=shapes, values=values))
    def agrees(example: tuple[dict[str, Any], dict[str, Any]]) -> None:
        over, args = example
        try:
            expected = _on_host(reference, args)
            for param, got in _on_device(context, kernel, over, args):
                # A device may round either way as it stores a normalised pixel.
                within = (rtol, atol, param.kind == "image")
                if text := _difference(param.name, got, expected[param.name], *within):
                    raise AssertionError(f"kernel {kernel.name!r} and its reference differ: {text}")
        except Exception as error:
            error.add_note(_report(context, kernel, over, args))
            raise

    try:
        agrees()
    except Exception as error:
        # Drop the frame of Hypothesis's wrapper, for which pytest would print the lines above.
        wrapper = error.__traceback__ and error.__traceback__.tb_next
        error.with_traceback(wrapper and wrapper.tb_next)
        raise


def _on_host(reference: Callable[..., object], args: dict[str, Any]) -> dict[str, Any]:
    args = copy.deepcopy(args)
    with np.errstate(all="ignore"):  # a device wraps and overflows in silence
        if (result := reference(**args)) is not None:
            raise TypeError(
                "a reference stores its results in its arguments, as in `out[:] = ...`, "
                f"and this one returned {describe(result)}"
            )
    return args


def _on_device(
    context: AnyContext, kernel: Any, over: dict[str, Any], args: dict[str, Any]
) -> list[tuple[Param, NDArray[Any]]]:
    """Launch, and give what each array holds afterwards."""
    args, buffers = copy.deepcopy(args), {}
    memory = (param for param in kernel.params if param.kind in ("buffer", "image"))
    arrays = [param for param in memory if isinstance(args.get(param.name), np.ndarray)]
    for param in arrays:
        if param.kind == "buffer":
            buffers[param.name] = _with_margin(context, param, args[param.name])
    kernel.over(**over)(**args | {name: buffer for name, (buffer, _) in buffers.items()})
    context.finish()
    for name, (buffer, margin) in buffers.items():
        if margin.read() != _MARGIN:
            raise AssertionError(f"kernel {kernel.name!r} wrote past the end of {name}")
        buffer.read(into=args[name])
    return [(param, args[param.name]) for param in arrays]


def _with_margin(context: AnyContext, param: Param, array: NDArray[Any]) -> tuple[Buffer, Buffer]:
    wanted = context._dtype(param.dtype) if is_typed(param) else None
    dtype, shape, packed = contents_of(array, wanted)
    whole = context.buffer(bytes(packed) + _MARGIN)
    return whole[: packed.nbytes].view(dtype).reshape(shape), whole[packed.nbytes :]


def _difference(
    name: str, got: Any, expected: Any, rtol: float, atol: float, is_image: bool = False
) -> str:
    """The first difference between two arrays, or "" if there is none."""
    if members := got.dtype.names:
        pairs = ((f"{name}[{member!r}]", got[member], expected[member]) for member in members)
        return next(filter(None, (_difference(*pair, rtol, atol) for pair in pairs)), "")
    wrong, within = got != expected, ""
    if (is_float := got.dtype.kind in "fc") or is_image:
        wide, rtol = np.promote_types(got.dtype, float), rtol if is_float else 0
        with np.errstate(all="ignore"):
            wrong = ~np.isclose(got.astype(wide), expected.astype(wide), rtol, atol, equal_nan=True)
        within = f" within rtol={rtol}, atol={atol}"
    if not wrong.any():
        return ""
    at = np.unravel_index(wrong.argmax(), wrong.shape)
    place = f"{name}[{', '.join(map(str, at))}]" if at else name
    count = f"{wrong.sum()} of {wrong.size} wrong"
    return f"{place} is {got[at]!s}, and should be {expected[at]!s}{within} ({count})"


def _report(context: AnyContext, kernel: Any, over: dict[str, Any], args: dict[str, Any]) -> str:
    grid = ", ".join(f"{name}={value}" for name, value in over.items())
    lines = [f"On {context!r}, {kernel.name}.over({grid}) was called with:"]
    with np.printoptions(threshold=200, floatmode="unique"):
        for name, value in args.items():
            start = f"  {name} = "
            text = str(value) if isinstance(value, np.number) else repr(value)
            lines.append(start + textwrap.indent(text, " " * len(start)).lstrip())
    return "\n".join(lines)
