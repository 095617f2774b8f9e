"""The fast way through a launch, written out as one function for each signature.

Loops and calls over the parameters cost more than PyOpenCL's whole launch leaves to spare: 1.22 of
its time on PoCL. For `scale(global float *y, float a)` the steps below come to:

    a0, handle0 = given0._vetted[need0]
    a1 = pack1(given1) if type(given1) in plain1 else check1(given1)

This decides nothing. The real checks vet memory when it is first seen. On any exception the launch
starts over in `Kernel._run`, which stages host arrays and finds the words for mistakes.
"""

from __future__ import annotations

import functools
import re
import struct
import textwrap
from collections.abc import Callable, Sequence
from types import CodeType
from typing import TYPE_CHECKING, Any, TypeAlias

from clraw._runtime.launch.checks import CHECKS, check_buffer, check_image, split_texture
from clraw._runtime.signature import MISSING, OMITTED, Param, Signature
from clraw._types.dtypes import Scalar
from clraw._types.values import PLAIN_TYPES

if TYPE_CHECKING:
    from clraw._runtime.context import AnyContext
    from clraw._runtime.memory.base import Binding, Memory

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


# The way through `_submit` vets new memory in place of that lookup. A back end's direct way does
# not, since a driver may find at the first use that it has no room, and only `_submit` would tell.
_LOOKUP, _LOOKUP_OR_VET = r"(\w+)\._vetted\[need(\d+)\]", r"\1._vetted.get(need\2) or vet\2(\1)"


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
            steps=re.sub(_LOOKUP, _LOOKUP_OR_VET, "\n            ".join(self.steps)) or "pass",
            direct=textwrap.indent(direct, " " * 8),
        )
        return with_names(self.define(text), [param.name for param in params])

    def define(self, text: str) -> Callable[..., Any]:
        """The function in some text. It is not among its own globals, which would be a cycle."""
        defined: dict[str, Callable[..., Any]] = {}
        exec(_compiled(text), self.names, defined)
        return defined.popitem()[1]


def _step(param: Param, context: AnyContext) -> tuple[str, dict[str, Any]]:
    if param.kind in ("buffer", "image") or (param.kind == "sampler" and param.ndim):
        need = context._need(param)
        helpers = {"need": need, "vet": functools.partial(_vet, param, context, need)}
        if param.kind != "sampler":
            return _MEMORY, helpers
        return _TEXTURE, helpers | {"split": functools.partial(split_texture, param, context)}
    check = functools.partial(CHECKS[param.kind], param, context)
    if param.kind != "value":
        return _OTHER, {"check": check}
    if not isinstance(param.dtype, Scalar):
        return _VALUE, {"check": check}
    pack = struct.Struct("=" + param.dtype._code).pack
    return _NUMBER, {"pack": pack, "plain": PLAIN_TYPES[param.dtype.kind], "check": check}


def _vet(param: Param, context: AnyContext, need: object, memory: Memory) -> Binding:
    check = check_buffer if param.kind == "buffer" else check_image
    if check(param, context, memory) is not memory or not (binding := memory._bind(param)):
        raise LookupError("it needs a stand-in")
    memory._vet(need, binding)
    return binding


@functools.lru_cache(256)
def _compiled(text: str) -> CodeType:
    return compile(text, "<clraw launch>", "exec")


def with_names(function: Callable[..., Any], names: Sequence[str]) -> Callable[..., Any]:
    """Rename each `given#` inside a function after its parameter."""
    new_names = {f"given{index}": name for index, name in enumerate(names)}
    function.__code__ = _renamed(function.__code__, new_names)
    return function


def _renamed(constant: Any, names: dict[str, str]) -> Any:
    """Code with other names for its variables, which its constants hold for keywords' defaults."""
    if isinstance(constant, CodeType):
        variables, constants = _renamed((constant.co_varnames, constant.co_consts), names)
        return constant.replace(co_varnames=variables, co_consts=constants)
    if isinstance(constant, tuple):
        return tuple(_renamed(it, names) for it in constant)
    return names.get(constant, constant) if isinstance(constant, str) else constant
