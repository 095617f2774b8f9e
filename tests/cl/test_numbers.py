"""Every scalar and vector type, as a value and behind a pointer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clraw
from clraw import vec

SCALARS = {
    **{"char": "int8", "uchar": "uint8", "short": "int16", "ushort": "uint16"},
    **{"int": "int32", "uint": "uint32", "long": "int64", "ulong": "uint64"},
    **{"half": "float16", "float": "float32", "double": "float64"},
}
EXTENSIONS = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}
LANES = (1, 2, 3, 4, 8, 16)


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        try:
            extensions = clraw.cl.Context().device.extensions
        except clraw.Unavailable:  # let the tests fail, and not the collection of all others
            extensions = set()
        names = [name for name in SCALARS if EXTENSIONS.get(name) in {None, *extensions}]
        metafunc.parametrize("name", names, scope="module")


@pytest.fixture(scope="module")
def echo(cl_ctx, name):
    """One kernel for all widths, since drivers take long over each."""
    types = [f"{name}{lanes}" if lanes > 1 else name for lanes in LANES]
    params = ", ".join(f"global {it} *to_{it}, {it} a_{it}" for it in types)
    body = " ".join(f"to_{it}[1] = a_{it};" for it in types)
    pragma = f"#pragma OPENCL EXTENSION {EXTENSIONS.get(name)} : enable\n" * (name in EXTENSIONS)
    return cl_ctx.build(f"{pragma}kernel void echo({params}) {{ {body} }}").echo


def test_the_signature_has_each_type(echo, name):
    dtypes = [vec(SCALARS[name], lanes) if lanes > 1 else SCALARS[name] for lanes in LANES]
    wanted = [(kind, dtype) for dtype in dtypes for kind in ("buffer", "value")]
    assert [(param.kind, param.dtype) for param in echo.params] == wanted


EDGES = [sign * 2**bits + step for bits in (7, 8, 15, 16, 31, 32, 63, 64)
         for sign in (1, -1) for step in (-1, 0)]  # fmt: skip
NUMBERS = st.one_of(
    st.sampled_from(EDGES),
    st.integers(-200, 200),
    st.integers(-(2**63), 2**63 - 1).map(np.int64),
    st.floats(),
    st.floats(width=32).map(np.float32),
)


def expected(number, dtype):
    """What the kernel must get, or the type of the refusal."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            rounded = dtype.type(float(number))
        return OverflowError if np.isinf(rounded) and np.isfinite(float(number)) else rounded
    if isinstance(number, float | np.floating):
        return TypeError
    limits = np.iinfo(dtype)
    return int(number) if limits.min <= int(number) <= limits.max else OverflowError


@pytest.mark.fault
@given(number=NUMBERS, which=st.sampled_from(range(len(LANES))), lane=st.integers(0, 15))
def test_a_number_arrives_unchanged_or_is_refused(cl_ctx, echo, name, number, which, lane):
    dtype, lane = np.dtype(SCALARS[name]), lane % LANES[which]
    outputs = [cl_ctx.zeros(2, param.dtype) for param in echo.params[::2]]
    values = [list(range(1, lanes + 1)) for lanes in LANES]
    values[which][lane] = number
    args = [it for pair in zip(outputs, [values[0][0], *values[1:]], strict=True) for it in pair]
    wanted = expected(number, dtype)
    if isinstance(wanted, type):
        with pytest.raises(wanted, match=repr(echo.params[2 * which + 1].name)):
            echo.over(1)(*args)
        return
    values[which] = [wanted if at == lane else at + 1 for at in range(LANES[which])]
    echo.over(1)(*args)
    for output, lanes in zip(outputs, values, strict=True):
        rows = np.array([[0] * len(lanes), lanes], dtype)
        np.testing.assert_array_equal(output.numpy().reshape(2, -1), rows, strict=True)


def test_a_pointer_refuses_every_other_scalar(cl_ctx, echo, name):
    rest = [it for lanes in LANES[1:] for it in (clraw.NULL, [0] * lanes)]
    for other in set(SCALARS.values()) - {SCALARS[name]}:
        with pytest.raises(TypeError, match=f"needs {SCALARS[name]} data, got {other}"):
            echo.over(0)(cl_ctx.empty(16, other), 0, *rest)


def test_half_pointers_need_no_extension(cl_ctx):
    source = "kernel void f(global half *a) { vstore_half(2 * vload_half(0, a), 1, a); }"
    halves = np.array([1.25, 0], np.float16)
    cl_ctx.build(source).f.over(1)(halves)
    assert halves.tolist() == [1.25, 2.5]
