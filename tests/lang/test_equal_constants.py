"""Constants that compare equal, and differ in what a kernel reads from them."""

import dataclasses
from collections import namedtuple
from collections.abc import Callable

import numpy as np
import pytest

import clraw
from clraw import Array, Const, f32


@dataclasses.dataclass(frozen=True)
class Grid:
    count: int
    length: dataclasses.InitVar[float]

    def __post_init__(self, length):
        object.__setattr__(self, "x", length / self.count)


class Named:
    def __init__(self, x):
        self.x = x

    def __eq__(self, other):
        return isinstance(other, Named)

    def __hash__(self):
        return 0


@clraw.function
def x_of(value):
    return value.x


@clraw.kernel
def store(out: Array[f32], value: Const):
    out[0] = x_of(value)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (namedtuple("XY", "x y")(1, 2), namedtuple("YX", "y x")(1, 2)),
        (Grid(1, 1), Grid(1, 2)),
        (Named(1), Named(2)),
    ],
)
def test_each_has_its_own_code(cl_ctx, one, other):
    @clraw.kernel
    def both(out: Array[f32]):
        out[0], out[1] = x_of(one), x_of(other)

    @clraw.kernel
    def call(out: Array[f32], function: Callable):
        out[0] = function()

    def reading(value):
        return lambda: value.x

    out = cl_ctx.zeros(2, f32)
    both.over(1)(out)
    assert out.numpy().tolist() == [1, 2]
    for launch, argument in (store.over(1), lambda value: value), (call.over(1), reading):
        for value in one, one, one, other, one, other:
            launch(out, argument(value))
            assert out.numpy()[0] == value.x


def test_those_that_read_the_same_share_it():
    first, other = store.specialize(value=Grid(4, 1)), store.specialize(value=Grid(4, 2))
    assert first is store.specialize(value=Grid(4, 1)) is not other
    zeros = (store.specialize(value=Named(np.float32(zero))) for zero in (0.0, -0.0))
    assert len(set(zeros)) == 2


def test_a_later_one_may_change_in_place(cl_ctx):
    out, launch, later = cl_ctx.zeros(1, f32), store.over(1), Named(7)
    for value in Named(7), later, later, later:
        launch(out, value)
    later.x = 8
    launch(out, later)
    assert out.numpy()[0] == 8
