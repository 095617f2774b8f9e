"""Signatures are checked through typedefs, which drivers report unresolved."""

import numpy as np
import pytest

import clraw
from clraw import f32, i8, i32, i64, u8, u16, u32, u64, vec, void

TYPEDEFS = """
typedef float real;
typedef real also_real;
typedef signed char tiny;
typedef unsigned short index_t;
typedef uchar4 colour;
typedef real real3 __attribute__((ext_vector_type(3)));
typedef const int fixed;
typedef global real *reals;
typedef global const long *longs;
typedef local int *scratch;
typedef enum { DOWN = -1, UP = 1 } direction;
enum mode { OFF, ON };
typedef struct { int count; float weight; } item;
struct pair { char a; long b; };
typedef union { int i; float4 f; } either;
struct hidden;
typedef image2d_t picture;
typedef sampler_t reader;
"""
# A parameter, then its kind, its dtype or its size, and whether it is writable.
PARAMS = {
    "real": ("value", f32, False),
    "also_real": ("value", f32, False),
    "tiny": ("value", i8, False),
    "signed char": ("value", i8, False),
    "index_t": ("value", u16, False),
    "unsigned": ("value", u32, False),
    "colour": ("value", vec(u8, 4), False),
    "real3": ("value", vec(f32, 3), False),
    "direction": ("value", i32, False),
    "enum mode": ("value", u32, False),
    "item": ("value", 8, False),
    "struct pair": ("value", 16, False),
    "either": ("value", 16, False),
    "global real *": ("buffer", f32, True),
    "global volatile tiny *restrict": ("buffer", i8, True),
    "constant colour *": ("buffer", vec(u8, 4), False),
    "global fixed *": ("buffer", i32, False),
    "reals": ("buffer", f32, True),
    "longs": ("buffer", i64, False),
    "global item *": ("buffer", 8, True),
    "global void *": ("buffer", void, True),
    "local real *": ("local", f32, True),
    "scratch": ("local", i32, True),
    "picture": ("image", void, False),
    "reader": ("sampler", void, False),
}


@pytest.fixture(scope="module")
def params(cl_ctx):
    declared = ", ".join(f"{text} p{index}" for index, text in enumerate(PARAMS))
    prog = cl_ctx.build(f"{TYPEDEFS} kernel void f({declared}) {{}}")
    assert list(prog) == ["f"]
    return dict(zip(PARAMS, prog.f.params, strict=True))


@pytest.mark.parametrize("text", PARAMS)
def test_what_a_parameter_stands_for(params, text):
    param, (_, wanted, _) = params[text], PARAMS[text]
    dtype = param.dtype.itemsize if isinstance(wanted, int) else param.dtype
    assert (param.kind, dtype, param.writable) == PARAMS[text]


@pytest.fixture(scope="module")
def typed(cl_ctx):
    return cl_ctx.build(f"""{TYPEDEFS}
        kernel void scale(reals a, real by, direction way) {{ a[0] *= by * way; }}
        kernel void add(global item *to, item more) {{
            to[1].count += more.count;
            to[1].weight += more.weight;
        }}
        kernel void peek(reals out, picture image, reader how) {{
            *out = read_imagef(image, how, (int2)(9, 9)).x;
        }}""")


@pytest.mark.fault
@pytest.mark.parametrize("two", [2, 2.0, np.int32(2), np.float64(2)])
def test_numbers_convert(typed, two):
    data = np.array([3], f32)
    typed.scale.over(1)(data, two, -1)
    assert data.tolist() == [-6]


@pytest.mark.fault
def test_data_of_another_type_is_refused(typed):
    with pytest.raises(TypeError, match="needs float32 data, got float64"):
        typed.scale.over(1)(np.ones(1), 2, 1)


@pytest.mark.fault
def test_structs_by_value_and_by_pointer(typed):
    items = np.array([(1, 0.5), (2, 1.5)], [("count", "i4"), ("weight", "f4")])
    typed.add.over(1)(items, items[0])
    assert items.tolist() == [(1, 0.5), (3, 2.0)]
    wide = items.astype([("count", "i8"), ("weight", "f8")])
    for args in ((wide, items[0]), (items, wide[0]), (items, bytes(16))):
        with pytest.raises(TypeError, match=r"8 bytes.*16 bytes"):
            typed.add.over(1)(*args)


def test_images_and_samplers(cl_ctx, typed):
    out, pixels = np.zeros(1, f32), np.full((2, 2, 4), 5, f32)
    typed.peek.over(1)(out, cl_ctx.image(pixels), clraw.Sampler())
    assert out.tolist() == [5]
    with pytest.raises(TypeError, match="needs a 2D image"):
        typed.peek.over(1)(out, cl_ctx.image(pixels[None], ndim=3), clraw.Sampler())


def test_a_written_image(cl_ctx):
    source = """typedef write_only image2d_t canvas;
        kernel void paint(canvas to) { write_imagef(to, (int2)(0, 0), (float4)(7)); }"""
    if "NVIDIA" in cl_ctx.device.vendor:  # whose compiler loses an access qualifier in a typedef
        with pytest.raises(clraw.BuildError, match="image type"):
            cl_ctx.build(source)
        return
    image = cl_ctx.empty_image((1, 1), "rgba32f")
    cl_ctx.build(source).paint.over(image)(image)
    assert image.tolist() == [[[7] * 4]]


def test_a_macro_may_declare_a_sampler_through_a_typedef(cl_ctx):
    source = f"""{TYPEDEFS} #define HOW(name) reader name
        kernel void peek(reals out, picture image, HOW(how), int reader_) {{
            *out = read_imagef(image, how, (int2)(9, 9)).x;
        }}"""
    out = np.zeros(1, f32)
    cl_ctx.build(source).peek.over(1)(out, np.full((2, 2, 4), 5, f32), clraw.Sampler(), 0)
    assert out.tolist() == [5]


@pytest.mark.parametrize(
    ("declared", "dtype"),
    [
        ("typedef void T;", void),
        ("#if 1\ntypedef half T;\n#endif", clraw.f16),
        ("typedef size_t T;", u64),
        ("typedef long unsigned int T;", u64),
        ("typedef float __attribute__((ext_vector_type(4))) T;", vec(f32, 4)),
        ("typedef __typeof__(1.0f + 1) T;", f32),
        (
            "struct step { int a; };\n#define T struct step",
            clraw.Struct("T", a=i32),
        ),  # which PoCL renames
        ("struct T { char a; }; typedef int U, T;", i32),
        ("void g(void) { typedef long T; } typedef int T;", i32),
    ],
)
def test_other_spellings(cl_ctx, declared, dtype):
    kernel = cl_ctx.build(f"{declared}\nkernel void f(global T *a) {{}}").f
    assert kernel.params[0].dtype == dtype


def test_defines_and_options_decide_a_typedef(cl_ctx):
    source = "typedef A a_t; typedef B b_t; kernel void f(a_t a, b_t b) {} // no last newline"
    kernel = cl_ctx.build(source, defines={"A": "long"}, options="-DB=uchar -Werror").f
    assert [param.dtype for param in kernel.params] == [i64, u8]


def test_building_does_not_wait_for_a_held_queue(cl_ctx, gate):
    cl_ctx.queue.barrier(after=gate)
    assert cl_ctx.build("typedef int n; kernel void f(n a) {}").f.params[0].dtype is i32


ARRAYS = """
typedef real row[2];
typedef row square[2];
typedef global real (*rows)[2];
typedef item two_items[2];
"""


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("global row *y", "y[1][1]"),
        ("global square *y", "y[0][1][1]"),
        ("rows y", "y[1][1]"),
        ("global float (*y)[2]", "y[1][1]"),
        ("global real y[][2][2]", "y[0][1][1]"),
    ],
)
def test_a_pointer_to_arrays_needs_their_scalar_in_whole_rows(cl_ctx, declared, value):
    source = f"{TYPEDEFS} {ARRAYS} kernel void f({declared}) {{ {value} = 5; }}"
    launch, data = cl_ctx.build(source).f.over(1), np.zeros((2, 2), f32)
    launch(data)
    assert data.tolist() == [[0, 0], [0, 5]]
    with pytest.raises(TypeError, match=r"needs float32.* data, got float64"):
        launch(np.zeros(4))
    with pytest.raises(TypeError, match="whole"):
        launch(np.zeros(5, f32))


def test_a_pointer_to_arrays_of_structs_takes_those_structs(cl_ctx):
    source = f"{TYPEDEFS} {ARRAYS} kernel void f(global two_items *y) {{ y[0][1].weight = 5; }}"
    launch, items = cl_ctx.build(source).f.over(1), np.zeros(2, "i4, f4")
    launch(items)
    assert items.tolist() == [(0, 0), (0, 5)]
    with pytest.raises(TypeError, match="got float64"):
        launch(np.zeros(2))
