"""An image is followed through functions and macros to the calls that read or write it."""

import re

import numpy as np
import pytest

import clraw
from clraw import f32, i32, u32, void

HELPERS = """
#ifdef __cplusplus
extern "C" {
#endif
#define AT (int2)(0, 0)
#define READ(kind, image) read_image##kind((image), AT).x
#define OVERLOAD __attribute__((overloadable))
typedef struct { int a; } Pair;
uint inner(int unused, read_only image2d_t from) { return read_imageui(from, AT).x; }
uint outer(read_only image2d_t other, read_only image2d_t a) { return inner(0, a); }
OVERLOAD int pick(read_only image2d_t a, float4 like) { return READ(f, a); }
OVERLOAD int pick(read_only image2d_t a, int4 like) { return READ(i, a); }
OVERLOAD int pick(read_only image2d_t a) { return READ(ui, a); }
OVERLOAD int pick(read_only image3d_t a) { return read_imagef(a, (int4)0).x; }
OVERLOAD int pick(float a) { return a; }
#ifdef __cplusplus
}
#endif
"""
USES = {
    "*y = outer(b, a);": u32,
    "*y = outer(a, b) + get_image_width(a);": void,
    "*y = READ(i, a);": i32,
    "Pair p = {1}; (void)a; *y = p.a;": void,
    "\n#if 0\n*y = READ(f, a);\n#else\n*y = READ(ui, a);\n#endif\n": u32,
    "*y = get_image_channel_data_type(a) == CLK_UNORM_INT8 ? READ(f, a) : inner(0, a);": void,
    "*y = get_image_channel_data_type(a) + inner(0, a);": u32,
    "*y = pick(a);": u32,
    "*y = pick(a, (int4)(0));": i32,
    "float4 like = 0; *y = pick(a, like);": f32,
    "*y = pick(a, convert_int4(read_imagef(b, AT)));": i32,
}
HEAD = "kernel void {}(global uint *y, read_only image2d_t a, read_only image2d_t b)"
PIXEL = np.full((1, 1, 4), 200, "uint8")


@pytest.fixture(scope="module")
def prog(cl_ctx):
    bodies = [*USES, "*y = *y ? READ(f, a) : inner(0, a);"]
    kernels = (f"{HEAD.format(f'k{n}')} {{ {body} }}\n" for n, body in enumerate(bodies))
    return cl_ctx.build(HELPERS + "".join(kernels))


def result_of(kernel, image):
    y = np.zeros(1, u32)
    kernel.over(1)(y, image, np.zeros((1, 1, 4), f32))
    return y[0]


@pytest.mark.parametrize(("number", "body"), list(enumerate(USES)))
def test_the_type_of_a_channel(prog, number, body):
    assert prog[f"k{number}"].params[1].dtype is USES[body]


def test_a_host_array_gets_the_format_that_a_helper_reads(prog):
    assert result_of(prog.k0, PIXEL) == 200


def test_a_helper_may_be_in_another_part(cl_ctx):
    if "llvmpipe" in cl_ctx.device.name:
        pytest.skip("rusticl gives these parts two versions of SPIR-V, which it cannot link")
    helper = "uint get(read_only image2d_t a) { return read_imageui(a, (int2)0).x; }"
    caller = f"uint get(read_only image2d_t); {HEAD.format('k')} {{ *y = get(a); }}"
    assert result_of(cl_ctx.link(map(cl_ctx.compile, [caller, helper])).k, PIXEL) == 200


def test_a_format_is_not_guessed_where_the_uses_differ(cl_ctx, prog):
    kernel = prog[f"k{len(USES)}"]
    with pytest.raises(TypeError, match=r"ctx\.image"):
        result_of(kernel, PIXEL)
    with pytest.raises(TypeError, match="got rgba32i"):
        result_of(kernel, PIXEL.astype(i32))
    assert result_of(kernel, cl_ctx.image(PIXEL, format="rgba8ui")) == 200


def test_the_advice_for_another_type_works(cl_ctx, prog):
    advice = "ctx.image(array.astype(clraw.i32), 'rgba32i', kind='2d')"
    with pytest.raises(TypeError, match=re.escape(advice)):
        result_of(prog.k2, PIXEL)
    assert result_of(prog.k2, eval(advice, {"ctx": cl_ctx, "array": PIXEL, "clraw": clraw})) == 200


def test_a_format_is_not_guessed_for_a_binary(cl_ctx):
    source = f"{HEAD.format('k')} {{ *y = read_imageui(a, (int2)0).x; }}"
    kernel = cl_ctx.build_binary(cl_ctx.build(source).info()["binaries"][0]).k
    if kernel.params[1].kind != "image":
        pytest.skip("this driver reports no signatures for a binary")
    with pytest.raises(TypeError, match="no source"):
        result_of(kernel, PIXEL)
    assert result_of(kernel, cl_ctx.image(PIXEL, format="rgba8ui")) == 200
