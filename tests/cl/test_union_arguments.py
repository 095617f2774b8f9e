"""Data must fit one of a union's alternatives. A type that is unknown takes only untyped bytes."""

import numpy as np
import pytest
from conformance.helpers import refused
from conformance.test_advice import follow

import clraw
from clraw import Local, f32, void

SOURCE = """
typedef union { int i; float f; } either;
typedef union { uchar c; double d; } uneven;
typedef struct { int kind; union { int i; float f; }; } tagged;
typedef union { struct { float x, y; }; struct { float real, imag; }; } pair;
struct secret;

kernel void copy(global either *to, either given) { *to = given; }
kernel void wide(global uneven *to) { to[1].c = 1; }
kernel void open(global float *to, global const tagged *all, tagged one) { *to = all->f + one.f; }
kernel void add(global pair *to, pair z) { to->real += z.x; to->imag += z.y; }
kernel void peek(global float *to, global const struct secret *given, local struct secret *near) {
    *to = *(global const float *)given;
}"""


@pytest.fixture(scope="module")
def prog(cl_ctx):
    return cl_ctx.build(SOURCE)


def test_numbers_of_an_alternative_pass_and_others_do_not(prog):
    for name, dtype in ("i", "int32"), ("f", "float32"):
        prog.copy.over(1)(to := np.zeros(1, dtype), {name: 3})
        assert to.tolist() == [3]
    for dtype in "uint32", "float64", "uint8":
        with refused(TypeError, "'to'", "i: int32 or f: float32", dtype):
            prog.copy.over(1)(np.zeros(4, dtype), {"i": 3})
    with refused(TypeError, "'to'", "uint8"):  # which would lie too close together
        prog.wide.over(1)(np.zeros(16, "uint8"))
    for wrong in {"i": 1, "f": 2}, {}, 3:
        with refused(TypeError, "'given'", "i: int32 or f: float32"):
            prog.copy.over(1)(np.zeros(1, "int32"), wrong)


def test_a_union_in_a_struct(cl_ctx, prog):
    def total(records):
        prog.open.over(1)(to := np.zeros(1, f32), records, {"kind": 0, "f": 2})
        return to[0]

    param = prog.open.params[1]
    assert total(np.array([(0, 1)], "i4,f4")) == 3
    assert total(cl_ctx.buffer([{"kind": 0, "f": 1}], param.dtype).numpy()) == 3
    assert follow(
        total, np.array([(1, 0)], [("f", "f4"), ("kind", "i4")]), ctx=cl_ctx, param=param
    ) == [3]
    for fields in [("kind", "i4"), ("f", "i4")], [("a", "i4"), ("b", "u4")]:
        with refused(TypeError, "'all'", "at byte 4"):
            total(np.zeros(1, fields))


def test_complex_numbers_for_a_pair_of_floats(cl_ctx, prog):
    add, dtype = prog.add.over(1), prog.add.params[0].dtype
    for z in 2j, np.complex64(2j), (0, 2), {"real": 0, "imag": 2}:
        add(to := np.complex64([1]), z)
        assert to.tolist() == [1 + 2j]
    add(buffer := cl_ctx.buffer(np.complex128([1j]), dtype), 2)
    assert buffer.read(into=to).tolist() == [2 + 1j]
    with refused(TypeError, "complex128", ".astype(clraw.c64)"):
        add(np.complex128([1]), 1j)
    with refused(TypeError, "needs x as float32 at byte 0"):
        add(np.zeros(1, [("y", "f4"), ("x", "f4")]), 1j)


def test_an_unknown_type_takes_only_bytes_and_says_why(cl_ctx, prog):
    def peek(given, near=Local(4, void)):  # noqa: B008
        prog.peek.over(1)(to := np.zeros(1, f32), given, near)
        return to[0]

    values, reason = np.float32([5]), prog.peek.params[1].dtype.reason
    for wrong in values, values.view("u1"), cl_ctx.buffer(values), cl_ctx.mirror(values):
        with refused(TypeError, "'given'", reason, "untyped bytes"):
            peek(wrong)
        assert follow(peek, wrong, ctx=cl_ctx) == [5]
    assert follow(lambda near: peek(values.tobytes(), near), Local(1, f32), nbytes=4) == [5]
    with refused(TypeError, reason):
        cl_ctx.buffer(values.view("u1"), prog.peek.params[1].dtype)
    assert peek(cl_ctx.buffer(values).view(clraw.void)) == 5
