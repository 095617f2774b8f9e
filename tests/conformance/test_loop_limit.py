"""A hand-written kernel's loops give the right answer, or KernelError where llvmpipe cuts them."""

import numpy as np
import pytest

import clraw
from clraw import KernelError, Unsupported, i32
from clraw.cl._backend.building import binary_of

LONG, SHORT = 100_000, 60_000
ADD = "for (int k = 0; k < n; k++) s += x[k];"
LOOPS = {
    "for": ("", ADD),
    "while": ("", "int k = 0; while (k < n) s += x[k++];"),
    "do": ("", "int k = 0; do s += x[k]; while (++k < n);"),
    "endless": ("", "for (int k = 0;; k++) { if (k == n) { y[i] = s; return; } s += x[k]; }"),
    "nested": ("", "for (int j = 0; j < 100; j++) for (int k = 0; k < n / 100; k++) s += x[k];"),
    "macro": ("#define EACH(k, n) \\\n for (int k = 0; k < n; k++)", "EACH(k, n) s += x[k];"),
    "pasted": ("#define JOIN(a, b) a##b", ADD.replace("for", "JOIN(f, or)")),
    "helper": (
        "int count(int n, int step) { int s = 0; while (s < n) s += step; return s; }",
        "s = count(n, x[0]);",
    ),
}


def is_opencl(ctx):
    return isinstance(ctx, clraw.cl.Context)


def text_of(ctx, before, body, group=1):
    """The body is on the last line but one."""
    if is_opencl(ctx):
        head = "kernel void total(global int *y, global const int *x, int n) {"
        return f"{before}\n{head} int i = get_global_id(0), s = 0;\n{body}\ny[i] = s; }}"
    return f"""layout(local_size_x = {group}) in;
        layout(std430, binding = 0) buffer Y {{ int y[]; }};
        layout(std430, binding = 1) readonly buffer X {{ int x[]; }};
        layout(location = 2) uniform int n;\n{before}
        void main() {{ int i = int(gl_GlobalInvocationID.x), s = 0;\n{body}\ny[i] = s; }}"""


def only_kernel(program):
    [name] = program
    return program[name]


def total(kernel, n):
    y = np.zeros(1, np.int32)
    kernel.over(1)(y, np.ones(LONG, np.int32), n)
    return y[0]


def check_both_lengths(ctx, kernel):
    assert total(kernel, SHORT) == SHORT
    try:
        found = total(kernel, LONG)
    except KernelError as error:
        found = error
    assert found == LONG or ("llvmpipe" in ctx.device.name and "65535 turns" in str(found))
    assert total(kernel, SHORT) == SHORT
    return found


@pytest.mark.parametrize("loop", LOOPS)
def test_a_long_loop_is_right_or_reported(ctx, backend, loop):
    if (backend, loop) == ("gles", "pasted"):
        pytest.skip("GLES has no ##")
    check_both_lengths(ctx, only_kernel(ctx.build(text_of(ctx, *LOOPS[loop]))))


def test_a_file_and_its_saved_program_name_the_loops_line(ctx, tmp_path):
    path, text = tmp_path / f"total.{'cl' if is_opencl(ctx) else 'comp'}", text_of(ctx, "", ADD)
    path.write_text(text)
    (program := ctx.load(path)).save(tmp_path / "total.clraw")
    for made in (program, ctx.load(tmp_path / "total.clraw")):
        kernel = only_kernel(made)
        assert [param.name for param in kernel.params] == ["y", "x", "n"]
        if isinstance(error := check_both_lengths(ctx, kernel), KernelError):
            place = error.kernel, error.file, error.line, error.work_item
            assert place == (kernel.name, str(path), text.count("\n"), (0,))


def test_linked_parts_are_checked(cl_ctx):
    head = "uint count(uint n, uint step)"
    helper = f"{head} {{ uint s = 0; while (s < n) s += step; return s; }}"
    parts = helper, text_of(cl_ctx, f"{head};", "s = count(n, x[0]);")
    kernel = cl_ctx.link([cl_ctx.compile(part) for part in parts]).total
    check_both_lengths(cl_ctx, kernel)
    assert (kernel.function_name, kernel.num_args) == ("total", 3)


def test_a_binary_is_checked_and_so_is_its_saved_program(cl_ctx, tmp_path):
    [binary] = cl_ctx.build(text_of(cl_ctx, "", ADD)).info()["binaries"]
    (program := cl_ctx.build_binary(binary)).save(tmp_path / "total.clraw")
    for made in (program, cl_ctx.load(tmp_path / "total.clraw")):
        check_both_lengths(cl_ctx, only_kernel(made))


@pytest.mark.parametrize("loop", ["for", "do", "none"])
def test_another_librarys_binary_is_refused_only_for_a_loop(cl_ctx, loop):
    if "llvmpipe" not in cl_ctx.device.name:
        pytest.skip("this driver has no limit on loops")
    no_loop = "", "switch ((long)x[0]) { case 1: s = n; break; case 2: s = 1; case 9: s++; }"
    program = cl_ctx.build(text_of(cl_ctx, *LOOPS.get(loop, no_loop)))
    binary = binary_of(program._live())  # as the driver gives it to anyone
    if loop == "none":
        assert total(cl_ctx.build_binary(binary).total, LONG) == LONG
    else:
        with pytest.raises(Unsupported, match="a loop in <binary>"):
            cl_ctx.build_binary(binary)


def test_kernels_with_every_kind_of_parameter_still_build(cl_ctx):
    text = """struct Pair { int a, b; };
        typedef global float *Floats;
        kernel void all_kinds(read_only image2d_t image, sampler_t sampler, Floats y,
                              local int *tile, constant int *table, struct Pair pair, float3 v) {
            for (int k = pair.a; k < table[0]; k++) y[k] = v.x;
        }"""
    kinds = [param.kind for param in cl_ctx.build(text, options="-Werror").all_kinds.params]
    assert kinds == ["image", "sampler", "buffer", "local", "buffer", "value", "value"]


def test_a_loop_is_checked_in_every_variant_and_in_an_indirect_dispatch(gl_ctx):
    text = text_of(gl_ctx, "", ADD).replace("layout(local_size_x = 1) in;", "")
    kernel, y = gl_ctx.build(text).main, gl_ctx.zeros(3, i32)
    launch = kernel.over(groups=gl_ctx.buffer(np.uint32([1, 1, 1])), group=3)
    launch(y, x := gl_ctx.buffer(np.ones(LONG, np.int32)), SHORT)
    assert y.tolist() == [SHORT] * 3
    launch(y, x, LONG)
    if "llvmpipe" in gl_ctx.device.name:
        with pytest.raises(KernelError, match="65535 turns"):
            y.tolist()
    else:
        assert y.tolist() == [LONG] * 3


@pytest.mark.parametrize("group", [1, 3])
def test_a_loop_that_its_own_stores_end_is_not_reported(ctx, group):
    text = text_of(ctx, "", "while (y[i] < n) y[i] += x[0]; s = y[i];", group)
    y = np.zeros(6, np.int32)
    only_kernel(ctx.build(text)).over(6, group)(y, np.ones(1, np.int32), 3)
    assert y.tolist() == [3] * 6


@pytest.mark.parametrize(
    "search",
    [
        "int k = i; while (true) { s = x[k++]; if (s > n) break; }",
        "for (int k = i;; k++) { s = x[k]; if (s > n) break; }",
        "int k = i; do { s = x[k++]; } while (s <= n);",
        "int k = i; while ((s = x[k]) <= n) k++;",
    ],
)
def test_a_value_from_a_loop_that_neighbours_leave_later(ctx, search):
    x, y = np.int32([1, 2, 11, 3, 4, 5, 12, 13]), np.zeros(8, np.int32)
    only_kernel(ctx.build(text_of(ctx, "", search, 8))).over(8, 8)(y, x, 10)
    assert y.tolist() == [11, 11, 11, 12, 12, 12, 12, 13]


def test_a_median_by_insertion_sort(ctx):
    body = """int v[3]; v[0] = x[3 * i]; v[1] = x[3 * i + 1]; v[2] = x[3 * i + 2];
        for (int p = 1; p < 3; p++)
            for (int q = p; q > 0 && v[q - 1] > v[q]; q--) {
                int lower = v[q], higher = v[q - 1];
                v[q - 1] = lower;
                v[q] = higher;
            }
        s = x[3 * i] - v[1] != n ? v[1] : x[3 * i];"""
    x, y = np.random.default_rng(0).integers(0, 99, (16, 3), np.int32), np.zeros(16, np.int32)
    only_kernel(ctx.build(text_of(ctx, "", body, 8))).over(16)(y, x, 0)
    assert y.tolist() == np.median(x, 1).tolist()


def test_a_load_stays_before_its_barrier(ctx):
    wait = "barrier(CLK_LOCAL_MEM_FENCE)" if is_opencl(ctx) else "barrier()"
    body = f"""tile[i] = i; {wait}; int opposite = tile[31 - i]; {wait};
        y[i] = opposite; tile[i] = 0; {wait}; s = y[i] + tile[31 - i];"""
    before, inside = ("", "local int tile[32];") if is_opencl(ctx) else ("shared int tile[32];", "")
    y = np.zeros(32, np.int32)
    only_kernel(ctx.build(text_of(ctx, before, inside + body, 32))).over(32, 32)(y, y.copy(), 0)
    assert y.tolist() == list(range(32))[::-1]


BRANCHES = {
    "else if": ("{}", "if (i == {0}) y[at] = {0}; else "),
    "return": ("{}", "if (i == {0}) {{ y[at] = {0}; return; }}"),
    "switch": ("switch (i) {{ {} }}", "case {0}: y[at] = {0}; break;"),
    "macro": ("{}", "CASE({0}) "),
    "listed macro": ("\n#define EACH(X) {}\nEACH(CASE)", "X({0}) "),
}
MACROS = "#define IS(k) if (i == k)\n#define CASE(k) IS(k) \\\n y[at] = k; else"


@pytest.mark.parametrize("count", [70, 90])
@pytest.mark.parametrize("kind", BRANCHES)
def test_many_branches_are_right_or_refused(ctx, kind, count):
    whole, each = BRANCHES[kind]
    branches = whole.format("".join(map(each.format, range(count))))
    text = text_of(ctx, MACROS, f"int at = i * x[0]; {branches}; s = y[at];")
    if count > 80 and "llvmpipe" in ctx.device.name:
        with pytest.raises(Unsupported, match="branches more than 80 deep"):
            ctx.build(text)
    else:
        y = ctx.zeros(count, i32)
        only_kernel(ctx.build(text)).over(count)(y, np.ones(1, np.int32), 0)
        assert y.tolist() == list(range(count))


def test_branches_that_only_follow_each_other_are_not_refused(ctx):
    each = "if (i == {0}) s = {0}; s += (n > 0 ? 1 : 0); while (n > {0}) {{ if (s > 0) break; }}"
    y = ctx.zeros(90, i32)
    kernel = only_kernel(ctx.build(text_of(ctx, "", "".join(map(each.format, range(90))))))
    kernel.over(90)(y, np.ones(1, np.int32), 0)
    assert y.tolist() == list(range(90))
