"""Kernel files that are used as Python modules are."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from clraw._base.messages import suggestion
from clraw._jit.default import default_for
from clraw._jit.unbound import PerContext, UnboundKernel, context_of, launch_repr
from clraw._runtime.context import AnyContext
from clraw._runtime.event import Event
from clraw._runtime.launch.described import Described, python_signature
from clraw._runtime.launch.kernel import Kernel, Launch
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
    """The kernels of a file, as attributes. It is read now, and built at its first launch.

    The file is OpenCL C (.cl), SPIR-V (.spv), GLSL (.comp, .glsl), the portable dialect (.gpu)
    or a saved program.
    """
    name, *folders = map(os.path.abspath, (name_of(path), *folder_names(include_dirs)))
    origin = name, None, dict(defines or {}), folders, options
    return Module(_Edition(from_file(*origin)), origin)


def module_of(code: BuildRequest) -> Module:
    """For text that is in no file."""
    return Module(_Edition(code), (code.name,))


class _Edition:
    """A file's code as it was at one time."""

    def __init__(self, code: BuildRequest) -> None:
        self.request = code
        self.programs = PerContext[Program[Kernel]](lambda context: context._program(code))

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
                return program[name]._signature
        if self.request.language == "opencl":
            return self._written_signature(name)
        from clraw.gl._program import written_signature

        return next((written_signature(it) for it in self.request.parts if it.kernel == name), None)

    def _written_signature(self, name: str) -> Signature | None:
        found = re.findall(_DEFINITION + r"([^()#]*)\)", self._code)
        lists = {" ".join(params.split()) for kernel, params in found if kernel == name}
        if len(lists) != 1:  # none that is plain, or one on each side of an #if
            return None
        texts = [it.strip() for it in lists.pop().split(",") if it.strip() not in ("", "void")]
        named = [re.fullmatch(r".*[ *](\w+)(?: ?\[.*)?", text) for text in texts]
        if not all(named):  # a macro stands for some
            return None
        return Signature(name, (Param(it[1], "value", declaration=it[0]) for it in named if it))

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
        return blank_comments("".join(it.text for it in files if include_dir() not in it.name))

    def __reduce__(self) -> tuple[Any, ...]:
        from clraw._source.saved import pack

        return _unpickled, (pack(self.request),)


@functools.lru_cache(64)  # a worker that gets one module with every task builds it once
def _unpickled(data: bytes) -> _Edition:
    from clraw._source.saved import unpack

    return _Edition(unpack(data, "<pickle>"))


class Module:
    """`mod["name"]` is a kernel, and so is `mod.name` unless that is "reload"."""

    def __init__(self, edition: _Edition, origin: tuple[Any, ...]) -> None:
        self._edition, self._origin = edition, origin
        self._kernels: dict[str, ModuleKernel] = {}

    def reload(self) -> Module:
        """Read the file and its headers again. Kernels and launches that you kept follow."""
        code = from_file(*self._origin)
        if code != self._edition.request:
            self._edition = _Edition(code)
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
        return isinstance(name, str) and self._edition.may_have(name)

    def __iter__(self) -> Iterator[str]:
        """The kernels' names, but for any that only a compiler can see."""
        return iter(self._edition.names)

    def __dir__(self) -> list[str]:
        return [*self, "reload"]

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self._edition, self._origin)

    def __repr__(self) -> str:
        return f"<module {self._origin[0]!r}: {', '.join(self)}>"


class ModuleKernel(UnboundKernel):
    """A kernel of a module."""

    def __init__(self, home: Module, name: str) -> None:
        super().__init__(name)
        self._module = home
        self._language = home._edition.request.language

    @property
    def params(self) -> tuple[Param, ...]:
        """Only a compiler knows these, so this builds the module on the default context."""
        kernel: Kernel = self._on(default_for(self._language))
        return kernel.params

    def _python_signature(self) -> inspect.Signature:
        return python_signature(self._module._edition.signature(self.name))

    def _on(self, context: AnyContext) -> Any:
        program = self._module._edition.programs.on(context)
        if self.name not in program:
            raise AttributeError(program._lacks(self.name))
        return program[self.name]

    def _unbound(self, over: dict[str, Any], on: AnyContext | None) -> Launch:
        return ModuleLaunch(self, over, on)

    def __reduce__(self) -> tuple[Any, ...]:
        return ModuleKernel, (self._module, self.name)

    def __repr__(self) -> str:
        return f"<kernel {self.name} of {self._module._origin[0]!r}>"


class ModuleLaunch(Described):
    """A kernel over a grid. Call it with the kernel's arguments, as often as you like."""

    def __init__(self, kernel: ModuleKernel, over: dict[str, Any], on: AnyContext | None) -> None:
        self._kernel, self._over, self._on = kernel, over, on
        self._last: tuple[Any, ...] = None, None, None
        self.__name__, self.__doc__ = kernel.name, Launch.__doc__

    def _python_signature(self) -> inspect.Signature:
        return self._kernel._python_signature()

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        self._bound(args, kwargs)(*args, **kwargs)

    def enqueue(self, /, *args: Any, **kwargs: Any) -> Event:
        """Like a call, but return an Event for the kernel's end."""
        return self._bound(args, kwargs).enqueue(*args, **kwargs)

    def _bound(self, args: Iterable[Any], named: dict[str, Any]) -> Launch:
        kernel, launch = self._kernel, self._last[2]
        context = self._on or context_of(args) or context_of(named.values())
        wanted = context or default_for(kernel._language), kernel._module._edition
        if self._last[:2] != wanted:
            launch = kernel._on(wanted[0]).over(**self._over)
            self._last = *wanted, launch
        return launch  # type: ignore[no-any-return]

    def __reduce__(self) -> tuple[Any, ...]:
        return ModuleLaunch, (self._kernel, self._over, self._on)

    def __repr__(self) -> str:
        return launch_repr(self._kernel.name, self._over)
