"""Hand-written shaders give the right result, or are refused, where a driver has a fault."""

import numpy as np
import pytest
from gl.helpers import shader

from clraw import BuildError, Local, f32, i32

BLOCKS = """
    layout(std430, binding = 0) {} buffer A {{ int a[]; }};
    layout(std430, binding = 1) buffer B {{ int b[]; }};
    layout(std430, binding = 2) buffer C {{ int c[]; }};
    void put(out int place) {{ place = 5; }}
    int before(int old) {{ b[0] = 5; return old; }}"""


@pytest.mark.parametrize("access", ["", "readonly"])
@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("int old = a[0]; b[0] = 5; c[0] = old;", 1),
        ("int old = a[0]; put(b[0]); c[0] = old;", 1),
        ("c[0] = before(a[0]);", 1),
        ("int old = a[0], other = b[0]++; c[0] = old + 10 * other;", 11),
        ("int old = a[0]; if (false) c[1] = 0; else b[0] = 5; c[0] = old;", 1),
        ("int old = a[0]; do b[0] = 5; while (b[1] < 0); c[0] = old;", 1),
        ("switch (b[1]) { case 2: int old = a[0]; b[0] = 5; c[0] = old; break; }", 1),
        ("c[1] = a[0]; b[0] = 5; c[0] = a[0];", 5),
        ("int s = 0; for (int k = 0; k < 3; k++) { s += a[0]; b[0] = s + 1; } c[0] = s;", 7),
    ],
)
def test_two_blocks_that_get_one_buffer(gl_ctx, access, body, wanted):
    both, result = gl_ctx.buffer([1, 2], i32), gl_ctx.zeros(2, i32)
    shader(gl_ctx, BLOCKS.format(access), body).over(1)(both, both, result)
    assert result.tolist()[0] == wanted


def test_a_store_to_a_readonly_block_is_still_an_error(gl_ctx):
    with pytest.raises(BuildError):
        shader(gl_ctx, BLOCKS.format("readonly"), "a[0] = 1; b[0] = 2; c[0] = 3;")


def test_keeping_loads_in_place_takes_none_of_llvmpipes_iterations(gl_ctx):
    body = "for (int k = 0; k < a[0]; k++) { b[0] += 1; c[0] += 2; }"
    arrays = np.int32([60_000]), np.int32([0]), np.int32([0])
    shader(gl_ctx, BLOCKS.format(""), body).over(1)(*arrays)
    assert [array[0] for array in arrays] == [60_000, 60_000, 120_000]


def wide(ctx, body, before=""):
    """Each work-item's result, for `a` and its low word `n`."""
    if "GL_ARB_gpu_shader_int64" not in ctx.device.extensions:
        pytest.skip("there are no 64-bit integers")
    data = np.int64([-3, 5, 999])
    ctx.build(f"""#version 450
        #extension GL_ARB_gpu_shader_int64 : require
        layout(local_size_x = 3) in;
        layout(std430, binding = 0) buffer Data {{ int64_t data[]; }};
        {before}
        void main() {{
            int64_t a = data[gl_LocalInvocationID.x];
            int n = int(a);
            {body}
            data[gl_LocalInvocationID.x] = a;
        }}""").main.over(3)(data)
    return data.tolist()


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("a = clamp(a, 0L, 255L);", [0, 5, 255]),
        ("a = max(0L, min(255L, a));", [0, 5, 255]),
        ("const int64_t low = max(a, 0L); a = min(low, max(7L, 255L));", [0, 5, 255]),
        ("a = int64_t(clamp(uint64_t(a), 6UL, 255UL));", [255, 6, 255]),
        ("a = clamp(i64vec2(1, a), i64vec2(0), i64vec2(255)).y;", [0, 5, 255]),
        ("a = int64_t(clamp(float(n), 0.0, 9.0)) + clamp(n, 0, 1);", [0, 6, 10]),
        ("a = int64_t(n) < 0L ? 1L : 0L;", [1, 0, 0]),
        ("int64_t w = n; if (w + 0 >= 5) a = 1; else a = 0;", [0, 1, 1]),
        ("a = int64_t(lessThan(i64vec2(ivec2(n)), i64vec2(6)).y);", [1, 1, 0]),
        (
            "const int k = max(2, 1); int t[k > 1 ? k : 1]; a = min(a, int64_t(t.length()));",
            [-3, 2, 2],
        ),
        ("switch (n) { case max(5, 1): a = 1; break; default: a = min(a, 0L); }", [-3, 1, 0]),
    ],
)
def test_64_bit_integers_are_compared_and_clamped(gl_ctx, body, wanted):
    assert wide(gl_ctx, body) == wanted


def test_64_bit_integers_outside_main(gl_ctx):
    before = """int64_t first(); int64_t low = clamp(data[0], 0L, 9L);
        int64_t high() { return clamp(first(), -2L, 9L); } int64_t first() { return -3L; }"""
    assert wide(gl_ctx, "a = low + high();", before) == [-2] * 3


def test_an_extension_for_them_may_be_missing(gl_ctx):
    text = "#extension GL_ARB_gpu_shader_int64 : enable\nlayout(local_size_x = 1) in;\n"
    text += "layout(std430) buffer X { int x; }; void main() { x = min(x, 3); }"
    gl_ctx.build(text).main.over(1)(x=(x := np.int32([4])))
    assert x[0] == 3


def test_a_shaders_own_overload_of_min_is_left_alone(gl_ctx):
    own = "struct S { int64_t a; }; S min(S s, S t) { return s.a < t.a ? s : t; }"
    assert wide(gl_ctx, "a = min(S(a), S(7L)).a;", own) == [-3, 5, 7]


def test_an_error_in_a_shader_that_is_edited_is_the_users_own(gl_ctx):
    with pytest.raises(BuildError, match="typo") as raised:
        wide(gl_ctx, "a = clamp(a, 0L, typo);")
    assert "clraw_" not in raised.value.log


USE = "v[x[0]] = v[x[1]]; x[0] = int(v[x[2]]{});"


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("", "float v[1000000];" + USE.format("")),
        ("#define N (1 << 10)", "const int m = N * 2; float u, v[m][N];" + USE.format("[0]")),
        ("const int N = int(pow(10.0, 6.0));", "float v[N];" + USE.format("")),
        ("vec4 v[100000];", USE.format(".x")),
        ("struct S { mat4 m[100]; };", "S v[100];" + USE.format(".m[x[0]][0].x")),
        ("void f() { int v[50000]; " + USE.format("") + " } void g() { f(); f(); }", "g();"),
        ("", "switch (x[0]) { case 0: int v[1000000];" + USE.format("") + "}"),
    ],
)
def test_private_arrays_that_llvmpipe_has_no_room_for(gl_ctx, before, body):
    if "llvmpipe" not in gl_ctx.device.name:
        pytest.skip("this driver has no such limit")
    kernel = shader(gl_ctx, f"layout(std430) buffer X {{ int x[]; }};\n{before}", body)
    with pytest.raises(ValueError, match=r"kernel 'main' has \w+ bytes of local arrays"):
        kernel.over(1)


def test_private_arrays_count_only_where_they_are_used(gl_ctx):
    before = """layout(std430, binding = 0) buffer X { int x[]; };
        const int N = 1000000; float idle[N]; void unused() { float v[N]; v[x[0]] = 1.0; }"""
    body = "const int N = int(sqrt(20.0)); int v[N]; v[x[1]] = 7;" + USE.format("")
    shader(gl_ctx, before, body).over(1)(x := np.int32([2, 1, 2]))
    assert x[0] == 7


def test_private_arrays_that_grow_with_a_launchs_sizes(gl_ctx):
    if "llvmpipe" not in gl_ctx.device.name:
        pytest.skip("this driver has no such limit")
    kernel = gl_ctx.build(f"""layout(std430, binding = 0) buffer X {{ int x[]; }};
        shared float tile[];
        void main() {{
            int v[gl_WorkGroupSize.x * uint(tile.length())]; v[x[1]] = 7; {USE.format("")}
        }}""").main
    kernel.over(1, 1)(x := np.int32([2, 1, 2]), tile=Local(4, f32))
    assert x[0] == 7
    with pytest.raises(ValueError, match="bytes of local arrays"):
        kernel.over(128, 128)(x, tile=Local(4096, f32))
