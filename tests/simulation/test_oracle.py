"""Whatever compiles gives what `simulate` gives: the compiler's random programs, run both ways."""

import contextlib
import random

import numpy as np
import pytest
from lang import test_random_indices as indices
from lang.helpers import EFFORT, edges
from lang.programs import ITEMS, ArrayProgram, Program, SliceProgram

import clraw
from clraw.lang._lower import widen


def expressions(source, ctx):
    (program := Program(source, ctx)).add_results(3)
    return program


def statements(source, ctx):
    (program := Program(source, ctx)).add_statements(6)
    return program


def arrays(source, ctx):
    (program := ArrayProgram(source, ctx)).add_statements(4)
    return program


def slices(source, ctx):
    (program := SliceProgram(source, ctx)).add_statements(4)
    return program


def compare(ctx, program):
    source = np.random.default_rng(0)
    values = [edges(name)[np.isfinite(edges(name))] for name in program.types]
    compiled = [np.zeros(ITEMS, np.int32)]
    compiled += [source.choice(column, (ITEMS, program.columns)) for column in values]
    simulated = [array.copy() for array in compiled]
    kernel = clraw.kernel(program.text, fuse=False)
    kernel.over(ITEMS, on=ctx)(*compiled)
    kernel.simulate(ITEMS)(*simulated)
    for ours, theirs in zip(simulated, compiled, strict=True):
        np.testing.assert_array_equal(ours, theirs, err_msg=program.text)


@pytest.mark.parametrize("seed", range(2 * EFFORT))
@pytest.mark.parametrize("make", [expressions, statements, arrays, slices])
def test_a_random_kernel_gives_what_its_simulation_gives(ctx, make, seed):
    compare(ctx, make(random.Random(f"simulated {seed}"), ctx))


def test_a_fault_of_the_compiler_is_noticed(gl_ctx, monkeypatch):
    monkeypatch.setattr(widen.Widen, "_wrapped", lambda self, value, dtype: value)

    def search():
        for seed in range(20):
            compare(gl_ctx, expressions(random.Random(f"faulty {seed}"), gl_ctx))

    with pytest.raises(AssertionError, match="not equal"):
        search()


@pytest.mark.parametrize("seed", range(100, 100 + EFFORT))
def test_an_index_fails_in_both_or_in_neither(ctx, seed):
    for writer, text, kernel in indices.kernels([seed]):
        for _ in range(4):
            compiled, *args = writer.arguments()
            simulated, failures = compiled.copy(), contextlib.nullcontext()
            try:
                kernel.simulate(indices.SIZE, indices.GROUP)(simulated, *args)
            except IndexError:
                failures, simulated = pytest.raises(clraw.KernelError, match="is outside"), compiled
            with failures:
                kernel.over(indices.SIZE, indices.GROUP, on=ctx)(compiled, *args)
            assert simulated.tolist() == compiled.tolist(), (text, args)
