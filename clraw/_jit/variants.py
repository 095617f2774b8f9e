"""Chooses how many index checks a launch needs, from its grid and its arguments.

The compiler proves most indices in bounds under conditions such as "the launch is no larger than
the array". The host tests those, and the device runs a variant with only the checks that are left.
"""

import operator
import re
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from clraw import lang
from clraw._base.errors import StateError, Unsupported
from clraw._base.generated import define
from clraw._base.messages import ARGUMENT_ERRORS
from clraw._jit.interface import signature_of
from clraw._jit.layout import Layout
from clraw._runtime.context import AnyContext
from clraw._runtime.launch.checks import CHECKS, element_shape
from clraw._runtime.launch.generator import Precondition
from clraw._runtime.launch.host_arguments import HostArgument
from clraw._runtime.memory.buffer import Buffer
from clraw._runtime.signature import Param
from clraw._types.arguments import NULL
from clraw._types.conversion import Contents
from clraw.lang._bounds.decisions import Bounds, IndexWork
from clraw.lang._bounds.polynomials import GRID, Polynomial
from clraw.lang._bounds.prover import Condition, strongest
from clraw.lang._ir.types import scalar_in

_GRID_NAMES = ", ".join(
    f"grid_{name}{axis}" for name in ("size", "group", "groups", "offset") for axis in range(3)
)


def grid_numbers(layout: Layout) -> tuple[int, ...]:
    """The values of `_GRID_NAMES`."""
    size, group, groups, offset = layout[:4]
    return (*(*size, 1, 1)[:3], *(*group, 1, 1)[:3], *(*groups, 1, 1)[:3], *(*offset, 0, 0)[:3])


@dataclass(frozen=True, eq=False)  # since comparing polynomials is slow
class Choice:
    """The work on indices that is left for the device, for the launches that pass a test."""

    work: IndexWork
    tests: tuple[tuple[Condition, bool], ...]  # each with the outcome that it must have


class Chooser:
    def __init__(self, kernel: lang.Kernel, is_thorough: bool) -> None:
        """`is_thorough` checks even clraw's own kernels, and those with `check=False`."""
        self._bounds = Bounds(kernel, kernel.check or is_thorough, trusts_package=not is_thorough)
        self._params = signature_of(kernel).params
        self._choices: dict[tuple[bool, ...], Choice] = {}
        self._distinct: dict[object, Choice] = {}  # several outcomes may lead to one
        self._preconditions: dict[object, Precondition] = {}
        self._text = "".join(f"{_as_text(one)}, " for one in self._bounds.conditions)
        self._used = _positions_in(self._text)
        self.is_fixed = not self._text  # so that it needs neither grid nor arguments

    @cached_property
    def _test(self) -> Callable[..., tuple[bool, ...]]:
        names = (f"[{_names(at, self._params[at])}], " for at in self._used)
        text = f"def test(grid, given):\n    {_GRID_NAMES} = grid\n    [{''.join(names)}] = given\n"
        return define(f"{text}    return ({self._text})", {})

    def choose(self, context: AnyContext, grid: Sequence[int], args: Sequence[Any]) -> Choice:
        outcomes: tuple[bool, ...] = ()
        if not self.is_fixed:
            try:
                given = [_numbers(context, self._params[at], args[at]) for at in self._used]
            except (*ARGUMENT_ERRORS, StateError, Unsupported):  # which the launch will raise
                outcomes = (True,) * len(self._bounds.conditions)
            else:
                outcomes = self._test(grid, given)
        if outcomes not in self._choices:
            work, tests = self._bounds.decide(outcomes)
            made = Choice(work, tuple(tests))
            self._choices[outcomes] = self._distinct.setdefault((work, made.tests), made)
        return self._choices[outcomes]

    def precondition(self, context: AnyContext, choice: Choice) -> Precondition | None:
        """The same tests for the fast route, with all that the grid decides worked out ahead."""
        key = choice, context._capabilities.layout_rule
        if choice.tests and key not in self._preconditions:
            self._preconditions[key] = self._write(context, choice)
        return self._preconditions.get(key)

    def _write(self, context: AnyContext, choice: Choice) -> Precondition:
        ahead: dict[str, str] = {}

        def comparison(claim: Polynomial) -> str:
            terms = claim.terms.items()
            fixed = Polynomial(term for term in terms if Polynomial([term]).known_at == GRID)
            varying, least = str(claim - fixed), str(-fixed)
            if found := re.fullmatch(r"length(\d+)_0", varying):
                param = _as_built(context, self._params[int(found[1])])
                if param.kind == "buffer" and not param.ndim:  # bytes spare the launch a division
                    varying, least = f"@{found[1]}.nbytes", f"({least}) * {param.dtype.itemsize}"
            if fixed.last_symbol:
                least = ahead.setdefault(least, f"least{len(ahead)}")
            return f"{varying} >= {least}"

        plain = [test[0] for test, outcome in choice.tests if outcome and len(test) == 1]
        tests: list[tuple[Condition, bool]] = [
            (((claim,),), True) for claim in strongest(sum(plain, ()))
        ]
        tests += [(test, outcome) for test, outcome in choice.tests if not outcome or len(test) > 1]
        test = " and ".join(
            f"{'not ' * (not outcome)}({_as_text(condition, comparison)})"
            for condition, outcome in tests
            if any(claim.known_at != GRID for claims in condition for claim in claims)
        )
        lines = []
        names: dict[str, Any] = {"as_index": operator.index, "element_shape": element_shape}
        for at in _positions_in(test):
            param = _as_built(context, self._params[at])
            lines.append(_reading(at, param))
            names |= {f"param{at}": param, f"dtype{at}": param.dtype}
        lines += [f"if not ({test}): raise ValueError"] * bool(test)
        setup = [f"{_GRID_NAMES} = prepared.grid_numbers"]
        setup += [f"{name} = {value}" for value, name in ahead.items()]
        return Precondition("\n".join(setup), "\n".join(lines), names)


def _as_text(
    condition: Condition, comparison: Callable[[Polynomial], str] = "{} >= 0".format
) -> str:
    return " or ".join(" and ".join(map(comparison, claims)) for claims in condition)


def _positions_in(text: str) -> list[int]:
    return sorted(set(map(int, re.findall(r"(?:number|length)(\d+)", text))))


def _names(at: int, param: Param) -> str:
    if param.kind == "value":
        return f"number{at},"
    return " ".join(f"length{at}_{axis}," for axis in range(param.ndim or 1))


def _reading(at: int, param: Param) -> str:
    """The line that gives those names their values, for an argument that the fast route takes."""
    if param.kind == "value":
        return f"number{at} = @{at} if type(@{at}) is int else as_index(@{at})"
    if param.kind == "image":
        return f"{_names(at, param)} = @{at}.shape[:{param.ndim}]"
    if not param.ndim:
        return f"length{at}_0 = @{at}.nbytes // {param.dtype.itemsize}"
    shape = f"@{at}.shape if @{at}.dtype is dtype{at} else element_shape(param{at}, @{at})"
    return f"{_names(at, param)} = {shape}"


def _as_built(context: AnyContext, param: Param) -> Param:
    return param._replace(dtype=context._dtype(param.dtype)) if param.kind == "buffer" else param


def _numbers(context: AnyContext, param: Param, given: Any) -> Iterable[int]:
    """The same for any argument."""
    param = _as_built(context, param)
    if not (param.kind == "buffer" and isinstance(given, Buffer)):
        given = CHECKS[param.kind](param, context, given)
    if param.kind == "value":
        return struct.unpack("=" + scalar_in(param.dtype)._code, given)
    if given is NULL:
        return [0] * (param.ndim or 1)
    if isinstance(given, Contents):  # one struct
        return [1]
    memory = given.host if isinstance(given, HostArgument) else given
    shape = memory.shape[: param.ndim] if param.kind == "image" else element_shape(param, memory)
    if len(shape) != (param.ndim or 1):
        raise TypeError
    return shape
