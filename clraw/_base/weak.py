"""Weak collections that threads can share, and that run no Python code when an entry goes.

Those of `weakref` do run some, which swallows a Ctrl-C that lands in it. Before Python 3.14, a loop
over one also fails if another thread adds to it.
"""

from collections.abc import Iterator
from functools import partial
from typing import Generic, TypeVar
from weakref import ref

_K = TypeVar("_K")
_V = TypeVar("_V")


def _alive(refs: list[ref[_V]]) -> list[_V]:
    return [item for item in (one() for one in refs) if item is not None]


class WeakSet(Generic[_V]):
    def __init__(self) -> None:
        self._refs: set[ref[_V]] = set()

    def add(self, item: _V) -> None:
        self._refs.add(ref(item, self._refs.discard))

    def __contains__(self, item: _V) -> bool:
        return ref(item) in self._refs

    def __iter__(self) -> Iterator[_V]:
        return iter(_alive(list(self._refs)))

    def __len__(self) -> int:
        return len(self._refs)


class WeakKeys(Generic[_K, _V]):
    """A dict whose entries go with their keys."""

    def __init__(self) -> None:
        self._values: dict[ref[_K], _V] = {}

    def get(self, key: _K) -> _V | None:
        return self._values.get(ref(key))

    def __contains__(self, key: _K) -> bool:
        return ref(key) in self._values

    def __getitem__(self, key: _K) -> _V:
        return self._values[ref(key)]

    def __setitem__(self, key: _K, value: _V) -> None:
        self._values[ref(key, self._values.pop)] = value

    def clear(self) -> None:
        _kept = list(self._values.values())  # until the refs have gone, since they may hold keys
        self._values.clear()


class WeakValues(Generic[_K, _V]):
    """A dict whose entries go with their values."""

    def __init__(self) -> None:
        self._refs: dict[_K, ref[_V]] = {}

    def get(self, key: _K) -> _V | None:
        found = self._refs.get(key)
        return found() if found else None

    def setdefault(self, key: _K, value: _V) -> _V:
        found = self._refs.setdefault(key, ref(value, partial(self._refs.pop, key)))()
        if found is None:  # it is on its way out
            self[key] = found = value
        return found

    def __setitem__(self, key: _K, value: _V) -> None:
        self._refs[key] = ref(value, partial(self._refs.pop, key))

    def values(self) -> list[_V]:
        return _alive(list(self._refs.copy().values()))

    def __len__(self) -> int:
        return len(self._refs)
