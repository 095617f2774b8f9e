"""Build logs of every driver, mapped back to the user's files."""

import pytest
from core.helpers import expand
from hypothesis import given, settings
from hypothesis import strategies as st

from clraw._base.errors import Diagnostic
from clraw._source.diagnostics import _parse, build_error

SOURCE = expand(
    "\n" * 8 + "// end of kernel a\nfirst\n\tint a = typo;\n// end of kernel b",
    "glsl",
    name="k.cl",
    defines={"N": 1},
)


def parse_log(log, source):
    return [diagnostic for diagnostic, _ in _parse(log, source)]


@pytest.mark.parametrize(
    ("log", "column", "message"),
    [
        ("error: /my cache/tempfile_x.cl:3:6: bad: x", 6, "bad: x"),
        ("error: /t.cl:3:6 <Spelling=/pocl/_kernel.h:182:24>: bad", 6, "bad"),
        ("error: /t.cl:3:6 <Spelling=<scratch space>:2:1>: bad", 6, "bad"),
        ("input.cl:3:6: error: bad\r\n1 error generated.\n", 6, "bad"),
        ("C:\\Temp\\a.cl:3:6: fatal error: bad\0", 6, "bad"),
        ("<kernel>:3:6: error: bad\nerror: return;\n     ^~~~\n", 6, "bad"),
        ("0:3(6): error: bad", 6, "bad"),
        ("0:3(1): preprocessor error: bad", 1, "bad"),
        ("0(3) : error C1008: bad", 0, "C1008: bad"),
        ("ERROR: 0:3: 'x' : bad\nERROR: 1 compilation errors.  No code generated.", 0, "'x' : bad"),
    ],
)
def test_log_shapes(log, column, message):
    assert parse_log(log, SOURCE) == [Diagnostic("k.cl", 11, column, message)]


@pytest.mark.parametrize(
    "log",
    [
        "error: unresolved reference to function `g'",
        "ptxas fatal   : Unresolved extern function 'g'",
        "ptxas application ptx input, line 3; error   : Unknown symbol 'g'",
        "Error(s) while linking: \nCannot find symbol g in kernel library\nDevice x failed",
        "(0) : error C3002: call to undefined function g",
        "input.cl:99:1: error: past the end, g",
    ],
)
def test_an_error_with_no_place_belongs_to_the_main_file(log):
    [diagnostic] = parse_log(log, SOURCE)
    assert diagnostic[:3] == ("k.cl", 0, 0)
    assert "g" in diagnostic.message.replace("'", " ").replace("`", " ").split()


@pytest.mark.parametrize("file", ["/usr/include/opencl-c.h", "cl_kernel.h", "<built-in>"])
def test_the_drivers_own_files_are_not_mapped(file):
    assert parse_log(f"{file}:3:6: note: here", SOURCE) == [Diagnostic(file, 3, 6, "here", "note")]


def test_an_unexpected_end_is_on_the_last_line():
    assert parse_log("0:4(1): error: unexpected end", SOURCE)[0].line == 11


def test_without_a_source_lines_stay_as_they_are():
    assert parse_log("0:3(6): error: bad", None) == [Diagnostic("<source>", 3, 6, "bad")]


def test_mesas_columns_get_their_blanks_back():
    text = "    a =  /* c */  typo;"
    assert parse_log("0:1(6): error: bad", expand(text))[0].column == text.index("typo") + 1


def test_the_message_shows_the_line_with_a_caret():
    log = "input.cl:2:1: warning: odd\ninput.cl:3:10: error: bad\n"
    error = build_error(log, SOURCE)
    assert str(error) == "k.cl:11:10: error: bad\n    \tint a = typo;\n    \t        ^"
    assert [diagnostic.severity for diagnostic in error.diagnostics] == ["error", "warning"]
    assert error.log == log


def test_a_vast_line_is_shown_around_its_error():
    error = build_error("a.cl:1:5001: error: bad", expand("a" * 5000 + "X" + "a" * 5000))
    _, text, caret = str(error).split("\n")
    assert len(text) < 200
    assert text.index("X") == caret.index("^")


def test_only_the_first_errors_are_shown():
    error = build_error("".join(f"0:2(1): error: e{n}\n" for n in range(30)), SOURCE)
    assert len(error.diagnostics) == 30
    assert str(error).count("error:") == 5
    assert "25 more" in str(error)


def test_a_log_of_unknown_shape_is_the_message():
    assert "it went wrong" in str(build_error("it went wrong\n", SOURCE))
    assert "no log" in str(build_error("", None))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"0349:() \n^", "error", "warning: ", "a.cl:3:", ": error: "])))
def test_any_log_gives_an_error_first(parts):
    assert build_error("".join(parts), SOURCE).diagnostics[0].severity == "error"
