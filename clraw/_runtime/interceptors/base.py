"""Standing between a context and its driver for a while, to see its launches and transfers."""

from __future__ import annotations

import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from clraw._base.lifetime import process

if TYPE_CHECKING:
    from clraw._runtime.context import AnyContext

_lock = threading.Lock()


class Layer(ABC):
    """Takes a context's two slots until `remove`, and keeps what they held under the same names.

    Layers thus form a chain from the context. Threads may remove theirs in any order.
    """

    depth: ClassVar[int] = 0  # the deeper, the nearer to the driver

    def __init__(self, context: AnyContext) -> None:
        context._live()
        self._context: Callable[[], Any] = weakref.ref(context)  # which holds this
        with _lock:
            above: Any = context
            while isinstance(below := getattr(above._submit, "__self__", 0), Layer):
                if below.depth >= self.depth:
                    break
                above = below
            self._submit, self._transfer = above._submit, above._transfer
            above._submit, above._transfer = self.submit, self.transfer

    @abstractmethod
    def submit(self, kernel: Any, plan: Any, values: Sequence[Any], with_event: bool) -> Any:
        """Take a launch, or pass it on to `_submit`."""

    @abstractmethod
    def transfer(self, move: Callable[..., object], *args: Any) -> object:
        """Take a transfer, or pass it on to `_transfer`."""

    def remove(self) -> None:
        # After a fork the context must go on refusing launches.
        if process.is_forked or (above := self._context()) is None:
            return
        with _lock:
            while above._submit != self.submit:
                above = above._submit.__self__
            above._submit, above._transfer = self._submit, self._transfer
