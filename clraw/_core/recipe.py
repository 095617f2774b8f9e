"""Recipes: all that it takes to build a program, read from text or files without a driver."""

from __future__ import annotations

import functools
import os
import re
import struct
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from clraw._core.includes import expand
from clraw._core.source import File, Source, comments, decode, read_file, refusal
from clraw._core.values import describe

if TYPE_CHECKING:
    from importlib.resources.abc import Traversable

Language: TypeAlias = Literal["opencl", "glsl"]
Location: TypeAlias = "str | os.PathLike[str] | Traversable"
Defines: TypeAlias = Mapping[str, object] | None
Folders: TypeAlias = Iterable[Location]

LANGUAGE_NAMES = {"opencl": "OpenCL C", "glsl": "GLSL"}
SAVED_MAGIC = b"\0clraw\r\n"  # no source has a NUL, and a transfer as text changes the line end

_SPIRV_MAGIC = struct.pack("I", 0x07230203)
_SUFFIXES: dict[str, Language] = {
    ".cl": "opencl",
    ".gpu": "opencl",
    ".comp": "glsl",
    ".glsl": "glsl",
}
_PORTABLE = File("<prelude>", "#include <clraw/portable.h>\n")
_MARKER = r"(?m)^[ \t]*(//)[^\S\n]*end of kernel[^\S\n]+(\S+).*\n?"


class Part(NamedTuple):
    """One text for a compiler: a whole OpenCL program, a part of one, or one named shader."""

    source: Source
    kernel: str = ""
    options: str = ""


class Binary(NamedTuple):
    """What one driver made of a recipe, and what the back end must know to use that again."""

    target: str  # the device and its driver
    blobs: tuple[bytes, ...]
    notes: Any  # plain data


class Recipe(NamedTuple):
    name: str
    language: Language
    parts: tuple[Part, ...] = ()
    options: str = ""
    is_linked: bool = False  # OpenCL's parts are compiled apart, and `options` are the linker's
    spirv: bytes = b""
    binary: Binary | None = None


def from_text(
    language: Language,
    text: str,
    defines: Defines = None,
    include_dirs: Folders = (),
    options: str = "",
    name: str = "<source>",
) -> Recipe:
    """If `name` is a file's, its includes are looked for beside it."""
    if not isinstance(text, str):
        raise TypeError(f"source is a str, got {describe(text)}: for a file, use ctx.load")
    options = checked_options(options)
    expanded = functools.partial(
        expand,
        name=name,
        directory=os.path.dirname(name),
        defines=defines,
        include_dirs=[*folder_names(include_dirs), *_flag_values(options, "-I")],
        prelude=_PORTABLE if name.lower().endswith(".gpu") else None,
        flagged=[value.partition("=")[0] for value in _flag_values(options, "-D")],
        literal_bits=32 if language == "glsl" else 64,
    )
    pieces = split_kernels(text, name) if language == "glsl" else [("", 1, text)]
    parts = (Part(expanded(piece, first_line=line), kernel) for kernel, line, piece in pieces)
    return Recipe(name, language, tuple(parts), options)


def from_file(
    path: Location, language: Language | None, defines: Defines, include_dirs: Folders, options: str
) -> Recipe:
    """`language` is that of source whose suffix does not tell."""
    name = name_of(path)
    data = read_file(name)
    suffix = os.path.splitext(name)[1].lower()
    if not data:
        raise refusal(name, 0, "the file is empty")
    if SAVED_MAGIC.startswith(data[: len(SAVED_MAGIC)]):
        from clraw._core.saved import unpack

        if defines or options:
            raise ValueError(f"{name} is a saved program, which keeps its own defines and options")
        return unpack(data, name)
    if data.startswith(_SPIRV_MAGIC):
        if defines:
            raise ValueError(f"{name} is SPIR-V, which is compiled already and takes no defines")
        return Recipe(name, "opencl", options=checked_options(options), spirv=data)
    if suffix == ".spv":
        raise refusal(name, 0, "the file is not SPIR-V: it lacks the magic number")
    text = decode(data, name)
    if not (language := _SUFFIXES.get(suffix, language)):
        known = ", ".join([*_SUFFIXES, ".spv"])
        raise ValueError(f"{name} does not tell its language: give it one of the suffixes {known}")
    return from_text(language, text, defines, include_dirs, options, name)


def checked_options(options: str) -> str:
    if not isinstance(options, str) or "\0" in options:
        raise TypeError(f"options are one string of compiler flags, got {options!r}")
    if options.split()[-1:] in (["-D"], ["-I"]):  # PoCL segfaults
        raise refusal("<options>", 0, f"the last flag of {options!r} lacks its value")
    return options


def _flag_values(options: str, flag: str) -> list[str]:
    return [it.strip('"') for it in re.findall(rf'(?<!\S){flag}\s*("[^"]*"|\S+)', options)]


def name_of(path: Location) -> str:
    """A path as text. What `importlib.resources` gives for a zipped package is not a PathLike."""
    return str(path) if hasattr(path, "iterdir") else os.fsdecode(path)


def folder_names(folders: Folders) -> list[str]:
    given: Any = folders
    is_one = isinstance(given, str | bytes | os.PathLike) or hasattr(given, "iterdir")
    return [name_of(folder) for folder in ([given] if is_one else given or ())]


def split_kernels(text: str, name: str = "<source>") -> list[tuple[str, int, str]]:
    """Each shader's name, first line and text, up to its line `// end of kernel NAME`."""
    spans = dict(match.span() for match in comments(text)) if "end of kernel" in text else {}
    kernels: dict[str, tuple[str, int, str]] = {}
    start, line = 0, 1
    for marker in (match for match in re.finditer(_MARKER, text) if match.start(1) in spans):
        kernel, shader = marker[2], text[start : marker.start()]
        last_line = line + shader.count("\n")
        if kernel in kernels:
            raise refusal(name, last_line, f"there is already a kernel named {kernel!r}")
        kernels[kernel] = kernel, line, shader
        start, line = marker.end(), last_line + 1
    if not kernels:
        return [("main", 1, text)]
    at = start
    while word := re.compile(r"\S").search(text, at):
        if word.start() not in spans:
            message = "this code needs a line `// end of kernel NAME` after it"
            raise refusal(name, line + text.count("\n", start, word.start()), message)
        at = spans[word.start()]
    return list(kernels.values())
