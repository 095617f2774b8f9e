"""Workarounds for faults of drivers. `Target.quirks` says which of them apply."""

from clraw._source import features
from clraw.lang import _ir as ir
from clraw.lang._lower.quirks.draws import UnrollDraws
from clraw.lang._lower.quirks.llvmpipe import Llvmpipe, check_loops
from clraw.lang._lower.quirks.mesa import SeparateStores
from clraw.lang._lower.quirks.nvidia import ExactPixels, Nvidia, VaryingIndices
from clraw.lang._lower.quirks.rusticl import Rusticl
from clraw.lang._lower.quirks.unrolling import Unroll
from clraw.lang._lower.reports import Reporter
from clraw.lang._lower.target import Extras, Target


def avoid_faults(
    kernel: ir.Kernel, target: Target, extras: Extras, reporter: Reporter
) -> ir.Kernel:
    """The passes for a target's driver. They take a kernel whose operations are a device's own."""
    if features.NVIDIA_COMPILER in target.quirks:
        kernel = Nvidia(target, extras).routine(kernel)
        kernel = UnrollDraws().routine(kernel)
        if target.is_glsl:
            kernel = VaryingIndices(kernel, extras).routine(kernel)
            if any(ir.space_of(param) == "image" for param in kernel.params):
                kernel = ExactPixels().routine(kernel)
            kernel = Unroll().routine(kernel) if kernel._traits & ir.ROUNDS else kernel
    if features.RUSTICL_COMPILER in target.quirks:
        kernel = Rusticl(extras).routine(kernel)
    if features.MESA_GLSL_COMPILER in target.quirks:
        kernel = SeparateStores(kernel, extras).routine(kernel)
    if features.LLVMPIPE_LIMITS in target.quirks:
        kernel = Llvmpipe(target, extras).routine(kernel)
    return check_loops(kernel, target, extras, reporter)
