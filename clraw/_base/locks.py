"""Locks that neither Ctrl-C nor an exit leaves held.

Python 3.14 can raise KeyboardInterrupt as an `__enter__` that is written in C returns, and then
never calls `__exit__`. It raises nothing as a Python function returns, or in a loop's header.
"""

import gc
import operator
import sys
import threading
from typing import TYPE_CHECKING, Any

from clraw._base.weak import WeakSet

__all__ = ["Lock", "RLock", "free_locks_at_exit"]

_locks = WeakSet[Any]()


class _Guarded:
    def __init__(self, lock: Any) -> None:
        self._lock = lock
        self.acquire, self.release, self.locked = lock.acquire, lock.release, lock.locked

    def __enter__(self) -> None:
        for _ in map(self.acquire, (True,)):
            return

    __exit__ = property(operator.attrgetter("_lock.__exit__"))


def _listed(lock: Any) -> Any:
    _locks.add(lock)
    return lock if sys.version_info < (3, 14) else _Guarded(lock)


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
