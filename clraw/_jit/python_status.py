"""The buffer in which a kernel notes a failure, and the KernelError that the next wait raises."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any

from clraw._base.errors import KernelError
from clraw._runtime.context import AnyContext
from clraw._types.dtypes import i32
from clraw.lang._lower.target import STATUS_WORDS, Site


class Status:
    def __init__(self, context: AnyContext, name: str, sites: Sequence[Site], ndim: int) -> None:
        self._name, self._sites, self._ndim = name, sites, ndim
        self._due = context._after_next_wait
        self.buffer = context.buffer([0] * STATUS_WORDS, i32)

    def watching(self, launch: Any) -> Callable[..., Any]:
        """A launch that has the status read at the next wait. Other waits pay nothing."""
        due, check = self._due, self._check
        launch._plan.after_wait = check

        def watched(*args: Any) -> Any:
            due[check] = None  # a launch with a host array waits by itself
            event = launch(*args)
            due[check] = None  # another thread's wait may have come in between
            return event

        return watched

    def _check(self) -> None:
        packed = bytearray(self.buffer.nbytes)
        self.buffer._download(memoryview(packed))
        number, *ids, index, length = struct.unpack(f"={STATUS_WORDS}i", packed)
        if not number:
            return
        self.buffer._upload(memoryview(bytes(len(packed))))
        message, where, is_bounds_check = self._sites[number - 1]
        message = message.format(index=index, length=length) if is_bounds_check else message
        item = tuple(ids[: self._ndim])
        raise KernelError(
            f"{where.file}:{where.line}: kernel {self._name!r}, work-item "
            f"{item if item[1:] else item[0]}: {message}\n    {where.text.strip()}".rstrip(),
            self._name,
            where.file,
            where.line,
            item,
        )
