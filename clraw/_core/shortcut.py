"""The fast way through a launch's checks, written out once for each signature.

A loop over the parameters with a call for each costs more than PyOpenCL's whole launch has to
spare. For `saxpy(global float *y, float a)` this writes:

    def recall(a0, a1):
        a0, handle0 = a0._vetted[need0]
        a1 = pack1(a1) if type(a1) in plain1 else check1(a1)
        return a0, a1, handle0

It decides nothing. Memory passes only if the real checks have passed it before, and on any
exception the launch starts over with those, which find the words.
"""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Sequence
from types import CodeType
from typing import TYPE_CHECKING, Any

from clraw._core.checks import CHECKS, check_value
from clraw._core.dtypes import Scalar
from clraw._core.signature import Param
from clraw._core.values import PLAIN_TYPES

if TYPE_CHECKING:
    from clraw._core.context import AnyContext

_MEMORY = "a#, handle# = a#._vetted[need#]"
_NUMBER = "a# = pack#(a#) if type(a#) in plain# else check#(a#)"
_OTHER = "a# = check#(a#)"
_LOCAL = "local += a#.nbytes; a# = check#(a#)"
_TEXTURE = "a#, sampler = a# if type(a#) is tuple else (a#, None); " + _MEMORY
_TEXTURE += "; a# = a#, check#(sampler)"


def make_recall(params: Sequence[Param], context: AnyContext, local_nbytes: int) -> Any:
    """A function from a launch's arguments to the values that Staging would give."""
    names: dict[str, Any] = {"local_nbytes": local_nbytes}
    steps = []
    for index, param in enumerate(params):
        step, helpers = _step(param, context)
        steps.append(step)
        names |= {f"{name}{index}": helper for name, helper in helpers.items()}
    exec(_compile(tuple(steps)), names)
    return names.pop("recall")


def _step(param: Param, context: AnyContext) -> tuple[str, dict[str, Any]]:
    if param.kind in ("buffer", "image"):
        return _MEMORY, {"need": context._need(param)}
    if param.kind == "sampler" and param.ndim:
        return _TEXTURE, {"need": context._need(param), "check": _texture_sampler(context)}
    if param.kind != "value":
        return _LOCAL if param.kind == "local" else _OTHER, {"check": _passed(param, context)}
    check = functools.partial(check_value, param, context=context)
    if not isinstance(param.dtype, Scalar):
        return _OTHER, {"check": check}
    pack = struct.Struct("=" + param.dtype._code).pack
    return _NUMBER, {"pack": pack, "plain": PLAIN_TYPES[param.dtype.kind], "check": check}


def _passed(param: Param, context: AnyContext) -> Callable[[Any], Any]:
    check = CHECKS[param.kind]
    return lambda argument: context._pass(check(param, argument, context))


def _texture_sampler(context: AnyContext) -> Callable[[Any], Any]:
    from clraw._core.arguments import Sampler

    check, default = _passed(Param("", "sampler"), context), Sampler()
    return lambda sampler: check(default if sampler is None else sampler)


@functools.lru_cache(256)
def _compile(steps: tuple[str, ...]) -> CodeType:
    # Only positions go into the text, never a name from the user's source.
    arguments = [f"a{index}," for index in range(len(steps))]
    handles = [f"handle{index}," for index, step in enumerate(steps) if _MEMORY in step]
    body = [step.replace("#", str(index)) for index, step in enumerate(steps)]
    if _LOCAL in steps:
        body = ["local = 0", *body, "if local > local_nbytes: raise ValueError"]
    body.append(f"return ({' '.join(arguments + handles)})")
    text = "\n    ".join([f"def recall({' '.join(arguments)}):", *body])
    return compile(text, "<clraw launch>", "exec")
