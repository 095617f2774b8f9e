"""The strategies stay within what they are told, reach all of it, and refuse to guess."""

import numpy as np
import pytest
from conformance.helpers import refused
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import clraw
from clraw import Array, Struct, f32, global_id, i8, i32, u32, vec
from clraw.testing import arguments, dtypes, grids, structs


def one(strategy, condition=lambda it: True):
    return find(strategy, condition, settings=settings(max_examples=300, phases=[Phase.generate]))


def test_dtypes_are_every_pair_of_scalar_and_lanes():
    seen = set()
    given(dtypes([i8, "float32"], [1, 16]))(lambda dtype: seen.add(dtype))()
    assert seen == {i8, f32, vec(i8, 16), vec(f32, 16)}


@pytest.mark.parametrize("text", ["struct S2", "vec3", "[2][2];", "S0 m1["])
def test_structs_nest_and_hold_arrays(text):
    assert one(structs(), lambda it: text in it.declare("std140"))


@given(grids((20, 9), min_size=(5, 0), group=st.sampled_from([1, (4, 3)])))
def test_grids_are_whole_groups_within_their_bounds(grid):
    (width, height), (across, down) = grid["size"], grid["group"]
    assert width in range(5, 21)
    assert height in range(10)
    assert width % across == height % down == 0


def test_a_padded_grid_has_any_size():
    grid = one(grids(5, group=8, pad=True), lambda it: it["size"] == (5,))
    assert grid == {"size": (5,), "group": (8,), "pad": True}


@pytest.mark.parametrize(
    ("strategy", "words"),
    [
        (grids(10, group=16), "from 1 to 10 is a multiple of 16"),
        (grids((4, 4), group=(1, 1, 1)), "one for each axis"),
        (grids(-1), "max_size, none negative"),
    ],
)
def test_an_impossible_grid_is_explained(strategy, words):
    with refused(ValueError, words):
        one(strategy)


PAIR = Struct("Pair", weight=f32, index=u32)


@clraw.kernel
def pick(out: Array[f32], pairs: Array[PAIR], n: i32):
    out[global_id(0)] = pairs[pairs[n].index].weight


PICK = {
    "shapes": {"pairs": lambda n: n + 2},
    "values": {"pairs": lambda n: {"index": range(n + 2)}, "n": lambda n: st.integers(0, n)},
}


@given(arguments(pick, grids(), **PICK))
def test_arguments_can_be_launched_as_they_are(clraw_context, example):
    over, args = example
    pick.over(**over)(**args)
    out, pairs, n = args.values()
    assert (out.shape, len(pairs), type(n)) == (over["size"], len(out) + 2, np.int32)
    assert (abs(pairs["weight"]) <= 100).all()
    assert (out == pairs["weight"][pairs["index"][n]]).all()


def test_a_large_array_is_varied_all_through(clraw_context):
    examples = arguments(pick, 10**5, values={"pairs": 0, "n": 0})
    assert one(examples, lambda it: len({*it[1]["out"][-50:]}) > 3)


def test_any_number_includes_the_odd_ones(clraw_context):
    examples = arguments(pick, 20, values=dict.fromkeys(["out", "pairs", "n"], ...))
    assert one(examples, lambda it: np.isnan(it[1]["out"]).any())
    assert one(examples, lambda it: it[1]["n"] < -(2**20))


def test_a_whole_argument_is_converted_and_copied(clraw_context):
    pairs, out = [{"weight": 2, "index": 0}], np.ones(3, f32)
    _, args = one(arguments(pick, 3, values={"out": out, "pairs": st.just(pairs), "n": 0}))
    pick.over(3)(**args)
    assert (args["out"].tolist(), out.tolist()) == ([2] * 3, [1] * 3)


@pytest.mark.parametrize(
    ("grid", "values", "error", "words"),
    [
        (1, {"pairs": 0}, TypeError, "parameter 'n' holds integers"),
        (1, {"n": 0}, TypeError, "'pairs' member 'index' holds integers"),
        (1, {"pair": 0}, TypeError, "no parameter 'pair' (did you mean 'pairs'?)"),
        (1, {"pairs": {"indx": 0}}, TypeError, "no member 'indx' (did you mean 'index'?)"),
        (1, {"out": {"x": 0}}, TypeError, "'out' needs a real number"),
        (1, {"pairs": -1}, OverflowError, "'index' needs a value that fits uint32"),
        (1, {"pairs": 0, "n": 0.5}, TypeError, "'n' needs an integer"),
        (1, {"pairs": range(0)}, ValueError, "a range with a number in it"),
        ({"size": 1, "offset": 9}, {}, TypeError, "a size, and perhaps group and pad"),
    ],
)
def test_a_mistake_is_named(grid, values, error, words):
    with refused(error, words):
        one(arguments(pick, grid, values=values))


def test_untyped_memory_must_be_given_whole(cl_ctx):
    kernel = cl_ctx.build("kernel void f(global void *p, sampler_t s, local int *near) {}").f
    with refused(TypeError, "'p' has no known type"):
        one(arguments(kernel, 1))
    with refused(TypeError, "'near' needs a length in shapes="):
        one(arguments(kernel, 1, values={"p": clraw.NULL}))
    over, args = one(arguments(kernel, 1, shapes={"near": 5}, values={"p": np.ones(2)}))
    kernel.over(**over)(**args)
    assert (args["near"].nbytes, args["s"]) == (20, clraw.Sampler())
