"""A context on any back end: its programs, its waits, and the seams that work passes through."""

from __future__ import annotations

import contextlib
import operator
import weakref
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, ClassVar, Generic, NoReturn, Self, TypeAlias, TypeVar

from clraw._base.errors import BuildError, DriverError, Unsupported
from clraw._base.lifetime import Handle, fork_error, process
from clraw._runtime.event import Timer
from clraw._runtime.interceptors.record import Recording
from clraw._runtime.launch.kernel import Kernel
from clraw._runtime.memory.allocator import Allocator, BufferT, ImageT
from clraw._runtime.memory.pool import Pool
from clraw._runtime.memory.staging import Ferry
from clraw._runtime.program import Program
from clraw._runtime.signature import Param, Resign
from clraw._source.reading import Defines, Folders, Location, from_file, from_text
from clraw._source.request import LANGUAGE_NAMES, Binary, BuildRequest, Language
from clraw._source.text import refusal
from clraw._types.arguments import Local, Null, Sampler
from clraw._types.grid import Limits

ProgramT = TypeVar("ProgramT", bound=Program[Any])
_T = TypeVar("_T")

Submit: TypeAlias = Callable[[Any, Any, Sequence[Any], bool], Any]


class Context(Allocator[BufferT, ImageT], Generic[BufferT, ImageT, ProgramT]):
    """One device, with the memory and programs made for it. Closing it closes them."""

    _limits: Limits
    _language: ClassVar[Language]
    _filters_float32 = True
    _send_instead = "send kernels and host arrays, and use clraw.default_context() in the worker"

    def __init__(
        self, handle: Handle, submit: Submit, max_nbytes: int, pool: Pool, ferry: Ferry
    ) -> None:
        super().__init__(handle, max_nbytes, pool, ferry)
        # Every launch passes through `_submit(kernel, plan, values, with_event)`, and every copy
        # through `_transfer(move, *args)`. Whatever swaps them pays nothing while it is off.
        self._submit = submit
        self._transfer: Callable[..., object] = operator.call
        self._after_wait: list[Callable[[], object]] = []
        self._after_next_wait: dict[Callable[[], object], None] = {}  # an ordered set
        self._needs: dict[Param, object] = {}
        self._made_for = weakref.WeakKeyDictionary[object, Any]()  # kernels tied to no context
        live_contexts.add(self)
        for callback in on_new_context:
            callback(self)

    @abstractmethod
    def _pass(self, argument: Local | Sampler | Null) -> Any:
        """The value that `_submit` takes for an argument that belongs to no context."""

    @abstractmethod
    def _drain(self) -> None:
        """Wait for all work so far, and let Ctrl-C through."""

    @abstractmethod
    def _build(self, request: BuildRequest) -> ProgramT:
        """Build from source."""

    @abstractmethod
    def _build_generated(self, request: BuildRequest, name: str, resign: Resign) -> Kernel:
        """Build one kernel that a compiler wrote, under the signature that its user wrote."""

    @abstractmethod
    def _restore(self, request: BuildRequest, binary: Binary) -> ProgramT:
        """Load a binary that this same driver made. It may still refuse."""

    @abstractmethod
    def _target(self) -> str:
        """The device and the driver, as far as a binary depends on them."""

    @abstractmethod
    def _alone(self, job: Callable[..., _T], *args: Any) -> _T:
        """Run a job while no other thread runs one."""

    def build(
        self, text: str, *, defines: Defines = None, include_dirs: Folders = (), options: str = ""
    ) -> ProgramT:
        """Build source text. `options` are an OpenCL compiler's flags, such as "-cl-std=CL2.0"."""
        return self._program(from_text(self._language, text, defines, include_dirs, options))

    def load(
        self,
        path: Location,
        *,
        defines: Defines = None,
        include_dirs: Folders = (),
        options: str = "",
    ) -> ProgramT:
        """Build a file: source, a saved program, or SPIR-V for OpenCL. Its content tells which."""
        return self._program(from_file(path, self._language, defines, include_dirs, options))

    def _program(self, request: BuildRequest) -> ProgramT:
        self._live()
        if request.language != self._language:
            feature = f"{LANGUAGE_NAMES[request.language]} in this context"
            backend = "cl" if request.language == "opencl" else "gl"
            raise Unsupported(
                feature, self.device.name, f"{request.name} needs a {backend}.Context"
            )
        if request.binary and request.binary.target == self._target():
            with contextlib.suppress(BuildError, DriverError):
                return self._restore(request, request.binary)
        if not (request.parts or request.spirv):
            cause = "its binary is damaged, or for another device or driver"
            raise refusal(request.name, 0, f"the saved program has no source, and {cause}")
        return self._build(request)

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Self]:
        """Make this `clraw.default_context()` for a `with` block, in this thread or task alone."""
        self._live()
        token = chosen_context.set(self)
        try:
            yield self
        finally:
            chosen_context.reset(token)

    def finish(self) -> None:
        """Wait for all work so far."""
        self._live()
        self._drain()
        self._waited()

    def timer(self) -> Timer:
        """`with ctx.timer() as t:`, and then `t.seconds` for the block's completed device work."""
        return Timer(self)

    def record(self) -> Recording:
        """`with ctx.record() as steps:` checks launches and keeps them, for `steps.run()`."""
        return Recording(self)

    def _need(self, param: Param) -> object:
        """A token for all this context's parameters that take the same memory."""
        return self._needs.setdefault(param._need(), object())

    def _waited(self) -> None:
        for callback in tuple(self._after_wait):
            callback()
        for callback in tuple(self._after_next_wait):
            if self._after_next_wait.pop(callback, False) is None:  # or another wait has run it
                callback()

    def close(self) -> None:
        super().close()
        self._made_for.clear()

    def _summary(self) -> str:
        return self.device.name


AnyContext: TypeAlias = Context[Any, Any, Any]

live_contexts: weakref.WeakSet[AnyContext] = weakref.WeakSet()
on_new_context: list[Callable[[AnyContext], None]] = []
chosen_context: ContextVar[AnyContext | None] = ContextVar("clraw.default", default=None)


def _refuse_launch(kernel: Kernel, *launch: object) -> NoReturn:
    raise fork_error(repr(kernel))


def _after_fork() -> None:
    for context in live_contexts:
        context._submit = _refuse_launch
        context._pool.stop()


process.on_fork.append(_after_fork)
