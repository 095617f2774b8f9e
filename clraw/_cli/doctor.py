"""`clraw doctor`: each driver is tried in a process of its own, since it may crash or hang."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator
from pathlib import Path

from clraw._cli import probe
from clraw._cli.probe import BACKENDS, Finding

_NODES = ("/dev/dri/renderD*", "/dev/kfd", "/dev/nvidiactl", "/dev/nvidia[0-9]*")
_WINDOWS_FAULT = 0xC0000000  # and up: the exit status of a process that an exception ended


def doctor(seconds: float) -> int:
    """Print what was found, and return the exit status."""
    with contextlib.ExitStack() as stack:
        trials = {
            backend: [
                stack.enter_context(_started(backend, file, seconds))
                for file in (None, *BACKENDS[backend].drivers.driver_files())
            ]
            for backend in BACKENDS
        }
        count = sum(_report(BACKENDS[name].title, _merged(*trials[name])) for name in trials)
    count += _report("Permissions", list(_locked_nodes()))
    print(f"{count} problem{'s' * (count > 1)} found." if count else "All is well.")
    return min(count, 1)


def _report(title: str, findings: list[Finding]) -> int:
    """Print a section, and count its problems."""
    if findings:
        print(title)
    for verdict, text in findings:
        print(f"  {verdict:9}{textwrap.indent(text, ' ' * 11).lstrip()}", flush=True)
    return sum(finding.verdict == "problem" for finding in findings)


def _merged(together: _Trial, *apart: _Trial) -> list[Finding]:
    """Add the trial of all drivers at once, as a program loads them. It finds any with no file."""
    found = [finding for trial in apart for finding in trial.findings()]
    more = together.findings()
    if any(finding.verdict == "problem" for finding in found):  # which explains the joint failure
        more = [finding for finding in more if finding.verdict != "problem"]
    return list(dict.fromkeys(found + more))


class _Trial:
    """A process that runs probe.py with one driver file, or with None for all of them."""

    def __init__(self, backend: str, file: Path | None, seconds: float, scratch: Path) -> None:
        self._file, self._seconds, self._deadline = file, seconds, time.monotonic() + seconds
        self._report, self._output = scratch / "report", scratch / "output"
        variables = {"PYTHONPATH": os.pathsep.join(sys.path), "CLRAW_CACHE": "0"}
        if file:
            variables |= BACKENDS[backend].drivers.isolating_variables(file, scratch)
        self._report.touch()
        with self._output.open("wb") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-Pm", probe.__name__, self._report, backend, file or ""],
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def findings(self) -> list[Finding]:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(max(self._deadline - time.monotonic(), 0))
        reported = [Finding(*json.loads(line)) for line in self._report.read_text().splitlines()]
        found = [finding for finding in reported if finding.verdict != "step"]
        step = reported[-1].text if reported and reported[-1].verdict == "step" else ""
        if self.process.returncode != 0 or step != probe.LAST_STEP:
            found.append(Finding("problem", self._describe_failure(step or "starting")))
        return found

    def _describe_failure(self, step: str) -> str:
        status = self.process.returncode
        if status is None:
            event = f"hung for {self._seconds:g} s"
        elif status < 0:
            event = f"crashed ({signal.strsignal(-status)})"
        elif status >= _WINDOWS_FAULT:
            event = f"crashed (exception 0x{status:X})"
        else:
            event = f"ended the process with status {status}"
        if self._file:
            lines = [f"The driver of {self._file} {event} while {step}."]
            cure = "Update or reinstall it. Until then, move that file away to use other drivers."
        else:
            lines = [f"A driver {event} while {step}."]
            cure = "Update or reinstall your drivers, and remove those that you do not need."
        last_lines = self._output.read_text(errors="replace").strip().splitlines()[-3:]
        return "\n".join([*lines, *(f"  {line[:200]}" for line in last_lines), cure])


@contextlib.contextmanager
def _started(backend: str, file: Path | None, seconds: float) -> Iterator[_Trial]:
    with tempfile.TemporaryDirectory(prefix="clraw-doctor-") as scratch:
        trial = _Trial(backend, file, seconds, Path(scratch))
        try:
            yield trial
        finally:
            trial.process.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):  # it is stuck in a system call
                trial.process.wait(1)


def _locked_nodes() -> Iterator[Finding]:
    """Device nodes that we cannot open. A driver reports no error for one, only no device."""
    for node in sorted(name for pattern in _NODES for name in glob.glob(pattern)):
        if not os.access(node, os.R_OK | os.W_OK):
            advice = _permission_advice(node)
            yield Finding("problem", f"You have no permission to use {node}.\n{advice}")


def _permission_advice(node: str) -> str:
    import grp

    status = os.stat(node)
    if status.st_gid == 0 or status.st_mode & 0o060 != 0o060:
        return (
            f"Open it to the render group (sudo chgrp render {node}; sudo chmod g+rw {node}), "
            "join that\n(sudo usermod -aG render $USER), and log in again."
        )
    names = {group.gr_gid: group.gr_name for group in grp.getgrall()}
    return (
        f"Join its group (sudo usermod -aG {names.get(status.st_gid, status.st_gid)} $USER), "
        f"and log in again.\nFor a container, start it with --group-add {status.st_gid}."
    )
