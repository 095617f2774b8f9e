"""A build request: all that a back end needs to build a program."""

from typing import Any, Literal, NamedTuple, TypeAlias

from clraw._source.text import Source, source_error

Language: TypeAlias = Literal["opencl", "glsl"]

LANGUAGE_NAMES = {"opencl": "OpenCL C", "glsl": "GLSL"}
SAVED_MAGIC = b"\0clraw\r\n"  # source never has a NUL, and a text-mode copy changes the CRLF


class Part(NamedTuple):
    """One text for a compiler: a whole OpenCL program, a part of one, or one named shader."""

    source: Source
    kernel: str = ""
    options: str = ""


class Binary(NamedTuple):
    """A driver's compiled form of a request, and what the back end needs to load it again."""

    target: str  # the device and its driver
    blobs: tuple[bytes, ...]
    notes: Any  # plain data


class BuildRequest(NamedTuple):
    name: str
    language: Language
    parts: tuple[Part, ...] = ()
    options: str = ""
    is_linked: bool = False  # OpenCL's parts are compiled apart, and `options` are the linker's
    spirv: bytes = b""
    binary: Binary | None = None


def checked_options(options: str) -> str:
    if not isinstance(options, str) or "\0" in options:
        raise TypeError(f"options are one string of compiler flags, got {options!r}")
    if options.split()[-1:] in (["-D"], ["-I"]):  # PoCL segfaults
        raise source_error("<options>", 0, f"the last flag of {options!r} lacks its value")
    return options
