"""Random kernels give NumPy's answer, and would not if a lowering were wrong."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lang.helpers import EFFORT
from lang.programs import ArrayProgram, Program, SliceProgram

from clraw.lang._ir.expressions import Op
from clraw.lang._library import integers
from clraw.lang._lower import arithmetic, ranges, sequence, widen
from clraw.lang._lower.quirks.llvmpipe import Llvmpipe
from clraw.lang._python.inference import Inferred


def check_expressions(ctx, source):
    program = Program(source, ctx)
    program.add_results(3)
    program.check(ctx)


def check_statements(ctx, source):
    program = Program(source, ctx)
    program.add_statements(6)
    program.check(ctx)


def check_arrays(ctx, source):
    program = ArrayProgram(source, ctx)
    program.add_statements(4)
    program.check(ctx, check=source.random() < 0.5)


@pytest.mark.parametrize("check", [check_expressions, check_statements])
@settings(max_examples=20 * EFFORT)
@given(source=st.randoms(use_true_random=True))
def test_a_random_kernel_gives_numpys_answer(ctx, check, source):
    check(ctx, source)


@settings(max_examples=8 * EFFORT)
@given(source=st.randoms(use_true_random=True))
def test_a_random_kernel_with_local_arrays_gives_numpys_answer(ctx, source):
    check_arrays(ctx, source)


@settings(max_examples=3 * EFFORT)
@given(source=st.randoms(use_true_random=True))
def test_a_random_kernel_with_slices_gives_numpys_answer(ctx, source):
    program = SliceProgram(source, ctx)
    program.add_statements(4)
    program.check(ctx)


FAULTS = {
    "quotient for remainder": (arithmetic._DIVISIONS, "%", (integers.div_or_zero,) * 3),
    "no wrapping": (widen.Widen, "_wrapped", lambda self, value, dtype: value),
    "wrong ranges": (ranges, "range_of", lambda name, *operands: (1, 100)),
    "wrong shifts": (arithmetic.Arithmetic, "_shift", lambda self, op, a, b: Op("_left", a, b)),
    "effects out of order": (Inferred, "note", lambda *args: None),
    "no short circuit": (sequence, "_any_to_hoist", lambda values: False),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_broken_lowering_is_caught(gl_ctx, monkeypatch, fault):
    owner = FAULTS[fault][0]
    (monkeypatch.setitem if isinstance(owner, dict) else monkeypatch.setattr)(*FAULTS[fault])

    def search():
        for seed in range(20):
            check_expressions(gl_ctx, random.Random(seed))
            check_statements(gl_ctx, random.Random(seed))

    with pytest.raises(AssertionError, match="and NumPy"):
        search()


@pytest.mark.parametrize("workaround", ["_While", "_Load"])
def test_the_faults_of_llvmpipe_are_caught(gl_ctx, monkeypatch, workaround):
    if not (gl_ctx.device.name.startswith("llvmpipe") and "Mesa 22." in gl_ctx.device.version):
        pytest.skip("these are faults of llvmpipe 22")
    monkeypatch.delattr(Llvmpipe, workaround)

    def search():
        for seed in range(14, 60):
            check_arrays(gl_ctx, random.Random(seed))

    with pytest.raises(AssertionError, match="and NumPy"):
        search()
