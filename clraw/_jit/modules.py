"""Kernel files that are used as Python modules are."""

from __future__ import annotations

import functools
import operator
import os
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from clraw._base.messages import suggestion
from clraw._jit.default import default_for
from clraw._jit.unbound import PerContext, UnboundKernel
from clraw._runtime.context import AnyContext
from clraw._runtime.launch.described import python_signature
from clraw._runtime.launch.kernel import Kernel
from clraw._runtime.launch.launcher import PreparedLaunch
from clraw._runtime.program import Program
from clraw._runtime.signature import Param, Signature
from clraw._source.includes import include_dir
from clraw._source.reading import Defines, Folders, Location, folder_names, from_file, name_of
from clraw._source.request import BuildRequest
from clraw._source.text import blank_comments

if TYPE_CHECKING:
    import inspect

_KEYWORD = r"\b(?:kernel|__kernel|__global__)\b"
_DEFINITION = rf"(?:{_KEYWORD}[^;{{}}]{{0,500}}?\bvoid|\bvoid\s+{_KEYWORD})\s+(?!__)(\w+)\s*\("


def module(
    path: Location, *, defines: Defines = None, include_dirs: Folders = (), options: str = ""
) -> Module:
    """Return the kernels of a file as attributes. It is read now, and built at its first launch.

    The file is OpenCL C (.cl), SPIR-V (.spv), GLSL (.comp, .glsl), the portable dialect (.gpu)
    or a saved program. The keywords are those of `ctx.build`. Raises OSError if it cannot be read,
    and BuildError if it is not source.
    """
    name, *folders = map(os.path.abspath, (name_of(path), *folder_names(include_dirs)))
    origin = name, None, dict(defines or {}), folders, options
    return Module(_Version(from_file(*origin)), origin)


def module_of(code: BuildRequest) -> Module:
    """For text that is in no file."""
    return Module(_Version(code), (code.name,))


class _Version:
    """A file's code as it was at one time."""

    def __init__(self, code: BuildRequest) -> None:
        self.request = code
        self.programs = PerContext[Program[Kernel]](lambda context: context._build(code))

    @functools.cached_property
    def names(self) -> list[str]:
        """The kernels that can be seen without a compiler."""
        if self.request.language == "glsl":
            return [part.kernel for part in self.request.parts]
        return list(dict.fromkeys(re.findall(_DEFINITION, self._code)))

    def may_have(self, name: str) -> bool:
        if self.request.language == "glsl":
            return name in self.names
        if name in self.names or not self.request.parts:
            return True
        # A macro can paste a name together.
        words = rf"##|\b{re.escape(name)}\b"
        return self._may_hide_kernels and bool(re.search(words, f"{self._code} {self._flags}"))

    def signature(self, name: str) -> Signature | None:
        """A build's, if there has been one, or else as much as the text tells."""
        for program in self.programs.so_far():
            if name in program:
                return program[name]._launcher.signature
        if self.request.language == "opencl":
            return self._written_signature(name)
        from clraw.gl._glsl.params import written_signature

        parts = self.request.parts
        return next((written_signature(part) for part in parts if part.kernel == name), None)

    def _written_signature(self, name: str) -> Signature | None:
        found = re.findall(_DEFINITION + r"([^()#]*)\)", self._code)
        lists = {" ".join(params.split()) for kernel, params in found if kernel == name}
        if len(lists) != 1:  # none that is plain, or one on each side of an #if
            return None
        texts = [
            text for text in map(str.strip, lists.pop().split(",")) if text not in ("", "void")
        ]
        named = [re.fullmatch(r".*[ *](\w+)(?: ?\[.*)?", text) for text in texts]
        if not all(named):  # a macro stands for some
            return None
        return Signature(name, (Param(m[1], "value", declaration=m[0]) for m in named if m))

    @functools.cached_property
    def _may_hide_kernels(self) -> bool:
        """Whether a macro may define or name a kernel, or one is declared in some other way."""
        macros = " ".join([*re.findall(r"#\s*define\b(?:\\\n|.)*", self._code), self._flags])
        words = {*re.findall(r"\w+", macros.replace("-D", " "))}
        return bool(
            re.search(_KEYWORD, f"{macros} {re.sub(_DEFINITION, '', self._code)}")
            or words.intersection(self.names)
        )

    @property
    def _flags(self) -> str:
        return " ".join([self.request.options, *(part.options for part in self.request.parts)])

    @functools.cached_property
    def _code(self) -> str:
        files = (file for part in self.request.parts for file in part.source.files)
        return blank_comments(
            "".join(file.text for file in files if include_dir() not in file.name)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        from clraw._source.saved import pack

        return _unpickled, (pack(self.request),)


@functools.lru_cache(64)  # a worker that gets one module with every task builds it once
def _unpickled(data: bytes) -> _Version:
    from clraw._source.saved import unpack

    return _Version(unpack(data, "<pickle>"))


class Module:
    """`mod["name"]` is a kernel, and so is `mod.name` unless that is "reload"."""

    def __init__(self, version: _Version, origin: tuple[Any, ...]) -> None:
        self._version, self._origin = version, origin
        self._kernels: dict[str, ModuleKernel] = {}

    def reload(self) -> Module:
        """Read the file and its headers again, and return this. Raises what `module` raises.

        Each kernel is compiled at its next launch, even through a Launch that was made earlier.
        """
        code = from_file(*self._origin)
        if code != self._version.request:
            self._version = _Version(code)
            for kernel in self._kernels.values():
                kernel._forget_prepared()
        return self

    def __getitem__(self, name: str) -> ModuleKernel:
        if name not in self._kernels and name not in self:
            raise KeyError(self._lacks(name))
        return self._kernels.get(name) or self._kernels.setdefault(name, ModuleKernel(self, name))

    def __getattr__(self, name: str) -> ModuleKernel:
        if name.startswith("_") or name not in self:
            raise AttributeError(name if name.startswith("_") else self._lacks(name))
        setattr(self, name, self[name])
        return self[name]

    def _lacks(self, name: str) -> str:
        return f"there is no kernel {name!r}{suggestion(str(name), self)} in {self!r}"

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._version.may_have(name)

    def __iter__(self) -> Iterator[str]:
        """The kernels' names, but for any that only a compiler can see."""
        return iter(self._version.names)

    def __dir__(self) -> list[str]:
        return [*self, "reload"]

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self._version, self._origin)

    def __repr__(self) -> str:
        return f"<module {self._origin[0]!r}: {', '.join(self)}>"


class ModuleKernel(UnboundKernel):
    """A kernel of a module. Launch it with `over`, as a Python kernel."""

    def __init__(self, home: Module, name: str) -> None:
        super().__init__(name)
        self._module = home
        self._language = home._version.request.language

    @property
    def params(self) -> tuple[Param, ...]:
        """Only a compiler knows these, so this builds the module on the default context."""
        kernel: Kernel = self._on(default_for(self._language))
        return kernel.params

    def _python_signature(self) -> inspect.Signature:
        return python_signature(self._module._version.signature(self.name))

    def _on(self, context: AnyContext) -> Any:
        program = self._module._version.programs.on(context)
        if self.name not in program:
            raise AttributeError(program._lacks(self.name))
        return program[self.name]

    def _prepare(self, context: AnyContext, choice: Any, **over: Any) -> PreparedLaunch:
        kernel = self._on(context)
        return PreparedLaunch(kernel._launcher, kernel._plan(**over))

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (self._module, self.name)

    def __repr__(self) -> str:
        return f"<kernel {self.name} of {self._module._origin[0]!r}>"
