"""EGL's driver files, and why the loader found no device."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from clraw._base.driver_files import diagnose_file
from clraw._base.errors import Unavailable
from clraw.api import egl

_FILES = "__EGL_VENDOR_LIBRARY_FILENAMES"
_FOLDERS = "/etc/glvnd/egl_vendor.d:/usr/share/glvnd/egl_vendor.d"
_CURE = (
    "Install your GPU maker's driver, or Mesa to run on the processor "
    "(Debian and Ubuntu: apt install libegl-mesa0 libgl1-mesa-dri)."
)
_CURE_ELSEWHERE = "Put the path of another EGL, such as Mesa's, in CLRAW_EGL_LIBRARY."


def require_loader() -> None:
    """Raise Unavailable if the loader library is missing. This starts no driver."""
    egl.api.resolve("eglQueryString")


def driver_files() -> list[Path]:
    if _FILES in os.environ:
        return [Path(name) for name in os.environ[_FILES].split(":") if name]
    folders = filter(None, _folders().split(":"))
    return [file for folder in folders for file in sorted(Path(folder).glob("*.json"))]


def isolating_variables(file: Path, scratch: Path) -> dict[str, str]:
    """The environment in which a process sees only this driver."""
    return {_FILES: str(file)}


def diagnose(file: Path) -> str:
    return diagnose_file(file, _library_in)


def no_device_error(failures: Sequence[str]) -> Unavailable:
    if sys.platform in ("win32", "darwin"):  # where EGL is the driver itself, and has no files
        lines = (f"  {failure}" for failure in failures)
        return Unavailable("\n".join(["EGL is there, but has no device.", *lines, _CURE_ELSEWHERE]))
    findings = [diagnose(file) for file in driver_files()]
    if not findings:
        place = _FILES if _FILES in os.environ else _folders()
        findings = [f"There is no driver file (*.json) in {place}."]
    findings += [f"A display was listed, but {failure}." for failure in failures]
    heading = "The EGL loader is there, but it found no driver that works without a display."
    return Unavailable("\n".join([heading, *(f"  {line}" for line in findings), _CURE]))


def _folders() -> str:
    return os.environ.get("__EGL_VENDOR_LIBRARY_DIRS", _FOLDERS)


def _library_in(text: str) -> str:
    try:
        return str(json.loads(text)["ICD"]["library_path"])
    except (ValueError, LookupError, TypeError):
        return ""
