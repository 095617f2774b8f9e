"""Device work as futures."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from clraw._core.context import AnyContext, Context
from clraw._core.errors import Error
from clraw._core.lifetime import fork_error, process
from clraw._core.values import describe
from clraw._front.default import default_context

_T = TypeVar("_T")


class DeviceExecutor(ThreadPoolExecutor):
    """Runs jobs in order on a thread of its own, with `ctx` as their default context.

    A future is done when its job's device work is. Shutting down leaves the context open.
    """

    def __init__(self, ctx: AnyContext | None = None) -> None:
        if not (ctx is None or isinstance(ctx, Context)):
            raise TypeError(f"an executor needs a context, got {describe(ctx)}")
        self.context = ctx or default_context()
        super().__init__(max_workers=1, thread_name_prefix="clraw-executor")

    def submit(self, fn: Callable[..., _T], /, *args: Any, **kwargs: Any) -> Future[_T]:
        if process.is_forked:  # the thread that would run it is gone
            raise fork_error("an executor")
        return super().submit(_run, self.context, fn, args, kwargs)


def _run(context: AnyContext, job: Callable[..., _T], args: Any, kwargs: Any) -> _T:
    with context.as_default():
        try:
            result = job(*args, **kwargs)
        except BaseException:
            with contextlib.suppress(Error):  # or the next job would get the blame
                context.finish()
            raise
    context.finish()
    return result
