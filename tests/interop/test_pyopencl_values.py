"""PyOpenCL's vectors and complex numbers, as ported programs pass them."""

import numpy as np
from conformance.helpers import refused

from clraw import f32, vec


def test_a_buffer_is_filled_with_a_float3(pyopencl, ctx):
    from pyopencl import cltypes

    (buffer := ctx.zeros(2, vec(f32, 3))).fill(cltypes.make_float3(1, 2, 3))
    assert buffer.tolist() == [[1, 2, 3]] * 2


def test_a_cfloat_takes_complex_numbers_of_its_own_width(pyopencl, cl_ctx):
    scale = cl_ctx.build("""
        #include <pyopencl-complex.h>
        kernel void scale(global cfloat_t *z, cfloat_t by) { z[0] = cfloat_mul(z[0], by); }
    """).scale.over(1)
    scale(numbers := np.complex64([1 + 2j]), 2j)
    assert numbers.tolist() == [-4 + 2j]
    with refused(TypeError, "'z'", "complex128"):
        scale(np.complex128([1 + 2j]), 2j)
