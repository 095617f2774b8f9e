"""What NVIDIA's driver gets wrong is avoided or refused. Other drivers take its edits too."""

import numpy as np
import pytest
from gl.helpers import shader

from clraw import BuildError, Unsupported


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
        "S s = S(a, uvec2[](uvec2(0), own.xy)), t = s; r[1] = max(t.v[1][1], 0.5);",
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
