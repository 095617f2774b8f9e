"""What only OpenCL has to save: typedefs, linked parts and bare binaries."""

import numpy as np
import pytest

import clraw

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


@pytest.mark.fault
def test_a_bare_binary_has_nothing_to_rebuild_from(cl_ctx, tmp_path):
    (binary,) = cl_ctx.build("kernel void f(global int *a) { *a = 1; }").info()["binaries"]
    path = tmp_path / "saved"
    cl_ctx.build_binary(binary).save(path)
    assert list(cl_ctx.load(path)) == ["f"]
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(clraw.BuildError, match=r"no source, and its binary is damaged"):
        cl_ctx.load(path)
