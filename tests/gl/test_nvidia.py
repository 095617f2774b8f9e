"""What NVIDIA's driver gets wrong is avoided or refused. Other drivers take its edits too."""

import contextlib

import numpy as np
import pytest
from gl.helpers import shader

from clraw import BuildError, Unsupported, i32
from clraw.gl._glsl.nvidia import has_wide_local_memory


def build(ctx, storage, member, outer, read):
    declarations = f"""struct S {{ {member}; }};
        layout(std140) {storage} B {{ {outer}; }} b;
        layout(std430) buffer Out {{ float result; }};"""
    return shader(ctx, declarations, f"result = float(b.{read});")


@pytest.mark.parametrize("storage", ["uniform", "buffer"])
@pytest.mark.parametrize(
    ("member", "outer", "read", "words"),
    [
        ("dvec3 m[2][1]", "S s", "s.m[1][0]", "array of arrays of dvec3"),
        ("dvec4 m[2][1]", "S s[2]", "s[1].m[1][0]", "array of arrays of dvec4"),
        ("mat2x3 m", "layout(row_major) S s", "s.m[1]", "row-major matrix that is not square"),
        ("mat4x2 m[2]", "layout(row_major) S s[2]", "s[0].m[1][3]", r"s\[0\]\.m\[0\] in B"),
    ],
)
def test_a_member_that_would_be_misread_is_refused(as_nvidia, storage, member, outer, read, words):
    with pytest.raises(Unsupported, match=words):
        build(as_nvidia, storage, member, outer, read)


@pytest.mark.parametrize(
    ("member", "outer", "read"),
    [
        ("dvec3 m[2]", "S s[2][1]", "s[1][0].m[1]"),
        ("dvec2 m[2][1]", "S s", "s.m[1][0]"),
        ("vec4 m[2][1]", "S s", "s.m[1][0]"),
        ("mat3 m", "layout(row_major) S s", "s.m[1]"),
        ("mat2x3 m", "S s", "s.m[1]"),
        ("int unused", "layout(row_major) mat2x3 m", "m[1]"),
    ],
)
def test_its_neighbours_are_not(as_nvidia, member, outer, read):
    assert [param.name for param in build(as_nvidia, "uniform", member, outer, read).params] == [
        "b",
        "result",
    ]


def results(ctx, body, dtype, before=""):
    """`r` after a body that has the ints `a`, `b` and `c`, which differ between work-items."""
    kind = {"i4": "int", "i8": "int64_t", "f4": "float", "f8": "double"}[dtype]
    found = np.zeros((32, 4), dtype)
    ctx.build(f"""#version 450
        #extension GL_ARB_gpu_shader_int64 : require
        layout(local_size_x = 32) in;
        layout(std430, binding = 0) buffer Given {{ ivec4 given[]; }};
        layout(std430, binding = 1) buffer Found {{ {kind} found[][4]; }};
        #define r found[gl_LocalInvocationIndex]
        {before}
        void main() {{
            ivec4 own = given[gl_LocalInvocationIndex];
            int a = own.x, b = own.y, c = own.z;
            {body}
        }}""").main.over(32)(np.int32([[5, -7, -9, 0]] * 32), found)
    return found[-1].tolist()


@pytest.mark.parametrize(
    ("body", "dtype", "wanted"),
    [
        ("r[0] = max(max(-a, b), c); r[1] = clamp(ivec2(b), -a, a).y;", "i4", [-5, -5]),
        ("int n = -32 * a; r[0] = max(max(-n, n), c); r[1] = min(a, min(-b, 9));", "i4", [160, 5]),
        ("r[0] = max(max(b - 1, int(b < a)), c - 9) + 5;", "i4", [6]),
        ("r[0] = min(float(a), 0.5); r[1] = max(vec2(a, b), 0.0).y;", "f4", [0.5, 0]),
        ("r[0] = float(b); r[1] = float(uint(b));", "f4", [-7, 2**32]),
        ("r[0] = vec2(own).y; uvec2 u = uvec2(own); r[1] = u.y;", "f4", [-7, 2**32]),
        ("uint u = own.y * gl_NumWorkGroups.z; r[0] = u; r[1] = int(u);", "f4", [2**32, -7]),
        ("r[0] = int64_t(b); r[1] = int64_t(uint(b));", "i8", [-7, 2**32 - 7]),
        ("r[0] = (int64_t(a) << 40) + 1;", "i8", [(5 << 40) + 1]),
        ("int64_t w = a; w <<= 40; r[0] = w + 1;", "i8", [(5 << 40) + 1]),
        ("r[0] = int64_t(max(a, b) * 4294967296.0); r[1] = int64_t(a > b);", "i8", [5 << 32, 1]),
        ("r[0] = i64vec3(vec2(a, b) * 4294967296.0, c).y;", "i8", [-7 << 32]),
        (
            "r[0] = double(-a); r[1] = -a; r[2] = 2.0lf * -a; r[3] = double(a * -1);",
            "f8",
            [-5, -5, -10, -5],
        ),
        (
            "r[0] = dvec2(-own.xy).x; r[1] = double(-int64_t(a)); r[2] = -uint(a);",
            "f8",
            [-5, -5, 2**32 - 5],
        ),
        (
            "r[0] = 1 -a * 2; r[1] = b++ -a; r[2] = -(a++); r[3] = (-dmat2(a))[1][1];",
            "f8",
            [-9, -12, -5, -6],
        ),
        ("int64_t w = b; r[0] = double(w); r[1] = double(uint64_t(w));", "f8", [-7, 2**64]),
        ("int64_t w = b; uint64_t u = w; r[0] = w; r[1] = u;", "f8", [-7, 2**64]),
        ("const int n = max(1, 2); int given[n]; r[0] = given.length();", "i4", [2]),
    ],
)
def test_integers_keep_their_values(as_nvidia, body, dtype, wanted):
    assert results(as_nvidia, body, dtype)[: len(wanted)] == wanted


UNSIGNED = """struct S { uint u; uvec2 v[2]; };
    float of(const uint u) { return u; } uint same(int n) { return n; }
    void put(out uint u, int n) { u = n; }"""


@pytest.mark.parametrize(
    "body",
    [
        "uint u = b; r[1] = u;",
        "uint t, u; (u) = b; t = ++(u); u--; r[1] = (u) * 1.0;",
        "uvec4 u = own; r[1] = vec2(0, u.y).y;",
        "uint u[2] = {a, b}; float f[1] = {u[1]}; r[1] = f[0];",
        "S s; s.v[1] = own.xy; S t = s; r[1] = vec2(t.v[1][1], 0.5).x;",
        "r[1] = b + 0u;",
        "const uint one = 1u; r[1] = one * b;",
        "r[1] = of(b);",
        "r[1] = same(b);",
        "uint u, carry; put((u), b); uaddCarry(u, 1u, carry); r[1] = a > 0 ? u : 0.5;",
    ],
)
def test_an_int_that_becomes_a_uint_implicitly(as_nvidia, body):
    assert results(as_nvidia, f"r[0] = b; {body}", "f4", UNSIGNED)[:2] == [-7, 2**32]


def test_doubles_keep_their_last_bit(as_nvidia):
    before = "uniform double third = .3333333333333333lf; const double PI = 3.141592653589793LF;"
    body = "r[0] = 0.1lf; r[1] = -1e-7lf; r[2] = PI; r[3] = third;"
    assert results(as_nvidia, body, "f8", before) == [0.1, -1e-7, np.pi, 1 / 3]


def test_constant_indices_into_blocks_of_fixed_length(as_nvidia):
    blocks = "".join(
        f"layout(std430, binding = {at}) buffer {name.upper()} {{ int {name}[2]; }};"
        for at, name in enumerate("abc")
    )
    both, result = as_nvidia.buffer(np.int32([0, 1])), np.int32([0, 0])
    body = "int old = a[1]; b[1] = 5; c[0] = old; c[1] = old + a[1];"
    shader(as_nvidia, blocks, body).over(1)(both, both, result)
    assert result.tolist() == [1, 6]
    with pytest.raises(BuildError):
        shader(as_nvidia, blocks, "b[0] = a[2];")


ALIASED = """layout(std430, binding = 0) {} buffer A {{ int n; int a[]; }};
    layout(std430, binding = 1) buffer B {{ int n; int b[]; }} named;
    layout(std430, binding = 2) buffer C {{ int c[]; }} many[1];
    uniform int five = 5;
    int before(int n) {{ named.n = five; return n; }}"""


@pytest.mark.parametrize(
    ("access", "body", "apart", "together"),
    [
        ("readonly", "int old = n; named.n = five; out = old;", 1, 1),
        ("", "many[0].c[1] = n; named.n = five; out = n;", 1, 5),
        ("", "n = 2; out = named.n; n = 3;", 1, 2),
        ("", "int z = 0, old = a[z]; named.b[z] = five; out = 10 * old + a[z];", 11, 15),
        ("", "int m = n, n = m; atomicAdd(named.n, 4); out = n + m + a.length();", 3, 3),
        ("", "int old = before(n); out = 10 * old + n;", 11, 15),
    ],
)
def test_fixed_addresses_in_blocks_that_get_one_buffer(as_nvidia, access, body, apart, together):
    kernel = shader(as_nvidia, ALIASED.format(access), body.replace("out", "many[0].c[0]")).over(1)
    one, other, result = (as_nvidia.zeros(2, i32) for _ in range(3))
    for place in contextlib.nullcontext, as_nvidia.current:
        for second, wanted in [(other, apart), (one, together), (one, together), (other, apart)]:
            one.fill(1), other.fill(1)
            with place():
                kernel(one, second, result)
            assert result.tolist()[0] == wanted


@pytest.mark.parametrize(
    ("body", "dtype", "wanted"),
    [
        ("double t[9]; for (int k = 0; k < a; k++) t[k] = k + 0.1lf; r[0] = t[a - 5];", "f8", 0.1),
        ("dmat2 t = dmat2(b, 0.1lf, c, a); r[0] = t[a - 5].y;", "f8", 0.1),
        ("int64_t t[9]; t[a] = packInt2x32(ivec2(1, a)); r[0] = t[-2 - b];", "i8", 5 * 2**32 + 1),
    ],
)
def test_private_64_bit_numbers_are_right_or_refused(as_nvidia, body, dtype, wanted):
    if "NVIDIA" in as_nvidia.device.name:
        with pytest.raises(Unsupported, match="private array or matrix of 64-bit"):
            results(as_nvidia, body, dtype)
    else:
        assert results(as_nvidia, body, dtype)[0] == wanted


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("", "uvec2 t[9]; t[a] = unpackDouble2x32(0.1lf); r[0] = packDouble2x32(t[-2 - b]);"),
        ("shared double t[9];", "t[a] = 0.1lf; r[0] = t[-2 - b];"),
        ("", "float t[9]; t[a] = float((a - 5) * 0.1lf); r[0] = t[-2 - b] + 0.1lf;"),
        ("", "double t[2] = {b, 0.1lf}; for (int k = 0; k < 3; k++) r[0] = t[min(k, 1)];"),
    ],
)
def test_the_advice_works_and_neighbours_are_not_refused(as_nvidia, before, body):
    assert results(as_nvidia, body, "f8", before)[0] == 0.1


@pytest.mark.parametrize(
    ("assembly", "is_faulty"),
    [
        (b"MOV.F64 lmem0[R0.x].x, D0;\nMOV.F64 D0.x, lmem0[0].x;", True),
        (b"MOV.U64 lmem0[0].x, D0;\nMOV.U64 D0.x, lmem0[R0.x].x;", True),
        (b"STL.S64X2 D0.x, tlmem[lmem0[R0.x].x];\nLDL.S64X2 D0.y, tlmem[lmem0[0].x];", True),
        (b"MOV.F64 R1.x, D0;\nMOV.F lmem0[R0.z].x, R1;\nMOV.F R0.x, lmem0[0].x;", False),
        (b"UP64.F R1.xy, D0;\nMOV.U lmem0[R0.z].xy, R1;\nSTS.F64 D0, shared_mem[R0.z];", False),
    ],
)
def test_the_fault_is_found_in_the_drivers_assembly(assembly, is_faulty):
    assert has_wide_local_memory(assembly) == is_faulty


@pytest.mark.parametrize("as_nvidia", [True], indirect=True)
def test_on_gles_arrays_may_overlap_and_scalars_are_right_or_refused(as_nvidia):
    blocks = """layout(std430, binding = 0) buffer A { int a[]; };
        layout(std430, binding = 1) buffer B { int b[]; } named;
        layout(std430, binding = 2) buffer C { int c; };"""
    body = "int z = 0, old = a[z] + c; named.b[z] = 5; c = 10 * old + a[z];"
    kernel = shader(as_nvidia, blocks, body).over(1)
    both, result = as_nvidia.buffer([1], i32), as_nvidia.zeros(1, i32)
    kernel(both, both, result)
    assert result.tolist() == [15]
    try:
        kernel(result, both, result)
        found = result.tolist()
    except Unsupported as error:
        found = "pass a copy" in str(error)
    assert found in ([315], True)
