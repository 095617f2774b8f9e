"""Storage blocks by member name, and atomic counters."""

import numpy as np
import pytest
from gl.helpers import evaluate, shader

from clraw import NULL, Struct, f32, u32

CLOUD = """
struct Point { vec3 at; float mass; };
layout(std430, binding = 0) buffer Cloud { uint count; vec2 shift; Point points[]; };
"""
MOVE = "count = uint(points.length()); points[gl_GlobalInvocationID.x].at.xy += shift;"
POINTS = [{"at": [1, 2, 3], "mass": 4}, {"at": [5, 6, 7], "mass": 8}]
MOVED = [{"at": [11, 22, 3], "mass": 4}, {"at": [15, 26, 7], "mass": 8}]


@pytest.fixture(scope="module")
def move(gl_ctx):
    return shader(gl_ctx, CLOUD, MOVE)


@pytest.mark.parametrize("form", ["mappings", "records"])
def test_a_header_and_its_array_are_filled_and_read_by_name(gl_ctx, move, form):
    records = np.array([(4, (1, 2, 3)), (8, (5, 6, 7))], [("mass", "f8"), ("at", "f4", 3)])
    members = {"count": 0, "shift": (10, 20), "points": POINTS if form == "mappings" else records}
    cloud = gl_ctx.buffer(members, move.params[0].dtype)
    move.over(2)(cloud)
    assert cloud.nbytes == 16 + 2 * 16
    assert cloud.tolist() == {"count": 2, "shift": [10, 20], "points": MOVED}
    assert (cloud["count"].tolist(), cloud["points"].tolist()) == (2, MOVED)
    assert cloud.numpy()["points"]["at"].tolist() == [point["at"] for point in MOVED]
    assert cloud["points"].numpy()["mass"].tolist() == [4, 8]


@pytest.mark.parametrize("nothing", [NULL, None])
def test_a_block_is_never_null(move, nothing):
    with pytest.raises(TypeError, match="kernel 'main': parameter 'Cloud' needs a buf") as caught:
        move.over(1)(nothing)
    assert "GLSL has no null pointers: pass an empty buffer" in str(caught.value)


def test_members_are_written_in_place(gl_ctx, move):
    cloud = gl_ctx.zeros(2, move.params[0].dtype)
    cloud["shift"].write(np.float32([10, 20]))
    cloud["points"].copy_from(gl_ctx.buffer(POINTS, cloud["points"].dtype))
    move.over(2)(cloud)
    assert cloud["points"].tolist() == MOVED
    with pytest.raises(KeyError, match="did you mean 'shift'"):
        cloud["shifts"]


@pytest.mark.parametrize("length", [0, 1, 5])
def test_the_shader_sees_the_length_of_the_array(gl_ctx, length):
    block = "layout(std430, binding = 0) buffer List { int count; float items[]; };"
    kernel = shader(gl_ctx, block, "count = items.length();")
    items = gl_ctx.buffer({"count": -1, "items": range(length)}, kernel.params[0].dtype)
    kernel.over(1)(items)
    assert items.tolist() == {"count": length, "items": list(range(length))}


def test_a_member_serves_another_kernel(gl_ctx):
    block = "layout(std430) buffer List { int count; float items[]; };"
    dtype = shader(gl_ctx, block, "items[count] = 0.0;").params[0].dtype
    items = gl_ctx.buffer({"count": 2, "items": [3, 4]}, dtype)["items"]
    assert evaluate(gl_ctx, "layout(std430) buffer X { float x[]; };", ["x[1]"], x=items) == [4]


def test_bytes_are_viewed_as_a_block(gl_ctx, move):
    cloud = gl_ctx.buffer(bytes(48))
    move.over(1)(cloud)
    assert cloud.view(move.params[0].dtype)["count"].tolist() == 2


@pytest.mark.parametrize(
    ("data", "error", "words"),
    [
        (bytearray(8), ValueError, "at least 16 bytes, got 8"),
        (np.zeros(8), TypeError, "float64"),
        ({"count": 0, "shift": (0, 0), "points": []}, TypeError, "needs a buffer"),
    ],
)
def test_what_is_not_such_a_block_is_refused(move, data, error, words):
    with pytest.raises(error, match=words):
        move.over(1)(data)


def test_a_block_that_is_only_read_takes_a_mapping(gl_ctx):
    block = "layout(std430) readonly buffer List { int at; float items[]; };"
    assert evaluate(gl_ctx, block, ["items[at]"], List={"at": 2, "items": [5, 6, 7]}) == [7]


@pytest.mark.parametrize("length", ["", "2"])
def test_a_block_with_one_member_takes_its_elements_or_its_whole_layout(gl_ctx, length):
    block = f"struct S {{ int a; }}; layout(std430, binding = 0) buffer B {{ S a[{length}]; }};"
    kernel, items = shader(gl_ctx, block, "a[0].a = a[1].a;"), [{"a": 1}, {"a": 2}]
    (param,) = kernel.params
    elements, whole = gl_ctx.buffer(items, param.dtype), gl_ctx.buffer({"a": items}, param.layout)
    kernel.over(1)(elements)
    kernel.over(1)(whole)
    assert elements.tolist() == whole["a"].tolist() == [{"a": 2}] * 2


def test_a_fixed_array_needs_all_its_elements(gl_ctx):
    with pytest.raises(ValueError, match="at least 16 bytes, got 12"):
        evaluate(gl_ctx, "layout(std430) buffer X { float x[4]; };", ["x[3]"], x=np.zeros(3, f32))


def test_std140_elements_are_spread_out(gl_ctx):
    kernel = shader(gl_ctx, "layout(std140, binding = 0) buffer X { float x[]; };", "x[2] = x[1];")
    with pytest.raises(TypeError, match="16 bytes apart"):
        kernel.over(1)(np.zeros(12, f32))
    numbers = gl_ctx.buffer([1, 2, 3], kernel.params[0].dtype)
    kernel.over(1)(numbers)
    assert (numbers.nbytes, numbers.numpy().tolist()) == (48, [1, 2, 2])


def test_counters_that_share_a_binding_share_a_buffer(gl_ctx):
    counters = """
        layout(binding = 0, offset = 0) uniform atomic_uint evens;
        layout(binding = 0, offset = 8) uniform atomic_uint odds;
    """
    body = """if (gl_GlobalInvocationID.x % 2u == 0u) atomicCounterIncrement(evens);
              else atomicCounterDecrement(odds);"""
    launch, counts = shader(gl_ctx, counters, body).over(7), gl_ctx.buffer([9, 0, 5, 50], u32)
    launch(counts[1:])
    launch(odds=counts[1:])
    assert counts.tolist() == [9, 8, 5, 44]
    with pytest.raises(ValueError, match="at least 12 bytes, got 8"):
        launch(counts[2:])


def test_an_array_of_counters_in_a_host_array(gl_ctx):
    counters = "layout(binding = 0) uniform atomic_uint bins[2];"
    counts = np.zeros(2, np.uint32)
    shader(gl_ctx, counters, "atomicCounterIncrement(bins[1]);").over(5)(bins=counts)
    assert counts.tolist() == [0, 5]


@pytest.mark.parametrize("storage", ["uniform", "readonly buffer"])
def test_a_block_of_one_matrix_takes_it_by_rows(gl_ctx, storage):
    block = f"layout(std140) {storage} View {{ mat4 view; }};"
    rows = np.arange(16, dtype="float32").reshape(4, 4)
    assert evaluate(gl_ctx, block, ["view[3][0]"], view=rows) == [rows[0, 3]]


def test_a_bool_passes_for_a_uint_only_where_its_padding_is_clraws(gl_ctx):
    declared = "struct S { uint on; float x; }; layout(std430) buffer B { S s[]; };"
    text = f"layout(local_size_x = 1) in; {declared} void main() {{ s[0].x = float(s[0].on); }}"
    launch = gl_ctx.build(text).main.over(1)
    ours = gl_ctx.buffer([{"on": True, "x": 0}], Struct("S", on=bool, x=f32))
    padded = np.dtype([("on", "?"), ("x", "f4")], align=True)
    for _ in range(2):  # so that each follows the other
        launch(s=ours)
        assert ours.numpy()["x"].tolist() == [1]
        with pytest.raises(TypeError, match="bool"):
            launch(s=np.frombuffer(bytearray(b"\0\1\1\1\0\0\0\0"), padded))
