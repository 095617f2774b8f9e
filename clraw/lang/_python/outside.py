"""What a kernel takes from outside itself while it is translated, and by which steps."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple, TypeAlias

from clraw._types.masks import refuse_masked

# How much of a value some code may depend on, beside the parts that it takes one by one.
Use: TypeAlias = Literal["size", "parts", "whole"]

_IMMUTABLE = (bool, int, float, complex, str, bytes, range, type(None))
_MOST_SINGLE_ITEMS = 8  # of a list of numbers, past which one comparison of them all is faster


class Step(NamedTuple):
    """From an object to an attribute, to an item, or to what a function such as `len` gives."""

    kind: Literal["attribute", "item", "call"]
    key: Any

    def apply(self, base: Any) -> Any:
        if self.kind == "attribute":
            return getattr(base, self.key)
        return base[self.key] if self.kind == "item" else self.key(base)

    def written(self, base: str, key: str = "") -> str:
        if self.kind == "attribute":
            return f"{base}.{self.key}"
        if self.kind == "item":
            return f"{base}[{key or repr(self.key)}]"
        return f"{self.key.__name__}({base})"


class Taken:
    """An outside value, with each part of it that was taken in turn."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.parts: dict[str, tuple[Step, Taken]] = {}  # by text, since 1 equals 1.0
        self.array_type = (value.shape, value.dtype) if is_numpy(value) else None
        self.array_bytes: bytes | None = None


class Root(NamedTuple):
    """A name that a function reads, whose current value is one `step` from `home`."""

    function: str
    name: str
    home: Any
    step: Step
    taken: Taken


class Reads:
    """All that one kernel and its helpers have taken."""

    def __init__(self) -> None:
        self.roots: dict[object, Root] = {}
        self._taken: dict[int, Taken] = {}  # by the value's id, so that any alias finds it

    def take(self, value: Any, use: Use = "whole") -> Taken:
        if type(value) in _IMMUTABLE:
            return Taken(value)
        taken = self._taken[id(value)] = self._taken.get(id(value)) or Taken(value)
        if not taken.array_type:
            for step in _implied_steps(value, use):
                with contextlib.suppress(TypeError, ValueError, RuntimeError):  # as the kernel's
                    self.part(value, step)  # own use would then fail, it has none
        elif use != "size" and taken.array_bytes is None:
            refuse_masked(value)
            taken.array_bytes = value.tobytes()
        return taken

    def part(self, base: Any, step: Step) -> Any:
        if (taken := self._taken.get(id(base))) is None:
            return step.apply(base)
        if (text := step.written("")) not in taken.parts:
            value = step.apply(base)
            taken.parts[text] = step, Taken(value)  # which ends a cycle
            taken.parts[text] = step, self.take(value)
        return taken.parts[text][1].value


def _implied_steps(value: Any, use: Use) -> list[Step]:
    """What the translator may look at unseen: it copies a list, and Python runs `in` and `if`."""
    if isinstance(value, list | tuple):
        is_long = len(value) > _MOST_SINGLE_ITEMS and isinstance(value, list)
        if use != "size" and is_long and set(map(type, value)) <= {int, float, bool}:
            return [Step("call", tuple)]
        count = 0 if use == "size" else len(value)
        return [Step("call", len), *(Step("item", at) for at in range(count))]
    if use != "whole" or not is_mutable(value):
        return []
    if isinstance(value, Mapping | Set | Sequence):
        return [Step("call", tuple)]
    has_truth = hasattr(type(value), "__bool__") or hasattr(type(value), "__len__")
    return [Step("call", bool)] if has_truth and not isinstance(value, type) else []


def is_mutable(value: Any) -> bool:
    """Going by its hash, which comes from the contents only where those cannot change."""
    method: object = type(value).__hash__
    return method is None or method is object.__hash__


def is_numpy(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return bool(numpy and isinstance(value, numpy.ndarray | numpy.generic))


_current: ContextVar[Reads | None] = ContextVar("clraw.reads", default=None)
current_reads = _current.get


@contextlib.contextmanager
def noting_reads() -> Iterator[Reads]:
    token = _current.set(reads := Reads())
    try:
        yield reads
    finally:
        _current.reset(token)


def watched(value: Any, kernel: str, name: str) -> Any:
    """An argument that is compiled in. It may be hashable, and still change in place."""
    if reads := current_reads():
        reads.roots[name] = Root(kernel, name, (value,), Step("item", 0), reads.take(value))
    return value


def attribute_of(base: Any, name: str) -> Any:
    return _part(base, Step("attribute", name))


def item_of(base: Any, key: Any) -> Any:
    return _part(base, Step("item", key))


def result_of(function: Callable[[Any], Any], base: Any) -> Any:
    return _part(base, Step("call", function))


def read_identity(value: Any) -> Any:
    """Note that no other object can stand for this one, as after `is`."""
    if is_mutable(value):
        result_of(id, value)
    return value


def read_whole(value: Any, above: tuple[int, ...] = ()) -> Any:
    """Note all that Python's own `==` may look at."""
    parts: Iterable[Any] = ()
    if isinstance(value, Mapping):
        parts = [item_of(value, key) for key in result_of(tuple, value)]
    elif isinstance(value, list | tuple):
        parts = value
    elif not any("__eq__" in vars(owner) for owner in type(value).__mro__[:-1]):
        read_identity(value)
    elif is_mutable(value):
        parts = [attribute_of(value, name) for name in getattr(value, "__dict__", ())]
    for part in parts if id(value) not in above else ():
        read_whole(part, (*above, id(value)))
    return value


def _part(base: Any, step: Step) -> Any:
    """The translator looks into an outside object only through this, so that it can be watched."""
    return reads.part(base, step) if (reads := current_reads()) else step.apply(base)
