"""Arguments that are compiled in: constants and functions. Also lambdas inside a kernel."""

import dataclasses
import math
import operator
from collections.abc import Callable
from types import SimpleNamespace

import numpy as np
import pytest

import clraw
from clraw import Array, Const, f32, global_id, i32
from clraw._jit import generic

GAIN = 2


@clraw.kernel
def store(out: Array[f32], value: Const):
    out[0] = math.copysign(1, value) * (1 + (type(value) is i32))


@clraw.kernel
def apply(out: Array[f32], f: Callable):
    out[global_id(0)] = f(f32(global_id(0) + 1))


@clraw.function
def square(x):
    return x * x


@clraw.function
def twice(f: Callable, x):
    return f(f(x))


def applied(ctx, f, times=3):
    out = ctx.zeros(2, f32)
    for _ in range(times):
        apply.over(2)(out, f)
    return out.tolist()


def test_equal_numbers_are_different_constants(ctx):
    launch, out = store.over(1), ctx.zeros(1, f32)
    for value, wanted in [(1, 2), (1.0, 1), (True, 1), (0.0, 1), (-0.0, -1), (1, 2)]:
        for _ in range(3):
            launch(out, value)
        assert out.tolist() == [wanted]


def test_which_constants_are_the_same():
    @dataclasses.dataclass(frozen=True)
    class Box:
        size: float

    kernel = clraw.kernel("def nothing(n: Const): pass")

    def values():
        nan, numpys = float("nan"), (np.float32(1), np.int32(1), np.float32(0), np.float32(-0.0))
        plain = 1, 1.0, True, 0.0, -0.0, nan, 10**30, "1", None, f32
        return [*plain, *numpys, (1, nan), (1.0, nan), Box(1), Box(1.0), frozenset([1.0])]

    made = [kernel.specialize(n=value) for value in values()]
    assert len(set(made)) == len(made)
    assert made == [kernel.specialize(n=value) for value in values()]
    for value in [1], (1, []), np.ones(2), Box([]):
        with pytest.raises(TypeError, match=r"'n'.*hashable"):
            kernel.specialize(n=value)


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(generic, "_MOST_CASES", 4)
    kernel = clraw.kernel("def nothing(n: Const): pass")
    made = [kernel.specialize(n=n) for n in range(5)]
    assert kernel.specialize(n=1) is made[1]
    assert kernel.specialize(n=0) is not made[0]


def test_constants_as_shapes_branches_and_types(ctx):
    @clraw.kernel
    def total(weights: Const, out: Array[f32], mode: Const = "sum", dtype: Const = f32):
        parts = clraw.local_array(len(weights), dtype)
        for k, weight in enumerate(weights):
            parts[k] = weight
        out[0] = parts.sum() if mode == "sum" else parts.max()

    launch, out = total.over(1), ctx.zeros(1, f32)
    for named, wanted in [({}, 4), ({"mode": "max"}, 2.5), ({"dtype": i32}, 3)]:
        for _ in range(3):
            launch((1.5, 2.5), out, **named)
        assert out.tolist() == [wanted]
    total.specialize(weights=(1, 2, 3)).over(1)(out)
    assert out.tolist() == [6]


def test_a_constant_that_changes_in_place(ctx):
    class Settings:
        rate = 1

    kernel = clraw.kernel("def read(out: Array[i32], settings: Const): out[0] = settings.rate")
    out, settings = ctx.zeros(1, i32), Settings()
    for settings.rate in (1, 1, 1, 2):
        kernel.over(1)(out, settings)
        assert out.tolist() == [settings.rate]


def test_every_kind_of_function(ctx):
    def plain(x, by=3):
        return x + by

    one, other = (lambda x: x + 1), (lambda x: x + 2)
    for f, wanted in [
        (square, [1, 4]),
        (plain, [4, 5]),
        (one, [2, 3]),
        (other, [3, 4]),
        (lambda x: twice(square, one(x)), [16, 81]),
        (clraw.function(lambda x: -x), [-1, -2]),
        (operator.neg, [-1, -2]),
        (math.exp2, [2, 4]),
        (np.square, [1, 4]),
    ]:
        apply.simulate(2)(simulated := np.zeros(2, f32), f)
        assert applied(ctx, f) == simulated.tolist() == wanted
    with pytest.raises(TypeError, match=r"'f'.*needs a function"):
        applied(ctx, 3)


def test_a_new_lambda_builds_only_for_new_values(ctx, texts):
    for by in (3.0, 3.0, 4.0, 3.0, 4.0):
        assert applied(ctx, lambda x: x * by) == [by, 2 * by]  # noqa: B023
    assert len(texts) == 2


def test_a_lambda_never_runs_with_old_values(ctx, monkeypatch):
    settings, table, offset = SimpleNamespace(bias=0), np.zeros(1, f32), 0

    def f(x):
        return x * GAIN + settings.bias + table[0] + offset

    assert applied(ctx, f) == [2, 4]
    monkeypatch.setitem(globals(), "GAIN", 3)
    assert applied(ctx, f) == [3, 6]
    settings.bias = 10
    assert applied(ctx, f) == [13, 16]
    table[0] = 100
    assert applied(ctx, f) == [113, 116]
    offset = 1000
    assert applied(ctx, f) == [1113, 1116]


def test_a_recording_keeps_what_each_lambda_had(ctx):
    outs = [ctx.zeros(1, f32) for _ in range(2)]
    with ctx.record() as recording:
        for by, out in enumerate(outs):
            apply.over(1)(out, lambda x: x + by)  # noqa: B023
    recording.run()
    assert [out.tolist() for out in outs] == [[1], [2]]


def test_the_kernels_own_outside_values_must_not_change(ctx, monkeypatch):
    @clraw.kernel
    def gain(out: Array, n: Const):
        out[0] = GAIN * n

    out = ctx.zeros(1, i32)
    for _ in range(3):
        gain.over(1)(out, 1)
    monkeypatch.setitem(globals(), "GAIN", 3)
    for n in (1, 2):
        with pytest.raises(clraw.StateError, match="GAIN"):
            gain.over(1)(out, n)


@pytest.mark.parametrize(
    "body",
    [
        "out[i] = (lambda x: x * k)(a[i])",
        "f = lambda x: x + i; i = 0; out[global_id(0)] = f(10)",
        "f = lambda x, i=i: x + i; i = 0; out[global_id(0)] = f(10) + f(1, 2)",
        "out[i] = twice(lambda j: a[j % 3] + k, i)",
        "out[i] = twice(lambda x: twice(lambda y: y + x + i, k), 1)",
        "g = lambda x: x + k; h = lambda x: g(x) * i; out[i] = twice(h, 1)",
        "out[i] = sum(twice(lambda x: x * n, i) for n in (2, 3))",
        "row = [i, k]; pair = (i, a[0]); out[i] = twice(lambda x: row[x % 2] + pair[1], 1)",
        "f = lambda: s\n    s = 0\n    for n in range(k): s += f() + i\n    out[i] = s",
        "for f in (lambda x: x + i, abs, square): out[i] += twice(f, -k)",
    ],
)
def test_a_lambda_in_a_kernel_means_what_it_does_in_python(ctx, body):
    text = f"def f_(out: Array[i32], a: Array[i32], k: int):\n    i = global_id(0)\n    {body}"
    got, wanted, a = np.zeros(3, i32), np.zeros(3, i32), np.int32([5, 6, 7])
    clraw.kernel(text).over(3, on=ctx)(got, a, 3)
    for item in range(3):
        exec(text, names := globals() | {"global_id": lambda axis, item=item: item})
        names["f_"](wanted, a, 3)
    clraw.kernel(text).simulate(3)(simulated := np.zeros(3, i32), a, 3)
    assert got.tolist() == simulated.tolist() == wanted.tolist()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("f = lambda x: f(x); a[0] = f(1)", "calls itself"),
        ("f = lambda: x; a[0] = f(); x = 1", "reads 'x' before"),
        ("n = 1; f = lambda: n; a[0] = sum(f() for n in (2, 3))", "n=n"),
        ("a[0] = twice(a[0], 1)", "needs a function for 'f'"),
        ("a[0] = fixed(global_id(0))", "known at compile time"),
    ],
)
def test_mistakes(body, words):
    with pytest.raises(clraw.BuildError, match=words):
        clraw.kernel(f"def fixed(n: Const): return n\ndef k(a: Array[i32]): {body}").source("glsl")


@pytest.mark.parametrize("name", ["abs", "pos", "neg", "truth", "not_"])
def test_an_operator_of_one_operand_serves_as_a_function(ctx, name):
    apply.over(2, on=ctx)(out := np.zeros(2, f32), function := getattr(operator, name))
    assert out.tolist() == [function(1.0), function(2.0)]
