"""macOS and Windows, as far as Linux can stand in for them."""

import itertools
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from support import output_of

from clraw._base.waiting import wait_until
from clraw._cli import doctor
from clraw.cl import _drivers_missing as cl_drivers
from clraw.gl import _drivers_missing as gl_drivers

AS_ELSEWHERE = """
    import concurrent.futures.thread, ctypes, logging, os, subprocess, sys, tempfile
    sys.platform = sys.argv[1]
    del os.sched_getaffinity
    if sys.platform == "win32":
        ctypes.WINFUNCTYPE = ctypes.CFUNCTYPE
        del os.sched_yield, os.register_at_fork, os.fork, os.getuid
        sys.modules |= dict.fromkeys(["fcntl", "grp", "pwd", "readline", "resource", "termios"])
    import clraw
"""


@pytest.mark.parametrize(
    ("platform", "opencl", "egl"),
    [("win32", "OpenCL.dll", "libEGL.dll"), ("darwin", "OpenCL.framework/OpenCL", "libEGL.dylib")],
)
def test_each_system_has_its_own_libraries(platform, opencl, egl):
    code = """
    try:
        clraw.default_context()
    except clraw.Unavailable as error:
        print(error)
    """
    unset = dict.fromkeys(["CLRAW_OPENCL_LIBRARY", "CLRAW_EGL_LIBRARY", "CLRAW_CL_DEVICE"], "")
    message = output_of(AS_ELSEWHERE + code, platform, **unset)
    assert opencl in message
    assert egl in message
    assert "apt install" not in message


@pytest.mark.parametrize("platform", ["win32", "darwin"])
def test_nothing_needs_what_only_linux_has(platform, tmp_path):
    code = """
    from clraw._cli import command_line
    from clraw._cli import doctor
    from clraw._cli import probe
    from clraw._cli import prompt
    with prompt._line_editing({}):
        for backend in probe.BACKENDS.values():
            print(probe._tried(backend, backend.package.devices()[0]).verdict)
    """
    libraries = {"CLRAW_OPENCL_LIBRARY": "libOpenCL.so.1", "CLRAW_EGL_LIBRARY": "libEGL.so.1"}
    output = output_of(AS_ELSEWHERE + code, platform, HOME=str(tmp_path), **libraries)
    assert output.split() == ["ok", "ok"]


@pytest.mark.parametrize("platform", ["win32", "darwin"])
def test_an_egl_with_no_device_gets_no_advice_for_linux(monkeypatch, platform):
    monkeypatch.setattr(sys, "platform", platform)
    message = str(gl_drivers.no_device_error(["eglInitialize failed"]))
    assert "eglInitialize failed" in message
    assert "CLRAW_EGL_LIBRARY" in message
    assert "apt install" not in message
    assert ".json" not in message


def test_doctor_knows_a_crash_on_windows(monkeypatch, tmp_path):
    crashed = SimpleNamespace(returncode=0xC0000005, wait=lambda seconds: None)
    monkeypatch.setattr(subprocess, "Popen", lambda *args, **options: crashed)
    [finding] = doctor._Trial("cl", None, 1, tmp_path).findings()
    assert "crashed (exception 0xC0000005) while starting" in finding.text


def test_a_short_wait_is_short_with_the_coarse_clock_of_windows(monkeypatch):
    """Before Python 3.13, `time.monotonic` moves there only every 16 ms."""
    looks = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: 0.0)
    assert not wait_until(lambda: time.sleep(0.001) or next(looks) > 10, timeout=0.0002)


@pytest.mark.parametrize("platform", ["win32", "darwin"])
def test_an_opencl_with_no_device_gets_no_advice_for_linux(monkeypatch, platform):
    monkeypatch.setattr(sys, "platform", platform)
    message = str(cl_drivers.no_device_error([]))
    assert "GPU maker's OpenCL driver" in message
    assert "apt install" not in message
    assert ".icd" not in message
