"""Finding the files that a source includes, and keeping them as they were read."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from clraw._source.text import decode, read_file

_FROM_PYOPENCL = ". It comes with PyOpenCL: run `pip install pyopencl`"


def include_dir() -> str:
    """Return the folder of clraw's headers, such as `clraw/portable.h`, for a compiler's `-I`."""
    return os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "include")


class Header(NamedTuple):
    path: str
    real_path: str
    next_folder: int  # where an `#include_next` in it starts to look


class Search(NamedTuple):
    """One `#include`, in a file of `directory`."""

    operand: str  # with its quotes or angle brackets
    directory: str
    first_folder: int = -1  # for `#include_next`, which never looks in `directory`


class Headers:
    """The include folders of one source. Each search is made once, and each file is read once."""

    def __init__(self, folders: Iterable[str]) -> None:
        self._folders = list({os.path.abspath(folder): folder for folder in folders}.values())
        self._found: dict[Search, Header | None] = {}
        self.texts: dict[str, str] = {}  # by real path

    def find(self, search: Search) -> Header | None:
        """Raises OSError for a file that cannot be read, and BuildError if it is not source."""
        if search not in self._found:
            found = (self._read(search, *place) for place in self._places(search))
            self._found[search] = next(filter(None, found), None)
        return self._found[search]

    def why_missing(self, search: Search) -> str:
        folders = dict.fromkeys(os.path.abspath(folder) for folder, _ in self._places(search))
        hint = _FROM_PYOPENCL if search.operand.startswith("pyopencl-", 1) else ""
        looked = f"looked in {', '.join(folders)}" if folders else "no include folder is left"
        return f"include file {search.operand} not found: {looked}{hint}"

    def _places(self, search: Search) -> list[tuple[str, int]]:
        """Each folder to look in, with the number of the include folder after it."""
        operand, directory, first = search
        places = [(folder, number) for number, folder in enumerate(self._folders, 1)]
        if first >= 0:
            del places[:first]
        else:
            places.insert(0 if operand[0] == '"' else len(places), (directory, 0))
        return places + [(folder, len(self._folders)) for folder in _packaged(operand[1:])]

    def _read(self, search: Search, folder: str, next_folder: int) -> Header | None:
        path = os.path.join(folder, search.operand[1:-1])
        if (real_path := os.path.realpath(path)) not in self.texts:
            try:
                self.texts[real_path] = decode(read_file(path), os.path.normpath(path))
            except (FileNotFoundError, IsADirectoryError):
                return None
        return Header(path, real_path, next_folder)

    def to_data(self) -> dict[str, Any]:
        """Plain data for JSON, which `from_data` takes back."""
        return {"folders": self._folders, "found": [*self._found.items()], "texts": self.texts}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Headers:
        """The inverse of `to_data`. Raises ValueError if some header has no text."""
        headers = cls(())
        headers._folders, headers.texts = data["folders"], data["texts"]
        headers._found = {Search(*search): one and Header(*one) for search, one in data["found"]}
        if any(one and one.real_path not in headers.texts for one in headers._found.values()):
            raise ValueError("a header has no text")
        return headers

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Headers) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(self._folders))


def _packaged(name: str) -> list[str]:
    """The folders of the installed package that a header's name points to."""
    if name.startswith("pyopencl-"):
        from importlib.util import find_spec

        spec = find_spec("pyopencl")  # which does not import it
        roots = spec.submodule_search_locations if spec else None
        return [os.path.join(root, "cl") for root in roots or ()]
    return [include_dir()] if name.startswith("clraw/") else []
