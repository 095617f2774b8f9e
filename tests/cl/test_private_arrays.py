"""A hand-written kernel's private arrays never overflow the stack of a CPU driver's thread."""

import numpy as np
import pytest

from clraw import i32

USE = (
    "a[o[0]] = get_global_id(0); barrier(CLK_GLOBAL_MEM_FENCE); o[1 + get_global_id(0)] = a[o[0]];"
)
HEAD = "kernel void k(global int *o)"
# Each has 80,000 bytes in `a`.
SOURCES = {
    "plain": f"{HEAD} {{ int a[20000]; {USE} }}",
    "second": f"{HEAD} {{ private unsigned int b[2] = {{1, 2}}, a[200 * 100]; {USE} }}",
    "macro": f"#define TABLE(name, n) int name[n]\n{HEAD} {{ TABLE(a, 20000); {USE} }}",
    "chosen": f"#if 1\n#define N 20000\n#else\n#define N 1\n#endif\n{HEAD} {{ int a[N]; {USE} }}",
    "option": f"typedef int T; {HEAD} {{ T a[GIVEN + 1]; {USE} }}",
    "struct": f"struct S {{ int a[20000]; }}; {HEAD} {{ struct S s; {USE.replace('a[', 's.a[')} }}",
    "aligned": f"{HEAD} {{ int __attribute__((aligned(16))) a[20000]; {USE} }}",
    "union": f"union U {{ int a[20000]; }}; {HEAD} {{ union U s; {USE.replace('a[', 's.a[')} }}",
    "inner": f"{HEAD} {{ if (o) {{ typedef int Row[20000]; Row a; {USE} }} }}",
    "helper": f"void f(global int *o) {{ int a[20000]; {USE} }} {HEAD} {{ f(o); }}",
}


@pytest.fixture
def ctx(cl_ctx):
    if cl_ctx.device.kind != "cpu" or "Oclgrind" in cl_ctx.device.name:
        pytest.skip("this driver keeps private arrays on no stack")
    return cl_ctx


def check_ids(kernel, size=8192, group=None):
    out = np.zeros(1 + size, np.int32)
    kernel.over(size, group)(out)
    assert out[1:].tolist() == list(range(size))


@pytest.mark.parametrize("name", SOURCES)
def test_large_arrays_run_in_smaller_groups(ctx, name):
    check_ids(ctx.build(SOURCES[name], options="-DGIVEN=19999").k)


def test_linked_and_saved_programs_run_in_smaller_groups(ctx, tmp_path):
    helper = f"enum {{ N = 20000 }}; void f(global int *o) {{ int a[N]; {USE} }}"
    parts = helper, f"void f(global int *o); {HEAD} {{ f(o); }}"
    ctx.link(map(ctx.compile, parts)).save(tmp_path / "linked.clraw")
    check_ids(ctx.load(tmp_path / "linked.clraw").k, size=3 * 2048)


def test_a_group_is_refused_only_for_the_kernel_that_has_the_arrays(ctx):
    if not ctx.device._is_pocl:
        pytest.skip("only PoCL keeps a whole group's arrays on one stack")
    other = f"kernel void tiled(global int *o) {{ local int t[20000]; int a[2]; {USE} }}"
    program = ctx.build(SOURCES["plain"] + other)
    with pytest.raises(ValueError, match=r"80000 bytes of local arrays.* those of \d+ in a group"):
        program.k.over(4096, 4096)
    check_ids(program.tiled, group=4096)


@pytest.mark.parametrize(
    "declared",
    [
        "float /* scratch */ t[4000000];",
        "enum { M = 2000, N = M * M }; float t[N];",
        "const int m = 2000, i = get_global_id(0); const int n = m * m; float t[n];",
        "{ enum { BIG = 1 }; } float t[BIG];",
        "enum { N = 1 }; { enum { N = 4000000 }; float t[N]; }",
        "typedef struct { float x, y; } P; P t[2000000];",
        "struct { float x[4000000]; }t;",
        "float*t[2000000];",
        "int i = helper(o), t[BIG + 0] = {i};",
        "local int tile[4]; char t[sizeof tile / sizeof tile[0] * BIG];",
        "__typeof__(*(o + 1) + 0) t[BIG];",
        "float NAMED(t);",
        "typedef struct { float x[2000000]; } Half; Half t[] = {{{0}}, {{1}}};",
    ],
)
def test_a_size_is_found_however_it_is_written(ctx, declared):
    if not ctx.device._is_pocl:
        pytest.skip("this driver reports the size itself")
    before = "enum { BIG = 4000000 }; int helper(global int *o) { return *o; }"
    source = f"#define NAMED(n) n##_x[BIG]\n{before} {HEAD} {{ {declared} }}"
    with pytest.raises(ValueError, match="has 16000000 bytes of local arrays"):
        ctx.build(source).k.over(1)


def test_an_array_that_fits_no_group_is_refused(ctx):
    kernel = ctx.build(SOURCES["plain"].replace("20000", "100000000")).k
    with pytest.raises(ValueError, match="400000000 bytes of local arrays in each work-item"):
        kernel.over(1)(ctx.zeros(2, i32))
