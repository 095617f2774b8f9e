"""What the fuzzer feeds: each parser as a function of text, and a grammar for that text.

A rule's first choice must end without recursion. The functions run in an empty folder.
"""

from __future__ import annotations

import json
import re
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from clraw._jit.modules import module_of
from clraw._runtime.launch.described import python_signature
from clraw._runtime.signature import Param, Signature
from clraw._source import saved
from clraw._source.diagnostics import build_error
from clraw._source.preprocessor import Preprocessor
from clraw._source.reading import from_file, from_text, prepared
from clraw._source.request import SAVED_MAGIC, Binary, Part
from clraw._source.text import File, Source, clean
from clraw.cl._backend.building import _check_spirv
from clraw.cl._signatures.declarations import Declarations
from clraw.cl._signatures.private_arrays import private_nbytes
from clraw.cl._signatures.texels import Texels
from clraw.gl._compute.building import _with_bindings, specialised
from clraw.gl._compute.executable import measured_members
from clraw.gl._glsl import mesa, nvidia
from clraw.gl._glsl.functions import Functions
from clraw.gl._glsl.params import written_signature
from clraw.gl._glsl.scanner import Shader


class Parser(NamedTuple):
    """`repetitions` are those that chance would seldom make: see `Repetition` in search.py."""

    run: Callable[[str], object]
    grammar: dict[str, list[str]]
    repetitions: Sequence[tuple[str, str, str, str, str]] = ()


def _rules(**rules: str) -> dict[str, list[str]]:
    """The choices of each rule are apart by " | ". The start is some `item`s."""
    rules = {"start": "<item> | <item> <start> | <item> <item> <item> <start>", **rules}
    return {name: choices.split(" | ") for name, choices in rules.items()}


def _as_source(text: str) -> Source:
    return Source.of(File("main", clean(text)))


def _trace_lines(source: Source) -> None:
    for line in range(1, source.line_count + 1):
        source.origin(line)


_PREPROCESSOR = {
    "directive": "\n#define <name> <value> \n | \n#define F(x) <value> \n | \n#undef <name> \n"
    " | \n#if <test> \n <item> \n#else\n <item> \n#endif\n | \n#ifdef <name> \n <start> \n#endif\n"
    " | \n#ifndef A\n#define A\n <start> \n#endif\n | \n#elif <test> \n | \n#version 430\n"
    " | \n#pragma once\n | \n#line 7\n | \n#extension GL_GOOGLE_include_directive : enable\n"
    ' | // <name> \n | /* <item> */ | "a\\"b" | \'c\' | \\\n',
    "test": "1 | 0 | defined( <name> ) | ! defined <name> | <test> && <test> | <name> | GL_ES",
    "name": "a | b | A | k | T | F | n$n | n$p",
    "value": "1 | 0 | 64u | 0x7fffffff | 100000 | <name> | ( <value> ) | <value> * <value>"
    " | <value> << <value> | <value> - <value> | <value> / <value> | F( <value> ) | <type>",
    "lengths": " |  | [] | [ <value> ] <lengths>",
    "type": "float | int | T | <name>",
}


def includes(text: str) -> None:
    """Up to each "@" is a file: the main one, then a.h and b.h."""
    main, *headers = f"{text}@@".split("@")
    for name, header in zip(("a.h", "b.h"), headers, strict=False):
        Path(name).write_bytes(header.encode(errors="surrogatepass"))
    for request in from_text("opencl", main), from_text("glsl", main):
        request = prepared(request, Preprocessor(request.language))
        assert saved.unpack(saved.pack(request), "again") == request
        for part in request.parts:
            _trace_lines(part.source)


def macros(text: str) -> None:
    source = _as_source(text.replace("\0", ""))
    for preprocessor in Preprocessor("opencl"), Preprocessor("glsl"):
        assert preprocessor.run(source).line_count == source.line_count


def settings(text: str) -> None:
    """Up to the first "@" are options, and then come a define's name and its value."""
    options, name, value, *_ = [*text.replace("\0", "").split("@"), "A", ""]
    from_text("opencl", "", options=options)
    try:
        from_text("opencl", "", {name: value})
    except ValueError as error:
        if not str(error).startswith("define "):
            raise


def glsl(text: str) -> None:
    source = _as_source(f"#extension GL_ARB_gpu_shader_int64 : enable\n{text}".replace("\0", ""))
    python_signature(written_signature(Part(source, "main")))
    shader = Shader(Preprocessor("glsl").run(source))
    measured_members(shader)
    (functions := Functions(shader)).private_nbytes()
    for edited in (
        specialised(shader, (1, 1, 1), _EveryLength()),
        _with_bindings(shader),
        mesa.with_safe_integers(shader),
        nvidia.corrected(shader),
        shader.edited(mesa.ordering(shader, functions)),
    ):
        _trace_lines(edited.code)


class _EveryLength(dict[str, int]):
    def __missing__(self, name: str) -> int:
        return 1


def opencl(text: str) -> None:
    code = Declarations(text)
    for name in "T", "struct a", "n1[2]", "n40", "n1500":
        code.type_named(name)
    private_nbytes({code: lambda groups, definitions: {}}, code.functions)
    Texels([code]).type_of("k", 0)


def modules(text: str) -> None:
    request = from_text("opencl", "")._replace(parts=(Part(_as_source(text)),))
    module = module_of(request)
    for name in [*module][:2]:
        module[name]._python_signature()
    _is_there = "missing" in module


def declarations(text: str) -> None:
    python_signature(Signature("k", [Param("a", "value", declaration=text)]))


_LOGGED = from_text("opencl", "\tint a; /* b */ int c;\n\n" + "x " * 200).parts[0].source


def logs(text: str) -> None:
    for source in _LOGGED, None:
        assert build_error(text, source).diagnostics[0].severity == "error"


_REQUEST = from_text("glsl", "#include H\n// end of kernel a\n", {"H": '"missing.h"'})
_REQUEST = prepared(_REQUEST, Preprocessor("glsl"))
_SAVED = saved.pack(_REQUEST._replace(binary=Binary("target", (b"blob",), [[None, {}]])))


def saved_programs(text: str) -> None:
    """The text is edits: `byte PLACE VALUE ;`, or with the checksums put right, `field ...`."""
    first, end = saved._read_section(_SAVED, saved._HEADER.size)
    sections, damage = [json.loads(first), json.loads(saved._read_section(_SAVED, end)[0])], []
    for verb, place, value in re.findall(r"(byte|field) (\d{1,4}) ([^;]*)", text)[:8]:
        if verb == "byte":
            damage.append((int(place), value.encode(errors="replace")))
        elif places := _places(sections):
            holder, key = places[int(place) % len(places)]
            holder[key] = f"\0{value}\0"  # to go in as it is
    data = _SAVED[: saved._HEADER.size]
    for section in sections:
        if isinstance(section, dict) and len(data) > saved._HEADER.size:
            section["of"] = saved._digest(data[saved._HEADER.size :])
        pieces = re.split(r'"\\u0000|\\u0000"', json.dumps(section))
        pieces[1::2] = (piece.replace('\\"', '"') for piece in pieces[1::2])
        body = "".join(pieces).encode()
        data += saved._SECTION.pack(len(body), bytes.fromhex(saved._digest(body))) + body
    for at, new in damage:
        data = data[:at] + new + data[at + len(new) :] if new.strip() else data[:at]
    Path("saved").write_bytes(SAVED_MAGIC + data[len(SAVED_MAGIC) :])
    request = from_file("saved", None, None, (), "")
    for part in request.parts:
        _trace_lines(part.source)
        _trace_lines(part.source.edited(0, 0, part.options + part.kernel + request.options + "\n"))
    assert saved.unpack(saved.pack(request), "again") == request
    repr(module_of(prepared(request, Preprocessor(request.language))))


def _places(data: Any) -> list[tuple[Any, Any]]:
    keys = data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()
    return [place for key in keys for place in [(data, key), *_places(data[key])]]


def spirv(text: str) -> None:
    """A word of the module for each number, and a byte for each "." after them."""
    words = [int(digits, 16) for digits in re.findall(r"[0-9a-f]{1,8}", text)]
    module = struct.pack(f"{5 + len(words)}I", 0x07230203, 0, 0, 0, 0, *words)
    _check_spirv(module + bytes(text.count(".")), "module")


_OPENCL = _rules(
    **_PREPROCESSOR,
    item="typedef <base> <declarator> ; | <base> ; | <directive>"
    " | kernel void <name> ( <params> ) { <code> } | __global__ <attribute> void k( <params> );",
    base="<type> | unsigned long | struct <name> | struct <name> { <members> }"
    " | struct <attribute> { <members> } | union { <members> } | enum { a, b }",
    members="<type> <name> ; | <base> <declarator> ; <members> | <directive> <members>",
    declarator="<name> <lengths> | * <name> | (* <name> ) <lengths> | <name> , <declarator> | ()",
    attribute="__attribute__((aligned( <value> )))",
    params="void | global <type> * <name> | read_only image2d_t a , <params> | int <declarator>",
    code="; | read_imagef(a, <value> ); <code> | write_imageui(a, 0); | { <code> } | <directive>",
)
_OPENCL_REPETITIONS = [
    ("typedef ", "struct { ", "int a;", " } a;", ""),
    ("typedef int n0;", "typedef n$p n$n; typedef struct { n$n a; } T;", "", "", ""),
    ("typedef int n0;", "typedef struct { n$p a, b; } n$n;", "", "", ""),
    ("", "typedef struct { n$p a, b; } n$n, m$n; typedef m$n T; struct T { n$n a; };", "", "", ""),
    ("kernel void k(image2d_t a) { ", "(", "a", ")", "; }"),
    ("", "(", "a", ")", ";"),
    (
        "typedef struct { int a; } n0; typedef struct { int a; } m0;",
        "typedef struct { n$p a, b; } n$n; typedef struct { m$p a, b; } m$n;",
        "typedef struct { n60 a; } T; typedef struct { m60 a; } T;",
        "",
        "",
    ),
    ("kernel void k(int ", "a[ ", "", "", "+) {}"),
]

PARSERS = {
    "includes": Parser(
        includes,
        _rules(
            **_PREPROCESSOR,
            item="int a; | <directive> | <directive> | \n#include <file> \n | \n#include <file> \n"
            " | @ | \n// end of kernel <name> \n | \n#include_next <file> \n | __LINE__ __FILE__"
            " | \n#define A <file> \n | \n#if __has_include( <file> )\n <start> \n#endif\n",
            file='"a.h" | "b.h" | <a.h> | "missing.h" | "." | "a.h/b.h" | <clraw/portable.h> | A',
        ),
        [
            ("", "int a;\n// end of kernel n$n\n", "", "", ""),
            ("", "#if A\n", "", "#endif\n", ""),
            ('#define A "a.h"\n', "#include A\n#ifdef n$n\n#endif\n", "", "", "@int a;"),
            ("", '#if __has_include("n$n")\n#endif\n', "", "", ""),
        ],
    ),
    "macros": Parser(
        macros,
        _rules(
            **_PREPROCESSOR,
            item="<words> | <directive> | \n#define <head> <words> \n | \n#if <words> \n"
            ' | \n#pragma push_macro("A")\n | \n#pragma pop_macro("A")\n | \n#line <words> \n',
            head="A | F(x) | F(x, ...) | a(x...) | b() | F( <words> )",
            words="<word> | <word> <words> | <word> <word> <words> | F( <words> ) | a( <words> )",
            word="x | <name> | <value> | # | ## | , | ( | ) | __VA_ARGS__ | __VA_OPT__( <word> )"
            " | defined | __LINE__ | __COUNTER__ | __has_include | __A__ | ? | : | 'a' | \n",
        ),
        [
            ("", "#define n$n n$p n$p\n", "n40", "", ""),
            ("", "#define n$n n$p\n", "n99 n1000", "", ""),
            ("#define F(x) x x\n", "F(", "1", ")", ""),
            ("#define F(x) x ## x\n#define G(x) F(x)\n", "G(", "1", ")", ""),
            ("#define F(x) #x\n#define G(x) F(x)\n", "G(", '"a"', ")", ""),
            ("#define F(x) ", "x ", "\nF(", "a ", ")"),
            ("#define F(x) x\n#define E\n", "F E ", "", "\n", ""),
            ("#define F(x) x\nF(", "\n#if 1\n#endif\n", "", "", ")"),
            ("#if ", "1 + ", "1", "", "\n#endif"),
            ("", "a\\\n", "", " \\\n", ""),
        ],
    ),
    "settings": Parser(
        settings,
        _rules(item='-D A=1 | -DA | -I . | -I"a b" | -w | @F(a, b)@ | @A@ | \\ | ??/ | /* | "'),
    ),
    "glsl": Parser(
        glsl,
        _rules(
            **_PREPROCESSOR | {"type": "float | vec3 | mat2 | T | image2D | atomic_uint | <name>"},
            item="<layout> uniform <type> <name> <lengths> ; | shared <type> <name> <lengths> ;"
            " | <layout> <storage> <name> { <members> } <instance> <lengths> ; | <directive>"
            " | struct <name> { <members> }; | const int <name> = <value> ; | <layout> in;"
            " | uniform <type> <name> = { <value> }, b; | void main() { <name> .length(); }",
            layout=" | layout( <setting> ) | layout( <setting> , <setting> ) readonly",
            setting="std430 | binding = <value> | location = <value> | rgba8 | local_size_x = 1",
            storage="buffer | uniform | writeonly buffer | shared",
            instance=" | <name>",
            members="<type> <name> <lengths> ; | <layout> <type> <name> ; <members> | <directive>",
        ),
        [
            ("", "#define n$n n$p n$p\n", "uniform int a[n40];", "", ""),
            ("struct n0 { int a; };", "struct n$n { n$p a, b; };", "uniform n60 a;", "", ""),
            ("struct n0 { int a; };", "struct n$n { n$p a; }; uniform n$n a$n;", "", "", ""),
            ("", "uniform image2D n$n;\n", "", "", ""),
            ("", "shared int n$n[];", "", "", ""),
            ("", "buffer n$n {", "", "int a;", "};"),
            ("buffer B {", "int n$n;", "} b[1000];", "", ""),
            ("const int n0 = 1;", "const int n$n = n$p + n$p; uniform int a[n$n];", "", "", ""),
            ("uniform image2D a", "[9]", "", "", ";"),
            ("#define F(x) x\nuniform int a[", "F(", "1", ")", "];"),
        ],
    ),
    "opencl": Parser(opencl, _OPENCL, _OPENCL_REPETITIONS),
    "modules": Parser(modules, _OPENCL, _OPENCL_REPETITIONS),
    "declarations": Parser(declarations, _rules(item="a | a: | global | float* | \t")),
    "logs": Parser(
        logs,
        _rules(
            item="0: <n> ( <n> ): <severity> : a\n | 0:1(3): error: a\n | 0(1) : error C1: a\n"
            " | ERROR: 0:2:1: a\n | error: a.cl:1:2 <Spelling=a.h:1:1>: a\n | a.h:9:9: note: a\n"
            " | <kernel>:3:390: error: a\n | ptxas a, line 1; fatal : a\n | Cannot find symbol a\n"
            " | error: 2 compilation errors.\n | \t~~^\n | <severity> :",
            severity="error | warning | fatal error | note",
            n="1 | 0 | 999999999",
        ),
    ),
    "saved": Parser(
        saved_programs,
        _rules(
            start="<item> | <item> | <item> <item>",
            item="field <place> <json> ; | field <place> <json> ; | byte <place> <json> ;",
            place=" | ".join(map(str, [*range(90), 300, 500, 600])),
            json='0 | -1 | 2 | 1e999 | null | true | "" | "a" | "\\u0001" | "opencl" | [] | {}'
            ' | [ <json> ] | [ <json> , <json> , <json> ] | {"name": <json> } | ',
        ),
        [("field 0 ", "[", "", "]", ";"), ("field 4 ", "9", "", "", ";")],
    ),
    "spirv": Parser(
        spirv,
        _rules(
            item="10038 | 50036 1 <id> 0 2 | 4000f 6 <id> 0 | 40039 1 2 <id> | ffff0036 | .",
            id="3 | 4 | 0",
        ),
    ),
}
