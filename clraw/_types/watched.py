"""A mirror's host array, whose edits are noticed or refused."""

import contextlib
import sys
import time
from collections.abc import Callable
from typing import Any

from clraw._base.locks import RLock
from clraw._types.budget import Budget
from clraw._types.bulk import are_equal, copy_into
from clraw._types.host import Host, uninitialized_bytes, view_of
from clraw._types.masks import refuse_masked

_MOST_ALWAYS_COMPARED_NBYTES = 256 << 10  # comparing this much takes a fraction of a launch
_SAMPLE_NBYTES = 64

_locked: dict[int, Any] = {}  # the arrays that mirrors have made read-only, by id
_lock = RLock()


class WatchedArray:
    """Host data, with a copy of what it held at the last transfer, against which edits show.

    Ctrl-C, or a signal handler's download, may follow any line here.
    """

    def __init__(self, data: Any) -> None:
        numpy = sys.modules.get("numpy")
        self.data, self._is_numpy = data, bool(numpy and isinstance(data, numpy.ndarray))
        self._lockable = _lockable_arrays(data) if self._is_numpy else []
        self.can_lock = bool(self._lockable)
        self.unlock()
        self.view = _view_of(data.view() if self._is_numpy else data)  # which is never locked
        self._is_large = self.view.nbytes > _MOST_ALWAYS_COMPARED_NBYTES
        self.is_in_step = False  # whether the device has had this data, as far as is known
        self.was_missed = False  # whether a launch may have run without an edit
        self._copy: bytearray | None = None
        self._budget = Budget()
        self._has_skipped = self._is_downloading = False

    def lock(self) -> None:
        """Make a NumPy array read-only. Its older views, for one, can still write to it."""
        for array in self._lockable:
            if array.flags.writeable:
                with _lock:
                    self._may_skip, _locked[id(array)] = False, array
                    array.flags.writeable = False

    def unlock(self) -> None:
        """Let the user have the data. The next launch compares it, whatever that costs."""
        self._may_skip = False
        for array in self._lockable:
            if id(array) in _locked:
                with _lock:
                    _set_writable(array)
                    _locked.pop(id(array), None)

    def compare_for_launch(self) -> None:
        """Like `compare`, but a long run of launches mostly looks at a sample of large data."""
        if self._is_large and self.is_in_step and self._budget.is_spent():
            self.lock()
            if self._may_skip and self._sample_is_equal():
                self._has_skipped = True
                return
        refuse_masked(self.data)
        self._may_skip, start = True, time.perf_counter()
        self.compare()
        if self._is_large and self.is_in_step:
            self._budget.charge(start)

    def compare(self, *, only_if_skipped: bool = False) -> None:
        """Bring `is_in_step` and `was_missed` up to date."""
        if self.is_in_step and (self._has_skipped or not only_if_skipped):
            copy = self._copy
            if copy is not None and not are_equal(copy, self._gather()) and copy is self._copy:
                self.was_missed, self.is_in_step = self._has_skipped, False
            self._has_skipped = False

    def _sample_is_equal(self) -> bool:
        if self._copy is None or not self.view.is_packed:
            return True
        step = len(self._copy) // _SAMPLE_NBYTES | 1
        return self._copy[::step] == self.view.gather()[::step].tobytes()

    def upload(self, write: Callable[[Any], object]) -> None:
        """It sends the copy, so that another thread's edit meanwhile shows later."""
        self.is_in_step = self._has_skipped = False
        if type(self.data) is bytes:
            write(self.data)
        else:
            self._copy = copy = self._copied(self._copy)
            write(copy)
        self.is_in_step = True

    def download(self, read: Callable[[bytearray], object]) -> None:
        """If `read` raises, the data stays as it was."""
        copy, is_nested, is_equal = self._copy, self._is_downloading, False
        try:
            self._is_downloading, self._copy = True, None
            copy = uninitialized_bytes(self.view.nbytes) if copy is None else copy
            read(copy)
            if self.view.is_packed:
                copy_into(self.view.gather(), memoryview(copy))
            else:
                self.view.scatter(memoryview(copy))
            is_equal = self.view.is_packed  # or a record's gaps may differ
        finally:
            self._is_downloading = is_nested
            if not is_nested:  # in a signal handler
                self._copy = copy if is_equal else self._copied(copy)

    def release(self) -> None:
        self.unlock()
        self._lockable, self._copy = [], None

    def _copied(self, spare: bytearray | None) -> bytearray:
        packed = self._gather()
        if spare is None or len(spare) != len(packed):
            return bytearray(packed)
        copy_into(memoryview(spare), packed)  # four times as fast as to new memory
        return spare

    def current(self) -> Host:
        """A view with the present values, which for a Pillow image and the like is a new copy."""
        return self.view if self._is_numpy else _view_of(self.data)

    def _gather(self) -> memoryview:
        return self.current().gather()


def _view_of(data: Any) -> Host:
    view = view_of(data)
    assert view, "the context has checked"
    return view


def _lockable_arrays(array: Any) -> list[Any]:
    """An array, after its base if that is the same memory in another shape."""
    base = array.base
    is_whole = isinstance(base, sys.modules["numpy"].ndarray) and base.nbytes == array.nbytes
    with _lock:
        return [
            one
            for one in ([base, array] if is_whole else [array])
            if (one.flags.writeable or id(one) in _locked) and _set_writable(one)
        ]


def _set_writable(array: Any) -> bool:
    """NumPy refuses if it cannot tell that the memory is writable, as for a PyTorch tensor's."""
    if id(array.base) in _locked:  # by another mirror, whose next launch locks it again
        _set_writable(array.base)
    if array.flags.owndata or array.base is not None:
        with contextlib.suppress(ValueError):
            array.flags.writeable = True
            return True
    return False
