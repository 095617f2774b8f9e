"""The preprocessor gets the device's own macros from its compiler."""

import pytest

from clraw import BuildError


@pytest.fixture
def ask(cl_ctx):
    return cl_ctx._compiler._probes.macros


def test_macros_of_each_kind(ask):
    wanted = {
        "NO_SUCH_MACRO": None,
        "CL_VERSION_1_2": "120",
        "__has_attribute": "__has_attribute",
        "__has_attribute(aligned)": "1",
        "__has_attribute(no_such)": "0",
        "no_such(call)": None,
        "EMPTY": "",
        "PAIR": "1,2",
        "CALLED": "CALLED",
        "__OPENCL_C_VERSION__": "110",
    }
    assert ask(wanted, "-cl-std=CL1.1 -Werror -DEMPTY= -DPAIR=1,2 -DCALLED(x)=x") == wanted


def test_no_macro_is_defined(ask):
    assert ask(["NO_SUCH_MACRO", "NOR_THIS"], "") == {"NO_SUCH_MACRO": None, "NOR_THIS": None}


def test_a_malformed_question_spoils_no_other(ask):
    wanted = {"__has_attribute(1 2)": None, "CL_VERSION_1_2": "120"}
    assert ask(wanted, "") == wanted


def test_bad_options_are_an_error_and_no_answer(ask):
    with pytest.raises(BuildError):
        ask(["CL_VERSION_1_2"], "-cl-std=CL9.9")
