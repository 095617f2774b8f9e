"""Annotated kernels pass the type checkers, which still find mistakes in them."""

import importlib.util
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, need

SAMPLE = Path(__file__).with_name("kernels.py")
MISTAKES = ["global_id('x')", "plain.ovre(4)", "name: str = global_id(0)", "clraw.f33"]


def test_the_sample_runs():
    names = runpy.run_path(str(SAMPLE))
    names["launch"]()
    assert "imageStore" in names["paint"].source("glsl")


@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_only_mistakes_are_reported(checker, tmp_path):
    need(importlib.util.find_spec(checker), checker)
    need(checker == "mypy" or shutil.which("node"), "Node")
    text, path = SAMPLE.read_text(), tmp_path / "sample.py"
    path.write_text(text + "\n".join(MISTAKES))
    options = {"mypy": ["--strict"], "pyright": ["--pythonpath", sys.executable]}[checker]
    command = sys.executable, "-m", checker, *options, path
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600).stdout
    lines = re.findall(r"(?m)^.*sample\.py:(\d+).*(?:error|warning):", output)
    first = text.count("\n") + 1
    assert sorted(set(map(int, lines))) == [*range(first, first + len(MISTAKES))], output
