"""What needs a recent PoCL, whose folder of driver files CLRAW_TEST_SPIRV_VENDORS names."""

import os
import shutil
import subprocess

import pytest
from support import need, output_of

SAXPY = "kernel void saxpy(global float *y, float a) { y[get_global_id(0)] *= a; }"


@pytest.fixture
def recent_pocl():
    vendors = os.environ.get("CLRAW_TEST_SPIRV_VENDORS")
    need(vendors, "CLRAW_TEST_SPIRV_VENDORS")
    return {"OCL_ICD_VENDORS": vendors, "CLRAW_CL_DEVICE": "pocl"}


@pytest.fixture
def spirv(tmp_path):
    need(shutil.which("clang-15") and shutil.which("llvm-spirv-15"), "clang-15 and llvm-spirv-15")
    (tmp_path / "a.cl").write_text(SAXPY)
    clang = "clang-15 -c -target spir64 -cl-std=CL1.2 -emit-llvm a.cl -o a.bc"
    for command in (clang, "llvm-spirv-15 a.bc -o a.spv"):
        subprocess.run(command.split(), cwd=tmp_path, check=True)
    return tmp_path / "a.spv"


def test_spirv_runs_with_checked_arguments(recent_pocl, spirv):
    code = """
        import sys, clraw
        ctx = clraw.cl.Context()
        launch, y = ctx.load(sys.argv[1]).saxpy.over(2), ctx.buffer([1, 2], clraw.f32)
        launch(y, 3)
        try:
            launch(y.view(clraw.i32), 3)
        except TypeError:
            print(y.tolist())
    """
    assert output_of(code, spirv, **recent_pocl) == "[3.0, 6.0]\n"


def test_spirv_that_is_cut_short_anywhere_is_a_build_error(recent_pocl, spirv):
    code = """
        import pathlib, sys, clraw
        ctx, path = clraw.cl.Context(), pathlib.Path(sys.argv[1])
        whole, messages = path.read_bytes(), set()
        for nbytes in range(4, len(whole), 2):
            path.write_bytes(whole[:nbytes])
            try:
                messages.add(ctx.load(path))
            except clraw.BuildError as error:
                messages.add(error.diagnostics[0].message)
        print(*messages)
    """
    assert output_of(code, spirv, **recent_pocl) == "the SPIR-V module is cut short or damaged\n"


@pytest.mark.fault
@pytest.mark.parametrize(("wait", "times"), [("finish", 1), ("read", 1), ("finish", 3)])
def test_a_kernel_that_cannot_run_fails_once_at_the_next_wait(recent_pocl, tmp_path, wait, times):
    code = f"""
        import sys, clraw
        ctx = clraw.cl.Context()
        saxpy, y = ctx.build(sys.argv[1]).saxpy, ctx.buffer([1, 2], clraw.f32)
        finish, read = ctx.finish, y.read
        for _ in range({times}):
            saxpy.over(2)(y, 3)
            try:
                {wait}()
            except clraw.DriverError as error:
                print(error.name, "saxpy" in str(error))
        print(y.tolist())
    """
    no_linker = {"PATH": str(tmp_path), "POCL_CACHE_DIR": str(tmp_path)}
    lines = output_of(code, SAXPY, **recent_pocl, **no_linker).splitlines()
    assert lines == [*["CL_FAILED True"] * times, "[1.0, 2.0]"]


def test_r16f_which_older_versions_garble(recent_pocl):
    code = """
        import clraw
        ctx = clraw.cl.Context()
        twice = ctx.build(
            "kernel void twice(read_only image2d_t a, write_only image2d_t b)"
            "{ write_imagef(b, (int2)(0), 2 * read_imagef(a, (int2)(0))); }"
        ).twice
        a, b = ctx.empty_image((1, 1), "r16f"), ctx.empty_image((1, 1), "r16f")
        a.fill(1.5)
        twice.over(1)(a, b)
        print(b.tolist())
    """
    assert output_of(code, **recent_pocl) == "[[3.0]]\n"
