"""The edits that avoid a driver's faults stop no right shader from building, and change none."""

import numpy as np
import pytest
from gl.helpers import shader

BLOCKS = """layout(std430, binding = 0) buffer R { int r[]; };
    layout(std430, binding = 1) buffer Other { int other[2][3]; };
    struct S { int a[3]; vec3 v; };
"""


@pytest.fixture(params=["as it is", "as NVIDIA"])
def wide_ctx(request, gl_ctx):
    if "GL_ARB_gpu_shader_int64" not in gl_ctx.device.extensions:
        pytest.skip("there are no 64-bit integers")
    return gl_ctx if request.param == "as it is" else request.getfixturevalue("as_nvidia")


def first_result(ctx, before, body):
    kernel = shader(ctx, BLOCKS + before, body + " other[0][0] = 0;")
    kernel.over(1)(r := np.int32([0]), np.zeros(6, "i4"))
    return r[0]


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("", "S s; int t[max(s.a.length(), 2)];"),
        ("", "S s[2]; int t[s[1].v.length() < 2 ? 1 : int(s[0].a.length())];"),
        ("", "int t[min(other[0].length(), 5)];"),
        ("", "S s; const int m = min((s.a).length(), 4), n = uint(m) > 0u ? m : 1; int t[n];"),
        ("", "int t[max(gl_MinProgramTexelOffset, 3)];"),
        ("const int n = 3;", "int t[3]; { int n[max(n, 2)]; }"),
        ("", "vec3 v; int t[3]; switch (r[0]) { case max(v.length(), 2): r[0] = 9; }"),
        ("S s; const int n = max(s.a.length(), 2); shared int t[n];", ""),
        ("S s; struct T { int t[max(s.a.length(), 2)]; };", "T u; int t[u.t.length()];"),
    ],
)
def test_constants_stay_constant(wide_ctx, before, body):
    text = "#version 450\n#extension GL_ARB_gpu_shader_int64 : require\n"
    text += f"layout(local_size_x = 1) in; {BLOCKS}{before}\nvoid main() {{ {body}"
    text += "r[0] = t.length() + int(min(int64_t(r[0]), 0L)); other[0][0] = 0; }"
    wide_ctx.build(text).main.over(1)(r := np.int32([0]), np.zeros(6, "i4"))
    assert r[0] == 3


@pytest.mark.parametrize(
    "own",
    [
        "int bitfieldReverse = 0;",
        "struct atomicAdd { int a; };",
        "const int atomicCompSwap = 0, memoryBarrierShared = 1;",
        "uint bitfieldReverse(uint v, int bits) { return v >> bits; }",
        "float atomicAdd(int at, float v) { return v; }",
        "void barrier() { r[0] = 0; }",
    ],
)
def test_a_shader_may_hide_built_in_functions(gl_ctx, own):
    if gl_ctx.device.es:
        pytest.skip("GLSL ES does not allow it")
    body = "int t[3]; for (int i = 0; i < 3; i++) t[i] = i;"
    assert first_result(gl_ctx, own, body + "for (uint j = 0u; j < 3u; j++) r[0] += t[j];") == 3


def test_so_may_a_local_variable(gl_ctx):
    body = "int bitfieldReverse = 2, t[3]; for (int i = 0; i < 3; i++) t[i] = i;"
    assert first_result(gl_ctx, "", body + "r[0] = t[bitfieldReverse];") == 2


@pytest.mark.parametrize(
    ("mention", "version"),
    [
        ("// samplerBuffer", 310),
        ("#if 0\nuniform samplerBuffer s;\n#endif", 310),
        ("#define UNUSED imageCubeArray", 310),
        ("#define OF(kind) kind##Buffer\nvoid unused(OF(sampler) s) {}", 320),
    ],
)
def test_only_code_decides_the_version_on_gles(gl_ctx, mention, version):
    if not gl_ctx.device.es:
        pytest.skip("GL has one version for all")
    assert first_result(gl_ctx, mention, "r[0] = __VERSION__;") == version


def test_the_swap_of_an_insertion_sort(gl_ctx):
    body = """uint i = gl_GlobalInvocationID.x; float v[9];
        for (int k = 0; k < 9; k++) v[k] = rows[i][k];
        for (int k = 1; k < 9; k++) {
            int j = k;
            while (j > 0 && v[j - 1] > v[j]) { float t = v[j]; v[j] = v[j - 1]; v[j - 1] = t; j--; }
        }
        for (int k = 0; k < 9; k++) rows[i][k] = v[k];"""
    rows = np.random.default_rng(0).random((8, 9), "f4")
    block = "layout(std430, binding = 0) buffer Rows { float rows[][9]; };"
    shader(gl_ctx, block, body).over(8)(found := rows.copy())
    np.testing.assert_array_equal(found, np.sort(rows))
