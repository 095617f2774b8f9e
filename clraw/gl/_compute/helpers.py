"""The back end's own shaders. They run past the interceptors, and their arguments are trusted."""

from typing import Any

from clraw._runtime.memory.operations import duplicate
from clraw._runtime.region import Region
from clraw._types.grid import Grid
from clraw._types.values import pack
from clraw.gl._compute.buffers import Buffers
from clraw.gl._compute.compiler import Compiler


class HelperShaders:
    def __init__(self, buffers: Buffers, compiler: Compiler) -> None:
        self.buffers, self._compiler = buffers, compiler
        self._built: dict[object, Any] = {}

    def build(self, text: str, **defines: object) -> Any:
        """The executable for a shader, which is built once and closes with the context."""
        if (key := (text, *defines.items())) not in self._built:
            shader = self._compiler.build_own(text, defines)
            self.buffers.queue._own(shader)
            self._built[key] = shader
        return self._built[key]

    def run(self, shader: Any, groups: int, args: dict[str, Any]) -> None:
        """Dispatch a row of groups. A buffer comes as a Region, and is only read if unaligned."""
        values, handles = [], []
        for param in shader.signature.params:
            value = args[param.name]
            if isinstance(value, Region):
                bind = self.buffers.bind
                bound: Any = bind(value, param) or bind(duplicate(self.buffers, value), param)
                value = bound[0]
                handles.append(bound[1])
            values.append(pack(param.dtype, value) if param.kind == "value" else value)
        group = shader.limits.required_group[:1]
        shader.plan(Grid((groups * group[0],), group, None)).submit(values, handles, False)
