"""A thread's current context, under EGL or GLX: reading it, replacing it and putting it back."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from clraw._base.blocks import DecoratingBlock
from clraw._base.errors import DriverError, StateError, Unavailable
from clraw._base.lifetime import Handle, Resource
from clraw.api import egl, glx


class Native(NamedTuple):
    """A context, with the display and the surfaces that it is made current on."""

    system: str  # "EGL" or "GLX"
    display: int | None
    draw: Any
    read: Any
    context: int

    def bind(self) -> None:
        self._make_current(self.draw, self.read, self.context)

    def unbind(self) -> None:
        self._make_current(0, 0, None)

    def _make_current(self, draw: Any, read: Any, context: int | None) -> None:
        if self.system == "GLX":
            if not glx.api.glXMakeContextCurrent(self.display, draw, read, context):
                raise DriverError("glXMakeContextCurrent", 0, "False")
        elif not egl.api.eglMakeCurrent(self.display, draw, read, context):
            error = egl_failure("eglMakeCurrent")
            if error.code == egl.EGL_BAD_ACCESS:
                raise StateError("this GL context is current on another thread: use it there")
            if error.code == egl.EGL_BAD_CONTEXT:
                raise StateError("this GL context has been destroyed by its owner")
            raise error

    def reader(self) -> Callable[[], int | None]:
        """The quickest function that gives the calling thread's current context."""
        if self.system == "GLX":
            return glx.api.bare("glXGetCurrentContext", keep_gil=True)
        return egl.api.bare("eglGetCurrentContext", keep_gil=True)

    def lookup(self) -> Callable[[str], int | None]:
        return glx.get_proc_address if self.system == "GLX" else egl.get_proc_address


def egl_failure(function: str) -> DriverError:
    code = egl.api.eglGetError()
    return DriverError(function, code, egl.error_name(code))


@functools.cache
def _has(function: Callable[[], object]) -> bool:
    try:
        function()
    except Unavailable:
        return False
    return True


def _egl_context() -> int | None:
    return egl.api.eglGetCurrentContext()


def _glx_context() -> int | None:
    return glx.api.glXGetCurrentContext()


def current_native() -> Native | None:
    if _has(_egl_context) and (context := _egl_context()):
        draw, read = map(egl.api.eglGetCurrentSurface, (egl.EGL_DRAW, egl.EGL_READ))
        return Native("EGL", egl.api.eglGetCurrentDisplay(), draw, read, context)
    if _has(_glx_context) and (context := _glx_context()):
        draw, read = glx.api.glXGetCurrentDrawable(), glx.api.glXGetCurrentReadDrawable()
        return Native("GLX", glx.api.glXGetCurrentDisplay(), draw, read, context)
    return None


class MadeCurrent(DecoratingBlock[Any]):
    """Makes a context current for a block, if there is one, and then puts back the earlier one."""

    _reuse_advice = "serves one block: call .current() for another"

    def __init__(self, native: Native | None, owner: Resource | None) -> None:
        self._native, self._owner = native, owner
        self._alive: Handle | None = None  # even if the block closes the owner
        self._before: Native | None = None
        self._has_switched = False

    def _begin(self) -> Any:
        self._alive = self._owner._live() if self._owner else None
        self._prepare()
        if native := self._native:
            before = current_native()
            if not (before and before.context == native.context):
                self._before, self._has_switched = before, True
                # One must be released before the other is bound: GLX over EGL exits the process.
                if before:
                    before.unbind()
                native.bind()
        return self._owner

    def _prepare(self) -> None:
        """Have the context released by the thread that has it."""

    def _end(self, is_complete: bool) -> None:
        if self._has_switched:
            _unbind_any()
            if self._before:
                _put_back(self._before)
        self._alive = None


def _put_back(native: Native) -> None:
    with contextlib.suppress(StateError):  # a toolkit may destroy its context and leave it current
        native.bind()


def _unbind_any() -> None:
    if native := current_native():  # the block may have switched to another
        native.unbind()
