"""Programs from source, from binaries and from linked parts."""

import numpy as np
import pytest
from support import output_of

import clraw
from clraw import cl, f32, i32, i64
from clraw.api import opencl as c
from clraw.cl._backend import building

STORE = "kernel void store(global int *out) { *out = VALUE; }"


def stored(prog):
    out = np.zeros(1, i32)
    prog.store.over(1)(out)
    return out[0]


def test_a_build_error_points_at_the_line(cl_ctx):
    with pytest.raises(clraw.BuildError) as caught:
        cl_ctx.build("kernel void f(global int *a) {\n  *a = nowhere;\n}", defines={"A": 1})
    first = caught.value.diagnostics[0]
    assert (first.line, first.column) == (2, 8)
    assert "nowhere" in first.message
    assert "nowhere" in caught.value.log
    assert "*a = nowhere;" in str(caught.value)


def test_options_reach_the_compiler(cl_ctx):
    options = "-cl-std=CL1.2 -D VALUE=__OPENCL_C_VERSION__"
    assert stored(cl_ctx.build(STORE, options=options)) == 120


def test_wrong_options_are_build_errors():
    code = """
        import clraw
        ctx = clraw.cl.Context()
        for options in ("-no-such-flag", "-D", "-w -I "):
            for build in (ctx.build, ctx.compile):
                try:
                    build("kernel void f(int a) {}", options=options)
                except clraw.BuildError as error:
                    print(options.strip() in str(error))
    """
    assert output_of(code).split() == ["True"] * 6


@pytest.mark.parametrize("options", [["-w", 1], None, "-w\0"])
def test_options_are_strings(cl_ctx, options):
    part = cl_ctx.compile(STORE, defines={"VALUE": 1})
    for build, what in ((cl_ctx.build, ""), (cl_ctx.compile, ""), (cl_ctx.link, [part])):
        with pytest.raises(TypeError, match="a str or a list of str"):
            build(what, options=options)


def test_a_program_may_have_no_kernels(cl_ctx):
    assert list(cl_ctx.build("int one(void) { return 1; }")) == []


def test_a_binary_runs_in_another_context(cl_ctx):
    (binary,) = cl_ctx.build(STORE, defines={"VALUE": 5}).info()["binaries"]
    with cl.Context(cl_ctx.device) as ctx:
        out = ctx.zeros(1, i32)
        ctx.build_binary(binary).store.over(1)(out)
        assert out.tolist() == [5]


@pytest.mark.parametrize("binary", [b"", b"this is no program binary"])
def test_what_is_no_binary_is_a_build_error(cl_ctx, binary):
    with pytest.raises(clraw.BuildError):
        cl_ctx.build_binary(binary)


def test_with_no_signature_only_buffers_local_and_bytes_pass():
    code = """
        import array, struct, clraw, pytest
        from clraw.api import opencl as c
        c.api.clGetKernelArgInfo = lambda *query: c.CL_KERNEL_ARG_INFO_NOT_AVAILABLE
        c.api.clGetKernelArgInfo.__name__ = "clGetKernelArgInfo"
        ctx = clraw.cl.Context()
        source = "kernel void f(global int *out, local int *a, long b) { *a = b; *out = *a; }"
        kernel, out = ctx.build(source).f, ctx.zeros(1, clraw.i32)
        room, seven = clraw.Local(1, clraw.i32), struct.pack("q", 7)
        kernel.over(1)(out, room, seven)
        for args in ((out, room, 8), (array.array("i", [0]), room, seven), (out, out, seven)):
            with pytest.raises(TypeError, match="kernel 'f'"):
                kernel.over(1)(*args)
        print(*(param.kind for param in kernel.params), out.tolist())
    """
    assert output_of(code) == "buffer local value [7]\n"


def test_linked_parts_keep_their_own_typedefs(cl_ctx):
    sources = [
        "typedef float T; T half_of(T); kernel void first(global T *a, T b) { *a = half_of(b); }",
        "typedef long T; kernel void second(global T *a) { *a = 1; }",
        "float half_of(float x) { return x / 2; }",
    ]
    prog, out = cl_ctx.link(map(cl_ctx.compile, sources)), np.zeros(1, f32)
    assert [param.dtype for param in (*prog.first.params, *prog.second.params)] == [f32, f32, i64]
    prog.first.over(1)(out, b=3)
    assert out.tolist() == [1.5]


def test_a_typedef_is_the_defining_parts_though_others_mention_the_kernel(cl_ctx):
    sources = [
        "typedef float T; kernel void f(T a) {}",
        "typedef long T; /* not f */ long f_too(T a) { return a; }",
    ]
    assert cl_ctx.link(map(cl_ctx.compile, sources)).f.params[0].dtype == f32


def test_a_part_that_only_declares_or_calls_a_kernel_is_not_its_home(cl_ctx):
    sources = [
        "typedef float T; kernel void f(T a)\n{}",
        "typedef long T; kernel void f(float); kernel void g(T a) { f(1); if (a) { f(2); } }",
    ]
    prog = cl_ctx.link(map(cl_ctx.compile, sources))
    assert (prog.f.params[0].dtype, prog.g.params[0].dtype) == (f32, i64)


def test_a_linked_kernel_may_get_its_name_from_a_macro(cl_ctx):
    source = "#define NAME(x) x##_it\ntypedef float T; kernel void NAME(do)(T a) {}"
    assert cl_ctx.link([cl_ctx.compile(source)]).do_it.params[0].dtype == f32


def test_a_link_error_names_the_missing_function(cl_ctx):
    part = cl_ctx.compile("int absent(void); " + STORE, defines={"VALUE": "absent()"})
    # NVIDIA gives no program, and so no log, for a link that fails.
    cause = "no log" if "NVIDIA" in cl_ctx.device.vendor else "absent"
    with pytest.raises(clraw.BuildError, match=cause):
        cl_ctx.link([part])
    assert stored(cl_ctx.link([part, cl_ctx.compile("int absent(void) { return 3; }")])) == 3


def test_wrong_parts(cl_ctx):
    with pytest.raises(clraw.BuildError, match="VALUE"):
        cl_ctx.compile(STORE)
    for parts in ([], [STORE]):
        with pytest.raises(TypeError, match=r"ctx\.compile"):
            cl_ctx.link(parts)
    with pytest.raises(clraw.StateError, match="another context"):
        cl_ctx.link([cl.Context(cl_ctx.device).compile("")])
    with cl_ctx.compile("") as closed:
        pass
    with pytest.raises(clraw.StateError, match="closed"):
        cl_ctx.link([closed])


@pytest.mark.fault
def test_spirv_never_reaches_a_driver_without_it(cl_ctx, tmp_path, monkeypatch):
    if cl_ctx.device.info().get("il_version"):
        monkeypatch.setattr(cl_ctx.device, "_opencl", (1, 2))
    monkeypatch.setattr(c.api, "clCreateProgramWithIL", pytest.fail)
    (tmp_path / "a.spv").write_bytes(b"\x03\x02\x23\x07" + bytes(16))
    with pytest.raises(clraw.Unsupported, match="SPIR-V"):
        cl_ctx.load(tmp_path / "a.spv")


def test_flags_in_options_bear_on_includes(cl_ctx, tmp_path):
    (tmp_path / "shut.h").write_text('#ifndef SHUT\n#define SHUT\n#include "seven.h"\n#endif')
    (tmp_path / "seven.h").write_text("#pragma once\n#define SEVEN 7")
    text = '#include "shut.h"\n#include "seven.h"\nkernel void k(global int *y) { *y = SEVEN; }'
    y = cl_ctx.zeros(1, "int32")
    cl_ctx.build(text, options=f"-DSHUT=1 -I {tmp_path}").k.over(1)(y)
    assert y.tolist() == [7]


@pytest.mark.parametrize("is_like_nvidia", [False, True])
def test_a_kernel_with_no_parameters_leaves_the_others_their_signatures(
    cl_ctx, monkeypatch, tmp_path, is_like_nvidia
):
    def build(context, source, options, real=building.build_source):
        if "clraw_unused" not in source.text:
            raise clraw.BuildError("", [], "Parsing error near '}': syntax error")
        return real(context, source, options)

    if is_like_nvidia:
        monkeypatch.setattr(building, "build_source", build)
    built = cl_ctx.build("""typedef float real; kernel void idle() {} kernel void rest(void) {}
                            kernel void put(global real *y, real a) { y[0] = a; }""")
    built.save(tmp_path / "saved")
    for program in (built, cl_ctx.load(tmp_path / "saved")):
        program.idle.over(1)()
        program.rest.over(1)()
        program.put.over(1)(y := np.zeros(1, "f4"), a=2)
        assert y[0] == 2
