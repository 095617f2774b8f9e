"""Shared libraries that load when their first symbol is needed."""

import ctypes
import os
from collections.abc import Sequence

from clraw._base.errors import Unavailable


class Library:
    """The first of `names` that loads, or else the one that the environment `variable` names."""

    def __init__(self, title: str, names: Sequence[str], *, variable: str, cure: str) -> None:
        self._title = title
        self._names = names
        self._variable = variable
        self._cure = cure
        self._loaded: ctypes.CDLL | None = None

    def resolve(self, name: str) -> int | None:
        """Return the address of an exported function, or None."""
        # No lock: threads that race here get the same library from the system.
        if self._loaded is None:
            self._loaded = self._load()
        try:
            return ctypes.cast(self._loaded[name], ctypes.c_void_p).value
        except AttributeError:
            return None

    def _load(self) -> ctypes.CDLL:
        chosen = os.environ.get(self._variable)
        failures = []
        # Loading is the only test: a macOS framework loads although no such file exists.
        for name in [chosen] if chosen else self._names:
            try:
                return ctypes.CDLL(name)
            except OSError as error:
                failures.append(f"  {name}: {str(error).removeprefix(f'{name}: ')}")
        cure = f"Correct or unset {self._variable}, which chose it." if chosen else self._cure
        raise Unavailable("\n".join([f"cannot load {self._title}. Tried:", *failures, cure]))
