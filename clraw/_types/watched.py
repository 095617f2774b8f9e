"""A mirror's host array, whose edits are noticed or refused."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any

from clraw._base.locks import RLock
from clraw._types.host import Host, as_host

_MOST_ALWAYS_COMPARED_NBYTES = 256 << 10  # comparing this much takes a fraction of a launch

_watched: dict[int, "WatchedArray"] = {}  # by the id of the array
_lock = RLock()


class _Seal:
    """What is known of the data since its last change.

    A change brings a new one, so a step that a signal handler has overtaken spoils only the old.
    """

    def __init__(self, *in_step: object) -> None:
        self.in_step = set(in_step)  # the keys of the mirrors that need no upload
        self.is_locked = False
        self.copy: bytearray | None = None


class WatchedArray:
    """Host data, and which of its mirrors are up to date with it. They all share this object.

    Once sealed, a NumPy array is read-only. Data that can change in spite of that is compared with
    a copy. A mirror is known here by a key of its own.
    """

    def __init__(self, data: Any) -> None:
        numpy = sys.modules.get("numpy")
        self.data, self._is_numpy = data, bool(numpy and isinstance(data, numpy.ndarray))
        self.target = data.view() if self._is_numpy else data  # which a download can always write
        self.view = self._view_now()
        self._can_lock = self._is_numpy and not self.view.readonly and _set_writable(data)
        self._keys: set[object] = set()
        self._seal = _Seal()
        self._is_downloading = False

    @classmethod
    def of(cls, data: Any, key: object) -> "WatchedArray":
        with _lock:
            watched = _watched[id(data)] = _watched.get(id(data)) or cls(data)
            watched._keys.add(key)
        return watched

    def release(self, key: object) -> None:
        with _lock:
            self._keys.discard(key)
            if not self._keys and _watched.get(id(self.data)) is self:
                self.unseal()
                del _watched[id(self.data)]

    def was_in_step(self, key: object) -> bool:
        return key in self._seal.in_step

    def is_edited(self, key: object) -> bool:
        """Whether the data may have changed since this mirror's last transfer."""
        if (seal := self._seal).in_step:
            is_unlocked = seal.is_locked and self.data.flags.writeable
            if is_unlocked or (seal.copy is not None and seal.copy != self._view_now().gather()):
                seal.in_step.clear()
        return not self.was_in_step(key)

    def upload(self, key: object, write: Callable[[Any], object]) -> None:
        seal = self._new_seal(*self._seal.in_step)  # first, so that an edit meanwhile counts
        write(self.target)
        seal.in_step.add(key)

    def download(self, key: object, read: Callable[[Any], object]) -> None:
        is_nested = self._is_downloading  # in a signal handler
        try:
            self._is_downloading, self._seal = True, _Seal(key)
            read(self.target)
        finally:
            self._is_downloading = is_nested
            if not is_nested:
                self._new_seal(key)

    def unseal(self) -> None:
        self._seal = _Seal()
        if self._can_lock:
            _set_writable(self.data)

    def _new_seal(self, *in_step: object) -> _Seal:
        seal = self._seal = _Seal(*in_step)
        if self._can_lock:
            self.data.flags.writeable = False
        seal.is_locked = self._is_numpy and not self.data.flags.writeable
        if self._needs_copy(seal.is_locked):
            seal.copy = bytearray(self._view_now().gather())
        return seal

    def _needs_copy(self, is_locked: bool) -> bool:
        if not is_locked:
            return type(self.data) is not bytes
        return self.view.nbytes <= _MOST_ALWAYS_COMPARED_NBYTES or self._shares_its_base()

    def _shares_its_base(self) -> bool:
        """Whether this is a view of an array that something else refers to, and so may write."""
        if not isinstance(self.data.base, sys.modules["numpy"].ndarray):
            return False
        ours = 2 + (self.target.base is self.data.base)  # with the argument of the call below
        return sys.getrefcount(self.data.base) > ours

    def _view_now(self) -> Host:
        view = as_host(self.target)  # anew, since that of a Pillow image is a copy
        assert view, "the context has checked"
        return view


def _set_writable(array: Any) -> bool:
    """NumPy refuses if it cannot tell that the memory is writable, as for a PyTorch tensor's."""
    if array.flags.owndata or array.base is not None:
        with contextlib.suppress(ValueError):
            array.flags.writeable = True
            return True
    return False
