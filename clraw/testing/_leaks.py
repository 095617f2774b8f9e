"""Finding the device objects that a test made and left behind."""

from __future__ import annotations

import builtins
import gc
import weakref
from collections.abc import Iterable
from types import FunctionType, ModuleType

from clraw._base.lifetime import Resource
from clraw._jit.default import open_defaults
from clraw._runtime.context import Context, live_contexts

Census = weakref.WeakValueDictionary[int, Resource]


def census(without: Census | None = None) -> Census:
    """The contexts that exist, and the objects that belong to one, by id."""
    # By type, since isinstance would wake other packages' lazy proxies.
    found = (it for it in gc.get_objects() if issubclass(type(it), Resource))
    return Census(
        (id(it), it)
        for it in found
        if (isinstance(it, Context) or "context" in vars(it)) and id(it) not in (without or ())
    )


def leaks(made: Census, keepers: Iterable[object]) -> list[str]:
    """Those of `made` that are still open, and are held by neither `keepers` nor clraw itself."""
    if not any(it._handle for it in made.values()):
        return []
    gc.collect()
    # All that a context holds is a cache of clraw's: builds, their status buffers, idle memory.
    caches = (vars(context) for context in live_contexts)
    kept = _reachable([*keepers, *open_defaults(), *caches])
    left = (it for it in made.values() if it._handle and id(it) not in kept)
    # A kernel and its double share their attributes, and count as one.
    return sorted({id(vars(it)): repr(it) for it in left}.values())


def _reachable(roots: list[object]) -> dict[int, object]:
    """What the roots hold, other than through a global or a class, which would lead everywhere."""
    found: dict[int, object] = {}
    while roots:
        it = roots.pop()
        if id(it) not in found and not issubclass(type(it), (type, ModuleType)):
            found[id(it)] = it
            names = (it.__globals__, vars(builtins)) if type(it) is FunctionType else ()
            roots += (held for held in gc.get_referents(it) if id(held) not in map(id, names))
    return found
