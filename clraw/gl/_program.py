"""A program: one or more shaders, each linked alone."""

from __future__ import annotations

from collections.abc import Iterable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from clraw._runtime import program
from clraw._runtime.signature import Signature
from clraw._source.request import BuildRequest, Part
from clraw.gl._compute.building import binary_of, with_version
from clraw.gl._glsl.params import make_signature
from clraw.gl._glsl.scanner import scan
from clraw.gl._kernel import Kernel, Saved

if TYPE_CHECKING:
    from clraw.gl._context import Context


class Program(program.Program[Kernel]):
    """Built shaders: `prog["name"]`, or `prog.name`. A lone shader is `prog.main`."""

    context: Context

    def __init__(self, context: Context, request: BuildRequest, saved: Iterable[Saved]) -> None:
        kernels = [
            Kernel(context, part.kernel, with_version(part.source, context.device), binary)
            for part, binary in zip(request.parts, saved, strict=True)
        ]
        super().__init__(kernels[0]._live(), context, kernels, request)

    def _binaries(self) -> tuple[tuple[bytes, ...], Any]:
        context, kernels = self.context, self._kernels.values()
        blobs = tuple(context._call(binary_of, context, kernel._live()) for kernel in kernels)
        return blobs, [kernel._first_sizes for kernel in kernels]


def written_signature(part: Part) -> Signature | None:
    """A shader's parameters as its text declares them, unless a macro or #if leaves some doubt."""
    declarations = scan(part.source.text).declarations
    if not all(it.is_certain for it in declarations):
        return None
    no_device: Any = SimpleNamespace(max_shader_storage_block_size=0)
    return make_signature(part.kernel, declarations, (), no_device)[0]
