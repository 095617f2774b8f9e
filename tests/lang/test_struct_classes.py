"""Structs that are made from classes: their members, their methods, and their values in Python."""

from __future__ import annotations

import pickle
from typing import ClassVar

import numpy as np
import pytest

import clraw
from clraw import Array, BuildError, c64, f32, global_id, i32, mat, u32, vec

vec2, vec4 = vec(f32, 2), vec(f32, 4)


@clraw.struct
class Counter:
    count: int
    step: i32 = 1

    def next(self):
        self.count += self.step
        return self.count

    def __iadd__(self, by):
        self.count += by
        return self


@clraw.struct
class Ball:
    pos: vec2
    is_alive: bool = True
    is_heavy: bool = False
    counter: Counter = Counter(step=2)
    spin: c64 = 1j
    shape: mat[f32, 2, 2] = ((1, 0), (0, 1))
    DRAG: ClassVar[float] = 0.5

    def move(self, by: vec2):
        self.pos += by * self.DRAG
        self.is_alive = self.counter.next() < 4

    def swap(self, other: Ball):
        self.pos, other.pos = other.pos.copy(), self.pos.copy()

    @property
    def height(self):
        return self.pos.y

    @height.setter
    def height(self, value):
        self.pos.y = value

    @property
    def width(self):
        return self.pos.x

    @staticmethod
    def twice(x):
        return 2 * x

    @classmethod
    def at(cls, x):
        return cls(vec2(x, x), is_heavy=x > 1)

    def __add__(self, other: Ball) -> Ball:
        return Ball(self.pos + other.pos)

    def __rmul__(self, factor):
        return Ball(self.pos * factor)

    def __neg__(self):
        return -1 * self

    def __lt__(self, other):
        return self.height < other.height

    def __eq__(self, other):
        return all(self.pos == other.pos)

    def __getitem__(self, at):
        return self.pos[at]

    def __setitem__(self, at, value):
        self.pos[at] = value

    def __call__(self, x):
        return self.height + x


@clraw.struct
class Hash:
    state: u32

    def __init__(self, seed, rounds=2):
        self.state = u32(seed)
        for _ in range(rounds):
            self.mix()

    def mix(self):
        self.state = self.state * u32(5) + u32(1)
        return self.state


START = Ball(vec2(1, 2))
BALLS = [Ball.at(1), Ball.at(2), START]
COLORS = (vec4(1, 2, 3, 4), vec4(5, 6, 7, 8))


@clraw.function
def draw_two(counter: Counter):
    return 10 * counter.next() + counter.next()


@clraw.function
def first_of(balls):
    return balls[0]


@clraw.function
def stepped(counter):
    counter.next()
    return counter


@clraw.function
def same(counter):
    return counter


@clraw.function
def story(out, balls, given, k):
    own = Counter()
    out[0] = own.count + own.next() + own.count
    out[1] = draw_two(own)
    while own.next() < 6:
        out[2] += own.count if k else own.next()
    balls[k].move(vec2(2, 4))
    view = balls[0]
    view.move(vec2(8, 8))
    view.move(given.pos)
    ball = START.copy()
    ball.swap(balls[2])
    out[3] = draw_two(ball.counter) + draw_two(balls[k].counter)
    for each in balls:
        each.counter.next()
    ball += 2 * given + -Ball.at(k)
    out[4], out[5], out[6] = ball.height, ball[0], ball(Ball.twice(k) + ball.twice(1))
    out[7] = int(ball < given) + 2 * int(ball > given) + 4 * int(ball != given)
    out[8] = Hash(k).mix() + Hash(seed=k, rounds=0).state
    out[9] = BALLS[k].height + BALLS[k].is_heavy + COLORS[k].w + START.spin.imag
    one, other = Counter(1), Counter(5)
    one.next()
    one, other = other, one
    out[10] = 10 * one.next() + other.next()
    for counter in (one, other):
        counter.next()
    out[11] = 10 * one.count + other.count
    for _ in range(2):
        own = stepped(own)
    own += 2
    alias = own
    out[11] += 100 * alias.next() + 1000 * own.next()
    ball.height += 1
    balls[k].height = ball.width
    balls[k][k - 1] += 2
    balls[3] = ball


@clraw.kernel
def tell(out: Array[f32], balls: Array[Ball], given: Ball, k: int):
    story(out, balls, given, k)


def records(balls):
    """As NumPy has them, with other bytes than 0 between the members."""
    array = np.full(len(balls) * Ball.itemsize, 0xAB, "u1").view(Ball)
    for record, ball in zip(array, balls, strict=True):
        for name, value in ball._asdict().items():
            record[name] = (value.count, value.step) if name == "counter" else value
    return array


def test_methods_do_what_python_does(ctx):
    balls, given = [Ball.at(x) for x in range(4)], Ball((3, 5), is_heavy=True)
    before = records(balls)
    story(expected := np.zeros(12, f32), balls, given, 1)
    copy = pickle.loads(pickle.dumps(tell))
    for launch in tell.over(1, on=ctx), copy.over(1, on=ctx), tell.simulate(1):
        launch(out := np.zeros(12, f32), found := before.copy(), given, 1)
        np.testing.assert_array_equal(out, expected)
        np.testing.assert_array_equal(found, records(balls))


def test_bool_members(ctx):
    @clraw.kernel
    def flip(balls: Array[Ball], given: Ball):
        i = global_id()
        balls[i].is_heavy = balls[i].is_alive and not balls[i].is_heavy
        balls["is_alive"][i] ^= given.is_heavy

    balls = [Ball(is_alive=bool(x & 1), is_heavy=bool(x & 2)) for x in range(4)]
    for array in records(balls), ctx.buffer(balls, Ball):
        flip.over(4, on=ctx)(array, Ball(is_heavy=True))
        assert np.asarray(array)["is_heavy"].tolist() == [False, True, False, False]
        assert np.asarray(array)["is_alive"].tolist() == [True, False, True, False]


def test_hand_written_kernels_see_the_same_layout(ctx):
    is_opencl = isinstance(ctx, clraw.cl.Context)
    body = "b[1].shape[1][0] = b[1].is_heavy != 0u ? b[1].spin.y : 0.0f;"
    if is_opencl:
        text = Ball.declare("opencl") + f"kernel void main0(global Ball *b) {{ {body} }}"
    else:
        block = "layout(local_size_x = 1) in; layout(std430, binding = 0) buffer B { Ball b[]; };"
        heading = "#version 310 es" if ctx.device.es else "#version 430"
        text = f"{heading}\n{Ball.declare('std430')}{block} void main() {{ {body} }}"
    balls, program = ctx.buffer([Ball(), Ball(is_heavy=True, spin=7j)], Ball), ctx.build(text)
    (program.main0 if is_opencl else program.main).over(1)(balls)
    assert balls.numpy()["shape"][1].tolist() == [[1, 0], [7, 1]]


def test_a_class_in_a_function(ctx):
    real = f32

    @clraw.struct
    class Point:
        x: real

        def plus(self, other: Point) -> Point:
            return Point(self.x + other.x)

    @clraw.struct
    class Named(Point):
        number: int = 7

    @clraw.kernel
    def add(out: Array[f32], point: Point):
        out[0] = point.plus(point).x + Named(1).number

    pickle.loads(pickle.dumps(add)).over(1, on=ctx)(out := np.zeros(1, f32), Point(2))
    assert out[0] == 11


def test_a_class_in_text_and_records_in_any_layout(ctx):
    kernel = clraw.kernel("""
        @clraw.struct
        class Cell:
            pos: vec(f32, 3)
            is_on: bool
            is_new: bool

            def flip(self):
                self.is_on, self.is_new = self.is_new, self.is_on
                self.pos += 1

        def flip(cells: Array[Cell]):
            cells[global_id()].flip()
    """)
    packed = np.dtype([("pos", "f4", 3), ("is_on", "?"), ("is_new", "?")])
    for dtype in packed, kernel.params[0].dtype:
        cells = np.array([((1, 2, 3), True, False)] * 4, dtype)
        kernel.over(2, on=ctx)(cells[::2])
        assert cells["is_new"].tolist() == [True, False] * 2
        assert cells["pos"][:, 2].tolist() == [4, 3] * 2


def test_values_in_python():
    assert isinstance(Ball, clraw.Struct)
    assert isinstance(START, Ball)
    assert repr(Counter(3)) == "Counter(count=3, step=1)"
    assert pickle.loads(pickle.dumps(Ball)) is Ball
    assert pickle.loads(pickle.dumps(Hash(1))).state == 31
    Ball().counter.next()
    assert Ball().counter == Counter(0, 2)
    with pytest.raises(AttributeError, match="did you mean 'count'"):
        Counter().cont = 1
    with pytest.raises(TypeError, match="each of its members once"):
        Counter(1, count=1)
    with pytest.raises(TypeError, match="member 'pos' of Ball"):
        Ball((1, 2, 3))
    with pytest.raises(TypeError, match="member 'x' of struct Bad"):
        clraw.struct(type("Bad", (), {"__annotations__": {"x": "unknown"}}))


def test_a_constant_that_changes_is_noticed(ctx):
    ball = Ball()

    @clraw.kernel
    def look(out: Array[f32]):
        out[0] = ball.pos.x

    look.over(1, on=ctx)(np.zeros(1, f32))
    ball.pos.x = 3
    with pytest.raises(clraw.StateError, match=r"ball\.pos has changed"):
        look.over(1, on=ctx)(np.zeros(1, f32))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("START.move(vec2(1))", "constant from outside"),
        ("START.counter.next()", "constant from outside"),
        ("BALLS[k].counter.next()", "constant from outside"),
        ("first_of(a).move(vec2(1))", "would miss the original"),
        ("(a[0] if k else a[1]).move(vec2(1))", "would miss the original"),
        ("c = Counter(); d = same(c); d.next(); c.next()", "would miss the array or variable"),
        ("c = Counter(); d = stepped(c); d.next(); c.next()", "would miss the array or variable"),
        ("a[0].width = 1", "a setter for width"),
        ("a[0] = a[0] - a[1]", "the method __sub__"),
        ("a[0].mvoe(1)", "no member 'mvoe'"),
    ],
)
def test_refusals(line, words):
    with pytest.raises(BuildError, match=words):
        clraw.kernel(f"def refused(a: Array[Ball], k: int):\n    {line}").source("opencl")
