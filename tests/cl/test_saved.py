"""What only OpenCL has to save: typedefs, linked parts and bare binaries."""

import numpy as np
import pytest

import clraw
from clraw._source import saved

TYPES = """
typedef float real;
typedef struct { real mass; int tag; } Body;
kernel void weigh(global real *y, Body body) { y[0] = body.mass * body.tag; }
"""


def weighed(program):
    y = np.zeros(1, "float32")
    program.weigh.over(1)(y, {"mass": 2, "tag": 3})
    return y[0]


@pytest.mark.parametrize("target", [None, "another"])
@pytest.mark.parametrize("is_linked", [False, True])
def test_types_survive(cl_ctx, tmp_path, monkeypatch, is_linked, target):
    if is_linked:
        other = cl_ctx.compile("int f(void) { return N; }", options="-DN=1")
        original = cl_ctx.link([cl_ctx.compile(TYPES), other])
    else:
        original = cl_ctx.build(TYPES, options="-cl-std=CL1.2")
    original.save(tmp_path / "saved")
    if target:
        elsewhere = cl_ctx._capabilities._replace(binary_target=target)
        monkeypatch.setattr(cl_ctx, "_capabilities", elsewhere)
    else:
        monkeypatch.setattr(cl_ctx._runtime.compiler, "build", None)
    program = cl_ctx.load(tmp_path / "saved")
    assert program.weigh.params == original.weigh.params
    assert weighed(program) == 6


@pytest.mark.parametrize("typedefs", [{"real": "float", "Body": 8}, {"real": "float"}])
def test_a_saved_type_with_no_members_is_found_again(cl_ctx, tmp_path, typedefs):
    cl_ctx.build(TYPES).save(path := tmp_path / "saved")
    request = saved.unpack(path.read_bytes(), "saved")
    request.binary.notes["weigh"][1] = typedefs
    path.write_bytes(saved.pack(request))
    assert weighed(cl_ctx.load(path)) == 6


def test_unions_and_unknown_types_survive(cl_ctx, tmp_path, monkeypatch):
    original = cl_ctx.build("""typedef union { struct { int a, b; }; float c; } U; struct S;
        kernel void f(U u, global struct S *s) {}""")
    original.save(tmp_path / "saved")
    monkeypatch.setattr(cl_ctx._runtime.compiler, "build", None)
    assert cl_ctx.load(tmp_path / "saved").f.params == original.f.params


def test_a_typedef_in_a_bare_binary_takes_only_untyped_bytes(cl_ctx):
    source = "typedef float real; kernel void f(global real *a) { *a = 1; }"
    kernel = cl_ctx.build_binary(cl_ctx.build(source).info()["binaries"][0]).f
    if not kernel.params[0].declaration:
        pytest.skip("this driver reports no signatures for a binary")
    data = cl_ctx.zeros(1, "float32")
    with pytest.raises(TypeError, match="no source"):
        kernel.over(1)(data)
    kernel.over(1)(data.view(clraw.void))
    assert data.tolist() == [1]


@pytest.mark.fault
def test_a_bare_binary_has_nothing_to_rebuild_from(cl_ctx, tmp_path):
    (binary,) = cl_ctx.build("kernel void f(global int *a) { *a = 1; }").info()["binaries"]
    path = tmp_path / "saved"
    cl_ctx.build_binary(binary).save(path)
    assert list(cl_ctx.load(path)) == ["f"]
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(clraw.BuildError, match=r"no source, and its binary is damaged"):
        cl_ctx.load(path)
