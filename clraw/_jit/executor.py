"""Device work as futures."""

import contextlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from clraw._base.errors import Error
from clraw._base.lifetime import fork_error, process
from clraw._base.messages import describe
from clraw._jit.default import default_context, open_defaults
from clraw._runtime.context import AnyContext, Context, chosen_context

_T = TypeVar("_T")


class DeviceExecutor(ThreadPoolExecutor):
    """Runs jobs in order on a thread of its own, with `ctx` as their default context.

    A future is done when its job's device work is. Shutting down leaves the context open.
    """

    def __init__(self, ctx: AnyContext | None = None) -> None:
        if not (ctx is None or isinstance(ctx, Context)):
            raise TypeError(f"an executor needs a context, got {describe(ctx)}")
        # With none chosen, jobs use the process's own contexts: one for each language.
        self._chosen = ctx or chosen_context()
        self.context = self._chosen or default_context()
        super().__init__(max_workers=1, thread_name_prefix="clraw-executor")

    def submit(self, fn: Callable[..., _T], /, *args: Any, **kwargs: Any) -> Future[_T]:
        """Queue `fn(*args, **kwargs)`, and return a Future for its result or its device error."""
        if process.is_forked:  # the thread that would run it is gone
            raise fork_error("an executor")
        return super().submit(_run, self._chosen, fn, args, kwargs)

    def __repr__(self) -> str:
        return f"<DeviceExecutor on {self.context!r}{', shut down' * self._shutdown}>"


def _run(chosen: AnyContext | None, job: Callable[..., _T], args: Any, kwargs: Any) -> _T:
    with chosen.as_default() if chosen else contextlib.nullcontext():
        try:
            result = job(*args, **kwargs)
        except BaseException:
            with contextlib.suppress(Error):  # or the next job would get the blame
                _finish(chosen)
            raise
    _finish(chosen)
    return result


def _finish(chosen: AnyContext | None) -> None:
    with contextlib.ExitStack() as waits:  # every one, even if one raises
        for context in [chosen] if chosen else open_defaults():
            waits.callback(context.finish)
