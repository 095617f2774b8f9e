"""`clraw devices` and `clraw check`."""

import json
import os
import re
import subprocess
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import pytest
from front.helpers import COMMAND, clraw_command, environment, without
from support import ROOT

from clraw import cl, gl
from clraw._cli.command_line import main

GOOD = {
    "k.cl": "kernel void f(global int *y) {\n  y[0] = VALUE;\n}",
    "k.gpu": "__global__ void f(global_mem int *y) {\n  y[0] = VALUE;\n}",
    "k.comp": "layout(local_size_x = 1) in; buffer Y { int y[]; };\nvoid main() { y[0] = VALUE; }",
    "k.glsl": "layout(local_size_x = 1) in; buffer Y { int y[]; };\nvoid main() { y[0] = VALUE; }",
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_script_is_this_command():
    scripts = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]
    assert resolve_name(scripts["clraw"]) is main


def test_the_table_has_a_row_for_each_device(capsys):
    assert main(["devices"]) == 0
    heading, *rows = capsys.readouterr().out.splitlines()
    column = heading.index("name")
    for row, device in zip(rows, cl.devices() + gl.devices(), strict=True):
        assert row[column:].startswith(device.name)


def test_json_has_every_limit(capsys):
    assert main(["devices", "--json"]) == 0
    entries = json.loads(capsys.readouterr().out)
    for entry, device in zip(entries, cl.devices() + gl.devices(), strict=True):
        assert entry.keys() >= device.info().keys()
        assert {"cl": cl, "gl": gl}[entry["backend"]].devices()[entry["index"]] == device
        assert entry["extensions"] == sorted(device.extensions)
    assert entries[0]["max_work_item_sizes"] == list(cl.devices()[0].max_work_item_sizes)
    assert entries[0]["platform"]["name"] == cl.devices()[0].platform.name


@pytest.mark.parametrize("missing", [("cl",), ("gl",), ("cl", "gl")])
def test_a_missing_back_end_hides_no_other(missing):
    done = clraw_command("devices", "--json", **without(*missing))
    assert {it["backend"] for it in json.loads(done.stdout)} == {"cl", "gl"} - set(missing)
    assert all(f"libabsent-{it}.so" in done.stderr for it in missing)
    assert done.returncode == (len(missing) == 2)


def test_a_closed_pipe_ends_it_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*COMMAND, "devices"], stdout=writer, stderr=subprocess.PIPE, env=environment(), timeout=90
    )
    os.close(writer)
    assert done.returncode == 141
    assert b"BrokenPipe" not in done.stderr


def test_check_builds_each_kind_of_file(capsys):
    for name, text in GOOD.items():
        Path(name).write_text(text)
    assert main(["check", "-D", "VALUE=3", *GOOD]) == 0
    assert capsys.readouterr().out == ""

    assert main(["check", *GOOD]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert all(re.match(r"k\.\w+:2:\d+: \w+: ", line) for line in lines)
    assert [line.split(":")[0] for line in lines if "VALUE" in line] == list(GOOD)
    assert lines[0].startswith("k.cl:2:10: error: ")


def test_check_names_a_header_and_prints_each_warning_once(capsys, cl_ctx):
    if "NVIDIA" in cl_ctx.device.vendor:
        pytest.skip("NVIDIA's log leaves out a #warning")
    Path("headers").mkdir()
    Path("headers/h.h").write_text("\n#warning mind the gap\n#ifdef STRICT\n#error no\n#endif")
    Path("k.cl").write_text('#include "h.h"\nkernel void f(global int *y) {}')
    for flags, status in ([], 0), ([], 0), (["-DSTRICT"], 1):
        assert main(["check", "-I", "headers", *flags, "k.cl"]) == status
        output = capsys.readouterr().out
        assert len(re.findall(r"(?m)^headers/h\.h:2:\d+: warning: mind the gap", output)) == 1
        assert ("headers/h.h:4:" in output) == bool(status)


def test_check_takes_a_saved_program(ctx, backend, capsys):
    ctx.build(GOOD["k.cl" if backend == "cl" else "k.comp"], defines={"VALUE": 1}).save("k.bin")
    assert main(["check", "k.bin"]) == 0
    Path("k.bin").write_bytes(Path("k.bin").read_bytes()[:60])
    assert main(["check", "k.bin"]) == 1
    assert capsys.readouterr().out.startswith("k.bin:0:0: error: the saved program is cut short")


KERNELS = """\
import clraw, neighbour_of_kernels
print("noise")
@clraw.kernel
def first(y: clraw.Array[clraw.i32]):
    y[0] = neighbour_of_kernels.SIZE
if __name__ == "__main__":
    raise SystemExit("this is not run")
"""


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("", ""),
        ("@clraw.kernel\ndef f(a: clraw.i32):\n    a = b", "code/k.py:10:9: error: the name 'b'"),
        ("def f(:", "code/k.py:8:7: error: "),
        ("x = open('absent')", "code/k.py:8:5: error: importing it raised FileNotFoundError"),
        ("raise SystemExit(0)", "code/k.py:8:1: error: importing it raised SystemExit"),
    ],
)
def test_check_translates_a_python_files_kernels(more, expected, capsys):
    Path("code").mkdir()
    Path("code/neighbour_of_kernels.py").write_text("SIZE = 4")
    Path("code/k.py").write_text(KERNELS + more)
    assert main(["check", "code/k.py"]) == bool(expected)
    output = capsys.readouterr().out
    assert output.startswith(expected)
    assert output.count("\n") == bool(expected)


def test_check_goes_on_past_files_that_it_cannot_use():
    Path("folder.cl").mkdir()
    Path("notes.txt").write_text("hello")
    Path("k.comp").write_text(GOOD["k.comp"])
    Path("loop.cl").symlink_to("loop.cl")
    unusable = [
        "absent.cl",
        "absent.py",
        "folder.cl",
        "notes.txt",
        "k.comp",
        "loop.cl",
        "",
        "x" * 300,
    ]
    Path("-a b\udcff.cl").write_text(GOOD["k.cl"])
    done = clraw_command(
        "check", "--", *unusable, "-a b\udcff.cl", PYTHONIOENCODING="utf-8", **without("gl")
    )
    assert done.returncode == 1
    assert re.findall(r"(?m)^cannot check '(.*?)': \w", done.stderr) == unusable
    assert done.stdout.startswith(r"-a b\udcff.cl:2:10: error: ")
    assert "Traceback" not in done.stderr


def test_check_imports_a_package_and_finds_kernels_in_a_class(capsys):
    Path("own_pkg").mkdir()
    Path("own_pkg/__init__.py").write_text("N = 1")
    Path("own_pkg/k.py").write_text(
        "import argparse, clraw, own_pkg\nfrom . import N\n"
        "argparse.ArgumentParser().parse_args()\n"
        "class A:\n @staticmethod\n @clraw.kernel\n def k(y: clraw.Array[clraw.f32]): y[N] = nope\n"
    )
    Path("none.py").write_text("")
    assert main(["check", "own_pkg/k.py"]) == 1
    assert re.match(r"own_pkg/k.py:7:\d+: error: the name 'nope'", capsys.readouterr().out)
    assert main(["check", "none.py"]) == 0
    assert capsys.readouterr().out.startswith("none.py:0:0: warning: it makes no")


def test_a_mistyped_log_variable_is_not_blamed_on_a_driver(capsys, monkeypatch):
    monkeypatch.setenv("CLRAW_LOG", "1")
    with pytest.raises(SystemExit, match="2"):
        main(["doctor"])
    assert capsys.readouterr() == ("", "CLRAW_LOG is '1': set it to 'calls', or leave it unset\n")
