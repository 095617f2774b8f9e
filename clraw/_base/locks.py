"""Locks that neither Ctrl-C nor an exit leaves held.

From Python 3.12, a KeyboardInterrupt can leave a `with` statement without calling `__exit__`: at
the end of a loop's body that ends in a condition, and in 3.14 also as `__enter__` returns. But the
statement always drops the `__exit__` that it has looked up. So here that lookup acquires the lock,
and the drop releases it. Neither runs any Python code.
"""

import gc
import operator
import sys
import threading
from functools import partial
from itertools import repeat
from typing import TYPE_CHECKING, Any

from clraw._base.weak import WeakSet

__all__ = ["Lock", "RLock", "free_locks_at_exit"]

_locks = WeakSet[Any]()


class _Hold(partial[None]):
    """A lock's `__exit__`. Calling it does nothing, and dropping it calls its `func`."""

    __call__: Any = staticmethod("".format)
    __del__ = property(operator.attrgetter("func"))


class _Holds(map):  # type: ignore[type-arg]
    """A lock, as an endless iterator that acquires it for each item."""

    __enter__ = staticmethod(int)
    __exit__ = property(next)


def _listed(lock: Any) -> Any:
    _locks.add(lock)
    if sys.version_info >= (3, 12):
        holds = _Holds(_Hold, repeat(lock.release), map(lock.acquire, repeat(True)))
        holds.acquire, holds.release = lock.acquire, lock.release
        holds.locked = getattr(lock, "locked", None)
        return holds
    return lock


if TYPE_CHECKING:
    from threading import Lock, RLock
else:

    def Lock():
        return _listed(threading.Lock())

    def RLock():
        return _listed(threading.RLock())


def free_locks_at_exit() -> None:
    """Python stops daemon threads wherever they are, and finalizers may then need their locks.

    Its next step is a garbage collection, which is the only notice that it gives.
    """

    def free(*collection: object) -> None:
        if sys.is_finalizing():
            gc.callbacks.remove(free)
            for lock in _locks:
                lock._at_fork_reinit()

    if hasattr(threading.Lock(), "_at_fork_reinit"):
        gc.callbacks.append(free)
        gc.enable()
