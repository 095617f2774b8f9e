"""OpenCL's driver files, and why the loader found no device: it gives one code for every cause."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from clraw._base.driver_files import diagnose_file, diagnose_library
from clraw._base.errors import Unavailable
from clraw.api import opencl as c

_FOLDER = "/etc/OpenCL/vendors"
_CURE = (
    "Install your GPU maker's OpenCL driver, or PoCL to run on the processor "
    "(Debian and Ubuntu: apt install pocl-opencl-icd)."
)


def require_loader() -> None:
    """Raise Unavailable if the loader library is missing. This starts no driver."""
    c.api.resolve("clGetPlatformIDs")


def driver_files() -> list[Path]:
    place = _vendors_path()
    return [place] if place.suffix == ".icd" else sorted(place.glob("*.icd"))


def isolating_variables(file: Path, scratch: Path) -> dict[str, str]:
    """The environment in which a process sees only this driver. `scratch` is an empty folder."""
    (scratch / file.name).symlink_to(file.absolute())  # Khronos's loader takes only a folder
    return {"OCL_ICD_VENDORS": str(scratch), "OCL_ICD_FILENAMES": ""}


def diagnose(file: Path) -> str:
    return diagnose_file(file, str.strip)


def no_device_error(platform_names: Sequence[str]) -> Unavailable:
    if platform_names:
        lines = [f"OpenCL has no device on its platforms: {', '.join(platform_names)}."]
    else:
        lines = ["The OpenCL loader is there, but it found no driver."]
    if sys.platform in ("win32", "darwin"):  # whose own loaders read no files
        return Unavailable(f"{lines[0]}\nInstall your GPU maker's OpenCL driver.")
    return Unavailable("\n".join([*lines, *(f"  {line}" for line in _findings()), _CURE]))


def _vendors_path() -> Path:
    chosen = os.environ.get("OCL_ICD_VENDORS") or _FOLDER
    if chosen.endswith(".icd") and "/" not in chosen and os.path.exists(Path(_FOLDER, chosen)):
        return Path(_FOLDER, chosen)
    return Path(chosen)


def _findings() -> list[str]:
    if files := driver_files():
        return [diagnose(file) for file in files]
    place = _vendors_path()
    if place.is_file():  # the loader takes a library too
        return [f"OCL_ICD_VENDORS {diagnose_library(str(place))}"]
    origin = ", which OCL_ICD_VENDORS names" if os.environ.get("OCL_ICD_VENDORS") else ""
    return [f"There is no driver file (*.icd) in {place}{origin}."]
