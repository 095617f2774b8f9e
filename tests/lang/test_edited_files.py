"""A kernel is the code that Python imported, whatever has happened to its file since."""

import importlib.util

import pytest
from support import output_of

import clraw

MODULE = """
import math
import clraw

def make(amount):
    @clraw.kernel
    def scale(y: clraw.Array[clraw.f32], first: int, second: int):
        assert first < 10
        y[0] = sum(math.sqrt(y[k]) * 2 for k in range(3)) + amount
        for k in range(first):
            y[k] *= 2
        y[1] -= second
    return scale

class Maker:
    def method(y: clraw.Array[clraw.f32]):
        __x = 1.5
        y[0] = math.sin(__x)

def twice(x):
    return 2 * x
"""


def imported(path, text):
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("*= 2", "*= 3"),
        ("*= 2", "*= 2.0"),
        ("*= 2", "+= 2"),
        ("* 2 for", "* 3 for"),
        ("sqrt", "log2"),
        ("< 10", "< 11"),
        ("first: int, second: int", "second: int, first: int"),
        ("        y[1]", "            y[1]"),
        ("import math", "import math\n\n"),
        ("y[1] -=", "y[1] -"),
        (MODULE, ""),
    ],
    ids=range(11),
)
def test_an_edited_kernel_is_refused(tmp_path, old, new):
    module = imported(path := tmp_path / "mine.py", MODULE)
    path.write_text(MODULE.replace(old, new))
    with pytest.raises(clraw.BuildError, match="changed since it was imported"):
        module.make(1).source("opencl")


def test_an_edit_elsewhere_or_after_the_decorator_does_no_harm(tmp_path):
    module = imported(path := tmp_path / "mine.py", MODULE)
    wanted, early = module.make(1).source("opencl"), module.make(1)
    path.write_text(MODULE.replace("2 * x", "3 * x +"))
    assert module.make(1).source("opencl") == wanted
    assert clraw.kernel(module.Maker.method).ir.name == "method"
    path.write_text(MODULE.replace("*= 2", "*= 3"))
    assert early.source("opencl") == wanted


ANNOTATED = """
import clraw

def make():
    @clraw.kernel
    def store(y: clraw.Array[clraw.f32]):
        x: clraw.i32 = 7
        y[0] = x
    return store
"""


@pytest.mark.parametrize("how", ["before clraw", "with bytecode", "after a first use"])
def test_an_edit_to_a_variables_annotation_is_refused_until_a_reload(tmp_path, how):
    code = """
        import importlib, pathlib, sys, time
        folder, text, how = sys.argv[1:]
        sys.path.insert(0, folder)
        sys.dont_write_bytecode, sys.pycache_prefix = how != "with bytecode", None
        if how != "before clraw":
            import clraw
        (path := pathlib.Path(folder, "mine.py")).write_text(text)
        import mine, clraw
        if how == "after a first use":
            wanted = mine.make().source("opencl")
            path.write_text(text + "# a comment")
            assert mine.make().source("opencl") == wanted
        time.sleep(0.05)  # for the file system's clock
        path.write_text(text.replace("i32", "u8"))
        try:
            mine.make().source("opencl")
        except clraw.BuildError as error:
            print(error)
        importlib.reload(mine).make().source("opencl")
    """
    assert "changed since it was imported" in output_of(code, tmp_path, ANNOTATED, how)


def test_an_edit_before_clraw_is_imported_is_refused(tmp_path):
    (tmp_path / "mine.py").write_text("def store(y: 'clraw.Array[int]'):\n    y[0] = 1\n")
    code = """
        import pathlib, sys
        sys.path.insert(0, sys.argv[1])
        import mine
        path = pathlib.Path(mine.__file__)
        path.write_text(path.read_text().replace("1", "100"))
        import clraw
        mine.clraw = clraw
        try:
            clraw.kernel(mine.store).source("opencl")
        except clraw.BuildError as error:
            print(error)
    """
    assert "changed since it was imported" in output_of(code, tmp_path)


@pytest.mark.parametrize("optimize", ["0", "2"])
def test_a_new_file_passes_under_pytest_and_with_any_options(tmp_path, monkeypatch, optimize):
    """It is written after clraw is imported, so only the comparison can let it pass."""
    monkeypatch.setenv("PYTHONOPTIMIZE", optimize)
    text = f"from __future__ import annotations\n{MODULE}\ndef test(): make(1).source('opencl')"
    code = """
        import pathlib, runpy, sys, pytest, clraw.lang
        clraw.kernel("def first(): pass")
        (path := pathlib.Path(sys.argv[1], "test_new.py")).write_text(sys.argv[2])
        runpy.run_path(str(path))["test"]()
        pytest.main(["-q", "-p", "no:cacheprovider", "--rootdir", sys.argv[1], str(path)])
    """
    assert "1 passed" in output_of(code, tmp_path, text)
