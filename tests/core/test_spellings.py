"""The ways to spell a dtype, against NumPy's reading of them."""

import itertools
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest

import clraw

SCALARS = [getattr(clraw, name) for name in clraw.__all__ if re.fullmatch(r"[iufc]\d+", name)]
CODES = [*"?bBhHiIlLqQpPefdFD", "b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
CODES += ["f2", "f4", "f8", "c8", "c16"]
NAMES = ["bool", "bool_", "byte", "ubyte", "short", "ushort", "intc", "uintc", "long", "ulong"]
NAMES += ["longlong", "ulonglong", "int_", "intp", "uintp", "half", "single", "double", "csingle"]
NAMES += ["cdouble", *(dtype.name for dtype in SCALARS)]
SPELLINGS = [*map("".join, itertools.product(["", *"<>=|"], CODES)), *NAMES, bool, np.dtype(">f4")]
UNCLEAR = [int, float, complex, "int", "uint", "float", "complex"]


def dtype_of(spelling):
    return clraw.Local(1, spelling).dtype


def test_a_spelling_means_what_it_means_in_numpy():
    for spelling in SPELLINGS:
        assert np.dtype(dtype_of(spelling)) == np.dtype(spelling).newbyteorder("="), spelling


def test_dtypes_compare_as_numpys_do():
    for dtype, spelling in itertools.product([*SCALARS, dtype_of(bool)], SPELLINGS + UNCLEAR):
        expected = np.dtype(dtype) == spelling
        assert (dtype == spelling, spelling == dtype) == (expected, expected), (dtype, spelling)
        assert (dtype != spelling) is not expected


@pytest.mark.parametrize("spelling", [*UNCLEAR, "f3", "f16", "c64", "S4", "<float32", "", "O", str])
def test_what_has_no_clear_width_or_no_type_on_a_device_is_refused(spelling):
    with pytest.raises(TypeError, match=r"is not a dtype.* give one with a width"):
        dtype_of(spelling)


def test_a_scalars_repr_and_pickle_give_it_back():
    for dtype in [*SCALARS, dtype_of(bool)]:
        assert dtype_of(eval(repr(dtype))) is pickle.loads(pickle.dumps(dtype)) is dtype


def test_spellings_need_no_numpy():
    code = """if True:
        import sys, clraw
        assert clraw.vec("<f4", 2) == clraw.vec(clraw.f32, 2) and clraw.c64 == "c8"
        assert clraw.Local(1, "?").dtype == bool and "numpy" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)
