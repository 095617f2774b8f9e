"""Locks that a `with` block always releases, even after Ctrl-C.

Python 3.14 can raise KeyboardInterrupt as an `__enter__` that is written in C returns, and then
never calls `__exit__`. It raises nothing as a Python function returns, or in a loop's header.
"""

import _thread
import operator
import sys
from typing import TYPE_CHECKING

__all__ = ["Lock", "RLock"]

if TYPE_CHECKING or sys.version_info < (3, 14):
    from threading import Lock, RLock
else:

    class Lock:
        def __init__(self, make=_thread.allocate_lock):
            self._lock = lock = make()
            self.acquire, self.release, self.locked = lock.acquire, lock.release, lock.locked

        def __enter__(self):
            for is_held in map(self.acquire, (True,)):
                return is_held

        __exit__ = property(operator.attrgetter("_lock.__exit__"))

    class RLock(Lock):
        def __init__(self):
            super().__init__(_thread.RLock)
