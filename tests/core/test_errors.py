"""Errors cross between processes whole."""

import pickle

import pytest

import clraw

ERRORS = [
    clraw.Error("broken"),
    clraw.Unavailable("no driver"),
    clraw.Unsupported("doubles", "a device", "use floats"),
    clraw.BuildError("a typo", log="the log"),
    clraw.DriverError("clFinish", -5, "CL_OUT_OF_RESOURCES"),
    clraw.OutOfMemory("no room", 2**50, 2**30),
    clraw.StateError("closed"),
    clraw.KernelError("an assert", "k", "k.py", 3, (1,)),
]


@pytest.mark.parametrize("error", ERRORS, ids=lambda error: type(error).__name__)
def test_an_error_pickles(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), copy.args, vars(copy)) == (type(error), error.args, vars(error))
