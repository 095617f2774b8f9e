"""The exceptions of clraw. A wrong argument raises a built-in one, such as TypeError."""

from collections.abc import Iterable
from typing import Any, NamedTuple


class Diagnostic(NamedTuple):
    """One message from a compiler. Lines and columns count from 1, and are 0 when unknown."""

    file: str
    line: int
    column: int
    message: str
    severity: str = "error"

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.severity}: {self.message}"


class Error(Exception):
    """The base class of clraw's own exceptions. They can all be pickled."""

    def __reduce__(self) -> tuple[Any, ...]:
        # The default would call __init__ with the message alone.
        return type(self).__new__, (type(self), *self.args), vars(self) | {"args": self.args}


class Unavailable(Error):
    """There is no library, driver or matching device. The message says how to fix that."""


class Unsupported(Error):
    """The device lacks a feature. `feature` and `device` hold their names."""

    def __init__(self, feature: str, device: str, detail: str = "") -> None:
        super().__init__(f"{device} does not support {feature}" + (detail and f": {detail}"))
        self.feature = feature
        self.device = device


class BuildError(Error):
    """Source does not compile or link. It has `diagnostics`, and the driver's own `log`."""

    def __init__(self, message: str, diagnostics: Iterable[Diagnostic] = (), log: str = "") -> None:
        super().__init__(message)
        self.diagnostics = list(diagnostics)
        self.log = log


class DriverError(Error):
    """The driver call `function` failed with the status `code`, whose C name is `name`."""

    def __init__(self, function: str, code: int, name: str, detail: str = "") -> None:
        super().__init__(f"{function} failed with {name} ({code})" + (detail and f": {detail}"))
        self.function = function
        self.code = code
        self.name = name


class OutOfMemory(Error, MemoryError):
    """An allocation does not fit. `nbytes` and `limit` are None where the driver does not say."""

    def __init__(self, message: str, nbytes: int | None = None, limit: int | None = None) -> None:
        super().__init__(message)
        self.nbytes = nbytes
        self.limit = limit

    def __reduce__(self) -> tuple[Any, ...]:
        # Python refuses to call the __new__ that this inherits from MemoryError.
        return type(self), self.args, vars(self)


class StateError(Error):
    """An object is closed, mapped, another context's, or was inherited through a fork."""


class KernelError(Error):
    """An assert or a bounds check failed on the device, or the driver cut a loop short.

    `kernel` is the kernel's name, `file` and `line` locate the check, and `work_item` has the
    global ids of one that failed. An overrun that a guard zone finds leaves the last three empty.
    """

    def __init__(
        self, message: str, kernel: str, file: str, line: int, work_item: tuple[int, ...]
    ) -> None:
        super().__init__(message)
        self.kernel = kernel
        self.file = file
        self.line = line
        self.work_item = work_item


def without_traceback(error: Exception) -> Exception:
    """Have IPython show no traceback for an error that names the user's own line."""
    vars(error)["_render_traceback_"] = [f"{type(error).__name__}: {error}"].copy
    return error


for _kind in (Error, *Error.__subclasses__()):
    _kind.__module__ = "clraw"  # so that a traceback shows the public name
