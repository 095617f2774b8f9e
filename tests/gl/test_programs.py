"""Texts of several kernels, with no #version, or with sizes that come at launch."""

import ctypes

import numpy as np
import pytest
from gl.helpers import DOUBLE, params_of

from clraw import BuildError, Local, Unsupported, f32, gl, i32, vec
from clraw.api import egl

NEGATE = DOUBLE.replace("*= 2", "*= -1")
BOTH = f"{DOUBLE}// end of kernel double\n{NEGATE}// end of kernel negate\n"
SIZES = """
layout(std430, binding = 0) buffer Sizes { int sizes[4]; };
shared float tile[];
void main() { tile[0] = 1.0; sizes = int[](int(gl_WorkGroupSize.x), int(gl_WorkGroupSize.y),
                                           int(gl_WorkGroupSize.z), tile.length()); }
"""
REVERSE = """
layout(std430, binding = 0) buffer Rows { vec4 rows[]; };
shared vec4 tile[];
void main() {
    tile[gl_LocalInvocationID.x] = rows[gl_GlobalInvocationID.x];
    barrier();
    rows[gl_GlobalInvocationID.x] = tile[gl_WorkGroupSize.x - 1u - gl_LocalInvocationID.x];
}
"""


def version_of(ctx):
    return "#version 310 es\n" if ctx.device.es else "#version 430 core\n"


@pytest.mark.parametrize("has_versions", [False, True])
def test_several_kernels_in_one_text(gl_ctx, has_versions):
    text = BOTH.replace("layout(local", version_of(gl_ctx) * has_versions + "layout(local")
    program, numbers = gl_ctx.build(text), np.int32([1, 2])
    assert list(program) == ["double", "negate"]
    program.double.over(2)(numbers)
    program["negate"].over(1)(numbers)
    assert numbers.tolist() == [-2, 4]


def test_an_error_in_a_later_kernel_has_its_line_in_the_whole_text(gl_ctx):
    with pytest.raises(BuildError) as raised:
        gl_ctx.build(BOTH.replace("*= -1", "*= typo"))
    assert raised.value.diagnostics[0].line == 9


@pytest.mark.parametrize(
    "start",
    [
        "// #version 100\n",
        "/* a\nb */ ",
        "#define UNUSED\n",
        "#extension all : warn\n",
        "\n\n{}",
        "// a\n{}",
    ],
)
def test_a_version_is_supplied_only_where_there_is_none(gl_ctx, start):
    numbers = np.int32([4])
    gl_ctx.build(start.format(version_of(gl_ctx)) + DOUBLE).main.over(1)(numbers)
    assert numbers[0] == 8


@pytest.mark.parametrize("text", ["", "layout(local_size_x = 1) in;", "#version 100\n" + DOUBLE])
def test_what_is_no_compute_shader_is_a_build_error(gl_ctx, text):
    with pytest.raises(BuildError):
        gl_ctx.build(text)


@pytest.mark.fault
def test_flags_and_offsets_are_unsupported(gl_ctx):
    with pytest.raises(Unsupported, match="defines="):
        gl_ctx.build(DOUBLE, options="-DN=1")
    with pytest.raises(Unsupported, match="offset="):
        gl_ctx.build(DOUBLE).main.over(1, offset=1)


@pytest.mark.parametrize("group", [(1, 1, 1), (5, 1, 1), (2, 3, 4)])
def test_sizes_come_from_the_launch(gl_ctx, group):
    kernel, sizes = gl_ctx.build(SIZES).main, np.zeros(4, np.int32)
    assert (params_of(kernel)["tile"].kind, params_of(kernel)["tile"].dtype) == ("local", f32)
    kernel.over(group, group)(sizes, tile=Local((3, 7), f32))
    assert sizes.tolist() == [*group, 21]


def test_a_shader_with_no_local_size_needs_a_group(gl_ctx):
    with pytest.raises(ValueError, match="group="):
        gl_ctx.build(SIZES).main.over(4)


@pytest.mark.parametrize("tile", [Local(3, vec(f32, 4)), Local(12, f32)])
def test_shared_vectors(gl_ctx, tile):
    rows = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    wanted = rows[:, ::-1].tolist()
    gl_ctx.build(REVERSE).main.over(6, 3)(rows, tile=tile)
    assert rows.tolist() == wanted


def test_each_variant_is_compiled_once(gl_ctx):
    compiled, prototype = [], ctypes.CFUNCTYPE(None, ctypes.c_uint)
    compile_shader = prototype(egl.get_proc_address("glCompileShader"))
    counting = prototype(lambda shader: compiled.append(compile_shader(shader)))

    def lookup(name):
        return counting if name == "glCompileShader" else egl.get_proc_address(name)

    with gl.Context(es=gl_ctx.device.es, get_proc_address=lookup) as ctx:
        kernel, sizes = ctx.build(SIZES).main, ctx.zeros(4, i32)
        compiled.clear()
        for size in (6, 12, 18):
            for group, length in [(2, 8), (3, 8), (2, 9), ((2, 1), 8)]:
                kernel.over((size, 1) if group == (2, 1) else size, group)(
                    sizes, tile=Local(length, f32)
                )
                assert sizes.tolist()[::3] == [np.prod(group), length]
    assert len(compiled) == 3


def test_each_variant_has_its_own_uniforms(gl_ctx):
    kernel = gl_ctx.build("""
        layout(std430, binding = 0) buffer O { int o; };
        uniform int value;
        void main() { o = gl_WorkGroupSize.x > 2u && gl_WorkGroupSize.x < 8u ? value : -1; }
    """).main
    out = np.int32([0])
    for group, value, wanted in [(3, 5, 5), (4, 5, 5), (2, 5, -1), (3, 6, 6), (4, 5, 5)]:
        kernel.over(group, group)(out, value=value)
        assert out[0] == wanted
