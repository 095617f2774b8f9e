"""The fast way through a launch, written out as one function for each signature.

Loops and calls over the parameters cost more than PyOpenCL's whole launch leaves to spare: 1.22 of
its time on PoCL. For `scale(global float *y, float a)` the steps below come to:

    a0, handle0 = a0._vetted[need0]
    a1 = pack1(a1) if type(a1) in plain1 else check1(a1)

This decides nothing. Memory passes only if the real checks have passed it before, and on any
exception the launch starts over with those, which find the words.
"""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable
from types import CodeType
from typing import TYPE_CHECKING, Any

from clraw._core.checks import CHECKS, split_texture
from clraw._core.dtypes import Scalar
from clraw._core.signature import Param, Signature
from clraw._core.values import PLAIN_TYPES

if TYPE_CHECKING:
    from clraw._core.context import AnyContext

# Only positions go into the text, never a name from the user's source.
_CALL = """\
def call(kernel, plan, with_event, /, *args, **named):
    if named or len(args) != {positional}:
        args = bind(args, named)
    try:
        ({arguments}) = args
        {steps}
    except Exception:
        pass
    else:
        context = kernel.context
        {direct}
        return context._submit(kernel, plan, ({arguments} {handles}), with_event)
    return kernel._run(plan, args, with_event)
"""
_MEMORY = "a#, handle# = a#._vetted[need#]"
_NUMBER = "a# = pack#(a#) if type(a#) in plain# else check#(a#)"
_VALUE = "a# = check#(a#)"
_LOCAL = "local += a#.nbytes; a# = kernel.context._pass(check#(a#))"
_SAMPLER = "a# = kernel.context._pass(check#(a#))"
_TEXTURE = f"a#, sampler = split#(a#); {_MEMORY}; a# = a#, kernel.context._pass(sampler)"


def make_call(
    signature: Signature, context: AnyContext, direct: str, names: dict[str, Any]
) -> Callable[..., Any]:
    """`direct` is a back end's own way to the driver: lines that return if they get there.

    `names` holds what those lines need, and becomes the function's globals.
    """
    names["bind"] = signature.bind
    steps = []
    for index, param in enumerate(signature.params):
        step, helpers = _step(param, context)
        steps.append(step)
        names |= {f"{name}{index}": helper for name, helper in helpers.items()}
    exec(compiled(_text(steps, signature.positional, direct)), names)
    call: Callable[..., Any] = names.pop("call")
    return call


@functools.lru_cache(256)
def compiled(text: str) -> CodeType:
    return compile(text, "<clraw launch>", "exec")


def _step(param: Param, context: AnyContext) -> tuple[str, dict[str, Any]]:
    if param.kind in ("buffer", "image"):
        return _MEMORY, {"need": context._need(param)}
    if param.kind == "sampler" and param.ndim:
        split = functools.partial(split_texture, param)
        return _TEXTURE, {"need": context._need(param), "split": split}
    check = functools.partial(CHECKS[param.kind], param, context)
    if param.kind != "value":
        return _LOCAL if param.kind == "local" else _SAMPLER, {"check": check}
    if not isinstance(param.dtype, Scalar):
        return _VALUE, {"check": check}
    pack = struct.Struct("=" + param.dtype._code).pack
    return _NUMBER, {"pack": pack, "plain": PLAIN_TYPES[param.dtype.kind], "check": check}


def _text(steps: list[str], positional: int, direct: str) -> str:
    lines = [step.replace("#", str(index)) for index, step in enumerate(steps)]
    if _LOCAL in steps:
        lines = ["local = 0", *lines, "if local > kernel._limits.local_nbytes: raise ValueError"]
    return _CALL.format(
        positional=positional if positional == len(steps) else -1,
        arguments="".join(f"a{index}, " for index in range(len(steps))),
        handles="".join(f"handle{index}, " for index, step in enumerate(steps) if _MEMORY in step),
        steps="\n        ".join(lines),
        direct=direct.replace("\n", "\n        "),
    )
