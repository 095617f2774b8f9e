"""tools/bench: it runs, compares two checkouts and checks answers. No time is judged."""

import shutil
import subprocess
import sys

import pytest
from support import ROOT


def bench(*args, cwd=ROOT):
    command = [sys.executable, "-m", "tools.bench", "--rounds", "1", *map(str, args)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)


def checkout_with(fault, folder):
    """A copy of the package and the benchmarks, with `fault` run at the end of `import clraw`."""
    for part in "clraw", "tools/bench":
        shutil.copytree(ROOT / part, folder / part)
    with (folder / "clraw" / "__init__.py").open("a") as file:
        file.write(fault)
    return folder


def test_a_row_has_its_ratio_its_target_and_its_device(cl_ctx):
    done = bench("launches.in_python:cl")
    assert done.returncode == 0, done
    rows = [line for line in done.stdout.splitlines() if line.startswith("  in Python")]
    assert len(rows) == 3
    assert all("of by hand (target 1.10" in row and cl_ctx.device.name in row for row in rows)


def test_a_wrong_answer_or_a_crash_fails_the_run_and_loses_no_other_row(tmp_path):
    fault = """
import os
module = lambda path: ["wrong"] if path.stem == "10" else ["push"]
kernel = lambda given: os._exit(3) if isinstance(given, str) else given
"""
    done = bench("compiler", cwd=checkout_with(fault, tmp_path))
    assert done.returncode == 1, done
    assert "FAILED host Python to opencl: 50 lines: its process ended with status 3" in done.stdout
    assert "FAILED host includes: 10 MB: ValueError: wrong answer" in done.stdout
    assert "\n  1 MB " in done.stdout


def test_a_comparison_runs_each_checkout_and_goes_on_where_the_old_one_cannot(tmp_path):
    fault = 'module = lambda path: {"1": ["push"]}[path.stem]'
    done = bench("compiler.includes", "--pairs", 1, "--against", checkout_with(fault, tmp_path))
    assert done.returncode == 0, done
    table = done.stdout.partition("== new")[2]
    assert "\nhost includes: 1 MB " in table
    assert "of 1 rows are over 1.03" in table
    assert "the old code cannot run host includes: 10 MB: KeyError" in table


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["cliffs.nothing"], "there is no group cliffs.nothing"),
        (["--against", "docs"], "docs is no checkout of clraw"),
        (["--plot", "speed.svg"], "--plot goes with summary"),
    ],
)
def test_a_mistaken_command_is_refused(args, message):
    done = bench(*args)
    assert (done.returncode, message in done.stderr) == (2, True), done
