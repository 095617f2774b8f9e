"""Noticing that an outside value has changed since a kernel took it.

Comparing every value would take longer than a launch. So one comparison writes a test that the
objects it found are still in place, and only a failed test leads to another. For `cfg.dt`:

    v0[v1] is v2 and v2.dt is v3
"""

import ast
import contextlib
import functools
import reprlib
import sys
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from clraw._base.errors import StateError
from clraw._base.generated import define
from clraw.lang._python.definition import Helper
from clraw.lang._python.outside import Root, Step, Taken, is_mutable

_LIBRARIES = ("builtins", "math", "cmath", "numpy", "clraw")
_TEST = """\
def is_unchanged():
    try:
        return {}
    except Exception:
        return False
"""


class Watch:
    """The outside values of one kernel."""

    def __init__(self, name: str, roots: Iterable[Root]) -> None:
        self._name, self._roots = name, list(roots)
        self._full_test: Callable[[], bool] | None = lambda: False
        # For a kept launch. It leaves out names such as `range`, and is None if no others remain.
        self.quick_test: Callable[[], bool] | None = self._full_test

    def check(self) -> None:
        """Raise StateError if a value has changed."""
        if self._full_test and not self._full_test():
            comparison = _Comparison(self._name)
            for root in self._roots:
                comparison.follow(root, root.home, root.step, root.taken, root.name, ())
            self.quick_test = comparison.test(is_quick=True)
            self._full_test = comparison.test(is_quick=False)

    def accepts(self, others: dict[int, Any]) -> bool:
        """Whether these objects, each under the id of one that was taken, would read the same."""
        try:
            for key in others.keys() & self._taken.keys():
                root, taken = self._taken[key]
                _Comparison(self._name).follow(root, (others[key],), Step("item", 0), taken, "", ())
        except StateError:
            return False
        return True

    @functools.cached_property
    def _taken(self) -> dict[int, tuple[Root, Taken]]:
        found, pending = {}, [(root, root.taken) for root in self._roots]
        for root, taken in pending:
            if id(taken.value) not in found:
                found[id(taken.value)] = root, taken
                pending += ((root, part) for _, part in taken.parts.values())
        return found

    _live = check  # which a recording calls before each run, as it does for memory


class _Comparison:
    """Compares what was taken with what is there now, and collects the conditions for a test."""

    def __init__(self, kernel: str) -> None:
        self._kernel = kernel
        self._conditions: dict[str, bool] = {}  # with whether the quick test has each
        self._names: dict[int, tuple[str, Any]] = {}  # of the objects in them, by id

    def test(self, is_quick: bool) -> Callable[[], bool] | None:
        wanted = [text for text, quick in self._conditions.items() if quick or not is_quick]
        text = _TEST.format(" and ".join(wanted))
        return define(text, dict(self._names.values())) if wanted else None

    def follow(
        self, root: Root, base: Any, step: Step, taken: Taken, path: str, above: tuple[Taken, ...]
    ) -> None:
        try:
            now = step.apply(base)
        except Exception:
            raise self._error(root, path, "is gone") from None
        if not _is_equal(taken, now):
            is_short = not taken.array_type and isinstance(taken.value, int | float | str)
            is_short &= step.key is not id
            how = f" from {reprlib.repr(taken.value)} to {reprlib.repr(now)}" if is_short else ""
            raise self._error(root, path, f"has changed{how}")
        if step.kind == "attribute" or type(base) is not tuple:
            self._require_same(base, step, now, path if not above else step.key)
        if taken.array_type and is_mutable(now):
            array = self._name(now)
            self._conditions[
                f"({array}.shape, {array}.dtype) == {self._name(taken.array_type)}"
            ] = False
            if taken.array_bytes is not None:
                self._conditions[f"{array}.tobytes() == {self._name(taken.array_bytes)}"] = True
        for inner, part in () if taken in above else taken.parts.values():
            inner_path = path if inner.key is tuple or inner.key is id else inner.written(path)
            self.follow(root, now, inner, part, inner_path, (*above, taken))

    def _require_same(self, base: Any, step: Step, now: Any, name: Any) -> None:
        read, same = step.written(self._name(base), self._name(step.key)), self._name(now)
        if step.kind == "call":
            condition = f"{read} == {same}"
        elif type(now) in (int, float, str) and now:  # which may be computed anew, but 0.0 == -0.0
            condition = f"((x := {read}) is {same} or (x == {same} and type(x) is type({same})))"
        else:
            condition = f"{read} is {same}"
        self._conditions[condition] = not _is_library(base, name, now)

    def _name(self, value: Any) -> str:
        return self._names.setdefault(id(value), (f"v{len(self._names)}", value))[0]

    def _error(self, root: Root, path: str, what: str) -> StateError:
        who = "the kernel" if root.function == self._kernel else f"its helper {root.function!r}"
        return StateError(
            f"kernel {self._kernel!r}: {path} {what} since {who} took its value, which is "
            "compiled in. Pass it as an argument, or use a factory to make a kernel for each "
            "value. In a notebook, run the definitions again"
        )


def _is_library(base: Any, name: Any, value: Any) -> bool:
    """Whether this is a module, function or type of Python, NumPy or clraw, by its usual name."""
    if _is_library_module(value) or (callable(value) and _is_library_module(base)):
        return True
    modules = (vars(sys.modules[each]) for each in _LIBRARIES if sys.modules.get(each))
    is_named = callable(value) and type(name) is str
    return is_named and any(each.get(name) is value for each in modules)


def _is_library_module(value: Any) -> bool:
    return isinstance(value, ModuleType) and value.__name__.partition(".")[0] in _LIBRARIES


def _is_equal(taken: Taken, now: Any) -> bool:
    """Whether a value can stand for the one that was taken, if the parts that were taken can."""
    old = taken.value
    if type(now) is not type(old):
        return False
    if taken.array_type:
        is_alike = (now.shape, now.dtype) == taken.array_type
        return is_alike and (taken.array_bytes is None or now.tobytes() == taken.array_bytes)
    if now is old or isinstance(old, tuple) or (taken.parts and is_mutable(old)):
        return True
    if isinstance(old, float | complex):  # so that NaN equals itself, and 0.0 differs from -0.0
        return repr(now) == repr(old)
    with contextlib.suppress(TypeError, ValueError, RuntimeError):  # from arrays inside it
        return _is_same_helper(old, now) if isinstance(old, Helper) else bool(now == old)
    return False


def _is_same_helper(old: Helper, new: Helper) -> bool:
    """Whether a `def` has run again unchanged, as when a notebook's cell does."""
    one, other = old._definition.function, new._definition.function
    parts = "__defaults__", "__kwdefaults__", "__annotations__"
    return (
        one.__globals__ is other.__globals__
        and [*map(id, one.__closure__ or ())] == [*map(id, other.__closure__ or ())]
        and all(repr(getattr(one, part)) == repr(getattr(other, part)) for part in parts)
        and ast.dump(old._definition.tree) == ast.dump(new._definition.tree)
    )
