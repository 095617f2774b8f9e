"""Fixtures for the raw layer's tests: a fresh interpreter, and the C compiler."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def run_python():
    """Run Python on the checkout in a new process, and return what it printed."""

    def run(*arguments, **environment):
        result = subprocess.run(
            [sys.executable, *map(str, arguments)],
            env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture(scope="session")
def compile_c():
    """Compile C text. With no compiler or header the test skips, but in CI it fails."""

    def run(source, *flags):
        command = [*shlex.split(os.environ.get("CC") or "cc"), "-xc", "-", *map(str, flags)]
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        try:
            result = subprocess.run(command, input=source, capture_output=True, text=True)
        except FileNotFoundError:
            give_up("needs a C compiler")
        if ".h: No such file" in result.stderr or ".h' file not found" in result.stderr:
            give_up(f"needs C headers: {result.stderr}")
        assert result.returncode == 0, result.stderr

    return run
