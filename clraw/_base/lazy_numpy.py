"""NumPy, loaded when it is first used. Unlike an import, this works in a finalizer at exit too."""

import sys
from typing import TYPE_CHECKING, Any

from clraw._base.lifetime import process

__all__ = ["np"]

_at_exit: list[Any] = []


class _LazyNumPy:
    def __getattribute__(self, name: str) -> Any:
        if name.startswith("__"):
            return super().__getattribute__(name)
        if _at_exit and _at_exit[0]:
            return getattr(_at_exit[0], name)
        import numpy

        return getattr(numpy, name)


if TYPE_CHECKING:
    import numpy as np
else:
    np = _LazyNumPy()

process.on_exit.append(lambda deadline: _at_exit.append(sys.modules.get("numpy")))
