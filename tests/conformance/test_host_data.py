"""Host data keeps its meaning on a device, or is refused."""

import numpy as np
import pytest
from conformance.helpers import counting, refused

import clraw
from clraw import Array, Struct, algorithms, f32, vec

Pair = Struct("Pair", x=f32, y=f32)
Body = Struct("Body", pos=vec(f32, 3), mass=f32)  # with no padding in GLSL
Tailed = Struct("Tailed", pos=vec(f32, 2), mass=f32)


@clraw.kernel
def take(out: Array[f32], a: Array[f32], number: f32, lanes: vec(f32, 2), pair: Pair):
    out[0] = a[0] + number + lanes.x + pair.x


def launch(ctx, **changed):
    usual = {"out": np.zeros(2, f32), "a": np.ones(2, f32), "number": 1, "lanes": (1, 1)}
    take.over(1, on=ctx)(**{**usual, "pair": {"x": 1, "y": 1}, **changed})


def masked_pairs():
    return np.ma.array(np.zeros(2, Pair.numpy("opencl")), mask=[(0, 1), (0, 1)])


MASKED_ROUTES = {
    "buffer": lambda ctx, a: ctx.buffer(a),
    "converted": lambda ctx, a: ctx.buffer(a, vec(f32, 2)),
    "rows": lambda ctx, a: ctx.buffer([a, a], f32),
    "items": lambda ctx, a: ctx.buffer(list(a), f32),
    "records": lambda ctx, a: ctx.buffer(masked_pairs(), Pair),
    "a list of records": lambda ctx, a: ctx.buffer(list(masked_pairs()), Pair),
    "write": lambda ctx, a: ctx.empty(2, f32).write(a),
    "read": lambda ctx, a: ctx.zeros(2, f32).read(into=a),
    "fill": lambda ctx, a: ctx.empty(2, f32).fill(a[1]),
    "mirror": lambda ctx, a: ctx.mirror(a),
    "image": lambda ctx, a: ctx.image(a[None]),
    "image write": lambda ctx, a: ctx.empty_image((1, 2), "r32f").write(a),
    "image read": lambda ctx, a: ctx.empty_image((1, 2), "r32f").read(into=a),
    "input": lambda ctx, a: launch(ctx, a=a),
    "output": lambda ctx, a: launch(ctx, out=a),
    "number": lambda ctx, a: launch(ctx, number=a[1]),
    "vector": lambda ctx, a: launch(ctx, lanes=a),
    "member": lambda ctx, a: launch(ctx, pair={"x": a[1], "y": 1}),
    "record": lambda ctx, a: launch(ctx, pair=masked_pairs()[0]),
    "cast": lambda ctx, a: f32(a[1]),
    "sum": lambda ctx, a: algorithms.sum(a),
    "keep": lambda ctx, a: algorithms.compact(ctx.zeros(2, f32), a > 0),
}


@pytest.mark.parametrize("route", MASKED_ROUTES)
def test_masked_values_are_refused(ctx, route):
    values = np.ma.array([1, 100], mask=[0, 1], dtype="float32")
    with refused(TypeError, "mask", ".filled("):
        MASKED_ROUTES[route](ctx, values)
    assert values.data.tolist() == [1, 100]


def test_a_masked_array_with_nothing_masked_is_its_data(ctx):
    out = np.ma.zeros(2, "float32")
    launch(ctx, out=out, a=np.ma.array([5, 6], mask=[0, 0], dtype="float32"))
    assert out.tolist() == [8, 0]


def length_as(ctx, dtype, data):
    @clraw.kernel
    def length(out: Array[f32], a: Array[dtype]):
        out[0] = len(a)

    length.over(1, on=ctx)(out := np.zeros(1, f32), data)
    return out[0]


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        *[(Body, shape) for shape in [(4, 4), (2, 8), 16]],
        (Tailed, (4, 4)),
        (Pair, (2, 4)),
        *[(vec(f32, 2), shape) for shape in [(4, 3), (2, 4), (4, 1)]],
        *[(vec(f32, 3), shape) for shape in [(4, 3), (3, 4), 12]],
    ],
    ids=str,
)
def test_floats_that_would_make_other_elements_are_refused(ctx, dtype, shape):
    for data in (host := counting(shape, "float32"), ctx.buffer(host), ctx.mirror(host)):
        with refused(TypeError, "'a'", dtype.name):
            length_as(ctx, dtype, data)


@pytest.mark.parametrize(
    ("dtype", "given"),
    [(vec(f32, 2), vec(f32, 4)), (vec(f32, 4), vec(f32, 3)), (vec(f32, 4), Body), (f32, Body)],
    ids=str,
)
def test_a_buffer_of_other_elements_is_refused(ctx, dtype, given):
    with refused(TypeError, "'a'", given.name):
        length_as(ctx, dtype, ctx.zeros(4, given))


def test_floats_pass_where_they_make_the_same_elements(ctx):
    for dtype in (Pair, vec(f32, 2)):
        for data in (counting(6, "float32"), counting((3, 2), "float32"), counting(3, "complex64")):
            assert length_as(ctx, dtype, data) == 3
    assert length_as(ctx, f32, ctx.zeros(3, vec(f32, 2))) == 6
    assert length_as(ctx, vec(f32, 3), ctx.zeros(12, f32).view(vec(f32, 3))) == 3


def test_a_hand_written_kernel_takes_floats_in_whole_strides(cl_ctx):
    source = "kernel void last(global float2 *a) { a[5].y = -1; }"
    data = cl_ctx.zeros((4, 3), f32)
    cl_ctx.build(source).last.over(1)(data)
    assert data.tolist()[-1] == [0, 0, -1]
    with refused(TypeError, "3 each"):
        length_as(cl_ctx, vec(f32, 2), data)
