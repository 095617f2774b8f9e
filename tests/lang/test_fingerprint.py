"""Kernels have one fingerprint exactly when they have one structure."""

import pickle
import struct

import clraw
from clraw import Array, Struct, f32, f64, i32, u32, vec
from clraw import lang as ir
from clraw.lang import Const, Let, Load, Op, Store, Var
from clraw.lang._ir.fingerprint import fingerprint

ZERO, ONE = Const(i32, 0), Const(i32, 1)
OTHER_NAN = struct.unpack("<d", struct.pack("<Q", 0x7FF8000000000001))[0]


def holding(value, **options):
    return ir.Kernel("k", [], [Let(Var("v", value.type), value)], **options)


def taking(dtype, name="x"):
    return ir.Kernel("k", [Var(name, dtype)], [])


def looking_up(*numbers, name="table"):
    table = ir.Table(name, [Const(i32, number) for number in numbers], (len(numbers),))
    return holding(Load(table, [ZERO]))


def calling(number, name="f"):
    return holding(ir.Call(ir.Function(name, [], [ir.Return(Const(i32, number))], i32), []))


def subtracting(left, right):
    params = Var("x", i32), Var("x", i32)
    return ir.Kernel("k", params, [Let(Var("v", i32), Op("-", params[left], params[right]))])


def branching(count):
    waits = [ir.Barrier(), ir.Barrier()]
    return ir.Kernel("k", [], [ir.If(Const(bool, True), waits[:count], waits[count:])])


def near_misses():
    constants = [(f64, number) for number in (0.0, -0.0, 1, float("nan"), OTHER_NAN)]
    constants += [(f32, 1), (i32, 1), (u32, 1), (bool, 1), (i32, -1), (i32, -2)]
    inner, other = Struct("Inner", a=i32), Struct("Inner", b=i32)
    types = [
        *(i32, vec(i32, 2), vec(i32, 3), vec(u32, 2)),
        *(Array[i32], Array[i32, 1], Array[i32, 2], Array[u32], Array[inner], Array[other]),
        *(ir.Image("r32f"), ir.Image("r32i"), ir.Image("r32f", 3)),
        *(Struct("S", a=member) for member in (i32, u32, (i32, 1), (i32, 2), inner, other)),
        *(Struct("T", a=i32), Struct("S", a=i32, b=i32), Struct("S", b=i32, a=i32)),
    ]
    places = [ir.Where("a"), ir.Where("b"), ir.Where("a", 1), ir.Where("a", text="x")]
    return [
        *(holding(Const(*constant)) for constant in constants),
        *map(taking, types),
        taking(i32, "y"),
        ir.Kernel("k", [], []),
        ir.Kernel("other", [], []),
        holding(ONE, fuse=False),
        *(holding(ONE, where=where) for where in places),
        *(holding(Op(name, ZERO, ONE)) for name in "+-"),
        *(holding(kind(u32, ONE)) for kind in (ir.Cast, ir.Reinterpret)),
        *(holding(ir.Id("global_id", axis)) for axis in (0, 1)),
        *(looking_up(1, 2), looking_up(2, 1), looking_up(1, 1), looking_up(1, 2, name="t")),
        *(calling(1), calling(2), calling(1, "g")),
        *(subtracting(0, 1), subtracting(1, 0), subtracting(0, 0), subtracting(1, 1)),
        *map(branching, range(3)),
        *(ir.Kernel("k", [], [ir.Assert(Const(bool, True), message)]) for message in "ab"),
    ]


def test_near_misses_differ_and_rebuilt_kernels_agree():
    first, again = ([*map(fingerprint, near_misses())] for _ in range(2))
    assert first == again
    assert len(set(first)) == len(first)


def test_kernels_from_one_factory_agree_even_after_one_is_printed():
    def scaling(factor):
        @clraw.kernel
        def scale(y: Array[f32]):
            for i in range(len(y)):
                y[i] = abs(y[i]) * factor

        return scale

    printed = scaling(2.0)
    printed.source("glsl")
    assert fingerprint(printed.ir) == fingerprint(scaling(2.0).ir) != fingerprint(scaling(3.0).ir)
    assert fingerprint(pickle.loads(pickle.dumps(printed.ir))) == fingerprint(printed.ir)


def test_a_shared_subexpression_equals_a_repeated_one():
    shared = Op("neg", ONE)
    repeated = Op("+", Op("neg", Const(i32, 1)), Op("neg", Const(i32, 1)))
    assert fingerprint(holding(Op("+", shared, shared))) == fingerprint(holding(repeated))


def test_a_deep_graph_with_many_paths_takes_linear_time():
    def doubling(depth):
        y, value = Var("y", Array[i32]), ONE
        for _ in range(depth):
            value = Op("+", value, value)
        # A Kernel's own check of scopes would follow every path.
        return ir.Kernel("k", [y], [])._with(body=(Store(Load(y, [ZERO]), value),))

    assert fingerprint(doubling(5000)) == fingerprint(doubling(5000)) != fingerprint(doubling(5001))
