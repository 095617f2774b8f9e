"""Each refusal's advice, taken from its message and followed, makes the call work."""

import array
import re

import numpy as np
import pytest
from conformance.helpers import PARTICLE, counting
from kernels import GLSL_VERSIONS

import clraw
from clraw import Array, Local, Struct, f32, u8, u32, vec

START = r"(?<![\w.])(?:(?:ctx|np|clraw|array|buffer|source)\.\w+|bytearray)\("
POINT = Struct("Point", x=f32, y=f32)
SWAPPED = [("speed", "f4"), ("mass", "f4"), ("tag", "u4"), ("age", "u4")]
WIDE = [(name, "f8" if name in ("mass", "speed") else "i8") for name in PARTICLE.names]
RIGHT_RECORDS = np.array([(2, 3, 0, 0)], PARTICLE)


def expressions_in(message):
    """The Python expressions in the first line of a message, in order."""
    line, found, end = message.splitlines()[0], [], 0
    for start in (match.start() for match in re.finditer(START, line)):
        if start >= end:
            end, depth = start, 0
            while end < len(line) and (depth or not re.match(r"[ ,]|\.( |$)", line[end:])):
                depth += (line[end] in "([") - (line[end] in ")]")
                end += 1
            found.append(line[start:end])
    return found


def follow(call, wrong, **names):
    """Make a call that is refused. Return its results with each expression that was advised."""
    with pytest.raises((TypeError, ValueError)) as caught:
        call(wrong)
    aliases = dict.fromkeys(["array", "buffer", "mirror", "source", "data", "values"], wrong)
    advice = expressions_in(str(caught.value))
    assert advice, caught.value
    return [call(eval(text, {"np": np, "clraw": clraw, **aliases, **names})) for text in advice]


@pytest.fixture(params=["array", "other host", "buffer", "mirror"])
def place(request, ctx):
    places = {"array": np.asarray, "other host": memoryview, "buffer": ctx.buffer}
    return places.get(request.param, ctx.mirror)


@clraw.kernel
def floats(dst: Array[f32], given: Array[f32]):
    dst[0] = given[1]


@clraw.kernel
def flags(dst: Array[f32], given: Array[u8]):
    dst[0] = given[1]


@clraw.kernel
def pairs(dst: Array[f32], given: Array[vec(f32, 2)]):
    dst[0] = given[1][0]


@clraw.kernel
def triples(dst: Array[f32], given: Array[vec(f32, 3)]):
    dst[0] = given[1][0]


@clraw.kernel
def points(dst: Array[f32], given: Array[POINT]):
    dst[0] = given[1].x


def first_result(ctx, kernel, wrong, **names):
    """What a kernel `(dst, given)` stores once the first advice is followed."""

    def call(given):
        kernel.over(1)(dst := ctx.zeros(1, f32), given)
        return dst.tolist()[0]

    return follow(call, wrong, ctx=ctx, param=kernel.params[1], **names)[0]


LAUNCHES = [
    (floats, counting(4, "f8"), 1),
    (floats, counting(3, "u1"), 1),
    (floats, counting((4, 3), "i2").T, 3),
    (floats, np.complex64([1 + 2j]), 2),
    (floats, np.complex128([1 + 2j]), 2),
    (flags, np.array([False, True]), 1),
    (flags, counting(2, "f4"), 1),
    (pairs, np.complex128([1, 2]), 2),
    (pairs, counting((2, 2), "i4"), 2),
    (pairs, counting((2, 3), "f4"), 2),
    (triples, counting((2, 3), "f4"), 3),
    (triples, counting((2, 3), "f8"), 3),
    (points, counting((2, 2), "f8"), 2),
    (points, counting((1, 4), "f4"), 2),
    (points, np.array([(0, 0), (1, 2)], [("y", "f4"), ("x", "f4")]), 2),
    ("sum_lanes", np.float32([[1, 2, 3]]), 6),
    ("sum_lanes", np.int64([[1, 2, 3]]), 6),
    ("sum_lanes", np.float64([[1, 2, 3, 0]]), 6),
    ("momentum", np.array([(2, 3, 0, 0)], SWAPPED), 6),
    ("momentum", np.array([(2, 3, 0, 0)], WIDE), 6),
    ("momentum", np.ones(1, [(name, "f4") for name in PARTICLE.names]), 6),
    ("momentum", np.ones(1, "i4,i4,i4,i4"), 6),
    ("momentum", np.ones(4, "f4"), 6),
]


def test_advice_on_an_array_for_a_parameter(ctx, kernels, place):
    for kernel, wrong, expected in LAUNCHES:
        kernel = getattr(kernels, kernel) if isinstance(kernel, str) else kernel
        assert first_result(ctx, kernel, place(wrong), records=RIGHT_RECORDS) == expected, wrong


def test_advice_on_other_arguments(ctx, kernels):
    assert first_result(ctx, floats, ctx.buffer([[1, 2, 3]], vec(f32, 3))) == 2
    assert first_result(ctx, kernels.sum_lanes, [(1, 2, 3)]) == 6
    assert first_result(ctx, floats, np.ones(1, "i4,f4")) == 1
    rows = counting((2, 3), "f4")
    assert first_result(ctx, triples, counting(8, "f4"), rows=rows) == 3

    def reverse(scratch):
        kernels.reverse_groups.over(2, 2)(data=(words := counting(2)), scratch=scratch)
        return words.tolist()

    param = kernels.reverse_groups.params[1]
    assert follow(reverse, Local(2, f32), shape=2, param=param) == [[1, 0]]


@pytest.mark.parametrize("frozen", [bytes(4), np.broadcast_to(np.uint32(0), 1)], ids=type)
def test_advice_on_read_only_data(kernels, frozen):
    with pytest.raises(ValueError, match="read-only") as caught:
        kernels.add.over(1)(frozen, 1)
    advice = expressions_in(str(caught.value))[isinstance(frozen, bytes)]
    kernels.add.over(1)(copy := eval(advice, {"np": np, "data": frozen}), 1)
    assert bytes(copy) == np.uint32(1).tobytes()


TRANSFERS = [
    (f32, counting(4, "u2"), [0, 1, 2, 3]),
    (f32, counting(2, "i4"), [0, 1]),
    (u32, counting(2, "f8"), [0, 1]),
    ("c8", np.complex128([1j]), [1j]),
    (vec(f32, 2), np.complex128([1j]), [[0, 1]]),
    (vec(f32, 3), np.float64([[1, 2, 3]]), [[1, 2, 3]]),
    (POINT, np.array([(2, 1)], [("y", "f8"), ("x", "i4")]), [{"x": 1, "y": 2}]),
    (vec(f32, 2), np.array([(1, 2)], "f4,f4"), [[1, 2]]),
    (f32, np.complex64([1 + 2j]), [1, 2]),
]


@pytest.mark.parametrize(("dtype", "wrong", "expected"), TRANSFERS, ids=lambda one: str(one)[:24])
def test_advice_on_a_transfer(ctx, dtype, wrong, expected):
    target = ctx.zeros(len(expected), dtype)
    for move, given in (target.write, wrong), (target.copy_from, ctx.buffer(wrong)):
        results = follow(lambda one: move(one) or target.tolist(), given, ctx=ctx, target=target)  # noqa: B023
        assert results[0] == expected


def test_advice_on_other_transfers(ctx):
    padded, rows = ctx.zeros(1, vec(f32, 3)), ctx.buffer(np.float32([[1, 2, 3]]))
    for target, source in (padded, rows), (rows, padded):
        follow(target.copy_from, source, ctx=ctx, target=target)
        assert target.tolist() == [[1, 2, 3]]
    follow(rows.write, array.array("i", [4, 5, 6]))
    records = ctx.buffer(RIGHT_RECORDS.repeat(2))
    with pytest.raises(TypeError) as caught:
        records["mass"]
    assert eval(*expressions_in(str(caught.value)), {"buffer": records}).tolist() == [2, 2]
    for values in np.float64([1.5]), np.complex64([1.5]):
        with pytest.raises(TypeError) as caught:
            ctx.buffer(values, u32)
        converted = eval("values" + str(caught.value).rpartition("with ")[2])
        assert ctx.buffer(converted, u32).tolist() == [1]


BLOCKS = {
    "mat4 a; mat4 b;": (
        [("a", "f4", (4, 4)), ("b", "f4", (4, 4))],
        r"a\[0\]\[1\] .* 16 .* by columns.* 4:",
    ),
    "float b; float a[3];": (
        [("b", "f4"), ("a", "f4", 3), ("", "V48")],
        "needs a.0. as float32 at byte 16",
    ),
    "float b; float a[];": (
        [("b", "f4", 4), ("a", "f4", 8)],
        r"needs a\[1\] as float32 at byte 32",
    ),
}


@pytest.mark.parametrize("members", BLOCKS)
def test_a_layout_error_shows_what_differs_and_its_advice_works(gl_ctx, members):
    version = GLSL_VERSIONS["gles" if "OpenGL ES" in gl_ctx.device.version else "gl"]
    value = "a[1][0] + b[0][0]" if "mat" in members else "a[1] + b"
    kernel = gl_ctx.build(f"""#version {version}
        layout(local_size_x = 1) in;
        layout(std430, binding = 0) buffer Dst {{ float dst[]; }};
        layout(std140, binding = 1) readonly buffer Given {{ {members} }};
        void main() {{ dst[0] = {value}; }}""").main
    fields, difference = BLOCKS[members]
    wrong = np.zeros(1, fields)
    wrong["a"].flat[1] = 7
    with pytest.raises(TypeError, match=difference):
        kernel.over(1)(np.zeros(1, f32), wrong)
    records = np.array([(0, (0, 7, 0))], [("b", "f4"), ("a", "f4", 3)])
    assert first_result(gl_ctx, kernel, wrong, records=records) == 7
    if "[]" not in members:
        assert first_result(gl_ctx, kernel, clraw.NULL) == 0
