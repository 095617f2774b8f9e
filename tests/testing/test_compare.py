"""`compare` passes right kernels of every kind, and catches and shrinks wrong ones."""

from contextlib import nullcontext

import numpy as np
import pytest
from conformance.helpers import refused
from hypothesis import strategies as st
from kernels import GLSL_VERSIONS, Kernels, source_of

import clraw
from clraw import Array, Image, Struct, f32, global_id, i32, u32, vec
from clraw.testing import compare, grids

BODY = Struct("Body", pos=vec(f32, 3), mass=f32, hits=(u32, 2), path=(vec(f32, 3), 2))


@pytest.fixture(scope="module")
def kernels(ctx, backend):
    return Kernels(ctx, backend)


def saxpy(y, x, a):
    y += a * x


def test_a_built_kernel(kernels):
    compare(kernels.saxpy, saxpy, grids(min_size=0), atol=2e-3)


def test_a_module_is_built_on_the_default_context(ctx, backend, tmp_path):
    path = tmp_path / ("saxpy.cl" if backend == "cl" else "saxpy.comp")
    path.write_text(source_of(backend, "saxpy").replace("+=", "-="))
    with ctx.as_default(), refused(AssertionError, "y[0] is -1.0, and should be 1.0") as caught:
        compare(clraw.module(path).saxpy, saxpy, 1, values={"y": 0, "x": 1, "a": 1})
    assert repr(ctx) in caught.value.__notes__[0]


def test_padded_vectors_and_structs(kernels):
    def sum_lanes(dst, points):
        dst[:] = points.sum(axis=1)

    def momentum(dst, items):
        assert {*items["tag"]} <= {3, 5}
        dst[:] = items["mass"] * items["speed"]

    compare(kernels.sum_lanes, sum_lanes, grids(), atol=1e-4, max_examples=10)
    items = {"tag": range(3, 7, 2), "age": ...}
    compare(kernels.momentum, momentum, grids(), values={"items": items}, rtol=1e-6, atol=1e-30)


def test_images_lie_the_other_way_than_a_hand_written_kernels_grid(kernels, backend):
    def add_column(dst, src):
        dst[:] = src + np.arange(src.shape[1], dtype=f32)[:, None]

    def zeros(width, height):
        return np.zeros((height, width, 4), f32)

    # OpenCL C does not say what format an image has.
    values = {"dst": zeros, "src": zeros} if backend == "cl" else {}
    compare(kernels.add_column, add_column, grids((5, 3)), values=values, max_examples=10)


def test_glsl_blocks_and_uniforms(gl_ctx):
    shader = gl_ctx.build(f"""#version {GLSL_VERSIONS["gles" if gl_ctx.device.es else "gl"]}
        layout(local_size_x = 1) in;
        layout(std430) buffer List {{ uint count; vec3 points[]; }} list;
        layout(std140) uniform Weights {{ float weights[3]; }};
        layout(std140) uniform Shift {{ float x; float y; }} shift;
        uniform mat3x2 turn; uniform bool flip;
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            list.points[i] = vec3(turn[2].y, flip ? shift.x : shift.y, weights[i % 3u]);
        }}""")

    def reference(list, weights, shift, turn, flip):  # noqa: A002
        list["points"][:, :2] = turn[1, 2], shift["x" if flip else "y"]
        list["points"][:, 2] = np.resize(weights, len(list["points"]))

    compare(shader.main, reference, grids(9), values={"list": {"count": 7}}, max_examples=20)


@clraw.kernel
def move(bodies: Array[BODY, 2], by: BODY, picture: Image["rgba8"]):  # noqa: F821
    row, column = global_id(0), global_id(1)
    bodies[row, column].path[1] = by.pos
    bodies[row, column].hits[1] += by.hits[0]
    picture[row, column] = (row, 0, 1, 1)


def test_a_python_kernel_with_structs_and_an_image(clraw_context):
    def reference(bodies, by, picture, hits=1):
        bodies["path"][:, :, 1] = by["pos"]
        bodies["hits"][:, :, hits] += by["hits"][0]
        picture[:] = [[[0, 0, 255, 255]], [[255, 0, 255, 255]]]

    values = {"bodies": {"hits": ...}, "by": {"hits": ...}}
    compare(move, reference, (2, 3), values=values, atol=1, max_examples=10)
    with refused(AssertionError, "bodies['hits'][0, 0, 0] is 0, and should be 1"):
        compare(
            move,
            lambda **args: reference(**args, hits=0),
            (2, 3),
            values={"bodies": 0, "by": 1, "picture": 0},
            atol=1,  # which does not excuse an integer
        )


@clraw.kernel
def gather(out: Array[i32], table: Array[i32], index: Array[i32]):
    i = global_id(0)
    assert table[index[i]] != 1234, "unlucky"
    out[i] = min(table[index[i]], 500) if i >= 5 else table[index[i]]


def compare_gather(table, **options):
    def reference(out, table, index):
        out[:] = table[index]

    length = st.shared(st.integers(1, 50), key="length")
    values = {"out": 0, "table": table, "index": length.map(range)}
    compare(gather, reference, grids(30), shapes={"table": length}, values=values, **options)


def test_a_wrong_kernel_is_shrunk_to_its_smallest_failure(clraw_context):
    compare_gather(table=range(501), max_examples=10)
    with pytest.raises(AssertionError) as caught:
        compare_gather(table=range(1000))
    assert str(caught.value) == (
        "kernel 'gather' and its reference differ: out[5] is 500, and should be 501 (1 of 6 wrong)"
    )
    assert caught.value.__notes__[0].splitlines() == [
        f"On {clraw_context!r}, gather.over(size=(6,)) was called with:",
        "  out = array([0, 0, 0, 0, 0, 0], dtype=int32)",
        "  table = array([501], dtype=int32)",
        "  index = array([0, 0, 0, 0, 0, 0], dtype=int32)",
    ]


def test_a_failed_assert_comes_with_its_arguments(clraw_context):
    with refused(clraw.KernelError, "unlucky") as caught:
        compare_gather(table=st.sampled_from([0, 1234]))
    assert "table = array([1234], dtype=int32)" in caught.value.__notes__[0]


def test_a_write_past_the_end_is_caught(cl_ctx):
    source = "kernel void f(global int *y, int n) { int i = get_global_id(0); if (i <= n) y[i]++; }"

    def reference(y, n):
        y += 1

    values = {"y": range(9), "n": lambda size: size}
    with refused(AssertionError, "wrote past the end of y"):
        compare(cl_ctx.build(source).f, reference, grids(group=8, pad=True), values=values)


@pytest.mark.parametrize(
    ("got", "expected", "tolerances", "passes"),
    [
        (1.001, 1, {}, False),
        (1.001, 1, {"atol": 0.002}, True),
        (1.003, 1, {"atol": 0.002}, False),
        (1001, 1000, {"rtol": 0.002}, True),
        (1003, 1000, {"rtol": 0.002}, False),
        (np.nan, np.nan, {}, True),
        (np.nan, 1, {"atol": 9}, False),
        (np.inf, np.inf, {}, True),
        (np.inf, -np.inf, {"rtol": 9}, False),
    ],
)
def test_tolerances(kernels, got, expected, tolerances, passes):
    def reference(dst, value):
        dst[0] = expected

    with nullcontext() if passes else refused(AssertionError, "within rtol"):
        compare(kernels.echo(f32), reference, 1, values={"value": got, "dst": 0}, **tolerances)


def test_a_reference_that_returns_its_answer_is_told_how(kernels):
    with refused(TypeError, "out[:] = ...", "returned ndarray"):
        compare(kernels.saxpy, lambda y, x, a: y + a * x, 1, values=dict.fromkeys("yxa", 0))
