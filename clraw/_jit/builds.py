"""A Python kernel in one context: a variant for each kind of launch, compiled for the device."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from clraw import lang
from clraw._base.errors import BuildError, Unsupported
from clraw._base.messages import WRONG_ARGUMENT, blame
from clraw._jit.interface import Interface
from clraw._jit.layout import Layout, lay_out
from clraw._jit.python_status import Status
from clraw._runtime.context import AnyContext
from clraw._runtime.launch.kernel import Kept
from clraw._runtime.signature import Param
from clraw._source import features
from clraw._source.reading import from_text
from clraw._types.grid import in_three_axes
from clraw.lang._ir.node import WAITS
from clraw.lang._lower.target import Supplied, Target
from clraw.lang._module import compile_kernel


class Measured(NamedTuple):
    """An array or an image, whose lengths on some axes are hidden arguments."""

    position: int
    param: Param
    axes: tuple[int, ...]
    key: object  # under which memory remembers them, for all kernels that ask for the same


class Variant:
    """A built kernel. It takes the user's arguments, their lengths, and then the `constants`."""

    def __init__(self, kernel: Any, supplied: Sequence[Supplied], status: Status | None) -> None:
        self.kernel, self.status = kernel, status
        self.constants = [it for it in supplied if it.what != "extent"]
        self.measured, extents = [], [it for it in supplied if it.what == "extent"]
        for position, param in enumerate(kernel.params[: len(kernel.params) - len(supplied)]):
            if param.kind != "value":
                axes = tuple(it.axis for it in extents if it.param == position)
                key = kernel.context._need(param._replace(space=f"lengths {axes}"))
                self.measured.append(Measured(position, param, axes, key))
        # All that the code of a launch depends on.
        self.form = tuple((it.position, len(it.axes)) for it in self.measured), len(self.constants)


class Prepared:
    """A variant over one grid, with the values of its constants."""

    __slots__ = ("__weakref__", "constants", "enqueue", "parts", "run", "variant")

    def __init__(self, variant: Variant, launch: Any, layout: Layout) -> None:
        self.variant, status = variant, variant.status
        self.run: Callable[..., Any] = status.watching(launch) if status else launch
        self.enqueue = status.watching(launch.enqueue) if status else launch.enqueue
        fixed = {"status": [status and status.buffer], "zero": [0], "two": [2], **layout._asdict()}
        fixed["first_site"] = [0]
        self.constants = tuple(fixed[it.what][it.axis] for it in variant.constants)
        self.parts = (*(it.key for it in variant.measured), *self.constants)


class Builds:
    def __init__(
        self, kernel: lang.Kernel, interface: Interface, checks_bounds: bool, context: AnyContext
    ) -> None:
        self._kernel, self._interface = kernel, interface
        self._context: Any = context
        self._target = target_for(context)._replace(checks_bounds=checks_bounds)
        self._variants: dict[Target, Variant] = {}
        self._kept = Kept[Prepared]()

    def prepared(self, size: Any, group: Any, **more: Any) -> Prepared:
        """The launch for the arguments of `over`. It lives as long as it is kept here."""
        return self._kept.of(self._prepare, size, group, more)

    def _prepare(
        self,
        size: Any,
        group: Any,
        groups: Any = None,
        offset: Any = None,
        pad: bool = False,
        **others: Any,
    ) -> Prepared:
        has_barrier = bool(self._kernel._traits & WAITS)
        try:
            layout = lay_out(self._context._limits, has_barrier, size, group, groups, offset, pad)
        except WRONG_ARGUMENT as error:
            raise blame(f"kernel {self._kernel.name!r}", error) from None
        target = self._target._replace(
            ndim=len(layout.size),
            group=layout.group,
            is_guarded=layout.is_guarded,
            is_folded=layout.is_folded,
            has_offset=any(layout.offset),
        )
        variant = self._variants.get(target) or self._context._alone(self._build, target)
        groups, group = map(in_three_axes, (layout.device_groups, layout.group[::-1]))
        launch = variant.kernel.over(groups=groups, group=group, **others)
        return Prepared(variant, launch, layout)

    def _build(self, target: Target) -> Variant:
        if target in self._variants:  # another thread was first
            return self._variants[target]
        context, name = self._context, self._kernel.name
        compiled = compile_kernel(self._kernel, target)
        if compiled.shared_nbytes > (room := context._limits.local_nbytes):
            raise ValueError(
                f"kernel {name!r} has {compiled.shared_nbytes} bytes of shared arrays, and "
                f"{target.device} has room for {room} bytes"
            )
        options = ""
        if target.is_glsl:
            count = compiled.text.count(" buffer ")
            if count > (most := context.device.max_compute_shader_storage_blocks):
                detail = f"kernel {name!r} needs {count}"
                raise Unsupported(f"more than {most} arrays in a kernel", target.device, detail)
        else:
            from clraw.api.opencl import CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT as EXACT_DIVISION

            options = "-w"  # or drivers print warnings about text that the user did not write
            if not self._kernel.fuse and context.device.single_fp_config & EXACT_DIVISION:
                options += " -cl-fp32-correctly-rounded-divide-sqrt"
            if context.device.platform.name == "Oclgrind":  # or it gets vectors' masks wrong
                options += " -cl-opt-disable"
            if features.READ_WRITE_IMAGES in compiled.features:
                options += f" -cl-std=CL{context.device._opencl[0]}.0"
        resign = functools.partial(self._interface.resigned, context, compiled.params)

        def build(text: str) -> Any:
            request = from_text(context._language, text, options=options, name=f"<{name}>")
            return context._build_generated(request, compiled.name, resign)

        try:
            kernel = build(compiled.text)
        except BuildError as error:
            # NVIDIA's GL cannot unroll some loops over 64-bit integers.
            if "C5025" not in error.log:
                raise
            kernel = build(compiled.text.replace("\n", "\n#pragma optionNV(unroll none)\n", 1))
        kernel._is_checked = False  # it checks its own indices
        has_status = Supplied("status") in compiled.supplied
        status = Status(context, name, compiled.sites, target.ndim) if has_status else None
        self._variants[target] = Variant(kernel, compiled.supplied, status)
        return self._variants[target]


def target_for(context: Any) -> Target:
    device = context.device
    if context._language == "opencl":
        language = "opencl"
        has = {
            it
            for it, needs in features.OPENCL_EXTENSIONS.items()
            if device.extensions.issuperset(needs)
        }
        if device.profile == "FULL_PROFILE" or "cles_khr_int64" in device.extensions:
            has.add(features.I64)
        if device._has("max_read_write_image_args"):
            has.add(features.READ_WRITE_IMAGES)
    else:
        language = "gles" if device.es else "glsl"
        optional = features.GLSL_EXTENSIONS[language]
        has = set(features.ASSUMED[language] - optional.keys())
        has |= {it for it, extension in optional.items() if extension in device.extensions}
        has -= {features.GLSL_450} if device._version < (4, 5) else set()
    quirks = {features.NVIDIA_COMPILER} if "NVIDIA" in device.vendor else set()
    if "llvmpipe" in device.name:
        quirks.add(features.LLVMPIPE_LIMITS)
        quirks |= {features.RUSTICL_COMPILER} if language == "opencl" else set()
    return Target(language, frozenset(has), device.name, frozenset(quirks), is_device=True)
