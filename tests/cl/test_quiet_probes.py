"""Asking the compiler about a valid program's structs prints no error."""

import pytest

SOURCE = """
typedef struct {{ float3 at; float weights[3]; }} Point;
float total(Point point) {{
    float sum = 0;
{before}
    for (int k = 0; k < 3; k++) sum += point.weights[k];
    return sum;
}}
kernel void weigh(global float *out, global const Point *points) {{
    Point own[2] = {{points[0], points[1]}};
{before}
    for (int k = 0; k < 2; k++) out[k] = total(own[k]);
}}
"""


@pytest.mark.parametrize(
    "before",
    [
        "#pragma unroll",
        "  #  pragma \\\n unroll 2",
        "#pragma nounroll",
        "#pragma clang loop unroll(disable)",
        "#if 1\n#pragma unroll(2)\n#endif",
        '_Pragma("unroll")',
    ],
)
def test_a_hint_for_a_loop(cl_ctx, capfd, before):
    program = cl_ctx.build(SOURCE.format(before=before))
    assert program.weigh.params[1].dtype.itemsize == 32
    assert "error" not in capfd.readouterr().err


def test_a_pragma_in_a_function_still_bears_on_later_structs(cl_ctx):
    program = cl_ctx.build("""
        void first(void) {
        #pragma pack(1)
        }
        typedef struct { uchar a; uint b; } Packed;
        kernel void second(global Packed *out) { out->b = 1; }
    """)
    assert program.second.params[0].dtype.itemsize == 5
