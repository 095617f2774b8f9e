"""Explains why a driver file gave no device, since loaders skip a bad file without a word."""

import ctypes
from collections.abc import Callable
from pathlib import Path

NO_DEVICE = "loads but offers no device."
_CURE = "Install that driver again, or remove the file."


def diagnose_file(file: Path, library_in: Callable[[str], str]) -> str:
    """A sentence about a driver file. `library_in` finds the library's name in its text."""
    try:
        text = file.read_text(errors="replace")
    except OSError as error:
        return f"{file} cannot be read: {error.strerror}. {_CURE}"
    return f"{file} {diagnose_library(library_in(text))}"


def diagnose_library(library: str) -> str:
    if not library:
        return f"names no library. {_CURE}"
    try:
        ctypes.CDLL(library)
    except (OSError, ValueError) as error:
        return f"names the library {library!r}, which does not load: {error}. {_CURE}"
    return f"names the library {library!r}, which {NO_DEVICE}"
