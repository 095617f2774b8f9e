"""The disk cache, as a build meets it."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from conformance.helpers import refused
from kernels import GLSL_VERSIONS
from support import output_of

from clraw import f32, i32
from clraw.cl._backend import probes
from clraw.gl._compute import building as _building


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CLRAW_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiled(monkeypatch):
    """A list that gains an item whenever a compiler does the work that the cache could spare."""
    seen = []
    for module, name in (probes, "_run"), (_building, "compile_and_link"):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *it, real=real: seen.append(it) or real(*it))
    return seen


def source(backend, before=""):
    """A kernel whose parameter's type is whatever the macro REAL says."""
    if backend == "cl":
        return (
            f"{before}\ntypedef __typeof__((REAL)0) T; kernel void put(global T *y) {{ *y = 7; }}"
        )
    return (
        f"#version {GLSL_VERSIONS[backend]}\n{before}\nlayout(local_size_x = 1) in;\n"
        "layout(std430, binding = 0) buffer Y { REAL y[]; };\n"
        "void main() { y[0] = REAL(7); }\n// end of kernel put\n"
    )


def check(program, dtype=f32):
    y = program.context.zeros(1, dtype)
    program.put.over(1)(y)
    assert (program.put.params[0].dtype, y.tolist()) == (dtype, [7])


def entries(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_second_build_needs_no_compiler(ctx, backend, compiled):
    for _ in range(2):
        check(ctx.build(source(backend, "#define REAL float")))
    assert len(compiled) == 1


@pytest.mark.fault
def test_an_edited_header_or_define_is_another_entry(ctx, backend, files):
    path = files.write("k" + files.suffix, source(backend, '#include "real.h"'))
    for name, dtype in ("float", f32), ("int", i32), ("float", f32):
        files.write("real.h", f"#define REAL {name}")
        check(ctx.load(path), dtype)
        check(ctx.build(source(backend), defines={"REAL": name}), dtype)


def test_other_options_are_another_entry(cl_ctx):
    for name, dtype in ("float", f32), ("int", i32):
        check(cl_ctx.build(source("cl"), options=f"-DREAL={name}"), dtype)
        check(cl_ctx.link([cl_ctx.compile(source("cl"), options=f"-DREAL={name}")]), dtype)


def test_a_drivers_own_flags_are_another_entry(cl_ctx):
    if not cl_ctx.device._is_pocl:
        pytest.skip("the variable is PoCL's")
    code = """
        import sys, clraw
        print(clraw.cl.Context().build(sys.argv[1]).put.params[0].dtype)
    """
    text = source("cl", "#ifdef WHOLE\n#define REAL int\n#else\n#define REAL float\n#endif")
    assert output_of(code, text) == "float32\n"
    assert output_of(code, text, POCL_EXTRA_BUILD_FLAGS="-DWHOLE") == "int32\n"


def test_another_driver_is_another_entry(ctx, backend, compiled, monkeypatch):
    check(ctx.build(source(backend, "#define REAL float")))
    if backend == "cl":
        monkeypatch.setattr(ctx.device, "_binary_target", lambda: "the next release")
    else:
        monkeypatch.setattr(ctx._queue, "binary_target", "the next release")
    check(ctx.build(source(backend, "#define REAL float")))
    assert len(compiled) == 2


@pytest.mark.fault
@pytest.mark.parametrize(
    "damage",
    [lambda it: b"", lambda it: it[:-1], lambda it: it[:-4] + b"\5\0\0\1", lambda it: it + b"\0"],
    ids=["empty", "short", "altered", "long"],
)
def test_a_damaged_entry_is_replaced(ctx, backend, folder, compiled, damage):
    text = source(backend, "#define REAL float")
    ctx.build(text)
    for path in entries(folder):
        path.write_bytes(damage(path.read_bytes()))
    for _ in range(2):
        check(ctx.build(text))
    assert len(compiled) == 2


def test_a_binary_that_the_driver_refuses_is_replaced(gl_ctx, compiled, monkeypatch):
    text = source("gles" if gl_ctx.device.es else "gl", "#define REAL float")
    with monkeypatch.context() as patch:
        real = _building.binary_of
        patch.setattr(_building, "binary_of", lambda *it: real(*it)[:4] + bytes(99))
        gl_ctx.build(text)
    for _ in range(2):
        check(gl_ctx.build(text))
    assert len(compiled) == 2


@pytest.mark.fault
def test_a_cache_that_cannot_be_written_is_no_error(ctx, backend, folder):
    folder.write_text("a file, which even root cannot make a folder in")
    check(ctx.build(source(backend, "#define REAL float")))


@pytest.mark.parametrize("variable", ["CLRAW_CACHE", "CLRAW_CACHE_MB"])
def test_off_neither_reads_nor_writes(ctx, backend, folder, compiled, monkeypatch, variable):
    ctx.build(source(backend, "#define REAL float"))
    before = entries(folder)
    monkeypatch.setenv(variable, "0")
    check(ctx.build(source(backend, "#define REAL float")))
    check(ctx.build(source(backend, "#define REAL int")), i32)
    assert (len(compiled), entries(folder)) == (3, before)


def test_a_limit_that_is_no_number_is_named(ctx, backend, monkeypatch):
    monkeypatch.setenv("CLRAW_CACHE_MB", "lots")
    with refused(ValueError, "CLRAW_CACHE_MB", "lots"):
        ctx.build(source(backend, "#define REAL float"))


@pytest.mark.fault
def test_eight_processes_fill_one_cache(ctx, backend, folder, compiled):
    code = """
        import sys, support, conformance.test_cache as tests
        ctx = support.open_context(sys.argv[1])
        tests.check(ctx.build(tests.source(sys.argv[1], "#define REAL float")))
    """
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(output_of, [code] * 8, [backend] * 8))
    check(ctx.build(source(backend, "#define REAL float")))
    assert (len(entries(folder)), compiled) == (2 if backend == "cl" else 1, [])  # with the probe's


def test_the_default_folder_is_the_users_own(ctx, backend, tmp_path, monkeypatch):
    monkeypatch.delenv("CLRAW_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    ctx.build(source(backend, "#define REAL float"))
    path, *_ = entries(tmp_path / "clraw")
    assert os.stat(path.parent).st_mode & 0o077 == 0
