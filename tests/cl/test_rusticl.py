"""OpenCL C that rusticl's compiler gets wrong gives the right result, however it is built."""

import numpy as np
import pytest

TEXT = """
typedef struct {{ int a, b[3]; }} S;
int raised(S s) {{ s.a += 10; s.b[s.a & 1] = 0; return s.a; }}
S twice(S s, S t) {{ s.a += raised(t); t.a = 0; return s; }}
kernel void inner(global long *y, S s) {{ y[0] = ++s.a; }}
kernel void k(global long *y, global const int *x, int turns) {{
    int n = x[0]; char c = n; S s = {{n, {{1, 2, 3}}}};
    {loop} {{ {body} }}
}}"""
BODIES = {
    "y[0] = raised(s); y[1] = s.a * s.b[1];": [7, -6],
    "y[0] = twice(s, s).a; y[1] = s.a;": [4, -3],
    "inner(y, s); y[1] = s.a;": [-2, -3],
    "y[0] = (long)n < 0; y[1] = n < 5L;": [1, 1],
    "y[0] = (convert_long3((int3)(1, 2, n)) < 0).z; y[1] = (ulong)n >> 60;": [-1, 15],
    "y[0] = c > 0 ? 5 : c; y[1] = x[n + 4];": [-3, 8],
}


def result(program):
    program.k.over(1)(y := np.zeros(2, "i8"), np.int32([-3, 8]), 1)
    return y.tolist()


@pytest.mark.parametrize("loop", ["", "while (turns--)"])
@pytest.mark.parametrize(("body", "wanted"), BODIES.items())
def test_structs_are_copied_and_signs_extended(cl_ctx, loop, body, wanted):
    assert result(cl_ctx.build(TEXT.format(loop=loop, body=body))) == wanted


@pytest.mark.parametrize("loop", ["", "while (turns--)"])
def test_so_they_are_when_saved_linked_or_from_a_binary(cl_ctx, tmp_path, loop):
    text = TEXT.format(loop=loop, body="raised(s); y[0] = s.a; y[1] = (long)n < 0;")
    (built := cl_ctx.build(text)).save(tmp_path / "saved")
    assert result(cl_ctx.load(tmp_path / "saved")) == [-3, 1]
    assert result(cl_ctx.link([cl_ctx.compile(text)])) == [-3, 1]
    if "llvmpipe" in cl_ctx.device.name:  # whose binaries keep their signatures
        assert result(cl_ctx.build_binary(built.info()["binaries"][0])) == [-3, 1]
