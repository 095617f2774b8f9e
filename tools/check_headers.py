"""Check the declarations in clraw.api against the system's Khronos headers.

Each declaration becomes a static assertion, and the C compiler (CC, or else cc) judges it.
The exit status is 1 with a line for each mismatch, or 2 if there is no compiler or header.
"""

from __future__ import annotations

import argparse
import ast
import ctypes
import importlib
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import clraw.api
from clraw.api import Callback, FunctionTable, ctype
from clraw.api._declare import ctypes_of


class Headers(NamedTuple):
    prefix: str  # Of the constants.
    included: tuple[str, ...]
    complete: tuple[str, ...] = ()  # Those of which nothing may be left undeclared.


APIS = {
    "opencl": Headers("CL_", ("CL/cl.h", "CL/cl_gl.h", "CL/cl_ext.h"), ("CL/cl.h", "CL/cl_gl.h")),
    "egl": Headers("EGL_", ("EGL/egl.h", "EGL/eglext.h")),
    "glx": Headers("GLX_", ("GL/glx.h",)),
    # Included together, desktop GL and ES must also agree on every prototype that they share.
    "opengl": Headers("GL_", ("GL/glcorearb.h", "GLES3/gl32.h", "GLES2/gl2ext.h")),
}

PRELUDE = """\
#include <stddef.h>
#include <stdint.h>
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define EGL_EGLEXT_PROTOTYPES
#define GL_GLEXT_PROTOTYPES
/* ctypes has no const, so the declarations have none. */
#define const
typedef unsigned char unsigned_char;
typedef void (*function_pointer)(void);
"""

# Desktop GL's header sets these guards, which would hide the KHR-suffixed names in ES's.
REOPEN_GUARDS = "#undef GL_KHR_debug\n#undef GL_KHR_robustness\n"

CURE = "On Debian or Ubuntu: apt install gcc opencl-c-headers libegl-dev libgl-dev libgles-dev"

# What __builtin_classify_type answers.
INTEGER, POINTER = 1, 5


class CannotCheck(Exception):
    """The compiler does not run, or rejects the headers themselves."""


class Claim(NamedTuple):
    condition: str  # In C.
    complaint: str  # What to print if it is false.


def c_type(annotation: ast.expr, scope: dict[str, Any]) -> str:
    """Spell an annotation in C. It goes by names, since every pointer binds as `c_void_p`."""
    match annotation:
        case ast.Constant(value=None):
            return "void"
        case ast.Name(id=name) if is_subclass(scope[name], Callback):
            return f"__typeof__({c_function_type(scope[name].signature)})"
        case ast.Name(id=name):
            return name
        case ast.Subscript(value=ast.Name(id="Returned"), slice=target):
            return c_type(target, scope)
        case ast.Subscript(value=ast.Name(id="Pointer" | "String"), slice=target):
            return f"{c_type(target, scope)} *"
    raise TypeError(f"{ast.unparse(annotation)} is not a C type")


def c_types(stub: Callable[..., Any]) -> list[str]:
    """Spell a stub's result type, and then the types of its parameters."""
    parameters = stub.__code__.co_varnames[1 : stub.__code__.co_argcount]
    return [
        c_type(ast.parse(stub.__annotations__[name], mode="eval").body, stub.__globals__)
        for name in ("return", *parameters)
    ]


def c_function_type(stub: Callable[..., Any]) -> str:
    result, *parameters = c_types(stub)
    return f"{result} ({', '.join(parameters) or 'void'})"


def is_subclass(value: object, base: type) -> bool:
    return isinstance(value, type) and issubclass(value, base) and value is not base


def passes_as(spelling: str, bound: Any) -> str:
    """Return the condition that a C type has the size, kind and sign of a ctypes type."""
    if bound is None:
        return f"__builtin_types_compatible_p({spelling}, void)"
    value = f"(*({spelling} *)0)"
    if issubclass(bound, ctypes.Array):
        kind = passes_as(f"__typeof__({value}[0])", bound._type_)
    elif bound in (ctypes.c_void_p, ctypes.c_char_p):
        kind = f"__builtin_classify_type({value}) == {POINTER}"
    elif bound in (ctypes.c_float, ctypes.c_double):
        kind = f"__builtin_types_compatible_p({spelling}, {bound.__name__.removeprefix('c_')})"
    elif bound is ctypes.c_char:
        kind = f"__builtin_types_compatible_p({spelling}, char)"
    else:
        signed = int(bound(-1).value < 0)
        kind = f"__builtin_classify_type({value}) == {INTEGER} && (({spelling})-1 < 0) == {signed}"
    return f"sizeof({spelling}) == {ctypes.sizeof(bound)} && {kind}"


def type_claim(spelling: str, bound: Any) -> Claim:
    name = "None" if bound is None else bound.__name__
    return Claim(passes_as(spelling, bound), f"{spelling}: does not pass as {name}")


def value_claim(expression: str, value: int | None) -> Claim:
    if value is None:
        condition = f"__builtin_classify_type({expression}) == {POINTER} && !({expression})"
    else:
        # The sign apart, since C finds -1 equal to the largest unsigned value.
        literal = f"{value}LL" if value < 0 else f"{value}ULL"
        condition = f"({expression}) == {literal} && (({expression}) < 0) == {int(value < 0)}"
    shown = f"{value:#x}" if value and value > 0xFF else value
    return Claim(condition, f"{expression}: is not {shown}")


def macro_claim(name: str, macro: Callable[..., int]) -> Claim:
    # Wider than any field of a cl_version, so that a wrong mask shows too.
    samples = (0x6B3D_95E7, 0x1357_9BDF, 0x7ECA_F642)[: macro.__code__.co_argcount]
    return value_claim(f"{name}({', '.join(f'{s:#x}U' for s in samples)})", macro(*samples))


def binding_claims(stub: Callable[..., Any]) -> Iterator[Claim]:
    """Claim that ctypes passes each of a stub's types as C does."""
    restype, argtypes = ctypes_of(stub)
    for spelling, bound in zip(c_types(stub), (restype, *argtypes), strict=True):
        yield type_claim(spelling, bound)


def table_claims(table: type[FunctionTable]) -> Iterator[Claim]:
    for name in sorted(set(dir(table)) - set(dir(FunctionTable))):
        if not name.startswith("_"):
            stub = getattr(table, name)
            declared = c_function_type(stub)
            condition = f"__builtin_types_compatible_p(__typeof__({name}), {declared})"
            yield Claim(condition, f"{name}: is not {declared}")
            yield from binding_claims(stub)


def members(struct: Any) -> Iterator[tuple[str, Any]]:
    """Give a struct's fields as C names them, which looks through anonymous unions."""
    for name, bound in struct._fields_:
        if name in getattr(struct, "_anonymous_", ()):
            yield from members(bound)
        else:
            yield name, bound


def struct_claims(name: str, struct: Any) -> Iterator[Claim]:
    size, alignment = ctypes.sizeof(struct), ctypes.alignment(struct)
    yield Claim(
        f"sizeof({name}) == {size} && _Alignof({name}) == {alignment}",
        f"{name}: is not {size} bytes aligned to {alignment}",
    )
    for field, bound in members(struct):
        offset = getattr(struct, field).offset
        typed = passes_as(f"__typeof__((({name} *)0)->{field})", bound)
        yield Claim(
            f"__builtin_offsetof({name}, {field}) == {offset} && {typed}",
            f"{name}.{field}: is not a {bound.__name__} at offset {offset}",
        )


def module_claims(module: ModuleType, prefix: str) -> Iterator[Claim]:
    for name, value in vars(module).items():
        if name.startswith("_") or name in clraw.api.__all__:
            continue
        if name.startswith(prefix):
            is_macro = isinstance(value, FunctionType)
            yield macro_claim(name, value) if is_macro else value_claim(name, value)
        elif is_subclass(value, FunctionTable):
            yield from table_claims(value)
        elif is_subclass(value, Callback):
            # Its prototype is judged as a part of each function that takes it.
            yield from binding_claims(value.signature)
        elif is_subclass(value, ctypes.Structure):
            yield from struct_claims(name, value)
        elif not isinstance(value, ModuleType) and hasattr(value, "__metadata__"):
            yield type_claim(name, ctype(value))


def compile_c(headers: Headers, text: str, *flags: str) -> subprocess.CompletedProcess[str]:
    includes = REOPEN_GUARDS.join(f"#include <{header}>\n" for header in headers.included)
    source = PRELUDE + includes + text
    command = [*shlex.split(os.environ.get("CC") or "cc"), "-std=gnu11", "-w", *flags, "-xc", "-"]
    english = os.environ | {"LC_ALL": "C"}
    try:
        return subprocess.run(command, input=source, capture_output=True, text=True, env=english)
    except OSError as error:
        raise CannotCheck(f"cannot run {command[0]}: {error.strerror}") from error


def false_claims(headers: Headers, claims: list[Claim]) -> Iterator[str]:
    """Compile the claims, one to a line, and complain of each line that has an error."""
    assertions = "".join(f'_Static_assert({claim.condition}, "");\n' for claim in claims)
    result = compile_c(headers, f'#line 1 "claims"\n{assertions}', "-fsyntax-only")
    errors: dict[int, str] = {}
    for line, message in re.findall(r"^claims:(\d+):\d+: error: (.*)", result.stderr, re.MULTILINE):
        errors.setdefault(int(line), message)
    if result.returncode and not errors:
        raise CannotCheck(result.stderr.strip())
    for line, message in errors.items():
        # Any other error, such as an unknown name, says more than the complaint does.
        failed = re.match(r"static.assert(ion)? failed", message)
        yield claims[line - 1].complaint + ("" if failed else f" ({message})")


def required_names(headers: Headers) -> Iterator[str]:
    """Give every function, constant, macro and type of the headers that must be complete."""
    result = compile_c(headers, "", "-E", "-dD")
    if result.returncode:
        raise CannotCheck(result.stderr.strip())
    _, *parts = re.split(r'^# \d+ "(.*)".*$', result.stdout, flags=re.MULTILINE)
    for path, text in zip(parts[::2], parts[1::2], strict=True):
        if path.endswith(headers.complete):
            yield from re.findall(r"\b(cl[A-Z][A-Za-z0-9]*)\s*\(", text)
            yield from re.findall(r"\b(cl_\w+)\s*;", text)
            # Recent headers also define each extension's name and version, which no call takes.
            macros = re.findall(r"^#define (CL_\w+)(?:\(| +\S)", text, re.MULTILINE)
            yield from (name for name in macros if "_EXTENSION_" not in name)


def mismatches(api: str) -> Iterator[str]:
    """Describe each difference between one module of clraw.api and its headers."""
    headers = APIS[api]
    module = importlib.import_module(f"clraw.api.{api}")
    yield from false_claims(headers, list(dict.fromkeys(module_claims(module, headers.prefix))))
    if headers.complete:
        declared = {*dir(module), *dir(module.api)}
        for name in sorted(set(required_names(headers)) - declared):
            yield f"{name}: is not declared"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("apis", nargs="*", metavar="API", help=f"{', '.join(APIS)}; default: all")
    apis = parser.parse_args().apis or list(APIS)
    if unknown := [api for api in apis if api not in APIS]:
        parser.error(f"no such API: {', '.join(unknown)}")
    try:
        lines = [f"{api}: {mismatch}" for api in apis for mismatch in mismatches(api)]
    except CannotCheck as error:
        print(f"{error}\n{CURE}", file=sys.stderr)
        return 2
    print("\n".join(lines) or f"The declarations match the headers: {', '.join(apis)}.")
    return 1 if lines else 0


if __name__ == "__main__":
    sys.exit(main())
