"""Running the command as a user does."""

import os
import subprocess
import sys

from support import ROOT

COMMAND = [sys.executable, "-m", "clraw"]


def environment(**changes):
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return os.environ | {"PYTHONPATH": path} | {name: str(it) for name, it in changes.items()}


def clraw_command(*args, piped="", **variables):
    return subprocess.run(
        [*COMMAND, *args],
        input=piped,
        env=environment(**variables),
        capture_output=True,
        text=True,
        errors="surrogateescape",
        timeout=90,
    )


def without(*backends):
    """The variables that take back ends' loaders away."""
    names = {"cl": "CLRAW_OPENCL_LIBRARY", "gl": "CLRAW_EGL_LIBRARY"}
    return {names[it]: f"libabsent-{it}.so" for it in backends} | {"CLRAW_CL_DEVICE": ""}
