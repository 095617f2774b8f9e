"""A kernel runs with the outside values that Python would see, or its launch is refused."""

import collections
import dataclasses
import enum
import itertools
import linecache
import math
import pickle
import textwrap
import types

import numpy as np
import pytest

import clraw
from clraw import Array, StateError, algorithms, f32

_cell_numbers = itertools.count()


class Notebook:
    """Runs cells in one namespace, and keeps their text as IPython does."""

    def __init__(self):
        modules = {module.__name__: module for module in (clraw, collections, enum, math)}
        self.names = modules | {"np": np, "Space": types.SimpleNamespace, "Settings": Settings}

    def run(self, text):
        text, file = textwrap.dedent(text) + "\n", f"<cell {next(_cell_numbers)}>"
        linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
        exec(compile(text, file, "exec"), self.names)

    def kernel(self, setup, expression):
        self.run(setup)
        self.run(f"@clraw.kernel\ndef k(out: clraw.Array[clraw.f32]):\n    out[0] = {expression}")
        return self.names["k"]


@dataclasses.dataclass
class Settings:
    dt: float = 1.0
    step: int = 0

    @property
    def twice(self):
        return 2 * self.dt


def helper(signature, result):
    return f"\n@clraw.function\ndef {signature}:\n    return {result}\n"


# The cell before the kernel, what the kernel stores, a later cell, and the name in the error.
CHANGES = [
    ("G = 1.0", "G", "G = 2.0", "G has changed from 1.0 to 2.0"),
    ("G = 1", "G", "G = 1.0", "G"),
    ("G = 0.0", "math.copysign(1, G)", "G = -0.0", "G"),
    ("G = 1", "G", "del G", "G is gone"),
    ("G = np.float32(1)", "G", "G += 1", "G"),
    ("from math import e", "e", "e = 2.0", "e"),
    ("on = True", "1 if on else 2", "on = False", "on"),
    ("mode = 'a'", "mode == 'a'", "mode = 'b'", "mode"),
    ("real = clraw.f32", "real(1)", "real = clraw.i32", "real"),
    ("wave = math.sin", "wave(1.0)", "wave = math.cos", "wave"),
    ("L = [1, 2]", "L[0]", "L[0] = 5", "L[0]"),
    ("L = [1, 2]", "sum(L)", "L.append(3)", "len(L)"),
    ("L = [1, 2]", "len(L)", "L.pop()", "len(L)"),
    ("L = list(range(50))", "L[40]", "L[40] = 0", "L[40]"),
    ("T = ([1], [2])", "T[1][0]", "T[1][0] = 5", "T[1][0]"),
    ("W = np.ones(3, 'f4')", "W[0]", "W[0] = 5", "W"),
    ("W = np.ones(3, 'f4')", "W[0]", "W = W * 2", "W"),
    ("W = np.ones(3, 'f4')", "len(W)", "W = np.ones(4, 'f4')", "W"),
    ("B = np.ones((3, 3), 'f4'); W = B[:, 1]", "W[0]", "B[0] = 5", "W"),
    ("D = {'a': 1}", "D['a']", "D['a'] = 5", "D['a']"),
    ("D = {'a': 1}", "'b' in D", "D['b'] = 5", "D"),
    ("D = {}", "1 if D else 2", "D['b'] = 5", "D"),
    ("S = {1}", "2 in S", "S.add(2)", "S"),
    ("Q = collections.deque([1], 1)", "sum(Q)", "Q.append(2)", "Q"),
    ("cfg = Settings()", "cfg.dt", "cfg.dt = 2.0", "cfg.dt"),
    ("cfg = Settings()", "cfg.dt", "cfg = Settings(2.0)", "cfg.dt"),
    ("cfg = Settings()", "cfg.twice", "cfg.dt = 2.0", "cfg.twice"),
    ("class C: dt = 1", "C.dt", "C.dt = 2", "C.dt"),
    ("m = type(math)('m'); m.DT = 1", "m.DT", "m.DT = 2", "m.DT"),
    ("cfg = Space(w=np.ones(2, 'f4'))", "cfg.w[1]", "cfg.w[1] = 2", "cfg.w"),
    ("cfg = Space(d={'k': [1]})", "cfg.d['k'][0]", "cfg.d['k'][0] = 2", "cfg.d['k'][0]"),
    ("cfg = Space(x=1); cfg.me = cfg", "cfg.me.me.x", "cfg.x = 2", "x"),
    (
        "each = [Settings(), Settings()]",
        "sum(c.dt for c in each)",
        "each[1].dt = 2.0",
        "each[1].dt",
    ),
    ("M = enum.Enum('M', 'A B'); m = M.A", "m == M.A", "m = M.B", "m"),
    ("G = 1" + helper("h()", "G"), "h()", "G = 2", "its helper 'h'"),
    ("cfg = Settings()" + helper("h(c)", "c.dt"), "h(cfg)", "cfg.dt = 2.0", "cfg.dt"),
    ("L = [1]" + helper("h(w=L)", "w[0]"), "h()", "L[0] = 2", "w[0]"),
    (helper("h()", "1"), "h()", helper("h()", "2"), "h"),
    (helper("g()", "1") + helper("h()", "g()"), "h()", helper("g()", "2"), "g"),
]
NO_CHANGES = [
    ("G = 1.5", "G", "G = float('1.5')"),
    ("G = math.nan", "G != G", "G = float('nan')"),
    ("G = 1; H = 1", "G", "H = 2"),
    ("G = 1; H = 1", "H if G == 0 else 3", "H = 2"),
    ("x = 1; cfg = Space(x=2)", "cfg.x", "x = 3"),
    ("L = [1, 2]", "L[0]", "L = [1, 2]"),
    ("L = [1, 2]", "len(L)", "L[0] = 7"),
    ("W = np.ones(3, 'f4')", "W[0]", "W = W.copy()"),
    ("W = np.ones(3, 'f4')", "len(W) + W.shape[0]", "W[:] = 7"),
    ("D = {'a': 1, 'b': 1}", "D['a']", "D['b'] = D['c'] = 2"),
    ("cfg = Settings()", "cfg.twice", "cfg.step += 1"),
    ("cfg = Settings()", "cfg.dt", "cfg = Settings(step=3)"),
    ("v = clraw.vec(clraw.f32, 2)", "v(1, 2).y", "v = clraw.vec(clraw.f32, 2)"),
    ("G = 1" + helper("h()", "G"), "h()", helper("h()", "G")),
]


def kept_launch(ctx, kernel):
    """A call that has taken the fast route, and the buffer that it writes."""
    launch, out = kernel.over(1), ctx.zeros(1, f32)
    for _ in range(3):
        launch(out)
    return lambda: launch(out), out


@pytest.mark.parametrize(("setup", "expression", "later", "named"), CHANGES)
def test_a_change_is_refused(cl_ctx, setup, expression, later, named):
    notebook = Notebook()
    launch, _ = kept_launch(cl_ctx, notebook.kernel(setup, expression))
    notebook.run(later)
    for _ in range(2):
        with pytest.raises(StateError, match=r"as an argument.*factory") as caught:
            launch()
        assert named in str(caught.value).removeprefix("kernel 'k'").partition(" took")[0]


@pytest.mark.parametrize(("setup", "expression", "later"), NO_CHANGES)
def test_what_is_equal_or_not_read_is_no_change(cl_ctx, setup, expression, later):
    notebook = Notebook()
    launch, out = kept_launch(cl_ctx, notebook.kernel(setup, expression))
    before = out.tolist()
    out.fill(-1)
    notebook.run(later)
    launch()
    assert out.tolist() == before


def test_an_equal_value_is_watched_in_its_turn_and_an_old_one_can_come_back(cl_ctx):
    notebook = Notebook()
    launch, out = kept_launch(cl_ctx, notebook.kernel("c = Space(w=[1])", "c.w[0]"))
    notebook.run("old, c = c, Space(w=[1]); old.w[0] = 9")
    launch()
    notebook.run("c.w[0] = 2")
    with pytest.raises(StateError, match=r"c\.w\[0\]"):
        launch()
    notebook.run("c.w[0] = 1")
    launch()
    assert out.tolist() == [1]


def test_every_way_to_run_a_kernel_is_refused(ctx):
    gain = 1

    @clraw.kernel
    def add(out: Array[f32]):
        out[0] += gain

    launch, out = add.over(1), ctx.zeros(1, f32)
    with ctx.record() as inner:
        launch(out)
    with ctx.record() as outer:
        inner.run()
    ways = [
        lambda: launch(out),
        lambda: launch.enqueue(out),
        lambda: add.over(1, on=ctx)(np.zeros(1, f32)),
        inner.run,
        outer.run,
        lambda: pickle.dumps(launch),
    ]
    for way in ways * 2:
        way()
    copy, gain = pickle.loads(pickle.dumps(add)), 2
    for way in ways:
        with pytest.raises(StateError, match="gain has changed"):
            way()
    copy.over(1)(out)  # which has values of its own
    assert out.tolist() == [9]


def test_a_change_before_the_first_launch_is_refused(cl_ctx):
    notebook = Notebook()
    kernel = notebook.kernel("G = 1" + helper("h()", "G") + "G = 2", "G + h()")
    with pytest.raises(StateError, match=r"G has changed.*helper 'h'"):
        kept_launch(cl_ctx, kernel)
    kernel = notebook.kernel("", "abs(-1)")
    notebook.run(helper("abs(x)", "x"))
    with pytest.raises(StateError, match="abs has changed"):
        kept_launch(cl_ctx, kernel)


def test_an_alias_is_followed_and_equal_kernels_are_watched_apart(cl_ctx):
    def make(settings):
        @clraw.kernel
        def store(out: Array[f32]):
            mine = settings
            out[0] = mine.dt

        return kept_launch(cl_ctx, store)[0]

    one, other = make(changed := Settings()), make(Settings())
    changed.dt = 2.0
    other()
    with pytest.raises(StateError, match=r"settings\.dt"):
        one()


def test_an_algorithm_refuses_a_function_whose_value_has_changed(ctx):
    least = 1

    @clraw.function
    def is_large(x):
        return x > least

    values = ctx.buffer([1, 2, 3], f32)
    assert algorithms.compact(values, is_large).tolist() == [2, 3]
    least = 2
    with pytest.raises(StateError, match="least has changed"):
        algorithms.compact(values, is_large)


def test_text_watches_the_callers_globals_but_not_those_that_it_hides(cl_ctx):
    notebook = Notebook()
    notebook.run("G = H = 1; k = clraw.kernel('H = 1\\ndef k(out: Array[f32]): out[0] = G + H')")
    launch, _ = kept_launch(cl_ctx, notebook.names["k"])
    notebook.run("H = 5")
    launch()
    notebook.run("G = 5")
    with pytest.raises(StateError, match="G has changed"):
        launch()


@pytest.mark.parametrize("annotation", ["clraw.Array[T]", "'clraw.Array[T]'"])
def test_an_annotation_keeps_the_type_that_it_had_at_the_def(cl_ctx, annotation):
    notebook = Notebook()
    notebook.run(f"T = clraw.f32\n@clraw.kernel\ndef k(out: {annotation}): out[0] = 1\nT = int")
    assert kept_launch(cl_ctx, notebook.names["k"])[1].tolist() == [1]


def test_a_masked_constant_is_refused():
    kernel = Notebook().kernel("W = np.ma.array([1, 2], 'f4', mask=[0, 1])", "W[0]")
    with pytest.raises(clraw.BuildError, match="masked"):
        kernel.source("opencl")
