"""The names of the constants that a parameter takes, for the log of calls."""

import functools
import importlib
import re
from collections.abc import Callable
from typing import Any

_APIS = {"cl": "opencl", "gl": "opengl", "eg": "egl"}
_LEAST_ENUM = 0x100  # smaller numbers are ambiguous

# These match "function parameter type". For flags, each maps to a pattern for the flags' names.
_STATUS = r"cl\w+ (return|errcode_ret|binary_status|execution_status) cl_int|e?glGetError "
_ENUM = (
    r".* (E?GLenum|cl_\w+_(info|mode|type))$|egl\w+ (name|attribute|read_or_draw) "
    r"|gl(Tex|Sampler)Parameteri value|cl\w+ image_(channel_\w+|type) "
)
_KEYS_AND_VALUES = r"egl\w+ attributes |.* cl_\w+_propert(ies|y)$"
_FLAGS = {
    r".* cl_bool$": "CL_(FALSE|TRUE)",
    r".* GLboolean$": "GL_(FALSE|TRUE)",
    r".* EGLBoolean$": "EGL_(FALSE|TRUE)",
    r".* cl_device_type$": r"CL_DEVICE_TYPE_\w+",
    r".* cl_(svm_)?mem_flags$": r"CL_MEM_\w+",
    r".* cl_mem_migration_flags$": r"CL_MIGRATE_\w+",
    r".* cl_map_flags$": r"CL_MAP_\w+",
    r".* cl_command_queue_properties$": r"CL_QUEUE_\w+",
    r"glMemoryBarrier ": r"GL_\w+_BARRIER_BITS?",
    r"glClientWaitSync flags ": r"GL_SYNC_\w+_BIT",
    r"gl\w*Buffer\w* \w+ GLbitfield$": r"GL_(MAP_\w+|\w+_STORAGE)_BIT",
}


def namer(function: str, parameter: str, c_type: str) -> Callable[..., str]:
    """Return a function that formats a number, given its index too if it is in an array."""
    key, package = f"{function} {parameter} {c_type}", _APIS.get(function[:2])
    if package and not function.startswith("glX"):
        api = importlib.import_module(f"clraw.api.{package}")
        if re.match(_STATUS, key):
            return lambda code, at=0: api.error_name(code)
        for pattern, names in _FLAGS.items():
            if re.match(pattern, key):
                return lambda flags, at=0: _flags(_constants(api, names), flags)
        enums = _constants(api, r"(CL|E?GL)_\w+(?<!_BIT)")
        if re.match(_ENUM, key):
            return lambda number, at=0: _enum(enums, number)
        if re.match(_KEYS_AND_VALUES, key):
            return lambda number, at=0: str(number) if at % 2 else _enum(enums, number)
    return lambda number, at=0: str(int(number))


@functools.cache
def _constants(api: Any, pattern: str) -> dict[int, str]:
    """The names of an API's constants by value. Where two share a value, the first wins."""
    named = reversed(vars(api).items())
    return {code: name for name, code in named if type(code) is int and re.fullmatch(pattern, name)}


def _enum(names: dict[int, str], number: int) -> str:
    return names.get(number, hex(number)) if number >= _LEAST_ENUM else str(number)


def _flags(names: dict[int, str], flags: int) -> str:
    if flags in names or flags <= 0:
        return names.get(flags, str(flags))
    bits = (1 << at for at in range(flags.bit_length()) if flags >> at & 1)
    return "|".join(names.get(bit, hex(bit)) for bit in bits)
