"""`with` blocks that end properly wherever Ctrl-C lands.

Python raises KeyboardInterrupt at the start of any function, after any call, and at the end of a
loop's body. So it can skip a `finally` in part, and an `__exit__` altogether.
"""

from __future__ import annotations

import contextlib
import copy
import weakref
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from clraw._base.errors import Error, StateError

_T = TypeVar("_T", covariant=True)


def with_one_retry(step: Callable[[], object]) -> None:
    """Call `step`, and once more if it is cut short. It must be safe to repeat."""
    try:
        step()
    except BaseException:
        with contextlib.suppress(Error):  # the first exception has the cause
            step()
        raise


class _Exit:
    """A Block's `__exit__`.

    A `with` statement looks this up before it enters, and drops it however it leaves. If the block
    is still open by then, Ctrl-C has kept it from running, so the drop ends the block.
    """

    def __get__(self, block: Block[Any] | None, owner: type) -> Callable[..., None]:
        if block is None:
            return Block._leave
        leave = partial(block._leave)  # Python would drop a bare method before calling it
        if not block._is_used:
            block._watch = weakref.ref(leave, lambda _: block._leave(BaseException))
        return leave


class Block(Generic[_T]):
    """A context manager for one `with` block."""

    _reuse_advice = "serves one block: make another"
    _is_used = _is_open = False
    _watch: object = None

    def _begin(self) -> _T:
        """Start the block, and return what `as` gets."""
        raise NotImplementedError

    def _end(self, is_complete: bool) -> None:
        """Undo as much as `_begin` has done. If this is cut short, it is called once more."""
        raise NotImplementedError

    def __enter__(self) -> _T:
        if self._is_used:
            raise StateError(f"{self!r} {self._reuse_advice}")
        try:
            self._is_used = self._is_open = True
            return self._begin()
        except BaseException:
            self._leave(BaseException)
            raise

    def _leave(self, error_type: object, *error: object) -> None:
        if not self._is_open:
            return
        try:
            self._end(error_type is None)
        except BaseException:
            with contextlib.suppress(Error):  # the first exception has the cause
                self._end(False)
            raise
        finally:
            self._is_open, self._watch = False, None

    if TYPE_CHECKING:

        def __exit__(self, error_type: object, *error: object) -> None: ...

    else:
        __exit__ = _Exit()


class DecoratingBlock(Block[_T], contextlib.ContextDecorator):
    """One that may also decorate a function, as those of `contextlib.contextmanager` do."""

    def _recreate_cm(self) -> Self:
        return copy.copy(self)
