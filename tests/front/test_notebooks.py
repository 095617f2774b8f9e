"""The cell magics in IPython, and the tutorial in Jupyter."""

import asyncio
import importlib.util
import json
import re
import sys

import pytest
from support import ROOT, need, output_of

import clraw

TUTORIAL = ROOT / "docs" / "guide" / "tutorial.ipynb"
OPENCL = "kernel void add(global int *y) { y[0] += STEP; }\n"
GLSL = "#version 430\nlayout(local_size_x = 1) in; buffer Y { int y[]; };\n"
GLSL += "void main() { y[0] += STEP; }\n"


@pytest.fixture(scope="module")
def _shell(tmp_path_factory):
    need(importlib.util.find_spec("IPython"), "IPython")
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        patch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # which IPython replaces
        shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))
        shell.run_line_magic("load_ext", "clraw")
        yield shell


@pytest.fixture
def shell(_shell):
    _shell.reset(new_session=False)
    return _shell


def result_of(kernel, context):
    numbers = context.zeros(1, clraw.i32)
    kernel.over(1)(y=numbers)
    return numbers.tolist()[0]


def define(shell, cell):
    shell.run_cell(cell).raise_error()
    return shell.user_ns


def test_an_opencl_cell_defines_kernels_that_run_where_their_buffers_live(shell, cl_ctx, tmp_path):
    (tmp_path / "step.h").write_text("#define STEP (ONE + MORE)")
    shell.push({"more": 4})
    line = f"%%opencl -DONE -D 'MORE={{more}} * 2' -I {tmp_path} -cl-mad-enable"
    names = define(shell, f'{line}\n#include "step.h"\n{OPENCL}{OPENCL.replace("add", "again")}')
    assert result_of(names["add"], cl_ctx) == result_of(names["again"], cl_ctx) == 9
    assert result_of(define(shell, f"%%opencl -DSTEP=2\n{OPENCL}")["add"], cl_ctx) == 2


@pytest.mark.parametrize(
    ("line", "cell", "names"),
    [
        ("", GLSL, ["main"]),
        ("add", GLSL, ["add"]),
        ("", f"{GLSL}// end of kernel a\n{GLSL}// end of kernel b", ["a", "b"]),
    ],
)
def test_a_glsl_cell_names_its_shaders(shell, line, cell, names):
    defined = define(shell, f"%%glsl {line} -DSTEP=3\n{cell}")
    with clraw.gl.Context() as context:
        assert [result_of(defined[name], context) for name in names] == [3] * len(names)


def test_a_cell_can_build_on_one_context(shell, cl_ctx):
    shell.push({"mine": cl_ctx})
    assert define(shell, f"%%opencl --on mine -DSTEP\n{OPENCL}")["add"].context is cl_ctx


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (f"%%opencl\n\n{OPENCL}", r"BuildError: <cell>:3:42: error: .*STEP.*\n +kernel void add"),
        (f"%%glsl\n{GLSL}", r"BuildError: <cell>:4:\d+: error: .*STEP.*\n +void main"),
        ("import clraw\n@clraw.kernel\ndef f(a: clraw.i32): a = b\nf.ir", "BuildError: .*:3:26: "),
        ("%%opencl\nint x(void) { return 1; }", "ValueError: the cell defines no kernel"),
        (f"%%opencl add\n{OPENCL}", "ValueError: unrecognized arguments: add\nusage: %%opencl"),
        (f"%%opencl -D\n{OPENCL}", "ValueError: argument -D: expected one argument"),
        (f"%%opencl --on absent\n{OPENCL}", "ValueError: --on takes a variable"),
        (f"%%glsl -O3\n{GLSL}", "ValueError: unrecognized arguments: -O3"),
        (f"%%glsl a.b\n{GLSL}", "ValueError: %%glsl takes a variable's name"),
    ],
)
def test_a_mistake_shows_on_the_cells_own_line_with_no_traceback(shell, cell, message, capsys):
    assert not shell.run_cell(cell).success
    assert re.match(message, capsys.readouterr().out)
    assert not {"add", "main"} & shell.user_ns.keys()


def test_the_tutorial_is_stored_without_outputs():
    cells = json.loads(TUTORIAL.read_text())["cells"]
    assert {(bool(it.get("outputs")), it.get("execution_count")) for it in cells} == {(False, None)}


def test_the_tutorial_runs(tmp_path):
    need(all(map(importlib.util.find_spec, ["nbclient", "ipykernel"])), "nbclient and ipykernel")
    code = """
        import sys, nbclient, nbformat
        notebook = nbformat.read(sys.argv[1], 4)
        nbformat.validate(notebook)
        nbclient.execute(notebook, cwd=sys.argv[2])
        for cell in notebook.cells:
            for output in cell.get("outputs", ()):
                print(*output.get("data", ()))
    """
    places = {name: str(tmp_path) for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR")}
    shown = output_of(code, TUTORIAL, tmp_path, **places).split()
    assert {"text/html", "image/png"} <= set(shown)


def test_a_cell_shows_its_warnings_and_its_first_line_takes_a_comment(shell, capsys):
    if "NVIDIA" in clraw.cl.Context().device.vendor:
        pytest.skip("NVIDIA's log leaves out a #warning")
    shell.run_cell(f"%%opencl -D STEP=3 # why not\n#warning mind the gap\n{OPENCL}").raise_error()
    assert "<cell>:2:2: warning: mind the gap" in capsys.readouterr().out


def test_a_failure_reaches_a_later_cell_that_runs_as_another_task(shell, cl_ctx):
    launch = clraw.kernel("def f(a: Array[i32]): assert a[0]").over(1)
    shell.user_ns.update(launch=launch, ctx=cl_ctx, data=cl_ctx.zeros(1, clraw.i32))

    def error_of(cell):
        running = shell.run_cell_async(cell, silent=True, transformed_cell=cell)
        return asyncio.run(running).error_in_exec

    assert error_of("launch(data)") is None
    assert isinstance(error_of("ctx.finish()"), clraw.KernelError)
