"""`@clraw.kernel`: a Python function that runs on every back end."""

from __future__ import annotations

import functools
import inspect
import math
import pickle
from collections.abc import Callable, Sequence
from typing import Any, overload

import clraw
from clraw import lang
from clraw._base.errors import BuildError, in_brief
from clraw._jit.builds import Builds
from clraw._jit.interface import Interface
from clraw._jit.python_launch import make_launch
from clraw._jit.unbound import PerContext, UnboundKernel
from clraw._runtime.context import AnyContext
from clraw._runtime.launch.described import USAGE, python_signature, with_plain_types
from clraw._runtime.launch.kernel import Kept, Launch
from clraw._runtime.memory.image import Image
from clraw._runtime.signature import Param
from clraw.lang._ir.node import shallow
from clraw.lang._python.definition import Definition, Helper, define, define_text
from clraw.lang._python.routines import translate_kernel


class PythonKernel(UnboundKernel):
    """A kernel written in Python. It is compiled when first used, and once for each context."""

    def __init__(
        self, name: str, translate: Callable[[], lang.Kernel], definition: Definition | None = None
    ) -> None:
        super().__init__(name)
        self._translate, self._definition = translate, definition
        self._launches = Kept[Launch]()

    @functools.cached_property
    def _module(self) -> lang.Module:
        return lang.Module([self._translate()])

    @property
    def ir(self) -> lang.Kernel:
        """The kernel in the typed IR of `clraw.lang`."""
        return self._module.kernels[0]

    @functools.cached_property
    def _interface(self) -> Interface:
        return Interface(self.ir)

    @functools.cached_property
    def _builds(self) -> dict[bool, PerContext[Builds]]:
        """By whether they check bounds."""
        builds = functools.partial(Builds, self.ir, self._interface)
        return {it: PerContext(functools.partial(builds, it)) for it in (False, True)}

    @property
    def params(self) -> tuple[Param, ...]:
        """The parameters, each with its `.name`, `.kind`, `.dtype` and `.writable`."""
        return self._interface.signature.params

    def _python_signature(self) -> inspect.Signature:
        if self._definition:  # which may not translate
            return with_plain_types(self._definition.signature)
        return python_signature(self._interface.signature)

    def source(self, language: str, *, group: int | tuple[int, ...] | None = None) -> str:
        """The text in "opencl", "glsl" or "gles". This needs no driver.

        A launch builds a variant of it, for its own device and group.
        """
        return self._module.source(language, group=group)

    def over(
        self,
        size: Any = None,
        group: int | Sequence[int] | None = None,
        *,
        on: AnyContext | None = None,
        **more: Any,
    ) -> Launch:
        """A launch of `size` work-items: an int, a shape or an image. Any size runs.

        It also takes `groups`, `offset` and `pad`, and on OpenCL `queue` and `after`. It runs
        `on` a context, else where its buffers live, else on the default context.
        """
        if on is not None:  # a launch that is kept would keep its context alive
            return super().over(size, group, on=on, **more)
        is_bare = type(size) is int and group is None and not more  # which spares it a call
        launch = self._launches.get(size) if is_bare else None
        return launch or self._launches.of(self._new_launch, size, group, more)

    _new_launch = UnboundKernel.over  # `super()` would cost more than the lookup

    def _unbound(self, over: dict[str, Any], on: AnyContext | None) -> Launch:
        if isinstance(image := over["size"], Image):
            over["size"] = image.shape[: image.ndim]
        return make_launch(self, over, on)

    @functools.cached_property
    def _pickled(self) -> bytes:
        # Kept, since a build adds caches to the IR, and a worker knows a kernel by these bytes.
        with shallow(self.ir.where):
            return pickle.dumps(self.ir)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._pickled,)

    def __repr__(self) -> str:
        return f"<clraw.kernel {self.name}>"


@functools.lru_cache(64)  # a worker that gets one kernel with every task builds it once
def _unpickled(data: bytes) -> PythonKernel:
    made = kernel(pickle.loads(data))
    made._pickled = data
    return made


@overload
def kernel(
    code: Callable[..., Any] | str | lang.Kernel, /, *, fuse: bool = True
) -> PythonKernel: ...
@overload
def kernel(*, fuse: bool = True) -> Callable[[Callable[..., Any]], PythonKernel]: ...
def kernel(code: Any = None, /, *, fuse: bool = True) -> Any:
    """Make a kernel of a Python function, of the text of one, or of a `clraw.lang.Kernel`.

    With `fuse=False`, `a * b + c` is rounded twice, exactly as NumPy does it, and is slower.
    """
    frame = inspect.currentframe()
    caller = frame and frame.f_back
    if code is None:
        return lambda function: _of_definition(define(function, caller), fuse)
    if isinstance(code, lang.Kernel):
        return PythonKernel(code.name, lambda: code)
    if isinstance(code, Helper):
        return _of_definition(code._definition, fuse)
    if not isinstance(code, str):
        return _of_definition(define(code, caller), fuse)
    ours = {name: getattr(clraw, name) for name in _IN_TEXT.split()}
    around = {**caller.f_globals, **caller.f_locals} if caller else {}
    return _of_definition(define_text(code, {"clraw": clraw, "math": math} | ours | around), fuse)


def _of_definition(definition: Definition, fuse: bool) -> PythonKernel:
    def translate() -> lang.Kernel:
        try:
            with shallow(definition.where(definition.tree)):
                return translate_kernel(definition, fuse)
        except BuildError as error:  # it shows the user's line, and our frames would bury that
            raise in_brief(error).with_traceback(None) from None

    made = PythonKernel(definition.name, translate, definition)
    for name in ("__qualname__", "__module__"):
        setattr(made, name, getattr(definition.function, name))
    made.__doc__ = definition.function.__doc__ or USAGE
    return made


# What text can use without importing it.
_IN_TEXT = """
    Array Image Struct vec i8 u8 i16 u16 i32 u32 i64 u64 f16 f32 f64 div_euclid mod_euclid
    global_id local_id group_id global_size group_size shared local_array barrier
    atomic_add atomic_sub atomic_min atomic_max atomic_and atomic_or atomic_xor
    atomic_exchange atomic_compare_exchange
"""
