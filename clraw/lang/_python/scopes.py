"""The names that a function can see outside itself, and their values at its `def`."""

import dis
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from types import FunctionType
from typing import Any, TypeVar

from clraw.lang._python.generics import Types


def words_in_annotations(function: FunctionType) -> set[str]:
    """Of those that are text. From Python 3.14, asking is also what evaluates the others."""
    try:
        texts = [hint for hint in function.__annotations__.values() if isinstance(hint, str)]
    except NameError:  # a type that is defined further down
        return set()
    return set(re.findall(r"\w+", " ".join(texts)))


def cells_of(function: FunctionType) -> dict[str, Any]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def values_now(code: Any, names: Mapping[str, Any]) -> dict[str, Any]:
    """Copies of the values of the outside names that a function mentions."""
    found: dict[str, Any] = {}
    for inner in filter(inspect.iscode, code.co_consts):
        found |= values_now(inner, names)
    for name in (*code.co_names, *code.co_freevars):
        # The x of `v.x` must not cost a copy of some vast array of that name.
        if name in names and (not _is_array(names[name]) or _is_read(name, code)):
            found[name] = _copied(names[name])
    return found


def _is_read(name: str, code: Any) -> bool:
    uses = (step.opname for step in dis.get_instructions(code) if step.argval == name)
    return any(not opname.endswith(("ATTR", "METHOD")) for opname in uses)


def _is_array(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return bool(numpy) and isinstance(value, numpy.ndarray)  # type: ignore[union-attr]


def _copied(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_copied, value))
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return value.copy() if _is_array(value) else value


class Names(Mapping[str, Any]):
    """A mapping that reports each value which is looked up, and fills in type variables."""

    def __init__(
        self, values: Mapping[str, Any], types: Types, note: Callable[[str, Any], None]
    ) -> None:
        self._values, self._types, self._note = values, types, note

    def __getitem__(self, name: str) -> Any:
        if type(value := self._values[name]) is not TypeVar:
            self._note(name, value)
            return value
        if value not in self._types:
            raise TypeError(
                f"no argument tells what {name} is: annotate a parameter as {name} or Array[{name}]"
            )
        return self._types[value]

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class Cells(Mapping[str, Any]):
    """The variables of enclosing functions that have a value by now."""

    def __init__(self, cells: dict[str, Any]) -> None:
        self._cells = cells

    def __getitem__(self, name: str) -> Any:
        try:
            return self._cells[name].cell_contents
        except ValueError:
            raise KeyError(name) from None

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._cells if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
