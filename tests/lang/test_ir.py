"""The IR as another tool uses it."""

import dataclasses

import numpy as np
import pytest

import clraw
from clraw import f32, i32, u8, u32, vec
from clraw import lang as ir
from clraw.lang import Const, Load, Op, Store, Var

OUT, X, N = Var("out", ir.Array[i32]), Var("x", f32), Var("n", i32)
V = Var("v", vec(i32, 4))
ZERO, ONE = Const(i32, 0), Const(i32, 1)
TRUE = Const(bool, True)
HERE = ir.Id("global_id", 0)


def vectors():
    """out[4i : 4i+4] = (4i ... 4i+3, reversed) // -3, or 7 in the lanes where that is 0"""
    ramp = ir.Ramp(Op("*", HERE, 4), ONE, 4)
    quotient = Op("//", ir.Shuffle(ramp, (3, 2, 1, 0)), -3)
    value = ir.Select(Op("==", V, 0), ir.Broadcast(Const(i32, 7), 4), V)
    return ir.Kernel("vectors", [OUT], [Store(Load(OUT, [ramp]), ir.LetIn(V, quotient, value))])


def loops():
    """out[i] = the sum of uint8(k * 100) for k below i, through memory of every kind"""
    k, own = Var("k", i32), Var("own", ir.Array(i32, (1,), "private"))
    common = Var("common", ir.Array(i32, (16,), "shared"))
    term = ir.Function("term", [N], [ir.Return(ir.Cast(u8, Op("*", N, 100)))], u8)
    total, slot = Load(own, [ZERO]), Load(common, [ir.Id("local_id", 0)])
    add = Store(total, Op("+", total, ir.Cast(i32, ir.Call(term, [k]))))
    body = [
        *map(ir.Allocate, (own, common)),
        Store(total, ZERO),
        ir.For(k, ZERO, HERE, ONE, [add]),
        Store(slot, total),
        ir.Barrier(),
        ir.Evaluate(ir.Atomic("add", Load(OUT, [HERE]), [slot])),
    ]
    return ir.Kernel("loops", [OUT], body)


WANTED = {
    "vectors": [(i ^ 3) // -3 or 7 for i in range(16)],
    "loops": [sum(k * 100 % 256 for k in range(i)) for i in range(16)],
}


def test_a_module_of_several_kernels_builds(ctx, backend):
    module = ir.Module([vectors()])
    module.add(loops())
    program = ctx.build(
        module.source({"cl": "opencl", "gl": "glsl"}.get(backend, backend), group=16)
    )
    first, second = np.zeros((2, 16), i32)
    program.vectors.over(16)(out_=first, size_0=4)
    program.loops.over(16)(out_=second)
    assert {"vectors": first.tolist(), "loops": second.tolist()} == WANTED
    with pytest.raises(ValueError, match="already has a kernel named 'loops'"):
        module.add(loops())


def test_a_kernel_of_the_ir_launches_like_any_other(ctx):
    out = np.zeros(16, i32)
    clraw.kernel(vectors()).over(4, on=ctx)(out)
    assert out.tolist() == WANTED["vectors"]
    failing = ir.Kernel("failing", [], [ir.Assert(Op("<", HERE, 3), "too far", ir.Where("a.x", 9))])
    clraw.kernel(failing).over(4, on=ctx)()
    with pytest.raises(clraw.KernelError, match=r"a\.x:9: .*work-item 3: too far"):
        ctx.finish()


ILL_TYPED = {
    "mixed operands": lambda: Op("+", X, N),
    "mixed lanes": lambda: Op("+", V, N),
    "shifted float": lambda: Op("<<", X, X),
    "too few operands": lambda: Op("+", N),
    "no such operation": lambda: Op("plus", N, N),
    "constant out of range": lambda: Const(u32, -1),
    "float for an integer": lambda: Const(i32, 1.5),
    "cast to other lanes": lambda: ir.Cast(i32, V),
    "view of another width": lambda: ir.Reinterpret(u8, N),
    "number as a condition": lambda: ir.Select(N, N, N),
    "mixed branches": lambda: ir.Select(TRUE, N, X),
    "float index": lambda: Load(OUT, [X]),
    "too many indices": lambda: Load(OUT, [N, N]),
    "load from a number": lambda: Load(N, [N]),
    "store of another type": lambda: Store(Load(OUT, [N]), X),
    "store to a constant": lambda: Store(ONE, N),
    "let of another type": lambda: ir.Let(N, X),
    "no such lane": lambda: ir.Shuffle(V, (4,)),
    "five lanes": lambda: ir.Broadcast(N, 5),
    "mixed ramp": lambda: ir.Ramp(N, X, 4),
    "float counter": lambda: ir.For(X, X, X, X, []),
    "expression as a statement": lambda: ir.If(TRUE, [N]),
    "assert of a number": lambda: ir.Assert(N, ""),
    "allocated global": lambda: ir.Allocate(OUT),
    "wrong argument": lambda: ir.Call(ir.Function("f", [N], []), [X]),
    "value of nothing": lambda: Op("neg", ir.Call(ir.Function("f", [], []), [])),
    "wrong result": lambda: ir.Function("f", [X], [ir.Return(X)], i32),
    "no result": lambda: ir.Function("f", [], [], i32),
    "out of scope": lambda: ir.Kernel("k", [], [ir.If(TRUE, [ir.Let(N, ONE)]), Store(N, ONE)]),
    "break outside a loop": lambda: ir.Kernel("k", [], [ir.Break()]),
}


@pytest.mark.parametrize("name", ILL_TYPED)
def test_an_ill_typed_node_cannot_be_made(name):
    with pytest.raises((TypeError, ValueError, OverflowError)):
        ILL_TYPED[name]()


def test_nodes_never_change():
    kernel = loops()
    before = [(node, node.children) for node in kernel.walk()]
    ir.Module([kernel]).source("glsl")
    assert [(node, node.children) for node in kernel.walk()] == before
    for node, _ in before:
        with pytest.raises(dataclasses.FrozenInstanceError):
            node.type = f32


def test_operands_are_read_before_a_later_effect(ctx):
    first = Load(OUT, [ZERO])
    total = Op("+", first, ir.Atomic("add", first, [Const(i32, 10)]))
    out = np.int32([1, 0])
    clraw.kernel(ir.Kernel("f", [OUT], [Store(Load(OUT, [ONE]), total)])).over(1, on=ctx)(out)
    assert out.tolist() == [11, 2]
