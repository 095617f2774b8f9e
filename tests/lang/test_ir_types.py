"""Complex numbers, matrices, struct classes and random numbers in the IR."""

import numpy as np
import pytest
from lang.helpers import require

import clraw
from clraw import Array, Random, c64, f32, f64, global_id, i32, lang, mat, u32, vec
from clraw.lang import Atomic, Const, Construct, Evaluate, Load, Member, Op, Store, Var

HERE, ZERO = lang.Id("global_id", 0), Const(i32, 0)


@clraw.struct
class Tally:
    count: i32
    is_open: bool


def test_a_complex_number_is_made_from_its_parts(ctx):
    data = Var("data", lang.Array[c64])
    z = Load(data, [HERE])
    turned = Construct(c64, [Op("neg", Member(z, "imag")), Member(z, "real")])
    numbers = np.complex64([1 + 2j, -3 + 4j])
    kernel = clraw.kernel(lang.Kernel("turn", [data], [Store(z, turned)]))
    kernel.over(2, on=ctx)(result := numbers.copy())
    assert result.tolist() == (numbers * 1j).tolist()


def test_a_matrix_is_made_from_its_entries(ctx):
    out, given = Var("out", lang.Array[mat(f32, 3, 2)]), Var("given", lang.Array[mat(f32, 2, 3)])
    entries = [Member(Load(given, [HERE]), f"m{row}{column}") for column, row in np.ndindex(3, 2)]
    place = Load(out, [HERE])
    store = Store(place, Construct(mat(f32, 3, 2), entries))
    matrices, result = np.arange(12, dtype="f4").reshape(2, 2, 3), np.zeros((2, 3, 2), "f4")
    clraw.kernel(lang.Kernel("flip", [out, given], [store])).over(2, on=ctx)(result, matrices)
    assert result.tolist() == matrices.mT.tolist()


def test_atomics_on_a_lane_and_on_a_member_beside_a_bool(ctx):
    tallies, sums = Var("tallies", lang.Array[Tally]), Var("sums", lang.Array[vec(i32, 2)])
    tally = Load(tallies, [Op("%", HERE, 2)])
    places = Member(tally, "count"), lang.Shuffle(Load(sums, [ZERO]), (1,))
    adds = [Evaluate(Atomic("add", place, [HERE])) for place in places]
    kernel = lang.Kernel("count", [tallies, sums], [lang.If(Member(tally, "is_open"), adds)])
    records, lanes = ctx.buffer([Tally(0, True), Tally(0, False)], Tally), ctx.zeros(1, vec(i32, 2))
    clraw.kernel(kernel).over(100, on=ctx)(records, lanes)
    assert records.numpy()["count"].tolist() == [sum(range(0, 100, 2)), 0]
    assert lanes.tolist() == [[0, sum(range(0, 100, 2))]]


def test_a_generator_gives_the_same_bits_from_its_kernels_ir(ctx):
    @clraw.kernel
    def draw(out: Array[u32]):
        out[global_id(0)] = Random(7, global_id(0)).bits()

    kernel = lang.Kernel("again", draw.ir.params, draw.ir.body)
    clraw.kernel(kernel).over(3, on=ctx)(result := np.zeros(3, "u4"))
    assert result.tolist() == [Random(7, stream).bits() for stream in range(3)]


@clraw.function
def draws(seed, stream):
    rng = Random(seed, stream)
    return rng.bits() ^ rng.bits()


@clraw.function
def mixed(z, m):
    return z * z.conjugate() * 1j + np.linalg.det(m @ m)


@clraw.function
def tenth(x):
    part = 0.1
    for _ in range(2):
        part += 0.1
    return x * part


def test_a_helper_draws_random_numbers_in_the_ir(ctx):
    out = Var("out", lang.Array[u32])
    store = Store(Load(out, [HERE]), lang.call(draws, Const(i32, 7), HERE))
    clraw.kernel(lang.Kernel("draw", [out], [store])).over(3, on=ctx)(result := np.zeros(3, "u4"))
    generators = [Random(7, stream) for stream in range(3)]
    assert result.tolist() == [rng.bits() ^ rng.bits() for rng in generators]


def test_a_helper_computes_on_complex_numbers_and_matrices_in_the_ir(ctx):
    data, matrix = Var("data", lang.Array[c64]), Var("matrix", lang.Array[mat(f32, 2, 2)])
    store = Store(z := Load(data, [HERE]), lang.call(mixed, z, Load(matrix, [ZERO])))
    kernel = clraw.kernel(lang.Kernel("mix", [data, matrix], [store]))
    kernel.over(1, on=ctx)(result := np.complex64([3 + 4j]), np.float32([[[1, 2], [3, 4]]]))
    assert result.tolist() == [4 + 25j]


def test_a_helper_that_gets_an_f64_has_pythons_floats(ctx):
    require(ctx, "f64")
    data = Var("data", lang.Array[f64])
    store = Store(x := Load(data, [HERE]), lang.call(tenth, x))
    clraw.kernel(lang.Kernel("scale", [data], [store])).over(1, on=ctx)(result := np.ones(1))
    assert result[0] == 0.1 + 0.1 + 0.1


def test_call_takes_only_a_helper_of_values_with_one_result():
    @clraw.function
    def pair(x):
        return x, x + 1

    for helper, arg in (abs, HERE), (pair, HERE), (tenth, Var("data", lang.Array[f32])):
        with pytest.raises(TypeError):
            lang.call(helper, arg)
