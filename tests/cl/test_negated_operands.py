"""Nested `min` and `max` of a negated integer, which an H100's assembler gets wrong."""

import numpy as np
import pytest

from clraw.cl._backend.nvidia import corrected_ptx

A, B, C = 5, -7, -9
EXPRESSIONS = {
    "max(max(-a, b), c)": -5,
    "min(min(-a, -b), -c)": -5,
    "(-a > b ? -a : b) > c ? (-a > b ? -a : b) : c": -5,
    "max(max(~a + 1, b), c)": -5,
    "max(max(-(int2)(a), b), c).y": -5,
    "min(min(-(uint)b, (uint)c), 100u)": 7,
}


@pytest.mark.parametrize(("expression", "value"), EXPRESSIONS.items())
def test_the_sign_is_kept(cl_ctx, tmp_path, expression, value):
    text = f"kernel void k(global int *y, int a, int b, int c) {{ y[0] = {expression}; }}"
    built = cl_ctx.build(text)
    built.save(tmp_path / "saved")
    for program in built, cl_ctx.load(tmp_path / "saved"), cl_ctx.link([cl_ctx.compile(text)]):
        program.k.over(1)(y := np.zeros(1, "i4"), A, B, C)
        assert (y[0], program.k.params[1].name) == (value, "a")


def ptx_of(target, *functions):
    bodies = ("".join(f"\t{line};\n" for line in lines) for lines in functions)
    return (
        f".target sm_{target}\n" + "".join(f".entry k()\n{{\n{body}}}\n" for body in bodies)
    ).encode()


def test_only_ptx_that_can_have_the_fault_changes():
    negation, first, second = "neg.s32 %r4, %r1", "max.s32 %r5, %r2, %r4", "max.s32 %r6, %r5, %r3"
    faulty = [negation, "neg.s32 %r9, %r2", first, second]
    assert corrected_ptx(ptx_of(90, faulty)).count(b"neg.s32") == 1
    for ptx in ptx_of(86, faulty), ptx_of(90, faulty[:3]), ptx_of(90, [negation], [first, second]):
        assert corrected_ptx(ptx) == ptx
