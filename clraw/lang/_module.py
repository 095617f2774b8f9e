"""From kernels to text: lowering and printing them, alone or several together."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from clraw._base.errors import Unsupported
from clraw._base.messages import describe
from clraw._source.features import ASSUMED, F64, I64, NVIDIA_COMPILER
from clraw._types.dtypes import boolean, f64, i64, u64
from clraw.lang._ir import node
from clraw.lang._ir.expressions import Id, Table, Var
from clraw.lang._ir.functions import Kernel
from clraw.lang._ir.node import shallow
from clraw.lang._ir.places import space_of
from clraw.lang._ir.types import scalars_in
from clraw.lang._ir.uniformity import check_barriers
from clraw.lang._lower.passes import lower
from clraw.lang._lower.target import Site, Supplied, Target
from clraw.lang._print.glsl import GLSLPrinter
from clraw.lang._print.names import Names
from clraw.lang._print.nvidia import NvidiaPrinter
from clraw.lang._print.opencl import OpenCLPrinter
from clraw.lang._print.printer import hoisted_in

_LANGUAGES = {"opencl": "OpenCL C", "glsl": "GLSL", "gles": "GLSL ES"}
_GROUPS = {1: (256,), 2: (8, 32), 3: (2, 4, 32)}


class Module:
    """Kernels of the IR that are printed together."""

    def __init__(self, kernels: Iterable[Kernel] = ()) -> None:
        self._kernels: dict[str, Kernel] = {}
        for kernel in kernels:
            self.add(kernel)

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        return tuple(self._kernels.values())

    def add(self, kernel: Kernel) -> None:
        """Add a kernel, whose name must be new here."""
        if not isinstance(kernel, Kernel):
            raise TypeError(f"a module holds clraw.lang.Kernel, got {describe(kernel)}")
        if kernel.name in self._kernels:
            raise ValueError(f"this module already has a kernel named {kernel.name!r}")
        with shallow(kernel.where):
            check_barriers(kernel)
        self._kernels[kernel.name] = kernel

    def source(self, language: str, *, group: int | tuple[int, ...] | None = None) -> str:
        """The text in "opencl", "glsl" or "gles", which `ctx.build` takes. It needs no driver.

        `group` fixes the size of a group. Without it, GLSL's have 256 work-items.
        """
        if language not in _LANGUAGES:
            raise ValueError(f"a language is one of {tuple(_LANGUAGES)}, not {language!r}")
        targets = {it: _plain_target(it, language, group) for it in self.kernels}
        if language == "opencl":
            printer = OpenCLPrinter(Target(language, ASSUMED[language], _LANGUAGES[language]))
            for kernel, target in targets.items():
                with shallow(kernel.where):
                    printer.kernel(lower(kernel, target), target)
            return printer.source()
        names = Names()
        return "".join(
            f"{compile_kernel(it, target).text}// end of kernel {names.top(it, it.name)}\n"
            for it, target in targets.items()
        )

    def __repr__(self) -> str:
        return f"<lang.Module of {', '.join(self._kernels) or 'no kernels'}>"


class Compiled(NamedTuple):
    """One kernel's text, with what a launch must know of it."""

    text: str
    name: str
    params: list[str]  # as the text names them: the kernel's own, then one for each of `supplied`
    supplied: tuple[Supplied, ...]
    sites: tuple[Site, ...]
    features: set[str]
    shared_nbytes: int


def compile_kernel(kernel: Kernel, target: Target) -> Compiled:
    """Lower a kernel for a target, and print it."""
    with shallow(kernel.where), _naming_wide_values(kernel):
        lowered = lower(kernel, target)
        printer: GLSLPrinter | OpenCLPrinter
        if target.is_glsl:
            is_nvidia = NVIDIA_COMPILER in target.quirks
            printer = (NvidiaPrinter if is_nvidia else GLSLPrinter)(lowered, target)
            name, (text, params) = "main", printer.shader()
        else:
            printer = OpenCLPrinter(target)
            name, params = printer.kernel(lowered, target)
            text = printer.source()
    shared = [it.type for it in hoisted_in(lowered.kernel) if space_of(it) == "shared"]
    nbytes = sum(it.size * (4 if it.element is boolean else it.element.itemsize) for it in shared)
    return Compiled(text, name, params, lowered.supplied, lowered.sites, printer.features, nbytes)


@contextlib.contextmanager
def _naming_wide_values(kernel: Kernel) -> Iterator[None]:
    """Say what brought in the 64 bits that a device lacks. Often it is NumPy's default dtype."""
    try:
        yield
    except Unsupported as error:
        if not (wide := {F64: (f64,), I64: (i64, u64)}.get(error.feature)):
            raise
        cause = "look for a cast, or a NumPy number from outside, which keeps its dtype"
        tables = [it for it in kernel._everything() if type(it) is Table]
        named: list[Table | Var] = [*tables, *kernel.params]
        for it in named:
            for path, dtype in scalars_in(it.type):
                if any(dtype is one for one in wide):
                    cause = f"{it.name}{path} has the type {dtype}"
        detail = f"in kernel {kernel.name!r}, {cause}"
        raise Unsupported(error.feature, error.device, detail) from None


def _plain_target(kernel: Kernel, language: str, group: Any) -> Target:
    """For any size of launch that a driver takes, on the axes that the kernel asks about."""
    ndim = max((it.axis + 1 for it in kernel._everything() if type(it) is Id), default=1)
    if group is not None:
        group = tuple(group) if isinstance(group, Iterable) else (group,)
        if not (len(group) <= 3 and all(type(it) is int and it > 0 for it in group) and group):
            raise ValueError(f"a group has one to three positive lengths, not {group}")
        ndim = len(group)
    elif language != "opencl":
        group = _GROUPS[ndim]
    is_guarded = not kernel._traits & node.WAITS
    target = Target(language, ASSUMED[language], _LANGUAGES[language])
    return target._replace(ndim=ndim, group=group, is_guarded=is_guarded)
