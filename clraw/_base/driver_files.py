"""Why a driver file gave no device. A loader reads such files, and skips a bad one in silence."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from pathlib import Path

IDLE = "loads but offers no device."
_CURE = "Install that driver again, or remove the file."


def file_finding(file: Path, library_in: Callable[[str], str]) -> str:
    """A sentence about a driver file. `library_in` finds the library's name in its text."""
    try:
        text = file.read_text(errors="replace")
    except OSError as error:
        return f"{file} cannot be read: {error.strerror}. {_CURE}"
    return f"{file} {library_finding(library_in(text))}"


def library_finding(library: str) -> str:
    if not library:
        return f"names no library. {_CURE}"
    try:
        ctypes.CDLL(library)
    except (OSError, ValueError) as error:
        return f"names the library {library!r}, which does not load: {error}. {_CURE}"
    return f"names the library {library!r}, which {IDLE}"
