"""Why the loader found no device: it gives the same code for every cause."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from pathlib import Path

from clraw._core.errors import Unavailable

_CURE = (
    "Install your GPU maker's OpenCL driver, or PoCL to run on the processor "
    "(Debian and Ubuntu: apt install pocl-opencl-icd)."
)


def no_device_error(platform_names: Sequence[str]) -> Unavailable:
    if platform_names:
        lines = [f"OpenCL has no device on its platforms: {', '.join(platform_names)}."]
    else:
        lines = ["The OpenCL loader is there, but it found no driver."]
    return Unavailable("\n".join([*lines, *_findings(), _CURE]))


def _findings() -> list[str]:
    chosen = os.environ.get("OCL_ICD_VENDORS")
    place = Path(chosen or "/etc/OpenCL/vendors")
    if chosen and place.suffix != ".icd" and place.is_file():  # the loader takes a library too
        return [f"  OCL_ICD_VENDORS {_library_finding(chosen)}"]
    files = [place] if place.suffix == ".icd" else sorted(place.glob("*.icd"))
    if not files:
        origin = ", which OCL_ICD_VENDORS names" if chosen else ""
        return [f"  There is no driver file (*.icd) in {place}{origin}."]
    return [f"  {file} {_finding(file)}" for file in files]


def _finding(file: Path) -> str:
    try:
        return _library_finding(file.read_text(errors="replace").strip())
    except OSError as error:
        return f"cannot be read: {error.strerror}."


def _library_finding(library: str) -> str:
    if not library:
        return "names no library."
    try:
        ctypes.CDLL(library)
    except (OSError, ValueError) as error:
        return f"names the library {library!r}, which does not load: {error}."
    return f"names the library {library!r}, which loads but offers no device."
