"""A Python kernel in one context: a variant for each kind of launch, compiled for the device."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from clraw import lang
from clraw._core.context import AnyContext
from clraw._core.errors import BuildError, Unsupported
from clraw._core.grid import in_three_axes
from clraw._core.guard import is_checking
from clraw._core.image import Image
from clraw._core.kernel import KEPT_LAUNCHES
from clraw._core.recipe import from_text
from clraw._core.values import WRONG_ARGUMENT, blame
from clraw._front.python_grid import Layout, lay_out
from clraw._front.python_params import Interface
from clraw._front.python_status import Status
from clraw.lang._ir.node import WAITS
from clraw.lang._lower import target as features
from clraw.lang._lower.target import Supplied, Target
from clraw.lang._module import compile_kernel
from clraw.lang._print import glsl, opencl

_GRID = ("size", "group", "groups", "offset", "pad")


class _Variant(NamedTuple):
    kernel: Any
    supplied: tuple[Supplied, ...]
    status: Status | None


class Prepared:
    """A launch in one context. `run` takes the arguments, their lengths, then `constants`."""

    __slots__ = ("__weakref__", "axes", "constants", "enqueue", "keys", "params", "parts", "run")

    def __init__(self, context: AnyContext, variant: _Variant, launch: Any, layout: Layout) -> None:
        kernel, supplied, status = variant
        self.run: Callable[..., Any] = status.watching(launch) if status else launch
        self.enqueue = status.watching(launch.enqueue) if status else launch.enqueue
        self.params = kernel.params[: len(kernel.params) - len(supplied)]
        self.axes = [
            tuple(it.axis for it in supplied if it.what == "extent" and it.param == position)
            for position in range(len(self.params))
        ]
        # Under which a buffer remembers its lengths, for all kernels that ask for the same.
        self.keys = [
            context._need(param._replace(space=f"lengths {axes}"))
            for param, axes in zip(self.params, self.axes, strict=True)
        ]
        fixed = {"status": [status and status.buffer], "zero": [0], "two": [2], **layout._asdict()}
        self.constants = tuple(fixed[it.what][it.axis] for it in supplied if it.what != "extent")
        keys = (key for key, it in zip(self.keys, self.params, strict=True) if it.kind != "value")
        self.parts = (*keys, *self.constants)


class Builds:
    def __init__(self, kernel: lang.Kernel, interface: Interface, context: AnyContext) -> None:
        self._kernel, self._interface = kernel, interface
        self._context: Any = context
        self._target = target_for(context)
        self._variants: dict[Target, _Variant] = {}
        self._kept: dict[object, Prepared] = {}

    def prepared(self, over: dict[str, Any]) -> Prepared:
        """The launch for the arguments of `over`. It lives as long as it is kept here."""
        checks_bounds = is_checking()
        grid = {name: value for name, value in over.items() if name in _GRID}
        if isinstance(image := grid["size"], Image):
            grid["size"] = image.shape[: image.ndim]
        others = {name: value for name, value in over.items() if name not in _GRID}
        # As text, since 4.0 equals 4 and must not pass for it.
        key = repr((grid, checks_bounds))
        if not others and (prepared := self._kept.get(key)):
            return prepared
        prepared = self._prepare(grid, others, checks_bounds)
        if len(self._kept) >= KEPT_LAUNCHES:
            self._kept.clear()
        if not others and "<" not in key:  # such a repr need not tell the value
            self._kept[key] = prepared
        return prepared

    def _prepare(
        self, grid: dict[str, Any], others: dict[str, Any], checks_bounds: bool
    ) -> Prepared:
        try:
            layout = lay_out(self._context._limits, bool(self._kernel._traits & WAITS), **grid)
        except WRONG_ARGUMENT as error:
            raise blame(f"kernel {self._kernel.name!r}", error) from None
        target = self._target._replace(
            ndim=len(layout.size),
            group=layout.group,
            is_guarded=layout.is_guarded,
            is_folded=layout.is_folded,
            has_offset=any(layout.offset),
            checks_bounds=checks_bounds,
        )
        variant = self._variants.get(target) or self._context._alone(self._build, target)
        groups, group = map(in_three_axes, (layout.device_groups, layout.group[::-1]))
        launch = variant.kernel.over(groups=groups, group=group, **others)
        return Prepared(self._context, variant, launch, layout)

    def _build(self, target: Target) -> _Variant:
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
            recipe = from_text(context._language, text, options=options, name=f"<{name}>")
            return context._build_generated(recipe, compiled.name, resign)

        try:
            kernel = build(compiled.text)
        except BuildError as error:
            if (
                "C5025" not in error.log
            ):  # NVIDIA's GL cannot unroll some loops over 64-bit integers
                raise
            kernel = build(compiled.text.replace("\n", "\n#pragma optionNV(unroll none)\n", 1))
        kernel._is_checked = False  # it checks its own indices
        has_status = Supplied("status") in compiled.supplied
        status = Status(context, name, compiled.sites, target.ndim) if has_status else None
        self._variants[target] = _Variant(kernel, compiled.supplied, status)
        return self._variants[target]


def target_for(context: Any) -> Target:
    device = context.device
    if context._language == "opencl":
        language = "opencl"
        has = {it for it, needs in opencl.EXTENSIONS.items() if device.extensions.issuperset(needs)}
        if device.profile == "FULL_PROFILE" or "cles_khr_int64" in device.extensions:
            has.add(features.I64)
        if device._has("max_read_write_image_args"):
            has.add(features.READ_WRITE_IMAGES)
    else:
        language = "gles" if device.es else "glsl"
        optional = glsl.EXTENSIONS[language]
        has = set(features.ASSUMED[language] - optional.keys())
        has |= {it for it, extension in optional.items() if extension in device.extensions}
        has -= {features.GLSL_450} if device._version < (4, 5) else set()
    return Target(
        language,
        frozenset(has),
        device.name,
        is_device=True,
        is_nvidia="NVIDIA" in device.vendor,
        is_llvmpipe="llvmpipe" in device.name,
    )
