"""The members of hand-written OpenCL structs, of which drivers report nothing."""

import json

import numpy as np
import pytest

from clraw import Struct, f32, i8, i32, u8, u16, u32, u64, vec
from clraw.cl._backend import compiler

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
typedef struct { int kind; union { int i; float f; }; } with_nameless;
typedef struct { int size; global int *data; } with_pointer;
typedef struct { int size; float data[]; } with_tail;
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
}
SIZES = {
    **dict.fromkeys(["either", "with_tail", "with_condition", "chosen", "secret"], 4),
    **dict.fromkeys(["with_union", "with_nameless", "with_header", "with_call"], 8),
    "with_two": 12,
    "with_pointer": 16,
}


@pytest.fixture(scope="module")
def dtypes(cl_ctx):
    names = [*KNOWN, *SIZES]
    texts = (name if name == "items" else f"global {name} *" for name in names)
    declared = ", ".join(f"{text} p{index}" for index, text in enumerate(texts))
    params = cl_ctx.build(f"{SOURCE} kernel void f({declared}) {{}}").f.params
    return {name: param.dtype for name, param in zip(names, params, strict=True)}


@pytest.mark.parametrize("name", KNOWN)
def test_members_are_found(dtypes, name):
    assert dtypes[name] == KNOWN[name]


@pytest.mark.parametrize("name", SIZES)
def test_only_the_size_is_known(dtypes, name):
    assert (dtypes[name].itemsize, dtypes[name].fields) == (SIZES[name], ())


def test_a_struct_that_spoils_the_probe_spoils_no_other(cl_ctx):
    params = cl_ctx.build(f"{SOURCE} kernel void f(renamed a, item b) {{}}").f.params
    assert (params[0].dtype.itemsize, params[0].dtype.fields, params[1].dtype) == (4, (), ITEM)


def test_what_the_probe_finds_is_plain_data(cl_ctx, monkeypatch):
    resolve = compiler.resolve_typedefs
    monkeypatch.setattr(
        compiler, "resolve_typedefs", lambda *a: json.loads(json.dumps(resolve(*a)))
    )
    kernel = cl_ctx.build(f"{SOURCE} kernel void f(later_t a) {{}}", options="-Werror").f
    assert kernel.params[0].dtype == KNOWN["later_t"]


@pytest.fixture(scope="module")
def prog(cl_ctx):
    return cl_ctx.build(f"""{SOURCE}
        kernel void store(global item *to, item given) {{ *to = given; }}
        kernel void open(global int *to, with_union given) {{ *to = given.value.i; }}""")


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


def test_unknown_members_take_a_record_and_no_mapping(prog):
    to = np.zeros(1, i32)
    prog.open.over(1)(to, record(("a", "i4"), ("b", "i4")))
    assert to.tolist() == [2]
    with pytest.raises(TypeError, match="8 bytes for with_union, whose members are unknown"):
        prog.open.over(1)(to, {"kind": 1, "value": 2})
