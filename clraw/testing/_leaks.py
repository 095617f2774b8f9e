"""Finding the device objects that a test made and left behind."""

import builtins
import gc
import sys
import weakref
from collections.abc import Iterable
from types import FunctionType, ModuleType

from clraw._base.lifetime import Resource
from clraw._jit.default import open_defaults
from clraw._runtime.context import Context, live_contexts

Snapshot = weakref.WeakValueDictionary[int, Resource]


def snapshot(without: Snapshot | None = None) -> Snapshot:
    """The contexts that exist, and the objects that belong to one, by id."""
    # Not isinstance, which would make other packages' lazy proxies load their targets.
    found = (obj for obj in gc.get_objects() if issubclass(type(obj), Resource))
    owned = (obj for obj in found if isinstance(obj, Context) or "context" in vars(obj))
    return Snapshot((id(obj), obj) for obj in owned if id(obj) not in (without or ()))


def leaks(made: Snapshot, roots: Iterable[object]) -> list[str]:
    """Those of `made` that are still open, and are held by neither `roots` nor clraw itself."""
    if not any(resource._handle for resource in made.values()):
        return []
    gc.collect()
    # All that a context holds is a cache of clraw's: builds, their status buffers, idle memory.
    caches = (vars(context) for context in live_contexts)
    kept = _reachable([*roots, *open_defaults(), *caches])
    return sorted(repr(left) for left in made.values() if left._handle and id(left) not in kept)


def _reachable(roots: list[object]) -> dict[int, object]:
    """What the roots hold, other than through a global or a class, which would lead everywhere."""
    found: dict[int, object] = {}
    # A kernel holds its module's globals, to see whether those that it has read have changed.
    modules = (one for one in sys.modules.copy().values() if type(one) is ModuleType)
    all_globals = {id(vars(module)) for module in modules}
    while roots:
        obj = roots.pop()
        is_global = id(obj) in all_globals or issubclass(type(obj), (type, ModuleType))
        if id(obj) not in found and not is_global:
            found[id(obj)] = obj
            names = (obj.__globals__, vars(builtins)) if type(obj) is FunctionType else ()
            roots += (held for held in gc.get_referents(obj) if id(held) not in map(id, names))
    return found
