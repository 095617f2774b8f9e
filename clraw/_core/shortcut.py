"""The fast way through a launch, written out as one function for each signature.

Loops and calls over the parameters cost more than PyOpenCL's whole launch leaves to spare: 1.22 of
its time on PoCL. For `scale(global float *y, float a)` the steps below come to:

    a0, handle0 = given0._vetted[need0]
    a1 = pack1(given1) if type(given1) in plain1 else check1(given1)

This decides nothing. Memory passes only if the real checks have passed it before, and on any
exception the launch starts over with those, which find the words.
"""

from __future__ import annotations

import functools
import struct
import textwrap
from collections.abc import Callable
from types import CodeType
from typing import TYPE_CHECKING, Any, TypeAlias

from clraw._core.checks import CHECKS, split_texture
from clraw._core.dtypes import Scalar
from clraw._core.signature import MISSING, OMITTED, Param, Signature
from clraw._core.values import PLAIN_TYPES

if TYPE_CHECKING:
    from clraw._core.context import AnyContext

Launcher: TypeAlias = Callable[[Any, Any, bool], Any]  # from (kernel, plan, with_event)

# Only positions go into the text, never a name from the user's source. The parameters are renamed
# once it is compiled, so that Python itself binds the arguments that have names.
_LAUNCHER = """\
def launcher(kernel, plan, with_event):
    context = kernel.context
    def launch({positional} *more, {keyword} **named):
        if more or named:
            ({given}) = bind(({given}), more, named)
{direct}
        try:
            {steps}
        except Exception:
            pass
        else:
            return context._submit(kernel, plan, ({arguments} {handles} ({given}),), with_event)
        return kernel._run(plan, bind(({given}), (), {{}}), with_event)
    return launch
"""
_MEMORY = "a#, handle# = given#._vetted[need#]"
_NUMBER = "a# = pack#(given#) if type(given#) in plain# else check#(given#)"
_VALUE = "a# = check#(given#)"
_OTHER = "a# = context._pass(check#(given#))"
_TEXTURE = (
    "a#, sampler = split#(given#); a#, handle# = a#._vetted[need#]; a# = a#, context._pass(sampler)"
)


class Shortcut:
    """`steps` are lines that turn each `given#` into its value `a#`, and `names` their globals."""

    def __init__(self, signature: Signature, context: AnyContext) -> None:
        self._signature = signature
        self.names: dict[str, Any] = {"bind": signature.bind}
        self.steps = []
        for index, param in enumerate(signature.params):
            step, helpers = _step(param, context)
            helpers["default"] = OMITTED if param.optional else MISSING
            self.steps.append(step.replace("#", str(index)))
            self.names |= {f"{name}{index}": helper for name, helper in helpers.items()}
        self.arguments = "".join(f"a{index}, " for index in range(len(self.steps)))
        self.handles = "".join(f"handle{i}, " for i, it in enumerate(self.steps) if "handle" in it)
        if sizes := [
            f"given{i}.nbytes" for i, it in enumerate(signature.params) if it.kind == "local"
        ]:
            self.steps.append(
                f"if {' + '.join(sizes)} > kernel._limits.local_nbytes: raise ValueError"
            )

    def launcher(self, direct: str = "") -> Launcher:
        """`direct` is a back end's own way to the driver: lines that return if they get there."""
        params, positional = self._signature.params, self._signature.positional
        indices = range(len(params))
        parameters = [f"given{index}=default{index}, " for index in indices]
        text = _LAUNCHER.format(
            positional="".join(parameters[:positional]),
            keyword="".join(parameters[positional:]),
            given="".join(f"given{index}, " for index in indices),
            arguments=self.arguments,
            handles=self.handles,
            steps="\n            ".join(self.steps) or "pass",
            direct=textwrap.indent(direct, " " * 8),
        )
        launcher = self.define(text)
        names = {f"given{index}": param.name for index, param in enumerate(params)}
        launcher.__code__ = renamed(launcher.__code__, names)
        return launcher

    def define(self, text: str) -> Callable[..., Any]:
        """The function in some text. It is not among its own globals, which would be a cycle."""
        defined: dict[str, Callable[..., Any]] = {}
        exec(_compiled(text), self.names, defined)
        return defined.popitem()[1]


def _step(param: Param, context: AnyContext) -> tuple[str, dict[str, Any]]:
    if param.kind in ("buffer", "image"):
        return _MEMORY, {"need": context._need(param)}
    if param.kind == "sampler" and param.ndim:
        split = functools.partial(split_texture, param, context)
        return _TEXTURE, {"need": context._need(param), "split": split}
    check = functools.partial(CHECKS[param.kind], param, context)
    if param.kind != "value":
        return _OTHER, {"check": check}
    if not isinstance(param.dtype, Scalar):
        return _VALUE, {"check": check}
    pack = struct.Struct("=" + param.dtype._code).pack
    return _NUMBER, {"pack": pack, "plain": PLAIN_TYPES[param.dtype.kind], "check": check}


@functools.lru_cache(256)
def _compiled(text: str) -> CodeType:
    return compile(text, "<clraw launch>", "exec")


def renamed(constant: Any, names: dict[str, str]) -> Any:
    """Code with other names for its variables, which its constants hold for keywords' defaults."""
    if isinstance(constant, CodeType):
        variables, constants = renamed((constant.co_varnames, constant.co_consts), names)
        return constant.replace(co_varnames=variables, co_consts=constants)
    if isinstance(constant, tuple):
        return tuple(renamed(it, names) for it in constant)
    return names.get(constant, constant) if isinstance(constant, str) else constant
