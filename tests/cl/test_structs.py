"""The members of hand-written OpenCL structs, of which drivers report nothing."""

import numpy as np
import pytest

from clraw import BuildError, Struct, f32, i8, i16, i32, u8, u16, u32, u64, vec, void

SOURCE = """
#define real float
#define HEADER int id;
#define FIELD(name) float name
#define TWO int hidden; int
#define SECRET(name) typedef struct { int x; } name;
enum { N = 3 };
typedef float row[2];
typedef struct later later_t;
int helper(void) { struct tagged { char shadow; } s = {'}'}; return s.shadow; }

typedef struct { int count; /* }; */ real weight; } item;
struct tagged { unsigned char a, b[N]; const unsigned long int c; signed char d; };
struct later { float3 pos; item items[2]; struct { ushort u; } inner; row grid[N + 1]; };
typedef item also_item;
typedef global item *items;
typedef struct __attribute__((packed)) { uchar a; uint b; } tight;
typedef struct { uchar a; int b __attribute__((aligned(16))); } __attribute__((aligned(64))) wide;
typedef struct { enum { DOWN = -1, UP } way; } turn;

typedef union { int i; float f; } either;
typedef struct { int kind; either value; } with_union;
typedef struct { int kind; union { int i; struct { short low, high; }; }; } with_nameless;
typedef struct { char a; struct { char b; float c; }; } with_inner;
typedef union { struct { float x, y; }; struct { float re, im; }; } cfloat;
typedef struct { int size; float data[]; } with_tail;
typedef struct { int size; global int *data; } with_pointer;
typedef struct { int (a); int b; _Static_assert(1, "; }"); } with_assert;
struct hidden;
struct float2 { char tag; };
typedef struct { float2 v; } not_the_tag;
typedef struct { int operator, using; int template; int local_, extension; float mutable; } words;
#pragma clang diagnostic ignored "-Wtypedef-redefinition"
typedef struct twice twice;
typedef struct twice { int a; } twice;
#ifdef __cplusplus
extern "C" {
#endif
#define ALIGNED __attribute__((aligned(8)))
typedef struct ALIGNED { int a;
#ifdef __cplusplus
    guarded() {}
#endif
} ALIGNED guarded;
#ifdef __cplusplus
}
#endif
#pragma pack(push, 1)
int packed_too(void) { return 1; }
typedef struct { uchar a; uint b; } by_pragma;
#pragma pack(pop)
int not_packed(void) { return 1; }
typedef struct { uchar a; uint b; } after_pragma;
#if __OPENCL_VERSION__ >= 120 && defined(CLK_LOCAL_MEM_FENCE) && __has_attribute(packed)
typedef struct { float yes; } by_device;
#else
typedef struct { int no; } by_device;
#endif
typedef struct { HEADER float x; } with_header;
typedef struct { int id; FIELD(x); } with_call;
typedef struct { TWO x; int y; } with_two;
typedef struct { int a;
#if 0
    int b;
#endif
} with_condition;
#if 0
typedef struct { int a; } chosen;
#else
typedef struct { int b; } chosen;
#endif
typedef struct { int old; } renamed;
#define old new
SECRET(secret)
"""
ITEM = Struct("item", count=i32, weight=f32)
INNER = Struct("inner", u=u16)
KNOWN = {
    "item": ITEM,
    "also_item": ITEM,
    "items": ITEM,
    "struct tagged": Struct("tagged", a=u8, b=(u8, 3), c=u64, d=i8),
    "later_t": Struct("later", pos=vec(f32, 3), items=(ITEM, 2), inner=INNER, grid=((f32, 2), 4)),
    "tight": np.dtype([("a", u8), ("b", u32)]),
    "wide": np.dtype(
        {"names": ["a", "b"], "formats": [u8, i32], "offsets": [0, 16], "itemsize": 64}
    ),
    "turn": Struct("turn", way=i32),
    "with_inner": np.dtype({"names": [*"abc"], "formats": [i8, i8, f32], "offsets": [0, 4, 8]}),
    "with_assert": Struct("with_assert", a=i32, b=i32),
    "guarded": np.dtype({"names": ["a"], "formats": [i32], "itemsize": 8}),
    "by_pragma": np.dtype([("a", u8), ("b", u32)]),
    "after_pragma": Struct("after_pragma", a=u8, b=u32),
    "by_device": Struct("by_device", yes=f32),
    "with_header": Struct("with_header", id=i32, x=f32),
    "with_call": Struct("with_call", id=i32, x=f32),
    "with_two": Struct("with_two", hidden=i32, x=i32, y=i32),
    "with_condition": Struct("with_condition", a=i32),
    "chosen": Struct("chosen", b=i32),
    "renamed": Struct("renamed", old=i32),
    "twice": Struct("twice", a=i32),
    "words": np.dtype(
        {
            "names": ["operator", "using", "template", "local_", "extension", "mutable"],
            "formats": [i32] * 5 + [f32],
            "offsets": [0, 4, 8, 12, 16, 20],
        }
    ),
    "not_the_tag": Struct("not_the_tag", v=vec(f32, 2)),
    "secret": Struct("secret", x=i32),
}
UNKNOWN = {
    "with_pointer": "data.*it is a pointer",
    "struct hidden": "without its members",
}


@pytest.fixture(scope="module")
def dtypes(cl_ctx):
    names = [*KNOWN, *UNKNOWN, "with_nameless"]
    texts = (name if name == "items" else f"global {name} *" for name in names)
    declared = ", ".join(f"{text} p{index}" for index, text in enumerate(texts))
    params = cl_ctx.build(f"{SOURCE} kernel void f({declared}) {{}}").f.params
    return {name: param.dtype for name, param in zip(names, params, strict=True)}


@pytest.mark.parametrize("name", KNOWN)
def test_members_are_found(dtypes, name):
    assert dtypes[name] == KNOWN[name]


def test_anonymous_members_have_their_offsets(dtypes):
    wanted = ("kind", i32, 0), ("i", i32, 4), ("low", i16, 4), ("high", i16, 6)
    assert dtypes["with_nameless"].fields == wanted


@pytest.mark.parametrize("name", UNKNOWN)
def test_an_unknown_type_takes_only_untyped_bytes(cl_ctx, name):
    kernel = cl_ctx.build(f"{SOURCE} kernel void f(global {name} *a, item b) {{}}").f
    data = cl_ctx.zeros(4, i32)
    with pytest.raises(TypeError, match=UNKNOWN[name]):
        kernel.over(1)(data, {"count": 1, "weight": 2})
    kernel.over(1)(data.view(void), {"count": 1, "weight": 2})


def test_a_bit_field_is_unknown(cl_ctx):
    source = """#pragma OPENCL EXTENSION __cl_clang_bitfields : enable
        typedef struct { int size; struct { uint flag : 1; } bits; } with_bits;
        kernel void f(global with_bits *a) {}"""
    try:
        kernel = cl_ctx.build(source).f
    except BuildError:
        pytest.skip("this compiler has no bit-fields")
    with pytest.raises(TypeError, match=r"bits\.flag.*it is a bit-field"):
        kernel.over(1)(np.zeros(2, i32))


@pytest.fixture(scope="module")
def prog(cl_ctx):
    return cl_ctx.build(f"""{SOURCE}
        kernel void store(global item *to, item given) {{ *to = given; }}
        kernel void open(global int *to, with_union given) {{ *to = given.value.i; }}
        kernel void add(global cfloat *a, cfloat z) {{ a->re += z.x; a->im += z.y; }}""")


def record(*fields):
    return np.array((1, 2), list(fields))[()]


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ({"weight": 2, "count": 1}, (1, 2)),
        (record(("n", "i4"), ("w", "f4")), (1, 2)),
        (record(("n", ">i4"), ("weight", ">f4")), (1, 2)),
        (record(("weight", "f4"), ("count", "i4")), (2, 1)),
    ],
)
def test_by_value_goes_by_name_or_by_bytes_that_line_up(prog, given, wanted):
    to = np.zeros(1, [("other", "i4"), ("names", "f4")])
    prog.store.over(1)(to, given)
    assert to.tolist() == [wanted]


@pytest.mark.parametrize(
    "wrong",
    [
        record(("a", "f4"), ("b", "f4")),
        record(("count", "i4"), ("weight", "i4")),
        record(("weight", "i4"), ("count", "f4")),
    ],
)
def test_the_right_size_with_wrong_types_is_refused(cl_ctx, prog, wrong):
    with pytest.raises(
        TypeError, match=r"'given' needs item \(count: int32, weight: float32\).*mapping"
    ):
        prog.store.over(1)(cl_ctx.zeros(1, ITEM), wrong)
    with pytest.raises(TypeError, match=r"'to' needs \w+ as \w+ at byte"):
        prog.store.over(1)(np.array([wrong]), {"count": 1, "weight": 2})


def test_a_union_takes_one_of_its_members(prog):
    to = np.zeros(1, i32)
    prog.open.over(1)(to, record(("a", "i4"), ("b", "i4")))
    assert to.tolist() == [2]
    prog.open.over(1)(to, {"kind": 1, "value": {"f": 1}})
    assert to.view(f32).tolist() == [1]
    with pytest.raises(TypeError, match="given"):
        prog.open.over(1)(to, record(("a", "i4"), ("b", "u4")))


def test_a_union_of_two_floats_takes_complex_numbers(prog):
    data = np.complex64([1j])
    prog.add.over(1)(data, 2 + 3j)
    assert data.tolist() == [2 + 4j]
    with pytest.raises(TypeError, match="complex128"):
        prog.add.over(1)(np.complex128([1j]), 1j)


def test_the_driver_decides_where_it_takes_another_branch(cl_ctx, monkeypatch):
    preprocessor = cl_ctx._compiler.preprocessor
    monkeypatch.setattr(
        preprocessor, "run", lambda text, _, run=preprocessor.run: run(text, "-DOURS=1")
    )
    source = """
        #if OURS
        typedef int real;
        typedef struct { int a; float b; } swapped;
        typedef struct { int a; } longer;
        typedef struct { int a; } other;
        #else
        typedef float real;
        typedef struct { float b; int a; } swapped;
        typedef struct { int a, b; } longer;
        typedef struct { int z; } other;
        #endif
        kernel void f(real a, swapped b, longer c, other d) {}"""
    real, swapped, *unknown = (p.dtype for p in cl_ctx.build(source, options="-DOURS=0").f.params)
    assert (real, swapped.fields) == (f32, (("a", i32, 4), ("b", f32, 0)))
    assert all("compiler" in dtype.reason for dtype in unknown)


def test_a_part_whose_macro_calls_another_part(cl_ctx):
    caller = """typedef struct { int a; } S; int get(void);
        #define KERNEL(name) kernel void name(global S *s) { s->a = get(); }
        KERNEL(f)"""
    program = cl_ctx.link(map(cl_ctx.compile, [caller, "int get(void) { return 1; }"]))
    assert program.f.params[0].dtype == Struct("S", a=i32)


def test_a_struct_may_end_in_an_array_of_any_length(cl_ctx):
    if "llvmpipe" in cl_ctx.device.name:
        pytest.skip("rusticl's compiler ends the process")
    prog = cl_ctx.build(
        SOURCE + "kernel void last(global with_tail *a) { a->data[a->size - 1] = 5; }"
    )
    data = np.array([(3, [0, 0, 0])], [("size", "i4"), ("data", "f4", 3)])
    prog.last.over(1)(data)
    assert data["data"].tolist() == [[0, 0, 5]]
    with pytest.raises(TypeError, match="float32"):
        prog.last.over(1)(data.astype([("size", "i4"), ("data", "i4", 3)]))
    with pytest.raises(TypeError, match=r"one NumPy record .*float32\[n\].*Keep a converted copy"):
        prog.last.over(1)(np.ones(4, i32))
    followed = cl_ctx.buffer(
        np.array([(2, [1, 1])], [("size", "i4"), ("data", "f4", 2)]), prog.last.params[0].dtype
    )
    prog.last.over(1)(followed)
    assert followed.numpy()["data"].tolist() == [1, 5]
